"""Close the bracket on one program, with the cheapest means first."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial

import numpy as np
from scipy import linalg

from convexlin.blas import serial_blas
from convexlin.duality.check.bracket import Bracket
from convexlin.duality.check.point import Point
from convexlin.duality.check.tangent import Tangent
from convexlin.duality.check.units import Units, natural_units, written_units
from convexlin.duality.model.affine import Array
from convexlin.duality.model.program import Program
from convexlin.duality.search.absorb import absorb
from convexlin.duality.search.conic import Attempt, propose
from convexlin.duality.search.factor import OrthogonalSystem, QuickSystem, System
from convexlin.duality.search.refine import FAINT, polish, repair, restore, starting_state, without_faint
from convexlin.duality.search.whitening import whitened

SMALL = 40
CHEAP_WORK = 3e6  # up to this many rows × columns², an orthogonal factorisation is tried at once


class Closing:
    """`enough` may end the work before the bracket is closed."""

    def __init__(self, program: Program, tol: float, enough: Callable[[Closing], bool] | None = None) -> None:
        self.program, self.bracket, self.enough = program, Bracket(program, tol), enough
        self.latest: tuple[Point, Tangent] | None = None  # the last start, feasible or not
        self.solver: str | None = None  # the last solver that was needed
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

    def offer(self, point: Point, tangent: Tangent) -> None:
        """Offer a pair with no more repair than costs a few passes over the data."""
        self.latest = point, tangent
        self.bracket.offer(point, absorb(tangent, point.z))

    def start(
        self, point: Point, tangent: Tangent, known: Array | None = None, *, thorough: bool = False
    ) -> None:
        """Refine a proposed pair. `known` marks the rows whose multipliers were proposed too; by default, all."""
        known = np.ones(self.program.height, bool) if known is None else known
        # NumPy and SciPy each have a pool of BLAS threads, and steps that alternate between them crawl.
        with serial_blas() if self.program.height > SMALL else nullcontext():
            for _ in self._refinements(point, tangent, known, thorough):
                if self.done:
                    return

    def _refinements(self, point: Point, tangent: Tangent, known: Array, thorough: bool) -> Iterator[None]:
        """Offer the bracket one candidate after another, pausing after each."""
        bracket, program = self.bracket, self.program
        yield self.offer(point, tangent)
        units = self.units(point)
        if not point.feasible and (faint := np.abs(point.z) < FAINT * units.columns).any():
            yield bracket.offer_point(Point(program, np.where(faint, 0.0, point.z)))
        for kind in self._systems(thorough):
            yield from self._newton(point, tangent, known, units, kind)
            if kind is QuickSystem:
                yield bracket.offer(point, Tangent(program, np.zeros(program.height)))
                yield from self._newton(point, tangent, known, written_units(program, point.sizes), kind)

    def _newton(
        self, point: Point, tangent: Tangent, known: Array, units: Units, kind: type[System]
    ) -> Iterator[None]:
        """Both sides at once; and where that fails, each side by itself."""
        state, polished = starting_state(point, tangent, known, units), None
        with suppress(linalg.LinAlgError):
            for moved, balanced in polish(point, state, units, kind):
                polished = moved if balanced.valid else polished
                yield self.bracket.offer(moved, balanced)
        for nearly in filter(None, (polished, point)):
            yield from self._restorations(nearly, units, kind)
        completed = tangent if known.all() else Tangent(self.program, np.where(known, tangent.state, state))
        for start in (completed, without_faint(completed, units)):
            with suppress(linalg.LinAlgError):
                yield self.bracket.offer(point, repair(point, start, units, kind))

    def _systems(self, thorough: bool) -> list[type[System]]:
        work = (self.program.height + self.program.width) * float((~self.program.is_output).sum()) ** 2
        return [QuickSystem, OrthogonalSystem] if thorough or work < CHEAP_WORK else [QuickSystem]

    def _restorations(
        self, point: Point, units: Units, kind: type[System], interior: bool = False
    ) -> Iterator[None]:
        with suppress(linalg.LinAlgError):
            steps = restore(point, units, kind, interior)
            while not (point.interior if interior else point.feasible) and (moved := next(steps, None)):
                yield self.bracket.offer_point(point := moved)

    def restore(self, point: Point, *, interior: bool = False) -> None:
        """Move a nearly feasible point until it is feasible, or with `interior` strictly so."""
        self.bracket.offer_point(point)
        for kind in self._systems(False):
            if (self.bracket.interior if interior else self.bracket.point) is None:
                deque(self._restorations(point, self.units(point), kind, interior))

    def solve(self, attempt: Attempt | None = None) -> None:
        """Call a conic solver: first in the data's units, and after that in those of the last answer."""
        bracket, size = self.bracket, None
        if attempt is None or self.latest is None:
            units = bracket.data_units
        else:
            trusted = bracket.point if bracket.gap < abs(bracket.upper) else None
            point = trusted or self.latest[0]
            units = natural_units(self.program, point.sizes)
            size = abs(point.value - self.program.constant)
            size = max(size, (1e-12 if trusted else 1e-6) * units.objective) if 0 < size < np.inf else None
        attempt = attempt or Attempt()
        proposal = propose(self.program, units, attempt, size)
        if proposal.point is not None and proposal.tangent is not None:
            self.solver = attempt.solver
            self.start(proposal.point, proposal.tangent)

    def solve_whitened(self) -> None:
        if (changed := whitened(self.program, self.bracket.data_units)) is None:
            return
        inner = Closing(changed[0], self.bracket.tol)
        inner.solve()
        if not inner.done:
            inner.solve(Attempt())
        if (pair := inner.best_pair) is not None:
            self.solver = inner.solver
            self.start(Point(self.program, changed[1] @ pair[0].z), Tangent(self.program, pair[1].state))

    @property
    def best_pair(self) -> tuple[Point, Tangent] | None:
        return self.latest and (self.bracket.point or self.latest[0], self.bracket.tangent or self.latest[1])

    def _refine_thoroughly(self) -> None:
        if (pair := self.best_pair) is not None:
            self.start(*pair, thorough=True)

    def persist(self, attempts: int | None = None) -> None:
        """Try one means after another, or only the first few."""
        means = [partial(self.solve, Attempt()), self.solve_whitened, self._refine_thoroughly]
        means.append(partial(self.solve, Attempt(cautious=True)))
        if not self.program.curved.any() and not any(term.rule.curved for term in self.program.terms):
            means.append(partial(self.solve, Attempt("HIGHS")))
        for position, attempt in enumerate(means[:attempts]):
            if self.done:
                return
            if position >= 2 and self.bracket.gap <= 3 * self.bracket.noise:
                break  # rounding is all that is left
            attempt()
        self.bracket.settle_loosely()
