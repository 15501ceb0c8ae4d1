"""Everything that can be established about a program: its optimum, or why it has none."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import ProgramBuilder
from convexlin.duality.program.program import Program
from convexlin.duality.report import Finding, Status
from convexlin.duality.search.decay import Faders, cannot_fade, faders_at, fading_ray
from convexlin.duality.search.dual_faces import dual_optimum, first_order_optimum, relax
from convexlin.duality.search.feasibility import proves_infeasible, without_objective
from convexlin.duality.search.rays import improving_ray
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.settling import Settled, settle

EXACT = 1e-12  # an infimum must be known this well to ask whether a point reaches it
CLEAR_GAP = 100  # a duality gap is reported only if it is this many times the tolerance


@dataclass
class Hints:
    """What a solver offers besides a point and multipliers. Each is checked like anything else."""

    interior: Array | None = None
    directions: list[Array] = field(default_factory=list)
    farkas: Array | None = None  # by row


@dataclass
class Diagnosis:
    own: GapRefinement  # the search on the program as given, whose multipliers are the user's
    bracket: Bracket  # on the optimum; that of a face, where Slater's condition fails
    outcome: Status | None = None  # infeasible, unbounded or unattained
    infeasibility: DualPoint | None = None
    direction: Array | None = None
    slater: Finding = "unknown"
    strong_duality: Finding = "unknown"
    dual_value: float = -np.inf
    dual_attained: bool | None = None

    @property
    def best(self) -> PrimalPoint | None:
        """The best feasible point, in the program as given."""
        point, program = self.bracket.point, self.own.program
        return (
            point
            if point is None or point.program is program
            else PrimalPoint(program, point.z[: program.width])
        )


def diagnose(refinement: GapRefinement, hints: Hints | None = None) -> Diagnosis:
    """Continue a search, which may have been started from a proposed point, to its end."""
    hints, program = hints or Hints(), refinement.program
    result = Diagnosis(refinement, refinement.bracket)
    if hints.farkas is not None:
        ray = DualPoint(without_objective(program), np.zeros(program.height), hints.farkas)
        if proves_infeasible(ray, PrimalPoint(program, refinement.bracket.data_units.columns)):
            return _infeasible(result, ray)
    if hints.interior is not None:
        refinement.bracket.offer_point(PrimalPoint(program, hints.interior))
    if (
        refinement.bracket.interior is not None
        and hints.directions
        and _follow_rays(result, refinement, hints, False)
    ):
        return _with_duality(result, Settled(refinement))
    settled = settle(refinement)
    if settled.infeasibility is not None:
        return _infeasible(result, settled.infeasibility)
    search, result.bracket = settled.refinement, settled.refinement.bracket
    if not _follow_rays(result, search, Hints(), True) and not search.done:
        had_point = search.bracket.point is not None
        search.persist()
        if not had_point:
            _follow_rays(result, search, Hints(), True)
    if result.outcome is None and search.bracket.interior is not None and _may_escape(search):
        _limit_at_infinity(result, search.program)
    return _with_duality(result, settled)


def _infeasible(result: Diagnosis, ray: DualPoint) -> Diagnosis:
    result.outcome, result.infeasibility, result.slater = Status.INFEASIBLE, ray, "fails"
    program = result.own.program
    if ray.intercept > 0 and (result.own.bracket.dual or DualPoint(program, np.zeros(program.height))).valid:
        # The ray lifts any dual point without limit.
        result.dual_value, result.strong_duality = np.inf, "holds"
    return result


def _follow_rays(result: Diagnosis, search: GapRefinement, hints: Hints, may_solve: bool) -> bool:
    """Look for a direction that makes the optimum unbounded or unattained, and say whether one was found."""
    bracket, program = search.bracket, search.program
    if bracket.point is None:
        return False
    candidates = [*hints.directions, bracket.point.z]
    if bracket.lower == -np.inf:
        result.direction = improving_ray(program, bracket.data_units if may_solve else None, candidates)
        if result.direction is not None:
            result.outcome = Status.UNBOUNDED
            return True
    if (faders := faders_at(bracket.point)) is None:
        return False
    if bracket.gap < np.inf and cannot_fade(program, faders, 2 * bracket.gap + 10 * bracket.noise):
        return False
    if (ray := fading_ray(program, faders, bracket.data_units if may_solve else None, candidates)) is None:
        return False
    slack = faders.clear_slack(ray)
    if np.isinf(faders.gains[slack > 0]).any():
        result.outcome, result.direction = Status.UNBOUNDED, ray.z
        return True
    _approach(search, faders, ray, slack)
    if bracket.lower == -np.inf:
        search.persist(2)
    if bracket.lower > -np.inf:
        result.outcome, result.direction = Status.UNATTAINED, ray.z
    return result.outcome is not None


def _approach(search: GapRefinement, faders: Faders, ray: PrimalPoint, slack: Array) -> None:
    """Close in on an infimum: from above far along the ray, and from below by the tangents at its end."""
    program, bracket, distance = search.program, search.bracket, 40 / slack[slack > 0].min()
    for growth in (1.0, 1e4, 1e8, 1e12):
        if bracket.closed or bracket.point is None:
            return
        far = PrimalPoint(program, bracket.point.z + growth * distance * ray.z)
        limit, state = far.rows.copy(), np.zeros(program.height)
        limit[faders.rows] -= faders.signs * np.where(slack > 0, 1e300, 0.0)
        known = np.zeros(program.height, bool)
        if bracket.dual is not None or search.latest is not None:
            state[:], known[:] = (bracket.dual or search.latest[1]).state, True  # type: ignore[index]
        for term in program.terms:
            if term.rule.decay(term.of(limit)) is not None:
                state[term.rows], known[term.rows] = term.rule.gradient(term.of(limit)).ravel(), True
        search.start(far, DualPoint(program, state), known)


def _may_escape(search: GapRefinement) -> bool:
    """Whether the search failed, or ended far out in a program with cones that can curve away for ever."""
    bracket, program = search.bracket, search.program
    if bracket.point is None or not (search.done or bracket.gap <= 3 * bracket.noise):
        return True
    in_rows = any(not r.steep and program.curved[r.rows].any() for r in program.constraints)
    in_terms = any(term.rule.curved and term.rule.degree == 1 and term.width > 1 for term in program.terms)
    return (in_rows or in_terms) and bracket.is_far_out(bracket.point)


def _limit_at_infinity(result: Diagnosis, program: Program) -> None:
    """With a Slater point there is no gap, so the dual's optimum is the infimum, however it is approached."""
    bracket, relaxed = result.bracket, relax(program)
    if (direction := relaxed.first_direction) is None:
        return
    if (limit := dual_optimum(relaxed, EXACT)) is None:
        if not bracket.closed_at(1e-2):  # bounds that all but meet outweigh a chain of rough directions
            result.outcome, result.direction = Status.UNBOUNDED, direction
        return
    if limit.upper < bracket.lower:  # that bound held only for points that are not far out
        bracket.lower = limit.lower
    if relaxed.without_gap and limit.closed and limit.point is not None:
        builder = ProgramBuilder(program)
        builder.terms, builder.constraints = list(program.terms), list(program.constraints)
        level = 0.0 if limit.is_zero else limit.point.value
        builder.require_nonpositive(program.objective - Affine.constant(np.array([level])))
        reached = settle(GapRefinement(without_objective(builder.finish()), 1e-3))
        if reached.exposure is not None and reached.infeasibility is not None:
            result.outcome, result.direction = Status.UNATTAINED, direction
            bracket.lower, bracket.upper = limit.lower, limit.upper


