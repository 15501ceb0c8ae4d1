"""A program as a linear objective plus functions of single rows.

A piece's argument is a combination of the program's rows, so its multiplier goes back to them by the
transpose. A kink or a maximum that is used inside something else becomes a slack variable with bounds. Then
`pos(abs(r) − ε)` and its spelling with ξ ≥ ±r − ε and ξ ≥ 0 are the same thing.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from convexlin.duality.atoms.cones import Nonpositive, Zero
from convexlin.duality.atoms.entropy import Exp, Softplus
from convexlin.duality.atoms.function import ConvexFunction, Edge
from convexlin.duality.atoms.piecewise import Kink, Max
from convexlin.duality.atoms.powers import AbsPower
from convexlin.duality.atoms.quadratic import SQUARE, Huber
from convexlin.duality.certify.tolerances import CLEAR, rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries, join
from convexlin.duality.program.program import ConeConstraint, Program, Term

MANY = 100  # rows or slacks; with fewer, a general solver is as quick and needs no compiling
MOST_USES = 6  # of a slack variable
MARGIN = 1e-10  # the checker wants a curved constraint to hold strictly

# The interval of a function's slopes, and its softness if it is piecewise linear-quadratic.
Shape = tuple[float, float, float]
INEQUALITY, EQUATION, OPAQUE = (0.0, np.inf, 0.0), (-np.inf, np.inf, 0.0), (np.nan, np.nan, np.nan)
SHAPES: dict[ConvexFunction, Shape] = {
    SQUARE: (-np.inf, np.inf, 0.5),
    Huber(): (-2.0, 2.0, 0.5),
    Exp(): (0.0, np.inf, np.nan),
    Softplus(): (0.0, 1.0, np.nan),
}


class Sums(NamedTuple):
    """Affine functions of the program's rows, less their constants and slacks, and of single columns."""

    rows: Entries
    columns: Entries
    offset: Array

    def mixed(self, mixing: Entries, size: int) -> Sums:
        offset = np.bincount(mixing.rows, mixing.values * self.offset[mixing.columns], size)
        rows, columns = composed(mixing, [self.rows, self.columns], len(self.offset))
        return Sums(rows, columns, offset)

    def terms(self, rows: Array, z: Array) -> tuple[Array, Array]:
        """The parts that come from the rows and from the columns."""
        first, second = (
            np.bincount(part.rows, part.values * given[part.columns], len(self.offset))
            for part, given in ((self.rows, rows), (self.columns, z))
        )
        return first + self.offset, second


class Elimination(NamedTuple):
    """Each column, or its negative, is the largest of the `bounds` that belong to it."""

    bounds: Sums
    columns: Array
    is_negative: Array


class Transfer(NamedTuple):
    """The multiples `moves` @ cost of these arguments join the objective, and the `gone` columns leave it."""

    arguments: Sums
    moves: Entries
    gone: Array


