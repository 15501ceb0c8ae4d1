"""Newton steps from products with the Hessian, for problems too large to hold it."""

from collections.abc import Callable

import numpy as np

from convexlin.solvers.logistic.losses import TINY, Evaluation, Loss
from convexlin.solvers.logistic.penalty import Penalty
from convexlin.solvers.logistic.steps import FLOAT32_JITTER, DirectSteps, held_back

MAX_DIRECT_SIZE = 5_000
MAX_PRODUCTS = 3_000
FEWEST_PRODUCTS = 25  # that a factorisation must cost before they are tried
FEW_PRODUCTS = 3

Product = Callable[[np.ndarray], np.ndarray]


class IterativeSteps:
    """Conjugate gradients, or accelerated proximal gradients under an L1 penalty.

    Once a step takes more products than a factorisation would cost, the rest are factorised.
    """

    def __init__(self, loss: Loss, penalty: Penalty, budget: int) -> None:
        self.loss, self.penalty, self._budget = loss, penalty, budget
        self._direct: DirectSteps | None = None
        self._first_size: float | None = None
        self._strictness, self._products = 1.0, 0
        self._use_float32 = True  # products need few digits, even at a point that is exact

    @property
    def exact(self) -> bool:
        return self._direct is not None and self._direct.exact

    @property
    def nearly_exact(self) -> bool:
        return self._direct is not None and self._direct.nearly_exact

    def sharpen(self) -> bool:
        if self._direct is not None:
            return self._direct.sharpen()
        if self.loss.size <= MAX_DIRECT_SIZE:
            self._direct = DirectSteps(self.loss, self.penalty)
            return True
        self._strictness, self._use_float32 = self._strictness * 1e-2, False
        return self._strictness > 1e-7

    def step(self, point: Evaluation) -> np.ndarray:
        if self._direct is not None:
            return self._direct.step(point)
        loss, l2 = self.loss.in_float32 if self._use_float32 else self.loss, self.penalty.l2
        gradient = point.gradient + l2 * point.theta
        weights = loss.curvature(point.residuals) * loss.costs
        # The columns are standardised, so the weights' sum will do until steps take many products.
        many, self._products = self._products > FEW_PRODUCTS, 0
        diagonal = (loss.design.diagonal(weights) if many else weights.sum(axis=1, keepdims=True)) + l2 + TINY
        if loss.outputs > 1 and not self.penalty.has_l1:
            diagonal[:] = diagonal.mean(axis=0)  # alike for all classes, so that steps stay centred

        ridge = l2 + FLOAT32_JITTER * diagonal if loss is not self.loss else l2

        def product(v: np.ndarray) -> np.ndarray:
            self._products += 1
            scores = loss.design.dot(v)
            scores *= weights if loss.outputs == 1 else loss.costs
            image = loss.design.tdot(scores if loss.outputs == 1 else loss.response(point.residuals, scores))
            return loss.centred(image) + ridge * v

        if self.penalty.has_l1:
            step, finished = self._proximal(product, gradient, diagonal, point.theta)
        else:
            step, finished = self._conjugate(product, gradient, diagonal)
        self._use_float32 &= not held_back(point, step, self.penalty.fall(point.theta, point.gradient, step))
        if not finished and loss.size <= MAX_DIRECT_SIZE:
            self.sharpen()
        return step

    def _goal(self, size: float) -> float:
        """The squared residual to reach: loose at first, and tighter as Newton's method closes in."""
        self._first_size = self._first_size or size + TINY
        return size * self._strictness * min(0.05, max((size / self._first_size) ** 0.4, 1e-4))

    def _conjugate(
        self, product: Product, gradient: np.ndarray, diagonal: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        step, residual = np.zeros_like(gradient), -gradient
        direction = residual / diagonal
        size = _inner(residual, direction)
        goal = self._goal(size)
        for _ in range(self._budget):
            image = product(direction)
            curvature = _inner(direction, image)
            if not curvature > 0:
                return step, True
            step += size / curvature * direction
            residual -= size / curvature * image
            scaled = residual / diagonal
            size, previous = _inner(residual, scaled), size
            if size <= goal:
                return step, True
            direction = scaled + size / previous * direction
        return step, False

    def _proximal(
        self, product: Product, gradient: np.ndarray, diagonal: np.ndarray, theta: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        """FISTA in the diagonal's metric, with restarts; the step length adapts to the curvature it meets."""
        step = image = ahead = ahead_image = np.zeros_like(theta)
        lipschitz, run, goal = 1.0, 0, None
        for _ in range(self._budget):
            metric = lipschitz * diagonal
            target = theta + ahead - (gradient + ahead_image) / metric
            new = np.sign(target) * np.maximum(np.abs(target) - self.penalty.l1 / metric, 0.0) - theta
            move = new - ahead
            move_image, length = product(move), _inner(move, metric * move)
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


def choose_steps(loss: Loss, penalty: Penalty) -> DirectSteps | IterativeSteps:
    """Products while a factorisation would cost more than a step usually takes of them."""
    if loss.size <= 200 or not penalty.count:
        return DirectSteps(loss, penalty)
    if loss.size > MAX_DIRECT_SIZE:
        return IterativeSteps(loss, penalty, MAX_PRODUCTS)
    n, entries = loss.design.n_rows, loss.design.X.size  # for sparse data, the stored entries
    per_row = entries / n
    pairs = max(loss.outputs * (loss.outputs - 1) / 2, 1)
    rows = min(n * pairs, 100 * loss.size)
    factorisation = (
        rows * per_row**2 / 10 + pairs * (10 * n + 1e5) + loss.size**3 / (15 if penalty.has_l1 else 30)
    )
    budget = int(factorisation / (loss.outputs * (entries + 10 * n) + 1e5))
    return (
        DirectSteps(loss, penalty) if budget < FEWEST_PRODUCTS else IterativeSteps(loss, penalty, 2 * budget)
    )


def _inner(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.einsum("kj,kj", a, b))
