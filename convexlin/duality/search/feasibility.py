"""Phase one: how far must the constraints be loosened for a point to exist?"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import linalg

from convexlin.duality.atoms.cones import Nonpositive, Zero
from convexlin.duality.atoms.piecewise import Flat
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.rays import recession
from convexlin.duality.program.affine import Affine, Array, finite_part
from convexlin.duality.program.builder import ProgramBuilder, only
from convexlin.duality.program.program import ConeConstraint, Program
from convexlin.duality.search.absorb import absorb
from convexlin.duality.search.conic import Attempt, propose, solve_conic
from convexlin.duality.search.dual_steps import touching
from convexlin.duality.search.factor import QuickSystem
from convexlin.duality.search.polish import repair
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.units import Units, natural_units, unit_sizes

TOUCHING = 1e-11  # a violation this small is worth trying to remove
FAINT = 1e-6
DEEPEST = 1e-2  # phase one stops this far inside


def phase_one(program: Program, units: Units, loosened: Array) -> Program:
    """min s with each `loosened` row relaxed by s of its units. Columns and rows keep their places."""
    builder = ProgramBuilder(program)
    shift = builder.columns(1)
    builder.objective = Affine.pick(shift)
    needed = program.without_objective.needed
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
    return builder.finish(domains=False)


class _PhaseOne(GapRefinement):
    """It ends at a point that touches the constraints, or at multipliers that show them to contradict."""

    def __init__(self, program: Program) -> None:
        self.bare = program.without_objective
        self.ray: Array | None = None
        super().__init__(phase_one(program, natural_units(self.bare), np.ones(program.height, bool)), 1e-3)
        floor = np.eye(1, self.program.height, self.program.height - 1)[0]
        self.offer(None, DualPoint(self.program, floor))  # with a lower bound, rescaling goes on for longer

    def offer(self, point: PrimalPoint | None, dual: DualPoint | None = None) -> None:
        if dual is not None and dual.value > 0:
            self.offer_ray(DualPoint(self.bare, dual.state[: self.bare.height]))
        super().offer(point, dual)

    def offer_ray(self, ray: DualPoint) -> None:
        self.ray = ray.state if self.ray is None and ray.is_contradiction else self.ray

    @property
    def done(self) -> bool:
        return self.ray is not None or self.bracket.upper <= TOUCHING or super().done


def farkas_ray(refinement: GapRefinement, hint: DualPoint | None, *, insist: bool) -> Array | None:
    """A certificate of infeasibility. Where there is none, `refinement` is offered a feasible point."""
    program = refinement.program
    if insist == program.curved.any() and (ray := _linear_ray(program, hint)) is not None:
        return ray
    search = _PhaseOne(program)
    if search.program.is_linear and not insist:
        search.take(solve_conic(search.program, search.data_units, Attempt("quickest")))
        insist = not (search.latest and search.latest[0].value <= TOUCHING)
    elif not insist and (first := search.first_answer):
        near = first.form.point(first.answer.x)
        if first.answer.claim == "solved" and near.value < FAINT:
            refinement.offer(PrimalPoint(program, near.z[: program.width]))
            return None  # more likely than a contradiction this faint is a face, which has its own strategy
    if insist or not search.program.is_linear:
        search.insist()
    if search.ray is not None:
        return search.ray
    if (pair := search.best_pair) is None:
        return None
    near = PrimalPoint(search.bare, pair[0].z[: program.width])
    if repaired := _repaired(near, DualPoint(search.bare, pair[1].state[: program.height])):
        search.offer_ray(repaired)
    if search.ray is None:
        start = PrimalPoint(program, near.z)
        if near.nearly_feasible and not start.nearly_feasible:  # the objective overflows there
            start = PrimalPoint(program, 0 * near.z)
        refinement.restore(start)
    return search.ray


def _linear_ray(program: Program, hint: DualPoint | None) -> Array | None:
    """A contradiction among the piecewise-linear rows and the functions' domains alone."""
    linear = program
    if program.curved.any():
        builder, hint = ProgramBuilder(program), None
        for r in program.constraints:
            kept = ~program.curved[r.rows] | (r.edge_of is not None and not program.uses_outputs(r))
            cone = r.cone if isinstance(r.cone, Zero) else Nonpositive()
            builder.constraints.append(ConeConstraint(cone, only(r.arguments, kept)))
        builder.terms = [replace(t, rule=Flat()) if t.rule.curved else t for t in program.terms]
        linear = builder.finish(domains=False)
    for rough in _rough_rays(linear, hint):
        if ray := _repaired(PrimalPoint(rough.program, np.zeros(program.width)), rough):
            own = ray if linear is program else DualPoint(program.without_objective, ray.state)
            if own.is_contradiction:
                return own.state
    return None


