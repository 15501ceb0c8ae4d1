"""Proposes points, multipliers and rays for a quadratic program, and keeps the best that pass."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import chain, islice

import numpy as np

from convexlin import deadline
from convexlin.duality.certify.tolerances import CLEAR, EPSILON, LOST
from convexlin.duality.nonconvex import local
from convexlin.duality.nonconvex.certificates import (
    Lower,
    is_contradiction,
    is_improving_ray,
    lower_bound,
    upper_bound,
    violations,
)
from convexlin.duality.nonconvex.quadratics import QuadraticProgram
from convexlin.duality.nonconvex.rays import directions
from convexlin.duality.nonconvex.relaxation import Moments, Relaxed, Solver, centre_of, solve_dual
from convexlin.duality.nonconvex.verdict import Evidence, best_bracket
from convexlin.duality.program.affine import Array
from convexlin.duality.search import log
from convexlin.inputs.arrays import as_dense

SAMPLES, DESCENTS = 40, 5  # random points to round, and the best of them to descend from
DUAL_TOL = 1e-7  # Newton's method takes over from there
SHORT_BITS, RETREATS = 20, (1e-10, 1e-6)  # to which a point is rounded; shares of the way to a feasible one
INWARD_STEPS = np.append(0.0, np.geomspace(4e-15, 1e-3, 24))


class Search:
    def __init__(self, program: QuadraticProgram, tol: float) -> None:
        self.program, self.tol, self.evidence = program, tol, Evidence()
        self.near: Array | None = None  # the best point that meets each row within tol, if none is certified

    @property
    def done(self) -> bool:
        found = self.evidence
        settled = found.contradiction is not None or found.ray is not None
        return settled or best_bracket(self.program, found, self.tol).closed(self.tol)

    @cached_property
    def centre(self) -> Array:
        return centre_of(self.program)

    @cached_property
    def strengthened(self) -> QuadraticProgram | None:
        return self.program.strengthened()

    def run(self, start: Array | None, solve: Solver) -> None:
        steps = {
            "Newton's method": lambda: self._from_point(start),
            "the semidefinite dual": lambda: self._by_dual(self.program, solve),
            "a ray": self._look_for_ray,
            "the best point's multipliers, within the affine equations": self._from_best_point,
            "the dual with products of constraints": lambda: self._by_dual(self.strengthened, solve),
            "a contradiction": lambda: self._look_for_contradiction(solve),
        }
        for name, step in steps.items():
            if self.done:
                return
            deadline.check()
            step()
            if log.is_wanted():
                bracket = best_bracket(self.program, self.evidence, self.tol)
                log.write(name, bracket.lower[-1], bracket.upper[-1])

    def _from_point(self, x: Array | None) -> None:
        if x is None:  # so that there is a point to show if the time runs out
            self._offer_point(
                local.projected(self.program, self.centre + self.program.units, self.program.units)
            )
            return
        units = self.program.scales(x)
        self._polish(x, None, units)
        if not self.done:
            self._offer_point(local.projected(self.program, x, units))

    def _from_best_point(self) -> None:
        own, program, best = self.program, self.strengthened, self.evidence.upper
        if best is not None and program is not None and program.multiples and program.multiples.rows.size:
            rows = local.active_rows(own, best.x, own.scales(best.x))
            added = (0, len(program.is_equality) - len(own.is_equality))
            y = local.stationary_multipliers(own, best.x, np.eye(1, len(rows))[0], rows)
            self._offer_multipliers(program, np.pad(y, added), best.x, np.pad(rows, added))

    def _by_dual(self, program: QuadraticProgram | None, solve: Solver) -> None:
        if program is not None:
            relaxed = solve_dual(program, self.centre, solve)
            if program is self.program:
                self.evidence = replace(self.evidence, dual_upper=relaxed.upper)
            self.round(program, relaxed)

    def round(self, program: QuadraticProgram, relaxed: Relaxed) -> None:
        """Points and bounds from a solution of the dual of `program`, which may be the strengthened one."""
        own, y, moments = self.program, relaxed.multipliers, relaxed.moments
        if moments is None:
            moments = Moments(self.centre, np.diag(own.units**2))
        units = moments.units
        points = moments.points(own.blocks(np.ones(len(own.is_equality), bool)), SAMPLES)
        if y is not None:
            y = np.where(program.is_inequality, np.maximum(y, 0.0), y)
            self._offer_multipliers(program, y, moments.mean, (y != 0) | program.is_equality)
        for x in islice(points, 3):
            self._polish(x, y if program is own else None, units)
            if self.done:
                return
        samples = [local.projected(own, x, units) for x in points]
        samples.sort(key=lambda x: (not violations(own, x).max() <= LOST, own.f(x)[0]))
        for x in samples[:DESCENTS]:
            if not self.done:
                self._offer_point(x)
                self._polish(local.descended(own, x, units), None, units)
        if (best := self.evidence.upper) is not None and y is not None and not self.done:
            rows = local.active_rows(program, best.x, units)
            self._offer_multipliers(
                program, local.stationary_multipliers(program, best.x, y, rows), best.x, rows
            )

    def _polish(self, x: Array, y: Array | None, units: Array) -> None:
        program = self.program
        if not np.isfinite(program.errors(x)).all():
            return
        units = np.maximum(units, LOST * program.scales(x))
        rows = local.active_rows(program, x, np.maximum(units, program.scales(x) * (y is None)), y)
        if y is None:
            y = local.stationary_multipliers(program, x, np.eye(1, len(rows))[0], rows)
        x, y = local.polished(program, x, y, rows)
        self._offer_point(x := local.projected(program, x, units))
        if np.isfinite(program.errors(x)).all():
            self._offer_multipliers(program, local.stationary_multipliers(program, x, y, rows), x, rows)

    def _offer_point(self, x: Array) -> None:
        program, best = self.program, self.evidence.upper
        bound = np.inf if best is None else best.bound
        if not (program.f(x)[0] < bound and violations(program, x).max() <= max(self.tol, LOST)):
            return
        # If the tight rows are dependent, only the exact point, or one inside, can be certified.
        step = np.ldexp(1.0, np.frexp(program.scales(x))[1] - SHORT_BITS)
        inside = () if best is None else (x + share * (best.x - x) for share in RETREATS)
        for candidate in chain([x, np.round(x / step) * step + 0.0], inside):
            if found := upper_bound(program, candidate):
                if found.bound < bound:
                    self.evidence = replace(self.evidence, upper=found)
                return
        if best is None and violations(program, x).max() <= self.tol:
            self.near = min(x, x if self.near is None else self.near, key=lambda z: program.f(z)[0])

    def _offer_multipliers(self, program: QuadraticProgram, y: Array, centre: Array, rows: Array) -> None:
        side = "dual" if program is self.program else "strengthened"
        found = _certified(program, *local.on_subspace(program, y, centre, rows))
        best = getattr(self.evidence, side)
        if found is not None and (best is None or found.bound > best.bound):
            self.evidence = replace(self.evidence, **{side: found})  # type: ignore[arg-type]

    def _look_for_contradiction(self, solve: Solver) -> None:
        program = self.program
        if self.evidence.upper is not None or len(program.is_equality) == 1:
            return
        if (y := solve_dual(program, self.centre, solve, weight=0.0).multipliers) is None:
            return
        shares = np.abs(y) * program.sizes(program.scales(self.centre))
        for kept in (y, np.where(shares > LOST * shares.max(), y, 0.0)):
            found = _certified(program, kept, self.centre, kept != 0)
            if found is not None and is_contradiction(found):
                self.evidence = replace(self.evidence, contradiction=found)

    def _look_for_ray(self) -> None:
        program, best = self.program, self.evidence.upper
        if best is None or self.evidence.dual is not None:
            return
        units = program.units
        start = upper_bound(program, local.projected(program, self.centre + units, units)) or best
        for direction in directions(program, start.x, best.x):
            for distance in (0, 1, 1e3, 1e6):
                moved = upper_bound(program, start.x + distance * direction)
                if moved is not None and is_improving_ray(program, moved, direction):
                    self.evidence = replace(self.evidence, upper=moved, ray=direction)
                    return


def _certified(program: QuadraticProgram, y: Array, centre: Array, rows: Array) -> Lower | None:
    """The best bound on the way from y into the interior of the dual's cone."""
    rows, best = np.append(False, rows[1:]), None
    if not np.isfinite(y).all():
        return None
    change, slopes = local.inward(program, y, rows, centre), as_dense(program.f.linear)[:, :-1]
    shares = np.abs(y) * program.sizes(program.scales(centre))
    y = np.where(rows & (shares <= CLEAR * EPSILON * shares.max()), 0.0, y)
    for step in INWARD_STEPS if change.any() else INWARD_STEPS[:1]:
        deadline.check()
        moved = np.where(program.is_inequality, np.maximum(y + step * change, 0.0), y + step * change)
        if (free := ~(program.columns_of(moved != 0) | program.is_collinear)).any():
            weights = np.append(0.0, np.abs(moved[1:]))
            moved -= local.least_move(slopes[:, free].T, moved @ slopes[:, free], weights)
        found = lower_bound(program, moved, centre)
        if best is not None and (found is None or found.bound <= best.bound):
            break
        best = found
    return best
