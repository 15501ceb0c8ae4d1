"""Curved functions that are linear along rays. Each conjugate is zero on a convex set of slopes."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import special

from convexlin.duality.model.affine import Array
from convexlin.duality.model.rules.base import MOVED, TIE, TINY, Edge, Local, Rule
from convexlin.duality.model.rules.powers import NEAR_ZERO


def row_norms(a: Array, p: float) -> Array:
    top = np.maximum(np.abs(a).max(axis=1, keepdims=True), TINY)
    return top * np.linalg.norm(a / top, p, axis=1, keepdims=True)


def signed_power(a: Array, p: float) -> Array:
    return np.sign(a) * np.abs(a) ** p


@dataclass(frozen=True)
class Norm(Rule):
    """The p-norm, for 1 < p < ∞."""

    p: float

    degree = 1.0
    lipschitz = 1.0

    @property
    def q(self) -> float:
        return self.p / (self.p - 1)

    def value(self, a: Array) -> Array:
        return row_norms(a, self.p)[:, 0]

    def gradient(self, a: Array) -> Array:
        return signed_power(a / np.maximum(row_norms(a, self.p), TINY), self.p - 1)

    def clip(self, g: Array) -> Array:
        return g / np.maximum(row_norms(g, self.q), 1)

    def guess(self, a: Array, g: Array | None, scale: Array) -> Array:
        distance = row_norms(a / self.span(scale), self.p)
        if g is None:
            return np.where(distance <= TIE, 0.0, self.gradient(a))
        return np.where(distance <= np.maximum(1 - row_norms(g, self.q), NEAR_ZERO), g, self.gradient(a))

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        length, reach = row_norms(a, self.p), row_norms(g, self.q)
        backwards = (a * g).sum(axis=1, keepdims=True) < -MOVED * self.span(scale)[:, :1]
        at_apex = (reach < 1 - TIE) | backwards
        state = np.where(at_apex, g, g / np.maximum(reach, TINY))
        ray = np.where(at_apex, 0.0, signed_power(state, self.q - 1))
        stiffness = (self.p - 1) * np.maximum(np.abs(ray), NEAR_ZERO) ** (self.p - 2) / length
        return Local(state, np.where(at_apex, np.inf, stiffness), a - length * ray, ray)

    def mobility(self, a: Array, g: Array, scale: Array) -> Local:
        local = self.model(a, g, scale)
        return local._replace(stiffness=np.minimum(local.stiffness, 1 / (1e-3 * self.span(scale))))

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        if self.p == 2:
            return cp.norm(a, 2, axis=1)
        return cp.hstack([cp.pnorm(row, self.p) for row in a])


class Perspective(Rule):
    """y·h(x/y), with y in the last column. The slope in y follows from the slopes in x."""

    degree = 1.0

    def ratio(self, slopes: Array) -> Array:
        """The x/y at which h has these slopes."""
        raise NotImplementedError

    def inner_conjugate(self, slopes: Array) -> Array:
        raise NotImplementedError

    def inner_curvature(self, ratio: Array) -> Array:
        raise NotImplementedError

    def clip(self, g: Array) -> Array:
        return np.hstack([g[:, :-1], -self.inner_conjugate(g[:, :-1])])

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        ratio, y = self.ratio(g[:, :-1]), np.abs(a[:, -1:])
        ray = np.hstack([ratio, np.ones_like(y)])
        stiffness = np.hstack([self.inner_curvature(ratio) / y, np.full_like(y, np.inf)])
        return Local(g, stiffness, a - a[:, -1:] * ray, ray)


def _denominator(a: Array) -> Array:
    """A y that rounding has pushed below zero counts by its size; the domain's own row reports it."""
    return np.abs(a[:, -1:])


