"""Many small SVMs on one data set, as between pairs of classes, each in one compiled call.

Most such pairs are easy, with few support vectors. So kernel rows are computed only for a growing working set
of the worst violators, on which SMO runs. A pair that is not easy is left to the other solvers.
"""

from __future__ import annotations

import operator
from functools import reduce

import numpy as np

from convexlin.blas import serial_blas
from convexlin.inputs.kernels import Kernel
from convexlin.solvers.compiling import kernel as compiled
from convexlin.solvers.interior.system import backward, cholesky, forward
from convexlin.solvers.svm.gram import ProductGram, transform
from convexlin.solvers.svm.rows import sample_median
from convexlin.solvers.svm.smo import smo
from convexlin.solvers.svm.solution import EPS, SVMSolution, best_intercept, box, hinge_loss, relative_gap
from convexlin.solvers.threads import WORK_PER_RANGE, over_rows

MOST_ROWS, MOST_MEMBERS = 1000, 240  # of a pair, and of its working set
FEWEST_FEATURES = 20  # for the linear kernel; with fewer, the interior point is quicker
_ENTERING = 10  # rows of each sign in a round
_ROUGH = 0.02  # the violation from which Newton's method is tried
_STEPS = 400  # of SMO in a round, for each member


class EasyPairs:
    def __init__(self, X: np.ndarray, kernel: Kernel) -> None:
        self._centre, self._is_tame = None, True
        if kernel.name == "linear":
            self._centre = sample_median(X)
            self._left = self._right = np.ascontiguousarray(X - self._centre)
            self._degree = 1
        else:
            gram = ProductGram(kernel, X, X)
            self._left, self._right, self._degree = gram.left, gram.right, gram.degree
            self._is_tame = not gram.awkward.any()

    @staticmethod
    def suits(X: object, kernel: Kernel, classes: int) -> bool:
        if not isinstance(X, np.ndarray) or not 2 < classes >= 2 * len(X) / MOST_ROWS:
            return False
        return kernel.name in ("rbf", "poly") or (kernel.name == "linear" and X.shape[1] >= FEWEST_FEATURES)

    def solve(
        self, pairs: list[tuple[np.ndarray, np.ndarray]], costs: np.ndarray, tol: float
    ) -> dict[int, SVMSolution]:
        """The easy ones, by their place among the pairs' rows and signs."""

        def solve_range(start: int, stop: int) -> dict[int, SVMSolution]:
            found: dict[int, SVMSolution] = {}
            for k, (rows, y) in enumerate(pairs[start:stop], start):
                if k - start >= 2 * len(found) + 2:  # most are not easy
                    break
                if len(rows) <= MOST_ROWS and (solution := self._solve(rows, y, costs[rows], tol)):
                    found[k] = solution
            return found

        if not (self._is_tame and costs.all() and costs.max() < np.inf):
            return {}
        work = sum(len(rows) for rows, _ in pairs) * self._left.shape[1] * _ENTERING
        with serial_blas():
            return reduce(
                operator.or_, over_rows(solve_range, len(pairs), min(work, len(pairs) * WORK_PER_RANGE / 10))
            )

    def _solve(self, rows: np.ndarray, y: np.ndarray, costs: np.ndarray, tol: float) -> SVMSolution | None:
        guard = tol / 10  # on the margins: a free row that ends just short of 1 is charged at its cost
        beta, gradient, lower, upper = np.zeros(len(y)), (1 + guard) * y, *box(y, costs)
        rounding = _grow(self._left, self._right, self._degree, rows, lower, upper, guard, beta, gradient)
        alpha, scores = np.abs(beta), (1 + guard) * y - gradient
        b, leeway = best_intercept(y - gradient, y, costs, alpha)
        half_norm, w = 0.5 * float(beta @ scores), None
        primal, dual = half_norm + hinge_loss(y * (scores + b), costs), float(alpha.sum()) - half_norm
        if self._centre is not None:
            w = beta[support := beta != 0] @ self._left[rows[support]]
            b, rounding = (
                b - float(w @ self._centre),
                rounding + EPS * float(np.abs(w) @ np.abs(self._centre)),
            )
        is_solved = rounding < guard / 2 and relative_gap(primal, dual) <= tol
        history = np.array([[primal, dual]])
        return (
            SVMSolution(w, b, alpha, primal, dual, True, history, (b - leeway, b + leeway))
            if is_solved
            else None
        )


