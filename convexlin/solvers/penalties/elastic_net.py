"""Σ ½·l2ⱼθⱼ² + l1ⱼ|θⱼ| between bounds, in the design's coordinates, and its conjugate."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from convexlin.solvers.compiling import kernel, ordered
from convexlin.solvers.data.design import EPSILON, Design
from convexlin.solvers.penalties.lasso_step import lasso_step
from convexlin.solvers.penalties.penalty import Array, Penalty
from convexlin.solvers.roots import dependent_directions

TINY = 1e-300


class ElasticNet(Penalty):
    """l1·‖w‖₁ + ½·l2·‖w‖², with w between the two rows of `bounds`. The intercept is free.

    With no penalty, `least_norm` keeps steps out of the design's null space.
    """

    def __init__(
        self, design: Design, l1: float, l2: float, bounds: Array | None = None, least_norm: bool = False
    ) -> None:
        self._design, self._strengths, self._bounds, self._least_norm = design, (l1, l2), bounds, least_norm
        self.has_l1, self.has_l2, self.has_bounds = l1 > 0, l2 > 0, bounds is not None
        self.is_smooth, d = not (self.has_l1 or self.has_bounds), design.n_features
        self.l1, self.l2 = np.zeros((2, design.size))
        # A constant column's coefficient changes nothing; any penalty keeps it at zero.
        factor = np.where(design.factor > 0, design.factor, 1.0)
        self.l1[:d], self.l2[:d] = l1 * factor, l2 * factor * factor
        self._floor = self.l2 + TINY
        # The coefficients before this one are penalised, and the others are free.
        self.count = d if self.has_l1 or self.has_l2 else 0
        if not self.is_smooth:
            self.limits = np.empty((2, design.size))
            self.limits[0], self.limits[1] = -np.inf, np.inf
            if bounds is not None:
                self.limits[:, :d] = bounds / factor

    def on(self, design: Design, columns: Array | None = None) -> "ElasticNet":
        bounds = None if self._bounds is None else self._bounds[:, columns]
        return ElasticNet(design, *self._strengths, bounds, self._least_norm)

    @cached_property
    def undetermined(self) -> Array:
        """Directions that neither the data nor the penalty see, along which round-off would move θ freely."""
        return np.zeros((0, len(self.l2))) if self.count else dependent_directions(self._design)

    def determined(self, step: Array) -> Array:
        if self._least_norm and not self.count and len(flat := self.undetermined):
            step -= step @ flat.T @ flat
        return step

    def value(self, theta: Array) -> float:
        return _value(self.l1, self.l2, theta)

    def fall(self, theta: Array, gradient: Array, step: Array) -> float:
        return _fall(self.l1, self.l2, theta, gradient, step)

    def slope(self, theta: Array) -> Array:
        if not self.has_l1:
            return self.l2 * theta
        return self.l1 * np.sign(theta) + self.l2 * theta if self.has_l2 else self.l1 * np.sign(theta)

    def clip(self, theta: Array) -> Array:
        return np.minimum(np.maximum(theta, self.limits[0]), self.limits[1]) if self.has_bounds else theta

    def along(self, theta: Array, step: Array, length: float) -> Array:
        moved = theta + (step if length == 1 else length * step)
        if length > 1 and self.has_l1:
            moved = np.where(moved * (theta + step) > 0, moved, 0.0)
        for limit in self.limits if self.has_bounds and length == 1 else ():
            moved = np.where(step == limit - theta, limit, moved)
        return self.clip(moved) if self.has_bounds else moved

    def step(self, hessian: Array, gradient: Array, theta: Array, jitter: float, is_rough: bool) -> Array:
        (K, size), gradient = gradient.shape, gradient + self.l2 * theta
        diagonal = hessian.ravel()[:: K * size + 1].reshape(K, size)
        diagonal *= 1 + jitter
        if not self.count:  # a column may be mere round-off in all the rows that still count
            diagonal += EPSILON * diagonal.max(axis=1, keepdims=True)
        diagonal += self._floor
        if not self.is_smooth:
            l1, limits = (own if K == 1 else np.tile(own, K) for own in (self.l1, self.limits))
            return lasso_step(hessian, gradient.ravel(), theta.ravel(), l1, limits).reshape(K, size)
        if K == 1:
            return self.determined(solve_positive(hessian, -gradient[0])[None])
        matrix, right, held = _hold_one_output(hessian, gradient, self.l2)
        moved, step = solve_positive(matrix, right).reshape(K - 1, size), np.zeros((K, size))
        step[:held], step[held + 1 :] = moved[:held], moved[held:]
        return self.determined(step - step.sum(axis=0) / K)

    def pressure(self, gradient: Array) -> Array:
        """|gradient| of the penalised coefficients, but zero where it pushes against a bound at zero."""
        own = gradient[:, : self.count]
        return np.abs(own) * (self._ahead(own) != 0) if self.has_bounds else np.abs(own)

    def conjugate(self, gradient: Array) -> tuple[float, float]:
        """The largest s ≤ 1 at which the conjugate at −s·gradient is finite, and its value there.

        The entries of free coefficients, which must be zero, are the caller's to check.
        """
        if not self.count:
            return 1.0, 0.0
        own, l1, l2, shrink = gradient[:, : self.count], self.l1[: self.count], self.l2[: self.count], 1.0
        size = np.abs(own)
        if not self.has_l2:
            shrink /= max(
                float(
                    (size / l1).max(
                        initial=0.0, where=np.isinf(self._ahead(own)) if self.has_bounds else True
                    )
                ),
                1.0,
            )
        if not self.has_bounds:
            excess = np.maximum(size - l1, 0.0) if self.has_l1 and self.has_l2 else size
            return shrink, 0.5 * float(np.vdot(excess / l2, excess)) if self.has_l2 else 0.0
        excess, ahead = np.maximum(shrink * size - l1, 0.0), np.abs(self._ahead(own))
        distance = excess / l2 if self.has_l2 else np.where((excess > 0) & (ahead < np.inf), ahead, 0.0)
        best = np.clip(-np.sign(own) * distance, *self.limits[:, : self.count])
        return shrink, -float(np.vdot(best, shrink * own + l1 * np.sign(best) + l2 * best / 2))

    def gap(self, theta: Array, gradient: Array) -> tuple[float, float]:
        """That s, and the slack in Fenchel's inequality at θ and −s·gradient."""
        shrink, conjugate = self.conjugate(gradient)
        pairing = float(np.vdot(theta[:, : self.count], gradient[:, : self.count]))
        return shrink, abs(self.value(theta) + conjugate + shrink * pairing)

    def _ahead(self, gradient: Array) -> Array:
        """The bound that each penalised coefficient falls towards."""
        return np.where(gradient > 0, self.limits[0, : self.count], self.limits[1, : self.count])


