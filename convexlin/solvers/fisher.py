"""Fisher's discriminant, max wᵀS_b w with wᵀS_w w = 1, by whitening S_w."""

from dataclasses import dataclass

import numpy as np

from convexlin.solvers.scatter import ClassScatter, Whitening


@dataclass(frozen=True, eq=False)
class FisherSolution:
    """In the eigen form, W = wwᵀ is the primal point and `value`, the top eigenvalue, the multiplier.

    `direction` is None unless the ratio is unbounded. Then S_w·direction = 0 while S_b·direction is not,
    and w is only a feasible point. w is None where S_w = 0, since then nothing is feasible.
    """

    w: np.ndarray | None
    value: float
    direction: np.ndarray | None = None


def fisher_point(scatter: ClassScatter, within: Whitening) -> FisherSolution:
    """From the data: S_b is the mean of (μⱼ − μₖ)(μⱼ − μₖ)ᵀ weighted by nⱼnₖ, and `within` whitens S_w."""
    counts, means = scatter.counts, scatter.deviations
    pairs = counts[1:] @ np.cumsum(counts)[:-1]
    between = (means - counts @ means / counts.sum()) * np.sqrt(counts * counts.sum() / pairs)[:, None]
    direction = _top_direction(between, within.basis[within.flat])[0]
    w, value = _top_direction(between, within.basis[~within.flat])
    return FisherSolution(w, value, None if direction is None else direction / np.linalg.norm(direction))


def solve_fisher(between: np.ndarray, within: np.ndarray) -> FisherSolution:
    """From the matrices: `between` symmetric, and `within` positive semidefinite."""
    scale = np.sqrt(np.where(within.diagonal() > 0, within.diagonal(), np.abs(between.diagonal())))
    scale[scale == 0] = 1.0
    values, vectors = np.linalg.eigh(within / np.outer(scale, scale))
    flat = values <= 8 * len(values) * np.finfo(float).eps * max(values[-1], 0.0)
    vectors = vectors.T / scale
    direction = None
    if flat.any():
        gains, turns = np.linalg.eigh(vectors[flat] @ between @ vectors[flat].T)
        if gains[-1] > 1e-12 * np.abs(between / np.outer(scale, scale)).max():
            direction = turns[:, -1] @ vectors[flat]
            direction /= np.linalg.norm(direction)
    if flat.all():
        return FisherSolution(None, 0.0, direction)
    basis = vectors[~flat] / np.sqrt(values[~flat, None])
    gains, turns = np.linalg.eigh(basis @ between @ basis.T)
    return FisherSolution(turns[:, -1] @ basis, float(gains[-1]), direction)


def _top_direction(between: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray | None, float]:
    """The combination of the basis with the most between-class scatter, pointing to the last class."""
    if not len(basis):
        return None, 0.0
    left, values, right = np.linalg.svd(between @ basis.T, full_matrices=False)
    return np.copysign(1.0, left[-1, 0]) * right[0] @ basis, float(values[0] ** 2)
