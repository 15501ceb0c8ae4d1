"""One against one: the pairs of classes, and their scores and votes in LIBSVM's order."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from convexlin.blas import serial_blas
from convexlin.inputs.arrays import Matrix
from convexlin.inputs.kernels import Kernel
from convexlin.inputs.training import TrainingData
from convexlin.solvers.svm.gram import gram_of
from convexlin.solvers.svm.solution import SVMSolution


class Pair(NamedTuple):
    first: int
    second: int
    rows: np.ndarray | slice
    signs: np.ndarray  # +1 in the rows of the second class

    @property
    def slots(self) -> np.ndarray:
        """The row of `dual_coef_` that holds each row's multiplier: the other class, skipping its own."""
        return np.where(self.signs > 0, self.first, self.second - 1)

    def take(self, X: Matrix, kernel: Kernel) -> Matrix:
        if isinstance(self.rows, slice):
            return X
        return X[np.ix_(self.rows, self.rows)] if kernel.name == "precomputed" else X[self.rows]


def class_pairs(data: TrainingData) -> list[Pair]:
    if len(data.classes) == 2:
        return [Pair(0, 1, slice(None), data.signs)]
    members = [np.flatnonzero(data.codes == k) for k in range(len(data.classes))]
    pairs = []
    for first, second in combinations(range(len(members)), 2):
        rows = np.concatenate([members[first], members[second]])
        rows.sort()
        pairs.append(Pair(first, second, rows, 2.0 * (data.codes[rows] == second) - 1))
    return pairs


def support_layout(
    data: TrainingData, pairs: list[Pair], solutions: list[SVMSolution]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The support vectors' rows by class, their count in each class, and y∘α against each other class."""
    signed = np.zeros((len(data.classes) - 1, len(data.codes)))
    for pair, solution in zip(pairs, solutions, strict=True):
        if len(pairs) == 1:
            signed[0] = pair.signs * solution.alpha
        else:
            signed[pair.slots, pair.rows] = pair.signs * solution.alpha
    supports = (signed != 0).any(axis=0)
    members = [(supports & (data.codes == k)).nonzero()[0] for k in range(len(data.classes))]
    rows = np.concatenate(members)
    return rows, np.array([len(part) for part in members]), signed.take(rows, axis=1)


def kernel_scores(
    kernel: Kernel, X: Matrix, vectors: Matrix, dual_coef: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Each pair's score without its intercept. With a precomputed kernel, `vectors` are columns of X."""
    rows, gram = np.arange(X.shape[0]), gram_of(kernel, X, vectors)
    columns = vectors if kernel.name == "precomputed" else np.arange(vectors.shape[0])
    with serial_blas():
        if len(counts) == 2:
            return gram.times(rows, columns, dual_coef[0])[:, None]
        parts = np.split(np.arange(len(columns)), np.cumsum(counts)[:-1])
        sums = np.array([gram.times(rows, columns[part], dual_coef.T[part]) for part in parts])
    first, second = np.triu_indices(len(counts), 1)
    return (sums[first, :, second - 1] + sums[second, :, first]).T


def votes(scores: np.ndarray, classes: int) -> np.ndarray:
    """The pairs that each class wins, plus its summed score squeezed into (−⅓, ⅓) to break ties."""
    scores = np.ascontiguousarray(scores.T)
    wins, totals = np.zeros((2, classes, scores.shape[1]))
    for first, block in enumerate(np.split(scores, np.cumsum(np.arange(classes - 1, 1, -1)))):
        won = block >= 0
        wins[first] += won.sum(axis=0)
        wins[first + 1 :] += ~won
        totals[first] += block.sum(axis=0)
        totals[first + 1 :] -= block
    return (wins + totals / (3 * (np.abs(totals) + 1))).T
