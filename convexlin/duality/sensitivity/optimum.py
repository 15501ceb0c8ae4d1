"""An optimal pair that is accurate enough to show its active set."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from convexlin import deadline
from convexlin.duality.atoms.function import Edge
from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.facts import Facts, establish
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.sizes import variable_scales, with_outputs
from convexlin.duality.certify.tolerances import REACH
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program
from convexlin.duality.search.refinement import SHARP, GapRefinement
from convexlin.duality.search.state import Search
from convexlin.duality.search.strategies import run

ACCURACIES = 10.0 ** np.arange(-13, -6)  # past the last, a gap hides which rows bind
USUAL, WIDEST_TIE = 1e-8, 1e-6
ROUNDING_SPREAD = 1e-4  # an entry of zero is computed to the rounding of this share of its variable's largest


@dataclass(frozen=True)
class Optimum:
    """The checker closed the pair's bracket to the relative `accuracy`."""

    point: PrimalPoint
    dual: DualPoint
    accuracy: float
    slater: bool
    magnitude: float = 0.0  # the least that the optimum's absolute value can be
    gap: float = np.inf

    @property
    def program(self) -> Program:
        return self.point.program

    @property
    def tie(self) -> float:
        """The relative slack below which a row is tight. Its product with a multiplier is within the gap."""
        return float(np.clip(100 * self.accuracy, self.least_tie, WIDEST_TIE))

    @property
    def least_tie(self) -> float:
        return 1e-11 if self.program.is_linear else 1e-9

    @property
    def gradient_error(self) -> float:
        """The relative error of a curved function's gradient: a gap of ε leaves the point √ε off."""
        return max(self.accuracy**0.5, 1e-6)

    @cached_property
    def objective_slopes(self) -> Array:
        """By column, the summed sizes of the cost and of the functions' slopes."""
        program, sizes = self.program, self.dual.multiplier_sizes
        return program.cost_size + program.adjoint(sizes * ~program.is_constrained, magnitude=True)

    @cached_property
    def cancellation(self) -> float:
        """The most by which the constraints' multipliers outweigh the objective's slope in a column."""
        own = self.objective_slopes
        return float((self.dual.residual_sizes[own > 0] / own[own > 0]).max(initial=0.0))

    @cached_property
    def column_scales(self) -> Array:
        program, sizes = self.program, self.point.sizes
        largest = np.zeros(program.variables.max(initial=0) + 1)
        np.maximum.at(largest, program.variables, sizes * ~program.is_output)
        scales = np.minimum(variable_scales(self.point), REACH * program.beside_costs)
        floors = np.maximum(scales, ROUNDING_SPREAD * largest[program.variables])
        return np.maximum(with_outputs(self.point, np.maximum(sizes, floors)), sizes)

    @cached_property
    def row_scales(self) -> Array:
        """A row's own terms; or where it has no constant, its variables' scale, as in the checker."""
        program = self.program
        own = program.apply(self.point.sizes, magnitude=True) + program.offset_size
        scales = np.where(program.offset_size > 0, own, program.apply(self.column_scales, magnitude=True))
        return np.where(scales > 0, scales, 1.0)

    def without_stray_weights(self) -> Optimum:
        """In a p-th power or norm, an inner function at zero has no weight. A gap ε leaves ε^(1 − 1/p)."""
        state = self.dual.state.copy()
        for term, signs in zip(self.program.terms, self.program.signs, strict=True):
            rule = term.rule
            if (
                signs is not None
                and rule.curved
                and rule.vanishes
                and max(rule.edges(term.width)) <= Edge.CLOSED
            ):
                is_zero = np.abs(term.of(self.point.rows)) <= self.tie * term.of(self.row_scales)
                is_apex = rule.conic & is_zero.all(axis=1, keepdims=True)
                term.of(state)[is_zero & (signs != 0) & ~is_apex] = 0.0
        is_same = np.array_equal(state, self.dual.state)
        return self if is_same else replace(self, dual=DualPoint(self.program, state))


def solved(program: Program, tol: float) -> Facts:
    """What the search finds and the checker accepts."""
    certificates = run(Search(GapRefinement(program, tol / 2)))
    deadline.check()
    return establish(program, certificates, tol)


def sharpened(program: Program, z: Array, state: Array, slater: bool) -> Optimum | None:
    """The pair, refined as far as it goes; None if that stops short."""
    given = PrimalPoint(program, z), DualPoint(program, state)
    best = _measured(*given, slater)

    def by_newton() -> Optimum | None:
        (own := GapRefinement(program, SHARP)).start(*given)
        return refined(own, slater)

    # Newton's method needs a right guess at the tight rows, where finite termination finds them.
    for means in [by_newton] + [partial(from_scratch, program, slater)] * (not program.curved.any()):
        if best is None or best.accuracy > SHARP:
            best = min(filter(None, (means(), best)), key=lambda found: found.accuracy, default=None)
    return best


def from_scratch(program: Program, slater: bool) -> Optimum | None:
    """With no start, so that a linear program ends at a vertex."""
    own = GapRefinement(program, SHARP)
    own.solve()
    return refined(own, slater)


def refined(own: GapRefinement, slater: bool) -> Optimum | None:
    """The refinement's pair; from a whole search, if Newton's method has left a gap."""
    if not own.bracket.closed(USUAL):
        own.tol, own.latest = USUAL / 2, None
        run(Search(own))
        deadline.check()
    own.sharpen()
    dual = own.dual or own.boundary_dual
    return _measured(own.point, dual, slater or own.interior is not None) if own.point and dual else None


def _measured(point: PrimalPoint, dual: DualPoint, slater: bool) -> Optimum | None:
    if not (point.nearly_feasible and dual.stationary):
        return None
    bracket = Bracket(point.program, point, dual, dual)
    accuracy = next((float(a) for a in ACCURACIES if bracket.closed(a)), None)
    if accuracy is None:
        return None
    return Optimum(point, dual, accuracy, slater, float(bracket.magnitude[-1]), bracket.upper - bracket.lower)
