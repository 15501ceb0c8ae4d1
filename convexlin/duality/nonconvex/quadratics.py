"""Quadratic functions as sums of products of affine ones. Expanding them would cancel digits."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from convexlin.duality.atoms.cones import Zero
from convexlin.duality.certify.tolerances import rounding
from convexlin.duality.nonconvex.collinearity import collinear_columns
from convexlin.duality.nonconvex.reading import Reading
from convexlin.duality.problem.support import check_coefficients
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.translation import Translation
from convexlin.inputs.arrays import as_dense

SMALL = 20_000  # entries, below which a dense matrix is quicker than a sparse one
MOST_PRODUCTS = 1_000  # of constraints, in a strengthened problem


def _stored(matrix: Any) -> Any:
    matrix = sparse.csr_array(matrix)
    return matrix.toarray() if np.prod(matrix.shape) <= max(SMALL, 4 * matrix.nnz) else matrix


@dataclass(frozen=True, eq=False)
class Functions:
    """f(x) = weights·((left·x̃)∘(right·x̃)) + linear·x̃, where x̃ = (x, 1). Each matrix is dense or sparse."""

    left: Any
    right: Any
    weights: Any
    linear: Any

    @staticmethod
    def of(*matrices: Any) -> Functions:
        return Functions(*map(_stored, matrices))

    def factors(self, x: Array, last: float = 1.0) -> tuple[Array, Array, Array]:
        extended = np.append(x, last)
        return self.left @ extended, self.right @ extended, self.linear @ extended

    def __call__(self, x: Array) -> Array:
        left, right, linear = self.factors(x)
        return self.weights @ (left * right) + linear

    def curvature(self, direction: Array) -> Array:
        """The coefficient of t² in f(x + t·direction)."""
        left, right, _ = self.factors(direction, 0.0)
        return self.weights @ (left * right)

    def jacobian(self, x: Array, last: float = 1.0) -> Array:
        """With 0 for `last`, its change along x."""
        left, right, _ = self.factors(x, last)
        parts = (self.weights * right) @ self.left, (self.weights * left) @ self.right, last * self.linear
        return sum(map(as_dense, parts))[:, :-1]  # type: ignore[index]

    def matrix(self, multipliers: Array) -> Array:
        """The symmetric P in Σ multipliersᵢ fᵢ(x) = xᵀPx + …."""
        half = as_dense((self.left.T * (multipliers @ self.weights)) @ self.right)[:-1, :-1]
        return (half + half.T) / 2

    def coefficients(self, centre: Array) -> sparse.csr_array:
        """Row i is the symmetric Mᵢ, flattened, with fᵢ(centre + d) = (d, 1)ᵀMᵢ(d, 1)."""
        order = len(centre) + 1
        shift = sparse.hstack([sparse.eye_array(order, order - 1), np.append(centre, 1.0)[:, None]], "csr")
        left, right, linear = (_stored(m @ shift) for m in (self.left, self.right, self.linear))
        weights, rows, count = sparse.csr_array(self.weights), [], 0
        for start, stop in zip(weights.indptr, weights.indptr[1:], strict=False):
            own = weights.indices[start:stop]
            rows.append(
                sparse.coo_array(((left[own].T * weights.data[start:stop]) @ right[own]).reshape(1, -1))
            )
            check_coefficients(count := count + rows[-1].nnz)
        last = sparse.hstack(
            [sparse.csr_array((linear.shape[0], order * (order - 1))), sparse.csr_array(linear)]
        )
        half = sparse.csr_array(sparse.vstack(rows) + last)
        return (half + half[:, np.arange(order**2).reshape(order, order).T.ravel()]) / 2

    def extended(self, first: Array, second: Array, scales: Array) -> Functions:
        """With more rows, each a scale times two rows of [linear; identity]."""
        left, right, weights, linear = map(sparse.csr_array, vars(self).values())
        pool = sparse.vstack([linear, sparse.eye_array(linear.shape[1])], "csr")
        return Functions.of(
            sparse.vstack([left, pool[first]]),
            sparse.vstack([right, pool[second]]),
            sparse.block_diag([weights, sparse.diags_array(scales)]),
            sparse.vstack([linear, sparse.csr_array((len(scales), linear.shape[1]))]),
        )


class Multiples(NamedTuple):
    """The `rows` −fᵢ(x)·xⱼ = 0, by affine equation i and then by column j."""

    equations: Array
    columns: Array
    rows: Array


@dataclass(frozen=True, eq=False)
class QuadraticProgram:
    """min f₀(x) subject to fᵢ(x) ≤ 0, or = 0. `sizes` has the magnitudes of the coefficients of `f`."""

    f: Functions
    sizes: Functions
    is_equality: Array  # by row, the objective's included
    atoms: Array  # for each product, the atom that it is part of
    variables: Array  # for each column, the variable that it is part of
    multiples: Multiples | None = None  # in a strengthened problem

    @property
    def width(self) -> int:
        return len(self.variables)

    @cached_property
    def is_inequality(self) -> Array:
        return np.append(False, ~self.is_equality[1:])

    @cached_property
    def is_curved(self) -> Array:
        return self.sizes.curvature(np.ones(self.width)) > 0

    @cached_property
    def rounding(self) -> float:
        return rounding(max(self.width, len(self.atoms), len(self.is_equality)))

    @cached_property
    def is_collinear(self) -> Array:
        """By column. A bound holds these fixed."""
        return collinear_columns(self.f, self.sizes, self.rounding)

    @cached_property
    def grouping(self) -> sparse.csr_array:
        """Adds up the products of each atom."""
        count = len(self.atoms)
        shape = self.atoms.max(initial=-1) + 1, count
        return sparse.csr_array((np.ones(count), (self.atoms, np.arange(count))), shape=shape)

    @cached_property
    def supports(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Which columns each atom, and each row, depends on."""
        left, right, weights, linear = map(sparse.csr_array, vars(self.sizes).values())
        of_atoms = 1.0 * ((self.grouping @ (left + right))[:, :-1] > 0)
        return of_atoms, 1.0 * (1.0 * (weights > 0) @ of_atoms[self.atoms] + linear[:, :-1] > 0)

    def blocks(self, rows: Array) -> Array:
        """Each column's block, where columns meet in an atom of the objective or in one of these rows."""
        of_atoms, of_rows = self.supports
        priced = of_atoms[np.unique(self.atoms[self.sizes.weights[[0]].sum(axis=0) > 0])]
        links = sparse.vstack([priced, of_rows[1:][rows[1:]]], "csr")
        graph = sparse.block_array([[None, links.T], [links, None]])
        return np.unique(connected_components(graph, directed=False)[1][: self.width], return_inverse=True)[1]

    @cached_property
    def repeats(self) -> Array:
        """A number that rows share if they are one function up to its sign, as in XᵀX = I."""
        matrix, seen = self.f.coefficients(np.zeros(self.width)), dict[bytes, int]()
        matrix.eliminate_zeros()
        matrix.sort_indices()
        rows = zip(
            *(np.split(array, matrix.indptr[1:-1]) for array in (matrix.indices, matrix.data)), strict=True
        )
        keys = (at.tobytes() + (values * np.sign(values[:1])).tobytes() for at, values in rows)
        return np.array([seen.setdefault(key, len(seen)) for key in keys])

    def product_errors(self, x: Array) -> Array:
        """A bound on the rounding in each product, with what it inherits from its factors."""
        (left, right, _), (left_size, right_size, _) = self.f.factors(x), self.sizes.factors(np.abs(x))
        inherited = np.abs(left) * right_size + left_size * np.abs(right)
        return self.rounding * (inherited / 2 + self.rounding * left_size * right_size)

    def errors(self, x: Array) -> Array:
        """A bound on the rounding in f(x)."""
        linear = self.sizes.linear @ np.append(np.abs(x), 1.0)
        return self.sizes.weights @ self.product_errors(x) + self.rounding * linear

    @cached_property
    def units(self) -> Array:
        """For each column, the size at which it rivals its rows' constants, or 1 if there are none."""
        sizes = self.sizes
        left, right, rows = (
            1 / np.where(size > 0, size, np.inf) for size in sizes.factors(np.zeros(self.width))
        )
        rows[0] = 0
        inverse = (left @ sizes.left + right @ sizes.right + rows @ sizes.linear)[:-1]
        inverse += np.sqrt(sizes.matrix(rows).sum(axis=1))
        return 1 / np.where(inverse > 0, inverse, 1.0)

    @cached_property
    def beside_constants(self) -> Array:
        """At most 1, the user's own unit, so that no far-away bound raises a tolerance."""
        return np.minimum(self.units, 1.0)

    def scales(self, x: Array) -> Array:
        """For each column, its variable's largest entry, or the size at which one rivals the constants."""
        scales = np.zeros(self.variables.max() + 1)
        np.maximum.at(scales, self.variables, np.maximum(np.abs(x), self.beside_constants))
        return scales[self.variables]

    def columns_of(self, rows: Array) -> Array:
        """Whether each column is in a product of one of these rows."""
        return np.asarray(self.sizes.matrix(1.0 * rows).any(axis=1))

    def strengthened(self) -> QuadraticProgram | None:
        """The same problem, with products of its affine constraints (Sherali and Adams) as further rows.

        An equation is multiplied by each unknown, and inequalities by each other: if those pairs are too
        many, only the ones in the same unknowns, such as two bounds.
        """
        rows, curved = len(self.is_equality), self.columns_of(np.ones(len(self.is_equality)))
        pattern = as_dense(self.sizes.linear)[:, :-1] > 0
        usable = ~self.is_curved & pattern.any(axis=1) & ~(pattern & ~curved).any(axis=1)
        equations, bounds = (np.flatnonzero(usable & kind) for kind in (self.is_equality, self.is_inequality))
        if len(bounds) > 2 * MOST_PRODUCTS:
            return None
        first, second = (bounds[side] for side in np.triu_indices(len(bounds), 1))
        if len(first) > MOST_PRODUCTS:
            supports = np.unique(pattern, axis=0, return_inverse=True)[1]
            first, second = (side[supports[first] == supports[second]] for side in (first, second))
        is_equality = np.repeat([True, False], [len(equations) * curved.sum(), len(first)])
        first = np.append(np.repeat(equations, curved.sum()), first)
        second = np.append(np.tile(rows + np.flatnonzero(curved), len(equations)), second)
        if not 0 < len(first) <= MOST_PRODUCTS:
            return None
        return replace(
            self,
            f=self.f.extended(first, second, -np.ones(len(first))),
            sizes=self.sizes.extended(first, second, np.ones(len(first))),
            is_equality=np.append(self.is_equality, is_equality),
            atoms=np.append(self.atoms, self.grouping.shape[0] + np.arange(len(first))),
            multiples=Multiples(equations, np.flatnonzero(curved), rows + np.flatnonzero(is_equality)),
        )

    def without_identities(self) -> QuadraticProgram:
        """With 0 = 0 for each equation whose products cancel, such as the imaginary part of xᴴx = 1."""
        x = self.units * np.random.default_rng(0).uniform(1, 2, self.width)
        cancels = self.is_equality & self.is_curved & (np.abs(self.f(x)) <= self.errors(x))
        if not cancels.any():
            return self
        kept = sparse.diags_array(1.0 * ~(cancels & (abs(self.f.coefficients(0 * x)).sum(axis=1) == 0)))
        f, sizes = (
            Functions.of(g.left, g.right, kept @ g.weights, kept @ g.linear) for g in (self.f, self.sizes)
        )
        return replace(self, f=f, sizes=sizes)