@dataclass(frozen=True)
class SquaresOverLinear(Perspective):
    """‖x‖²/y."""

    name = "quad_over_lin"

    def value(self, a: Array) -> Array:
        squares = (a[:, :-1] ** 2).sum(axis=1)
        return np.where(squares > 0, squares / _denominator(a)[:, 0], 0.0)

    def gradient(self, a: Array) -> Array:
        return self.clip(np.clip(2 * a / np.maximum(_denominator(a), TINY), -1e100, 1e100))

    def ratio(self, slopes: Array) -> Array:
        return slopes / 2

    def inner_conjugate(self, slopes: Array) -> Array:
        return (slopes**2).sum(axis=1, keepdims=True) / 4

    def inner_curvature(self, ratio: Array) -> Array:
        return np.full_like(ratio, 2.0)

    def edges(self, width: int) -> list[Edge]:
        return [Edge.NONE] * (width - 1) + [Edge.CLOSED]

    def size(self, scale: Array) -> Array:
        return scale[:, :-1].max(axis=1) ** 2 / scale[:, -1]

    def exponents(self, width: int, degree: float) -> Array:
        return np.append(super().exponents(width - 1, 2), -1)

    def span(self, scale: Array) -> Array:
        return np.hstack([super().span(scale[:, :-1]), scale[:, -1:]])

    def expression(self, a: cp.Variable, span: Array, constraints: list[cp.Constraint]) -> cp.Expression:
        value, x, y = cp.Variable((a.shape[0], 1)), a[:, :-1], a[:, -1:]
        constraints.append(cp.SOC((value + y)[:, 0], cp.hstack([value - y, 2 * x]), axis=1))
        return cp.multiply(self.size(span), value[:, 0])


@dataclass(frozen=True)
class RelativeEntropy(Perspective):
    """x log(x/y)."""

    name = "rel_entr"

    def value(self, a: Array) -> Array:
        return special.rel_entr(np.maximum(a[:, 0], 0), _denominator(a)[:, 0])

    def gradient(self, a: Array) -> Array:
        logs = np.log(np.maximum(np.abs(a), 1e-100))
        return self.clip(1 + logs - logs[:, 1:])

    def ratio(self, slopes: Array) -> Array:
        return np.exp(slopes - 1)

    inner_conjugate = ratio

    def inner_curvature(self, ratio: Array) -> Array:
        return 1 / ratio

    def edges(self, width: int) -> list[Edge]:
        return [Edge.STEEP, Edge.CLOSED]

    def size(self, scale: Array) -> Array:
        return scale[:, 0]

    def span(self, scale: Array) -> Array:
        return scale

    def expression(self, a: cp.Variable, span: Array, constraints: list[cp.Constraint]) -> cp.Expression:
        shift = cp.multiply(np.log(span[:, 0] / span[:, 1]), a[:, 0])
        return cp.multiply(span[:, 0], cp.rel_entr(a[:, 0], a[:, 1]) + shift)


@dataclass(frozen=True, eq=False)
class NegativeGeometricMean(Rule):
    """−Π aⱼ^wⱼ, where each row of `weights` is positive and sums to one."""

    weights: Array

    name = "geo_mean"
    degree = 1.0

    def _mean(self, a: Array) -> Array:
        return np.prod(a**self.weights, axis=1, keepdims=True)

    def value(self, a: Array) -> Array:
        return -self._mean(np.maximum(a, 0))[:, 0]

    def gradient(self, a: Array) -> Array:
        return self.clip(-self.weights / np.maximum(np.abs(a), 1e-100))

    def clip(self, g: Array) -> Array:
        prices = np.maximum(-g / self.weights, 1e-100)
        return -self.weights * prices / self._mean(prices)

    def edges(self, width: int) -> list[Edge]:
        return [Edge.STEEP] * width

    def size(self, scale: Array) -> Array:
        return self._mean(scale)[:, 0]

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        ray, length = -self.weights / g, np.abs((g * a).sum(axis=1, keepdims=True))
        return Local(g, self.weights / (length * ray**2), a - length * ray, ray)

    def span(self, scale: Array) -> Array:
        return scale

    def expression(self, a: cp.Variable, span: Array, constraints: list[cp.Constraint]) -> cp.Expression:
        mean = cp.Variable(a.shape[0])
        if a.shape[1] == 2:
            constraints.append(cp.PowCone3D(a[:, 0], a[:, 1], mean, self.weights[:, 0]))
        else:
            constraints.append(cp.PowConeND(a, mean, self.weights, axis=1))
        return -cp.multiply(self.size(span), mean)
