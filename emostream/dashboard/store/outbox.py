"""What has yet to be delivered. An entry is committed with the change that called for it."""

from typing import Literal, NamedTuple

from emostream.dashboard.store.database import Connection

Destination = Literal["alerts", "webhook", "feedback"]
DESTINATIONS: tuple[Destination, ...] = ("alerts", "webhook", "feedback")


class Entry(NamedTuple):
    id: int
    destination: Destination
    subject: str
    """An alert's id, or the id whose feedback is to be withdrawn."""
    body: bytes | None
    created: float
    due: float
    attempts: int


def add(
    db: Connection, destination: Destination, subject: str, body: bytes | None, now: float
) -> None:
    db.execute(
        "INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?, 0)", (destination, subject, body, now, now)
    )


def due(db: Connection, destination: Destination, now: float, most: int) -> list[Entry]:
    """Oldest first. An entry waits only for earlier ones on its own subject."""
    rows = db.execute(
        "SELECT * FROM outbox AS entry WHERE destination = ?1 AND due <= ?2 AND NOT EXISTS ("
        "SELECT 1 FROM outbox WHERE destination = ?1 AND subject = entry.subject AND id < entry.id"
        ") ORDER BY id LIMIT ?3",
        (destination, now, most),
    )
    return [Entry(*row) for row in rows]


def remove(db: Connection, entries: list[Entry]) -> None:
    db.executemany("DELETE FROM outbox WHERE id = ?", [(entry.id,) for entry in entries])


def postpone(db: Connection, entry: Entry, until: float) -> None:
    db.execute("UPDATE outbox SET due = ?, attempts = attempts + 1 WHERE id = ?", (until, entry.id))


def backlog(db: Connection) -> dict[Destination, tuple[int, float]]:
    """For each destination that has entries: how many, and when the oldest was made."""
    rows = db.execute("SELECT destination, count(*), min(created) FROM outbox GROUP BY 1")
    return {destination: (count, oldest) for destination, count, oldest in rows}
