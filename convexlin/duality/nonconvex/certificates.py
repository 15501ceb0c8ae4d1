"""What a point, multipliers or a ray show about a quadratic program. Pure functions, which call no solver.

A bound is an array with a term for each column, and last for the constants, so that it adds up by block.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import linalg, sparse

from convexlin.duality.certify.tolerances import CLEAR, LOST
from convexlin.duality.nonconvex.quadratics import Functions, QuadraticProgram
from convexlin.duality.program.affine import Array

ROUNDS = 4  # in which a box is widened, or rows that it touches are added
UNDERFLOW = 1e-100  # a product of smaller entries could round to zero, and so hide a violation


@dataclass(frozen=True, eq=False)
class Upper:
    """A feasible point lies within `radius` of x, and its objective is at most `bound`."""

    x: Array
    radius: Array
    terms: Array
    widening: Array
    regular: bool  # the tight rows have independent gradients, so the dual attains its optimum

    @property
    def bound(self) -> float:
        return float((self.terms + self.widening).sum())


@dataclass(frozen=True, eq=False)
class Lower:
    """The dual function at `multipliers` is at least `bound`."""

    multipliers: Array  # by row, with the objective's weight first
    centre: Array
    terms: Array
    widening: Array

    @property
    def bound(self) -> float:
        return float((self.terms - self.widening).sum())


def _at_columns(support: sparse.csr_array, values: Array) -> Array:
    """Each value at the first column of its support, or among the constants."""
    starts, width = support.indptr, support.shape[1]
    first = np.where(np.diff(starts) > 0, np.append(support.indices, 0)[starts[:-1]], width)
    return np.bincount(first, values, width + 1)


def objective_terms(program: QuadraticProgram, x: Array) -> tuple[Array, Array]:
    """The objective's terms, and a bound on their rounding."""
    (left, right, _), extended = program.f.factors(x), np.append(x, 1.0)
    weights, cost = _objective(program.f)
    weight_sizes, cost_sizes = _objective(program.sizes)
    terms = _by_product(program, weights * left * right) + cost * extended
    errors = _by_product(program, weight_sizes * program.product_errors(x))
    return terms, errors + program.rounding * cost_sizes * np.abs(extended)


def objective_sizes(program: QuadraticProgram, sizes: Array) -> Array:
    """How large the terms would be at a point of these magnitudes if nothing cancelled, constant aside."""
    (left, right, _), (weights, cost) = program.sizes.factors(sizes), _objective(program.sizes)
    return _by_product(program, weights * left * right) + cost * np.append(sizes, 0.0)


def _by_product(program: QuadraticProgram, values: Array) -> Array:
    return _at_columns(program.supports[0], program.grouping @ values)


def _objective(functions: Functions) -> tuple[Array, Array]:
    first = np.eye(1, functions.linear.shape[0])[0]
    return first @ functions.weights, first @ functions.linear


def violations(program: QuadraticProgram, x: Array) -> Array:
    """Each row's violation beyond rounding, over its own terms: its atoms, its linear terms and its constant.

    In a row without a constant, those count as at least what the variables' scale gives, up to 1.
    """
    (left, right, _), values, sizes = program.f.factors(x), program.f(x), program.sizes
    atoms = np.abs(program.grouping @ (left * right)) / np.maximum(program.grouping.sum(axis=1), 1)
    terms = sizes.weights @ atoms[program.atoms] + sizes.linear @ np.append(np.abs(x), 1.0)
    floor = np.minimum(sizes(np.minimum(program.scales(x), 1.0)), 1.0)
    terms = np.where(sizes.factors(0 * x)[2] > 0, terms, np.maximum(terms, floor))
    excess = np.where(program.is_equality, np.abs(values), values) - program.errors(x)
    shares = np.where(excess <= 0, 0.0, np.nan_to_num(excess / terms, nan=np.inf, posinf=np.inf))
    return np.append(0.0, shares[1:])


