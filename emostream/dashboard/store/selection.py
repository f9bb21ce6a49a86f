"""The posts that match a filter. The list, the chart, the export and the report all start here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from emostream.arrays import BoolArray, IntArray
from emostream.dashboard.store import names
from emostream.dashboard.store.database import Connection
from emostream.dashboard.store.postings import positions_of
from emostream.dashboard.store.posts import load, text_of
from emostream.dashboard.store.segments import CAPACITY, KeySet, Segment, segments
from emostream.dashboard.store.words import Term, fold, parse_search

UNREAD = "unread"
"""In place of an emotion: the posts that have no labels."""
NEVER = 2**62
MOST_CHECKED_POSTS = 5_000
"""How many posts one search reads to check the order of a phrase's words."""
_FOLDED_POSTS = 5_000


@dataclass(frozen=True, slots=True)
class Filter:
    start: int = 0
    end: int = NEVER
    """In milliseconds. A post at `end` is outside."""
    q: str = ""
    group: str = ""
    emotion: str = ""
    fine: str = ""
    tag: str = ""
    lang: str = ""
    corrected: bool = False
    fingerprint: int = 0
    after: int = 0
    through: int = NEVER
    """These two bound the order of arrival, by `seq`."""


class Place(NamedTuple):
    """Of a post in the list, which has the highest first."""

    time: int
    seq: int


class Row(NamedTuple):
    seq: int
    copies: int


