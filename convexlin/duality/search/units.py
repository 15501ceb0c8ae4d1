"""Natural sizes for columns and rows, in which solvers and Newton's method work best.

A row with a constant term has a size of its own. A column takes the size at which it matters in such rows,
and passes it on to the rows that have no constant, such as x ≥ 0.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive, square
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program
from convexlin.duality.search.balancing import balanced_sizes

SLACK = 1e-3  # an inequality whose variables make up less of it than this says little of their size
OUTSIZED = 1e3  # times the terms of the objective at the point
ROUNDS = 30
TRUSTED_HOPS, DRIFT = 2, 10  # along a chain of rows sizes drift geometrically, so later ones are reined in


@dataclass(frozen=True)
class Units:
    columns: Array
    rows: Array
    objective: float


def natural_units(program: Program, sizes: Array | None = None) -> Units:
    """Units around a point whose entries have these `sizes`; from the data alone, if there is none."""
    spread = _Spread(program, np.zeros(program.width) if sizes is None else sizes)
    constants = program.offset_size.copy()
    for term in program.terms:
        if term.rule.degree is None:
            constants[term.rows] += 1
    varying = program.apply(spread.sizes, magnitude=True)
    own = np.where(constants > 0, constants + varying, 0.0)
    engaged = own.copy()
    for r in program.constraints:
        if isinstance(r.cone, Nonpositive):
            engaged[r.rows] *= varying[r.rows] >= SLACK * constants[r.rows]
    for rows in (engaged, own):
        if not spread.from_rows(rows):
            spread.from_objective()
    columns = spread.columns
    if (unreached := columns == 0).any():
        spread.fill_in()
        columns = np.maximum(balanced_sizes(program, spread.columns, unreached), spread.sizes)
    if sizes is not None:
        columns = _capped(program, columns, sizes)
    return _with_rows(program, _with_exponentials(program, columns, spread.sizes, own), own)


def _with_exponentials(program: Program, columns: Array, sizes: Array, rows: Array) -> Array:
    """The size of an exponent says nothing of that of eᵃ, which is the one at which it matters."""
    for term in program.terms:
        if term.rule.positive and term.rule.degree is None:
            costs, outputs = np.abs(program.cost), term.outputs
            shares = program.adjoint(
                np.where(program.is_constrained & (rows > 0), 1 / rows, 0), magnitude=True
            )
            shares = (shares + costs / (costs @ sizes or np.inf))[outputs] * len(outputs)
            columns[outputs] = np.maximum(sizes[outputs], np.where(shares > 0, 1 / shares, columns[outputs]))
    return columns


def _capped(program: Program, columns: Array, sizes: Array) -> Array:
    """A variable with a big-M cost is at zero, and matters at sizes far below those that the rows suggest."""
    costs = np.abs(program.cost)
    if not costs.any():
        return columns
    most = OUTSIZED * max(costs @ sizes, (costs * columns)[costs > 0].min())
    capped = np.minimum(columns, np.where(program.is_output, np.inf, most / costs))
    for term in program.terms if (capped < columns).any() else ():
        if term.rule.vanishes:
            size = term.rule.size(term.arguments.magnitude(capped).reshape(len(term.outputs), -1))
            capped[term.outputs] = np.where(
                size > 0, np.fmin(capped[term.outputs], size), capped[term.outputs]
            )
    return capped


def unit_sizes(program: Program) -> Units:
    return Units(np.ones(program.width), np.ones(program.height), 1.0)


def _with_rows(program: Program, columns: Array, own: Array) -> Units:
    """Rows without a size of their `own` take it from the columns."""
    rows = (
        own
        if own.all()
        else np.where(own > 0, own, program.apply(columns, magnitude=True) + program.offset_size)
    )
    return Units(columns, np.where(rows > 0, rows, 1.0), float(np.abs(program.cost) @ columns) or 1.0)


class _Spread:
    """Sizes that are not known yet are zero."""

    def __init__(self, program: Program, sizes: Array) -> None:
        self.program, self.sizes = program, sizes
        self.columns, self.rows = np.zeros(program.width), np.zeros(program.height)

    def _assign(self, columns: Array) -> bool:
        new = (self.columns == 0) & (columns > 0) & np.isfinite(columns)
        self.columns[new] = np.maximum(columns, self.sizes)[new]
        return bool(new.any())

    def from_rows(self, rows: Array) -> bool:
        """Spread outward from these rows, and say whether every column is reached."""
        limits = 0.0, np.inf
        for hop in range(ROUNDS):
            if self.columns.all():
                return True
            if hop == TRUSTED_HOPS and len(
                known := self.columns[~self.program.is_output & (self.columns > 0)]
            ):
                limits = known.min() / DRIFT, known.max() * DRIFT
            fresh = (self.rows == 0) & ((rows := self._with_off_diagonals(rows)) > 0)
            self.rows[fresh] = rows[fresh]
            self._size_outputs()
            if fresh.any():
                means = self._harmonic_mean(fresh)
                self._assign(np.where((means > 0) & ~self.program.is_output, means.clip(*limits), means))
            if self.columns.all():
                return True
            rows = self.program.apply(self.columns, magnitude=True)
            if (
                not ((self.rows == 0) & (rows > 0)).any()
                and not (rows := self._arguments_from_outputs()).any()
            ):
                break
        return False

    def _with_off_diagonals(self, rows: Array) -> Array:
        """A semidefinite matrix's diagonal bounds its other entries."""
        rows = rows.copy()
        for r in self.program.constraints:
            if isinstance(r.cone, NegativeSemidefinite):
                root = np.sqrt(square(np.maximum(rows, self.rows)[r.rows]).diagonal())
                rows[r.rows] = np.where(rows[r.rows] > 0, rows[r.rows], np.outer(root, root).ravel())
        return rows

    def _harmonic_mean(self, fresh: Array) -> Array:
        program = self.program
        inverse = np.divide(1, self.rows, out=np.zeros(program.height), where=fresh)
        pressure, counts = np.zeros(program.width), np.zeros(program.width)
        for block in program.blocks:
            if fresh[block.rows].any():
                pressure += block.arguments.adjoint(inverse[block.rows], program.width, magnitude=True)
                counts += block.arguments.column_counts(fresh[block.rows], program.width)
        return np.divide(counts, pressure, out=np.zeros(program.width), where=pressure > 0)

    def _size_outputs(self) -> None:
        found = np.zeros(self.program.width)
        for term in self.program.terms:
            scale = term.of(self.rows)
            if scale.any():
                found[term.outputs] = np.where(scale.any(axis=1), term.rule.size(scale), 0.0)
        self._assign(found)

    def _arguments_from_outputs(self) -> Array:
        rows = np.zeros(self.program.height)
        for term in self.program.terms:
            if term.rule.degree:
                ratio = self.columns[term.outputs] / term.rule.size(np.ones_like(term.of(rows)))
                rows[term.rows] = np.repeat(
                    np.where(ratio > 0, ratio ** (1 / term.rule.degree), 0), term.width
                )
        return np.where((self.rows == 0) & np.isfinite(rows), rows, 0.0)

    def from_objective(self) -> None:
        prices = np.abs(self.program.cost)
        logarithms = sum(prices[term.outputs].sum() for term in self.program.terms if term.rule.degree == 0)
        total = prices @ self.sizes or prices @ self.columns or logarithms  # those have a size in any unit
        if self._assign(np.divide(total, prices, out=np.zeros_like(prices), where=prices > 0)):
            self.from_rows(np.zeros(self.program.height))

    def fill_in(self) -> None:
        """Where the data give no size: the rest of a semidefinite block, the point's own, or the user's 1."""
        if self.columns.all():
            return
        for r in self.program.constraints:
            if isinstance(r.cone, NegativeSemidefinite):
                (_, columns, values), sizes = r.arguments.singletons, np.zeros(self.program.width)
                sizes[columns] = r.arguments.magnitude(self.columns).max() / np.abs(values)
                self._assign(sizes)
        program, unreached = self.program, (self.columns == 0) & ~self.program.is_output
        self.columns[unreached] = self.sizes[~program.is_output].max(initial=0.0) or 1.0
        for term in program.terms:
            size = term.rule.size(term.arguments.magnitude(self.columns).reshape(len(term.outputs), -1))
            known = self.columns[term.outputs]
            self.columns[term.outputs] = np.where(
                known > 0, known, np.where((size > 0) & (size < np.inf), size, 1)
            )
