"""Phase one: how far must the restrictions be loosened for a point to exist?"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from convexlin.duality.check.point import EPSILON, Point, rounding
from convexlin.duality.check.tangent import Tangent
from convexlin.duality.check.units import Units
from convexlin.duality.model.affine import Affine, Array
from convexlin.duality.model.program import Program, Restriction
from convexlin.duality.model.rules.cones import Zero
from convexlin.duality.model.rules.polyhedral import Flat
from convexlin.duality.search.closing import Closing
from convexlin.duality.search.surgery import Draft

DEEPEST = 1e-2  # phase one stops this far inside


def without_objective(program: Program) -> Program:
    return program.with_objective(Affine.constant(np.zeros(1)))


def phase_one(program: Program, units: Units, loosened: Array) -> Program:
    """min s with each `loosened` row relaxed by s of its units. s is the first new column; rows keep their places."""
    draft = Draft(program)
    shift = draft.columns(1)
    draft.objective = Affine.pick(shift)
    needed = np.zeros(program.width)
    for block in [*program.restrictions, *program.terms[::-1]]:
        if isinstance(block, Restriction) or needed[block.outputs].any():
            needed += block.arguments.adjoint(np.ones(block.arguments.size), program.width, magnitude=True)
    draft.terms = [
        term if needed[term.outputs].any() else replace(term, rule=Flat()) for term in program.terms
    ]
    errors = [np.zeros(0, int)]
    for r in program.restrictions:
        size, arguments = r.arguments.size, r.arguments
        if loosened[r.rows].any():
            if isinstance(r.cone, Zero):
                errors.append(draft.columns(size))
            columns = errors[-1] if isinstance(r.cone, Zero) else np.repeat(shift, size)
            arguments = arguments - Affine.pick(columns, r.cone.inward(units.rows[r.rows]) * loosened[r.rows])
        draft.restrictions.append(Restriction(r.cone, arguments))
    error = Affine.pick(np.concatenate(errors))
    floor = Affine.constant(np.array([-DEEPEST]))
    draft.require_nonpositive(
        Affine.stack([error, -error, floor]) - Affine.pick(np.repeat(shift, 2 * error.size + 1))
    )
    return draft.finish()


def proves_infeasible(ray: Tangent, near: Point) -> bool:
    """A tangent of the program without its objective: a positive bound on zero is a contradiction."""
    return ray.bound(near) > ray.noise(near) * rounding(ray.program.height) / EPSILON


def farkas_ray(closing: Closing) -> Tangent | None:
    """A certificate of infeasibility. Where there is none, `closing` is offered a feasible point."""
    program, bare = closing.program, without_objective(closing.program)
    found: list[Tangent] = []

    def decided(search: Closing) -> bool:
        if (point := search.bracket.point or (search.latest and search.latest[0])) is None:
            return False
        near = Point(program, point.z[: program.width])
        closing.bracket.offer_point(near)
        if (tangent := search.bracket.tangent) is not None:
            ray = Tangent(bare, tangent.state[: program.height])
            if proves_infeasible(ray, near):
                found.append(ray)
        if not found and point.value <= 1e-9 and closing.bracket.point is None:
            closing.restore(near)
        return bool(found) or closing.bracket.point is not None

    search = Closing(
        phase_one(program, closing.bracket.data_units, np.ones(program.height, bool)), -1.0, decided
    )
    search.solve()
    search.persist(2)
    return found[-1] if found else None
