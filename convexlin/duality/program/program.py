"""The normal form: minimise an affine function of z, where some entries of z are values of convex rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isqrt
from weakref import WeakKeyDictionary

import numpy as np

from convexlin.duality.atoms.cones import Cone, NegativeSemidefinite, Nonpositive
from convexlin.duality.atoms.epigraph import HiddenColumns
from convexlin.duality.atoms.function import ConvexFunction, Edge
from convexlin.duality.program.affine import Affine, Array, finite_part
from convexlin.duality.program.coupling import Coupling
from convexlin.duality.program.entries import Entries, join

_OF_THE_MATRIX = {
    "entries",
    "is_output",
    "is_constrained",
    "signs",
    "nested",
    "curved",
    "is_linear",
    "coupling",
    "row_sums",
    "_uses_outputs",
}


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
    edge: Edge = Edge.NONE
    rows: slice = field(default_factory=lambda: slice(0))

    @property
    def steep(self) -> bool:
        return self.edge == Edge.STEEP

    @cached_property
    def matrix_variable(self) -> Array | None:
        """If this says W ⪰ 0 of a symmetric variable, the column of each entry of W."""
        (rows, at, values), side = self.arguments.entries, isqrt(self.arguments.size)
        if not isinstance(self.cone, NegativeSemidefinite) or self.arguments.offset.any():
            return None
        columns = np.zeros(side * side, int)
        columns[rows] = at
        plain = (columns[rows] == at).all() and (np.bincount(rows, values, len(columns)) == -1).all()
        return columns.reshape(side, side) if plain and len(np.unique(at)) == side * (side + 1) // 2 else None


class Program:
    """min costᵀz + constant. Each term uses only the outputs of the terms before it.

    The rows are the arguments of the terms and then of the restrictions, end to end.
    """

    def __init__(
        self,
        width: int,
        objective: Affine,
        terms: Sequence[Term],
        constraints: Sequence[ConeConstraint],
        variables: Array | None = None,
        hidden_columns: Sequence[HiddenColumns] = (),
    ) -> None:
        self.hidden_columns = hidden_columns
        self.variables = np.zeros(width, int) if variables is None else variables  # the one each column is of
        self.width, self.objective = width, objective
        self.cost = objective.adjoint(np.ones(1), width)
        self.cost_size = objective.adjoint(np.ones(1), width, magnitude=True)
        self.constant, self.constant_size = float(objective.offset[0]), float(objective.offset_size[0])
        self.height = 0
        self.terms = [Term(t.rule, t.arguments, t.outputs, self._claim(t.arguments.size)) for t in terms]
        self.constraints = [
            ConeConstraint(r.cone, r.arguments, r.edge_of, r.edge, self._claim(r.arguments.size))
            for r in constraints
        ]

    def _claim(self, count: int) -> slice:
        self.height += count
        return slice(self.height - count, self.height)

    @property
    def blocks(self) -> Iterator[Term | ConeConstraint]:
        yield from self.terms
        yield from self.constraints

    def inherit(self, other: Program) -> None:
        """Take over what `other` has worked out, if it differs in its constants and costs alone."""
        vars(self).update({name: known for name, known in vars(other).items() if name in _OF_THE_MATRIX})

    def with_objective(self, objective: Affine) -> Program:
        return Program(
            self.width, objective, self.terms, self.constraints, self.variables, self.hidden_columns
        )

    def with_constraints(self, constraints: Sequence[ConeConstraint]) -> Program:
        return Program(
            self.width, self.objective, self.terms, constraints, self.variables, self.hidden_columns
        )

    @cached_property
    def without_objective(self) -> Program:
        return self.with_objective(Affine.constant(np.zeros(1)))

    def with_domains(self) -> Program:
        """cvxpy's `.value` ignores domains, so each is made a constraint of its own."""
        found = []
        for position, term in enumerate(self.terms):
            if not any(kinds := term.rule.edges(term.width)):
                continue
            edges = np.tile(kinds, len(term.outputs))
            if (signs := self.signs[position]) is not None:
                edges[signs.ravel() > 0] = Edge.NONE  # cvxpy bounds a convex argument's epigraph instead
            for kind in (Edge.CLOSED, Edge.OPEN, Edge.STEEP):
                if len(rows := np.flatnonzero(edges == kind)):
                    found.append(
                        ConeConstraint(
                            Nonpositive(), -term.arguments.take(rows), rows + term.rows.start, kind
                        )
                    )
        return self.with_constraints([*self.constraints, *found]) if found else self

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

    def entries_in(self, rows: Array) -> Entries:
        """The entries of the marked rows. A data matrix that has none of them is not spelled out."""
        parts = [
            (b.arguments.entries_in(rows[b.rows]), b.rows.start) for b in self.blocks if rows[b.rows].any()
        ]
        return join([part._replace(rows=part.rows + start) for part, start in parts])

    def output_equations(self, outputs: Array, slopes: Array) -> Entries:
        """One row for each marked output: ⟨slopes, its arguments⟩ − the output."""
        number, marked = np.cumsum(outputs) - 1, np.flatnonzero(outputs)
        parts = [Entries(np.arange(len(marked)), marked, -np.ones(len(marked)))]
        for term in self.terms:
            if outputs[term.outputs].any():
                rows, columns, values = term.arguments.entries
                owners, values = term.outputs[rows // term.width], values * slopes[term.rows][rows]
                kept = outputs[owners] & (values != 0)
                parts.append(Entries(number[owners[kept]], columns[kept], values[kept]))
        return join(parts)

    @cached_property
    def is_output(self) -> Array:
        marked = np.zeros(self.width, bool)
        for term in self.terms:
            marked[term.outputs] = True
        return marked

    @cached_property
    def rounded_forms(self) -> list[int]:
        """The outputs of quadratic forms that are convex only up to the rounding of their matrices."""
        return [i for term in self.terms if np.any(getattr(term.rule, "deficit", 0)) for i in term.outputs]

    @cached_property
    def is_constrained(self) -> Array:
        return np.arange(self.height) >= sum(term.arguments.size for term in self.terms)

    @cached_property
    def signs(self) -> list[Array | None]:
        """For each term, +1 where an argument is convex and −1 where it is concave; None if all are affine.

        A tangent's slope must have that sign, or the tangents below it would bound from the wrong side.
        """
        marks = self.is_output.astype(float)
        found = [
            np.sign(term.arguments.apply(marks)) if self.uses_outputs(term) else None for term in self.terms
        ]
        return [
            None if s is None else s.reshape(len(t.outputs), -1)
            for s, t in zip(found, self.terms, strict=True)
        ]

    def uses_outputs(self, block: Term | ConeConstraint | HiddenColumns) -> bool:
        arguments, known = block.arguments, self._uses_outputs
        if arguments not in known:
            columns = [part.columns for part in arguments.parts] + [p.columns for p in arguments.products]
            known[arguments] = any(self.is_output[used].any() for used in columns)
        return known[arguments]

    @cached_property
    def _uses_outputs(self) -> WeakKeyDictionary[Affine, bool]:
        return WeakKeyDictionary()

    @cached_property
    def row_sums(self) -> Array:
        """These are finite only if every coefficient is."""
        return self.apply(np.ones(self.width))

    @cached_property
    def nested(self) -> Array:
        """The outputs that a term or a restriction uses, and not the objective alone."""
        used = np.zeros(self.width)
        for block in filter(self.uses_outputs, self.blocks):
            used += self._use_of_outputs(block, np.ones(block.arguments.size))
        return self.is_output & (used > 0)

    def _use_of_outputs(self, block: Term | ConeConstraint, rows: Array) -> Array:
        return block.arguments.adjoint(rows, self.width, magnitude=True, wanted=self.is_output)

    @cached_property
    def needed(self) -> Array:
        """The outputs that the objective or a constraint depends on."""
        return self.needed_by(self.is_constrained)

    def needed_by(self, rows: Array) -> Array:
        used = np.abs(self.cost)
        if self.nested.any():
            for block in filter(self.uses_outputs, self.blocks):
                used += self._use_of_outputs(block, 1.0 * rows[block.rows])
            for term in filter(self.uses_outputs, self.terms[::-1]):
                used += self._use_of_outputs(term, np.repeat(1.0 * (used[term.outputs] > 0), term.width))
        return self.is_output & (used > 0)

    def with_arguments(self, rows: Array) -> Array:
        """These constrained rows, and the arguments of each function that they or the objective depend on."""
        rows, needed = rows.copy(), self.needed_by(rows)
        for term in self.terms:
            rows[term.rows] = np.repeat(needed[term.outputs], term.width)
        return rows

    @cached_property
    def curved(self) -> Array:
        """The rows of the restrictions that Slater's condition wants to see strictly satisfied."""
        return self.curved_without(np.zeros(self.width, bool))

    @cached_property
    def is_linear(self) -> bool:
        """Piecewise, at least."""
        return not (self.curved.any() or any(term.rule.curved for term in self.terms))

    def curved_without(self, straight: Array) -> Array:
        """The same, if the `straight` outputs count as piecewise linear in their arguments."""
        marks = np.zeros(self.width)
        for term in self.terms:
            marks[term.outputs] = term.rule.curved & ~straight[term.outputs]
            if self.uses_outputs(term):
                below = term.arguments.apply(marks, magnitude=True)
                marks[term.outputs] += below.reshape(len(term.outputs), -1).any(axis=1)
        rows = np.zeros(self.height, bool)
        for r in self.constraints:
            if r.edge > Edge.CLOSED or isinstance(r.cone, NegativeSemidefinite):
                rows[r.rows] = True
            elif isinstance(r.cone, Nonpositive) and self.uses_outputs(r):
                rows[r.rows] = r.arguments.apply(marks, magnitude=True) > 0
        return rows

    def apply(self, z: Array, *, magnitude: bool = False) -> Array:
        return self.over_rows([block.arguments.apply(z, magnitude=magnitude) for block in self.blocks])

    def adjoint(self, y: Array, *, magnitude: bool = False) -> Array:
        result = np.zeros(self.width)
        for block in self.blocks:
            if y[block.rows].any():
                result += block.arguments.adjoint(y[block.rows], self.width, magnitude=magnitude)
        return result

    @cached_property
    def beside_constants(self) -> Array:
        """For each column, the size at which it rivals the constants in its rows or on its norm."""
        constants = self.offset_size
        inverse = self.adjoint(np.where(constants > 0, 1 / constants, 0.0), magnitude=True)
        for term in self.terms[::-1]:
            rule, outer = term.rule, inverse[term.outputs]
            if rule.vanishes and rule.curved and rule.degree and outer.any():
                inner = (outer * rule.size(np.ones((len(outer), term.width)))) ** (1 / rule.degree)
                inverse += term.arguments.adjoint(np.repeat(inner, term.width), self.width, magnitude=True)
        return 1 / inverse

    @cached_property
    def beside_costs(self) -> Array:
        """For each column, the size at which the objective's curvature rivals its linear cost; or ∞."""
        inverse = np.zeros(self.width)
        for term in self.terms:
            rule, prices = term.rule, np.abs(self.cost[term.outputs])
            if rule.vanishes and (degree := rule.degree or 0) > 1 and prices.any():
                inner = (prices * rule.size(np.ones((len(prices), term.width)))) ** (1 / degree)
                roots = term.arguments.adjoint(np.repeat(inner, term.width), self.width, magnitude=True)
                inverse += finite_part((roots**degree / np.abs(self.cost)) ** (1 / (degree - 1)))
        return 1 / inverse

    @cached_property
    def coupling(self) -> Coupling:
        return Coupling(self)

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
