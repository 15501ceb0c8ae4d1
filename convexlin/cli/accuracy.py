"""Accuracy on rows that a fit has not seen: a test file, or cross-validation."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold
from tqdm import tqdm

from convexlin.cli.reading.dataset import Dataset
from convexlin.display.tables import counted
from convexlin.quiet import silenced

Folds = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Score:
    accuracy: float  # weighted, where the rows are
    errors: int
    rows: int
    by_fold: tuple[float, ...] = ()

    @classmethod
    def of(cls, right: np.ndarray, weights: np.ndarray | None, by_fold: tuple[float, ...] = ()) -> Score:
        counts = right if weights is None else right[weights > 0]
        return cls(float(np.average(right, weights=weights)), int((~counts).sum()), len(counts), by_fold)

    @property
    def standard_error(self) -> float:
        return float(np.std(self.by_fold, ddof=1) / np.sqrt(len(self.by_fold)))


def unknown_classes(data: Dataset, test: Dataset) -> list[str]:
    """A note on the test labels that no fit to `data` can predict."""
    if test.weights is not None and not test.weights.any():
        raise ValueError("--test: every weight is zero.")
    counts, known = Counter(test.y.tolist()), set(data.y.tolist())
    unknown = [label for label in counts if label not in known]
    if not unknown:
        return []
    shown = ", ".join(map(repr, unknown[:5])) + ", …" * (len(unknown) > 5)
    if len(unknown) == len(counts):
        raise ValueError(f"--test: none of its classes ({shown}) is in the training file.")
    rows = counted(sum(counts[label] for label in unknown), "row")
    return [f"the training file has no class {shown}; counted as wrong: {rows}"]


def held_out_score(model: Any, test: Dataset) -> Score:
    return Score.of(model.predict(test.X) == test.y, test.weights)


def folds_of(data: Dataset, count: int, seed: int) -> Folds:
    """Shuffled, since files often come sorted, and stratified unless no class has a row for each fold."""
    rows = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(data.weights)
    if count > len(rows):
        raise ValueError(f"--cv {count} asks for more folds than there are rows, {len(rows):,}.")
    codes = np.unique(data.y[rows], return_inverse=True)[1]
    splitter = StratifiedKFold if count <= np.bincount(codes).max() else KFold
    with silenced("The least populated class"):
        parts = list(splitter(count, shuffle=True, random_state=seed).split(codes, codes))
    return [(rows[kept], rows[held]) for kept, held in parts]


def cross_validate(model: Any, data: Dataset, folds: Folds) -> Score:
    """Each row is predicted by the fit to the other folds."""
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    right, by_fold, warned = np.zeros(len(data.y), bool), [], []
    for number, (kept, held) in enumerate(
        tqdm(folds, "cv", leave=False, delay=2, unit="fold", disable=None), 1
    ):
        try:
            with silenced() as messages:
                fit = clone(model).fit(
                    data.X[kept], data.y[kept], None if data.weights is None else weights[kept]
                )
        except ValueError as error:
            raise ValueError(f"--cv: the rows outside fold {number} cannot be fitted: {error}") from None
        right[held] = fit.predict(data.X[held]) == data.y[held]
        by_fold.append(float(np.average(right[held], weights=weights[held])))
        warned += messages[:1]
    if warned:
        warnings.warn(
            f"{len(warned)} of the {len(folds)} fits of --cv warned. The first: {warned[0]}", stacklevel=1
        )
    return Score.of(right, data.weights, tuple(by_fold))
