"""Each installed solver's claim about a problem, beside the verdict on its answer."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

from convexlin.cvxpy_internals import values_preserved
from convexlin.dispatch.verify import verify
from convexlin.duality.problem.support import ComplexProblem, require_supported
from convexlin.duality.reductions.complex import RealForm
from convexlin.duality.verify import check_tolerance
from convexlin.quiet import silenced

LIMITS = {cp.HIGHS: {"time_limit": 30.0}}  # unlike the others it has no limit of its own, and it can cycle


def compare_solvers(
    problem: cp.Problem, solvers: Iterable[str] | None = None, *, tol: float = 1e-6
) -> pd.DataFrame:
    """Each solver's claim about a problem, beside the verdict of `verify` on its answer.

    Parameters
    ----------
    problem : cvxpy.Problem
        It is left as it was.
    solvers : sequence of str, optional
        cvxpy's names for them. By default all that are installed. Each runs with cvxpy's defaults.
    tol : float, default 1e-6
        The tolerance of the verdicts.

    Returns
    -------
    pandas.DataFrame
        For each solver its `claim`, `value` and `seconds`, the `verdict`, and as `error` how far the value
        lies outside the bracket on the optimum.

    Raises
    ------
    UnsupportedProblem
        If the problem is of a kind that it does not take.
    ValueError
        If a solver is not installed.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])
    >>> cl.compare_solvers(problem, ["CLARABEL"])["verdict"].tolist()
    ['optimal']
    """
    check_tolerance(tol)
    try:
        require_supported(problem)
    except ComplexProblem:
        require_supported(RealForm(problem).problem)
    solvers = cp.installed_solvers() if solvers is None else solvers
    names = [solvers] if isinstance(solvers, str) else list(solvers)
    if unknown := [name for name in names if name.upper() not in cp.installed_solvers()]:
        raise ValueError(
            f"solvers: {unknown[0]!r} is not installed; there are {', '.join(cp.installed_solvers())}."
        )
    with values_preserved(problem):
        rows = [_trial(cp.Problem(problem.objective, problem.constraints), name, tol) for name in names]
    return pd.DataFrame(rows, columns=["solver", "claim", "value", "seconds", "verdict", "error"]).set_index(
        "solver"
    )


def _trial(problem: cp.Problem, solver: str, tol: float) -> tuple[Any, ...]:
    start = time.perf_counter()
    try:
        with silenced():  # the table says whether the answer is accurate
            problem.solve(solver=solver, **LIMITS.get(solver.upper(), {}))
    except cp.SolverError as error:
        claim = "unsupported" if "cannot solve" in str(error) else "failed"
        return solver, claim, np.nan, time.perf_counter() - start, "no answer", np.nan
    seconds, report = time.perf_counter() - start, verify(problem, tol=tol)
    inside = report.lower <= report.value <= report.upper
    distance = 0.0 if inside else max(report.lower - report.value, report.value - report.upper)
    return solver, problem.status, problem.value, seconds, str(report.status), distance
