"""A program with only some of the user's constraints, and with no objective."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from math import isqrt

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite, Zero
from convexlin.duality.certify.facts import Contradiction
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import ProgramBuilder
from convexlin.duality.program.translation import Translation
from convexlin.duality.sensitivity.optimum import USUAL, solved
from convexlin.duality.sensitivity.relaxations import Relaxations, is_polyhedral


class Subsystems:
    """A member is a row, or the first row of a semidefinite block. It brings the domains of its own atoms.

    The domain of an atom in the objective belongs to no constraint, so its rows are members themselves.
    They are closed, unless `strict`: then they keep their atom finite, as x > 0 does log x.
    """

    def __init__(self, translation: Translation, strict: bool) -> None:
        self.program = program = translation.program.without_objective
        self.strict, self._edges = strict, np.zeros(program.height, int)  # an argument's row of the domain
        self.leads = np.arange(program.height)  # the member of each row
        self._owners = np.full(program.height, -1)  # for a domain's row, the output of its function
        self._hidden = translation.hidden & program.is_constrained
        self.is_matrix = np.zeros(program.height, bool)
        outputs = program.over_rows([term.outputs.repeat(term.width) for term in program.terms])
        for r in program.constraints:
            if isinstance(r.cone, NegativeSemidefinite):
                self.leads[r.rows], self.is_matrix[r.rows] = r.rows.start, True
            elif r.edge_of is not None:
                self._owners[r.rows] = outputs[r.edge_of]
                self._edges[r.edge_of] = np.arange(r.rows.start, r.rows.stop)
        in_objective = translation.program.needed_by(np.zeros(program.height, bool))
        self._listed = (
            program.is_constrained & ~self._hidden & ((self._owners < 0) | in_objective[self._owners])
        )
        self._inner = ~program.is_output  # the columns of conic forms
        for placed in translation.variables.values():
            self._inner[placed.columns] = False

    @property
    def members(self) -> Array:
        return np.unique(self.leads[self._listed])

    def weights(self, ray: Array) -> Array:
        """By member: its multiplier, or the trace of its matrix."""
        weights = np.where(self._listed, ray, 0.0)
        for r in self.program.constraints:
            if isinstance(r.cone, NegativeSemidefinite):
                total = weights[r.rows][:: isqrt(r.arguments.size) + 1].sum()
                weights[r.rows] = total * (np.arange(r.arguments.size) == 0)
        return weights

    def is_self_contained(self, ray: Array) -> bool:
        """Whether the members that have a weight bring every row that the ray uses."""
        outside = self.program.is_constrained & ~self._listed & (ray != 0)
        return not outside.any() or bool(self.in_force(np.flatnonzero(self.weights(ray)))[outside].all())

    @cached_property
    def is_affine(self) -> Array:
        uses = self.program.apply(1.0 * (self.program.is_output | self._inner), magnitude=True) > 0
        return self._listed & ~uses & ~self.is_matrix

    def in_force(self, members: Array) -> Array:
        """The members' rows, with those of the conic forms and the domains that they use."""
        program, rows = self.program, np.isin(self.leads, members)
        while True:
            needed, reached = program.needed_by(rows), rows.copy()
            for term in program.terms:
                reached[term.rows] = needed[term.outputs].repeat(term.width)
            marks = 1.0 * (self._inner & (program.adjoint(1.0 * reached, magnitude=True) > 0))
            for term in program.terms:
                marks[term.outputs] = (
                    term.arguments.apply(marks, magnitude=True).reshape(-1, term.width).sum(axis=1)
                )
            more = self._hidden & np.isin(self.leads, self.leads[program.apply(marks, magnitude=True) > 0])
            if not (more & ~rows).any():
                return rows | ((self._owners >= 0) & needed[self._owners])
            rows = rows | more

    def _builder(self, members: Array, loosened: int = -1) -> tuple[ProgramBuilder, Array]:
        """And the program's row for each of its own, bar the domains that `finish` adds."""
        program, builder, rows = self.program, ProgramBuilder(self.program), self.in_force(members)
        needed, origins, is_edge = program.needed_by(rows), [np.zeros(0, int)], self._owners >= 0
        if self.strict:
            missing = self._owners[is_edge & (~rows | (self.leads == loosened))]
            finite = np.setdiff1d(self._owners[is_edge & self._listed], missing)
            needed[finite], builder.objective = True, Affine.dot(np.bincount(finite, minlength=program.width))
            needed |= program.with_objective(builder.objective).needed_by(rows)
        rows &= ~is_edge | ~needed[self._owners]
        for term in program.terms:
            builder.keep(term, needed[term.outputs], domain=False)
            origins.append(term.rows.start + np.flatnonzero(needed[term.outputs].repeat(term.width)))
        for r in program.constraints:
            own = np.flatnonzero(rows[r.rows] & (self.leads[r.rows] != loosened))
            origins.append(r.rows.start + own)
            builder.require(r.cone, r.arguments.take(own))
        return builder, np.concatenate(origins)

    def test(self, members: Array) -> Contradiction | bool:
        """Their contradiction, by row of the program; or whether a feasible point was certified."""
        builder, origins = self._builder(members)
        if (facts := solved(program := builder.finish(), USUAL)).contradiction is None:
            return facts.feasible
        edges = (self._edges[origins[r.edge_of]] for r in program.constraints if r.edge_of is not None)
        ray = np.bincount(np.concatenate([origins, *edges]), facts.contradiction.multipliers, len(self.leads))
        return Contradiction(ray, facts.contradiction.value)

    def least_shifts(self, members: Array, weights: Array) -> Callable[[int], float]:
        """For each member, the least u for which row + u, or for a matrix A + uI, lets them all hold."""

        @cache
        def linear() -> tuple[Relaxations | None, Array]:
            builder, origins = self._builder(members)
            return Relaxations(own) if is_polyhedral(own := builder.finish()) else None, origins

        @cache
        def least_shift(member: int) -> float:
            relaxations, origins = linear()
            if relaxations and weights[member]:
                shift = relaxations.least_shift(int(np.argmax(origins == member)), weights[member])
                if not np.isnan(shift):
                    return shift
            return self._least_shift(members, member)

        return least_shift

    def _least_shift(self, members: Array, member: int) -> float:
        builder, _ = self._builder(members, member)
        r = next(r for r in self.program.constraints if member < r.rows.stop)
        row = r.arguments.take(np.flatnonzero(self.leads[r.rows] == member))
        size, is_equation = builder.columns(1), isinstance(r.cone, Zero)
        room = Affine.pick(size.repeat(row.size), np.eye(isqrt(row.size)).ravel())
        if is_equation:
            builder.require_nonpositive(Affine.stack([row - room, -row - room]))
        else:
            builder.require(r.cone, row - room)
        builder.objective = Affine.pick(size)
        builder.require_nonpositive(-builder.objective)
        facts = solved(builder.finish(), USUAL)
        if (point := facts.bracket.point) is None or not facts.bracket.closed(100 * USUAL):
            return -np.inf if facts.contradiction else np.nan
        if facts.bracket.lower <= 0 and self.strict:  # any shift will do
            return 0.0
        return -float(row(point.z)[0] if is_equation else point.value)
