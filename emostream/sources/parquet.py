"""Parquet files, a few thousand rows at a time."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from emostream.errors import EmostreamError, needs_extra
from emostream.sources.decoding import Document
from emostream.sources.fields import FieldMap

with needs_extra("parquet", "reading Parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_BATCH_ROWS = 2048


def parquet_rows(file: BinaryIO, fields: FieldMap) -> Iterator[Document]:
    try:
        table = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        named = fields.columns(table.schema_arrow.names).values()
        schema = pa.schema(
            column.with_type(_readable(column.type, column.name in named))
            for column in table.schema_arrow
        )
        for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
            yield from batch.cast(schema, safe=False).to_pylist()
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise EmostreamError(f"not a Parquet file that can be read: {error}") from None


def _readable(kind: Any, is_named: bool) -> Any:
    """The type to cast a column to: Python has no nanoseconds, and old strings are binary."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.string() if is_named and pa.types.is_binary(kind) else kind
