"""Sums of any smooth row losses, as objectives for Newton's method.

Their multipliers are the slopes moved to first order by the last step. These balance the penalty as exactly
as that step was solved, whichever curvatures the model was made of. Their bounds are estimates.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from convexlin.solvers.data.design import Design
from convexlin.solvers.data.float32 import Float32Design, pays
from convexlin.solvers.data.scores import Scores, StandardScores
from convexlin.solvers.losses.smooth import Loss
from convexlin.solvers.newton.objective import (
    Array,
    Certificate,
    DesignObjective,
    ExactStep,
    Model,
    Objective,
    Point,
)
from convexlin.solvers.penalties.elastic_net import ElasticNet

CHEAP_HESSIAN = 3e6  # multiply-adds, up to which a sample saves less than it costs in steps
LEAST_SIZE = 1e-22  # of the first size and of the offsets' own, for a fit that becomes exact


class Rows(NamedTuple):
    """Of one block."""

    scores: Array
    slopes: Array
    curvatures: Array
    change: Array | None = None  # of the scores, for the whole of the step that led here


class BlockSum(Objective):
    """Σ lossₖ(scoresₖ(x)) + linearᵀx, where θ is x as one row."""

    exact_from, last_from, rough_steps = 3e-3, 1e-6, 5
    least_damping = 1e-14  # of the first Hessian; so little does not show in the last step's multipliers

    def __init__(self, scores: list[Scores], losses: list[Loss], linear: Array | None = None) -> None:
        self.scores, self.losses, self.linear, self.size = scores, losses, linear, scores[0].width
        self.n_rows = max(own.design.n_rows for own in scores)
        self.width = max(own.design.size for own in scores)
        self.is_quadratic = all(loss.is_quadratic for loss in losses)
        is_dear = sum(len(own) * own.design.size**2 for own in scores) >= CHEAP_HESSIAN
        self.suits_estimates = is_dear and not self.is_quadratic
        self.reuses_hessian = self.is_quadratic or (is_dear and not all(loss.is_piecewise for loss in losses))
        self.first_hessian: Array | None = None  # by which a cautious step is damped
        self._least_size = 0.0

    def at(self, theta: Array) -> Point:
        return self._with_scores(theta, [(own(theta[0]), None) for own in self.scores])

    def along(self, base: Point, step: Array) -> Callable[[Array, float], Point]:
        """The data are read once for all lengths."""
        if base.objective is not self:
            return super().along(base, step)
        moves = [(rows.scores, own.dot(step[0])) for rows, own in zip(base.rows, self.scores, strict=True)]
        return lambda theta, length: self._with_scores(
            theta, [(s + (change if length == 1 else length * change), change) for s, change in moves]
        )

    def _with_scores(self, theta: Array, scores: list[tuple[Array, Any]]) -> Point:
        values, rows = [0.0 if self.linear is None else float(self.linear @ theta[0])], []
        for loss, (s, change) in zip(self.losses, scores, strict=True):
            value, slopes, curvatures = loss.at(s)
            values.append(value)
            rows.append(Rows(s, slopes, curvatures, change))
        size = sum(map(abs, values))
        if not self._least_size:
            squares = (
                own.curvatures @ b.offset**2
                for own, b in zip(rows, self.scores, strict=True)
                if own.curvatures.ndim == 1
            )
            self._least_size = LEAST_SIZE * (size + sum(squares))
        return Point(self, theta, sum(values), size + self._least_size, rows, None)

    def gradient(self, rows: list[Rows]) -> Array:
        parts = (scores.tdot(own.slopes) for scores, own in zip(self.scores, rows, strict=True))
        return np.atleast_2d(sum(parts, 0.0 if self.linear is None else self.linear))

    def hessian(self, rows: list[Rows], samples: float | None = None, caution: float = 0.0) -> Array:
        """Caution is Levenberg and Marquardt's damping."""
        H = np.zeros((self.size, self.size))
        for scores, loss, own in zip(self.scores, self.losses, rows, strict=True):
            loss.add_hessian(H, scores, own.curvatures, None if loss.is_quadratic else samples)
        if self.first_hessian is None:
            self.first_hessian = H
        return H + max(caution, self.least_damping) * self.first_hessian

    def total(self, rows: list[Rows]) -> float:
        return float(sum(own.curvatures.sum() for own in rows))

    def resumed(self, model: Model, point: Point) -> Model | None:
        if not self.reuses_hessian or (found := super().resumed(model, point)) is None:
            return None
        ratio = found.total / model.total
        rows = [
            own._replace(curvatures=ratio * old.curvatures)
            for own, old in zip(point.rows, model.rows, strict=True)
        ]
        return found._replace(rows=rows)

    def certify(self, penalty: Any, point: Point, last: ExactStep | None) -> Certificate:
        if last is None or last.length != 1 or last.base.objective is not self:
            return Certificate(None, -math.inf)
        multipliers, error, is_admitted = [], 0.0, True
        for loss, now, before, modelled in zip(
            self.losses, point.rows, last.base.rows, last.modelled, strict=True
        ):
            multipliers.append(y := before.slopes + loss.response(modelled.curvatures, now.change))
            error += float(np.abs(now.slopes - y) @ np.abs(now.change))
            is_admitted = is_admitted and loss.admits(y)
        gap = error**2 / last.decrement if is_admitted and last.decrement > 0 else math.inf
        value = point.loss + penalty.value(point.theta)
        return Certificate(multipliers, value if error <= 1e-26 * point.size else value - gap)

    def _with_float32_data(self) -> Self | None:
        copies = {
            design: Float32Design(design) for design in {own.design for own in self.scores} if pays(design)
        }
        if not copies:
            return None
        single = copy(self)
        single.scores = [replace(own, design=copies.get(own.design, own.design)) for own in self.scores]
        single.is_float32 = True
        return single


