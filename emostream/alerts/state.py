"""The base of everything that the rules remember, and how it is turned into bytes."""

from typing import Any, TypeVar

import msgspec
from msgspec import msgpack

from emostream.errors import UnreadableError

FORMAT = 1
"""Fields are saved by position. Raise this with any change to those of a `Savable`."""

Loaded = TypeVar("Loaded")


class Savable(msgspec.Struct, array_like=True, gc=False):
    """The garbage collector does not scan these, so none may be part of a reference cycle."""


def dump(value: Any) -> bytes:
    return msgpack.encode((FORMAT, value))


def load(kind: type[Loaded], data: bytes) -> Loaded:
    """Raises UnreadableError if the data is damaged, or of another format."""
    try:
        format, body = msgpack.decode(data, type=tuple[int, msgspec.Raw])
        if format == FORMAT:
            return msgpack.decode(body, type=kind)
    except msgspec.DecodeError:
        raise UnreadableError("the saved alert state is damaged") from None
    raise UnreadableError(f"the saved alert state is of format {format}, not {FORMAT}")
