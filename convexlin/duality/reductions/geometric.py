"""A geometric programme in the logarithms of its variables (Boyd and Vandenberghe, §4.5.3).

The atoms go through cvxpy's `Dgp2Dcp` rules, except for sums, which those expand entry by entry, and extrema,
for which they bring in variables that the user's point has no values for.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.constraints import Equality, Inequality

from convexlin.cvxpy_internals import given_name, infimum, logarithm
from convexlin.display.algebra.patterns import is_matmul, uniform_value
from convexlin.duality.problem.attributes import labelled_attributes
from convexlin.duality.problem.labels import (
    constraints_by_label,
    variables_by_name,
)
from convexlin.duality.problem.support import UnsupportedProblem, require_real


class LogForm:
    """log f₀(eʸ) and log fᵢ(eʸ) ≤ log gᵢ(eʸ), with the labels of `original`."""

    def __init__(self, original: cp.Problem) -> None:
        require_real(original)
        if not original.is_dgp():
            raise UnsupportedProblem(f"problem is not a geometric programme: {_why_not(original)}")
        self.original, self.sense = original, 1.0 if isinstance(original.objective, cp.Minimize) else -1.0
        self._logs: dict[int, tuple[Any, cp.Expression]] = {}  # the node is kept so that its id stays taken
        self.constraints = constraints_by_label(original)
        self.variables: dict[str, cp.Variable] = {}  # the logarithms, by the names of the user's variables
        for name, x in variables_by_name(original).items():
            if x.sparse_idx is not None or any(x.attributes[kind] for kind in ("diag", "PSD", "NSD")):
                raise UnsupportedProblem(f"problem's variable {name!r} has a structure that logarithms lose")
            own = given_name(x) and f"log {name}"
            self.variables[name] = y = cp.Variable(x.shape, name=own, symmetric=x.attributes["symmetric"])
            self._logs[id(x)] = x, y
            implied = labelled_attributes(name, x).items()
            self.constraints |= {label: c for label, c in implied if isinstance(c, Inequality)}

    def problem(self, padding: float = 0.0) -> cp.Problem:
        objective = type(self.original.objective)(self.log(self.original.objective.expr))
        return cp.Problem(objective, self._constraints(padding))

    def for_checking(self, shift: float) -> cp.Problem:
        """min f₀(eʸ)/e^shift, or the reciprocal of a maximised f₀, term by term.

        The checker's tolerances are then those of the user's problem: relative in the value, and block by
        block. Each row has 1 on both sides, or a row such as x ≤ 1.001 would be held to tol·log 1.001.
        """
        objective = self.original.objective.expr
        terms = (
            self._terms(objective, cp.Constant(-shift)) if self.sense > 0 else [shift - self.log(objective)]
        )
        total = cp.AddExpression([cp.sum(cp.exp(term)) for term in terms])
        return cp.Problem(cp.Minimize(total), self._constraints(1.0))

    def _constraints(self, padding: float) -> list[cp.Constraint]:
        found = []
        for label, constraint in self.constraints.items():
            sides = [self.log(side) + padding if padding else self.log(side) for side in constraint.args]
            kind = Equality if isinstance(constraint, Equality) else Inequality
            found.append(kind(*sides).set_label(label))
        return found

    def _terms(self, node: cp.Expression, weight: cp.Expression) -> Iterator[cp.Expression]:
        """The logarithms of arrays whose entries add up to those of node·exp(weight)."""
        fixed = [argument.is_constant() for argument in node.args]
        alike = all(argument.shape == node.shape for argument in node.args)
        is_dot = is_matmul(node) and all(argument.ndim == 1 for argument in node.args)
        if (isinstance(node, cp.AddExpression) and alike) or (isinstance(node, cp.Sum) and not weight.shape):
            for argument in node.args:
                yield from self._terms(argument, weight)
        elif any(fixed) and (is_dot or (isinstance(node, cp.multiply) and alike)):
            factor, rest = node.args if fixed[0] else node.args[::-1]
            yield from self._terms(rest, weight + self.log(factor))
        elif isinstance(node, DivExpression) and alike and fixed[1]:
            yield from self._terms(node.args[0], weight - self.log(node.args[1]))
        elif is_matmul(node) and not weight.shape:
            yield _matmul_terms(*map(self.log, node.args)) + weight
        else:
            yield self.log(node) + weight

    def log(self, node: cp.Expression) -> cp.Expression:
        if id(node) not in self._logs:
            new = self._logarithm(node)
            self._logs[id(node)] = (
                node,
                new if new.shape == node.shape else new.reshape(node.shape, order="C"),
            )
        return self._logs[id(node)][1]

    def _logarithm(self, node: Any) -> cp.Expression:
        if node.is_constant() and not isinstance(node, Promote | cp.broadcast_to):
            return cp.Constant(np.zeros(node.shape)) if uniform_value(node) == 1 else cp.log(node)
        if not isinstance(node, cp.atoms.atom.Atom):
            raise UnsupportedProblem(f"problem uses {type(node).__name__}, which has no rule under gp=True")
        logs = [self.log(argument) for argument in node.args]
        first, axis = logs[0], getattr(node, "axis", None)
        if isinstance(node, cp.AddExpression):
            if node.size == 1:
                return cp.log_sum_exp(cp.hstack([_flat(term) for term in logs]))
            return cp.log_sum_exp(cp.vstack([_flat(term + np.zeros(node.shape)) for term in logs]), axis=0)
        if isinstance(node, cp.Sum | cp.norm1):
            return _log_sum(first, axis)
        if isinstance(node, cp.Pnorm):
            return _log_sum(float(node.original_p) * first, axis) / float(node.original_p)
        if isinstance(node, cp.quad_over_lin):
            return _log_sum(2 * first, axis) - logs[1]
        if isinstance(node, cp.QuadForm):
            column = first.reshape((first.size, 1), order="C")
            return cp.log_sum_exp(logs[1] + column + column.T)
        if is_matmul(node):
            terms = _matmul_terms(*logs)
            return _log_sum(terms, 1 if terms.ndim == 2 else None)
        if isinstance(node, cp.max | cp.min | cp.maximum | cp.minimum):
            return node.copy(logs)
        if isinstance(node, cp.norm_inf):
            return cp.max(first, axis=axis)
        value, constraints = logarithm(node, logs)
        if not constraints:
            return value
        kept = [variable for log in logs for variable in log.variables()]
        return cp.hstack([_infimum_alone(entry, constraints, kept) for entry in _flat(value)])


def _infimum_alone(entry: cp.Expression, constraints: list[cp.Constraint], kept: list[cp.Variable]) -> Any:
    """Each entry has hidden variables of its own, since `verify` finds their values entry by entry."""
    whole = infimum(entry, constraints, kept)
    own = {id(variable): cp.Variable(variable.shape) for variable in whole.opt_vars}
    return infimum(entry.tree_copy(own), [constraint.tree_copy(own) for constraint in constraints], kept)


def _flat(node: cp.Expression) -> cp.Expression:
    return node if node.ndim == 1 else cp.vec(node, order="C")


def _log_sum(terms: cp.Expression, axis: Any) -> cp.Expression:
    alone = terms.size == 1 or (isinstance(axis, int) and terms.shape[axis] == 1)
    return terms if alone else cp.log_sum_exp(terms, axis=axis)


def _matmul_terms(left: cp.Expression, right: cp.Expression) -> cp.Expression:
    """log aᵢₖ + log bₖⱼ, with a row for each (i, j)."""
    if max(left.ndim, right.ndim) > 2:
        raise UnsupportedProblem("problem multiplies stacks of matrices, which has no rule under gp=True")
    if min(left.ndim, right.ndim) == 1:
        return left + right.T
    rows, columns = np.divmod(np.arange(left.shape[0] * right.shape[1]), right.shape[1])
    return left[rows] + right.T[columns]


def _why_not(problem: cp.Problem) -> str:
    if loose := [x for x in problem.variables() if not x.is_pos()]:
        return f"{loose[0].name()!r} is not declared with pos=True"
    if not problem.objective.is_dgp():
        needed = "convex" if isinstance(problem.objective, cp.Minimize) else "concave"
        return f"the objective is not log-log {needed}, or has data that are not positive"
    labelled = constraints_by_label(problem).items()
    label = next(label for label, constraint in labelled if not constraint.is_dgp())
    return f"{label!r} is not log-log convex, as posynomial ≤ monomial and monomial = monomial are"
