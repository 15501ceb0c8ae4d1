"""The SVM's solution for every C (Hastie, Rosset, Tibshirani and Zhu, 2004).

While no row changes sides, the rows on the margin solve a linear system whose right side is linear in C, so α
is piecewise linear. Here one row changes sides at a time, as in the simplex method, which settles the cases
that the paper leaves open:

- Rows that tie change by steps of length zero: the fastest first, and if that takes long, the lowest
  number first, which cannot cycle.
- A row that depends on the basis has a constant margin, so it never joins, and the system stays regular.
- If the margin empties, b is not unique. It moves to the end of its range, where a row is on the margin.
- With classes of equal weight, every row starts inside the margin. Other weights are reached from there, by
  following the same kind of path in the weights at a very small C.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convexlin.solvers.svm.basis import Basis
from convexlin.solvers.svm.gram import Gram
from convexlin.solvers.svm.solution import EPS

OUTSIDE, ON, INSIDE = 1, 0, -1  # the sign of margin − 1

_TIE = 1e-10  # breakpoints closer than this, relatively, are one
_ROUNDING_LIMIT = 1e-6  # the round-off in a margin at which the path stops
_LOST = 1e-3  # an error from which the path does not recover
_PATIENCE = 500  # steps of length zero before ties go by number
_REFRESH = 64  # steps between recomputations of the sums that are otherwise updated


class Segment(NamedTuple):
    """α is C·weight inside the margin, `alpha` + (C − `start`)·`slope` on `rows`, and elsewhere 0."""

    start: float
    inside: np.ndarray  # packed bits
    rows: np.ndarray
    alpha: np.ndarray
    slope: np.ndarray
    error: float


@dataclass(frozen=True, eq=False)
class TracedPath:
    """`changes` holds (C, row, side before, side after). `end` is the last C covered, and may be infinite."""

    weights: np.ndarray
    starts: np.ndarray
    segments: list[Segment]
    changes: list[tuple[float, int, int, int]]
    end: float

    def alpha(self, C: float) -> np.ndarray | None:
        """None past the end, and on a segment that round-off has spoilt."""
        if self.end < C or math.isinf(C):
            return None
        segment = self.segments[max(int(np.searchsorted(self.starts, C)) - 1, 0)]
        if segment.error > 1e-8:
            return None
        costs = C * self.weights
        alpha = costs * np.unpackbits(segment.inside, count=len(costs))
        if segment.start > C:  # below the first breakpoint α is proportional to C
            alpha[segment.rows] = segment.alpha * (C / segment.start)
        else:
            alpha[segment.rows] = segment.alpha + (C - segment.start) * segment.slope
        return np.clip(alpha, 0.0, costs)


def trace_path(
    gram: Gram, diagonal: np.ndarray, y: np.ndarray, weights: np.ndarray, last: float
) -> TracedPath:
    """Follow C from 0 to `last`, for positive weights, or until round-off hides the next breakpoint."""
    pivoter = _Pivoter(gram, diagonal, y)
    first = 0.25 / (weights.sum() * (diagonal.max() or 1.0))  # so small that no row has changed sides yet
    lighter, heavier = sorted((y > 0, y < 0), key=lambda rows: weights[rows].sum())
    share = weights[lighter].sum() / weights[heavier].sum()
    for _, stop, _ in pivoter.follow(first * weights * lighter, first * weights * heavier, share, 1.0):
        share = stop
    if share < 1 - 2 * _TIE:
        return TracedPath(weights, np.empty(0), [], [], 0.0)
    segments, changes, sides, end = [], [], None, 0.0
    for segment, stop, now in pivoter.follow(np.zeros(len(y)), weights, first, max(last, 2 * first)):
        segments.append(segment)
        if sides is not None:
            moved = np.flatnonzero(now != sides).tolist()
            changes += [(segment.start, row, int(sides[row]), int(now[row])) for row in moved]
        sides, end = now, stop
    return TracedPath(weights, np.array([segment.start for segment in segments]), segments, changes, end)


class _Line(NamedTuple):
    """The solution for the present sides. In each array, row 0 is the value at t and row 1 its derivative."""

    alpha: np.ndarray  # of the basis
    room: np.ndarray  # cost − α, of the basis
    surplus: np.ndarray  # margin − 1, of every row
    size: np.ndarray  # Σ|αᵢ|·‖φ(xᵢ)‖, which the round-off in the margins is proportional to
    rounding: np.ndarray  # the round-off in each margin's derivative
    total: float  # Σα at t


class _Pivoter:
    """Follows the solution as the costs move along a line, base + t·rate. Its variables are β = y∘α."""

    def __init__(self, gram: Gram, diagonal: np.ndarray, y: np.ndarray) -> None:
        self.gram, self.y, self.everything = gram, y, np.arange(len(y))
        self.norms = np.sqrt(np.maximum(diagonal, 0.0))
        self.sides = np.full(len(y), INSIDE, dtype=np.int8)
        self.basis = Basis(len(y), float(np.median(diagonal)) or float(diagonal.max()) or 1.0)
        self.dependent = np.zeros(len(y), dtype=bool)

    def follow(
        self, base: np.ndarray, rate: np.ndarray, t: float, last: float
    ) -> Iterator[tuple[Segment, float, np.ndarray]]:
        """Yields each segment, where it ends, and each row's side along it."""
        self.costs = np.array([base, rate])
        self.drift, standing = 4 * EPS * rate.sum(), 0  # the round-off in the derivative of yᵀα
        for step in itertools.count():
            inside = self.sides == INSIDE
            if step % _REFRESH == 0 or not inside.any():
                rows = np.flatnonzero(inside)
                parts = self.y[rows] * self.costs[:, rows]
                self.inside_scores = np.array(
                    [self.gram.times(self.everything, rows, part) for part in parts]
                )
            if not len(self.basis.rows):
                self._join(self._first_to_reach_margin(t, inside))
                continue
            line = self._line(t, inside)
            length, row, side = self._next_change(line, t, by_number=standing > _PATIENCE)
            allowed = _ROUNDING_LIMIT / (EPS * (self.norms[self.basis.rows].max() or 1.0)) - line.size[0]
            hidden = length < math.inf and length * line.size[1] > allowed
            stop = min(t + (max(allowed, 0.0) / (line.size[1] or 1.0) if hidden else length), last)
            standing += 1
            if stop > t * (1 + _TIE):
                if (error := self._error(line)) > _LOST:
                    return
                segment = Segment(
                    t, np.packbits(inside), self.basis.rows, line.alpha[0], line.alpha[1], error
                )
                yield segment, float(stop), self._sides_along(line)
                t, standing = float(stop), 0
            if hidden or stop == last or standing > 20 * len(self.y) + 2 * _PATIENCE:
                return
            if side == ON:
                self._join(row)
            else:
                self._leave(row, side)

    def _line(self, t: float, inside: np.ndarray) -> _Line:
        y, rows, at_t = self.y, self.basis.rows, np.array([[1.0, t], [0.0, 1.0]])
        costs, scores = at_t @ self.costs, at_t @ self.inside_scores
        scores[0] -= y
        beta, b = self.basis.solve(-scores[:, rows], -(costs @ (y * inside)))
        scores += beta @ self.basis.values + b[:, None]
        alpha, norms = beta * y[rows], self.norms[rows]
        size = np.abs(costs) @ (self.norms * inside) + np.abs(beta) @ norms
        rounding = 16 * EPS * (size[1] * (self.norms + norms.max()) + abs(b[1]))
        return _Line(
            alpha, costs[:, rows] - alpha, y * scores, size, rounding, costs[0] @ inside + alpha[0].sum()
        )

    def _next_change(self, line: _Line, t: float, by_number: bool) -> tuple[float, int, int]:
        """How far t can go, the row that then changes sides, and its new side."""
        rows = self.basis.rows
        distance, speed = line.surplus * self.sides
        lengths = _time_to_zero(distance, np.where(self.dependent, 0.0, speed), line.rounding)
        rounding = 1e-11 * (np.abs(line.alpha[1]).max() + np.abs(line.room[1])) + self.drift
        to_zero, to_cost = (_time_to_zero(gap[0], gap[1], rounding) for gap in (line.alpha, line.room))
        lengths[rows] = np.minimum(to_zero, to_cost)
        length = float(lengths.min())
        tied = np.flatnonzero(lengths <= length + _TIE * t)
        if len(tied) > 1 and not by_number:
            speed[rows] = -np.inf  # a row leaves before another joins
            tied = tied[np.argsort(speed[tied])]
        row = int(tied[0])
        if self.sides[row] != ON:
            return length, row, ON
        return length, row, OUTSIDE if (to_zero <= to_cost)[rows == row][0] else INSIDE

    def _error(self, line: _Line) -> float:
        """How far round-off in a nearly singular basis has put the point out of the box, or off its sides."""
        outside = -min(line.alpha[0].min(), line.room[0].min()) / line.total
        return float(max(outside, -(line.surplus[0] * self.sides).min()))

    def _first_to_reach_margin(self, t: float, inside: np.ndarray) -> int:
        """Move b the way that brings in a row which can offset the drift in yᵀα."""
        gradient = self.y - self.inside_scores[0] - t * self.inside_scores[1]
        can_fall = inside == (self.y > 0)
        if self.costs[1] @ (self.y * inside) >= 0:
            return int(np.argmin(np.where(can_fall, gradient, np.inf)))
        return int(np.argmax(np.where(can_fall, -np.inf, gradient)))

    def _sides_along(self, line: _Line) -> np.ndarray:
        sides = self.sides.copy()
        if len(self.basis.rows) == 1:
            for side, gap, rest in ((OUTSIDE, line.alpha, line.room), (INSIDE, line.room, line.alpha)):
                if (np.abs(gap) <= _TIE * np.abs(rest)).all():  # the row only marks an end of the range of b
                    sides[self.basis.rows] = side
                    return sides
        sides[(np.abs(line.surplus[0]) < 1e-7) & (np.abs(line.surplus[1]) <= line.rounding)] = ON
        return sides

    def _join(self, row: int) -> None:
        values = self.gram.block(self.everything[row : row + 1], self.everything)[0]
        if not self.basis.add(row, values):
            self.dependent[row] = True
            return
        if self.sides[row] == INSIDE:
            self.inside_scores -= self.y[row] * self.costs[:, row, None] * values
        self.sides[row] = ON

    def _leave(self, row: int, side: int) -> None:
        if side == INSIDE:
            self.inside_scores += (
                self.y[row] * self.costs[:, row, None] * self.basis.values[self.basis.rows == row]
            )
        self.basis.remove(row)
        self.sides[row], self.dependent[:] = side, False


def _time_to_zero(values: np.ndarray, slopes: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    return np.divide(
        np.maximum(values, 0.0), -slopes, out=np.full(len(values), np.inf), where=slopes < -rounding
    )
