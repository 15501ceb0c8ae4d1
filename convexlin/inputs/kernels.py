"""Kernel options resolved to numbers, and Gram matrices checked for convexity."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from convexlin.inputs.arrays import Matrix, as_dense, as_features
from convexlin.inputs.limits import check_gram_size
from convexlin.inputs.options import as_count, as_finite, as_positive

KERNEL_NAMES = ("linear", "poly", "rbf", "sigmoid", "precomputed")
ROUND_OFF = 1e-12  # allowed in an entry of a Gram matrix, relative to the diagonal
BLOCK_ROWS = 1024
IN_PLACE_ROWS = 2_000
LARGEST_EXPONENT = 1e4  # past this, γ(‖a‖² + ‖b‖² − 2aᵀb) cancels digits that the gap would show


@dataclass(frozen=True)
class Kernel:
    """scikit-learn's kernels: ⟨a, b⟩, (γ⟨a, b⟩ + coef0)^degree, exp(−γ‖a − b‖²), tanh(γ⟨a, b⟩ + coef0)."""

    name: str  # one of KERNEL_NAMES, or "callable"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None

    @property
    def always_semidefinite(self) -> bool:
        return self.name in ("linear", "rbf") or (self.name == "poly" and self.coef0 >= 0)

    def matrix(self, A: Matrix, B: Matrix) -> np.ndarray:
        """k(a, b) for the rows a of A and b of B. With "precomputed", A holds these values already."""
        if self.name == "precomputed":
            return as_dense(A)
        if self.function is not None:
            values = self.function(A, B)
            if np.shape(values) != (shape := (A.shape[0], B.shape[0])):
                raise ValueError(
                    f"kernel is given two matrices of rows, and must return a matrix of shape {shape}; "
                    f"got {np.shape(values)}."
                )
            return as_dense(as_features(values, "The result of kernel"))
        if self.name == "rbf":
            values = squared_distances(A, B, 1 / self.gamma)
            values *= -self.gamma
            return np.exp(values, out=values)
        values = as_dense(A @ B.T)
        if self.name == "linear":
            return values
        values *= self.gamma
        values += self.coef0
        if self.name == "sigmoid":
            return np.tanh(values, out=values)
        with np.errstate(over="ignore"):
            values **= self.degree
        if not np.isfinite(values).all():
            raise ValueError("The polynomial kernel overflows. Lower degree or gamma, or scale X.")
        return values

    def gram(self, X: Matrix) -> np.ndarray:
        """The dense Gram matrix of X, refused where it is too large or would make the SVM non-convex."""
        if self.name != "precomputed" or sparse.issparse(X):
            check_gram_size(X.shape[0])
        values = self.matrix(X, X)
        return values if self.always_semidefinite else as_semidefinite(values, self.name)


def resolve_kernel(
    kernel: Any,
    X: Matrix,
    weights: np.ndarray | None = None,
    *,
    gamma: Any = "scale",
    degree: Any = 3,
    coef0: Any = 0.0,
    **unknown: Any,
) -> Kernel:
    """Check the options. gamma="auto" is 1/d, and "scale" is 1/(d·variance of the entries of X)."""
    if unknown:
        raise TypeError(f"{min(unknown)!r} is not an option. A kernel's options are gamma, degree and coef0.")
    if callable(kernel):
        return Kernel("callable", function=kernel)
    name = "poly" if isinstance(kernel, str) and kernel == "polynomial" else kernel
    if not isinstance(name, str) or name not in KERNEL_NAMES:
        raise ValueError(f"kernel must be a callable or one of {', '.join(KERNEL_NAMES)}; got {kernel!r}.")
    if name == "precomputed" and X.shape[0] != X.shape[1]:
        raise ValueError(f"With kernel='precomputed', X must be a square Gram matrix, got shape {X.shape}.")
    if not isinstance(gamma, str):
        gamma = as_positive(gamma, "gamma")
    elif gamma not in ("scale", "auto"):
        raise ValueError(f"gamma must be 'scale', 'auto' or a positive number, got {gamma!r}.")
    elif gamma == "auto" or name in ("linear", "precomputed"):
        gamma = 1 / X.shape[1]
    else:
        variance = entry_variance(X, weights)
        gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0
    return Kernel(name, gamma, as_count(degree, "degree", least=0), as_finite(coef0, "coef0"))


