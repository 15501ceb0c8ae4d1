"""Directions along which every point stays feasible: they can show that the optimum is unbounded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from convexlin.duality.atoms.piecewise import Kink
from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.primal import PrimalPoint, rounding
from convexlin.duality.certify.units import Units
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import ProgramBuilder, only
from convexlin.duality.program.program import Program, Term
from convexlin.duality.search.conic import Attempt, propose
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.settling import optimise

CLEAR = 1e-11  # a slope above this share of its terms is no rounding error


def recession(program: Program, *, level: bool) -> ProgramBuilder:
    """The program as seen from infinity. With `level`, the objective must not rise along a direction."""
    builder = ProgramBuilder(program)
    builder.objective = program.objective.linear_part()
    for r in program.constraints:
        builder.constraints.append(replace(r, arguments=r.arguments.linear_part(), steep=False, edge_of=None))
    for term, signs in zip(program.terms, program.signs, strict=True):
        rule, side, pinned = term.rule.recession()
        arguments = only(
            term.arguments.linear_part(), np.repeat(program.needed[term.outputs], term.width), 0.0
        )
        builder.terms.append(Term(rule, arguments, term.outputs))
        if side == -1:
            builder.require_nonpositive(arguments)
        elif side == 0 and pinned is not None and signs is None:
            builder.pin(arguments.premultiplied(pinned), None)
        elif side == 0:
            builder.pin(arguments, signs)
    if level:
        builder.require_nonpositive(builder.objective)
    return builder


class Sought(NamedTuple):
    direction: Array | None
    none_exists: bool = False


def best_direction(builder: ProgramBuilder, program: Program, units: Units) -> Sought:
    """A direction of natural size on which the draft's objective is negative."""
    columns = np.flatnonzero(~program.is_output)
    builder.box(columns, np.zeros(program.width), units.columns)
    first = Bracket(builder.finish(), 0.0)
    pair = propose(first.program, first.data_units, Attempt())
    rough = pair[0] if pair else None
    if rough is None or not rough.value < -CLEAR * first.data_units.objective:
        return Sought(None, none_exists=rough is not None)
    # A homogeneous row is met exactly only by exact zeros, so a small price on length removes idle entries.
    lengths, price = builder.columns(len(columns)), -rough.value / (10 * len(columns))
    builder.terms.append(Term(Kink(-1.0, 1.0), Affine.pick(columns, 1 / units.columns[columns]), lengths))
    builder.objective += Affine.pick(lengths).scaled(price).summed(np.zeros(len(columns), int), 1)
    priced = builder.finish()
    for near in chain(_solutions(priced), [np.pad(rough.z, (0, len(lengths)))]):
        for blur in (0.0, CLEAR, 1e-7, 1e-4):
            z = near[: priced.width] / 1.01  # clear of the box, which is no part of the question
            z[columns] *= np.abs(z[columns]) > blur * units.columns[columns]
            if stays_inside(ray := PrimalPoint(priced, z)) and ray.value < rough.value / 2:
                return Sought(z[: program.width])
    return Sought(None, none_exists=rough.value > -1e-6 * first.data_units.objective)


def _solutions(program: Program) -> Iterator[Array]:
    """A plain solve is usually enough; facial reduction is the fallback."""
    plain = GapRefinement(program, 1e-3)
    plain.solve()
    if plain.best_pair is not None:
        yield plain.best_pair[0].z
    if (reduced := optimise(program, 1e-3, attempts=1).best_pair) is not None:
        yield reduced[0].z


def stays_inside(ray: PrimalPoint) -> bool:
    """A direction is found in a larger program, whose rounding is a little coarser."""
    return bool(np.isfinite(ray.z).all() and (ray.own_excess <= 4 * rounding(ray.program.width)).all())


def improving_ray(program: Program, units: Units | None, candidates: Iterable[Array] = ()) -> Array | None:
    """A feasible direction along which the objective falls at a steady rate. Without `units`, a candidate."""
    cone = recession(program, level=False).finish()

    def improves(direction: Array | None) -> bool:
        if direction is None or not stays_inside(ray := PrimalPoint(cone, direction)):
            return False
        return bool(ray.value < -CLEAR * (cone.cost_size @ ray.sizes))

    found = next(filter(improves, candidates), None)
    if found is not None or units is None:
        return found
    found = best_direction(recession(program, level=False), program, units).direction
    return found if improves(found) else None
