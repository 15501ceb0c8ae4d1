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
from convexlin.solvers.newton.steps import SMALL_ENTRIES, DirectSteps, held_back
from convexlin.solvers.penalties.elastic_net import ElasticNet
from convexlin.solvers.penalties.penalty import Penalty

MAX_STEPS = 300
BOLDNESS, CUT = 0.6, 0.3
# A step gains half its decrement on a quadratic, and 1 − 1/e on an exponential tail, where longer pays.
CREEP, LONGER = 0.56, 1.8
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
    search = _Search(objective, penalty, steps or choose_steps(objective, penalty, tol), start, tol)
    del start  # its rows are not kept through the search
    is_long = objective.n_rows * objective.size > SMALL_ENTRIES
    while search.count < max_steps and search.advance(interrupt):
        if is_long:
            deadline.check()
    point = objective.at(search.point.theta) if search.point.is_float32 else search.point
    value, model = point.loss + penalty.value(point.theta), search.steps.model
    return Outcome(point, value, search.certificate, search.step, search.count, search.is_certified, model)


class _Search:
    def __init__(
        self,
        objective: Objective,
        penalty: Penalty,
        steps: DirectSteps | IterativeSteps,
        start: Point,
        tol: float,
    ) -> None:
        self.objective, self.penalty, self.steps, self.point, self.tol = objective, penalty, steps, start, tol
        self.certificate, self.is_certified = Certificate(None, -math.inf), False
        self.step, self.count = np.zeros(start.theta.shape), 0
        self._falls_short = self._is_bold = objective.falls_short(start)
        self._creeps, self._caution, self._ceiling = False, 0.0, objective.ceiling
        self._previous = math.inf  # the last decrement
        self._best_gap, self._failures = math.inf, 0

    def advance(self, interrupt: Interrupt | None) -> bool:
        """Take a step, and try for a certificate if it may be the last. Says whether to go on."""
        objective, steps, base, cautious = self.objective, self.steps, self.point, self._caution
        self.count += 1
        if (found := steps.step(base, cautious)) is None or not math.isfinite(found[1]):
            if base.is_float32:
                self.point = objective.at(base.theta)
                return self.penalty.gains_from_damping
            self._caution = max(1e-4, 100 * cautious)
            return cautious < objective.cautions[1] and steps.is_direct and self.penalty.gains_from_damping
        (self.step, decrement), exact, previous = found, steps.exact, self._previous
        rest = self.penalty.value(base.theta)
        size = base.size + self.penalty.weight * abs(rest)
        needs_exact = not exact and objective.needs_exact_step(self.penalty, steps.is_direct)
        is_sharpened = needs_exact and self._is_time_for_exact(decrement, size) and steps.sharpen()
        stays = base.is_float32 and not (exact or is_sharpened or self._needs_float64(decrement, size))
        self.point, rest, length = self._line_search(base.objective if stays else objective, rest, decrement)
        if self.point.is_float32 and not length:  # single precision may be what misled the step
            self.point = objective.at(base.theta)
            return True
        size = self.point.size + self.penalty.weight * abs(rest)
        allowed, ordinary = self.tol * size, self.tol * min(size, self._ceiling)
        if (cautious or length < CUT) and (
            self._was_cut(length, decrement > allowed) or (cautious and exact)
        ):
            return True
        settled = not length or decrement <= (allowed if decrement > 0.7 * previous else ordinary)
        if exact and not settled and length == 1 and abs(decrement - previous) < 0.02 * previous:
            steps.sharpen()  # full steps that get no shorter are held back by the factorisation's round-off
        self._previous = decrement
        if interrupt is not None and interrupt(self.point, self.step, settled and exact):
            return False
        if self.point.is_float32 or is_sharpened:
            return True
        if needs_exact:
            return not settled or steps.sharpen()
        if not settled and decrement > (objective.last_from * size if exact else steps.foresight * ordinary):
            return True
        is_first = self._best_gap == math.inf and not self._failures
        last = ExactStep(base, self.step, steps.modelled, length, decrement, is_first) if exact else None
        contraction = decrement / previous if 1e-16 * size < decrement < 0.7 * previous else 1.0
        return self._goes_on(last, self.point.loss + rest, allowed, settled, contraction)

    def _goes_on(
        self, last: ExactStep | None, value: float, allowed: float, settled: bool, contraction: float
    ) -> bool:
        """Unless the gap is within what is `allowed`, or the sharpest method makes no more progress."""
        gap = 0.0 if last else self.objective.estimated_gap(self.penalty, self.point)
        if settled and gap * max(contraction, 1e-4) > allowed and self.steps.nearly_exact:
            self.steps.sharpen()  # an exact step gives a far better dual point
        if gap <= 0.8 * allowed:
            self.certificate = self.objective.certify(self.penalty, self.point, last)
            self.is_certified = (gap := value - self.certificate.bound) <= allowed
        if self.is_certified or not settled:
            return not self.is_certified
        self._failures = 0 if contraction < 1 or gap < self._best_gap / 2 else self._failures + 1
        self._best_gap = min(gap, self._best_gap)
        if self._failures < PATIENCE:
            return True
        self._failures = 0
        return self.steps.sharpen()

    def _is_time_for_exact(self, decrement: float, size: float) -> bool:
        is_slow = self.count > self.objective.rough_steps and decrement > 0.3 * self._previous
        return is_slow or decrement <= self.objective.exact_from * size

    def _was_cut(self, length: float, matters: bool) -> bool:
        """After a step that had to be cut the next ones are cautious, less and less."""
        (least, most), caution = self.objective.cautions, self._caution
        if is_cut := length < CUT and matters and (length > 0 or caution < most):
            self._caution = min(max(10 * caution, least), most)
        else:
            self._caution = caution / 30 if caution > least / 100 else 0.0
        return is_cut

    def _needs_float64(self, decrement: float, size: float) -> bool:
        """Whether the next step may be the last, or single precision has begun to hold the steps back."""
        penalty, previous = self.penalty, self._previous
        if held_back(self.point, self.step, decrement):
            return True
        if decrement > max(FLOAT32_ROUNDING, 100 * self.tol) * size:
            return False
        if not (isinstance(penalty, ElasticNet) and penalty.count):
            return True
        if not FLOAT32_FLOOR * size * previous < decrement**2 < 0.5 * previous**2:
            return True
        contraction = (decrement / previous) ** (1.0 if penalty.has_l2 else 0.5)
        allowed = self.tol * size / contraction  # of the gap now, which is at least half the decrement
        return decrement < 2 * allowed and self.objective.estimated_gap(penalty, self.point) < allowed

    def _line_search(
        self, objective: Objective, before: float, decrement: float
    ) -> tuple[Point, float, float]:
        """Backtrack until the value falls, or changes by no more than its round-off. Gives the penalty too.

        Far from the optimum a classifier's step falls short, since curvature fades as the fit improves. For
        Gaussian classes and w = 0 it does so by the factor 1 − R², and decrement/value is about 1.4·R².
        """
        base, step, penalty = self.point, self.step, self.penalty
        evaluate, size, length = objective.along(base, step), base.size + abs(before), 1.0
        is_blurred = base.is_float32 and decrement < FLOAT32_ROUNDING * size
        rounding = (FLOAT32_ROUNDING if is_blurred else 1e-13) * size
        if self._is_bold and 0.01 * size < decrement < 2 * size:
            length = 1 / (1 - min(BOLDNESS * decrement / size, 0.6))
        if self._creeps and self.count > 3 and decrement > max(1e-4 * size, 0.2 * self._previous):
            length = max(length, LONGER)
        for count in range(-(length > 1), 40):
            trial = evaluate(theta := penalty.along(base.theta, step, length), length)
            rise = (trial.loss - base.loss) + ((rest := penalty.value(theta)) - before)
            self._is_bold = length > 1
            if rise <= (-0.45 * decrement if length > 1 else rounding - SUFFICIENT * length * decrement):
                self._creeps = self._falls_short and length >= 1 and -rise > CREEP * decrement
                return trial, rest, length
            if not length * decrement > 1e-14 * size:
                break
            best = length * decrement / (2 * (rise + length * decrement)) if length <= 1 else 0.0
            length = (
                1.0 if length > 1 else length * (min(best, 0.5) if best > 0.1 else 0.4 if count < 4 else 0.1)
            )
            del trial
        return base, before, 0.0
