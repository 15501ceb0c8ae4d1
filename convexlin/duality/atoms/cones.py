"""The cone in which each constraint's multipliers lie."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt, sqrt
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from scipy import linalg
from scipy.linalg import lapack

from convexlin.duality.atoms.conic_writer import ConicWriter
from convexlin.duality.atoms.function import MOVED, TIE, TINY, LocalModel
from convexlin.duality.dualize.linear.form import Form, Kind
from convexlin.duality.dualize.linear.scalar import reshaped
from convexlin.duality.dualize.writer import Writer
from convexlin.duality.program.affine import Affine, Array

WORTH_BISECTING = 16  # the side from which one eigenpair is quicker than all


class Cone:
    """All arguments are flat vectors. `force` is the size of the objective's largest term."""

    def excess(self, a: Array, scale: Array) -> Array:
        """How far each row is outside the cone, in units of `scale`; negative inside."""
        raise NotImplementedError

    def clip(self, y: Array) -> Array:
        """A nearby multiplier in the dual cone."""
        return y

    def weighted_violation(self, a: Array, y: Array) -> Array:
        """The multiplier times the part of `a` that lies outside the cone."""
        return np.abs(y * self.clip(a))

    def multiplier_size(self, y: Array) -> Array:
        return np.abs(y)

    def room(self, a: Array, errors: Array) -> Array:
        """How far each entry can move within the cone: 0 where it is tight, and NaN where in doubt."""
        return np.zeros_like(a)

    def dual_room(self, y: Array, share: float) -> Array:
        """The same for a multiplier, whose entries have this `share` of rounding."""
        return np.full_like(y, np.inf)

    def guess(self, a: Array, y: Array, scale: Array, force: float) -> Array:
        """The multiplier to start Newton's method from: it is zero on the rows thought to be slack."""
        return y

    def model(self, a: Array, y: Array, scale: Array) -> LocalModel:
        raise NotImplementedError

    def projection_metric(self, a: Array, y: Array, scale: Array) -> LocalModel:
        return self.model(a, y, scale)

    def span(self, scale: Array) -> Array:
        return scale

    def inward(self, scale: Array) -> Array:
        """a + margin·inward lies in the cone when `a` is that margin inside it."""
        return scale

    def write(self, out: ConicWriter, a: Affine) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Zero(Cone):
    def excess(self, a: Array, scale: Array) -> Array:
        return np.abs(a) / np.maximum(scale, TINY)

    def model(self, a: Array, y: Array, scale: Array) -> LocalModel:
        return LocalModel(y, np.full_like(a, np.inf), a)

    def write(self, out: ConicWriter, a: Affine) -> None:
        out.zero(a)


@dataclass(frozen=True)
class Nonpositive(Cone):
    def excess(self, a: Array, scale: Array) -> Array:
        return np.where(np.isfinite(a), a / np.maximum(scale, TINY), a)

    def clip(self, y: Array) -> Array:
        return np.maximum(y, 0)

    def room(self, a: Array, errors: Array) -> Array:
        return np.maximum(-a - errors, 0)

    def dual_room(self, y: Array, share: float) -> Array:
        return y

    def guess(self, a: Array, y: Array, scale: Array, force: float) -> Array:
        slack, share = -a / scale, y * scale / force
        if y.any():
            return np.where(slack <= np.minimum(share, 1e-2), y, 0.0)
        return np.where(slack <= TIE, force / scale / len(a), 0.0)

    def model(self, a: Array, y: Array, scale: Array) -> LocalModel:
        return LocalModel(y, np.where((y > 0) | (a > MOVED * scale), np.inf, 0.0), a)

    def projection_metric(self, a: Array, y: Array, scale: Array) -> LocalModel:
        return LocalModel(y, y / scale, a)

    def write(self, out: ConicWriter, a: Affine) -> None:
        out.nonnegative(-a)


def square(a: Array) -> Array:
    side = isqrt(len(a))
    return a.reshape(side, side)


def balance(scale: Array) -> Array:
    """Units dᵢdⱼ for the entries: dividing by them keeps a matrix semidefinite or not."""
    root = np.sqrt(np.maximum(np.abs(square(scale).diagonal()), TINY))
    return root[:, None] * root


