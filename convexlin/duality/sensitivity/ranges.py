"""How far one constraint can be shifted before a linear program's price, or another's active set, changes.

With the active set given, the KKT conditions of a linear or quadratic program are a polyhedron. Where its
equations fix the point, a ratio test finds the range. Elsewhere it is the optimum of a linear program
(Jansen, de Jong, Roos and Terlaky, 1997), which a basis would understate.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse

from convexlin.duality.atoms.function import TINY
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries
from convexlin.duality.sensitivity.active_set import ActiveSet, Kind
from convexlin.duality.sensitivity.continuation import followed
from convexlin.duality.sensitivity.curvature import hessian, is_quadratic
from convexlin.duality.sensitivity.matrices import (
    DEPENDENT,
    Matrix,
    Solver,
    blocks,
    dense_product,
    equilibrated,
    matrix_of,
    moves,
    null_vectors,
    regular_solver,
    row_of_entries,
    scaled,
    stacked,
    submatrix,
    typical,
)
from convexlin.duality.sensitivity.polyhedron import Polyhedron
from convexlin.duality.sensitivity.prices import Multipliers, Price

SIGNS = np.array([1.0, -1.0])  # tightening, and loosening
CHUNK = 2_000_000  # entries of the solutions that are held at once


def derivatives_and_ranges(multipliers: Multipliers, constraints: Array) -> tuple[Array, Array]:
    """For each constraint, the right derivative and its range as it is tightened, and as it is loosened."""
    active = multipliers.active
    conditions = _Conditions(multipliers) if is_quadratic(active) else None
    derivatives, ranges = active.y[constraints, None] * SIGNS, np.zeros((len(constraints), 2))
    ranges[:, 0] = active.slack[constraints]
    varying = np.flatnonzero(multipliers.varies[constraints])
    for k in varying[multipliers.by_block(constraints[varying])] if len(varying) else ():
        for side, sign in enumerate(SIGNS):
            derivatives[k, side] = (price := multipliers.price(constraints[k], sign)).value
            if conditions and conditions.is_linear:  # else the dependent tight rows cannot all stay so
                ranges[k, side] = conditions.at_price(constraints[k], sign, price)
    others = ~multipliers.varies[constraints]
    signed = active.kinds[constraints] == Kind.INEQUALITY
    endless = np.column_stack([0 * signed, signed & (derivatives[:, 1] == 0)]).astype(bool)
    if conditions:
        ranges[others] = conditions.ranges(constraints[others])
    else:
        rows, sides = np.nonzero((others & active.tight[constraints])[:, None] & ~endless)
        ranges[rows, sides] = followed(multipliers, constraints[rows], SIGNS[sides])
    return derivatives, np.where(endless, np.inf, ranges)


class _Conditions:
    """Wv ≤ room, with equality in the `held` rows. The first rows are the constraints, and v moves z."""

    def __init__(self, multipliers: Multipliers) -> None:
        active, (H, B) = multipliers.active, hessian(multipliers.active)
        self.active, self.is_linear = active, not (H.count_nonzero() or B.count_nonzero())
        linear = active.G, active.slack, active.binding
        W, room, self.held = linear if self.is_linear else _with_duals(active, H, B)
        self._suspect = multipliers.varies | (active.tight & ~active.binding & self.is_linear)
        used = np.bincount(W.indices, minlength=W.shape[1]) > 0
        self.W, self.factors, _ = equilibrated(submatrix(W, columns=used))
        self.room, (self._of_rows, self._of_columns) = room * self.factors, blocks(self.W)
        self._filled = np.diff(W.indptr) > 0
        self._posed: tuple[int, Array, Polyhedron, float] | None = None

    def ranges(self, constraints: Array) -> Array:
        """Of constraints whose multiplier is the same at every optimum."""
        found, of_rows, held = np.zeros((len(constraints), 2)), self._of_rows, self.held & self._filled
        found[:, 0], count = self.active.slack[constraints], sum(self.W.shape)
        regular = np.bincount(of_rows, held, count) == np.bincount(self._of_columns, minlength=count)
        regular[of_rows[np.flatnonzero(self._suspect)]] = False
        tight, basis = self.active.tight[constraints], self._basis(held, regular)
        if basis is None:
            regular[self._of_columns[self._move != 0]] = False
            regular &= (basis := self._basis(held, regular)) is not None
        if basis is not None and (chosen := tight & regular[of_rows[constraints]]).any():
            rows, guards = constraints[chosen], ~self.held & regular[of_rows]
            equations = np.cumsum(held & regular[of_rows])[rows] - 1
            W = submatrix(self.W, guards, regular[self._of_columns])
            found[chosen] = _ratio_tests(basis, equations, W, self.room[guards]) / self.factors[rows, None]
        rest = np.flatnonzero(~regular[of_rows[constraints]] & self._filled[constraints])
        moving = moves(self.W, self._move)[constraints] | tight if len(rest) else tight
        for k in rest[np.argsort(self._of_rows[constraints[rest]], kind="stable")]:
            for side in range(int(moving[k]) + int(self.held[constraints[k]])):
                found[k, side] = self._furthest(constraints[k], SIGNS[side], self.held)
        return found

    def at_price(self, constraint: int, sign: float, price: Price) -> float:
        """The range of a linear program's price, which holds while its multipliers stay optimal."""
        if not np.isfinite(price.value):
            return np.nan if np.isnan(price.value) else 0.0
        held = self.held.copy()
        held[price.members] = (price.y != 0) | ~self.active.signed[price.members]
        if sign < 0 and not held[constraint]:
            return np.inf
        return self._furthest(constraint, sign, held) if self._filled[constraint] else 0.0

    @cached_property
    def _move(self) -> Array:
        return null_vectors(self.W[np.flatnonzero(self.held)])[:, 0]

    def _basis(self, held: Array, regular: Array) -> _Basis | None:
        basis = _Basis(submatrix(self.W, held & regular[self._of_rows], regular[self._of_columns]))
        return basis if basis.solve else None

    def _furthest(self, constraint: int, sign: float, held: Array) -> float:
        if self._posed is None or self._posed[0] != self._of_rows[constraint]:
            rows = np.flatnonzero(self._of_rows == (block := self._of_rows[constraint]))
            W = submatrix(self.W[rows], columns=self._of_columns == block)
            free = np.full(sum(W.shape), np.inf)
            self._posed = block, rows, Polyhedron(W, -free, free), typical(self.room[rows])
        _, rows, polyhedron, unit = self._posed
        low, high = np.where(held[rows], 0.0, -np.inf), self.room[rows] / unit
        own = int(np.searchsorted(rows, constraint))
        low[own], high[own] = -np.inf, np.inf
        free = np.full(polyhedron.width, np.inf)
        polyhedron.bound(np.append(-free, low), np.append(free, high))
        A, gains = polyhedron.A, np.zeros(polyhedron.width)
        entries = slice(*A.indptr[own : own + 2])
        gains[A.indices[entries]] = -sign * A.data[entries]
        value = np.maximum(polyhedron.maximum(gains).value, 0.0) * unit
        return float((value + self.room[constraint]) / self.factors[constraint])


