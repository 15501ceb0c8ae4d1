"""`solve` and `verify` for what is not real and convex as it is written: each kind goes to its own module."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import cvxpy as cp

from convexlin.duality.problem.support import ComplexProblem, NotDCP
from convexlin.duality.report import Report

Solve = Callable[[cp.Problem, float], Report]  # given a real DCP problem and tol
Verify = Callable[[cp.Problem, float, bool], Report]  # and `prove`


def solve_any(problem: cp.Problem, tol: float, gp: bool, solve: Solve, verify: Verify, named: bool) -> Report:
    """A `named` solver's answer is only checked. The modules load on first use."""
    if gp:
        from convexlin.dispatch.reduced.geometric import solve_geometric

        return solve_geometric(problem, tol, solve, verify, named)
    try:
        return solve(problem, tol)
    except (ComplexProblem, NotDCP) as error:
        cause = error
    if isinstance(cause, NotDCP):
        from convexlin.dispatch.reduced.nonconvex import solve_nonconvex

        return solve_nonconvex(problem, tol, solve, cause)
    from convexlin.dispatch.reduced.complex import solve_complex

    return solve_complex(
        problem, partial(solve_any, tol=tol, gp=False, solve=solve, verify=verify, named=named)
    )


def verify_any(problem: cp.Problem, tol: float, prove: bool, gp: bool, verify: Verify) -> Report:
    if gp:
        from convexlin.dispatch.reduced.geometric import verify_geometric

        return verify_geometric(problem, tol, prove, verify)
    try:
        return verify(problem, tol, prove)
    except (ComplexProblem, NotDCP) as error:
        cause = error
    if isinstance(cause, NotDCP):
        from convexlin.dispatch.reduced.nonconvex import verify_nonconvex

        return verify_nonconvex(problem, tol, prove, cause)
    from convexlin.dispatch.reduced.complex import verify_complex

    return verify_complex(problem, partial(verify_any, tol=tol, prove=prove, gp=False, verify=verify))
