"""How each affine atom passes a weight on to its arguments: ⟨w, A(x)⟩ = ⟨Aᵀw, x⟩."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.diag import diag_mat, diag_vec
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.affine.wraps import Wrap
from scipy import sparse

from convexlin.display.algebra.patterns import is_matmul
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.linear.scalar import reshaped, split

Weighted = Iterator[tuple[cp.Expression, Form]]


def kept_shape(atom: Any) -> op.Shape:
    """The shape of a reduction along axes, with a 1 in place of each."""
    shape = atom.args[0].shape
    axes = range(len(shape)) if atom.axis is None else np.atleast_1d(atom.axis)
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape))


def spread_back(atom: Any, weight: Form) -> Form:
    """A reduction's weight, repeated for each entry that went into it."""
    shape = kept_shape(atom)
    while shape and shape[0] == 1:
        shape = shape[1:]
    return weight.reshape(shape).spread(atom.args[0].shape)


def _broadcast(atom: Any, weight: Form) -> Weighted:
    for argument in atom.args:
        yield argument, weight.sum_to(argument.shape)


def _add(atom: Any, weight: Form) -> Weighted:
    if not (sign := _difference_sign(atom)):
        yield from _broadcast(atom, weight)
        return
    n = atom.size + 1
    differences = cp.Constant(sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n))
    yield atom.args[0].args[0], weight.through(op.left, (n,), differences) * sign


def _difference_sign(atom: Any) -> int:
    """1 if the sum is x[1:] − x[:-1] for a vector x, −1 if it is the reverse, and otherwise 0."""
    if len(atom.args) != 2 or not isinstance(atom.args[1], NegExpression) or atom.size < 2:
        return 0
    later, earlier = atom.args[0], atom.args[1].args[0]
    if not (isinstance(later, index) and isinstance(earlier, index) and later.args[0] is earlier.args[0]):
        return 0
    entries = op.places(later.args[0].shape)
    if atom.ndim != 1 or entries.shape != (atom.size + 1,):
        return 0
    picked = [entries[part.get_data()[-1]] for part in (later, earlier)]
    ends = [entries[1:], entries[:-1]]
    return int(np.array_equal(picked, ends)) - int(np.array_equal(picked, ends[::-1]))


def _negate(atom: Any, weight: Form) -> Weighted:
    yield atom.args[0], -weight


def _imaginary(atom: Any, weight: Form) -> Weighted:
    yield atom.args[0], Form(weight.shape)


def _constant_first(atom: Any) -> tuple[cp.Expression, cp.Expression]:
    left, right = atom.args
    return (left, right) if left.is_constant() else (right, left)


def _product(atom: Any, weight: Form) -> Weighted:
    constant, operand = _constant_first(atom)
    if not is_matmul(atom) or (constant.ndim == operand.ndim == 1):
        shape = np.broadcast_shapes(constant.shape, operand.shape)
        yield operand, weight.spread(shape).times(constant).sum_to(operand.shape)
        return
    on_left = constant is atom.args[0]
    scale, arrays = split(constant)
    if len(arrays) == 1:
        weight, constant = weight * scale, arrays[0]
    elif not arrays and constant.ndim == operand.ndim == 2 and constant.shape[int(on_left)] == 1:
        yield operand, (weight * scale).sum_to(operand.shape)  # how cvxpy broadcasts a row or a column
        return
    function = op.left if on_left else op.right
    if constant.ndim == 2 and operand.ndim <= 2:
        yield operand, weight.through(function, operand.shape, constant)
        return
    # As numpy does, read a vector on the left as a row and one on the right as a column.
    first, second = (side.shape for side in atom.args)
    first, second = (1, *first) if len(first) == 1 else first, (*second, 1) if len(second) == 1 else second
    batch = np.broadcast_shapes(first[:-2], second[:-2])
    known, sought = (first, second) if on_left else (second, first)
    weight = weight.reshape((*batch, first[-2], second[-1]))
    pulled = weight.through(function, (*batch, *sought[-2:]), reshaped(constant, known))
    yield operand, pulled.sum_to(sought).reshape(operand.shape)


def _divide(atom: Any, weight: Form) -> Weighted:
    yield atom.args[0], weight.times(1 / atom.args[1]).sum_to(atom.args[0].shape)


