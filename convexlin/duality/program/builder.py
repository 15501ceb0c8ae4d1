"""Edits that derive one program from another."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive, Zero, balance, square
from convexlin.duality.program.affine import Affine, Array, entries_of
from convexlin.duality.program.program import ConeConstraint, Program, Term

ROUGH = 1e-6  # what cancels to this share, in a product with a computed basis, has cancelled


class ProgramBuilder:
    """A program being rewritten. Its first columns are the original's."""

    def __init__(self, program: Program) -> None:
        self.width, self.objective = program.width, program.objective
        self.terms: list[Term] = []
        self.constraints: list[ConeConstraint] = []

    def columns(self, count: int) -> Array:
        self.width += count
        return np.arange(self.width - count, self.width)

    def require_zero(self, arguments: Affine) -> None:
        if arguments.size:
            self.constraints.append(ConeConstraint(Zero(), arguments))

    def require_nonpositive(self, arguments: Affine) -> None:
        if arguments.size:
            self.constraints.append(ConeConstraint(Nonpositive(), arguments))

    def pin(self, arguments: Affine, signs: Array | None) -> None:
        """arguments = 0. One that is convex or concave (`signs`) is bounded on its one useful side."""
        signs = np.zeros(arguments.size) if signs is None else signs.ravel()
        self.require_zero(arguments.take(np.flatnonzero(signs == 0)))
        self.require_nonpositive(arguments.scaled(signs).take(np.flatnonzero(signs)))

    def keep(self, term: Term, kept: Array) -> None:
        """Keep these rows of a term. The outputs of the others become plain variables."""
        if kept.any():
            outputs = term.outputs.copy()
            outputs[~kept] = self.columns(int((~kept).sum()))
            self.terms.append(
                Term(term.rule, only(term.arguments, np.repeat(kept, term.width), 1.0), outputs)
            )

    def keep_rows(self, constraint: ConeConstraint, kept: Array) -> None:
        if kept.any():
            rows = np.flatnonzero(kept)
            arguments = constraint.arguments.take(rows)
            self.constraints.append(replace(constraint, arguments=arguments, edge_of=None))

    def compress(self, constraint: ConeConstraint, basis: Array) -> None:
        """Keep the semidefinite restriction on the span of `basis` alone."""
        if basis.shape[1]:
            arguments = transformed(np.kron(basis.T, basis.T), constraint.arguments, self.width)
            cone = NegativeSemidefinite() if basis.shape[1] > 1 else Nonpositive()
            self.constraints.append(ConeConstraint(cone, arguments))

    def box(self, columns: Array, centre: Array, radius: Array) -> None:
        moves = Affine.pick(columns) - Affine.constant(centre[columns])
        self.require_nonpositive(Affine.stack([moves, -moves]) - Affine.constant(np.tile(radius[columns], 2)))

    def finish(self) -> Program:
        return Program(self.width, self.objective, self.terms, self.constraints)


def only(arguments: Affine, kept: Array, filler: float) -> Affine:
    """The same rows, with those not kept made constant."""
    return arguments if kept.all() else arguments.scaled(1.0 * kept) + Affine.constant(filler * ~kept)


def transformed(matrix: Array, arguments: Affine, width: int) -> Affine:
    """matrix @ arguments, without the entries that only rounding kept from cancelling."""
    original = sparse.hstack(
        [arguments.matrix(width), sparse.csr_array(arguments.offset[:, None])], format="csr"
    )
    operator = sparse.csr_array(matrix)
    product = operator @ original
    product = product.multiply(abs(product) > ROUGH * (abs(operator) @ abs(original))).tocsc()
    return Affine(
        product[:, [-1]].toarray()[:, 0], abs(matrix) @ arguments.offset_size, (entries_of(product[:, :-1]),)
    )


def split_spectrum(matrix: Array, units: Array, threshold: float) -> tuple[Array, Array]:
    """Sparse bases for the range and null space of a semidefinite matrix whose entries have `units`."""
    root = np.sqrt(balance(units).diagonal())
    values, vectors = np.linalg.eigh(square(matrix) / balance(units))
    rank = int((values > threshold).sum())
    if rank in (0, len(values)):
        return np.eye(len(values))[:, :rank], np.eye(len(values))[:, rank:]
    span = vectors[:, -rank:]
    order = linalg.qr(span.T, pivoting=True)[2]
    pivots, others = order[:rank], order[rank:]
    span = np.linalg.solve(span[pivots].T, span.T).T
    span[np.abs(span) < ROUGH] = 0
    span[pivots] = np.eye(rank)
    span *= root[:, None] / root[pivots]
    null = np.zeros((len(values), len(others)))
    null[others], null[pivots] = np.eye(len(others)), -span[others].T
    return span, null
