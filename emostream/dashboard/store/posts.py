"""Adding, finding, relabelling and erasing posts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from emostream.dashboard.store import postings, spacers
from emostream.dashboard.store.database import IN_LIST, Connection, as_json
from emostream.dashboard.store.names import SETS, Names
from emostream.dashboard.store.segments import (
    CAPACITY,
    COLUMNS,
    ERASED,
    KeySet,
    Segment,
    segments,
)
from emostream.dashboard.store.words import index_words

_MOST_POSTS = CAPACITY - spacers.SPACERS
_MOST_TEXT_BYTES = 10_000_000
_MOST_WORDS = 200_000
"""A segment of long posts is sealed early, because its index is in memory until then."""


class NewPost(NamedTuple):
    """The values of the columns in their order, and then the rest."""

    time: int
    key: int
    alias: int
    fingerprint: int
    group: str
    lang: str
    labels: tuple[str, ...]
    fine: tuple[str, ...]
    tags: tuple[str, ...]
    is_corrected: bool
    arrival: float
    text: str
    record: bytes


class StoredPost(NamedTuple):
    seq: int
    time: int
    fingerprint: int
    prediction: dict[str, Any]


class PostWriter:
    """The posts of a segment arrive within `segment_seconds` of its first."""

    def __init__(self, db: Connection, segment_seconds: float) -> None:
        self._db, self._names, self._segment_seconds = db, Names(db), segment_seconds
        self._open: Segment | None = None
        self._open_bytes = 0
        for segment in segments(db):
            if segment.is_sealed:
                self._index_keys(segment)
                continue
            self._start(segment)
            for first in range(0, segment.size, 2000):
                seqs = range(segment.first_seq + first, segment.first_seq + first + 2000)
                for post in load(db, seqs):
                    self._index_words(post.seq % CAPACITY, text_of(post.prediction))

    def append(self, posts: Sequence[NewPost]) -> None:
        while posts:
            segment = self._open or self._start(Segment.create(self._db, posts[0].arrival))
            latest = segment.first_arrival + self._segment_seconds
            timely = next(
                (at for at, post in enumerate(posts) if post.arrival > latest), len(posts)
            )
            if room := min(timely, _MOST_POSTS - segment.size):
                self._append(segment, posts[:room])
            posts = posts[room:]
            is_heavy = self._open_bytes > _MOST_TEXT_BYTES or len(self._words) > _MOST_WORDS
            if posts or is_heavy:
                self.seal()

    def seal(self) -> None:
        if segment := self._open:
            spacers.append(self._db, "posts", segment.first_seq + CAPACITY)
            postings.save(self._db, segment.number)
            segment.seal(self._db)
            self._index_keys(segment)
            self._open = None

    def relabel(self, changes: dict[int, tuple[tuple[str, ...], tuple[str, ...], bool]]) -> None:
        """By `seq`: the labels and the tags to file a post under, and whether it was corrected."""
        by_number = {segment.number: segment for segment in segments(self._db)}
        for seq, (labels, tags, is_corrected) in changes.items():
            if segment := by_number.get(seq // CAPACITY):
                at = seq % CAPACITY
                segment.write(self._db, "labels", at, self._names.ids("labels", [labels]))
                segment.write(self._db, "tags", at, self._names.ids("tags", [tags]))
                segment.write(self._db, "is_corrected", at, [is_corrected])

    def erase(self, posts: Collection[StoredPost]) -> None:
        """Overwrites them. The write-ahead log still has their text until it is truncated."""
        if not posts:
            return
        db, seqs = self._db, as_json([post.seq for post in posts])
        for table in ("posts", "pinned_posts"):
            db.execute(
                f"UPDATE {table} SET record = zeroblob(length(record)) WHERE seq {IN_LIST}", [seqs]
            )
        for segment in segments(db):
            own = [post for post in posts if post.seq // CAPACITY == segment.number]
            for post in own:
                at = post.seq % CAPACITY
                postings.erase(db, segment, at, index_words(text_of(post.prediction)))
                for column in COLUMNS:
                    segment.write(db, column, at, [ERASED if column == "time" else 0])
            if own:
                segment.save(db)

    def drop(self, segment: Segment) -> None:
        """The oldest segment, which must be sealed."""
        spacers.delete_up_to(self._db, "posts", segment.first_seq + CAPACITY)
        postings.drop(self._db, segment.number)
        segment.drop(self._db)
        del self._db.indexes.keys[segment.number]

    def _start(self, segment: Segment) -> Segment:
        self._open, self._open_bytes = segment, 0
        self._words: dict[str, list[int]] = defaultdict(list)
        last = list(self._db.indexes.words.items())[-1:]
        self._db.indexes.words = dict([*last, (segment.number, self._words)])
        return segment

    def _append(self, segment: Segment, posts: Sequence[NewPost]) -> None:
        first = segment.size
        for column, values in zip(COLUMNS, zip(*posts, strict=True), strict=False):
            is_named = column in ("group", "lang", *SETS)
            cells = self._names.ids(column, list(values)) if is_named else values
            segment.write(self._db, column, first, cells)
        numbered = enumerate(posts, segment.first_seq + first)
        self._db.insert(
            "INSERT INTO posts", [(seq, p.time, p.fingerprint, p.record) for seq, p in numbered]
        )
        for position, post in enumerate(posts, first):
            self._index_words(position, post.text)
        segment.size += len(posts)
        segment.last_arrival = max(segment.last_arrival, *(post.arrival for post in posts))
        segment.save(self._db)

    def _index_words(self, position: int, text: str) -> None:
        index = self._words
        for word in index_words(text):
            index[word].append(position)
        self._open_bytes += len(text)

    def _index_keys(self, segment: Segment) -> None:
        keys = np.concatenate([segment.read(self._db, column) for column in ("key", "alias")])
        self._db.indexes.keys[segment.number] = np.sort(keys[keys != 0].astype(np.uint32))


def find(
    db: Connection, keys: Iterable[int], by_alias: bool = False, most: int | None = 20_000
) -> list[StoredPost]:
    """The posts whose ids have these keys, in their order of arrival.

    Only the last `most`, in case a feed gives all its posts one id.
    """
    wanted = KeySet(keys)
    if not len(wanted.keys):
        return []
    low_halves = np.sort(wanted.keys.astype(np.uint32))
    columns = ("key", "alias") if by_alias else ("key",)
    seqs: list[int] = []
    for segment in segments(db):
        held = db.indexes.keys.get(segment.number)
        if held is not None and not (
            len(held)
            and (held.take(held.searchsorted(low_halves), mode="clip") == low_halves).any()
        ):
            continue
        for column in columns:
            seqs += (wanted.search(segment.read(db, column))[0] + segment.first_seq).tolist()
    for column in columns:
        query = f"SELECT seq FROM pinned_posts WHERE {column} {IN_LIST}"
        seqs += db.values(query, as_json(wanted.keys))
    return load(db, sorted(set(seqs))[-(most or 0) :])


def load(db: Connection, seqs: Iterable[int]) -> list[StoredPost]:
    """In the order given, less those that are erased or no longer kept."""
    if not (wanted := list(seqs)):
        return []
    # As one row, since each row costs a wait for the interpreter's lock.
    rows = "SELECT seq, time, fingerprint, record FROM {} WHERE seq IN (SELECT * FROM wanted)"
    listed = db.value(
        "WITH wanted AS (SELECT value FROM json_each(?)) SELECT CAST(group_concat("
        "'[' || seq || ',' || time || ',' || fingerprint || ',' || record || ']') AS BLOB) "
        f"FROM ({rows.format('posts')} UNION ALL {rows.format('pinned_posts')}) "
        "WHERE substr(record, 1, 1) != x'00'",
        as_json(wanted),
    )
    found = {row[0]: StoredPost(*row) for row in orjson.loads(b"[%s]" % (listed or b""))}
    return [found[seq] for seq in wanted if seq in found]


def text_of(prediction: dict[str, Any]) -> str:
    text = prediction.get("text")
    return text if isinstance(text, str) else ""
