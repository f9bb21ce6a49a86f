"""Predictions as CSV that a spreadsheet opens as text."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

COLUMNS = ("id", "time", "group", "status", "text", "model")


def csv_header(labels: Sequence[str]) -> bytes:
    return "\ufeff".encode() + _lines([[*COLUMNS, "labels", *labels]])  # Excel needs the mark.


def csv_rows(predictions: Iterable[dict[str, Any]], labels: Sequence[str]) -> bytes:
    return _lines(
        [
            *(prediction.get(column) for column in COLUMNS),
            ",".join(prediction["labels"]),
            *(dict(prediction.get("scores") or {}).get(label) for label in labels),
        ]
        for prediction in predictions
    )


def _lines(rows: Iterable[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a cell from being run as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{cell}" if is_formula else cell