def upper_bound(program: QuadraticProgram, x: Array) -> Upper | None:
    """No double meets a curved equation, so this shows that a point close by does."""
    x = np.where(np.abs(x) < UNDERFLOW, 0.0, x)
    if not (
        np.isfinite(program.errors(x)).all() and violations(program, x).max() <= CLEAR * program.rounding
    ):
        return None
    slopes = program.f.jacobian(x)
    slope_errors = program.rounding * program.sizes.jacobian(np.abs(x))
    if not np.isfinite(np.linalg.norm(slope_errors * program.scales(x) / program.rounding)):
        return None
    radius, regular = _enclosure(program, x, slopes, slope_errors)
    if radius is None and not _holds_exactly(program, x):
        return None
    radius = 0 * x if radius is None else radius
    (terms, errors), (left, right, _) = objective_terms(program, x), program.sizes.factors(radius, 0.0)
    errors += _by_product(program, _objective(program.sizes)[0] * left * right)
    errors[:-1] += (np.abs(slopes[0]) + slope_errors[0]) * radius
    return Upper(x, radius, terms, errors, regular)


def _enclosure(
    program: QuadraticProgram, x: Array, slopes: Array, slope_errors: Array
) -> tuple[Array | None, bool]:
    """Krawczyk's test. With B a right inverse of the tight rows' Jacobian, t ↦ t − f(x + Bt) maps a box into
    itself, so by Brouwer's theorem those rows vanish somewhere in it. The other rows must hold throughout."""
    values, errors, scales = program.f(x), program.errors(x), program.scales(x)
    tight = program.is_equality | (program.is_inequality & (values > -errors))
    for _ in range(ROUNDS):
        if (found := _independent(program, tight, slopes * scales, np.abs(values) <= errors)) is None:
            break
        rows, regular = found
        norms = np.linalg.norm(slopes[rows] * scales, axis=1)
        inverse = scales[:, None] * np.linalg.pinv(slopes[rows] * scales / norms[:, None]) / norms
        drift = np.abs(slopes[rows] @ inverse - np.eye(len(rows))) + 2 * slope_errors[rows] @ np.abs(inverse)
        image = residual = np.abs(values[rows]) + errors[rows]
        for _ in range(ROUNDS):
            radius = np.abs(inverse) @ (box := 1.5 * image)
            curvature = program.sizes.curvature(radius)
            if is_inside := ((image := residual + drift @ box + curvature[rows]) <= box).all():
                break
        reach = values + errors + (np.abs(slopes) + slope_errors) @ radius + curvature
        touched = program.is_inequality & ~tight & ~(reach <= 0)
        if not (is_inside and touched.any()):
            return (radius, regular) if is_inside else (None, False)
        tight |= touched
    return None, False


def _independent(
    program: QuadraticProgram, tight: Array, slopes: Array, vanishes: Array
) -> tuple[Array, bool] | None:
    """Tight rows that imply the others, and whether no affine row was left out.

    Affine rows that depend on each other may disagree in their last digits. A curved row must be a repeat.
    """
    affine, curved = (np.flatnonzero(tight & kind) for kind in (~program.is_curved, program.is_curved))
    kept = _row_basis(slopes, affine, program.rounding)
    if len(kept) < len(affine) and not vanishes[affine].all():
        return None
    for _ in range(2):
        rows = np.append(kept, curved)
        if len(_row_basis(slopes, rows, program.rounding)) == len(rows):
            return rows, len(rows) == tight.sum()
        curved = curved[np.unique(program.repeats[curved], return_index=True)[1]]
    return None


def _row_basis(slopes: Array, rows: Array, threshold: float) -> Array:
    rows = rows[np.linalg.norm(slopes[rows], axis=1) > 0]
    if not len(rows):
        return rows
    triangle, order = linalg.qr(
        slopes[rows].T / np.linalg.norm(slopes[rows], axis=1), mode="r", pivoting=True
    )
    return rows[order[: np.count_nonzero(np.abs(triangle.diagonal()) > threshold)]]


