"""The strategies in the order in which they are tried. Each is logged, with the bracket that it leaves."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from convexlin import deadline
from convexlin.duality.certify.certificates import Certificates, ExposingVector
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.faces import Face
from convexlin.duality.certify.facts import Facts, establish, sublevel_set, without_rows
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.rays import Relaxation, descent
from convexlin.duality.program.affine import Array
from convexlin.duality.program.builder import ProgramBuilder
from convexlin.duality.program.program import Program
from convexlin.duality.search import log
from convexlin.duality.search.conic import Attempt, solve_conic
from convexlin.duality.search.decay import approach_infimum, cannot_decay, decaying_ray, decaying_rows
from convexlin.duality.search.dual_faces import along, dual_face, lifted
from convexlin.duality.search.extended import solve_in_extended_precision
from convexlin.duality.search.faces import face_from_far, slater_point_or_face
from convexlin.duality.search.feasibility import (
    dual_of_infeasible,
    dual_slater_point,
    farkas_ray,
    push_dual_inside,
)
from convexlin.duality.search.rationals import simplest
from convexlin.duality.search.rays import improving_ray, witness_curve
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.reformulations import (
    loose_rows,
    solve_as_written,
    solve_blocks_alike,
    solve_recentred,
)
from convexlin.duality.search.units import unit_sizes

FACE, RELAXATION, SUBLEVEL_SET = "face", "relaxation", "sublevel set"
LINEARISATION, FEWER_ROWS = "linearisation", "fewer rows"
DERIVED = FACE, RELAXATION, SUBLEVEL_SET, LINEARISATION, FEWER_ROWS
MOST_DERIVED = 60  # programs that one search may derive by facial reduction, on either side
NEAR = 0.25  # of the optimum, within which a value gives the tolerance its size
SMALL = 300  # rows; up to here Slater's condition is looked into even when no bound hangs on it


@dataclass
class Search:
    """The state of the search on one program. `found` has all but the points that `refinement` keeps."""

    refinement: GapRefinement
    sense: float = 1.0  # −1 if the user maximises
    found: Certificates = field(default_factory=Certificates)
    face: Face | None = None
    relaxed: Program | None = None
    checked: DualPoint | None = None  # a Farkas ray, which the checker need not evaluate again while it lives
    is_lifted: bool = False  # the relaxed program's optimum has given the point for the user
    path: tuple[str, ...] = ()  # how the program was derived from the user's
    derived: list[Program] = field(default_factory=list)  # shared by the whole search
    root: Search | None = None  # on the user's program, if this one is derived
    _facts: tuple[Certificates, object, Facts] | None = None

    @property
    def program(self) -> Program:
        return self.refinement.program

    def note(self, **certificates: object) -> None:
        self.found = replace(self.found, **certificates)  # type: ignore[arg-type]

    def certificates(self) -> Certificates:
        own = self.refinement
        return replace(
            self.found,
            point=own.point.z if own.point else None,
            slater_point=own.interior.z if own.interior else None,
            dual=own.dual.state if own.dual else None,
            kkt_multipliers=own.boundary_dual.state if own.boundary_dual else None,
        )

    @property
    def facts(self) -> Facts:
        """What the checker would make of the certificates so far."""
        own = self.refinement
        if (
            self._facts is None
            or self._facts[0] is not self.found
            or self._facts[1] != (own.bracket, own.interior)
        ):
            self._facts = (
                self.found,
                (own.bracket, own.interior),
                establish(self.program, self.certificates(), own.tol),
            )
        return self._facts[2]

    def log(self, step: str) -> None:
        """With the bracket on the user's optimum, which a derived program's own is not."""
        if log.is_wanted() and not deadline.is_past():
            root = self.root or self
            lower = np.inf if root.facts.contradiction else root.facts.bracket.lower
            log.write(
                " > ".join((*self.path, step)), *sorted([root.sense * lower, root.sense * root.facts.upper])
            )

    def derive(
        self, name: str, program: Program, refinement: GapRefinement | None = None
    ) -> Certificates | None:
        if len(self.derived) >= MOST_DERIVED:
            return None
        self.derived.append(program)
        inner = refinement or GapRefinement(program, self.refinement.tol)
        certificates = run(
            Search(inner, path=(*self.path, name), derived=self.derived, root=self.root or self)
        )
        self.refinement.solver = self.refinement.solver or inner.solver
        self.refinement.iterations += inner.iterations
        return certificates

    @property
    def infeasible(self) -> bool:
        return self.found.farkas_ray is not None or (
            self.face is not None and self.facts.contradiction is not None
        )

    @property
    def unbounded(self) -> bool:
        return (
            self.found.ray is not None or self.found.recession_direction is not None
        ) and self.facts.unbounded

    @property
    def open(self) -> bool:
        """Whether the bracket of this program itself is still worth narrowing."""
        if LINEARISATION in self.path and self.refinement.latest and self.lacks_slater_point:
            return False  # its optimum then says nothing of multipliers
        if (self.relaxed or self.found.without_them) and self.facts.bracket.closed(self.refinement.tol):
            return False
        is_reduced = self.face is not None or self.is_lifted
        return not (self.refinement.done or is_reduced or self.infeasible or self.unbounded)

    @property
    def is_reduced_for_good(self) -> bool:
        """With large blocks, all that is left to try would cost many times the solve."""
        is_reduced = self.face is not None or self.relaxed is not None
        return is_reduced and self.refinement.is_beyond_newton and not (self.open and _is_paused(self))

    @property
    def lacks_slater_point(self) -> bool:
        return (
            self.refinement.interior is None
            and bool(self.program.curved.any())
            and self.face is None
            and not self.infeasible
        )


def _is_unsolved(search: Search) -> bool:
    return search.open and (search.refinement.latest is None or search.refinement.central_path is not None)


def _solve_first(search: Search) -> None:
    """A user's own units are mostly fair, and cost nothing to find. A derived program has none."""
    own = search.refinement
    if own.central_path is not None:
        own.central_path.follow(own, pause=True)
        return
    if search.path:
        own.solve_lightly()
    else:
        own.take(solve_conic(search.program, unit_sizes(search.program), Attempt("quickest")))
    own.sharpen()


