"""Solve a problem, write the answer back, and verify it."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin import deadline
from convexlin.blas import serial_blas
from convexlin.dispatch.memory import Memory, recall, remember
from convexlin.dispatch.named import run_named
from convexlin.dispatch.reduced.route import solve_any
from convexlin.dispatch.specialised import start_specialised, with_meeting_hulls
from convexlin.dispatch.state import write
from convexlin.dispatch.structure.recognise import recognise
from convexlin.dispatch.verify import verify_convex
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.verdict import decide_best
from convexlin.duality.problem.support import require_supported
from convexlin.duality.program.affine import Array
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Report
from convexlin.duality.reporting import make_report
from convexlin.duality.search import log
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.state import Search
from convexlin.duality.search.strategies import run
from convexlin.duality.search.warm_start import WarmStart
from convexlin.duality.verify import check_tolerance, leave_evidence


def solve(
    problem: cp.Problem,
    *,
    solver: str | None = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
    verbose: bool = False,
    gp: bool = False,
    **solver_options: Any,
) -> Report:
    """Solve a problem, leave values and multipliers in it as cvxpy would, and report the evidence.

    Parameters
    ----------
    problem : cvxpy.Problem
        Any that `verify` takes.
    solver : str, optional
        By default one is chosen, and its answer is refined or replaced until it passes the check. A named
        solver runs through cvxpy, and its answer is only checked.
    tol : float, default 1e-8
        The relative tolerance on the value and on each constraint.
    time_limit : float, optional
        After this many seconds, the report has the best bracket so far.
    verbose : bool, default False
        Print each step with its bracket.
    gp : bool, default False
        Read the problem as a geometric programme, as in cvxpy.
    **solver_options
        Passed to the named solver.

    Returns
    -------
    Report
        The verdict, with its bracket, multipliers and witness. A problem with no optimum is no error.

    Raises
    ------
    UnsupportedProblem
        If `verify` does not take the problem, with the cause.
    ValueError
        If `tol` or `time_limit` is out of its range.
    TypeError
        If there are `solver_options` and no `solver`.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])
    >>> report = cl.solve(problem)
    >>> print(report.status, round(report.value, 6), round(float(x.value), 6))
    optimal 1.0 1.0
    """
    check_tolerance(tol)
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
        raise ValueError(f"time_limit must be a positive number of seconds, got {time_limit!r}.")
    if solver is None and solver_options:
        raise TypeError(
            f"solve() has no option {next(iter(solver_options))!r}. A solver's own options need solver=."
        )
    convex = partial(_solve_convex, solver=solver, verbose=verbose, options=solver_options)
    with deadline.time_limit(time_limit):
        return solve_any(problem, tol, gp, convex, verify_convex, named=solver is not None)


def _solve_convex(
    problem: cp.Problem, tol: float, solver: str | None, verbose: bool, options: dict[str, Any]
) -> Report:
    if solver is None:
        with log.printed(verbose):
            return _solve(problem, tol, None)
    require_supported(problem)
    if not run_named(problem, solver, verbose, options):
        return _solve(problem, tol, solver)  # with no time left, which reports that nothing is known
    with log.printed(verbose):
        return verify_convex(problem, tol)


def _solve(problem: cp.Problem, tol: float, solver: str | None) -> Report:
    start = time.perf_counter()
    with serial_blas(), np.errstate(all="ignore"):
        memory = recall(problem)
        translation = Translation(problem, memory.lowering)
        memory = memory if translation.lowering is memory.lowering else Memory(translation.lowering)
        program, own = translation.program, GapRefinement(translation.program, tol / 2)
        search, own.solver = Search(own, translation.sense), solver
        deadline.run_stoppably(partial(_search, translation, search, memory))
        certificates, answer = search.certificates(), _as_the_user_sees_it(translation, own.answer())
        verdict = decide_best(program, certificates, answer, translation.hidden, tol)
        report = make_report(translation, verdict, np.zeros(program.height), tol, own.solver)
    values = verdict.point and translation.values(verdict.point.z)
    write(problem, report, values or {}, start, own.iterations)
    leave_evidence(translation, certificates)
    remember(problem, replace(memory, start=None if deadline.is_past() else WarmStart.after(own)))
    return with_meeting_hulls(report, translation).with_source(problem, translation.held_values())


def _as_the_user_sees_it(translation: Translation, point: PrimalPoint | None) -> Array | None:
    """Where a hidden row fails, the hidden columns understate their atom, so they are worked out again."""
    if point is None:
        return None
    is_understated = translation.hidden.any() and not point.nearly_feasible
    return translation.point(translation.values(point.z)) if is_understated else point.z


def _search(translation: Translation, search: Search, memory: Memory) -> None:
    deadline.check()
    search.refinement.hints.previous = memory.start.pair if memory.start else None
    if structure := recognise(translation):
        search.refinement.solver = structure.solver
        start_specialised(structure, search)
    elif memory.start:
        memory.start.resume(search.refinement)
        search.log("warm start")
    run(search)
