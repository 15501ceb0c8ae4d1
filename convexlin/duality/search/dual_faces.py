"""What the dual itself reaches, where Slater's condition does not settle it.

A direction along which the objective is level and some row gains slack forces that row's multiplier to zero.
Dropping the row leaves the dual as it was. When no such direction is left there is no gap, so the optimum of
what remains is the dual's.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive
from convexlin.duality.atoms.function import Edge
from convexlin.duality.atoms.norms import Norm
from convexlin.duality.atoms.piecewise import Linear
from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.units import Units, natural_units
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import ProgramBuilder, split_spectrum
from convexlin.duality.program.program import Program, Term
from convexlin.duality.search.rays import best_direction, improving_ray, recession
from convexlin.duality.search.settling import optimise

MOST_RELAXATIONS = 20
NONZERO = 1e-7
PLAIN_SLOPE = 1e-3


class Relaxed(NamedTuple):
    program: Program  # with the same dual
    first_direction: Array | None
    without_gap: bool


def relax(program: Program) -> Relaxed:
    first = None
    for _ in range(MOST_RELAXATIONS):
        units = natural_units(program)
        builder = recession(program, level=True)
        builder.objective = _tightness(program, units)
        direction, none_exists = best_direction(builder, program, units)
        if direction is None:
            return Relaxed(program, first, none_exists)
        ray = PrimalPoint(recession(program, level=True).finish(), direction)
        program, first = _along(program, ray, units), direction if first is None else first
    return Relaxed(program, first, False)


def dual_optimum(relaxed: Relaxed, tol: float) -> Bracket | None:
    """Bounds on the relaxed program's optimum, or None if it is unbounded.

    Its faces are known to half the digits, so a faint slope or a point far out may be an artefact of that.
    """
    program, undecided = relaxed.program, Bracket(relaxed.program, tol)
    if (direction := improving_ray(program, undecided.data_units)) is not None:
        ray = PrimalPoint(recession(program, level=False).finish(), direction)
        return None if ray.value < -PLAIN_SLOPE * (program.cost_size @ ray.sizes) else undecided
    bracket = optimise(program, tol).bracket
    return undecided if bracket.point is None or bracket.is_far_out(bracket.point) else bracket


def _tightness(program: Program, units: Units) -> Affine:
    """Negative if a direction gives some row slack, or runs along the side of a norm's cone."""
    weights = np.zeros(program.height)
    for r in program.constraints:
        if isinstance(r.cone, Nonpositive | NegativeSemidefinite):
            scale = units.rows[r.rows]
            weights[r.rows] = (r.cone.inward(scale) > 0) / scale
    has_norm = any(isinstance(term.rule, Norm) and program.cost[term.outputs].any() for term in program.terms)
    cost = has_norm * program.cost / units.objective
    for r in program.constraints:
        cost += r.arguments.adjoint(weights[r.rows], program.width)
    for term in program.terms:
        if isinstance(term.rule, Norm):
            cost[term.outputs] = 0
        elif term.rule.recession().side == -1:
            cost += term.arguments.adjoint(1 / units.rows[term.rows], program.width)
    return Affine.dot(cost)


def _along(program: Program, ray: PrimalPoint, units: Units) -> Program:
    rates = np.where(
        np.abs(ray.rows[: program.height]) > NONZERO * units.rows, ray.rows[: program.height], 0.0
    )
    builder = ProgramBuilder(program)
    for term in program.terms:
        rule, d = term.rule, term.of(rates)
        moving = np.asarray(d.any(axis=1)) & rule.curved & (term.width == 1 or rule.degree == 1)
        slopes = rule.gradient(d if rule.degree == 1 else np.sign(d) * 1e300)
        slopes = np.where(
            np.abs(slopes) * term.of(units.rows) > 1e-30 * units.columns[term.outputs, None], slopes, 0
        )
        steep = ((d == 0) & (np.array(rule.edges(term.width)) == Edge.STEEP)).any(axis=1)
        _linearise(builder, term, moving, slopes, np.where(steep, np.inf, rule.conjugate(slopes)))
    for r in program.constraints:
        if isinstance(r.cone, NegativeSemidefinite):
            builder.compress(r, split_spectrum(-rates[r.rows], units.rows[r.rows], NONZERO)[1])
        else:
            builder.keep_rows(r, rates[r.rows] >= 0)
    return builder.finish()


def _linearise(builder: ProgramBuilder, term: Term, chosen: Array, slopes: Array, conjugates: Array) -> None:
    """Put tangents in place of the chosen rows. Where no tangent has the slope, the output is left free."""
    builder.keep(term, ~chosen)
    if (dual := chosen & np.isfinite(conjugates)).any():
        arguments = term.arguments.take(np.flatnonzero(np.repeat(dual, term.width)))
        builder.terms.append(Term(Linear(slopes[dual], conjugates[dual]), arguments, term.outputs[dual]))


def first_order_optimum(point: PrimalPoint) -> Bracket:
    """The program with each curve replaced by its tangent at an optimum, near that optimum.

    It has the same KKT conditions there, so multipliers exist only if it too has its optimum there.
    """
    program = point.program
    builder, units = ProgramBuilder(program), natural_units(program, point.sizes)
    for term in program.terms:
        rule, a = term.rule, term.of(point.rows)
        apex = (np.abs(a) <= NONZERO * term.of(units.rows)).all(axis=1) & (not rule.smooth)
        state = rule.gradient(np.where(np.abs(a) > 1e-13 * term.of(units.rows), a, 0.0))
        _linearise(builder, term, ~apex & rule.curved, rule.slope(state), rule.conjugate(state))
    for r in program.constraints:
        if isinstance(r.cone, NegativeSemidefinite):
            builder.compress(r, split_spectrum(-point.rows[r.rows], units.rows[r.rows], NONZERO)[1])
        else:
            builder.keep_rows(r, np.ones(r.arguments.size, bool))
    builder.box(np.flatnonzero(~program.is_output), point.z, units.columns)
    return optimise(builder.finish(), 1e-7).bracket
