"""Run the perceptron, and settle what a finite run cannot: whether the classes can be separated at all."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from convexlin.solvers.logistic.fit import LogisticSolution, TooManyCoefficients, solve_logistic
from convexlin.solvers.perceptron.rows import Rows, distinct_rows
from convexlin.solvers.perceptron.rule import Rule
from convexlin.solvers.svm.linear import solve_linear_svm

# Multiply-adds that the rule may spend before it is worth asking whether it can ever finish.
FIRST_WORK = 2e7
MAX_EXACT_FEATURES = 2_000


class Trace(NamedTuple):
    """The row that caused each update, and the coefficients after it, in the data's units."""

    rows: np.ndarray
    coef: np.ndarray  # updates × outputs × features
    intercept: np.ndarray  # updates × outputs


@dataclass(frozen=True, eq=False)
class PerceptronSolution:
    """w has one row for two classes and K rows for K. On separable data the smallest margin is 1.

    `certificate` proves that the data are not separable. For two classes it has a weight for each row; those
    of each class sum to 1 and give the same mean. For K it has a weight for each row and wrong class, under
    which the margins of any (w, b) sum to zero. `gap` is that of Σ weight·max(0, 1 − margin).
    """

    w: np.ndarray
    b: np.ndarray
    separable: bool | None
    rule_finished: bool
    epochs: int
    updates: int
    novikoff_bound: float
    gap: float
    trace: Trace = field(repr=False)
    certificate: np.ndarray | None = field(repr=False)


def solve_perceptron(
    X: Any,
    codes: np.ndarray,
    n_classes: int,
    weights: np.ndarray | None = None,
    *,
    max_epochs: int = 1000,
    seed: int = 0,
) -> PerceptronSolution:
    rng, n = np.random.default_rng(seed), len(codes)
    weights = np.ones(n) if weights is None else weights
    present = np.flatnonzero(weights)
    rows = distinct_rows(X if len(present) == n else X[present], codes[present], weights[present], rng)
    rule = Rule(rows.Z, rows.codes, 1 if n_classes == 2 else n_classes, rng)
    rule.run(min(max_epochs, int(np.clip(FIRST_WORK / (rows.Z.size * len(rule.theta)), 3, 50))))

    theta, bound, gap, certificate = rule.theta, np.inf, 0.0, None
    separable: bool | None = True
    if not rule.finished:
        fit, separable = _decide(rows, n_classes)
        theta = np.atleast_2d(fit.w.T).copy()
        theta[:, -1] += fit.b
        if separable:
            rule.run(max_epochs)
            theta = rule.theta if rule.finished else theta
        elif separable is not None:
            certificate = np.zeros((n, *fit.residuals.shape[1:]))
            certificate[present[rows.source]] = _certificate(rows, fit)
    if separable:
        theta = theta / _least_margin(rows, theta)
        bound = _novikoff_bound(rows, theta)
    elif n_classes == 2 and rows.Z.shape[1] <= MAX_EXACT_FEATURES:
        theta, gap = _least_criterion(rows)
    else:
        gap = np.inf
    visited, steps = rule.trace
    trace = Trace(present[rows.source[visited]], *rows.to_original(steps))
    w, b = rows.to_original(theta)
    if separable:  # whoever recomputes the margins in the data's units must still find them at 1
        guard = 1 + 16 * np.finfo(float).eps * (
            1 + (np.abs(w) @ np.abs(rows.center) + np.abs(theta).sum(axis=1)).max()
        )
        w, b = guard * w, guard * b
    return PerceptronSolution(
        w, b, separable, rule.finished, rule.epochs, rule.updates, bound, gap, trace, certificate
    )


def _decide(rows: Rows, n_classes: int) -> tuple[LogisticSolution, bool | None]:
    """Logistic regression with no penalty ends with a separator, or with a dual point that rules one out."""
    try:
        fit = solve_logistic(rows.Z, rows.codes, n_classes, rows.weights, l2=0.0)
    except TooManyCoefficients:
        fit = solve_logistic(rows.Z, rows.codes, n_classes, l2=1e-6, tol=1e-3)
        return fit, True if np.abs(fit.residuals).max() < 0.4 and fit.converged else None
    return fit, True if fit.infimum == 0 else False if fit.converged else None


def _certificate(rows: Rows, fit: LogisticSolution) -> np.ndarray:
    if fit.residuals.ndim == 2:
        mass = np.maximum(fit.residuals, 0.0) * rows.weights[:, None]
        return mass / mass.sum()
    mass = np.abs(fit.residuals) * rows.weights
    return mass / np.bincount(rows.codes, mass)[rows.codes]


def _least_margin(rows: Rows, theta: np.ndarray) -> float:
    scores = rows.Z @ theta.T
    if len(theta) == 1:
        return float((scores[:, 0] * (2 * rows.codes - 1)).min())
    own = np.arange(len(scores)), rows.codes
    margins = scores[own][:, None] - scores
    margins[own] = np.inf
    return float(margins.min())


def _novikoff_bound(rows: Rows, theta: np.ndarray) -> float:
    """(R/γ)², where θ has a smallest margin of 1. For two classes γ is the widest margin, else θ's own."""
    Z, norm = rows.Z, float((theta**2).sum())
    radius = float((np.einsum("ij,ij->i", Z, Z) if isinstance(Z, np.ndarray) else (Z * Z).sum(axis=1)).max())
    if len(theta) > 1:
        return 2 * radius * norm
    if Z.shape[1] <= MAX_EXACT_FEATURES:
        widest = solve_linear_svm(Z, 2.0 * rows.codes - 1, np.full(len(rows.codes), np.inf), intercept=False)
        if widest.w is not None and (margin := _least_margin(rows, widest.w[None])) > 0:
            norm = min(norm, float(widest.w @ widest.w) / margin**2)
    return radius * norm


def _least_criterion(rows: Rows) -> tuple[np.ndarray, float]:
    """Minimise Σ weight·max(0, 1 − margin) as an SVM so costly that its penalty only breaks ties."""
    Z, signs, cost = rows.Z, 2.0 * rows.codes - 1, 1e6 / rows.weights.sum()
    for _ in range(4):
        fit = solve_linear_svm(Z, signs, cost * rows.weights, tol=1e-9)
        assert fit.w is not None
        theta = fit.w.copy()
        theta[-1] += fit.b
        value = float(rows.weights @ np.maximum(1 - signs * (Z @ theta), 0.0))
        if (gap := max(value - _criterion_bound(rows, signs, fit.alpha / cost), 0.0)) <= 1e-8 * value:
            break
        cost *= 1e3
    return theta[None], gap


def _criterion_bound(rows: Rows, signs: np.ndarray, alpha: np.ndarray) -> float:
    """Σα once the multipliers inside their bounds have made Zᵀ(y∘α) zero; 0 if they cannot."""
    free = np.flatnonzero((alpha > 0) & (alpha < rows.weights * (1 - 1e-15)))
    block = rows.Z[free] if isinstance(rows.Z, np.ndarray) else rows.Z[free].toarray()
    alpha[free] -= signs[free] * np.linalg.lstsq(block.T, (signs * alpha) @ rows.Z)[0]
    alpha = np.clip(alpha, 0.0, rows.weights)
    return float(alpha.sum()) if np.abs((signs * alpha) @ rows.Z).max() <= 1e-13 * alpha.sum() else 0.0
