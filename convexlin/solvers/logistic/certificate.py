"""A dual-feasible point near given probabilities, and the lower bound that it gives."""

import math
from typing import NamedTuple

import numpy as np

from convexlin.solvers.logistic.losses import Loss, Point
from convexlin.solvers.logistic.penalty import Penalty

ROUND_OFFS = 8


class Certificate(NamedTuple):
    residuals: np.ndarray  # p − y, for a p that is a distribution in every row
    bound: float


def certify(
    loss: Loss,
    penalty: Penalty,
    theta: np.ndarray,
    base: Point,
    step: np.ndarray | None,
    balanced: bool = False,
) -> Certificate:
    """The dual point is the probabilities at `base`, moved to first order by a Newton step if there is one.

    Those satisfy the stationarity equations as exactly as the step was solved, which is all that a
    problem with no penalty accepts. Stationarity is granted its own round-off and nothing more.
    """
    residuals = base.residuals
    if step is not None:
        residuals = loss.clip(residuals + loss.response(residuals, loss.design.dot(step)))
    if loss.design.intercept and not balanced:
        residuals = _balanced(loss, residuals)
    weighted = residuals * loss.costs
    gradient = loss.design.tdot(weighted)
    noise = gradient_noise(loss, weighted)
    round_off = np.minimum(np.maximum(gradient, -noise), noise)
    gradient -= round_off
    if gradient[:, penalty.count :].any():
        return Certificate(np.zeros_like(residuals), 0.0)  # p = y is always feasible
    shrink, conjugate = penalty.conjugate(gradient)
    if shrink < 1:
        residuals = shrink * residuals
    bound = loss.entropy(residuals) - conjugate + shrink * float(np.vdot(theta, round_off))
    return Certificate(residuals, bound) if bound > 0 else Certificate(np.zeros_like(residuals), 0.0)


def gradient_noise(loss: Loss, weighted: np.ndarray) -> np.ndarray:
    """The round-off in Aᵀ·weighted; each column of A has norm √n."""
    size = math.sqrt(loss.design.n_rows * np.einsum("ki,ki", weighted, weighted))
    return ROUND_OFFS * size * loss.design.precision


def estimated_gap(loss: Loss, penalty: Penalty, point: Point) -> float:
    """What `certify` would find for a penalised problem with the intercept in balance, at no cost."""
    noise = ROUND_OFFS * point.loss * loss.design.precision
    gradient = point.gradient - np.minimum(np.maximum(point.gradient, -noise), noise)
    shrink, conjugate = penalty.conjugate(gradient)
    # Measured at the gradient as it is, round-off would be counted on one side only.
    pairing = float(np.vdot(point.theta[:, : penalty.count], gradient[:, : penalty.count]))
    return abs(penalty.value(point.theta) + conjugate + shrink * pairing) + (1 - shrink) ** 2 * point.loss


def _balanced(loss: Loss, residuals: np.ndarray) -> np.ndarray:
    """Move the intercepts to first order until each class's probabilities sum to its labels."""
    excess = np.einsum("ki,i->k", residuals, loss.costs)
    curvature = loss.curvature(residuals)
    totals = np.einsum("ki,i->k", curvature, loss.costs)
    if not totals.max() > 0:
        return residuals
    if loss.outputs == 1:
        return loss.clip(residuals - curvature * (excess / totals))
    p = loss.probabilities(residuals)
    hessian = -np.einsum("ji,ki->jk", p * loss.costs, p)
    np.fill_diagonal(hessian, np.where(totals > 0, totals * (1 + 1e-14), 1.0))
    moved, shifts = np.arange(loss.outputs) != totals.argmax(), np.zeros(loss.outputs)
    shifts[moved] = np.linalg.solve(hessian[moved][:, moved], -excess[moved])
    return loss.clip(
        residuals + loss.response(residuals, np.repeat(shifts[:, None], len(loss.codes), axis=1))
    )
