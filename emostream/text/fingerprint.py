"""When two posts are the same text. It runs for every post, so most posts meet no regex."""

import re

_WRAPPING = re.compile(r"https?://\S+|<url>|<user>|@\w+|^rt\b|\bvia\b")
_ASCII_MARKS = b".,:;!?'\"#-" + bytes(code for code in range(128) if chr(code).isspace())
_OTHER_MARKS = re.compile(r"[\s“”‘’…]+")


def unwrapped(text: str) -> str:
    """A post in lower case, without links, handles, "via" or a leading RT."""
    text = text.lower()
    if "@" in text or "://" in text or "<u" in text or "via" in text or text.startswith("rt"):
        return _WRAPPING.sub("", text)
    return text


def text_core(text: str) -> str:
    """A post without what a repost changes: all that `unwrapped` drops, spacing and punctuation."""
    encoded = unwrapped(text).encode(errors="surrogatepass")
    core = encoded.translate(None, _ASCII_MARKS).decode(errors="surrogatepass")
    return core if core.isascii() else _OTHER_MARKS.sub("", core)
