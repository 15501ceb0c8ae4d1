"""A linear SVM on tall data, by the interior core's band. Its rows are s = y − f, with y∘α as multipliers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from convexlin.solvers.interior.band import Band, BandedRows, band_size, least
from convexlin.solvers.interior.smoothing import Smoothing
from convexlin.solvers.losses.piecewise import Piecewise
from convexlin.solvers.svm.dense import Fit, penalty, solve_hinges
from convexlin.solvers.svm.rows import StreamedRows
from convexlin.solvers.svm.solution import History, box, dual_bound


def solve_tall(
    rows: StreamedRows,
    y: np.ndarray,
    costs: np.ndarray,
    start: tuple[np.ndarray, float] | None,
    history: History,
    kept: dict[Any, Any],
) -> Fit:
    design, d = rows.design, rows.design.n_features
    band, x, hard = Band(penalty(d, rows.sizes**2), solve_hinges, kept), np.zeros(rows.width), costs == np.inf
    if start is not None:
        x[:d], x[d:] = -start[0], -start[1] - start[0] @ design.center
    if has_hard := hard.any():  # the steps that locate the margin need finite costs
        finite = np.minimum(costs, max(1e6 / (design.scale.max() ** 2 or 1.0), costs[~hard].sum()))
    radius = 0.0  # of the rows

    def observe(x: np.ndarray, loss: float, multipliers: np.ndarray, gradient: np.ndarray) -> None:
        """Scaling the heavier class down to balance moves Σαᵢyᵢxᵢ by at most the excess times the radius."""
        nonlocal radius
        radius = radius or float(design.scale.max() * rows.reach.max())
        excess, w, dual_w = abs(float(gradient[-1])) * design.intercept, x[:d], gradient[:d]
        dual = dual_bound(
            multipliers.dot(rows.offset) - excess, (math.sqrt(dual_w.dot(dual_w)) + excess * radius) ** 2
        )
        history.append((np.inf if has_hard else float(w.dot(w)) / 2 + loss, dual))

    smoothing = Smoothing(band, {0: (rows, _hinges(y, finite if has_hard else costs))}, {}, x, observe)
    smoothing.locate(is_near=start is not None)
    if has_hard:
        shortfalls = y * rows(smoothing.x) / rows.reach
        distances = np.where(hard, -shortfalls, np.abs(shortfalls))
        first = np.union1d(least(distances, band_size(d)), [y.argmin(), y.argmax()])
        band.blocks = [BandedRows(rows, _hinges(y, costs), smoothing.banded[0].y * ~hard, distances, first)]
    found = band.minimise(0.0, 0.0, smoothing.x)
    alpha, b = np.abs((own := band.blocks[0]).y), -float(found.x[d]) if design.intercept else 0.0
    if band.is_infeasible:
        return Fit(np.zeros(d), 0.0, 2 * alpha, infeasible=True)
    scores = y - b - own.s if abs(b) < 10 else None  # a large intercept would leave its round-off in them
    return Fit(0.0 - found.x[:d], b, alpha, scores=scores, dual_w=(found.y @ own.part[0])[:d])


def _hinges(y: np.ndarray, costs: np.ndarray) -> Piecewise:
    return Piecewise(*box(y, costs), np.ndarray(len(y), float, bytes(8), strides=[0]))
