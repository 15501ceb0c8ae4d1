"""Proving that a symmetric rational matrix is positive semidefinite."""

from __future__ import annotations

import numpy as np
from flint import fmpq_mat, fmpz_mat
from scipy import linalg

from convexlin.duality.proof.exact import ZERO, Linear, Unprovable, rational

LARGEST_DEFINITE = 500
LARGEST_SINGULAR = 120
FACTOR_BITS = 60


def require_semidefinite(matrix: list[Linear]) -> None:
    """Rounding often leaves a singular XᵀX with an eigenvalue just below zero. Then no bound is true."""
    if all(
        2 * row.coefficients.get(i, ZERO) >= sum(map(abs, row.coefficients.values()), ZERO)
        for i, row in enumerate(matrix)
    ):
        return
    used = [i for i, row in enumerate(matrix) if row.coefficients]
    if len(used) > LARGEST_DEFINITE:
        raise Unprovable(f"a quad_form has more than {LARGEST_DEFINITE} rows; write it as a sum of squares")
    P = fmpq_mat([[matrix[i].coefficients.get(j, ZERO) for j in used] for i in used])
    if not (_is_near_a_gram_matrix(P) or (len(used) <= LARGEST_SINGULAR and _has_no_negative_root(P))):
        raise Unprovable(
            "the matrix of a quad_form could not be shown positive semidefinite in exact arithmetic; "
            "write it as a sum of squares"
        )


def _is_near_a_gram_matrix(P: fmpq_mat) -> bool:
    """Whether P, scaled to about a unit diagonal, is LLᵀ plus a diagonally dominant matrix."""
    entries, n = np.array(P.tolist(), dtype=object), P.nrows()
    near = entries.astype(float)
    if near.diagonal().min() <= 0:
        return False
    scale = 2.0 ** -np.round(np.log2(near.diagonal()) / 2)
    near *= np.outer(scale, scale)
    try:
        factor = linalg.cholesky(near - linalg.eigvalsh(near)[0] / 2 * np.eye(n), lower=True)
    except linalg.LinAlgError:
        return False
    L = fmpz_mat([[int(entry) for entry in row] for row in np.ldexp(factor, FACTOR_BITS)])
    gram = np.array((fmpq_mat(L * L.transpose()) / 4**FACTOR_BITS).tolist(), dtype=object)
    exact_scale = np.array([rational(entry) for entry in scale.tolist()], dtype=object)
    rest = entries * np.outer(exact_scale, exact_scale) - gram
    return bool((2 * rest.diagonal() >= np.abs(rest).sum(axis=1)).all())


def _has_no_negative_root(P: fmpq_mat) -> bool:
    """The eigenvalues are real, so none is negative just when det(tI + P) has no negative coefficient."""
    return all(coefficient >= 0 for coefficient in (-P).charpoly().coeffs())
