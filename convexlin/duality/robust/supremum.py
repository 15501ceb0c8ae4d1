"""sup over u of Σ⟨Fₖ(x), Gₖ(u)⟩ + h(u), by dualizing with a Parameter in the place of each Fₖ(x).

The Parameters enter the dual as constant terms only, so it is jointly convex once the Fₖ are back.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression

from convexlin.cvxpy_internals import (
    epigraph,
    free_variables,
    infimum,
    replacing,
    rewritten,
    subtrees,
)
from convexlin.display.algebra.patterns import is_matmul
from convexlin.duality.dualize.dual import Dual
from convexlin.duality.problem.support import UnsupportedProblem
from convexlin.duality.robust.uncertainty import Uncertainty


@dataclass(frozen=True, eq=False)
class Counterpart:
    """`expression` is the optimum of `printed` over its `multipliers`."""

    expression: cp.Expression
    printed: cp.Problem
    multipliers: list[cp.Variable]
    meanings: list[tuple[cp.Variable, str]]


class Supremum:
    """The expression with Parameters for its parts in x. `counterpart` needs one entry, and `is_concave`."""

    def __init__(self, expression: cp.Expression, over: Uncertainty) -> None:
        self.expression, self.over, self._is_bilinear = expression, over, True
        self._values: dict[int, cp.Expression] = {}  # by id of the Parameter
        self._affine: dict[int, cp.Expression] = {}  # the value, or a variable that `_links` ties to it
        self._links: list[cp.Constraint] = []
        self._objective = rewritten(expression, self._in_parameters)
        self.is_concave = self._is_bilinear and self._objective.is_concave()

    def _in_parameters(self, node: Any) -> cp.Expression | None:
        if self.over.determines(node):
            return node
        if not self.over.affects(node):
            affine = node if node.is_affine() else cp.Variable(node.shape)
            if affine is not node:
                self._links.append(epigraph(node, affine))
            return self._parameter(_with_sign_of(node), node, affine)
        if form := _quadratic_form(node, self.over):  # xᵀSx = ⟨xxᵀ, S⟩ ≤ ⟨X, S⟩ for X ⪰ xxᵀ
            x, X = form[0].reshape((-1, 1), order="C"), cp.Variable(form[1].shape, symmetric=True)
            self._links.append(cp.bmat([[X, x], [x.T, np.ones((1, 1))]]) >> 0)
            return cp.sum(
                cp.multiply(self._parameter(cp.Parameter(X.shape, symmetric=True), x @ x.T, X), form[1])
            )
        self._is_bilinear &= isinstance(node, AffAtom)
        return None if isinstance(node, AffAtom) else node

    def _parameter(
        self, parameter: cp.Parameter, value: cp.Expression, affine: cp.Expression
    ) -> cp.Parameter:
        self._values[id(parameter)], self._affine[id(parameter)] = value, affine
        return parameter

    def _at_fixed_u(self, node: Any) -> cp.Expression | None:
        if not self.over.affects(node):
            return node
        if self.over.determines(node):
            return _with_sign_of(self.over.with_signs(node, self.expression))
        form = _quadratic_form(node, self.over)
        return form and cp.quad_form(form[0], cp.Parameter(form[1].shape, PSD=True))

    def _inner_problem(self) -> cp.Problem:
        """A curved Gₖ goes behind its hypograph, so that no Parameter of ours is the weight of an atom."""
        hypographs = []

        def with_affine_factors(node: Any) -> cp.Expression | None:
            if not isinstance(node, AffAtom) or node.is_affine():
                return node
            weights = [
                side.is_constant() and any(id(p) in self._values for p in side.parameters())
                for side in node.args
            ]
            if not (isinstance(node, MulExpression) and any(weights)):
                return None
            bound = cp.Variable((curved := node.args[weights[0]]).shape)
            hypographs.append(epigraph(curved, bound))
            return node.copy([bound if side is curved else side for side in node.args])

        objective = rewritten(self._objective, with_affine_factors)
        return cp.Problem(
            cp.Maximize(cp.sum(objective) if objective.shape else objective),
            [*self.over.constraints, *hypographs],
        )

    def counterpart(self) -> Counterpart:
        if not rewritten(self.expression, self._at_fixed_u).is_convex():
            raise UnsupportedProblem(
                "expression is not convex in the other variables by the DCP rules. If an uncertain factor "
                "of a convex term is never negative, say so with nonneg=True or a constraint factor >= 0"
            )
        dual, kept = Dual(self._inner_problem()), free_variables(self.expression)
        printed = _with(dual._textbook, self._values)
        own = dual._textbook.variables()
        # cvxpy's `value` ignores a domain, outside which the supremum is infinite.
        domain = [] if own else dual._textbook.objective.expr.domain
        limits = [c for c in domain if c.parameters() or not c.value(0)]
        if not (own or limits or printed.constraints) and _is_closed_form(printed.objective.expr):
            expression = printed.objective.expr
        else:
            # Unnamed, so that they take no name from the problem that they end up in.
            hidden = {id(v): cp.Variable(v.shape, **v.attributes) for v in dual.problem.variables()}
            solvable = _with(dual.problem, self._affine | hidden)
            expression, constraints = solvable.objective.expr, [*solvable.constraints, *self._links]
            if constraints or hidden:
                # cvxpy needs a variable to minimise over, and takes an inner square for one of a QP.
                bound = expression if hidden and expression.is_affine() else cp.Variable()
                expression = infimum(
                    bound, constraints + [expression <= bound] * (bound is not expression), kept
                )
        meanings = dual._meanings()
        return Counterpart(expression, printed, own, [(v, meanings[id(v)]) for v in own if id(v) in meanings])


def _with(problem: cp.Problem, values: dict[int, cp.Expression]) -> cp.Problem:
    objective, *constraints = (
        rewritten(part, replacing(values)) for part in (problem.objective.expr, *problem.constraints)
    )
    return cp.Problem(cp.Minimize(objective), constraints)


def _with_sign_of(node: cp.Expression) -> cp.Parameter:
    return cp.Parameter(node.shape, nonneg=node.is_nonneg(), nonpos=node.is_nonpos() and not node.is_nonneg())


def _is_closed_form(expression: cp.Expression) -> bool:
    """Whether a solver can take the printed form: it may divide by a Parameter that is later 0."""
    divisors = (
        node.args[1]
        for node in subtrees(expression)
        if isinstance(node, DivExpression | cp.quad_over_lin | cp.MatrixFrac)
    )
    return expression.is_convex() and not any(divisor.parameters() for divisor in divisors)


def _quadratic_form(node: Any, over: Uncertainty) -> tuple[cp.Expression, cp.Expression] | None:
    """x and S in x @ S @ x, for an affine x and an uncertain S that is semidefinite throughout the set."""
    if not is_matmul(node) or node.size > 1:
        return None
    chain = [
        link
        for side in node.args
        for link in (side.args if is_matmul(side) and over.affects(side) else [side])
    ]
    if len(chain) != 3 or not (
        chain[0] is chain[2] or (isinstance(chain[0], cp.transpose) and chain[0].args[0] is chain[2])
    ):
        return None
    _, S, x = chain
    fits = (
        x.is_affine()
        and not over.affects(x)
        and over.determines(S)
        and S.is_affine()
        and over.is_semidefinite(S)
    )
    return (x, S) if fits else None
