"""The KKT conditions of a curved program with its active set given, evaluated at many points at once."""

from __future__ import annotations

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite, balance, square
from convexlin.duality.atoms.function import TINY, Edge
from convexlin.duality.atoms.quadratic import Quadratic
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import ConeConstraint, Term
from convexlin.duality.sensitivity.active_set import ActiveSet, Kind
from convexlin.duality.sensitivity.matrices import DENSE_SHARE, Matrix, matrix_of

VIOLATION = 1e-7
LEAST_SLACK = 2e-9  # in logarithms a path can creep along a row that has become tight


class Equations:
    """The unknowns, each in its own unit, are the columns that no bound fixes, the multipliers of the other
    tight constraints, and those of the semidefinite blocks. Arrays have one column for each point.

    The active set holds while no margin is negative: a slack, a multiplier, or an eigenvalue of either.
    """

    def __init__(self, active: ActiveSet) -> None:
        self.active, self.program, optimum = active, active.program, active.optimum
        program = self.program
        self._matrices = [
            _Block(active, r) for r in program.constraints if isinstance(r.cone, NegativeSemidefinite)
        ]
        self.scales = np.append(active.scales, [block.units.diagonal().min() for block in self._matrices])
        in_matrix, binding = np.zeros(len(active.y), bool), np.zeros(program.height, bool)
        for cone in active.cones:
            in_matrix[cone.members] = cone.rule is None
        own = active.tight & ((active.outputs < 0) | in_matrix)
        binding[active.L[np.flatnonzero(own)].indices] = True
        # A function that only slack rows use is evaluated, and its kinks are no part of the active set.
        used = program.needed_by(binding & program.is_constrained)
        listed = ~in_matrix & (active.kinds != Kind.SMOOTH) & ((active.outputs < 0) | used[active.outputs])
        self._apexes = [c for c in active.cones if c.rule and listed[c.members[-1]]]
        for cone in active.cones:
            listed[cone.members] = listed[cone.members[-1]]
        self._evaluated = program.is_output.copy()
        self._evaluated[active.outputs[listed & (active.outputs >= 0)]] = False
        self._smooth, held = self._evaluated & used, listed & active.tight
        self._bounds, self._fixed, self._factors = active.bounds
        self._free = np.setdiff1d(np.flatnonzero(~self._evaluated), self._fixed)
        self._held = np.setdiff1d(np.flatnonzero(held), self._bounds)
        self._slack, self._signed = np.flatnonzero(listed & ~held), np.flatnonzero(held & active.signed)
        steep = [r.edge_of for r in program.constraints if r.edge > Edge.CLOSED and r.edge_of is not None]
        edges = program.over_rows(steep).astype(int)
        A = matrix_of(program.entries, (program.height, program.width))

        def of_constraints(own: Array) -> _Rows:
            L = active.L[own]
            return _Rows(L @ A + active.C[own][:, : program.width], L @ program.offset)

        self._of_held, self._of_slack = of_constraints(self._held), of_constraints(self._slack)
        self._of_edges = _Rows(A[edges], program.offset[edges] + 1e-9 * optimum.row_scales[edges])
        self._terms = [term for term in program.terms if self._evaluated[term.outputs].any()]
        self._of_terms, self._of_matrices = (
            [_Rows(A[part.rows], program.offset[part.rows]) for part in parts]
            for parts in (self._terms, self._matrices)
        )
        factoring = sum(50 * len(block.units) ** 3 for block in self._matrices)
        self.cost = A.nnz + 200 * (program.height + program.width) + factoring  # multiplications, for a point
        cost_scale = np.abs(program.cost * optimum.column_scales).sum() / max(
            np.count_nonzero(program.cost), 1
        )
        self._y_units = np.abs(active.y) + 1e-3 * (cost_scale or 1.0) / active.scales
        self._units = np.concatenate([optimum.column_scales[self._free], self._y_units[self._held]])[:, None]
        self._units[self._units == 0] = 1
        start = np.concatenate([optimum.point.z[self._free], active.y[self._held]]) / self._units[:, 0]
        # A column that is itself the argument of a steep function goes by its logarithm, in which it is tame.
        arguments = A[edges[program.offset[edges] == 0]]
        positive = arguments.indices[arguments.indptr[:-1][np.diff(arguments.indptr) == 1]]
        self.logs = np.flatnonzero(np.isin(self._free, positive) & (start[: len(self._free)] > 0))
        start[self.logs] = np.log(start[self.logs])
        self.start = np.concatenate([start, *(block.start for block in self._matrices)])
        # What is left of a residual that no unknown moves. Those of stationarity have no unit.
        self.rounding = np.where(np.arange(len(self.start)) < len(self._free), 1e-16, 1e-13)[:, None]

    def residuals(self, v: Array, constraints: Array, shifts: Array) -> Array:
        """NaN outside a domain. Point k has constraints[k] shifted."""
        z, _, gradient, of_matrices = self._state(v, constraints, shifts)
        values = self._of_held(z)
        _shift(values, self._held, constraints, shifts)
        parts = gradient[self._free], values / self.scales[self._held, None], *(own[0] for own in of_matrices)
        return np.where((self._of_edges(z) >= 0).all(axis=0), np.vstack(parts), np.nan)

    def margins(self, v: Array, constraints: Array, shifts: Array) -> Array:
        """Of points that solve the equations. Some are NaN where one only seems to."""
        z, of_held, gradient, of_matrices = self._state(v, constraints, shifts)
        values, y = self._of_slack(z), np.zeros((len(self._y_units), len(shifts)))
        _shift(values, self._slack, constraints, shifts)
        y[self._held], y[self._bounds] = of_held, gradient[self._fixed] / -self._factors[:, None]
        margins = [
            values / -self.scales[self._slack, None] - LEAST_SLACK,
            y[self._signed] / self._y_units[self._signed, None],
        ]
        for cone in self._apexes:
            assert cone.rule is not None
            slope = y[cone.members[:-1]] / np.maximum(y[cone.members[-1]], TINY)
            margins.append(cone.rule.subset(np.zeros(len(shifts), int)).margin(slope.T)[None])
        for block, (_, margin, A) in zip(self._matrices, of_matrices, strict=True):
            margins.append(np.where(block.holds(A), margin, np.nan))
        return np.vstack(margins)

    def _state(
        self, v: Array, constraints: Array, shifts: Array
    ) -> tuple[Array, Array, Array, list[tuple[Array, Array, Array]]]:
        """z, the held multipliers, the Lagrangian's gradient bar the bounds, and each block's own results."""
        own, slopes, of_matrices = v[: len(self._units)] * self._units, [], []
        own[self.logs] = np.exp(v[self.logs]) * self._units[self.logs]
        z, y = np.repeat(self.active.optimum.point.z[:, None], len(shifts), axis=1), own[len(self._free) :]
        z[self._free], (places, points) = own[: len(self._free)], _places(self._bounds, constraints)
        z[self._fixed[places], points] -= shifts[points] / self._factors[places]
        for term, rows in zip(self._terms, self._of_terms, strict=True):
            (values, slope), chosen = _evaluated(term, rows(z)), self._evaluated[term.outputs]
            z[term.outputs[chosen]] = values[chosen]
            slopes.append(slope)
        gradient, start = self._of_held.transposed @ y, len(own)
        gradient += self.program.cost[:, None]
        for number, (block, rows) in enumerate(zip(self._matrices, self._of_matrices, strict=True)):
            unknowns, start, A = v[start : start + len(block.start)], start + len(block.start), rows(z)
            A[:: len(block.units) + 1] += shifts * (constraints == len(self._y_units) + number)
            multipliers, residual, margin = block(unknowns, A)
            gradient += rows.transposed @ multipliers
            of_matrices.append((residual, margin, A))
        for term, rows, slope in zip(self._terms[::-1], self._of_terms[::-1], slopes[::-1], strict=True):
            if (smooth := self._smooth[term.outputs]).any():
                weighted = slope.reshape(len(smooth), term.width, -1) * gradient[term.outputs, None]
                weighted[~smooth] = 0
                gradient += rows.transposed @ weighted.reshape(slope.shape)
        return z, y, gradient, of_matrices