def _with_duality(result: Diagnosis, settled: Settled) -> Diagnosis:
    own, bracket = result.own.bracket, result.bracket
    result.dual_value = own.lower
    if settled.exposure is None and own.interior is not None:
        result.slater, result.strong_duality = "holds", "holds"
        result.dual_attained = True if own.lower > -np.inf and result.outcome != Status.UNBOUNDED else None
    elif settled.exposure is None:
        if own.closed or result.outcome == Status.UNBOUNDED:
            result.strong_duality = "holds"
    else:
        result.slater = "fails"
        if result.outcome == Status.UNBOUNDED:
            result.strong_duality = "holds"
        elif bracket is own:  # only an entropy is forced to the edge of its domain
            result.strong_duality, result.dual_attained = "holds", False if settled.steep else None
        elif bracket.closed_at(max(bracket.tol, 1e-7)):
            _without_slater(result, settled.steep)
    return result


def _without_slater(result: Diagnosis, steep: bool) -> None:
    own, bracket, best = result.own.bracket, result.bracket, result.best
    allowance = bracket.allowance(max(bracket.tol, 1e-7))
    # Huge multipliers can balance by rounding alone, so the program's own bound does not have the last word.
    limit = dual_optimum(relaxed := relax(own.program), bracket.tol)
    lower = limit.lower if limit and relaxed.without_gap else -np.inf
    upper = limit.upper if limit else -np.inf
    if upper < bracket.lower - CLEAR_GAP * allowance:
        result.strong_duality, result.dual_value = "fails", max(lower, min(own.lower, upper))
        return
    result.dual_value = max(own.lower, lower)
    if result.dual_value < bracket.lower - 2 * allowance:
        return
    result.strong_duality = "holds"
    result.dual_value = min(result.dual_value, bracket.lower)
    if steep:
        result.dual_attained = False
    elif best is not None and result.outcome is None:
        flat = first_order_optimum(best)
        if flat.upper < bracket.lower - CLEAR_GAP * allowance:
            result.dual_attained = False
        elif flat.lower >= bracket.lower - 2 * allowance and not flat.program.curved.any():
            result.dual_attained = True
