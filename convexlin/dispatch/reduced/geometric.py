"""`solve` and `verify` for a geometric programme: those of its convex form, in the user's units."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality

from convexlin import deadline
from convexlin.cvxpy_internals import copy_status, values_preserved
from convexlin.dispatch.reduced.route import Solve, Verify
from convexlin.dispatch.state import held_multipliers, hold_multipliers, iterations_of, write
from convexlin.duality.certify.tolerances import WIDENING
from convexlin.duality.kkt import worst_entry
from convexlin.duality.problem.labels import attribute_label, variables_by_name
from convexlin.duality.program.translation import held_value
from convexlin.duality.reductions.geometric import LogForm
from convexlin.duality.reductions.report import ABOUT_THE_POINT, ConvertedPrices, ReducedReport
from convexlin.duality.report import Report, Status, Witness
from convexlin.duality.verify import has_point

NO_PROOF = "the logarithms of a geometric programme's data are rounded"


def solve_geometric(problem: cp.Problem, tol: float, solve: Solve, verify: Verify, named: bool) -> Report:
    """The problem in logarithms is the one to solve, since its numbers are of ordinary size."""
    start, form = time.perf_counter(), LogForm(problem)
    first = solve(convex := form.problem(), tol)
    report = _in_user_units(form, first, convex, None)
    if first.status in ABOUT_THE_POINT and np.isfinite(first.value):
        checked = form.for_checking(first.value)
        hold_multipliers(checked, first.multipliers)
        copy_status(convex, checked)
        second = verify(checked, tol, False)
        if deadline.is_past() and second.status == Status.INCONCLUSIVE:
            message = "Undecided: The time limit was reached."
            report = replace(report, status=Status.INCONCLUSIVE, message=message, witness=None)
        else:
            second = second if named or second.status == Status.OPTIMAL else solve(checked, tol)
            report = _judged(
                form, second, checked, first.value, lambda: _in_user_units(form, first, convex, None)
            )
    values = {name: None if y.value is None else np.exp(y.value) for name, y in form.variables.items()}
    if first.status == Status.UNBOUNDED and form.sense > 0 and report.witness:
        values = dict(report.witness.point)  # an unattained infimum comes with a feasible point
        for x, value in zip(problem.variables(), values.values(), strict=True):
            x.save_value(value)
        report = replace(report, value=float(np.sum(problem.objective.value)))
    write(problem, report, values, start, iterations_of(convex))
    return report


def verify_geometric(problem: cp.Problem, tol: float, prove: bool, verify: Verify) -> Report:
    form = LogForm(problem)
    values: dict[str, Any] = dict(zip(form.variables, map(held_value, problem.variables()), strict=True))
    outside = {}
    if given := has_point(problem, values):
        outside = {name: ~((x > 0) & (x < np.inf)) for name, x in values.items() if x is not None}
        for name, y in form.variables.items():
            y.save_value(np.log(np.where(outside[name], 1.0, values[name])))

    def verified(convex: cp.Problem) -> Report:
        hold_multipliers(convex, held_multipliers(problem))
        copy_status(problem, convex)
        return verify(convex, tol, False)

    def in_logarithms() -> Report:
        return _in_user_units(form, verified(convex := form.problem()), convex, None)

    with np.errstate(all="ignore"):
        shift = float(np.log(np.asarray(problem.objective.value, float).sum())) if given else np.nan
    if given:
        shift = shift if np.isfinite(shift) and not any(map(np.any, outside.values())) else 0.0
        checked = form.for_checking(shift)
        report = _judged(form, verified(checked), checked, shift, in_logarithms)
    else:
        report = in_logarithms()
    for name in (name for name in outside if outside[name].any()):
        report = replace(report, value=form.sense * np.inf)
        row = worst_entry(np.asarray(1.0 * outside[name])).row
        amount = float(np.nan_to_num(abs(np.asarray(values[name])[row]), nan=np.inf, posinf=np.inf))
        description = "a value that is not a positive number"
        report = _violated(
            report, Witness("violated_constraint", description, attribute_label(name, "pos"), row, amount)
        )
    return replace(report, proof_note=f"Not proved: {NO_PROOF}.") if prove else report


def _judged(
    form: LogForm, inner: Report, checked: cp.Problem, shift: float, in_logarithms: Callable[[], Report]
) -> Report:
    """The checker's verdict on `for_checking`, with each row held to `tol` of its own two sides."""
    report = _in_user_units(form, inner, checked, shift)
    if not inner.lower > 0:  # only the logarithm can show that the objective, or its reciprocal, tends to 0
        if (other := in_logarithms()).status not in ABOUT_THE_POINT:
            return other
        if inner.status == Status.UNATTAINED and form.sense < 0:
            message = "Undecided: no point is optimal, and the objective may improve without limit."
            report = replace(report, status=Status.INCONCLUSIVE, message=message, witness=None)
    if not (sides := _sides(form)):
        return report
    misses = {}
    with np.errstate(all="ignore"):
        for label, (left, right) in sides.items():
            share = np.nan_to_num((left - right) / (left + right))
            misses[label] = worst_entry(
                np.asarray(
                    np.abs(share) if isinstance(form.constraints[label], Equality) else np.maximum(share, 0)
                )
            )
    constraints = {
        label: replace(own, primal_feasibility=misses.get(label, own.primal_feasibility))
        for label, own in report.kkt.constraints.items()
    }
    worst = max((own.primal_feasibility.value for own in constraints.values()), default=0.0)
    report = replace(report, kkt=replace(report.kkt, constraints=constraints, primal_feasibility=worst))
    label = max(misses, key=lambda label: misses[label].value)
    row: Any = misses[label].row
    if misses[label].value <= report.tol:
        if report.witness is None or report.witness.constraint not in sides:
            return report
        label, row = str(report.witness.constraint), report.witness.row
    amount = float(abs(sides[label][0][row] - sides[label][1][row]))
    return _violated(
        report, Witness("violated_constraint", "the most violated constraint", label, row, amount)
    )


