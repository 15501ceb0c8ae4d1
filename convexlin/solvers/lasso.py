"""min Σ weightᵢ·(xᵢᵀw + b − yᵢ)² + ridge·‖w‖² + l1·‖w‖₁, from the Gram matrix."""

from typing import Any

import numpy as np

from convexlin.solvers.design import make_design
from convexlin.solvers.lasso_step import lasso_step
from convexlin.solvers.least_squares import REFINEMENTS, ridge_diagonal

_JITTER = 1e-13  # lest dependent columns make the Gram matrix singular


def solve_lasso(
    X: Any, Y: np.ndarray, weights: np.ndarray | None, *, l1: float, ridge: float, intercept: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """w, b and the residuals X·w + b − Y, with a column for each of Y's. The caller checks them."""
    design = make_design(X, intercept)
    l2, prices = ridge_diagonal(design, ridge), np.zeros(design.size)
    prices[: design.n_features] = l1 / 2 * np.where(design.factor > 0, design.factor, 1.0)
    gram = design.gram(weights)
    np.fill_diagonal(gram, gram.diagonal() * (1 + _JITTER) + l2 + 1e-300)
    theta, residuals = np.zeros((Y.shape[1], design.size)), -Y.T
    # The first step solves the problem. The others take out the round-off of squaring X.
    for _ in range(REFINEMENTS):
        gradient = design.tdot(residuals if weights is None else residuals * weights) + l2 * theta
        step = np.array([lasso_step(gram, *own, prices) for own in zip(gradient, theta, strict=True)])
        theta += step
        residuals = design.dot(theta) - Y.T
        if np.abs(step).max() <= 1e-9 * np.abs(theta).max():
            break
    w, b = design.to_original(theta)
    return w.T, b, residuals.T
