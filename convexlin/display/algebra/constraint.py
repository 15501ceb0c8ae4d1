"""Constraints, with the variables on the left and two bounds on one expression in one chain."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cvxpy as cp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.constraints import Equality, Inequality

from convexlin.display.algebra.notation import ZERO, Math, bracketed, fill, joined

if TYPE_CHECKING:
    from convexlin.display.algebra.expression import Printer

_RELATIONS = {"=": "=", "≤": r"\le", "≥": r"\ge", "⪰": r"\succeq", "∈": r"\in"}
_AGAINST_ZERO = {cp.Zero: "=", cp.NonNeg: "≥", cp.NonPos: "≤", cp.PSD: "⪰"}
_CONES = {"SOC": "soc", "RSOC": "rsoc", "ExpCone": "exp", "PowCone3D": "pow", "PowConeND": "pow"}


def related(left: Math, relation: str, right: Math) -> Math:
    return fill(f"#0 {relation} #1", f"#0 {_RELATIONS[relation]} #1", left, right)


def constraint_math(printer: Printer, constraint: cp.Constraint) -> Math:
    if isinstance(constraint, Equality | Inequality):
        left, right = constraint.args
        turned = _bulk(right) > _bulk(left) and (left.is_constant() or isinstance(constraint, Inequality))
        relation = "=" if isinstance(constraint, Equality) else "≥" if turned else "≤"
        left, right = (right, left) if turned else (left, right)
        return related(printer.math(left), relation, printer.math(right))
    sides = [printer.math(argument) for argument in constraint.args]
    if type(constraint) in _AGAINST_ZERO:
        return related(sides[0], _AGAINST_ZERO[type(constraint)], ZERO)
    if isinstance(constraint, cp.FiniteSet):
        return related(sides[0], "∈", sides[1])
    if isinstance(constraint, cp.SOC) and constraint.args[0].size == 1:
        return related(fill("‖#0‖₂", r"\|#0\|_2", sides[1]), "≤", sides[0])
    name = _CONES.get(type(constraint).__name__, type(constraint).__name__)
    cone = Math(f"K_{name}", rf"\mathcal{{K}}_{{\mathrm{{{name}}}}}")
    if isinstance(constraint, cp.PowCone3D | cp.PowConeND):
        cone = fill("#0(#1)", "#0(#1)", cone, printer.math(constraint.alpha))
    return related(bracketed(joined(sides)), "∈", cone)


def chained(printer: Printer, first: cp.Constraint, second: cp.Constraint) -> Math | None:
    """a ≤ x ≤ b, if that is what the two constraints say."""
    if not (isinstance(first, Inequality) and isinstance(second, Inequality)):
        return None
    for lower, upper in ((first, second), (second, first)):
        if not lower.args[1].is_constant() and not upper.args[0].is_constant():
            low, middle, again, high = (printer.math(side) for side in (*lower.args, *upper.args))
            if lower.args[1] is upper.args[0] or (middle == again and "…" not in middle.text):
                return related(related(low, "≤", middle), "≤", high)
    return None


def _bulk(side: cp.Expression) -> int:
    """A measure by which the side that a reader expects on the left is the larger."""
    if side.is_constant():
        return 0
    parts = [_bulk(part) for part in side.args if isinstance(part, cp.Expression)]
    return (max(parts) if isinstance(side, AddExpression) else 1 + sum(parts)) if parts else 1
