"""The linear maps that a weight can pass through. Each takes an expression and the shape of its result."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.diag import diag_mat, diag_vec

from convexlin.duality.dualize.linear.scalar import reshaped
from convexlin.duality.dualize.linear.symmetry import is_symmetric

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Operator:
    function: Callable[..., cp.Expression]
    source: Shape
    shape: Shape
    data: tuple[Any, ...] = ()

    def __call__(self, expression: cp.Expression) -> cp.Expression:
        return self.function(expression, self.shape, *self.data)

    @property
    def key(self) -> Hashable:
        """Equal for two operators that are known to be the same map."""
        return self.function, self.source, self.shape, tuple(map(_identity, self.data))


def _identity(item: Any) -> Hashable:
    if isinstance(item, cp.Expression):
        return id(item)
    if isinstance(item, tuple):
        return tuple(map(_identity, item))
    return item.tobytes() if isinstance(item, np.ndarray) else repr(item)


@lru_cache(maxsize=8)
def places(shape: Shape) -> np.ndarray:
    """Each entry's position in row-major order."""
    grid = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    grid.flags.writeable = False
    return grid


def box_key(shape: Shape, positions: np.ndarray) -> tuple[int | slice, ...] | None:
    """The plain indices and slices that pick just these positions, in this order, if there are any."""
    first, last = (np.unravel_index(positions.flat[end], shape) for end in (0, -1))
    key = tuple(
        int(low)
        if low == high
        else slice(None)
        if high - low + 1 == length
        else slice(int(low), int(high) + 1)
        for low, high, length in zip(first, last, shape, strict=True)
    )
    return key if np.array_equal(np.ravel(places(shape)[key]), positions.ravel()) else None


def spread(e: cp.Expression, shape: Shape) -> cp.Expression:
    return cp.promote(e, shape) if e.size == 1 else cp.broadcast_to(e, shape)


def reshape(e: cp.Expression, shape: Shape, order: str) -> cp.Expression:
    return cp.reshape(e, shape, order=order)


def transpose(e: cp.Expression, shape: Shape, axes: tuple[int, ...]) -> cp.Expression:
    if e.ndim > 2:
        return cp.transpose(e, axes)
    return e if e.shape == shape and is_symmetric(e) else e.T


def total(e: cp.Expression, shape: Shape, axes: tuple[int, ...]) -> cp.Expression:
    return cp.sum(e, axis=None if not shape else axes[0] if len(axes) == 1 else axes)


def times(e: cp.Expression, shape: Shape, array: cp.Expression) -> cp.Expression:
    return cp.multiply(array, e)


def inner(e: cp.Expression, shape: Shape, array: cp.Expression) -> cp.Expression:
    return cp.matmul(array, e) if e.ndim == 1 else cp.sum(cp.multiply(array, e))


def left(e: cp.Expression, shape: Shape, matrix: cp.Expression) -> cp.Expression:
    """The matrix's transpose times e."""
    return cp.matmul(flipped(matrix), e)


def right(e: cp.Expression, shape: Shape, matrix: cp.Expression) -> cp.Expression:
    """e times the matrix's transpose."""
    return cp.matmul(matrix, e) if e.ndim == 1 else cp.matmul(e, flipped(matrix))


def take(e: cp.Expression, shape: Shape, key: Any) -> cp.Expression:
    return e[key]


def diagonal_matrix(e: cp.Expression, shape: Shape, offset: int) -> cp.Expression:
    return diag_vec(e, offset)


def diagonal(e: cp.Expression, shape: Shape, offset: int) -> cp.Expression:
    return diag_mat(e, offset)


def symmetric_part(e: cp.Expression, shape: Shape) -> cp.Expression:
    if is_symmetric(e):
        return e
    # Without the reshape, cvxpy merges the sums.
    whole = cp.reshape(e, shape, order="C") if isinstance(e, cp.AddExpression) else e
    return (whole + flipped(whole)) / 2


def suffix_sums(e: cp.Expression, shape: Shape, axis: int) -> cp.Expression:
    backwards = (*[slice(None)] * axis, slice(None, None, -1))
    return cp.cumsum(e[backwards], axis)[backwards]


def correlate(e: cp.Expression, shape: Shape, kernel: cp.Expression) -> cp.Expression:
    taps = reshaped(kernel, (kernel.size,))
    return cp.convolve(taps[::-1], e)[taps.size - 1 : taps.size - 1 + shape[0]]


def flipped(matrix: cp.Expression) -> cp.Expression:
    """The transpose of a matrix, or of each in a stack."""
    if matrix.ndim > 2:
        return cp.swapaxes(matrix, -1, -2)
    return matrix.args[0] if isinstance(matrix, cp.transpose) and matrix.axes is None else matrix.T
