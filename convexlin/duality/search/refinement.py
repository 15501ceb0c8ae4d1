"""Gap refinement on one program: keep the best points offered, and improve them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice
from typing import TypeVar

import numpy as np
from scipy import linalg

from convexlin import deadline
from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import WIDENING, rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program
from convexlin.duality.search.absorb import absorb
from convexlin.duality.search.conic import Attempt, Proposal, solve_conic
from convexlin.duality.search.conic_form import ConicForm
from convexlin.duality.search.dual_steps import between, has_curved_cone, touching
from convexlin.duality.search.exact_answers import inside_cones, on_polyhedron
from convexlin.duality.search.factor import QuickSystem
from convexlin.duality.search.hints import Hints
from convexlin.duality.search.newton import MARGIN
from convexlin.duality.search.polish import (
    Candidate,
    candidates,
    polish,
    restorations,
    starting_state,
    without_faint_entries,
)
from convexlin.duality.search.semidefinite import CentralPath, has_large_blocks
from convexlin.duality.search.units import Units, natural_units, unit_sizes

SHARP, STEPS = 1e-11, 3  # a gap at which the point is accurate too; Newton steps that suffice from nearby
NEAR_ZERO = 1e-3  # of the gap that the checker allows near zero, which is what the search aims for there
LARGE = 1500  # rows, from which a Newton step costs more than any other first attempt
FAR_OUT = 1e4  # times the size that the data give a column
RESCALED, RESCALINGS = 30, 60  # a change of unit that is worth another solve, and the most solves
UNBOUNDED_RESCALINGS = 4  # the most with no lower bound, where the point may run off for ever
Either = TypeVar("Either", PrimalPoint, DualPoint)


class GapRefinement:
    """`enough` may end the work before the gap is closed."""

    def __init__(self, program: Program, tol: float, enough: Callable[[Bracket], bool] | None = None) -> None:
        self.program, self.tol, self.enough = program, tol, enough
        self.bracket = Bracket.of(program, None, None)
        self.interior: PrimalPoint | None = None  # any Slater point
        # The best of those that are feasible up to rounding, but may lie on the boundary of a cone.
        self.boundary_point: PrimalPoint | None = None
        self._outside: PrimalPoint | None = None  # the one that misses least, and in curved rows alone
        self.boundary_dual: DualPoint | None = None
        self.latest: tuple[PrimalPoint, DualPoint] | None = None  # the last start, feasible or not
        self.solver: str | None = None  # the last solver that was needed
        self.iterations = 0  # of all solvers
        self.form: ConicForm | None = None  # the first that a solver answered
        self.hints = Hints()
        self.lenient = False  # whether to stop at all that the checker allows, once aiming higher has failed
        self._is_solved = False
        self._done: tuple[object, bool] = None, False
        self._units: tuple[PrimalPoint, Units] | None = None

    @property
    def point(self) -> PrimalPoint | None:
        return self.bracket.point

    @property
    def dual(self) -> DualPoint | None:
        return self.bracket.dual

    @property
    def gap(self) -> float:
        return self.bracket.upper - self.bracket.lower

    @property
    def widest_gap(self) -> float:
        return _widest(self.bracket) if np.isfinite(self.gap) else np.inf

    @property
    def done(self) -> bool:
        if self._done[0] != (key := (self.bracket, self.lenient, self.enough)):
            enough = self.enough is not None and self.enough(self.bracket)
            self._done = key, enough or self.closed_at(self.tol)
        return self._done[1]

    def closed_at(self, tol: float) -> bool:
        bracket, bounds = self.bracket, self.bracket.bounds
        if not np.isfinite(bounds.upper - bounds.lower).all():
            return False
        if self.lenient:
            return bracket.closed(tol)
        gaps = bounds.upper - bounds.lower
        if (gaps <= tol * bracket.magnitude).all():
            return True
        near_zero = np.where(bracket.magnitude > 0, 0.0, NEAR_ZERO * tol * bracket.scale)
        if near_zero.any() and bracket.point and self._exceeds_data(bracket.point):
            near_zero *= 0  # its terms then say nothing of the optimum's size
        return bracket.closed(tol) and bool(
            (gaps <= np.maximum(tol * bracket.magnitude, near_zero) + 8 * bounds.inherent).all()
        )

    @cached_property
    def data_units(self) -> Units:
        return natural_units(self.program)

    @cached_property
    def central_path(self) -> CentralPath | None:
        return CentralPath.of(self.program)

    @property
    def is_beyond_newton(self) -> bool:
        """Solving afresh is then far cheaper than a Newton step, and solving again gains nothing."""
        return has_large_blocks(self.program) and self.central_path is not None

    def units(self, point: PrimalPoint) -> Units:
        """Units around a point. Those of the last point serve, if it is near."""
        if self._units is not None:
            last, units = self._units
            near = np.abs(point.sizes - last.sizes) <= 1e-3 * units.columns
            if last is point or (near.all() and point.sizes.any()):
                return units
        self._units = point, natural_units(self.program, point.sizes)
        return self._units[1]

    def is_far_out(self, point: PrimalPoint) -> bool:
        sizes = point.sizes[~self.program.is_output & (point.sizes > 0)]
        if not len(sizes) or sizes.max() <= np.sqrt(FAR_OUT) * min(
            np.median(sizes[sizes > 1e-9 * sizes.max()]), 1.0
        ):
            return False  # entries of one ordinary size, which spares working out the data's units
        return self._exceeds_data(point)

    def _exceeds_data(self, point: PrimalPoint) -> bool:
        return bool((point.sizes > FAR_OUT * self.data_units.columns)[~self.program.is_output].any())

    def offer(self, point: PrimalPoint | None, dual: DualPoint | None = None) -> None:
        """Keep whichever of the two is feasible and narrows the bracket."""
        deadline.check()
        if point and not point.nearly_feasible and point.value < self.bracket.upper:
            self._keep_outside(point)
        point = point if point and point is not self.point and point.nearly_feasible else None
        dual = dual if dual and dual is not self.dual and dual.stationary else None
        if point and self.interior is None and point.interior:
            self.interior = point
        slack = self.tol * abs(self.bracket.upper) + self.bracket.bounds.rounding[-1]
        if point and self.point and point.value > self.bracket.upper + slack:
            point = None
        if dual and self.dual and dual.value < self.bracket.lower - (slack if self.point else 0):
            dual = None
        if point and dual and not (self.point and self.dual) and self._narrows(point, dual):
            return
        if point and not self._narrows(point, None):
            self.boundary_point = min(filter(None, (self.boundary_point, point)), key=lambda p: p.value)
        if dual and not self._narrows(None, dual):
            self.boundary_dual = max(filter(None, (dual, self.boundary_dual)), key=lambda d: d.value)

    def _keep_outside(self, point: PrimalPoint) -> None:
        excess, program = point.own_excess, self.program
        if (excess[~program.curved] <= rounding(program.width)).all():
            self._outside = min(filter(None, (point, self._outside)), key=lambda p: p.own_excess.max())

    def _narrows(self, point: PrimalPoint | None, dual: DualPoint | None) -> bool:
        """A bound counts its rounding, so of two points of one value the one nearer the origin is better."""
        if not all(new.feasible for new in (point, dual) if new):
            return False
        old, new = self.bracket, Bracket.of(self.program, point or self.point, dual or self.dual)
        gains = [old.upper - new.upper] * bool(point) + [new.lower - old.lower] * bool(dual)
        better = min(gains) > 0
        if (
            np.isfinite(self.gap)
            and abs(gains[0]) <= self.tol * abs(old.upper)
            and (max(old.count, new.count) > 1 or self.program.constant)
        ):
            better = (_widest(new), -gains[0]) < (_widest(old), 0)  # a small block may differ more
        if better and not new.crossed:
            self.bracket = new
        return self.bracket is new

    def begin(self, point: PrimalPoint, dual: DualPoint) -> None:
        """Offer a pair with no more repair than costs a few passes over the data."""
        self.latest = point, dual
        self.offer(point, absorb(dual, point.z))

    def start(
        self,
        point: PrimalPoint,
        dual: DualPoint,
        known: Array | None = None,
        *,
        others: Iterable[Candidate] = (),
        thorough: bool = False,
    ) -> None:
        """Polish a proposed pair. `known` marks the rows whose multipliers were proposed; by default, all.

        The `others` follow, and soon if the steps are dear: those converge at once, or not at all.
        """
        if self.program.height >= LARGE or not has_curved_cone(dual) or dual.stationary:
            self.begin(point, dual)
        elif point.nearly_feasible:  # it takes Newton's method to put multipliers inside a curved cone
            self.offer(point)
        self.latest = point, dual
        if self.done or self.is_beyond_newton:
            return
        known = np.ones(self.program.height, bool) if known is None else known
        polished = candidates(point, dual, known, self.units(point), thorough)
        first = islice(polished, STEPS if self.program.height >= LARGE else None)
        self._offer_until_done(chain(first, others, polished))
        self.step_inside()

    def restore(self, point: PrimalPoint, *, interior: bool = False) -> None:
        """Move a nearly feasible point until it is feasible, or with `interior` strictly so."""
        self.offer(point)
        if (self.interior if interior else self.point) is None and not self.is_beyond_newton:
            for moved in restorations(point, self.units(point), QuickSystem, interior=interior):
                self.offer(moved)

    def step_inside(self, inner: PrimalPoint | None = None, inner_dual: DualPoint | None = None) -> None:
        """Move each better point on or just past a boundary a little way towards one that is inside."""
        inner, inner_dual = inner or self.interior, inner_dual or self.dual
        for edge in (self.boundary_point, self._outside):
            if edge and inner and edge.value < self.bracket.upper - self._negligible and not self.done:
                self.offer(_nearest_feasible(partial(_mixed, edge, inner)))
        border = self.boundary_dual
        if border and inner_dual and border.value > self.bracket.lower + self._negligible and not self.done:
            self.offer(None, _nearest_feasible(partial(between, border, inner_dual)))

    @property
    def _negligible(self) -> float:
        return self.gap / 10 if np.isfinite(self.gap) else 0.0

    def polish_to_boundary(self) -> None:
        """Newton's method with no margin, and then the least step back inside that the checker takes."""
        if (pair := self.best_pair) is None:
            return
        units = self.units(pair[0])
        with suppress(linalg.LinAlgError):
            state = starting_state(*pair, np.ones(self.program.height, bool), units)
            for candidate in polish(pair[0], state, units, QuickSystem, 0.0):
                self.offer(*candidate)
        self.step_inside()

    def take(self, proposal: Proposal | None) -> None:
        """Make certificates of a solver's answer."""
        if proposal is None:
            return
        self.solver, form, answer = proposal
        self.iterations, self.form = self.iterations + answer.iterations, self.form or form
        if answer.claim == "infeasible":
            self.hints.farkas = form.multipliers(answer.y)
            if answer.base is not None:
                point, dual = form.pair(answer._replace(y=answer.base))
                self.offer(None, absorb(dual, point.z))
            return
        if answer.claim == "unbounded":
            self.hints.directions.append(form.columns(answer.x))
            return
        self.latest = pair = form.pair(answer)
        gap = self.tol * abs(pair[0].value) / 8
        polyhedral = form.problem.is_polyhedral
        exact = (on_polyhedron if polyhedral else inside_cones)(form, answer, gap)
        if polyhedral:  # a vertex needs no interior-point steps to find its face
            self._offer_until_done(iter([pair]) if self.solver == "HIGHS" else exact)
        if not self.done:
            self.start(*pair, others=exact)

    def _offer_until_done(self, candidates: Iterator[Candidate]) -> None:
        with suppress(linalg.LinAlgError):  # as where a point has strayed until it overflows
            while not self.done and (candidate := next(candidates, None)):
                self.offer(*candidate)

    def solve_as_written(self) -> None:
        self.take(solve_conic(self.program, unit_sizes(self.program), Attempt("quickest")))

    @cached_property
    def first_answer(self) -> Proposal | None:
        return solve_conic(self.program, self.data_units, Attempt())

    def solve(self) -> None:
        """In the units of the data, once."""
        if not self._is_solved:
            self._is_solved = True
            self.take(self.first_answer)

    def insist(self) -> None:
        """In the data's units, then in each answer's while those change: a round gains a solver's range."""
        if self.central_path is not None:
            self.central_path.follow(self)
        if self.done or self.is_beyond_newton:
            return
        self.solve()
        if not self.done:
            self.sharpen()
        used = None
        for count in range(RESCALINGS):
            if count == UNBOUNDED_RESCALINGS and self.point and not self.dual:
                return
            trusted = self.point if self.gap < abs(self.bracket.upper) or not self.latest else None
            if (point := trusted or (self.latest and self.latest[0])) is None:
                units, size = self.data_units, None
            else:
                units, size = (
                    natural_units(self.program, point.sizes),
                    abs(point.value - self.program.constant),
                )
                size = (
                    max(size, (1e-12 if trusted else 1e-6) * units.objective) if 0 < size < np.inf else None
                )
            if self.done or (
                used is not None and not np.abs(np.log(units.columns / used)).max() > np.log(RESCALED)
            ):
                return
            used = units.columns
            self.take(solve_conic(self.program, units, Attempt(), size))

    @property
    def best_pair(self) -> tuple[PrimalPoint, DualPoint] | None:
        if self.point and not self.latest:
            return self.point, self.dual or touching(self.point)
        return self.latest and (self.point or self.latest[0], self.dual or self.latest[1])

    def sharpen(self) -> None:
        """A few more Newton steps: a gap of ε can leave the point √ε off, or just beside a vertex."""
        point, dual = self.point, self.dual
        if point is None or dual is None or self.gap <= SHARP * self.bracket.magnitude[-1]:
            return
        units = self.units(point)
        self.offer(without_faint_entries(point, units if self.bracket.magnitude.all() else self.data_units))
        if self.closed_at(SHARP):
            return
        with suppress(linalg.LinAlgError):
            state = starting_state(point, dual, np.ones(self.program.height, bool), units)
            for candidate in islice(polish(point, state, units, QuickSystem, MARGIN / 10), STEPS):
                self.offer(*candidate)
                if self.closed_at(SHARP):
                    return

    def answer(self) -> PrimalPoint | None:
        """A point for the user, if the best one is needlessly far inside a cone, or on a domain's edge.

        Where no feasible point is known, it is the solver's.
        """
        point, edge, bracket = self.point, self.boundary_point, self.bracket
        if point is None:
            return edge or (self.latest and self.latest[0])
        if point and edge and bracket.lower <= edge.value < point.value - self.tol * bracket.magnitude[-1]:
            point = edge  # the margin that keeps a point strictly inside cost more than the tolerance
        if point and self.interior:
            moves = (_mixed(point, self.interior, share) for share in (1e-13, 1e-11, 1e-9, 1e-6, 1e-3, 1.0))
            point = next((near for near in chain([point], moves) if not _grazes_a_domain(near)), point)
        return None if point is self.point else point


def _widest(bracket: Bracket) -> float:
    """The largest gap of a block, relative to its scale."""
    gaps = bracket.bounds.upper - bracket.bounds.lower
    return float(
        np.max(gaps / np.maximum(bracket.scale, np.abs(bracket.bounds.upper)), where=gaps > 0, initial=0.0)
    )


def _grazes_a_domain(point: PrimalPoint) -> bool:
    """Whether rounding can put an argument outside its domain, where cvxpy's value is infinite."""
    edges = [r.rows for r in point.program.constraints if r.edge_of is not None]
    return any((point.rows[rows] > -2 * WIDENING * point.magnitudes[rows]).any() for rows in edges)


def _mixed(first: PrimalPoint, second: PrimalPoint, share: float) -> PrimalPoint:
    return PrimalPoint(first.program, first.z + share * (second.z - first.z))


def _nearest_feasible(at_share: Callable[[float], Either]) -> Either | None:
    """The least share from 2⁻⁶⁴ to 1 that gives a feasible point, to a fifth of itself, by bisection."""
    low, high, found = -64.0, 0.0, None
    while high - low > 0.25:
        if (trial := at_share(2.0 ** (middle := (low + high) / 2))).feasible:
            high, found = middle, trial
        else:
            low = middle
    return found
