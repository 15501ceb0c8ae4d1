"""The svmlight format: a label, then index:value pairs."""

from __future__ import annotations

import io
import re

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from convexlin.cli.reading.dataset import Dataset
from convexlin.cli.reading.numbers import simplest_labels
from convexlin.display.tables import counted

MAX_INDEX = 20_000_000
# Comments, blank lines and rows of a label alone may come before the first pair.
OPENING = re.compile(
    rb"(?:[ \t]*+[-+.\deE]*+[ \t]*+(?:#.*)?\n)*+[ \t]*[-+.\deE]+(?:[ \t]+\w+:[-+.\w]+)++[ \t]*(?:#|\n|\Z)"
)


def is_svmlight(content: bytes) -> bool:
    return OPENING.match(content) is not None


def read_svmlight(content: bytes) -> Dataset:
    try:
        X, y = parse(content)
    except ValueError as error:
        raise ValueError(f"line {first_bad_line(content)}: {error}") from None
    first = 0 if (X.indices == 0).any() else 1
    return Dataset(X[:, first:], simplest_labels(y), [str(index) for index in range(first, X.shape[1])])


def with_features(test: Dataset, training: Dataset) -> Dataset:
    """The test rows with the training file's indices: those that they lack are zero, and others are cut."""
    first, count = int(training.feature_names[0]), len(training.feature_names)
    X = sparse.coo_array(test.X)
    index = X.col + int(test.feature_names[0])
    known = (first <= index) & (index < first + count)
    X = sparse.csr_array((X.data[known], (X.row[known], index[known] - first)), shape=(len(test.y), count))
    extra = np.unique(index[~known])
    notes = [
        f"ignored {counted(len(extra), 'feature')} that the training file lacks, from index {j}"
        for j in extra[:1]
    ]
    return Dataset(X, test.y, training.feature_names, notes=notes)


def parse(content: bytes) -> tuple[sparse.csr_array, np.ndarray]:
    try:
        X, y = load_svmlight_file(io.BytesIO(content), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"expected a label, then index:value pairs in rising order ({error}).") from None
    if X.shape[1] > MAX_INDEX + 1:
        raise ValueError(f"the index {X.shape[1] - 1:,} is above {MAX_INDEX:,}. Renumber the features.")
    if not np.isfinite(y).all():
        raise ValueError("the label is not a finite number.")
    if not (finite := np.isfinite(X.data)).all():
        raise ValueError(f"the value in column {X.indices[finite.argmin()]} is not a finite number.")
    return sparse.csr_array(X), y


def first_bad_line(content: bytes) -> int:
    """Found by halving, because scikit-learn's errors name no line."""
    lines = content.split(b"\n")
    start, stop = 0, len(lines)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            parse(b"\n".join(lines[start:middle]))
            start = middle
        except ValueError:
            stop = middle
    return stop
