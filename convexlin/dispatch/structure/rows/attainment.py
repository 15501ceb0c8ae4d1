"""That no logistic, softmax or exponential row can decay for ever, at the cost of one Hessian.

A row that would gain more than the duality gap cannot decay, and its gain is at least its curvature. Such
rows usually determine all the coefficients, and so hold the others still.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Array

if TYPE_CHECKING:
    from convexlin.solvers.newton.objective import Point

STILL = 1e-11  # of columns of unit length


def holds_faint_rows(smooth: Point | None, point: PrimalPoint, dual: DualPoint) -> bool:
    """Whether some rows are within the gap of their infimum, and the others keep them from moving."""
    from convexlin.solvers.losses.smooth import Exponential, Logistic, Softmax
    from convexlin.solvers.newton.sums import BlockSum

    if not (smooth and isinstance(losses := smooth.objective, BlockSum) and point.feasible and dual.feasible):
        return False
    gap, blocks, has_faint = 4 * abs(point.value - dual.value) + 20 * point.rounding.sum(), [], False
    for scores, loss, own in zip(losses.scores, losses.losses, smooth.rows, strict=True):
        if isinstance(loss, Exponential | Logistic | Softmax):
            firm = own.curvatures > gap
            has_faint |= not (firm | (loss.prices == 0)).all()
            blocks.append((scores, firm))
    decaying = sum(term.arguments.size for term in point.program.terms if term.rule.decays)
    if not has_faint or sum(firm.size for _, firm in blocks) != decaying:
        return False
    gram, squares = np.zeros((losses.size, losses.size)), np.zeros(losses.size)
    for scores, firm in blocks:
        if firm.ndim == 1:
            scores.add_gram(gram, 1.0 * firm)
        else:
            shares = firm / np.maximum(firm.sum(axis=0), 1)
            Softmax(np.ones(firm.shape[1]), len(firm)).add_hessian(gram, scores, shares, None)
        squares += len(scores) * scores.column_squares
    units = np.diag(np.where(squares > 0, squares, 1.0) ** -0.5)[:, squares > 0]
    values, vectors = np.linalg.eigh(units.T @ gram @ units)
    return all(
        _largest_change(scores.dot(move), firm) < STILL
        for move in (units @ vectors[:, values < STILL]).T
        for scores, firm in blocks
    )


def _largest_change(changes: Array, firm: Array) -> float:
    """A softmax, whose `firm` has a line for each class, sees only the differences between them."""
    own = changes.reshape(-1, len(firm)).T - changes[:: len(firm)] if firm.ndim == 2 else changes
    return float(np.abs(own).max())
