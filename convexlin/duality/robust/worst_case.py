"""`worst_case` and `conjugate`."""

from __future__ import annotations

import pickle
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import Wrap

from convexlin.cvxpy_internals import (
    free_variables,
    given_name,
    infimum,
    is_called_by_cvxpy,
    reserve_ids,
    rewritten,
)
from convexlin.display.algebra.patterns import unwrapped
from convexlin.display.problem import Typeset
from convexlin.display.statements import Displayed, Page, remark
from convexlin.duality.certify.claims import Finding, Status
from convexlin.duality.problem.support import UnsupportedProblem, require_real, require_supported
from convexlin.duality.program.translation import held_value
from convexlin.duality.robust.extremum import Extremum
from convexlin.duality.robust.supremum import Counterpart
from convexlin.duality.robust.uncertainty import Uncertainty
from convexlin.quiet import silenced
from convexlin.stored import Stored

HOLDS = "strong duality holds, by Slater's condition"
UNKNOWN = (
    "strong duality is not established, as no Slater point of the set was certified: the counterpart is at "
    "least the supremum, and may exceed it"
)


class DualityWarning(UserWarning):
    """An inner problem's strong duality is not established, so its dual may only bound it.

    Examples
    --------
    >>> import warnings, convexlin as cl
    >>> with warnings.catch_warnings():  # to make it an error
    ...     warnings.simplefilter("error", cl.DualityWarning)
    """


class WorstCase(Displayed, Wrap, Stored):
    """A convex expression, which prints the maximisation that it stands for and its robust counterpart."""

    def __init__(self, expression: cp.Expression, over: Uncertainty) -> None:
        self._inner, self._over = expression, over
        if not self._extremum.expression.is_convex():
            raise UnsupportedProblem("expression is not convex in the other variables by the DCP rules")
        super().__init__(self._extremum.expression)
        self._findings: dict[bytes, Status | bool] = {}

    @cached_property
    def _extremum(self) -> Extremum:
        with silenced():  # of products of variables, which are taken apart
            return Extremum(self._inner, self._over)

    def __getstate__(self) -> dict[str, Any]:
        over = {"variables": self._over.variables, "constraints": self._over.constraints}
        return {"counterpart": self.args[0], "expression": self._inner, **over}

    def _restore(self, state: dict[str, Any]) -> None:
        reserve_ids([*state["counterpart"].variables(), *state["variables"], *state["constraints"]])
        Wrap.__init__(self, state["counterpart"])
        self._inner, self._findings = state["expression"], {}
        self._over = Uncertainty(state["variables"], state["constraints"])

    def copy(self, args: Any = None, id_objects: Any = None) -> cp.Expression:
        """With another argument it is only that expression."""
        return self if args is None else args[0]

    def _value_impl(self) -> Any:
        """With the other variables as numbers: cvxpy would solve for them too, integrality and all."""
        values = {id(x): held_value(x) for x in free_variables(self)}
        if any(value is None for value in values.values()):
            return None
        with silenced():  # of how the inner problem is compiled
            return self.args[0].tree_copy({key: cp.Constant(value) for key, value in values.items()}).value

    def name(self) -> str:
        return f"worst_case({self._inner.name()})"

    def __repr__(self) -> str:
        """One line inside the print of an expression or a problem."""
        return self.name() if is_called_by_cvxpy() else super().__repr__()

    __str__ = __repr__

    def _slater(self) -> Status | bool:
        parameters = [p for part in (self._inner, *self._over.constraints) for p in part.parameters()]
        key = pickle.dumps([parameter.value for parameter in parameters])
        if key not in self._findings:
            self._findings = {key: self._over.slater(self._inner)}
        return self._findings[key]

    @property
    def strong_duality(self) -> Finding:
        """It holds if the checker accepts a Slater point, at the Parameters' present values."""
        return "holds" if self._slater() is True else "unknown"

    def _checked(self) -> WorstCase:
        if self._slater() is Status.INFEASIBLE:
            raise ValueError("the set is empty: no point meets subject_to and the expression's domain.")
        if self.strong_duality != "holds":
            warnings.warn(f"{UNKNOWN[0].upper()}{UNKNOWN[1:]}.", DualityWarning, stacklevel=3)
        return self

    def _page(self, symbols: dict[int, str]) -> Page:
        printed = [
            part
            for each in self._extremum.counterparts[:1]
            for part in (each.printed.objective, *each.printed.constraints)
        ]
        meanings = {id(v): text for each in self._extremum.counterparts for v, text in each.meanings}
        source = cp.Problem(
            cp.Maximize(cp.sum(self._inner) if self._inner.shape else self._inner), self._over.constraints
        )
        return Page(source, meanings | symbols, printed)

    def _counterpart(
        self, whole: cp.Expression, stacks: list[tuple[cp.Variable, cp.Expression]]
    ) -> tuple[cp.Expression, list[cp.Constraint], list[cp.Variable]]:
        """An expression, to be minimised over some variables subject to constraints.

        A stack of like rows is shown as a new symbol, which joins `stacks` with the first row.
        """
        pieces = {id(piece.expression): piece for piece in self._extremum.counterparts}
        summands = unwrapped(whole).args if isinstance(unwrapped(whole), cp.AddExpression) else [whole]
        lifted: list[Counterpart] = []  # those that are only added, whose minimisation can go outside

        def shown(node: Any) -> cp.Expression | None:
            if any(node is stack for stack in self._extremum.stacks):
                stacks.append((cp.Variable(node.shape, name="s"), node.args[0]))
                return stacks[-1][0]
            if (piece := pieces.get(id(node))) is None:
                return None
            objective, constraints = piece.printed.objective.expr, piece.printed.constraints
            if not lifted and any(unwrapped(term) is unwrapped(node) for term in summands):
                lifted.append(piece)
            elif piece.multipliers:
                return infimum(objective, constraints, free_variables(self._inner))
            elif constraints:
                return objective + cp.transforms.indicator(constraints)
            return objective

        body = rewritten(whole, shown)
        return (body, lifted[0].printed.constraints, lifted[0].multipliers) if lifted else (body, [], [])

    def _typeset(self) -> Typeset:
        with silenced():
            stacks: list[tuple[cp.Variable, cp.Expression]] = []
            shown = [self._counterpart(self._extremum.expression, stacks)]
            shown += [self._counterpart(first, stacks) for _, first in stacks]
            page = self._page({id(symbol): "worst case of each row" for symbol, _ in stacks})
            each = " each entry of" * (self.size > 1)
            inner = page.extremum(
                f"maximize{each}", self._inner, self._over.constraints, self._over.variables
            )
            outer = page.extremum("minimize" if shown[0][2] else "equals", *shown[0])
            for (symbol, _), (body, constraints, multipliers) in zip(stacks, shown[1:], strict=True):
                outer += [
                    page.equation(symbol[0], page.minimum(body, multipliers), "with"),
                    page.conditions("subject to", constraints),
                    remark("", f"and likewise in rows 1 to {symbol.shape[0] - 1}"),
                ]
            note = remark("note", HOLDS if self.strong_duality == "holds" else UNKNOWN)
            return page.typeset(("Worst case", inner), ("Robust counterpart", [*outer, note]))


