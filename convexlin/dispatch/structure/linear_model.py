"""The parts that the linear methods share: scores Xw + b, a linear term, and labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.index import special_index
from scipy import sparse

from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.entries import Entries, join
from convexlin.duality.program.program import Program
from convexlin.inputs.arrays import as_dense


def common(values: Array) -> float | None:
    """The value that all entries share, up to rounding."""
    if values.size == 0:
        return None
    low, high = values.min(), values.max()
    return float(high) if high - low <= 1e-14 * abs(high) else None


def is_level(values: Array) -> bool:
    """Whether each row of a matrix is constant."""
    return values.shape[1] == 1 or bool((values == values[:, :1]).all())


def scale_rows(X: Any, factors: Array) -> Any:
    return sparse.diags_array(factors) @ X if sparse.issparse(X) else X * factors[:, None]


@dataclass(frozen=True)
class Scores:
    """Rows that, less their offsets, are unit[i] · (X[i] @ (gain ∘ z[columns]) + z[intercepts])."""

    X: Any
    columns: Array
    gain: Array | float
    intercepts: Array | None
    unit: Array

    def point(self, width: int, w: Array, b: Array | float) -> Array:
        z = np.zeros(width)
        z[self.columns] = np.reshape(w, self.columns.shape) / self.gain
        if self.intercepts is not None:
            z[self.intercepts] = b
        return z

    def coefficients(self, z: Array) -> tuple[Array, Any]:
        """The w and b of a point, which have no axis for the outputs if there is one."""
        w = z[self.columns] * self.gain
        b = np.zeros(w.shape[1]) if self.intercepts is None else z[self.intercepts]
        return (w, b) if w.shape[1] > 1 else (w[:, 0], b[0])

    def by_output(self, z: Array, factors: Array | float) -> Array:
        """A row for each output: the entries of w, times these factors, and then that of b or zero."""
        last = np.zeros(self.columns.shape[1]) if self.intercepts is None else z[self.intercepts]
        return np.vstack([z[self.columns] * factors, last]).T

    def covers(self, linear: Array, bounded: Array) -> bool:
        """Whether the linear term is one of w and b, and the bounded columns are in w."""
        is_own = np.zeros(len(linear), bool)
        is_own[self.columns] = True
        if not is_own[bounded].all():
            return False
        is_own[[] if self.intercepts is None else self.intercepts] = True
        return np.count_nonzero(linear[is_own]) == np.count_nonzero(linear)

    def weight(self, prices: Array, power: float) -> float | None:
        """The price of |w|ᵖ that every coefficient has, for a penalty with these prices by column."""
        return common(prices[self.columns] / np.abs(self.gain) ** power)

    def evened(self, squares: Array) -> Scores:
        """The same scores, with the features rescaled so that a squared penalty is alike on all."""
        own = squares[self.columns]
        if self.weight(squares, 2) is not None or not own.all() or not is_level(own):
            return self
        gain = np.sqrt(own[:, :1])
        return replace(self, X=scale_rows(self.X.T, (self.gain / gain)[:, 0]).T, gain=gain)


def read_scores(arguments: Affine, rows: Array, penalised: Array, count: int, spell: bool) -> Scores | None:
    """`rows` of `arguments` as the scores of `count` outputs. An intercept is never `penalised`.

    With `spell`, the rows may be written out entry by entry.
    """
    found = (_from_entries if spell else _from_product)(arguments, rows, penalised, count)
    if found is None:
        return None
    X, columns, outer, intercepts, unit = found
    used = columns.ravel() if intercepts is None else np.append(columns, intercepts)
    present = slice(None) if unit.all() else unit != 0
    if (
        not columns.size
        or np.bincount(used).max() > 1
        or np.count_nonzero(outer[present]) < np.count_nonzero(outer)
    ):
        return None
    ratios = outer[present] / unit[present]
    if gain := common(ratios):
        return Scores(X, columns, gain, intercepts, unit)
    return Scores(scale_rows(X, outer / np.where(unit != 0, unit, 1)), columns, 1.0, intercepts, unit)


Parts = tuple[Any, Array, Array, Array | None, Array]  # X, its columns, its row factors, intercepts, theirs


def _from_product(arguments: Affine, rows: Array, penalised: Array, count: int) -> Parts | None:
    """The usual spelling, X @ w + b, which needs no copy of X."""
    if not arguments.products or any(other.data.matrix.shape[1] > 1 for other in arguments.products[1:]):
        return None
    product, *others = arguments.products  # cvxpy broadcasts a row of intercepts by a product
    if product.columns.shape[1] != count or not np.array_equal(product.rows, rows):
        return None
    inner, outer, on = common(product.inner), product.outer.reshape(-1, count), penalised[product.columns]
    if not inner or not is_level(outer) or on.any() != on.all():
        return None
    head = product.data.matrix, product.columns, inner * outer[:, 0]
    rest = _restricted(join([*arguments.parts, *(other.entries() for other in others)]), rows, arguments.size)
    if not len(rest.rows):
        return *head, None, head[2]
    intercepts, factors = (
        np.full(count, -1),
        np.bincount(rest.rows, rest.values, len(rows)).reshape(-1, count),
    )
    outputs = rest.rows % count if count > 1 else np.zeros(len(rest.rows), int)
    intercepts[outputs] = rest.columns
    if (intercepts[outputs] != rest.columns).any() or not is_level(factors):
        return None
    return None if penalised[intercepts].any() else (*head, intercepts, factors[:, 0])


def _from_entries(arguments: Affine, rows: Array, penalised: Array, count: int) -> Parts | None:
    at, columns, values = _restricted(arguments.entries, rows, arguments.size)
    matrix = sparse.csr_array((values, (at, columns)), shape=(len(rows), len(penalised)))
    blocks = [matrix[k::count] for k in range(count)]
    used = [np.unique(block.indices) for block in blocks]
    if any(len(own) != len(used[0]) for own in used):
        return None
    X, places = blocks[0][:, used[0]], np.column_stack(used)
    if any((block[:, own] != X).nnz for block, own in zip(blocks[1:], used[1:], strict=True)):
        return None
    sizes, ones = abs(X), np.ones(X.shape[0])
    level = (sizes.max(axis=0).toarray() == sizes.min(axis=0).toarray()).ravel()
    loose = ~penalised[places].any(axis=1)
    candidates = np.flatnonzero(loose if loose.sum() == 1 and len(loose) > 1 else loose & level)
    X = X.toarray() if X.nnz * 4 > X.shape[0] * X.shape[1] else X
    if not len(candidates):
        return X, places, ones, None, ones
    chosen = np.arange(len(places)) == candidates[-1]
    X, unit = X[:, ~chosen], X @ chosen
    return X, places[~chosen], 1.0 * (abs(X).sum(axis=1) + abs(unit) > 0), places[candidates[-1]], unit


def _restricted(entries: Entries, rows: Array, height: int) -> Entries:
    """The entries in these rows, which are in order, renumbered."""
    if len(rows) == height and entries.values.all():
        return entries
    number = np.full(height, -1)
    number[rows] = np.arange(len(rows))
    kept = (number[entries.rows] >= 0) & (entries.values != 0)
    return Entries(number[entries.rows[kept]], entries.columns[kept], entries.values[kept])


def variable_cost(program: Program) -> Array:
    """The objective's linear part."""
    return np.where(program.is_output, 0.0, program.cost)


def label_like(root: cp.Expression, shape: tuple[int, int]) -> Iterator[Array]:
    """Each pattern of that shape which a constant or an index in the expression could stand for."""
    pending: list[Any] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, cp.Constant | cp.Parameter) and node.size == shape[0] * shape[1]:
            value = np.asarray(as_dense(node.value))
            marks = (value.T if value.shape == shape[::-1] != shape else value).reshape(shape) != 0
            yield from (marks, ~marks)
        elif isinstance(node, special_index) and node.args[0].size == shape[0] * shape[1]:
            marks = np.zeros(node.args[0].shape, bool)
            marks[node.key] = True
            yield marks.reshape(shape)
        pending += [part for part in node.args if isinstance(part, cp.Expression)]