def _holds_exactly(program: QuadraticProgram, x: Array) -> bool:
    """In rational arithmetic, for rows with dependent gradients, such as x² = 1 and x ≤ 1."""

    def times(matrix: Any, vector: dict[int, Fraction], rows: Array) -> dict[int, Fraction]:
        entries, sums = sparse.coo_array(matrix[rows]), dict.fromkeys(rows.tolist(), Fraction(0))
        for i, j, value in zip(*entries.coords, entries.data, strict=True):
            sums[int(rows[i])] += Fraction(value) * vector[j]
        return sums

    f, point = program.f, dict(enumerate(map(Fraction, np.append(x, 1.0))))
    rows = np.flatnonzero(program.is_equality | (program.is_inequality & (f(x) > -program.errors(x))))
    needed = np.flatnonzero(program.sizes.weights[rows].sum(axis=0))
    left, right = times(f.left, point, needed), times(f.right, point, needed)
    curved = times(f.weights, {k: left[k] * right[k] for k in left}, rows)
    linear = times(f.linear, point, rows)
    return all(curved[i] == -linear[i] if program.is_equality[i] else curved[i] <= -linear[i] for i in linear)


def lower_bound(program: QuadraticProgram, multipliers: Array, centre: Array) -> Lower | None:
    """About any centre, inf L = L − ¼∇LᵀP⁻¹∇L if its matrix P is positive definite, rounding included.

    In the columns that P does not touch, ∇L must vanish up to rounding, as in a convex problem's dual.
    Collinear columns stay at the centre.
    """
    y, size = multipliers, np.abs(multipliers)
    if not np.isfinite(y).all() or y[0] not in (0, 1) or (y[program.is_inequality] < 0).any():
        return None
    slope_sizes = program.sizes.jacobian(np.abs(centre))
    slope, slope_error = y @ program.f.jacobian(centre), program.rounding * size @ slope_sizes
    sizes = program.sizes.matrix(size)
    slope[program.is_collinear] = slope_error[program.is_collinear] = 0
    live = sizes.any(axis=1) & ~program.is_collinear
    cost = y[0] * slope_sizes[0]
    drop = np.zeros(program.width + 1)
    stationary = (np.abs(slope) <= slope_error) & ((cost == 0) | (slope_error <= CLEAR * LOST * cost))
    if not (np.where(live, sizes.diagonal() > 0, stationary).all() and np.isfinite(sizes).all()):
        return None
    if live.any():
        root, block = np.sqrt(sizes.diagonal()[live]), np.ix_(live, live)
        units, identity = np.outer(root, root), np.eye(len(root))
        margin = program.rounding * np.linalg.norm(sizes[block] / units) / np.sqrt(len(root))
        try:
            factor = np.linalg.cholesky(program.f.matrix(y)[block] / units - margin * identity)
        except np.linalg.LinAlgError:
            return None
        inverse = linalg.solve_triangular(factor, identity, lower=True, check_finite=False) / root
        drop[:-1][live] = (np.abs(inverse @ slope[live]) + np.abs(inverse) @ slope_error[live]) ** 2 / 4
    (terms, errors), of_rows = objective_terms(program, centre), program.supports[1][1:]
    terms = y[0] * terms + _at_columns(of_rows, (y * program.f(centre))[1:]) - drop
    errors = (
        y[0] * errors + _at_columns(of_rows, (size * program.errors(centre))[1:]) + program.rounding * drop
    )
    errors[:-1] += ~live * np.abs(slope * centre)
    return Lower(y, centre, terms, errors) if np.isfinite(terms + errors).all() else None


def is_contradiction(lower: Lower) -> bool:
    """Whether the constraints alone add up to a function that is positive everywhere."""
    return bool(lower.multipliers[0] == 0 and lower.terms.sum() > CLEAR * lower.widening.sum())


def is_improving_ray(program: QuadraticProgram, start: Upper, direction: Array) -> bool:
    """Whether no row rises along the ray, no equation moves, and the objective falls without limit."""
    size, sizes = np.abs(direction), program.sizes
    curvature = program.f.curvature(direction) + program.rounding * sizes.curvature(size)
    slope, reach = program.f.jacobian(start.x) @ direction, sizes.jacobian(np.abs(start.x)) @ size
    error = program.rounding * reach + (sizes.jacobian(start.radius) - sizes.jacobian(0 * size)) @ size
    flat = np.where(program.is_equality, np.abs(slope), slope) <= program.rounding * reach
    falls = (curvature <= 0) & (slope + error <= 0)
    holds = np.where(
        program.is_curved, np.where(program.is_equality, sizes.jacobian(1 + size) @ size == 0, falls), flat
    )
    return bool(holds[1:].all() and falls[0] and min(curvature[0], slope[0] + CLEAR * error[0]) < 0)
