"""Products with a data matrix, which is kept as it was given, with no copy."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexlin.duality.problem.support import check_coefficients
from convexlin.duality.program.entries import Array, Entries, entries_of

BLOCK_ENTRIES = 50_000  # of a dense matrix, which stay in cache between two uses
# Up to this many entries, |M| is kept once it has been needed more often than one verdict needs it.
KEPT_ENTRIES, FEW_USES = 1 << 21, 4
THIN = (2, 3)  # so few columns are quicker one at a time than by a product that first repacks the matrix


def _product(matrix: Any, columns: Array) -> Array:
    if columns.shape[1] in THIN and isinstance(matrix, np.ndarray):
        return np.matmul(matrix, columns.T.copy()[:, :, None])[:, :, 0].T
    return matrix @ columns


class Data:
    """A dense or sparse matrix, with what is derived from it computed once."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self._magnitude_uses = matrix, 0
        self._last: tuple[Array, Array] | None = None  # the last product with the transpose, and its factor

    @cached_property
    def magnitude(self) -> Any:
        return abs(self.matrix)

    @cached_property
    def _transposes(self) -> tuple[Any, Any]:
        return self.matrix.T, self.magnitude.T

    def times(self, columns: Array, magnitude: bool) -> Array:
        """M @ columns, or with `magnitude` |M| @ columns."""
        parts = [_product(block, columns) for _, block in self._blocks(columns, magnitude)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def transposed_times(self, columns: Array, magnitude: bool) -> Array:
        """Dual points often differ in the rows of a penalty alone, so the last large product is kept."""
        if magnitude or self.matrix.size < BLOCK_ENTRIES:
            return self._transposed_times(columns, magnitude)
        if (last := self._last) is None or not np.array_equal(last[1], columns):
            self._last = last = self._transposed_times(columns, magnitude), columns.copy()
        return last[0].copy()

    def _transposed_times(self, columns: Array, magnitude: bool) -> Array:
        if sparse.issparse(self.matrix):
            return self._transposes[magnitude] @ columns
        return reduce(
            add, (_product(block.T, columns[rows]) for rows, block in self._blocks(columns, magnitude))
        )

    def _blocks(self, columns: Array, magnitude: bool) -> Iterator[tuple[slice, Any]]:
        """A large dense matrix comes a few rows at a time, so that |M| is never a second copy of it."""
        matrix = self.matrix
        large = isinstance(matrix, np.ndarray) and matrix.size > 2 * BLOCK_ENTRIES
        self._magnitude_uses += magnitude
        is_kept = self._magnitude_uses > FEW_USES and matrix.size <= KEPT_ENTRIES
        if not large or not ((magnitude and not is_kept) or columns.shape[1] in THIN):
            yield slice(None), self.magnitude if magnitude else matrix
            return
        step = max(BLOCK_ENTRIES // matrix.shape[1], 32)
        for rows in (slice(first, first + step) for first in range(0, len(matrix), step)):
            yield rows, np.abs(matrix[rows]) if magnitude else matrix[rows]

    @cached_property
    def column_counts(self) -> Array:
        if sparse.issparse(self.matrix):
            return self.matrix.count_nonzero(axis=0)
        if self.matrix.all():
            return np.full(self.matrix.shape[1], len(self.matrix))
        return np.count_nonzero(self.matrix, axis=0)


class Product(NamedTuple):
    """Adds outer ∘ vec(M (inner ∘ z[columns])) to `rows`. `columns` and `inner` are matrices."""

    data: Data
    columns: Array
    inner: Array
    outer: Array
    rows: Array

    def entries(self) -> Entries:
        i, j, values = entries_of(self.data.matrix)
        if (count := self.columns.shape[1]) == 1:
            return Entries(self.rows[i], self.columns[:, 0][j], values * self.inner[:, 0][j] * self.outer[i])
        check_coefficients(len(i) * count)
        outputs = (i[:, None] * count + np.arange(count)).ravel()
        values = (values[:, None] * self.inner[j]).ravel() * self.outer[outputs]
        return Entries(self.rows[outputs], self.columns[j].ravel(), values)

    def only(self, places: Array, rows: Array | None = None) -> list[Product]:
        """These entries of the result, added to other `rows` if those are given."""
        rows, count, found = self.rows[places] if rows is None else rows, self.columns.shape[1], []
        for k in range(count):
            own = np.flatnonzero(places % count == k)
            data, at = self.data, places[own] // count
            if len(own):
                data = data if np.array_equal(at, np.arange(data.matrix.shape[0])) else Data(data.matrix[at])
                inner = self.columns[:, k : k + 1], self.inner[:, k : k + 1]
                found.append(Product(data, *inner, self.outer[places[own]], rows[own]))
        return found

    def at(self, rows: Array, size: int) -> list[Product]:
        """Its part in these of `size` rows, if no two of its entries are added to one."""
        places = np.full(size, -1)
        places[self.rows] = np.arange(len(self.rows))
        targets = np.flatnonzero(places[rows] >= 0)
        places = places[rows[targets]]
        if len(places) != len(self.rows) or np.bincount(places).max() > 1:
            return self.only(places, targets)
        moved = np.empty_like(targets)
        moved[places] = targets
        return [self._replace(rows=moved)]

    def premultiplied(self, matrix: Any) -> Product:
        """For a product with one column."""
        left, height = matrix[:, self.rows] * self.outer, matrix.shape[0]
        data = Data((left.tocsr() if sparse.issparse(left) else left) @ self.data.matrix)
        return Product(data, self.columns, self.inner, np.ones(height), np.arange(height))
