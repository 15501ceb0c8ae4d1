"""Reverse-mode differentiation of a cvxpy expression in its Parameters, with its variables held."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.elementwise.huber import HuberAtom

from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.affine_atoms import AFFINE_ATOMS, dense
from convexlin.inputs.arrays import as_dense

STEP = 1e-5
OFFSET = 1e-9  # of an argument, to either side of which the slopes must agree


def add_gradients(
    node: Any,
    weight: Array,
    value: Callable[[cp.Expression], Array],
    totals: dict[int, Array],
    sizes: dict[int, Array],
    size: Array | None = None,
) -> None:
    """Add the gradient of ⟨weight, node⟩ through its constant arguments, and the size of its terms.

    `value` evaluates the other arguments. The gradient is NaN through a kink.
    """
    size = np.abs(weight) if size is None else size
    if isinstance(node, cp.Parameter):
        totals[node.id], sizes[node.id] = totals[node.id] + weight, sizes[node.id] + size
        return
    if not size.any():
        return
    values = [dense(part) if part.is_constant() else value(part) for part in node.args]
    for position, part in enumerate(node.args):
        if part.is_constant() and part.parameters():
            slope, terms = _pulled_back(node, values, position, weight, size)
            add_gradients(part, slope, value, totals, sizes, terms)
    for part in node.get_data() or ():
        if isinstance(part, cp.Expression) and part.parameters():
            is_threshold = isinstance(node, HuberAtom)
            rate = 2 * np.maximum(np.abs(values[0]) - part.value, 0) if is_threshold else np.nan
            slope, terms = (np.full(part.shape, (each * rate).sum()) for each in (weight, size))
            add_gradients(part, slope, value, totals, sizes, terms)


def summed_to(array: Array, shape: tuple[int, ...]) -> Array:
    """The adjoint of broadcasting."""
    array = np.sum(array, axis=tuple(range(np.ndim(array) - len(shape))))
    return np.sum(array, axis=tuple(k for k, n in enumerate(shape) if n == 1), keepdims=True).reshape(shape)


def _pulled_back(
    node: Any, values: list[Array], position: int, weight: Array, size: Array
) -> tuple[Array, Array]:
    own = values[position]
    if position == 1 and isinstance(node, DivExpression | cp.quad_over_lin):
        rate = -np.reshape(node.numeric(values), node.shape) / own
        return summed_to(weight * rate, own.shape), summed_to(size * np.abs(rate), own.shape)
    if position == 1 and isinstance(node, cp.QuadForm):
        return weight * np.outer(values[0], values[0]), size * np.abs(np.outer(values[0], values[0]))
    variable = cp.Variable(own.shape)
    arguments = [variable if k == position else cp.Constant(other) for k, other in enumerate(values)]
    with suppress(ValueError, NotImplementedError):
        twin = node.copy(arguments)
        if (rows := _affine_map(twin, variable)) is not None:
            slope = rows.adjoint(weight.ravel(), own.size)
            terms = rows.adjoint(size.ravel(), own.size, magnitude=True)
            return slope.reshape(own.shape), terms.reshape(own.shape)
        return _by_cvxpy(twin, variable, own, weight, size)
    return _by_differences(node, values, position, weight)


def _by_differences(node: Any, values: list[Array], position: int, weight: Array) -> tuple[Array, Array]:
    """Where cvxpy has no derivative. Those atoms, such as `dotsort`, are piecewise linear in the argument."""
    own = values[position]
    step, slopes = STEP * (np.abs(own).max() or 1.0), np.empty((2, own.size))

    def total(argument: Array) -> float:
        found = node.numeric([*values[:position], argument, *values[position + 1 :]])
        return float((weight * np.reshape(found, node.shape)).sum())

    centre = total(own)
    for k, (side, sign) in product(range(own.size), enumerate((-1, 1))):
        moved = np.array(own)
        moved.flat[k] += sign * step
        slopes[side, k] = (total(moved) - centre) / (sign * step)
    slope, size = slopes.mean(axis=0).reshape(own.shape), np.full(own.shape, np.abs(slopes).max())
    return np.where(np.ptp(slopes, axis=0).reshape(own.shape) <= STEP * size, slope, np.nan), size


def _affine_map(atom: Any, variable: cp.Variable) -> Affine | None:
    def lower(part: cp.Expression) -> Affine:
        return Affine.pick(np.arange(part.size)) if part is variable else Affine.constant(dense(part).ravel())

    handler = next((AFFINE_ATOMS[kind] for kind in type(atom).__mro__ if kind in AFFINE_ATOMS), None)
    return handler(atom, lower) if handler else None


def _by_cvxpy(
    twin: cp.Expression, variable: cp.Variable, at: Array, weight: Array, size: Array
) -> tuple[Array, Array]:
    offset = (OFFSET * np.abs(at) + 1e-100) * np.random.default_rng(0).uniform(1, 2, at.shape)
    offset = (offset + offset.T) / 2 if at.ndim == 2 and np.array_equal(at, at.T) else offset
    slopes = []
    for side in (1, -1):
        variable.value = at + side * offset
        if (jacobian := twin.grad[variable]) is None:
            raise ValueError("the point is on the edge of the domain")
        jacobian = jacobian if np.ndim(jacobian) == 2 else np.reshape(as_dense(jacobian), (at.size, -1))
        slopes.append(np.reshape(jacobian @ weight.ravel(order="F"), at.shape, order="F"))
    terms = np.reshape(abs(jacobian) @ size.ravel(order="F"), at.shape, order="F")
    smooth = np.abs(slopes[0] - slopes[1]) <= 1e4 * OFFSET * np.maximum(terms, OFFSET * np.abs(weight).max())
    return np.where(smooth, (slopes[0] + slopes[1]) / 2, np.nan), terms
