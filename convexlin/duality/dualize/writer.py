"""Collects the dual's objective and constraints as the rules state them.

The dual is written twice. The *textbook* form is the one that is printed: it divides by Parameters and
multipliers, and inverts matrices. The *solvable* form has the same optimum but follows the DCP rules, stays
right when a weight is zero, and records the prices from which `recovery` reads the primal point.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import nonneg_wrap

from convexlin.duality.dualize.linear.form import Form, Multiplier
from convexlin.duality.dualize.linear.parts import by_parts
from convexlin.duality.dualize.linear.render import (
    collected,
    compact,
    equation,
    is_fixed_positive,
    nonnegative,
    render,
)
from convexlin.duality.dualize.linear.scalar import Scalar
from convexlin.duality.dualize.linear.units import readable
from convexlin.duality.dualize.naming import Names
from convexlin.duality.program.affine_atoms import dense


@dataclass(frozen=True, eq=False)
class Price:
    """The derivative of the dual's own Lagrangian in `form`: `sign` times a form or a `dual_value`."""

    form: Form
    source: Form | cp.Constraint
    sign: float = 1.0

    @property
    def value(self) -> np.ndarray:
        found = dense(render(self.source)) if isinstance(self.source, Form) else self.source.dual_value
        # cvxpy gives no multipliers in a problem without variables, where zero is a right one.
        return np.zeros(self.form.shape) if found is None else self.sign * np.reshape(found, self.form.shape)


class Writer:
    def __init__(self, definitions: Mapping[Multiplier, Form], names: Names, *, textbook: bool) -> None:
        self.textbook = textbook
        self.names = names
        self.definitions = definitions
        self.constraints: list[cp.Constraint] = []
        self.prices: list[Price] = []
        self._nonlinear: list[Form] = []
        self._linear: list[Form] = []
        self._pinned: set[Multiplier] = set()
        self._squares: dict[Hashable, tuple[Form, cp.Expression]] = {}
        self._signed: dict[Hashable, Form] = {}
        self._of_matrix: dict[Hashable, tuple[cp.Expression, Any]] = {}
        self._equal: dict[Hashable, Form] = {}
        self.nonnegative_forms: dict[int, Form] = {}  # by the `id()` of the constraint that says so

    def objective(self) -> Form:
        total = Form.sum((), self._nonlinear + self._linear)
        return collected(self.readable(total)) if self.textbook else total

    def readable(self, form: Form) -> Form:
        return readable(form) if self.textbook else form

    def resolved(self, form: Form) -> Form:
        """The form without eliminated multipliers. A rule that uses it must also state its `slope`."""
        return form.substituted(self.definitions)

    def add(self, form: Form) -> None:
        """Add a linear term to the objective."""
        self._linear.append(self.resolved(form))
        self.prices.append(Price(form, Form.ones()))

    def subtract(self, expression: cp.Expression, scale: Scalar | float = 1.0) -> None:
        """Subtract scale × the sum of the expression's entries from the objective."""
        self._nonlinear.append(-Form.of(cp.sum(expression) if expression.shape else expression) * scale)

    def sum_squares(self, form: Form) -> cp.Expression:
        """Equal forms get the same expression, so that the objective collects their terms."""
        return self._squares.setdefault(form.key, (form, cp.sum_squares(render(self.readable(form)))))[1]

    def once(self, function: Callable[[cp.Expression], Any], matrix: cp.Expression) -> Any:
        """A costly function of a matrix that every member of a loop may hold."""
        if (key := (function, id(matrix))) not in self._of_matrix:
            self._of_matrix[key] = matrix, function(matrix)
        return self._of_matrix[key][1]

    def slope(self, form: Form, gradient: Form) -> None:
        """State the gradient in `form` of what was subtracted."""
        self.prices.append(Price(form, gradient, -1.0))

    def require(self, constraint: cp.Constraint) -> None:
        self.constraints.append(constraint)

    def nonneg(self, form: Form) -> None:
        resolved = self.resolved(form)
        if self.textbook and resolved.key in self._signed:
            return
        if self.textbook and (parts := by_parts(resolved)):
            for _, part in parts:
                self.nonneg(part)
            return
        self._signed[resolved.key], constraint = resolved, nonnegative(self.readable(resolved))
        if not (resolved.is_constant and not constraint.parameters() and (dense(constraint.expr) <= 0).all()):
            self._priced(constraint, form, 1.0)
            self.nonnegative_forms[id(constraint)] = self.readable(resolved)

    def domain(self, form: Form) -> None:
        """A sign that the objective's domain enforces already: worth printing, not worth solving for."""
        if self.textbook:
            self.nonneg(form)

    def zero(self, form: Form, label: str | None = None) -> Price:
        resolved = self.resolved(form)
        if not resolved.terms:
            return Price(form, Form(form.shape))
        if self.textbook and (parts := by_parts(resolved)):
            for _, part in parts:
                self.zero(part, label)
            return Price(form, Form(form.shape))  # print needs none
        self.assume_zero(resolved)
        sign, constraint = equation(self.readable(resolved))
        return self._priced(constraint.set_label(label), form, -sign)

    def assume_zero(self, form: Form) -> None:
        """Note an equation that gives a sum of multipliers, such as Σλ = 1."""
        varying = form.where(lambda term: not term.is_constant)
        if self.textbook and not form.shape and 0 < len(varying.terms) < len(form.terms):
            scale, rest = varying.factored()
            self._equal[frozenset(rest.key[1])] = -form.where(lambda term: term.is_constant) * scale.inverse()

    def simplified(self, number: Form) -> Form:
        """The number, with such a sum replaced by its value."""
        scale, rest = number.where(lambda term: not term.is_constant).factored()
        known = self._equal.get(frozenset(rest.key[1]))
        return known * scale + number.where(lambda term: term.is_constant) if known else number

    def semidefinite(self, form: Form) -> None:
        if (resolved := self.resolved(form)).terms:
            self._priced(cp.PSD(render(self.readable(resolved))), form, 1.0)

    def _priced(self, constraint: cp.Constraint, form: Form, sign: float) -> Price:
        self.require(constraint)
        self.prices.append(Price(form, constraint, sign))
        return self.prices[-1]

    def expression(self, form: Form) -> cp.Expression:
        """The form for use inside any atom.

        An atom may have a kink, where no gradient gives the price. So an eliminated multiplier stays in the
        solvable form as a variable, and the equation that pins it supplies the price.
        """
        for multiplier in form.multipliers():
            if multiplier in self.definitions and multiplier not in self._pinned:
                self._pinned.add(multiplier)
                pin = self.resolved(Form.of(multiplier)) - Form.of(multiplier.variable)
                sign, constraint = equation(pin)
                self._priced(constraint, Form.of(multiplier), -sign)
        return render(self.readable(form))

    def even(self, form: Form) -> cp.Expression:
        """The form for use inside an even function, which has no use for a leading minus."""
        return self.expression(-form if form.factored()[0].number < 0 else form)

    def divides_by(self, weight: Form) -> bool:
        """Whether to write a closed form with this weight below the line. Books do so for any symbol."""
        symbolic = self.textbook and (not weight.is_constant or bool(render(weight).parameters()))
        return symbolic or is_fixed_positive(weight)

    def weight(self, form: Form) -> cp.Expression:
        """A weight, which is never negative, as one number if it only repeats one."""
        expression = self.expression(compact(form))
        return nonneg_wrap(expression) if form.is_constant and not expression.is_nonneg() else expression
