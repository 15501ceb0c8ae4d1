"""Inequalities whose bound is an expression, such as a Parameter, with infinite entries.

A row x ≤ ∞ adds −∞·λ to the dual objective, which says λ = 0 but is no number that a solver takes. So the
bound gives way to its finite part, and λ∘(is infinite) = 0 joins the dual. Both are computed from the
Parameters at each solve, so the dual stays right when other rows become infinite, or none is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import BinaryOperator
from cvxpy.constraints import Inequality
from scipy import sparse

from convexlin.cvxpy_internals import given_name
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.writer import Writer
from convexlin.duality.problem.infinite_bounds import EXTREMA, INFINITE_DATA
from convexlin.inputs.arrays import as_dense
from convexlin.stored import Stored

PRODUCTS = (BinaryOperator, cp.kron, cp.conv, cp.convolve)  # their constants are coefficients


def with_finite_bounds(constraint: cp.Constraint) -> tuple[cp.Constraint, cp.Expression | None]:
    """The constraint with 0 for each infinite bound, and the 0–1 indicator of those rows (None for none)."""
    if not isinstance(constraint, Inequality | cp.NonPos | cp.NonNeg):
        return constraint, None
    if (term := _infinite_term(constraint.expr)) is None:
        return constraint, None
    rows = OpenRows(term, np.inf if isinstance(constraint, cp.NonNeg) else -np.inf)
    return constraint.copy(list(map(_finite, constraint.args))), _following(rows, term, "inf")


def has_open_piece(atom: cp.Expression) -> bool:
    """Whether this is like max(x, −∞), whose conic form t ≥ x, t ≥ −∞ has such a bound."""
    return isinstance(atom, EXTREMA) and any(_infinite_term(piece) is not None for piece in atom.args)


def _infinite_term(node: cp.Expression) -> cp.Expression | None:
    """What the infinite constants add to the expression, if it has any outside its nonlinear atoms."""
    if node.is_constant():
        return node if np.isinf(_entries(node)).any() else None
    if not isinstance(node, AffAtom):
        return None
    terms = [None if _is_coefficient(part, node) else _infinite_term(part) for part in node.args]
    if all(term is None for term in terms):
        return None
    rest = [part if _is_coefficient(part, node) else cp.Constant(np.zeros(part.shape)) for part in node.args]
    return node.copy([other if term is None else term for term, other in zip(terms, rest, strict=True)])


def _finite(node: cp.Expression) -> cp.Expression:
    if _infinite_term(node) is None:
        return node
    if node.is_constant():
        return _following(FinitePart(node), node, "finite")
    return node.copy([part if _is_coefficient(part, node) else _finite(part) for part in node.args])


def _is_coefficient(part: cp.Expression, node: cp.Expression) -> bool:
    return isinstance(node, PRODUCTS) and part.is_constant()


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
    with np.errstate(all="ignore"):
        value = bound.value
    if value is None:
        raise cp.error.ParameterError(f"a Parameter in the bound {bound.name()} has no value")
    return np.asarray(as_dense(value))


@dataclass(eq=False)
class FinitePart(Stored):
    bound: cp.Expression

    def __call__(self) -> np.ndarray:
        return np.nan_to_num(_value(self.bound), nan=np.nan, posinf=0.0, neginf=0.0)


@dataclass(eq=False)
class OpenRows(Stored):
    term: cp.Expression
    vacuous: float

    def __call__(self) -> np.ndarray:
        value = _value(self.term).reshape(self.term.shape)
        if not np.isfinite(value[value != self.vacuous]).all():
            raise ValueError(INFINITE_DATA)
        return (value == self.vacuous).astype(float)


def _following(compute: Callable[[], np.ndarray], bound: cp.Expression, suffix: str) -> cp.Expression:
    """A leaf that holds what `compute` gives, and is named after the bound's Parameter."""
    value, parameters = compute(), bound.parameters()
    if not parameters:
        return cp.Constant(value)
    return cp.CallbackParam(compute, value.shape, name=f"{given_name(parameters[0]) or 'b'}_{suffix}")