def _with_duals(active: ActiveSet, H: Matrix, B: Matrix) -> tuple[Matrix, Array, Array]:
    """For a quadratic program v is (dz, B dz, dy). A bound's multiplier is the slack in stationarity."""
    (bounds, fixed, factors), (count, width) = active.bounds, B.shape
    y, others = active.y * active.binding, active.tight.copy()
    scales, room, is_free = np.ones(width), np.zeros(width + count), np.ones(width + count, bool)
    scales[fixed], room[fixed] = active.signed[bounds] / factors, y[bounds]
    others[bounds] = is_free[fixed] = False
    stationarity = sparse.hstack([H, Matrix(stacked([B, submatrix(active.G, others)]).T)], format="csr")
    stationarity = scaled(stationarity, scales, np.ones(stationarity.shape[1]))
    negated = -sparse.eye_array(stationarity.shape[1], format="csr")[width:]
    signed = np.flatnonzero(active.signed[others])
    links = stacked([B, negated[:0]]) + negated[:count]
    W = stacked([active.G, stationarity, links, negated[count + signed]])
    W.eliminate_zeros()
    held = np.concatenate([active.tight, is_free, np.zeros(len(signed), bool)])
    return W, np.concatenate([active.slack, room, y[others][signed]]), held


class _Basis:
    """A square matrix, less its rows of one entry, which each fix one unknown."""

    def __init__(self, S: Matrix) -> None:
        single = np.diff(S.indptr) == 1
        rows, columns = np.flatnonzero(single), S.indices[S.indptr[:-1][single]]
        self.fixed = matrix_of(Entries(rows, columns, 1 / S.data[S.indptr[rows]]), S.shape)
        free = np.bincount(columns, minlength=S.shape[1]) == 0
        self.free, others = np.flatnonzero(free), submatrix(S, ~single)
        core, own = submatrix(others, columns=free), np.flatnonzero(~single)
        units = matrix_of(Entries(own, np.arange(len(own)), np.ones(len(own))), (len(single), len(own)))
        self.targets = units - self.fixed @ Matrix(others.T)
        self.of_rows, self.of_columns = blocks(core)
        self.solve: Solver | None = regular_solver(core) if len(self.free) == len(own) else None

    def solutions(self, equations: Array) -> Matrix:
        """Row k solves Sv = the unit vector of equations[k]. Independent blocks share a right side."""
        targets = self.targets[equations]
        owners, count = row_of_entries(targets), len(equations)
        parts, part = np.unique(
            self.of_rows[targets.indices].astype(int) * count + owners, return_inverse=True
        )
        block, owner = np.divmod(parts, count)
        slots = np.arange(len(parts)) - np.searchsorted(block, block)
        sides = np.zeros((len(self.free), slots.max(initial=0) + 1), order="F")
        table = np.zeros((self.of_rows.max(initial=0) + 1, sides.shape[1]), int)
        sides[targets.indices, slots[part]], table[block, slots] = targets.data, owner
        assert self.solve is not None
        slot, unknown = np.nonzero((solved := self.solve(sides)).T)
        entries = Entries(table[self.of_columns[unknown], slot], self.free[unknown], solved[unknown, slot])
        return self.fixed[equations] + matrix_of(entries, (count, self.fixed.shape[1]))


