"""Solve a problem, write the answer back, and verify it."""

from __future__ import annotations

from dataclasses import replace

import cvxpy as cp
import numpy as np

from convexlin.blas import serial_blas
from convexlin.cvxpy_internals import write_back
from convexlin.duality.certify.judgement import Judge
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Report, Status
from convexlin.duality.reporting import make_report
from convexlin.duality.search.conic import Attempt, run_quietly, solver_for, suits_interior_point
from convexlin.duality.search.diagnosis import Hints, diagnose
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.support import require_supported
from convexlin.duality.verify import check_tolerance, leave_evidence, proposed_dual
from convexlin.solving.specialised import start_specialised, with_meeting_hulls
from convexlin.solving.structure.recognise import recognise
from convexlin.solving.verify import verify

CVXPY_STATUS = {Status.OPTIMAL: cp.OPTIMAL, Status.INFEASIBLE: cp.INFEASIBLE, Status.UNBOUNDED: cp.UNBOUNDED}


UNRESOLVED = "Undecided: rounding in the constraints is worth more than tol. Centre and scale the data."


def solve(problem: cp.Problem, *, solver: str | None = None, tol: float = 1e-8) -> Report:
    """Solve to a relative gap of `tol`, leave values and multipliers in the problem, and report the evidence.

    With no `solver`, one is chosen, and its answer is rescaled, polished or replaced until it passes the
    check. A named solver runs through cvxpy, and its answer is only checked.
    """
    check_tolerance(tol)
    if solver is not None:
        require_supported(problem)
        problem.solve(solver=solver)
        return verify(problem, tol=tol)
    with serial_blas(), np.errstate(all="ignore"):
        translation, hints = Translation(problem), Hints()
        refinement = GapRefinement(translation.program, tol / 2)
        if structure := recognise(translation):
            start_specialised(structure, refinement, hints)
        else:
            _start_plain(translation, refinement, hints)
        diagnosis = diagnose(refinement, hints)
        diagnosis.bracket.step_off_domains()
        judge, best = None, diagnosis.best
        if best is not None and diagnosis.outcome not in (Status.INFEASIBLE, Status.UNBOUNDED):
            judge = Judge(best, translation.hidden, refinement.units, tol)
        used = refinement.solver or (
            structure.solver if structure else solver_for(refinement.program, Attempt())
        )
        report = make_report(translation, diagnosis, judge, np.zeros(translation.program.height), tol, used)
    if report.status == Status.NOT_OPTIMAL:  # nothing better was found, so this is all that can be said
        report = replace(report, status=Status.INCONCLUSIVE, message=UNRESOLVED, witness=None)
    _write(translation, report, None if judge is None else judge.point.z)
    leave_evidence(problem, diagnosis)
    report = report.with_source(problem, translation.held_values())
    return with_meeting_hulls(report, translation)


def _start_plain(translation: Translation, refinement: GapRefinement, hints: Hints) -> None:
    """The problem as written solves quickest, and cvxpy keeps it compiled between Parameter values."""
    if (
        translation.has_hidden_columns
        or not translation.variables
        or not suits_interior_point(refinement.program)
    ):
        return
    claim, held = (
        run_quietly(translation.problem, "CLARABEL", warm_start=False),
        translation.held_multipliers(),
    )
    if claim in cp.settings.SOLUTION_PRESENT:
        point = PrimalPoint(refinement.program, translation.point(translation.held_values()))
        refinement.start(point, *proposed_dual(translation, point, held))
        refinement.sharpen()
    elif claim == cp.INFEASIBLE:
        hints.farkas = held


def _write(translation: Translation, report: Report, z: np.ndarray | None) -> None:
    values = {} if z is None else translation.values(z)
    multipliers = (report.witness.multipliers if report.witness else None) or report.multipliers
    write_back(
        translation.problem,
        CVXPY_STATUS.get(report.status, cp.OPTIMAL_INACCURATE if values else cp.SOLVER_ERROR),
        report.value,
        {translation.variables[name].variable.id: value for name, value in values.items()},
        {
            e.constraint.id: multipliers.get(e.label)
            for e in translation.constraints
            if e.constraint is not None
        },
        str(report.solver),
    )
