"""Affine maps z ↦ Az + b, as sparse entries and products with data matrices."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse

from convexlin.duality.problem.support import check_coefficients
from convexlin.duality.program.entries import Entries, Run, as_slice, entries_of, join, split_runs
from convexlin.duality.program.products import Data, Product

Array = np.ndarray

# Past a few products, as from a loop, the small ones are spelled out so that a map stays one flat list.
FEW_PRODUCTS, SMALL_PRODUCT = 4, 10_000
LONG_COLUMN = 128


def finite_part(values: Array) -> Array:
    """Zero in place of NaN and ±∞, at a tenth of the cost of `np.nan_to_num`."""
    return np.where(np.isfinite(values), values, 0.0)


def _sums(targets: Array, values: Array, size: int) -> Array:
    if size == 1:  # pairwise, as a long running sum of like terms rounds steadily
        return values.sum(keepdims=True, dtype=float)
    return np.bincount(targets, values, size) if len(targets) else np.zeros(size)


def _add_at(result: Array, places: Array | slice | int, values: Array) -> None:
    if isinstance(places, np.ndarray):
        result += np.bincount(places, values, len(result))
    else:
        result[places] += values if isinstance(places, slice) else values.sum()


def _in_one_row(part: Entries) -> Entries:
    """A broadcast variable's entries become one of each sign: a long sum of equal terms rounds steadily."""
    _, columns, values = part
    if len(columns) > 64 and columns[0] == columns[-1] and (columns == columns[0]).all():
        columns, values = columns[:2], np.array([np.maximum(values, 0).sum(), np.minimum(values, 0).sum()])
    return Entries(np.zeros(len(columns), int), columns, values)


