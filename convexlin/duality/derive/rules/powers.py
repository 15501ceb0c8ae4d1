"""Powers other than the square: (w zᵖ)* is a multiple of w·(u/pw)^q, where 1/p + 1/q = 1."""

from __future__ import annotations

from typing import Any

import cvxpy as cp

from convexlin.duality.derive.linear.form import Form
from convexlin.duality.derive.linear.render import is_fixed_positive
from convexlin.duality.derive.rules.rule import Rule
from convexlin.duality.derive.writer import Writer


def _power(out: Writer, atom: Any, w: Form, u: Form) -> None:
    p = float(atom.p_used)
    if p < 1:
        out.domain(u)
        size = out.expression(u)
    else:
        size = cp.abs(out.even(u)) if _takes_negatives(atom) else cp.pos(out.expression(u))
    q, weight = p / (p - 1), out.weight(w)
    # Second-order cones hold these two exponents exactly, and solvers are surer with them.
    raised = cp.power(size / out.weight(w * abs(p)), q, approx=q in (0.5, -1))
    out.subtract(cp.multiply(weight, raised), p - 1 if atom.is_atom_convex() else 1 - p)


def _takes_negatives(atom: Any) -> bool:
    """cvxpy extends zᵖ to z < 0 for even p, but in its default rational form only for powers of two."""
    p = atom.p_used
    return bool(p % 2 == 0 and (not isinstance(atom, cp.PowerApprox) or int(p).bit_count() == 1))


def _has_fixed_weight(atom: Any, w: Form) -> bool:
    return is_fixed_positive(w)


ABOVE_ONE = Rule("the power", _power, applies=_has_fixed_weight)
BELOW_ONE = Rule("the power", _power, slopes=(-1,), trend=-1, applies=_has_fixed_weight)
