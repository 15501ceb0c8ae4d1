"""Starting points: for very tall data, and for the problems on which Newton's method overshoots.

Those have heavy rows or a very weak penalty, which make steep walls in the objective. As in a barrier method,
the walls are raised a stage at a time, here by capping the costs.
"""

import numpy as np

from convexlin.solvers.data.design import make_design
from convexlin.solvers.logistic.likelihood import Likelihood
from convexlin.solvers.newton.objective import Point
from convexlin.solvers.newton.proximal import Outcome, minimise
from convexlin.solvers.penalties.elastic_net import ElasticNet

GROWTH = 30.0
STAGE_STEPS = 15
MAX_STAGES = 25
FIRST_STEPS = 80
ROUND_OFF_GAP = 1e-9  # another start would not do better than this


def minimise_penalised(loss: Likelihood, penalty: ElasticNet, start: Point, tol: float) -> Outcome:
    """Newton's method from the start; if that is not soon certified, from the end of the whole path."""
    first = minimise(loss, penalty, around_heavy_rows(loss, penalty, start), tol, max_steps=FIRST_STEPS)
    if first.gap <= max(tol, ROUND_OFF_GAP) * first.value:
        return first
    weakest = float((penalty.l1 + penalty.l2)[: penalty.count].min())
    second = minimise(loss, penalty, _follow_costs(loss, penalty, min(weakest, loss.ordinary_cost)), tol)
    best = min(first, second, key=lambda outcome: (outcome.gap, outcome.value))
    return best._replace(steps=first.steps + second.steps)


def fit_of_a_sample(loss: Likelihood, penalty: ElasticNet) -> tuple[np.ndarray, np.ndarray]:
    """The w and b of a tenth of the rows, which spare all the rows the steps far from the optimum."""
    design, n = loss.design, loss.design.n_rows
    rows = np.arange(0, n - 9, 10) + np.random.default_rng(0).integers(10, size=n // 10)
    sample = make_design(design.X[rows], design.intercept)
    part = type(loss)(sample, loss.codes[rows], 10 * loss.costs[rows], loss.outputs)
    start = part.in_float32.at(part.intercept_only())
    outcome = minimise(
        part, penalty.on(sample), start, 1e-4, lambda point, step, settled: settled, STAGE_STEPS
    )
    w, b = sample.to_original(outcome.point.theta)
    return w.T, b


def around_heavy_rows(loss: Likelihood, penalty: ElasticNet, start: Point) -> Point:
    return _follow_costs(loss, penalty, 10 * loss.ordinary_cost) if loss.has_heavy_rows else start


def _follow_costs(loss: Likelihood, penalty: ElasticNet, cap: float) -> Point:
    """Solve loosely with the costs capped at `cap`, and again with larger caps until none binds."""
    top, theta = float(loss.costs.max()), None
    growth = max(GROWTH, (top / cap) ** (1 / MAX_STAGES))
    while theta is None or cap < top:
        stage = type(loss)(loss.design, loss.codes, np.minimum(loss.costs, cap), loss.outputs)
        start = stage.at(stage.intercept_only() if theta is None else theta)
        outcome = minimise(stage, penalty, start, 1e-3, lambda point, step, settled: settled, STAGE_STEPS)
        theta, cap = outcome.point.theta, cap * growth
    return loss.at(theta)
