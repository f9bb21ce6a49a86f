"""Posts over time: counted from those that are kept, and from the counts that the others left."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from emostream.arrays import IntArray
from emostream.dashboard.store import names
from emostream.dashboard.store.database import IN_LIST, Connection, as_json
from emostream.dashboard.store.segments import DAY, ERASED, Segment, segments
from emostream.dashboard.store.selection import UNREAD, Filter, Selection

ALL = "all"
"""Beside the labels: every post."""
EVERY_GROUP = -1
_ARCHIVE_STEP, _GROUP_ARCHIVE_STEP = 600_000, 3_600_000
_STEPS = [1000 * s for s in (1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200)]
_MOST_STEPS = 100


@dataclass(frozen=True, slots=True)
class Series:
    start: int
    step: int
    counts: dict[str, IntArray]
    """For `ALL`, and for each label that a post has, the posts in each step."""
    archived: int
    """How many of them are no longer kept, and so cannot be listed."""


def series(selection: Selection, start: int, end: int) -> Series:
    """`start` and `end` must cover the selected posts."""
    db, where = selection.db, selection.where
    span = archived_span(db)
    has_archive = span is not None and span[0] < end and start < span[1]
    least = (_GROUP_ARCHIVE_STEP if where.group else _ARCHIVE_STEP) if has_archive else 1
    fitting = (s for s in _STEPS if s % least == 0 and end - start <= s * _MOST_STEPS)
    step = next(fitting, -(-(end - start) // (DAY * _MOST_STEPS)) * DAY)
    start -= start % step
    steps = -(-(end - start) // step)
    labels, sets, membership = _label_sets(db)
    by_set = np.zeros(steps * len(membership), np.int64)
    for times, ids in selection.columns("time", "labels"):
        cells = (times - start) // step * len(membership) + sets.take(ids)
        by_set += np.bincount(cells, minlength=len(by_set))
    counts = dict(zip(labels, (by_set.reshape(steps, -1) @ membership).T, strict=True))
    kept = counts[ALL].sum()
    for at, label, posts in _archived(db, where, start, step) if has_archive else ():
        # Which other labels the posts of one emotion had is not kept.
        for name in (label, ALL) if where.emotion else (label,):
            counts.setdefault(name, np.zeros(steps, np.int64))[at] += posts
    return Series(start, step, counts, int(counts[ALL].sum() - kept))


def tally(selection: Selection, column: str, most: int) -> list[tuple[str, int]]:
    """The commonest groups, languages, labels or tags of the selected posts."""
    counts = np.zeros(names.id_count(selection.db), np.int64)
    for (ids,) in selection.columns(column):
        found = np.bincount(ids)
        counts[: len(found)] += found
    if column in names.SETS:
        totals: Counter[str] = Counter()
        for id, members in names.sets_of(selection.db, column).items():
            totals.update(dict.fromkeys(members, int(counts[id])))
        return (+totals).most_common(most)
    counts[0] = 0
    top = [id for id in np.argsort(-counts, kind="stable")[:most].tolist() if counts[id]]
    named = names.names_of(selection.db, top)
    return [(named[id], int(counts[id])) for id in top]


def periods(db: Connection) -> list[tuple[int, int, int]]:
    """The stretches of time with kept posts, oldest first: first time, last time and posts."""
    found: list[tuple[int, int, int]] = []
    for _, first, last, posts in sorted(day for segment in segments(db) for day in segment.days):
        if found and first - found[-1][1] < DAY:
            earlier = found.pop()
            first, last, posts = earlier[0], max(earlier[1], last), earlier[2] + posts
        found.append((first, last, posts))
    return found


def archived_span(db: Connection) -> tuple[int, int] | None:
    """From when to when there are posts of which only counts are left."""
    first, last = (
        db.value(f"SELECT {edge}(time) FROM counts WHERE grp = ?", EVERY_GROUP)
        for edge in ("min", "max")
    )
    return None if first is None else (first, last + _ARCHIVE_STEP)


def archive(db: Connection, segment: Segment) -> None:
    """Keeps the counts of a segment that is about to be dropped."""
    times, groups, ids = (segment.read(db, column) for column in ("time", "group", "labels"))
    labels, sets, membership = _label_sets(db)
    rows = []
    for owners, step in (
        (np.full_like(groups, EVERY_GROUP), _ARCHIVE_STEP),
        (groups, _GROUP_ARCHIVE_STEP),
    ):
        counted = (times != ERASED) & (owners != 0)
        # A complex number sorts as a pair, and far faster than the rows of a matrix do.
        pairs = owners[counted] + 1j * (times[counted] // step * step)
        cells, which = np.unique(pairs, return_inverse=True)
        counts = np.zeros((len(cells), len(labels)), np.int64)
        np.add.at(counts, which, membership[sets[ids[counted]]])
        cell, label = np.nonzero(counts)
        found = (cells.real[cell], cells.imag[cell], label, counts[cell, label])
        rows += [
            (group, time, labels[at], posts, segment.last_arrival)
            for group, time, at, posts in np.column_stack(found).astype(np.int64).tolist()
        ]
    db.insert(
        "INSERT INTO counts", rows, "ON CONFLICT DO UPDATE SET posts = posts + excluded.posts"
    )


def _archived(db: Connection, where: Filter, start: int, step: int) -> list[tuple[int, str, int]]:
    """Step, label and posts. Only groups and emotions are kept, so other filters find nothing."""
    if where != Filter(where.start, where.end, group=where.group, emotion=where.emotion):
        return []
    groups = names.matching_ids(db, "group", where.group) if where.group else [EVERY_GROUP]
    return db.execute(
        f"SELECT (time - ?) / ? AS step, label, sum(posts) FROM counts WHERE grp {IN_LIST} "
        "AND time >= ? AND time < ? AND ? IN ('', label) GROUP BY step, label",
        (start, step, as_json(groups), where.start, where.end, where.emotion),
    ).fetchall()


def _label_sets(db: Connection) -> tuple[list[str], IntArray, IntArray]:
    """The labels, the row of each set's id, and a matrix of which labels each row has."""
    sets = {0: [UNREAD], **names.sets_of(db, "labels")}
    labels = [ALL, *sorted({label for members in sets.values() for label in members} - {ALL})]
    rows = np.zeros(names.id_count(db), np.int64)
    rows[list(sets)] = np.arange(len(sets))
    has = [[label == ALL or label in members for label in labels] for members in sets.values()]
    return labels, rows, np.array(has, np.int64)
