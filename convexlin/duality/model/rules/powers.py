"""Powers, and functions built from squares."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexlin.duality.model.affine import Array, Data
from convexlin.duality.model.rules.base import TINY, Edge, Fading, Local, Recession, Rule
from convexlin.duality.model.rules.polyhedral import Flat, Kink

NEAR_ZERO = 1e-9  # where curvature vanishes or explodes at zero, it is read this far off


class Smooth(Rule):
    """An elementwise function whose Newton model is taken at the point."""

    smooth = True

    def curvature(self, a: Array, scale: Array) -> Array:
        raise NotImplementedError

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        return Local(self.gradient(a), self.curvature(a, scale), np.zeros_like(a))


class Steep(Rule):
    """An elementwise function of a ≥ 0 with an infinite slope at zero.

    Its Newton model is taken where the current tangent touches, because a solver's a = ±1e-12 says nothing
    of the slope.
    """

    def touching(self, g: Array) -> tuple[Array, Array]:
        """The point at which the slope is g, and the curvature there."""
        raise NotImplementedError

    def edges(self, width: int) -> list[Edge]:
        return [Edge.STEEP]

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        point, curvature = self.touching(g)
        return Local(g, curvature, a - point)

    def span(self, scale: Array) -> Array:
        return scale


@dataclass(frozen=True)
class AbsPower(Smooth):
    """|a|ᵖ for p > 1. cvxpy restricts most exponents to a ≥ 0."""

    p: float
    one_sided: bool = False

    name = "power"
    absorbs = True

    @property
    def degree(self) -> float:  # type: ignore[override]
        return self.p

    def value(self, a: Array) -> Array:
        return np.abs(self.clip(a[:, 0])) ** self.p

    def gradient(self, a: Array) -> Array:
        return self.clip(self.p * np.sign(a) * np.abs(a) ** (self.p - 1))

    def clip(self, g: Array) -> Array:
        return np.maximum(g, 0) if self.one_sided else g

    def conjugate(self, g: Array) -> Array:
        return (self.p - 1) * (np.abs(g[:, 0]) / self.p) ** (self.p / (self.p - 1))

    def curvature(self, a: Array, scale: Array) -> Array:
        return self.p * (self.p - 1) * np.maximum(np.abs(a), NEAR_ZERO * scale) ** (self.p - 2)

    def edges(self, width: int) -> list[Edge]:
        return [Edge.CLOSED if self.one_sided else Edge.NONE]

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        if self.one_sided:
            return cp.power(cp.pos(a[:, 0]), self.p)
        return cp.square(a[:, 0]) if self.p == 2 else cp.power(cp.abs(a[:, 0]), self.p)

    def recession(self) -> Recession:
        return Recession(Flat(), -1 if self.one_sided else 0)


SQUARE = AbsPower(2.0)


@dataclass(frozen=True)
class FallingPower(Steep):
    """aᵖ for p < 0, and −aᵖ for 0 < p < 1."""

    p: float

    name = "power"

    @property
    def degree(self) -> float:  # type: ignore[override]
        return self.p

    @property
    def sign(self) -> float:
        return 1.0 if self.p < 0 else -1.0

    def value(self, a: Array) -> Array:
        return self.sign * np.maximum(a[:, 0], 0) ** self.p

    def gradient(self, a: Array) -> Array:
        return -np.minimum(abs(self.p) * np.maximum(np.abs(a), TINY) ** (self.p - 1), 1e100)

    def clip(self, g: Array) -> Array:
        return np.minimum(g, 0)

    def conjugate(self, g: Array) -> Array:
        return self.sign * (self.p - 1) * np.abs(g[:, 0] / self.p) ** (self.p / (self.p - 1))

    def touching(self, g: Array) -> tuple[Array, Array]:
        point = np.abs(g / self.p) ** (1 / (self.p - 1))
        return point, (self.p - 1) * g / point

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        return self.sign * cp.power(a[:, 0], self.p)

    def recession(self) -> Recession:
        return Recession(Flat())

    def fading(self, a: Array) -> Fading:
        return Fading(self.value(a)[:, None] if self.p < 0 else np.full_like(a, np.inf), -np.ones_like(a))


@dataclass(frozen=True)
class Huber(Smooth):
    """a² up to |a| = 1, and 2|a| − 1 beyond."""

    lipschitz = 2.0

    def value(self, a: Array) -> Array:
        inner = np.clip(a, -1, 1)
        return (inner * (2 * a - inner))[:, 0]

    def gradient(self, a: Array) -> Array:
        return self.clip(2 * a)

    def clip(self, g: Array) -> Array:
        return np.clip(g, -2, 2)

    def conjugate(self, g: Array) -> Array:
        return g[:, 0] ** 2 / 4

    def curvature(self, a: Array, scale: Array) -> Array:
        return 2.0 * (np.abs(a) < 1)

    def mobility(self, a: Array, g: Array, scale: Array) -> Local:
        return Local(g, 2 - np.abs(g), a)

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        return cp.huber(a[:, 0])

    def recession(self) -> Recession:
        return Recession(Kink(-2.0, 2.0))


@dataclass(frozen=True, eq=False)
class Quadratic(Rule):
    """aᵀPa, for one row. The state is the point of tangency, so a singular P needs no inverse."""

    P: Data

    degree = 2.0
    smooth = True

    def value(self, a: Array) -> Array:
        return np.array([a[0] @ (self.P.matrix @ a[0])])

    def gradient(self, a: Array) -> Array:
        return a

    def conjugate(self, g: Array) -> Array:
        return self.value(g)

    def slope(self, g: Array) -> Array:
        return 2 * (self.P.matrix @ g[0])[None]

    def slope_size(self, g: Array) -> Array:
        return 2 * (self.P.magnitude @ np.abs(g[0]))[None]

    def cancelled(self, a: Array) -> Array | float:
        return self.slope_size(a) @ np.abs(a[0]) / 2

    def size(self, scale: Array) -> Array:
        return scale**2 @ self.P.matrix.diagonal()

    def model(self, a: Array, g: Array, scale: Array) -> Local:
        """The curvature 2P is not diagonal, so Newton's method adds it by itself."""
        return Local(a, np.zeros_like(a), np.zeros_like(a))

    def span(self, scale: Array) -> Array:
        return scale

    def expression(self, a: cp.Variable, span: Array, constraints: list[cp.Constraint]) -> cp.Expression:
        size, units = self.size(span)[0] or 1.0, sparse.diags_array(span[0])
        scaled = units @ self.P.matrix @ units / size
        return size * cp.quad_form(a[0], (scaled + scaled.T) / 2, assume_PSD=True) * np.ones(1)

    def recession(self) -> Recession:
        return Recession(Flat(), 0, self.P)