def _is_paused(search: Search) -> bool:
    return search.open and (path := search.refinement.central_path) is not None and path.solver.has_run_out


def _resume(search: Search) -> None:
    assert search.refinement.central_path is not None
    search.refinement.central_path.follow(search.refinement)


def _has_no_path(search: Search) -> bool:
    """The Schur complement's iteration is the same in any units and any basis."""
    return search.refinement.central_path is None


def _needs_digits(search: Search) -> bool:
    return search.open and len(search.path) <= 1 and search.facts.descent is None


def _solve_precisely(search: Search) -> None:
    solve_in_extended_precision(search.refinement)
    if search.open:
        _try_hints(search)


def _try_hints(search: Search) -> None:
    program, hints, own = search.program, search.refinement.hints, search.refinement
    if hints.farkas is not None:
        farkas = DualPoint(program.without_objective, np.zeros(program.height), hints.farkas)
        if farkas.is_contradiction:
            search.note(farkas_ray=farkas.state)
            search.checked = farkas
    if hints.interior is not None:
        own.offer(PrimalPoint(program, hints.interior))
    for ray in hints.directions if own.point is not None else ():
        before, search.found = search.found, replace(search.found, ray=ray)
        if search.facts.ray is not None:
            return _follow(search, ray)
        search.found = before


def _follow(search: Search, ray: Array | None) -> None:
    own = search.refinement
    if ray is not None:
        if search.found.ray is None or not np.array_equal(search.found.ray, ray):
            search.note(ray=ray)
        if own.point is not None and not search.unbounded and (decaying := decaying_rows(own.point)):
            approach_infimum(own, decaying, ray)
            own.lenient = True
            own.enough = lambda bracket: bracket.dual is not None


def _doubts_feasibility(search: Search) -> bool:
    """Far enough out, rounding hides any violation."""
    own = search.refinement
    point = own.point or own.boundary_point
    return search.open and (point is None or own.is_far_out(point))


def _has_no_point(search: Search) -> bool:
    return search.open and search.refinement.point is None


def _phase_one(search: Search, insist: bool) -> None:
    search.note(farkas_ray=farkas_ray(search.refinement, insist=insist))


def _restore_interior(search: Search) -> None:
    if (start := search.refinement.point or search.refinement.boundary_point) is not None:
        search.refinement.restore(start, interior=True)


