"""A dual-feasible point near given probabilities, and the lower bound that it gives."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from convexlin.solvers.logistic.kernels import entropy, shift_log_odds, shift_scores
from convexlin.solvers.newton.objective import Certificate
from convexlin.solvers.penalties.elastic_net import ElasticNet

if TYPE_CHECKING:
    from convexlin.solvers.logistic.likelihood import Likelihood


def certify(
    loss: Likelihood, penalty: ElasticNet, theta: np.ndarray, residuals: np.ndarray, balanced: bool
) -> Certificate:
    """Its dual is p − y, for a p that is a distribution in every row. The entropy is minus the conjugate.

    Stationarity is granted its own round-off and nothing more.
    """
    if loss.design.intercept and not balanced:
        residuals = _balanced(loss, residuals)
    weighted = residuals * loss.costs
    # Each column of A has norm √n, which bounds the terms that the gradient sums.
    terms = math.sqrt(loss.design.n_rows * np.einsum("ki,ki", weighted, weighted))
    gradient, round_off = loss.denoised(penalty, theta, loss.design.tdot(weighted), terms)
    if gradient[:, penalty.count :].any():
        return Certificate(np.zeros_like(residuals), 0.0)  # p = y is always feasible
    shrink, conjugate = penalty.conjugate(gradient)
    if shrink < 1:
        residuals = shrink * residuals
    bound = entropy(residuals, loss.costs) - conjugate + shrink * float(np.vdot(theta, round_off))
    return Certificate(residuals, bound) if bound > 0 else Certificate(np.zeros_like(residuals), 0.0)


def _balanced(loss: Likelihood, residuals: np.ndarray) -> np.ndarray:
    """Move the intercepts to first order until each class's probabilities sum to its labels."""
    excess = np.einsum("ki,i->k", residuals, loss.costs)
    totals = loss.weights(residuals).sum(axis=1)
    if not totals.max() > 0:
        return residuals
    if loss.outputs == 1:
        return shift_log_odds(residuals, loss.codes, -excess[0] / totals[0])
    moved, shifts = np.arange(loss.outputs) != totals.argmax(), np.zeros(loss.outputs)
    shifts[moved] = np.linalg.solve(
        _intercepts_hessian(loss, residuals, totals)[moved][:, moved], -excess[moved]
    )
    return shift_scores(residuals, loss.codes, shifts)


def _intercepts_hessian(loss: Likelihood, residuals: np.ndarray, totals: np.ndarray) -> np.ndarray:
    root = loss.probabilities(residuals)
    root *= np.sqrt(loss.costs)
    hessian = -np.einsum("ji,ki->jk", root, root)
    np.fill_diagonal(hessian, np.where(totals > 0, totals * (1 + 1e-14), 1.0))
    return hessian
