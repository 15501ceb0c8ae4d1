"""The linear SVM: choose methods by the shape of the data, and certify what they find."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from convexlin.blas import serial_blas
from convexlin.inputs.arrays import Matrix, as_dense, canonical_csr
from convexlin.inputs.kernels import Kernel
from convexlin.solvers.interior.band import band_size
from convexlin.solvers.svm.coordinate import coordinate_ascent
from convexlin.solvers.svm.dense import Fit, solve_dense
from convexlin.solvers.svm.kernel import solve_kernel_svm
from convexlin.solvers.svm.rescue import solve_in_row_space, solve_in_smaller_units
from convexlin.solvers.svm.rows import CopiedRows, Rows, StreamedRows
from convexlin.solvers.svm.smo import smo
from convexlin.solvers.svm.solution import (
    EPS,
    History,
    SVMSolution,
    balanced,
    best_intercept,
    box,
    hinge_loss,
    infeasible,
    relative_gap,
    spread,
)
from convexlin.solvers.svm.tall import solve_tall

_FEW_FEATURES = 100  # up to here a Newton step is cheap however few the rows are
_MANY_FEATURES = 300  # from here BLAS gains from its threads, and sparse data from coordinate ascent
_MOST_FEATURES = 4000  # for a Newton step
_SQUARISH, _SQUARISH_FEATURES = 7, 50  # with few rows a feature, the Gram matrix is often the quicker way
_NEARLY_SOLVED = 1e-3  # a violation from which the kernel solver finishes in a step or two
_DENSE_ENTRIES = 10**8
_GOOD_ENOUGH = 1e-8  # a smaller gap is not worth a slower method, nor a margin that round-off can break


def solve_linear_svm(
    X: Matrix,
    y: np.ndarray,
    costs: np.ndarray,
    *,
    intercept: bool = True,
    tol: float = 1e-8,
    start: SVMSolution | tuple[np.ndarray, float] | None = None,
    kept: dict[Any, Any] | None = None,
) -> SVMSolution:
    """min ½‖w‖² + Σ costᵢ·max(0, 1 − yᵢ(wᵀxᵢ + b)), for finite X, labels ±1 and costs in [0, ∞].

    `start` is the solution for the same rows at other costs, or its w and b. `kept` holds what else serves
    again for the same X and y.
    """
    X = canonical_csr(X) if sparse.issparse(X) else np.asarray(X, dtype=float)
    y, costs = _own(y), _own(costs)
    present = None if costs.all() else np.flatnonzero(costs)
    size = len(y)
    if present is not None:
        X, y, costs = X[present], y[present], costs[present]
    if len(y) == 0 or (intercept and y.min() == y.max()):  # the intercept alone gives every row its margin
        b = float(y[:1].sum())
        return SVMSolution(np.zeros(X.shape[1]), b, np.zeros(size), 0.0, 0.0, True, np.zeros((1, 2)), (b, b))
    guess = start
    if isinstance(guess, SVMSolution):
        guess = None if guess.w is None or guess.ray is not None else (guess.w, guess.b)
    solutions = []
    is_small = X.shape[0] <= 10_000 and X.shape[1] <= 40  # then no product wakes BLAS's threads
    with serial_blas() if min(X.shape) < _MANY_FEATURES and not is_small else nullcontext():
        for rows, fit, history in _attempts(
            X, y, costs, intercept, tol, guess, {} if kept is None or present is not None else kept
        ):
            solutions.append(certify(rows, y, costs, intercept, tol, fit, history))
            if solutions[-1].relative_gap <= max(tol, _GOOD_ENOUGH) or fit.infeasible:
                break
    best = min(solutions, key=lambda solution: (solution.ray is None, solution.relative_gap))
    return best if present is None else spread(best, present, size)


def _own(values: np.ndarray) -> np.ndarray:
    """In the one type that the kernels are compiled for."""
    values = np.ascontiguousarray(values, dtype=float)
    return values if values.flags.writeable else values.copy()


def _attempts(
    X: Matrix,
    y: np.ndarray,
    costs: np.ndarray,
    intercept: bool,
    tol: float,
    guess: tuple[np.ndarray, float] | None,
    kept: dict[Any, Any],
) -> Iterator[tuple[Rows, Fit, History]]:
    """The methods that suit the shape, the quickest first."""
    n, d = X.shape
    history: History = []
    accuracy = max(tol / 30, 1e-12)
    if sparse.issparse(X) and (shorter := min(n, d)) >= _MANY_FEATURES:
        rows = CopiedRows(X, intercept)
        budget = shorter**2 * min(n, 10 * shorter) / 30  # about what the methods below cost
        fit, near = coordinate_ascent(rows.X, y, costs, intercept, tol, budget)
        yield rows, fit, []
        if near and intercept:
            yield from _through_gram(rows, y, costs, tol, fit.alpha)
    if d <= _MOST_FEATURES and n > 4 * band_size(d):
        streamed = kept["rows"] = kept.get("rows") or StreamedRows(X, y, intercept)
        yield streamed, solve_tall(streamed, y, costs, guess, history, kept), history
        if n * d > _DENSE_ENTRIES // 10:
            return
    narrow = d <= min(max(n, _FEW_FEATURES), _MOST_FEATURES)
    rows = CopiedRows(as_dense(X) if narrow else X, intercept)
    if narrow:
        if intercept and d >= _SQUARISH_FEATURES and n <= min(_SQUARISH * d, _MOST_FEATURES):
            yield from _by_pairs(rows, y, costs, tol, accuracy)
        history = []
        warm = None if guess is None else (guess[0], guess[1] + guess[0] @ rows.centre, 0.1 * costs.max())
        yield rows, solve_dense(rows.X, y, costs, intercept, warm, history), history
    elif intercept:
        yield from _through_gram(rows, y, costs, tol, None)
    if n * d <= _DENSE_ENTRIES or not (intercept or sparse.issparse(X)):
        history = []
        yield rows, solve_in_row_space(as_dense(rows.X), y, costs, intercept, history), history
        if (rescued := solve_in_smaller_units(as_dense(rows.X), y, costs, intercept)) is not None:
            yield rows, rescued, []
    elif not intercept:
        yield rows, coordinate_ascent(rows.X, y, costs, intercept, tol, np.inf)[0], []


def _by_pairs(
    rows: CopiedRows, y: np.ndarray, costs: np.ndarray, tol: float, accuracy: float
) -> Iterator[tuple[Rows, Fit, History]]:
    """SMO on the whole Gram matrix, in bursts that cost a third of what the interior-point method does."""
    gram, beta, gradient = rows.X @ rows.X.T, np.zeros(len(y)), y.copy()
    burst = partial(smo, gram, *box(y, costs), beta, gradient, accuracy, rows.X.shape[1] ** 2 // 10)
    violation = burst()
    if accuracy < violation < 10 * _NEARLY_SOLVED:
        violation = burst()
    if violation <= accuracy:
        yield rows, Fit(rows.combine(beta), 0.0, np.abs(beta)), []
    elif violation < _NEARLY_SOLVED:
        dual = solve_kernel_svm(gram, y, costs, tol=tol / 2, start=np.abs(beta))
        if dual.ray is None:
            yield rows, Fit(rows.combine(y * dual.alpha), dual.b, dual.alpha), dual.history[:-1].tolist()


def _through_gram(
    rows: CopiedRows, y: np.ndarray, costs: np.ndarray, tol: float, alpha: np.ndarray | None
) -> Iterator[tuple[Rows, Fit, History]]:
    """The kernel solver's answer. Its rays hold only to the square root of round-off, so they are checked."""
    n, d = rows.X.shape
    dual = solve_kernel_svm(rows.X, y, costs, Kernel("linear"), tol=tol / 2, start=alpha)
    if dual.ray is None:
        yield rows, Fit(rows.combine(y * dual.alpha), dual.b, dual.alpha), dual.history[:-1].tolist()
    elif np.abs(rows.combine(y * dual.ray)).max() <= 1e-13 * abs(rows.X).max() or n * d > _DENSE_ENTRIES:
        yield rows, Fit(np.zeros(d), 0.0, dual.ray, infeasible=True), []


