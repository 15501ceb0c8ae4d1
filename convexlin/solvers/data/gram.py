"""Weighted Gram matrices of centred, scaled rows."""

from typing import Any

import numpy as np

from convexlin.solvers.data import row_kernels, sparse_kernels
from convexlin.solvers.threads import WORK_PER_RANGE, over_rows, total

BLOCK_ENTRIES = 1 << 20
# Past this size BLAS on centred blocks beats the kernel that centres on the fly.
KERNEL_MAX_FEATURES = 1000


def gram_work(n_rows: int, n_features: int) -> float:
    """The cost of a dense Gram matrix, in multiply-adds of a memory-bound loop."""
    return n_rows * n_features * (n_features + 30) / 15


def centred_gram(
    X: Any, rows: np.ndarray, weights: np.ndarray, center: np.ndarray, factor: np.ndarray
) -> np.ndarray:
    """Σ_t weights[t]·a aᵀ over a = (factor·(X[rows[t]] − center), 1), for an array or canonical CSR."""
    d = X.shape[1]
    if not isinstance(X, np.ndarray):
        return _sparse_gram(X, rows, weights, center, factor)
    if (work := gram_work(len(rows), d)) < WORK_PER_RANGE:
        return row_kernels.dense_gram(X, rows, weights, center, factor)
    if d <= KERNEL_MAX_FEATURES:
        return total(
            over_rows(
                lambda i, j: row_kernels.dense_gram(X, rows[i:j], weights[i:j], center, factor),
                len(rows),
                work,
            )
        )
    gram, step = np.zeros((d + 1, d + 1)), max(BLOCK_ENTRIES // d, 1024)
    for i in range(0, len(rows), step):
        block = np.ones((len(rows[i : i + step]), d + 1))
        np.multiply(X[rows[i : i + step]] - center, factor, out=block[:, :d])
        block *= np.sqrt(weights[i : i + step, None])
        gram += block.T @ block
    return gram


def _sparse_gram(
    X: Any, rows: np.ndarray, weights: np.ndarray, center: np.ndarray, factor: np.ndarray
) -> np.ndarray:
    d = X.shape[1]
    gram = total(
        over_rows(
            lambda i, j: sparse_kernels.gram(sparse_kernels.csr_arrays(X), rows[i:j], weights[i:j], d),
            len(rows),
            # Each range has a matrix of its own, which is only worth it while that is small.
            2 * len(rows) * (len(X.data) / X.shape[0]) ** 2 * (d <= KERNEL_MAX_FEATURES),
        )
    )
    sparse_kernels.standardise_gram(gram, center, factor)
    return gram