def solve_positive(matrix: Array, right: Array) -> Array:
    """Solve by Cholesky, raising the diagonal while round-off leaves the matrix indefinite."""
    for exponent in range(-15, 2, 2):
        _, solution, failed = lapack.dposv(matrix.T, right)
        if not failed:
            return solution
        diagonal = matrix.ravel()[:: len(matrix) + 1]
        diagonal += 10.0**exponent * (
            np.abs(diagonal) + 1e-3 * np.abs(diagonal).min(initial=np.inf, where=diagonal > 1e-200)
        )
    return right / np.maximum(np.abs(matrix.diagonal()), np.abs(right) + TINY)


@kernel
def _value(l1: Array, l2: Array, theta: Array) -> float:
    total = 0.0
    for k in range(len(theta)):
        for j in range(len(l1)):
            total += (l1[j] + 0.5 * l2[j] * abs(theta[k, j])) * abs(theta[k, j])
    return total


@ordered
def _fall(l1: Array, l2: Array, theta: Array, gradient: Array, step: Array) -> float:
    total = 0.0
    for k in range(len(theta)):
        for j in range(len(l1)):
            now, move = theta[k, j], step[k, j]
            total -= (gradient[k, j] + l2[j] * now) * move + l1[j] * (abs(now + move) - abs(now))
    return total


@kernel
def _hold_one_output(hessian: Array, gradient: Array, l2: Array) -> tuple[Array, Array, int]:
    """Newton's equations for the other outputs when one is held still, and which one that is.

    Adding one vector to every output changes no loss, and the penalty is least where the outputs sum
    to zero. So the step is charged the penalty of its centred form. Holding the output with the most
    curvature leaves the best conditioned equations.
    """
    K, size = gradient.shape
    held, most = 0, 0.0
    for k in range(K):
        curvature = hessian[(k + 1) * size - 1, (k + 1) * size - 1]
        if curvature > most:
            held, most = k, curvature
    matrix, right = np.empty(((K - 1) * size, (K - 1) * size)), np.empty((K - 1) * size)
    for j in range(K - 1):
        for a in range(size):
            moved = j + 1 if j >= held else j
            source, line = hessian[moved * size + a], matrix[j * size + a]
            right[j * size + a] = -gradient[moved, a]
            for t in range(len(line)):
                line[t] = source[t + size if t >= held * size else t]
            for k in range(K - 1):
                line[k * size + a] -= l2[a] / K
    return matrix, right, held
