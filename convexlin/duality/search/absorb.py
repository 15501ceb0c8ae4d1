"""Cancel a variable's slope in a row that holds that variable alone: a bound, or a penalty such as ½w²."""

from __future__ import annotations

import numpy as np

from convexlin.duality.check.tangent import Tangent
from convexlin.duality.model.affine import Array
from convexlin.duality.model.program import Restriction, Term
from convexlin.duality.model.rules.cones import Nonpositive
from convexlin.duality.model.rules.polyhedral import Kink


def absorb(tangent: Tangent, z: Array) -> Tangent:
    """This costs no factorisation, and often leaves nothing for one to do. Cheap rows are used first."""
    program = tangent.program
    if not tangent.unbalanced.any():
        return tangent
    slope, push = np.where(tangent.unbalanced, tangent.slope, 0.0), np.zeros(program.height)

    def take(block: Term | Restriction, low: Array | float, high: Array | float) -> None:
        """Push the block's lone rows, each by no less than `low` and no more than `high`."""
        rows, columns, values = block.arguments.singletons
        low, high = (np.broadcast_to(limit, block.arguments.size)[rows] for limit in (low, high))
        able = np.where(-slope[columns] * values > 0, high > 0, low < 0)
        sharing = np.bincount(columns, able, program.width)[columns]
        change = np.clip(np.where(able, -slope[columns] / values / sharing, 0.0), low, high)
        push[block.rows.start + rows] += change
        left = slope + np.bincount(columns, change * values, program.width)
        slope[:] = np.where(np.abs(left) <= 1e-15 * np.abs(slope), 0.0, left)

    inequalities = [r for r in program.restrictions if isinstance(r.cone, Nonpositive) and not r.steep]
    for r in inequalities:
        take(r, -tangent.pulls[r.rows], 0.0)
    for r in inequalities:
        rows, columns, values = r.arguments.singletons
        tight = np.zeros(r.arguments.size, bool)
        tight[rows] = values * z[columns] + r.arguments.offset[rows] >= 0
        take(r, 0.0, np.where(tight, np.inf, 0.0))
    for term in program.terms:
        if isinstance(term.rule, Kink):
            weight, pulls = tangent.weights[term.outputs], tangent.pulls[term.rows]
            at_kink = term.arguments(z) == 0
            take(
                term, at_kink * (weight * term.rule.low - pulls), at_kink * (weight * term.rule.high - pulls)
            )
    for term in program.terms:
        if term.rule.absorbs:
            room = np.where(tangent.weights[term.outputs] > 0, np.inf, 0.0)
            take(term, -room, room)
    for r in program.restrictions:
        if not r.steep:
            take(r, 0.0 if r in inequalities else -np.inf, np.inf)
    for term in program.terms:
        if isinstance(term.rule, Kink):
            weight, pulls = tangent.weights[term.outputs], (tangent.pulls + push)[term.rows]
            take(term, weight * term.rule.low - pulls, weight * term.rule.high - pulls)
    return Tangent(program, tangent.state, push) if push.any() else tangent