def _rough_rays(program: Program, hint: DualPoint | None) -> Iterator[DualPoint]:
    """For linear constraints: a solver's own ray, that of phase one as written, and an interior point's."""
    bare, zero = program.without_objective, np.zeros(program.height)
    if hint is not None:
        yield hint
    loosened = phase_one(program, unit_sizes(program), np.ones(program.height, bool))
    if found := solve_conic(loosened, unit_sizes(loosened), Attempt("simplex")):
        point, dual = found.form.pair(found.answer)
        if point.value <= 0:
            return
        yield DualPoint(bare, dual.state[: program.height])
    if (found := solve_conic(bare, unit_sizes(bare), Attempt())) and found.answer.claim == "infeasible":
        yield DualPoint(bare, zero, found.form.multipliers(found.answer.y))


def _repaired(near: PrimalPoint, ray: DualPoint) -> DualPoint | None:
    with suppress(linalg.LinAlgError):
        if ray.value > 0:
            return repair(near, ray, natural_units(near.program, near.sizes), QuickSystem)
    return None


def dual_of_infeasible(refinement: GapRefinement) -> None:
    """Offer any dual point: with a Farkas ray it shows that the dual is unbounded."""
    start = PrimalPoint(refinement.program, np.zeros(refinement.program.width))
    refinement.offer(None, absorb(touching(start), start.z))
    if refinement.dual is None:  # a loss that is never negative has the tangent zero
        refinement.offer(None, absorb(DualPoint(start.program, np.zeros(start.program.height)), start.z))
    if refinement.dual is None and refinement.program.is_linear:
        # With no constants, zero is feasible. It is optimal if the dual has a point.
        cone = recession(refinement.program).finish(domains=False)
        homogeneous = GapRefinement(cone, refinement.tol, lambda bracket: bracket.dual is not None)
        homogeneous.solve_as_written()
        refinement.offer(None, homogeneous.dual and DualPoint(refinement.program, homogeneous.dual.state))
        if homogeneous.hints.directions:
            return
    if refinement.dual is None:
        refinement.offer(None, inner_dual_point(refinement))


def inner_dual_point(refinement: GapRefinement, *, strictly: bool = False) -> DualPoint | None:
    """A dual point well inside its cones; if `strictly`, a Slater point of the dual."""
    found = (DualPoint(refinement.program, dual.state) for dual in _early_duals(refinement) if dual)
    return next((dual for dual in found if (dual.interior if strictly else dual.feasible)), None)


def _early_duals(refinement: GapRefinement) -> Iterator[DualPoint | None]:
    """An early iterate is well inside, if there is a Slater point.

    Moving the constraints until there is one leaves the dual's constraints as they are.
    """
    program, units = refinement.program, refinement.data_units
    start, constraints = PrimalPoint(program, units.columns), []
    for r in program.constraints:
        slack = 0.0 if isinstance(r.cone, Zero) else r.cone.inward(units.rows[r.rows])
        shift = Affine.constant(finite_part(start.rows[r.rows]) + slack)
        constraints.append(r if r.edge_of is not None else replace(r, arguments=r.arguments - shift))
    moved = program.with_constraints(constraints)
    for each in (program, moved) if refinement.interior else (moved,):
        if (pair := propose(each, units, Attempt(accuracy=1e-3))) is None:
            return
        with suppress(linalg.LinAlgError):
            yield repair(*pair, natural_units(each, pair[0].sizes), QuickSystem)
    (solved := GapRefinement(moved, 1e-3, lambda bracket: bracket.dual is not None)).solve()
    yield solved.dual
