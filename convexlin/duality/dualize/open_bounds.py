"""Inequalities whose bound is an expression, such as a Parameter, with infinite entries.

A row x ≤ ∞ adds −∞·λ to the dual objective, which says λ = 0 but is no number that a solver takes. So the
bound gives way to its finite part, and λ∘(is infinite) = 0 joins the dual. Both are computed from the
Parameters at each solve, so the dual stays right when other rows become infinite, or none is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.constraints import Inequality
from scipy import sparse

from convexlin.cvxpy_internals import given_name
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.writer import Writer

# For each side of a constraint, the infinity at which a row says nothing.
VACUOUS = {Inequality: (-np.inf, np.inf), cp.NonPos: (-np.inf,), cp.NonNeg: (np.inf,)}

Bound = tuple[cp.Expression, float]  # a constant summand of a side, and its vacuous infinity


def with_finite_bounds(constraint: cp.Constraint) -> tuple[cp.Constraint, cp.Expression | None]:
    """The constraint with 0 for each infinite bound, and the 0–1 indicator of those rows (None for none)."""
    bounds: list[Bound] = []

    def finite(node: cp.Expression, vacuous: float) -> cp.Expression:
        if node.is_constant():
            if not (_entries(node) == vacuous).any():
                return node
            bounds.append((node, vacuous))
            return _following(partial(_finite_part, node, vacuous), node, "finite")
        if not isinstance(node, cp.AddExpression | NegExpression):
            return node
        known = len(bounds)
        parts = [finite(part, -vacuous if isinstance(node, NegExpression) else vacuous) for part in node.args]
        return node.copy(parts) if len(bounds) > known else node

    sides = list(map(finite, constraint.args, VACUOUS.get(type(constraint), ())))
    if not bounds:
        return constraint, None
    source = max((bound for bound, _ in bounds), key=lambda bound: len(bound.parameters()))
    return constraint.copy(sides), _following(partial(_open_rows, bounds, constraint.shape), source, "inf")


def has_open_piece(atom: cp.Expression) -> bool:
    """Whether this is like max(x, −∞), whose conic form t ≥ x, t ≥ −∞ has such a bound."""
    return isinstance(atom, cp.maximum | cp.minimum) and any(
        piece.is_constant() and np.isinf(_entries(piece)).any() for piece in atom.args
    )


def zero_where_open(open_rows: cp.Expression, out: Writer, constraint: cp.Constraint, z: Form) -> None:
    """The dual cone of such an inequality."""
    out.nonneg(z)
    out.zero(z.times(open_rows))


def require_finite(objective: cp.Expression) -> None:
    """Refuse a dual objective with a coefficient that a Parameter has made infinite."""
    if not any(np.isinf(_entries(parameter)).any() for parameter in objective.parameters()):
        return
    for coefficient in _coefficients(objective):
        infinite = [p for p in coefficient.parameters() if np.isinf(_entries(p)).any()]
        if infinite and not np.isfinite(_entries(coefficient)).all():
            raise ValueError(
                f"the Parameter {infinite[0].name()!r} makes the dual's objective infinite; if it is a bound "
                "that was finite or unset when the dual was derived, call dualize again"
            )


def _coefficients(node: cp.Expression) -> Iterator[cp.Expression]:
    if node.is_constant():
        yield node
    else:
        for argument in node.args:
            yield from _coefficients(argument)


def _entries(constant: cp.Expression) -> np.ndarray:
    """The stored entries, of which there are none while a Parameter is unset."""
    with np.errstate(all="ignore"):
        value = constant.value
    return np.empty(0) if value is None else value.data if sparse.issparse(value) else np.asarray(value)


def _value(bound: cp.Expression) -> np.ndarray:
    if (value := bound.value) is None:
        raise cp.error.ParameterError(f"a Parameter in the bound {bound.name()} has no value")
    return value.toarray() if sparse.issparse(value) else np.asarray(value)


def _finite_part(bound: cp.Expression, vacuous: float) -> np.ndarray:
    value = _value(bound)
    return np.where(value == vacuous, 0.0, value)


def _open_rows(bounds: list[Bound], shape: tuple[int, ...]) -> np.ndarray:
    rows = [np.broadcast_to(_value(bound) == vacuous, shape) for bound, vacuous in bounds]
    return np.any(rows, axis=0).astype(float)


def _following(compute: Callable[[], np.ndarray], bound: cp.Expression, suffix: str) -> cp.Expression:
    """A leaf that holds what `compute` gives, and is named after the bound's Parameter."""
    value, parameters = compute(), bound.parameters()
    if not parameters:
        return cp.Constant(value)
    return cp.CallbackParam(compute, value.shape, name=f"{given_name(parameters[0]) or 'b'}_{suffix}")
