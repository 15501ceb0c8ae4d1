"""Features and weights as finite float64 arrays. Data that is float64 already is not copied."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = Any  # a two-dimensional float64 ndarray or csr_array


def as_features(X: Any, name: str = "X", *, check_dense: bool = True) -> Matrix:
    """An array, data frame or sparse matrix as a finite float64 ndarray or canonical csr_array.

    Without `check_dense`, finding NaN or infinity in an ndarray is left to the caller's own first pass.
    """
    matrix = as_sparse(X, name) if sparse.issparse(X) else as_floats(X, name)
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must have one row for each sample and one column for each feature, got shape "
            f"{matrix.shape}. Reshape your data with reshape(-1, 1) if it has a single feature."
        )
    for count, noun in zip(matrix.shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise ValueError(
                f"{name} has 0 {noun}(s) (shape={matrix.shape}) while a minimum of 1 is required."
            )
    if check_dense or sparse.issparse(matrix):
        check_finite(matrix, name, getattr(X, "columns", None))
    return matrix


def as_vector(values: Any, length: int, name: str) -> np.ndarray:
    vector = np.atleast_1d(as_floats(values, name))
    if vector.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), got shape {vector.shape}.")
    check_finite(vector, name)
    return vector


def as_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    """One non-negative weight a row, or None where none were given. A single number weighs every row."""
    if sample_weight is None:
        return None
    weights = as_floats(sample_weight, "sample_weight")
    weights = as_vector(weights if weights.ndim else np.full(rows, weights), rows, "sample_weight")
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(f"sample_weight must not be negative, got {weights[row]:g} in row {row}.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one weight must be positive.")
    return weights


def as_dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def as_floats(values: Any, name: str) -> np.ndarray:
    if values is None:
        raise ValueError(f"{name} is None; it must be an array of numbers.")
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Fill them, or drop their rows.")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length.") from error
    check_real(array.dtype, name)
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        for index, entry in np.ndenumerate(array):
            check_entry(entry, name, index, getattr(values, "columns", None))
        raise


def as_sparse(X: Any, name: str) -> Matrix:
    check_real(X.dtype, name)
    return canonical_csr(sparse.csr_array(X, dtype=np.float64))  # a new wrapper has its order checked afresh


def canonical_csr(X: Any) -> Matrix:
    """X as float CSR with sorted, distinct indices; the caller's arrays are never changed."""
    if not isinstance(X, sparse.csr_array) or X.dtype != float:
        X = sparse.csr_array(X, dtype=float)
    if not X.has_canonical_format:
        X = X.copy()  # sorting happens in place
        X.sum_duplicates()
    return X


def check_real(dtype: np.dtype, name: str) -> None:
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real.")
    if dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations; convert them to numbers first.")


def check_entry(entry: Any, name: str, index: tuple[int, ...], columns: Any) -> None:
    try:
        float(entry)
    except (TypeError, ValueError) as error:
        if is_missing(entry):
            raise ValueError(f"{name} has a missing value (NaN) in {place(index, columns)}.") from None
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must hold numbers, but {place(index, columns)} does not: {error}.") from None


def is_missing(entry: Any) -> bool:
    try:
        return entry is None or bool(entry != entry)
    except TypeError:  # pandas.NA has no truth value
        return True


def check_finite(array: Matrix, name: str, columns: Any = None) -> None:
    stored = array.data if sparse.issparse(array) else array
    # The fastest single pass that needs no temporary and wakes no BLAS threads. It may also overflow.
    total = np.einsum(stored, range(stored.ndim), ())
    if np.isfinite(total) or (finite := np.isfinite(stored)).all():
        return
    index = np.unravel_index(finite.argmin(), stored.shape)
    what = "a missing value (NaN)" if np.isnan(stored[index]) else "an infinity"
    if sparse.issparse(array):
        index = (np.searchsorted(array.indptr, index[0], side="right") - 1, array.indices[index[0]])
    raise ValueError(f"{name} has {what} in {place(index, columns)}.")


def place(index: tuple[Any, ...], columns: Any) -> str:
    if len(index) != 2:
        return f"row {index[0]}" if index else "its value"
    return f"row {index[0]}, column {index[1] if columns is None else repr(list(columns)[index[1]])}"
