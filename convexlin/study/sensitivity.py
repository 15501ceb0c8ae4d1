"""The table of slacks, prices and ranges of a problem, and its gradient in each Parameter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

from convexlin.blas import serial_blas
from convexlin.cvxpy_internals import values_preserved
from convexlin.dispatch.solve import solve
from convexlin.duality.problem.support import require_supported
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Report, Status
from convexlin.duality.sensitivity.deferred import lowering_kept
from convexlin.duality.sensitivity.gradients import parameter_gradients
from convexlin.duality.sensitivity.rows import PricedRows, row_indices
from convexlin.duality.sensitivity.table import bare_table, table
from convexlin.stored import Stored
from convexlin.study.printing.sensitivity import sensitivity_html, sensitivity_text

NUMBERS = ["slack", "price_down", "price_up", "range_low", "range_high"]


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Stored):
    """What `sensitivity` returns. NaN stands for what is not established, or does not exist.

    Attributes
    ----------
    constraints : pandas.DataFrame
        Each row's slack, prices and range.
    parameters : dict
        The optimum's gradient in each Parameter, by name.
    report : Report
        That of the solve.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x, floor = cp.Variable(), cp.Parameter(name="floor", value=3.0)
    >>> found = cl.sensitivity(cp.Problem(cp.Minimize(x**2), [x >= floor]))
    >>> round(float(found.parameters["floor"]), 6)
    6.0
    """

    constraints: pd.DataFrame
    parameters: dict[str, Any]
    report: Report

    def __repr__(self) -> str:
        return sensitivity_text(self)

    def _repr_html_(self) -> str:
        return sensitivity_html(self)


def sensitivity(problem: cp.Problem, *, ranges: bool = True) -> Sensitivity:
    """Solve a problem, and say how its optimum answers a change of each constant side and each Parameter.

    Parameters
    ----------
    problem : cvxpy.Problem
        It is left as it was. For a mixed-integer one, see `fix_integers`.
    ranges : bool
        Without them a large degenerate or curved problem takes much less time. Their columns are then NaN.

    Returns
    -------
    Sensitivity
        `constraints` is a data frame with a line for each row, and for each cone: its `label`,
        `row` and `slack`; the optimum's left and right slopes in its constant side, `price_down` and
        `price_up`; and `range_low` ≤ 0 ≤ `range_high`, the shifts of that side over which those slopes hold,
        or on a curved problem over which the active set holds. `parameters` has the optimum's gradient in
        each Parameter, by name, and `report` is that of the solve.

    Raises
    ------
    ValueError
        If the verdict on the problem is not "optimal".
    UnsupportedProblem
        If `solve` refuses the problem.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> power = cp.Variable(2, bounds=[0, 100], name="power")
    >>> problem = cp.Problem(cp.Minimize(power @ [20, 35]), [(cp.sum(power) == 100).set_label("demand")])
    >>> cl.sensitivity(problem).constraints.values.tolist()[0][3:]
    [20.0, 35.0, -100.0, 100.0]
    """
    require_supported(problem)
    with values_preserved(problem), lowering_kept():
        report = solve(twin := cp.Problem(problem.objective, problem.constraints))
        if report.status != Status.OPTIMAL:
            hint = " The report of solve() has the conflict." * (report.status == Status.INFEASIBLE)
            raise ValueError(f"problem has no optimum to study. {report.status}: {report.message}{hint}")
        with serial_blas(), np.errstate(all="ignore"):
            translation = (report._deferred and report._deferred.take_translation()) or Translation(twin)
            rows = PricedRows(translation, cones=True)
            multipliers = report._deferred and report._deferred.multipliers(translation)
            numbers = table(rows, multipliers, ranges) if multipliers else bare_table(rows, report)
            gradients = parameter_gradients(translation, multipliers.active.optimum if multipliers else None)
    numbers[rows.are_vacuous()] = np.inf, 0, 0, -np.inf, np.inf
    numbers[:, 3:] *= 1 if ranges else np.nan
    names = {
        "label": np.repeat(np.array([entry.label for entry in rows.entries], object), rows.sizes),
        "row": [index for entry in rows.entries for index in row_indices(entry.rows.shape)],
    }
    return Sensitivity(
        pd.DataFrame(names | dict(zip(NUMBERS, numbers.T + 0.0, strict=True))), gradients, report
    )
