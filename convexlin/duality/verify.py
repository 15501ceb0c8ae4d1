"""Judge the values that a problem's variables hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.deadline import run_stoppably
from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.certificates import Certificates
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.verdict import Judgement, decide, judge, violations
from convexlin.duality.inner import Completion
from convexlin.duality.program.affine import Array
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Report
from convexlin.duality.reporting import make_report
from convexlin.duality.search.dual_scaling import start_by_scaling
from convexlin.duality.search.dual_steps import touching
from convexlin.duality.search.hints import Hints
from convexlin.duality.search.refinement import LARGE, GapRefinement
from convexlin.duality.search.state import Search
from convexlin.duality.search.strategies import STRATEGIES, run
from convexlin.duality.search.subgradients import with_subgradients

SEARCH_SHARE = 0.02  # the bracket is closed to this share of the tolerance, so that it can decide
PROOF_TOL = 1e-12
BRIEF = 500  # rows and columns; below this no first step is long enough to need stopping from outside

Consultant = Callable[[Translation, Search], None]


def verify_with(consult: Consultant, problem: cp.Problem, tol: float, prove: bool) -> Report:
    """`consult` may offer the search a pair, or add hints, more cheaply than a conic solver would."""
    check_tolerance(tol)
    translation = Translation(problem)
    completion = Completion(translation, tol)
    program, values, held = translation.program, completion.values, translation.held_multipliers()
    missing = not has_point(problem, values)
    with np.errstate(all="ignore"):
        point = None if missing else PrimalPoint(program, completion.point())
        enough = None if prove or point is None else _accepts(point, translation.hidden, tol)
        refinement = GapRefinement(program, min(SEARCH_SHARE * tol, PROOF_TOL if prove else 1), enough)
        search = Search(refinement, translation.sense)
        start = partial(_start, translation, search, point, held, consult)
        if program.height + program.width < BRIEF:
            start()
        else:
            run_stoppably(start)
        if any(strategy.is_needed(search) for strategy in STRATEGIES):
            run_stoppably(partial(run, search))
        certificates = search.certificates()
        misfit = None if missing else translation.structural_misfit(values)
        verdict = decide(
            program,
            certificates,
            point.z if point else None,
            translation.hidden,
            tol,
            misfit and misfit.share,
        )
        solver = problem.solver_stats.solver_name if problem.solver_stats else None
        report = make_report(translation, verdict, held, tol, solver, misfit)
        report = completion.qualified(report).with_source(problem, None if missing else values)
        if prove:
            from convexlin.duality.proof.prove import with_proof  # loads flint, which nothing else needs

            report = with_proof(report, translation, refinement.point, verdict.multipliers)
    return report


def _accepts(point: PrimalPoint, hidden: Array, tol: float) -> Callable[[Bracket], bool]:
    excess = violations(point, hidden, tol)
    return lambda bracket: (
        bracket.dual is not None and judge(point, excess, bracket, tol) == Judgement.OPTIMAL
    )


def has_point(problem: cp.Problem, values: Mapping[str, Any]) -> bool:
    """A problem that a solver left without a point is still judged."""
    if (missing := [name for name, value in values.items() if value is None]) and problem.status is None:
        raise ValueError(
            f"problem is not solved: variable {missing[0]!r} has no value. Solve it, or set the values."
        )
    return not missing


def check_tolerance(tol: float) -> None:
    if not (isinstance(tol, int | float) and 0 < tol < 1):
        raise ValueError(f"tol must be a number between 0 and 1, got {tol!r}.")


def _start(
    translation: Translation, search: Search, point: PrimalPoint | None, held: Array, consult: Consultant
) -> None:
    problem, program, left = translation.problem, translation.program, _left_evidence(translation)
    farkas = held if problem.status in cp.settings.INF_OR_UNB and held.any() else None
    own = search.refinement
    own.hints = Hints(left.get("interior"), list(left.get("directions", [])), farkas)
    if point is not None and left.get("dual") is not None:
        own.offer(point, DualPoint(program, left["dual"]))
    usable = point is not None and np.isfinite(point.z[~program.is_output]).all()
    start = (
        proposed_dual(translation, own, point, held)
        if point and usable and not translation.has_hidden_columns
        else None
    )

    def newton() -> None:
        if point and start:
            own.start(point, *start)
            search.log("Newton's method from the given point")

    steps = [newton, lambda: consult(translation, search)]
    if point and start and program.height >= LARGE:
        own.begin(point, start[0])
    if (
        program.height >= LARGE or not program.terms
    ):  # a specialised solver is then quicker than Newton's step
        steps.reverse()
    for step in steps:
        if not (own.done or own.hints.directions):
            step()


def proposed_dual(
    translation: Translation, own: GapRefinement, point: PrimalPoint, held: Array
) -> tuple[DualPoint, Array]:
    """The constraints' own multipliers, with gradients for the rest, and which rows that settles."""
    known = np.zeros(translation.program.height, bool)
    for entry in translation.constraints:
        if entry.constraint is not None and entry.lowered is not None and held[entry.rows].any():
            for piece in (entry.lowered.own, *entry.lowered.pieces):
                known[piece.rows] = True
    dual = touching(point, held, known)
    for term in translation.program.terms:
        known[term.rows] |= term.rule.smooth
    dual, known = with_subgradients(translation.lifts, point, dual, known, own.units)
    scaled = start_by_scaling(own, translation.lifts, point, dual)
    return (dual, known) if scaled is None else (scaled, np.ones_like(known))


def leave_evidence(translation: Translation, certificates: Certificates) -> None:
    """cvxpy has no place for a ray, a Slater point or an atom's multiplier, so they go in its stats."""
    translation.problem.solver_stats.extra_stats = {
        "shape": (translation.program.height, translation.program.width),
        "interior": certificates.slater_point,
        "directions": [] if certificates.ray is None else [certificates.ray],
        "dual": certificates.dual,
    }


def _left_evidence(translation: Translation) -> dict[str, Any]:
    """It may be stale, so it is only ever a proposal."""
    stats, program = translation.problem.solver_stats, translation.program
    left = stats.extra_stats if stats else None
    return left if isinstance(left, dict) and left.get("shape") == (program.height, program.width) else {}
