"""A fitted SVM as a point of the builders' problems, with its multipliers, for the verifier to judge."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cvxpy as cp
import numpy as np

from convexlin.duality.report import Report
from convexlin.estimators.base import verify_fit
from convexlin.estimators.svm_pairs import Pair, class_pairs
from convexlin.formulations.svm import svm_dual, svm_primal
from convexlin.inputs.training import TrainingData

if TYPE_CHECKING:
    from convexlin.estimators.svm import SVM

ProblemWithSolution = tuple[cp.Problem, dict[str, np.ndarray | float], dict[str, np.ndarray | float]]


def verify_svm(model: SVM, data: TrainingData, weights: np.ndarray, tol: float, prove: bool) -> Report:
    pairs = class_pairs(data)
    sign = 1.0 if len(pairs) == 1 else -1.0
    problems, multipliers = [], {}
    for index, pair in enumerate(pairs):
        alpha, b = _alpha(model, index, pair, len(weights)), sign * model.intercept_[index]
        if model.kernel_.name == "linear":
            point = _primal(model, data, pair, weights[pair.rows], alpha, sign * model.coef_[index], b)
        else:
            point = _dual(model, data, pair, weights[pair.rows], alpha, b)
        problem, values, own = point
        for name, variable in problem.var_dict.items():
            variable.value = np.reshape(values[name], variable.shape)
        suffix = "" if len(pairs) == 1 else f" {data.classes[pair.first]} vs {data.classes[pair.second]}"
        for constraint in problem.constraints:
            multipliers[constraint.label + suffix] = own[constraint.label]
            constraint.set_label(constraint.label + suffix)
        problems.append(problem)
    total = problems[0]
    if len(problems) > 1:
        objective = type(total.objective)(cp.sum(cp.hstack([problem.objective.expr for problem in problems])))
        total = cp.Problem(objective, [c for problem in problems for c in problem.constraints])
    return verify_fit(total, {}, multipliers, tol=tol, prove=prove)


def _alpha(model: SVM, index: int, pair: Pair, size: int) -> np.ndarray:
    """The pair's multipliers, from `dual_coef_`. A linear fit can be judged on other rows without them."""
    fitted = len(model.solutions_[index].alpha)
    if fitted != len(pair.signs) or model.support_.max(initial=0) >= size:
        if model.kernel_.name != "linear":
            raise ValueError(
                "X and y must be the rows that the model was fitted on: α has one entry for each."
            )
        return np.zeros(len(pair.signs))
    column = np.full(size, -1)
    column[model.support_] = np.arange(len(model.support_))
    column = column[pair.rows]
    return np.abs(model.dual_coef_[pair.slots, column]) * (column >= 0)


def _primal(
    model: SVM,
    data: TrainingData,
    pair: Pair,
    weights: np.ndarray,
    alpha: np.ndarray,
    w: np.ndarray,
    b: float,
) -> ProblemWithSolution:
    X = pair.take(data.X, model.kernel_)
    problem = svm_primal(X, pair.signs, model.C, sample_weight=_unless_uniform(weights))
    values = {"w": w, "b": b, "xi": np.maximum(1 - pair.signs * (X @ w + b), 0)}
    if np.isinf(model.C):
        return problem, values, {"margin": alpha[weights > 0]}
    return problem, values, {"margin": alpha, "slack": np.maximum(model.C * weights - alpha, 0)}


def _dual(
    model: SVM, data: TrainingData, pair: Pair, weights: np.ndarray, alpha: np.ndarray, b: float
) -> ProblemWithSolution:
    K = model.kernel_.gram(pair.take(data.X, model.kernel_))
    problem = svm_dual(K, pair.signs, model.C, "precomputed", sample_weight=_unless_uniform(weights))
    surplus = pair.signs * (K @ (pair.signs * alpha) + b) - 1
    slack = np.maximum(-surplus, 0)
    upper = slack[weights == 0] if np.isinf(model.C) else slack
    return problem, {"alpha": alpha}, {"balance": b, "lower": np.maximum(surplus, 0), "upper": upper}


def _unless_uniform(weights: np.ndarray) -> np.ndarray | None:
    return None if (weights == 1).all() else weights
