"""Damped proximal Newton (Lee, Sun and Saunders, 2014): the losses become a quadratic, and the penalty stays.

The first steps use samples and single precision. It stops on a certificate, which is in double precision.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convexlin import deadline
from convexlin.solvers.newton.iterative import IterativeSteps, choose_steps
from convexlin.solvers.newton.objective import Array, Certificate, ExactStep, Model, Objective, Point
from convexlin.solvers.newton.steps import DirectSteps, held_back
from convexlin.solvers.penalties.elastic_net import ElasticNet
from convexlin.solvers.penalties.penalty import Penalty

MAX_STEPS = 300
BOLDNESS = 0.6
SUFFICIENT = 0.1  # of the decrement, in Armijo's rule. With less, the steps on |s|^1.5 swing to and fro
# As shares of the size: a fall that single precision may fail to show, and the least decrement it finds.
FLOAT32_ROUNDING, FLOAT32_FLOOR = 1e-5, 1e-12
PATIENCE = 4  # failed certificates without progress before the method is sharpened

Interrupt = Callable[[Point, Array, bool], bool]


class Outcome(NamedTuple):
    point: Point
    value: float
    certificate: Certificate
    step: Array  # the last Newton step
    steps: int
    is_certified: bool = False  # at the tolerance that was asked for
    model: Model | None = None  # for a problem much like this one

    @property
    def gap(self) -> float:
        return self.value - self.certificate.bound


def minimise(
    objective: Objective,
    penalty: Penalty,
    start: Point,
    tol: float,
    interrupt: Interrupt | None = None,
    max_steps: int = MAX_STEPS,
    steps: DirectSteps | IterativeSteps | None = None,
) -> Outcome:
    """`interrupt(point, step, settled)` is asked after each step, and may end the search early.

    From a start in float32 the search stays there while that suffices. The outcome is always in float64.
    """
    steps, (least_caution, most_caution) = steps or choose_steps(objective, penalty), objective.cautions
    point, bold, caution = start, objective.falls_short(start), 0.0
    previous, best_gap, failures, is_certified = math.inf, math.inf, 0, False
    certificate, step, count = Certificate(None, -math.inf), np.zeros_like(start.theta), 0
    del start
    while count < max_steps and not is_certified:
        deadline.check()
        base, count = point, count + 1
        if (found := steps.step(base, caution)) is None:
            if caution >= most_caution or not penalty.gains_from_damping:
                break
            caution = max(1e-4, 100 * caution)
            continue
        (step, decrement), exact = found, steps.exact
        size = base.size + penalty.weight * abs(penalty.value(base.theta))
        needs_exact = not exact and objective.needs_exact_step(penalty, steps.is_direct)
        is_slow = count > objective.rough_steps and decrement > 0.3 * previous
        is_sharpened = (
            needs_exact and (is_slow or decrement <= objective.exact_from * size) and steps.sharpen()
        )
        use_float32 = base.is_float32 and not (
            exact
            or is_sharpened
            or held_back(base, step, decrement)
            or _needs_float64(objective, penalty, base, size, decrement, previous, tol)
        )
        point, rest, length = _line_search(
            base.objective if use_float32 else objective, penalty, base, step, decrement, bold
        )
        if point.is_float32 and not length:  # single precision may be what misled the step
            point = objective.at(point.theta)
            continue
        bold, size = bold and length > 1, point.size + penalty.weight * abs(rest)
        cut = length < 0.3 and decrement > tol * size and (length > 0 or caution < most_caution)
        cautious, caution = caution, caution / 30 if caution > least_caution / 100 else 0.0
        if cut:
            caution = min(max(10 * cautious, least_caution), most_caution)
        if cut or (cautious and exact):
            continue
        ordinary = min(size, objective.ceiling)
        settled = not length or decrement <= tol * (size if decrement > 0.7 * previous else ordinary)
        if exact and not settled and length == 1 and abs(decrement - previous) < 0.02 * previous:
            steps.sharpen()  # full steps that get no shorter are held back by the factorisation's round-off
        progress = 1e-16 * size < decrement < 0.7 * previous
        contraction, previous = decrement / previous if progress else 1.0, decrement
        if interrupt is not None and interrupt(point, step, settled and exact):
            break
        if needs_exact and settled and not (is_sharpened or point.is_float32 or steps.sharpen()):
            break
        may_be_last = settled or decrement <= (objective.last_from * size if exact else 100 * tol * ordinary)
        if point.is_float32 or needs_exact or not may_be_last:
            continue
        gap = 0.0 if exact else objective.estimated_gap(penalty, point)
        if settled and gap * max(contraction, 1e-4) > tol * size and steps.nearly_exact:
            steps.sharpen()  # an exact step gives a far better dual point
        if gap <= 0.8 * tol * size:
            is_first = best_gap == math.inf and not failures
            last = ExactStep(base, step, steps.modelled, length, decrement, is_first) if exact else None
            certificate = objective.certify(penalty, point, last)
            is_certified = (gap := point.loss + rest - certificate.bound) <= tol * size
        if settled and not is_certified:
            failures, best_gap = 0 if progress or gap < best_gap / 2 else failures + 1, min(gap, best_gap)
            if failures >= PATIENCE and not steps.sharpen():
                break
            failures %= PATIENCE or 1
    point = objective.at(point.theta) if point.is_float32 else point
    value = point.loss + penalty.value(point.theta)
    return Outcome(point, value, certificate, step, count, is_certified, steps.model)


def _needs_float64(
    objective: Objective,
    penalty: Penalty,
    point: Point,
    size: float,
    decrement: float,
    previous: float,
    tol: float,
) -> bool:
    """Whether the next step may be the last, or single precision has begun to hold the steps back."""
    if decrement > max(FLOAT32_ROUNDING, 100 * tol) * size:
        return False
    if not (isinstance(penalty, ElasticNet) and penalty.count):
        return True
    if not FLOAT32_FLOOR * size * previous < decrement**2 < 0.5 * previous**2:
        return True
    contraction = (decrement / previous) ** (1.0 if penalty.has_l2 else 0.5)
    allowed = tol * size / contraction  # of the gap now, which is at least half the decrement
    return decrement < 2 * allowed and objective.estimated_gap(penalty, point) < allowed


def _line_search(
    objective: Objective, penalty: Penalty, base: Point, step: Array, decrement: float, bold: bool
) -> tuple[Point, float, float]:
    """Backtrack until the value falls, or changes by no more than its round-off. Gives the penalty second.

    Far from the optimum a classifier's step falls short, since curvature fades as the fit improves. For
    Gaussian classes and w = 0 it does so by the factor 1 − R², and decrement/value is about 1.4·R².
    """
    evaluate, before = objective.along(base, step), penalty.value(base.theta)
    size = base.size + abs(before)

    def attempt(length: float) -> tuple[Point, float, float]:
        trial = evaluate(theta := penalty.along(base.theta, step, length), length)
        return trial, (rest := penalty.value(theta)), (trial.loss - base.loss) + (rest - before)

    if bold and 0.01 * size < decrement < 2 * size:
        trial, rest, rise = attempt(length := 1 / (1 - min(BOLDNESS * decrement / size, 0.6)))
        if rise < -0.45 * decrement:
            return trial, rest, length
    is_blurred = base.is_float32 and decrement < FLOAT32_ROUNDING * size
    length, rounding = 1.0, (FLOAT32_ROUNDING if is_blurred else 1e-13) * size
    for count in range(40):
        trial, rest, rise = attempt(length)
        if rise <= rounding - SUFFICIENT * length * decrement:
            return trial, rest, length
        if not length * decrement > 1e-14 * size:
            break
        best = length * decrement / (2 * (rise + length * decrement))
        length *= min(best, 0.5) if best > 0.1 else 0.4 if count < 4 else 0.1
    return base, before, 0.0
