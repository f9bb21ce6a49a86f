"""Which posts to keep, by their words and their language."""

import re
import unicodedata
from collections.abc import Iterable

from emostream.alerts.words import LETTER, UNSPACED
from emostream.errors import EmostreamError
from emostream.records import Post
from emostream.text.language import LANGUAGES, identify
from emostream.text.patterns import LINK

_SEARCHED_CHARACTERS = 5000
"""More than Bluesky allows in a post."""
# Korean and Arabic have spaces, but join particles to a word.
_JOINED_LETTERS = f"{UNSPACED}\uac00-\ud7af\u0620-\u06d3"
_WORD_CHARACTER = f"(?![{_JOINED_LETTERS}]){LETTER}"


class PostFilter:
    """Keeps a post that has any of the keywords and is in any of the languages.

    An empty list restricts nothing, and an item may hold several, with commas. Raises
    `EmostreamError` for an empty keyword, or a language that is no ISO 639 code.
    """

    def __init__(self, keywords: Iterable[str] = (), languages: Iterable[str] = ()) -> None:
        self._keywords = re.compile("|".join(map(_keyword_pattern, _split(keywords))))
        self._languages = set(map(_language_code, _split(languages)))
        if not all(re.fullmatch("[a-z]{2,3}", code) for code in self._languages):
            raise EmostreamError("--lang takes a language's code, such as en or pt")

    def keeps(self, post: Post) -> bool:
        text = _folded(LINK.sub(" ", post.text[:_SEARCHED_CHARACTERS]))
        return bool(self._keywords.search(text)) and self._is_in_language(post)

    def _is_in_language(self, post: Post) -> bool:
        """Clients often tag a post wrongly, so the tag counts only where the text leaves doubt."""
        if not self._languages:
            return True
        found, tag = identify(post.text, post.lang), _language_code(post.lang or "")
        # The candidates of a doubtful post name only the model's languages.
        is_possible = tag in found.candidates if tag in LANGUAGES else len(found.candidates) > 1
        return found.code in self._languages or (
            tag in self._languages and (is_possible or found.code is None)
        )


def _split(items: Iterable[str]) -> list[str]:
    return [part.strip() for item in items for part in item.split(",")]


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).replace("’", "'")
    return plain.casefold().replace("i\u0307", "i")  # Turkish İ keeps its dot when folded.


def _language_code(tag: str) -> str:
    code = re.split("[-_]", tag.lower())[0]
    return "tl" if code == "fil" else code


def _keyword_pattern(keyword: str) -> str:
    """Whole words, or with a final asterisk any word that begins so."""
    stem = _folded(keyword).rstrip("* ")
    if not stem:
        raise EmostreamError("a keyword is empty")
    pattern = r"\s+".join(map(re.escape, stem.split()))
    if _needs_boundary(stem[0]):
        pattern = f"(?<!{_WORD_CHARACTER}){pattern}"
    if _needs_boundary(stem[-1]) and not keyword.endswith("*"):
        pattern += f"(?!{_WORD_CHARACTER})"
    return pattern


def _needs_boundary(character: str) -> bool:
    return bool(re.match(_WORD_CHARACTER, character))
