"""Iterative refinement (Gleixner, Steffy and Wolter, 2016): solve for the move from the best answer so far.

What hid the last digits drops out of that problem: offsets, huge costs, and the sizes of independent blocks.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from convexlin.duality.atoms.cones import Nonpositive
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import rounding
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.program import ConeConstraint, Program
from convexlin.duality.search.absorb import absorb
from convexlin.duality.search.refinement import GapRefinement

ROUNDS = 3
HEAVY = 1e4  # times the objective's lightest term: a tight row with such a multiplier stays tight


def refine_iteratively(own: GapRefinement) -> None:
    """While each round halves the gap of some block."""
    for _ in range(ROUNDS):
        if own.done or (pair := own.best_pair) is None or not np.isfinite(pair[0].z).all():
            break
        before = own.widest_gap
        _correct(own, pair[0], absorb(pair[1], pair[0].z))
        if not own.widest_gap < before / 2:
            break
    own.sharpen()


def _correct(own: GapRefinement, point: PrimalPoint, dual: DualPoint) -> None:
    program, weights, prices = own.program, _block_weights(own), _heavy_prices(own, point, dual)
    by_column, by_row = weights[program.coupling.columns], weights[program.coupling.rows]
    centre, scales = np.where(program.is_output, 0.0, point.z), np.where(program.is_constrained, by_row, 1.0)
    inner = GapRefinement(_recentred(point, prices, by_column), own.tol)
    state = np.append(scales * (dual.state - prices), 0 * prices[prices != 0])
    inner.start(PrimalPoint(inner.program, 0 * centre), DualPoint(inner.program, state))
    inner.insist()
    if (found := inner.best_pair) is None:
        return
    own.solver, own.iterations = inner.solver or own.solver, own.iterations + inner.iterations
    state, of_reverses = np.split(found[1].state, [program.height])
    state = state - np.bincount(np.flatnonzero(prices), of_reverses, program.height)
    own.start(
        PrimalPoint(program, centre + np.where(by_column > 0, found[0].z, 0.0)),
        DualPoint(program, np.where(by_row > 0, state / scales + prices, dual.state)),
        thorough=True,
    )
    if not own.done:
        own.polish_to_boundary()


def _block_weights(own: GapRefinement) -> Array:
    """By variable: a power of two that brings its block to unit size, or zero if its gap is closed."""
    program, bracket = own.program, own.bracket
    if np.isfinite(own.gap):
        blocks, bounds = bracket.blocks, bracket.bounds
        sizes = np.maximum(bracket.scale, np.abs(bounds.upper))[:-1]
        wanted = (bounds.upper - bounds.lower > bracket.allowance(own.tol))[:-1]
    else:
        blocks = program.coupling.blocks(np.ones(program.height, bool))
        sizes = np.bincount(blocks[program.coupling.columns], np.abs(program.cost) * own.data_units.columns)
        wanted = np.ones(len(sizes), bool)
    if len(sizes) == 1 or not wanted.any():
        return np.ones(program.coupling.count)
    return (wanted * np.exp2(-np.round(np.log2(np.where(sizes > 0, sizes, 1.0)))))[blocks]


def _heavy_prices(own: GapRefinement, point: PrimalPoint, dual: DualPoint) -> Array:
    """The multipliers of the tight affine rows that dwarf the rest of the objective; elsewhere zero."""
    program, units = own.program, own.units(point)
    affine = program.apply(1.0 * program.is_output, magnitude=True) == 0
    lightest = np.min(np.abs(program.cost) * units.columns, where=program.cost != 0, initial=np.inf)
    heavy = (np.abs(dual.multipliers) * units.rows > HEAVY * lightest) & (
        np.abs(point.rows) <= 1e-6 * units.rows
    )
    return np.where(heavy & affine & program.is_constrained & ~program.curved, dual.multipliers, 0.0)


def _recentred(point: PrimalPoint, prices: Array, weights: Array) -> Program:
    """The program in the move from the point, with its costs weighted.

    Rows with `prices` are held tight, by their reverses at the end, and are added to the objective.
    """
    program = point.program
    centre = np.where(program.is_output, 0.0, point.z)

    def moved(arguments: Affine) -> Affine:
        offset = arguments(centre)
        offset[np.abs(offset) <= rounding(program.width) * arguments.magnitude(np.abs(centre))] = 0
        return replace(arguments, offset=offset, offset_size=np.abs(offset))

    terms = [replace(term, arguments=moved(term.arguments)) for term in program.terms]
    constraints = [replace(r, arguments=moved(r.arguments)) for r in program.constraints]
    if prices.any():
        held = [r.arguments.take(np.flatnonzero(prices[r.rows])) for r in constraints]
        constraints.append(ConeConstraint(Nonpositive(), -Affine.stack(held)))
    cost = program.cost + program.adjoint(prices)
    cost[np.abs(cost) <= rounding(program.height) * program.cost_size] = 0
    return Program(program.width, Affine.dot(cost * weights), terms, constraints, program.variables)
