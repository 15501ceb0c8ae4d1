"""Collects terms and restrictions one by one, and merges like ones into a `Program`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexlin.duality.atoms.cones import Cone, NegativeSemidefinite, Nonpositive
from convexlin.duality.atoms.function import ConvexFunction, Edge
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.program import ConeConstraint, Program, Term

RESIDUE = 1e-13


@dataclass(eq=False)
class Slot:
    """Rows of the program. Where they start is known once it is finished."""

    arguments: Affine
    hidden: bool
    outputs: Array | None = None
    start: int = 0

    @property
    def rows(self) -> Array:
        return np.arange(self.start, self.start + self.arguments.size)


class Assembly:
    def __init__(self) -> None:
        self.width = 0
        self.hidden = False  # set while a conic form, which the user never wrote, is added
        self._levels = np.zeros(64, int)  # how deeply each column is nested: 0 for a variable
        self._terms: dict[tuple[int, ConvexFunction, int], list[Slot]] = {}
        self._constraints: dict[tuple[Cone, Any], list[Slot]] = {}

    def columns(self, count: int) -> Array:
        self.width += count
        if self.width > len(self._levels):
            self._levels = np.concatenate([self._levels, np.zeros(self.width, int)])
        return np.arange(self.width - count, self.width)

    def term(self, rule: ConvexFunction, arguments: Affine, width: int = 1) -> Slot:
        used = [part.columns for part in arguments.parts] + [p.columns for p in arguments.products]
        level = 1 + max((int(self._levels[columns].max(initial=0)) for columns in used), default=0)
        slot = Slot(arguments, self.hidden, self.columns(arguments.size // width))
        self._levels[slot.outputs] = level
        self._terms.setdefault((level, rule, width), []).append(slot)
        return slot

    def apply(self, rule: ConvexFunction, arguments: Affine, width: int = 1) -> Affine:
        return outputs_of(self.term(rule, arguments, width))

    def constrain(self, cone: Cone, arguments: Affine) -> Slot:
        if isinstance(cone, Nonpositive) and (vacuous := arguments.offset == -np.inf).any():
            kept = arguments.linear_part().scaled(1.0 * ~vacuous)  # such a row becomes −1 ≤ 0
            offset = np.where(vacuous, -1.0, arguments.offset)
            arguments = Affine(
                offset, np.where(vacuous, 1.0, arguments.offset_size), kept.parts, kept.products
            )
        slot = Slot(arguments, self.hidden)
        separate = slot if isinstance(cone, NegativeSemidefinite) else None
        if arguments.size:
            self._constraints.setdefault((cone, separate), []).append(slot)
        return slot

    def finish(self, objective: Affine) -> tuple[Program, Array]:
        """The program, and which of its rows are hidden."""
        groups = sorted(self._terms.items(), key=lambda group: group[0][0])
        terms = [
            Term(rule, _stacked(slots), np.concatenate([slot.outputs for slot in slots]))
            for (_, rule, _), slots in groups
        ]
        constraints = [
            ConeConstraint(cone, _stacked(slots)) for (cone, _), slots in self._constraints.items()
        ]
        constraints = _with_residues_sized(constraints, self.width)
        program = Program(self.width, objective, terms, constraints)
        start, hidden = 0, np.zeros(program.height, bool)
        for slots in [*(slots for _, slots in groups), *self._constraints.values()]:
            for slot in slots:
                slot.start, start = start, start + slot.arguments.size
                hidden[slot.start : start] = slot.hidden
        if not (domains := _domains(program)):
            return program, hidden
        hidden = np.concatenate([hidden, *(hidden[domain.edge_of] for domain in domains)])
        return Program(self.width, objective, terms, [*constraints, *domains]), hidden


def outputs_of(slot: Slot) -> Affine:
    assert slot.outputs is not None
    return Affine.pick(slot.outputs)


def _stacked(slots: list[Slot]) -> Affine:
    return Affine.stack([slot.arguments for slot in slots])


def _with_residues_sized(constraints: list[ConeConstraint], width: int) -> list[ConeConstraint]:
    """A constant such as 2e-16, among others near one, is what rounding left of a zero.

    It is given the size of what it came from. Taken at its word, it would set the scale of its row.
    """
    sizes = [r.arguments.offset_size for r in constraints]
    if not any(((size > 0) & (size < RESIDUE)).any() for size in sizes):
        return constraints
    norms = [r.arguments.apply(np.ones(width), magnitude=True) for r in constraints]
    ratios = (
        np.max(size / norm, where=norm > 0, initial=0.0) for size, norm in zip(sizes, norms, strict=True)
    )
    typical, result = min(max(ratios), 1.0), []
    for r, size, norm in zip(constraints, sizes, norms, strict=True):
        residue = (size > 0) & (size < RESIDUE * np.minimum(typical * norm, 1.0))
        result.append(
            replace(r, arguments=replace(r.arguments, offset_size=np.where(residue, typical * norm, size)))
        )
    return result


def _domains(program: Program) -> list[ConeConstraint]:
    """cvxpy's `.value` ignores domains, so each is made a restriction of its own."""
    found = []
    for position, term in enumerate(program.terms):
        if not any(kinds := term.rule.edges(term.width)):
            continue
        edges, signs = np.tile(kinds, len(term.outputs)), program.signs[position]
        if signs is not None:
            edges[signs.ravel() > 0] = (
                Edge.NONE
            )  # cvxpy bounds a convex argument's epigraph, not the argument
        for kind in (Edge.CLOSED, Edge.STEEP):
            if len(rows := np.flatnonzero(edges == kind)):
                arguments = -term.arguments.take(rows)
                found.append(
                    ConeConstraint(Nonpositive(), arguments, rows + term.rows.start, kind == Edge.STEEP)
                )
    return found
