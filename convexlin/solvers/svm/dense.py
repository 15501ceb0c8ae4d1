"""A linear SVM small enough to hold dense: hard margins and their infeasibility, over the interior point."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from convexlin.solvers.svm.interior_point import interior_point
from convexlin.solvers.svm.solution import History

Iterates = list[tuple[np.ndarray, np.ndarray]]


class Fit(NamedTuple):
    """A point before it is certified. If `infeasible`, then `alpha` is the Farkas ray."""

    w: np.ndarray
    b: float
    alpha: np.ndarray
    infeasible: bool = False


def solve_dense(
    X: np.ndarray,
    y: np.ndarray,
    costs: np.ndarray,
    intercept: bool,
    start: tuple[np.ndarray, float, float] | None = None,
    history: History | None = None,
    targets: np.ndarray | float = 1.0,
) -> Fit:
    """Solve for positive costs. `start` is w, b and the barrier's weight to begin at."""
    n, d = X.shape
    A = np.empty((d + intercept, n))
    np.multiply(X.T, y, out=A[:d])
    A[d:] = y
    v = np.zeros(len(A))
    if start is not None:
        v[:d], v[d:] = start[:2]
    iterates: Iterates | None = None if history is None else []
    largest = float(costs.max())
    if math.isfinite(largest):
        v, alpha, _ = interior_point(
            A, costs, targets, d, v, largest if start is None else start[2], iterates
        )
    else:
        v, alpha, ray = _hard_margin(A, costs, targets, d, iterates)
        if ray is not None:
            return Fit(np.zeros(d), 0.0, ray, infeasible=True)
    if history is not None and iterates:
        history.extend(_bounds(A, costs, d, iterates))
    return Fit(v[:d], float(v[d]) if intercept else 0.0, alpha)


def _hard_margin(
    A: np.ndarray, costs: np.ndarray, targets: np.ndarray | float, d: int, iterates: Iterates | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """A finite cost that no multiplier reaches gives the hard margin; one that is reached suggests a ray."""
    hard = np.isinf(costs)
    sizes = np.abs(A).max(axis=1)
    smallest = min((size for size in sizes[:d] if size > 0), default=1.0)
    cap = max(1e4 / max(smallest, 1e-100) ** 2, 10 * costs[~hard].sum())
    ray = None
    for attempt in range(5):
        if iterates is not None:
            iterates.clear()
        v, alpha, _ = interior_point(A, np.minimum(costs, cap), targets, d, np.zeros(len(A)), cap, iterates)
        if (targets - v @ A)[hard].max() < 1e-3 and alpha[hard].max() < cap:
            return v, alpha, None
        if attempt == 0:
            ray = _farkas_ray(A, hard, sizes)
            # One outlier in a column can hide a real gap there, which this stricter test would notice.
            if ray is not None and (np.abs(A @ ray) <= 1e-12 * (np.abs(A) @ ray)).all():
                break
        cap *= 1e6
    return v, alpha, ray


def _farkas_ray(A: np.ndarray, hard: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """Weights u ≥ 0 on the hard rows with Au = 0 to round-off and Σu = 2, if there are any."""
    system = np.vstack([A[:, hard] / np.where(sizes > 0, sizes, 1.0)[:, None], np.ones(hard.sum())])
    target = np.zeros(len(system))
    target[-1] = 2.0
    weights, _ = nnls(system, target, maxiter=30 * sum(system.shape))
    weights[weights < 1e-15] = 0.0
    if np.abs(system @ weights - target).max() > 1e-13:
        return None
    ray = np.zeros(len(hard))
    ray[hard] = weights
    return ray


def _bounds(A: np.ndarray, costs: np.ndarray, d: int, iterates: Iterates) -> History:
    """The primal and dual values of each iterate, once it is scaled to be feasible."""
    V, alphas = (np.array(part) for part in zip(*iterates, strict=True))
    margins = V @ A
    hard = np.isinf(costs)
    separated = np.True_
    if hard.any():
        least = margins[:, hard].min(axis=1, keepdims=True)
        separated = least[:, 0] > 0
        scale = 1 / np.where(least > 0, np.minimum(least, 1.0), 1.0)
        V, margins, costs = V * scale, margins * scale, np.where(hard, 0.0, costs)
    primal = 0.5 * np.square(V[:, :d]).sum(axis=1) + np.maximum(1 - margins, 0) @ costs
    if len(A) > d:
        alphas *= 1 - A[d] * (alphas @ A[d] / alphas.sum(axis=1))[:, None]
    totals, squares = alphas.sum(axis=1), np.square(alphas @ A[:d].T).sum(axis=1)
    # Balancing may have left the box by up to this factor; the dual is then best along the ray of α.
    inside = 1 / np.maximum((alphas / np.where(hard, np.inf, costs)).max(axis=1), 1.0)
    length = np.minimum(inside, totals / np.maximum(squares, 1e-300 * totals))
    dual = length * (totals - 0.5 * length * squares)
    return list(zip(np.where(separated, primal, np.inf).tolist(), dual.tolist(), strict=True))
