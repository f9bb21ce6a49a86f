"""The one normalizer of training and serving: ASEM (slang) and TVNR (variants and noise).

It works a word at a time with no backtracking across words, so time is linear in any text, and
a common word costs one look-up.
"""

import html
import re
import unicodedata
from dataclasses import dataclass

from emostream.text import slang
from emostream.text.memo import WordMemo
from emostream.text.spelling import STRETCH, WordRank, hashtag_words, unstretch
from emostream.text.symbols import PICTOGRAPHS, describe_emoji, feelings
from emostream.text.tables import replacements

_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f\ufeff"
    "\ufffd\ud800-\udfff]"
)
_STRAIGHT_QUOTES = str.maketrans("‘’´“”", "'''\"\"")
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|nbsp|#\d{1,6}|#x[0-9a-fA-F]{1,5});")
_LINK = re.compile(r"(?:https?://|\bwww\.|\bpic\.twitter\.com/)[!-~]*|<url>", re.IGNORECASE)
_MENTION = re.compile(r"(?<![\w.])@\w[\w.@-]*:?|(?<![\w/])/?u/[\w-]+|<user>|\[NAME\]")
_HASHTAG = re.compile(r"(?<!&)#(\w+)")
_EMOJI_RUN = re.compile(f"[{PICTOGRAPHS}]+")
_TRAILING_EMOTICON = re.compile(r"(?<=[a-zA-Z.!?])(?::'?-?[()]|</?3)$")
_REPEATED_MARK = re.compile(r"([^\w\s])\1{3,}")
_MIXED_MARKS = re.compile(r"[?!]{4,}")
_LAUGHTER = re.compile(r"a?(?:h[ae]){3,}h?", re.IGNORECASE)
# Dots, slashes and hyphens inside a term keep it whole, which protects "U.S." and "2-3".
_TERM = re.compile(r"\b[wW]/(?!\w)|\w+(?:[-'./*!]{1,3}\w+)*\**")
_LETTERS = re.compile(r"[^\W\d_]+")
_SHELL = re.compile(r"""([("']*)(\w+)([.,!?;:)"']*)""")

MENTION = "@"
"""What every handle becomes: who is addressed must not decide the emotion."""


@dataclass(frozen=True)
class NormalizerSettings:
    slang: bool = True
    """ASEM: abbreviations and slang."""
    variants: bool = True
    """TVNR: spelling variants, stretched words, contractions and repeated punctuation."""
    symbols: bool = True
    """Emoji, emoticons and hashtags as words."""
    letters_only: bool = False
    """The baselines' cleaning: lower case, without digits, punctuation or symbols."""


class Normalizer:
    def __init__(self, settings: NormalizerSettings, rank: WordRank) -> None:
        self._settings = settings
        self._rank = rank
        self._slang = replacements("slang") if settings.slang else {}
        self._variants = (
            replacements("variants") | replacements("contractions") if settings.variants else {}
        )
        self._rewritten = WordMemo(self._rewrite)

    def __call__(self, text: str) -> str:
        typed = text.split()
        words = list(map(self._rewritten.__getitem__, typed))
        if None in words:
            words = [
                self._choose(typed, at) if word is None else word for at, word in enumerate(words)
            ]
        normal = " ".join(filter(None, words))
        if self._settings.letters_only:
            return " ".join(_LETTERS.findall(normal.lower().replace("'", "")))
        return normal

    def _rewrite(self, word: str) -> str | None:
        """The normal form of a word, or None if that depends on its neighbours."""
        shell = _SHELL.fullmatch(word)
        if shell and self._settings.slang and shell[2].lower() in slang.RULES:
            return None
        letters = word.rstrip(".,!?")
        is_plain = letters.isascii() and letters.isalpha() and len(word) - len(letters) <= 3
        if is_plain and letters not in feelings():
            return self._term(letters) + word[len(letters) :]
        word = _ENTITY.sub(lambda entity: html.unescape(entity[0]), word)
        word = unicodedata.normalize("NFKC", _INVISIBLE.sub("", word).translate(_STRAIGHT_QUOTES))
        word = _MENTION.sub(f" {MENTION} ", _LINK.sub(" ", word))
        if self._settings.symbols:
            word = self._spell_symbols(word)
        if self._settings.variants:
            word = _MIXED_MARKS.sub("?!", _REPEATED_MARK.sub(r"\1\1\1", word))
        return " ".join(_TERM.sub(lambda term: self._term(term[0]), word).split())

    def _spell_symbols(self, word: str) -> str:
        if feeling := feelings().get(word) or feelings().get(word.rstrip(".,!")):
            return feeling
        word = _TRAILING_EMOTICON.sub(lambda face: f" {feelings().get(face[0], '')}", word)
        word = _HASHTAG.sub(lambda tag: f" {' '.join(hashtag_words(tag[1], self._rank))}", word)
        return _EMOJI_RUN.sub(lambda run: f" {describe_emoji(run[0])} ", word)

    def _term(self, term: str) -> str:
        if self._settings.variants:
            if STRETCH.search(term) and not (term.isupper() and len(term) <= 4):
                term = unstretch(term, self._rank_with_slang)
            if _LAUGHTER.fullmatch(term):
                return "haha"
        lowered = term.lower()
        if lowered in self._slang and (term == lowered or lowered not in slang.NAMES_IN_CAPITALS):
            return " ".join(self._variants.get(w, w) for w in self._slang[lowered].split())
        return self._variants.get(lowered, term)

    def _rank_with_slang(self, word: str) -> int | None:
        return 0 if word in self._slang else self._rank(word)

    def _choose(self, typed: list[str], at: int) -> str:
        shell = _SHELL.fullmatch(typed[at])
        assert shell is not None
        opening, term, closing = shell.groups()
        before = typed[at - 1].lower() if at and not opening else ""
        after = typed[at + 1].lower() if at + 1 < len(typed) and not closing else ""
        context = slang.Context(before if before[-1:].isalnum() else "", term, after.rstrip(".,!?"))
        return opening + (slang.RULES[term.lower()](context) or term) + closing[:3]
