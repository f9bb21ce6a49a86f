"""A bounded memory of per-word results. Words repeat even where posts do not."""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

_MAX_WORDS = 100_000
_MAX_WORD_LENGTH = 32


class WordMemo(dict[str, Result]):
    """Looks a word up, and computes it if it is new.

    Unlike `lru_cache`, it bounds the size of a key, so huge words cannot fill the memory."""

    def __init__(self, compute: Callable[[str], Result]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> Result:
        result = self._compute(word)
        if len(word) <= _MAX_WORD_LENGTH:
            if len(self) >= _MAX_WORDS:
                self.clear()
            self[word] = result
        return result
