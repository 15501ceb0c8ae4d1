"""Solve a problem, write the answer back, and verify it."""

from __future__ import annotations

import warnings
from dataclasses import replace

import cvxpy as cp
import numpy as np

from convexlin.duality.check.judgement import Judge
from convexlin.duality.cvxpy_internals import write_back
from convexlin.duality.model.translation import Translation
from convexlin.duality.report import Report, Status
from convexlin.duality.reporting import make_report
from convexlin.duality.search.closing import Closing
from convexlin.duality.search.diagnosis import Diagnosis, diagnose
from convexlin.duality.support import require_supported
from convexlin.duality.verify import check_tolerance, verify

CVXPY_STATUS = {
    Status.OPTIMAL: cp.OPTIMAL,
    Status.INFEASIBLE: cp.INFEASIBLE,
    Status.UNBOUNDED: cp.UNBOUNDED,
}


def solve(problem: cp.Problem, *, solver: str | None = None, tol: float = 1e-8) -> Report:
    check_tolerance(tol)
    if solver is not None:
        require_supported(problem)
        with warnings.catch_warnings():
            problem.solve(solver=solver)
        return verify(problem, tol=tol)
    translation = Translation(problem)
    with np.errstate(all="ignore"):
        closing = Closing(translation.program, tol / 2)
        diagnosis = diagnose(closing)
        return _conclude(translation, diagnosis, tol, closing.solver or "CLARABEL")


def _conclude(translation: Translation, diagnosis: Diagnosis, tol: float, solver: str) -> Report:
    best, judge = diagnosis.best, None
    if best is not None and diagnosis.outcome not in (Status.INFEASIBLE, Status.UNBOUNDED):
        judge = Judge(best, translation.hidden, diagnosis.own.units, tol)
    report = make_report(translation, diagnosis, judge, np.zeros(translation.program.height), tol, solver)
    values = {} if judge is None else translation.values(judge.point.z)
    multipliers = report.witness.multipliers if report.status == Status.INFEASIBLE else report.multipliers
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
        solver,
    )
    return report
