"""More features than a sparse solution will use: Newton's method on a growing set of columns."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from convexlin.solvers.newton.objective import DesignObjective, Point
from convexlin.solvers.newton.proximal import Outcome
from convexlin.solvers.penalties.elastic_net import ElasticNet

FIRST_COLUMNS = 40
FEW_VIOLATORS, NEARLY = 150, 0.75  # so few columns past that share of their L1 weight are all taken at once
MAX_ROUNDS = 100
LEAST_FEATURES = 150

Own = TypeVar("Own", bound=DesignObjective)


def suits_working_sets(objective: DesignObjective, penalty: ElasticNet) -> bool:
    n, d = objective.n_rows, objective.design.n_features
    return (
        penalty.has_l1 and d > LEAST_FEATURES and (d > 1000 or d * (1 if objective.is_quadratic else 50) > n)
    )


def minimise_on_working_sets(
    objective: Own,
    penalty: ElasticNet,
    point: Point,
    tol: float,
    minimise: Callable[[Own, ElasticNet, Point, float], Outcome],
) -> Outcome:
    """Under an L1 penalty: solve on the columns in use and the worst KKT violators, until none is left."""
    design, d = objective.design, objective.design.n_features
    count, steps, goal = FIRST_COLUMNS, 0, max(1e-2, tol)
    for round_ in range(MAX_ROUNDS):
        used = point.theta[:, :d].any(axis=0)
        violation = np.where(used, np.inf, penalty.pressure(point.gradient).max(axis=0) / penalty.l1[:d])
        if not round_ and (wanted := np.count_nonzero(violation > NEARLY)) <= FEW_VIOLATORS:
            count, goal = max(count, int(wanted)), tol / 2
        # A set that was nearly all used says little about how many more columns are wanted.
        in_use = int(used.sum())
        count = max(count, 2 * in_use, min(4 * in_use, design.n_rows // 4) if in_use > 0.6 * count else 0)
        if 2 * count > d and d <= design.n_rows:
            outcome = minimise(objective, penalty, objective.in_float32.at(point.theta), tol)
            return outcome._replace(steps=steps + outcome.steps)
        columns = np.sort(np.argpartition(-violation, min(count, d) - 1)[:count])
        kept = np.append(columns, d) if design.intercept else columns
        part = objective.on(design.on_columns(columns), kept)
        start = part.in_float32.at(point.theta.take(kept, axis=1))
        outcome = minimise(part, penalty.on(part.design, columns), start, goal)
        theta = np.zeros_like(point.theta)
        theta[:, kept], steps = outcome.point.theta, steps + outcome.steps
        point = objective.at(theta)
        outside = penalty.pressure(point.gradient).max(axis=0) > penalty.l1[:d]
        outside[columns] = False
        missing = int(np.count_nonzero(outside))
        if not (outcome.is_certified or objective.is_last_resort):
            break
        if goal < tol:
            whole = _certified(objective, penalty, point, outcome, steps, tol)
            if whole.is_certified or not missing:
                return whole
            count += missing
        elif missing <= count // 20:
            goal = tol / 2
    return _certified(objective, penalty, point, outcome, steps, tol)


def _certified(
    objective: DesignObjective, penalty: ElasticNet, point: Point, part: Outcome, steps: int, tol: float
) -> Outcome:
    """The outcome on all the columns, with the dual point of the working set."""
    certificate, rest = (
        objective.certify_dual(penalty, point, part.certificate.dual),
        penalty.value(point.theta),
    )
    is_certified = point.loss + rest - certificate.bound <= tol * (point.size + rest)
    return Outcome(point, point.loss + rest, certificate, part.step, steps, is_certified)
