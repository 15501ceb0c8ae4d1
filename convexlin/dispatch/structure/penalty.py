"""Penalties and bounds on bare variables, apart from the one loss, and their multipliers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from convexlin.duality.atoms.cones import Nonpositive
from convexlin.duality.atoms.function import ConvexFunction
from convexlin.duality.atoms.quadratic import SQUARE
from convexlin.duality.certify.tolerances import rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.convex_atoms import ABS
from convexlin.duality.program.entries import join
from convexlin.duality.program.program import ConeConstraint, Program, Term


class LoneRows(NamedTuple):
    """Rows of the program that are values∘z[columns] + offsets: a penalty's, or else bounds."""

    rule: ConvexFunction | None
    rows: Array
    columns: Array
    values: Array
    prices: Array
    offsets: Array


@dataclass(frozen=True)
class Penalised:
    """Σ squares∘z² + Σ absolutes∘|z| within bounds, and the rows of the one other term, if there is one."""

    squares: Array
    absolutes: Array
    loss: Term | None
    loss_rows: Array
    lone: list[LoneRows]
    square: Term | None  # of the loss's outputs, which then have no price of their own

    @cached_property
    def columns(self) -> Array:
        return (self.squares > 0) | (self.absolutes > 0)

    @cached_property
    def _bounds(self) -> list[LoneRows]:
        return [own for own in self.lone if own.rule is None]

    @property
    def bounded(self) -> Array:
        return np.concatenate([np.zeros(0, int), *(own.columns for own in self._bounds)])

    @cached_property
    def limits(self) -> Array:
        """The least and the greatest value of each column."""
        limits = np.empty((2, len(self.squares)))
        limits[0], limits[1] = -np.inf, np.inf
        for own in self._bounds:
            ends = -own.offsets / own.values + 0.0
            np.maximum.at(limits[0], own.columns, np.where(own.values < 0, ends, -np.inf))
            np.minimum.at(limits[1], own.columns, np.where(own.values > 0, ends, np.inf))
        return limits

    def onto_bounds(self, z: Array) -> Array:
        """Undo the rounding that a change of units left in the entries that are at a bound."""
        for limit in self.limits[:, (at := self.bounded)] if self._bounds else ():
            z[at] = np.where(np.abs(z[at] - limit) <= rounding(0) * np.abs(z[at]), limit, z[at])
        return z

    def balance(self, state: Array, z: Array, residual: Array) -> None:
        """Give the lone rows the slopes that cancel the `residual` of stationarity that the others leave.

        Rows on a kink or a bound take their part first, at no cost to the dual's value.
        """
        moves: list[tuple[int, LoneRows, Any, Any]] = []  # the turn of each, and how far its slopes may move
        for own in self.lone:
            a = own.values * z[own.columns] + own.offsets
            if own.rule is None:
                moves.append((0, own, 0.0, np.where(a >= -rounding(0) * np.abs(own.offsets), np.inf, 0.0)))
                continue
            state[own.rows] = slopes = 2 * a if own.rule == SQUARE else np.sign(a)
            np.add.at(residual, own.columns, own.prices * own.values * slopes)
            if own.rule == SQUARE:
                moves.append((1, own, -np.inf, np.inf))
            else:
                moves += [(0, own, -1.0 * (a == 0), 1.0 * (a == 0)), (2, own, None, None)]
        for _, own, low, high in sorted(moves, key=lambda move: move[0]):
            rates, slopes = own.prices * own.values, state[own.rows]
            low, high = (-1 - slopes, 1 - slopes) if low is None else (low, high)
            wanted = -residual[own.columns] / rates
            able = np.where(wanted > 0, high, low) != 0
            wanted /= np.maximum(np.bincount(own.columns, able)[own.columns], 1)
            change = np.minimum(np.maximum(wanted, low), high)
            state[own.rows] = slopes + change
            np.add.at(residual, own.columns, rates * change)


def split_penalty(program: Program, *, is_smooth: bool = False) -> Penalised | None:
    """If the loss `is_smooth` it may be the square of another term, and all constraints must be bounds."""
    square = program.terms[-1] if program.nested.any() else None
    if square and not (is_smooth and square.rule == SQUARE):
        return None
    lone = [_as_bounds(program, r) for r in program.constraints if is_smooth]
    if not all(lone):
        return None
    weights, losses = {SQUARE: np.zeros(program.width), ABS: np.zeros(program.width)}, []
    for term in program.terms[: -1 if square else None]:
        others = np.ones(term.arguments.size, bool)
        if term.rule in weights:
            rows, columns, values = term.arguments.singletons
            others[rows[bare := term.arguments.offset[rows] == 0]] = False
            priced = bare & ((prices := program.cost[term.outputs[rows]]) != 0)
            if priced.any():
                rows, columns, values, prices = (part[priced] for part in (rows, columns, values, prices))
                np.add.at(weights[term.rule], columns, prices * term.rule.value(values[:, None]))
                lone.append(LoneRows(term.rule, term.rows.start + rows, columns, values, prices, 0 * values))
        if others.any():
            losses.append((term, np.flatnonzero(others)))
    loss, rows = losses[0] if losses else (None, np.zeros(0, int))
    if len(losses) > 1 or (square and not (loss and _is_square_of(program, square, loss))):
        return None
    return Penalised(weights[SQUARE], weights[ABS], loss, rows, list(filter(None, lone)), square)


def _as_bounds(program: Program, constraint: ConeConstraint) -> LoneRows | None:
    """A row may also be a negative constant, as an infinite bound becomes."""
    arguments = constraint.arguments
    if not isinstance(constraint.cone, Nonpositive) or constraint.edge_of is not None or arguments.products:
        return None
    (rows, columns, values), is_open = arguments.singletons, arguments.offset < 0
    is_open[rows] = True
    if len(rows) < len(arguments.entries.rows) or not is_open.all() or program.is_output[columns].any():
        return None
    return LoneRows(
        None, constraint.rows.start + rows, columns, values, np.ones(len(rows)), arguments.offset[rows]
    )


def _is_square_of(program: Program, square: Term, loss: Term) -> bool:
    (rows, columns, values), size = join(square.arguments.parts), square.arguments.size
    is_pick = (
        np.array_equal(rows, np.arange(size))
        and np.array_equal(columns, loss.outputs)
        and (values == 1).all()
    )
    is_alone = not (square.arguments.products or square.arguments.offset.any() or program.cost[columns].any())
    return bool(
        is_pick and is_alone and np.count_nonzero(program.nested) == size and not program.uses_outputs(loss)
    )
