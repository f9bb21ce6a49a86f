"""The space in which posts are compared, and arithmetic that does not depend on the batch.

BLAS adds in an order that depends on the shapes of its operands. Factors are therefore rounded
to a grid on which every sum is exact, so that the order cannot matter.
"""

from dataclasses import dataclass

import numpy as np

from emostream.arrays import FloatArray

DIMENSIONS = 192
_UNIT_GRID = 2.0**11
"""The products of two unit vectors on this grid sum exactly in float32."""
_FINE_GRID = 2.0**16
_DAMPING = 0.02
"""Of the mean variance: keeps whitening from blowing up directions that hold only noise."""


@dataclass(frozen=True)
class Space:
    """The main directions in which ordinary posts differ, each scaled to the same variance."""

    centre: FloatArray
    directions: FloatArray
    scales: FloatArray

    @staticmethod
    def of(vectors: FloatArray) -> "Space":
        centre = vectors.mean(0, dtype=float)
        variances, directions = np.linalg.eigh(np.cov(_unit(vectors - centre).T))
        variances, directions = variances[-DIMENSIONS:], directions[:, -DIMENSIONS:]
        scales = (variances + _DAMPING * variances.mean()) ** -0.5
        return Space(centre.astype(np.float32), _unit(directions.T).T, scales.astype(np.float32))

    def embed(self, vectors: FloatArray) -> FloatArray:
        """A unit vector for each pooled vector. The product of two is their exact cosine."""
        return _unit(_unit(vectors - self.centre) @ self.directions * self.scales)


def exact_product(features: FloatArray, coefficients: FloatArray) -> FloatArray:
    """The matrix product, to about four decimals. No row's result depends on the other rows."""
    rounded = [np.rint(factor * _FINE_GRID).astype(float) for factor in (features, coefficients)]
    return rounded[0] @ rounded[1] / _FINE_GRID**2


def _unit(rows: FloatArray) -> FloatArray:
    rows = np.ascontiguousarray(rows, np.float32)
    lengths = np.sqrt(np.square(rows).sum(1, keepdims=True)) + np.float32(1e-12)
    return np.rint(rows * (_UNIT_GRID / lengths)) / _UNIT_GRID
