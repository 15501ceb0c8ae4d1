"""How far each multiplier can move without changing the classifier.

w is unique, so all optimal α share Σαᵢyᵢφ(xᵢ) and yᵀα = 0, and differ only on the margin. They differ at all
only if those rows are affinely dependent, and then a linear program finds each end of each range.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg
from scipy.optimize import linprog

MAX_PROGRAMS = 1000
_SAME = 1e-7


def alpha_ranges(features: np.ndarray, y: np.ndarray, costs: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The least and the greatest α of each row on the margin; NaN where `MAX_PROGRAMS` did not settle it."""
    system = np.column_stack([features - features[0], np.ones(len(y))]) * y[:, None]
    sizes = np.abs(system).max(axis=0)
    span = linalg.orth(system[:, sizes > 0] / sizes[sizes > 0], rcond=1e-10)
    movable = np.flatnonzero(np.square(span).sum(axis=1) < 1 - 1e-10)
    ranges = np.array([alpha, alpha])
    if len(movable):
        unit = alpha[movable].max() or alpha.max() or 1.0
        span = linalg.orth(span[movable], rcond=1e-10).T
        ranges[:, movable] = unit * _extremes(span, costs[movable] / unit, alpha[movable] / unit)
        fixed = np.diff(ranges, axis=0)[0] <= _SAME * unit
        ranges[:, fixed] = alpha[fixed]
    return ranges


def _extremes(span: np.ndarray, costs: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Any solution with a row at a bound settles that end, so push all open ends at once while it helps."""
    limits = np.array([np.zeros(len(costs)), costs])
    ends = np.full(limits.shape, np.nan)
    programs = 0

    def settle(point: np.ndarray) -> bool:
        reached = np.isnan(ends) & (np.abs(limits - point) <= 1e-9)
        ends[reached] = limits[reached]
        return bool(reached.any())

    def push(objective: np.ndarray) -> np.ndarray:
        nonlocal programs
        programs += 1
        result = linprog(
            objective, A_eq=span, b_eq=span @ alpha, bounds=limits.T, options={"presolve": False}
        )
        return result.x if result.success else np.full(len(alpha), np.nan)

    settle(alpha)
    for end, sign in enumerate((1.0, -1.0)):
        while programs < MAX_PROGRAMS and settle(push(sign * np.isnan(ends[end]))):
            pass
        for row in range(len(alpha)):
            if programs < MAX_PROGRAMS and np.isnan(ends[end, row]):
                point = push(sign * (np.arange(len(alpha)) == row))
                settle(point)
                ends[end, row] = np.clip(point[row], 0, costs[row])
    return ends
