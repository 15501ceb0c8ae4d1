"""The pieces' arguments in the variables that are left: dense if they are few, and else around the data."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from convexlin.dispatch.structure.rows.pieces import MANY, Pieces, composed, selected
from convexlin.duality.atoms.quadratic import Quadratic
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries, entries_of, join
from convexlin.duality.program.products import Data, Product
from convexlin.duality.program.program import Program, Term
from convexlin.inputs.arrays import as_dense

if TYPE_CHECKING:
    from convexlin.solvers.data.design import Design
    from convexlin.solvers.data.scores import Scores

T = TypeVar("T")

NONE, MIXED = -1, -2  # in place of the one source that a piece reads one row of
FEW_ENTRIES = 30_000  # of a matrix of data or of mixtures of its rows, up to which it is quicker dense
_DESIGNS: WeakKeyDictionary[Data, dict[bool, Design]] = WeakKeyDictionary()  # for a sweep


class Source(NamedTuple):
    """A product with data, and the entries of its result that each piece uses."""

    product: Product
    uses: Entries

    @property
    def outputs(self) -> int:
        return self.product.columns.shape[1]


def _kept(read: Callable[[Coefficients, Array], T]) -> Callable[[Coefficients, Array], T]:
    @wraps(read)
    def remembering(self: Coefficients, members: Array) -> T:
        if self.pieces.transfers is None:
            return read(self, members)
        if (key := (read.__name__, members.tobytes())) not in self.kept:
            self.kept[key] = read(self, members)
        return self.kept[key]

    return remembering


class Coefficients:
    def __init__(self, pieces: Pieces) -> None:
        self.pieces, self.size, self.offset, program = (
            pieces,
            len(pieces),
            pieces.arguments.offset,
            pieces.program,
        )
        spelled, products, results = [pieces.explicit], [], []
        for block in program.blocks:
            for product in (p._replace(rows=block.rows.start + p.rows) for p in block.arguments.products):
                if product.data.matrix.shape[1] == 1:  # how cvxpy broadcasts a row of intercepts
                    spelled.append(product.entries())
                else:
                    products.append(product._replace(rows=product.rows[:0].copy()))
                    results.append(Entries(product.rows, np.arange(len(product.rows)), product.outer))
        explicit, *uses = composed(pieces.arguments.rows, [join(spelled), *results], program.height)
        self.explicit = (
            join([explicit, pieces.arguments.columns]) if len(pieces.arguments.columns.rows) else explicit
        )
        self.sources: list[Source] = []
        for product, own in zip(products, uses, strict=True):
            self._add(product, own)
        self.source, self.place, self.factor = (
            np.full(self.size, NONE),
            np.zeros(self.size, int),
            np.zeros(self.size),
        )
        for k, (_, (at, places, values)) in enumerate(self.sources):
            self.source[at], self.place[at] = np.where(self.source[at] == NONE, k, MIXED), places
            self.source[at[self.place[at] != places]] = MIXED
            self.factor += np.bincount(at, values, self.size)
        self.used = np.zeros(program.width, bool)
        self.used[self.explicit.columns] = True
        for source in self.sources:
            self.used[source.product.columns] = True
        self.number, self.width = np.zeros(0, int), 0
        self.kept: dict[Any, Any] = {}  # what was read of the data, and the solver's last state
        self._price()

    def _price(self) -> None:
        pieces = self.pieces
        self.cost, outputs = pieces.cost, pieces.outputs  # by column
        if pieces.row_cost is not None:
            self.cost = self.cost + np.where(pieces.is_slack, 0.0, pieces.program.adjoint(pieces.row_cost))
        self.prices = np.where(pieces.payers < 0, 1.0, (self.cost + np.abs(pieces.paid))[pieces.payers])
        self.is_variable, valued = self.used | (self.cost != 0), outputs[outputs >= 0]
        self.is_variable[valued], self.has_nested_outputs = False, bool(self.used[valued].any())

    def repriced(self, program: Program) -> Coefficients | None:
        """For a program that differs in the sizes of its costs alone. What was read of the data is kept."""
        if not vars(self) or (pieces := self.pieces.repriced(program)) is None:
            return None
        own = copy(self)
        own.pieces = pieces
        own._price()
        return own

    def _add(self, product: Product, uses: Entries) -> None:
        """X @ w that is written twice is one source."""
        for k, (known, earlier) in enumerate(self.sources):
            if _is_same(known, product):
                self.sources[k] = Source(known, join([earlier, uses]))
                return
        self.sources.append(Source(product, uses))

    @property
    def entry_count(self) -> int:
        return len(self.explicit.rows) + sum(
            own.product.data.matrix.size * own.outputs for own in self.sources
        )

    def shapes(self, members: Array) -> Array:
        """Low, high and softness, with the prices in them."""
        shapes, prices = self.pieces.shapes.take(members, axis=1), self.prices[members]
        shapes[:2] *= prices
        shapes[2] /= prices
        return shapes

    def large_form(self) -> tuple[Term | None, Array]:
        """The first large dense quadratic form, and which pieces are not its rows."""
        for term in self.pieces.program.terms:
            if (
                isinstance(term.rule, Quadratic)
                and len(term.outputs) == 1
                and term.width >= MANY
                and not sparse.issparse(term.rule.P.matrix)
            ):
                return term, self.pieces.outputs != term.outputs[0]
        return None, np.ones(self.size, bool)

    def release(self) -> Pieces:
        """End its use. Of the pieces only the way back is kept, which leaves memory for the checker."""
        if self.pieces.transfers is not None:
            return self.pieces
        nothing = np.zeros(0)
        pieces = replace(
            self.pieces,
            shapes=nothing,
            outputs=nothing,
            payers=nothing,
            cost=nothing,
            paid=nothing,
            explicit=join([]),
        )
        vars(self).clear()
        return replace(pieces, arguments=pieces.arguments._replace(columns=join([]), offset=nothing))

    def keep_columns(self, columns: Array, extra: int) -> None:
        """These become the variables, with so many more after them. Entries in other columns are dropped."""
        number = np.full(len(self.used), -1)
        number[columns] = np.arange(len(columns))
        if self.width != len(columns) + extra or not np.array_equal(number, self.number):
            self.number, self.width, self.kept = number, len(columns) + extra, {}

    def explicit_part(self, members: Array) -> Array:
        at, columns, values = self.restricted(self.explicit, members)
        kept = (columns := self.number[columns]) >= 0
        places, shape = at[kept] * self.width + columns[kept], (len(members), self.width)
        return np.bincount(places, values[kept], shape[0] * shape[1]).reshape(shape).astype(float, copy=False)

    @_kept
    def dense(self, members: Array) -> Array:
        out = self.explicit_part(members)
        for rows, own, part in self._products(members):
            if (np.diff(own) == 1).all():
                out[rows if len(rows) < len(members) else slice(None), own[0] : own[-1] + 1] += as_dense(part)
            else:
                np.add.at(out, (rows[:, None], own), as_dense(part))
        return out

    @_kept
    def scores(self, members: Array) -> Scores:
        from convexlin.solvers.data.scores import Scores

        if (factored := self._around_data(members)) is not None:
            return Scores(*factored, self.offset[members], self.width)
        share = len(members) / self.size
        if 4 * self.entry_count > len(members) * self.width * min(share, 0.5) and not any(
            sparse.issparse(source.product.data.matrix) for source in self.sources
        ):
            X: Any = self.dense(members)
        else:
            parts = [
                (explicit := self.restricted(self.explicit, members))._replace(
                    columns=self.number[explicit.columns]
                )
            ]
            for rows, own, part in self._products(members):
                at, columns, values = entries_of(part)
                parts.append(Entries(rows[at], own[columns], values))
            at, columns, values = join(parts)
            X = sparse.csr_array((values, (at, columns)), shape=(len(members), self.width))
        return Scores.of(X, self.offset[members])

    def _around_data(self, members: Array) -> tuple[Design, Array, Array, Array | None, Array] | None:
        """If the rows are multiples of rows of X @ w + b."""
        from convexlin.solvers.data.design import make_design

        if (k := self.source[members[0]]) < 0 or (self.source[members] != k).any():
            return None
        product, count, factor = self.sources[k].product, self.sources[k].outputs, self.factor[members]
        columns, gain, n = self.number[product.columns.T], product.inner.T, product.data.matrix.shape[0]
        index, outputs = np.divmod(self.place[members], count) if count > 1 else (self.place[members], 0)
        at, own, values = self.restricted(self.explicit, members)
        if intercept := bool(len(at)):
            intercepts, ratios, outputs = (
                np.full(count, own[0]),
                np.zeros(count),
                outputs + np.zeros(len(members), int),
            )
            intercepts[outputs[at]], values = own, np.bincount(at, values, len(members))
            ratios[outputs[factor != 0]] = (values / factor)[factor != 0]
            if (intercepts[outputs[at]] != own).any() or (
                np.abs(values - ratios[outputs] * factor) > 1e-15 * np.abs(values)
            ).any():
                return None
            columns, gain = (
                np.column_stack([columns, self.number[intercepts]]),
                np.column_stack([gain, ratios]),
            )
        if any(np.bincount(line).max() > 1 for line in columns):
            return None
        designs, index = _DESIGNS.setdefault(product.data, {}), index + n * outputs
        if intercept not in designs:
            designs[intercept] = make_design(product.data.matrix, intercept)
        in_order = len(index) == n * count and (np.diff(index) == 1).all()
        return designs[intercept], columns, gain, None if in_order else index, factor

    def _products(self, members: Array) -> list[tuple[Array, Array, Any]]:
        """For each output of each source: the members that use it, its variables, and their coefficients."""
        found = []
        for source in self.sources:
            X, (at, places, values) = source.product.data.matrix, self.restricted(source.uses, members)
            X = as_dense(X) if len(at) and X.shape[0] * X.shape[1] <= FEW_ENTRIES else X
            for k in range(source.outputs if len(at) else 0):
                own = slice(None) if source.outputs == 1 else places % source.outputs == k
                rows, data_rows, inner = at[own], places[own] // source.outputs, source.product.inner[:, k]
                if isinstance(X, np.ndarray) and (np.diff(rows) > 0).all():
                    part = X[data_rows]
                    part *= values[own, None]
                else:
                    rows, compact = np.unique(rows, return_inverse=True)
                    if isinstance(X, np.ndarray) and len(rows) * len(X) <= FEW_ENTRIES:
                        weights = np.bincount(compact * len(X) + data_rows, values[own], len(rows) * len(X))
                        part = weights.reshape(len(rows), len(X)) @ X
                    else:
                        part = (
                            sparse.csr_array((values[own], (compact, data_rows)), (len(rows), X.shape[0])) @ X
                        )
                found.append(
                    (
                        rows,
                        self.number[source.product.columns[:, k]],
                        part if (inner == 1).all() else part * inner,
                    )
                )
        return found

    def restricted(self, entries: Entries, members: Array) -> Entries:
        number = np.full(self.size, -1)
        number[members] = np.arange(len(members))
        rows = number[entries.rows]
        return selected(entries._replace(rows=rows), rows >= 0)


def _is_same(first: Product, second: Product) -> bool:
    A, B = first.data.matrix, second.data.matrix
    if not (np.array_equal(first.columns, second.columns) and np.array_equal(first.inner, second.inner)):
        return False
    if A is B:
        return True
    if sparse.issparse(A) and sparse.issparse(B) and (A.shape, A.format) == (B.shape, B.format):
        return all(
            np.array_equal(getattr(A, part), getattr(B, part)) for part in ("indptr", "indices", "data")
        )
    return (
        not (sparse.issparse(A) or sparse.issparse(B))
        and A.shape == B.shape
        and (A[0] == B[0]).all()
        and (A == B).all()
    )
