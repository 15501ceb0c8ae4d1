"""From an interior-point iterate to a point strictly inside its cones whose equations hold up to rounding.

Each step is the least that removes the residuals, with every entry measured by the room that it has (Dikin,
1967). Where the equations leave an entry no room, it shrinks at each step, and is then held at zero.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from convexlin import deadline
from convexlin.solvers.conic import Array, ConicAnswer, ConicProblem
from convexlin.solvers.general.cones import Cones
from convexlin.solvers.general.kkt import ROUNDING, factored

ITERATIONS, REFINEMENTS = 30, 6
PATIENCE = 3  # full steps that may leave the residual as it was
REGULARISATION = 1e-14
MOST_ROOM = 1e3  # times the residual; a wider range of rooms would be lost in the factorisation
VANISHED = 1e-5  # of an entry's first value


def primal_points(problem: ConicProblem, cones: Cones, answer: ConicAnswer, gap: float) -> Iterator[Array]:
    assert answer.s is not None
    (height, width), zero = problem.A.shape, problem.zero
    s = cones.deepened(answer.s[zero:], answer.y[zero:], gap)
    matrix = sparse.hstack(
        [problem.A, sparse.eye_array(height, cones.size, k=-zero, format="csr")], format="csr"
    )
    for v in _steps(matrix, problem.b, np.append(answer.x, s), cones):
        yield v[:width]


def dual_points(
    problem: ConicProblem, cones: Cones, answer: ConicAnswer, gap: float
) -> Iterator[ConicAnswer]:
    """The x in each is where the objective's tangent touches."""
    assert answer.s is not None
    width, zero, onto = len(problem.q), problem.zero, cones.onto_dual()
    s = cones.deepened(cones.from_dual(answer.y[zero:]), answer.s[zero:] @ onto, gap)
    matrix = sparse.hstack([problem.P, problem.A[:zero].T, (onto.T @ problem.A[zero:]).T], format="csr")
    for v in _steps(matrix, -problem.q, np.concatenate([answer.x, answer.y[:zero], s]), cones):
        yield ConicAnswer("solved", v[:width], np.append(v[width : width + zero], onto @ v[width + zero :]))


def _steps(matrix: sparse.csr_array, target: Array, v: Array, cones: Cones) -> Iterator[Array]:
    """For Mv = target, where v ends in a point of the cones.

    Each cone's depth is one more unknown, which only the last step must reach. A step that had to stay inside
    the curved boundary could be no longer than the root of the depth.
    """
    free, magnitude, typical = len(v) - cones.size, abs(matrix), np.sqrt(np.mean(v**2))
    depths = np.abs(cones.depths(v[free:]))
    count, height, width = len(depths), len(target), len(v)
    rows = np.concatenate(
        [np.arange(height).repeat(np.diff(matrix.indptr)), height + cones.owners, height + np.arange(count)]
    )
    columns = np.append(matrix.indices, np.arange(free + cones.linear, width + count))
    system, first = _LeastNorm(rows, columns, (height + count, width + count)), np.append(v, depths)
    positive = np.concatenate([np.zeros(free, bool), cones.positive, np.ones(count, bool)])
    entries, prices, length, worst, stalls = first, 1 / first, 1.0, np.inf, 0
    for iteration in range(ITERATIONS):
        deadline.check()
        v, aims = entries[:width], entries[width:]
        depths, last = cones.depths(v[free:]), worst
        residual = np.append(target - matrix @ v, aims - depths)
        errors = np.append(ROUNDING * (magnitude @ np.abs(v) + np.abs(target)), aims / 2)
        worst = np.max(np.abs(residual), where=np.abs(residual) > errors, initial=0.0)
        if not worst or (iteration and length == 1 and (depths >= 0).all()):
            yield v
        stalls += length == 1 and last / 2 < worst <= 2 * last
        if not 0 < worst < np.inf or stalls > PATIENCE:
            return
        signed, (gradient, room) = positive & (entries > 0), cones.linear_model(v[free:], aims)
        room = np.concatenate([np.full(free, np.inf), room, aims])
        room = np.minimum(room, np.where(signed, np.sqrt(entries / prices), np.inf))
        room = np.minimum(room, MOST_ROOM * worst * np.maximum(np.abs(entries) / typical, 1))
        values = np.concatenate([matrix.data, gradient[cones.linear :], -np.ones(count)])
        errors[height:] = 0
        system.factor(values, room, errors / 4)
        # After a blocked step, a barrier and its prices keep the iterate from jamming against the boundary.
        lift = np.where(signed & (length < 1), (1 / entries - 1 / first) * room**2, 0.0)
        residual *= np.abs(residual) > errors / 4
        step = lift + system.solve(residual - np.bincount(rows, values * lift[columns], height + count))
        prices = np.where(signed, np.maximum((1 - prices * step) / entries, prices / 10), 1.0)
        length = min(1.0, 0.99 / np.max(-step[signed] / entries[signed], initial=0.5))
        entries = entries + length * step
        shrunk = (entries < VANISHED * first) & (step < -10 * entries)
        entries[np.where(signed, shrunk, np.abs(entries) <= 1e-3 * np.abs(step))] = 0


class _LeastNorm:
    """min ‖Δ/room‖² + ‖(MΔ − r)/errors‖², for matrices M of one pattern."""

    def __init__(self, rows: Array, columns: Array, shape: tuple[int, int]) -> None:
        self.rows, self.columns, (self.height, self.width), size = rows, columns, shape, sum(shape)
        places = np.append(columns, np.arange(size)), np.append(rows + self.width, np.arange(size))
        self.upper = sparse.csc_matrix((np.arange(1.0, len(rows) + size + 1), places), shape=(size, size))
        self.order = self.upper.data.astype(int) - 1
        self.solver: Any = None

    def factor(self, values: Array, room: Array, errors: Array) -> None:
        values = values * room[self.columns]
        norms = np.sqrt(np.bincount(self.rows, values**2, self.height))
        self.room, self.weights = room, np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        self.values, self.variances = values * self.weights[self.rows], (errors * self.weights) ** 2
        entries = np.concatenate([self.values, np.ones(self.width), -REGULARISATION - self.variances])
        self.upper.data[:] = entries[self.order]
        self.solver = factored(self.upper, self.solver)

    def solve(self, residual: Array) -> Array:
        width, target = self.width, residual * self.weights
        left, best, error = target, np.zeros(width + self.height), np.inf
        for _ in range(REFINEMENTS):
            trial = best + self.solver.solve(np.append(np.zeros(width), left))
            reached = np.bincount(self.rows, self.values * trial[self.columns], self.height)
            left = target - reached + self.variances * trial[width:]
            previous, error = error, np.abs(left).max(initial=0.0)
            if not error < previous / 2:
                break
            best = trial
        return best[:width] * self.room
