"""Collects terms and restrictions one by one, and merges like ones into a `Program`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convexlin.duality.atoms.cones import Cone, NegativeSemidefinite, Nonpositive
from convexlin.duality.atoms.epigraph import Epigraph, HiddenColumns
from convexlin.duality.atoms.function import ConvexFunction
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.program import ConeConstraint, Program, Term


class Reshaped(Exception):
    """New values of the Parameters call for other terms or columns than the old ones did."""


@dataclass(eq=False)
class Group:
    """The slots of one rule or cone, which become one block of the program."""

    slots: list[Slot] = field(default_factory=list)
    stacked: Affine | None = None  # their arguments, as of the last program; None if the linear part is new
    moved: bool = False  # whether an offset is new

    def arguments(self) -> Affine:
        pieces = [slot.arguments for slot in self.slots]
        if self.stacked is None:
            self.stacked = Affine.stack(pieces)
        elif self.moved:
            offsets = zip(*((piece.offset, piece.offset_size) for piece in pieces), strict=True)
            self.stacked = self.stacked.with_offset(*map(np.concatenate, offsets))
        self.moved = False
        return self.stacked


@dataclass(eq=False)
class Slot:
    """Rows of the program. Where they start is known once it is finished."""

    arguments: Affine
    hidden: bool
    key: object = None  # of its group; the group itself would make a cycle, and keep the data alive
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
    """Once it is finished, an `owner` that comes again refills the slots that it made, in their order."""

    def __init__(self) -> None:
        self.width = 0
        self.hidden = False  # set while a conic form, which the user never wrote, is added
        self.lifts: list[Lift] = []
        self._levels = np.zeros(64, np.int32)  # how deeply each column is nested: 0 for a variable
        self._terms: dict[tuple[int, ConvexFunction, int], Group] = {}
        self._constraints: dict[tuple[Cone, Any], Group] = {}
        self.forms: dict[object, ConvexFunction] = {}  # by their matrices
        self.owner = 0  # the id of the atom or the constraint that is being added
        self._owned: dict[int, list[Slot]] = {}
        self._vacant: dict[int, list[Slot]] | None = None
        self._last: Program | None = None

    def vacate(self, owners: Iterable[int]) -> None:
        self._vacant = {owner: self._owned[owner][::-1] for owner in owners if owner in self._owned}

    def owns(self, owner: int) -> bool:
        return owner in self._owned

    def release(self, owners: Iterable[int]) -> None:
        """Where none of these owners can refill a block, its slots need not keep their copy of its rows."""
        refillable = {slot.key for owner in owners for slot in self._owned.get(owner, ())}
        for key, group in (*self._terms.items(), *self._constraints.items()):
            for slot in group.slots if len(group.slots) > 1 and key not in refillable else ():
                zeros = np.broadcast_to(0.0, slot.arguments.size)
                slot.arguments = Affine(zeros, zeros)

    def _slot(self, groups: dict[Any, Group], key: object, arguments: Affine) -> Slot:
        if self._vacant is None:
            slot = Slot(arguments, self.hidden, key)
            (groups.get(key) or groups.setdefault(key, Group())).slots.append(slot)
            self._owned.setdefault(self.owner, []).append(slot)
            return slot
        if not (vacant := self._vacant.get(self.owner)):
            raise Reshaped
        if (slot := vacant.pop()).key != key or slot.arguments.size != arguments.size:
            raise Reshaped
        if not arguments.has_linear_part_of(slot.arguments):
            groups[key].stacked = self._last = None
        slot.arguments, groups[key].moved = arguments, True
        return slot

    def columns(self, count: int) -> Array:
        if self._vacant is not None:
            raise Reshaped
        self.width += count
        if self.width > len(self._levels):
            self._levels = np.concatenate([self._levels, np.zeros(self.width, np.int32)])
        return np.arange(self.width - count, self.width)

    def _level_above(self, arguments: Affine) -> int:
        used = [part.columns for part in arguments.parts] + [p.columns for p in arguments.products]
        return 1 + max((int(self._levels[columns].max(initial=0)) for columns in used), default=0)

    def term(self, rule: ConvexFunction, arguments: Affine, width: int = 1) -> Slot:
        level = self._level_above(arguments)
        if (slot := self._slot(self._terms, (level, rule, width), arguments)).outputs is None:
            slot.outputs = self.columns(arguments.size // width)
            self._levels[slot.outputs] = level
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
        if not arguments.size:
            return Slot(arguments, self.hidden)
        separate = None
        if isinstance(cone, NegativeSemidefinite):  # each matrix is a block of its own
            vacant = (self._vacant or {}).get(self.owner, ())
            separate = self.owner, len(self._owned.get(self.owner, ())) - len(vacant)
        return self._slot(self._constraints, (cone, separate), arguments)

    def finish(self, objective: Affine, variables: Array) -> tuple[Program, Array]:
        """The program, and which of its rows are hidden."""
        if self._vacant is not None and any(self._vacant.values()):
            raise Reshaped
        by_level = sorted(self._terms.items(), key=lambda item: item[0][0])
        terms = [
            Term(rule, group.arguments(), np.concatenate([slot.outputs for slot in group.slots]))
            for (_, rule, _), group in by_level
        ]
        constraints = [
            ConeConstraint(cone, group.arguments()) for (cone, _), group in self._constraints.items()
        ]
        program = Program(self.width, objective, terms, constraints, variables, self.lifts)
        start, hidden = 0, np.zeros(program.height, bool)
        for group in [*(group for _, group in by_level), *self._constraints.values()]:
            for slot in group.slots:
                slot.start, start = start, start + slot.arguments.size
                if slot.hidden:
                    hidden[slot.start : start] = True
        program = program.with_domains()
        if self._last is not None:
            program.inherit(self._last)
        self._last = program
        domains = [hidden[r.edge_of] for r in program.constraints if r.edge_of is not None]
        return program, np.concatenate([hidden, *domains])


def outputs_of(slot: Slot) -> Affine:
    assert slot.outputs is not None
    return Affine.pick(slot.outputs)
