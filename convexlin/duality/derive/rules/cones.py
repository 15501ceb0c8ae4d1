"""The cone in which each constraint's multipliers lie."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
from cvxpy.constraints import Equality, Inequality

from convexlin.duality.derive.linear.form import Form, Kind
from convexlin.duality.derive.linear.scalar import reshaped
from convexlin.duality.derive.writer import Writer


@dataclass(frozen=True)
class Cone:
    """The Lagrangian has sign·⟨multiplier, side⟩ for each of the constraint's `sides`, as in cvxpy."""

    kind: Kind
    sign: float
    dual: Callable[..., None]


def sides(constraint: cp.Constraint) -> list[cp.Expression]:
    return [constraint.expr] if isinstance(constraint, Equality | Inequality) else constraint.args


def _free(out: Writer, constraint: Any, z: Form) -> None:
    """An equality's multiplier may be anything."""


def _nonnegative(out: Writer, constraint: Any, z: Form) -> None:
    out.nonneg(z)


def _semidefinite(out: Writer, constraint: Any, Z: Form) -> None:
    out.semidefinite(Z)


def _self_dual(out: Writer, constraint: Any, *z: Form) -> None:
    out.require(type(constraint)(*map(out.expression, z), constraint.axis))


def _exponential(out: Writer, constraint: Any, u: Form, v: Form, w: Form) -> None:
    """−u·exp(v/u − 1) ≤ w."""
    out.require(cp.ExpCone(out.expression(u - v), out.expression(-u), out.expression(w)))


def _power_3d(out: Writer, constraint: Any, *z: Form) -> None:
    u, v, w = map(out.expression, z)
    alpha = reshaped(constraint.alpha, u.shape)
    out.require(cp.PowCone3D(u / alpha, v / (1 - alpha), w, alpha))


def _power_nd(out: Writer, constraint: Any, U: Form, w: Form) -> None:
    alpha = constraint.alpha
    out.require(cp.PowConeND(out.expression(U) / alpha, out.expression(w), alpha, constraint.axis))


CONES = {
    **dict.fromkeys((Equality, cp.Zero), Cone("equality", 1, _free)),
    **dict.fromkeys((Inequality, cp.NonPos), Cone("inequality", 1, _nonnegative)),
    **dict.fromkeys((cp.SOC, cp.RSOC), Cone("cone", -1, _self_dual)),
    cp.NonNeg: Cone("inequality", -1, _nonnegative),
    cp.PSD: Cone("semidefinite", -1, _semidefinite),
    cp.ExpCone: Cone("cone", -1, _exponential),
    cp.PowCone3D: Cone("cone", -1, _power_3d),
    cp.PowConeND: Cone("cone", -1, _power_nd),
}
