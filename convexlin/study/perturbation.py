"""The optimum as a function of a constraint's constant side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality

from convexlin.blas import serial_blas
from convexlin.cvxpy_internals import replacing, rewritten, values_preserved
from convexlin.dispatch.solve import solve
from convexlin.duality.problem.attributes import labelled_attributes
from convexlin.duality.problem.integers import continuous_twin
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Status
from convexlin.duality.sensitivity.rows import PricedRows, joint_price
from convexlin.stored import Stored


@dataclass(frozen=True, eq=False)
class Perturbation(Stored):
    """What `perturbation` returns: the optimum p*(u) as a constraint's constant side rises by u.

    Attributes
    ----------
    label : str
        The constraint.
    shifts, values : ndarray
        u, and p*(u), which is infinite where infeasible or unbounded, and NaN where undecided.
    optimum : float
        p*(0).
    slope, slope_down : float
        The right slope at 0, which is the shadow price, and the left one. Each is infinite if the least shift
        that way is infeasible, and NaN where it is not established.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])
    >>> curve = cl.perturbation(problem, "floor", [1, 2])
    >>> curve.values.round(6).tolist(), curve.tangent.round(6).tolist()
    ([4.0, 9.0], [3.0, 5.0])
    """

    label: str
    shifts: np.ndarray
    values: np.ndarray
    optimum: float
    slope: float
    slope_down: float = np.nan

    @property
    def slope_up(self) -> float:
        return self.slope

    @property
    def has_kink(self) -> bool:
        return not (
            np.isnan(self.slope_down)
            or np.isnan(self.slope)
            or np.isclose(self.slope_down, self.slope, 1e-6, 0)
        )

    @property
    def tangent(self) -> np.ndarray:
        """What the two slopes predict. It never lies above a minimum's p*(u), or below a maximum's."""
        slopes = np.select([self.shifts < 0, self.shifts > 0], [self.slope_down, self.slope])
        return self.optimum + slopes * self.shifts


def perturbation(problem: cp.Problem, label: str, shifts: Any, *, row: Any = None) -> Perturbation:
    """Solve with the constant side of a labelled equality or inequality raised by each of the `shifts`.

    Parameters
    ----------
    problem : cvxpy.Problem
        It is left as it was.
    label : str
        The constraint, or a variable's bound such as "x upper".
    shifts : sequence of float
        The amounts u that are added.
    row : index, optional
        The rows that move. By default all move together.

    Returns
    -------
    Perturbation
        The optimum at each shift in `values`, and its slopes at zero in `slope_down` and `slope_up`.

    Raises
    ------
    ValueError
        If no equality or inequality has the label, or a shift is not finite.
    IndexError
        If it has no such row.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable()
    >>> curve = cl.perturbation(cp.Problem(cp.Minimize(cp.abs(x)), [(x == 0).set_label("x")]), "x", [-1, 2])
    >>> curve.values.tolist(), curve.slope_down, curve.slope_up
    ([1.0, 2.0], -1.0, 1.0)
    """
    shifts = np.atleast_1d(np.array(shifts, dtype=float))
    if shifts.ndim != 1 or not np.isfinite(shifts).all():
        raise ValueError("shifts must be a sequence of finite numbers.")
    translation = Translation(problem)
    priced = {entry.label: entry for entry in PricedRows(translation).entries}
    if label not in priced:
        raise ValueError(f"label: no equality or inequality is labelled {label!r}; there are {list(priced)}.")
    entry, moved = priced[label], np.zeros(priced[label].rows.shape or 1)
    try:
        moved[... if row is None else row] = 1
    except IndexError:
        raise IndexError(f"row: {label!r} has the shape {entry.rows.shape}, and no row {row!r}.") from None
    assert entry.lowered is not None and entry.lowered.price_sign is not None
    moved = entry.lowered.price_sign * moved.reshape(entry.rows.shape)
    objective, constraints, position = _written_out(translation, label)
    constraint = constraints[position]
    excess = -constraint.expr if isinstance(constraint, cp.NonNeg) else constraint.expr

    def optimum(shift: float) -> float:
        shifted = excess + shift * moved
        constraints[position] = shifted == 0 if isinstance(constraint, Equality | cp.Zero) else shifted <= 0
        report = solve(cp.Problem(objective, constraints))
        return np.nan if report.status == Status.INCONCLUSIVE else report.value

    with values_preserved(problem):
        report = solve(cp.Problem(problem.objective, problem.constraints))
        values = np.array([optimum(shift) for shift in shifts])
    slopes = [np.nan, np.nan]
    with serial_blas(), np.errstate(all="ignore"):
        if multipliers := report._deferred and report._deferred.multipliers(translation):
            direction = np.bincount(entry.rows.ravel(), moved.ravel(), translation.program.height)
            slopes = [joint_price(translation, multipliers, direction, side) for side in (1, -1)]
    return Perturbation(label, shifts, values, report.value, *slopes)


def _written_out(translation: Translation, label: str) -> tuple[Any, list[cp.Constraint], int]:
    """The objective, the constraints and the label's place among them. A bound becomes a constraint."""
    problem = translation.problem
    if label in (labels := [e.label for e in translation.constraints if e.constraint is not None]):
        return problem.objective, problem.constraints, labels.index(label)
    twins, bounds = dict[int, cp.Variable](), dict[str, cp.Constraint]()
    for name, placed in translation.variables.items():
        bounds = labelled_attributes(name, placed.variable)
        if label in bounds:
            twins = {id(placed.variable): continuous_twin(placed.variable, bounded=False)}
            break
    roots = problem.objective, *bounds.values(), *problem.constraints
    objective, *constraints = (rewritten(root, replacing(twins)) for root in roots)
    if label in bounds and cp.Problem(objective, constraints).is_dcp():
        return objective, constraints, list(bounds).index(label)
    raise ValueError(f"label: {label!r} cannot be shifted, because the problem's convexity rests on it.")
