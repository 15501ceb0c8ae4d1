"""cvxpy's affine atoms as operations on `Affine` maps, whose rows are an expression's entries in C order."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import prod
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
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.trace import Trace
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.affine.wraps import Wrap
from scipy import sparse

from convexlin.duality.problem.support import check_coefficients
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.products import Data
from convexlin.inputs.arrays import as_dense
from convexlin.inputs.limits import MAX_ENTRIES

Lower = Callable[[cp.Expression], Affine]

# A longer running sum would be a large dense triangle, so it goes through cvxpy's recurrence instead.
LONGEST_CUMSUM = 1000


def stored(expression: cp.Expression) -> Any:
    """A constant's value, sparse if it is a matrix that is stored so."""
    is_sparse_leaf = getattr(expression, "sparse_idx", None) is not None  # whose `value` warns
    value = expression.value_sparse if is_sparse_leaf else expression.value
    if value is None:
        missing = ", ".join(repr(p.name()) for p in expression.parameters() if p.value is None)
        raise ValueError(f"problem has a Parameter without a value: {missing}")
    if sparse.issparse(value) and value.ndim == 2:
        is_ready = isinstance(value, sparse.csc_array | sparse.csr_array) and value.dtype == float
        return value if is_ready and value.has_canonical_format else sparse.csr_array(value, dtype=float)
    return np.asarray(as_dense(value), dtype=float)


def dense(expression: cp.Expression) -> Array:
    return as_dense(stored(expression)).reshape(expression.shape)


def positions(shape: tuple[int, ...]) -> Array:
    return np.arange(prod(shape)).reshape(shape)


def spread(rows: Affine, shape: tuple[int, ...], target: tuple[int, ...]) -> Affine:
    """NumPy's broadcasting."""
    return rows if shape == target else rows.take(np.broadcast_to(positions(shape), target).ravel())


def factors(constant: cp.Expression, shape: tuple[int, ...]) -> Array | float:
    values = dense(constant)
    return values.item() if values.size == 1 else np.broadcast_to(values, shape).ravel()


def _add(atom: Any, lower: Lower) -> Affine:
    return Affine.total([spread(lower(term), term.shape, atom.shape) for term in atom.args])


def _multiply(atom: Any, lower: Lower) -> Affine:
    constant, other = atom.args if atom.args[0].is_constant() else atom.args[::-1]
    return spread(lower(other), other.shape, atom.shape).scaled(factors(constant, atom.shape))


def _divide(atom: Any, lower: Lower) -> Affine:
    numerator, denominator = atom.args
    scale = np.reciprocal(factors(denominator, atom.shape))
    return spread(lower(numerator), numerator.shape, atom.shape).scaled(scale)


