"""Whether a quadratic form is convex: `psd_wrap` checks nothing, and cvxpy's own tolerance is absolute."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import qdldl
from cvxpy.atoms.affine.wraps import nsd_wrap, psd_wrap
from cvxpy.settings import EIGVAL_TOL
from scipy import sparse
from scipy.linalg.lapack import dpotrf

from convexlin.duality.problem.support import UnsupportedProblem
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import entries_of

INDEFINITE = 1e-12  # of the trace, after scaling by the diagonal: a lower eigenvalue is more than rounding
COARSEST = 1e-5  # of a diagonal entry: the most that rounding to a few decimals is taken to have changed
SMALL_SIDE = 150  # up to which a dense factorisation is quicker than setting up a sparse one


def symmetric_part(P: Any) -> Any:
    if sparse.issparse(P):
        other = P.tocsr() if P.format == "csc" else P.tocsc()
        if all(
            np.array_equal(getattr(P, name), getattr(other, name)) for name in ("indptr", "indices", "data")
        ):
            return P if P.format == "csr" else other
    return (P + P.T) * 0.5


def diagonal_deficit(P: Any, form: cp.QuadForm) -> Array | float:
    """What a symmetric P's diagonal lacks for P to be semidefinite, to a factor of two; 0 for mere rounding.

    It may lack what rounding the form's matrix explains: to decimals that cvxpy passes, or to float32.
    """
    diagonal, is_definite = P.diagonal(), _cholesky_test(P)
    rounding = INDEFINITE * len(diagonal) * diagonal
    if is_definite(rounding):
        return 0.0
    deficit, given = COARSEST * diagonal, form.args[1].value
    if {psd_wrap, nsd_wrap} & set(form.args[1].atoms()):  # cvxpy has then not applied its test
        deficit = np.minimum(deficit, 2 * EIGVAL_TOL)
    entries = given.data if sparse.issparse(given) else given
    if (entries.astype(np.float32) == entries).all():
        deficit = np.maximum(deficit, np.finfo(np.float32).eps * len(diagonal) ** 0.5 * diagonal)
    if not is_definite(rounding + deficit):
        raise UnsupportedProblem(
            "problem is not convex: the matrix of a quad_form has eigenvalues of both signs, beyond rounding"
        )
    while is_definite(rounding + deficit / 2):
        deficit = deficit / 2
    return rounding + deficit


def _cholesky_test(P: Any) -> Callable[[Array], bool]:
    """Whether P + diag(shift) is definite, but for the rows of P that are zero."""
    if not sparse.issparse(P):
        used = P.any(axis=1)
        return lambda shift: _is_dense_definite(P.copy(), np.where(used, shift, 1.0))
    rows, columns, values = entries_of(P)
    upper = (rows <= columns) & (values != 0)
    used = np.bincount(rows, values != 0, P.shape[0]) > 0
    number, side = np.cumsum(used) - 1, int(used.sum())
    rows, columns, values = number[rows[upper]], number[columns[upper]], values[upper]

    def is_definite(shift: Array) -> bool:
        if side <= SMALL_SIDE or 10 * len(values) > side**2:
            triangle = np.bincount(rows * side + columns, values, side**2).reshape(side, side)
            return _is_dense_definite(triangle, shift[used])
        places = np.append(rows, np.arange(side)), np.append(columns, np.arange(side))
        try:
            factors = qdldl.Solver(sparse.csc_matrix((np.append(values, shift[used]), places)), upper=True)
        except RuntimeError:
            return False
        return bool((factors.factors()[1] > 0).all())

    return is_definite


def _is_dense_definite(matrix: Array, shift: Array) -> bool:
    """Reads the upper triangle, and overwrites it."""
    matrix.flat[:: len(matrix) + 1] += shift
    return not dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)[1]
