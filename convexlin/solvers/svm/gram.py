"""Kernel values on demand: a block of the Gram matrix, or its product with a vector, a tile at a time."""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from convexlin.inputs.arrays import Matrix, as_dense
from convexlin.inputs.kernels import Kernel, squared_norms
from convexlin.solvers.row_kernels import kernel as compiled
from convexlin.solvers.threads import over_rows

_TILE_ROWS, _TILE_COLUMNS = 96, 768  # a tile stays in the second-level cache
_BLOCK_ENTRIES = 2**18
_TAYLOR = tuple(1 / math.factorial(k) for k in range(11, -1, -1))
_LARGEST_EXPONENT = 1e4  # past this, ‖a‖² + ‖b‖² − 2aᵀb cancels digits that the gap would show


class Gram:
    """k(a, b) for the rows a of A and b of B. With a precomputed kernel, A holds these values.

    Rows and columns are named by increasing numbers.
    """

    def __init__(self, kernel: Kernel, A: Matrix, B: Matrix) -> None:
        self.kernel, self.A, self.B = kernel, A, B

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if self.kernel.name == "precomputed":
            return as_dense(self.A[np.ix_(rows, columns)])
        return self.kernel.matrix(
            self.A[rows], self.B if len(columns) == self.B.shape[0] else self.B[columns]
        )

    def times(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """block(rows, columns) @ weights, without holding the block."""
        if self.kernel.name == "linear":
            return (self.A @ (weights @ self.B[columns]))[rows]
        out = np.zeros((len(rows), *weights.shape[1:]))
        step = max(256, _BLOCK_ENTRIES // max(len(columns), 1))
        for first in range(0, len(rows) if len(columns) else 0, step):
            out[first : first + step] = self.block(rows[first : first + step], columns) @ weights
        return out


class HeldGram(Gram):
    """A symmetric Gram matrix that is in memory."""

    def __init__(self, values: np.ndarray) -> None:
        values = values.T if values.flags.f_contiguous else np.ascontiguousarray(values)
        super().__init__(Kernel("precomputed"), values, None)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if len(rows) == len(columns) == len(self.A):
            return self.A
        return gather(self.A, rows, columns)

    def times(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        out = np.zeros(len(self.A))
        _add_rows(self.A, columns, weights, out)
        return out[rows]


class GaussianGram(Gram):
    """exp(−γ‖a − b‖²) on dense rows, as the exponential of one matrix product, on every core."""

    def __init__(self, kernel: Kernel, A: np.ndarray, B: np.ndarray) -> None:
        super().__init__(kernel, A, B)
        centre, scale = np.median(B[:: len(B) // 64 + 1], axis=0), np.sqrt(2 * kernel.gamma)
        left, right = (np.pad((M - centre) * scale, ((0, 0), (0, 2))) for M in (A, B))
        left[:, -2], left[:, -1] = -0.5 * squared_norms(left), 1.0
        right[:, -1], right[:, -2] = -0.5 * squared_norms(right), 1.0
        self._left, self._right = left, right
        self._work = 2 + left.shape[1] / 16  # for one value, in the units of `over_rows`
        self._far = left[:, -2] < -_LARGEST_EXPONENT

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = np.empty((len(rows), len(columns)))
        right = np.ascontiguousarray(self._right[columns].T)
        over_rows(
            lambda i, j: _gaussian_block(self._left[rows[i:j]], right, out[i:j]),
            len(rows),
            self._work * out.size,
        )
        if (far := self._far[rows]).any():
            out[far] = self._by_differences(rows[far], columns)
        return out

    def times(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if weights.ndim > 1 or self._far[rows].any():
            return super().times(rows, columns, weights)
        out = np.zeros(len(rows))
        right = self._right[columns]
        over_rows(
            lambda i, j: _gaussian_times(self._left[rows[i:j]], right, weights, out[i:j]),
            len(rows),
            self._work * len(rows) * len(columns),
        )
        return out

    def _by_differences(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values = cdist(self.A[rows], self.B[columns], "sqeuclidean")
        values *= -self.kernel.gamma
        _exponentiate(values.reshape(-1))
        return values


def gather(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    out = np.empty((len(rows), len(columns)))  # NumPy asks for huge pages, and numba does not
    _gather(values, rows, columns, out)
    return out


def gram_of(kernel: Kernel, A: Matrix, B: Matrix) -> Gram:
    if kernel.name == "rbf" and all(map(_nearly_dense, (A, B))):
        return GaussianGram(kernel, as_dense(A), as_dense(B))
    return Gram(kernel, A, B)


def _nearly_dense(M: Matrix) -> bool:
    return not sparse.issparse(M) or M.shape[0] * M.shape[1] <= max(30 * M.nnz, 2**20)


@compiled
def _exponentiate(values: np.ndarray) -> None:
    """exp in place, of numbers that are at most 0 but for round-off, in a form that vectorises."""
    for i in range(len(values)):
        x = values[i]
        x = -200.0 if x < -200.0 else x  # keeps subnormal numbers, which are slow, out of the solver
        power = np.rint(x * 1.4426950408889634)
        r = x - power * 0.6931471805599453
        series = 1 / 479001600
        for coefficient in _TAYLOR:
            series = series * r + coefficient
        values[i] = series * np.int64((np.int64(power) + 1023) << 52).view(np.float64)


@compiled
def _gaussian_block(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    step = max(16, _TILE_ROWS * _TILE_COLUMNS // out.shape[1], min(left.shape[1], 256))
    for first in range(0, len(left), step):
        tile = out[first : first + step]
        np.dot(left[first : first + step], right, tile)
        _exponentiate(tile.reshape(-1))


@compiled
def _gaussian_times(left: np.ndarray, right: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    buffer = np.empty(_TILE_ROWS * _TILE_COLUMNS)
    for first in range(0, len(left), _TILE_COLUMNS):
        across = np.ascontiguousarray(left[first : first + _TILE_COLUMNS].T)
        sums = out[first : first + _TILE_COLUMNS]
        for start in range(0, len(right), _TILE_ROWS):
            down = right[start : start + _TILE_ROWS]
            tile = buffer[: len(down) * len(sums)].reshape(len(down), len(sums))
            np.dot(down, across, tile)
            for k in range(len(down)):
                row, weight = tile[k], weights[start + k]
                _exponentiate(row)
                for i in range(len(sums)):
                    sums[i] += weight * row[i]


@compiled
def _gather(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        row = values[rows[i]]
        for j in range(len(columns)):
            out[i, j] = row[np.uint64(columns[j])]


@compiled
def _add_rows(values: np.ndarray, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(rows)):
        row, weight = values[rows[k]], weights[k]
        for i in range(len(out)):
            out[i] += weight * row[i]
