"""Judge the values that a problem's variables hold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.judgement import Judge
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Array
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Report, Status, Witness
from convexlin.duality.reporting import make_report
from convexlin.duality.search.diagnosis import Diagnosis, Hints, diagnose
from convexlin.duality.search.refinement import GapRefinement

SEARCH_SHARE = 0.02  # the bracket is closed to this share of the tolerance, so that it can decide
PROOF_TOL = 1e-12
LARGE = 1500  # rows, from which a specialised solver is quicker than a Newton step

Consultant = Callable[[Translation, GapRefinement, Hints], None]


def verify_with(consult: Consultant, problem: cp.Problem, tol: float, prove: bool) -> Report:
    """`consult` may offer the search a pair, or add hints, more cheaply than a conic solver would."""
    check_tolerance(tol)
    translation = Translation(problem)
    program, values, held = translation.program, translation.held_values(), translation.held_multipliers()
    if (missing := [name for name, value in values.items() if value is None]) and problem.status is None:
        raise ValueError(
            f"problem is not solved: variable {missing[0]!r} has no value. Solve it, or set the values."
        )
    with np.errstate(all="ignore"):
        refinement, judge = GapRefinement(program, PROOF_TOL if prove else SEARCH_SHARE * tol), None
        if not missing:
            judge = Judge(
                PrimalPoint(program, translation.point(values)), translation.hidden, refinement.units, tol
            )
            refinement.enough = None if prove else lambda search: judge.verdict(search.bracket) == "optimal"
        diagnosis = _search(translation, refinement, judge.point if judge else None, held, consult)
        solver = problem.solver_stats.solver_name if problem.solver_stats else None
        report = make_report(translation, diagnosis, judge, held, tol, solver)
        if judge is not None:
            report = _with_structure(report, translation, values, judge.point.z)
        if prove:
            from convexlin.duality.proof.prove import with_proof  # loads flint, which nothing else needs

            report = with_proof(report, translation, refinement.bracket.point, refinement.bracket.dual)
    return report.with_source(problem, None if missing else values)


def check_tolerance(tol: float) -> None:
    if not (isinstance(tol, int | float) and 0 < tol < 1):
        raise ValueError(f"tol must be a number between 0 and 1, got {tol!r}.")


def _search(
    translation: Translation,
    refinement: GapRefinement,
    point: PrimalPoint | None,
    held: Array,
    consult: Consultant,
) -> Diagnosis:
    problem, program, left = translation.problem, translation.program, _left_evidence(translation)
    farkas = held if problem.status in cp.settings.INF_OR_UNB and held.any() else None
    hints = Hints(left.get("interior"), list(left.get("directions", [])), farkas)
    if point is not None and left.get("tangent") is not None:
        refinement.bracket.offer(point, DualPoint(program, left["tangent"]))

    def consult_once() -> None:
        if not (refinement.done or hints.directions):
            consult(translation, refinement, hints)

    if (
        point is not None
        and not translation.has_hidden_columns
        and np.isfinite(point.z[~program.is_output]).all()
    ):
        dual, known = proposed_dual(translation, point, held)
        if program.height >= LARGE:
            refinement.offer(point, dual)
            consult_once()
        if not (refinement.done or hints.directions):
            refinement.start(point, dual, known)
        if program.height >= LARGE:
            return diagnose(refinement, hints)
    consult_once()
    return diagnose(refinement, hints)


def proposed_dual(translation: Translation, point: PrimalPoint, held: Array) -> tuple[DualPoint, Array]:
    """The constraints' own multipliers, with gradients for the rest, and which rows that settles."""
    known = np.zeros(translation.program.height, bool)
    for entry in translation.constraints:
        if entry.constraint is not None and entry.lowered is not None and held[entry.rows].any():
            for piece in (entry.lowered.own, *entry.lowered.pieces):
                known[piece.rows] = True
    dual = DualPoint.touching(point, held, known)
    for term in translation.program.terms:
        known[term.rows] |= term.rule.smooth
    return dual, known


def leave_evidence(problem: cp.Problem, diagnosis: Diagnosis) -> None:
    """cvxpy has no place for a ray, a Slater point or an atom's multiplier, so they go in its stats."""
    own = diagnosis.own.bracket
    problem.solver_stats.extra_stats = {
        "shape": (own.program.height, own.program.width),
        "interior": own.interior and own.interior.z,
        "directions": [] if diagnosis.direction is None else [diagnosis.direction[: own.program.width]],
        "tangent": own.dual and own.dual.state,
    }


def _left_evidence(translation: Translation) -> dict[str, Any]:
    """It may be stale, so it is only ever a proposal."""
    stats, program = translation.problem.solver_stats, translation.program
    left = stats.extra_stats if stats else None
    return left if isinstance(left, dict) and left.get("shape") == (program.height, program.width) else {}


def _with_structure(report: Report, translation: Translation, values: dict[str, Any], z: Array) -> Report:
    """Reject values that break `symmetric` or `diag`, or are NaN, which the program's columns cannot show."""
    if report.status not in (Status.OPTIMAL, Status.NOT_OPTIMAL, Status.INCONCLUSIVE):
        return report
    for name, seen in translation.values(z).items():
        error = np.abs(values[name] - seen)
        if error.size and not error.max() <= report.tol * np.abs(seen).max():
            error[np.isnan(error)] = np.inf
            row = tuple(map(int, np.unravel_index(error.argmax(), error.shape)))
            witness = Witness(
                "violated_constraint", "a value that the variable cannot take", name, row, error.max()
            )
            return replace(
                report, status=Status.NOT_OPTIMAL, message="The point is not feasible.", witness=witness
            )
    return report
