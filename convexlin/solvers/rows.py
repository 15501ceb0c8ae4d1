"""min Σ losses of many rows + a small convex rest, in few variables.

Smooth losses go to the proximal Newton method. Kinks and constraint rows go to the band, inside its steps.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from convexlin.solvers.data.scores import Scores
from convexlin.solvers.interior.band import Band, BandedRows, band_size, least
from convexlin.solvers.interior.path import solve_small
from convexlin.solvers.interior.problem import Array, Quality, SmallProblem, SmallSolver, Solution
from convexlin.solvers.interior.smoothing import Smoothing
from convexlin.solvers.losses.piecewise import Piecewise
from convexlin.solvers.losses.smooth import Loss
from convexlin.solvers.newton.objective import Point
from convexlin.solvers.newton.proximal import minimise
from convexlin.solvers.newton.steps import DirectSteps
from convexlin.solvers.newton.sums import BlockSum
from convexlin.solvers.penalties.rest import ConvexRest

MAX_STEPS = 120


class Block(NamedTuple):
    """The rows of a `Piecewise` loss are all soft or none is, and all have finite intervals or none has."""

    scores: Scores
    loss: Loss


class RowSolution(NamedTuple):
    x: Array
    y: Array  # the multipliers of the small problem's rows
    multipliers: list[Array]  # of each block
    iterations: int


class RowSolver:
    """`start` is the x of a problem much like this one. For the same `Scores`, `kept` holds its Hessian."""

    def __init__(
        self,
        small: SmallProblem,
        blocks: list[Block],
        start: Array | None = None,
        solver: SmallSolver = solve_small,
        kept: dict[Any, Any] | None = None,
    ) -> None:
        self.blocks, self.band = blocks, Band(small._replace(units=_units(small, blocks)), solver, kept)
        self.x, self.is_near = np.zeros(len(small.q)) if start is None else start, start is not None
        self.size, self.steps = band_size(len(small.q)), 0
        self.banded: dict[int, BandedRows] = {}
        self.point: Point | None = None  # the smooth blocks at the last answer
        self.kept = {} if kept is None else kept
        pieces = {k: block.loss for k, block in enumerate(blocks) if isinstance(block.loss, Piecewise)}
        for k, loss in pieces.items():
            if loss.span[0] == np.inf and not loss.softness[0]:
                scores = blocks[k].scores
                self.banded[k] = _constraint_rows(scores, loss, scores(self.x), self.size, self.is_near)
        self.smooth = [k for k in range(len(blocks)) if k not in self.banded]
        self.band.blocks = list(self.banded.values())
        self.band.is_warm = bool(self.smooth or small.softness.any()) and not len(small.cones)
        kinked = {k: loss for k, loss in pieces.items() if loss.span[0] < np.inf}
        first_hessian = self._band_the_kinks(kinked) if kinked else None
        if self.smooth:
            own = [blocks[k] for k in self.smooth]
            self._losses = BlockSum([block.scores for block in own], [block.loss for block in own])
            self._losses.first_hessian = first_hessian

    def solve(self, tol: float) -> RowSolution | None:
        """None if no optimum was found. A further call goes on, after a slight change of `band.small`."""
        band, slopes = self.band, {}
        if band.is_infeasible:
            return None
        if not self.smooth:
            found = band.minimise(0.0, 0.0, self.x)
        elif outcome := self._by_newton(tol):
            found, slopes = outcome[0], dict(zip(self.smooth, outcome[1], strict=True))
        else:
            return None
        if found.quality == Quality.FAILED:
            return None
        self.x, self.is_near = found.x, True
        multipliers = [self.banded[k].y if k in self.banded else slopes[k] for k in range(len(self.blocks))]
        return RowSolution(found.x, band.y, multipliers, max(self.steps + band.iterations, 1))

    def farkas_ray(self) -> RowSolution | None:
        """After `solve` has failed: multipliers that show the linear constraints to be infeasible."""
        if not self.band.is_infeasible:
            return None
        held = {k: rows.y for k, rows in self.banded.items() if rows.is_constraint}
        multipliers = [held.get(k, np.zeros(len(block.scores))) for k, block in enumerate(self.blocks)]
        return RowSolution(self.x, self.band.y, multipliers, self.band.iterations)

    def _by_newton(self, tol: float) -> tuple[Solution, list[Array]] | None:
        losses, rest, key = self._losses, ConvexRest(self.band), tuple(self.smooth)
        steps = DirectSteps(losses, rest)
        start = self.point or (losses if self.is_near else losses.in_float32).at(self.x[None])
        if self.is_near:
            steps.resume(start, self.kept.get(key))
        outcome = minimise(losses, rest, start, tol, max_steps=MAX_STEPS, steps=steps)
        self.point, self.kept[key], self.steps = outcome.point, outcome.model, self.steps + outcome.steps
        return (rest.found, outcome.certificate.dual) if rest.found and outcome.is_certified else None

    def _band_the_kinks(self, kinked: dict[int, Piecewise]) -> Array | None:
        """A loss whose own corners hold enough rows stays smooth. Then it has a Hessian of all its rows."""
        own = {k: (self.blocks[k].scores, loss) for k, loss in kinked.items()}
        smoothing = Smoothing(
            self.band, own, {k: self.blocks[k] for k in self.smooth if k not in own}, self.x
        )
        smoothing.locate(is_near=self.is_near)
        self.x, self.is_near, self.steps = smoothing.x, self.is_near or smoothing.steps > 0, smoothing.steps
        self.smooth, self.banded = list(smoothing.smooth), self.banded | smoothing.banded
        return smoothing.first_hessian


def _constraint_rows(scores: Scores, loss: Piecewise, s: Array, size: int, is_near: bool) -> BandedRows:
    """The band starts with the rows of least slack, and far from the optimum with a sample too."""
    slack = np.where(loss.low < 0, -np.abs(s), -s) / scores.reach
    first = least(slack, size if is_near else size // 4)
    if not is_near:
        first = np.union1d(first, np.random.default_rng(0).integers(len(s), size=size))
    return BandedRows(scores, loss, np.zeros(len(s)), np.abs(slack), first)


def _units(small: SmallProblem, blocks: list[Block]) -> Array:
    """From the data. A variable that has none takes the size at which it matters beside those that have."""
    squares, entries = np.zeros(len(small.q)), small.A**2
    for block in blocks:
        squares += block.scores.column_squares
    if not blocks:
        counts = np.count_nonzero(entries, axis=1)
        data = counts >= np.median(counts)
        squares = data @ entries / data.sum()
    if not squares.all():
        known = squares > 0
        rows = entries @ np.divide(1, squares, out=np.zeros(len(squares)), where=known)
        first = small.cone_starts[:-1]
        if len(first):
            rows[first] = np.maximum.reduceat(rows, first)
        shares = np.divide(1, rows, out=np.zeros(len(rows)), where=rows > 0)
        squares = np.where(
            known, squares, shares @ entries / np.maximum((rows > 0) @ (1.0 * (entries > 0)), 1)
        )
        squares[squares == 0] = squares.max() or 1.0
    return squares**-0.5
