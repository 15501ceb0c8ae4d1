"""What the verifier needs to know of a convex function."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from convexlin.duality.program.affine import Array

TINY = 1e-300
TIE = 1e-6  # with no multiplier to go by, a point this near a kink or a boundary is taken to lie on it
MOVED = 1e-14  # a relative distance from a kink that rounding cannot explain


class Edge(IntEnum):
    """How an argument is bounded below by zero."""

    NONE = 0
    CLOSED = 1
    STEEP = 2  # the slope is infinite at zero, so an optimum stays away unless it is forced there


class LocalModel(NamedTuple):
    """A linear model of how a multiplier answers a move δ of the argument:

    new multiplier = state + stiffness ∘ (δ + offset − τ·gauge), with one free τ for each row.

    An infinite stiffness pins the bracket to zero, and leaves the multiplier free.
    """

    state: Array
    hessian: Array
    offset: Array
    null_direction: Array | None = None


class ConvexFunction:
    """A convex function f, applied to each row of an m × k argument `a`.

    A slope g in the domain of the conjugate gives the tangent f(a) ≥ ⟨g, a⟩ − f*(g), and every lower bound is
    a sum of such tangents. `scale` is always the natural size of each entry of `a`.
    """

    name = ""
    degree: float | None = None  # of positive homogeneity; None where the argument has the natural unit 1
    smooth = False  # the gradient at a point is the slope that stationarity is judged with
    curved = True  # not piecewise linear
    lipschitz = 0.0  # how much of its argument's rounding the value inherits; 0 where that has no bound
    absorbs = False  # any slope is allowed in any entry

    def value(self, a: Array) -> Array:
        raise NotImplementedError

    def gradient(self, a: Array) -> Array:
        """The state of a tangent that touches at `a`."""
        raise NotImplementedError

    def clip(self, g: Array) -> Array:
        """A nearby state in the domain of the conjugate."""
        return g

    def conjugate(self, g: Array) -> Array:
        return np.zeros(len(g))

    def slope(self, g: Array) -> Array:
        """The slope that a state stands for."""
        return g

    def slope_size(self, g: Array) -> Array:
        return np.abs(g)

    def cancelled(self, a: Array) -> Array | float:
        """The size of terms that cancel within the value, if any do."""
        return 0.0

    def edges(self, width: int) -> list[Edge]:
        return [Edge.NONE] * width

    def size(self, scale: Array) -> Array:
        """The natural size of the value."""
        return np.ones(len(scale)) if self.degree is None else scale.max(axis=1) ** self.degree

    def exponents(self, width: int, degree: float) -> Array:
        """How the value's size grows with that of each entry."""
        return np.full(width, degree / width)

    def guess(self, a: Array, g: Array | None, scale: Array) -> Array:
        """The state to start Newton's method from: it says which kinks the optimum is thought to lie on."""
        return self.gradient(a) if g is None else g

    def model(self, a: Array, g: Array, scale: Array) -> LocalModel:
        """Newton's model for making the tangent touch."""
        raise NotImplementedError

    def projection_metric(self, a: Array, g: Array, scale: Array) -> LocalModel:
        """Which changes of slope cost the bound least, and stay in the conjugate's domain."""
        return self.model(a, g, scale)

    def span(self, scale: Array) -> Array:
        """The unit in which a conic solver should see each entry."""
        if self.degree is None:
            return np.ones_like(scale)
        return np.broadcast_to(scale.max(axis=1, keepdims=True), scale.shape)

    def expression(self, a: cp.Variable, span: Array, constraints: list[cp.Constraint]) -> cp.Expression:
        """f(span ∘ a) for cvxpy, which may need more `constraints`."""
        unscaled = self.unscaled(a)
        return unscaled if self.degree is None else cp.multiply(span[:, 0] ** self.degree, unscaled)

    def unscaled(self, a: cp.Variable) -> cp.Expression:
        raise NotImplementedError

    def recession(self) -> Recession:
        return Recession(self)

    def decay(self, a: Array) -> Decay | None:
        """The parts of the value at `a` that shrink for ever, and never vanish, along some ray."""
        return None


class Recession(NamedTuple):
    """The slope at infinity, lim f(a + τd)/τ. It is finite only where d, or `pinned` @ d, is on `side`."""

    rule: ConvexFunction
    side: int | None = None  # 0 for d = 0, and −1 for d ≤ 0
    pinned: Any = None


class Decay(NamedTuple):
    """Entry j of row i fades along d if sign[i, j]·d[i, j] < d[i, lead[i]], or < 0 where there is no lead."""

    gain: Array  # how far the value falls as the entry fades; may be infinite
    sign: Array
    lead: Array | None = None


NEAR_ZERO = 1e-9  # where curvature vanishes or explodes at zero, it is read this far off


class Smooth(ConvexFunction):
    """An elementwise function whose Newton model is taken at the point."""

    smooth = True

    def curvature(self, a: Array, scale: Array) -> Array:
        raise NotImplementedError

    def model(self, a: Array, g: Array, scale: Array) -> LocalModel:
        return LocalModel(self.gradient(a), self.curvature(a, scale), np.zeros_like(a))


class Steep(ConvexFunction):
    """An elementwise function of a ≥ 0 with an infinite slope at zero.

    Its Newton model is taken where the current tangent touches, because a solver's a = ±1e-12 says nothing
    of the slope.
    """

    def touching(self, g: Array) -> tuple[Array, Array]:
        """The point at which the slope is g, and the curvature there."""
        raise NotImplementedError

    def edges(self, width: int) -> list[Edge]:
        return [Edge.STEEP]

    def model(self, a: Array, g: Array, scale: Array) -> LocalModel:
        point, curvature = self.touching(g)
        return LocalModel(g, curvature, a - point)

    def span(self, scale: Array) -> Array:
        return scale


class Perspective(ConvexFunction):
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

    def model(self, a: Array, g: Array, scale: Array) -> LocalModel:
        ratio, y = self.ratio(g[:, :-1]), np.abs(a[:, -1:])
        ray = np.hstack([ratio, np.ones_like(y)])
        hessian = np.hstack([self.inner_curvature(ratio) / y, np.full_like(y, np.inf)])
        return LocalModel(g, hessian, a - a[:, -1:] * ray, ray)


def denominator(a: Array) -> Array:
    """A y that rounding has pushed below zero counts by its size; the domain's own row reports it."""
    return np.abs(a[:, -1:])
