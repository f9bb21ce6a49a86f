"""What the page shows, in a temporary SQLite file: filters are queries, and memory stays flat.

Nothing here has to last. After a restart it is filled again from the topics.
"""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from emostream.monitor.sightings import Sighting
from emostream.records import Alert

KEPT_POSTS = 300_000
KEPT_BYTES = 1_000_000_000
KEPT_COUNTS = 1_500_000
PINNED_POSTS = 500
"""Of each alert, kept when other posts give way."""
STEP_SECONDS = 5
GROUP_STEP_SECONDS = 60
ALL, UNREAD = "", "?"
"""In `counts`: every group, or every post, and the posts that have no labels."""

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -8000;
CREATE TABLE posts (
    seq INTEGER PRIMARY KEY, time REAL, grp TEXT, labels TEXT, pinned INTEGER, record BLOB
);
CREATE INDEX posts_by_group ON posts (grp) WHERE grp IS NOT NULL;
CREATE TABLE counts (grp TEXT, time INTEGER, label TEXT, n INTEGER, PRIMARY KEY (grp, time, label));
CREATE TABLE groups (name TEXT PRIMARY KEY, posts INTEGER) WITHOUT ROWID;
"""


@dataclass(frozen=True)
class Filter:
    group: str | None = None
    emotion: str | None = None
    start: float = 0.0
    end: float = float("inf")

    def sql(self) -> tuple[str, list[Any]]:
        tests: dict[str, Any] = {"time >= ?": self.start, "time <= ?": self.end}
        if self.group:
            tests["grp = ?"] = self.group
        if self.emotion == UNREAD:
            tests["labels = ?"] = _joined([])
        elif self.emotion:
            tests["instr(labels, ?)"] = _joined([self.emotion])
        return " AND ".join(tests), list(tests.values())


class Store:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # A private file that is deleted at once.
        self._db.executescript(_SCHEMA)
        self._counts: Counter[tuple[str, int, str]] = Counter()
        self._groups: Counter[str] = Counter()
        self._pruned_to = 0
        self.last_seq = 0

    def add(self, rows: Sequence[tuple[Sighting, float, list[str], bytes]]) -> None:
        """Each row is a post, the time to show it at, the labels to show, and its record."""
        counts = self._counts
        for sighting, time, labels, _ in rows:
            step, group = int(time - time % STEP_SECONDS), sighting.group
            for label in (ALL, *(labels or [UNREAD])):
                counts[ALL, step, label] += 1
                if group:
                    counts[group, step - step % GROUP_STEP_SECONDS, label] += 1
            if group:
                self._groups[group] += 1
        self._db.executemany(
            "INSERT INTO posts VALUES (NULL, ?, ?, ?, 0, ?)",
            [(time, s.group, _joined(labels), record) for s, time, labels, record in rows],
        )
        self.last_seq += len(rows)

    def tidy(self) -> None:
        """Writes the counts that have gathered, and drops the oldest of everything."""
        self._flush()
        [(used,)] = self._db.execute(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        kept = KEPT_POSTS if used < KEPT_BYTES else (self.last_seq - self._pruned_to) * 3 // 4
        oldest = max(self.last_seq - max(kept, 1), self._pruned_to)
        self._db.execute(
            "DELETE FROM posts WHERE seq > ? AND seq <= ? AND NOT pinned", (self._pruned_to, oldest)
        )
        self._pruned_to = oldest
        self._db.commit()

    def prune_counts(self, before: float) -> None:
        """Groups' detail goes first, so that the overall history outlasts it."""
        self._db.execute(
            "DELETE FROM counts WHERE time < ? "
            "OR (grp != '' AND rowid < (SELECT max(rowid) FROM counts) - ?)",
            (before, KEPT_COUNTS),
        )
        self._db.execute("DELETE FROM groups WHERE name NOT IN (SELECT grp FROM counts)")
        self._db.execute("DELETE FROM posts WHERE seq <= ? AND time < ?", (self._pruned_to, before))

    def pin(self, alert: Alert) -> None:
        tests, values = alert_filter(alert).sql()
        self._db.execute(
            "UPDATE posts SET pinned = 1 WHERE seq IN "
            f"(SELECT seq FROM posts WHERE {tests} ORDER BY seq LIMIT {PINNED_POSTS})",
            values,
        )

    def posts(
        self, where: Filter, limit: int, after: int = 0, before: int = 2**62
    ) -> list[dict[str, Any]]:
        """The last to arrive first, each with its `seq`."""
        tests, values = where.sql()
        rows = self._db.execute(
            f"SELECT seq, record FROM posts WHERE seq > ? AND seq < ? AND {tests} "
            "ORDER BY seq DESC LIMIT ?",
            [after, before, *values, limit],
        )
        return [orjson.loads(record) | {"seq": seq} for seq, record in rows]

    def series(self, where: Filter, step: int) -> list[tuple[int, str, int]]:
        """Start of the step, label and count."""
        self._flush()
        return self._db.execute(
            "SELECT time / ?1 * ?1 AS start, label, sum(n) FROM counts "
            "WHERE grp = ?2 AND time >= ?3 AND time <= ?4 GROUP BY start, label",
            (step, where.group or ALL, where.start, where.end),
        ).fetchall()

    def groups(self, containing: str, limit: int = 50) -> list[str]:
        rows = self._db.execute(
            "SELECT name FROM groups WHERE instr(lower(name), lower(?)) "
            "ORDER BY posts DESC LIMIT ?",
            (containing, limit),
        )
        return [name for (name,) in rows]

    def _flush(self) -> None:
        self._db.executemany(
            "INSERT INTO counts VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET n = n + excluded.n",
            [(*key, count) for key, count in self._counts.items()],
        )
        self._db.executemany(
            "INSERT INTO groups VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET posts = posts + excluded.posts",
            self._groups.items(),
        )
        self._counts.clear()
        self._groups.clear()


def alert_filter(alert: Alert) -> Filter:
    """An alert's posts: from the first evidence to a quarter of an hour after it fired."""
    return Filter(alert.group, alert.emotion, alert.since.timestamp(), alert.time.timestamp() + 900)


def _joined(labels: list[str]) -> str:
    return "\x1f" + "\x1f".join(labels) + "\x1f"
