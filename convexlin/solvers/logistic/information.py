"""Standard errors of a maximum-likelihood fit, from the inverse of its information matrix."""

from typing import Any

import numpy as np

from convexlin.solvers.data.design import make_design
from convexlin.solvers.logistic.fit import LogisticSolution
from convexlin.solvers.logistic.likelihood import make_likelihood
from convexlin.solvers.roots import inverse_root, resolved_directions, stacked_root


def standard_errors(
    X: Any, costs: np.ndarray | float, fit: LogisticSolution, intercept: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of wᵀ and b, with a row for each output; K classes are measured from their mean.

    Third come those of (b, wᵀ) for each later class less the first, which has no rows for one output.
    A coefficient that the data do not determine, through dependent columns or separation, gets infinity.
    """
    (n, d), K = X.shape, fit.b.size
    errors = np.full((2 * K - 1, d + 1), np.inf)
    if fit.infimum == 0 or not fit.converged or d > 2 * n + 50:
        return errors[:K, :d], errors[:K, d], np.roll(errors[K:], 1, axis=1)
    design = make_design(X, intercept)
    loss = make_likelihood(design, fit.codes, np.ones(n) * costs, max(K, 2))
    residuals = np.ascontiguousarray(fit.residuals.reshape(n, K).T)
    # The last class is held at zero, which fixes the one vector that may be added to all.
    free = design.size * max(K - 1, 1)
    information = loss.hessian(residuals)[:free, :free]
    basis, flat = inverse_root(information, information.diagonal().max()), np.zeros((0, free))
    if basis is None:
        root = stacked_root(own[:, :free] for own in map(loss.roots(residuals), design.slices(copies=K * K)))
        column_errors = np.tile(design.precision, K)[:free] * np.linalg.norm(root, axis=0)
        values, vectors, resolved = resolved_directions(root, column_errors, n, complete=True)
        basis, flat = vectors[resolved] / values[resolved, None], vectors[~resolved]

    def spread(vectors: np.ndarray) -> np.ndarray:
        theta = np.zeros((len(vectors), K, design.size))
        theta.reshape(-1, loss.size)[:, :free] = vectors
        w, b = design.to_original(theta - theta.mean(axis=1, keepdims=True) if K > 1 else theta)
        terms = np.concatenate([w, b[..., None]], axis=2)
        return np.vstack([np.linalg.norm(part, axis=0) for part in (terms, terms[:, 1:] - terms[:, :1])])

    units = np.append(design.factor, 1 + np.linalg.norm(design.center * design.factor))
    determined = (spread(flat) <= 1e-7 * units) & np.append(design.factor > 0, intercept)
    errors[determined] = spread(basis)[determined]
    return errors[:K, :d], errors[:K, d], np.roll(errors[K:], 1, axis=1)
