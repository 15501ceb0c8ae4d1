"""Exponentials, logarithms and entropies, which are each other's conjugates."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import special

from convexlin.display.algebra.patterns import uniform_value
from convexlin.duality.atoms.conic_writer import ConicWriter, column, ones, repeated, row_sums
from convexlin.duality.atoms.conjugate_rule import ConjugateRule, entries
from convexlin.duality.atoms.function import (
    TINY,
    ConvexFunction,
    Decay,
    Edge,
    LocalModel,
    Perspective,
    Recession,
    Smooth,
    Steep,
    denominator,
    fractions,
)
from convexlin.duality.atoms.piecewise import Flat, Kink, Max, onto_simplex, shares
from convexlin.duality.dualize.adjoints import spread_back
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.linear.render import is_fixed_positive, render
from convexlin.duality.dualize.writer import Writer
from convexlin.duality.program.affine import Affine, Array

EXPONENTIAL_TAIL = 1e-6  # below this, eᵃ is nearer to log(1 + eᵃ) than a solver can resolve the sum


def x_log_x(x: Array) -> Array:
    return x * np.log(np.maximum(x, TINY))


@dataclass(frozen=True)
class Exp(Smooth):
    decays = positive = True

    def value(self, a: Array) -> Array:
        return np.exp(a[:, 0])

    def gradient(self, a: Array) -> Array:
        return np.exp(a)

    def clip(self, g: Array) -> Array:
        return np.maximum(g, 0)

    def conjugate(self, g: Array) -> Array:
        return (x_log_x(g) - g)[:, 0]

    def cancelled(self, g: Array) -> Array | float:
        return g[:, 0]

    def steepness(self, a: Array, errors: Array) -> Array:
        return np.maximum(np.exp(a + errors), TINY)  # a value that underflows is not zero

    def room(self, g: Array) -> Array:
        return g

    def rational(self, a: Array) -> tuple[Fraction, Array] | None:
        return None if a[0] else (Fraction(1), fractions(1))

    def curvature(self, a: Array, scale: Array) -> Array:
        return np.exp(a)

    def projection_metric(self, a: Array, g: Array, scale: Array) -> LocalModel:
        return LocalModel(g, g, a)

    def conic_unit(self, span: Array, natural: Array) -> Array:
        return natural

    def epigraph(self, out: ConicWriter, a: Affine, t: Affine, span: Array, unit: Array) -> None:
        out.exponential(a - Affine.constant(np.log(unit)), ones(t.size), t)

    def recession(self) -> Recession:
        return Recession(Flat(), -1)

    def decay(self, a: Array) -> Decay:
        return Decay(np.exp(a), np.ones_like(a))


@dataclass(frozen=True)
class Softplus(Smooth):
    """log(1 + eᵃ)."""

    decays = positive = True

    def value(self, a: Array) -> Array:
        return (np.maximum(a, 0) + np.log1p(np.exp(-np.abs(a))))[:, 0]

    def gradient(self, a: Array) -> Array:
        return special.expit(a)

    def clip(self, g: Array) -> Array:
        return np.clip(g, 0, 1)

    def conjugate(self, g: Array) -> Array:
        return (x_log_x(g) + special.xlog1py(1 - g, -g))[:, 0]

    def room(self, g: Array) -> Array:
        return np.minimum(g, 1 - g)

    def curvature(self, a: Array, scale: Array) -> Array:
        return special.expit(a) * special.expit(-a)

    def projection_metric(self, a: Array, g: Array, scale: Array) -> LocalModel:
        return LocalModel(g, g * (1 - g), a)

    def conic_unit(self, span: Array, natural: Array) -> Array:
        return natural if natural.max() < EXPONENTIAL_TAIL else self.size(span)

    def epigraph(self, out: ConicWriter, a: Affine, t: Affine, span: Array, unit: Array) -> None:
        if unit.max() < EXPONENTIAL_TAIL:
            Exp().epigraph(out, a, t, span, unit)
            return
        share, one = out.columns(t.size), ones(t.size)
        out.exponential(a - t, one, share)
        out.exponential(-t, one, one - share)

    def recession(self) -> Recession:
        return Recession(Kink(0.0, 1.0))

    def decay(self, a: Array) -> Decay:
        return Decay(np.log1p(np.exp(-np.abs(a))), np.where(a > 0, -1.0, 1.0))


@dataclass(frozen=True)
class LogSumExp(ConvexFunction):
    smooth = decays = True

    def value(self, a: Array) -> Array:
        top = a.max(axis=1)
        return top + np.log(np.exp(a - top[:, None]).sum(axis=1))

    def gradient(self, a: Array) -> Array:
        return special.softmax(a, axis=1)

    def clip(self, g: Array) -> Array:
        return onto_simplex(g)

    def conjugate(self, g: Array) -> Array:
        return x_log_x(g).sum(axis=1)

    def cancelled(self, g: Array) -> Array | float:
        return 1.0  # the shares sum to one only up to rounding

    def cancelled_in_value(self, a: Array) -> Array | float:
        return np.maximum(-a.max(axis=1), 0.0)

    def steepness(self, a: Array, errors: Array) -> Array:
        return np.ones_like(a)

    def room(self, g: Array) -> Array:
        return np.minimum(g, 1 - g)

    def model(self, a: Array, g: Array, scale: Array) -> LocalModel:
        return self.projection_metric(a, self.gradient(a), scale)

    def projection_metric(self, a: Array, g: Array, scale: Array) -> LocalModel:
        return LocalModel(g, g, np.zeros_like(a), np.ones_like(a))

    def epigraph(self, out: ConicWriter, a: Affine, t: Affine, span: Array, unit: Array) -> None:
        shares, width = out.columns(a.size), span.shape[1]
        out.exponential(a - repeated(t, width), ones(a.size), shares)
        out.nonnegative(ones(t.size) - row_sums(shares, width))

    def recession(self) -> Recession:
        return Recession(Max())

    def decay(self, a: Array) -> Decay:
        return Decay(self.gradient(a), np.ones_like(a), a.argmax(axis=1))


@dataclass(frozen=True)
class NegativeLog(Steep):
    name = "log"
    degree = 0.0
    decays = sensitive_edge = steep_conjugate = True

    def value(self, a: Array) -> Array:
        return -np.log(np.maximum(a[:, 0], 0))

    def gradient(self, a: Array) -> Array:
        return -1 / np.maximum(np.abs(a), 1e-100)

    def clip(self, g: Array) -> Array:
        return np.minimum(g, 0)

    def conjugate(self, g: Array) -> Array:
        return -1 - np.log(np.abs(g[:, 0]))

    def cancelled(self, g: Array) -> Array | float:
        return 1.0

    def cancelled_in_value(self, a: Array) -> Array | float:
        return 1.0  # its zero is only the choice of a unit

    def room(self, g: Array) -> Array:
        return -g

    def rational(self, a: Array) -> tuple[Fraction, Array] | None:
        return (Fraction(0), fractions(-1)) if a[0] == 1 else None

    def touching(self, g: Array) -> tuple[Array, Array]:
        return -1 / g, g**2

    def epigraph(self, out: ConicWriter, a: Affine, t: Affine, span: Array, unit: Array) -> None:
        out.exponential(-t - Affine.constant(np.log(span[:, 0])), ones(t.size), a)

    def recession(self) -> Recession:
        return Recession(Flat())

    def decay(self, a: Array) -> Decay:
        return Decay(np.full_like(a, np.inf), -np.ones_like(a))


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

    def cancelled(self, g: Array) -> Array | float:
        return self.conjugate(g) * np.abs(g[:, 0])

    def steepness(self, a: Array, errors: Array) -> Array:
        return 1 + np.abs(np.log(np.maximum(np.abs(a) + errors, TINY)))

    def rational(self, a: Array) -> tuple[Fraction, Array] | None:
        return (Fraction(0), fractions(1)) if a[0] == 1 else None

    def touching(self, g: Array) -> tuple[Array, Array]:
        return np.exp(g - 1), np.exp(1 - g)

    def epigraph(self, out: ConicWriter, a: Affine, t: Affine, span: Array, unit: Array) -> None:
        out.exponential(a.scaled(np.log(span[:, 0])) - t, a, ones(t.size))

    def recession(self) -> Recession:
        return Recession(Flat(), 0)


@dataclass(frozen=True)
class RelativeEntropy(Perspective):
    """x log(x/y)."""

    name = "rel_entr"

    def value(self, a: Array) -> Array:
        return special.rel_entr(np.maximum(a[:, 0], 0), denominator(a)[:, 0])

    def gradient(self, a: Array) -> Array:
        logs = np.log(np.maximum(np.abs(a), 1e-100))
        return self.boundary(1 + logs - logs[:, 1:])

    def ratio(self, slopes: Array) -> Array:
        return np.exp(slopes - 1)

    inner_conjugate = ratio

    def inner_curvature(self, ratio: Array) -> Array:
        return 1 / ratio

    def edges(self, width: int) -> list[Edge]:
        return [Edge.STEEP, Edge.OPEN]

    def rational(self, a: Array) -> tuple[Fraction, Array] | None:
        return (Fraction(0), fractions(1, -1)) if a[0] == a[1] > 0 else None

    def size(self, scale: Array) -> Array:
        return scale[:, 0]

    def span(self, scale: Array) -> Array:
        return scale

    def epigraph(self, out: ConicWriter, a: Affine, t: Affine, span: Array, unit: Array) -> None:
        x, y = column(a, 2, 0), column(a, 2, 1)
        out.exponential(x.scaled(np.log(span[:, 0] / span[:, 1])) - t, x, y)


def _relative_entropy(out: Writer, u: Form, w: Form) -> cp.Expression:
    """u log(u/w), entry by entry."""
    out.domain(u)
    weight = out.weight(w)
    return (
        -cp.entr(out.expression(u)) if uniform_value(weight) == 1 else cp.rel_entr(out.expression(u), weight)
    )


def _exp(out: Writer, atom: Any, w: Form, u: Form) -> None:
    out.subtract(_relative_entropy(out, u, w))
    out.add(u.sum_to(()))


def _log(out: Writer, atom: Any, w: Form, u: Form) -> None:
    """w log(w/u) − w. Under a positive weight, the logarithm says u > 0 itself."""
    if not is_fixed_positive(w):
        out.domain(u)
    if uniform_value(out.weight(w)) == 1:
        out.subtract(cp.log(out.expression(u)), -1.0)
    else:
        out.subtract(cp.rel_entr(out.weight(w), out.expression(u)))
    out.add(w.sum_to(()))


def _logistic(out: Writer, atom: Any, w: Form, u: Form) -> None:
    out.subtract(_relative_entropy(out, u, w) + _relative_entropy(out, w - u, w))


def _log_sum_exp(out: Writer, atom: Any, w: Form, u: Form) -> None:
    out.subtract(_relative_entropy(out, u, spread_back(atom, w)))
    shares(out, atom, w, u)


def prior(atom: Any) -> cp.Expression:
    """The constant q in z log(z/q)."""
    return atom.args[1] if isinstance(atom, cp.rel_entr) else cp.Constant(1.0)


def minimiser(out: Writer, atom: Any, w: Form, u: Form) -> cp.Expression:
    """The z = q·exp(u/w − 1) at which w·z log(z/q) has slope u."""
    weight = out.weight(w)
    scale, rest = out.readable(out.resolved(u)).factored()
    growth = cp.exp(
        render(out.readable(out.resolved(u)) - w)
        if uniform_value(weight) == 1
        else scale.times(render(rest)) / weight - 1
    )
    return cp.multiply(prior(atom), growth) if isinstance(atom, cp.rel_entr) else growth


def _entropy(out: Writer, atom: Any, w: Form, u: Form) -> None:
    """w·q·exp(u/w − 1)."""
    if out.divides_by(w) and (out.textbook or prior(atom).is_nonneg()):
        z = minimiser(out, atom, w, u)
        out.subtract(cp.multiply(out.weight(w), z))
        out.slope(u, Form.of(z))
    else:
        t = out.names.auxiliary("t", u.shape)
        _exponential_bound(out, w, u, t)
        out.add(-Form.of(t).inner(prior(atom)))


def _exponential_bound(out: Writer, w: Form, u: Form, bound: cp.Expression) -> None:
    """w·exp(u/w − 1) ≤ bound."""
    out.require(
        cp.ExpCone(*(entries(side, u.shape) for side in (out.expression(u - w), out.weight(w), bound)))
    )


def _both_sides(out: Writer, atom: Any, w: Form, u: Form, v: Form) -> None:
    if out.textbook and out.divides_by(w):
        weight = out.weight(w)
        out.require(cp.multiply(weight, cp.exp(out.expression(u - w) / weight)) <= out.expression(v))
    else:
        _exponential_bound(out, w, u, out.expression(v))


ENTROPY = ConjugateRule("the entropy", _entropy, trend=1)
RULES = {
    cp.exp: ConjugateRule("exp", _exp, slopes=(1,)),
    cp.log: ConjugateRule("log", _log, slopes=(-1,), trend=-1),
    cp.logistic: ConjugateRule("the logistic loss", _logistic, slopes=(1,)),
    cp.log_sum_exp: ConjugateRule("log-sum-exp", _log_sum_exp, slopes=(1,)),
    cp.entr: ENTROPY,
    cp.rel_entr: ConjugateRule("the relative entropy", _both_sides, slopes=(0, -1)),
}
