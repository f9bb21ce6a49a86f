"""Plots, drawn without a display."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from emostream.errors import EmostreamError
from emostream.models.metrics import ratio

# Okabe and Ito's colours, which readers with any kind of colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vPX"


def save_confusion(counts: Sequence[Sequence[float]], labels: Sequence[str], path: Path) -> None:
    shares = ratio(np.array(counts), np.sum(counts, 1, keepdims=True))
    side = 2.5 + 0.5 * len(labels)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(labels)), _plain(labels), rotation=45, ha="right")
    axes.set_yticks(range(len(labels)), _plain(labels))
    axes.set(xlabel="Predicted", ylabel="True", title="Percent of each true label")
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.55 else "black"
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
    try:
        figure.savefig(path, dpi=150)
    except ValueError as error:
        raise EmostreamError(f"cannot save the plot: {error}") from None


def bars(series: dict[str, dict[str, float]], unit: str, mark: float | None = None) -> str:
    """An SVG of bars side by side, one colour per series."""
    figure = Figure((7, 2.8), layout="constrained")
    axes = figure.subplots()
    names = list(next(iter(series.values())))
    width = 0.8 / len(series)
    for at, (series_name, values) in enumerate(series.items()):
        places = np.arange(len(names)) + (at + 0.5) * width - 0.4
        axes.bar(places, list(values.values()), width, label=series_name, color=_COLOURS[at])
    if mark is not None:
        axes.axhline(mark, color="black", linestyle="--", linewidth=1, label="Drift from here")
    axes.set_xticks(range(len(names)), _plain(names))
    axes.set_ylabel(unit)
    return _svg(figure)


def lines(steps: Sequence[str], series: dict[str, list[float]], unit: str) -> str:
    figure = Figure((7, 3.2), layout="constrained")
    axes = figure.subplots()
    for (name, values), colour, marker in zip(series.items(), _COLOURS, _MARKERS, strict=False):
        axes.plot(range(len(steps)), values, label=name, color=colour, marker=marker)
    axes.set_xticks(range(len(steps)), steps, fontsize=8)
    axes.set_ylabel(unit)
    return _svg(figure)


def _svg(figure: Figure) -> str:
    figure.axes[0].spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(drawing := io.StringIO(), format="svg", metadata={"Date": None})
    return "<svg" + drawing.getvalue().partition("<svg")[2]


def _plain(names: Sequence[str]) -> list[str]:
    """Matplotlib would read text between dollar signs as a formula."""
    return [name.replace("$", r"\$").replace("_", " ") for name in names]
