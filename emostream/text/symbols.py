"""Emoji and emoticons as the feeling that they stand for, which every vocabulary can spell."""

import re
from functools import cache

from emostream.text.tables import replacements

# Skin tones, variation selectors and gender suffixes do not change the feeling.
_MODIFIERS = re.compile("[\U0001f3fb-\U0001f3ff\ufe0e\ufe0f]|\u200d[\u2640\u2642]")
PICTOGRAPHS = "\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"  # the emoji blocks
_ONE_EMOJI = re.compile(f"[\U0001f1e6-\U0001f1ff]{{2}}|[{PICTOGRAPHS}]")


@cache
def feelings() -> dict[str, str]:
    rows = replacements("symbols").items()
    return {symbol: feeling for feeling, symbols in rows for symbol in symbols.split()}


def describe_emoji(run: str) -> str:
    """Each feeling in a run of emoji, once. An emoji with no feeling of its own gives its name."""
    symbols = dict.fromkeys(_ONE_EMOJI.findall(_MODIFIERS.sub("", run)))
    return " ".join(dict.fromkeys(feelings().get(symbol) or _name(symbol) for symbol in symbols))


def _name(symbol: str) -> str:
    from emoji import EMOJI_DATA  # Slow to import, and most posts never need it.

    name: str = EMOJI_DATA.get(symbol, {}).get("en", "")
    return name.strip(":").replace("_", " ").lower()
