"""What must hold of any dual, against Clarabel's solution of the primal."""

import warnings

import cvxpy as cp
import numpy as np
from pytest import approx

import convexlin as cl


def solved(problem):
    with warnings.catch_warnings(action="ignore"):  # not DPP, a slower backend, or a last digit lost
        try:
            problem.solve(solver=cp.CLARABEL)
        except cp.SolverError:
            problem.solve(solver=cp.SCS, eps=1e-8)
    return problem.solution.opt_val  # `value` evaluates the objective again, and can leave its domain


def check_dual(problem, optimum=None, *, tol=1e-5, twice=True):
    """Primal = dual = printed dual = dual of the dual, and the recovered point is optimal."""
    optimum = approx(solved(problem) if optimum is None else optimum, rel=tol, abs=tol)
    dual = cl.dualize(problem)
    assert type(dual.problem.objective) is not type(problem.objective)
    assert not {v.id for v in dual.problem.variables()} & {v.id for v in problem.variables()}
    assert solved(dual.problem) == optimum
    check_recovery(dual, optimum.expected, tol=300 * tol)
    check_printed(dual, optimum)
    if twice:
        assert solved(cl.dualize(dual.problem).problem) == optimum
    return dual


def check_recovery(dual, optimum, tol):
    """Some point within `tol` of the recovered one is optimal. Evaluating there could leave a domain."""
    primal, point = dual.primal, dual.recover().values()
    near = [
        cp.abs(x - value) <= tol * (1 + np.abs(value))
        for x, value in zip(primal.variables(), point, strict=True)
    ]
    assert solved(cp.Problem(primal.objective, [*primal.constraints, *near])) == approx(
        optimum, rel=tol / 30, abs=tol / 30
    )


def check_printed(dual, optimum):
    """The printed form has the same optimum: solved if it is DCP, else at the other form's solution."""
    printed = dual._textbook
    assert str(dual) and dual.latex() and str(dual.derivation()) and dual.derivation().latex()
    if printed.is_dcp():
        assert solved(printed) == optimum
    elif all(v.value is not None and np.abs(v.value).min() > 1e-5 for v in printed.variables()):
        assert printed.objective.value == approx(optimum.expected, rel=1e-3, abs=1e-3)
