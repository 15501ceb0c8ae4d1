"""The state of the search on one program, and on those that facial reduction derives from it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from convexlin import deadline
from convexlin.duality.certify.certificates import Certificates
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.faces import Face
from convexlin.duality.certify.facts import Facts, establish
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program
from convexlin.duality.search import log
from convexlin.duality.search.decay import approach_infimum, decaying_rows
from convexlin.duality.search.refinement import GapRefinement

FACE, RELAXATION, SUBLEVEL_SET = "face", "relaxation", "sublevel set"
LINEARISATION, FEWER_ROWS = "linearisation", "fewer rows"
DERIVED = FACE, RELAXATION, SUBLEVEL_SET, LINEARISATION, FEWER_ROWS
MOST_DERIVED = 60  # programs that one search may derive by facial reduction, on either side


class Strategy(NamedTuple):
    name: str
    is_needed: Callable[[Search], bool]
    run: Callable[[Search], None]
    skipped_in: tuple[str, ...] = ()  # derived programs, of which its question is not asked


@dataclass
class Search:
    """The state of the search on one program. `found` has all but the points that `refinement` keeps."""

    refinement: GapRefinement
    sense: float = 1.0  # −1 if the user maximises
    found: Certificates = field(default_factory=Certificates)
    face: Face | None = None
    relaxed: Program | None = None
    proposed_ray: DualPoint | None = None  # a solver's Farkas ray; while it lives it is not evaluated again
    is_lifted: bool = False  # the relaxed program's optimum has given the point for the user
    path: tuple[str, ...] = ()  # how the program was derived from the user's
    derived: list[Program] = field(default_factory=list)  # shared by the whole search
    root: Search | None = None  # on the user's program, if this one is derived
    ladder: Sequence[Strategy] = ()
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

    def run(self, ladder: Sequence[Strategy]) -> Certificates:
        """Each strategy once, if it is needed. One whose turn came before there was a point gets another."""
        self.ladder, queue = ladder, [s for s in ladder if not set(self.path) & set(s.skipped_in)]
        with suppress(deadline.TimeUp):
            self.take_hints()
            for turn, strategy in enumerate(queue):
                if deadline.is_past() or self.is_reduced_for_good:
                    break
                if strategy.is_needed(self):
                    with suppress(np.linalg.LinAlgError):  # as where a point has strayed until it overflows
                        strategy.run(self)
                    self.take_hints()
                    self.log(strategy.name)
                elif self.refinement.point is None and queue.index(strategy) == turn:
                    queue.append(strategy)
        return self.certificates()

    def take_hints(self) -> None:
        """What a solver left besides a pair. With no point yet, a later step finds a sparser direction."""
        program, own, hints = self.program, self.refinement, self.refinement.hints
        if hints.farkas is not None and self.found.farkas_ray is None:
            self.proposed_ray = ray = DualPoint(program.without_objective, 0 * program.offset, hints.farkas)
            if ray.is_contradiction:
                self.note(farkas_ray=ray.state)
        if hints.interior is not None:
            own.offer(PrimalPoint(program, hints.interior))
        for direction in hints.directions if own.point else ():
            if self.found.ray is None:
                before, self.found = self.found, replace(self.found, ray=direction)
                self.found = before if self.facts.ray is None else self.found
                self._follow_ray()
        hints.farkas, hints.interior, hints.directions = None, None, []

    def take_ray(self, ray: Array | None) -> None:
        if ray is not None:
            self.note(ray=ray)
            self._follow_ray()

    def _follow_ray(self) -> None:
        own, ray = self.refinement, self.found.ray
        if ray is not None and own.point and not self.unbounded and (decaying := decaying_rows(own.point)):
            approach_infimum(own, decaying, ray)
            own.lenient, own.enough = True, lambda bracket: bracket.dual is not None

    def derive(
        self, name: str, program: Program, refinement: GapRefinement | None = None
    ) -> Certificates | None:
        if len(self.derived) >= MOST_DERIVED:
            return None
        self.derived.append(program)
        inner = refinement or GapRefinement(program, self.refinement.tol)
        search = Search(inner, path=(*self.path, name), derived=self.derived, root=self.root or self)
        certificates = search.run(self.ladder)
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
    def is_relaxed(self) -> bool:
        return RELAXATION in self.path or FEWER_ROWS in self.path

    @property
    def is_paused(self) -> bool:
        """On the central path, where one side has run far out."""
        return self.open and (path := self.refinement.central_path) is not None and path.solver.has_run_out

    @property
    def is_reduced_for_good(self) -> bool:
        """With large blocks, all that is left to try would cost many times the solve."""
        is_reduced = self.face is not None or self.relaxed is not None
        return is_reduced and self.refinement.is_beyond_newton and not self.is_paused

    @property
    def lacks_slater_point(self) -> bool:
        return (
            self.refinement.interior is None
            and bool(self.program.curved.any())
            and self.face is None
            and not self.infeasible
        )
