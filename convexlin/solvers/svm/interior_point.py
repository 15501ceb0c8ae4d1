"""A dense linear SVM by Mehrotra's predictor-corrector method, finished exactly on the rows of the margin.

`A` has one column yᵢ·(xᵢ, 1) for each row of the data, and v = (w, b), so the margins are m = Aᵀv. Each
should reach its target, which is 1 unless rows outside the problem contribute to it. With
R = diag(1, …, 1, 0) the central path is

    Rv = Aα,    m − target = surplus − slack,    α·surplus = μ,    (cost − α)·slack = μ,

and a Newton step needs one factorisation of R + A·diag(D)·Aᵀ, whose order is the number of features.
The loops are written out because array expressions take numba several times longer to compile.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convexlin.solvers.compiling import kernel as compiled
from convexlin.solvers.svm.newton import NormalEquations, fill_margins, solve_newton

MAX_STEPS = 150
EXACT = 1e-11  # a KKT error that only round-off explains
_POLISH_FROM = 1e-7  # the relative complementarity at which the rows' roles are worth trying
_POLISH_PENALTY = 1e9  # the weight that holds the free rows to the margin

# The rows of the array that holds the iterate. ROOM is cost − α, kept apart because it gets tiny.
_ALPHA, _ROOM, _SURPLUS, _SLACK, _MARGIN, _WEIGHT, _TREND, _TARGET = range(8)


class PrimalDual(NamedTuple):
    v: np.ndarray
    alpha: np.ndarray
    error: float  # the relative KKT error, which bounds the relative gap up to a small factor


def interior_point(
    A: np.ndarray,
    costs: np.ndarray,
    targets: np.ndarray | float,
    features: int,
    v: np.ndarray,
    mu: float,
    observe: Callable[[np.ndarray, np.ndarray, np.ndarray], None] | None = None,
) -> PrimalDual:
    """Follow the central path from `v` and `mu`, for finite positive costs; v[features:] is not penalised.

    `observe` is given v, α and the margins after each step.
    """
    v = v.copy()
    state = np.empty((8, len(costs)))
    state[_TARGET] = targets
    equations = NormalEquations(A, features)
    alpha, margins, weights = state[_ALPHA], state[_MARGIN], state[_WEIGHT]
    _start(A, costs, v, mu, state)
    best, spare = PrimalDual(v, alpha, math.inf), None
    previous, cautious = math.inf, 0
    for _ in range(MAX_STEPS):
        factor = equations.factorise(weights)
        gap, total = _step(A, factor, features, v, state, cautious > 0)
        # On a quadratic program Mehrotra's bold steps can cycle. Plain ones regain the centre of the path.
        cautious = 3 if gap > 0.95 * previous and not cautious else max(cautious - 1, 0)
        complementarity, previous = gap / total if total > 0 else 0.0, gap
        if not complementarity > 1e-28:
            break
        if observe is not None:
            observe(v, alpha, margins)
        if complementarity < _POLISH_FROM:
            polished = _polish(A, costs, features, v, state, equations)
            if polished.error < best.error:
                best = polished
            if best.error < (EXACT if complementarity > 1e-15 else 100 * EXACT):
                break
            if complementarity < 1e-11 and spare is None:
                spare = PrimalDual(
                    v.copy(), polished.alpha, _relative_gap(A, costs, targets, features, v, polished.alpha)
                )
    # Where huge multipliers cancel in Aα, round-off hides the exact w, though not a point that is as good.
    return spare if spare is not None and best.error > 1e-9 > spare.error else best


def _relative_gap(
    A: np.ndarray,
    costs: np.ndarray,
    targets: np.ndarray | float,
    features: int,
    v: np.ndarray,
    alpha: np.ndarray,
) -> float:
    short, residual = targets - v @ A, A @ alpha
    residual[:features] -= v[:features]
    gap = np.where(short > 0, costs - alpha, -alpha) @ short + residual[:features] @ residual[:features] / 2
    return float((gap + np.abs(residual[features:]).sum()) / alpha.sum()) if alpha.any() else math.inf


def _polish(
    A: np.ndarray,
    costs: np.ndarray,
    features: int,
    v: np.ndarray,
    state: np.ndarray,
    equations: NormalEquations,
) -> PrimalDual:
    """Put each α that is heading for a bound on it, and solve for the others with their margins on target.

    The correction is the least in a norm that protects multipliers near a bound, so it stays inside the box
    even where the margin holds more rows than there are features.
    """
    v = v.copy()
    alpha, weights = np.empty((2, len(costs)))
    _assign_roles(costs, state, alpha, weights)
    factor = equations.factorise(weights)
    return PrimalDual(v, alpha, _refine(A, factor, features, costs, state[_TARGET], weights, v, alpha))


@compiled
def _start(A: np.ndarray, costs: np.ndarray, v: np.ndarray, mu: float, state: np.ndarray) -> None:
    """The point that meets every equation of the central path except Rv = Aα."""
    fill_margins(A, v, state[_MARGIN])
    for i in range(len(costs)):
        half, width = 0.5 * (state[_MARGIN, i] - state[_TARGET, i]), mu / costs[i]
        large = math.sqrt(width * width + half * half) + abs(half)
        small = width * width / large
        surplus = width + (large if half > 0 else small)
        slack = width + (small if half > 0 else large)
        state[_ALPHA, i], state[_ROOM, i] = mu / surplus, mu / slack
        state[_SURPLUS, i], state[_SLACK, i] = surplus, slack
        state[_WEIGHT, i] = mu / (surplus * surplus + slack * slack)


@compiled
def _step(
    A: np.ndarray, factor: np.ndarray, features: int, v: np.ndarray, state: np.ndarray, cautious: bool
) -> tuple[float, float]:
    """One predictor and corrector, in place. Returns the complementarity and Σα."""
    order, n = A.shape
    alpha, room, surplus, slack = state[_ALPHA], state[_ROOM], state[_SURPLUS], state[_SLACK]
    margin, weights, trend, targets = state[_MARGIN], state[_WEIGHT], state[_TREND], state[_TARGET]
    dv, dalpha, wanted, dsurplus, dslack = np.empty(order), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        dsurplus[i] = dslack[i] = 0.0
    length = after = 0.0
    for corrector in range(2):
        # Here dsurplus and dslack hold the targets of α·surplus and room·slack, over α and room.
        for i in range(n):
            wanted[i] = targets[i] - margin[i] + dsurplus[i] - dslack[i]
        solve_newton(A, factor, features, v, alpha, weights, wanted, dv, dalpha)
        steepest = 0.0
        for i in range(n):
            of_alpha, of_room = dalpha[i] / alpha[i], -dalpha[i] / room[i]
            dsurplus[i] -= surplus[i] * (1.0 + of_alpha)
            dslack[i] -= slack[i] * (1.0 + of_room)
            for change in (of_alpha, of_room, dsurplus[i] / surplus[i], dslack[i] / slack[i]):
                if change < steepest:
                    steepest = change
        reach = 1.0 if not corrector else 0.9 if cautious else 0.995  # of the way to the boundary
        length = reach / -steepest if steepest < -reach else 1.0
        before = after = 0.0
        for i in range(n):
            move = length * dalpha[i]
            before += alpha[i] * surplus[i] + room[i] * slack[i]
            after += (alpha[i] + move) * (surplus[i] + length * dsurplus[i])
            after += (room[i] - move) * (slack[i] + length * dslack[i])
        if not corrector:
            shrink = after / before
            target = shrink * shrink * shrink * before / (2 * n)
            trust = math.sqrt(length)  # after a short predictor, the full second-order term overshoots
            if cautious:
                target, trust = 0.3 * before / (2 * n), 0.0
            for i in range(n):
                trend[i] = dalpha[i] / (alpha[i] if dalpha[i] < 0 else room[i])
                dsurplus[i] = (target - trust * dalpha[i] * dsurplus[i]) / alpha[i]
                dslack[i] = (target + trust * dalpha[i] * dslack[i]) / room[i]
    for j in range(order):
        v[j] += length * dv[j]
    fill_margins(A, v, margin)
    total = 0.0
    for i in range(n):
        alpha[i] += length * dalpha[i]
        room[i] -= length * dalpha[i]
        surplus[i] += length * dsurplus[i]
        slack[i] += length * dslack[i]
        weights[i] = 1.0 / (surplus[i] / alpha[i] + slack[i] / room[i])
        total += alpha[i]
    return after, total


@compiled
def _assign_roles(costs: np.ndarray, state: np.ndarray, alpha: np.ndarray, weights: np.ndarray) -> None:
    """Tapia's test, which has no units: α ends at a bound if the predictor went over half way to it."""
    for i in range(len(costs)):
        near_zero = state[_ALPHA, i] < state[_ROOM, i]
        alpha[i], weights[i] = 0.0, 0.0
        if state[_TREND, i] > 0.5 and not near_zero:
            alpha[i] = costs[i]
        elif state[_TREND, i] > -0.5 or not near_zero:
            alpha[i] = state[_ALPHA, i]
            weights[i] = _POLISH_PENALTY * state[_ALPHA if near_zero else _ROOM, i]