def entry_variance(X: Matrix, weights: np.ndarray | None) -> float:
    """The variance of all entries of X, each row counted as often as its weight says."""
    rows, columns = X.shape
    share = np.full(rows, 1 / rows) if weights is None else weights / weights.sum()
    mean = (share @ X).sum() / columns
    if sparse.issparse(X):
        stored = np.diff(X.indptr)
        squares = np.repeat(share, stored) @ (X.data - mean) ** 2 + share @ (columns - stored) * mean**2
    else:
        squares = share @ squared_norms(X - mean)
    variance = float(squares) / columns
    return variance if variance > (1e-15 * mean) ** 2 else 0.0  # less is the mean's own round-off


def squared_norms(A: Matrix) -> np.ndarray:
    return A.multiply(A).sum(axis=1) if sparse.issparse(A) else np.einsum("ij,ij->i", A, A)


def squared_distances(A: Matrix, B: Matrix, unit: float) -> np.ndarray:
    """‖a − b‖², to the accuracy that exp(−‖a − b‖²/unit) needs."""
    given = A, B
    same = A is B
    if not (sparse.issparse(A) or sparse.issparse(B)):
        centre = np.median(B, axis=0)  # a large offset would cancel the digits that matter
        B = B - centre
        A = B if same else A - centre
    values = as_dense(A @ B.T)
    values *= -2
    norms_a, norms_b = squared_norms(A), squared_norms(B)
    for start in range(0, len(values), BLOCK_ROWS):  # summing the norms first keeps a Gram matrix symmetric
        block, norms = values[start : start + BLOCK_ROWS], norms_a[start : start + BLOCK_ROWS]
        block += (sums := np.add.outer(norms, norms_b))
        if norms.max() + norms_b.max() > LARGEST_EXPONENT * unit:  # near rows, far from the centre
            rows, columns = np.nonzero((sums > LARGEST_EXPONENT * unit) & (block < 50 * unit + 1e-12 * sums))
            block[rows, columns] = paired_distances(*given, start + rows, columns)
    if same:
        np.fill_diagonal(values, 0)
    return np.maximum(values, 0, out=values)


def paired_distances(A: Matrix, B: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """‖A[row] − B[column]‖² for each pair, from the differences."""
    entries = max(M.nnz // M.shape[0] + 1 if sparse.issparse(M) else M.shape[1] for M in (A, B))
    parts = np.array_split(np.arange(len(rows)), 1 + len(rows) * entries // 2**20)
    return np.concatenate([squared_norms(A[rows[part]] - B[columns[part]]) for part in parts])


def as_semidefinite(gram: np.ndarray, kernel_name: str) -> np.ndarray:
    """The matrix, if it is symmetric and positive semidefinite up to round-off; otherwise an error."""
    size = float(max(gram.max(), -gram.min()))
    if not np.array_equal(gram, gram.T):
        if not linalg.issymmetric(gram, atol=1e-6 * size):
            raise ValueError(f"kernel: the {kernel_name} Gram matrix is not symmetric.")
        gram = (gram + gram.T) / 2
    allowance = len(gram) * (ROUND_OFF * np.abs(gram.diagonal()) + np.finfo(float).eps * size)
    if size == 0 or is_definite(gram, allowance):
        return gram
    smallest = linalg.eigvalsh(gram, subset_by_index=(0, 0))[0]
    single_round_off = np.finfo(np.float32).eps * np.abs(gram.diagonal()).sum()
    if -smallest <= single_round_off and np.array_equal(gram, gram.astype(np.float32)):
        # Values computed in single precision: remove the negative part that their round-off left.
        eigenvalues, vectors = linalg.eigh(gram)
        factor = vectors * np.sqrt(eigenvalues.clip(min=0))
        return factor @ factor.T
    raise ValueError(
        f"kernel: the {kernel_name} Gram matrix is not positive semidefinite. It has the eigenvalue "
        f"{smallest:.3g}, so the SVM problem is not convex. Use 'rbf', or 'poly' with coef0 ≥ 0."
    )


def is_definite(gram: np.ndarray, shift: np.ndarray) -> bool:
    """Whether the matrix has a Cholesky factor once `shift` is added to its diagonal."""
    shifted = gram.copy()
    shifted.flat[:: len(gram) + 1] += shift
    if len(gram) >= IN_PLACE_ROWS:
        return linalg.lapack.dpotrf(shifted.T, overwrite_a=True)[1] == 0
    try:  # SciPy's own thread pool would wait for NumPy's, which has just made the matrix
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True
