"""Functions of eigenvalues and singular values, as semidefinite constraints."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from operator import mul
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import arb, fmpq, fmpq_mat

from convexlin.duality.proof.checker.exact import ONE, ZERO, Linear, Unprovable
from convexlin.duality.proof.reader.builder import NOTHING, UNIT, exact

if TYPE_CHECKING:
    from convexlin.duality.proof.reader.tree import Reader

LARGEST_CONSTANT = 60  # the side of a constant matrix whose eigenvalues are enclosed


def lower_triangle(matrix: np.ndarray) -> list[Linear]:
    """Of the symmetric part, which is all that cvxpy's semidefinite constraints see."""
    return [
        (a + b).scaled(ONE / 2)
        for i in range(len(matrix))
        for a, b in zip(matrix[i, : i + 1], matrix[:, i], strict=False)
    ]


def largest_eigenvalues(reader: Reader, atom: Any) -> list[Linear]:
    rows = reader.rows(atom.args[0])
    k, matrices = exact(getattr(atom, "k", 1)), rows.reshape(-1, *rows.shape[-2:])
    if not atom.is_constant():
        return [_sum_of_largest(reader, _symmetric(reader, A, atom.args[0]), k) for A in matrices]
    weights = [max(ZERO, min(k - i, ONE)) for i in range(rows.shape[-1])]
    return [_of_spectrum(reader, _rational(A), lambda v: sum(map(mul, v, weights))) for A in matrices]


def singular_values(reader: Reader, atom: Any) -> Linear:
    """The largest is the least t, and their sum the least tr(U + V)/2, with [[U, A], [Aᵀ, V]] ⪰ 0."""
    A, is_sum = np.atleast_2d(reader.rows(atom.args[0])), type(atom).__name__ == "normNuc"
    if atom.is_constant():
        M = _rational(A if len(A) <= A.shape[1] else A.T)
        count = None if is_sum else 1
        return _of_spectrum(reader, M * M.transpose(), lambda v: sum(a.sqrt() for a in v[:count]))
    t = NOTHING if is_sum else reader.column()
    U, V = (_free(reader, n) if is_sum else _diagonal([t] * n) for n in A.shape)
    reader.require("semidefinite", lower_triangle(np.block([[U, A], [A.T, V]])))
    return (np.trace(U) + np.trace(V)).scaled(ONE / 2) if is_sum else t


def log_det(reader: Reader, atom: Any) -> Linear:
    """The greatest Σ log Zᵢᵢ over triangular Z with [[diag Z, Z], [Zᵀ, A]] ⪰ 0."""
    A = reader.rows(atom.args[0])
    if atom.is_constant():
        M = _rational(A)
        return _of_spectrum(reader, (M + M.transpose()) / 2, lambda v: sum(a.log() for a in v))
    Z = np.where(np.tri(len(A), dtype=bool).T, _free(reader, len(A)), _diagonal([NOTHING] * len(A)))
    reader.require("semidefinite", lower_triangle(np.block([[_diagonal(Z.diagonal()), Z], [Z.T, A]])))
    return Linear.sum([reader.log_ratio(UNIT, entry) for entry in Z.diagonal()])


def matrix_fraction(reader: Reader, atom: Any) -> Linear:
    """tr(XᵀP⁻¹X), with X = I for `tr_inv`: the least tr T with [[P, X], [Xᵀ, T]] ⪰ 0."""
    P = reader.rows(atom.args[-1])
    X = reader.rows(atom.args[0]).reshape(len(P), -1) if len(atom.args) == 2 else _diagonal([UNIT] * len(P))
    if atom.is_constant():
        _of_spectrum(reader, _rational(P), lambda v: 0 * v[-1].log())  # raises unless P ≻ 0
        value = _rational(X.T) * _rational(P).solve(_rational(X))
        return Linear({}, sum((value[i, i] for i in range(X.shape[1])), ZERO))
    P, T = _symmetric(reader, P, atom.args[1]) if len(atom.args) == 2 else P, _free(reader, X.shape[1])
    reader.require("semidefinite", lower_triangle(np.block([[P, X], [X.T, T]])))
    return np.trace(T)


def entropy(reader: Reader, atom: Any) -> Linear:
    """The greatest −Σ xᵢ log xᵢ over the x that majorise the eigenvalues."""
    A = reader.rows(atom.args[0])
    if atom.is_constant():
        return _of_spectrum(reader, _rational(A), lambda v: -sum(a * a.log() for a in v if not a.is_zero()))
    if atom.quad_approx:
        raise Unprovable("it asks for von_neumann_entr by quadrature")
    A, x = _symmetric(reader, A, atom.args[0]), [reader.column() for _ in A]
    above = [Linear.sum(x[:k]) - _sum_of_largest(reader, A, fmpq(k)) for k in range(1, len(x))]
    reader.require("zero", [Linear.sum(x) - np.trace(A)])
    reader.require("nonnegative", above + [a - b for a, b in pairwise(x)])
    return Linear.sum([reader.log_ratio(entry, UNIT) for entry in x])


def _sum_of_largest(reader: Reader, A: np.ndarray, k: fmpq) -> Linear:
    """The least kt + tr Z with tI + Z ⪰ A and Z ⪰ 0."""
    if k >= len(A):
        return np.trace(A)
    t, Z = reader.column(), _diagonal([NOTHING] * len(A))
    if k > 1:
        reader.require("semidefinite", lower_triangle(Z := _free(reader, len(A))))
    reader.require("semidefinite", lower_triangle(_diagonal([t] * len(A)) + Z - A))
    return t.scaled(k) + np.trace(Z)


def _symmetric(reader: Reader, A: np.ndarray, argument: Any) -> np.ndarray:
    """cvxpy constrains the matrix to be symmetric, unless it takes it to be so."""
    differences = [] if argument.is_symmetric() else (A - A.T)[np.tril_indices(len(A), -1)]
    reader.require("zero", [row for row in differences if row.coefficients or row.constant])
    return A


def _free(reader: Reader, n: int) -> np.ndarray:
    matrix = _diagonal([NOTHING] * n)
    for i, j in zip(*np.tril_indices(n), strict=True):
        matrix[i, j] = matrix[j, i] = reader.column()
    return matrix


def _diagonal(entries: Any) -> np.ndarray:
    matrix = np.full((len(entries),) * 2, NOTHING)
    matrix[np.diag_indices(len(entries))] = entries
    return matrix


def _rational(A: np.ndarray) -> fmpq_mat:
    if any(entry.coefficients for entry in A.flat):
        raise Unprovable("it takes a spectral function of irrational constants")
    return fmpq_mat([[entry.constant for entry in line] for line in A])


def _of_spectrum(reader: Reader, M: fmpq_mat, function: Callable[[list[arb]], Any]) -> Linear:
    """A function of the eigenvalues, largest first, as isolated roots of the characteristic polynomial."""
    if M.nrows() > LARGEST_CONSTANT or M.transpose() != M:
        raise Unprovable(
            f"the constant in {reader.atom} is not symmetric, or has over {LARGEST_CONSTANT} rows"
        )
    polynomial: Any = M.charpoly()

    def value() -> arb:
        roots = [root.real for root, count in polynomial.complex_roots() for _ in range(count)]
        return function(sorted(roots, key=arb.mid, reverse=True))

    return reader.evaluated(value, [])
