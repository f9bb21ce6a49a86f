"""Empty rows between segments, so that dropping one never moves the text of the next.

When a delete empties a page, SQLite rebalances it with its two neighbours, and can leave copies
of the rows that it moved, even with `secure_delete`. No later overwrite would reach those.
"""

from typing import Literal

from emostream.dashboard.store.database import PAGE_BYTES, Connection

SPACERS = 4
"""Each fills a page, and they take the last row ids of a segment."""

Table = Literal["posts", "postings"]


def append(db: Connection, table: Table, end_id: int) -> None:
    column = "record" if table == "posts" else "positions"
    rows = [(id, bytes(PAGE_BYTES - 100)) for id in range(end_id - SPACERS, end_id)]
    db.insert(f"INSERT INTO {table} (rowid, {column})", rows)


def delete_up_to(db: Connection, table: Table, end_id: int) -> None:
    """Every row before the spacers that end at `end_id`. Those go with the next segment."""
    db.execute(f"DELETE FROM {table} WHERE rowid < ?", [end_id - SPACERS])
