"""Looking for directions along which every point stays feasible, and the objective falls."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np

from convexlin.duality.atoms.piecewise import Kink
from convexlin.duality.certify.perturbation import unseen_directions
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.rays import descent, recession
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import ProgramBuilder
from convexlin.duality.program.program import Program, Term
from convexlin.duality.search.conic import Attempt, propose
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.units import Units, natural_units

CURVE_POINTS = 4
FAINT = 1e-11  # a solver's value below this share of the objective's size is no evidence of a direction


def level_recession(program: Program) -> ProgramBuilder:
    """The directions along which the objective does not rise."""
    builder = recession(program)
    builder.require_nonpositive(builder.objective)
    return builder


def directions(builder: ProgramBuilder, units: Units, *, plain_first: bool = False) -> Iterator[Array]:
    """Approximations to a direction of natural size on which the builder's objective is negative."""
    program = builder.original
    columns = np.flatnonzero(~program.is_output)
    builder.box(columns, np.zeros(program.width), units.columns)
    boxed = builder.finish(domains=False)
    pair = propose(boxed, boxed_units := natural_units(boxed), Attempt())
    if pair is None or not (rough := pair[0]).value < -FAINT * boxed_units.objective:
        return
    if plain_first:
        yield rough.z[: program.width]
    # A homogeneous row is met exactly only by exact zeros, so a small price on length removes idle entries.
    lengths, price = builder.columns(len(columns)), -rough.value / (10 * len(columns))
    builder.terms.append(Term(Kink(-1.0, 1.0), Affine.pick(columns, 1 / units.columns[columns]), lengths))
    builder.objective += Affine.pick(lengths).scaled(price).summed(np.zeros(len(columns), int), 1)
    priced = GapRefinement(builder.finish(domains=False), 1e-3)
    priced.solve()
    for point in (
        priced.point,
        priced.boundary_point,
        priced.latest and priced.latest[0],
        *[rough] * (not plain_first),
    ):
        if point is not None and point.value < rough.value / 2:
            yield point.z[: program.width]


def first_descent(program: Program, candidates: Iterator[Array], units: Units) -> Array | None:
    """The first that the checker takes, as it is or with its faint entries at zero."""
    for candidate in candidates:
        size = np.abs(candidate / units.columns) * ~program.is_output
        for blur in (0.0, 1e-7, 1e-4):
            if descent(program, direction := np.where(size > blur * size.max(), candidate, 0.0)):
                return direction
    return None


def _unseen_rays(program: Program) -> Iterator[Array]:
    """For a semidefinite variable, the vvᵀ of least cost among the v that no other row sees."""
    for r in program.constraints:
        columns = r.matrix_variable
        if columns is not None and (basis := unseen_directions(program, r, np.zeros(program.width))).size:
            cost, direction = program.cost[columns] * (1 + np.eye(len(columns))), np.zeros(program.width)
            v = basis @ np.linalg.eigh(basis.T @ cost @ basis)[1][:, 0]
            direction[columns] = np.outer(v, v)
            yield direction


def improving_ray(program: Program, units: Units) -> Array | None:
    """In these units, and then in those where no cost dwarfs the others."""
    candidates = chain(_unseen_rays(program), directions(recession(program), units))
    if (ray := first_descent(program, candidates, units)) is not None:
        return ray
    capped = natural_units(program, np.zeros(program.width))
    same = np.array_equal(capped.columns, units.columns)
    return None if same else first_descent(program, directions(recession(program), capped), capped)


def witness_curve(refinement: GapRefinement, count: int = CURVE_POINTS) -> tuple[Array, ...]:
    """The best points within growing distances of the origin."""
    program, found = refinement.program, list[PrimalPoint]()
    for growth in 10.0 ** np.arange(9):
        builder = ProgramBuilder(program)
        builder.terms, builder.constraints = list(program.terms), list(program.constraints)
        builder.box(
            np.flatnonzero(~program.is_output),
            np.zeros(program.width),
            growth * np.maximum(refinement.data_units.columns, 1.0),
        )
        near = GapRefinement(builder.finish(domains=False), 1e-2)
        near.solve()
        if not near.done:
            near.solve_as_written()
        if near.point and not (
            found and near.bracket.upper >= found[-1].value - 2 * found[-1].rounding.sum()
        ):
            found.append(near.point)
        if len(found) == count:
            break
    return tuple(point.z for point in found)