def _needs_face(search: Search) -> bool:
    return search.lacks_slater_point and (not search.refinement.done or search.program.height <= SMALL)


def _reduce_face(search: Search) -> None:
    if (found := slater_point_or_face(search.refinement)) is None:
        search.refinement.step_inside()
        return
    _take_face(search, found)


def _take_face(search: Search, found: tuple[ExposingVector, Face]) -> None:
    vector, search.face = found
    search.note(
        exposing_vector=vector, on_face=search.face.program and search.derive(FACE, search.face.program)
    )


def _lacks_lower_bound(search: Search) -> bool:
    return search.open and search.refinement.point is not None and search.refinement.dual is None


def _may_decay(search: Search) -> bool:
    own = search.refinement
    if search.found.ray is not None or search.face is not None or search.infeasible or own.point is None:
        return False
    is_held = own.gap < np.inf and own.hints.held is not None and len(own.hints.held) == search.program.width
    if is_held or (decaying := decaying_rows(own.point)) is None:
        return False
    return not (
        own.gap < np.inf
        and cannot_decay(
            search.program, decaying, 2 * own.gap + 10 * own.point.rounding.sum(), own.hints.held
        )
    )


def _find_decay(search: Search) -> None:
    program, own = search.program, search.refinement
    assert own.point is not None
    if descent(program, own.point.z):
        _follow(search, own.point.z)
    elif decaying := decaying_rows(own.point):
        _follow(search, decaying_ray(program, decaying, own.data_units))


def _has_loose_rows(search: Search) -> bool:
    return bool(loose_rows(search.refinement).any())


def _omit_loose_rows(search: Search) -> None:
    """A far-away bound distorts every unit, and lets the point drift along the optimal set."""
    program, own, omitted = search.program, search.refinement, loose_rows(search.refinement)
    inner = GapRefinement(without_rows(program, omitted), own.tol)
    search.note(omitted_rows=omitted, without_them=search.derive(FEWER_ROWS, inner.program, inner))
    if (pair := inner.best_pair) is not None:
        state, kept = np.zeros(program.height), np.flatnonzero(~omitted)
        state[kept] = pair[1].state if len(kept) == inner.program.height else 0
        own.start(PrimalPoint(program, pair[0].z), DualPoint(program, state))


def _find_improving_ray(search: Search) -> None:
    _follow(search, improving_ray(search.program, search.refinement.data_units))


def _accept_rounding(search: Search) -> None:
    search.refinement.lenient = True


def _needs_dual_face(search: Search) -> bool:
    """The dual may lack an interior if no bound was found, the optimum lies far out, or there is a gap."""
    program, own = search.program, search.refinement
    if search.found.recession_direction is not None:
        return False
    if search.infeasible or search.found.ray is not None or program.is_linear or not program.cost.any():
        return False
    if search.face is not None:
        return FACE not in search.path and not (search.facts.gapless or own.done or search.facts.unbounded)
    has_cones = program.curved.any() or any(term.rule.conic for term in program.terms)
    may_escape = has_cones and not {RELAXATION, FEWER_ROWS} & set(search.path)
    if own.point is None or not (search.open or may_escape) or (own.dual is not None and own.dual.interior):
        return False
    return search.open or own.is_far_out(own.point)


def _lacks_dual_interior(search: Search) -> bool:
    own = search.refinement
    return search.open and own.dual is None and own.boundary_dual is not None and _needs_dual_face(search)


def _reduce_dual_face(search: Search) -> None:
    found = None if search.refinement.dual else dual_face(search.program, improving=True)
    if (found := found or dual_face(search.program)) is not None:
        _take_relaxation(search, found)


def _take_relaxation(search: Search, found: tuple[Array, Relaxation]) -> None:
    own, (direction, (search.relaxed,)) = search.refinement, found
    inner = search.relaxed and GapRefinement(search.relaxed, own.tol)
    search.note(
        recession_direction=direction, relaxed=inner and search.derive(RELAXATION, inner.program, inner)
    )
    if inner and (optimum := inner.answer() or inner.point) and search.open:
        _lift(search, optimum, direction)


