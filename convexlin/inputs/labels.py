"""Labels of any type as sorted classes and an integer code for each row."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from convexlin.inputs.arrays import is_missing
from convexlin.inputs.limits import MAX_CLASSES

MAX_COUNTED = 4_096


def as_labels(y: Any, rows: int, name: str = "y") -> tuple[np.ndarray, np.ndarray]:
    """`classes` and `codes` with y = classes[codes]."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise ValueError(f"{name} must be one label for each row, not a sparse matrix.")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array with one label for each row, got shape {labels.shape}."
        )
    if len(labels) != rows:
        raise ValueError(f"X has {rows} rows but {name} has {len(labels)} labels; they must be equal.")
    if labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold class labels.")
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        check_present(y, name)  # NumPy has turned any NaN among them into the text "nan"
    encode = encode_objects if labels.dtype == object else encode_array
    classes, codes = encode(labels, name)
    check_discrete(classes, rows, name)
    return classes, codes


def encode_array(labels: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    if labels.dtype.kind in "fmM" and not (finite := np.isfinite(labels)).all():
        raise ValueError(f"{name} has a missing label (NaN or infinity) in row {finite.argmin()}.")
    if labels.dtype.kind in "biuf":  # two classes need no sort
        low, high = labels.min(), labels.max()
        is_high = labels == high
        if np.count_nonzero(is_high) + np.count_nonzero(labels == low) == len(labels):
            return np.array([low, high], dtype=labels.dtype), is_high.astype(np.intp)
        if labels.dtype.kind in "iu" and low > -MAX_COUNTED and high < MAX_COUNTED:  # nor do small integers
            offsets = np.subtract(labels, int(low), dtype=np.intp, casting="unsafe")
            seen = np.bincount(offsets) > 0
            codes = offsets if seen.all() else (np.cumsum(seen) - 1).take(offsets)
            return (np.flatnonzero(seen) + int(low)).astype(labels.dtype), codes
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def encode_objects(labels: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    try:
        distinct = set(labels)
        if any(map(is_missing, distinct)):
            check_present(labels, name)
        code_of = {label: code for code, label in enumerate(sorted(distinct))}
    except TypeError as error:
        raise ValueError(f"{name} has labels that cannot be sorted ({error}); give them one type.") from None
    return np.fromiter(code_of, object), np.fromiter(map(code_of.get, labels), np.intp, len(labels))


def check_present(labels: Any, name: str) -> None:
    for row, label in enumerate(labels):
        if is_missing(label):
            raise ValueError(f"{name} has a missing label (NaN) in row {row}.")


def check_discrete(classes: np.ndarray, rows: int, name: str) -> None:
    """Refuse a measurement or an identifier that was given as the target by mistake."""
    count = len(classes)
    if count <= 2:
        return
    fractional = count <= MAX_CLASSES and any(isinstance(c, float) and c % 1 for c in classes.tolist())
    mostly_distinct = 3 * count > rows and (fractional or count > 50)
    if count > MAX_CLASSES or mostly_distinct or (fractional and count > 20):
        limit = f" (the limit is {MAX_CLASSES:,} classes)" if count > MAX_CLASSES else ""
        raise ValueError(
            f"{name} has {count:,} distinct values in {rows:,} rows{limit}, so it looks like a continuous "
            "target or an identifier, not class labels. Bin it into classes, or use a regression model."
        )
