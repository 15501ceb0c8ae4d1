"""The dual of a continuous, real DCP problem."""

from __future__ import annotations

from functools import cached_property

import cvxpy as cp
import numpy as np

from convexlin.display.dual import derivation_sections, dual_sections
from convexlin.display.problem import Typeset
from convexlin.display.statements import Displayed
from convexlin.duality.dualize.derivation import derivation_steps
from convexlin.duality.dualize.linear.render import render
from convexlin.duality.dualize.recovery import primal_values
from convexlin.duality.dualize.reduced import Reduced, Written
from convexlin.duality.problem.labels import variable_names
from convexlin.stored import Stored


class Dual(Displayed, Stored):
    """What `dualize` returns. It prints as text and displays as mathematics in Jupyter.

    Attributes
    ----------
    problem : cvxpy.Problem
        Of the opposite sense, with the same optimal value under strong duality. It shares the primal's
        Parameters, and so follows their values.
    primal : cvxpy.Problem
        The problem that it is the dual of.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])
    >>> dual = cl.dualize(problem)
    >>> round(dual.problem.solve(), 5), round(float(dual.multipliers["floor"].value), 5)
    (1.0, 2.0)
    >>> round(float(dual.recover()["x"]), 5)
    1.0
    """

    def __init__(self, primal: cp.Problem) -> None:
        self._primal, self._reduced = primal, Reduced(primal)
        self._solvable = self._reduced.write(textbook=False)
        self.problem: cp.Problem = self._solvable.problem

    @property
    def primal(self) -> cp.Problem:
        return self._primal

    @cached_property
    def multipliers(self) -> dict[str, cp.Expression | list[cp.Expression]]:
        """Each constraint's multiplier by label, as an expression in the variables of `problem`.

        Signs and shapes are those of cvxpy's `dual_value`, so a cone with several arguments has a list.
        """
        found = {}
        for label, forms in self._reduced.sweep.labelled.items():
            expressions = [render(form.substituted(self._solvable.definitions)) for form in forms]
            found[label] = expressions[0] if len(expressions) == 1 else expressions
        return found

    def recover(self) -> dict[str, np.ndarray]:
        """The primal's optimal point, read from the solution that `problem` holds.

        Returns
        -------
        dict of ndarray
            By variable name.

        Raises
        ------
        ValueError
            If `problem` is not solved, or has no optimum.
        """
        self._require_solution()
        return dict(
            zip(variable_names(self.primal), primal_values(self._reduced, self._solvable), strict=True)
        )

    def derivation(self) -> Typeset:
        """From the Lagrangian through g(λ, ν) to the dual and KKT conditions, with `str` and `latex()`."""
        steps = derivation_steps(self._reduced, self._printed)
        return Typeset(derivation_sections(self._reduced.shown, steps, self._meanings()))

    def _require_solution(self) -> None:
        if self.problem.status is None:
            raise ValueError("the dual is not solved; call dual.problem.solve() first")
        if self.problem.status not in cp.settings.SOLUTION_PRESENT:
            raise ValueError(f"the dual is {self.problem.status}, so it gives no primal point")

    @cached_property
    def _printed(self) -> Written:
        return self._reduced.write(textbook=True)

    @property
    def _textbook(self) -> cp.Problem:
        return self._printed.problem

    def _typeset(self) -> Typeset:
        return Typeset([("", dual_sections(self._reduced.shown, self._textbook, self._meanings()))])

    def _meanings(self) -> dict[int, str]:
        return {id(multiplier.variable): multiplier.meaning for multiplier in self._reduced.sweep.multipliers}