class Selection:
    """It is valid only within the transaction that made it."""

    def __init__(self, db: Connection, where: Filter) -> None:
        self.db, self.where = db, where
        everything = segments(db)
        self.last_seq = everything[-1].first_seq + everything[-1].size - 1 if everything else 0
        self.is_exact = True
        """False if a phrase had too many candidates to check the order of their words."""
        self._search = parse_search(where.q)
        self._tables = dict(self._lookup_tables())
        masks = (
            (segment, self._mask(segment)) for segment in everything if self._may_hold(segment)
        )
        self._masks = [(segment, mask) for segment, mask in masks if mask.any()]
        self._check_phrases()
        self.total = self._count()

    def columns(self, *wanted: str) -> Iterator[list[IntArray]]:
        """For each segment, these columns of its matching posts. `seq` is one too."""
        for segment, mask in self._masks:
            yield self._columns(segment, mask, *wanted)

    def newest(self, most: int, below: Place | None = None) -> tuple[IntArray, ...]:
        """The time, `seq` and fingerprint of the first posts of the list, or of those `below`."""
        best: IntArray = np.empty((3, 0), np.int64)
        cutoff = 0
        for segment, mask in sorted(self._masks, key=lambda pair: -pair[0].days[-1][2]):
            if segment.days[-1][2] < cutoff:
                break
            if below and segment.days[0][1] > below.time:
                continue
            found = np.array(self._columns(segment, mask, "time", "seq", "fingerprint"))
            keeps = (found[0] >= cutoff) & ~_is_at_or_above(found[0], found[1], below)
            best = np.hstack([best, found[:, keeps]])
            if best.shape[1] >= 2 * most:
                best = _highest(best, most)
                cutoff = best[0, -1]
        return tuple(_highest(best, most))

    def page(self, limit: int, below: Place | None) -> tuple[list[Row], Place | None]:
        """Some rows of the list, and the place to go on from if there are more."""
        times, seqs, _ = self.newest(limit + 1, below)
        has_more = len(seqs) > limit > 0
        place = Place(int(times[limit - 1]), int(seqs[limit - 1])) if has_more else None
        return [Row(seq, 1) for seq in seqs[:limit].tolist()], place

    def folded_page(self, limit: int, below: Place | None) -> tuple[list[Row], Place | None]:
        """As `page`, but the copies of a text make one row, where the newest of them stands."""
        if not limit:
            return [], None
        times, seqs, fingerprints = self.newest(_FOLDED_POSTS, below)
        firsts = np.sort(np.unique(fingerprints, return_index=True)[1])[: 4 * limit]
        texts = KeySet(fingerprints[firsts].tolist())
        copies, was_shown = np.zeros(len(texts.keys), int), np.zeros(len(texts.keys), bool)
        for segment, mask in self._masks:
            positions, indices = texts.search(segment.read(self.db, "fingerprint"))
            positions, indices = positions[mask[positions]], indices[mask[positions]]
            copies += np.bincount(indices, minlength=len(copies))
            if below and len(positions):
                its_times = segment.read(self.db, "time")[positions]
                was_shown[
                    indices[_is_at_or_above(its_times, positions + segment.first_seq, below)]
                ] = 1
        # Any text past the last of `firsts` was not counted, and is left for the next page.
        last = int(firsts[-1]) if len(firsts) == 4 * limit else len(seqs) - 1
        rows = []
        for at in firsts.tolist():
            index = texts.keys.searchsorted(fingerprints[at])
            if not was_shown[index]:
                rows.append(Row(int(seqs[at]), int(copies[index])))
            if len(rows) == limit:
                last = at
                break
        has_more = last < len(seqs) - 1 or len(seqs) == _FOLDED_POSTS
        return rows, Place(int(times[last]), int(seqs[last])) if has_more else None

    def sample(self, most: int, rng: np.random.Generator) -> list[int]:
        """The `seq` of posts drawn at random, in random order."""
        ranks = rng.choice(self.total, min(most, self.total), replace=False)
        seqs, passed = np.empty_like(ranks), 0
        for (own,) in self.columns("seq"):
            is_here = (ranks >= passed) & (ranks < passed + len(own))
            seqs[is_here] = own[ranks[is_here] - passed]
            passed += len(own)
        return seqs.tolist()

    def _count(self) -> int:
        return sum(int(np.count_nonzero(mask)) for _, mask in self._masks)

    def _columns(self, segment: Segment, mask: BoolArray, *wanted: str) -> list[IntArray]:
        chosen = slice(None) if mask.all() else np.flatnonzero(mask)
        return [
            np.flatnonzero(mask) + segment.first_seq
            if name == "seq"
            else segment.read(self.db, name)[chosen]
            for name in wanted
        ]

    def _lookup_tables(self) -> Iterator[tuple[str, BoolArray]]:
        where = self.where
        wanted = {"labels": where.emotion, "tags": where.tag, "fine": where.fine}
        for column, name in (wanted | {"group": where.group, "lang": where.lang}).items():
            if (column, name) == ("labels", UNREAD):
                yield column, names.lookup_table(self.db, [0])
            elif name:
                yield column, names.lookup_table(self.db, names.matching_ids(self.db, column, name))

    def _may_hold(self, segment: Segment) -> bool:
        where = self.where
        has_arrived = where.after - segment.size < segment.first_seq <= where.through
        return has_arrived and segment.overlaps(where.start, where.end)

    def _mask(self, segment: Segment) -> BoolArray:
        mask = np.ones(segment.size, bool)
        mask[: max(0, self.where.after + 1 - segment.first_seq)] = False
        mask[self.where.through + 1 - segment.first_seq :] = False
        for test in self._tests(segment):
            mask &= test
            if not mask.any():
                break
        return mask

    def _tests(self, segment: Segment) -> Iterator[BoolArray]:
        db, where, days = self.db, self.where, segment.days
        for clause in self._search:
            yield reduce(np.logical_or, (self._may_match(segment, term) for term in clause))
        for column, table in self._tables.items():
            yield table.take(segment.read(db, column))
        if where.corrected:
            yield segment.read(db, "is_corrected") != 0
        if where.fingerprint:
            yield segment.read(db, "fingerprint") == where.fingerprint
        is_whole = sum(day[3] for day in days) == segment.size
        if not (is_whole and where.start <= days[0][1] and days[-1][2] < where.end):
            times = segment.read(db, "time")
            yield (times >= where.start) & (times < where.end)

    def _holds_words(self, segment: Segment, term: Term) -> BoolArray:
        mask = np.ones(segment.size, bool)
        for at, word in enumerate(term.words, 1):
            holds = np.zeros(segment.size, bool)
            is_prefix = term.is_prefix and at == len(term.words)
            holds[positions_of(self.db, segment, word, is_prefix).astype(np.intp)] = True
            mask &= holds
        return mask

    def _may_match(self, segment: Segment, term: Term) -> BoolArray:
        if term.is_excluded and term.pattern:  # Only the text can tell.
            return np.ones(segment.size, bool)
        return self._holds_words(segment, term) ^ term.is_excluded

    def _check_phrases(self) -> None:
        """Reads the posts that hold all of a phrase's words, to see if they are in its order."""
        clauses = [clause for clause in self._search if any(term.pattern for term in clause)]
        terms = {term for clause in clauses for term in clause}
        if not terms:
            return
        holds = {
            (segment.number, term): self._holds_words(segment, term) & mask
            for segment, mask in self._masks
            for term in terms
        }
        phrases = {key: mask for key, mask in holds.items() if key[1].pattern}
        self.is_exact = sum(map(np.count_nonzero, phrases.values())) <= MOST_CHECKED_POSTS
        for (number, term), mask in phrases.items() if self.is_exact else ():
            for post in load(self.db, (np.flatnonzero(mask) + number * CAPACITY).tolist()):
                found = term.pattern and term.pattern.search(fold(text_of(post.prediction)))
                mask[post.seq % CAPACITY] = bool(found)
        for segment, mask in self._masks:
            for clause in clauses:
                matches = (holds[segment.number, term] ^ term.is_excluded for term in clause)
                mask &= reduce(np.logical_or, matches)


def _highest(posts: IntArray, most: int) -> IntArray:
    """In the list's order. The first two rows are times and `seq`."""
    if posts.shape[1] > most:
        posts = posts[:, posts[0] >= np.partition(posts[0], -most)[-most]]
    return posts[:, np.lexsort((posts[1], posts[0]))[::-1][:most]]


def _is_at_or_above(times: IntArray, seqs: IntArray, place: Place | None) -> BoolArray:
    time, seq = place or (NEVER, NEVER)
    return (times > time) | ((times == time) & (seqs >= seq))
