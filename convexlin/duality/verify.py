"""Judge the values that a problem's variables hold."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.duality.check.judgement import Judge
from convexlin.duality.check.point import Point
from convexlin.duality.check.tangent import Tangent
from convexlin.duality.model.affine import Array
from convexlin.duality.model.program import Program
from convexlin.duality.model.translation import Translation
from convexlin.duality.report import Report, Status, Witness
from convexlin.duality.reporting import make_report
from convexlin.duality.search.closing import Closing
from convexlin.duality.search.diagnosis import Diagnosis, Hints, diagnose

PROOF_TOL = 1e-12
SEARCH_SHARE = 0.02  # the bracket is closed to this share of the tolerance, so that it can decide


def verify(problem: cp.Problem, *, tol: float = 1e-6, prove: bool = False) -> Report:
    """Judge the point that the variables hold now, whoever put it there. Nothing is changed.

    The solver's status is not believed, and its multipliers are only a proposal. `tol` is relative.
    With `prove`, the bracket holds in exact arithmetic where `Report.proved` says so.
    """
    check_tolerance(tol)
    translation = Translation(problem)
    values, held = translation.held_values(), translation.held_multipliers()
    solver = problem.solver_stats.solver_name if problem.solver_stats else None
    if (missing := [name for name, value in values.items() if value is None]) and problem.status is None:
        raise ValueError(
            f"problem is not solved: variable {missing[0]!r} has no value. Solve it, or set the values."
        )
    program, left = translation.program, _left_evidence(problem, translation.program)
    farkas = held if problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE) and held.any() else None
    hints = Hints(left.get("interior"), left.get("directions", []), farkas)
    with np.errstate(all="ignore"):
        closing, judge = Closing(program, PROOF_TOL if prove else SEARCH_SHARE * tol), None
        if not missing:
            judge = Judge(Point(program, translation.point(values)), translation.hidden, closing.units, tol)
            if not prove:
                closing.enough = lambda search: judge.verdict(search.bracket) == "optimal"
            if left.get("tangent") is not None:
                closing.bracket.offer(judge.point, Tangent(program, left["tangent"]))
            if not translation.has_hidden_columns and not np.isnan(judge.point.z[~program.is_output]).any():
                closing.start(judge.point, *proposed_tangent(translation, judge.point, held))
        diagnosis = diagnose(closing, hints)
        report = make_report(translation, diagnosis, judge, held, tol, solver)
        if judge is not None:
            report = _with_structure(report, translation, values, judge.point.z)
    return report


def leave_evidence(problem: cp.Problem, diagnosis: Diagnosis) -> None:
    """cvxpy has no place for a ray, a Slater point or an atom's multiplier, so they go in the solver's stats."""
    own = diagnosis.own.bracket
    problem.solver_stats.extra_stats = {
        "shape": (own.program.height, own.program.width),
        "interior": own.interior and own.interior.z,
        "directions": [] if diagnosis.direction is None else [diagnosis.direction[: own.program.width]],
        "tangent": own.tangent and own.tangent.state,
    }


def _left_evidence(problem: cp.Problem, program: Program) -> dict[str, Any]:
    left = problem.solver_stats.extra_stats if problem.solver_stats else None
    return left if isinstance(left, dict) and left.get("shape") == (program.height, program.width) else {}


def check_tolerance(tol: float) -> None:
    if not (isinstance(tol, int | float) and 0 < tol < 1):
        raise ValueError(f"tol must be a number between 0 and 1, got {tol!r}.")


def proposed_tangent(translation: Translation, point: Point, held: Array) -> tuple[Tangent, Array]:
    """The constraints' own multipliers, with gradients for the rest, and which rows that settles."""
    known = np.zeros(translation.program.height, bool)
    for entry in translation.constraints:
        if entry.constraint is not None and entry.lowered is not None and held[entry.rows].any():
            for piece in (entry.lowered.own, *entry.lowered.pieces):
                known[piece.rows] = True
    tangent = Tangent.touching(point, held, known)
    for term in translation.program.terms:
        known[term.rows] |= term.rule.smooth
    return tangent, known


def _with_structure(report: Report, translation: Translation, values: dict, z: Array) -> Report:
    """Reject values that break `symmetric` or `diag`, or are NaN, which the program's columns cannot show."""
    if report.status not in (Status.OPTIMAL, Status.NOT_OPTIMAL, Status.INCONCLUSIVE):
        return report
    for name, seen in translation.values(z).items():
        error = np.nan_to_num(np.abs(values[name] - seen), nan=np.inf)
        if error.size and not error.max() <= report.tol * np.abs(seen).max():
            row = tuple(map(int, np.unravel_index(error.argmax(), error.shape)))
            witness = Witness(
                "violated_constraint", "a value that the variable cannot take", name, row, error.max()
            )
            return replace(
                report, status=Status.NOT_OPTIMAL, message="The point is not feasible.", witness=witness
            )
    return report