@compiled
def _refine(
    A: np.ndarray,
    factor: np.ndarray,
    features: int,
    costs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    v: np.ndarray,
    alpha: np.ndarray,
) -> float:
    """Iterative refinement of (v, α) in place, ending inside the box. Returns the KKT error."""
    order, n = A.shape
    dv, dalpha, short = np.empty(order), np.empty(n), np.empty(n)
    for sweep in range(5):
        fill_margins(A, v, short)
        for i in range(n):
            short[i] = targets[i] - short[i]
        if sweep < 4:
            solve_newton(A, factor, features, v, alpha, weights, short, dv, dalpha)
            for j in range(order):
                v[j] += dv[j]
            for i in range(n):
                alpha[i] += dalpha[i]
    violation = total = 0.0
    for i in range(n):
        rounding = 1e-12 * weights[i] / _POLISH_PENALTY
        if alpha[i] <= rounding:
            alpha[i] = 0.0
        elif alpha[i] >= costs[i] - rounding:
            alpha[i] = costs[i]
        total += alpha[i]
        if abs(short[i]) > violation and (alpha[i] < costs[i] if short[i] > 0 else alpha[i] > 0):
            violation = abs(short[i])
    for j in range(order):
        residual = -v[j] if j < features else 0.0
        for i in range(n):
            residual += A[j, i] * alpha[i]
        violation += (residual * residual if j < features else abs(residual)) / total
    return violation
