"""Decorated, look-alike and invisible characters, back to the letters that a reader sees."""

import re
import unicodedata
from collections.abc import Callable
from string import ascii_lowercase

_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f\ufeff"
    "\ufffd\ud800-\udfff]"
)
_INVISIBLE_SPACE = re.compile("[\u200b\u2060\u2063\ufeff]+")
# What NFKC leaves alone: small capitals, and letters in black circles and squares.
_STYLED_ALPHABETS = (
    "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ",
    *("".join(map(chr, range(first, first + 26))) for first in (0x1F150, 0x1F170)),
)
_PLAIN = str.maketrans(
    "".join(_STYLED_ALPHABETS) + "ǫ‘’´“”\u2800\u3164",
    ascii_lowercase * len(_STYLED_ALPHABETS) + "q'''\"\"  ",
)
# Strokes, underlines and piled-up accents. A real accent has joined its letter by then.
_LOOSE_MARKS = re.compile("[\u0300-\u036f\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff]+")
_CYRILLIC, _LATIN = "аеорсухіјѕАВЕКМНОРСТХ", "aeopcyxijsABEKMHOPCTX"
_TO_LATIN = str.maketrans(_CYRILLIC + "αεοινΑΒΕΗΙΚΜΝΟΡΤ", _LATIN + "aeoivABEHIKMNOPT")
_TO_CYRILLIC = str.maketrans(_LATIN, _CYRILLIC)
_ALPHABETIC = re.compile("[A-Za-z\u0370-\u04ff]{3,}")
_ASCII_LETTER = re.compile("[A-Za-z]")
_SLICE = 256
"""NFKC takes quadratic time in a run of combining marks, so it sees this much at once."""


def plain_letters(word: str, is_known: Callable[[str], bool]) -> str:
    """`word` without decoration. The result has spaces where invisible ones parted words.

    `is_known` says whether a string in lower case is a word.
    """
    if word.isascii():
        return word if word.isprintable() else _INVISIBLE.sub("", word)
    pieces = [_undecorated(piece) for piece in _INVISIBLE_SPACE.split(word)]
    known = [is_known(piece.lower().strip(".,!?")) for piece in pieces if len(pieces) > 1]
    joined = "".join(pieces)
    are_words = 2 * sum(known) > len(known) and not is_known(joined.lower().strip(".,!?"))
    return " ".join(pieces) if are_words else joined


def _undecorated(word: str) -> str:
    word = _INVISIBLE.sub("", word).translate(_PLAIN)
    slices = (word[at : at + _SLICE] for at in range(0, len(word), _SLICE))
    word = _LOOSE_MARKS.sub("", "".join(unicodedata.normalize("NFKC", part) for part in slices))
    if word.isascii() or not _ASCII_LETTER.search(word):
        return word
    return _ALPHABETIC.sub(_in_one_script, word)


def _in_one_script(match: re.Match[str]) -> str:
    """A word that mixes scripts takes the one that all of its letters can be read in."""
    word = match[0]
    if not _ASCII_LETTER.search(word):
        return word
    if (latin := word.translate(_TO_LATIN)).isascii():
        return latin
    cyrillic = word.translate(_TO_CYRILLIC)
    return word if _ASCII_LETTER.search(cyrillic) else cyrillic
