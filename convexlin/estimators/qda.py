"""Quadratic and regularised discriminant analysis."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from scipy.linalg import LinAlgWarning

from convexlin.estimators.gaussian import GaussianClassifier, degrees_of_freedom
from convexlin.inputs.arrays import as_dense
from convexlin.inputs.options import as_fraction
from convexlin.solvers.scatter import Blend

BLOCK_ENTRIES = 1 << 17


class SingularCovarianceWarning(LinAlgWarning):
    """A class has no spread in some direction in which the data have."""


class QuadraticClassifier(GaussianClassifier):
    def _fit(self, X: Any, y: Any, sample_weight: Any, alpha: float, gamma: float) -> Self:
        scatter = self._scatter(X, y, sample_weight, per_class=True)
        freedom = degrees_of_freedom(scatter).tolist()
        pooled = (1 - alpha) / (sum(freedom) or 1.0)
        whitenings = scatter.whiten(
            [
                Blend(pooled * gamma, pooled * (1 - gamma), alpha / (own or 1.0), k)
                for k, own in enumerate(freedom)
            ]
        )
        self.means_ = scatter.design.center + scatter.deviations
        self.covariance_ = None if whitenings[0].matrix is None else np.array([w.matrix for w in whitenings])
        self._bases = [whitening.basis for whitening in whitenings]
        volumes = np.array([whitening.log_determinant for whitening in whitenings])
        self._offsets = self._log_priors - 0.5 * (volumes - volumes.min())
        if singular := [k for k, whitening in enumerate(whitenings) if whitening.flat.any()]:
            warnings.warn(
                f"The covariance of classes {self.classes_[singular].tolist()} is singular: each is only "
                "predicted in the span of its rows. Fit RDA with alpha and gamma below 1.",
                SingularCovarianceWarning,
                stacklevel=3,
            )
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's log-posterior up to a constant; for two classes, the log-odds of the second."""
        X = self._features(X)
        scores, step = np.empty((len(self.means_), X.shape[0])), max(BLOCK_ENTRIES // X.shape[1], 64)
        for start in range(0, X.shape[0], step):
            block = as_dense(X[start : start + step])
            for mean, basis, out in zip(self.means_, self._bases, scores, strict=True):
                white = (block - mean) @ basis.T
                out[start : start + step] = np.einsum("ij,ij->i", white, white)
        scores *= -0.5
        scores += self._offsets[:, None]
        return scores[1] - scores[0] if len(scores) == 2 else scores.T


class QDA(QuadraticClassifier):
    """Gaussian classes, each with its own covariance over N_k − 1."""

    def __init__(self, priors: Any = None) -> None:
        self.priors = priors

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, 1.0, 1.0)


class RDA(QuadraticClassifier):
    """Class k has the covariance α·Σ_k + (1 − α)·(γ·Σ + (1 − γ)·σ²I), with Σ pooled and σ² = tr Σ / d.

    α = 1 is QDA, and α = 0 with γ = 1 is LDA.
    """

    def __init__(self, alpha: float = 0.5, gamma: float = 1.0, priors: Any = None) -> None:
        self.alpha = alpha
        self.gamma = gamma
        self.priors = priors

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(
            X, y, sample_weight, as_fraction(self.alpha, "alpha"), as_fraction(self.gamma, "gamma")
        )
