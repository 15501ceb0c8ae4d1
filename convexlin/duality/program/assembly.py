"""Collects terms and restrictions one by one, and merges like ones into a `Program`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexlin.duality.atoms.cones import Cone, NegativeSemidefinite, Nonpositive
from convexlin.duality.atoms.epigraph import Epigraph, HiddenColumns
from convexlin.duality.atoms.function import ConvexFunction
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.program import ConeConstraint, Program, Term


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


@dataclass(frozen=True, eq=False)
class Lift(HiddenColumns):
    """An epigraph's place in the program. Its `columns` depend on those of a lower `level` alone."""

    level: int
    value: Affine
    blocks: list[Slot]


class Assembly:
    def __init__(self) -> None:
        self.width = 0
        self.hidden = False  # set while a conic form, which the user never wrote, is added
        self.lifts: list[Lift] = []
        self._levels = np.zeros(64, int)  # how deeply each column is nested: 0 for a variable
        self._terms: dict[tuple[int, ConvexFunction, int], list[Slot]] = {}
        self._constraints: dict[tuple[Cone, Any], list[Slot]] = {}

    def columns(self, count: int) -> Array:
        self.width += count
        if self.width > len(self._levels):
            self._levels = np.concatenate([self._levels, np.zeros(self.width, int)])
        return np.arange(self.width - count, self.width)

    def _level_above(self, arguments: Affine) -> int:
        used = [part.columns for part in arguments.parts] + [p.columns for p in arguments.products]
        return 1 + max((int(self._levels[columns].max(initial=0)) for columns in used), default=0)

    def term(self, rule: ConvexFunction, arguments: Affine, width: int = 1) -> Slot:
        level = self._level_above(arguments)
        slot = Slot(arguments, self.hidden, self.columns(arguments.size // width))
        self._levels[slot.outputs] = level
        self._terms.setdefault((level, rule, width), []).append(slot)
        return slot

    def apply(self, rule: ConvexFunction, arguments: Affine, width: int = 1) -> Affine:
        return outputs_of(self.term(rule, arguments, width))

    def lift(self, rule: Epigraph, arguments: Affine) -> Affine:
        """The value of a function that is written as an epigraph, in new columns and hidden rows."""
        columns, level = self.columns(rule.hidden), self._level_above(arguments)
        self._levels[columns] = level
        own, was_hidden, self.hidden = Affine.pick(columns), self.hidden, True
        value = rule.value(arguments, own, self.apply)
        blocks = [self.constrain(NegativeSemidefinite(), -block) for block in rule.blocks(arguments, own)]
        self.hidden = was_hidden
        self.lifts.append(Lift(rule, arguments, columns, level, value, blocks))
        return value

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

    def finish(self, objective: Affine, variables: Array) -> tuple[Program, Array]:
        """The program, and which of its rows are hidden."""
        groups = sorted(self._terms.items(), key=lambda group: group[0][0])
        terms = [
            Term(rule, _stacked(slots), np.concatenate([slot.outputs for slot in slots]))
            for (_, rule, _), slots in groups
        ]
        constraints = [
            ConeConstraint(cone, _stacked(slots)) for (cone, _), slots in self._constraints.items()
        ]
        program = Program(self.width, objective, terms, constraints, variables, self.lifts)
        start, hidden = 0, np.zeros(program.height, bool)
        for slots in [*(slots for _, slots in groups), *self._constraints.values()]:
            for slot in slots:
                slot.start, start = start, start + slot.arguments.size
                hidden[slot.start : start] = slot.hidden
        program = program.with_domains()
        domains = [hidden[r.edge_of] for r in program.constraints if r.edge_of is not None]
        return program, np.concatenate([hidden, *domains])


def outputs_of(slot: Slot) -> Affine:
    assert slot.outputs is not None
    return Affine.pick(slot.outputs)


def _stacked(slots: list[Slot]) -> Affine:
    return Affine.stack([slot.arguments for slot in slots])