@dataclass
class Pieces:
    program: Program
    arguments: Sums
    shapes: Array  # three lines: low, high and softness
    origins: Array  # the row of the program whose function each piece is
    outputs: Array  # the column that holds its value, or −1 for a constraint
    payers: Array  # the column whose cost is its price: that one, or a slack that is gone; else −1
    explicit: Entries  # the program's entries outside its products and its slacks
    is_slack: Array
    cost: Array  # by column
    paid: Array  # what each column cost when it went
    row_cost: Array | None = None  # what has moved from the slacks to the rows
    floored: list[Term] = field(
        default_factory=list
    )  # each less its tangent at its offset, and zero below that
    eliminations: list[Elimination] = field(default_factory=list)
    transfers: list[Transfer] | None = None  # if they are kept for other costs
    is_exact: bool = True  # whichever bound of a slack is the largest

    def __len__(self) -> int:
        return len(self.origins)

    def of(self, block: Term | ConeConstraint) -> Array:
        """The pieces that come from a block, in its order."""
        members = np.flatnonzero((self.origins >= block.rows.start) & (self.origins < block.rows.stop))
        return members[np.argsort(self.origins[members], kind="stable")]

    def transfer(self, step: Transfer) -> None:
        (rows, columns, offset), (at, payers, shares), gone = step
        weights = np.bincount(at, shares * self.cost[payers], len(offset))
        row_cost = transposed(rows, weights, self.program.height)
        self.row_cost = row_cost if self.row_cost is None else self.row_cost + row_cost
        self.paid[gone] = self.cost[gone]
        self.cost = self.cost + transposed(columns, weights, self.program.width)
        self.cost[gone] = 0.0
        if self.transfers is not None:
            self.transfers.append(step)

    def repriced(self, program: Program) -> Pieces | None:
        """For a program that differs in the sizes of its costs alone."""
        before, same = self.program, zip_longest(program.blocks, self.program.blocks)
        if self.transfers is None or not all(a and b and a.arguments is b.arguments for a, b in same):
            return None
        own = replace(
            self, program=program, cost=program.cost, paid=0 * self.paid, row_cost=None, transfers=[]
        )
        for step in self.transfers:
            own.transfer(step)
        signs = (
            (program.cost, before.cost),
            (own.paid, self.paid),
            (own.cost[own.is_slack], self.cost[own.is_slack]),
        )
        own.floored = [
            new for new, old in zip(program.terms, before.terms, strict=True) if old in self.floored
        ]
        return own if all(np.array_equal(np.sign(new), np.sign(old)) for new, old in signs) else None

    def multipliers(self, y: Array) -> Array:
        """By row of the program."""
        found = transposed(self.arguments.rows, y, self.program.height)
        if self.row_cost is not None:
            found += self.row_cost
            found[np.abs(found) <= 1e-15 * np.abs(self.row_cost)] = 0.0
        return found

    def values(self, z: Array) -> Array:
        """Of the arguments, at a point that has all its slacks."""
        return np.add(*self.arguments.terms(self.program.apply(np.where(self.is_slack, 0.0, z)), z))

    def fill_slacks(self, z: Array) -> None:
        program, rows = self.program, None
        curved = program.nested & ~self.is_slack
        for bounds, columns, is_negative in self.eliminations[::-1] * (
            1 + curved.any()
        ):  # they use slacks too
            if curved.any():
                values, rows = program.evaluate(z)[0][curved], None
                z[curved] = values + MARGIN * (np.abs(values) + np.abs(values).mean())
            if rows is None:
                rows = program.apply(plain := np.where(self.is_slack, 0.0, z))
                if curved.any() and program.curved[bounds.rows.columns].any():  # its curved term may be tiny
                    sizes = program.apply(np.abs(plain), magnitude=True) + program.offset_size
                    rows += CLEAR * rounding(program.width) * sizes * program.curved
            (first, second), largest = bounds.terms(rows, z), np.full(program.width, -np.inf)
            values = first + second
            errors = rounding(program.width) / 2 * np.abs(bounds.offset) + 2e-15 * np.abs(second)
            values[np.abs(values) <= errors] = 0.0  # of a row on its kink, or where one slack cancels another
            np.maximum.at(largest, columns, values)
            z[columns] = np.where(is_negative, -largest[columns], largest[columns]) + 0.0