def _matmul(atom: Any, lower: Lower) -> Affine:
    left, right = atom.args
    if left.ndim == 0 or right.ndim == 0:
        return _multiply(atom, lower)
    if left.ndim > 2 or right.ndim > 2:
        return _batched_matmul(atom, lower)
    inner = left.shape[-1]
    if left.is_constant():
        return lower(right).premultiplied(Data(_as_matrix(left, (1, inner))), right.size // inner)
    return lower(left).rowwise(Data(_as_matrix(right, (inner, 1)).T), left.size // inner)


def _as_matrix(constant: cp.Expression, vector_shape: tuple[int, int]) -> Any:
    value, shape = stored(constant), constant.shape if constant.ndim == 2 else vector_shape
    return value if value.shape == shape else value.reshape(shape)


def _batched_matmul(atom: Any, lower: Lower) -> Affine:
    check_coefficients(atom.size * atom.args[0].shape[-1])
    left, right = (positions(side.shape) for side in atom.args)
    left, right = np.broadcast_arrays(left[..., :, None, :], np.swapaxes(right, -1, -2)[..., None, :, :])
    targets = np.arange(left.size) // left.shape[-1]
    return _paired(atom, lower, left.ravel(), right.ravel()).summed(targets, atom.size)


def _paired(atom: Any, lower: Lower, left: Array, right: Array) -> Affine:
    """The products of entry left[i] of the first argument and entry right[i] of the second."""
    sides = list(zip(atom.args, (left, right), strict=True))
    (constant, at), (other, rows) = sides if atom.args[0].is_constant() else sides[::-1]
    return lower(other).take(rows).scaled(dense(constant).ravel()[at])


def _kron(atom: Any, lower: Lower) -> Affine:
    left, right = (positions(side.shape) for side in atom.args)
    return _paired(
        atom, lower, np.kron(left, np.ones_like(right)).ravel(), np.kron(np.ones_like(left), right).ravel()
    )


def _convolve(atom: Any, lower: Lower) -> Affine:
    left, right = np.indices([side.size for side in atom.args]).reshape(2, -1)
    return _paired(atom, lower, left, right).summed(left + right, atom.size)


def _sum(atom: Any, lower: Lower) -> Affine:
    shape = atom.args[0].shape
    if atom.size == 1:
        return lower(atom.args[0]).summed(np.zeros(atom.args[0].size, int), 1)
    kept = np.sum(np.empty(shape, bool), axis=atom.axis, keepdims=True).shape
    return lower(atom.args[0]).summed(np.broadcast_to(positions(kept), shape).ravel(), atom.size)


def _trace(atom: Any, lower: Lower) -> Affine:
    diagonals = np.linalg.diagonal(positions(atom.args[0].shape))
    targets = np.arange(diagonals.size) // diagonals.shape[-1]
    return lower(atom.args[0]).take(diagonals.ravel()).summed(targets, atom.size)


def _cumsum(atom: Any, lower: Lower) -> Affine | None:
    lines = positions(atom.args[0].shape)
    lines = lines.ravel() if atom.axis is None or lines.ndim == 0 else np.moveaxis(lines, atom.axis, -1)
    if lines.shape[-1] > LONGEST_CUMSUM or lines.size * lines.shape[-1] > MAX_ENTRIES:
        return None
    later, earlier = np.tril_indices(lines.shape[-1])
    return lower(atom.args[0]).take(lines[..., earlier].ravel()).summed(lines[..., later].ravel(), atom.size)


@lru_cache(maxsize=8)
def _numbers(start: int, shape: tuple[int, ...]) -> Array:
    """Kept, so that x[i] in a loop costs no more as x grows."""
    return np.arange(start, start + prod(shape)).reshape(shape)


def _rearrange(atom: Any, lower: Lower) -> Affine:
    """Run the atom on its arguments' positions, counted from one so that a zero that it pads with shows."""
    numbered, start = [], 1
    for argument in atom.args:
        numbered.append(_numbers(start, argument.shape))
        start += argument.size
    sources = np.asarray(atom.numeric(numbered)).astype(int).ravel()
    rows = Affine.stack([lower(argument) for argument in atom.args])
    if sources.all():
        return rows.take(sources - 1)
    filled = np.flatnonzero(sources)
    return rows.take(sources[filled] - 1).summed(filled, atom.size)


def _unchanged(atom: Any, lower: Lower) -> Affine:
    return lower(atom.args[0])


_REARRANGING = (
    *(index, special_index, cp.reshape, cp.transpose, Promote, cp.broadcast_to),
    *(Hstack, Vstack, Concatenate, diag_vec, diag_mat, cp.upper_tri),
)

AFFINE_ATOMS: dict[type, Callable[[Any, Lower], Affine | None]] = {
    AddExpression: _add,
    NegExpression: lambda atom, lower: -lower(atom.args[0]),
    cp.multiply: _multiply,
    DivExpression: _divide,
    MulExpression: _matmul,
    cp.kron: _kron,
    cp.conv: _convolve,
    cp.convolve: _convolve,
    Sum: _sum,
    Trace: _trace,
    cp.cumsum: _cumsum,
    cp.imag: lambda atom, lower: Affine.constant(np.zeros(atom.size)),
    **dict.fromkeys((Wrap, cp.conj, cp.real), _unchanged),
    **dict.fromkeys(_REARRANGING, _rearrange),
}