def worst_case(
    expression: cp.Expression, over: Iterable[cp.Variable], subject_to: Iterable[cp.Constraint] = ()
) -> WorstCase:
    """The supremum over some variables, as a convex expression in the others, found by dualizing it.

    Parameters
    ----------
    expression : cvxpy.Expression
        Concave in `over` and convex in the other variables, which meet them only in products. Monotone
        functions and maxima of such expressions will do too. Each entry of an array has its own supremum.
    over : list of cvxpy.Variable
        The uncertain variables. Their attributes, such as `nonneg`, count among the constraints.
    subject_to : list of cvxpy.Constraint, optional
        The uncertainty set: DCP constraints on `over` alone.

    Returns
    -------
    cvxpy.Expression
        For any objective or constraint. It prints the robust counterpart, has `latex()`, and has
        `strong_duality`: "holds", or "unknown", in which case it is only known to bound the supremum above.

    Raises
    ------
    UnsupportedProblem
        If the expression or the set is not of that form, with the cause.
    ValueError
        If the set is empty.

    Warns
    -----
    DualityWarning
        If strong duality is not established.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import convexlin as cl
    >>> x, u = cp.Variable(2, name="x"), cp.Variable(2, name="u")
    >>> cost = cl.worst_case((1 + u) @ x, over=[u], subject_to=[cp.norm(u) <= 0.5])
    >>> x.value = [3, 4]
    >>> round(float(cost.value), 4)  # 3 + 4 + 0.5·‖x‖
    9.5
    """
    return _worst_case(expression, over, subject_to)._checked()


def _worst_case(expression: Any, over: Any, subject_to: Any) -> WorstCase:
    variables = [over] if isinstance(over, cp.Expression) else list(over)
    constraints = [subject_to] if isinstance(subject_to, cp.Constraint) else list(subject_to)
    if not isinstance(expression, cp.Expression):
        raise TypeError(f"expression must be a cvxpy Expression, not {type(expression).__name__}")
    if not variables or not all(isinstance(u, cp.Variable) for u in variables):
        raise TypeError("over must be a list of one or more cvxpy Variables, not of slices or expressions")
    if not all(isinstance(c, cp.Constraint) for c in constraints):
        raise TypeError("subject_to must be a list of cvxpy constraints")
    uncertainty = Uncertainty(list({u.id: u for u in variables}.values()), constraints)
    with silenced():
        require_real(cp.Problem(cp.Maximize(cp.sum(expression)), constraints), symbolic=True, discrete=True)
    require_supported(
        cp.Problem(cp.Maximize(cp.AddExpression([cp.sum(u) for u in variables])), constraints), symbolic=True
    )
    if others := [v for c in constraints for v in free_variables(c) if v.id not in uncertainty.ids]:
        raise UnsupportedProblem(
            f"subject_to has the variable {others[0].name()!r}, which is not in over. List it there if it is "
            "uncertain too; a set that depends on a decision has no convex counterpart in general"
        )
    return WorstCase(expression, uncertainty)


