"""Functions of a matrix's eigenvalues or singular values."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import linalg

from convexlin.duality.atoms.cones import balance, square
from convexlin.duality.atoms.conjugate_rule import ConjugateRule
from convexlin.duality.atoms.entropy import NegativeLog
from convexlin.duality.atoms.epigraph import Epigraph, Subdifferential
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.linear.render import as_scalar, is_fixed_positive
from convexlin.duality.dualize.linear.symmetry import is_symmetric
from convexlin.duality.dualize.writer import Writer
from convexlin.duality.program.affine import Affine, Array


def _triangle(side: int) -> int:
    return side * (side + 1) // 2


def _symmetric(side: int) -> Array:
    """The place of each entry of a symmetric matrix within its upper triangle."""
    places = np.zeros((side, side), int)
    places[np.triu_indices(side)] = np.arange(_triangle(side))
    return np.maximum(places, places.T)


def _arranged(pieces: list[Affine], places: Array) -> Affine:
    """The matrix of the rows at these places among the pieces, with zeros where the place is −1."""
    rows = Affine.stack([*pieces, Affine.constant(np.zeros(1))])
    return rows.take(places.ravel() % rows.size)


def _total(rows: Affine) -> Affine:
    return rows.summed(np.zeros(rows.size, int), 1)


def dilation(a: Affine, height: int, width: int) -> Affine:
    """[0 A; Aᵀ 0], whose eigenvalues are ± the singular values of A."""
    places = np.full((height + width,) * 2, -1)
    places[:height, height:] = np.arange(a.size).reshape(height, width)
    return _arranged([a], np.maximum(places, places.T))


def _eigenpairs(matrix: Array) -> tuple[Array, Array]:
    """Largest first. With heavy rows in front, the QR algorithm resolves small eigenvalues beside them."""
    order = np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
    values, vectors = linalg.eigh(matrix[np.ix_(order, order)], driver="ev")
    return values[::-1], vectors[np.argsort(order), ::-1]


@dataclass(frozen=True)
class LargestEigenvalues(Epigraph):
    """The sum of the k largest eigenvalues, for k < n: min kt + tr Z with A ⪯ tI + Z and Z ⪰ 0.

    Its slopes are the G with 0 ⪯ G ⪯ I and tr G = k. Up to k = 1 there is no need of Z.
    """

    side: int
    count: float

    @property
    def hidden(self) -> int:
        return 1 + _triangle(self.side) * (self.count > 1)

    def value(self, a: Affine, u: Affine, apply: Callable[..., Affine]) -> Affine:
        level = u.take(np.zeros(1, int)).scaled(self.count)
        return level + _total(u.take(1 + _symmetric(self.side).diagonal())) if self.count > 1 else level

    def blocks(self, a: Affine, u: Affine) -> list[Affine]:
        slack = _arranged([u], np.eye(self.side, dtype=int) - 1) - a
        if self.count <= 1:
            return [slack]
        surplus = u.take(1 + _symmetric(self.side).ravel())
        return [slack + surplus, surplus]

    def minimiser(self, a: Array) -> Array:
        values, vectors = _eigenpairs(square(a))
        level = values[math.ceil(self.count) - 1]
        surplus = (vectors * np.maximum(values - level, 0)) @ vectors.T
        return np.append(level, surplus[np.triu_indices(self.side)])[: self.hidden]

    def subdifferential(self, a: Array, tie: float) -> Subdifferential:
        values, vectors = _eigenpairs(square(a))
        gaps = values - values[math.ceil(self.count) - 1]
        above, tied = vectors[:, gaps > tie], vectors[:, np.abs(gaps) <= tie]
        size, left = tied.shape[1], self.count - above.shape[1]

        def project(move: Array) -> Array:
            inner = tied.T @ square(move) @ tied
            return (tied @ ((inner + inner.T) / 2 - np.eye(size) * inner.trace() / size) @ tied.T).ravel()

        centre = above @ above.T + left / size * tied @ tied.T
        return Subdifferential(centre.ravel(), project if size > max(left, 1) else None)

    def multipliers(self, slope: Array, u: Array) -> list[Array]:
        return [square(slope), np.eye(self.side) - square(slope)] if self.count > 1 else [square(slope)]


@dataclass(frozen=True)
class NuclearNorm(Epigraph):
    """min (tr U + tr V)/2 with [U A; Aᵀ V] ⪰ 0. Its slopes are the G with no singular value above 1."""

    height: int
    width: int

    @property
    def hidden(self) -> int:
        return _triangle(self.height) + _triangle(self.width)

    @property
    def _places(self) -> Array:
        """Of the block's entries, among those of u and then of A."""
        corner = self.hidden + np.arange(self.height * self.width).reshape(self.height, self.width)
        last = _triangle(self.height) + _symmetric(self.width)
        return np.block([[_symmetric(self.height), corner], [corner.T, last]])

    def value(self, a: Affine, u: Affine, apply: Callable[..., Affine]) -> Affine:
        return _total(u.take(self._places.diagonal())).scaled(0.5)

    def blocks(self, a: Affine, u: Affine) -> list[Affine]:
        return [_arranged([u, a], self._places)]

    def minimiser(self, a: Array) -> Array:
        left, values, right = np.linalg.svd(a.reshape(self.height, self.width), full_matrices=False)
        return np.concatenate([((B * values) @ B.T)[np.triu_indices(len(B))] for B in (left, right.T)])

    def subdifferential(self, a: Array, tie: float) -> Subdifferential:
        left, values, right = np.linalg.svd(a.reshape(self.height, self.width), full_matrices=False)
        left, right = left[:, values > tie], right[values > tie]

        def project(move: Array) -> Array:
            matrix = move.reshape(self.height, self.width)
            matrix = matrix - left @ (left.T @ matrix)
            return (matrix - matrix @ right.T @ right).ravel()

        return Subdifferential((left @ right).ravel(), project if len(right) < len(values) else None)

    def multipliers(self, slope: Array, u: Array) -> list[Array]:
        G = slope.reshape(self.height, self.width)
        return [np.block([[np.eye(self.height), -G], [-G.T, np.eye(self.width)]]) / 2]


