"""Interior points without a solver: a positive diagonal, projected onto the linear equations.

That is enough for many semidefinite problems, such as max-cut and Fisher's, whose solves are the slowest.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from convexlin.duality.proof.checker.cones import rising
from convexlin.duality.proof.prover.numeric import Numeric, nearest_solution


def primal_guesses(numeric: Numeric, x: np.ndarray) -> Iterator[np.ndarray]:
    (sizes, units), is_zero = numeric.sizes(x), numeric.of_cone("zero")
    A, b = (numeric.A * units / sizes[:, None]).tocsr(), numeric.b / sizes
    for height in (1e-2, 1e-5):
        target = height * _diagonal(numeric) - b
        near = nearest_solution(A[~is_zero], A[~is_zero], target[~is_zero], x / units)
        yield units * nearest_solution(A[is_zero], A[is_zero], -b[is_zero], near)


def dual_guesses(numeric: Numeric, x: np.ndarray, y: np.ndarray) -> Iterator[np.ndarray]:
    sizes, _ = numeric.sizes(x)
    units = np.where(numeric.of_cone("zero"), 1e3, 1.0) / sizes  # equalities' multipliers move most freely
    M = numeric.paired.T * units
    start = y / units + np.abs(y * sizes).max() * _diagonal(numeric)
    yield units * nearest_solution(M, M, numeric.c, start)


def _diagonal(numeric: Numeric) -> np.ndarray:
    entries = np.zeros(len(numeric.b))
    for block, at in zip(numeric.blocks, numeric.places, strict=True):
        entries[at][rising(block)] = 1
    return entries
