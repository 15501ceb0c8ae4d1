"""Tall data: solve exactly on a band of rows near the margin, and widen it until no other row objects.

The other rows of a class enter as one: their mean weighted by their multipliers, at the sum of those as its
cost. By convexity of the hinge this is a relaxation, and it is itself an SVM, so it always has a solution.
That solution is the whole problem's once each merged row is on the side of the margin that was assumed.
"""

from __future__ import annotations

import numpy as np

from convexlin.solvers.svm.dense import Fit, solve_dense
from convexlin.solvers.svm.rows import StreamedRows
from convexlin.solvers.svm.smoothing import locate_margin
from convexlin.solvers.svm.solution import History, least

_VIOLATION = 1e-10


def band_size(features: int) -> int:
    return 5 * features + 150


def solve_by_bands(
    rows: StreamedRows,
    y: np.ndarray,
    costs: np.ndarray,
    start: tuple[np.ndarray, float] | None,
    history: History,
) -> Fit:
    design = rows.design
    n, size = design.n_rows, band_size(design.n_features)
    # A change of w moves a long row's margin further, so such a row is near from further away.
    reach = np.sqrt(design.row_norms + 1e-3)
    hard = np.isinf(costs)
    finite = costs
    if hard.any():
        finite = np.minimum(costs, max(1e6 / (design.scale.max() ** 2 or 1.0), costs[~hard].sum()))
    w, b, margins, held, width = locate_margin(design, y, finite, size // 2, start, history)
    entering = least(np.where(hard, margins - 1, np.abs(margins - 1)) / reach, size)
    warm = w, b, 0.3 * width * float(np.median(finite[entering]))
    if hard.any():
        history[:] = [(np.inf, dual) for _, dual in history]  # those points may have had slack
        held[hard] = 0.0
        entering = np.union1d(entering, [y.argmin(), y.argmax()])
    band, outside = entering[:0], np.ones(n, dtype=bool)
    while True:
        band = np.concatenate([band, entering])
        outside[entering], held[entering] = False, 0.0
        fit = _solve_relaxation(rows, y, costs, band, held, warm)
        if fit.infeasible:
            return fit
        shortfall = 1 - y * (rows.scores(fit.w) + fit.b)
        violation = np.abs(shortfall) * (outside & np.where(shortfall > 0, held < costs, held > 0))
        count = int(np.count_nonzero(violation > _VIOLATION))
        if count == 0:
            return fit
        near = least(np.where(outside, np.abs(shortfall) / reach, np.inf), len(band) // 4)
        entering = np.union1d(least(-violation, min(count, len(band))), near[outside[near]])


def _solve_relaxation(
    rows: StreamedRows,
    y: np.ndarray,
    costs: np.ndarray,
    band: np.ndarray,
    held: np.ndarray,
    warm: tuple[np.ndarray, float, float] | None,
) -> Fit:
    """The SVM on the band and the merged rows, with its multipliers spread back over all the rows."""
    signs = np.array([-1.0, 1.0])
    shares = held * (y == signs[:, None])
    totals = shares.sum(axis=1)
    means = rows.combine(shares)[totals > 0] / totals[totals > 0, None]
    signs, totals = signs[totals > 0], totals[totals > 0]
    fit = solve_dense(
        np.vstack([rows.take(band), means]),
        np.append(y[band], signs),
        np.append(costs[band], totals),
        rows.design.intercept,
        warm,
    )
    alpha = held.copy()
    for sign, total, merged in zip(signs, totals, fit.alpha[len(band) :], strict=True):
        if merged < total:
            alpha[y == sign] *= merged / total
    alpha[band] = fit.alpha[: len(band)]
    return fit._replace(alpha=alpha)
