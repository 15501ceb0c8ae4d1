"""Exponentials, logarithms and entropies, which are each other's conjugates."""

from __future__ import annotations

from typing import Any

import cvxpy as cp

from convexlin.display.algebra.patterns import uniform_value
from convexlin.duality.derive.adjoints import spread_back
from convexlin.duality.derive.linear.form import Form
from convexlin.duality.derive.linear.render import render
from convexlin.duality.derive.rules.piecewise import shares
from convexlin.duality.derive.rules.rule import Rule, entries
from convexlin.duality.derive.writer import Writer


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
    """w log(w/u) − w."""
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
    exponent = render(out.resolved(u) - w)
    growth = cp.exp(exponent if uniform_value(weight) == 1 else exponent / weight)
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


ENTROPY = Rule("the entropy", _entropy, trend=1)
RULES = {
    cp.exp: Rule("exp", _exp, slopes=(1,)),
    cp.log: Rule("log", _log, slopes=(-1,), trend=-1),
    cp.logistic: Rule("the logistic loss", _logistic, slopes=(1,)),
    cp.log_sum_exp: Rule("log-sum-exp", _log_sum_exp, slopes=(1,)),
    cp.entr: ENTROPY,
    cp.rel_entr: Rule("the relative entropy", _both_sides, slopes=(0, -1)),
}
