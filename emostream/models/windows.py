"""Windows of tokens, packed end to end, and the batches that back ends make of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from emostream.arrays import FloatArray, IntArray
from emostream.labels import NEUTRAL
from emostream.text.tokens import ID_BYTES, ID_TYPE


def window_signs(outputs: Sequence[str]) -> FloatArray:
    """An emotion takes its highest logit over a post's windows (1), and neutral its lowest (-1)."""
    return np.array([-1 if name == NEUTRAL else 1 for name in outputs], np.float32)


@dataclass(frozen=True)
class Windows:
    ids: IntArray
    starts: IntArray
    lengths: IntArray

    @staticmethod
    def of(packed: list[bytes]) -> "Windows":
        lengths = np.fromiter(map(len, packed), np.int64, len(packed)) // ID_BYTES
        ids = np.frombuffer(b"".join(packed), ID_TYPE).astype(np.int64)
        return Windows(ids, lengths.cumsum() - lengths, lengths)

    def batches(self, token_budget: int, step: int = 1) -> Iterator[tuple[IntArray, IntArray]]:
        """Row numbers with their ids, sorted by length and within the budget.

        Lengths are rounded up to a multiple of `step`, so a step of 1 pads nothing. Padding
        holds arbitrary ids, for the caller to mask.
        """
        widths = -(-self.lengths // step) * step
        order = np.argsort(widths, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(widths[order])) + 1):
            width = int(widths[rows[0]])
            ids = self.ids.take(self.starts[rows, None] + np.arange(width), mode="clip")
            size = max(1, token_budget // width)
            for start in range(0, len(rows), size):
                yield rows[start : start + size], ids[start : start + size]
