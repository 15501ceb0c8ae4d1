"""Inequalities with rows, such as x ≤ ∞, that say nothing, and maxima with pieces that never count."""

from __future__ import annotations

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Inequality
from scipy import sparse

from convexlin.cvxpy_internals import given_name

# Atoms whose conic forms are linear inequalities, in which a piece such as the −∞ of max(x, −∞) says nothing.
EXTREMA = (cp.maximum, cp.minimum, cp.max, cp.min, cp.sum_largest)
INFINITE_DATA = "problem has NaN or infinite data, other than an infinite bound that cannot bind"


def without_infinities(constraint: cp.Constraint) -> tuple[cp.Constraint, np.ndarray | None]:
    """The constraint with 0 in place of each infinite bound, and a mask of its other rows (None for all)."""
    if not isinstance(constraint, Inequality):
        return constraint, None
    for position, vacuous in enumerate((-np.inf, np.inf)):
        side = constraint.args[position]
        if isinstance(side, cp.Constant) and not sparse.issparse(side.value) and vacuous in side.value:
            binding, sides = side.value != vacuous, list(constraint.args)
            sides[position] = cp.Constant(np.where(binding, side.value, 0), given_name(side))
            return constraint.copy(sides), np.broadcast_to(binding, constraint.shape)
    return constraint, None
