"""The rows as the perceptron visits them: distinct, scaled to [−1, 1], and ordered by their content alone."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexlin.solvers.design import BLOCK_ENTRIES, canonical_csr


class Rows(NamedTuple):
    Z: Any  # [(X − center)·factor, 1]; sparse data is not centred
    codes: np.ndarray
    weights: np.ndarray  # summed over the copies of each row
    source: np.ndarray  # a row of X for each row of Z
    center: np.ndarray
    factor: np.ndarray

    def to_original(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        w = theta[..., :-1] * self.factor
        return w, theta[..., -1] - w @ self.center


def distinct_rows(X: Any, codes: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> Rows:
    """Reordering, repeating or shifting the rows of X, or changing its units, changes nothing here."""
    if sparse.issparse(X) and X.shape[0] * X.shape[1] > BLOCK_ENTRIES:
        X = canonical_csr(X)
        center, reach = np.zeros(X.shape[1]), abs(X).max(axis=0).toarray().ravel()
    else:
        X = X.toarray() if sparse.issparse(X) else X
        low, high = X.min(axis=0), X.max(axis=0)
        center, reach = low / 2 + high / 2, high / 2 - low / 2
    factor = 1 / np.where(reach > 0, reach, np.inf)
    probe, step = rng.standard_normal(X.shape[1]) * factor, max(BLOCK_ENTRIES // X.shape[1], 1)
    if sparse.issparse(X):
        keys = X @ probe
    else:  # summed row by row, so that equal rows get equal keys
        keys = np.concatenate(
            [((X[i : i + step] - center) * probe).sum(axis=1) for i in range(0, len(X), step)]
        )
    order = np.lexsort((codes, keys))
    first = np.ones(len(order), dtype=bool)
    tied = 1 + np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(codes[order]) == 0))
    first[tied] = (X[order[tied]] != X[order[tied - 1]]).sum(axis=1) > 0
    source, summed = order[first], np.add.reduceat(weights[order], np.flatnonzero(first))
    if sparse.issparse(X):
        Z = canonical_csr(sparse.hstack([X[source] * factor, np.ones((len(source), 1))]))
    else:
        Z = np.ones((len(source), X.shape[1] + 1))
        for i in range(0, len(source), step):
            Z[i : i + step, :-1] = (X[source[i : i + step]] - center) * factor
    return Rows(Z, codes[source], summed, source, center, factor)
