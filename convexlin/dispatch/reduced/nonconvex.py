"""`solve` and `verify` for a non-convex problem with a quadratic objective and quadratic constraints."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np

from convexlin import deadline
from convexlin.blas import serial_blas
from convexlin.dispatch.reduced.route import Solve
from convexlin.dispatch.state import held_multipliers, iterations_of, write
from convexlin.duality.inner import solve_inner
from convexlin.duality.nonconvex.quadratics import Lowered
from convexlin.duality.nonconvex.reading import Reading, quadratic_or_refused
from convexlin.duality.nonconvex.reporting import NO_PROOF, make_report
from convexlin.duality.nonconvex.search import DUAL_TOL, Search
from convexlin.duality.problem.support import NotDCP
from convexlin.duality.program.translation import held_value
from convexlin.duality.report import Report
from convexlin.duality.verify import SEARCH_SHARE, has_point


def solve_nonconvex(problem: cp.Problem, tol: float, solve: Solve, cause: NotDCP) -> Report:
    """`solve` is given the semidefinite dual."""
    start, solved = time.perf_counter(), list[tuple[cp.Problem, Report]]()

    def solve_dual(dual: cp.Problem) -> Report:
        solved.append((dual, solve(dual, DUAL_TOL)))
        return solved[-1][1]

    with serial_blas(), np.errstate(all="ignore"):
        lowered = _lowered(problem, cause)
        search = Search(lowered.program, tol / 2)
        deadline.run_stoppably(partial(search.run, None, solve_dual))
        evidence, solver = search.evidence, solved[0][1].solver if solved else None
        x = search.near if evidence.upper is None else evidence.upper.x
        x = x if evidence.ray is None and evidence.contradiction is None else None
        report = make_report(lowered, evidence, x, lowered.multipliers({}), tol, solver)
    write(
        problem,
        report,
        {} if x is None else lowered.values(x),
        start,
        iterations_of(solved[0][0]) if solved else 1,
    )
    return report


def verify_nonconvex(problem: cp.Problem, tol: float, prove: bool, cause: NotDCP) -> Report:
    with np.errstate(all="ignore"):
        lowered = _lowered(problem, cause)
        values = {name: held_value(placed.variable) for name, placed in lowered.variables.items()}
        x = lowered.point(values) if has_point(problem, values) else None
        search = Search(lowered.program, SEARCH_SHARE * tol)
        start = x if x is not None and np.isfinite(lowered.program.errors(x)).all() else None
        deadline.run_stoppably(partial(search.run, start, partial(solve_inner, tol=DUAL_TOL)))
        solver = problem.solver_stats.solver_name if problem.solver_stats else None
        report = make_report(
            lowered, search.evidence, x, lowered.multipliers(held_multipliers(problem)), tol, solver
        )
    return replace(report, proof_note=f"Not proved: {NO_PROOF}.") if prove else report


def _lowered(problem: cp.Problem, cause: NotDCP) -> Lowered:
    with quadratic_or_refused(cause):
        return Lowered(Reading(problem))
