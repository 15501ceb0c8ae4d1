"""The best bounds found so far, and the scale against which their gap is judged."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import EPSILON, PrimalPoint
from convexlin.duality.certify.units import Units, natural_units
from convexlin.duality.program.program import Program

VANISHED = 1e-11  # a term of the objective this far below its natural size is zero, for an exact solution
LOOSELY_VANISHED = 1e-7  # and this far, where no exact solution could be found
OUTSIZED = 100  # times the median term
FAR_OUT = 1e4  # times the size that the data give a column
WORST_NOISE = 1e-5  # rounding is forgiven up to this share of the value


class Bracket:
    def __init__(self, program: Program, tol: float) -> None:
        self.program, self.tol = program, tol
        self.point: PrimalPoint | None = None  # the best feasible point
        self.dual: DualPoint | None = None  # the best valid tangent
        self.interior: PrimalPoint | None = None  # any Slater point
        self.lower, self.upper, self.noise = -np.inf, np.inf, 0.0
        self.vanished, self._dual_share = VANISHED, 1e-5
        # Rounding is forgiven only once it is known to come from the data, and not from a point that strayed.
        self.forgiving = False
        self._reference: PrimalPoint | None = None
        self._scale: float | None = None

    def offer(self, point: PrimalPoint, dual: DualPoint | None = None) -> None:
        """Keep whichever of the two is valid and improves its bound."""
        self.offer_point(point)
        if dual is not None and not dual.valid:
            self._excuse(dual, self.point or point)
        if dual is not None and dual.valid:
            reference = self.point or point
            if dual.bound(reference) >= (-np.inf if self.dual is None else self.dual.bound(reference)):
                self.dual, self._reference = dual, point
                self._update()

    def _excuse(self, dual: DualPoint, near: PrimalPoint) -> None:
        """Only a bound that `near` all but meets shows that the optimum is no farther out than it."""
        program = self.program
        terms = program.cost_size @ near.sizes + program.constant_size
        if abs(near.value - dual.intercept) <= 1e-3 * terms and not program.cost[dual.nonstationary].any():
            sizes = np.maximum(near.sizes, self.data_units.columns)
            dual.excuse(np.maximum(sizes, np.median(sizes[~program.is_output])))

    def offer_point(self, point: PrimalPoint) -> None:
        if self.interior is None and point.interior:
            self.interior = point
        if (self.point is None or self._ceiling(point) < self._ceiling(self.point)) and self._trusts(point):
            self.point = point
            self._update()

    def _trusts(self, point: PrimalPoint) -> bool:
        """Without a Slater point, rounding can let in points that are far out and far too good."""
        if not point.feasible or self.interior is not None:
            return point.feasible
        return point.exactly_feasible and not self.is_far_out(point)

    def step_off_domains(self) -> None:
        """Move the best point a little way to the Slater point, if it needs that and the gap can bear it."""
        point, interior = self.point, self.interior
        if point is None or interior is None or not point.grazes_a_domain:
            return
        for share in (1e-13, 1e-11, 1e-9, 1e-6, 1e-3, 1.0):
            moved = PrimalPoint(self.program, point.z + share * (interior.z - point.z), point.floor)
            if moved.feasible and not moved.grazes_a_domain:
                if moved.value + self.noise - self.lower <= self.allowance(self.tol):
                    self.point = moved
                    self._update()
                return

    def is_far_out(self, point: PrimalPoint) -> bool:
        return bool((point.sizes > FAR_OUT * self.data_units.columns)[~self.program.is_output].any())

    def _ceiling(self, point: PrimalPoint) -> float:
        """Of two points of one value, the one nearer the origin is better, because it has less rounding."""
        return point.value + max(point.noise, 2 * self._priced_noise(point))

    def _priced_noise(self, point: PrimalPoint) -> float:
        """The rounding in the bound near a point, and what the point gains by rounding in its feasibility."""
        return (
            self.dual.noise(point) + float(point.weighted_violation(self.dual.multipliers).sum())
            if self.dual
            else 0.0
        )

    def _update(self) -> None:
        self._scale, self.noise = None, 0.0
        if self.dual is not None and (reference := self.point or self._reference) is not None:
            self.lower, self.noise = self.dual.bound(reference), self.dual.noise(reference)
        if self.point is not None:
            self.noise = max(self._priced_noise(self.point), self.point.noise)
            self.upper = self.point.value + self.noise

    @cached_property
    def data_units(self) -> Units:
        return natural_units(self.program)

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    @property
    def is_zero(self) -> bool:
        """Whether the optimum is zero for all that can be told, so that no gap is small relative to it."""
        if self.point is None or self.lower == -np.inf:
            return False
        if self.lower * self.upper > 0 and self.gap <= self.tol * abs(self.upper):
            return False
        # A feasible point of value zero is common, so the bound must be zero to its own rounding too.
        size = self.data_units.objective
        if max(self.lower, -self.upper) > EPSILON * size:
            return False
        if -self.lower > max(1e3 * self.noise, self.vanished * self._dual_share * size):
            return False
        program = self.program
        terms = np.where(program.cost != 0, program.cost * self.point.z, 0.0)
        live = terms[np.abs(terms) > self.vanished * np.abs(program.cost) * self.data_units.columns]
        return abs(live.sum() + program.constant) <= self.vanished * (
            np.abs(live).sum() + program.constant_size
        )

    @property
    def is_at_origin(self) -> bool:
        """Whether every term of the objective vanishes at the optimum."""
        if self.point is None or not self.is_zero or not self.program.cost.any():
            return False
        return bool(np.abs(self.program.cost) @ self.point.sizes <= self.vanished * self.data_units.objective)

    @property
    def is_cancelled(self) -> bool:
        """Whether the optimum is zero only in that large terms cancel, down to their rounding."""
        return self.is_zero and self.lower < 0 < self.upper and self.noise > LOOSELY_VANISHED**2 * self.scale

    @property
    def scale(self) -> float:
        """The unit of the tolerance: the optimum, or if that is zero a tenth of the objective's size."""
        if self._scale is None:
            if self.point is None:
                self._scale = abs(self.lower) if np.isfinite(self.lower) else 0.0
            elif self.is_zero:
                self._scale = self._typical_objective() / 10
            else:
                self._scale = abs(self.point.value)
                varying = abs(self.point.value - self.program.constant)
                if varying < self._scale / 10:  # adding a large constant must not loosen the tolerance
                    self._scale = min(self._scale, max(varying, self.data_units.objective / 10))
        return self._scale

    def _typical_objective(self) -> float:
        """The objective's natural size, without the few huge terms that would let all the others slip."""
        terms = (np.abs(self.program.cost) * self.data_units.columns)[self.program.cost != 0]
        return float(np.minimum(terms, OUTSIZED * np.median(terms)).sum()) if len(terms) else 0.0

    def settle_loosely(self) -> None:
        self.vanished, self._dual_share, self._scale, self.forgiving = LOOSELY_VANISHED, 1e-2, None, True

    def allowance(self, tol: float) -> float:
        """The gap that counts as closed at `tol`."""
        return tol * self.scale + self.forgiving * min(3 * self.noise, WORST_NOISE * self.scale)

    def closed_at(self, tol: float) -> bool:
        return bool(abs(self.gap) <= self.allowance(tol))

    @property
    def closed(self) -> bool:
        return self.closed_at(self.tol)