def split(program: Program) -> Pieces:
    groups, is_slack = _groups(program), ~program.is_output
    starts = np.cumsum([0, *(len(group.rows) for group in groups)])
    shapes, outputs = np.empty((3, starts[-1])), np.full(starts[-1], -1)
    of_rows, of_columns = [], []
    for start, stop, (rows, slope, shape, own, is_bound) in zip(starts, starts[1:], groups, strict=False):
        places, shapes.T[start:stop] = np.arange(start, stop), shape
        if slope:
            of_rows.append(Entries(places, rows, np.full(len(rows), slope)))
        if is_bound:
            of_columns.append(Entries(places, np.asarray(own), np.full(len(rows), -1.0)))
            is_slack[own] = True
        else:
            outputs[start:stop] = own
    blocks = [(block.rows.start, block.arguments) for block in program.blocks]
    explicit = join([part._replace(rows=part.rows + start) for start, own in blocks for part in own.parts])
    uses = sum(np.bincount(part.columns, minlength=program.width) for part in (explicit, *of_columns))
    is_slack &= uses <= MOST_USES
    for product in (product for _, own in blocks for product in own.products):
        is_slack[product.columns] = False
    if np.count_nonzero(is_slack) < MANY:
        is_slack[:] = False
    elif (moved := is_slack[explicit.columns]).any():
        of_columns += composed(join(of_rows), [selected(explicit, moved)], program.height)
        explicit = selected(explicit, ~moved)
    offset = np.concatenate([group.slope * program.offset[group.rows] for group in groups])
    arguments = Sums(join(of_rows), join(of_columns), offset)
    origins = np.concatenate([group.rows for group in groups])
    return Pieces(
        program,
        arguments,
        shapes,
        origins,
        outputs,
        outputs,
        explicit,
        is_slack,
        program.cost,
        np.zeros(program.width),
    )


class _Group(NamedTuple):
    """Pieces of one shape on slope·row; or, as bounds, on slope·row − output."""

    rows: Array
    slope: float
    shape: Shape
    outputs: Array | int = -1
    is_bound: bool = False


def _groups(program: Program) -> list[_Group]:
    groups = []
    for term in program.terms:
        rule, rows, outputs = (
            term.rule,
            np.arange(term.rows.start, term.rows.stop),
            term.outputs.repeat(term.width),
        )
        if isinstance(rule, Kink | Max) and (nested := program.nested[outputs] | isinstance(rule, Max)).any():
            for slope in (rule.low, rule.high) if isinstance(rule, Kink) else (1.0,):
                groups.append(_Group(rows[nested], slope, INEQUALITY, outputs[nested], True))
            rows, outputs = rows[~nested], outputs[~nested]
        groups.append(_Group(rows, 1.0, _shape_of(rule), outputs))
    for r in program.constraints:
        plain = INEQUALITY if isinstance(r.cone, Nonpositive) and r.edge <= Edge.CLOSED else OPAQUE
        groups.append(
            _Group(np.arange(r.rows.start, r.rows.stop), 1.0, EQUATION if isinstance(r.cone, Zero) else plain)
        )
    return groups


def _shape_of(rule: ConvexFunction) -> Shape:
    if isinstance(rule, Kink):
        return rule.low, rule.high, 0.0
    if isinstance(rule, AbsPower) and rule != SQUARE:
        return 0.0 if rule.one_sided else -np.inf, np.inf, np.nan
    return SHAPES.get(rule, OPAQUE)


def selected(entries: Entries, marked: Array) -> Entries:
    (rows, columns, values), places = entries, marked.nonzero()[0]
    return entries if len(places) == len(marked) else Entries(rows[places], columns[places], values[places])


def transposed(entries: Entries, y: Array, size: int) -> Array:
    return np.bincount(entries.columns, entries.values * y[entries.rows], size).astype(float, copy=False)


def composed(outer: Entries, inners: list[Entries], size: int) -> list[Entries]:
    """Each product with a sparse matrix that has few entries in each of its `size` columns, with no sort."""
    found: list[list[Entries]] = [[] for _ in inners]
    left, columns = np.arange(len(outer.rows)), outer.columns
    while len(left):
        taken = np.full(size, -1)
        taken[columns] = left
        for parts, inner in zip(found, inners, strict=True):
            own = taken[inner.rows]
            own, used, values = selected(Entries(own, *inner[1:]), own >= 0)
            parts.append(Entries(outer.rows[own], used, outer.values[own] * values))
        left = left[taken[columns] != left]
        columns = outer.columns[left]
    return [join(parts) for parts in found]