class DesignSum(BlockSum, DesignObjective):
    """loss(factor∘Aθ + offset) + linearᵀθ, in the design's own coordinates."""

    exact_from, least_damping = 1e-5, 0.0

    def __init__(self, scores: StandardScores, loss: Loss, linear: Array | None = None) -> None:
        super().__init__([scores], [loss], linear)

    @property
    def design(self) -> Design:  # type: ignore[override]
        return self.scores[0].design

    def weights(self, rows: list[Rows], caution: float = 0.0) -> Array:
        curvatures = rows[0].curvatures
        return ((curvatures + caution * curvatures.max()) * self.scores[0].factor ** 2)[None]

    def on(self, design: Design, kept: Array | None = None) -> Self:
        scores = StandardScores.on(design, self.scores[0].factor, self.scores[0].offset)
        return type(self)(scores, self.losses[0], None if self.linear is None else self.linear[kept])

    def needs_exact_step(self, penalty: ElasticNet, is_direct: bool) -> bool:
        """An L1 penalty alone asks for smaller multipliers, and a linear term does not shrink with them."""
        return is_direct or not (penalty.has_l2 or (penalty.has_l1 and self.linear is None))

    def certify(self, penalty: ElasticNet, point: Point, last: ExactStep | None) -> Certificate:
        if last is None:
            return self.certify_dual(penalty, point, [point.rows[0].slopes])
        return super().certify(penalty, point, last)

    def certify_dual(self, penalty: ElasticNet, point: Point, dual: list[Array] | None) -> Certificate:
        """The losses' part of the gap is that of their quadratic model."""
        (scores,), (rows,), factor = self.scores, point.rows, self.scores[0].factor
        y, linear = rows.slopes if dual is None else dual[0], self.linear
        if self.design.intercept and (total := rows.curvatures @ factor**2) > 0:
            y = y - (y @ factor + (0.0 if linear is None else linear[-1])) / total * rows.curvatures * factor
        terms = math.sqrt(self.n_rows) * float(np.linalg.norm(y * factor))
        gradient = (scores.tdot(y) + (0.0 if linear is None else linear))[None]
        gradient = self.denoised(penalty, point.theta, gradient, terms)[0]
        shrink, gap = penalty.gap(point.theta, gradient)
        is_feasible = self.losses[0].admits(y) and not gradient[:, penalty.count :].any()
        if not is_feasible or (shrink < 1 and linear is not None):
            return Certificate(None, -math.inf)
        y, curved = shrink * y, rows.curvatures > 0
        gap += float(((y - rows.slopes)[curved] ** 2 / rows.curvatures[curved]).sum()) / 2
        return Certificate([y], point.loss + penalty.value(point.theta) - gap)
