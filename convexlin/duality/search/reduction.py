"""Facial reduction of either side, with the searches on the programs that it derives."""

from __future__ import annotations

import numpy as np

from convexlin.duality.atoms.cones import Nonpositive
from convexlin.duality.certify.certificates import Certificates, ExposingVector
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.faces import Face
from convexlin.duality.certify.facts import establish, sublevel_set, without_rows
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.rays import Relaxation
from convexlin.duality.certify.verdict import Judgement, judge, violations
from convexlin.duality.program.affine import Array
from convexlin.duality.program.builder import ProgramBuilder
from convexlin.duality.search.dual_faces import along, dual_face, lifted
from convexlin.duality.search.faces import face_from_far, slater_point_or_face
from convexlin.duality.search.feasibility import farkas_ray, inner_dual_point
from convexlin.duality.search.rationals import simplest
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.state import FACE, FEWER_ROWS, LINEARISATION, RELAXATION, SUBLEVEL_SET, Search

NEAR = 0.25  # of the optimum, within which a value gives the tolerance its size
LOOSE = 1e3  # times the distance from the origin of the nearest row, or the user's unit
SMALL = 300  # rows; up to here Slater's condition is looked into even when no bound hangs on it


def reduce_along_path(search: Search) -> None:
    """A side that the central path did bring inside runs far out, in a direction that shows why."""
    own = search.refinement
    if (path := own.central_path) is None:
        return
    is_one_sided = (own.point is None) != (own.dual is None) and LINEARISATION not in search.path
    for direction, multipliers in path.escapes() if is_one_sided else ():
        if own.point is None and (face := face_from_far(own, multipliers)) is not None:
            _take_face(search, *face)
            break
        if own.dual is None and (relaxation := dual_face(search.program, far=direction)) is not None:
            _take_relaxation(search, *relaxation)
            break
    if search.is_paused:
        path.follow(own)


def reduce_primal(search: Search) -> None:
    """A Slater point, by projection or from phase one; or else the face that holds every feasible point."""
    own = search.refinement
    if (start := own.point or own.boundary_point) is not None:
        own.restore(start, interior=True)
    if own.interior or LINEARISATION in search.path or (own.done and search.program.height > SMALL):
        return
    if (found := slater_point_or_face(own)) is not None:
        return _take_face(search, *found)
    own.step_inside()
    if own.point is None:
        search.note(farkas_ray=farkas_ray(own, None, insist=True))


def _take_face(search: Search, vector: ExposingVector, face: Face) -> None:
    search.face = face
    search.note(exposing_vector=vector, on_face=face.program and search.derive(FACE, face.program))


def doubts_dual(search: Search) -> bool:
    tests = _has_loose_rows, _needs_dual_interior, needs_dual_face, _needs_sublevel_set
    return any(test(search) for test in tests)


def reduce_dual(search: Search) -> None:
    """A Slater point of the dual, which shows that there is no gap; or else a face that holds its optimum."""
    own = search.refinement
    if _has_loose_rows(search):
        _omit_loose_rows(search)
    if _needs_dual_interior(search) and (dual := inner_dual_point(own, strictly=True)) is not None:
        search.note(dual_slater_point=dual.state)
        own.offer(None, dual)
    if needs_dual_face(search):
        found = None if own.dual else dual_face(search.program, improving=True)
        if (found := found or dual_face(search.program)) is not None:
            _take_relaxation(search, *found)
    if _needs_sublevel_set(search):
        _empty_sublevel_set(search)


def _has_loose_rows(search: Search) -> bool:
    return search.open and FEWER_ROWS not in search.path and bool(_loose_rows(search.refinement).any())


def _loose_rows(own: GapRefinement) -> Array:
    """Inequalities that are slack at the point, with a constant that dwarfs the others."""
    program, point = own.program, own.point or own.boundary_point
    distances = program.offset_size / program.apply(np.ones(program.width), magnitude=True)
    nearest = np.min(distances, where=distances > 0, initial=np.inf)
    loose = (distances > LOOSE * max(nearest, 1.0)) & (program.offset < 0)
    for r in program.constraints:
        loose[r.rows] &= isinstance(r.cone, Nonpositive) and r.edge_of is None
    return loose & program.is_constrained & (point is None or point.rows < program.offset / 100)


def _omit_loose_rows(search: Search) -> None:
    """The face on which far-away bounds have no multipliers. They distort units, and let the point drift."""
    program, own, omitted = search.program, search.refinement, _loose_rows(search.refinement)
    inner = GapRefinement(without_rows(program, omitted), own.tol)
    search.note(omitted_rows=omitted, without_them=search.derive(FEWER_ROWS, inner.program, inner))
    if (pair := inner.best_pair) is not None:
        state, kept = np.zeros(program.height), np.flatnonzero(~omitted)
        state[kept] = pair[1].state if len(kept) == inner.program.height else 0
        own.start(PrimalPoint(program, pair[0].z), DualPoint(program, state))


