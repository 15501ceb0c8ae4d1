"""What a user's problem holds, read and written around a solve."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

import cvxpy as cp

from convexlin.cvxpy_internals import write_back
from convexlin.duality.problem.labels import constraints_by_label, variables_by_name
from convexlin.duality.report import Report, Status

_STATUS = {Status.OPTIMAL: cp.OPTIMAL, Status.INFEASIBLE: cp.INFEASIBLE, Status.UNBOUNDED: cp.UNBOUNDED}


def held_multipliers(problem: cp.Problem) -> dict[str, Any]:
    labelled = constraints_by_label(problem).items()
    return {
        label: c.dual_value for label, c in labelled if all(d.value is not None for d in c.dual_variables)
    }


def hold_multipliers(problem: cp.Problem, multipliers: Mapping[str, Any]) -> None:
    for label, constraint in constraints_by_label(problem).items():
        if label in multipliers:
            slots = constraint.dual_variables
            pieces = multipliers[label] if len(slots) > 1 else [multipliers[label]]
            for slot, piece in zip(slots, pieces, strict=True):
                slot.save_value(piece)


def write(
    problem: cp.Problem, report: Report, values: Mapping[str, Any], start: float, iterations: int
) -> None:
    """As cvxpy's solve would leave it. `start` is by `time.perf_counter`."""
    multipliers = (report.witness.multipliers if report.witness else None) or report.multipliers
    has_values = bool(values) and all(value is not None for value in values.values())
    write_back(
        problem,
        _STATUS.get(report.status, cp.OPTIMAL_INACCURATE if has_values else cp.SOLVER_ERROR),
        report.value,
        {x.id: values.get(name) for name, x in variables_by_name(problem).items()},
        {c.id: multipliers.get(label) for label, c in constraints_by_label(problem).items()},
        str(report.solver),
        time.perf_counter() - start,
        iterations,
    )


def iterations_of(problem: cp.Problem) -> int:
    return problem.solver_stats.num_iters if problem.solver_stats else 1
