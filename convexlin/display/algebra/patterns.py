"""Recognising what cvxpy's tree stands for: scalings, broadcasts, and arrays with a standard symbol."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.wraps import Wrap
from scipy import sparse

from convexlin.cvxpy_internals import given_name


def uniform_value(expression: cp.Expression) -> float | None:
    """The one number that an unnamed constant holds in every entry."""
    if not isinstance(expression, cp.Constant) or not expression.size or given_name(expression):
        return None
    value = expression.value
    if np.iscomplexobj(value):
        return None
    if sparse.issparse(value):
        return None if value.count_nonzero() else 0.0
    first = value.flat[0]
    return float(first) if first == value.flat[-1] and (value == first).all() else None


def is_signs(value: Any) -> bool:
    """Whether this is a vector of class labels, −1 and +1."""
    if sparse.issparse(value) or not 2 < value.size == max(value.shape):
        return False
    return bool((np.abs(value) == 1).all() and abs(value.sum()) < value.size)


def identity_multiple(expression: cp.Expression) -> float | None:
    """The c of an unnamed constant cI."""
    square = expression.ndim == 2 and expression.shape[0] == expression.shape[1] > 1
    if not square or not isinstance(expression, cp.Constant) or given_name(expression):
        return None
    diagonal = expression.value.diagonal()
    even = np.isrealobj(diagonal) and diagonal[0] and (diagonal == diagonal[0]).all()
    return float(diagonal[0]) if even and (expression.value != 0).sum() == len(diagonal) else None


def is_difference(value: Any) -> bool:
    if value.ndim != 2 or value.shape[0] + 1 != value.shape[1]:
        return False
    bands = (value.diagonal() == -1).all() and (value.diagonal(1) == 1).all()
    return bool(bands and (value != 0).sum() == 2 * value.shape[0])


def unwrapped(expression: cp.Expression) -> cp.Expression:
    """The expression without the outer atoms that change nothing a reader cares about."""
    while True:
        inner = expression.args[0] if expression.args else None
        if isinstance(expression, cp.reshape):
            shapes = {expression.shape, expression.args[0].shape}
            invisible = (
                expression.size == 1
                or len(shapes) == 1
                or shapes <= {(expression.size,), (expression.size, 1)}
            )
        else:
            invisible = isinstance(expression, Wrap) or (
                isinstance(expression, cp.conj | cp.real) and expression.args[0].is_real()
            )
        if not invisible:
            return expression
        expression = inner


def is_matmul(expression: cp.Expression) -> bool:
    return type(expression) is MulExpression and all(argument.shape for argument in expression.args)


@dataclass
class Factors:
    """number × scalars × (entrywise product of arrays) / divisors, broadcast to the expression's shape."""

    number: float = 1.0
    scalars: list[cp.Expression] = field(default_factory=list)
    arrays: list[cp.Expression] = field(default_factory=list)
    divisors: list[cp.Expression] = field(default_factory=list)


def factors(expression: cp.Expression) -> Factors:
    found, pending = Factors(), [expression]
    while pending:
        node = unwrapped(pending.pop())
        if (number := uniform_value(node)) is not None:
            found.number *= number
        elif isinstance(node, NegExpression):
            found.number *= -1
            pending += node.args
        elif isinstance(node, Promote) or (isinstance(node, cp.broadcast_to) and node.args[0].size == 1):
            pending += node.args
        elif isinstance(node, MulExpression) and not is_matmul(node):
            pending += node.args[::-1]
        elif isinstance(node, DivExpression) and _is_scalar_divisor(below := factors(node.args[1])):
            found.number /= below.number
            found.divisors += below.scalars
            found.scalars += below.divisors
            pending.append(node.args[0])
        else:
            (found.scalars if node.size == 1 else found.arrays).append(node)
    return found


def _is_scalar_divisor(below: Factors) -> bool:
    return not below.arrays and below.number != 0
