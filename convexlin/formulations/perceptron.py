"""The perceptron criterion."""

from __future__ import annotations

from typing import Any

import cvxpy as cp

from convexlin.formulations.problem import Problem
from convexlin.formulations.terms import hyperplane, margins, weighted
from convexlin.inputs.training import training_data


def perceptron(X: Any, y: Any, *, sample_weight: Any = None) -> cp.Problem:
    """min Σ max(0, 1 − yᵢ(xᵢᵀw + b)), a linear programme whose value is 0 just when the classes separate.

    Without the unit margin, w = 0 would solve it.
    """
    data = training_data(X, y, sample_weight)
    w, b = hyperplane(data.X.shape[1])

    shortfall = cp.pos(1 - margins(data.X, data.signs, w, b))
    return Problem(cp.Minimize(cp.sum(weighted(shortfall, data.weights))))
