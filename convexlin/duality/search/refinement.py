"""Close the bracket on one program, with the cheapest means first."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
from scipy import linalg

from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.units import Units, natural_units
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program
from convexlin.duality.search.absorb import absorb
from convexlin.duality.search.candidates import Effort, refinements, restorations, systems
from convexlin.duality.search.conic import Attempt, propose, solver_for
from convexlin.duality.search.factor import QuickSystem
from convexlin.duality.search.newton import MARGIN
from convexlin.duality.search.refine import polish, starting_state
from convexlin.duality.search.whitening import whitened

SHARP, SHARPENING_STEPS = 1e-11, 3


class GapRefinement:
    """`enough` may end the work before the bracket is closed."""

    def __init__(
        self, program: Program, tol: float, enough: Callable[[GapRefinement], bool] | None = None
    ) -> None:
        self.program, self.bracket, self.enough = program, Bracket(program, tol), enough
        self.latest: tuple[PrimalPoint, DualPoint] | None = None  # the last start, feasible or not
        self.solver: str | None = None  # the last solver that was needed
        self._units: tuple[PrimalPoint, Units] | None = None

    @property
    def done(self) -> bool:
        return self.bracket.closed or (self.enough is not None and self.enough(self))

    def units(self, point: PrimalPoint) -> Units:
        """Units around a point. Those of the last point serve, if it is near."""
        if self._units is not None:
            last, units = self._units
            near = np.abs(point.sizes - last.sizes) <= 1e-3 * units.columns
            if last is point or (near.all() and point.sizes.any()):
                return units
        self._units = point, natural_units(self.program, point.sizes)
        return self._units[1]

    def offer(self, point: PrimalPoint, dual: DualPoint) -> None:
        """Offer a pair with no more repair than costs a few passes over the data."""
        self.latest = point, dual
        self.bracket.offer(point, absorb(dual, point.z))

    def start(
        self, point: PrimalPoint, dual: DualPoint, known: Array | None = None, effort: Effort = Effort.LIGHT
    ) -> None:
        """Refine a proposed pair. `known` marks the rows whose multipliers were proposed; by default, all."""
        self.offer(point, dual)
        if self.done:
            return
        known = np.ones(self.program.height, bool) if known is None else known
        for candidate in refinements(point, dual, known, self.units(point), effort):
            self.bracket.offer(*candidate)
            if self.done:
                return

    def restore(self, point: PrimalPoint, *, interior: bool = False) -> None:
        """Move a nearly feasible point until it is feasible, or with `interior` strictly so."""
        self.bracket.offer_point(point)
        for kind in systems(self.program, Effort.USUAL):
            if (self.bracket.interior if interior else self.bracket.point) is None:
                for moved in restorations(point, self.units(point), kind, interior=interior):
                    self.bracket.offer_point(moved)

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
        if (pair := propose(self.program, units, attempt, size)) is not None:
            self.solver = solver_for(self.program, attempt)
            self.start(*pair, effort=Effort.USUAL)

    def solve_whitened(self) -> None:
        if (changed := whitened(self.program, self.bracket.data_units)) is None:
            return
        inner = GapRefinement(changed[0], self.bracket.tol)
        inner.solve()
        if not inner.done:
            inner.solve(Attempt())
        if (pair := inner.best_pair) is not None:
            self.solver = inner.solver
            self.start(
                PrimalPoint(self.program, changed[1] @ pair[0].z), DualPoint(self.program, pair[1].state)
            )

    @property
    def best_pair(self) -> tuple[PrimalPoint, DualPoint] | None:
        return self.latest and (self.bracket.point or self.latest[0], self.bracket.dual or self.latest[1])

    def sharpen(self) -> None:
        """A few more Newton steps: a gap of ε can leave the point √ε off, or just beside a vertex."""
        point, dual = self.bracket.point, self.bracket.dual
        if point is None or dual is None or self.bracket.closed_at(SHARP):
            return
        units = self.units(point)
        state = starting_state(point, dual, np.ones(self.program.height, bool), units)
        margin = MARGIN if self.bracket.interior is None else MARGIN / 1e3
        with suppress(linalg.LinAlgError):
            for candidate in islice(polish(point, state, units, QuickSystem, margin), SHARPENING_STEPS):
                self.bracket.offer(*candidate)
                if self.bracket.closed_at(SHARP):
                    return

    def _refine_thoroughly(self) -> None:
        if (pair := self.best_pair) is not None:
            self.start(*pair, effort=Effort.THOROUGH)

    def persist(self, attempts: int | None = None) -> None:
        """Try one means after another, or only the first few."""
        means: list[Callable[[], None]] = [
            partial(self.solve, Attempt()),
            self.solve_whitened,
            self._refine_thoroughly,
            partial(self.solve, Attempt(cautious=True)),
        ]
        if not self.program.curved.any() and not any(term.rule.curved for term in self.program.terms):
            means.append(partial(self.solve, Attempt("HIGHS")))
        for position, attempt in enumerate(means[:attempts]):
            if not self.done:
                self.sharpen()
            self.bracket.forgiving |= position >= 2
            if self.done:
                return
            if position >= 2 and self.bracket.gap <= 3 * self.bracket.noise:
                break  # rounding is all that is left
            attempt()
        self.bracket.settle_loosely()
