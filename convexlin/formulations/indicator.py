"""Least squares on the indicator matrix."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.formulations.problem import Problem
from convexlin.formulations.terms import hyperparameter, named
from convexlin.inputs.options import as_nonnegative
from convexlin.inputs.training import training_data


def indicator_regression(X: Any, y: Any, ridge: float = 0, *, sample_weight: Any = None) -> cp.Problem:
    """min ‖XW + b − Y‖² + ridge·‖W‖², where Y is the one-hot matrix of y.

    W is d × K and b has K entries. With ridge=0 the penalty and its Parameter are left out.
    """
    data, ridge = training_data(X, y, sample_weight), as_nonnegative(ridge, "ridge")
    W = cp.Variable((data.X.shape[1], len(data.classes)), name="W")
    b = cp.Variable(len(data.classes), name="b")

    residuals = named(data.X, "X") @ W + b - named(data.one_hot, "Y")
    if data.weights is not None:
        residuals = cp.multiply(named(np.sqrt(data.weights)[:, None], "root_weights"), residuals)
    objective = cp.sum_squares(residuals)
    if ridge:
        objective += hyperparameter(ridge, "ridge") * cp.sum_squares(W)
    return Problem(cp.Minimize(objective))
