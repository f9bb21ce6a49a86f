"""What a cycle found: JSON for programs, and a page for people that needs no other file."""

from dataclasses import dataclass, field
from datetime import datetime
from html import escape
from typing import Literal

from emostream.records import SCHEMA
from emostream.trainer.evaluation import plots
from emostream.trainer.retraining.comparison import Comparison
from emostream.trainer.retraining.drift import DRIFT_FROM, FEWEST_POSTS, Drift
from emostream.trainer.retraining.gate import Verdict

_STYLE = (
    "body{font:16px/1.5 system-ui,sans-serif;max-width:46rem;margin:2rem auto;padding:0 1rem;"
    "color:#1b2430;background:#fff}svg{max-width:100%;height:auto}"
    "td,th{text-align:left;padding:.1rem 1.5rem .1rem 0;font-weight:400}"
)


@dataclass(kw_only=True)
class Report:
    schema: int = SCHEMA
    time: datetime
    outcome: Literal["promoted", "kept", "replaced", "nothing_to_do"] = "nothing_to_do"
    """`replaced`: the base model serves again, because feedback was withdrawn."""
    reason: str = ""
    serving: str
    """The version that served when the cycle began."""
    candidate: str | None = None
    feedback: int
    withdrawn: int = 0
    """Posts that the serving model had learned from, whose labels no longer stand."""
    holdout: int = 0
    drift: Drift | None = None
    comparison: Comparison | None = None
    gate: Verdict | None = None
    notes: list[str] = field(default_factory=list)
    html: str = ""


def render(report: Report) -> str:
    facts = {
        "Serving before": report.serving,
        "Candidate": report.candidate or "none",
        "Feedback": f"{report.feedback} posts, {report.holdout} held out",
    }
    if gate := report.gate:
        facts["Macro F1 on the holdout"] = (
            f"{100 * gate.gain:+.1f} points; at least {100 * gate.least_gain:+.1f} "
            f"with {gate.confidence:.0%} confidence"
        )
        facts |= {
            f"Recall of {k}": f"{100 * v:+.1f} points" for k, v in gate.recall_changes.items()
        }
        facts["Macro F1 on the base data"] = f"{-100 * gate.forgetting:+.1f} points"
        if gate.forgetting_by_language:
            changes = (f"{k} {-100 * v:+.1f}" for k, v in gate.forgetting_by_language.items())
            facts["By language, on few posts each"] = ", ".join(changes)
    rows = "".join(f"<tr><th>{escape(k)}<td>{escape(v)}" for k, v in facts.items())
    parts = [
        f"<h1>Retraining report, {report.time:%Y-%m-%d %H:%M} UTC</h1>",
        f"<p><b>{escape(report.reason)}</b></p><table>{rows}</table>",
        *(f"<p>{escape(note)}</p>" for note in report.notes),
        "<h2>Drift</h2>",
    ]
    if drift := report.drift:
        finding = "has drifted from" if drift.drifted else "is close to"
        parts += [
            f"<p>Recent traffic ({drift.posts} posts) {finding} the base data.</p>",
            plots.bars({"Shift": drift.effect_sizes}, "Effect size", DRIFT_FROM),
            plots.bars(drift.label_shares, "Share of posts"),
        ]
    else:
        parts.append(f"<p>Not measured: it takes {FEWEST_POSTS} posts and the base data.</p>")
    if comparison := report.comparison:
        parts += [
            f"<h2>F1 over time</h2><p>{escape(comparison.meaning)}</p>",
            plots.lines(comparison.periods, comparison.macro_f1, "Macro F1"),
        ]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>Retraining report</title><style>{_STYLE}</style>{''.join(parts)}</html>"
    )
