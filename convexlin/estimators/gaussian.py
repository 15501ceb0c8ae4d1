"""What the discriminant analyses share: priors, scatter and degrees of freedom."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin.estimators.base import SoftmaxProbabilities
from convexlin.inputs.arrays import as_vector
from convexlin.solvers.scatter import ClassScatter


class GaussianClassifier(SoftmaxProbabilities):
    priors: Any

    def _scatter(self, X: Any, y: Any, sample_weight: Any, per_class: bool = False) -> ClassScatter:
        """Check the arguments of `fit`, and set `priors_`."""
        data, design = self._training_design(X, y, sample_weight)
        K = len(data.classes)
        priors = None if self.priors is None else as_vector(self.priors, K, "priors")
        if priors is not None and (priors.min() < 0 or abs(priors.sum() - 1) > 1e-5):
            raise ValueError(f"priors must be probabilities that sum to 1, got {priors.tolist()}.")
        scatter = ClassScatter(design, data.codes, K, data.weights, per_class)
        priors = scatter.counts if priors is None else priors
        self.priors_ = priors / priors.sum()
        return scatter

    @property
    def _log_priors(self) -> np.ndarray:
        if self.priors is None:
            return np.log(self.priors_)
        # A prior of zero must lose to any evidence, yet leave differences of scores defined.
        return np.log(self.priors_, out=np.full(len(self.priors_), -1e300), where=self.priors_ > 0)


def degrees_of_freedom(scatter: ClassScatter) -> np.ndarray:
    """N_k − 1, where N_k sums the class's weights. Weights that average under 1 give up their average."""
    return scatter.counts - np.minimum(scatter.counts / scatter.rows, 1.0)
