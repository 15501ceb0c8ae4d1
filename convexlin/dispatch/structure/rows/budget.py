"""One constraint holds a sum of row losses, as Σξ ≤ constant does. Its multiplier is found by a root search.

At each multiplier the constraint joins the objective, which makes a problem of row losses. A mixture of the
answers on either side of the root is feasible by convexity, and each answer's dual point is a lower bound.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from convexlin import deadline
from convexlin.dispatch.structure.answer import Answer, Start, Structure
from convexlin.dispatch.structure.rows.losses import RowLosses
from convexlin.dispatch.structure.rows.pieces import MANY
from convexlin.dispatch.structure.rows.proposal import Proposal
from convexlin.duality.atoms.cones import Nonpositive
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.entries import join
from convexlin.duality.program.program import Program

LEAST_ROWS = 20 * MANY  # with fewer, one general solve is as quick as a dozen of these
MOST_TRIALS, MOST_ON_ONE_SIDE = 30, 5
GAP, MARGIN = 5e-10, 1e-11  # shares of the value, and of the constraint's terms

Matcher = Callable[[Program, dict[str, Any] | None], Structure | None]


class _Trial(NamedTuple):
    price: float
    value: float  # of the objective
    excess: float  # of the constraint, with its margin
    z: Array
    proposal: Proposal

    @property
    def bound(self) -> float:
        return self.value + self.price * self.excess


@dataclass(frozen=True)
class Budget:
    program: Program
    row: int
    spending: Array  # that row's coefficients
    rest: Program  # without it
    match: Matcher
    solver: str = ""
    kept: dict[str, Any] = field(default_factory=dict)

    @property
    def first_price(self) -> float:
        return float(10 * np.abs(self.program.cost).sum() / np.abs(self.spending).sum())

    def priced(self, price: float) -> Structure | None:
        return self.match(
            self.rest.with_objective(self.rest.objective + Affine.dot(price * self.spending)), self.kept
        )

    def excess(self, z: Array) -> float:
        offset = self.program.offset[self.row]
        return self.spending @ z + offset + MARGIN * (np.abs(self.spending) @ np.abs(z) + abs(offset))

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        program, gap = self.program, np.inf
        price = float(start[1][self.row]) if start and start[1][self.row] > 0 else self.first_price
        trials: list[_Trial] = []
        for _ in range(MOST_TRIALS):
            deadline.check()
            structure = self.priced(price)
            proposal = Proposal(structure, tol, start) if isinstance(structure, RowLosses) else None
            if proposal is None or proposal.z is None:
                if start is None:
                    break
                start = None  # at w = 0 all rows are at their kinks, which is no guide
                continue
            z = program.evaluate(proposal.z)[0]
            trials.append(_Trial(price, program.cost @ z + program.constant, self.excess(z), z, proposal))
            start = z, z[:0]
            over = min((own for own in trials if own.excess > 0), key=lambda own: -own.price, default=None)
            under = min((own for own in trials if own.excess <= 0), key=lambda own: own.price, default=None)
            if under is None or (over is None and price > 0):
                if len(trials) > MOST_ON_ONE_SIDE:
                    break
                price *= (
                    3.0 ** len(trials) if over else 3.0 ** -len(trials) * (len(trials) < MOST_ON_ONE_SIDE)
                )
                continue
            share, over = (under.excess / (under.excess - over.excess), over) if over else (0.0, under)
            best = max(trials, key=lambda own: own.bound)
            before, gap = gap, under.value + share * (over.value - under.value) - best.bound
            if gap <= GAP * abs(best.bound):
                return self.answer(under.z + share * (over.z - under.z), best.proposal.answer(), best.price)
            price = _next_price(over, under, trials if gap < before / 2 else [])
            start = under.z + share * (over.z - under.z), z[:0]
        return Answer()

    def answer(self, z: Array, priced: Answer, price: float) -> Answer:
        if priced.checked is None:
            return Answer(iterations=priced.iterations)
        dual = DualPoint(self.program, np.insert(priced.checked[1].state, self.row, price))
        return replace(priced, z=z, checked=(PrimalPoint(self.program, z), dual))


@dataclass(frozen=True)
class Epigraph:
    """The row bounds a variable that has a cost and no other use, so its multiplier is known."""

    budget: Budget
    column: int
    priced: Structure

    @property
    def solver(self) -> str:
        return self.priced.solver

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        budget, answer = self.budget, self.priced.solve(tol, start)
        if answer.checked is None:
            return Answer(iterations=answer.iterations)
        z, rate = answer.checked[0].z.copy(), -budget.spending[self.column]
        z[self.column] = budget.excess(z) / rate
        return budget.answer(z, answer, budget.program.cost[self.column] / rate)


def _next_price(over: _Trial, under: _Trial, trials: list[_Trial]) -> float:
    """By the secant in 1/price while that converges; else where the dual's two tangents meet (Kelley)."""
    if trials:
        first, second = sorted(trials, key=lambda own: abs(own.excess))[:2]
        a, b = np.reciprocal([first.price, second.price])
        if (
            over.price
            < (price := 1 / (a + (b - a) * first.excess / (first.excess - second.excess)))
            < under.price
        ):
            return float(price)
    return float(np.clip((under.value - over.value) / (over.excess - under.excess), over.price, under.price))


def match(program: Program, inner: Matcher) -> Structure | None:
    long = [
        (r, row)
        for r in program.constraints
        if isinstance(r.cone, Nonpositive) and r.edge_of is None
        for row in np.flatnonzero(np.bincount(join(r.arguments.parts).rows) >= max(MANY, program.width / 20))[
            :2
        ]
    ]
    if len(long) != 1 or not program.cost.any():
        return None
    ((block, row),) = long
    is_own = np.arange(block.arguments.size) == row
    others = replace(block, arguments=block.arguments.take(np.flatnonzero(~is_own)))
    kept = [others if r is block else r for r in program.constraints]
    rest = program.with_constraints([r for r in kept if r.arguments.size])
    spending = block.arguments.adjoint(1.0 * is_own, program.width)
    budget = Budget(program, block.rows.start + int(row), spending, rest, inner)
    is_free = (spending < 0) & (program.cost > 0) & ~program.is_output
    if (
        is_free.any()
        and (is_free := is_free & (rest.adjoint(np.ones(rest.height), magnitude=True) == 0)).any()
    ):
        cost = program.cost + program.cost[column := int(is_free.argmax())] / -spending[column] * spending
        cost[column] = 0.0
        priced = inner(rest.with_objective(Affine.dot(cost, program.constant)), None)
        return Epigraph(budget, column, priced) if isinstance(priced, RowLosses) else None
    first = budget.priced(budget.first_price) if spending.any() and program.height >= LEAST_ROWS else None
    return replace(budget, solver=first.solver) if isinstance(first, RowLosses) else None
