"""What was seen lately, in a bounded amount of memory."""

from hashlib import blake2b
from typing import Generic, TypeVar

from msgspec import field

from emostream.alerts.state import Savable

Value = TypeVar("Value")
GENERATION_SIZE = 65_536


def digest(data: bytes) -> int:
    """A 56-bit hash that, unlike `hash`, is the same in every process."""
    return int.from_bytes(blake2b(data, digest_size=7).digest())


class Recent(Savable, Generic[Value]):
    """A mapping that holds at least the last `GENERATION_SIZE` keys, and at most twice as many."""

    newer: dict[int, Value] = field(default_factory=dict)
    older: dict[int, Value] = field(default_factory=dict)
    started: float = 0.0

    def swap(self, key: int, value: Value) -> Value | None:
        """Stores the value, and gives the one that it replaces."""
        newer = self.newer
        before = newer.get(key) or self.older.get(key)
        newer[key] = value
        if len(newer) >= GENERATION_SIZE:
            self.older, self.newer = newer, {}
        return before

    def expire(self, now: float, seconds: float) -> None:
        """Forgets keys between one and two times `seconds` after they were last stored."""
        age = now - self.started
        if age >= seconds:
            self.older, self.newer = self.newer if age < 2 * seconds else {}, {}
            self.started = now
