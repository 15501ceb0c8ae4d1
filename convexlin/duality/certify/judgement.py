"""Is the user's own point feasible and optimal, within the tolerance?"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np

from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.primal import PrimalPoint, rounding
from convexlin.duality.certify.units import Units
from convexlin.duality.program.affine import Array

CANCELLATION = 1e-3  # no solver resolves a value far below the terms that cancel in it
Verdict = Literal["optimal", "violated", "improvable", "undecided"]


class Judge:
    """`hidden` rows belong to conic forms, and say nothing of the user's point."""

    def __init__(
        self, point: PrimalPoint, hidden: Array, units: Callable[[PrimalPoint], Units], tol: float
    ) -> None:
        self.point, self.hidden, self.units, self.tol = point, hidden, units, tol

    @cached_property
    def excess(self) -> Array:
        """The relative violation of each row: by its terms, or by its rules' arguments where that is less."""
        point = self.point
        if not point.program.constraints:
            return np.zeros(point.program.height)
        excess = np.where(self.hidden, 0.0, point.own_excess)
        if excess.max() > rounding(point.program.width):
            return self._excess_at(self.units(point).rows)
        return np.maximum(excess, 0.0)

    def _excess_at(self, rows: Array) -> Array:
        scale = np.maximum(rows, self.point.magnitudes)
        excess = np.where(self.hidden, 0.0, self.point.excess(scale))
        if excess.max() > self.tol and self.point.program.nested.any():
            excess = np.where(self._nudged_excess(scale) <= self.tol, np.minimum(excess, self.tol), excess)
        return np.maximum(excess, 0.0)

    def _nudged_excess(self, scale: Array) -> Array:
        """Near a steep edge, such as e⁻³⁰ ≤ z, a tiny error in an argument is a large one in the value."""
        program, z = self.point.program, self.point.z.copy()
        for term in program.terms:
            rule, a = term.rule, term.arguments(z).reshape(len(term.outputs), -1)
            nudged = a - self.tol * term.of(scale) * np.sign(rule.slope(rule.gradient(a)))
            z[term.outputs] = np.fmin(rule.value(a), rule.value(nudged))
        result = np.zeros(program.height)
        for r in program.constraints:
            result[r.rows] = r.cone.excess(r.arguments(z), scale[r.rows])
        return result

    def _worth(self, bracket: Bracket) -> Array:
        """What each violation gains the objective, at the multipliers' prices."""
        if bracket.dual is None or bracket.program is not self.point.program or self.point.feasible:
            return np.zeros(len(self.hidden))
        return np.where(self.hidden, 0.0, self.point.weighted_violation(bracket.dual.multipliers))

    def allowance(self, bracket: Bracket) -> float:
        terms = min(
            np.abs(point.program.cost) @ point.sizes for point in (self.point, bracket.point or self.point)
        )
        resolved = min(CANCELLATION * terms, 100 * bracket.scale)
        return bracket.allowance(self.tol) + self.tol * max(resolved - bracket.scale, 0.0)

    def worst_row(self, bracket: Bracket) -> int:
        weighted_violation = self._worth(bracket)
        return int(
            weighted_violation.argmax()
            if self.excess.max() <= self.tol and weighted_violation.any()
            else self.excess.argmax()
        )

    def verdict(self, bracket: Bracket) -> Verdict:
        if (
            self.excess.max(initial=0.0) > self.tol
            and bracket.program is self.point.program
            and bracket.is_at_origin
        ):
            # The point is then all noise, and gives its rows no size.
            self.excess = np.minimum(self.excess, self._excess_at(bracket.data_units.rows))
        value, worst = self.point.value, self.excess.max(initial=0.0)
        if worst > self.tol or (worst > 0 and not np.isfinite(value)):
            return "violated"
        if bracket.point is None:
            return "undecided"
        allowance = self.allowance(bracket)
        priced_fairly = self._worth(bracket).sum() <= allowance
        if priced_fairly and max(abs(value - bracket.lower), abs(value - bracket.upper)) <= allowance:
            return "optimal"
        if not bracket.closed and bracket.lower <= 0 <= bracket.upper and not np.isinf(value):
            # The optimum may yet prove to be zero, which would widen the allowance.
            allowance = max(allowance, self.tol * bracket.data_units.objective / 10)
        if value - bracket.point.value > allowance * (0.9 if bracket.closed else 1) + self.point.noise:
            return "improvable"
        if worst > 0 and bracket.closed and (not priced_fairly or value < bracket.lower - 0.9 * allowance):
            return "violated"
        return "undecided"
