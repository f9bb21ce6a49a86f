"""An evaluation as tables for a terminal."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from emostream.feedback.scorecard import ENOUGH_POSTS, Scores
from emostream.models.metrics import METRICS

_REFERENCES = {
    "best_member": "Best single member (on dev)",
    "average": "Plain average",
    "oracle_upper_bound": "Oracle: an upper bound",
}
_KINDS = {
    "sampled": "sampled posts",
    "picked": "posts that are not marked as sampled (so may not stand for the stream)",
}
_VERDICTS = {
    "better": "Feedback helps, with 95% confidence.",
    "worse": "Feedback harms, with 95% confidence.",
    "unclear": "The difference may be chance.",
    "too few": f"These are too few to tell; it takes {ENOUGH_POSTS}.",
}


def print_evaluation(report: dict[str, Any]) -> None:
    console = Console(width=110)
    console.print(f"Model {report['model']} on {report['posts']} posts ({report['unread']} unread)")
    headings = ("Accuracy", "Micro F1", "Macro F1", "Weighted F1", "Hamming loss")
    overall = Table("In percent", *headings, box=box.SIMPLE_HEAD)
    name = "This model (DES)" if "references" in report else "This model"
    overall.add_row(name, *(_percent(report[metric]) for metric in METRICS))
    overall.add_row("  95% interval", *(_span(*report["intervals"][m]) for m in METRICS))
    for reference, scores in report.get("references", {}).items():
        overall.add_row(_REFERENCES[reference], *(_percent(scores[m]) for m in METRICS))
    if against := report.get("against"):
        _add_gaps(overall, f"Lead over {against['model']}", against)
    by_label = [report["labels"]]
    if after := report.get("feedback", {}).get("after"):
        overall.add_row("After feedback", *(_percent(after[metric]) for metric in METRICS))
        _add_gaps(overall, "  gain", after["gain"])
        by_label.append(after["labels"])
    labels = Table("Label", "Precision", "Recall", "F1", "Posts", box=box.SIMPLE_HEAD)
    for label, row in report["labels"].items():
        shares = (_change(*(t[label][n] for t in by_label)) for n in ("precision", "recall", "f1"))
        labels.add_row(Text(label), *shares, str(row["posts"]))
    console.print(overall, labels)
    if report.get("fine_macro_f1") is not None:
        console.print(f"Macro F1 over the fine labels: {_percent(report['fine_macro_f1'])}")
    if "references" in report:
        console.print(
            "The oracle picks members by each post's true labels, so it cannot be served."
        )
    if "feedback" in report:
        _print_feedback(console, report["feedback"])


def _add_gaps(table: Table, name: str, differences: dict[str, Any]) -> None:
    gaps = [differences[metric] for metric in METRICS]
    table.add_row(name, *(f"{100 * gap.value:+.1f}" for gap in gaps))
    table.add_row("  95% interval, paired", *(_span(gap.low, gap.high) for gap in gaps))
    table.add_row("  p", *(f"{gap.p_value:.3f}" for gap in gaps))


def _print_feedback(console: Console, feedback: dict[str, Any]) -> None:
    console.print(
        f"\nLearned {feedback['posts']} posts of feedback, which change the labels of "
        f"{_percent(feedback['moved'])}% of ordinary posts. An arrow leads from the model alone "
        "to the model with feedback."
    )
    if feedback["after"] is None:
        console.print("Every post is also in the feedback, so there is no score after learning.")
    elif feedback["left_out"]:
        console.print(f"Left out {feedback['left_out']} posts that are also in the feedback.")
    for kind, scores in feedback["while_learning"].items():
        if scores.posts:
            _print_scores(console, _KINDS[kind], scores)


def _print_scores(console: Console, kind: str, scores: Scores) -> None:
    console.print(
        f"\nThe feedback's {scores.posts} {kind}, each scored before it was learned: macro F1 "
        f"{_change(scores.model_macro_f1, scores.feedback_macro_f1)}. {_VERDICTS[scores.verdict]}"
    )
    table = Table("Label", "Precision", "Recall", "Posts", box=box.SIMPLE_HEAD)
    for label, row in scores.labels.items():
        table.add_row(
            Text(label),
            _change(row.model.precision, row.feedback.precision),
            _change(row.model.recall, row.feedback.recall),
            str(row.posts) if row.enough else f"{row.posts} (too few to tell)",
        )
    console.print(table)


def _change(*shares: float | None) -> str:
    return " -> ".join(map(_percent, shares))


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{100 * share:.1f}"


def _span(low: float, high: float) -> str:
    return f"{_percent(low)} to {_percent(high)}"
