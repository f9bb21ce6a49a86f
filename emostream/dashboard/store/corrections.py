"""The feedback topic's last word on each id, without its text."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import orjson

from emostream.dashboard.store.database import IN_LIST, Connection, as_json


@dataclass(frozen=True, slots=True)
class Correction:
    key: int
    id: str
    alias: int
    """The key of the post's alias, so that a deletion still finds this once the post is gone."""
    fingerprint: int
    revision: str
    """Differs after every change, a withdrawal included."""
    time: float
    by: str | None = None
    labels: list[str] | None = None
    tags: dict[str, bool] | None = None
    sampled: bool = False
    is_withdrawn: bool = False


def filed_under(
    labels: Sequence[str], tags: Iterable[str], correction: Correction | None
) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """A post's labels and tags once its correction is applied, and whether it has one."""
    if correction is None or correction.is_withdrawn:
        return tuple(labels), tuple(tags), False
    said = dict.fromkeys(tags, True) | (correction.tags or {})
    return tuple(correction.labels or labels), tuple(tag for tag in said if said[tag]), True


def save(db: Connection, corrections: Iterable[Correction]) -> None:
    rows = [astuple(correction) for correction in corrections]
    db.insert(
        "REPLACE INTO corrections",
        [(*row[:7], as_json(row[7]), as_json(row[8]), *row[9:]) for row in rows],
    )


def find(db: Connection, keys: Iterable[int], column: str = "key") -> dict[int, Correction]:
    """By key. Withdrawn ones are included."""
    rows = db.execute(f"SELECT * FROM corrections WHERE {column} {IN_LIST}", [as_json([*keys])])
    return {row[0]: _correction(row) for row in rows}


def live_ids(db: Connection, by: str | None, start: float, end: float) -> list[str]:
    """Of the corrections that were made in a range of time, by one analyst or by any."""
    return db.values(
        "SELECT id FROM corrections WHERE NOT is_withdrawn AND time >= ?2 AND time < ?3 "
        "AND (?1 IS NULL OR coalesce(author, '') = ?1)",
        by,
        start,
        end,
    )


def analysts(db: Connection) -> list[dict[str, Any]]:
    rows = db.execute(
        "SELECT coalesce(author, ''), count(*), min(time), max(time) FROM corrections "
        "WHERE NOT is_withdrawn GROUP BY 1 ORDER BY 2 DESC LIMIT 200"
    )
    return [dict(zip(("by", "posts", "first", "last"), row, strict=True)) for row in rows]


def known_tags(db: Connection) -> list[str]:
    return db.values(
        "SELECT DISTINCT tag.key FROM corrections, json_each(tags) AS tag "
        "WHERE tags NOT IN ('null', '{}')"
    )


def seen_texts(db: Connection, fingerprints: Iterable[int]) -> set[int]:
    """Those that have feedback, or that Review has already served."""
    listed = as_json([*fingerprints])
    return set(
        db.values(
            f"SELECT fingerprint FROM corrections WHERE NOT is_withdrawn AND fingerprint {IN_LIST} "
            f"UNION SELECT fingerprint FROM served WHERE fingerprint {IN_LIST}",
            listed,
            listed,
        )
    )


def mark_served(db: Connection, fingerprints: Iterable[int], now: float) -> None:
    db.insert("REPLACE INTO served", [(fingerprint, now) for fingerprint in fingerprints])


def _correction(row: Sequence[Any]) -> Correction:
    values: list[Any] = [*row[:7], *map(orjson.loads, row[7:9]), *map(bool, row[9:])]
    return Correction(*values)
