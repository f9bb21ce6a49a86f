"""When a post repeats an earlier one, and so is no new voice."""

import re
import string
import struct
from zlib import crc32

from msgspec import field

from emostream.alerts.recent import Recent, digest
from emostream.alerts.state import Savable
from emostream.alerts.words import LETTER, MARKS, UNSPACED

REPOST_SECONDS = 6 * 3600
STOCK_PHRASE_WORDS = 5
"""Many people write the same few words unprompted, such as "I am so scared"."""
ANONYMOUS_STOCK_PHRASE_WORDS = 3
"""With no author, one account could be behind them all, so the bound is tighter."""
_OPENING_WORDS = 5
_MOST_CHARACTERS = 400

_WRAPPING = re.compile(rf"@\w+|#[^\W\d][\w{MARKS}]*#?|<url>|<user>|&amp;")
_LINK = re.compile(r"https?://\S+")
_WORD = re.compile(rf"[{UNSPACED}]|{LETTER}+")
_UNSPACED = re.compile(rf"[{UNSPACED}]")
_NO_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


class Wording(Savable):
    """Hashes of a text, less its case, punctuation, emoji, links, handles, hashtags and "RT"."""

    fingerprint: int
    """Of all its words. Zero if there are none."""
    opening: int
    """Of its first few words."""
    outline: bytes
    """Enough to see that one text begins with another: a byte for each word but the last, then
    a byte each for that word's initial and its length, since a cut may fall inside it."""
    is_stock_phrase: bool


def wording_of(text: str, has_author: bool) -> Wording:
    text = text[:_MOST_CHARACTERS].lower()
    # Two patterns that begin with a rare character are found far faster than one with both.
    text = _WRAPPING.sub(" ", _LINK.sub(" ", text).replace(" via @", " @"))
    if text.isascii():  # Several times faster, with the same result.
        words = text.encode().translate(_NO_PUNCTUATION).split()
        length = len(words)
    else:
        words = " ".join(_WORD.findall(text)).encode().split()
        length = len(words) - len(_UNSPACED.findall(text)) // 2
    is_retweet = bool(words) and words[0] == b"rt"
    while words and words[0] == b"rt":
        del words[0]
    if not words:
        return Wording(0, 0, b"", True)
    most = STOCK_PHRASE_WORDS if has_author else ANONYMOUS_STOCK_PHRASE_WORDS
    hashes = struct.pack(f"<{len(words)}I", *map(crc32, words))
    return Wording(
        digest(hashes),
        crc32(hashes[: 4 * _OPENING_WORDS]),
        hashes[:-4:4] + _initial_and_length(words[-1].decode()),
        length <= most and not is_retweet,
    )


def _initial_and_length(word: str) -> bytes:
    """A number has no length here: "room 1" is no cut of "room 12"."""
    return bytes((ord(word[0]) & 255, len(word) & 255 if word.isalpha() else 0))


def _is_cut(short: bytes, long: bytes) -> bool:
    if len(short) < len(long):
        return long.startswith(short[:-2])
    return short[:-1] == long[:-1] and 0 < short[-1] < long[-1]


class Reposts(Savable):
    texts: Recent[bool] = field(default_factory=Recent)
    outlines: Recent[bytes] = field(default_factory=Recent)
    """For each opening, the outline of the latest text that began so."""

    def is_repost(self, wording: Wording) -> bool:
        """Whether the same text, a cut of it or a longer form was seen lately. Remembers it."""
        if wording.is_stock_phrase:
            return False
        is_copy = self.texts.swap(wording.fingerprint, True) is not None
        opening, outline = wording.opening, wording.outline
        if len(outline) <= _OPENING_WORDS + 1:
            return is_copy
        earlier = self.outlines.swap(opening, outline)
        if earlier is None:
            return is_copy
        short, long = sorted((earlier, outline), key=lambda text: (len(text), text[-1]))
        is_cut = _is_cut(short, long)
        if is_cut:
            self.outlines.swap(opening, long)
        return is_copy or is_cut

    def expire(self, now: float) -> None:
        self.texts.expire(now, REPOST_SECONDS)
        self.outlines.expire(now, REPOST_SECONDS)
