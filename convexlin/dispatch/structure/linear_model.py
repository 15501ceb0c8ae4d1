"""The parts that the linear methods share: a penalty on bare variables, and scores Xw + b."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.index import special_index
from scipy import sparse

from convexlin.duality.atoms.cones import Nonpositive
from convexlin.duality.atoms.function import ConvexFunction
from convexlin.duality.atoms.quadratic import SQUARE
from convexlin.duality.certify.tolerances import rounding
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.convex_atoms import ABS
from convexlin.duality.program.entries import Entries, join
from convexlin.duality.program.program import ConeConstraint, Program, Term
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


class LoneRows(NamedTuple):
    """Rows of the program that are values∘z[columns] + offsets: a penalty's, or else bounds."""

    rule: ConvexFunction | None
    rows: Array
    columns: Array
    values: Array
    prices: Array
    offsets: Array


@dataclass(frozen=True)
class Penalised:
    """Σ squares∘z² + Σ absolutes∘|z| within bounds, and the rows of the one other term, if there is one."""

    squares: Array
    absolutes: Array
    loss: Term | None
    loss_rows: Array
    lone: list[LoneRows]
    square: Term | None  # of the loss's outputs, which then have no price of their own

    @cached_property
    def columns(self) -> Array:
        return (self.squares > 0) | (self.absolutes > 0)

    @cached_property
    def _bounds(self) -> list[LoneRows]:
        return [own for own in self.lone if own.rule is None]

    @property
    def bounded(self) -> Array:
        return np.concatenate([np.zeros(0, int), *(own.columns for own in self._bounds)])

    @cached_property
    def limits(self) -> Array:
        """The least and the greatest value of each column."""
        limits = np.empty((2, len(self.squares)))
        limits[0], limits[1] = -np.inf, np.inf
        for own in self._bounds:
            ends = -own.offsets / own.values + 0.0
            np.maximum.at(limits[0], own.columns, np.where(own.values < 0, ends, -np.inf))
            np.minimum.at(limits[1], own.columns, np.where(own.values > 0, ends, np.inf))
        return limits

    def onto_bounds(self, z: Array) -> Array:
        """Undo the rounding that a change of units left in the entries that are at a bound."""
        for limit in self.limits[:, (at := self.bounded)] if self._bounds else ():
            z[at] = np.where(np.abs(z[at] - limit) <= rounding(0) * np.abs(z[at]), limit, z[at])
        return z

    def balance(self, state: Array, z: Array, residual: Array) -> None:
        """Give the lone rows the slopes that cancel the `residual` of stationarity that the others leave.

        Rows on a kink or a bound take their part first, at no cost to the dual's value.
        """
        moves: list[tuple[int, LoneRows, Any, Any]] = []  # the turn of each, and how far its slopes may move
        for own in self.lone:
            a = own.values * z[own.columns] + own.offsets
            if own.rule is None:
                moves.append((0, own, 0.0, np.where(a >= -rounding(0) * np.abs(own.offsets), np.inf, 0.0)))
                continue
            state[own.rows] = slopes = 2 * a if own.rule == SQUARE else np.sign(a)
            np.add.at(residual, own.columns, own.prices * own.values * slopes)
            if own.rule == SQUARE:
                moves.append((1, own, -np.inf, np.inf))
            else:
                moves += [(0, own, -1.0 * (a == 0), 1.0 * (a == 0)), (2, own, None, None)]
        for _, own, low, high in sorted(moves, key=lambda move: move[0]):
            rates, slopes = own.prices * own.values, state[own.rows]
            low, high = (-1 - slopes, 1 - slopes) if low is None else (low, high)
            wanted = -residual[own.columns] / rates
            able = np.where(wanted > 0, high, low) != 0
            wanted /= np.maximum(np.bincount(own.columns, able)[own.columns], 1)
            change = np.minimum(np.maximum(wanted, low), high)
            state[own.rows] = slopes + change
            np.add.at(residual, own.columns, rates * change)


def split_penalty(program: Program, *, is_smooth: bool = False) -> Penalised | None:
    """If the loss `is_smooth` it may be the square of another term, and all constraints must be bounds."""
    square = program.terms[-1] if program.nested.any() else None
    if square and not (is_smooth and square.rule == SQUARE):
        return None
    lone = [_as_bounds(program, r) for r in program.constraints if is_smooth]
    if not all(lone):
        return None
    weights, losses = {SQUARE: np.zeros(program.width), ABS: np.zeros(program.width)}, []
    for term in program.terms[: -1 if square else None]:
        others = np.ones(term.arguments.size, bool)
        if term.rule in weights:
            rows, columns, values = term.arguments.singletons
            others[rows[bare := term.arguments.offset[rows] == 0]] = False
            priced = bare & ((prices := program.cost[term.outputs[rows]]) != 0)
            if priced.any():
                rows, columns, values, prices = (part[priced] for part in (rows, columns, values, prices))
                np.add.at(weights[term.rule], columns, prices * term.rule.value(values[:, None]))
                lone.append(LoneRows(term.rule, term.rows.start + rows, columns, values, prices, 0 * values))
        if others.any():
            losses.append((term, np.flatnonzero(others)))
    loss, rows = losses[0] if losses else (None, np.zeros(0, int))
    if len(losses) > 1 or (square and not (loss and _is_square_of(program, square, loss))):
        return None
    return Penalised(weights[SQUARE], weights[ABS], loss, rows, list(filter(None, lone)), square)


def _as_bounds(program: Program, constraint: ConeConstraint) -> LoneRows | None:
    """A row may also be a negative constant, as an infinite bound becomes."""
    arguments = constraint.arguments
    if not isinstance(constraint.cone, Nonpositive) or constraint.edge_of is not None or arguments.products:
        return None
    (rows, columns, values), is_open = arguments.singletons, arguments.offset < 0
    is_open[rows] = True
    if len(rows) < len(arguments.entries.rows) or not is_open.all() or program.is_output[columns].any():
        return None
    return LoneRows(
        None, constraint.rows.start + rows, columns, values, np.ones(len(rows)), arguments.offset[rows]
    )


def _is_square_of(program: Program, square: Term, loss: Term) -> bool:
    (rows, columns, values), size = join(square.arguments.parts), square.arguments.size
    is_pick = (
        np.array_equal(rows, np.arange(size))
        and np.array_equal(columns, loss.outputs)
        and (values == 1).all()
    )
    is_alone = not (square.arguments.products or square.arguments.offset.any() or program.cost[columns].any())
    return bool(
        is_pick and is_alone and np.count_nonzero(program.nested) == size and not program.uses_outputs(loss)
    )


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