@compiled
def _grow(
    left: np.ndarray,
    right: np.ndarray,
    degree: int,
    rows: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tolerance: float,
    beta: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """In place, from β = 0. Returns the round-off in the gradient, or infinity if it gave up."""
    n, d, size, accuracy = len(rows), left.shape[1], 0, 1.0
    across, down, K = np.empty((n, d)), np.empty((2 * _ENTERING, d)), np.empty((MOST_MEMBERS, n))
    members, is_member = np.empty(MOST_MEMBERS, np.int64), np.zeros(n, np.bool_)
    for i in range(n):
        for j in range(d):
            across[i, j] = right[rows[i], j]
    for _ in range(MOST_MEMBERS):
        count, violation = _admit(lower, upper, beta, gradient, tolerance, is_member, members[size:])
        if violation <= tolerance:
            square = 0.0
            for t in range(size):
                square += (beta[members[t]] * K[t, members[t]]) ** 2
            return 4 * EPS * (1 + np.sqrt(square))
        if not count and accuracy <= tolerance:
            break
        for t in range(count):
            for j in range(d):
                down[t, j] = left[rows[members[size + t]], j]
        if count:
            np.dot(down[:count], across.T, K[size : size + count])
            transform(K[size : size + count].reshape(-1), degree)
        # While rows still enter in numbers, an exact solve is worth little.
        size, accuracy = size + count, max(violation / 30 if count > 2 else 0.0, tolerance / 2)
        block, own = np.empty((size, size)), np.empty((4, size))
        for t in range(size):
            i = members[t]
            own[0, t], own[1, t], own[2, t], own[3, t] = lower[i], upper[i], beta[i], gradient[i]
            for k in range(size):
                block[t, k] = K[t, members[k]]
        for goal in (max(accuracy, _ROUGH), max(accuracy, _ROUGH**2), accuracy):
            violation = smo(block, own[0], own[1], own[2], own[3], goal, _STEPS * size)
            if not accuracy < violation <= goal:
                break
            _newton(block, own[0], own[1], own[2], own[3])
        if violation > accuracy:
            break
        for t in range(size):
            move, beta[members[t]] = own[2, t] - beta[members[t]], own[2, t]
            for i in range(n if move != 0 else 0):
                gradient[i] -= move * K[t, i]
    return np.inf


@compiled
def _newton(
    K: np.ndarray, lower: np.ndarray, upper: np.ndarray, beta: np.ndarray, gradient: np.ndarray
) -> None:
    """A step on the free rows, as far as the box allows. The last of them keeps Σβ as it is."""
    free, count = np.empty(len(beta), np.int64), -1
    for i in range(len(beta)):
        if lower[i] < beta[i] < upper[i]:
            free[count := count + 1] = i
    if count < 1:
        return
    L, step, last, length = np.empty((count, count)), np.zeros(count + 1), free[count], 1.0
    for t in range(count):
        i = free[t]
        step[t] = gradient[i] - gradient[last]
        for k in range(t + 1):
            L[t, k] = K[i, free[k]] - K[i, last] - K[last, free[k]] + K[last, last]
    cholesky(L)
    forward(L, step, count)
    backward(L, step, count)
    for t in range(count):
        step[count] -= step[t]
    for t in range(count + 1):
        if step[t] != 0:
            length = min(length, ((upper if step[t] > 0 else lower)[free[t]] - beta[free[t]]) / step[t])
    for t in range(count + 1):
        i, move = free[t], length * step[t]
        beta[i] = min(max(beta[i] + move, lower[i]), upper[i])
        for k in range(len(beta)):
            gradient[k] -= move * K[i, k]


@compiled
def _admit(
    lower: np.ndarray,
    upper: np.ndarray,
    beta: np.ndarray,
    gradient: np.ndarray,
    tolerance: float,
    is_member: np.ndarray,
    places: np.ndarray,
) -> tuple[int, float]:
    """Write the worst violators of each sign into `places`. Gives their number, and the violation."""
    highest, lowest, total, free = -np.inf, np.inf, 0.0, 0
    for i in range(len(beta)):
        highest = max(highest, gradient[i]) if beta[i] < upper[i] else highest
        lowest = min(lowest, gradient[i]) if beta[i] > lower[i] else lowest
        if lower[i] < beta[i] < upper[i]:
            total, free = total + gradient[i], free + 1
    level, count, urgencies = total / free if free else (highest + lowest) / 2, 0, np.empty(_ENTERING)
    for sign in (1.0, -1.0):
        best, kept = places[count : count + _ENTERING], 0
        for i in range(len(beta) if len(best) else 0):
            urgency = sign * (gradient[i] - level)
            if urgency > tolerance / 4 and not is_member[i] and (upper[i] > 0) == (sign > 0):
                if kept == len(best) and urgency <= urgencies[kept - 1]:
                    continue
                kept = min(kept + 1, len(best))
                t = kept - 1
                while t and urgencies[t - 1] < urgency:
                    urgencies[t], best[t], t = urgencies[t - 1], best[t - 1], t - 1
                urgencies[t], best[t] = urgency, i
        for t in range(kept):
            is_member[best[t]] = True
        count += kept
    return count, highest - lowest
