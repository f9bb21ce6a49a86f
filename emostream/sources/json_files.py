"""JSON arrays and indented JSON, an item at a time."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from emostream.errors import EmostreamError
from emostream.sources.decoding import TOO_DEEP
from emostream.sources.opening import MAX_LINE

_CHUNK = 256 * 1024
_GAP = re.compile(r"[\s,;\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)


def json_items(file: TextIO, start: str) -> Iterator[tuple[int, str]]:
    """The source of each value, numbered. A value that is an array gives its items instead.

    `start` is what has been read already. Nothing can be trusted after a syntax error, so that
    raises `EmostreamError`.
    """
    buffer, at, number, is_in_array = start, 0, 1, False
    while True:
        at = _GAP.match(buffer, at).end()  # type: ignore[union-attr]
        if buffer.startswith("]" if is_in_array else "[", at):
            at, is_in_array = at + 1, not is_in_array
            continue
        try:
            _, end = _DECODER.raw_decode(buffer, at)
        except RecursionError:
            raise EmostreamError(f"item {number} is {TOO_DEEP}") from None
        except ValueError as error:
            buffer, at = buffer[at:], 0
            # Doubling keeps the time linear when an item spans many chunks.
            if len(buffer) <= MAX_LINE and (more := file.read(max(_CHUNK, len(buffer)))):
                buffer += more
                continue
            if not buffer and not is_in_array:
                return
            cause = getattr(error, "msg", "a number is too long") if buffer else "it is cut short"
            if len(buffer) > MAX_LINE:
                cause = f"or longer than the limit of {MAX_LINE} characters"
            raise EmostreamError(f"invalid JSON at item {number} ({cause})") from None
        yield number, buffer[at:end]
        at, number = end, number + 1
