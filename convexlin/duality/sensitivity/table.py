"""Each priced row's slack, left and right price, and least and greatest shift."""

from __future__ import annotations

import numpy as np

from convexlin.duality.atoms.cones import square
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Array
from convexlin.duality.report import Report
from convexlin.duality.sensitivity.continuation import followed
from convexlin.duality.sensitivity.optimum import Optimum
from convexlin.duality.sensitivity.prices import DISTINCT, Multipliers, by_secant
from convexlin.duality.sensitivity.ranges import SIGNS, derivatives_and_ranges
from convexlin.duality.sensitivity.rows import PricedRows

CLEARLY_SLACK = 1e-3  # of a row's size, at a point that may be √tol from the optimum


def table(rows: PricedRows, multipliers: Multipliers, with_ranges: bool) -> Array:
    active, scalar = multipliers.active, ~rows.is_matrix
    constraints = active.of_row[rows.rows[scalar]]
    slack, (derivatives, ranges) = np.zeros(len(scalar)), np.zeros((2, len(scalar), 2))
    slack[scalar] = active.slack[constraints]
    if with_ranges:
        derivatives[scalar], ranges[scalar] = derivatives_and_ranges(multipliers, constraints)
    else:
        both = multipliers.derivatives(constraints.repeat(2), np.tile(SIGNS, len(constraints)))
        derivatives[scalar] = both.reshape(-1, 2)
    if len(matrices := np.flatnonzero(rows.is_matrix)):
        slack[matrices], derivatives[matrices], ranges[matrices] = _of_matrices(
            rows, multipliers, matrices, with_ranges
        )
    down, up = _by_side(rows, derivatives)
    prices = np.array([rows.prices(multipliers, -1, down), rows.prices(multipliers, 1, up)])
    return _columns(slack, prices, _by_side(rows, ranges))


def _of_matrices(
    rows: PricedRows, multipliers: Multipliers, chosen: Array, with_ranges: bool
) -> tuple[Array, Array, Array]:
    """The slacks, and the derivatives and ranges along the identity."""
    active = multipliers.active
    directions = (active.L @ rows.shift(k) for k in chosen)
    derivatives = np.array([[multipliers.derivative(sign * d) for sign in SIGNS] for d in directions])
    tight = np.array([active.ranks[row] > 0 for row in rows.rows[chosen]])
    slack = np.where(tight, 0.0, _slacks(rows, active.optimum.point)[chosen])
    ranges = np.column_stack([slack, np.where(derivatives[:, 1] == 0, np.inf, 0.0)])
    is_smooth = np.isclose(derivatives[:, 0], -derivatives[:, 1], DISTINCT, 0)
    own, sides = np.nonzero((with_ranges & tight & is_smooth)[:, None] & (ranges == 0))
    numbers = len(active.y) + np.searchsorted(list(active.ranks), rows.rows[chosen])
    ranges[own, sides] = followed(multipliers, numbers[own], SIGNS[sides])
    return slack, derivatives, ranges


def _slacks(rows: PricedRows, point: PrimalPoint) -> Array:
    """That of a matrix is its least eigenvalue."""
    values = point.rows[rows.rows]
    for k in np.flatnonzero(rows.is_matrix):
        values[k] = np.linalg.eigvalsh(square(point.rows[rows.matrices[rows.rows[k]].rows]))[-1]
    return np.abs(values)


def bare_table(rows: PricedRows, report: Report) -> Array:
    """With no multipliers, a slack row still has no price, and a shift may be shown to be infeasible."""
    translation, program = rows.translation, rows.translation.program
    point = PrimalPoint(program, translation.point(translation.held_values()))
    optimum = Optimum(point, DualPoint(program, np.zeros(program.height)), report.tol, slater=False)
    slack, scales = _slacks(rows, point), optimum.row_scales[rows.rows]
    scales[rows.is_matrix] = [
        optimum.row_scales[rows.matrices[k].rows].max() for k in rows.rows[rows.is_matrix]
    ]
    derivatives = np.where(is_slack := slack > CLEARLY_SLACK * scales, 0.0, np.nan)[:, None].repeat(2, axis=1)
    for k in np.flatnonzero(~is_slack).tolist() if report.slater == "fails" else ():
        derivatives[k] = [by_secant(optimum, sign * rows.shift(k), np.nan) for sign in SIGNS]
    prices = translation.sense * _by_side(rows, derivatives) * [[-1], [1]]
    return _columns(slack, prices, _by_side(rows, np.column_stack([slack, slack + np.inf])))


def _by_side(rows: PricedRows, pairs: Array) -> Array:
    """From tightening and loosening, in columns, to lowering and raising the constant side, in rows."""
    return np.where(rows.signs < 0, pairs.T, pairs.T[::-1])


def _columns(slack: Array, prices: Array, ranges: Array) -> Array:
    ranges = np.select([np.isinf(prices), np.isnan(prices)], [0.0, np.nan], ranges)
    return np.column_stack([slack, *prices, -ranges[0], ranges[1]])