class Lowered:
    """A reading as a `QuadraticProgram`, whose row i + 1 is row i of `translation.program`."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.translation = reading, Translation(reading.linear)
        linear, lower = self.translation.program, self.translation.lower
        self.variables = dict(list(self.translation.variables.items())[: len(reading.problem.variables())])
        self.width = width = sum(placed.variable.size for placed in self.variables.values())
        columns = {
            placed.variable.id: placed.columns.ravel() for placed in self.translation.variables.values()
        }
        products = [p for p in reading.products if p.output.id in columns]
        none = Affine.constant(np.zeros(0))
        left, right = (
            Affine.stack([none, *(lower(getattr(p, s)) for p in products)]) for s in ("left", "right")
        )
        outputs = np.concatenate(
            [np.zeros(0, int), *(np.broadcast_to(columns[p.output.id], p.left.size) for p in products)]
        )
        rows = Affine.stack([linear.objective, *(r.arguments for r in linear.constraints)])

        def functions(magnitude: bool) -> Functions:
            L, R, F = (_matrix(affine, linear.width, magnitude) for affine in (left, right, rows))
            own = np.append(np.arange(width), linear.width)
            return Functions.of(L[:, own], R[:, own], F[:, outputs], F[:, own])

        kinds = [np.full(r.arguments.size, isinstance(r.cone, Zero)) for r in linear.constraints]
        is_equality, atoms = np.concatenate([[False], *kinds]), outputs - width
        self.program = QuadraticProgram(
            functions(False), functions(True), is_equality, atoms, linear.variables[:width]
        ).without_identities()
        self.radii = np.zeros(len(is_equality))  # Δ, in a row that stands for a bound on a norm
        for entry in self.translation.constraints:
            if entry.label in reading.radii:
                self.radii[entry.rows + 1] = as_dense(reading.radii[entry.label].value)
        self.slopes = np.where(self.radii > 0, 2 * self.radii, 1.0)  # of a row in the constraint as written

    def values(self, x: Array) -> dict[str, Array]:
        return {name: np.asarray(x[placed.columns]) for name, placed in self.variables.items()}

    def point(self, values: dict[str, Any]) -> Array:
        return np.concatenate([np.ravel(values[name]) for name in self.variables])

    def multipliers(self, by_label: dict[str, Any]) -> Array:
        """By row, with 1 for the objective, from those of the constraints as they are written."""
        return np.append(1.0, self.translation.by_row(by_label)) / self.slopes


def _matrix(affine: Affine, width: int, magnitude: bool) -> sparse.csr_array:
    rows, columns, values = affine.entries
    matrix = sparse.csr_array(
        (np.abs(values) if magnitude else values, (rows, columns)), (affine.size, width)
    )
    offset = affine.offset_size if magnitude else affine.offset
    if not (np.isfinite(offset).all() and np.isfinite(values).all()):
        raise ValueError("problem has an infinity in a product.")
    return sparse.hstack([matrix, offset[:, None]], "csr")
