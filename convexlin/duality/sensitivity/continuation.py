"""The range of a curved program's active set, by following the optimum as one constraint is shifted.

All paths advance together, with a secant predictor and Broyden's corrector (Allgower and Georg, chapter 7).
Each ends where a margin reaches zero, or where it can be followed no further, as at the edge of feasibility.
"""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise

import numpy as np

from convexlin import deadline
from convexlin.duality.program.affine import Array
from convexlin.duality.sensitivity.active_set import Kind
from convexlin.duality.sensitivity.equations import Equations
from convexlin.duality.sensitivity.prices import Multipliers

MOST_UNKNOWNS = 2000
MOST_WORK = 1e11  # multiplications, or about ten seconds; the paths that are left end where they are
CHUNK = 2_000_000  # entries of one array
STEPS, CORRECTIONS = 150, 12
CONVERGED = 1e-9  # a relative correction; a margin is negative below minus this
RESOLVED = 1e-7  # of the range
DIFFERENCE = 1e-6
FAR = 1e6  # times the row's size, past which a path with no end in sight has none


def followed(multipliers: Multipliers, constraints: Array, signs: Array) -> Array:
    """The range as each constraint is tightened (+1) or loosened; NaN where the equations are too many.

    The semidefinite blocks are numbered after the constraints, and are shifted by the identity.
    """
    active, ranges = multipliers.active, np.full(len(constraints), np.nan)
    if not len(constraints) or len((equations := Equations(active)).start) > MOST_UNKNOWNS:
        return ranges
    # Curved constraints that touch can part so slowly that a path stalls only some way on.
    touching = bool((multipliers.varies & (active.kinds == Kind.SMOOTH)).any())
    count = max(CHUNK // (len(active.y) + active.program.height + active.width), 1)
    if (corrector := _Corrector(equations)).start is not None:
        for part in (slice(first, first + count) for first in range(0, len(ranges), count)):
            scales = equations.scales[constraints[part]]
            ranges[part] = _follow(corrector, constraints[part], signs[part] * scales, touching) * scales
    return ranges


def _follow(corrector: _Corrector, constraints: Array, units: Array, touching: bool) -> Array:
    """Each shift is t times its unit. `old` and `new` hold t, the unknowns and the margins at two points."""
    count, size = len(constraints), len(corrector.equations.start)
    old, new = corrector.first_points(constraints, units)
    low, high, trust = np.zeros(count), np.full(count, np.inf), np.ones(count)
    growth = np.full(count, 4.0)
    ends, alone, live = np.full(count, np.nan), np.zeros(count, bool), np.arange(count)
    for _ in range(STEPS):
        rates, t = (new[:, live] - old[:, live]) / (new[0, live] - old[0, live]), new[0, live]
        falling, margins = rates[1 + size :] < 0, new[1 + size :, live] + CONVERGED
        event = t + np.min(margins / -rates[1 + size :], axis=0, where=falling, initial=np.inf)
        least = RESOLVED * low[live] + 10 * CONVERGED
        found = np.abs(event - t) <= least
        stalled = np.minimum(trust[live], high[live] - low[live]) <= least
        endless = np.isinf(high[live]) & (low[live] > np.where(np.isinf(event), FAR, FAR**1.5))
        ends[live] = np.select([endless, found & (t > 0)], [np.inf, event], low[live] * (not touching))
        between = (low[live] < event) & (event <= high[live])
        target = np.where(between, event, (low[live] + high[live]) / 2)
        step, going = np.clip(target - t, -trust[live], trust[live]), ~(found | stalled | endless)
        live, step, rates = live[going], step[going], rates[:, going]
        if not len(live) or corrector.work > MOST_WORK:
            break
        guess = new[:, live] + step * rates
        solved, converged = corrector.correct(guess, constraints[live], units[live], alone[live])
        alone[live], length = corrector.needed_own, np.abs(step)
        trust[live] = np.where(converged, np.maximum(trust[live], growth[live] * length), length / 4)
        growth[live] = np.where(converged, np.minimum(1.4 * growth[live], 4), 1.5)  # slowly after a failure
        moved, solved = live[converged], solved[:, converged]
        old[:, moved], new[:, moved] = new[:, moved], solved
        holds = (solved[1 + size :] >= -CONVERGED).all(axis=0)
        low[moved[holds]] = np.maximum(low[moved], solved[0])[holds]
        high[moved[~holds]] = np.minimum(high[moved], solved[0])[~holds]
    ends[live] = np.where((low[live] > 0) & (not touching), low[live], np.nan)
    return ends


class _Corrector:
    """Starts from the inverse Jacobian at the optimum, and failing that from each path's own."""

    def __init__(self, equations: Equations) -> None:
        self.equations, self.work, self._is_singular = equations, 0.0, False
        self._size, self.needed_own = len(equations.start), np.zeros(0, bool)
        start, none = equations.start[:, None], (np.zeros(1, int), np.zeros(1))
        jacobian = self._jacobians(start, *none)
        self._sizes, inverse = np.abs(jacobian[0]), self._inverses(jacobian)
        if not np.abs(inverse[0] * self._sizes.max(axis=1, initial=0.0)).max(initial=0.0) < 1 / DIFFERENCE:
            self._is_singular = True  # the optimum or its multipliers are not unique, and one is followed
            inverse = self._inverses(jacobian)
        self._inverse = inverse[0]
        v, converged = self._broyden(start, *none, self._inverse)
        self.start, self._margins = v if converged[0] else None, equations.margins(v, *none)

    def first_points(self, constraints: Array, units: Array) -> tuple[Array, Array]:
        """A little way back along the tangent, and the optimum."""
        assert self.start is not None
        v, t = self.start.repeat(len(units), axis=1), np.full(len(units), -DIFFERENCE)
        moved = v - self._inverse @ self.equations.residuals(v, constraints, t * units)
        margins = self.equations.margins(moved, constraints, t * units)
        excess = np.minimum(self._margins, 0)  # the error of a multiplier that is zero
        return np.vstack([t, moved, margins - excess]), np.vstack([0 * t, v, self._margins - excess + 0 * t])

    def correct(self, guess: Array, constraints: Array, units: Array, alone: Array) -> tuple[Array, Array]:
        """The points at the guess's shifts, and which of them converged."""
        solved, converged, own = guess.copy(), np.zeros(len(units), bool), slice(1, 1 + self._size)
        shifts, excess = guess[0] * units, np.minimum(self._margins, 0)

        def attempt(k: Array, inverse: Array) -> None:
            solved[own, k], converged[k] = self._broyden(guess[own, k], constraints[k], shifts[k], inverse)

        if not alone.all():
            attempt(np.flatnonzero(~alone), self._inverse)
        self.needed_own, left = ~converged, np.flatnonzero(~converged)
        count = max(int(CHUNK / (1 + self._size) / (self._size + self.equations.program.height)), 1)
        for k in (left[first : first + count] for first in range(0, len(left), count)):
            if self.work <= MOST_WORK:
                inverses = self._inverses(self._jacobians(guess[own, k], constraints[k], shifts[k]))
                attempt(k, inverses)
        if len(k := np.flatnonzero(converged)):
            solved[own.stop :, k] = self.equations.margins(solved[own, k], constraints[k], shifts[k]) - excess
        return solved, converged & ~np.isnan(solved).any(axis=0)

    def _broyden(self, v: Array, constraints: Array, shifts: Array, inverse: Array) -> tuple[Array, Array]:
        """In product form, which stores only the steps (Kelley, 1995, section 7.3)."""
        v, count = v.copy(), v.shape[1]
        steps: list[tuple[Array, Array]] = []
        converged, live = np.zeros(count, bool), np.arange(count)
        extra = self._size // 4 if inverse.ndim > 2 else 0  # cheap beside a Jacobian for each point
        for _ in range(CORRECTIONS + extra):
            deadline.check()
            residuals = self.equations.residuals(v[:, live], constraints[live], shifts[live])
            self.work += len(live) * (self.equations.cost + self._size**2)
            step, sizes = -_times(inverse, residuals), 1 + np.abs(v[:, live])
            for (_, earlier), (later, _) in pairwise(steps):
                step += later * (earlier * step).sum(axis=0)
            if steps:
                step /= 1 - (steps[-1][1] * step).sum(axis=0)
            length = np.abs(step / sizes).max(axis=0, initial=0.0)
            sizes[self.equations.logs] = 1  # a logarithm that falls makes no term larger
            met = np.abs(residuals) <= 100 * CONVERGED * (self._sizes @ sizes) + self.equations.rounding
            converged[live] = met.all(axis=0) & (length <= CONVERGED)
            if not (going := ~converged[live] & (length < 1e3)).any():
                break
            steps.append((step, step / (step * step).sum(axis=0)))
            if not going.all():
                live, steps = live[going], [(a[:, going], b[:, going]) for a, b in steps]
                inverse = inverse if inverse.ndim == 2 else inverse[going]
            v[:, live] += steps[-1][0]
        return v, converged

    def _jacobians(self, v: Array, constraints: Array, shifts: Array) -> Array:
        """By forward differences, one matrix for each point."""
        size, count = v.shape
        steps = DIFFERENCE * (np.abs(v) + 1e-3)
        points = v[:, :, None] + np.eye(size, size + 1)[:, None] * steps[:, :, None]
        self.work += count * size * (self.equations.cost + size**2)
        residuals = self.equations.residuals(
            points.reshape(size, count * (size + 1)), constraints.repeat(size + 1), shifts.repeat(size + 1)
        ).reshape(size, count, size + 1)
        return ((residuals[:, :, :-1] - residuals[:, :, -1:]) / steps.T).transpose(1, 0, 2)

    def _inverses(self, jacobians: Array) -> Array:
        jacobians = np.nan_to_num(jacobians, posinf=0.0, neginf=0.0)
        rows = np.abs(jacobians).max(axis=2, keepdims=True, initial=0.0)
        rows[rows == 0] = 1
        if not self._is_singular:
            with suppress(np.linalg.LinAlgError):
                return np.linalg.inv(jacobians / rows + CONVERGED**2 * np.eye(self._size)) / rows.mT
        return np.linalg.pinv(jacobians / rows, rcond=DIFFERENCE) / rows.mT


def _times(matrix: Array, columns: Array) -> Array:
    """By one matrix, or by one for each column."""
    return matrix @ columns if matrix.ndim == 2 else (matrix @ columns.T[:, :, None])[:, :, 0].T
