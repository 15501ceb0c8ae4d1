"""Clarabel with tolerances that suit the recovery of a primal point, whatever the units of the data."""

from __future__ import annotations

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexlin.quiet import silenced

TIGHT = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-12)
# With data of size 1e8, Clarabel takes its first iterates for proof of infeasibility.
NO_RAYS = dict.fromkeys(["tol_infeas_abs", "tol_infeas_rel"], 1e-30)
ORDINARY = 1e4  # the most that Clarabel's own equilibration scales by


def solve_tightly(problem: cp.Problem) -> bool:
    """Whether an optimum was found, which the problem then holds."""
    for settings, rescaled in ((TIGHT, True), (TIGHT | NO_RAYS, False), (NO_RAYS, True)):
        with silenced(), suppress(cp.SolverError):
            _by_clarabel(problem, settings, rescaled)
            if problem.status == cp.OPTIMAL:
                return True
    return False


def _by_clarabel(problem: cp.Problem, settings: dict[str, float], rescaled: bool) -> None:
    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, solver_opts={})
    rows = _row_sizes(data["A"])
    is_linear = np.arange(len(rows)) < data["dims"].zero + data["dims"].nonneg  # a cone's rows scale together
    A = sparse.coo_array(data["A"])
    # Dividing a row would lose its small entries.
    has_small = np.isin(np.arange(len(rows)), A.row[(A.data != 0) & (np.abs(A.data) <= 1)])
    divisors = np.where(is_linear & (rows > ORDINARY) & ~has_small & rescaled, rows, 1.0)
    data = data | {"A": sparse.csc_array(A / divisors[:, None]), "b": data["b"] / divisors}
    point, cost = _units(data) if rescaled else (1.0, 1.0)
    scales = {"b": 1 / point, "c": 1 / cost, "P": point / cost}
    data = data | {key: data[key] * scale for key, scale in scales.items() if key in data}
    found = chain.solve_via_data(problem, data, solver_opts=dict(settings))
    problem._solver_cache.clear()  # or a later solve would inherit the tolerances
    answer = SimpleNamespace(**{key: getattr(found, key) for key in ("status", "solve_time", "iterations")})
    answer.x, answer.z = np.multiply(found.x, point), np.multiply(found.z, cost / divisors)
    answer.obj_val = found.obj_val * point * cost
    if (point, cost) != (1, 1) and not _is_accurate(data, found):
        raise cp.SolverError
    problem.unpack_results(answer, chain, inverse)


def _row_sizes(A: Any) -> np.ndarray:
    return abs(A).max(axis=1).toarray().ravel() if A.size else np.zeros(A.shape[0])


def _units(data: dict[str, Any]) -> tuple[float, float]:
    """The likely sizes of the point and of the objective's slope, or 1 where they are near enough to it.

    Clarabel equilibrates A, but its tolerances take these two to be near 1.
    """
    rows = _row_sizes(data["A"])
    reach = (np.abs(data["b"])[rows > 0] / rows[rows > 0]).max(initial=0)
    slope, curvature = np.abs(data["c"]).max(), abs(data["P"]).max() if "P" in data else 0.0
    point = min(filter(None, [reach, curvature and slope / curvature]), default=1.0)
    sizes = point, slope or curvature * point or 1.0
    return (1.0, 1.0) if all(1 / ORDINARY < size < ORDINARY for size in sizes) else sizes


def _is_accurate(data: dict[str, Any], found: Any) -> bool:
    """Whether the residuals barely move the value. Clarabel divides them by the size of the whole answer."""
    x, z, A = np.array(found.x), np.array(found.z), data["A"]
    stationarity = data["c"] + A.T @ z + (data["P"] @ x if "P" in data else 0)
    error = np.abs(stationarity) @ np.abs(x) + np.abs(A @ x + found.s - data["b"]) @ np.abs(z)
    return bool(error <= 1e-6 * max(1, abs(found.obj_val)))
