"""min Σ weight·max(0, 1 − margin), as an SVM so costly that its penalty only breaks ties."""

from typing import Any

import numpy as np

from convexlin.solvers.design import Design, make_design
from convexlin.solvers.svm.linear import solve_linear_svm

MAX_SCALED_ENTRIES = 1 << 24


def least_criterion(
    X: Any, signs: np.ndarray, weights: np.ndarray, factor: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """w, b and the duality gap. Ties are broken in the units of X·factor, unless X is too large to copy."""
    if X.size > MAX_SCALED_ENTRIES:
        scaled, units, cost = X, np.ones_like(factor), 1e6 * factor.max() ** 2 / weights.sum()
    else:
        scaled, units, cost = X * factor, factor, 1e6 / weights.sum()
    design = make_design(X)
    for _ in range(4):
        fit = solve_linear_svm(scaled, signs, cost * weights, tol=1e-9)
        assert fit.w is not None
        w = fit.w * units
        value = float(weights @ np.maximum(1 - signs * (X @ w + fit.b), 0.0))
        gap = max(value - _dual_bound(design, signs, weights, fit.alpha / cost), 0.0)
        if gap <= 1e-8 * value:
            break
        cost *= 1e3
    return w, fit.b, gap


def _dual_bound(design: Design, signs: np.ndarray, weights: np.ndarray, alpha: np.ndarray) -> float:
    """Σα once the multipliers inside their bounds have made Aᵀ(y∘α) zero; 0 if they cannot."""
    free = np.flatnonzero((alpha > 0) & (alpha < weights * (1 - 1e-15)))
    alpha[free] -= signs[free] * np.linalg.lstsq(design.take(free).T, design.tdot(signs * alpha))[0]
    alpha = np.clip(alpha, 0.0, weights)
    balanced = np.abs(design.tdot(signs * alpha)) <= 1e3 * design.precision * alpha.sum()
    return float(alpha.sum()) if balanced.all() else 0.0