def _violated(report: Report, witness: Witness) -> Report:
    if report.status not in ABOUT_THE_POINT:
        return report
    return replace(report, status=Status.NOT_OPTIMAL, message="The point is not feasible.", witness=witness)


def _sides(form: LogForm) -> dict[str, Any]:
    """Both sides of each constraint, at the point that the logarithms hold."""
    if any(y.value is None for y in form.variables.values()):
        return {}
    with values_preserved(form.original), np.errstate(all="ignore"):
        for x, y in zip(form.original.variables(), form.variables.values(), strict=True):
            x.save_value(np.exp(y.value))
        return {
            label: [np.broadcast_to(np.reshape(side.value, side.shape), c.shape) for side in c.args]
            for label, c in form.constraints.items()
        }


def _in_user_units(form: LogForm, inner: Report, convex: cp.Problem, shift: float | None) -> Report:
    """A report on `form.for_checking(shift)`, or for no shift on `form.problem()`, in the user's terms."""
    sense = form.sense
    names = {y.id: name for name, y in variables_by_name(convex).items()}

    def value(number: float) -> float:
        if number == (np.inf if inner.sense == "minimize" else -np.inf):
            return sense * np.inf
        with np.errstate(all="ignore"):
            return float(
                np.exp(number) if shift is None else np.exp(shift) * np.maximum(number, 0.0) ** sense
            )

    def point(logarithms: Mapping[str, Any]) -> dict[str, Any]:
        with np.errstate(over="ignore"):
            return {name: np.exp(logarithms[names[y.id]]) for name, y in form.variables.items() if logarithms}

    lower, upper = sorted(map(value, (inner.lower, inner.upper)))
    if np.isfinite(lower) or np.isfinite(upper):
        lower, upper = lower * (1 - 2 * WIDENING), upper * (1 + 2 * WIDENING)
    status, message, witness = inner.status, inner.message, inner.witness
    if status == Status.UNBOUNDED and sense > 0:
        status, message = Status.UNATTAINED, "The objective has the limit 0, which no point reaches."
    if witness is not None and witness.kind in ("direction", "curve"):
        steps = [
            {n: at + t * witness.direction[n] for n, at in witness.point.items()}
            for t in (1, 2, 3)
            if witness.direction
        ]
        description = (
            "a feasible point; the objective improves along a curve, on which any further points lie"
        )
        witness = Witness(
            "curve", description, point=point(witness.point), curve=tuple(map(point, steps or witness.curve))
        )
    elif witness is not None and witness.kind == "better_point":
        witness = replace(witness, amount=value(witness.amount or 0.0), point=point(witness.point))
    elif witness is not None and witness.kind == "infeasibility":
        witness = replace(witness, description=f"in logarithms and {witness.description}")
    # The multipliers of a sum of exponentials are those of its logarithm times the optimum.
    optimum = 1.0 if shift is None else inner.upper if inner.shadow_prices else None
    multipliers = {
        label: inner.multipliers[label] / optimum
        for label in inner.multipliers
        if optimum and label in form.constraints
    }
    gap = 0.0 if lower == upper else upper - lower
    variables = {
        name: inner.kkt.variables[names[y.id]] for name, y in form.variables.items() if inner.kkt.variables
    }
    return ReducedReport.of(
        inner,
        _no_proof=NO_PROOF,
        status=status,
        message=message,
        sense="minimize" if sense > 0 else "maximize",
        value=value(inner.value),
        lower=lower,
        upper=upper,
        gap=gap,
        relative_gap=gap / lower if 0 < gap < np.inf and lower > 0 else gap,
        dual_value=value(inner.dual_value) * (1 - sense * 2 * WIDENING),
        kkt=replace(inner.kkt, variables=variables),
        multipliers=multipliers,
        shadow_prices=_prices(form, inner, lower) if shift is not None and inner.shadow_prices else {},
        witness=witness,
    )


def _prices(form: LogForm, inner: Report, optimum: float) -> Mapping[str, Any]:
    """The inner price is the slope of p*, or of 1/p*, in log c, for a side of value c."""
    converters, sides = {}, _sides(form) if inner.status == Status.OPTIMAL else {}
    for label, constraint in form.constraints.items():
        fixed = [
            (
                side.is_constant(),
                isinstance(side, cp.AddExpression) and any(a.is_constant() for a in side.args),
            )
            for side in constraint.args
        ]
        side = constraint.args[position := 0 if fixed[0] > fixed[1] else 1]
        if side.is_constant() or sides:
            size = np.array(side.value if side.is_constant() else sides[label][position], float)
            factor = form.sense * optimum / inner.upper / np.where(size > 0, size, np.inf)
            converters[label] = partial(_price, factor, None if position or side.is_constant() else inner)
    return ConvertedPrices(inner.shadow_prices, converters)


def _price(factor: np.ndarray, other_way: Report | None, inner_price: Any) -> Any:
    """In x + 1 ≤ y the inner price is that of the right side. It tells the left's if there is no kink."""
    sign = 1.0 if other_way is None else -1.0 if other_way.multipliers_unique else np.nan
    return sign * factor * inner_price + 0.0
