"""Close the bracket on one program, with the cheapest means first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from scipy import linalg

from convexlin.duality.check.bracket import Bracket
from convexlin.duality.check.point import Point
from convexlin.duality.check.tangent import Tangent
from convexlin.duality.check.units import Units, natural_units
from convexlin.duality.model.affine import Array
from convexlin.duality.model.program import Program
from convexlin.duality.search.absorb import absorb
from convexlin.duality.search.conic import Attempt, propose
from convexlin.duality.search.factor import DenseSystem, SparseSystem, System
from convexlin.duality.search.refine import polish, repair, restore, starting_state

FAINT = 1e-9  # an interior-point solver leaves about this much where the answer is zero

FURTHER_ATTEMPTS = (
    Attempt(),
    Attempt(whiten=True),
    Attempt(cautious=True),
    Attempt("HIGHS"),
    Attempt(whiten=True, cautious=True),
    Attempt("SCS"),
)


class Closing:
    """`enough` may end the work before the bracket is closed."""

    def __init__(self, program: Program, tol: float, enough: Callable[[Closing], bool] | None = None) -> None:
        self.program, self.bracket, self.enough = program, Bracket(program, tol), enough
        self.latest: tuple[Point, Tangent] | None = (
            None  # the last start, which may be feasible on neither side
        )
        self.solver: str | None = None  # the last solver that was needed
        self.claim: str | None = None
        self._units: tuple[Point, Units] | None = None

    @property
    def done(self) -> bool:
        return self.bracket.closed or (self.enough is not None and self.enough(self))

    def units(self, point: Point) -> Units:
        """Units around a point. Those of the last point serve, if it is near."""
        if self._units is not None:
            last, units = self._units
            near = np.abs(point.sizes - last.sizes) <= 1e-3 * units.columns
            if last is point or (near.all() and point.sizes.any()):
                return units
        self._units = point, natural_units(self.program, point.sizes)
        return self._units[1]

    def start(self, point: Point, tangent: Tangent, known: Array | None = None) -> None:
        """Refine a proposed pair. `known` marks the rows whose multipliers were proposed too; by default, all."""
        self.latest, bracket = (point, tangent), self.bracket
        bracket.offer(point, tangent)
        if not self.done:
            bracket.offer(point, absorb(tangent, point.z))
        if self.done:
            return
        units = self.units(point)
        known = np.ones(self.program.height, bool) if known is None else known
        if not point.feasible and (faint := np.abs(point.z) < FAINT * units.columns).any():
            bracket.offer_point(Point(self.program, np.where(faint, 0.0, point.z)))
            if self.done:
                return
        for kind in (SparseSystem, DenseSystem):
            for stage in (self._polish, self._restore, self._repair):
                with suppress(linalg.LinAlgError):
                    for _ in stage(point, tangent, known, units, kind):
                        if self.done:
                            return

    def _polish(
        self, point: Point, tangent: Tangent, known: Array, units: Units, kind: type[System]
    ) -> Iterator:
        for moved, balanced in polish(point, starting_state(point, tangent, known, units), units, kind):
            yield self.bracket.offer(moved, balanced)
            if balanced.valid and not moved.feasible and moved.excess(units.rows).max(initial=0) < 1e-9:
                yield from self._restore(moved, balanced, known, units, kind)

    def _restore(
        self, point: Point, tangent: Tangent, known: Array, units: Units, kind: type[System]
    ) -> Iterator:
        for moved in () if point.feasible else restore(point, units, kind):
            yield self.bracket.offer_point(moved)
            if moved.feasible:
                return

    def _repair(
        self, point: Point, tangent: Tangent, known: Array, units: Units, kind: type[System]
    ) -> Iterator:
        if not known.all():
            tangent = Tangent(
                self.program, np.where(known, tangent.state, starting_state(point, tangent, known, units))
            )
        yield self.bracket.offer(point, repair(point, tangent, units, kind))
        yield self.bracket.offer(point, Tangent(self.program, np.zeros(self.program.height)))

    def restore(self, point: Point, *, interior: bool = False) -> None:
        """Move a nearly feasible point until it is feasible, or with `interior` strictly so."""
        units = self.units(point)
        self.bracket.offer_point(point)
        for kind in (SparseSystem, DenseSystem):
            if (self.bracket.interior if interior else self.bracket.point) is not None:
                return
            with suppress(linalg.LinAlgError):
                for moved in restore(point, units, kind):
                    self.bracket.offer_point(moved)
                    if moved.interior if interior else moved.feasible:
                        return

    def solve(self, attempt: Attempt | None = None) -> None:
        """Call a conic solver: first in the data's units, and after that in those of the last answer."""
        bracket, size = self.bracket, None
        if attempt is None or self.latest is None:
            units = bracket.data_units
        else:
            point = bracket.point if bracket.gap < abs(bracket.upper) and bracket.point else self.latest[0]
            units = natural_units(self.program, point.sizes)
            size = abs(point.value - self.program.constant)
            size = max(size, 1e-6 * units.objective) if 0 < size < np.inf else None
        attempt = attempt or Attempt()
        proposal = propose(self.program, units, attempt, size)
        self.claim = proposal.claim
        if proposal.point is not None and proposal.tangent is not None:
            self.solver = attempt.solver
            self.start(proposal.point, proposal.tangent)

    def persist(self, attempts: int | None = None) -> None:
        for attempt in FURTHER_ATTEMPTS[:attempts]:
            if self.done:
                return
            self.solve(attempt)
        self.bracket.settle_loosely()
