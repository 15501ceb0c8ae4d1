"""Deciding whether a symmetric rational matrix is positive semidefinite."""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from convexlin.duality.proof.checker.exact import ZERO, Linear, rational

LARGEST_DEFINITE = 500
LARGEST_SINGULAR = 120  # with entries of up to 256 bits; fewer rows with longer entries
FACTOR_BITS = 60


def is_semidefinite(matrix: list[Linear]) -> bool | None:
    """None if it is too large to decide. Floating point suggests a factor or a vector; the test is exact."""
    diagonal = [row.coefficients.get(i, ZERO) for i, row in enumerate(matrix)]
    used = [i for i, row in enumerate(matrix) if row.coefficients]
    if any(diagonal[i] <= 0 for i in used):
        return False
    if all(2 * diagonal[i] >= sum(map(abs, matrix[i].coefficients.values()), ZERO) for i in used):
        return True
    if len(used) > LARGEST_DEFINITE:
        return None
    # A congruence by powers of two brings the diagonal into [1/2, 4].
    unit = {i: fmpq(2) ** -((diagonal[i].p.bit_length() - diagonal[i].q.bit_length()) // 2) for i in used}
    P = fmpq_mat([[matrix[i].coefficients.get(j, ZERO) * unit[i] * unit[j] for j in used] for i in used])
    entries = np.array(P.tolist(), dtype=object)
    if np.abs(entries).max() > 4:
        return False
    values, vectors = np.linalg.eigh(entries.astype(float))
    if values[0] > 0:
        if _is_gram_plus_dominant(entries, vectors * np.sqrt(values - values[0] / 2)):
            return True
    else:
        v = fmpq_mat([[rational(entry) for entry in vectors[:, 0].tolist()]])
        if (v * P * v.transpose())[0, 0] < 0:
            return False
    if len(used) ** 4 * max(256, P.numer_denom()[1].bit_length()) > LARGEST_SINGULAR**4 * 256:
        return None
    # The eigenvalues are real, so none is negative just when det(tI + P) has no negative coefficient.
    return all(coefficient >= 0 for coefficient in (-P).charpoly().coeffs())


def _is_gram_plus_dominant(entries: np.ndarray, factor: np.ndarray) -> bool:
    """Whether P − LLᵀ is diagonally dominant, for L the factor rounded to rationals."""
    L = fmpz_mat([[int(entry) for entry in row] for row in np.ldexp(factor, FACTOR_BITS)])
    rest = entries - np.array((fmpq_mat(L * L.transpose()) / 4**FACTOR_BITS).tolist(), dtype=object)
    return bool((2 * rest.diagonal() >= np.abs(rest).sum(axis=1)).all())