@dataclass(frozen=True)
class NegativeLogDet(Epigraph):
    """min −Σ log Zᵢᵢ with [diag Z, Z; Zᵀ, A] ⪰ 0 and Z upper triangular. Its slope is −A⁻¹.

    At the optimum A = Zᵀ(diag Z)⁻¹Z, which is Cholesky's factorisation.
    """

    side: int

    @property
    def hidden(self) -> int:
        return _triangle(self.side)

    def value(self, a: Affine, u: Affine, apply: Callable[..., Affine]) -> Affine:
        return _total(apply(NegativeLog(), u.take(_symmetric(self.side).diagonal())))

    def blocks(self, a: Affine, u: Affine) -> list[Affine]:
        factor = np.triu(_symmetric(self.side) + 1) - 1
        pivots, own = np.diag(factor.diagonal() + 1) - 1, self.hidden + square(np.arange(a.size))
        return [_arranged([u, a], np.block([[pivots, factor], [factor.T, own]]))]

    def minimiser(self, a: Array) -> Array:
        factor, failed = linalg.lapack.dpotrf(square(a))
        if failed:
            return np.zeros(self.hidden)
        return (factor.diagonal()[:, None] * factor)[np.triu_indices(self.side)]

    def sizes(self, terms: Array) -> Array | float:
        return balance(terms)[np.triu_indices(self.side)]

    def subdifferential(self, a: Array, tie: float) -> Subdifferential:
        return Subdifferential(-linalg.cho_solve(linalg.cho_factor(square(a)), np.eye(self.side)).ravel())

    def multipliers(self, slope: Array, u: Array) -> list[Array]:
        factor = np.triu(u[_symmetric(self.side)])
        inverse = linalg.solve_triangular(factor, np.eye(self.side))
        return [np.block([[np.diag(inverse.diagonal()), -inverse.T], [-inverse, -square(slope)]])]


def _log_det(out: Writer, atom: Any, w: Form, U: Form) -> None:
    """−w log det(U/w) − nw."""
    weight = as_scalar(w).value
    out.subtract(cp.log_det(out.expression(U)), -weight)
    out.add(Form.ones() * (U.shape[0] * weight * (1 - math.log(weight))))


def _has_fixed_weight(atom: Any, w: Form) -> bool:
    return is_fixed_positive(w)


def _always(atom: Any) -> bool:
    return True


def _largest_eigenvalues(out: Writer, atom: Any, w: Form, U: Form) -> None:
    """cvxpy also requires the argument to be symmetric, and U's skew part is the multiplier of that."""
    identity, count = cp.Constant(np.eye(U.shape[0])), getattr(atom, "k", 1)
    symmetric = U if _has_symmetric_argument(atom) else U.through(op.symmetric_part, U.shape)
    out.semidefinite(symmetric)
    if count != 1:
        out.semidefinite(w.spread(U.shape).times(identity) - symmetric)
    out.zero(U.inner(identity) - w * count)


def _is_one_matrix(atom: Any, w: Form) -> bool:
    return atom.args[0].ndim == 2 and getattr(atom, "k", 1) < atom.args[0].shape[0]


def _has_symmetric_argument(atom: Any) -> bool:
    return is_symmetric(atom.args[0])


def _nuclear_norm(out: Writer, atom: Any, w: Form, U: Form) -> None:
    out.require(cp.sigma_max(out.even(U)) <= out.weight(w))


def _spectral_norm(out: Writer, atom: Any, w: Form, U: Form) -> None:
    out.require(cp.normNuc(out.even(U)) <= out.weight(w))


RULES = {
    cp.log_det: ConjugateRule(
        "log det", _log_det, slopes=(-1,), trend=-1, applies=_has_fixed_weight, symmetric=_always
    ),
    cp.lambda_max: ConjugateRule(
        "the largest eigenvalue",
        _largest_eigenvalues,
        applies=_is_one_matrix,
        symmetric=_has_symmetric_argument,
    ),
    cp.normNuc: ConjugateRule("the nuclear norm", _nuclear_norm),
    cp.sigma_max: ConjugateRule("the spectral norm", _spectral_norm),
}
