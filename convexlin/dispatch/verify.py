"""`verify`, with the specialised solvers as one more source of proposals."""

from __future__ import annotations

import cvxpy as cp

from convexlin.blas import serial_blas
from convexlin.dispatch.reduced.route import verify_any
from convexlin.dispatch.specialised import start_specialised, with_meeting_hulls
from convexlin.dispatch.structure.recognise import recognise
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Report, Status
from convexlin.duality.search.state import Search
from convexlin.duality.verify import verify_with


def verify(problem: cp.Problem, *, tol: float = 1e-6, prove: bool = False, gp: bool = False) -> Report:
    """Judge the point that the variables hold now, whoever put it there. Nothing is changed.

    The solver's status is not believed, and its multipliers are only a proposal.

    Parameters
    ----------
    problem : cvxpy.Problem
        A continuous DCP problem, real or complex; or a non-convex one with a quadratic objective and
        quadratic constraints, which is then bracketed by its Lagrange dual.
    tol : float, default 1e-6
        The relative tolerance on the value and on each constraint.
    prove : bool, default False
        Try for a bracket that holds in exact arithmetic. `Report.proved` says whether it does.
    gp : bool, default False
        Read the problem as a geometric programme, as cvxpy's `solve(gp=True)` does.

    Returns
    -------
    Report
        The verdict, with its bracket, multipliers and witness.

    Raises
    ------
    UnsupportedProblem
        For any other problem, with the cause.
    ValueError
        If the problem is not solved and a variable has no value.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import convexlin as cl
    >>> x = cp.Variable(name="x", value=2.0)
    >>> report = cl.verify(cp.Problem(cp.Minimize(x**2), [x >= 1]))
    >>> print(report.status, round(report.lower, 6))
    not_optimal 1.0
    """
    return verify_any(problem, tol, prove, gp, verify_convex)


def verify_convex(problem: cp.Problem, tol: float, prove: bool = False) -> Report:
    with serial_blas():
        report = verify_with(_consult, problem, tol, prove)
    return with_meeting_hulls(report, Translation(problem)) if report.status == Status.INFEASIBLE else report


def _consult(translation: Translation, search: Search) -> None:
    if structure := recognise(translation):
        start_specialised(structure, search)