def _sum(atom: Any, weight: Form) -> Weighted:
    yield atom.args[0], spread_back(atom, weight)


def _reshape(atom: Any, weight: Form) -> Weighted:
    yield atom.args[0], weight.reshape(atom.args[0].shape, atom.order)


def _transpose(atom: Any, weight: Form) -> Weighted:
    axes = np.arange(atom.ndim)[slice(None, None, -1) if atom.axes is None else list(atom.axes)]
    yield atom.args[0], weight.transpose(tuple(np.argsort(axes).tolist()))


def _index(atom: Any, weight: Form) -> Weighted:
    yield atom.args[0], weight.scatter(atom.args[0].shape, atom.get_data()[-1])


def _stack(atom: Any, weight: Form) -> Weighted:
    axis = atom.axis if isinstance(atom, Concatenate) else int(isinstance(atom, Hstack) and atom.ndim > 1)
    start, across = 0, atom.size // atom.shape[axis or 0]
    for argument in atom.args:
        if length := argument.size // across:
            part = start if length == 1 else slice(start, start + length)
            yield argument, weight.take((*[slice(None)] * (axis or 0), part)).reshape(argument.shape)
            start += length


def _diagonal_matrix(atom: Any, weight: Form) -> Weighted:
    yield atom.args[0], weight.through(op.diagonal, (atom.args[0].size,), atom.k).reshape(atom.args[0].shape)


def _diagonal(atom: Any, weight: Form) -> Weighted:
    yield atom.args[0], weight.through(op.diagonal_matrix, atom.args[0].shape, atom.k)


def _trace(atom: Any, weight: Form) -> Weighted:
    shape = atom.args[0].shape
    identity = np.eye(shape[-1]) if atom.shape or shape[-1] == 1 else sparse.eye_array(shape[-1])
    each = weight.reshape((*atom.shape, 1, 1)) if atom.shape else weight
    yield atom.args[0], each.spread(shape).times(cp.Constant(identity))


def _upper_triangle(atom: Any, weight: Form) -> Weighted:
    shape = atom.args[0].shape
    rows, columns = np.triu_indices(shape[-1], k=1)
    yield atom.args[0], weight.reshape((*shape[:-2], len(rows))).scatter(shape, (..., rows, columns))


def _kronecker(atom: Any, weight: Form) -> Weighted:
    """Each entry is one entry of the left factor times one of the right."""
    blocks = (1,) * (atom.ndim - atom.args[1].ndim) + atom.args[1].shape
    outer, within = zip(*map(np.divmod, np.indices(atom.shape), blocks), strict=True)
    left, right = (
        side[key[atom.ndim - side.ndim :]] for side, key in zip(atom.args, (outer, within), strict=True)
    )
    yield cp.multiply(left, right), weight


def _convolution(atom: Any, weight: Form) -> Weighted:
    kernel, signal = _constant_first(atom)
    yield (
        signal,
        weight.reshape((atom.size,)).through(op.correlate, (signal.size,), kernel).reshape(signal.shape),
    )


def _cumulative_sum(atom: Any, weight: Form) -> Weighted:
    summed = weight.through(op.suffix_sums, atom.shape, atom.axis or 0) if atom.size > 1 else weight
    yield atom.args[0], summed.reshape(atom.args[0].shape)


ADJOINTS: dict[type, Callable[[Any, Form], Weighted]] = {
    **dict.fromkeys((Promote, cp.broadcast_to, Wrap, cp.real, cp.conj), _broadcast),
    **dict.fromkeys((index, special_index), _index),
    **dict.fromkeys((Hstack, Vstack, Concatenate), _stack),
    **dict.fromkeys((cp.conv, cp.convolve), _convolution),
    AddExpression: _add,
    NegExpression: _negate,
    MulExpression: _product,
    DivExpression: _divide,
    cp.Sum: _sum,
    cp.reshape: _reshape,
    cp.transpose: _transpose,
    diag_vec: _diagonal_matrix,
    diag_mat: _diagonal,
    cp.Trace: _trace,
    cp.upper_tri: _upper_triangle,
    cp.kron: _kronecker,
    cp.cumsum: _cumulative_sum,
    cp.imag: _imaginary,
}
