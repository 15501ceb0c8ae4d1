"""The exact solution path of a two-class SVM in C."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from convexlin.blas import serial_blas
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
from convexlin.stored import Stored
from convexlin.study.printing.svm import path_html, path_text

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


class SVMPath(Stored):
    """What `svm_path` returns. It prints its first events.

    Attributes
    ----------
    events : tuple
        Each change of side as C grows: `C`, `row`, `kind`, and `before` and `after`, which are "inside", "on"
        or "outside" the margin.
    breakpoints : ndarray
        Their distinct values of C, rising.
    end : float
        The last C that was traced; infinite when nothing changes after the last breakpoint.

    Examples
    --------
    >>> import convexlin as cl
    >>> path = cl.svm_path([[0], [1], [2], [5]], [0, 0, 1, 1])
    >>> path.events[0].row, path.events[0].after, path.at(1.0).w.round(6).tolist()
    (0, 'on', [1.0])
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

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_rows"}

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.kernel.name == "linear":
            self._rows = CopiedRows(self._X, intercept=True)

    def alpha(self, Cs: Any) -> np.ndarray:
        """α for drawing: quicker than `at`, since it certifies nothing.

        Parameters
        ----------
        Cs : sequence of float
            Positive values of C.

        Returns
        -------
        ndarray of shape (len(Cs), n)
            A row for each.
        """
        values = [as_positive(C, "Each of Cs", infinite=True) for C in np.atleast_1d(Cs).tolist()]
        alphas = np.zeros((len(values), len(self._weights)))
        for alpha, C in zip(alphas, values, strict=True):
            traced = self._traced.alpha(C)
            alpha[self._present] = self.at(C).alpha[self._present] if traced is None else traced
        return alphas

    def at(self, C: float) -> SVMSolution:
        """The solution at one C, from the path. Past `end`, or if its gap is over 1e-8, it is solved for.

        Parameters
        ----------
        C : float
            Positive, or `np.inf` for the hard margin.

        Returns
        -------
        object
            `w` (None with a kernel), `b`, `alpha`, and the `primal` and `dual` values that certify them.

        Raises
        ------
        InseparableError
            If C is infinite and the classes overlap.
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
    """The solution of a two-class SVM for every C, in which α is piecewise linear.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n, d)
        The features.
    y : array-like of shape (n,)
        Two classes, of which the second in sorted order counts as +1.
    kernel : str or callable, default "linear"
        Or "poly", "rbf", "sigmoid", "precomputed" (X is the Gram matrix), or a function of two matrices.
    sample_weight : array-like of shape (n,), optional
        How many times each row counts.
    C_max : float, default inf
        Where to stop.
    **kernel_options
        `gamma`, `degree` and `coef0`, as for `SVM`.

    Returns
    -------
    SVMPath
        The breakpoints, and the solution at any C.

    Raises
    ------
    ValueError
        If the data is not valid, has not two classes, or has over 20,000 rows (5,000 with a kernel).

    Examples
    --------
    >>> import convexlin as cl
    >>> cl.svm_path([[0], [1], [2], [5]], [0, 0, 1, 1]).breakpoints.round(4).tolist()
    [0.0667, 0.4, 2.0]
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
