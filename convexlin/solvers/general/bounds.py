"""A polyhedron's rows of one entry, as the bounds on variables that LP and QP solvers prefer."""

from __future__ import annotations

import numpy as np

from convexlin.solvers.conic import Array, Compressed, ConicProblem, compressed


class Bounds:
    """low ≤ x ≤ high stands for the `single` rows. The `others` have more entries, or none."""

    def __init__(self, problem: ConicProblem) -> None:
        self._matrix, self.height = (A := problem.A), len(problem.b)
        is_single = np.diff(A.indptr) == 1
        is_single[is_single] = A.data[A.indptr[:-1][is_single]] != 0
        self.single, self.others = np.flatnonzero(is_single), np.flatnonzero(~is_single)
        self.columns, self.factors = A.indices[A.indptr[self.single]], A.data[A.indptr[self.single]]
        self.limits, self.equal = problem.b[self.single] / self.factors, self.single < problem.zero
        self.low, self.high = np.full((2, len(problem.q)), [[-np.inf], [np.inf]])
        np.maximum.at(self.low, self.columns, np.where(self.equal | (self.factors < 0), self.limits, -np.inf))
        np.minimum.at(self.high, self.columns, np.where(self.equal | (self.factors > 0), self.limits, np.inf))

    def other_rows(self, kind: type[Compressed], start: int = 0, stop: int | None = None) -> Compressed:
        """Those of the `others` from `start` up to `stop`, as a matrix."""
        A, rows = self._matrix, self.others[start:stop]
        counts = A.indptr[rows + 1] - A.indptr[rows]
        places = (A.indptr[rows] - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum())
        owners = np.arange(len(rows)).repeat(counts)
        return compressed(kind, owners, A.indices[places], A.data[places], (len(rows), A.shape[1]))

    def multipliers(self, of_others: Array, of_low: Array, of_high: Array) -> Array:
        """By row. The multiplier of a bound goes to the first row that sets it."""
        y = np.zeros(self.height)
        y[self.others] = of_others
        for bound, prices, sign in ((self.low, of_low, -1), (self.high, of_high, 1)):
            setting = (self.limits == bound[self.columns]) & (self.equal | (sign * self.factors > 0))
            columns, first = np.unique(self.columns[setting], return_index=True)
            y[self.single[setting][first]] += sign * prices[columns] / self.factors[setting][first]
        return y
