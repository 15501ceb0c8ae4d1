"""What a recognised structure hands back: a proposal like any other, still to be checked."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from convexlin.duality.atoms.piecewise import Kink
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program
from convexlin.duality.search.dual_steps import touching
from convexlin.duality.search.hints import Hints

NEAR = 1e-5
KINK_ROOM = 5e-10  # it widens the gap by about twice that share of the loss

Start = tuple[Array, Array]  # the point and the dual state of the last solve, before a Parameter changed


@dataclass
class Answer:
    z: Array | None = None
    rows: Array = field(default_factory=lambda: np.zeros(0, int))
    multipliers: Array = field(default_factory=lambda: np.zeros(0))  # the multipliers of `rows`
    hints: Hints = field(default_factory=Hints)
    iterations: int = 1  # for a solver that keeps no count
    checked: tuple[PrimalPoint, DualPoint] | None = None  # the pair, if it has been evaluated

    @staticmethod
    def tentative(
        program: Program, z: Array, multipliers: Array, contacts: list[tuple[Array, Array]], iterations: int
    ) -> Answer:
        """From a match that may be wrong. An answer that is far off costs more to refine than a fresh solve.

        `contacts` are the rows of quadratic forms, with their points of tangency.
        """
        state = np.zeros(program.height)
        for rows, contact in contacts:
            state[rows], multipliers[rows] = contact, 0.0
        point, dual = PrimalPoint(program, z), _with_exact_slopes(DualPoint(program, state, multipliers))
        if dual.stationary and not dual.feasible and (factors := _outward_factors(program)) is not None:
            roomy = DualPoint(program, state, multipliers * factors)
            dual = roomy if roomy.feasible else dual
        terms = np.abs(program.cost) @ point.sizes + np.abs(dual.multipliers) @ np.abs(program.offset)
        near = (
            dual.stationary
            or abs(point.value - dual.value) + np.abs(dual.residual) @ point.sizes <= NEAR * terms
        )
        return (
            Answer(z, iterations=iterations, checked=(point, dual)) if near else Answer(iterations=iterations)
        )

    def pair(self, program: Program) -> tuple[PrimalPoint, DualPoint]:
        """The point, and a tangent that takes gradients wherever no multiplier is given."""
        assert self.z is not None
        if self.checked:
            point, dual = self.checked
            if point.program is program:
                return point, dual
            return PrimalPoint(program, point.z), DualPoint(program, dual.state)
        point, multipliers, given = (
            PrimalPoint(program, self.z),
            np.zeros(program.height),
            np.zeros(program.height, bool),
        )
        given[self.rows], multipliers[self.rows] = True, self.multipliers
        return point, touching(point, multipliers, given)


def _with_exact_slopes(dual: DualPoint) -> DualPoint:
    """A nested kink's slope is a ratio of multipliers. A hair short of its bound, it would pass for free."""
    program, state = dual.program, dual.state.copy()
    for term in program.terms:
        if isinstance(term.rule, Kink) and program.nested[term.outputs].any():
            slopes = state[term.rows]
            for end in (term.rule.low, term.rule.high):
                slopes[np.abs(slopes - end) <= rounding(0) * abs(end)] = end
    return dual if np.array_equal(state, dual.state) else DualPoint(program, state)


def _outward_factors(program: Program) -> Array | None:
    """Slightly larger multipliers around a kink put its slopes inside their interval, with room to move."""
    factors, depths = np.ones(program.height), np.zeros(program.width)
    for term in program.terms:
        below = term.arguments.apply(depths, magnitude=True) > 0 if program.uses_outputs(term) else False
        depth = depths.max() * below
        factors[term.rows] += KINK_ROOM * depth
        if isinstance(term.rule, Kink):
            depths[term.outputs] = (depth + 1) * program.nested[term.outputs]
    return factors if (factors > 1).any() else None


class Structure(Protocol):
    """Each `solve` imports its solver when called, so that other problems never load numba. Call it once."""

    @property
    def solver(self) -> str: ...

    def solve(self, tol: float, start: Start | None = None) -> Answer: ...
