"""Upper bounds: the objective at a point that is feasible up to rounding."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program

EPSILON = float(np.finfo(float).eps)
FARTHEST = 1e100  # beyond this, ratios underflow to zero
INSIDE = 1e-13  # a row satisfied by this share of its terms is strictly satisfied


def rounding(count: int) -> float:
    """The share of its terms' magnitudes by which a computed sum of `count` terms can miss zero."""
    return EPSILON * (16 + np.sqrt(count))


class PrimalPoint:
    """A point with every rule evaluated.

    A linear row whose terms should all be zero holds only noise, which cannot be made to cancel. Given the
    rows' natural sizes as `floor`, its violation is measured against that.
    """

    def __init__(self, program: Program, z: Array, floor: Array | None = None) -> None:
        self.program, self.floor = program, floor
        self.z, self.rows = program.evaluate(z)
        priced = program.cost != 0
        value = float(program.cost[priced] @ self.z[priced]) + program.constant
        self.value = np.inf if np.isnan(value) else value

    @cached_property
    def sizes(self) -> Array:
        """|z|, with an infinite entry counted as nothing."""
        return np.where(np.isfinite(self.z), np.abs(self.z), 0.0)

    @cached_property
    def noise(self) -> float:
        """The rounding in the value that no multiplier accounts for. It is large for a point far out."""
        program, squared = self.program, 0.0
        size = program.cost_size @ self.sizes + program.constant_size
        for term in program.terms:
            prices = program.cost[term.outputs]
            size += np.sum(prices * term.rule.cancelled(term.of(self.rows)))
            if term.rule.degree == 2:
                squared += prices @ term.rule.size(EPSILON * term.of(self.magnitudes))
        return float(EPSILON * size + squared)

    @cached_property
    def magnitudes(self) -> Array:
        """For each row, the summed magnitudes of its terms: what its rounding error is proportional to."""
        program, sizes, result = self.program, self.sizes.copy(), np.empty(self.program.height)
        for term in program.terms:
            result[term.rows] = term.arguments.magnitude(sizes)
            if term.rule.lipschitz:
                sizes[term.outputs] += term.rule.lipschitz * term.of(result).max(axis=1)
        for constraint in program.constraints:
            result[constraint.rows] = constraint.arguments.magnitude(sizes)
        return result

    def excess(self, scale: Array) -> Array:
        """How far each restricted row is violated, in units of `scale`; negative where it is slack."""
        result = np.full(self.program.height, -np.inf)
        for r in self.program.constraints:
            result[r.rows] = r.cone.excess(self.rows[r.rows], scale[r.rows])
        return np.where(np.isnan(result), np.inf, result)

    @cached_property
    def own_excess(self) -> Array:
        return self.excess(self.magnitudes) if self.program.constraints else np.zeros(0)

    @cached_property
    def exactly_feasible(self) -> bool:
        """Feasible, were each coefficient changed in its last digits."""
        return bool((self.own_excess <= rounding(self.program.width)).all()) and self._is_sound

    @cached_property
    def _is_sound(self) -> bool:
        """Finite, and not so far out that rounding swallows a row's constant."""
        program = self.program
        if not (np.isfinite(self.value) and (np.abs(self.z[~program.is_output]) < FARTHEST).all()):
            return False
        if not program.constraints:
            return True
        swallowed = (
            (self.own_excess > 0)
            & (np.abs(self.rows) > 1e-2 * program.offset_size)
            & (program.offset_size > 0)
        )
        return not (swallowed & ~program.curved).any()

    @cached_property
    def _floored_excess(self) -> Array:
        if self.exactly_feasible or self.floor is None:
            return self.own_excess
        return self.excess(np.maximum(self.magnitudes, self.floor))

    @cached_property
    def feasible(self) -> bool:
        if self.exactly_feasible or self.floor is None or not self._is_sound:
            return self.exactly_feasible
        excess = np.where(self.program.curved, self.own_excess, self._floored_excess)
        return bool((excess <= rounding(self.program.width)).all())

    @cached_property
    def interior(self) -> bool:
        """A Slater point: feasible, and strictly so in every row that is not piecewise linear."""
        curved = self.program.curved
        return self.feasible and not (curved.any() and (self._floored_excess[curved] > -INSIDE).any())

    @cached_property
    def grazes_a_domain(self) -> bool:
        """Whether rounding can put an argument outside its domain, where cvxpy's value is infinite."""
        edges = [r.rows for r in self.program.constraints if r.edge_of is not None]
        return any((self.rows[rows] > -4 * EPSILON * self.magnitudes[rows]).any() for rows in edges)

    def weighted_violation(self, multipliers: Array) -> Array:
        """What each row's violation gains the objective, at the price of its multiplier."""
        result = np.zeros(self.program.height)
        for r in self.program.constraints:
            result[r.rows] = r.cone.weighted_violation(self.rows[r.rows], multipliers[r.rows])
        return np.where(np.isfinite(result), result, 0.0)
