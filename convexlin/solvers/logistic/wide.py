"""More features than rows, or than a sparse solution will use."""

import numpy as np

from convexlin.solvers.design import make_design
from convexlin.solvers.logistic.certificate import certify
from convexlin.solvers.logistic.losses import Loss, Point
from convexlin.solvers.logistic.newton import Outcome
from convexlin.solvers.logistic.path import minimise_penalised
from convexlin.solvers.logistic.penalty import Penalty

FIRST_COLUMNS = 40
MAX_ROUNDS = 100


def minimise_on_working_sets(loss: Loss, penalty: Penalty, point: Point, tol: float) -> Outcome:
    """Under an L1 penalty: solve on the columns in use and those that pull hardest, until no other pulls."""
    design, d = loss.design, loss.design.n_features
    X = design.X if isinstance(design.X, np.ndarray) else design.X.tocsc()
    count, steps, goal = FIRST_COLUMNS, 0, 1e-3
    for _ in range(MAX_ROUNDS):
        used = point.theta[:, :d].any(axis=0)
        pull = np.where(used, np.inf, np.abs(point.gradient[:, :d]).max(axis=0) / penalty.l1[:d])
        count = min(d, max(count, 2 * int(used.sum())))
        columns = np.sort(np.argpartition(-pull, count - 1)[:count])
        kept = np.append(columns, d) if design.intercept else columns
        part = loss.on(make_design(X[:, columns], design.intercept))
        outcome = minimise_penalised(
            part, penalty.on(part.design), part.at(point.theta.take(kept, axis=1)), goal
        )
        theta = np.zeros_like(point.theta)
        theta[:, kept], steps = outcome.point.theta, steps + outcome.steps
        point = loss.at(theta)
        value = point.loss + penalty.value(theta)
        certificate = certify(
            loss, penalty, theta, point._replace(residuals=outcome.certificate.residuals), None
        )
        outside = np.abs(point.gradient[:, :d]).max(axis=0) > penalty.l1[:d]
        outside[columns] = False
        if value - certificate.bound <= tol * value or (goal < tol and not outside.any()):
            break
        if not outside.any():
            goal = tol / 2
        elif goal < tol:
            count += int(outside.sum())
        elif np.count_nonzero(outside) < count // 20:
            goal = tol / 2
    return Outcome(point, value, certificate, outcome.step, steps)


def row_space(loss: Loss, penalised: bool) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates Z of the centred rows, one column a row, and the map from Z's coefficients to X's.

    An L2 penalty keeps w in the span of the rows, and the map keeps its norm. With no penalty any solution
    will do, so the columns are standardised first, and no unit hides another.
    """
    design = loss.design
    rows = design.take(slice(None))[:, : design.n_features]
    if penalised:
        rows *= design.scale
    # Householder's QR is accurate in every unit when the largest come first.
    order = np.argsort(-design.scale, kind="stable")
    sorted_basis, coordinates = np.linalg.qr(rows[:, order].T)
    basis = np.empty_like(sorted_basis)
    basis[order] = sorted_basis
    if penalised:
        return coordinates.T, basis
    left, values, right = np.linalg.svd(coordinates)
    real = values > 64 * design.precision.max() * values[0]
    real[0] = True
    return right[real].T * values[real], basis @ left[:, real] * design.factor[:, None]
