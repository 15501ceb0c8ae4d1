"""Newton steps from products with the Hessian, for problems too large to hold it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from convexlin import deadline
from convexlin.solvers.compiling import kernel
from convexlin.solvers.newton.objective import DesignObjective, Objective, Point
from convexlin.solvers.newton.steps import FLOAT32_JITTER, DirectSteps, held_back
from convexlin.solvers.penalties.elastic_net import TINY, ElasticNet
from convexlin.solvers.penalties.penalty import Penalty

MAX_DIRECT_SIZE = 5_000
MAX_PRODUCTS = 3_000
FEWEST_PRODUCTS = 25  # that a factorisation must cost before they are tried
FEW_PRODUCTS, NEWTON_STEPS = 3, 8

Product = Callable[[np.ndarray], np.ndarray]


class IterativeSteps:
    """Conjugate gradients, or accelerated proximal gradients beside kinks or bounds.

    Once a step takes more products than a factorisation would cost, the rest are factorised.
    """

    model = None
    foresight = 1e4  # its steps are so accurate that one with this many times the tolerance may be the last

    def __init__(self, objective: DesignObjective, penalty: ElasticNet, tol: float, budget: int) -> None:
        self.objective, self.penalty, self._tol, self._budget = objective, penalty, tol, budget
        self._direct: DirectSteps | None = None
        self._first_size: float | None = None
        self._strictness, self._products = 1.0, 0
        self._use_float32 = True  # products need few digits, even at a point that is exact

    @property
    def is_direct(self) -> bool:
        return self._direct is not None

    @property
    def exact(self) -> bool:
        return self.modelled is not None

    @property
    def nearly_exact(self) -> bool:
        return self._direct is not None and self._direct.nearly_exact

    @property
    def modelled(self) -> Any:
        return self._direct and self._direct.modelled

    def sharpen(self) -> bool:
        if self._direct is not None:
            return self._direct.sharpen()
        if self.objective.size <= MAX_DIRECT_SIZE:
            self._direct = DirectSteps(self.objective, self.penalty)
            return True
        self._strictness, self._use_float32 = self._strictness * 1e-2, False
        return self._strictness > 1e-7

    def step(self, point: Point, caution: float) -> tuple[np.ndarray, float] | None:
        if self._direct is not None:
            return self._direct.step(point, caution)
        objective, penalty = self.objective.in_float32 if self._use_float32 else self.objective, self.penalty
        gradient, weights = point.gradient + penalty.l2 * point.theta, objective.weights(point.rows, caution)
        # The columns are standardised, so the weights' sum will do until steps take many products.
        many, self._products = self._products > FEW_PRODUCTS, 0
        diagonal = objective.design.diagonal(weights) if many else weights.sum(axis=1, keepdims=True)
        diagonal = diagonal + penalty.l2 + TINY
        if objective.outputs > 1 and not penalty.has_l1:
            diagonal[:] = diagonal.mean(axis=0)  # alike for all outputs, so that steps stay centred
        ridge = penalty.l2 + FLOAT32_JITTER * diagonal.mean(axis=0) if objective.is_float32 else penalty.l2
        of_losses = objective.hessian_product(point.rows, weights, caution)

        def product(v: np.ndarray) -> np.ndarray:
            deadline.check()
            self._products += 1
            return of_losses(v)

        if penalty.is_smooth:
            # The gap is ½Σ residual²/l2, and there is no need to go far below the tolerance.
            weakest = (penalty.l2 / diagonal)[:, : penalty.count].min()
            enough = self._strictness * self._tol * point.size * weakest
            step, finished = self._conjugate(product, ridge, gradient, diagonal, enough)
        else:
            step, finished = self._proximal(product, ridge, gradient, diagonal, point.theta)
        decrement = penalty.fall(point.theta, point.gradient, step)
        self._use_float32 &= objective.is_float32 and not held_back(point, step, decrement)
        if not finished and objective.size <= MAX_DIRECT_SIZE:
            self.sharpen()
        return (step, decrement) if finished or self._direct or objective.is_last_resort else None

    def _goal(self, size: float) -> float:
        """The squared residual to reach: loose at first, and tighter as Newton's method closes in."""
        self._first_size = self._first_size or size + TINY
        return size * self._strictness * min(0.05, max((size / self._first_size) ** 0.4, 1e-4))

    def _conjugate(
        self, product: Product, ridge: np.ndarray, gradient: np.ndarray, diagonal: np.ndarray, enough: float
    ) -> tuple[np.ndarray, bool]:
        step, residual, inverse = np.zeros_like(gradient), -gradient, 1 / diagonal
        direction = residual * inverse
        size = _inner(residual, direction)
        goal = max(self._goal(size), min(enough, size / 4))
        for _ in range(self._budget):
            size = _conjugate_step(product(direction), ridge, inverse, size, step, residual, direction)
            if not size > goal:
                return step, True
        return step, False

    def _proximal(
        self,
        product: Product,
        ridge: np.ndarray,
        gradient: np.ndarray,
        diagonal: np.ndarray,
        theta: np.ndarray,
    ) -> tuple[np.ndarray, bool]:
        """FISTA in the diagonal's metric, with restarts; the step length adapts to the curvature it meets."""
        step = image = ahead = ahead_image = np.zeros_like(theta)
        lipschitz, run, goal = 1.0, 0, None
        for _ in range(self._budget):
            metric = lipschitz * diagonal
            target = theta + ahead - (gradient + ahead_image) / metric
            shrunk = np.sign(target) * np.maximum(np.abs(target) - self.penalty.l1 / metric, 0.0)
            new = self.penalty.clip(shrunk) - theta
            move = new - ahead
            move_image, length = product(move) + ridge * move, _inner(move, metric * move)
            if _inner(move, move_image) > length:
                lipschitz *= 2
                continue
            new_image = ahead_image + move_image
            goal = self._goal(lipschitz * length) if goal is None else goal
            if lipschitz * length <= goal:
                return new, True
            run = 0 if _inner(metric * move, new - step) < 0 else run + 1
            momentum = run / (run + 3)
            ahead, ahead_image = new + momentum * (new - step), new_image + momentum * (new_image - image)
            step, image, lipschitz = new, new_image, 0.95 * lipschitz
        return step, False


