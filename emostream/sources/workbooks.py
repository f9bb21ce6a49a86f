"""Spreadsheets: xlsx, xls and ods."""

from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from emostream.errors import EmostreamError, UnreadableError
from emostream.sources.decoding import Document
from emostream.sources.fields import FieldMap
from emostream.sources.posts import number_as_text
from emostream.sources.tables import HEADER_LINES, best_header, no_header, read_header, table_rows

Rows = Iterator[tuple[int, Document | UnreadableError]]


def sheets(file: BinaryIO, fields: FieldMap) -> Iterator[tuple[str, Rows]]:
    """The name and rows of every visible sheet that has a text column."""
    has_table = False
    for name, rows in _visible_sheets(file):
        head = list(islice(rows, HEADER_LINES + 1))
        pairs = pairwise([(0, []), *head])
        headers = [(n, read_header(cells, above, fields)) for (_, above), (n, cells) in pairs]
        if found := best_header([(number, header) for number, header in headers if header]):
            has_table = True
            yield name, table_rows(found[1], chain(head[found[0] :], rows), fields)
    if not has_table:
        raise no_header(fields)


def _visible_sheets(file: BinaryIO) -> Iterator[tuple[str, Iterator[tuple[int, list[str]]]]]:
    try:
        workbook = CalamineWorkbook.from_filelike(file)
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
                rows = sheet.iter_rows() if sheet.height else ()
                yield about.name, enumerate((list(map(_as_text, row)) for row in rows), 1)
    except CalamineError:
        raise EmostreamError(
            "not a workbook that can be read; if it is a zip archive, unpack it, "
            "and if it has a password, save it without"
        ) from None


def _as_text(cell: Any) -> str:
    return number_as_text(cell) if isinstance(cell, float) else str(cell)
