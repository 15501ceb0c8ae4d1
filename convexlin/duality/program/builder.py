"""Edits that derive one program from another."""

from __future__ import annotations

import numpy as np

from convexlin.duality.atoms.cones import Cone, NegativeSemidefinite, Nonpositive, Zero, square
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.program import ConeConstraint, Program, Term


class ProgramBuilder:
    """A program being rewritten. Its first columns are the original's."""

    def __init__(self, program: Program) -> None:
        self.original, self.width, self.objective = program, program.width, program.objective
        self.terms: list[Term] = []
        self.constraints: list[ConeConstraint] = []

    def columns(self, count: int) -> Array:
        self.width += count
        return np.arange(self.width - count, self.width)

    def require(self, cone: Cone, arguments: Affine) -> None:
        if arguments.size:
            self.constraints.append(ConeConstraint(cone, arguments))

    def require_zero(self, arguments: Affine) -> None:
        self.require(Zero(), arguments)

    def require_nonpositive(self, arguments: Affine) -> None:
        self.require(Nonpositive(), arguments)

    def require_semidefinite(self, arguments: Affine) -> None:
        """A ⪯ 0, less the rows and columns that are zero. A diagonal matrix is a set of inequalities."""
        filled = square((arguments.apply(np.ones(self.width), magnitude=True) > 0) | (arguments.offset != 0))
        side, kept = len(filled), np.flatnonzero(filled.any(axis=1))
        if filled.sum() == filled.diagonal().sum():
            self.require_nonpositive(arguments.take(kept * (side + 1)))
        else:
            self.require(NegativeSemidefinite(), arguments.take((kept[:, None] * side + kept).ravel()))

    def pin(self, arguments: Affine, signs: Array | None) -> None:
        """arguments = 0. One that is convex or concave (`signs`) is bounded on its one useful side."""
        signs = np.zeros(arguments.size) if signs is None else signs.ravel()
        self.require_zero(arguments.take(np.flatnonzero(signs == 0)))
        self.require_nonpositive(arguments.scaled(signs).take(np.flatnonzero(signs)))

    def keep(self, term: Term, kept: Array, domain: Array | bool = True) -> None:
        """Keep these rows of a term. The outputs of the others become plain variables.

        Their arguments stay in the function's domain, where `domain` says so.
        """
        rows = np.arange(term.arguments.size).reshape(len(kept), -1)
        if kept.any():
            rule = term.rule if kept.all() else term.rule.subset(np.flatnonzero(kept))
            self.terms.append(Term(rule, term.arguments.take(rows[kept].ravel()), term.outputs[kept]))
        bounded = np.zeros(self.original.height, bool)
        for r in self.original.constraints:
            if r.edge_of is not None:
                bounded[r.edge_of] = True
        self.require_nonpositive(-term.arguments.take(rows[term.of(bounded) & ~kept[:, None] & domain]))

    def box(self, columns: Array, centre: Array, radius: Array) -> None:
        moves = Affine.pick(columns) - Affine.constant(centre[columns])
        self.require_nonpositive(Affine.stack([moves, -moves]) - Affine.constant(np.tile(radius[columns], 2)))

    def finish(self, *, domains: bool = True) -> Program:
        """With `domains`, each term's domain is added to the constraints."""
        variables = np.pad(self.original.coupling.columns, (0, self.width - self.original.width))
        hidden = self.original.hidden_columns
        program = Program(self.width, self.objective, self.terms, self.constraints, variables, hidden)
        return program.with_domains() if domains else program


def only(arguments: Affine, kept: Array) -> Affine:
    """The same rows, with those not kept made zero."""
    return arguments if kept.all() else arguments.scaled(1.0 * kept)
