"""Exponentials, logarithms and entropy."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import special

from convexlin.duality.model.affine import Array
from convexlin.duality.model.rules.base import TINY, Fading, Local, Recession, Rule
from convexlin.duality.model.rules.polyhedral import Flat, Kink, Max, onto_simplex
from convexlin.duality.model.rules.powers import Smooth, Steep


def x_log_x(x: Array) -> Array:
    return x * np.log(np.maximum(x, TINY))


@dataclass(frozen=True)
class Exp(Smooth):
    def value(self, a: Array) -> Array:
        return np.exp(a[:, 0])

    def gradient(self, a: Array) -> Array:
        return np.exp(a)

    def clip(self, g: Array) -> Array:
        return np.maximum(g, 0)

    def conjugate(self, g: Array) -> Array:
        return (x_log_x(g) - g)[:, 0]

    def curvature(self, a: Array, scale: Array) -> Array:
        return np.exp(a)

    def mobility(self, a: Array, g: Array, scale: Array) -> Local:
        return Local(g, g, a)

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        return cp.exp(a[:, 0])

    def recession(self) -> Recession:
        return Recession(Flat(), -1)

    def fading(self, a: Array) -> Fading:
        return Fading(np.exp(a), np.ones_like(a))


@dataclass(frozen=True)
class Softplus(Smooth):
    """log(1 + eᵃ)."""

    lipschitz = 1.0

    def value(self, a: Array) -> Array:
        return (np.maximum(a, 0) + np.log1p(np.exp(-np.abs(a))))[:, 0]

    def gradient(self, a: Array) -> Array:
        return special.expit(a)

    def clip(self, g: Array) -> Array:
        return np.clip(g, 0, 1)

    def conjugate(self, g: Array) -> Array:
        return (x_log_x(g) + special.xlog1py(1 - g, -g))[:, 0]

    def curvature(self, a: Array, scale: Array) -> Array:
        return special.expit(a) * special.expit(-a)

    def mobility(self, a: Array, g: Array, scale: Array) -> Local:
        return Local(g, g * (1 - g), a)

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        return cp.logistic(a[:, 0])

    def recession(self) -> Recession:
        return Recession(Kink(0.0, 1.0))

    def fading(self, a: Array) -> Fading:
        return Fading(np.log1p(np.exp(-np.abs(a))), np.where(a > 0, -1.0, 1.0))


@dataclass(frozen=True)
class LogSumExp(Rule):
    smooth = True
    lipschitz = 1.0

    def value(self, a: Array) -> Array:
        top = a.max(axis=1)
        return top + np.log(np.exp(a - top[:, None]).sum(axis=1))

    def gradient(self, a: Array) -> Array:
        return special.softmax(a, axis=1)

    def clip(self, g: Array) -> Array:
        return onto_simplex(g)

    def conjugate(self, g: Array) -> Array:
        return x_log_x(g).sum(axis=1)

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        return self.mobility(a, self.gradient(a), scale)

    def mobility(self, a: Array, g: Array, scale: Array) -> Local:
        return Local(g, g, np.zeros_like(a), np.ones_like(a))

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        return cp.log_sum_exp(a, axis=1)

    def recession(self) -> Recession:
        return Recession(Max())

    def fading(self, a: Array) -> Fading:
        return Fading(self.gradient(a), np.ones_like(a), a.argmax(axis=1))


@dataclass(frozen=True)
class NegativeLog(Steep):
    name = "log"
    degree = 0.0

    def value(self, a: Array) -> Array:
        return -np.log(np.maximum(a[:, 0], 0))

    def gradient(self, a: Array) -> Array:
        return -1 / np.maximum(np.abs(a), 1e-100)

    def clip(self, g: Array) -> Array:
        return np.minimum(g, 0)

    def conjugate(self, g: Array) -> Array:
        return -1 - np.log(np.abs(g[:, 0]))

    def touching(self, g: Array) -> tuple[Array, Array]:
        return -1 / g, g**2

    def expression(self, a: cp.Variable, span: Array, constraints: list[cp.Constraint]) -> cp.Expression:
        return -cp.log(a[:, 0]) - np.log(span[:, 0])

    def recession(self) -> Recession:
        return Recession(Flat())

    def fading(self, a: Array) -> Fading:
        return Fading(np.full_like(a, np.inf), -np.ones_like(a))


@dataclass(frozen=True)
class NegativeEntropy(Steep):
    """a log a."""

    name = "entr"
    degree = 1.0  # up to a logarithm, which is enough for choosing units
    absorbs = True

    def value(self, a: Array) -> Array:
        return x_log_x(np.maximum(a[:, 0], 0))

    def gradient(self, a: Array) -> Array:
        return 1 + np.log(np.maximum(np.abs(a), TINY))

    def conjugate(self, g: Array) -> Array:
        return np.exp(g[:, 0] - 1)

    def touching(self, g: Array) -> tuple[Array, Array]:
        return np.exp(g - 1), np.exp(1 - g)

    def expression(self, a: cp.Variable, span: Array, constraints: list[cp.Constraint]) -> cp.Expression:
        return cp.multiply(span[:, 0], cp.multiply(np.log(span[:, 0]), a[:, 0]) - cp.entr(a[:, 0]))

    def recession(self) -> Recession:
        return Recession(Flat(), 0)
