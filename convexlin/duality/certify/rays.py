"""Directions of recession: along one, every feasible point stays feasible (Rockafellar, section 8)."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive, Zero, square
from convexlin.duality.atoms.function import Edge
from convexlin.duality.certify import rational
from convexlin.duality.certify.certificates import remembered
from convexlin.duality.certify.faces import tangent_row
from convexlin.duality.certify.perturbation import unseen_directions
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import CLEAR, LOST, WIDENING, rounding
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import ProgramBuilder, only
from convexlin.duality.program.program import ConeConstraint, Program, Term


class Descent(NamedTuple):
    """From every feasible point the objective can be lowered for ever, so that no point is optimal."""

    without_limit: bool
    along_the_ray: bool  # or else only once a variable that bounds the falling term is lowered with it


def recession(program: Program) -> ProgramBuilder:
    """The program with each function replaced by its slope at infinity. Its rows keep their places."""
    builder = ProgramBuilder(program)
    builder.objective = program.objective.linear_part()
    for r in program.constraints:  # a direction may run along the edge of a domain
        builder.constraints.append(ConeConstraint(r.cone, r.arguments.linear_part()))
    for term, signs in zip(program.terms, program.signs, strict=True):
        rule, side, pinned = term.rule.recession()
        arguments = only(term.arguments.linear_part(), np.repeat(program.needed[term.outputs], term.width))
        builder.terms.append(Term(rule, arguments, term.outputs))
        if side == -1:
            builder.require_nonpositive(arguments)
        elif side == 0 and pinned is not None and signs is None:
            builder.require_zero(arguments.rowwise(pinned, len(term.outputs)))
        elif side == 0:
            builder.pin(arguments, signs)
    return builder


def descent(program: Program, direction: Array) -> Descent | None:
    """What a direction shows: the objective falls along it steadily, or is level while a term still bends."""
    builder = recession(program)
    ray = PrimalPoint(builder.finish(domains=False), direction)
    if not (ray.feasible or _is_feasible_unseen(program, ray)):
        return None
    share = rounding(program.width)
    doubt = ray.rounding.sum() * share / WIDENING
    if ray.value < -CLEAR * doubt:
        # The fall must not come from a term that the rows have lost in rounding.
        builder.require_nonpositive(builder.objective - Affine.constant(np.array([ray.value])))
        lost = PrimalPoint(builder.finish(domains=False), direction)
        return Descent(True, True) if lost.feasible or not ray.feasible or lost.program.curved[-1] else None
    # A light cost or term that rises must not hide in the rounding of heavy ones.
    rises = (program.cost * ray.z)[~program.is_output & (ray.sizes > share * ray.sizes.max())]
    if ray.value > doubt or ((rises > 0) & (rises <= CLEAR * doubt)).any():
        return None
    weights, found = effective_costs(program), []
    for term in program.terms:
        rates, errors = term.of(ray.rows), share * term.of(ray.magnitudes).max(axis=1)
        costs = program.cost[term.outputs]
        if CLEAR * costs @ errors < costs @ ray.z[term.outputs] < CLEAR * doubt:
            return None
        if term.rule.decays:
            moves = np.abs(rates[:, 0]) if term.width == 1 else np.ptp(rates, axis=1)
            # Each other row may have lent it its own rounding.
            bends = (moves > CLEAR * np.sqrt(program.height) * errors) & (weights[term.outputs] > 0)
            if (bends & (weights[term.outputs] * moves <= CLEAR * doubt)).any():
                return None  # a linear cost may cancel most of its rise, and the rest be lost
            if bends.any():
                endless = term.width == 1 and np.isinf(term.rule.conjugate(np.zeros((1, 1)))[0])
                found.append(Descent(bool(endless), bool((costs[bends] > 0).any())))
    return max(found, default=None)


def _is_feasible_unseen(program: Program, ray: PrimalPoint) -> bool:
    """A semidefinite variable may move on the boundary of its cone, in directions that no other row sees."""
    cone, kept = ray.program, []
    for r in cone.constraints:
        if isinstance(r.cone, NegativeSemidefinite):
            basis, move = unseen_directions(cone, r, np.zeros(program.width)), square(ray.rows[r.rows])
            rest = move - basis @ np.linalg.lstsq(basis, move)[0]
            if np.abs(rest).max() <= LOST * np.abs(move).max():
                continue
        kept.append(r)
    return ray.nearly_feasible and PrimalPoint(cone.with_constraints(kept), ray.z).feasible


def effective_costs(program: Program) -> Array:
    """The cost of each output: its own, and that of any variable that serves only to bound it."""
    costs = program.cost.copy()
    if program.nested.any():
        every = np.ones(program.height, bool)
        counts = sum(b.arguments.column_counts(every[b.rows], program.width) for b in program.blocks)
        if not costs[(counts == 1) & ~program.is_output].any():  # which spares spelling out the data
            return costs
        rows, columns, values = program.entries
        lone = (np.bincount(columns, minlength=program.width)[columns] == 1) & ~program.is_output[columns]
        prices = np.zeros(program.height)
        np.maximum.at(prices, rows[lone], -program.cost[columns[lone]] / values[lone])
        for r in program.constraints:
            if isinstance(r.cone, Nonpositive):
                costs += r.arguments.adjoint(prices[r.rows], program.width)
    return costs


class Relaxation(NamedTuple):
    program: Program | None  # with the same dual; None if that is infeasible, the direction being improving


@remembered(lambda direction: [direction])
def relaxation(program: Program, direction: Array) -> Relaxation | None:
    """One step of facial reduction of the dual, checked in rational arithmetic.

    Along a direction in which the objective is level, a row that gains slack can have no multiplier, and a
    function can have only its slope at infinity. Dropping the one and linearising the other keeps the dual.
    """
    if not (
        rational.is_rational(direction, program.width) and rational.is_short(direction[~program.is_output])
    ):
        return None
    cone, d, rates = recession(program).finish(domains=False), direction.copy(), []
    for term in cone.terms:
        rates.append(a := rational.apply(term.arguments, d).reshape(len(term.outputs), -1))
        values = [term.rule.subset([i]).rational_bound(row) for i, row in enumerate(a)]
        if any(value is None for value in values):
            return None
        d[term.outputs] = values
    # The program's coefficients are rounded products of the user's, so a faint rate may be no rate at all.
    near = PrimalPoint(cone, (direction / (max(np.abs(direction), default=0) or 1)).astype(float))
    errors = CLEAR * rounding(cone.width) * near.magnitudes * float(max(np.abs(direction), default=0))
    builder, domains = ProgramBuilder(program), list[ConeConstraint]()
    for position, r in enumerate(cone.constraints):
        a, error = rational.apply(-r.arguments, d), errors[r.rows]
        own = program.constraints[position] if position < len(program.constraints) else None
        if isinstance(r.cone, NegativeSemidefinite):
            pivots, side = rational.semidefinite_pivots(square(a)), len(square(a))
            if pivots is None or any(row[k] <= square(error)[k, k] for k, row in pivots.items()):
                return None
            assert own is not None
            basis = rational.null_space(pivots, side)
            builder.require_semidefinite(
                rational.combined(own.arguments, rational.bilinear(side, basis, basis))
            )
        elif a.any() if isinstance(r.cone, Zero) else (a < 0).any():
            return None
        elif own is not None and (tight := own.arguments.take(np.flatnonzero(a <= error))).size:
            (builder.constraints if own.edge_of is None else domains).append(ConeConstraint(own.cone, tight))
    slope = rational.apply(cone.objective, d)[0]
    if slope:
        return Relaxation(None) if slope < 0 and near.value < -CLEAR * near.rounding.sum() else None
    needed = program.with_constraints([*builder.constraints, *domains]).needed
    for term, limit, a in zip(program.terms, cone.terms, rates, strict=True):
        kept, steep = needed[term.outputs], np.array(term.rule.edges(term.width)) == Edge.STEEP
        moving = (np.abs(a) > term.of(errors)).any(axis=1) & (term.rule.recession().side != 0)
        for i in np.flatnonzero(kept & moving & term.rule.curved).tolist():
            if (steep & (a[i] == 0)).any():  # no slope touches there, so the function can have no weight
                kept[i] = False
            elif (slopes := limit.rule.subset([i]).unique_slope(a[i])) is not None:
                kept[i], conjugate = False, term.rule.subset([i]).conjugate(slopes[None].astype(float))[0]
                if np.isfinite(conjugate):
                    builder.require_nonpositive(tangent_row(term, i, slopes, Fraction(conjugate)))
        builder.keep(term, kept, domain=a <= term.of(errors))
    return Relaxation(builder.finish())
