"""What was seen lately, in a bounded amount of memory."""

from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Generic, TypeVar

Value = TypeVar("Value")
GENERATION_SIZE = 65_536


def digest(data: bytes) -> int:
    """A 56-bit hash that, unlike `hash`, is the same in every process."""
    return int.from_bytes(blake2b(data, digest_size=7).digest())


@dataclass(slots=True)
class Recent(Generic[Value]):
    """A mapping that holds at least the last `GENERATION_SIZE` keys, and at most twice as many."""

    newer: dict[int, Value] = field(default_factory=dict)
    older: dict[int, Value] = field(default_factory=dict)
    started: float = 0.0

    def get(self, key: int) -> Value | None:
        value = self.newer.get(key)
        return self.older.get(key) if value is None else value

    def put(self, key: int, value: Value) -> None:
        if len(self.newer) >= GENERATION_SIZE:
            self.older, self.newer = self.newer, {}
        self.newer[key] = value

    def expire(self, now: float, seconds: float) -> None:
        """Forgets keys between one and two times `seconds` after they were last put."""
        age = now - self.started
        if age >= seconds:
            self.older, self.newer = self.newer if age < 2 * seconds else {}, {}
            self.started = now
