"""The exact solution path of a two-class SVM in C."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from convexlin.blas import serial_blas
from convexlin.display.svm import path_html, path_text
from convexlin.estimators.svm import inseparable, row_costs
from convexlin.estimators.svm_pairs import Pair, class_pairs
from convexlin.inputs.kernels import Kernel, resolve_kernel, squared_norms
from convexlin.inputs.options import as_positive
from convexlin.inputs.training import TrainingData, training_data
from convexlin.solvers.svm.dense import Fit
from convexlin.solvers.svm.gram import Gram, HeldGram
from convexlin.solvers.svm.kernel import solve_kernel_svm
from convexlin.solvers.svm.linear import certify, solve_linear_svm
from convexlin.solvers.svm.path import INSIDE, ON, OUTSIDE, trace_path
from convexlin.solvers.svm.rows import CopiedRows
from convexlin.solvers.svm.solution import SVMSolution, spread

MAX_LINEAR_ROWS = 20_000
MAX_KERNEL_ROWS = 5_000
_SIDES = {OUTSIDE: "outside", ON: "on", INSIDE: "inside"}
_TOL = 1e-8


class PathEvent(NamedTuple):
    """As C passes this value, `row` goes from one of "inside", "on" and "outside" the margin to another."""

    C: float
    row: int
    before: str
    after: str

    @property
    def kind(self) -> str:
        return "enters" if self.after == "on" else "leaves" if self.before == "on" else "crosses"


class SVMPath:
    """Made by `svm_path`.

    `events` lists every change of side as C grows, and `breakpoints` their distinct values of C. The path is
    traced up to `end`, which is infinite when nothing changes after the last breakpoint.
    """

    def __init__(self, data: TrainingData, kernel: Kernel, C_max: float) -> None:
        self._data, self.kernel, self.classes = data, kernel, data.classes
        self._weights = np.ones(len(data.codes)) if data.weights is None else data.weights.copy()
        self._present = present = data.present
        self._y = data.signs[present]
        X = Pair(0, 1, present, self._y).take(data.X, kernel)
        if kernel.name == "linear":
            self._X, self._rows = X, CopiedRows(X, intercept=True)
            gram, diagonal = Gram(kernel, self._rows.X, self._rows.X), squared_norms(self._rows.X)
        else:
            self._X = kernel.gram(X)
            gram, diagonal = HeldGram(self._X), self._X.diagonal()
        with serial_blas():
            self._traced = trace_path(gram, diagonal, self._y, self._weights[present], C_max)
        self.end = self._traced.end
        self.events = tuple(
            PathEvent(C, int(present[row]), _SIDES[before], _SIDES[after])
            for C, row, before, after in self._traced.changes
        )
        self.breakpoints = np.unique([event.C for event in self.events])

    def alpha(self, Cs: Any) -> np.ndarray:
        """α with one row for each of `Cs`, for drawing: quicker than `at`, since it certifies nothing."""
        values = [as_positive(C, "Each of Cs", infinite=True) for C in np.atleast_1d(Cs).tolist()]
        alphas = np.zeros((len(values), len(self._weights)))
        for alpha, C in zip(alphas, values, strict=True):
            traced = self._traced.alpha(C)
            alpha[self._present] = self.at(C).alpha[self._present] if traced is None else traced
        return alphas

    def at(self, C: float) -> SVMSolution:
        """`w`, `b` and `alpha` at any C, with the `primal` and `dual` values that certify them.

        The point is read from the path. Past `end`, or if its duality gap is over 1e-8, it is solved for.
        """
        C = as_positive(C, "C", infinite=True)
        costs = row_costs(C, self._weights[self._present])
        if (alpha := self._traced.alpha(C)) is None:
            alpha = np.zeros(len(costs))
        if self.kernel.name == "linear":
            fit = Fit(self._rows.combine(self._y * alpha), 0.0, alpha)
            solution = certify(self._rows, self._y, costs, True, _TOL, fit, [])
            if not solution.converged:
                solution = solve_linear_svm(self._X, self._y, costs, tol=_TOL)
        else:
            solution = solve_kernel_svm(self._X, self._y, costs, tol=_TOL, start=alpha)
        solution = spread(solution, self._present, len(self._weights))
        if solution.ray is not None:
            raise inseparable(self._data, class_pairs(self._data)[0], solution.ray, self.kernel)
        if not solution.converged:
            warnings.warn(
                f"At C = {C:g} round-off leaves a relative duality gap of {solution.relative_gap:.1e}, so "
                "the point is not certified optimal. Standardise X, or lower C.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return solution

    def __repr__(self) -> str:
        return path_text(self)

    def _repr_html_(self) -> str:
        return path_html(self)


def svm_path(
    X: Any,
    y: Any,
    kernel: Any = "linear",
    *,
    sample_weight: Any = None,
    C_max: float = math.inf,
    **kernel_options: Any,
) -> SVMPath:
    """The solution of a two-class SVM for every C up to `C_max`, in which α is piecewise linear.

    `kernel` and its options, `gamma`, `degree` and `coef0`, are those of `SVM`.
    """
    data, C_max = training_data(X, y, sample_weight), as_positive(C_max, "C_max", infinite=True)
    kernel = resolve_kernel(kernel, data.X, data.weights, **kernel_options)
    limit = MAX_LINEAR_ROWS if kernel.name == "linear" else MAX_KERNEL_ROWS
    if len(data.signs) > limit:
        raise ValueError(
            f"X has {len(data.signs):,} rows, and the exact path with this kernel is limited to {limit:,}. "
            "Use convexlin.sweep to fit chosen values of C."
        )
    return SVMPath(data, kernel, C_max)
