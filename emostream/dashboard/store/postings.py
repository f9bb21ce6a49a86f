"""The word index: for each word of a segment, the positions of the posts that hold it.

A sealed segment's words are spread over rows by their first letters, and sorted within a row, so
all the words with one prefix lie side by side.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from emostream.dashboard.store import spacers
from emostream.dashboard.store.database import Connection
from emostream.dashboard.store.segments import Segment
from emostream.dashboard.store.words import SHORTEST_PREFIX

_ROWS = 1024
_ERASED = 0xFFFF


def positions_of(
    db: Connection, segment: Segment, word: str, is_prefix: bool
) -> NDArray[np.uint16]:
    if segment.is_sealed:
        query = "SELECT words, ends, positions FROM postings WHERE id = ?"
        row = db.execute(query, [_row_id(segment.number, word)]).fetchone()
        words, ends, positions = row or (b"", b"", b"")
        found = np.frombuffer(positions, np.uint16)[_span(words, ends, word, is_prefix)]
    else:
        index = db.indexes.words.get(segment.number, {})
        matching = [w for w in list(index) if w.startswith(word)] if is_prefix else [word]
        found = np.array([*chain(*(index.get(w, ()) for w in matching))], np.uint16)
    return found[found < segment.size]


def save(db: Connection, number: int) -> None:
    """Writes the index of the open segment, which is about to be sealed."""
    index, by_row, rows = db.indexes.words[number], defaultdict(list), []
    for word in sorted(index):
        by_row[_row_id(number, word)].append(word)
    for row_id, words in sorted(by_row.items()):
        lists = [index[word] for word in words]
        ends = np.cumsum([0, *map(len, lists)], dtype=np.uint32)
        positions = np.fromiter(chain.from_iterable(lists), np.uint16, int(ends[-1]))
        listed = "\n".join(["", *words, ""]).encode()
        rows.append((row_id, listed, ends.tobytes(), positions.tobytes()))
    db.insert("INSERT INTO postings", rows)
    spacers.append(db, "postings", (number + 1) * _ROWS)


def erase(db: Connection, segment: Segment, position: int, its_words: Iterable[str]) -> None:
    """Takes one post out of the index, along with each word that no other post holds."""
    index = db.indexes.words.get(segment.number, {})
    for word in its_words:
        if segment.is_sealed:
            _overwrite(db, _row_id(segment.number, word), word, position)
        else:
            index[word].remove(position)
            if not index[word]:
                del index[word]


def drop(db: Connection, number: int) -> None:
    spacers.delete_up_to(db, "postings", (number + 1) * _ROWS)


def _overwrite(db: Connection, row_id: int, word: str, position: int) -> None:
    row = db.execute("SELECT words, ends, positions FROM postings WHERE id = ?", [row_id])
    words, ends, stored = row.fetchone() or (b"", b"", b"")
    positions = np.frombuffer(stored, np.uint16).copy()
    own = positions[_span(words, ends, word, False)]
    own[own == position] = _ERASED
    if (own == _ERASED).all():
        words = words.replace(f"\n{word}\n".encode(), b"\n%s\n" % bytes(len(word.encode())))
    db.execute(
        "UPDATE postings SET words = ?, positions = ? WHERE id = ?",
        (words, positions.tobytes(), row_id),
    )


def _span(words: bytes, ends: bytes, word: str, is_prefix: bool) -> slice:
    wanted = f"\n{word}".encode() + (b"" if is_prefix else b"\n")
    if (first := words.find(wanted)) < 0:
        return slice(0)
    offsets = np.frombuffer(ends, np.uint32)
    last = words.rfind(wanted)
    return slice(offsets[words.count(b"\n", 0, first)], offsets[words.count(b"\n", 0, last) + 1])


def _row_id(number: int, word: str) -> int:
    return number * _ROWS + crc32(word[:SHORTEST_PREFIX].encode()) % (_ROWS - spacers.SPACERS)
