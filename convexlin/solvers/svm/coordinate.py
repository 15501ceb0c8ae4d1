"""Sparse data with many rows and many features: coordinate ascent on the dual (Hsieh et al., 2008).

The constraint Σβ = 0 on β = y∘α is held by an augmented Lagrangian, whose multiplier is the intercept.
"""

from __future__ import annotations

import numpy as np

from convexlin.inputs.arrays import Matrix
from convexlin.inputs.kernels import squared_norms
from convexlin.solvers.compiling import kernel as compiled
from convexlin.solvers.svm.dense import Fit
from convexlin.solvers.svm.solution import box

_EPOCHS = 10  # over the rows in doubt, between two looks at all of them
_NEAR = 0.03
_PATIENCE = 60  # looks that may pass without the violation halving


def coordinate_ascent(
    X: Matrix, y: np.ndarray, costs: np.ndarray, intercept: bool, tolerance: float, budget: float
) -> tuple[Fit, bool]:
    """Stop at a KKT violation of `tolerance`, after reading `budget` entries, or if progress is slow.

    Also says whether it ended near the optimum. With an intercept the kernel solver can finish from there, so
    it stops as soon as it has spent what factoring the free rows' Gram matrix would.
    """
    n, d = X.shape
    lower, upper = box(y, costs)
    norms = squared_norms(X)
    stiffness = intercept * (0.1 * float(np.median(norms)) or 1.0)
    curvature = np.maximum(norms + stiffness, 1e-300)
    beta, w, b = np.zeros(n), np.zeros(d), 0.0
    random = np.random.default_rng(0)
    record, waited, spent, violation = np.inf, 0, 0.0, np.inf
    while spent < budget and waited < _PATIENCE:
        gradient = y - X @ w - b
        urgency = np.maximum(
            np.where(beta < upper, gradient, -np.inf), np.where(beta > lower, -gradient, -np.inf)
        )
        violation = max(urgency.max(), abs(beta.sum()) * stiffness)
        free = float(np.count_nonzero((lower < beta) & (beta < upper)))
        if violation <= tolerance or (intercept and violation < _NEAR and spent > free**2 * (free / 30 + 30)):
            break
        record, waited = (violation, 0) if violation < record / 2 else (record, waited + 1)
        rows = np.flatnonzero(urgency > -violation / 4)
        for _ in range(_EPOCHS):
            random.shuffle(rows)
            b = _epoch(X.data, X.indices, X.indptr, rows, y, lower, upper, curvature, stiffness, beta, w, b)
        spent += X.nnz * (1 + 2 * _EPOCHS * len(rows) / n)
    return Fit(w, b, np.abs(beta)), violation < _NEAR


@compiled
def _epoch(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    curvature: np.ndarray,
    stiffness: float,
    beta: np.ndarray,
    w: np.ndarray,
    b: float,
) -> float:
    for value in beta:
        b += stiffness * value
    for i in rows:
        entries = range(np.uint64(indptr[i]), np.uint64(indptr[i + 1]))
        gradient = y[i] - b
        for k in entries:
            gradient -= data[k] * w[np.uint64(indices[k])]
        value = min(max(beta[i] + gradient / curvature[i], lower[i]), upper[i])
        change, beta[i] = value - beta[i], value
        if change != 0.0:
            b += stiffness * change
            for k in entries:
                w[np.uint64(indices[k])] += change * data[k]
    return b
