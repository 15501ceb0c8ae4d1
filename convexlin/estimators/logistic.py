"""Logistic regression."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from convexlin.estimators.base import LinearClassifier, SoftmaxProbabilities, verify_fit
from convexlin.formulations.logistic import logistic
from convexlin.inputs.options import as_fraction, as_positive
from convexlin.solvers.logistic.fit import LogisticSolution, solve_logistic
from convexlin.solvers.logistic.information import standard_errors

if TYPE_CHECKING:
    from convexlin.duality.report import Report


class SeparationWarning(ConvergenceWarning):
    """The classes are separated, so the likelihood has no maximum."""


class LogisticRegression(LinearClassifier, SoftmaxProbabilities):
    """min ½(1 − l1_ratio)‖w‖² + l1_ratio·‖w‖₁ + C·Σ −log P(yᵢ | xᵢ), to a relative duality gap of `tol`.

    K classes share one softmax. `C=np.inf` is maximum likelihood, and also sets `coef_se_`, `intercept_se_`,
    `coef_z_` and `intercept_z_`. If the classes are then separated, the fit warns, `attained_` is False, and
    `direction_` holds the (coef, intercept) along which the objective falls to `infimum_`.
    """

    def __init__(
        self,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        *,
        fit_intercept: bool = True,
        tol: float = 1e-8,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        C, l1_ratio = as_positive(self.C, "C", infinite=True), as_fraction(self.l1_ratio, "l1_ratio")
        tol, intercept = as_positive(self.tol, "tol"), _as_flag(self.fit_intercept, "fit_intercept")
        warm = _as_flag(self.warm_start, "warm_start") and hasattr(self, "coef_")
        start = (self.coef_.T, self.intercept_) if warm else None
        data, design = self._training_design(X, y, sample_weight, intercept)
        K = len(data.classes)
        if start is not None and start[0].shape != (self.n_features_in_, 1 if K == 2 else K):
            start = None
        cost, strength = (1.0, 0.0) if math.isinf(C) else (C, 1.0)
        costs = cost if data.weights is None else cost * data.weights
        l2, l1 = strength * (1 - l1_ratio), strength * l1_ratio
        fit = solve_logistic(
            data.X,
            data.codes,
            K,
            costs,
            l2=l2,
            l1=l1,
            intercept=intercept,
            start=start,
            tol=tol,
            design=design,
        )

        self.coef_, self.intercept_ = _by_class(fit.w, fit.b)
        self.objective_, self.dual_gap_, self.n_iter_ = fit.value, fit.gap, np.array([fit.iterations])
        self.attained_ = fit.direction is None
        if fit.direction is not None:
            self.direction_, self.infimum_ = _by_class(*fit.direction), fit.infimum
            warnings.warn(_separation_message(fit), SeparationWarning, stacklevel=2)
        if not fit.converged:
            self._warn_unconverged(
                fit.relative_gap, "Look for extreme values or nearly dependent columns in X, or lower C."
            )
        if not strength:
            self.coef_se_, self.intercept_se_ = standard_errors(data.X, costs, fit, intercept)
            self.coef_z_, self.intercept_z_ = self.coef_ / self.coef_se_, self.intercept_ / self.intercept_se_
        return self

    def verify(
        self, X: Any, y: Any, sample_weight: Any = None, *, tol: float = 1e-6, prove: bool = False
    ) -> Report:
        """The verdict on this fit as a point of `logistic(X, y, C, l1_ratio)`."""
        data = self._verification_data(X, y, sample_weight)
        problem = logistic(data.X, data.codes, self.C, self.l1_ratio, sample_weight=data.weights)
        if not self.fit_intercept:
            problem = type(problem)(
                problem.objective, [(problem.var_dict["b"] == 0).set_label("no_intercept")]
            )
        return verify_fit(problem, {"w": self.coef_.T, "b": self.intercept_}, tol=tol, prove=prove)


def _as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def _by_class(w: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return w.T.reshape(-1, len(w)), b.reshape(-1)


def _separation_message(fit: LogisticSolution) -> str:
    assert fit.separated is not None
    rows = np.count_nonzero(fit.separated.reshape(len(fit.separated), -1).any(axis=1))
    kind = (
        "completely separated"
        if fit.infimum == 0
        else f"partly separated ({rows:,} of {len(fit.codes):,} rows)"
    )
    return (
        f"The classes are {kind}, so the likelihood has no maximum: the objective falls towards "
        f"{fit.infimum:.6g} as the coefficients grow along direction_. coef_ is an arbitrary point far along "
        "it. Give a finite C for a fit that exists."
    )
