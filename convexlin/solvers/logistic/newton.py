"""Damped (proximal) Newton's method that stops on the duality gap."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convexlin.solvers.logistic.certificate import Certificate, certify, estimated_gap
from convexlin.solvers.logistic.iterative import choose_steps
from convexlin.solvers.logistic.losses import Loss, Point
from convexlin.solvers.logistic.penalty import Penalty

MAX_STEPS = 500
PATIENCE = 4  # failed certificates without progress before the method is sharpened


class Outcome(NamedTuple):
    point: Point
    value: float
    certificate: Certificate
    step: np.ndarray  # the last Newton step
    steps: int


def minimise(
    loss: Loss,
    penalty: Penalty,
    start: Point,
    tol: float,
    interrupt: Callable[[Point, np.ndarray, bool], bool] | None = None,
) -> Outcome:
    """`interrupt(point, step, settled)` is asked after each step, and may end the search early."""
    steps = choose_steps(loss, penalty)
    point, value = start, start.loss + penalty.value(start.theta)
    ordinary = _ordinary_value(loss)
    previous, best_gap, failures = np.inf, np.inf, 0
    certificate, step, count = None, np.zeros_like(start.theta), 0
    while count < MAX_STEPS:
        count += 1
        base, step, exact = point, steps.step(point), steps.exact
        decrement = _decrement(penalty, base, step)
        point, value, moved = _line_search(loss, penalty, base, value, step, decrement)
        settled = not moved or decrement <= tol * (
            value if decrement > 0.7 * previous else min(value, ordinary)
        )
        previous = decrement
        if interrupt is not None and interrupt(point, step, settled and exact):
            break
        if not exact and not penalty.count:
            if settled:
                steps.sharpen()
            continue
        if exact and not settled:
            continue
        gap = 0.0 if exact else estimated_gap(loss, penalty, point)
        if gap <= tol * value / 2 and (settled or decrement <= 100 * tol * min(value, ordinary)):
            certificate = (
                certify(loss, penalty, point.theta, base, step, balanced=not failures and best_gap == np.inf)
                if exact
                else certify(loss, penalty, point.theta, point, None)
            )
            if (gap := value - certificate.bound) <= tol * value:
                break
        if settled:
            failures = 0 if gap < best_gap / 2 else failures + 1
            best_gap = min(gap, best_gap)
            if failures >= PATIENCE:
                if not steps.sharpen():
                    break
                failures = 0
    if certificate is None:
        certificate = Certificate(np.zeros_like(point.residuals), 0.0)
    return Outcome(point, value, certificate, step, count)


def _ordinary_value(loss: Loss) -> float:
    """The loss that rows of typical cost could add up to: a few huge costs must not hide the other rows."""
    sample = np.sort(loss.costs[:: 1 + len(loss.costs) // 32])
    return 10.0 * len(loss.costs) * float(sample[len(sample) // 4])


def _decrement(penalty: Penalty, point: Point, step: np.ndarray) -> float:
    """The first-order fall of the objective along a step; for a Newton step, twice the fall expected."""
    slope = np.vdot(point.gradient + penalty.l2 * point.theta, step)
    if penalty.has_l1:
        slope += (penalty.l1 * (np.abs(point.theta + step) - np.abs(point.theta))).sum()
    return -float(slope)


def _line_search(
    loss: Loss, penalty: Penalty, point: Point, value: float, step: np.ndarray, decrement: float
) -> tuple[Point, float, bool]:
    """Backtrack until the objective falls, or changes by no more than its round-off."""
    length = 1.0
    for attempt in range(40):
        trial = loss.at(point.theta + length * step if attempt else point.theta + step)
        trial_value = trial.loss + penalty.value(trial.theta)
        rise = trial_value - value
        if rise <= 1e-13 * value - 1e-4 * length * decrement:
            return trial, trial_value, True
        if not length * decrement > 1e-14 * value:
            break
        best = length * decrement / (2 * (rise + length * decrement))
        length *= min(best, 0.5) if best > 0.1 else 0.1
    return point, value, False
