"""The supremum of each entry of an expression. Where that is not concave, it is taken inside: sup φ(g) is
φ(sup g) for an increasing φ, sup max is max sup, and a sum over independent parts of the set splits."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.wraps import Wrap, nonneg_wrap

from convexlin.cvxpy_internals import solved_exponent
from convexlin.display.algebra.patterns import is_matmul
from convexlin.duality.problem.support import UnsupportedProblem
from convexlin.duality.robust.supremum import Counterpart, Supremum
from convexlin.duality.robust.uncertainty import ENTRYWISE, Uncertainty, row


class Extremum:
    def __init__(self, expression: cp.Expression, over: Uncertainty) -> None:
        self.counterparts: list[Counterpart] = []
        self.stacks: list[cp.Expression] = []  # of rows that differ only in their index
        self.expression = self._of(expression, over, 1)

    def _of(self, node: Any, over: Uncertainty, sign: int) -> cp.Expression:
        """The supremum, or for a sign of −1 the infimum."""
        if not over.affects(node):
            return node
        over, uncertain = (
            over.around(node),
            [a for a in node.args if isinstance(a, cp.Expression) and over.affects(a)],
        )
        if (i := over.row_of(node)) is not None and (alone := over.in_row(node, i, whole=True)):
            return self._of(*alone, sign)
        if isinstance(node, cp.AddExpression) and len(uncertain) < len(node.args):
            rest = self._of(uncertain[0] if len(uncertain) == 1 else cp.AddExpression(uncertain), over, sign)
            return cp.AddExpression([*(a for a in node.args if not over.affects(a)), rest])
        if isinstance(node, Promote):
            return node.copy([self._of(uncertain[0], over, sign)])
        if not (supremum := Supremum(node if sign > 0 else -node, over)).is_concave:
            found = self._inside(node, uncertain, over, sign)
        elif node.size > 1:
            rows = over.by_row(node) or [(row(node, i, {}), over) for i in range(node.shape[0])]
            entries = [self._of(*each, sign) for each in rows]
            found = (
                cp.vstack(entries)
                if node.ndim == 2
                else cp.hstack([e.flatten(order="C") if e.ndim else e for e in entries])
            )
            self.stacks.append(found)
        else:
            self.counterparts.append(supremum.counterpart())
            found = self.counterparts[-1].expression if sign > 0 else -self.counterparts[-1].expression
        found = found if found.shape == node.shape else cp.reshape(found, node.shape, order="C")
        return nonneg_wrap(found) if node.is_nonneg() and not found.is_nonneg() else found

    def _inside(
        self, node: Any, uncertain: list[cp.Expression], over: Uncertainty, sign: int
    ) -> cp.Expression:
        def each(direction: int) -> cp.Expression:
            return node.copy([self._of(argument, over, direction) for argument in node.args])

        if not uncertain:
            raise _not_concave(node)
        first = uncertain[0]
        if isinstance(node, (cp.maximum, cp.max) if sign > 0 else (cp.minimum, cp.min)):
            return each(sign)
        if isinstance(node, cp.AddExpression):
            groups = [over.around(argument).ids for argument in uncertain]
            rows = {over.row_of(argument) for argument in uncertain}
            apart = len(rows) == len(uncertain) and None not in rows and over.is_product
            if apart or sum(map(len, groups)) == len(set().union(*groups)):
                return each(sign)
        elif isinstance(node, cp.Sum):
            if first.size == 1 or (first.ndim == 1 and over.by_row(first)):
                return each(sign)
        elif is_matmul(node) and node.size == 1 and len(uncertain) == 1:
            return self._of(cp.sum(cp.multiply(*(side.flatten(order="C") for side in node.args))), over, sign)
        elif isinstance(node, cp.norm1 | cp.norm_inf) and not node.shape:
            return self._of((cp.sum if isinstance(node, cp.norm1) else cp.max)(cp.abs(first)), over, sign)
        elif isinstance(node, cp.quad_over_lin) and not node.shape and not over.affects(node.args[1]):
            return self._of(cp.sum(cp.square(first)) / node.args[1], over, sign)
        elif len(uncertain) == 1 and (isinstance(node, (*ENTRYWISE, Wrap, cp.reshape)) or first.size == 1):
            position = next(i for i, argument in enumerate(node.args) if argument is first)
            if node.is_incr(position) or node.is_decr(position):
                return each(sign if node.is_incr(position) else -sign)
            if sign > 0 and _is_even(node):
                size = nonneg_wrap(cp.maximum(self._of(first, over, 1), -self._of(first, over, -1)))
                return size if isinstance(node, cp.abs) else node.copy([size, *node.args[1:]])
        raise _not_concave(node)


def _is_even(atom: Any) -> bool:
    if isinstance(atom, cp.Power):
        return solved_exponent(atom).takes_negatives and solved_exponent(atom).p > 1
    return isinstance(atom, cp.abs | cp.HuberAtom)


def _not_concave(node: Any) -> UnsupportedProblem:
    advice = ""
    if isinstance(node, cp.Sum | cp.AddExpression):
        advice = (
            ". Its terms share variables or constraints; if each may take its own worst case, sum outside"
        )
    return UnsupportedProblem(
        f"expression is not concave in the variables of `over` by the DCP rules (at {type(node).__name__}), "
        f"or the other variables enter there otherwise than as a factor{advice}"
    )
