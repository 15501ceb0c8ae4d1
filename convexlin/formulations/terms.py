"""Pieces that several builders share. Data enter as named constants, so that a dual prints by name."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from convexlin.inputs.arrays import Matrix


def named(value: Matrix, name: str) -> cp.Constant:
    return cp.Constant(value, name=name)


def hyperparameter(value: float, name: str) -> cp.Parameter:
    return cp.Parameter(nonneg=True, name=name, value=value)


def weighted(terms: cp.Expression, weights: np.ndarray | None) -> cp.Expression:
    """Each row of the terms times its sample weight."""
    if weights is None:
        return terms
    return cp.multiply(named(weights if terms.ndim == 1 else weights[:, None], "weights"), terms)


def margins(X: Matrix, signs: np.ndarray, w: cp.Variable, b: cp.Variable) -> cp.Expression:
    """y ∘ (Xw + b): positive for the rows on their own side of the boundary."""
    return cp.multiply(named(signs, "y"), named(X, "X") @ w + b)


def hyperplane(features: int) -> tuple[cp.Variable, cp.Variable]:
    return cp.Variable(features, name="w"), cp.Variable(name="b")


def solved_value(problem: cp.Problem, name: str) -> np.ndarray:
    """What the problem's variable of that name holds."""
    if name not in problem.var_dict:
        raise ValueError(f"problem has no variable named {name!r}; it has {', '.join(problem.var_dict)}.")
    if (value := problem.var_dict[name].value) is None:
        raise ValueError(f"problem is not solved: {name} has no value. Call convexlin.solve(problem) first.")
    return np.asarray(value)