def certify(
    rows: Rows, y: np.ndarray, costs: np.ndarray, intercept: bool, tol: float, fit: Fit, history: History
) -> SVMSolution:
    w, alpha = fit.w, fit.alpha
    if fit.infeasible:
        return infeasible(alpha, len(w))
    scores = rows.scores(w) if fit.scores is None else fit.scores
    b = leeway = 0.0
    if intercept:
        b, leeway = best_intercept(scores, y, costs, alpha)
        alpha = balanced(alpha, y, costs)
    margins = y * (scores + b)
    # The guard covers the round-off of whoever recomputes the margins from the uncentred rows.
    size = 1 + abs(b) + float(np.abs(w) @ rows.typical + np.abs(scores).max())
    factor = _lift(margins, costs, alpha, min(16 * EPS * size, max(tol, _GOOD_ENOUGH) / 4))
    w, b = factor * w, factor * (b - float(w @ rows.centre))
    dual_w = fit.dual_w if alpha is fit.alpha and fit.dual_w is not None else rows.combine(alpha * y)
    primal = 0.5 * float(w @ w) + hinge_loss(factor * margins, costs)
    dual = float(alpha.sum() - 0.5 * (dual_w @ dual_w))
    converged = relative_gap(primal, dual) <= tol
    steps = np.array([*history, (primal, dual)])
    return SVMSolution(w, b, alpha, primal, dual, converged, steps, (b - leeway, b + leeway))


def _lift(margins: np.ndarray, costs: np.ndarray, alpha: np.ndarray, guard: float) -> float:
    """The factor on (w, b) that raises the margins of rows with no slack to 1 + guard, or 1 if it won't pay.

    A margin that round-off leaves just under 1 is charged at the row's cost, which can dwarf the objective.
    """
    short = (alpha < costs) & (margins < 1 + guard)
    if not short.any():
        return 1.0
    shortfall = 1 + guard - margins[short]
    worst = float(shortfall.max())
    pays = worst < 0.5 and costs[short] @ shortfall > 4 * worst * alpha.sum()
    return 1 / (1 - worst) if pays else 1.0
