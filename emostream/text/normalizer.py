"""The one normalizer of training and serving: ASEM (slang) and TVNR (variants and noise).

It works a word at a time with no backtracking across words, so time is linear in any text, and
a common word costs one look-up.
"""

import html
import re
from dataclasses import dataclass
from string import ascii_lowercase

from emostream.text import slang
from emostream.text.letters import plain_letters
from emostream.text.memo import WordMemo
from emostream.text.patterns import LINK, MENTION
from emostream.text.spelling import (
    STRETCH,
    WordRank,
    hashtag_words,
    join_spaced_letters,
    unmask,
    unstretch,
)
from emostream.text.symbols import PICTOGRAPHS, describe_emoji, without_beats
from emostream.text.word_lists import WordLists

_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|nbsp|#\d{1,6}|#x[0-9a-fA-F]{1,5});")
_HASHTAG = re.compile(r"(?<!&)#([\w\u0900-\u0963]+)")  # Hindi's vowel signs are not \w.
_EMOJI_RUN = re.compile(f"[{PICTOGRAPHS}]+")
_TRAILING_EMOTICON = re.compile(r"(?<=[a-zA-Z.!?])(?::'?-?[()]|</?3)$")
_REPEATED_MARK = re.compile(r"([^\w\s])\1\1\1+")
_MIXED_MARKS = re.compile(r"[?!]{4,}")
_LAUGHTER = re.compile(r"a?(?:h[ae]){3,}h?", re.IGNORECASE)
# Dots, slashes and hyphens inside a term keep it whole, which protects "U.S." and "2-3".
_TERM = re.compile(r"\b[wW]/(?!\w)|\w+(?:[-'./*!]{1,3}\w+)*\**")
_LETTERS = re.compile(r"[^\W\d_]+")
_PLAIN_WORD = re.compile(r"""([("]?)([A-Za-z]+(?:['’-][A-Za-z]+)?)([.,!?)"]{0,3})""")
_SHELL = re.compile(r"""([("']*)(\w+)([.,!?;:)"']*)""")

_UNDECIDED = "\0"  # No word that has been rewritten holds a control character.

HANDLE = "@"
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
    def __init__(
        self, settings: NormalizerSettings, lists: WordLists, rank: WordRank = lambda _: None
    ) -> None:
        """`rank` looks a word up in the model's vocabulary, which settles doubtful spellings."""
        self._settings = settings
        self._rank = rank
        self._feelings = lists.feelings
        self._swearing = lists.swearing
        self._slang = lists.slang if settings.slang else {}
        self._variants = lists.variants if settings.variants else {}
        self._classes = {name: frozenset(words) for name, words in lists.word_classes.items()}
        # A lone letter may be part of a word that is spelled out, as in "h e l p".
        self._contextual = set(ascii_lowercase) - {"a", "i"} | set(
            slang.RULES if self._slang else ()
        )
        self._rewritten = WordMemo(self._rewrite)

    def __call__(self, text: str) -> str:
        if self._settings.symbols and not text.isascii():
            text = without_beats(text)
        normal = " ".join(filter(None, map(self._rewritten.__getitem__, text.split())))
        if _UNDECIDED in normal:
            normal = self._in_context(text)
        if self._settings.letters_only:
            return " ".join(_LETTERS.findall(normal.lower().replace("'", "")))
        return normal

    def _in_context(self, text: str) -> str:
        typed = (join_spaced_letters(text, self._rank) if self._settings.variants else text).split()
        words = list(map(self._rewritten.__getitem__, typed))
        at = -1
        for _ in range(words.count(_UNDECIDED)):
            at = words.index(_UNDECIDED, at + 1)
            words[at] = self._choose(typed, at)
        return " ".join(filter(None, words))

    def _rewrite(self, word: str) -> str:
        """The normal form of a word, or `_UNDECIDED` if that depends on its neighbours."""
        bare = word.strip("(\"'.,!?;:)")
        if (
            len(bare) <= 3
            and bare.lower() in self._contextual
            and _SHELL.fullmatch(word)
            and word not in self._feelings
        ):
            return _UNDECIDED
        if bare not in self._feelings:
            if word.isalpha() and word.isascii():
                return self._term(word)
            if plain := _PLAIN_WORD.fullmatch(word):
                return plain[1] + self._term(plain[2].replace("’", "'")) + plain[3]
        word = _ENTITY.sub(lambda entity: html.unescape(entity[0]), word)
        word = plain_letters(word, lambda piece: self._rank(piece) is not None)
        word = MENTION.sub(f" {HANDLE} ", LINK.sub(" ", word))
        if self._settings.variants and word.lower() not in self._slang:
            word = unmask(join_spaced_letters(word, self._rank), self._rank, self._swearing)
        if self._settings.symbols:
            word = self._spell_symbols(word)
        if self._settings.variants:
            word = _MIXED_MARKS.sub("?!", _REPEATED_MARK.sub(r"\1\1\1", word))
        return " ".join(_TERM.sub(lambda term: self._term(term[0]), word).split())

    def _spell_symbols(self, word: str) -> str:
        if feeling := self._feelings.get(word) or self._feelings.get(word.rstrip(".,!")):
            return feeling
        word = _TRAILING_EMOTICON.sub(lambda face: f" {self._feelings.get(face[0], '')}", word)
        word = _HASHTAG.sub(lambda tag: f" {' '.join(hashtag_words(tag[1], self._rank))}", word)
        return _EMOJI_RUN.sub(lambda run: f" {describe_emoji(run[0], self._feelings)} ", word)

    def _term(self, term: str) -> str:
        if self._settings.variants:
            if STRETCH.search(term) and not (term.isupper() and len(term) <= 4):
                term = unstretch(term, self._rank_with_slang)
            if term[0] in "aAhH" and _LAUGHTER.fullmatch(term):
                return "haha"
        lowered = term.lower()
        # In capitals some are names (TF Green airport, a BS degree), so only lower case is slang.
        if lowered in self._slang and (
            term == lowered or lowered not in self._classes["names_in_capitals"]
        ):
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
        context = slang.Context(
            before if before[-1:].isalnum() else "", term, after.rstrip(".,!?"), self._classes
        )
        rule = slang.RULES.get(term.lower()) if self._slang else None
        return opening + ((rule(context) if rule else self._term(term)) or term) + closing[:3]
