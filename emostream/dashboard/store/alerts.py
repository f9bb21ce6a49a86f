"""Alerts, and what analysts have noted on them.

An alert is stored without the text of its examples, which is read from the posts each time. So
a deletion or an edit has only the post to change.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import orjson
from pydantic import TypeAdapter

from emostream.alerts import Alert, Example, Notice, illustrate
from emostream.alerts.examples import EXAMPLE_CHARACTERS
from emostream.dashboard.store import outbox, posts
from emostream.dashboard.store.database import IN_LIST, Connection, as_json
from emostream.dashboard.store.names import folded
from emostream.dashboard.store.segments import key_of
from emostream.records import to_json

State = Literal["new", "acknowledged", "dismissed"]
_SAME_INCIDENT_SECONDS = 2 * 3600
_GROWTH_TO_ILLUSTRATE = 1.1
_ALERT = TypeAdapter(Alert)


@dataclass(frozen=True, slots=True)
class Note:
    time: float
    by: str | None
    state: State | None
    """What the alert was marked as, if anything."""
    text: str | None


def parse_alert(data: bytes) -> Alert:
    """Raises `ValueError` for what is not an alert. Those of release 0.1 have no `until`."""
    fields = orjson.loads(data)
    if isinstance(fields, dict):
        fields.setdefault("until", fields.get("time"))
    return _ALERT.validate_python(fields)


def record(db: Connection, notice: Notice, arrival: float, now: float, is_news: bool) -> None:
    """Stores the change, and queues an opening for the topic.

    If it `is_news`, an opening is queued for the webhook too, and so is the end that follows it.
    """
    alert = notice.alert
    row = db.execute(
        "SELECT alert, illustrated_at_count, went_to_webhook FROM alerts WHERE id = ?", [alert.id]
    ).fetchone()
    stored, count, went_to_webhook = row or (None, 0, False)
    if notice.change == "updated" and stored and alert.observed < count * _GROWTH_TO_ILLUSTRATE:
        before = parse_alert(stored)
        _update(db, replace(alert, terms=before.terms, examples=before.examples), arrival)
        return
    is_new = not row and not _replace_recalled(db, alert)
    db.execute(
        "INSERT INTO alerts (id, time, folded_group, went_to_webhook) VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO NOTHING",
        (alert.id, alert.time.timestamp(), folded(alert.group or ""), is_new and is_news),
    )
    body = _illustrate(db, notice, arrival)
    if is_new:
        outbox.add(db, "alerts", alert.id, body, now)
    if is_news and (is_new or (went_to_webhook and notice.change == "ended")):
        outbox.add(db, "webhook", alert.id, body, now)


def recall(db: Connection, alerts: Iterable[Alert], now: float) -> None:
    """Takes in alerts that were sent before the state was lost, so that none is sent twice."""
    for alert in alerts:
        db.execute(
            "INSERT INTO alerts (id, time, folded_group, is_recalled, illustrated_at_count) "
            "VALUES (?, ?, ?, 1, 0) ON CONFLICT DO NOTHING",
            (alert.id, alert.time.timestamp(), folded(alert.group or "")),
        )
        _update(db, replace(alert, status="ended", terms=[]), now)


def end_all(db: Connection, now: float) -> None:
    """For when the rules start afresh, and so will never end the alerts that they opened."""
    recall(db, map(parse_alert, db.values("SELECT alert FROM alerts")), now)
    db.execute("UPDATE alerts SET is_recalled = 1")


def refresh_examples(db: Connection, keys: Iterable[int]) -> None:
    """Chooses terms and examples again for the alerts that these changed posts belong to."""
    rows = db.execute(
        "SELECT alert, post_ids, usual_ids, arrival FROM alerts "
        f"WHERE id IN (SELECT alert FROM pins WHERE key {IN_LIST})",
        [as_json([*keys])],
    )
    for alert, post_ids, usual_ids, arrival in rows.fetchall():
        ids = (tuple(orjson.loads(listed)) for listed in (post_ids, usual_ids))
        _illustrate(db, Notice("updated", parse_alert(alert), *ids), arrival)


def prune(db: Connection, arrived_before: float) -> None:
    old = as_json(db.values("SELECT id FROM alerts WHERE arrival < ?", arrived_before))
    if old == "[]":
        return
    for table, column in (("alerts", "id"), ("notes", "alert"), ("pins", "alert")):
        db.execute(f"DELETE FROM {table} WHERE {column} {IN_LIST}", [old])
    # Written anew, since deleting some rows would move others and leave copies of them behind.
    kept = db.execute("SELECT * FROM pinned_posts WHERE key IN (SELECT key FROM pins) ORDER BY id")
    rows = kept.fetchall()
    db.execute("DELETE FROM pinned_posts")
    db.insert("INSERT INTO pinned_posts", rows)


def add_note(db: Connection, alert_id: str, note: Note) -> None:
    """Does nothing if there is no such alert."""
    db.execute(
        "INSERT INTO notes SELECT NULL, id, ?, ?, ?, ? FROM alerts WHERE id = ?",
        (note.time, note.by, note.state, note.text, alert_id),
    )


def notes(db: Connection, alert_ids: Sequence[str]) -> dict[str, list[Note]]:
    found: dict[str, list[Note]] = {id: [] for id in alert_ids}
    query = f"SELECT alert, time, author, state, text FROM notes WHERE alert {IN_LIST} ORDER BY id"
    for id, *note in db.execute(query, [as_json(alert_ids)]):
        found[id].append(Note(*note))
    return found


def state_of(its_notes: Sequence[Note]) -> State:
    return next((note.state for note in reversed(its_notes) if note.state), "new")


def get(db: Connection, id: str) -> tuple[Alert, list[str]] | None:
    """The alert, and the ids of its first and latest posts."""
    row = db.execute("SELECT alert, post_ids FROM alerts WHERE id = ?", [id]).fetchone()
    return row and (with_texts(db, [parse_alert(row[0])])[0], orjson.loads(row[1] or "[]"))


def search(
    db: Connection, start: float, end: float, group: str, most: int, inside: bool = True
) -> tuple[list[Alert], int]:
    """The newest of the alerts that touch a range and a group, or of all others, and their number.

    An alert with no group is about every group, and an open silence has no end.
    """
    test = "since < ?2 AND until >= ?1 AND (?3 = '' OR folded_group IN ('', ?3))"
    source = f"FROM alerts WHERE ({test}) = ?4"
    values = (start, end, folded(group), inside)
    found = db.values(f"SELECT alert {source} ORDER BY time DESC LIMIT ?5", *values, most)
    return with_texts(db, [*map(parse_alert, found)]), db.value(
        f"SELECT count(*) {source}", *values
    )


def with_texts(db: Connection, alerts: Sequence[Alert]) -> list[Alert]:
    """An example whose post is gone is left out."""
    found = _predictions(db, [example.id or "" for alert in alerts for example in alert.examples])
    texts = {post["id"]: posts.text_of(post)[:EXAMPLE_CHARACTERS] or None for post in found}
    return [
        replace(
            alert, examples=[Example(e.id, texts[e.id]) for e in alert.examples if e.id in texts]
        )
        for alert in alerts
    ]


def _predictions(db: Connection, ids: Sequence[str]) -> list[dict[str, Any]]:
    return [post.prediction for post in posts.find(db, map(key_of, ids))]


def _illustrate(db: Connection, notice: Notice, arrival: float) -> bytes:
    alert = illustrate(notice, lambda ids: _predictions(db, ids))
    db.execute(
        "UPDATE alerts SET post_ids = ?, usual_ids = ?, illustrated_at_count = ?, is_recalled = 0 "
        "WHERE id = ?",
        (as_json(notice.post_ids), as_json(notice.usual_ids), alert.observed, alert.id),
    )
    db.execute("DELETE FROM pins WHERE alert = ?", [alert.id])
    db.insert("REPLACE INTO pins", [(key_of(id), alert.id) for id in notice.post_ids])
    return _update(db, alert, arrival)


def _update(db: Connection, alert: Alert, arrival: float) -> bytes:
    body = to_json(replace(alert, examples=[Example(e.id, None) for e in alert.examples]))
    is_endless = alert.kind == "silence" and alert.status == "open"
    until = float("inf") if is_endless else alert.until.timestamp()
    db.execute(
        "UPDATE alerts SET alert = ?, since = ?, until = ?, arrival = ? WHERE id = ?",
        (body, alert.since.timestamp(), until, arrival, alert.id),
    )
    return body


def _replace_recalled(db: Connection, alert: Alert) -> bool:
    """A rebuild may start from another baseline, and fire for one incident at another time."""
    slack = 0 if alert.kind == "silence" else _SAME_INCIDENT_SECONDS
    candidates = db.values(
        "SELECT alert FROM alerts WHERE is_recalled AND since < ? AND until > ?",
        alert.until.timestamp() + slack,
        alert.since.timestamp() - slack,
    )
    for sent in map(parse_alert, candidates):
        if (sent.kind, sent.emotion, sent.group) == (alert.kind, alert.emotion, alert.group):
            db.execute("DELETE FROM alerts WHERE id = ?", [sent.id])
            db.execute("UPDATE notes SET alert = ? WHERE alert = ?", (alert.id, sent.id))
            return True
    return False
