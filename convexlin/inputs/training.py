"""A checked training set."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexlin.inputs.arrays import Matrix, as_features, as_weights
from convexlin.inputs.labels import as_labels


@dataclass(frozen=True, eq=False)
class TrainingData:
    """`X` and `weights` may be the caller's own arrays: never write to them."""

    X: Matrix
    classes: np.ndarray  # sorted; only those with positive weight
    codes: np.ndarray  # each row's position in `classes`; 0 for a row whose whole class has no weight
    weights: np.ndarray | None

    @property
    def signs(self) -> np.ndarray:
        """−1 for the first of two classes and +1 for the second."""
        if len(self.classes) != 2:
            raise ValueError(
                f"y has {len(self.classes)} classes, and this problem separates two. Give the rows of one "
                "pair of classes, or fit the estimator, which handles any number."
            )
        return 2.0 * self.codes - 1.0

    @property
    def one_hot(self) -> np.ndarray:
        return np.equal.outer(self.codes, np.arange(len(self.classes))).astype(np.float64)

    @property
    def present(self) -> np.ndarray:
        """The numbers of the rows whose weight is not zero."""
        return np.arange(len(self.codes)) if self.weights is None else np.flatnonzero(self.weights)

    def without_absent_rows(self) -> TrainingData:
        if self.weights is None or self.weights.all():
            return self
        rows = self.present
        return TrainingData(self.X[rows], self.classes, self.codes[rows], self.weights[rows])


def training_data(X: Any, y: Any, sample_weight: Any = None, *, check_dense: bool = True) -> TrainingData:
    """Check the three together. Every row is kept, so that results line up with the caller's rows."""
    X = as_features(X, check_dense=check_dense)
    classes, codes = as_labels(y, X.shape[0])
    weights = as_weights(sample_weight, X.shape[0])
    if weights is not None and not weights.all():
        weighed = np.bincount(codes, weights) > 0
        classes, codes = classes[weighed], np.where(weighed, np.cumsum(weighed) - 1, 0)[codes]
    if len(classes) < 2:
        among = "" if weights is None else " with positive sample_weight"
        raise ValueError(
            f"y has only one class{among}, {classes.tolist()[0]!r}; at least two classes are needed."
        )
    return TrainingData(X, classes, codes, weights)
