"""min Σ loss(factor∘(Xw + b) + offset) + linearᵀ(w, b) + l1·‖w‖₁ + ½·l2·‖w‖², with w between bounds."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from convexlin.solvers.data.design import Design, make_design
from convexlin.solvers.data.scores import StandardScores
from convexlin.solvers.losses.smooth import Loss
from convexlin.solvers.newton.iterative import choose_steps
from convexlin.solvers.newton.objective import Array, Point
from convexlin.solvers.newton.proximal import Outcome, minimise
from convexlin.solvers.newton.row_space import row_space, suits_row_space
from convexlin.solvers.newton.steps import DirectSteps
from convexlin.solvers.newton.sums import DesignSum
from convexlin.solvers.newton.working_sets import minimise_on_working_sets, suits_working_sets
from convexlin.solvers.penalties.elastic_net import ElasticNet

MAX_STEPS = 60
FIRM = 1e-6  # of the losses: a curvature that shows that the intercept cannot run off


class Fit(NamedTuple):
    w: Array
    b: float
    multipliers: Array  # of the rows
    point: Point
    steps: int
    is_held: bool  # by the penalty, so that the optimum is attained


@dataclass(frozen=True)
class LinearModel:
    """A Hessian is left in `kept`, for the next fit on this design with these factors."""

    design: Design
    factor: Array
    loss: Loss
    l1: float
    l2: float
    kept: dict[str, Any]

    def fit(
        self, offset: Array, bounds: Array | None, linear: Array | None, start: Array | None, tol: float
    ) -> Fit | None:
        """`linear` and `start` end with the intercept's entry. None unless it converges."""
        design, d = self.design, self.design.n_features
        costs, standard, last = None, None, 0.0 if linear is None else linear[d]
        if linear is not None:
            costs = linear[:d] - last * design.center  # of w, for centred rows
            standard = np.append(costs * design.factor, last)[: design.size]
        objective = DesignSum(StandardScores.on(design, self.factor, offset), self.loss, standard)
        penalty = ElasticNet(design, self.l1, self.l2, bounds)
        if penalty.has_l2 and suits_row_space(objective, penalty):
            return self._fit_in_row_space(offset, costs, last, tol)
        theta = np.zeros(design.size) if start is None else design.from_original(start[:d], start[d])
        theta = penalty.clip(theta[None])
        if penalty.has_bounds and theta[0, :d][design.factor == 0].any():
            return None  # the design cannot hold a constant column away from zero
        if suits_working_sets(objective, penalty):
            outcome = minimise_on_working_sets(objective, penalty, objective.at(theta), tol, _minimise)
        else:
            steps = choose_steps(objective, penalty, tol)
            is_near = isinstance(steps, DirectSteps) and (start is not None or objective.is_quadratic)
            point = (objective if is_near else objective.in_float32).at(theta)
            if is_near and isinstance(steps, DirectSteps):
                steps.resume(point, self.kept.get("model"))
            outcome = minimise(objective, penalty, point, tol, max_steps=MAX_STEPS, steps=steps)
        self.kept["model"] = outcome.model
        if not outcome.is_certified:
            return None
        point, (w, b) = outcome.point, design.to_original(outcome.point.theta[0])
        is_held = bool(penalty.count) and (
            not design.intercept or objective.weights(point.rows).sum() > FIRM * point.size
        )
        return Fit(w, float(b), outcome.certificate.dual[0], point, outcome.steps, is_held)

    def _fit_in_row_space(self, offset: Array, costs: Array | None, last: float, tol: float) -> Fit | None:
        """Outside the span of the rows, w meets only the ridge and the linear term."""
        coordinates, lift = row_space(self.design, True)
        basis, small = lift(np.eye(coordinates.shape[1])), make_design(coordinates, self.design.intercept)
        linear = None if costs is None else np.append(basis @ costs + last * small.center, last)
        if (fit := replace(self, design=small, kept={}).fit(offset, None, linear, None, tol)) is None:
            return None
        w = fit.w @ basis
        if costs is not None:
            w -= (costs - basis @ costs @ basis) / self.l2
        return fit._replace(w=w, b=fit.b + fit.w @ small.center - w @ self.design.center)


def _minimise(objective: DesignSum, penalty: ElasticNet, start: Point, tol: float) -> Outcome:
    return minimise(objective, penalty, start, tol, max_steps=MAX_STEPS)