class Conjugate(Displayed, Stored):
    """f*(y) = sup over x of ⟨y, x⟩ − f(x). It prints, and is called on an expression or an array for y."""

    def __init__(self, expression: cp.Expression, x: cp.Variable) -> None:
        self._x = cp.Variable(x.shape, name=given_name(x), **x.attributes)  # so that y may depend on x
        self._f = expression.tree_copy({id(x): self._x})
        taken = {leaf.name() for leaf in (x, *expression.parameters())} | set(
            map(given_name, expression.constants())
        )
        letters = ("y", "v", "s", "y_0") if x.ndim < 2 else ("Y", "V", "S", "Y_0")
        name = next((letter for letter in letters if letter not in taken), None)
        self._y = cp.Variable(
            x.shape, name=name, symmetric=x.ndim == 2 and x.is_symmetric() and not x.attributes["diag"]
        )
        self._at_y = self(self._y)

    def __getstate__(self) -> dict[str, Any]:
        return {"expression": self._f, "x": self._x}

    def _restore(self, state: dict[str, Any]) -> None:
        reserve_ids([state["x"], *state["expression"].variables(), *state["expression"].parameters()])
        Conjugate.__init__(self, state["expression"], state["x"])

    def __call__(self, y: Any) -> WorstCase:
        y = cp.Expression.cast(np.asarray(y, float) if isinstance(y, list | tuple) else y)
        if y.shape != self._x.shape:
            raise ValueError(f"y must have the shape of x, {self._x.shape}; got {y.shape}.")
        with silenced():
            pairing = cp.sum(cp.multiply(y, self._x)) if y.shape else y * self._x
        return _worst_case(pairing - self._f, [self._x], [])

    @property
    def strong_duality(self) -> Finding:
        return self._at_y.strong_duality

    def _typeset(self) -> Typeset:
        with silenced():
            page = self._at_y._page({})
            body, constraints, multipliers = self._at_y._counterpart(self._at_y._extremum.expression, [])
            sections = [
                page.equation(page.formula("f(#0)", "f(#0)", self._x), self._f, "given"),
                page.conditions("for", self._x.domain),
                page.equation(
                    page.formula("f*(#0)", "f^*(#0)", self._y), page.minimum(body, multipliers), "conjugate"
                ),
                page.conditions("subject to" if multipliers else "for", constraints),
            ]
            notes = [remark("", "and infinite elsewhere")] * bool(constraints and not multipliers)
            return page.typeset(
                ("", sections + notes + [remark("note", UNKNOWN)] * (self.strong_duality != "holds"))
            )


def conjugate(expression: cp.Expression, x: cp.Variable) -> Conjugate:
    """The convex conjugate f*(y) = sup over x of ⟨y, x⟩ − f(x), found by dualizing that maximisation.

    Parameters
    ----------
    expression : cvxpy.Expression
        f: a convex expression with one entry, whose only variable is `x`. It may have Parameters.
    x : cvxpy.Variable
        Its attributes, such as `nonneg`, restrict the domain of f.

    Returns
    -------
    Conjugate
        It prints, with the domain outside which f* is infinite, and has `latex()`. Called on a cvxpy
        expression or an array of the shape of `x`, it gives a convex expression.

    Raises
    ------
    UnsupportedProblem
        If f is not convex by the DCP rules, or has another variable.

    Warns
    -----
    DualityWarning
        If no point strictly inside the domain of f was certified.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import convexlin as cl
    >>> x = cp.Variable(2, name="x")
    >>> star = cl.conjugate(cp.sum_squares(x), x)
    >>> float(star([2.0, 4.0]).value)  # ‖y‖²/4
    5.0
    """
    if not (isinstance(expression, cp.Expression) and isinstance(x, cp.Variable)):
        raise TypeError("expression must be a cvxpy Expression, and x a cvxpy Variable")
    if expression.size != 1:
        raise ValueError(f"expression must have one entry, not the shape {expression.shape}; sum it.")
    require_supported(cp.Problem(cp.Minimize(expression)), symbolic=True)
    if others := [v for v in free_variables(expression) if v is not x]:
        raise UnsupportedProblem(
            f"expression has the variable {others[0].name()!r} besides x; make it a Parameter"
        )
    found = Conjugate(cp.sum(expression) if expression.shape else expression, x)
    found._at_y._checked()
    return found
