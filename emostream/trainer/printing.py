"""An evaluation as tables for a terminal."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from emostream.models.metrics import METRICS

_REFERENCES = {
    "best_member": "Best single member (on dev)",
    "average": "Plain average",
    "oracle_upper_bound": "Oracle: an upper bound",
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
        gaps = [against[metric] for metric in METRICS]
        overall.add_row(f"Lead over {against['model']}", *(f"{100 * g.value:+.1f}" for g in gaps))
        overall.add_row("  95% interval, paired", *(_span(gap.low, gap.high) for gap in gaps))
        overall.add_row("  p", *(f"{gap.p_value:.3f}" for gap in gaps))
    labels = Table("Label", "Precision", "Recall", "F1", "Posts", box=box.SIMPLE_HEAD)
    for label, row in report["labels"].items():
        shares = (_percent(row[name]) for name in ("precision", "recall", "f1"))
        labels.add_row(Text(label), *shares, str(row["posts"]))
    console.print(overall, labels)
    if report.get("fine_macro_f1") is not None:
        console.print(f"Macro F1 over the fine labels: {_percent(report['fine_macro_f1'])}")
    if "references" in report:
        console.print(
            "The oracle picks members by each post's true labels, so it cannot be served."
        )


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _span(low: float, high: float) -> str:
    return f"{_percent(low)} to {_percent(high)}"
