"""Piecewise linear functions."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from convexlin.duality.model.affine import Array
from convexlin.duality.model.rules.base import MOVED, TIE, Local, Recession, Rule


def onto_simplex(g: Array) -> Array:
    g = np.maximum(g, 0)
    g = np.where(g.any(axis=1, keepdims=True), g, 1.0)
    return g / g.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Flat(Rule):
    """The zero function. It stands in for a term that a derived program has no use for."""

    degree = 1.0
    curved = False

    def value(self, a: Array) -> Array:
        return np.zeros(len(a))

    def gradient(self, a: Array) -> Array:
        return np.zeros_like(a)

    def clip(self, g: Array) -> Array:
        return np.zeros_like(g)

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        return Local(g, np.zeros_like(a), np.zeros_like(a))

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        return cp.Constant(np.zeros(a.shape[0]))


@dataclass(frozen=True)
class Kink(Rule):
    """max(low·a, high·a): pos and abs."""

    low: float
    high: float

    degree = 1.0
    curved = False

    @property
    def lipschitz(self) -> float:  # type: ignore[override]
        return max(-self.low, self.high)

    def value(self, a: Array) -> Array:
        return np.maximum(self.low * a, self.high * a)[:, 0]

    def gradient(self, a: Array) -> Array:
        return np.where(a > 0, self.high, np.where(a < 0, self.low, 0.0))

    def clip(self, g: Array) -> Array:
        return np.clip(g, self.low, self.high)

    def _room(self, g: Array) -> Array:
        return np.minimum(g - self.low, self.high - g) / (self.high - self.low)

    def guess(self, a: Array, g: Array | None, scale: Array) -> Array:
        if g is None:
            return np.where(np.abs(a) <= TIE * scale, (self.low + self.high) / 2, self.gradient(a))
        return np.where(np.abs(a) <= self._room(g) * scale, g, self.gradient(a))

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        crossed = np.where(g == self.high, -a, a) > MOVED * scale
        return Local(g, np.where((self._room(g) > 0) | crossed, np.inf, 0.0), a)

    def mobility(self, a: Array, g: Array, scale: Array) -> Local:
        return Local(g, self._room(g) * (self.high - self.low) / scale, a)

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        return cp.maximum(self.low * a, self.high * a)[:, 0]


@dataclass(frozen=True)
class Max(Rule):
    """The largest entry of each row."""

    degree = 1.0
    curved = False
    lipschitz = 1.0

    def value(self, a: Array) -> Array:
        return a.max(axis=1)

    def gradient(self, a: Array) -> Array:
        return onto_simplex(1.0 * (a == a.max(axis=1, keepdims=True)))

    def clip(self, g: Array) -> Array:
        return onto_simplex(g)

    def guess(self, a: Array, g: Array | None, scale: Array) -> Array:
        behind = (a.max(axis=1, keepdims=True) - a) / self.span(scale)
        return onto_simplex(1.0 * (behind <= TIE) if g is None else np.where(behind <= g, g + MOVED, 0.0))

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        level = np.where(g > 0, a, -np.inf).max(axis=1, keepdims=True)
        tied = (g > 0) | (a - level > MOVED * self.span(scale))
        tied &= tied.sum(axis=1, keepdims=True) > 1
        return Local(g, np.where(tied, np.inf, 0.0), a - level, np.ones_like(a))

    def mobility(self, a: Array, g: Array, scale: Array) -> Local:
        return Local(g, np.where(g < 1, g, 0.0) / self.span(scale), a, np.ones_like(a))

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        return cp.max(a, axis=1)


@dataclass(frozen=True, eq=False)
class Linear(Rule):
    """⟨slopes, a⟩ − drop: a tangent that a derived program puts in the place of a curved rule."""

    slopes: Array
    drop: Array

    degree = 1.0
    curved = False

    @property
    def lipschitz(self) -> float:  # type: ignore[override]
        return float(np.abs(self.slopes).max())

    def value(self, a: Array) -> Array:
        return (self.slopes * a).sum(axis=1) - self.drop

    def gradient(self, a: Array) -> Array:
        return self.slopes

    def clip(self, g: Array) -> Array:
        return self.slopes

    def conjugate(self, g: Array) -> Array:
        return self.drop

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        return Local(self.slopes, np.zeros_like(a), np.zeros_like(a))

    def size(self, scale: Array) -> Array:
        return (np.abs(self.slopes) * scale).sum(axis=1) + np.abs(self.drop)

    def expression(self, a: cp.Variable, span: Array, constraints: list[cp.Constraint]) -> cp.Expression:
        return cp.sum(cp.multiply(self.slopes * span, a), axis=1) - self.drop

    def recession(self) -> Recession:
        return Recession(Linear(self.slopes, np.zeros_like(self.drop)))
