"""What the SVM solvers return, and the arithmetic that turns a near-optimal point into a certificate."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from convexlin.solvers.compiling import kernel as compiled
from convexlin.solvers.data.design import EPSILON

EPS = EPSILON

History = list[tuple[float, float]]


@dataclass(frozen=True, eq=False)
class SVMSolution:
    """A primal-dual point: `dual` ≤ optimum ≤ `primal`.

    `alpha` lies in [0, costs] with yᵀα = 0, and `w` is None for a kernel. Every intercept in
    `intercept_range` is optimal, and `b` is its middle. Each row of `history` holds the primal and the dual
    value of one iteration. If no hard margin exists, `ray` is the proof: weights ≥ 0 that sum to 1 in each
    class and give both classes the same mean. Both values are then infinite.
    """

    w: np.ndarray | None
    b: float
    alpha: np.ndarray
    primal: float
    dual: float
    converged: bool
    history: np.ndarray
    intercept_range: tuple[float, float]
    ray: np.ndarray | None = None

    @property
    def relative_gap(self) -> float:
        return relative_gap(self.primal, self.dual)


def infeasible(ray: np.ndarray, features: int | None) -> SVMSolution:
    w = None if features is None else np.zeros(features)
    history = np.full((1, 2), math.inf)
    return SVMSolution(w, 0.0, np.zeros_like(ray), math.inf, math.inf, False, history, (0.0, 0.0), ray)


def spread(solution: SVMSolution, rows: np.ndarray, size: int) -> SVMSolution:
    """The solution for some of `size` rows, with zero multipliers for the others."""
    values = np.zeros(size)
    values[rows] = solution.alpha if solution.ray is None else solution.ray
    if solution.ray is None:
        return replace(solution, alpha=values)
    return replace(solution, alpha=np.zeros(size), ray=values)


def box(y: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds on β = y∘α."""
    bounds = y * costs  # np.where is several times slower on labels in random order
    return np.minimum(bounds, 0.0), np.maximum(bounds, 0.0)


def relative_gap(primal: float, dual: float) -> float:
    if not math.isfinite(primal - dual):
        return math.inf
    return abs(primal - dual) / primal if primal > 0 else 0.0


@compiled
def hinge_loss(margins: np.ndarray, costs: np.ndarray) -> float:
    loss = 0.0
    for i in range(len(margins)):
        loss += costs[i] * (1.0 - margins[i]) if margins[i] < 1.0 else 0.0
    return loss


@compiled
def dual_bound(total: float, square: float) -> float:
    """The best dual value of t·α for t ≤ 1, given Σα and ‖Σαᵢyᵢxᵢ‖²."""
    return total - square / 2 if square <= total else total * (total / square) / 2


def balanced(alpha: np.ndarray, y: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """α with yᵀα = 0 to round-off, leaving the multipliers that are at a bound there if it can."""
    excess = y @ alpha
    if abs(excess) <= 4 * EPS * alpha.sum():
        return alpha
    room = np.minimum(alpha, costs - alpha)
    if room.sum() > 2 * abs(excess):
        return alpha - y * room * (excess / room.sum())
    heavier = y * excess > 0
    return np.where(heavier, alpha * max(0.0, 1 - abs(excess) / alpha[heavier].sum()), alpha)


@compiled
def best_intercept(
    scores: np.ndarray, y: np.ndarray, costs: np.ndarray, alpha: np.ndarray
) -> tuple[float, float]:
    """The middle of the intercepts that complementary slackness allows, and how far they reach from it."""
    lower, upper = -math.inf, math.inf
    for i in range(len(y)):
        on_margin = y[i] - scores[i]
        can_grow, can_shrink, positive = alpha[i] < costs[i] * (1 - 1e-13), alpha[i] > 0, y[i] > 0
        if (on_margin > lower) & (can_grow if positive else can_shrink):
            lower = on_margin
        if (on_margin < upper) & (can_shrink if positive else can_grow):
            upper = on_margin
    if not abs(upper - lower) < math.inf:  # α is far from balanced
        return 0.0, 0.0
    return (lower + upper) / 2, (upper - lower) / 2 if upper > lower else 0.0
