"""The data as the solvers see it: columns centred and scaled, with a column of ones, as X is read.

A `Design` stands for A = [(X − center)/scale, 1]. Coefficients θ for A are vectors of length `size`, or
stacks of them with one row for each output; scores and per-row values are shaped alike, with `n_rows` last.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from convexlin.inputs.arrays import canonical_csr
from convexlin.solvers.data import column_kernels, row_kernels, sparse_kernels
from convexlin.solvers.data.gram import BLOCK_ENTRIES, centred_gram
from convexlin.solvers.threads import over_rows, total

EPSILON = float(np.finfo(float).eps)
MAX_BLOCK_ROWS = 8192  # round-off in a sum of repeated values grows with its length
MIN_COLUMN_ENTRIES, MAX_COPIED_ENTRIES = 1 << 17, 1 << 25
# Past this many outputs BLAS on centred blocks beats the kernels that centre on the fly.
KERNEL_MAX_OUTPUTS = 16
# A sparse column whose mean is this many deviations from zero has next to no zeros.
SPARSE_MAX_OFFSET = 30.0


class NonFiniteMoments(ValueError):
    """A column's variance overflows, or X was not finite to begin with."""


class Design(ABC):
    """Make one with `make_design`. Without an intercept, columns are scaled but not centred."""

    def __init__(self, X: Any, center: np.ndarray, variance: np.ndarray, intercept: bool) -> None:
        if not intercept:
            center, variance = np.zeros_like(center), variance + center**2
        if not np.isfinite(variance).all():
            raise NonFiniteMoments("X has values too large to square (past about 1e150); rescale its columns")
        self.X = X
        self.intercept = intercept
        self.n_rows, self.n_features = X.shape
        self.size = self.n_features + intercept
        self.center = center
        self.scale = np.sqrt(variance)
        # 1/scale; a constant column becomes a column of zeros.
        self.factor = 1.0 / np.where(variance > 0, self.scale, np.inf)

    @abstractmethod
    def _dot(self, theta: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _tdot(self, values: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _gram(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The Gram matrix with the column of ones, whether or not there is an intercept."""

    @abstractmethod
    def centred(self, rows: slice | np.ndarray) -> np.ndarray:
        """Some rows of X − center, as a dense array."""

    @abstractmethod
    def _row_norms(self) -> np.ndarray: ...

    @abstractmethod
    def diagonal(self, weights: np.ndarray) -> np.ndarray:
        """Σ_i weights[k, i]·a_i², entry by entry: the diagonals of weighted Gram matrices."""

    def dot(self, theta: np.ndarray) -> np.ndarray:
        """The scores Aθ."""
        return self._dot(theta[None])[0] if theta.ndim == 1 else self._dot(theta)

    def tdot(self, values: np.ndarray) -> np.ndarray:
        """Aᵀ·values."""
        return self._tdot(values[None])[0] if values.ndim == 1 else self._tdot(values)

    def gram_product(self, weights: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Aᵀ·diag(weights)·Aθ, for one row of each."""
        return self._tdot(self._dot(theta) * weights)

    def on_columns(self, columns: np.ndarray) -> "Design":
        """These columns, in order, each centred and scaled as it is here."""
        return make_design(self.X[:, columns], self.intercept)

    def gram(self, weights: np.ndarray | None = None, rows: np.ndarray | None = None) -> np.ndarray:
        """Σ_t weights[t]·a aᵀ over a = A[rows[t]]; weights are not negative. By default AᵀA."""
        rows = self._all_rows if rows is None else rows
        gram = self._gram(rows, np.ones(len(rows)) if weights is None else weights)
        return gram if self.intercept else gram[:-1, :-1].copy()

    def sampled_gram(self, weights: np.ndarray, stride: float) -> np.ndarray:
        """An unbiased estimate of `gram(weights)`, from one row for each `stride` of weight·‖a‖²."""
        rows, reweighted = row_kernels.sample_rows(weights, self.row_norms, stride + 1e-300)
        return self.gram(reweighted, rows)

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        """Some rows of A as a dense array."""
        centred = self.centred(rows)
        block = np.ones((len(centred), self.size))
        np.multiply(centred, self.factor, out=block[:, : self.n_features])
        return block

    def slices(self, n_rows: int | None = None, copies: int = 1) -> Iterator[slice]:
        """Ranges of rows small enough to hold `copies` dense blocks of."""
        step = min(max(BLOCK_ENTRIES // (self.size * copies), 16), MAX_BLOCK_ROWS)
        return (slice(i, i + step) for i in range(0, self.n_rows if n_rows is None else n_rows, step))

    @cached_property
    def _all_rows(self) -> np.ndarray:
        return np.arange(self.n_rows)

    @cached_property
    def row_norms(self) -> np.ndarray:
        """‖a_i‖²."""
        return self._row_norms() + self.intercept

    @cached_property
    def precision(self) -> np.ndarray:
        """The round-off in each column of A, which an offset in X magnifies."""
        precision = np.full(self.size, EPSILON)
        precision[: self.n_features] *= 1.0 + np.abs(self.center) * self.factor
        return precision

    def to_original(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The w and b with X·w + b = Aθ; like θ, w has the features last."""
        w = theta[..., : self.n_features] * self.factor
        return w, theta[..., -1] - w @ self.center if self.intercept else np.zeros(theta.shape[:-1])

    def from_original(self, w: np.ndarray, b: np.ndarray | float) -> np.ndarray:
        theta = np.empty((*w.shape[:-1], self.size))
        theta[..., : self.n_features] = w * self.scale
        if self.intercept:
            theta[..., -1] = b + w @ self.center
        return theta


class DenseDesign(Design):
    def __init__(self, X: np.ndarray, intercept: bool) -> None:
        X = _laid_out(np.asarray(X, dtype=float))
        self.by_columns, first = X.flags.f_contiguous and not X.flags.c_contiguous, X[0].copy()
        self._kernels = column_kernels if self.by_columns else row_kernels

        def moments(start: int, stop: int) -> np.ndarray:
            sums, squares = out = np.zeros((2, X.shape[1]))
            self._kernels.add_moments(X, start, stop, first, sums, squares)
            return out

        # Deviations from the first row: an offset cannot cancel, and a constant column gives exactly zero.
        with np.errstate(over="ignore", invalid="ignore"):
            mean, square = total(over_rows(moments, len(X), X.size)) / len(X)
            super().__init__(X, first + mean, np.maximum(square - mean**2, 0.0), intercept)

    def _dot(self, theta: np.ndarray) -> np.ndarray:
        if len(theta) > KERNEL_MAX_OUTPUTS:
            return np.hstack([theta @ self.take(rows).T for rows in self.slices()])
        out, theta = np.empty((len(theta), self.n_rows)), np.ascontiguousarray(theta)
        over_rows(
            lambda start, stop: self._kernels.fill_scores(
                self.X, start, stop, self.center, self.factor, theta, out
            ),
            self.n_rows,
            self.X.size * len(theta),
        )
        return out

    def _tdot(self, values: np.ndarray) -> np.ndarray:
        if len(values) > KERNEL_MAX_OUTPUTS:
            return total(values[:, rows] @ self.take(rows) for rows in self.slices())
        values = np.ascontiguousarray(values)

        def part(start: int, stop: int) -> np.ndarray:
            out = np.zeros((len(values), self.size))
            for first in range(start, stop, MAX_BLOCK_ROWS):
                last = min(first + MAX_BLOCK_ROWS, stop)
                self._kernels.add_row_sums(self.X, first, last, self.center, self.factor, values, out)
            return out

        return total(over_rows(part, self.n_rows, self.X.size * len(values)))

    def _gram(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return centred_gram(self.X, rows, weights, self.center, self.factor)

    def centred(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.X[rows] - self.center

    def _row_norms(self) -> np.ndarray:
        out = np.empty(self.n_rows)
        over_rows(
            lambda i, j: self._kernels.fill_row_norms(self.X, i, j, self.center, self.factor, out),
            self.n_rows,
            self.X.size,
        )
        return out

    def diagonal(self, weights: np.ndarray) -> np.ndarray:
        return total(weights[..., rows] @ self.take(rows) ** 2 for rows in self.slices())


class SparseDesign(Design):
    """Means are taken out after each product, except offsets so large that they would cancel digits."""

    def __init__(self, X: Any, intercept: bool) -> None:
        X = canonical_csr(X)
        mean, variance = _sparse_moments(X)
        shift = np.zeros_like(mean)
        offset = np.flatnonzero(mean**2 > SPARSE_MAX_OFFSET**2 * variance)
        self._stored, self._mean = X, mean
        if intercept and len(offset):
            shift[offset] = X[:, offset].max(axis=0).toarray().ravel()
            ones = sparse.csr_array(np.ones((X.shape[0], 1)))
            self._stored = canonical_csr(X - ones @ sparse.csr_array(shift[None]))
            self._mean, variance = _sparse_moments(self._stored)
        super().__init__(X, shift + self._mean, variance, intercept)
        self._mean = self._mean * intercept

    def _dot(self, theta: np.ndarray) -> np.ndarray:
        return sparse_kernels.sparse_scores(self._stored, *self._unscaled(theta))

    def _tdot(self, values: np.ndarray) -> np.ndarray:
        return self._sums(sparse_kernels.row_sums, np.ascontiguousarray(values))

    def gram_product(self, weights: np.ndarray, theta: np.ndarray) -> np.ndarray:
        (w,), (b,) = self._unscaled(theta)
        return self._sums(sparse_kernels.weighted_products, weights[0], w, b)

    def _unscaled(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return sparse_kernels.unscale(np.ascontiguousarray(theta), self._mean, self.factor)

    def _sums(self, kernel: Any, *arguments: Any) -> np.ndarray:
        out = sparse_kernels.column_sums(kernel, self._stored, *arguments)
        sparse_kernels.standardise(out, self._mean, self.factor)
        return np.ascontiguousarray(out[:, : self.size])

    def on_columns(self, columns: np.ndarray) -> Design:
        places = np.full(self.n_features, -1, np.int32)
        places[columns] = np.arange(len(columns))
        arrays = sparse_kernels.take_columns(sparse_kernels.csr_arrays(self._stored), places)
        X = sparse.csr_array(arrays, shape=(self.n_rows, len(columns)))
        if self._stored is not self.X or _is_nearly_dense(X):
            return make_design(self.X[:, columns], self.intercept)
        part = SparseDesign.__new__(SparseDesign)  # its moments are known
        part._stored, part._mean = X, self._mean[columns]
        Design.__init__(part, X, self.center[columns], self.scale[columns] ** 2, self.intercept)
        return part

    def _gram(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return centred_gram(self._stored, rows, weights, self._mean, self.factor)

    def centred(self, rows: slice | np.ndarray) -> np.ndarray:
        return self._stored[rows].toarray() - self._mean

    def _row_norms(self) -> np.ndarray:
        return sparse_kernels.row_norms(sparse_kernels.csr_arrays(self._stored), self._mean, self.factor)

    def diagonal(self, weights: np.ndarray) -> np.ndarray:
        if weights.ndim > 1:
            return np.array([self.diagonal(line) for line in weights])
        sums, squares = sparse_kernels.column_sums(sparse_kernels.moments, self._stored, weights).T
        whole = weights.sum()
        spread = np.maximum(squares - (2 * sums - whole * self._mean) * self._mean, 0.0)
        return np.append(spread * self.factor**2, whole)[: self.size]


def make_design(X: Any, intercept: bool = True) -> Design:
    """The design of a finite array or SciPy sparse matrix with at least one row."""
    if isinstance(X, np.ndarray) or not sparse.issparse(X):
        return DenseDesign(X, intercept)
    return DenseDesign(X.toarray(), intercept) if _is_nearly_dense(X) else SparseDesign(X, intercept)


def _is_nearly_dense(X: Any) -> bool:
    return X.shape[0] * X.shape[1] <= max(20_000, 2 * X.nnz)


def _laid_out(X: np.ndarray) -> np.ndarray:
    """X with contiguous rows, unless it is too large to copy, or worth compiling the column kernels for."""
    if X.flags.c_contiguous or X.size > (MIN_COLUMN_ENTRIES if X.flags.f_contiguous else MAX_COPIED_ENTRIES):
        return X
    copy = np.empty(X.shape)
    over_rows(lambda i, j: np.copyto(copy[i:j], X[i:j]), len(X), 4 * X.size)
    return copy


def _sparse_moments(X: Any) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(over="ignore", invalid="ignore"):
        sums, squares = sparse_kernels.column_sums(sparse_kernels.moments, X, np.ones(X.shape[0])).T
        mean = sums / X.shape[0]
        return mean, np.maximum(squares / X.shape[0] - mean**2, 0.0)
