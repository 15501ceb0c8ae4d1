"""Slower ways to solve a dense linear SVM, for data on which round-off defeats the direct one."""

from __future__ import annotations

import math

import numpy as np
from scipy import linalg

from convexlin.solvers.svm.dense import Fit, solve_dense
from convexlin.solvers.svm.solution import EPS, History

_NEGLIGIBLE = 1e11  # past this cost·‖x‖², the penalty no longer shows in the objective of overlapping classes


def solve_in_row_space(
    X: np.ndarray, y: np.ndarray, costs: np.ndarray, intercept: bool, history: History
) -> Fit:
    """Rotate onto a graded basis of the rows, which keeps the digits that products of X with itself lose."""
    order = np.argsort(-np.abs(X).max(axis=0))
    Q, R, _ = linalg.qr(X[:, order].T, mode="economic", pivoting=True, check_finite=False)
    basis = Q[np.argsort(order)][:, np.abs(R.diagonal()) >= 4 * EPS * abs(R[0, 0])]
    fit = solve_dense(X @ basis, y, costs, intercept, history=history)
    return fit._replace(w=basis @ fit.w)


def solve_in_smaller_units(X: np.ndarray, y: np.ndarray, costs: np.ndarray, intercept: bool) -> Fit | None:
    """Shrink X until the penalty can be resolved, which leaves w as it is, and refit the free α to that w."""
    shrink = math.sqrt(np.median(costs) / _NEGLIGIBLE) * float(np.abs(X).max())
    if not 1 < shrink < math.inf:
        return None
    fit = solve_in_row_space(X / shrink, y, costs, intercept, [])
    if fit.infeasible:
        return fit
    w, alpha = fit.w / shrink, fit.alpha
    sizes = np.abs(X).max(axis=0)
    sizes[sizes == 0] = 1.0
    A = np.vstack([X.T / sizes[:, None], np.full(len(y), float(intercept))]) * y
    for _ in range(3):
        room = np.sqrt(np.minimum(alpha, costs - alpha))
        change = linalg.lstsq(A * room, np.append(w / sizes, 0.0) - A @ alpha, cond=1e-13)[0]
        alpha = np.clip(alpha + room * change, 0.0, costs)
    return Fit(w, fit.b, alpha)
