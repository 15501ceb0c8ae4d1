"""`solve` and `verify` for a complex problem: those of its real form, in complex numbers."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality

from convexlin.cvxpy_internals import copy_status
from convexlin.dispatch.state import held_multipliers, hold_multipliers, iterations_of, write
from convexlin.duality.problem.labels import variables_by_name
from convexlin.duality.program.translation import held_value
from convexlin.duality.reductions.complex import RealForm, complex_value
from convexlin.duality.reductions.report import ABOUT_THE_POINT, ConvertedPrices, ReducedReport
from convexlin.duality.report import ConstraintResiduals, Report, Status, Witness
from convexlin.duality.verify import has_point


def solve_complex(problem: cp.Problem, solve: Callable[[cp.Problem], Report]) -> Report:
    start, form = time.perf_counter(), RealForm(problem)
    report = _InComplexTerms(form).report(solve(form.problem))
    held = {name: held_value(x) for name, x in variables_by_name(form.problem).items()}
    write(problem, report, _InComplexTerms(form).values(held), start, iterations_of(form.problem))
    cones = {label: own for label, own in report.multipliers.items() if isinstance(own, list)}
    hold_multipliers(problem, cones)  # cvxpy packs a cone's arrays into one, which makes them all complex
    problem.solver_stats.extra_stats = form.problem.solver_stats.extra_stats  # proposals for a later verify
    return report


def verify_complex(problem: cp.Problem, verify: Callable[[cp.Problem], Report]) -> Report:
    values = {name: complex_value(x) for name, x in variables_by_name(problem).items()}
    given = has_point(problem, values)
    report = _verified(form := RealForm(problem), verify)
    witness = report.witness
    if witness and isinstance(form.split.get(str(witness.constraint)), Equality | cp.Zero):
        # A row's terms are those of both its parts, which matters if one part is all but zero.
        second = _verified(RealForm(problem, rotation=1 + 1j), verify)
        report = replace(second, shadow_prices=report.shadow_prices)
    if given and report.status in ABOUT_THE_POINT:
        for name, variable in zip(values, problem.variables(), strict=True):
            if (packed := form.packed.get(variable.id)) and (value := values[name]) is not None:
                error = np.nan_to_num(np.abs(value - packed.read(packed.pack(value))), nan=np.inf)
                if not error.max() <= report.tol * np.abs(value).max():
                    return _with_invalid_value(report, name, error)
    return report


def _verified(form: RealForm, verify: Callable[[cp.Problem], Report]) -> Report:
    for variable in form.original.variables():
        if variable.id in form.packed and (value := complex_value(variable)) is not None:
            form.packed[variable.id].vector.save_value(form.packed[variable.id].pack(value))
    held = held_multipliers(form.original)
    hold_multipliers(form.problem, {label: form.real_multiplier(label, held[label]) for label in held})
    copy_status(form.original, form.problem)
    return _InComplexTerms(form).report(verify(form.problem))


def _with_invalid_value(report: Any, name: str, error: np.ndarray) -> Report:
    row = tuple(map(int, np.unravel_index(error.argmax(), error.shape)))
    witness = Witness(
        "violated_constraint", "a value that the variable cannot take", name, row, float(error[row])
    )
    reason = f"the value of {name!r} lacks the variable's structure"
    message = "The point is not feasible."
    return replace(report, status=Status.NOT_OPTIMAL, message=message, witness=witness, _no_proof=reason)


def _complex_price(shape: tuple[int, ...], stacked: np.ndarray) -> Any:
    """The slopes in the real and the imaginary part of the constant side. Either may be infinite."""
    price = np.empty(shape, complex)
    price.real, price.imag = np.reshape(stacked, (2, *shape))
    return price[()]


class _InComplexTerms:
    """A report on the real form, in the names, shapes and numbers of the complex problem."""

    def __init__(self, form: RealForm) -> None:
        real = {x.id: name for name, x in variables_by_name(form.problem).items()}
        self.form, self.variables = form, {}
        for name, variable in variables_by_name(form.original).items():
            packed = form.packed.get(variable.id)
            self.variables[name] = real[(packed.vector if packed else variable).id], packed

    def values(self, real: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: packed.read(real[own]) if packed else real[own]
            for name, (own, packed) in self.variables.items()
            if real.get(own) is not None
        }

    def multipliers(self, real: Mapping[str, Any]) -> dict[str, Any]:
        return {label: self.form.multiplier(label, value) for label, value in real.items()}

    def report(self, real: Report) -> Report:
        constraints = {
            label: ConstraintResiduals(
                *(replace(r, row=self.form.entry(label, r.row)) for r in vars(own).values())
            )
            for label, own in real.kkt.constraints.items()
        }
        variables = {
            name: replace(residual, row=packed.entry(residual.row)) if packed else residual
            for name, (own, packed) in self.variables.items()
            if (residual := real.kkt.variables.get(own))
        }
        stacked = {
            label: c.shape for label, c in self.form.split.items() if isinstance(c, Equality | cp.Zero)
        }
        converters: dict[str, Any] = dict.fromkeys(real.shadow_prices, np.positive)
        converters |= {label: partial(_complex_price, shape) for label, shape in stacked.items()}
        return ReducedReport.of(
            real,
            _stacked=stacked,
            _embedded=any(isinstance(c, cp.PSD) for c in self.form.split.values()),
            kkt=replace(real.kkt, constraints=constraints, variables=variables),
            multipliers=self.multipliers(real.multipliers),
            shadow_prices=ConvertedPrices(real.shadow_prices, converters),
            witness=real.witness and self._witness(real.witness),
        )

    def _witness(self, real: Witness) -> Witness:
        label, row, amount = str(real.constraint), real.row, real.amount
        if row is not None:
            row = self.form.entry(label, row)
            if isinstance(constraint := self.form.split.get(label), Equality | cp.Zero):
                amount = float(np.abs(np.asarray(constraint.expr.value)[row]))
        return replace(
            real,
            row=row,
            amount=amount,
            point=self.values(real.point),
            direction=self.values(real.direction),
            multipliers=self.multipliers(real.multipliers),
            curve=tuple(map(self.values, real.curve)),
        )
