"""Normalized text to token ids, in windows that the encoder can read.

Ids travel packed in bytes, which join several times as fast as lists do.
"""

import re
import sys
from array import array
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from tokenizers import Tokenizer
from tokenizers.models import WordPiece

from emostream.text.memo import WordMemo

ID_TYPE = "i"
ID_BYTES = array(ID_TYPE).itemsize
_SENTENCE_ENDS = (".", "!", "?", "。", "।", "؟")
_WORD_STARTS = ("Ġ", "▁")  # How byte-level BPE and SentencePiece write a space.
_BERT_PARTS = re.compile(r"[a-z\d]+|.")
_MAX_WORD_CHARACTERS = 8192


def pack(ids: Iterable[int]) -> bytes:
    return array(ID_TYPE, ids).tobytes()


class Vocabulary:
    """No tokenizer in use merges across a space, so each word is encoded alone, and once."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A typed "[SEP]" is text, not a control token.
        self.tokenizer = tokenizer
        frame = tokenizer.encode("").ids
        self._opening, self._closing = pack(frame[:1]), pack(frame[1:])
        self._unknown = pack([tokenizer.token_to_id("[UNK]") or 0])  # For a text with no token.
        self._ids = WordMemo(self._encode)
        self._model = tokenizer.model
        self._is_uncased_word_piece = isinstance(self._model, WordPiece) and (
            tokenizer.encode("The").ids == tokenizer.encode("the").ids
        )
        first = "".join(tokenizer.encode(" a", add_special_tokens=False).tokens)[:1]
        self._word_start = first if first in _WORD_STARTS else ""
        stops = map(tokenizer.token_to_id, _SENTENCE_ENDS)
        self._stops = tuple(pack([id]) for id in stops if id is not None)

    def _encode(self, word: str) -> bytes:
        word = word[:_MAX_WORD_CHARACTERS]
        # On plain ASCII, BERT's pipeline only lowers the case and parts words from marks.
        if self._is_uncased_word_piece and word.isascii() and word.isprintable():
            word = word.lower()
            if word.isalnum() or len(word) == 1:
                if (known := self._model.token_to_id(word)) is not None:
                    return known.to_bytes(ID_BYTES, sys.byteorder)
                return pack([token.id for token in self._model.tokenize(word)])
            return b"".join(map(self._ids.__getitem__, _BERT_PARTS.findall(word)))
        return pack(self.tokenizer.encode(" " + word, add_special_tokens=False).ids)

    def rank(self, word: str) -> int | None:
        """The id of a word that is one token. Vocabularies list common words first."""
        place: int | None = self.tokenizer.token_to_id(self._word_start + word)
        return place

    def windows(self, words: list[str], size: int, limit: int) -> tuple[list[list[int]], bool]:
        """Windows of at most `size` tokens over the first `limit`, and whether more were left."""
        packed, truncated = self.packed_windows(words, size, limit)
        return [array(ID_TYPE, window).tolist() for window in packed], truncated

    def packed_windows(self, words: list[str], size: int, limit: int) -> tuple[list[bytes], bool]:
        """As `windows`, with each window's ids packed."""
        pieces = list(map(self._ids.__getitem__, words[: limit + 1]))
        ids = b"".join(pieces)
        size, limit = size * ID_BYTES, limit * ID_BYTES
        truncated = len(ids) > limit or len(words) > len(pieces)
        if len(ids) <= size:
            return [self._opening + ids + self._closing or self._unknown], truncated
        cuts = self._cuts(words, pieces, ids[:limit], size)
        spans = zip([0, *cuts], cuts, strict=False)
        return [self._opening + ids[start:end] + self._closing for start, end in spans], truncated

    def _cuts(self, words: list[str], pieces: list[bytes], ids: bytes, size: int) -> list[int]:
        """Where windows end, in bytes: after a sentence if possible, so that "not" stays beside
        "happy"."""
        ends = list(accumulate(map(len, pieces)))
        cuts = [0]
        while len(ids) - (start := cuts[-1]) > size:
            least, most = start + size // 3, start + size
            near = range(bisect_right(ends, most) - 1, bisect_right(ends, least) - 1, -1)
            if near:
                stops = (at for at in near if words[at].endswith(_SENTENCE_ENDS))
                cuts.append(ends[next(stops, near[0])])
            else:  # No space is near, as in Chinese or Japanese.
                places = range(most, least, -ID_BYTES)
                cuts.append(next((at for at in places if ids.endswith(self._stops, 0, at)), most))
        return [*cuts[1:], len(ids)]
