"""Normalized text to token ids, in windows that the encoder can read."""

from bisect import bisect_right
from itertools import accumulate, chain

from tokenizers import Tokenizer
from tokenizers.models import WordPiece

from emostream.text.memo import WordMemo

_SENTENCE_ENDS = (".", "!", "?", "。", "।", "؟")
_WORD_STARTS = ("Ġ", "▁")  # How byte-level BPE and SentencePiece write a space.
_MAX_WORD_CHARACTERS = 8192


class Vocabulary:
    """No tokenizer in use merges across a space, so each word is encoded alone, and once."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A typed "[SEP]" is text, not a control token.
        self.tokenizer = tokenizer
        frame = tokenizer.encode("").ids
        self._opening, self._closing = frame[:1], frame[1:]
        self._unknown = [tokenizer.token_to_id("[UNK]") or 0]  # For a text that yields no token.
        self._ids = WordMemo(self._encode)
        self._is_uncased_word_piece = isinstance(tokenizer.model, WordPiece) and (
            tokenizer.encode("The").ids == tokenizer.encode("the").ids
        )
        spaced = tokenizer.encode(" a", add_special_tokens=False).tokens
        self._word_start = next(
            (mark for mark in _WORD_STARTS if "".join(spaced[:1]).startswith(mark)), ""
        )
        self._stops = set(map(tokenizer.token_to_id, _SENTENCE_ENDS))

    def _encode(self, word: str) -> tuple[int, ...]:
        # Most new words are one token, or one with a mark after it. A look-up is quicker.
        # Only WordPiece is sure to take a whole word that it knows.
        if self._is_uncased_word_piece and word.isascii():
            word = word.lower()
            if word.isalpha() and (known := self.rank(word)) is not None:
                return (known,)
            if word[:-1].isalpha() and word[-1] in ".,!?":
                return self._ids[word[:-1]] + self._ids[word[-1]]
        spaced = " " + word[:_MAX_WORD_CHARACTERS]
        return tuple(self.tokenizer.encode(spaced, add_special_tokens=False).ids)

    def rank(self, word: str) -> int | None:
        """The id of a word that is one token. Vocabularies list common words first."""
        place: int | None = self.tokenizer.token_to_id(self._word_start + word)
        return place

    def windows(self, words: list[str], size: int, limit: int) -> tuple[list[list[int]], bool]:
        """Windows of at most `size` tokens over the first `limit`, and whether more were left."""
        pieces = list(map(self._ids.__getitem__, words[: limit + 1]))
        ids = list(chain.from_iterable(pieces))
        if len(ids) <= size:
            return [self._opening + ids + self._closing or self._unknown], len(words) > len(pieces)
        cuts = self._cuts(words, pieces, ids[:limit], size)
        spans = zip([0, *cuts], cuts, strict=False)
        windows = [self._opening + ids[start:end] + self._closing for start, end in spans]
        return windows, len(ids) > limit or len(words) > len(pieces)

    def _cuts(
        self, words: list[str], pieces: list[tuple[int, ...]], ids: list[int], size: int
    ) -> list[int]:
        """Where windows end: after a sentence if possible, so that "not" stays beside "happy"."""
        ends = list(accumulate(map(len, pieces)))
        cuts = [0]
        while len(ids) - (start := cuts[-1]) > size:
            first, last = (bisect_right(ends, start + reach) for reach in (size // 3, size))
            if first < last:
                stops = (
                    at for at in reversed(range(first, last)) if words[at].endswith(_SENTENCE_ENDS)
                )
                cuts.append(ends[next(stops, last - 1)])
            else:  # No space is near, as in Chinese or Japanese.
                places = range(start + size, start + size // 3, -1)
                cuts.append(next((at for at in places if ids[at - 1] in self._stops), start + size))
        return [*cuts[1:], len(ids)]
