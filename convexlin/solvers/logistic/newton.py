"""Damped (proximal) Newton's method that stops on the duality gap."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convexlin.solvers.logistic.certificate import Certificate, certify, estimated_gap
from convexlin.solvers.logistic.iterative import choose_steps
from convexlin.solvers.logistic.losses import Evaluation, Loss
from convexlin.solvers.logistic.penalty import Penalty
from convexlin.solvers.logistic.steps import held_back

MAX_STEPS = 300
BOLDNESS = 0.6
# As shares of the objective: a fall that single precision may fail to show, and the least decrement it finds.
FLOAT32_ROUNDING, FLOAT32_FLOOR = 1e-5, 1e-12
PATIENCE = 4  # failed certificates without progress before the method is sharpened


class Outcome(NamedTuple):
    point: Evaluation
    value: float
    certificate: Certificate
    step: np.ndarray  # the last Newton step
    steps: int

    @property
    def gap(self) -> float:
        return self.value - self.certificate.bound


def minimise(
    loss: Loss,
    penalty: Penalty,
    start: Evaluation,
    tol: float,
    interrupt: Callable[[Evaluation, np.ndarray, bool], bool] | None = None,
    max_steps: int = MAX_STEPS,
) -> Outcome:
    """`interrupt(point, step, settled)` is asked after each step, and may end the search early.

    From a start in float32 the search stays there while that suffices. The outcome is always in float64.
    """
    steps = choose_steps(loss, penalty)
    point, value = start, start.loss + penalty.value(start.theta)
    # What rows of ordinary cost could add up to: a few huge costs must not hide the other rows.
    ordinary = 10 * len(loss.costs) * loss.ordinary_cost
    previous, best_gap, failures, caution = np.inf, np.inf, 0, 0.0
    # Unbalanced classes have a small loss already, and there a longer step overshoots.
    bold = loss.outputs == 1 and start.loss > 0.5 * loss.costs.sum()
    certificate, step, count = None, np.zeros_like(start.theta), 0
    while count < max_steps:
        count += 1
        # A badly misclassified row has slope but next to no curvature, which sends Newton's step far off.
        # After a step that had to be cut, the curvature is taken with p moved a little towards y.
        base, step = (
            point,
            steps.step(point._replace(residuals=(1 - caution) * point.residuals) if caution else point),
        )
        exact = steps.exact
        decrement = penalty.fall(base.theta, base.gradient, step)
        use_float32 = base.is_float32 and not (
            exact
            or held_back(base, step, decrement)
            or _needs_float64(loss, penalty, base, value, decrement, previous, tol)
        )
        point, value, length = _line_search(
            loss.in_float32 if use_float32 else loss, penalty, base, value, step, decrement, bold
        )
        if point.is_float32 and not length:  # single precision may be what misled the step
            point, value = _evaluated(loss, penalty, point.theta)
            continue
        bold = bold and length > 1
        cut = length < 0.3 and decrement > tol * value and (length > 0 or not caution)
        cautious, caution = caution, 0.1 if cut else caution / 30 if caution > 1e-3 else 0.0
        if cut or (cautious and exact):
            continue
        settled = not length or decrement <= tol * (
            value if decrement > 0.7 * previous else min(value, ordinary)
        )
        if exact and not settled and length == 1 and abs(decrement - previous) < 0.02 * previous:
            steps.sharpen()  # full steps that get no shorter are held back by the factorisation's round-off
        progress = 1e-16 * value < decrement < 0.7 * previous
        contraction, previous = decrement / previous if progress else 1.0, decrement
        if interrupt is not None and interrupt(point, step, settled and exact):
            break
        if point.is_float32:
            continue
        if not exact and not penalty.count:
            if settled:
                steps.sharpen()
            continue
        if not settled and (exact or decrement > 100 * tol * min(value, ordinary)):
            continue
        gap = 0.0 if exact else estimated_gap(loss, penalty, point)
        if settled and gap * max(contraction, 1e-4) > tol * value and steps.nearly_exact:
            steps.sharpen()  # an exact step gives a far better dual point
        if gap <= 0.8 * tol * value:
            certificate = (
                certify(loss, penalty, point.theta, base, step, balanced=not failures and best_gap == np.inf)
                if exact
                else certify(loss, penalty, point.theta, point, None)
            )
            if (gap := value - certificate.bound) <= tol * value:
                break
        if settled:
            failures = 0 if progress or gap < best_gap / 2 else failures + 1
            best_gap = min(gap, best_gap)
            if failures >= PATIENCE:
                if not steps.sharpen():
                    break
                failures = 0
    if point.is_float32:
        point, value = _evaluated(loss, penalty, point.theta)
    if certificate is None:
        certificate = Certificate(np.zeros_like(point.residuals), 0.0)
    return Outcome(point, value, certificate, step, count)


def _evaluated(loss: Loss, penalty: Penalty, theta: np.ndarray) -> tuple[Evaluation, float]:
    point = loss.at(theta)
    return point, point.loss + penalty.value(theta)


def _needs_float64(
    loss: Loss,
    penalty: Penalty,
    point: Evaluation,
    value: float,
    decrement: float,
    previous: float,
    tol: float,
) -> bool:
    """Whether the next step may be the last, or single precision has begun to hold the steps back."""
    if decrement > max(FLOAT32_ROUNDING, 100 * tol) * value:
        return False
    if not penalty.count or not FLOAT32_FLOOR * value * previous < decrement**2 < 0.5 * previous**2:
        return True
    contraction = (decrement / previous) ** (1.0 if penalty.has_l2 else 0.5)
    allowed = tol * value / contraction  # of the gap now, which is at least half the decrement
    return decrement < 2 * allowed and estimated_gap(loss, penalty, point) < allowed


def _line_search(
    loss: Loss,
    penalty: Penalty,
    point: Evaluation,
    value: float,
    step: np.ndarray,
    decrement: float,
    bold: bool,
) -> tuple[Evaluation, float, float]:
    """Backtrack until the objective falls, or changes by no more than its round-off.

    Far from the optimum Newton's step falls short, since curvature fades as the fit improves. For Gaussian
    classes and w = 0 it does so by the factor 1 − R², and decrement/value is about 1.4·R².
    """
    if bold and 0.01 * value < decrement < 2 * value:
        length, theta = 1 / (1 - min(BOLDNESS * decrement / value, 0.6)), point.theta + step
        further = theta + (length - 1) * step
        if penalty.has_l1:
            further = np.where(further * theta > 0, further, 0.0)
        trial, trial_value = _evaluated(loss, penalty, further)
        if trial_value < value - 0.45 * decrement:
            return trial, trial_value, length
    length, rounding = (
        1.0,
        FLOAT32_ROUNDING if point.is_float32 and decrement < FLOAT32_ROUNDING * value else 1e-13,
    )
    for attempt in range(40):
        trial, trial_value = _evaluated(loss, penalty, point.theta + (length * step if attempt else step))
        rise = trial_value - value
        if rise <= rounding * value - 1e-4 * length * decrement:
            return trial, trial_value, length
        if not length * decrement > 1e-14 * value:
            break
        best = length * decrement / (2 * (rise + length * decrement))
        length *= min(best, 0.5) if best > 0.1 else 0.4 if attempt < 4 else 0.1
    return point, value, 0.0
