"""The rows that hold the margin, with a Cholesky factor that is updated as one joins or leaves."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg.lapack import dpotrs, dtrtrs

from convexlin.solvers.compiling import kernel as compiled


class Basis:
    """Solves K·β + b = targets with Σβ = total, over rows that are affinely independent in feature space.

    For such rows K + shift·11ᵀ is positive definite, though K may be singular. That is the matrix factored.
    """

    def __init__(self, size: int, shift: float) -> None:
        self.rows = np.empty(0, dtype=np.intp)
        self._shift = shift
        self._factor = np.empty((0, 0), order="F")  # upper triangular
        self._values = np.empty((16, size))

    @property
    def values(self) -> np.ndarray:
        """The kernel between each row of the basis and every row."""
        return self._values[: len(self.rows)]

    def add(self, row: int, values: np.ndarray) -> bool:
        """Returns False, and changes nothing, if the row depends on the others to round-off."""
        count = len(self.rows)
        column = dtrtrs(self._factor, values[self.rows] + self._shift, trans=1)[0] if count else values[:0]
        size = values[row] + self._shift
        pivot = size - column @ column
        if pivot <= 1e-14 * size:
            return False
        factor = np.zeros((count + 1, count + 1), order="F")
        factor[:count, :count], factor[:count, count] = self._factor, column
        factor[count, count] = math.sqrt(pivot)
        if count == len(self._values):
            self._values = np.vstack([self._values, self._values])
        self._values[count], self._factor, self.rows = values, factor, np.append(self.rows, row)
        return True

    def remove(self, row: int) -> None:
        position = int(np.argmax(self.rows == row))
        self._factor = _without(self._factor.T, position).T
        self._values[position : len(self.rows) - 1] = self.values[position + 1 :]
        self.rows = self.rows[self.rows != row]

    def solve(self, targets: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """β and b for each row of `targets`."""
        level = targets[:, :1]  # which b absorbs: at small C it would swamp the differences that set β
        right = np.ones((len(targets) + 1, len(self.rows)))
        np.subtract(targets, level, out=right[1:])
        solved = dpotrs(self._factor, right.T)[0].T
        sums = solved.sum(axis=1)
        b = (sums[1:] - totals) / sums[0]
        return solved[1:] - b[:, None] * solved[0], b + self._shift * totals + level[:, 0]


@compiled
def _without(lower: np.ndarray, position: int) -> np.ndarray:
    """The lower Cholesky factor once a row and column are struck out, by Givens rotations."""
    size = len(lower) - 1
    out, cosines, sines = np.zeros((size, size)), np.empty(size), np.empty(size)
    for i in range(size):
        source = lower[i if i < position else i + 1]
        for j in range(min(i + 1, position)):
            out[i, j] = source[j]
        if i >= position:
            carried = source[position]
            for j in range(position, i):
                out[i, j] = cosines[j] * carried + sines[j] * source[j + 1]
                carried = cosines[j] * source[j + 1] - sines[j] * carried
            out[i, i] = math.hypot(carried, source[i + 1])
            cosines[i], sines[i] = carried / out[i, i], source[i + 1] / out[i, i]
    return out
