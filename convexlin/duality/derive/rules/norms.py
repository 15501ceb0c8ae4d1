"""Norms and means, whose conjugates bound the dual norm by the weight."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.duality.derive.adjoints import spread_back
from convexlin.duality.derive.linear.form import Form
from convexlin.duality.derive.rules.piecewise import within
from convexlin.duality.derive.rules.rule import Rule
from convexlin.duality.derive.writer import Writer


def _one_norm(out: Writer, atom: Any, w: Form, u: Form) -> None:
    if out.textbook and atom.size == 1:
        out.require(cp.norm_inf(out.even(u)) <= out.weight(w))
    else:
        within(out, u, spread_back(atom, w))


def _infinity_norm(out: Writer, atom: Any, w: Form, u: Form) -> None:
    out.require(cp.norm1(out.even(u), axis=atom.axis, keepdims=atom.keepdims) <= out.weight(w))


def _p_norm(out: Writer, atom: Any, w: Form, u: Form) -> None:
    q = float(atom.p / (atom.p - 1))
    size = cp.pnorm(out.even(u), 2 if q == 2 else q, axis=atom.axis, keepdims=atom.keepdims, approx=q == 2)
    out.require(size <= out.weight(w))


def _is_norm(atom: Any, w: Form) -> bool:
    return bool(atom.p > 1)


def _geometric_mean(out: Writer, atom: Any, w: Form, u: Form) -> None:
    """With exponents a, the condition is Π (u/a)^a ≥ w."""
    a = np.array(atom.w, dtype=float)
    out.domain(u)
    mean = cp.geo_mean(out.expression(u), None if (a == a[0]).all() else a, approx=False)
    out.require(mean >= out.weight(w * float(np.prod(a**a))))


def _is_mean_of_vector(atom: Any, w: Form) -> bool:
    return atom.args[0].shape == (len(atom.w),) and len(atom.w) > 1 and min(atom.w) > 0


RULES = {
    cp.norm1: Rule("the 1-norm", _one_norm),
    cp.norm_inf: Rule("the max-norm", _infinity_norm),
    cp.Pnorm: Rule("the norm", _p_norm, applies=_is_norm),
    cp.GeoMean: Rule("geo_mean", _geometric_mean, slopes=(-1,), trend=-1, applies=_is_mean_of_vector),
}