def _lift(search: Search, optimum: PrimalPoint, direction: Array) -> None:
    """The tolerance takes its size from a strictly feasible point, so that is first brought near in value."""
    program, own, facts, inside = search.program, search.refinement, search.facts, search.refinement.interior
    if inside is None or not np.isfinite(facts.upper - facts.bracket.lower):
        return
    if 0 < (near := NEAR * abs(optimum.value)) < own.bracket.upper - optimum.value:
        start = optimum.z + near / (inside.value - optimum.value) * (inside.z - optimum.z)
        own.offer(next((point for point in along(program, start, direction) if point.feasible), None))
    far = lifted(along(program, optimum.z, direction), own.tol)
    own.boundary_point, search.is_lifted = far or own.boundary_point, far is not None


def _ran_out(search: Search) -> bool:
    own = search.refinement
    return _is_paused(search) and (own.point is None) != (own.dual is None)


def _reduce_along_path(search: Search) -> None:
    """The side that the central path did bring inside runs far out, in a direction that shows why."""
    own = search.refinement
    assert own.central_path is not None
    for direction, multipliers in own.central_path.escapes():
        if own.point is None and (face := face_from_far(own, multipliers)) is not None:
            return _take_face(search, face)
        if own.dual is None and (relaxation := dual_face(search.program, far=direction)) is not None:
            return _take_relaxation(search, relaxation)


def _needs_sublevel_set(search: Search) -> bool:
    return (
        search.relaxed is not None and search.refinement.interior is not None and search.facts.descent is None
    )


def _empty_sublevel_set(search: Search) -> None:
    """With a Slater point the relaxed program's optimum is the infimum, which a point may not reach."""
    assert search.relaxed is not None
    limit = establish(search.relaxed, search.found.relaxed, search.refinement.tol).bracket
    if limit.point is not None and limit.closed(search.refinement.tol):
        level = simplest(limit.point.value, limit.point.rounding.sum())
        reached = GapRefinement(sublevel_set(search.program, level), 1e-3)
        search.note(level=level, sublevel_set=search.derive(SUBLEVEL_SET, reached.program, reached))


def _needs_dual_interior(search: Search) -> bool:
    return search.face is not None and not (
        search.infeasible or search.facts.gapless or search.facts.unbounded
    )


def _find_dual_interior(search: Search) -> None:
    """Without a primal Slater point, one of the dual shows that there is no gap."""
    if (dual := dual_slater_point(search.refinement)) is not None:
        search.note(dual_slater_point=dual.state)
        search.refinement.offer(None, dual)


def _needs_first_order(search: Search) -> bool:
    if search.face is None or search.face.steep or search.infeasible or search.facts.descent is not None:
        return False
    return (
        search.facts.bracket.closed(search.refinement.tol)
        and search.facts.dual_upper >= search.facts.bracket.lower
    )


def _solve_first_order(search: Search) -> None:
    """Near the optimum, where a better point shows that no multipliers exist; failing that, everywhere."""
    assert search.face is not None and search.face.first_order is not None
    linear, optimum = search.face.first_order, search.facts.bracket.point
    assert optimum is not None
    builder, units = ProgramBuilder(linear), search.refinement.units(PrimalPoint(search.program, optimum.z))
    builder.terms, builder.constraints = list(linear.terms), list(linear.constraints)
    builder.box(
        np.flatnonzero(~search.program.is_output), optimum.z, np.maximum(units.columns, optimum.sizes) / 4
    )
    near = GapRefinement(builder.finish(domains=False), 1e-3)
    near.insist()
    search.note(first_order=Certificates(point=near.point.z if near.point else None))
    if search.facts.dual_attained is None:
        search.note(first_order=search.derive(LINEARISATION, linear))


def _needs_curve(search: Search) -> bool:
    found = search.found
    if found.ray is None and found.recession_direction is None:
        return False
    if search.refinement.point is None or search.facts.descent is None or search.facts.curve:
        return False
    return not search.facts.descent.along_the_ray


class Strategy(NamedTuple):
    name: str
    is_needed: Callable[[Search], bool]
    run: Callable[[Search], None]
    skipped_in: tuple[
        str, ...
    ] = ()  # derived programs, of which it would answer a question that is not asked


def _refining(
    name: str, means: Callable[[GapRefinement], None], when: Callable[[Search], bool] = bool
) -> Strategy:
    def run(search: Search) -> None:
        means(search.refinement)
        if search.path or not search.refinement.done:
            search.refinement.sharpen()

    return Strategy(
        name, lambda s: s.open and not s.refinement.is_beyond_newton and when(s), run, (SUBLEVEL_SET,)
    )


