"""A linear SVM as a `SmallProblem` in x = (w, b), with s = target − margin and α as its multipliers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convexlin.solvers.compiling import kernel as compiled
from convexlin.solvers.interior.farkas import farkas_ray
from convexlin.solvers.interior.path import solve_small
from convexlin.solvers.interior.problem import Guess, Quality, SmallProblem, Solution
from convexlin.solvers.interior.system import NO_ROWS
from convexlin.solvers.svm.solution import History, dual_bound
from convexlin.solvers.threads import blas_for

_UNLIMITED = 1e20  # as the distance to go: the penalty rules out a ray


class Fit(NamedTuple):
    """A point before it is certified. If `infeasible`, then `alpha` is the Farkas ray."""

    w: np.ndarray
    b: float
    alpha: np.ndarray
    infeasible: bool = False
    scores: np.ndarray | None = None  # of w, where the method has them
    dual_w: np.ndarray | None = None  # and likewise Σαᵢyᵢxᵢ


def penalty(features: int, squares: np.ndarray) -> SmallProblem:
    """½‖w‖² with no rows yet, for data whose columns have these mean squares."""
    size, none = len(squares), np.zeros(0)
    P, zeros = np.zeros((size, size)), np.zeros(size)
    P.ravel()[: features * (size + 1) : size + 1] = 1.0
    units = (squares + (squares == 0)) ** -0.5
    return SmallProblem(P, zeros, zeros, np.zeros((0, size)), none, none, none, none, NO_ROWS, units, zeros)


def solve_dense(
    X: np.ndarray,
    y: np.ndarray,
    costs: np.ndarray,
    intercept: bool,
    start: tuple[np.ndarray, float, float] | None = None,
    history: History | None = None,
    targets: np.ndarray | float = 1.0,
) -> Fit:
    """Solve for positive costs. `start` is w, b and the barrier's weight to begin at."""
    n, d = X.shape
    A, (b, zeros), x = np.ones((n, d + intercept)), np.zeros((2, n)), np.zeros(d + intercept)
    A[:, :d], b[:] = X, targets
    A *= -y[:, None]
    if start is not None:
        x[:d], x[d:] = start[:2]
    P, *_, cones, units, q_sizes, _ = penalty(d, np.einsum("ij,ij->j", A, A) / n)
    problem = SmallProblem(P, P @ x, x, A, b, zeros, costs, zeros, cones, units, q_sizes)
    steps: History = []

    def observe(At: np.ndarray, x: np.ndarray, alpha: np.ndarray, s: np.ndarray) -> None:
        steps.append(_bounds(At, y, costs, d, x, alpha, s))

    guess = Guess(zeros, zeros, False, None, None if start is None else start[2])
    found = solve_hinges(problem, guess, None if history is None else observe)
    if found.quality == Quality.FAILED:
        return Fit(np.zeros(d), 0.0, 2 * found.y, infeasible=True)
    if history is not None:
        history += steps[-found.iterations :]
    return Fit(found.x[:d], float(found.x[d]) if intercept else 0.0, found.y)


def solve_hinges(problem: SmallProblem, guess: Guess, observe: Callable[..., None] | None = None) -> Solution:
    """`solve_small`, with each multiplier that is not free on its bound.

    It fails beyond the guess's radius, or with a Farkas ray as y.
    A finite cost that no multiplier reaches gives the hard margin; one that is reached suggests a ray.
    """

    def attempt(own: SmallProblem, barrier: float) -> Solution:
        with blas_for(len(own.q)):
            found = solve_small(
                own,
                Guess(
                    *guess[:2], guess.is_close and own is problem, _UNLIMITED, barrier, radius=guess.radius
                ),
                observe,
            )
        if found.quality == Quality.EXACT or (guess.radius < np.inf and own is problem):
            return found
        ends = np.where(found.y - own.low < own.high - found.y, own.low, own.high)
        is_held = ~found.free & (np.abs(found.y - ends) <= 1e-9 * np.abs(found.y).sum())
        y = np.clip(np.where(is_held, ends, found.y), own.low, own.high)
        return found._replace(y=y, quality=Quality.NEAR)

    A, costs = problem.A, problem.high - problem.low
    if (largest := float(costs.max())) < np.inf:
        return attempt(problem, guess.barrier or largest)
    hard, sizes = costs == np.inf, np.abs(A).max(axis=0)[problem.P.diagonal() > 0]
    cap = max(1e4 / max(min(sizes[sizes > 0], default=1.0), 1e-100) ** 2, 10 * costs[~hard].sum())
    problem, ray = problem._replace(q=0 * problem.q, centre=0 * problem.q), None
    for count in range(5):
        found = attempt(
            problem._replace(low=np.maximum(problem.low, -cap), high=np.minimum(problem.high, cap)), cap
        )
        excess = (A @ found.x + problem.b) * np.where(problem.high > 0, 1, -1)
        if excess[hard].max() < 1e-3 and np.abs(found.y[hard]).max() < cap:
            return found
        # One outlier in a column can hide a real gap there, which this stricter test would notice.
        ray = ray if count else farkas_ray(problem)
        if ray is not None and (np.abs(ray @ A) <= 1e-12 * (np.abs(ray) @ np.abs(A))).all():
            break
        cap *= 1e6
    return found if ray is None else found._replace(y=ray, quality=Quality.FAILED)


@compiled
def _bounds(
    At: np.ndarray, y: np.ndarray, costs: np.ndarray, d: int, x: np.ndarray, alpha: np.ndarray, s: np.ndarray
) -> tuple[float, float]:
    """The primal value of an iterate, and the dual value once its heavier class is scaled down to balance."""
    positive = negative = primal = square = 0.0
    for i in range(len(y)):
        positive += alpha[i] if y[i] > 0 else 0.0
        negative += alpha[i] if y[i] < 0 else 0.0
        primal += costs[i] * s[i] if s[i] > 0 else 0.0
    up = negative / positive if len(x) > d and positive > negative else 1.0
    down = positive / negative if len(x) > d and negative > positive else 1.0
    for j in range(d):
        dual_w = 0.0
        for i in range(len(y)):
            dual_w += At[j, i] * alpha[i] * (up if y[i] > 0 else down)
        primal, square = primal + x[j] ** 2 / 2, square + dual_w**2
    return primal, dual_bound(up * positive + down * negative, square)
