"""Many piecewise rows: solve exactly on a band of those near their kinks, and widen it until none objects.

A row outside the band has its multiplier held, up to one factor in [0, 1] for all those of a sign. They then
enter as one hinge. That is a relaxation, and its solution is the whole problem's once each such row is on the
side of its kink that was assumed (Portnoy and Koenker, 1997). For constraint rows the multiplier is held at
zero, and this is constraint generation.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin import deadline
from convexlin.solvers.data.scores import Scores
from convexlin.solvers.interior.farkas import farkas_ray
from convexlin.solvers.interior.problem import Array, Guess, Quality, SmallProblem, SmallSolver, Solution
from convexlin.solvers.losses.piecewise import Piecewise

# Shares of a row's terms. The checker allows a constraint its rounding; a loss only adds to the gap.
CONSTRAINT_ROUNDING, LOSS_ROUNDING = 1e-15, 1e-12


def band_size(variables: int) -> int:
    return 4 * variables + 100


def least(values: Array, count: int) -> Array:
    """Where the `count` smallest values are."""
    return values.argpartition(count - 1)[:count] if count < len(values) else np.arange(len(values))


class BandedRows:
    """One block of rows, each with 0 in its interval. `y` has their multipliers at the last solution."""

    def __init__(self, scores: Scores, loss: Piecewise, y: Array, distances: Array, first: Array) -> None:
        """`distances` say how far each row is likely to be from its kink. The `first` rows start the band."""
        self.scores, self.loss, self.y, self._held, self.distances = scores, loss, y, y, distances
        self.is_constraint = bool(loss.high[0] - loss.low[0] == np.inf)
        self.members, self.s = first[:0], scores.offset
        # Its share of the relaxation: A, b, low, high, softness, y and free. The merged rows are last.
        self.part: list[Array] = [np.zeros((0, scores.width)), *[y[:0]] * 5, np.zeros(0, bool)]
        self.admit(first)

    def admit(self, rows: Array) -> None:
        scores, loss, held, size = self.scores, self.loss, self._held, len(self.members)
        y, low, high = held[rows], loss.low[rows], loss.high[rows]
        held[rows], self.distances[rows] = 0.0, np.inf
        self.members, self._is_up = np.concatenate([self.members, rows]), held * scores.factor > 0
        self._signs: list[bool] = []
        A, b = np.empty((2, scores.width)), np.empty(2)
        own = held * self._is_up
        for sign in (True, False):
            if (own if sign else np.subtract(held, own, out=own)).any():
                A[k := len(self._signs)] = scores.tdot(own)
                b[k] = own.dot(scores.offset - loss.softness * own / 2 if loss.softness[0] else scores.offset)
                self._signs.append(sign)
        A, b = A[: len(self._signs)], b[: len(self._signs)]
        zeros, ones = np.zeros(len(b)), np.ones(len(b))
        new = (
            scores.take(rows),
            scores.offset[rows],
            low,
            high,
            loss.softness[rows],
            y,
            (low < y) & (y < high),
        )
        lines = zip(self.part, new, (A, b, zeros, ones, zeros, ones, zeros > 0), strict=True)
        self.part = [np.concatenate([old[:size], more, merged]) for old, more, merged in lines]

    def keep(self, y: Array, free: Array) -> int:
        """From the relaxation's first rows. Says how many are this block's."""
        size, count = len(self.members), len(self.part[0])
        self.part[-2:], self.y = (y[:count], free[:count]), self._held.copy()
        for sign, factor in zip(self._signs, y[size:], strict=False):
            if factor != 1:
                self.y[self._is_up == sign] *= factor
        self.y[self.members] = y[:size]
        return count

    def carry_over(self, block: tuple[Scores, Piecewise], y: Array, distances: Array) -> bool:
        """Give these rows at other prices the free multipliers, and put those first. False for other rows."""
        (scores, loss), (low, high) = block, (self.loss.low, self.loss.high)
        if scores is not self.scores:
            return False
        rows = ((low < self.y) & (self.y < high)).nonzero()[0]
        y[rows] = self.y[rows] * ((loss.high[rows] - loss.low[rows]) / (high[rows] - low[rows]))
        y[rows], distances[rows] = np.clip(y[rows], loss.low[rows], loss.high[rows]), 0.0
        return True

    def objections(self, found: Solution) -> tuple[Array, Array]:
        """The rows outside the band that are on the wrong side of their kinks, and s − softness∘y."""
        scores, loss, y = self.scores, self.loss, self._held
        self.s = scores(found.x)
        r = self.s - loss.softness * y if loss.softness[0] else self.s
        is_wrong = (r > 0) & (y < loss.high) | (r < 0) & (y > loss.low)
        is_wrong[self.members] = False
        if len(wrong := is_wrong.nonzero()[0]):
            moves = [found.x] if self.is_constraint else [found.x, found.step]  # at x = 0 all is round-off
            size = max(np.abs(scores.standardised(x)).max() for x in moves)
            terms = np.abs(scores.offset[wrong]) + scores.reach[wrong] * size
            wrong = wrong[
                np.abs(r[wrong]) > (CONSTRAINT_ROUNDING if self.is_constraint else LOSS_ROUNDING) * terms
            ]
        return wrong, r

    def widen(self, wrong: Array, r: Array) -> None:
        """Admit the rows that object most, and some that are near to it."""
        scores, size = self.scores, len(self.members)
        most = max(band_size(scores.width), size) // 2
        worst = wrong[least(-np.abs(r[wrong]) / scores.reach[wrong], most)]
        if self.is_constraint or len(wrong) <= most:
            distances, count = np.where(self.distances < np.inf, np.abs(r) / scores.reach, np.inf), most // 2
            count *= len(wrong) <= most
        else:  # the relaxation has strayed, and says little of which rows are near
            distances, count = self.distances, size
        near = least(distances, count) if count else worst
        self.admit(np.union1d(worst, near[distances[near] < np.inf]))


class Band:
    """Minimises a quadratic model, the small problem and the banded rows, each time from the last answer."""

    def __init__(self, small: SmallProblem, solver: SmallSolver, kept: dict[Any, Any] | None = None) -> None:
        """`kept` holds the multipliers between problems that differ in their costs alone."""
        self.small, self._solver, self.kept = small, solver, {} if kept is None else kept
        self.blocks: list[BandedRows] = []
        self.y, self.free = np.zeros(len(small.b)), np.zeros(len(small.b), bool)
        self.free[: len(small.low)] = (small.low < 0) & (small.high > 0)
        if (last := self.kept.get("multipliers")) and len(last[0]) == len(small.b) > 0:
            y, self.free, low, high = last
            self.y = np.append(np.clip(y[: len(low)], small.low, small.high), y[len(low) :])
            for before, end in ((low, small.low), (high, small.high)):
                np.copyto(self.y[: len(low)], end, where=(y[: len(low)] == before) & ~self.free[: len(low)])
        self.is_warm = False  # whether the last answer's active set is worth a try
        self.distance: float | None = None  # that x is expected to move
        self.is_infeasible = False  # then the multipliers are a Farkas ray
        self.barrier: float | None = None  # to start at, for that distance
        self.iterations, self._value = 0, 0.0
        self._solved: tuple[SmallProblem, list[BandedRows], Solution] | None = None  # with no model

    def minimise(
        self,
        H: Array | float,
        g: Array | float,
        centre: Array,
        patience: float = np.inf,
        radius: float = np.inf,
        enough: Quality = Quality.EXACT,
    ) -> Solution:
        """The model is gᵀΔ + ½ΔᵀHΔ. The multipliers are left in `y`, here and in each block.

        It fails once more than `patience` rows have objected, or x has moved by more than `radius`.
        """
        small, is_whole = self.small, not isinstance(H, np.ndarray)
        if is_whole and self._solved and self._solved[0] is small and self._solved[1] is self.blocks:
            return self._solved[2]
        model = SmallProblem(small.P + H, small.q + small.P.dot(centre) + g, centre, *small[3:])
        while True:
            deadline.check()
            problem, guess = self._relaxation(model)
            found = self._solver(
                problem, Guess(*guess, self.is_warm, self.distance, self.barrier, enough, radius)
            )
            self.iterations += found.iterations
            if usable := found.quality > Quality.FAILED:
                self._keep(found)
            elif (ray := farkas_ray(problem)) is not None:
                self._keep(found._replace(y=ray))
                self.is_infeasible = True
                return found
            elif radius < np.inf:
                return found
            else:
                self.distance = None
            objections = [block.objections(found) for block in self.blocks]
            if not (count := sum(len(wrong) for wrong, _ in objections)):
                self.is_warm = usable
                if usable:
                    self.kept["multipliers"] = self.y, self.free, small.low, small.high
                    self._solved = (small, self.blocks, found) if is_whole else None
                return found
            self.is_warm = self.is_warm and usable
            if (patience := patience - count) < 0:
                return found._replace(quality=Quality.FAILED)
            for block, (wrong, r) in zip(self.blocks, objections, strict=True):
                if len(wrong):
                    block.widen(wrong, r)

    def value(self, x: Array) -> float:
        """Of all but the model, at the last solution, by Fenchel's equality."""
        small = self.small
        y = self.y[: len(small.low)] * (small.low < small.high)
        s = small.A[: len(y)] @ x + small.b[: len(y)]
        total = self._value + (small.q + small.P @ x / 2) @ x + y @ (s - small.softness * y / 2)
        return float(total + sum(own.y @ (own.s - own.loss.softness * own.y / 2) for own in self.blocks))

    def _relaxation(self, model: SmallProblem) -> tuple[SmallProblem, tuple[Array, Array]]:
        parts = [block.part for block in self.blocks]
        if len(model.b) or not parts:
            parts.append([model.A, model.b, model.low, model.high, model.softness, self.y, self.free])
        A, b, low, high, softness, y, free = (
            map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
        )
        problem = SmallProblem._make((*model[:3], A, b, low, high, softness, *model[8:]))
        return problem, (y, free)

    def _keep(self, found: Solution) -> None:
        first = 0
        for block in self.blocks:
            first += block.keep(found.y[first:], found.free[first:])
        self.y, self.free, self._value = found.y[first:], found.free[first:], found.value