def choose_steps(objective: Objective, penalty: Penalty, tol: float) -> DirectSteps | IterativeSteps:
    """Products while a factorisation would cost more than a step usually takes of them."""
    if not (
        objective.size > 200
        and isinstance(objective, DesignObjective)
        and isinstance(penalty, ElasticNet)
        and penalty.count
    ):
        return DirectSteps(objective, penalty)
    if objective.size > MAX_DIRECT_SIZE:
        return IterativeSteps(objective, penalty, tol, MAX_PRODUCTS)
    n, entries = objective.design.n_rows, objective.design.X.size  # for sparse data, the stored entries
    per_row = entries / n
    pairs = max(objective.outputs * (objective.outputs - 1) / 2, 1)
    rows = min(n * pairs, 100 * objective.size)
    factorisation = (
        rows * per_row**2 / 10
        + pairs * (10 * n + 1e5)
        + objective.size**3 / (30 if penalty.is_smooth else 15)
    )
    factorisation /= NEWTON_STEPS if objective.is_quadratic else 1  # as it is made once
    budget = int(factorisation / (objective.outputs * (entries + 10 * n) + 1e5))
    return (
        DirectSteps(objective, penalty)
        if budget < FEWEST_PRODUCTS
        else IterativeSteps(objective, penalty, tol, 2 * budget)
    )


@kernel
def _conjugate_step(
    image: np.ndarray,
    ridge: np.ndarray,
    inverse: np.ndarray,
    size: float,
    step: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
) -> float:
    """One step of preconditioned conjugate gradients, in place. Gives the new size, or 0 if it is flat."""
    curvature, following = 0.0, 0.0
    for k in range(len(step)):
        for j in range(len(ridge)):
            image[k, j] += ridge[j] * direction[k, j]
            curvature += direction[k, j] * image[k, j]
    if not curvature > 0:
        return 0.0
    for k in range(len(step)):
        for j in range(len(ridge)):
            step[k, j] += size / curvature * direction[k, j]
            residual[k, j] -= size / curvature * image[k, j]
            following += residual[k, j] * residual[k, j] * inverse[k, j]
    for k in range(len(step)):
        for j in range(len(ridge)):
            direction[k, j] = residual[k, j] * inverse[k, j] + following / size * direction[k, j]
    return following


def _inner(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.einsum("kj,kj", a, b))