def _has_cholesky_factor(matrix: Array) -> bool:
    """Of a finite matrix. It is then definite up to rounding, at a small part of its eigenvalues' cost."""
    factor, failed = lapack.dpotrf(matrix, lower=True, clean=False)
    return not failed and factor[-1, -1] > 0  # an overflow leaves NaN


def _largest_eigenpair(matrix: Array) -> tuple[float, Array]:
    if len(matrix) >= WORTH_BISECTING and np.isfinite(matrix).all():
        side = len(matrix)
        values, vectors, count, _, failed = lapack.dsyevr(
            matrix, 1, "I", 1, il=side, iu=side, lwork=40 * side
        )
        if count == 1 and not failed:
            return values[0], vectors[:, 0]
    values, vectors = np.linalg.eigh(matrix)
    return values[-1], vectors[:, -1]


def definite_room(matrix: Array, errors: Array, unseen: Array | None = None) -> Array:
    """How far each entry can move with the matrix positive definite, apart from rows that are zero.

    That is its least eigenvalue, in units of the diagonal's errors. The `unseen` directions do not count.
    """
    room, live = np.zeros(matrix.shape), (np.abs(matrix) > errors).any(axis=1)
    if count := np.count_nonzero(live):
        block = ... if count == len(live) else np.ix_(live, live)
        root = np.sqrt(errors.diagonal()[live])
        units, least = root[:, None] * root, np.nan
        if np.isfinite(scaled := matrix[block] / units).all():
            if unseen is not None and unseen.size:
                basis = linalg.orth(root[:, None] * unseen[live])
                scaled += scaled.max() * basis @ basis.T
            least = np.linalg.eigvalsh(scaled)[0] - np.linalg.norm(errors[block] / units) / sqrt(count)
        room[block] = units * (least if least > 0 else np.nan)
    return room