class _Rows:
    """An affine map of many points, dense where that is quicker."""

    def __init__(self, matrix: Matrix, offset: Array) -> None:
        size, self.offset = matrix.shape[0] * matrix.shape[1], offset[:, None]
        self.matrix = matrix.toarray() if size < 5000 or matrix.nnz > DENSE_SHARE * size else matrix
        self.transposed = self.matrix.T

    def __call__(self, z: Array) -> Array:
        values = self.matrix @ z
        values += self.offset
        return values


def _places(members: Array, constraints: Array) -> tuple[Array, Array]:
    """Of the points whose shifted constraint is one of the members: its place there, and the point."""
    places = np.full(max(members.max(initial=0), constraints.max(initial=0)) + 1, -1)
    places[members] = np.arange(len(members))
    points = np.flatnonzero(places[constraints] >= 0)
    return places[constraints[points]], points


def _shift(values: Array, members: Array, constraints: Array, shifts: Array) -> None:
    places, points = _places(members, constraints)
    values[places, points] += shifts[points]


class _Block:
    """Y ⪰ 0 ⪰ A and YA = 0 just if Y is the positive part of Y + A. Here its rank is given."""

    def __init__(self, active: ActiveSet, r: ConeConstraint) -> None:
        self.rows, self.rank = r.rows, active.ranks[r.rows.start]
        self.units = balance(active.optimum.row_scales[r.rows])
        Y = square(active.optimum.dual.multipliers[r.rows]) * self.units
        self.size, self.upper = np.trace(Y) or 1.0, np.triu_indices(len(Y) if self.rank else 0)
        self.start = Y[self.upper] / self.size

    def __call__(self, unknowns: Array, rows: Array) -> tuple[Array, Array, Array]:
        """The multipliers by row, the residuals and the margins."""
        (i, j), side = self.upper, len(self.units)
        Y = np.zeros((rows.shape[1], side, side))
        Y[:, i, j] = Y[:, j, i] = unknowns.T
        values, vectors = np.linalg.eigh(Y + self._scaled(rows))
        positive = np.arange(side) >= side - self.rank
        part = (vectors * (values * positive)[:, None]) @ vectors.mT
        multipliers = (Y * self.size / self.units).reshape(len(Y), -1).T
        return multipliers, (Y - part)[:, i, j].T, np.where(positive, values, -values).T

    def holds(self, rows: Array) -> Array:
        """Whether A ⪯ 0 at its own size. At the edge of feasibility Y grows until the residuals hide A."""
        values = np.linalg.eigvalsh(self._scaled(rows))
        return values[:, -1] <= VIOLATION * (1 + np.abs(values[:, 0]))

    def _scaled(self, rows: Array) -> Array:
        return np.nan_to_num(rows.T.reshape(-1, *self.units.shape) / self.units)


def _evaluated(term: Term, arguments: Array) -> tuple[Array, Array]:
    """The values by output and the slopes by row."""
    rule, count = term.rule, arguments.shape[1]
    if isinstance(rule, Quadratic):
        half = rule.P.matrix @ arguments
        return (half * arguments).sum(axis=0)[None], 2 * half
    rule, a = rule.subset(np.tile(np.arange(len(term.outputs)), count)), arguments.T.reshape(-1, term.width)
    return rule.value(a).reshape(count, -1).T, rule.gradient(a).reshape(count, -1).T
