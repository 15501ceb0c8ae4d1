"""Phase one: how far must the restrictions be loosened for a point to exist?"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from convexlin.duality.atoms.cones import Zero
from convexlin.duality.atoms.piecewise import Flat
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.units import Units, natural_units
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import ProgramBuilder
from convexlin.duality.program.program import ConeConstraint, Program
from convexlin.duality.search.refinement import GapRefinement

TOUCHING = 1e-11  # a violation this small is worth trying to remove
CONVINCING = 32  # a bound this many times its rounding error is not zero
DEEPEST = 1e-2  # phase one stops this far inside


def without_objective(program: Program) -> Program:
    return program.with_objective(Affine.constant(np.zeros(1)))


def phase_one(program: Program, units: Units, loosened: Array) -> Program:
    """min s with each `loosened` row relaxed by s of its units. Columns and rows keep their places."""
    builder = ProgramBuilder(program)
    shift = builder.columns(1)
    builder.objective = Affine.pick(shift)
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
        builder.terms.append(term)
    errors = [np.zeros(0, int)]
    for r in program.constraints:
        size, arguments = r.arguments.size, r.arguments
        if loosened[r.rows].any():
            if isinstance(r.cone, Zero):
                errors.append(builder.columns(size))
            columns = errors[-1] if isinstance(r.cone, Zero) else np.repeat(shift, size)
            arguments = arguments - Affine.pick(columns, r.cone.inward(units.rows[r.rows]) * loosened[r.rows])
        builder.constraints.append(ConeConstraint(r.cone, arguments))
    error = Affine.pick(np.concatenate(errors))
    floor = Affine.constant(np.array([-DEEPEST]))
    builder.require_nonpositive(
        Affine.stack([error, -error, floor]) - Affine.pick(np.repeat(shift, 2 * error.size + 1))
    )
    return builder.finish()


def proves_infeasible(ray: DualPoint, near: PrimalPoint) -> bool:
    """A tangent of the program without its objective: a positive bound on zero is a contradiction."""
    return ray.bound(near) > CONVINCING * ray.noise(near)


def farkas_ray(refinement: GapRefinement) -> DualPoint | None:
    """A certificate of infeasibility. Where there is none, `refinement` is offered a feasible point."""
    program, bare = refinement.program, without_objective(refinement.program)

    def certificate(search: GapRefinement) -> DualPoint | None:
        if (dual := search.bracket.dual) is None or (pair := search.best_pair) is None:
            return None
        ray = DualPoint(bare, dual.state[: program.height])
        # A slope that phase one let pass is let pass here.
        ray.nonstationary = ray.nonstationary & (dual.slope[: program.width] != ray.slope)
        return ray if proves_infeasible(ray, PrimalPoint(bare, pair[0].z[: program.width])) else None

    def decided(search: GapRefinement) -> bool:
        return search.bracket.upper <= TOUCHING or certificate(search) is not None

    loosened = phase_one(program, natural_units(bare), np.ones(program.height, bool))
    search = GapRefinement(loosened, 1e-3, decided)
    search.solve()
    search.persist(2)
    if (ray := certificate(search)) is None and (pair := search.best_pair) is not None:
        refinement.restore(PrimalPoint(program, pair[0].z[: program.width]))
    return ray
