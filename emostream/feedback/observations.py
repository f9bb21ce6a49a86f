"""What one ensemble makes of feedback's texts. It is the costly part of learning, so it is kept."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol, TypeVar

import numpy as np

from emostream.models.ensemble import Ensemble
from emostream.models.routing import route

Result = TypeVar("Result")

PLAIN_POST = "What a good day this is"
_BATCH = 1000


class ObservationCache(Protocol):
    """Shared among workers. It may lose anything at any time, and never raises."""

    def get(self, keys: Sequence[str]) -> Sequence[bytes | None]: ...

    def put(self, observations: Mapping[str, bytes]) -> None: ...

    def remove(self, keys: Sequence[str]) -> None: ...


def isolate_failures(
    run: Callable[[Sequence[str]], Sequence[Result]], texts: Sequence[str]
) -> list[Result | Exception]:
    """`run`'s result for each text, or the error that this text makes it raise.

    Raises if `run` fails on a plain post too, since then no text is to blame.
    """
    try:
        return list(run(texts))
    except Exception as error:
        if len(texts) <= 1:
            run([PLAIN_POST])
            return [error]
    middle = len(texts) // 2
    return isolate_failures(run, texts[:middle]) + isolate_failures(run, texts[middle:])


class Observer:
    """An observation is one row of `row_type`, or empty if the ensemble cannot read the text."""

    def __init__(self, ensemble: Ensemble, cache: ObservationCache | None) -> None:
        blueprint = ensemble.blueprint
        outputs = len(blueprint.labels) + len(blueprint.fine_labels)
        width = blueprint.architecture.width if blueprint.architecture else 0
        self.row_type = np.dtype(
            [
                ("bucket", "<u2"),
                ("probabilities", "<f4", (ensemble.members, outputs)),
                ("vector", "<f2", (width,)),
            ]
        )
        self._ensemble = ensemble
        self._cache = cache
        self._held: dict[str, bytes] = {}

    def observe(self, texts: Collection[str]) -> Mapping[str, bytes]:
        """The observation of each text, less those that make the model raise.

        Observations of any other text are dropped, here and in the cache.
        """
        found = {text: self._held[text] for text in texts if text in self._held}
        missing = [text for text in texts if text not in found]
        for start in range(0, len(missing), _BATCH):
            found |= self._fetch(missing[start : start + _BATCH])
        if self._cache:
            self._cache.remove([self._key(text) for text in self._held if text not in found])
        self._held = found
        return found

    def share(self) -> None:
        """Writes all that it holds to the cache."""
        self._put(self._held)

    def _fetch(self, texts: list[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        if self._cache:
            cached = zip(texts, self._cache.get(list(map(self._key, texts))), strict=True)
            sizes = 0, self.row_type.itemsize
            found = {text: row for text, row in cached if row is not None and len(row) in sizes}
        unseen = [text for text in texts if text not in found]
        results = zip(unseen, isolate_failures(self._infer, unseen), strict=True)
        inferred = {text: row for text, row in results if isinstance(row, bytes)}
        self._put(inferred)
        return found | inferred

    def _infer(self, texts: Sequence[str]) -> list[bytes]:
        observations = [b""] * len(texts)
        for part in route([self._ensemble], texts, [None] * len(texts)).routes:
            rows = np.zeros(len(part.rows), self.row_type)
            rows["bucket"] = self._ensemble.buckets(part.encoded)
            rows["probabilities"], vectors = self._ensemble.poll(part.encoded)
            if vectors is not None:
                rows["vector"] = vectors
            if not all(np.isfinite(rows[name]).all() for name in ("probabilities", "vector")):
                raise FloatingPointError("the model gave a score that is not a number")
            for at, row in zip(part.rows, rows, strict=True):
                observations[at] = row.tobytes()
        return observations

    def _put(self, observations: Mapping[str, bytes]) -> None:
        if self._cache:
            self._cache.put({self._key(text): row for text, row in observations.items()})

    def _key(self, text: str) -> str:
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        return f"{self._ensemble.bundle.manifest.version}:{digest}"
