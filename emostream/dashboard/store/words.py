"""The words that a post can be found by, and what a search asks for."""

import re
import unicodedata
from dataclasses import dataclass

from emostream.alerts.words import UNSPACED
from emostream.errors import UnreadableError

SHORTEST_PREFIX = 3
MOST_SEARCH_WORDS = 32
# Korean has spaces, but joins its particles to the word.
_JOINED = re.compile(f"([{UNSPACED}\uac00-\ud7a3]+)")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\u093c\ufe00-\ufe0f]")
_ARABIC_ARTICLE = re.compile(r"(?=[وفبكال])(?<!\S)[وف]?(?:[بك]?ال|لل)(?=\S\S)")
_SAME_LETTERS = str.maketrans("ıىة", "iيه")
_SEARCH_PART = re.compile(r'(-?)(?:["“„]([^"“”]*)["“”]?|(\S+))')


class _Folding(dict[int, str]):
    """For `str.translate`. Each character is worked out when it is first met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "So":  # An emoji is a word of its own.
            folded = f" {character} "
        elif category[0] not in "LNM":
            folded = "" if category == "Cf" and character != "\u200b" else " "
        elif _JOINED.match(composed := unicodedata.normalize("NFKC", character)):
            folded = composed
        else:
            plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", character))
            folded = plain.casefold().translate(_SAME_LETTERS)
        self[code] = folded
        return folded


_FOLDING = _Folding()
_ASCII_FOLDING = "".join(_FOLDING[code] for code in range(128)).encode().ljust(256)


def fold(text: str) -> str:
    """Without case, accents, punctuation or the Arabic article, and with spaces between words."""
    if text.isascii():  # Many times faster, with the same result.
        return text.encode().translate(_ASCII_FOLDING).decode()
    return _JOINED.sub(r" \1 ", _ARABIC_ARTICLE.sub("", text.translate(_FOLDING)))


def index_words(text: str) -> set[str]:
    """Where spaces do not part the words, each letter and each pair of letters stands for one."""
    folded = fold(text)
    words = set(folded.split())
    if not folded.isascii():
        for run in _JOINED.findall(folded):
            words.discard(run)
            words.update(run, _pairs(run))
    return words


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(max(1, len(run) - 1))]


@dataclass(frozen=True, slots=True)
class Term:
    """A word or a phrase of a search."""

    words: tuple[str, ...]
    """What the index must hold. The last one may be only the start of a word."""
    is_prefix: bool
    is_excluded: bool
    pattern: re.Pattern[str] | None
    """What the folded text must hold, where the index alone cannot tell the words' order."""


def parse_search(search: str) -> list[list[Term]]:
    """A post must match one term of each list: `flood OR fire "main street" -drill evac*`.

    Raises `UnreadableError` for a search with nothing to find, or with too many words.
    """
    clauses: list[list[Term]] = []
    joins = False
    for minus, phrase, word in _SEARCH_PART.findall(unicodedata.normalize("NFC", search)):
        if word == "OR" and clauses and not minus:
            joins = True
        elif term := _term(phrase or word, is_excluded=bool(minus)):
            clauses.append([*(clauses.pop() if joins else []), term])
            joins = False
    if search.strip() and not clauses:
        raise UnreadableError("the search has no letter, digit or emoji to find")
    if sum(len(term.words) for clause in clauses for term in clause) > MOST_SEARCH_WORDS:
        raise UnreadableError(f"the search has more than {MOST_SEARCH_WORDS} words")
    return clauses


def _term(typed: str, is_excluded: bool) -> Term | None:
    parts = fold(typed).split()
    if not parts:
        return None
    is_prefix = typed.endswith("*") and not _JOINED.match(parts[-1])
    if is_prefix and len(parts[-1]) < SHORTEST_PREFIX:
        raise UnreadableError(f"a * needs at least {SHORTEST_PREFIX} letters before it")
    words = [word for part in parts for word in (_pairs(part) if _JOINED.match(part) else [part])]
    before = "" if _JOINED.match(parts[0]) else r"(?<!\S)"
    after = "" if is_prefix or _JOINED.match(parts[-1]) else r"(?!\S)"
    in_order = before + r"\s+".join(map(re.escape, parts)) + after
    pattern = re.compile(in_order) if len(words) > 1 else None
    return Term(tuple(words), is_prefix, is_excluded, pattern)
