"""cvxpy's affine atoms on arrays of exact rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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
from cvxpy.atoms.affine.wraps import Wrap, nonneg_wrap, nonpos_wrap

from convexlin.duality.proof.checker.exact import Linear, Unprovable
from convexlin.duality.proof.reader.builder import NOTHING, require_small

if TYPE_CHECKING:
    from convexlin.duality.proof.reader.tree import Reader

_REARRANGING = (
    *(index, special_index, cp.reshape, cp.transpose, Promote, cp.broadcast_to, Wrap, cp.conj, cp.real),
    *(Hstack, Vstack, Concatenate, diag_vec, diag_mat, cp.upper_tri),
)


def array_of(rows: Any, shape: tuple[int, ...]) -> np.ndarray:
    return np.reshape(np.asarray(rows, dtype=object), shape)


def fibres(atom: Any, rows: np.ndarray, order: str = "C") -> list[list[Linear]]:
    """For an atom with an `axis`: one list for each of its entries, holding the rows that go into it."""
    axes = list(range(rows.ndim) if atom.axis is None or not rows.ndim else np.atleast_1d(atom.axis))
    axes = axes[::-1] if order == "F" else axes
    return np.moveaxis(rows, axes, range(-len(axes), 0)).reshape(atom.size, -1).tolist()


def affine_atom(reader: Reader, atom: Any) -> Any:
    """The atom's rows, or None if it is not affine."""
    if isinstance(atom, nonneg_wrap | nonpos_wrap) and not _is_range(atom):
        raise Unprovable(f"{type(atom).__name__} asserts a sign that nothing checks")
    if type(atom) is MulExpression and all(side.shape for side in atom.args):
        return _matmul(reader, *atom.args)
    if isinstance(atom, _REARRANGING):
        return _rearranged(atom, [reader.rows(argument) for argument in atom.args])
    if isinstance(atom, AddExpression):
        terms = [reader.rows(argument) for argument in atom.args]
        if len(terms) == 2:
            return np.add(*terms)
        return [Linear.sum(line) for line in zip(*(t.flat for t in np.broadcast_arrays(*terms)), strict=True)]
    if isinstance(atom, cp.Sum):
        return [Linear.sum(line) for line in fibres(atom, reader.rows(atom.args[0]))]
    times = np.frompyfunc(reader.times, 2, 1)
    functions: dict[Any, Any] = {
        NegExpression: np.negative,
        MulExpression: times,
        DivExpression: np.frompyfunc(reader.over, 2, 1),
        cp.cumsum: lambda rows: np.cumsum(rows, atom.axis),
        cp.Trace: np.linalg.trace,
        cp.imag: lambda rows: np.full(rows.shape, NOTHING),
        cp.kron: lambda a, b: times(np.atleast_2d(a)[:, None, :, None], np.atleast_2d(b)[:, None]),
        (cp.conv, cp.convolve): lambda a, b: _antidiagonal_sums(times(a.reshape(-1, 1), b.ravel())),
    }
    for kind, function in functions.items():
        if isinstance(atom, kind):
            return function(*map(reader.rows, atom.args))
    return None


def _is_range(wrap: Any) -> bool:
    """Whether it is `ptp`, the one atom that cvxpy writes with a sign that its rules cannot see."""
    match wrap.args:
        case [AddExpression(args=[cp.max() as top, NegExpression(args=[cp.min() as low])])]:
            return (
                type(wrap) is nonneg_wrap and top.args[0] is low.args[0] and top.get_data() == low.get_data()
            )
    return False


def _antidiagonal_sums(table: np.ndarray) -> list[Linear]:
    return [Linear.sum(table[::-1].diagonal(k)) for k in range(1 - len(table), table.shape[1])]


def _rearranged(atom: Any, arguments: list[np.ndarray]) -> np.ndarray:
    """The atom itself shows where each entry goes, when given the entries' numbers; 0 stands for a zero."""
    pool = np.concatenate([array_of([NOTHING], (1,)), *(argument.ravel() for argument in arguments)])
    ends = np.cumsum([1, *(argument.size for argument in arguments)])
    numbers = [
        np.arange(start, start + a.size, dtype=float).reshape(a.shape)
        for start, a in zip(ends, arguments, strict=False)
    ]
    return pool[np.asarray(atom.numeric(numbers), dtype=int).ravel()]


def _matmul(reader: Reader, left: Any, right: Any) -> np.ndarray:
    on_left = left.is_constant()
    lines = None
    if max(left.ndim, right.ndim) <= 2 and (on_left or right.is_constant()):
        lines = reader.rational_rows(left) if on_left else reader.rational_rows(right, transposed=True)
    if lines is None:  # a batch, or irrational constants
        a, b = np.atleast_2d(reader.rows(left)), reader.rows(right)
        a, b = a[..., None], (b[:, None] if b.ndim == 1 else b)[..., None, :, :]
        require_small(np.broadcast(a, b).size)
        return np.frompyfunc(reader.times, 2, 1)(a, b).sum(axis=-2)
    operand = np.atleast_2d(reader.rows(right).T if on_left else reader.rows(left))
    widths = np.array([[len(row.coefficients) or 1 for row in vector] for vector in operand]).sum(axis=0)
    require_small(int(widths[[j for line in lines for j in line.coefficients]].sum()))
    product = array_of([_applied(lines, vector) for vector in operand.tolist()], (len(operand), len(lines)))
    return product.T if on_left else product


def _applied(lines: list[Linear], vector: list[Linear]) -> list[Linear]:
    columns = [
        j for row in vector for j, entry in row.coefficients.items() if entry == 1 and not row.constant
    ]
    if len(set(columns)) == len(vector) and all(len(row.coefficients) == 1 for row in vector):
        # The vector is a variable, so the lines need only their columns renamed.
        return [Linear({columns[j]: entry for j, entry in line.coefficients.items()}) for line in lines]
    return [
        Linear.combination((entry, vector[j]) for j, entry in line.coefficients.items()) for line in lines
    ]
