"""Piecewise-linear atoms, whose conjugates are polyhedra."""

from __future__ import annotations

from typing import Any

import cvxpy as cp

from convexlin.duality.derive.adjoints import kept_shape, spread_back
from convexlin.duality.derive.linear.form import Form
from convexlin.duality.derive.rules.rule import Rule
from convexlin.duality.derive.writer import Writer


def within(out: Writer, u: Form, limit: Form) -> None:
    """|u| ≤ limit, entry by entry."""
    if out.textbook:
        out.require(cp.abs(out.even(u)) <= out.weight(limit))
    else:
        out.nonneg(limit - u)
        out.nonneg(limit + u)


def shares(out: Writer, atom: Any, w: Form, u: Form) -> None:
    """The entries that went into each result share out its weight."""
    results = tuple(length for length in w.shape if length != 1)
    out.zero(u.sum_to(kept_shape(atom)).reshape(results) - w.reshape(results))


def _absolute(out: Writer, atom: Any, w: Form, u: Form) -> None:
    within(out, u, w)


def _largest_of(out: Writer, atom: Any, w: Form, *multipliers: Form) -> None:
    """The arguments share the weight, and the constant ones take what the others leave."""
    for u in multipliers:
        out.nonneg(u)
    left = w - Form.sum(w.shape, multipliers)
    constants = [argument for argument in atom.args if argument.is_constant()]
    if not constants:
        out.zero(left)
        return
    out.nonneg(left)
    value = left.inner(constants[0] if len(constants) == 1 else type(atom)(*constants))
    out.add(value if isinstance(atom, cp.maximum) else -value)


def _largest_entry(out: Writer, atom: Any, w: Form, u: Form) -> None:
    out.nonneg(u)
    shares(out, atom, w, u)


def _sum_largest(out: Writer, atom: Any, w: Form, u: Form) -> None:
    out.nonneg(u)
    out.nonneg(spread_back(atom, w) - u)
    shares(out, atom, w * min(atom.k, u.size // w.size), u)


RULES = {
    cp.abs: Rule("abs", _absolute),
    cp.maximum: Rule("max", _largest_of, slopes=(1,)),
    cp.minimum: Rule("min", _largest_of, slopes=(-1,)),
    cp.max: Rule("max", _largest_entry, slopes=(1,)),
    cp.min: Rule("min", _largest_entry, slopes=(-1,)),
    cp.sum_largest: Rule("sum_largest", _sum_largest, slopes=(1,)),
}
