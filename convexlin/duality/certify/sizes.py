"""How large each column counts as, where a tolerance cannot take its size from a value that is near zero."""

from __future__ import annotations

import numpy as np

from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import REACH
from convexlin.duality.program.affine import Array, finite_part


def variable_scales(point: PrimalPoint, sizes: Array | None = None) -> Array:
    """For each column, its variable's largest entry, or the size at which it matters beside the constants.

    That is at most 1, the user's own unit, so no far-away bound can raise it.
    """
    program, sizes = point.program, point.sizes if sizes is None else sizes
    scales = np.zeros(program.variables.max(initial=0) + 1)
    own = np.where(program.is_output, 0.0, np.maximum(sizes, program.beside_constants))
    np.maximum.at(scales, program.variables, own)
    scales = np.fmin(scales, 1.0)[program.variables]
    for hidden in program.hidden_columns:  # these are no larger than the arguments that they stand for
        scales = with_outputs(point, scales) if program.uses_outputs(hidden) else scales
        limits = hidden.rule.sizes(hidden.arguments.magnitude(scales))
        scales[hidden.columns] = np.minimum(scales[hidden.columns], limits)
    return with_outputs(point, scales)


def with_outputs(point: PrimalPoint, sizes: Array) -> Array:
    """The sizes, with each output as large as its function would be if nothing cancelled in its argument."""
    sizes = np.where(point.program.is_output, point.sizes, sizes)
    for term in point.program.terms:
        if term.rule.vanishes:
            terms = term.arguments.magnitude(sizes).reshape(len(term.outputs), -1)
            sizes[term.outputs] = finite_part(size := term.rule.size(terms)) + (size == np.inf)
        elif np.any(most := term.rule.cancelled_in_value(a := term.of(point.rows))):
            # Only what the variables contribute: log(1 + u) is as small as u is.
            moving = term.arguments.apply(_without_constants(point, sizes), magnitude=True).reshape(a.shape)
            changes = finite_part(np.abs(term.rule.gradient(a)) * moving).sum(axis=1)
            sizes[term.outputs] = np.maximum(sizes[term.outputs], np.fmin(changes, most))
    return sizes


def _without_constants(point: PrimalPoint, sizes: Array) -> Array:
    """The sizes, with each hidden column no larger than the variable part of what it stands for."""
    sizes = sizes.copy()
    for hidden in point.program.hidden_columns:
        limits = hidden.rule.sizes(hidden.arguments.apply(sizes, magnitude=True))
        sizes[hidden.columns] = np.minimum(sizes[hidden.columns], limits)
    return sizes


def sizes_within_reach(point: PrimalPoint, blocks: Array) -> Array:
    """|z|, but no more than the problem's constants account for, so that a point far out buys no pass.

    A constant counts if it draws the point away from the origin: a bound that the origin meets does not.
    It accounts for the columns of a row in which it rivals their terms, and those for the columns that they
    rival in turn. The rest shrink, block by block, until a constant would rival them.
    """
    program, reach = point.program, REACH**0.5  # terms may be squares
    drawing = program.with_arguments(PrimalPoint(program, np.zeros(program.width)).own_excess > 0)
    terms = program.apply(point.sizes, magnitude=True) + program.offset_size
    constants, accounted = program.offset_size * drawing, np.zeros(program.width, bool)
    while True:
        given = constants + program.apply(point.sizes * accounted, magnitude=True)
        shares = reach * finite_part(given / terms)
        rivalled = shares >= 1
        for term in program.terms:
            rivalled[term.rows] |= np.repeat(accounted[term.outputs], term.width)
        found = program.adjoint(1.0 * rivalled, magnitude=True) > 0
        if (found <= accounted).all():
            break
        accounted |= found
    factors, coupling = np.zeros(len(blocks)), program.coupling
    np.maximum.at(factors, blocks.take(coupling.rows[~rivalled], mode="clip"), shares[~rivalled])
    factors = factors[blocks.take(coupling.columns, mode="clip")]
    # Where no constant is met, the user's unit stands in for one.
    shrunk = np.where(factors > 0, factors * point.sizes, np.minimum(point.sizes, reach))
    return np.where(accounted, point.sizes, shrunk)
