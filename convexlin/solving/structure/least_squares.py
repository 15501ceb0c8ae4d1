"""A weighted sum of squares, with or without a ridge penalty."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexlin.duality.model.affine import Array
from convexlin.duality.model.program import Program
from convexlin.duality.model.rules.powers import SQUARE
from convexlin.duality.model.translation import Translation
from convexlin.solving.structure.answer import Answer
from convexlin.solving.structure.linear_model import Scores, read_scores, split_penalty, variable_cost


@dataclass(frozen=True)
class LeastSquares:
    program: Program
    rows: Array  # n × K
    prices: Array
    scores: Scores
    ridge: float

    solver = "convexlin least squares"

    def solve(self, tol: float) -> Answer:
        from convexlin.solvers.least_squares import solve_least_squares

        scores, unit = self.scores, self.scores.unit[:, None]
        offsets, weights = self.program.offset[self.rows], self.prices * scores.unit**2
        targets = -offsets / np.where(unit != 0, unit, 1)
        fit = solve_least_squares(
            scores.X,
            targets,
            None if (weights == 1).all() else weights,
            ridge=self.ridge,
            intercept=scores.intercepts is not None,
            tol=tol,
        )
        pulls = 2 * self.prices[:, None] * np.where(unit != 0, unit * fit.residuals, offsets)
        return Answer(scores.point(self.program.width, fit.w, fit.b), self.rows.ravel(), pulls.ravel())


def match(translation: Translation) -> LeastSquares | None:
    program = translation.program
    if program.restrictions or (penalty := split_penalty(program)) is None or (loss := penalty.loss) is None:
        return None
    if loss.rule != SQUARE or penalty.absolutes.any() or variable_cost(program).any():
        return None
    products = loss.arguments.products
    count = products[0].columns.shape[1] if len(products) == 1 else 1
    if len(penalty.loss_rows) % count:
        return None
    rows = penalty.loss_rows.reshape(-1, count)
    prices, scores = (
        program.cost[loss.outputs[rows]],
        read_scores(loss.arguments, rows.ravel(), penalty.columns, count),
    )
    if scores is None or (prices != prices[:, :1]).any() or not (prices[:, 0] * scores.unit).any():
        return None
    scores = scores.evened(penalty.squares)
    ridge = scores.weight(penalty.squares, 2)
    return (
        None if ridge is None else LeastSquares(program, loss.rows.start + rows, prices[:, 0], scores, ridge)
    )
