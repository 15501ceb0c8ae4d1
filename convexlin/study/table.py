"""What each training point is to a fitted SVM, and whether α and b are unique."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from convexlin.estimators.svm import SVM, row_costs
from convexlin.estimators.svm_pairs import Pair
from convexlin.inputs.arrays import Matrix, as_dense
from convexlin.inputs.kernels import Kernel
from convexlin.solvers.svm.uniqueness import alpha_ranges
from convexlin.solvers.svm.working_set import gram_features
from convexlin.stored import Stored
from convexlin.study.printing.svm import points_html, points_text

ROLES = ("outside", "on", "inside", "misclassified")
MAX_MARGIN_ROWS = 5_000


@dataclass(frozen=True, eq=False, repr=False)
class SVMTable(Stored):
    """What `svm_table` returns. It prints as a table.

    Attributes
    ----------
    points : pandas.DataFrame
        For each row of X: `label`, `alpha`, `margin`, which is y·f(x), `slack`, and `role`, which is
        "outside", "on", "inside" or "misclassified". `alpha_min` and `alpha_max` bound α over all optimal
        solutions, and are NaN where the margin was too crowded to work them out.
    b : float
        The intercept.
    b_range : tuple of float
        The least and the greatest optimal intercept.
    b_unique : bool
        Whether those are the same.

    Examples
    --------
    >>> import convexlin as cl
    >>> corners, sides = [[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, 1, 0, 0]
    >>> table = cl.svm_table(cl.SVM(C=10).fit(corners, sides), corners, sides)
    >>> table.b_unique, table.alpha_unique
    (True, False)
    """

    points: pd.DataFrame
    b: float
    b_range: tuple[float, float]
    b_unique: bool

    @property
    def alpha_unique(self) -> bool | None:
        """None if it is not known."""
        widths = self.points["alpha_max"] - self.points["alpha_min"]
        return False if (widths > 0).any() else None if widths.isna().any() else True

    def __repr__(self) -> str:
        return points_text(self)

    def _repr_html_(self) -> str:
        return points_html(self)


def svm_table(model: SVM | Pipeline, X: Any, y: Any, sample_weight: Any = None) -> SVMTable:
    """What each training point is to a fitted two-class SVM, and whether α and b are unique.

    Parameters
    ----------
    model : SVM or sklearn.pipeline.Pipeline
        A fitted SVM, or a pipeline that ends in one.
    X, y, sample_weight : array-like
        Those of the fit.

    Returns
    -------
    SVMTable
        Each point's α, margin, slack and role.

    Raises
    ------
    ValueError
        If the model is not a fitted two-class SVM, or the data is not that of its fit.

    Examples
    --------
    >>> import convexlin as cl
    >>> X, y = [[0], [1], [3], [4]], ["no", "no", "yes", "yes"]
    >>> cl.svm_table(cl.SVM(C=10).fit(X, y), X, y).points["role"].tolist()
    ['outside', 'on', 'on', 'outside']
    """
    index = X.index if isinstance(X, pd.DataFrame) else None
    if isinstance(model, Pipeline):
        model, X = model[-1], model[:-1].transform(X) if len(model) > 1 else X
    if not isinstance(model, SVM):
        raise ValueError(f"model must be a fitted convexlin.SVM, got {type(model).__name__}.")
    data = model._verification_data(X, y, sample_weight)
    signs, solution = data.signs, model.solutions_[0]
    alpha, costs = solution.alpha, row_costs(model.C, model._row_weights(data))
    if len(alpha) != len(signs) or abs(alpha @ signs) > 1e-9 * alpha.sum() or (alpha > costs).any():
        raise ValueError("X, y and sample_weight must be those that the model was fitted on.")
    scores = model.decision_function(X)
    margins = signs * scores
    free = (alpha > 0) & (alpha < costs)
    # The free rows show how exactly the margin is met. At a tiny C the scores, too, are tiny.
    allowance = max(4 * np.abs(margins[free] - 1).max(initial=0), 1e-9 * min(np.ptp(scores), 1), 1e-15)
    on = np.abs(margins - 1) <= allowance
    roles = np.select(
        [on, margins > 1, (scores > 0) == (signs > 0)], ["on", "outside", "inside"], "misclassified"
    )
    ranges, rows = np.array([alpha, alpha]), np.flatnonzero(on & (costs > 0))
    if len(rows) > MAX_MARGIN_ROWS:
        ranges[:, rows] = np.nan
    elif len(rows):
        features = _features(data.X, model.kernel_, Pair(0, 1, rows, signs[rows]))
        ranges[:, rows] = alpha_ranges(features, signs[rows], costs[rows], alpha[rows])
    columns = {
        "label": np.asarray(y).ravel(),
        "alpha": alpha,
        "margin": margins,
        "slack": np.where(on, 0.0, np.maximum(1 - margins, 0)),
        "role": pd.Categorical(roles, ROLES),
        "alpha_min": ranges[0],
        "alpha_max": ranges[1],
    }
    lower, upper = solution.intercept_range
    points = pd.DataFrame(columns, index=index)
    return SVMTable(points, solution.b, (lower, upper), b_unique=bool(upper - lower <= max(allowance, 1e-12)))


def _features(X: Matrix, kernel: Kernel, pair: Pair) -> np.ndarray:
    X = pair.take(X, kernel)
    if kernel.name == "linear":
        return as_dense(X[:, np.flatnonzero(abs(X).sum(axis=0))])
    return gram_features(kernel.gram(X))
