"""When two posts are the same text."""

import re

_WRAPPING = re.compile(r"https?://\S+|<url>|<user>|@\w+|^rt\b|\bvia\b|[\s.,:;!?'\"“”‘’#…-]+")


def text_core(text: str) -> str:
    """A post without what a repost changes: case, spacing, links, handles and a leading RT."""
    return _WRAPPING.sub("", text.lower())
