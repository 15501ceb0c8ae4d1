"""The status, values and multipliers that a solve leaves in a problem."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem import SolverStats
from cvxpy.reductions.solution import Solution
from scipy import sparse


def write_back(
    problem: cp.Problem,
    status: str,
    value: float | None,
    values: Mapping[int, Any] | None,
    multipliers: Mapping[int, Any] | None,
    solver_name: str,
    seconds: float | None = None,
    iterations: int | None = None,
) -> None:
    """Leave `problem` as cvxpy's own solve would.

    `values` go by variable id and `multipliers` by constraint id, in the shapes of `dual_value`. Whatever is
    not given becomes None, and so does every variable when `status` says that there is no solution.
    """
    values = values if values and status in cp.settings.SOLUTION_PRESENT else {}
    primal, dual = {}, {}
    for variable in problem.variables():
        if (given := values.get(variable.id)) is not None:
            primal[variable.id] = _as_value(variable, given)
        variable.save_value(primal.get(variable.id))
    for constraint in problem.constraints:
        if (given := (multipliers or {}).get(constraint.id)) is not None:
            dual[constraint.id] = _packed(constraint, given)
            constraint.save_dual_value(dual[constraint.id])
        else:
            for slot in constraint.dual_variables:
                slot.save_value(None)
    attributes = {cp.settings.SOLVE_TIME: seconds, cp.settings.NUM_ITERS: iterations}
    problem._status, problem._value = str(status), value
    problem._solution = Solution(str(status), value, primal, dual, attributes)
    problem._solver_stats = SolverStats.from_dict(attributes, solver_name)
    problem._solver_cache.pop(cp.CLARABEL, None)  # it would keep the problem from pickling


def _as_value(variable: cp.Variable, value: Any) -> Any:
    array = np.array(value, dtype=complex if variable.is_complex() else float).reshape(variable.shape)
    return sparse.diags_array(array.diagonal()) if variable.attributes["diag"] and array.ndim == 2 else array


def _packed(constraint: cp.Constraint, multiplier: Any) -> Any:
    """A `dual_value` as a `Solution` holds it, and as the constraint's `save_dual_value` takes it."""
    if len(constraint.dual_variables) == 1:
        array = (1.0 * np.asarray(multiplier)).reshape(constraint.dual_variables[0].shape)
        return array if array.ndim else array.item()
    pieces = [np.asarray(1.0 * np.asarray(piece)) for piece in multiplier]
    if isinstance(constraint, cp.ExpCone):
        return np.column_stack([piece.ravel(order="F") for piece in pieces]).ravel()
    if isinstance(constraint, cp.PowCone3D):
        return np.array(pieces)

    def by_cone(matrix: np.ndarray, count: int) -> np.ndarray:
        return (matrix.T if constraint.axis == 0 else matrix).reshape(count, -1)

    if isinstance(constraint, cp.PowConeND):
        return np.vstack([by_cone(pieces[0], pieces[1].size).T, pieces[1].ravel(order="F")])
    columns = [*(piece.ravel() for piece in pieces[:-1]), by_cone(pieces[-1], pieces[0].size)]
    return columns if isinstance(constraint, cp.RSOC) else np.column_stack(columns).ravel()


def copy_status(source: cp.Problem, target: cp.Problem) -> None:
    target._status, target._solver_stats = source.status, source.solver_stats


@contextmanager
def values_preserved(problem: cp.Problem) -> Iterator[None]:
    """Restore the variables and multipliers on leaving, since other problems that share them overwrite them.

    A deep copy is no way out: it gives leaves new ids, but keeps compiled forms that name the old ones.
    """
    holders = [*problem.variables(), *(slot for c in problem.constraints for slot in c.dual_variables)]
    before = [holder._value for holder in holders]
    try:
        yield
    finally:
        for holder, value in zip(holders, before, strict=True):
            holder._value = value
