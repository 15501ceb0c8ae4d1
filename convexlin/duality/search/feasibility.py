"""Phase one: how far must the restrictions be loosened for a point to exist?"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from convexlin.duality.check.point import Point
from convexlin.duality.check.tangent import Tangent
from convexlin.duality.check.units import Units, natural_units
from convexlin.duality.model.affine import Affine, Array
from convexlin.duality.model.program import Program, Restriction
from convexlin.duality.model.rules.cones import Zero
from convexlin.duality.model.rules.polyhedral import Flat
from convexlin.duality.search.closing import Closing
from convexlin.duality.search.surgery import Draft

TOUCHING = 1e-11  # a violation this small is worth trying to remove
CONVINCING = 32  # a bound this many times its rounding error is not zero
DEEPEST = 1e-2  # phase one stops this far inside


def without_objective(program: Program) -> Program:
    return program.with_objective(Affine.constant(np.zeros(1)))


def phase_one(program: Program, units: Units, loosened: Array) -> Program:
    """min s with each `loosened` row relaxed by s of its units. Columns and rows keep their places."""
    draft = Draft(program)
    shift = draft.columns(1)
    draft.objective = Affine.pick(shift)
    needed = without_objective(program).needed
    for term in program.terms:
        if not needed[term.outputs].any():
            term = replace(term, rule=Flat())
        elif any(edges := term.rule.edges(term.width)):
            # A solver keeps to a rule's domain unasked, so that is loosened too, by more than its own row.
            falling = (term.rule.gradient(np.ones_like(term.of(units.rows))) < 0) & np.array(edges, bool)
            room = Affine.pick(
                np.repeat(shift, term.arguments.size), 2 * falling.ravel() * units.rows[term.rows]
            )
            term = replace(term, arguments=term.arguments + room)
        draft.terms.append(term)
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
    return ray.bound(near) > CONVINCING * ray.noise(near)


def farkas_ray(closing: Closing) -> Tangent | None:
    """A certificate of infeasibility. Where there is none, `closing` is offered a feasible point."""
    program, bare = closing.program, without_objective(closing.program)

    def certificate(search: Closing) -> Tangent | None:
        if (tangent := search.bracket.tangent) is None or (pair := search.best_pair) is None:
            return None
        ray = Tangent(bare, tangent.state[: program.height])
        # A slope that phase one let pass is let pass here.
        ray.unbalanced = ray.unbalanced & (tangent.slope[: program.width] != ray.slope)
        return ray if proves_infeasible(ray, Point(bare, pair[0].z[: program.width])) else None

    def decided(search: Closing) -> bool:
        return search.bracket.upper <= TOUCHING or certificate(search) is not None

    loosened = phase_one(program, natural_units(bare), np.ones(program.height, bool))
    search = Closing(loosened, 1e-3, decided)
    search.solve()
    search.persist(2)
    if (ray := certificate(search)) is None and (pair := search.best_pair) is not None:
        closing.restore(Point(program, pair[0].z[: program.width]))
    return ray
