"""`dualize` for every kind of problem, with the duals of complex and geometric ones."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.cvxpy_internals import replacing, rewritten
from convexlin.display.algebra.notation import call
from convexlin.display.dual import dual_printer
from convexlin.display.problem import Section, Typeset, problem_sections
from convexlin.display.statements import remark
from convexlin.duality.dualize.dual import Dual
from convexlin.duality.dualize.reduced import DualProblem
from convexlin.duality.nonconvex.dual import QuadraticDual
from convexlin.duality.nonconvex.reading import quadratic_or_refused
from convexlin.duality.problem.labels import variable_names
from convexlin.duality.problem.support import ComplexProblem, NotDCP, require_supported
from convexlin.duality.reductions.complex import RealForm, part_labels
from convexlin.duality.reductions.duffin import product_of_powers
from convexlin.duality.reductions.geometric import LogForm
from convexlin.duality.reductions.hermitian import as_hermitian, symmetric_twin

HERMITIAN = "the matrices are Hermitian, and are solved for in real and imaginary parts"


def dualize(problem: cp.Problem, *, gp: bool = False) -> Dual:
    """The Lagrange dual, simplified as a textbook would.

    Parameters
    ----------
    problem : cvxpy.Problem
        A continuous DCP problem, real or complex; or a non-convex one whose objective and constraints are
        quadratic, whose dual is then semidefinite. It is left as it is.
    gp : bool, default False
        Read it as a geometric programme, as cvxpy's `solve(gp=True)` does.

    Returns
    -------
    Dual
        It prints, and has `problem`, `multipliers`, `recover()` and `derivation()`.

    Raises
    ------
    UnsupportedProblem
        For any other problem, with the cause. It is a ValueError.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import numpy as np
    >>> import convexlin as cl
    >>> w, S = cp.Variable(2, name="w"), cp.Constant(np.eye(2) + 1, name="S")
    >>> dual = cl.dualize(cp.Problem(cp.Maximize(cp.quad_form(w, S)), [cp.sum_squares(w) == 1]))
    >>> print(dual)
    minimize    λ
    subject to  λI − S ⪰ 0
    where       λ ∈ ℝ      multiplier of constraint 0
                S ∈ ℝ²ˣ²   data
    >>> round(dual.problem.solve(), 3)
    3.0
    """
    if gp:
        return GeometricDual(problem)
    try:
        require_supported(problem, symbolic=True)
    except ComplexProblem:
        pass
    except NotDCP as cause:
        with quadratic_or_refused(cause):
            return QuadraticDual(problem)
    else:
        return Dual(problem)
    return ComplexDual(problem)


class _DualByReduction(Dual):
    """The dual of an equivalent real problem, with points and multipliers carried back."""

    _note: str
    _variables: list[cp.Expression]  # the primal's, in those of the real problem

    def __init__(self, primal: cp.Problem, real: cp.Problem) -> None:
        self._primal, self._real = primal, dualize(real)
        self.problem = self._real.problem

    def recover(self) -> dict[str, np.ndarray]:
        """The primal's optimal point by variable name, read from the solution that `problem` holds."""
        found = zip(self._real.primal.variables(), self._real.recover().values(), strict=True)
        values = {id(variable): cp.Constant(value) for variable, value in found}
        return {
            name: np.asarray(rewritten(expression, replacing(values)).value)
            for name, expression in zip(variable_names(self.primal), self._variables, strict=True)
        }

    def derivation(self) -> Typeset:
        """That of the real problem."""
        return Typeset([("Reduction", [remark("", self._note)]), *self._real.derivation().chapters])

    def _typeset(self) -> Typeset:
        ((_, sections),) = self._real._typeset().chapters
        return Typeset([("", [*self._shown(sections), remark("note", self._note)])])

    def _shown(self, sections: list[Section]) -> list[Section]:
        return sections


class ComplexDual(_DualByReduction):
    """Its variables are real. `multipliers` and `recover()` are complex where the primal is."""

    _note = "complex arrays are split into their real and imaginary parts"

    def __init__(self, primal: cp.Problem) -> None:
        form = RealForm(primal, for_print=True)
        super().__init__(primal, form.problem)
        self._variables = [form.joined(variable) for variable in primal.variables()]
        real = dict(self._real.multipliers)
        self.multipliers = {}
        for label in form.labels:
            if label in real:
                self.multipliers[label] = form.multiplier(label, real.pop(label))
            else:
                parts: list[Any] = [real.pop(part) for part in part_labels(label)]
                self.multipliers[label] = parts[0] + 1j * parts[1]
        self.multipliers |= real

    def _typeset(self) -> Typeset:
        if (twin := symmetric_twin(self.primal)) is None or not twin.is_dcp():
            return super()._typeset()
        ((_, sections),) = Dual(twin)._typeset().chapters
        shown = [Section(s.heading, [(as_hermitian(math), note) for math, note in s.rows]) for s in sections]
        return Typeset([("", [*shown, remark("note", HERMITIAN)])])


class ExponentialProblem(DualProblem):
    """Its objective is a logarithm, so `value` is the exponential of the optimum, as under `gp=True`."""

    @property
    def value(self) -> float | None:
        with np.errstate(over="ignore"):
            return None if (logarithm := super().value) is None else float(np.exp(logarithm))


class GeometricDual(_DualByReduction):
    """Duffin's dual. The multipliers are those of log fᵢ ≤ log gᵢ, as cvxpy's `dual_value` is."""

    _note = "the variables, the objective and both sides of each constraint are replaced by their logarithms"

    def __init__(self, primal: cp.Problem) -> None:
        form = LogForm(primal)
        super().__init__(primal, form.problem())
        self._variables = [cp.exp(logarithm) for logarithm in form.variables.values()]
        self.problem.__class__ = ExponentialProblem  # the real dual reads its point from this very object

    @cached_property
    def multipliers(self) -> dict[str, Any]:
        return self._real.multipliers

    def _shown(self, sections: list[Section]) -> list[Section]:
        (objective, note), *rest = sections[0].rows
        real = self._real
        printer = dual_printer(real._reduced.shown, real._textbook, real._meanings())
        problem_sections(printer, real._textbook)  # which gives each symbol the letter that it has there
        product = product_of_powers(real._textbook.objective.expr, printer)
        return [
            Section(sections[0].heading, [(product or call("exp", r"\exp", objective), note), *rest]),
            *sections[1:],
        ]