def _ratio_tests(basis: _Basis, equations: Array, guards: Matrix, room: Array) -> Array:
    """The largest t with ∓t·guards·S⁻¹eₖ ≤ room, for each equation k."""
    found, transposed, room = np.empty((len(equations), 2)), Matrix(guards.T), np.maximum(room, TINY)
    size = max(CHUNK // max(len(basis.free), np.diff(transposed.indptr).max(initial=1)), 16)
    for chunk in (slice(start, start + size) for start in range(0, len(equations), size)):
        solutions = basis.solutions(equations[chunk])
        floors = DEPENDENT * _row_maxima(solutions, np.abs(solutions.data))
        if (rates := dense_product(solutions, transposed)) is not None:
            rates[np.abs(rates) <= floors[:, None]] = 0
            rates /= room
            found[chunk] = np.abs([rates.min(axis=1, initial=0), rates.max(axis=1, initial=0)]).T
        else:
            few = solutions @ transposed
            shares = few.data * (np.abs(few.data) > floors[row_of_entries(few)]) / room[few.indices]
            found[chunk] = np.transpose([_row_maxima(few, -shares), _row_maxima(few, shares)])
    return np.where(found < TINY**-0.5, 1 / found, 0.0)


def _row_maxima(matrix: Matrix, values: Array) -> Array:
    """Of the values in the matrix's places, and zero."""
    largest = np.maximum.reduceat(np.append(values, 0.0), matrix.indptr[:-1])
    return np.where((np.diff(matrix.indptr) > 0) & (largest > 0), largest, 0.0)