def _needs_dual_interior(search: Search) -> bool:
    if search.face is None or FACE in search.path:
        return False
    return not (search.infeasible or search.facts.gapless or search.facts.unbounded)


def needs_dual_face(search: Search) -> bool:
    """The dual may lack an interior if no bound was found, the optimum lies far out, or there is a gap."""
    program, own = search.program, search.refinement
    if search.found.recession_direction is not None:
        return False
    if search.infeasible or search.found.ray is not None or program.is_linear or not program.cost.any():
        return False
    if search.face is not None:
        return FACE not in search.path and not (search.facts.gapless or own.done or search.facts.unbounded)
    has_cones = program.curved.any() or any(term.rule.conic for term in program.terms)
    may_escape = has_cones and not search.is_relaxed
    if own.point is None or not (search.open or may_escape) or (own.dual is not None and own.dual.interior):
        return False
    return search.open or own.is_far_out(own.point)


def _take_relaxation(search: Search, direction: Array, relaxation: Relaxation) -> None:
    own, search.relaxed = search.refinement, relaxation.program
    inner = search.relaxed and GapRefinement(search.relaxed, own.tol)
    search.note(
        recession_direction=direction, relaxed=inner and search.derive(RELAXATION, inner.program, inner)
    )
    if inner and (optimum := inner.answer() or inner.point) and search.open:
        _lift(search, optimum, direction)


def _lift(search: Search, optimum: PrimalPoint, direction: Array) -> None:
    """The tolerance takes its size from a strictly feasible point, so that is first brought near in value."""
    program, own, facts, inside = search.program, search.refinement, search.facts, search.refinement.interior
    if inside is None or not np.isfinite(facts.upper - facts.bracket.lower):
        return
    if 0 < (near := NEAR * abs(optimum.value)) < own.bracket.upper - optimum.value:
        start = optimum.z + near / (inside.value - optimum.value) * (inside.z - optimum.z)
        own.offer(next((point for point in along(program, start, direction) if point.feasible), None))
    if (far := lifted(along(program, optimum.z, direction), own.tol)) is not None:
        facts, excess = search.facts, violations(far, np.zeros(program.height, bool), own.tol)
        judgement = judge(far, excess, facts.bracket, 2 * own.tol, facts.upper)
        own.boundary_point, search.is_lifted = far, judgement == Judgement.OPTIMAL


def _needs_sublevel_set(search: Search) -> bool:
    has_slater_point = search.refinement.interior is not None and not search.is_relaxed
    return has_slater_point and search.relaxed is not None and search.facts.descent is None


def _empty_sublevel_set(search: Search) -> None:
    """With a Slater point the relaxed program's optimum is the infimum, which a point may not reach."""
    assert search.relaxed is not None
    limit = establish(search.relaxed, search.found.relaxed, search.refinement.tol).bracket
    if limit.point is not None and limit.closed(search.refinement.tol):
        level = simplest(limit.point.value, limit.point.rounding.sum())
        reached = GapRefinement(sublevel_set(search.program, level), 1e-3)
        search.note(level=level, sublevel_set=search.derive(SUBLEVEL_SET, reached.program, reached))


def doubts_multipliers(search: Search) -> bool:
    if search.face is None or search.face.steep or search.infeasible or search.facts.descent is not None:
        return False
    return (
        search.facts.bracket.closed(search.refinement.tol)
        and search.facts.dual_upper >= search.facts.bracket.lower
    )


def linearise(search: Search) -> None:
    """Near the optimum, where a better point shows that no multipliers exist; failing that, everywhere."""
    assert search.face is not None and search.face.first_order is not None
    linear, optimum = search.face.first_order, search.facts.bracket.point
    assert optimum is not None
    builder, units = ProgramBuilder(linear), search.refinement.units(PrimalPoint(search.program, optimum.z))
    builder.terms, builder.constraints = list(linear.terms), list(linear.constraints)
    builder.box(
        np.flatnonzero(~search.program.is_output), optimum.z, np.maximum(units.columns, optimum.sizes) / 4
    )
    near = GapRefinement(builder.finish(domains=False), 1e-3)
    near.insist()
    search.note(first_order=Certificates(point=near.point.z if near.point else None))
    if search.facts.dual_attained is None:
        search.note(first_order=search.derive(LINEARISATION, linear))
