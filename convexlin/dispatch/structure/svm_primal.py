"""A squared norm with hinge losses, written with `pos`, with slacks, or as a hard margin.

The general matcher finds it too, but not in wide data, and more slowly.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from convexlin.dispatch.memory import kept_with, may_keep
from convexlin.dispatch.structure.answer import Answer, Start
from convexlin.dispatch.structure.linear_model import Scores, common, read_scores, variable_cost
from convexlin.dispatch.structure.penalty import Penalised, split_penalty
from convexlin.duality.atoms.cones import Nonpositive
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import rounding
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.convex_atoms import POS
from convexlin.duality.program.entries import Entries, join
from convexlin.duality.program.program import ConeConstraint, Program, Term
from convexlin.duality.program.translation import Translation
from convexlin.duality.search.hints import Hints


@dataclass(frozen=True)
class Hinges:
    """max(0, `rows` of the arguments). Where there are slacks, each equals its hinge over `rates`."""

    arguments: Affine
    rows: Array
    first_row: int
    slacks: Array | None = None
    rates: Array | None = None
    floors: Entries | None = None  # the rows that bound the slacks, in their order

    @cached_property
    def margins(self) -> Array:
        return self.arguments.offset[self.rows]


@dataclass(frozen=True)
class SVMPrimal:
    program: Program
    penalty: Penalised
    hinges: Hinges
    prices: Array
    scores: Scores
    stretch: float  # the solver's scores are this many times the problem's
    weight: float  # the objective is this many times the solver's
    kept: dict[Any, Any]  # for the solver, while the rows stay the same

    solver = "convexlin linear SVM"

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        from convexlin.solvers.svm.linear import solve_linear_svm

        program, hinges, scores, prices = self.program, self.hinges, self.scores, self.prices
        rows, state = hinges.first_row + hinges.rows, np.zeros(program.height)
        signs, costs = 1 - 2.0 * (scores.unit > 0), prices * hinges.margins / self.weight
        guess = None if start is None else scores.coefficients(start[0] * self.stretch)
        fit = solve_linear_svm(
            scores.X,
            signs,
            costs,
            intercept=scores.intercepts is not None,
            tol=tol,
            start=guess,
            kept=self.kept,
        )
        if fit.ray is not None:
            state[rows] = fit.ray / hinges.margins
            return Answer(hints=Hints(farkas=state))
        assert fit.w is not None
        z, multipliers = (
            scores.point(program.width, fit.w / self.stretch, fit.b / self.stretch),
            np.zeros(hinges.arguments.size),
        )
        multipliers[hinges.rows] = y = np.where(
            fit.alpha == costs, prices, fit.alpha * self.weight / hinges.margins
        )
        state[rows] = y if program.constraints else np.divide(y, prices, where=y != 0, out=0 * y)
        if (floors := hinges.floors) is not None:
            s = hinges.arguments(z)[hinges.rows]
            z[hinges.slacks] = s * (s > rounding(program.width) / 2 * hinges.margins) / hinges.rates + 0.0
            state[hinges.first_row + floors.rows] = (y - prices) * hinges.rates / floors.values
        self.penalty.balance(state, z, hinges.arguments.adjoint(multipliers, program.width))
        return Answer(
            z, iterations=len(fit.history), checked=(PrimalPoint(program, z), DualPoint(program, state))
        )

    def hulls_meet(self, farkas: Array) -> Array:
        """The point that a certificate of infeasibility puts in both classes' convex hulls."""
        weights = farkas[self.hinges.first_row + self.hinges.rows] * np.abs(self.scores.unit)
        return weights @ self.scores.X / weights.sum()


def match(translation: Translation, spell: bool = False) -> SVMPrimal | None:
    program = translation.program
    if (penalty := split_penalty(program)) is None or penalty.absolutes.any() or not penalty.squares.any():
        return None
    costs, loss, constraints = variable_cost(program), penalty.loss, program.constraints
    if loss is None and len(constraints) == 1 and isinstance(constraints[0].cone, Nonpositive):
        block: Term | ConeConstraint = constraints[0]
    elif loss is not None and loss.rule == POS and not constraints and not costs.any():
        block = loss
    else:
        return None
    kept = kept_with(block.arguments) if may_keep(translation) and not spell else {}
    if kept.get("offset") is not block.arguments.offset or (kept["ridge"] != penalty.columns).any():
        read = _read(block, penalty, spell)
        kept.update(offset=block.arguments.offset, ridge=penalty.columns, read=read, solver={})
    if kept["read"] is None:
        return None
    hinges, as_read, stretch = kept["read"]
    if hinges.slacks is None:
        prices = np.full(len(hinges.rows), np.inf) if loss is None else program.cost[loss.outputs]
    else:
        prices = costs[hinges.slacks] / hinges.rates
    if np.count_nonzero(costs) > (0 if hinges.slacks is None else np.count_nonzero(prices > 0)):
        return None
    if not (weight := (scores := as_read.evened(penalty.squares)).weight(penalty.squares, 2)):
        return None
    for_solver = kept["solver"] if scores is as_read else {}
    return SVMPrimal(program, penalty, hinges, prices, scores, stretch, 2 * weight / stretch**2, for_solver)


def _read(
    block: Term | ConeConstraint, penalty: Penalised, spell: bool
) -> tuple[Hinges, Scores, float] | None:
    """With the one ratio of the scores' units to their margins."""
    if isinstance(block, Term):
        hinges: Hinges | None = Hinges(block.arguments, penalty.loss_rows, block.rows.start)
    else:
        hinges = _from_constraints(block, penalty.columns)
    if hinges is None or not (hinges.margins > 0).all():
        return None
    if (scores := read_scores(hinges.arguments, hinges.rows, penalty.columns, 1, spell)) is None:
        return None
    stretch = common(np.abs(scores.unit) / hinges.margins)
    return (hinges, scores, stretch) if stretch else None


def _from_constraints(constraint: ConeConstraint, penalised: Array) -> Hinges | None:
    """Each slack must be bounded by zero, and loosen one margin."""
    arguments, first_row, width = constraint.arguments, constraint.rows.start, len(penalised)
    at, columns, values = arguments.singletons
    bounds = (arguments.offset[at] == 0) & (values < 0)
    is_slack, is_margin = np.zeros(width, bool), np.ones(arguments.size, bool)
    is_slack[columns[bounds]], is_margin[at[bounds]] = True, False
    rows = np.flatnonzero(is_margin)
    floors, places = Entries(at[bounds], columns[bounds], values[bounds]), np.zeros(width, int)
    places[floors.columns] = np.arange(len(floors.rows))
    if (is_slack & penalised).any() or len(rows) < 2:
        return None
    if not is_slack.any():
        return Hinges(arguments, rows, first_row)
    if any(is_slack[product.columns].any() for product in arguments.products):
        return None
    at, columns, values = join(arguments.parts)
    loosening = np.flatnonzero(is_slack[columns] & is_margin[at])
    loosening = loosening[np.argsort(at[loosening], kind="stable")]
    slacks, rates = columns[loosening], -values[loosening]
    if not np.array_equal(at[loosening], rows) or np.bincount(slacks).max() > 1 or (rates <= 0).any():
        return None
    kept = ~is_slack[columns]
    rest = replace(arguments, parts=(Entries(at[kept], columns[kept], values[kept]),))
    return Hinges(rest, rows, first_row, slacks, rates, Entries(*(part[places[slacks]] for part in floors)))
