"""Newton steps from a Hessian that is held as a matrix: sampled, exact, or as a square root."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from convexlin.solvers.compiling import kernel
from convexlin.solvers.data.design import EPSILON
from convexlin.solvers.newton.objective import Array, DesignObjective, Model, Objective, Point
from convexlin.solvers.penalties.elastic_net import ElasticNet
from convexlin.solvers.penalties.penalty import Penalty
from convexlin.solvers.roots import resolved_directions, stacked_root

JITTER = 1e-13
FLOAT32_JITTER = 1e-8  # keeps the round-off of single precision from moving θ along dependent columns
SAMPLES_PER_COEFFICIENT = 20
SMALL_ENTRIES = 150_000
NEAR, MOST_USES = 3e-3, 3  # the decrement, as a share of the size, below which a Hessian serves so many steps


class Level(IntEnum):
    SAMPLED = 0
    EXACT = 1
    ROOT = 2  # by QR, which resolves twice the digits; beside kinks or bounds, only without jitter


class DirectSteps:
    is_direct = True
    foresight = 100  # a sampled step with this many times the tolerance may be the last

    def __init__(self, objective: Objective, penalty: Penalty) -> None:
        self.objective, self.penalty = objective, penalty
        self.exact = not objective.suits_estimates
        self.level = Level.EXACT if self.exact else Level.SAMPLED
        self.model: Model | None = None  # the last exact one, if it may serve again
        self.modelled: Any = None  # the rows whose curvatures made the last exact step
        width = objective.width
        # In tall data, a sample that costs half a pass over all the rows is repaid by faster steps.
        affordable = objective.n_rows * 5 * (width + 24) / (width**2 + 1000) / objective.outputs
        self._samples = max(SAMPLES_PER_COEFFICIENT * (width + 10.0), affordable)
        self._near_samples = 2 * self._samples
        self._hessian, self._uses = np.empty((0, 0)), 0
        self._last: Point | None = None
        self._decrements = [math.inf, math.inf]

    def resume(self, start: Point, model: Model | None) -> None:
        """Near the optimum: steps are exact from the first, which takes the model of an earlier problem."""
        self.level, self.exact, self.model = Level.EXACT, True, model and self.objective.resumed(model, start)
        self._uses, self._decrements = 1, [math.inf, math.inf]

    @property
    def nearly_exact(self) -> bool:
        """Whether the sample has grown so large that all rows are used."""
        n, K = self.objective.n_rows, self.objective.outputs
        # Each pair of outputs has its own sample, which only pays where there are many rows.
        pairs = max((K - 1) / 2, 1) if n * self.objective.size > SMALL_ENTRIES else 1
        return self._samples > 0.7 * n * pairs

    def sharpen(self) -> bool:
        """Change to a more accurate method, if there is one."""
        has_root = isinstance(self.penalty, ElasticNet) and self.penalty.is_smooth
        if self.level == (Level.ROOT if has_root or self.objective.is_last_resort else Level.EXACT):
            return False
        self.level, self.exact, self._last = Level(self.level + 1), True, None
        return True

    def step(self, point: Point, caution: float) -> tuple[Array, float] | None:
        """The step and its decrement, unless the model has no minimum or float32 has misled it."""
        objective, penalty = self.objective, self.penalty
        is_root = self.level is Level.ROOT
        jitter = FLOAT32_JITTER if point.is_float32 else 2 * EPSILON if is_root else JITTER
        if is_root and isinstance(penalty, ElasticNet) and penalty.is_smooth:
            assert isinstance(objective, DesignObjective)
            step: Array | None = penalty.determined(_root_step(objective, penalty, point, caution))
            self.modelled = point.rows
        else:
            hessian = (
                self._exact_hessian(point, caution) if self.exact else self._track(point, caution).copy()
            )
            step = penalty.step(hessian, point.gradient, point.theta, jitter, not self.exact)
        if step is None:
            return None
        self._decrements = [self._decrements[1], decrement := penalty.fall(point.theta, point.gradient, step)]
        if (
            point.is_float32
            and not penalty.takes_jitter
            and jitter * self._hessian.diagonal() @ step[0] ** 2 > 1e-4 * decrement
        ):
            self._last, self._decrements = None, [math.inf] * 2
            return None
        return step, decrement

    def _exact_hessian(self, point: Point, caution: float) -> Array:
        earlier, latest = self._decrements
        is_near = latest == math.inf or latest <= min(NEAR * point.size, 0.3 * earlier)
        if self.model and not caution and self._uses < MOST_USES and (is_near or self.objective.is_quadratic):
            self.modelled, self._uses = self.model.rows, self._uses + 1
            return self.model.hessian.copy()
        self.model, self.modelled, self._uses = None, point.rows, 1
        hessian = self.objective.hessian(point.rows, None, caution)
        if self.objective.reuses_hessian and not caution:
            self.model = Model(hessian.copy(), point.rows, self.objective.total(point.rows))
        return hessian

    def _track(self, point: Point, caution: float) -> Array:
        """Resample the Hessian while θ moves far or progress is slow; otherwise update it by BFGS."""
        last, self._last = self._last, point
        earlier, latest = self._decrements
        if last is not None and last.is_float32 and not point.is_float32 and latest < 1e-9 * point.size:
            self._decrements = [math.inf] * 2  # the gradient's change is mostly the change of precision
        elif last is None or caution or latest > min(0.02 * point.size, 0.2 * earlier):
            # Until θ is near, slow progress comes from the curvature's change and not from the sample's size.
            if latest < 1e-4 * point.size or latest > earlier:
                self._samples *= 3
            elif latest < 0.2 * point.size:
                self._samples = max(self._samples, self._near_samples)
            samples = None if self.nearly_exact else self._samples
            self._hessian = self.objective.hessian(point.rows, samples, caution)
            if latest < 1e-3 * point.size:
                self._decrements = [math.inf] * 2
        else:
            moved, turned = point.theta - last.theta, point.gradient - last.gradient
            _update_by_secant(self._hessian, moved.ravel(), turned.ravel())
        return self._hessian


def _root_step(objective: DesignObjective, penalty: ElasticNet, point: Point, caution: float) -> Array:
    design, K, gradient = objective.design, objective.outputs, point.gradient + penalty.l2 * point.theta
    blocks = map(objective.roots(point.rows, caution), design.slices(copies=K * K))
    root = np.vstack([stacked_root(blocks), np.diag(np.tile(np.sqrt(penalty.l2), K))])
    norms = np.linalg.norm(root, axis=0)
    norms[norms == 0] = 1.0
    weight = np.sqrt(objective.weights(point.rows, caution).sum(axis=1)).repeat(design.size)
    # A penalised coefficient is pinned by its penalty, however imprecise its column.
    precision = (
        np.tile(design.precision, K) * (np.linalg.norm(root[: -objective.size], axis=0) + weight) / norms
    )
    values, vectors, resolved = resolved_directions(root / norms, precision, design.n_rows)
    basis = vectors[resolved] / values[resolved, None] / norms
    step = -(basis @ gradient.ravel() @ basis).reshape(gradient.shape)
    return step if K == 1 else step - step.mean(axis=0)


def held_back(point: Point, step: Array, decrement: float) -> bool:
    """Whether `FLOAT32_JITTER` shows in a step. The losses are about as large as the Hessian's diagonal."""
    return FLOAT32_JITTER * point.size * float(np.einsum("kj,kj", step, step)) > 0.01 * decrement


@kernel
def _update_by_secant(hessian: np.ndarray, moved: np.ndarray, turned: np.ndarray) -> None:
    """BFGS, in place: make the Hessian take the last move to the gradient's change."""
    expected, actual, modelled = np.zeros(len(moved)), 0.0, 0.0
    for j in range(len(moved)):
        total = 0.0
        for k in range(len(moved)):
            total += hessian[j, k] * moved[k]
        expected[j], actual, modelled = total, actual + moved[j] * turned[j], modelled + moved[j] * total
    if actual > 1e-3 * modelled > 0:
        for j in range(len(moved)):
            gained, lost = turned[j] / actual, expected[j] / modelled
            for k in range(len(moved)):
                hessian[j, k] += gained * turned[k] - lost * expected[k]
