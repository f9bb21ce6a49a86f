"""Whether a post is English. A false "no" costs a prediction, so it takes strong evidence."""

import re
from collections.abc import Collection
from functools import cache
from typing import Any, NamedTuple

# Common in English and rare elsewhere: "a", "no", "me", "in", "is" and "was" are not.
_ENGLISH = frozenset(
    "the and you that this with have not what your they would just but like are for it about "
    "because there their from been were thank thanks love good really should could my she how "
    "why when who out people know think".split()
)
_UNDECLARED = frozenset({"und", "zxx", "mul", "qam", "qct", "qht", "qme", "qst", "art", "unknown"})
_NOT_LATIN = re.compile(r"[^\W\d_A-Za-z\u00aa-\u024f\u1e00-\u1eff]")
_LETTER = re.compile(r"[^\W\d_]")
# English slang is mistaken for small languages, so only widely posted ones are candidates.
_LATIN_LANGUAGES = (
    "en es pt fr de it nl tr id ms pl sv da no fi cs sk ro hu hr sl vi tl sw ca lt lv et sq az"
).split()
_SAMPLE_CHARACTERS = 400
_MIN_WORDS = 3
_MIN_LEAD = 14.0
"""By how much, in log-likelihood, another language must beat English."""


def is_english(text: str, declared: str | None = None) -> bool:
    """`text` is normalized, so links and handles do not count. `declared` is the platform's tag.

    Clients tag a post with the language of their interface, so a tag is only believed as far as
    the text allows: "en" never vouches for a text, and plain English outweighs "de".
    """
    sample = text[:_SAMPLE_CHARACTERS]
    if not sample.isascii():
        foreign = len(_NOT_LATIN.findall(sample))
        if foreign > 1 and 2 * foreign > len(_LETTER.findall(sample)):
            return False
    words = sample.lower().split()
    markers = len(_ENGLISH.intersection(words))
    if declared and _names_another_language(declared):
        return markers >= 2 and _lead_over_english(sample) <= 0
    if len(words) < _MIN_WORDS or 12 * markers >= min(len(words), 36):
        return True
    return _lead_over_english(sample) < _MIN_LEAD


def _names_another_language(tag: str) -> bool:
    language = tag.strip().lower().replace("_", "-").partition("-")[0]
    return language not in {"", "en", "eng", "english"} and language not in _UNDECLARED


def _lead_over_english(text: str) -> float:
    ranking = identifier().rank(text.lower())
    return ranking[0][1] - dict(ranking)["en"]


@cache
def identifier() -> Any:
    """Takes 0.4 s to load, which plainly English posts never pay."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    loaded = LanguageIdentifier.from_model_file(MODEL_FILE)
    loaded.set_languages(_LATIN_LANGUAGES)
    loaded._full_model = None  # 28 MB, kept only so that the languages could be changed again.
    return loaded


class Language(NamedTuple):
    code: str | None
    """The likeliest language, or None if the text gives no hint."""
    is_sure: bool

    def is_among(self, codes: Collection[str] | None) -> bool:
        return codes is None or (self.code in codes and self.is_sure)

    def may_be_among(self, codes: Collection[str] | None) -> bool:
        return codes is None or self.code in codes or not self.is_sure


def identify(text: str, declared: str | None = None) -> Language:
    return Language("en" if is_english(text, declared) else None, True)
