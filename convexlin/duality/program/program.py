"""The normal form: minimise an affine function of z, where some entries of z are values of convex rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from convexlin.duality.atoms.cones import Cone, NegativeSemidefinite, Nonpositive
from convexlin.duality.atoms.function import ConvexFunction
from convexlin.duality.program.affine import Affine, Array, Entries, join


@dataclass(frozen=True, eq=False)
class Term:
    """z[outputs[i]] = rule(row i of the arguments)."""

    rule: ConvexFunction
    arguments: Affine
    outputs: Array
    rows: slice = field(default_factory=lambda: slice(0))  # its place among the program's rows

    def of(self, by_row: Array) -> Array:
        """This term's part of a vector over the program's rows, as a matrix."""
        return by_row[self.rows].reshape(len(self.outputs), -1)

    @property
    def width(self) -> int:
        return self.arguments.size // len(self.outputs)


@dataclass(frozen=True, eq=False)
class ConeConstraint:
    """The arguments lie in the cone. A rule's domain is one too: then `edge_of` gives the rule's rows."""

    cone: Cone
    arguments: Affine
    edge_of: Array | None = None
    steep: bool = False
    rows: slice = field(default_factory=lambda: slice(0))


class Program:
    """min costᵀz + constant. Each term uses only the outputs of the terms before it.

    The rows are the arguments of the terms and then of the restrictions, end to end.
    """

    def __init__(
        self, width: int, objective: Affine, terms: Sequence[Term], constraints: Sequence[ConeConstraint]
    ) -> None:
        self.width, self.objective = width, objective
        self.cost = objective.adjoint(np.ones(1), width)
        self.cost_size = objective.adjoint(np.ones(1), width, magnitude=True)
        self.constant, self.constant_size = float(objective.offset[0]), float(objective.offset_size[0])
        self.height = 0
        self.terms = [replace(term, rows=self._claim(term.arguments.size)) for term in terms]
        self.constraints = [replace(r, rows=self._claim(r.arguments.size)) for r in constraints]

    def _claim(self, count: int) -> slice:
        self.height += count
        return slice(self.height - count, self.height)

    @property
    def blocks(self) -> Iterator[Term | ConeConstraint]:
        yield from self.terms
        yield from self.constraints

    def with_objective(self, objective: Affine) -> Program:
        return Program(self.width, objective, self.terms, self.constraints)

    def over_rows(self, pieces: Sequence[Array]) -> Array:
        return np.concatenate(pieces) if pieces else np.zeros(0)

    @cached_property
    def offset(self) -> Array:
        return self.over_rows([block.arguments.offset for block in self.blocks])

    @cached_property
    def offset_size(self) -> Array:
        return self.over_rows([block.arguments.offset_size for block in self.blocks])

    @cached_property
    def entries(self) -> Entries:
        parts = [(block.arguments.entries, block.rows.start) for block in self.blocks]
        return join([part._replace(rows=part.rows + start) for part, start in parts])

    @cached_property
    def is_output(self) -> Array:
        return self._outputs_of(self.terms)

    def _outputs_of(self, terms: Sequence[Term]) -> Array:
        marked = np.zeros(self.width, bool)
        for term in terms:
            marked[term.outputs] = True
        return marked

    @cached_property
    def signs(self) -> list[Array | None]:
        """For each term, +1 where an argument is convex and −1 where it is concave; None if all are affine.

        A tangent's slope must have that sign, or the tangents below it would bound from the wrong side.
        """
        marks = self.is_output.astype(float)
        found = [np.sign(term.arguments.apply(marks)) if self._nests(term) else None for term in self.terms]
        return [
            None if s is None else s.reshape(len(t.outputs), -1)
            for s, t in zip(found, self.terms, strict=True)
        ]

    def _nests(self, block: Term | ConeConstraint) -> bool:
        arguments = block.arguments
        columns = [part.columns for part in arguments.parts] + [p.columns for p in arguments.products]
        return any(self.is_output[used].any() for used in columns)

    @cached_property
    def nested(self) -> Array:
        """The outputs that a term or a restriction uses, and not the objective alone."""
        used = np.zeros(self.width)
        for block in filter(self._nests, self.blocks):
            used += block.arguments.adjoint(np.ones(block.arguments.size), self.width, magnitude=True)
        return self.is_output & (used > 0)

    @cached_property
    def needed(self) -> Array:
        """The columns that the objective or a restriction depends on."""
        used = np.abs(self.cost)
        for r in self.constraints:
            used += r.arguments.adjoint(np.ones(r.arguments.size), self.width, magnitude=True)
        for term in self.terms[::-1]:
            live = np.repeat(1.0 * (used[term.outputs] > 0), term.width)
            used += term.arguments.adjoint(live, self.width, magnitude=True)
        return used > 0

    @cached_property
    def curved(self) -> Array:
        """The rows of the restrictions that Slater's condition wants to see strictly satisfied."""
        marks = np.zeros(self.width)
        for term in self.terms:
            if term.rule.curved:
                marks[term.outputs] = 1
            elif self._nests(term):
                below = term.arguments.apply(marks, magnitude=True)
                marks[term.outputs] = below.reshape(len(term.outputs), -1).any(axis=1)
        rows = np.zeros(self.height, bool)
        for r in self.constraints:
            if r.steep or isinstance(r.cone, NegativeSemidefinite):
                rows[r.rows] = True
            elif isinstance(r.cone, Nonpositive) and self._nests(r):
                rows[r.rows] = r.arguments.apply(marks, magnitude=True) > 0
        return rows

    def apply(self, z: Array, *, magnitude: bool = False) -> Array:
        return self.over_rows([block.arguments.apply(z, magnitude=magnitude) for block in self.blocks])

    def evaluate(self, z: Array) -> tuple[Array, Array]:
        """A copy of z with its outputs filled in, and the value of every row."""
        z, values = z.copy(), np.empty(self.height)
        z[self.is_output] = 0
        for term in self.terms:
            values[term.rows] = term.arguments(z)
            z[term.outputs] = term.rule.value(term.of(values))
        for constraint in self.constraints:
            values[constraint.rows] = constraint.arguments(z)
        return z, values