RAYS = (
    Strategy("improving ray", _lacks_lower_bound, _find_improving_ray),
    Strategy("direction of non-attainment", _may_decay, _find_decay),
)
STRATEGIES = (
    Strategy("solver's hints", lambda s: bool(s.refinement.hints), _try_hints),
    Strategy("quickest solver", _is_unsolved, _solve_first, (SUBLEVEL_SET,)),
    Strategy("facial reduction along the central path", _ran_out, _reduce_along_path, (LINEARISATION,)),
    Strategy("rest of the central path", _is_paused, _resume),
    Strategy("solver's rays", lambda s: s.open and bool(s.refinement.hints), _try_hints),
    Strategy("phase one", _doubts_feasibility, partial(_phase_one, insist=False)),
    Strategy("Slater point by projection", lambda s: s.lacks_slater_point, _restore_interior),
    Strategy("Slater point or facial reduction", _needs_face, _reduce_face, (LINEARISATION,)),
    _refining("conic solver in the data's units", GapRefinement.solve),
    *RAYS,
    _refining(
        "simplex method", partial(solve_as_written, attempt=Attempt("simplex")), lambda s: s.program.is_linear
    ),
    _refining(
        "conic solver in the answer's units",
        partial(GapRefinement.solve_rescaled, attempt=Attempt()),
        _has_no_path,
    ),
    Strategy("phase one in full", _has_no_point, partial(_phase_one, insist=True)),
    Strategy(
        "omitting loose rows",
        lambda s: s.open and _has_loose_rows(s),
        _omit_loose_rows,
        (SUBLEVEL_SET, FEWER_ROWS),
    ),
    _refining("Newton's method to the boundary", GapRefinement.polish_to_boundary),
    _refining("multipliers pushed inside", push_dual_inside, _lacks_dual_interior),
    Strategy(
        "facial reduction of the dual", _lacks_dual_interior, _reduce_dual_face, (SUBLEVEL_SET, LINEARISATION)
    ),
    _refining("conic solver in the user's units", partial(solve_as_written, attempt=Attempt())),
    _refining("independent blocks weighted alike", solve_blocks_alike),
    _refining("iterative refinement", solve_recentred),
    _refining("conic solver in whitened variables", GapRefinement.solve_whitened, _has_no_path),
    Strategy("accepting the data's rounding", lambda s: s.open, _accept_rounding),
    _refining("Newton's method by orthogonal factors", GapRefinement.refine_thoroughly),
    *RAYS,
    Strategy("Slater point of the dual", _needs_dual_interior, _find_dual_interior, (FACE, SUBLEVEL_SET)),
    Strategy(
        "facial reduction of the dual", _needs_dual_face, _reduce_dual_face, (SUBLEVEL_SET, LINEARISATION)
    ),
    Strategy(
        "sublevel set at the infimum", _needs_sublevel_set, _empty_sublevel_set, (RELAXATION, FEWER_ROWS)
    ),
    Strategy("extended precision", _needs_digits, _solve_precisely, (SUBLEVEL_SET, LINEARISATION)),
    Strategy("linearisation at the optimum", _needs_first_order, _solve_first_order, DERIVED),
    Strategy(
        "dual point beside a Farkas ray",
        lambda s: s.infeasible,
        lambda s: dual_of_infeasible(s.refinement),
        DERIVED,
    ),
    Strategy(
        "curve for the witness",
        _needs_curve,
        lambda s: s.note(curve=witness_curve(s.refinement)),
        (RELAXATION, LINEARISATION, FEWER_ROWS),
    ),
)


def run(search: Search) -> Certificates:
    """Continue a search, which may have been started from a proposed point, to its end."""
    tried: set[tuple[Strategy, bool]] = set()
    for strategy in STRATEGIES:
        # A strategy that is listed twice runs again only if there was no point the first time.
        if (key := (strategy, search.refinement.point is None)) in tried:
            continue
        tried.add(key)
        if deadline.is_past() or search.is_reduced_for_good:
            break
        with suppress(deadline.TimeUp):
            if not set(search.path) & set(strategy.skipped_in) and strategy.is_needed(search):
                strategy.run(search)
                search.log(strategy.name)
    return search.certificates()
