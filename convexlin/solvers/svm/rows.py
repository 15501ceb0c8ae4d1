"""The training rows measured from a central point and in their own units, which the penalty depends on.

A free intercept absorbs any shift, and the solvers keep more digits near the origin.
"""

from __future__ import annotations

from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from convexlin.inputs.arrays import Matrix, as_dense
from convexlin.solvers.compiling import kernel as compiled
from convexlin.solvers.data.design import make_design
from convexlin.solvers.data.scores import Scores
from convexlin.solvers.data.sparse_kernels import column_sums, row_sums


class Rows(Protocol):
    centre: np.ndarray
    typical: np.ndarray  # the size of each column's entries before the shift

    def scores(self, w: np.ndarray) -> np.ndarray: ...

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """Σ weightᵢ·rowᵢ."""


class CopiedRows:
    """A shifted copy. Of a sparse matrix, only the columns that are stored in every row can move."""

    def __init__(self, X: Matrix, intercept: bool) -> None:
        n, d = X.shape
        if sparse.issparse(X):
            median = np.zeros(d)
            # The first few rows usually show that no column is full.
            if np.bincount(X.indices[: X.indptr[min(n, 32)]], minlength=1).max() == min(n, 32):
                full = np.flatnonzero(np.bincount(X.indices, minlength=d) == n)
                median[full] = sample_median(as_dense(X[:, full]))
            self.centre, self.X = median * intercept, X
            if self.centre.any():
                self.X = sparse.csr_array((X.data - self.centre[X.indices], X.indices, X.indptr), X.shape)
        else:
            median = sample_median(X)
            self.centre = median * intercept
            self.X = X - self.centre
        self.typical = np.abs(median)

    def scores(self, w: np.ndarray) -> np.ndarray:
        return self.X @ w

    def combine(self, weights: np.ndarray) -> np.ndarray:
        if sparse.issparse(self.X):
            return column_sums(row_sums, self.X, weights[None])[0, :-1]
        return weights @ self.X


class StreamedRows(Scores):
    """y − f for tall data, centred as it is read and never copied. −x is w and the centre's score."""

    def __init__(self, X: Matrix, y: np.ndarray, intercept: bool) -> None:
        self.design = design = make_design(X, intercept)
        self.centre, self.typical = design.center, np.hypot(design.center, design.scale)
        self.sizes = np.concatenate([design.scale, [1.0]])[: design.size]
        self._outer = self.sizes * self.sizes[:, None]
        self.columns, self.index, self.factor = np.arange(design.size)[None], None, np.ones(1)
        self.offset, self.width = y, design.size

    @cached_property
    def reach(self) -> np.ndarray:
        return np.sqrt(self.design.row_norms + 1e-3)

    def standardised(self, x: np.ndarray) -> np.ndarray:
        return x * self.sizes

    def dot(self, x: np.ndarray) -> np.ndarray:
        return self.design.dot(x * self.sizes)

    def tdot(self, y: np.ndarray) -> np.ndarray:
        return self.design.tdot(y) * self.sizes

    def add_gram(self, H: np.ndarray, weights: np.ndarray, samples: float | None = None) -> None:
        stride = _stride(weights, self.design.row_norms, samples) if samples else 0.0
        H += self.design.sampled_gram(weights, stride) * self._outer

    def take(self, rows: np.ndarray) -> np.ndarray:
        taken = np.ones((len(rows), self.width))
        taken[:, : len(self.centre)] = self.design.centred(rows)
        if not self.sizes.all():
            taken[:, self.sizes == 0] = 0.0
        return taken

    def scores(self, w: np.ndarray) -> np.ndarray:
        return self.dot(np.append(w, 0.0)[: self.width])

    def combine(self, weights: np.ndarray) -> np.ndarray:
        return self.tdot(weights)[: len(self.centre)]


@compiled
def _stride(weights: np.ndarray, norms: np.ndarray, size: float) -> float:
    """The stride that samples about `size` rows. What the certain rows cannot use goes to the others."""
    stride = np.inf
    for _ in range(10):
        mass, certain = 0.0, 0
        for i in range(len(weights)):
            own = weights[i] * norms[i]
            mass, certain = mass + (own if own < stride else 0.0), certain + (own >= stride)
        before, stride = stride, mass / max(size - certain, 1)
        if stride > 0.7 * before:
            break
    return stride


def sample_median(X: np.ndarray) -> np.ndarray:
    """Of a few rows. It ignores outliers, and leaves a constant or mostly zero column exactly zero."""
    sample = X[:: len(X) // 16 + 1]
    return np.sort(sample, axis=0)[len(sample) // 2]
