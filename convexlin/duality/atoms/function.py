"""What the verifier needs to know of a convex function."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexlin.duality.atoms.conic_writer import ConicWriter
from convexlin.duality.program.affine import Affine, Array

TINY = 1e-300

# These only guide the search.
TIE = 1e-6  # with no multiplier to go by, a point this near a kink or a boundary is taken to lie on it
MOVED = 1e-14  # a relative distance from a kink that rounding cannot explain
NEAR_ZERO = 1e-9  # where curvature vanishes or explodes at zero, it is read this far off


class Edge(IntEnum):
    """How an argument is bounded below by zero."""

    NONE = 0
    CLOSED = 1
    OPEN = 2  # the function is not continuous at zero, so a Slater point keeps away from it
    STEEP = 3  # the slope is infinite at zero too, so an optimum stays away unless it is forced there


class LocalModel(NamedTuple):
    """A linear model of how a multiplier answers a move δ of the argument:

    new multiplier = state + hessian ∘ (δ + offset − τ·null_direction), with one free τ for each row.

    An infinite entry of the Hessian's diagonal pins the bracket to zero, and leaves the multiplier free.
    """

    state: Array
    hessian: Array
    offset: Array
    null_direction: Array | None = None


class Tangent(NamedTuple):
    """f(a) ≥ ⟨slopes, a⟩ − conjugate, in `Fraction`s.

    A curved f touches it where equations @ (a − contact) = 0, and for a `ray` on the contact's side of zero.
    """

    slopes: Array
    conjugate: Fraction
    contact: Array
    equations: Array | None = None
    ray: bool = False
    asymptote: bool = False  # f stays strictly above it


class Recession(NamedTuple):
    """The slope at infinity, lim f(a + τd)/τ. It is finite only where d, or `pinned` @ d, is on `side`."""

    rule: ConvexFunction
    side: int | None = None  # 0 for d = 0, and −1 for d ≤ 0
    pinned: Any = None


class Decay(NamedTuple):
    """Entry j of row i decays along d if sign[i, j]·d[i, j] < d[i, lead[i]], or < 0 without a lead."""

    gain: Array  # how far the value falls as the entry decays; may be infinite
    sign: Array
    lead: Array | None = None


class ConvexFunction:
    """A convex function f, applied to each row of an m × k argument `a`.

    A slope g in the domain of the conjugate gives the tangent f(a) ≥ ⟨g, a⟩ − f*(g), and every lower bound is
    a sum of such tangents. `scale` is always the natural size of each entry of `a`.
    """

    name = ""
    degree: float | None = None  # of positive homogeneity; None where the argument has the natural unit 1
    smooth = False  # the gradient at a point is the slope that stationarity is judged with
    curved = True  # not piecewise linear
    conic = False  # curved, and linear along rays: its slopes fill a curved set, on which f* is zero
    decays = False  # strictly convex, with a finite slope at infinity
    positive = False  # everywhere, with the infimum zero
    sensitive_edge = False  # a move of ε from the edge of its domain is worth far more than ε
    steep_conjugate = False  # and the same of f*
    absorbs = False  # any slope is allowed in any entry

    # What the checker relies on.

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

    def cancelled(self, g: Array) -> Array | float:
        """The size of terms that cancel within the conjugate, if any do."""
        return 0.0

    def cancelled_in_value(self, a: Array) -> Array | float:
        """The same within the value, for a function that does not vanish at zero and yet changes sign."""
        return 0.0

    def edges(self, width: int) -> list[Edge]:
        return [Edge.NONE] * width

    def recession(self) -> Recession:
        return Recession(self)

    def steepness(self, a: Array, errors: Array) -> Array:
        """The largest |∂f/∂aⱼ| within these errors of `a`; at the edge of the domain, a secant's."""
        slopes, edges = np.abs(self.slope(self.gradient(a))), np.array(self.edges(a.shape[1])) > Edge.CLOSED
        if edges.any() and (near := (edges & (a < 2 * errors) & (errors > 0)).any(axis=1)).any():
            spread = self.value(a + errors) - self.value(np.where(edges, np.maximum(a - errors, 0), a))
            slopes[near] = (np.abs(spread) / errors.sum(axis=1))[near, None]
        return slopes

    def room(self, g: Array) -> Array:
        """How far each slope can move within the domain of the conjugate."""
        return np.full_like(g, np.inf)

    def slope_span(self) -> sparse.csr_array | None:
        """Rows of unit sum that span the moves of a slope, if it cannot move every way."""
        return None

    def margin(self, g: Array) -> Array:
        """The share by which each row's weight can change while its multipliers, weight · g, stay fixed."""
        return np.ones(len(g))

    def size(self, scale: Array) -> Array:
        """The natural size of the value."""
        return np.ones(len(scale)) if self.degree is None else scale.max(axis=1) ** self.degree

    @property
    def vanishes(self) -> bool:
        """Whether the value is zero at zero, and grows with the size of the argument."""
        return (self.degree or 0) > 0

    @property
    def sensitive_slope(self) -> bool:
        """Whether a slope on the boundary of its domain, up to rounding, can give a false bound."""
        return self.conic or self.steep_conjugate

    def subset(self, rows: Sequence[int] | Array) -> ConvexFunction:
        """The function of these rows alone."""
        return self

    # The same for one row of `Fraction`s, where the result is rational. Faces are checked with these.

    def rational(self, a: Array) -> tuple[Fraction, Array] | None:
        """The value and a subgradient."""
        return None

    def has_slope(self, g: Array) -> bool:
        """For a function that is linear along rays: whether g is among its slopes, strictly so if curved."""
        return False

    def unique_slope(self, a: Array) -> Array | None:
        return None if (found := self.rational(a)) is None else found[1]

    def rational_bound(self, a: Array) -> Fraction | None:
        """The value, or a little more."""
        if (found := self.rational(a)) is not None:
            return found[0]
        value = self.value(a[None].astype(float))[0]
        return Fraction(value + 1e-12 * abs(value)) if np.isfinite(value) else None

    def tangent(self, contact: Array, slopes: Array) -> Tangent | None:
        """The tangent at `contact`; at a corner, the one with these slopes."""
        identity = np.eye(len(contact), dtype=int).astype(object) * Fraction(1)
        if not self.curved or (self.conic and not contact.any()):
            equations = identity if self.curved else None
            return Tangent(slopes, Fraction(0), contact, equations) if self.has_slope(slopes) else None
        if self.positive and not slopes.any():
            return Tangent(slopes, Fraction(0), contact, asymptote=True)
        if (found := self.rational(contact)) is None:
            return None
        value, slopes = found
        if not self.conic:
            return Tangent(slopes, slopes @ contact - value, contact, identity)
        lead = np.abs(contact).argmax()
        equations = np.delete(identity - np.outer(contact / contact[lead], identity[lead]), lead, axis=0)
        return Tangent(slopes, Fraction(0), contact, equations, ray=True)

    # What only guides the search.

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

    def inward(self, g: Array, margin: float) -> Array:
        """The state, at least that `margin` inside a curved domain."""
        return g

    def span(self, scale: Array) -> Array:
        """The unit in which a conic solver should see each entry."""
        if self.degree is None:
            return np.ones_like(scale)
        return np.broadcast_to(scale.max(axis=1, keepdims=True), scale.shape)

    def conic_unit(self, span: Array, natural: Array) -> Array:
        """The unit in which a conic solver should see the value, whose `natural` size is given."""
        return self.size(span)

    def epigraph(self, out: ConicWriter, a: Affine, t: Affine, span: Array, unit: Array) -> None:
        """Write f(span ∘ a) ≤ unit·t as cones."""
        raise NotImplementedError

    def decay(self, a: Array) -> Decay:
        """If it `decays`: the parts of the value at `a` that tend to their infimum along some ray."""
        raise NotImplementedError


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
    """y·h(x/y), with y in the last column. Its slopes are those with g_y ≤ −h*(g_x)."""

    degree = 1.0
    conic = True
    sensitive_edge = True

    def ratio(self, slopes: Array) -> Array:
        """The x/y at which h has these slopes."""
        raise NotImplementedError

    def inner_conjugate(self, slopes: Array) -> Array:
        raise NotImplementedError

    def inner_curvature(self, ratio: Array) -> Array:
        raise NotImplementedError

    def boundary(self, g: Array) -> Array:
        return np.hstack([g[:, :-1], -self.inner_conjugate(g[:, :-1])])

    def clip(self, g: Array) -> Array:
        return np.minimum(g, self.boundary(g))

    def inward(self, g: Array, margin: float) -> Array:
        g_x = g[:, :-1]
        reach = self.inner_conjugate(g_x) * (1 + margin * (1 + self._log_slope(g_x)))
        return np.hstack([g_x, np.minimum(g[:, -1:], -reach)])

    def _log_slope(self, g_x: Array) -> Array:
        """How many times a relative change of g_x is magnified in h*."""
        return np.abs(g_x * self.ratio(g_x)).sum(axis=1, keepdims=True) / (self.inner_conjugate(g_x) + TINY)

    def margin(self, g: Array) -> Array:
        slack = 1 - self.inner_conjugate(g[:, :-1]) / np.maximum(-g[:, -1:], TINY)
        return (slack / (1 + self._log_slope(g[:, :-1])))[:, 0]

    def room(self, g: Array) -> Array:
        slack = -g[:, -1:] - self.inner_conjugate(g[:, :-1])
        # The slope of h* is the ratio, and where that vanishes its curvature takes over.
        rate = np.abs(self.ratio(g[:, :-1])) + np.sqrt(np.abs(slack)) + TINY
        return np.hstack([slack / rate, slack]) / 2

    def model(self, a: Array, g: Array, scale: Array) -> LocalModel:
        ratio, y = self.ratio(g[:, :-1]), np.abs(a[:, -1:])
        ray = np.hstack([ratio, np.ones_like(y)])
        hessian = np.hstack([self.inner_curvature(ratio) / y, np.full_like(y, np.inf)])
        return LocalModel(self.boundary(g), hessian, a - a[:, -1:] * ray, ray)


def denominator(a: Array) -> Array:
    """A y that rounding has pushed below zero counts by its size; the domain's own row reports it."""
    return np.abs(a[:, -1:])


def fractions(*values: Fraction | float) -> Array:
    return np.array([Fraction(value) for value in values], dtype=object)


def rational_power(base: Fraction, exponent: float | Fraction) -> Fraction | None:
    """For a base that is not negative, and an exponent that is the double nearest to a small fraction."""
    power = Fraction(exponent).limit_denominator(1024)
    if float(power) != float(exponent) or (not base and power <= 0) or abs(power) > 1024:
        return None
    roots = [_integer_root(part, power.denominator) for part in (base.numerator, base.denominator)]
    root = Fraction(*roots)
    return root**power.numerator if root**power.denominator == base else None


def _integer_root(number: int, degree: int) -> int:
    """The floor of the root, by Newton's method from above."""
    root = 1 << -(-number.bit_length() // degree) if number else 0
    while root and (better := ((degree - 1) * root + number // root ** (degree - 1)) // degree) < root:
        root = better
    return root