@dataclass(frozen=True, eq=False)
class Affine:
    """A vector of affine functions. `offset_size` sums the magnitudes of what was added into `offset`."""

    offset: Array
    offset_size: Array
    parts: tuple[Entries, ...] = ()
    products: tuple[Product, ...] = ()

    @staticmethod
    def constant(values: Array) -> Affine:
        return Affine(values, np.abs(values))

    @staticmethod
    def pick(columns: Array, values: Array | None = None) -> Affine:
        """Row i is values[i] · z[columns[i]]."""
        size = len(columns)
        part = Entries(np.arange(size), columns, np.ones(size) if values is None else values)
        return Affine(zeros := np.zeros(size), zeros, (part,))

    @staticmethod
    def dot(coefficients: Array, constant: float = 0.0) -> Affine:
        """The one row coefficientsᵀz + constant."""
        columns = np.flatnonzero(coefficients)
        part = Entries(np.zeros(len(columns), int), columns, coefficients[columns])
        return Affine(np.array([constant]), np.array([abs(constant)]), (part,))

    @staticmethod
    def total(terms: Sequence[Affine]) -> Affine:
        offset, size = terms[0].offset, terms[0].offset_size
        for term in terms[1:]:
            offset, size = offset + term.offset, size + term.offset_size
        parts = [part for term in terms for part in term.parts]
        return Affine._gathered(offset, size, parts, [product for term in terms for product in term.products])

    @staticmethod
    def stack(pieces: Sequence[Affine]) -> Affine:
        if len(pieces) == 1:
            return pieces[0]
        parts, products, start = [], [], 0
        for piece in pieces:
            parts += [Entries(rows + start, columns, values) for rows, columns, values in piece.parts]
            products += [product._replace(rows=product.rows + start) for product in piece.products]
            start += piece.size
        offset = np.concatenate([piece.offset for piece in pieces])
        size = np.concatenate([piece.offset_size for piece in pieces])
        return Affine._gathered(offset, size, parts, products)

    @staticmethod
    def _gathered(offset: Array, size: Array, parts: list[Entries], products: list[Product]) -> Affine:
        if len(products) > FEW_PRODUCTS:
            parts += [p.entries() for p in products if p.data.matrix.size < SMALL_PRODUCT]
            products = [p for p in products if p.data.matrix.size >= SMALL_PRODUCT]
        return Affine(offset, size, (join(parts),) if parts else (), tuple(products))

    @property
    def size(self) -> int:
        return len(self.offset)

    def __add__(self, other: Affine) -> Affine:
        return Affine.total([self, other])

    def __neg__(self) -> Affine:
        return self.scaled(-1.0)

    def __sub__(self, other: Affine) -> Affine:
        return self + -other

    def linear_part(self) -> Affine:
        return Affine(np.zeros(self.size), np.zeros(self.size), self.parts, self.products)

    def scaled(self, factors: Array | float) -> Affine:
        def at(rows: Array) -> Array | float:
            return factors[rows] if isinstance(factors, np.ndarray) else factors

        return Affine(
            self.offset * factors,
            self.offset_size * abs(factors),
            tuple(Entries(rows, columns, values * at(rows)) for rows, columns, values in self.parts),
            tuple(p._replace(outer=p.outer * at(p.rows)) for p in self.products),
        )

    def summed(self, targets: Array, size: int) -> Affine:
        """Row i is added into row targets[i]."""
        return Affine(
            _sums(targets, self.offset, size),
            _sums(targets, self.offset_size, size),
            tuple(
                _in_one_row(part) if size == 1 else part._replace(rows=targets[part.rows])
                for part in self.parts
            ),
            tuple(p._replace(rows=targets[p.rows]) for p in self.products),
        )

    def take(self, rows: Array) -> Affine:
        if len(rows) == self.size and np.array_equal(rows, np.arange(self.size)):
            return self
        if not self.parts and not self.products:
            return Affine(self.offset[rows], self.offset_size[rows])
        if 32 * len(rows) >= self.size and self._has_large_products and self._reads_products_once:
            bare = Affine(self.offset, self.offset_size, self.parts).take(rows)
            products = [part for product in self.products for part in product.at(rows, self.size)]
            return Affine._gathered(bare.offset, bare.offset_size, list(bare.parts), products)
        if self._picked is not None:
            part = Entries(np.arange(len(rows)), self._picked.columns[rows], self._picked.values[rows])
        elif 2 * len(rows) >= self.size and np.bincount(rows, minlength=1).max() <= 1:  # needs no sort
            places, (old, columns, values) = np.full(self.size, -1), self.entries
            places[rows] = np.arange(len(rows))
            kept = slice(None) if len(rows) == self.size else np.flatnonzero(places[old] >= 0)
            part = Entries(places[old[kept]], columns[kept], values[kept])
        else:
            starts, columns, values = self.by_row
            counts = starts[rows + 1] - starts[rows]
            check_coefficients(counts.sum())
            places = np.repeat(starts[rows] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
            part = Entries(np.repeat(np.arange(len(rows)), counts), columns[places], values[places])
        return Affine(self.offset[rows], self.offset_size[rows], (part,))

    def premultiplied(self, data: Data, count: int = 1) -> Affine:
        """M @ self, where self is a matrix with `count` columns, stored row by row."""
        matrix, size = data.matrix, data.matrix.shape[0] * count
        offset = offset_size = np.zeros(size)
        if self.offset_size.any():
            offset = (matrix @ self.offset.reshape(-1, count)).ravel()
            offset_size = data.times(self.offset_size.reshape(-1, count), magnitude=True).ravel()
        if self._picked is not None:
            columns, inner = (array.reshape(-1, count) for array in self._picked[1:])
            product = Product(data, columns, inner, np.ones(size), np.arange(size))
            return Affine(offset, offset_size, (), (product,))
        if count == 1 and self._has_large_products and all(p.columns.shape[1] == 1 for p in self.products):
            (rows, columns, values), products = (
                join(self.parts),
                tuple(p.premultiplied(matrix) for p in self.products),
            )
        else:
            (rows, columns, values), products = self.entries, ()
        if size == 1 and isinstance(matrix, np.ndarray) and len(rows) and np.ptp(columns) < 4 * len(rows):
            first = columns.min()
            sums = _sums(columns - first, matrix[0][rows] * values, columns.max() - first + 1)
            used = np.flatnonzero(sums)
            return Affine(offset, offset_size, (Entries(0 * used, first + used, sums[used]),), products)
        used, compact = np.unique(columns, return_inverse=True)
        inner_matrix = sparse.csr_array((values, (rows, compact)), shape=(self.size, len(used)))
        if count > 1:
            check_coefficients(int(data.column_counts.sum()) * count)
        operator = matrix if count == 1 else sparse.kron(matrix, sparse.eye_array(count), format="csr")
        rows, compact, values = entries_of(operator @ inner_matrix)
        return Affine(offset, offset_size, (Entries(rows, used[compact], values),), products)

    def rowwise(self, data: Data, count: int) -> Affine:
        """self @ Mᵀ, where self is a matrix with `count` rows."""
        product = self.take(np.arange(self.size).reshape(count, -1).T.ravel()).premultiplied(data, count)
        return product.take(np.arange(product.size).reshape(-1, count).T.ravel())

    def with_offset(self, offset: Array, offset_size: Array) -> Affine:
        """What was derived from the linear part is kept."""
        moved = copy(self)
        vars(moved).update(offset=offset, offset_size=offset_size)
        return moved

    def has_linear_part_of(self, other: Affine) -> bool:
        """As it is stored, so False may be said of two that are equal."""
        if len(self.parts) != len(other.parts) or len(self.products) != len(other.products):
            return False
        pairs = zip(chain(*self.parts, *self.products), chain(*other.parts, *other.products), strict=True)
        return all(
            a is b or (isinstance(a, Array) and isinstance(b, Array) and np.array_equal(a, b))
            for a, b in pairs
        )

    @property
    def _has_large_products(self) -> bool:
        return any(product.data.matrix.size >= SMALL_PRODUCT for product in self.products)

    @cached_property
    def _reads_products_once(self) -> bool:
        """No row is a sum over several rows of one product."""
        return all(np.bincount(product.rows).max() == 1 for product in self.products)

    def entries_in(self, marked: Array) -> Entries:
        """Those of the marked rows. Of a large data matrix, no other rows are spelled out."""
        if self._has_large_products and "entries" not in vars(self):
            parts = [part for p in self.products for part in p.only(np.flatnonzero(marked[p.rows]))]
            found = join([*self.parts, *(part.entries() for part in parts)])
        else:
            found = self.entries
        kept = marked[found.rows] & (found.values != 0)
        return Entries(*(part[kept] for part in found))

    @cached_property
    def _split(self) -> tuple[Entries, list[Product]]:
        """One list of the parts and the small sparse products, which is quicker to apply; and the others."""
        parts, products = list(self.parts), []
        for p in self.products:
            if sparse.issparse(p.data.matrix) and p.data.matrix.size * p.columns.shape[1] < SMALL_PRODUCT:
                parts.append(p.entries())
            else:
                products.append(p)
        return join(parts), products

    @cached_property
    def _runs(self) -> tuple[list[Run], Entries, list[tuple[Product, Array | slice]]]:
        """`_split` with slices where they will do: the runs, the other entries, and each product's rows."""
        spelled, products = self._split
        return *split_runs(spelled), [(p, as_slice(p.rows)) for p in products]

    @cached_property
    def _by_column(self) -> tuple[Entries, list[tuple[int, Array, Array]]]:
        """The entries outside the runs, with a few long columns apart, to be summed pairwise.

        A running sum of many equal terms rounds steadily, and soon by more than the checker allows.
        """
        rows, columns, values = spelled = self._runs[1]
        if (
            len(rows) < LONG_COLUMN
            or not 0 < (is_long := np.bincount(columns) >= LONG_COLUMN).sum() <= FEW_PRODUCTS
        ):
            return spelled, []
        places = {column: np.flatnonzero(columns == column) for column in np.flatnonzero(is_long).tolist()}
        others = np.flatnonzero(~is_long[columns])
        long = [(column, rows[own], values[own]) for column, own in places.items()]
        return Entries(rows[others], columns[others], values[others]), long

    @cached_property
    def entries(self) -> Entries:
        spelled, products = self._split
        rows, columns, values = join([spelled, *(product.entries() for product in products)])
        kept = values != 0
        return (
            Entries(rows, columns, values) if kept.all() else Entries(rows[kept], columns[kept], values[kept])
        )

    def matrix(self, width: int) -> sparse.csr_array:
        rows, columns, values = self.entries
        return sparse.csr_array((values, (rows, columns)), shape=(self.size, width))

    @cached_property
    def singletons(self) -> Entries:
        """The rows that hold one column alone."""
        rows, columns, values = join(self.parts)
        alone = np.bincount(rows, minlength=self.size) == 1
        for product in self.products:
            alone[product.rows] = False
        kept = alone[rows] & (values != 0)
        return Entries(rows[kept], columns[kept], values[kept])

    @cached_property
    def _picked(self) -> Entries | None:
        """The entries, if row i holds entry i and no other."""
        if len(self.parts) != 1 or self.products:
            return None
        return self.parts[0] if np.array_equal(self.parts[0].rows, np.arange(self.size)) else None

    @cached_property
    def by_row(self) -> tuple[Array, Array, Array]:
        """Where each row starts among the columns and values, sorted by row."""
        rows, columns, values = self.entries
        order = np.argsort(rows, kind="stable")
        return np.searchsorted(rows[order], np.arange(self.size + 1)), columns[order], values[order]

    def apply(self, z: Array, *, magnitude: bool = False) -> Array:
        """Az, or with `magnitude` |A|z."""
        sign = np.abs if magnitude else np.asarray
        runs, (rows, columns, values), products = self._runs
        result = _sums(rows, sign(values) * z[columns], self.size)
        for run in runs:
            _add_at(result, run.rows, sign(run.values) * z[run.columns])
        for p, own in products:
            if (inner := sign(p.inner) * z[p.columns]).any():
                _add_at(result, own, sign(p.outer) * p.data.times(inner, magnitude).ravel())
        return result

    def __call__(self, z: Array) -> Array:
        return self.apply(z) + self.offset

    def magnitude(self, sizes: Array) -> Array:
        return self.apply(sizes, magnitude=True) + self.offset_size

    def adjoint(self, y: Array, width: int, *, magnitude: bool = False, wanted: Array | None = None) -> Array:
        """Aᵀy, or with `magnitude` |A|ᵀy. It may be wrong outside the `wanted` columns."""
        sign = np.abs if magnitude else np.asarray
        (rows, columns, values), long = self._by_column
        result = _sums(columns, sign(values) * y[rows], width)
        for column, rows, values in long:
            result[column] += (sign(values) * y[rows]).sum()
        runs, _, products = self._runs
        for run in runs:
            _add_at(result, run.columns, sign(run.values) * y[run.rows])
        for p, own in products:
            if wanted is not None and not wanted[p.columns].any():
                continue
            weights = (sign(p.outer) * y[own]).reshape(-1, p.columns.shape[1])
            image = p.data.transposed_times(weights, magnitude)
            result += np.bincount(p.columns.ravel(), (sign(p.inner) * image).ravel(), width)
        return result

    def column_counts(self, marked: Array, width: int) -> Array:
        """How many of the marked rows each column appears in; within a product, in proportion."""
        (rows, columns, values), products = self._split
        result = _sums(columns, marked[rows] & (values != 0), width)
        for p in products:
            counts = np.repeat(p.data.column_counts * marked[p.rows].mean(), p.columns.shape[1])
            result += np.bincount(p.columns.ravel(), counts, width)
        return result
