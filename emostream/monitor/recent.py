"""What was seen lately, in a fixed amount of memory."""

from array import array
from collections.abc import Hashable


class Recent:
    """Each key has one slot, which a later key may take. So it can forget, but never invents."""

    def __init__(self, bits: int = 19) -> None:
        self._mask = (1 << bits) - 1
        self._keys = array("q", [0]) * (1 << bits)
        self._values = array("d", [0]) * (1 << bits)

    def get(self, key: Hashable) -> float | None:
        code = hash(key) or 1
        return self._values[code & self._mask] if self._keys[code & self._mask] == code else None

    def put(self, key: Hashable, value: float) -> None:
        code = hash(key) or 1
        self._keys[code & self._mask], self._values[code & self._mask] = code, value

    def swap(self, key: Hashable, value: float) -> float | None:
        before = self.get(key)
        self.put(key, value)
        return before


class Duplicates:
    """Tells a redelivered prediction from a new one."""

    def __init__(self) -> None:
        self._seen = Recent()

    def is_new(self, id: str | None, time: float | None) -> bool:
        return id is None or self._seen.swap((id, time), 0) is None
