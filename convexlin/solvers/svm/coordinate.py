"""Sparse data with many rows and many features: coordinate ascent on the dual (Hsieh et al., 2008).

The constraint Σβ = 0 on β = y∘α is held by an augmented Lagrangian, whose multiplier is the intercept.
"""

from __future__ import annotations

import math

import numpy as np

from convexlin.inputs.arrays import Matrix
from convexlin.solvers.compiling import kernel as compiled
from convexlin.solvers.data.sparse_kernels import (
    Csr,
    add_row,
    csr_arrays,
    prefetch_row,
    row_dot,
    row_norms,
    sparse_scores,
)
from convexlin.solvers.svm.dense import Fit
from convexlin.solvers.svm.solution import box

_FIRST_EPOCHS, _EPOCHS = 1, 10  # over the rows in doubt, between two looks at all of them
_NEAR = 0.03
_OVERSHOOT = 1.2  # of the exact step: over-relaxation saves about a fifth of the epochs
_PATIENCE = 60  # looks that may pass without the violation halving


def coordinate_ascent(
    X: Matrix, y: np.ndarray, costs: np.ndarray, intercept: bool, tol: float, budget: float
) -> tuple[Fit, bool]:
    """Stop well within a relative gap of `tol`, after reading `budget` entries, or if progress is slow.

    Also says whether it ended near the optimum. With an intercept the kernel solver can finish from there, so
    it stops as soon as it has spent what factoring the free rows' Gram matrix would.
    """
    (n, d), arrays = X.shape, csr_arrays(X)
    lower, upper = box(y, costs)
    norms = row_norms(arrays, np.zeros(d), np.ones(d))
    usual = np.sort(norms[:: n // 50 + 1])
    rho = intercept * (0.1 * float(usual[len(usual) // 2]) or 1.0)  # of the augmented term ρ(Σβ)²/2
    steps = _OVERSHOOT / np.maximum(norms + rho, 1e-300)
    beta, w, b, scores, urgency = np.zeros(n), np.zeros(d), 0.0, np.zeros(n), np.empty(n)
    seed, record, waited, spent, violation, epochs = 0, np.inf, 0, 0.0, np.inf, _FIRST_EPOCHS
    while spent < budget and waited < _PATIENCE:
        before, (violation, gap, free) = violation, _look(y, lower, upper, beta, b, rho, scores, urgency)
        # The violation at which the gap will be well within `tol`, as they fall together.
        goal = max(tol / 3 * violation / gap if violation < _NEAR and gap > 0 else 0.0, tol / 8, 1e-12)
        if violation <= goal or (intercept and violation < _NEAR and spent > free**2 * (free / 30 + 30)):
            break
        if violation < min(_NEAR, before / 2):  # as many as the rate so far says are left
            epochs = min(
                math.ceil(epochs * math.log(goal / violation) / math.log(violation / before)), _EPOCHS
            )
        else:
            epochs = min(epochs + 2, _EPOCHS)
        record, waited = (violation, 0) if violation < record / 2 else (record, waited + 1)
        rows = (urgency > -violation / 4).nonzero()[0]
        for _ in range(epochs):
            seed = _shuffle(rows, seed)
            b = _epoch(arrays, rows, y, lower, upper, steps, rho, beta, w, b)
        spent += X.nnz * (1 + 2 * epochs * len(rows) / n)
        scores = sparse_scores(X, w[None], np.zeros(1))[0]
    return Fit(w, b, np.abs(beta), scores=scores), violation < _NEAR


@compiled
def _look(
    y: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    beta: np.ndarray,
    b: float,
    rho: float,
    scores: np.ndarray,
    urgency: np.ndarray,
) -> tuple[float, float, float]:
    """Writes how fast the dual rises with each β. Gives the violation, the relative gap and the free rows."""
    violation = gap = dual = excess = free = 0.0
    for i in range(len(y)):
        g, can_rise, can_fall = y[i] - b - scores[i], beta[i] < upper[i], beta[i] > lower[i]
        urgency[i] = own = max(g if can_rise else -np.inf, -g if can_fall else -np.inf)
        violation, excess, free = max(violation, own), excess + beta[i], free + (can_rise & can_fall)
        gap += g * ((upper[i] if g > 0 else lower[i]) - beta[i]) if g != 0 else 0.0
        dual += beta[i] * (y[i] - scores[i] / 2)
    return max(violation, abs(excess) * rho), gap / dual, free


@compiled
def _shuffle(rows: np.ndarray, seed: int) -> int:
    """Fisher–Yates with a linear congruential generator: NumPy's shuffle costs a third of an epoch."""
    for t in range(1, len(rows)):
        seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
        other = (seed * (t + 1)) >> 32
        rows[t], rows[other] = rows[other], rows[t]
    return seed


@compiled
def _epoch(
    X: Csr,
    rows: np.ndarray,
    y: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    steps: np.ndarray,
    rho: float,
    beta: np.ndarray,
    w: np.ndarray,
    b: float,
) -> float:
    for value in beta:
        b += rho * value
    for t in range(len(rows)):
        i = rows[t]
        prefetch_row(X, rows[min(t + 3, len(rows) - 1)])
        value = min(max(beta[i] + (y[i] - b - row_dot(X, i, w)) * steps[i], lower[i]), upper[i])
        change, beta[i] = value - beta[i], value
        if change != 0.0:
            b += rho * change
            add_row(X, i, change, w)
    return b
