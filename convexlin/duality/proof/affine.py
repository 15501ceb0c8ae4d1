"""cvxpy's affine atoms on arrays of exact rows."""

from __future__ import annotations

from collections.abc import Callable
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
from cvxpy.expressions.leaf import Leaf
from flint import fmpq
from scipy import sparse

from convexlin.display.algebra.patterns import is_matmul
from convexlin.duality.proof.exact import Linear, Unprovable, rational
from convexlin.inputs.arrays import as_dense

MOST_COEFFICIENTS = 1_000_000

Lower = Callable[[cp.Expression], np.ndarray]
SparseRows = list[list[tuple[int, fmpq]]]

_REARRANGING = (
    *(index, special_index, cp.reshape, cp.transpose, Promote, cp.broadcast_to, Wrap, cp.conj, cp.real),
    *(Hstack, Vstack, Concatenate, diag_vec, diag_mat, cp.upper_tri),
)


def require_small(coefficients: int) -> None:
    if coefficients > MOST_COEFFICIENTS:
        raise Unprovable(
            f"it has more than {MOST_COEFFICIENTS:,} coefficients, the limit for exact arithmetic; the "
            "floating-point bracket stands"
        )


def array_of(rows: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    return np.fromiter(rows, dtype=object, count=len(rows)).reshape(shape)


def constant(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    require_small(int(np.prod(shape)))
    entries = np.asarray(as_dense(value), dtype=float)
    return array_of([Linear({}, rational(entry)) for entry in entries.ravel().tolist()], shape)


def fibres(atom: Any, rows: np.ndarray) -> np.ndarray:
    """For an atom with an `axis`: one line for each of its entries, holding the rows that go into it."""
    axes = range(rows.ndim) if atom.axis is None or not rows.ndim else np.atleast_1d(atom.axis)
    return np.moveaxis(rows, axes, range(-len(axes), 0)).reshape(atom.size, -1)


def sparse_rows(matrix: cp.Expression, lower: Lower, transposed: bool = False) -> SparseRows:
    """The nonzero entries of a constant matrix, or of a vector as one row. Sparse data are not filled in."""
    if isinstance(matrix, Wrap) or (isinstance(matrix, cp.transpose) and matrix.axes is None):
        return sparse_rows(matrix.args[0], lower, transposed != isinstance(matrix, cp.transpose))
    if isinstance(matrix, Leaf) and matrix.ndim == 2:
        stored = sparse.csr_array(matrix.value.T if transposed else matrix.value, dtype=float)
        require_small(stored.nnz)
        entries = list(zip(stored.indices.tolist(), map(rational, stored.data.tolist()), strict=True))
        return [entries[start:stop] for start, stop in zip(stored.indptr, stored.indptr[1:], strict=False)]
    rows = lower(matrix)
    lines = np.atleast_2d(rows.T if transposed else rows)
    return [[(j, entry.constant) for j, entry in enumerate(line) if entry.constant] for line in lines]


def affine_atom(atom: Any, lower: Lower) -> np.ndarray | None:
    """The atom's rows, or None if it is not one of the affine atoms that proofs cover."""
    if is_matmul(atom):
        return _matmul(atom, lower) if all(side.ndim <= 2 for side in atom.args) else None
    if isinstance(atom, _REARRANGING):
        return _rearranged(atom, [lower(argument) for argument in atom.args])
    if isinstance(atom, AddExpression):
        terms = [lower(argument) for argument in atom.args]
        if len(terms) == 2:
            return np.add(*terms)
        return array_of(
            [Linear.sum(line) for line in zip(*(t.flat for t in np.broadcast_arrays(*terms)), strict=True)],
            atom.shape,
        )
    if isinstance(atom, cp.Sum):
        return array_of([Linear.sum(line) for line in fibres(atom, lower(atom.args[0]))], atom.shape)
    entrywise = {NegExpression: np.negative, MulExpression: np.multiply, DivExpression: np.divide}
    for kind, function in entrywise.items():
        if isinstance(atom, kind):
            return function(*map(lower, atom.args))
    if isinstance(atom, cp.cumsum):
        return np.cumsum(lower(atom.args[0]), atom.axis)
    return np.linalg.trace(lower(atom.args[0])) if isinstance(atom, cp.Trace) else None


def _rearranged(atom: Any, arguments: list[np.ndarray]) -> np.ndarray:
    """The atom itself shows where each entry goes, when given the entries' numbers; 0 stands for a zero."""
    pool = np.concatenate([array_of([Linear({})], (1,)), *(argument.ravel() for argument in arguments)])
    ends = np.cumsum([1, *(argument.size for argument in arguments)])
    numbers = [
        np.arange(start, start + a.size, dtype=float).reshape(a.shape)
        for start, a in zip(ends, arguments, strict=False)
    ]
    require_small(atom.size)
    return pool[np.asarray(atom.numeric(numbers), dtype=int).ravel()]


def _matmul(atom: Any, lower: Lower) -> np.ndarray:
    left, right = atom.args
    on_left = left.is_constant()
    lines = sparse_rows(left, lower) if on_left else sparse_rows(right, lower, transposed=True)
    operand = np.atleast_2d(lower(right).T if on_left else lower(left))
    widths = np.array([[len(row.coefficients) or 1 for row in vector] for vector in operand]).sum(axis=0)
    require_small(int(widths[[j for line in lines for j, _ in line]].sum()))
    rows = [
        Linear.combination((entry, vector[j]) for j, entry in line)
        for vector in operand.tolist()
        for line in lines
    ]
    product = array_of(rows, (len(operand), len(lines)))
    return product.T if on_left else product
