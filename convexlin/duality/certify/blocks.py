"""The blocks of variables that are independent at the optimum, in each of which the value must be right."""

from __future__ import annotations

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import LOST
from convexlin.duality.program.affine import Array, finite_part
from convexlin.duality.program.coupling import all_meet_in_a_row, joined_blocks
from convexlin.duality.program.program import Program


def independent_blocks(
    original: Program, point: PrimalPoint | None, dual: DualPoint | None
) -> tuple[Array, bool]:
    """Each variable's block, where a constraint that is slack or has no price joins none; and whether the
    dual point bounds each block by itself, as it does unless it has a multiplier on such a link."""
    if point is None or dual is None or not dual.program.variables.any():
        return np.zeros(1, int), True
    program, weighted = dual.program, dual.multiplier_sizes > 0
    point = point if point.program is program else PrimalPoint(program, point.z)
    binding = weighted & program.is_constrained
    for r in program.constraints:
        slackness = dual.multipliers[r.rows] * point.rows[r.rows]
        terms = dual.multiplier_sizes[r.rows] * point.magnitudes[r.rows]
        whole = isinstance(r.cone, NegativeSemidefinite)
        binding[r.rows] &= (
            abs(slackness.sum()) <= LOST * terms.sum() if whole else np.abs(slackness) <= LOST * terms
        )
    if all_meet_in_a_row(program, program.with_arguments(binding)):
        return np.zeros(1, int), True
    if program.coupling.blocks(program.with_arguments(np.zeros_like(binding))).any():
        binding &= _shares(dual) >= LOST  # search may end far along an optimal ray, on a loose bound
    if not program.coupling.blocks(program.with_arguments(binding)).any():
        return np.zeros(1, int), True
    binding = program.with_arguments(binding | _epigraph_rows(program, weighted & program.is_constrained))
    blocks = program.coupling.blocks(binding)
    linked = program.coupling.blocks(binding | weighted)
    if program is not original:  # a relaxation may have dropped arguments of the objective's functions
        own = original.coupling.blocks(original.with_arguments(np.zeros(original.height, bool)))
        blocks, linked = joined_blocks(blocks, own), joined_blocks(linked, own)
    return blocks, linked.max() == blocks.max()


def _shares(dual: DualPoint) -> Array:
    """Each constraint's part in the equations of stationarity, summed over its columns."""
    program, sizes = dual.program, dual.multiplier_sizes
    units = finite_part(1 / dual.residual_sizes)
    for term in program.terms:
        if program.nested[term.outputs].any():
            own = sizes[term.rows] * term.arguments.apply(units, magnitude=True)
            units[term.outputs] = finite_part(
                own.reshape(-1, term.width).sum(axis=1) / dual.weights[term.outputs]
            )
    shares = np.zeros(program.height)
    for r in program.constraints:
        own = sizes[r.rows] * r.arguments.apply(units, magnitude=True)
        shares[r.rows] = own.sum() if isinstance(r.cone, NegativeSemidefinite) else own
    return shares


def _epigraph_rows(program: Program, among: Array) -> Array:
    """The rows that alone hold a variable with a cost. They bind at every optimum, whatever their slack."""
    rows, columns, values = program.entries_in(among)
    totals = program.adjoint(np.ones(program.height), magnitude=True)
    alone = (np.abs(values) == totals[columns]) & ((program.cost != 0) & ~program.is_output)[columns]
    return np.bincount(rows[alone & (values != 0)], minlength=program.height) > 0
