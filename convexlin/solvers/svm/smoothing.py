"""Where the margin lies in tall data, from Newton steps on a hinge whose corner is rounded less and less.

A row within width/2 of the margin is in the corner. Its multiplier, cost·clip((1 − m)/width + ½, 0, 1), is
fractional, and only such rows have curvature.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from convexlin.solvers.compiling import kernel as compiled
from convexlin.solvers.design import Design
from convexlin.solvers.svm.solution import History, dual_bound, hinge_loss

MAX_STEPS = 80
_ROWS_PER_FEATURE = 20  # in a sampled Hessian
_NARROWING = 0.3
_SETTLED = 0.22  # a step that moves the corner's margins by this share of its width ends that width
_LEAST_WIDTH = 1e-5
_DAMPING = 0.02


class Located(NamedTuple):
    w: np.ndarray
    b: float
    margins: np.ndarray
    alpha: np.ndarray
    width: float


def locate_margin(
    design: Design,
    y: np.ndarray,
    costs: np.ndarray,
    corner_rows: int,
    start: tuple[np.ndarray, float] | None,
    history: History,
) -> Located:
    """Narrow the corner until about `corner_rows` rows are in it, for finite costs. b is for centred rows."""
    n, d = design.n_rows, design.n_features
    units = np.append(design.scale, 1.0)[: design.size]
    hessian_of = _SampledHessian(design, costs, units)
    v, margins, width = np.zeros(design.size), np.zeros(n), 4.0
    if start is not None:
        v[:d], v[d:] = start[0], start[1] + start[0] @ design.center
        margins, width = y * design.dot(v * units), 0.5
    w, alpha = v[:d], np.empty(n)
    for _ in range(MAX_STEPS):
        if design.intercept:
            v[d] += _line_search(margins, y, costs, width, 0.0, 0.0, 1e-12)
        _multipliers(margins, costs, width, alpha)
        primal = 0.5 * float(w @ w) + hinge_loss(margins, costs)
        descent = design.tdot(alpha * y) * units
        history.append((primal, dual_bound(alpha.sum(), descent[:d] @ descent[:d])))
        descent[:d] -= w
        corner = np.flatnonzero(np.abs(margins - 1) < width / 2)
        hessian = hessian_of(corner, _DAMPING / (1 + margins[:: n // 256 + 1].var())) / width
        # A little more than the penalty goes on the diagonal, lest repeated columns make it singular.
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-12) + (np.arange(len(v)) < d))
        direction = dposv(hessian, descent)[1]
        change = design.dot(direction * units)
        change *= y
        dw = direction[:d]
        length = _line_search(margins, change, costs, width, float(w @ dw), float(dw @ dw), 0.05)
        v += length * direction
        moved = change[corner]
        movement = max(length, 0.5) * math.sqrt(moved @ moved / max(len(corner), 1))
        if width < _LEAST_WIDTH and len(corner) > corner_rows:
            # The margin is crowded, as when w = 0. A few of its rows must absorb the error of them all.
            if movement * len(corner) < 0.02 * width * corner_rows:
                break
        elif movement < _SETTLED * width:
            if len(corner) <= corner_rows:
                break
            width *= max(_NARROWING, 0.8 * corner_rows / len(corner))
    _multipliers(margins, costs, width, alpha)
    return Located(w, float(v[d:].sum()), margins, alpha, width)


class _SampledHessian:
    """Estimates Σ costᵢ·aᵢaᵢᵀ over some rows. Drawing by leverage keeps rare features in the sample."""

    def __init__(self, design: Design, costs: np.ndarray, units: np.ndarray) -> None:
        self._design, self._costs, self._units = design, costs, np.outer(units, units)
        self._importance = costs * (design.row_norms + 1e-3)
        self._total = costs.sum()
        self._random = np.random.default_rng(0)
        self._overall = self._estimate(np.arange(design.n_rows))

    def __call__(self, rows: np.ndarray, damping: float) -> np.ndarray:
        """With a share of all the rows' matrix, so that no direction is without curvature."""
        if len(rows) == len(self._costs):
            return self._overall
        share = self._costs[rows].sum() / self._total + 1 / len(self._costs)
        return self._estimate(rows) + damping * share * self._overall

    def _estimate(self, rows: np.ndarray) -> np.ndarray:
        size = _ROWS_PER_FEATURE * self._design.size + 200
        weights = self._costs[rows]
        if len(rows) > size:
            chances = self._importance[rows]
            chances *= size / chances.sum()
            if chances.max() > 1:  # what the certain rows cannot use goes to the others
                chances = np.minimum(chances, 1.0)
                chances = np.minimum(chances * (size / chances.sum()), 1.0)
            drawn = np.flatnonzero(self._random.random(len(rows)) < chances)
            rows, weights = rows[drawn], weights[drawn] / chances[drawn]
        return self._design.gram(weights, rows) * self._units


@compiled
def _multipliers(margins: np.ndarray, costs: np.ndarray, width: float, out: np.ndarray) -> None:
    for i in range(len(margins)):
        share = (1.0 - margins[i]) / width + 0.5
        out[i] = costs[i] * (0.0 if share < 0.0 else 1.0 if share > 1.0 else share)


@compiled
def _line_search(
    margins: np.ndarray,
    change: np.ndarray,
    costs: np.ndarray,
    width: float,
    slope: float,
    curvature: float,
    accuracy: float,
) -> float:
    """Move `margins` to the zero of the piecewise linear derivative, by Newton's method in a bracket."""
    low, high, length, enough, sharpness = -math.inf, math.inf, 0.0, 0.0, 1.0 / width
    for attempt in range(60):
        first, second, size = slope + length * curvature, curvature, 0.0
        for i in range(len(margins)):
            share = (1.0 - margins[i] - length * change[i]) * sharpness + 0.5
            pull = costs[i] * change[i]
            term = pull * (0.0 if share < 0.0 else 1.0 if share > 1.0 else share)
            first -= term
            size += abs(term)
            second += pull * change[i] * sharpness if abs(share - 0.5) < 0.5 else 0.0
        if attempt == 0:
            enough = accuracy * abs(first) + 1e-13 * size
        if not abs(first) > enough:
            break
        if first < 0:
            low = length
        else:
            high = length
        reach = 4.0 * abs(length) + 2.0
        step = -first / second
        length += reach if step > reach else -reach if step < -reach else step
        if not low < length < high:
            length = 0.5 * (low + high)
    for i in range(len(margins)):
        margins[i] += length * change[i]
    return length
