"""Norms and sums of squares as second-order cones. Rows are [A, b], with the constant last."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from convexlin.duality.program.affine import Array

if TYPE_CHECKING:
    from convexlin.solvers.data.scores import Scores

Lift = Callable[[Array], Array]  # from the multipliers of a few rows to those of the rows that they stand for


def root(gram: Array) -> tuple[Array, Array]:
    """R with RᵀR = gram and independent rows, and a right inverse of it."""
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(gram / sizes / sizes[:, None])
    kept = values > 1e-15 * len(values) * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return (vectors * roots).T * sizes, vectors / roots / sizes[:, None]


def compressed(scores: Scores, weights: Array) -> tuple[Array, Lift]:
    """At most one more row than there are variables, whose squares sum to Σ weight·score²."""
    gram = np.zeros((scores.width, scores.width))
    scores.add_gram(gram, weights)
    # From the least-squares fit, so that the constant column is the residual and nothing cancels in it.
    R, inverse = root(gram)
    fit = -inverse @ (scores.tdot(weights * scores.offset) @ inverse)
    residuals = scores(fit)
    along = scores.tdot(weights * residuals) @ inverse
    length = np.sqrt(max(weights @ residuals**2 - along @ along, 0.0))

    def lift(y: Array) -> Array:
        share = y[-1] / length if length else 0.0
        return weights * (scores.dot(inverse @ (y[:-1] - share * along)) + share * residuals)

    return np.vstack([np.column_stack([R, along - R @ fit]), np.append(np.zeros(len(gram)), length)]), lift


def norm_cone(tail: Array, column: int, bound: float = 1.0) -> Array:
    """‖tail‖ ≤ bound·x[column], where the last column holds the number one."""
    rows = np.vstack([np.zeros(tail.shape[1]), tail])
    rows[0, column] = -bound
    return rows


def squares_cone(tail: Array, column: int, size: float) -> Array:
    """‖tail‖² ≤ t, as ‖(tail, (t/κ − κ)/2)‖ ≤ (t/κ + κ)/2. It is best conditioned where t is about `size`."""
    rows, kappa = np.zeros((len(tail) + 2, tail.shape[1])), np.sqrt(size or tail[:, -1] @ tail[:, -1] or 1.0)
    rows[1:-1], rows[[0, -1], column], rows[[0, -1], -1] = tail, (-0.5 / kappa, 0.5 / kappa), -kappa / 2
    return rows