@dataclass(frozen=True)
class NegativeSemidefinite(Cone):
    """One symmetric matrix. Its Newton model is diagonal in the `frame` of its eigenvectors."""

    def excess(self, a: Array, scale: Array) -> Array:
        """The largest eigenvalue after scaling by the diagonal, on the entry that has most to do with it.

        Where the diagonal is zero and has no terms, its row and column are equations.
        """
        if not np.isfinite(a).all():
            return np.full_like(a, np.inf)
        result = np.full(len(a), -np.inf)
        if np.count_nonzero(empty := square(scale).diagonal() == 0):
            equations = (empty[:, None] | empty).ravel()
            a, result = np.where(equations, 0.0, a), np.where(equations, Zero().excess(a, scale), result)
        value, vector = _largest_eigenpair(square(a) / balance(scale))
        result[np.abs(vector).argmax() * (len(vector) + 1)] = value
        return result

    def clip(self, y: Array) -> Array:
        matrix = (square(y) + square(y).T) / 2
        count = np.count_nonzero(positive := matrix.diagonal() > 0)
        live, result = ... if count == len(matrix) else np.ix_(positive, positive), np.zeros(matrix.shape)
        if count and np.isfinite(matrix).all():
            # A wild off-diagonal entry beside a tiny diagonal one must not inflate the large entries.
            units = balance(matrix[live].ravel())
            scaled, limits = np.minimum(np.maximum(matrix[live] / units, -1.0), 1.0), units * (1 + 1e-15)
            result[live] = np.minimum(np.maximum(matrix[live], -limits), limits)
            if not _has_cholesky_factor(scaled):
                values, vectors = np.linalg.eigh(scaled)
                if values[0] < -np.finfo(float).eps * len(values):
                    scaled = (vectors * np.maximum(values, 0)) @ vectors.T
                    result[live] = (scaled + scaled.T) / 2 * units
        return result.ravel()

    def weighted_violation(self, a: Array, y: Array) -> Array:
        result = np.zeros(len(a))
        if np.isfinite(a).all() and not _has_cholesky_factor(-square(a)) and y.any():
            units = balance(y)
            values, vectors = np.linalg.eigh(square(y) / units)
            root = vectors * np.sqrt(np.maximum(values, 0))
            result[0] = np.maximum(np.linalg.eigvalsh(root.T @ (square(a) * units) @ root), 0).sum()
        return result

    def multiplier_size(self, y: Array) -> Array:
        root = np.sqrt(square(y).diagonal())
        return (root[:, None] * root).ravel()

    def room(self, a: Array, errors: Array) -> Array:
        return definite_room(-square(a), square(errors)).ravel()

    def dual_room(self, y: Array, share: float) -> Array:
        return self.room(-y, share * self.multiplier_size(y))

    def guess(self, a: Array, y: Array, scale: Array, force: float, tie: float = TIE) -> Array:
        units = balance(scale)
        if y.any():
            values, vectors = np.linalg.eigh(square(y) * units / force + square(a) / units)
            kept = vectors[:, values > 0]
            inner = kept.T @ (square(y) * units) @ kept
            return (kept @ inner @ kept.T / units).ravel()
        values, vectors = np.linalg.eigh(square(a) / units)
        kept = vectors[:, values >= -tie]
        return (force * kept @ kept.T / units).ravel()

    def frame(self, a: Array, y: Array, scale: Array) -> tuple[Array, Array, float]:
        """Eigenvalues and eigenvectors of Y/ρ + A, in balanced units, and ρ. A positive one is active."""
        units = balance(scale)
        multiplier = square(y) * units
        ratio = max(float(np.linalg.norm(multiplier)), TINY)
        values, vectors = np.linalg.eigh(multiplier / ratio + square(a) / units)
        return values, vectors, ratio

    def model(self, a: Array, y: Array, scale: Array) -> LocalModel:
        """The Hessian diagonal is in the frame; the state and the offset are in the matrix's own entries."""
        units = balance(scale)
        values, vectors, ratio = self.frame(a, y, scale)
        active = values > MOVED
        across = ratio * np.outer(values * active, ~active / np.maximum(np.abs(values), MOVED))
        hessian = np.where(np.outer(active, active), np.inf, across + across.T)
        on, off = vectors[:, active] @ vectors[:, active].T, vectors[:, ~active] @ vectors[:, ~active].T
        offset = square(a) - off @ (square(a) / units) @ off * units
        return LocalModel((on @ (square(y) * units) @ on / units).ravel(), hessian.ravel(), offset.ravel())

    def projection_metric(self, a: Array, y: Array, scale: Array) -> LocalModel:
        _, vectors, ratio = self.frame(a, y, scale)
        mass = np.einsum("ij,ij->j", vectors, square(y) * balance(scale) @ vectors)
        mass = np.where(mass > MOVED * ratio, mass, 0.0)
        return LocalModel(y, np.add.outer(mass, mass).ravel(), a)

    def span(self, scale: Array) -> Array:
        return balance(scale).ravel()

    def inward(self, scale: Array) -> Array:
        diagonal = square(scale).diagonal()
        return np.diag(diagonal * len(diagonal)).ravel()

    def write(self, out: ConicWriter, a: Affine) -> None:
        out.semidefinite(-a)

    def largest_eigenvalue(self, a: Array) -> float:
        return float(np.linalg.eigvalsh(square(a))[-1]) if np.isfinite(a).all() else np.inf


@dataclass(frozen=True)
class DualCone:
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
    if out.textbook and isinstance(constraint, cp.SOC) and z[0].size == 1:
        out.require(cp.pnorm(out.even(z[1])) <= out.weight(z[0]))
    else:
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
    **dict.fromkeys((Equality, cp.Zero), DualCone("equality", 1, _free)),
    **dict.fromkeys((Inequality, cp.NonPos), DualCone("inequality", 1, _nonnegative)),
    **dict.fromkeys((cp.SOC, cp.RSOC), DualCone("cone", -1, _self_dual)),
    cp.NonNeg: DualCone("inequality", -1, _nonnegative),
    cp.PSD: DualCone("semidefinite", -1, _semidefinite),
    cp.ExpCone: DualCone("cone", -1, _exponential),
    cp.PowCone3D: DualCone("cone", -1, _power_3d),
    cp.PowConeND: DualCone("cone", -1, _power_nd),
}
