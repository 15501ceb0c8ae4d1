"""Upper bounds: the objective at a point that is feasible up to rounding."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from convexlin.duality.model.affine import Array
from convexlin.duality.model.program import Program

EPSILON = float(np.finfo(float).eps)
FARTHEST = 1e100  # beyond this, ratios underflow to zero
INSIDE = 1e-13  # a row satisfied by this share of its terms is strictly satisfied


def rounding(count: int) -> float:
    """The share of its terms' magnitudes by which a computed sum of `count` terms can miss zero."""
    return EPSILON * (16 + np.sqrt(count))


class Point:
    """A point with every rule evaluated."""

    def __init__(self, program: Program, z: Array) -> None:
        self.program = program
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
        for restriction in program.restrictions:
            result[restriction.rows] = restriction.arguments.magnitude(sizes)
        return result

    def excess(self, scale: Array) -> Array:
        """How far each restricted row is violated, in units of `scale`; negative where it is slack."""
        result = np.full(self.program.height, -np.inf)
        for r in self.program.restrictions:
            result[r.rows] = r.cone.excess(self.rows[r.rows], scale[r.rows])
        return np.where(np.isnan(result), np.inf, result)

    @cached_property
    def own_excess(self) -> Array:
        return self.excess(self.magnitudes) if self.program.restrictions else np.zeros(0)

    @cached_property
    def feasible(self) -> bool:
        """Exactly feasible, were each coefficient changed in its last digits."""
        if not (np.isfinite(self.value) and (np.abs(self.z[~self.program.is_output]) < FARTHEST).all()):
            return False
        return bool((self.own_excess <= rounding(self.program.width)).all())

    @cached_property
    def interior(self) -> bool:
        """A Slater point: feasible, and strictly so in every row that is not piecewise linear."""
        curved = self.program.curved
        return self.feasible and not (curved.any() and (self.own_excess[curved] > -INSIDE).any())

    @cached_property
    def violations(self) -> Array:
        """The size of each row's violation."""
        result = np.zeros(self.program.height)
        for r in self.program.restrictions:
            rows = self.rows[r.rows]
            result[r.rows] = np.abs(r.cone.outside(rows))
        return result
