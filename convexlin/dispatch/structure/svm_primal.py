"""A squared norm with hinge losses, written with `pos`, with slacks, or as a hard margin.

Without the norm it is the perceptron criterion.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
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

MAX_CRITERION_FEATURES = 1_000  # its dual point takes a dense least-squares solve


@dataclass(frozen=True)
class Hinges:
    """Σ prices ∘ max(0, rows of `arguments`). Where there are slacks, each equals its hinge over `rates`."""

    arguments: Affine
    rows: Array
    first_row: int
    slacks: Array | None = None
    rates: Array | None = None
    floors: Entries | None = None  # the rows that bound the slacks, in their order
    prices: Array = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class SVMPrimal:
    program: Program
    penalty: Penalised
    hinges: Hinges
    scores: Scores
    stretch: float  # the solver's scores are this many times the problem's
    weight: float  # the objective is this many times the solver's; 0 for the perceptron criterion
    kept: dict[Any, Any]  # for the solver, while the rows stay the same

    @property
    def solver(self) -> str:
        return "convexlin linear SVM" if self.weight else "convexlin perceptron criterion"

    @property
    def signs(self) -> Array:
        return np.where(self.scores.unit > 0, -1.0, 1.0)

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        from convexlin.solvers.perceptron.criterion import least_criterion
        from convexlin.solvers.svm.linear import solve_linear_svm

        hinges, scores, intercept = self.hinges, self.scores, self.scores.intercepts is not None
        margins, rows = hinges.arguments.offset[hinges.rows], hinges.first_row + hinges.rows
        weight = self.weight or 1.0
        costs = hinges.prices * margins / weight
        if self.weight:
            guess = None if start is None else scores.coefficients(start[0] * self.stretch)
            fit = solve_linear_svm(
                scores.X, self.signs, costs, intercept=intercept, tol=tol, start=guess, kept=self.kept
            )
            if fit.ray is not None:
                farkas = np.zeros(self.program.height)
                farkas[rows] = fit.ray / margins
                return Answer(hints=Hints(farkas=farkas))
            assert fit.w is not None
            w, b, alpha, steps = fit.w, fit.b, fit.alpha, len(fit.history)
        else:
            (w, b, alpha, _), steps = least_criterion(scores.X, self.signs, costs, intercept=intercept), 1
        program, state = self.program, np.zeros(self.program.height)
        z, multipliers = (
            scores.point(program.width, w / self.stretch, b / self.stretch),
            np.zeros(hinges.arguments.size),
        )
        multipliers[hinges.rows] = own = np.where(alpha == costs, hinges.prices, alpha * (weight / margins))
        state[rows] = (
            own if program.constraints else np.divide(own, hinges.prices, where=own != 0, out=0 * own)
        )
        if hinges.floors is not None:
            shortfalls = hinges.arguments(z)[hinges.rows]
            z[hinges.slacks] = (
                shortfalls * (shortfalls > rounding(program.width) / 2 * margins) / hinges.rates
            )
            state[hinges.first_row + hinges.floors.rows] = (
                (own - hinges.prices) * hinges.rates / hinges.floors.values
            )
        self.penalty.balance(state, z, hinges.arguments.adjoint(multipliers, program.width))
        return Answer(z, iterations=steps, checked=(PrimalPoint(program, z), DualPoint(program, state)))

    def hulls_meet(self, farkas: Array) -> Array:
        """The point that a certificate of infeasibility puts in both classes' convex hulls."""
        weights = farkas[self.hinges.first_row + self.hinges.rows] * np.abs(self.scores.unit)
        return weights @ self.scores.X / weights.sum()


def match(translation: Translation, spell: bool = False) -> SVMPrimal | None:
    program = translation.program
    if (penalty := split_penalty(program)) is None or penalty.absolutes.any():
        return None
    costs, loss = variable_cost(program), penalty.loss
    if (
        loss is None
        and len(program.constraints) == 1
        and isinstance(program.constraints[0].cone, Nonpositive)
    ):
        block: Term | ConeConstraint = program.constraints[0]
    elif loss is not None and loss.rule == POS and not program.constraints and not costs.any():
        block = loss
    else:
        return None
    kept = kept_with(block.arguments) if may_keep(translation) and not spell else {}
    if kept.get("offset") is not block.arguments.offset or (kept["ridge"] != penalty.columns).any():
        hinges = (
            _from_constraints(block, penalty.columns)
            if loss is None
            else Hinges(loss.arguments, penalty.loss_rows, loss.rows.start)
        )
        is_read = hinges is not None and (hinges.arguments.offset[hinges.rows] > 0).all()
        scores = (
            read_scores(hinges.arguments, hinges.rows, penalty.columns, 1, spell)
            if hinges and is_read
            else None
        )
        kept.update(offset=block.arguments.offset, ridge=penalty.columns, read=(hinges, scores), solver={})
    hinges, scores = kept["read"]
    if scores is None:
        return None
    margins = hinges.arguments.offset[hinges.rows]
    if loss is not None or hinges.slacks is None:
        prices = np.full(len(margins), np.inf) if loss is None else program.cost[loss.outputs]
    else:
        prices = costs[hinges.slacks] / hinges.rates
    if np.count_nonzero(costs) > (0 if hinges.slacks is None else np.count_nonzero(prices > 0)):
        return None
    hinges = replace(hinges, prices=prices)
    evened = scores.evened(penalty.squares)
    scores, for_solver = evened, kept["solver"] if evened is scores else {}
    stretch, weight = common(np.abs(scores.unit) / margins), scores.weight(penalty.squares, 2)
    if not stretch or weight is None:
        return None
    priced = np.isfinite(hinges.prices).all() and hinges.prices.any()
    if not weight and not (priced and scores.X.shape[1] <= MAX_CRITERION_FEATURES):
        return None
    return SVMPrimal(program, penalty, hinges, scores, stretch, 2 * weight / stretch**2, for_solver)


def _from_constraints(constraint: Term | ConeConstraint, penalised: Array) -> Hinges | None:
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
