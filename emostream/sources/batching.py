"""Batches from a source that may pause, such as a pipe."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")

MAX_ITEMS = 4096
MAX_CHARACTERS = 4_000_000
_PAUSE_SECONDS = 0.1


class Batches(Generic[Item]):
    """Yields `items` in order, in batches: when one is full, or else every 0.1 s.

    A thread reads at most one batch ahead, so memory stays flat. `size` gives an item's characters.
    An error from `items` is raised after the items that came before it.
    """

    def __init__(self, items: Iterable[Item], size: Callable[[Item], int]) -> None:
        self._batch: list[Item] = []
        self._characters = 0
        self._end: BaseException | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._fill, args=(items, size), daemon=True).start()

    def __iter__(self) -> Iterator[list[Item]]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._end or self._is_full(), _PAUSE_SECONDS)
                batch, self._batch, self._characters, end = self._batch, [], 0, self._end
                self._changed.notify()
            if batch:
                yield batch
            if isinstance(end, StopIteration):
                return
            if end:
                raise end

    def _is_full(self) -> bool:
        return len(self._batch) >= MAX_ITEMS or self._characters >= MAX_CHARACTERS

    def _fill(self, items: Iterable[Item], size: Callable[[Item], int]) -> None:
        end: BaseException = StopIteration()
        try:
            for item in items:
                with self._changed:
                    self._batch.append(item)
                    self._characters += size(item)
                    while self._is_full():
                        self._changed.notify()
                        self._changed.wait()
        except BaseException as error:  # Raised in the reader, after what came before it.
            end = error
        with self._changed:
            self._end = end
            self._changed.notify()
