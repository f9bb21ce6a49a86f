"""Emoji as the feeling that they stand for, which every vocabulary can spell."""

import re
from collections.abc import Mapping

# Skin tones, variation selectors and gender suffixes do not change the feeling.
_MODIFIERS = re.compile("[\U0001f3fb-\U0001f3ff\ufe0e\ufe0f]|\u200d[\u2640\u2642]")
PICTOGRAPHS = "\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"  # the emoji blocks
_ONE_EMOJI = re.compile(f"[\U0001f1e6-\U0001f1ff]{{2}}|[{PICTOGRAPHS}]")
_BEAT = "[👏✨][\U0001f3fb-\U0001f3ff\ufe0f]?"
_BEAT_BETWEEN_WORDS = re.compile(rf"{_BEAT} ?[\w']{{1,30}} ?{_BEAT} ?\w")


def describe_emoji(run: str, feelings: Mapping[str, str]) -> str:
    """Each feeling in a run of emoji, once. An emoji with no feeling of its own gives its name."""
    symbols = dict.fromkeys(_ONE_EMOJI.findall(_MODIFIERS.sub("", run)))
    return " ".join(dict.fromkeys(feelings.get(symbol) or _name(symbol) for symbol in symbols))


def without_beats(text: str) -> str:
    """Claps or sparkles between words stress the words, and are no applause."""
    return re.sub(_BEAT, " ", text) if _BEAT_BETWEEN_WORDS.search(text) else text


def _name(symbol: str) -> str:
    from emoji import EMOJI_DATA  # Slow to import, and most posts never need it.

    name: str = EMOJI_DATA.get(symbol, {}).get("en", "")
    return name.strip(":").replace("_", " ").lower()
