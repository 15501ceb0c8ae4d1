"""The ladder: the strategies in the order in which they are tried, each with the condition for it."""

from __future__ import annotations

import numpy as np

from convexlin.duality.certify.certificates import Certificates
from convexlin.duality.certify.rays import descent
from convexlin.duality.search import reduction
from convexlin.duality.search.correction import refine_iteratively
from convexlin.duality.search.decay import cannot_decay, decaying_ray, decaying_rows
from convexlin.duality.search.extended import solve_in_extended_precision
from convexlin.duality.search.feasibility import dual_of_infeasible, farkas_ray, inner_dual_point
from convexlin.duality.search.rays import improving_ray, witness_curve
from convexlin.duality.search.refinement import LARGE
from convexlin.duality.search.state import (
    DERIVED,
    FEWER_ROWS,
    LINEARISATION,
    RELAXATION,
    SUBLEVEL_SET,
    Search,
    Strategy,
)


def _solve(search: Search) -> None:
    """A user's own units are mostly fair, and cost nothing to find. A derived program has none."""
    own = search.refinement
    if own.central_path is not None:
        return own.central_path.follow(own, pause=True)
    if search.path:
        own.solve()
    else:
        own.solve_as_written()
    if own.dual and not (own.point or own.hints.farkas is not None or search.program.curved.any()):
        own.insist()  # the answer misses a polyhedron by rounding, where phase one is slow and degenerate
    if search.program.height < LARGE:
        own.sharpen()


def _doubts_feasibility(search: Search) -> bool:
    """Far enough out, rounding hides any violation."""
    own = search.refinement
    point = own.point or own.boundary_point
    return search.open and (point is None or own.is_far_out(point))


def _phase_one(search: Search) -> None:
    search.note(farkas_ray=farkas_ray(search.refinement, search.proposed_ray, insist=False))


def _lacks_lower_bound(search: Search) -> bool:
    return search.open and search.refinement.point is not None and search.refinement.dual is None


def _find_improving_ray(search: Search) -> None:
    search.take_ray(improving_ray(search.program, search.refinement.data_units))


def _may_decay(search: Search) -> bool:
    own = search.refinement
    if search.found.ray is not None or search.face is not None or search.infeasible or own.point is None:
        return False
    is_held = own.gap < np.inf and own.hints.held is not None and len(own.hints.held) == search.program.width
    if is_held or (decaying := decaying_rows(own.point)) is None:
        return False
    return not (
        own.gap < np.inf
        and cannot_decay(
            search.program, decaying, 2 * own.gap + 10 * own.point.rounding.sum(), own.hints.held
        )
    )


def _find_decay(search: Search) -> None:
    program, own = search.program, search.refinement
    assert own.point is not None
    if descent(program, own.point.z):
        search.take_ray(own.point.z)
    elif decaying := decaying_rows(own.point):
        search.take_ray(decaying_ray(program, decaying, own.data_units))


def _can_refine(search: Search) -> bool:
    return search.open and not search.refinement.is_beyond_newton


def _rescale(search: Search) -> None:
    search.refinement.insist()
    if search.path or search.open:
        search.refinement.sharpen()


def _push_inside(search: Search) -> None:
    """Mix an optimum on the boundary of its cones with a little of any point that is inside them."""
    own = search.refinement
    own.polish_to_boundary()
    if own.dual is None and own.boundary_dual is not None and reduction.needs_dual_face(search):
        own.offer(None, inner_dual_point(own))
        own.step_inside()
    own.sharpen()


def _refine(search: Search) -> None:
    """Once this has failed too, all that the checker allows will do."""
    if not search.refinement.is_beyond_newton:
        refine_iteratively(search.refinement)
    search.refinement.lenient = True


def _solve_precisely(search: Search) -> None:
    solve_in_extended_precision(search.refinement)


def _needs_digits(search: Search) -> bool:
    return search.open and len(search.path) <= 1 and search.facts.descent is None


def _lacks_witness(search: Search) -> bool:
    found = search.found
    if search.infeasible:
        return not search.path and search.refinement.dual is None
    point = search.refinement.point
    if point is None or (found.ray is None and found.recession_direction is None):
        return False
    if (descent := search.facts.descent) is None or search.facts.curve:
        return False
    # Far out, a point meets its rows only within a rounding that dwarfs their constants.
    return not descent.along_the_ray or (search.unbounded and search.refinement.is_far_out(point))


def _find_witness(search: Search) -> None:
    if search.infeasible:
        dual_of_infeasible(search.refinement)
    elif search.facts.descent is not None and search.facts.descent.along_the_ray:
        search.note(curve=witness_curve(search.refinement, count=1))
    else:
        search.note(curve=witness_curve(search.refinement))


NO_VALUE, NO_DUAL = (SUBLEVEL_SET,), (SUBLEVEL_SET, LINEARISATION)  # derived programs that need neither
STRATEGIES = (
    Strategy("best solver for the class", lambda s: s.open, _solve, NO_VALUE),
    Strategy("facial reduction along the central path", lambda s: s.is_paused, reduction.reduce_along_path),
    Strategy("phase one", _doubts_feasibility, _phase_one),
    Strategy("Slater point or facial reduction", lambda s: s.lacks_slater_point, reduction.reduce_primal),
    Strategy("improving ray", _lacks_lower_bound, _find_improving_ray),
    Strategy("direction of non-attainment", _may_decay, _find_decay),
    Strategy("rescaling", _can_refine, _rescale, NO_VALUE),
    Strategy("point pushed inside its cones", _can_refine, _push_inside, NO_VALUE),
    Strategy("facial reduction of the dual", reduction.doubts_dual, reduction.reduce_dual, NO_DUAL),
    Strategy("iterative refinement", lambda s: s.open, _refine, NO_VALUE),
    Strategy("extended precision", _needs_digits, _solve_precisely, NO_DUAL),
    Strategy("linearisation at the optimum", reduction.doubts_multipliers, reduction.linearise, DERIVED),
    Strategy("witness", _lacks_witness, _find_witness, (RELAXATION, LINEARISATION, FEWER_ROWS)),
)


def run(search: Search) -> Certificates:
    """Continue a search, which may have been started from a proposed point, to its end."""
    return search.run(STRATEGIES)
