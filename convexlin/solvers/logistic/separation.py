"""Logistic regression with no penalty, where the infimum may not be attained.

It is not attained just when some direction raises a margin and lowers none. Newton's method points at the
pairs that may be separated; once the others have a fit with probabilities clear of zero, they certainly
are not, and a direction must leave their margins alone. What remains is a small linear programme.
"""

from typing import NamedTuple

import numpy as np

from convexlin.solvers.data.design import EPSILON
from convexlin.solvers.logistic.likelihood import Likelihood
from convexlin.solvers.newton.objective import Certificate, Point
from convexlin.solvers.newton.proximal import MAX_STEPS, Outcome, minimise
from convexlin.solvers.penalties.elastic_net import ElasticNet
from convexlin.solvers.roots import resolved_directions, stacked_root

DRIFT = 0.25  # Newton's step adds about 1 to a separated margin for ever, and next to nothing to the others
INVISIBLE = 1e-10


class Separation(NamedTuple):
    direction: np.ndarray  # raises the margin of each separated pair by at least 1
    pairs: np.ndarray
    infimum: float


def minimise_unpenalised(
    loss: Likelihood, penalty: ElasticNet, start: Point, tol: float
) -> tuple[Outcome, Separation | None]:
    """Under separation, the outcome is a point far enough along the direction to be within `tol`."""
    first = _search(loss, penalty, start, tol)
    if _all_right(first.point):
        return _follow(loss, first, first.point.theta, loss.pairs, tol)
    if not _drifting(loss, first.step).any() and _well_conditioned(loss, penalty, first.point):
        return first, None

    doubtful, outcome, steps = np.zeros_like(loss.pairs), first, first.steps
    while outcome.steps < MAX_STEPS and (more := _doubtful(loss, outcome) & ~doubtful).any():
        doubtful |= more
        if (doubtful == loss.pairs).all():
            break
        rest = loss.without(doubtful)
        outcome = _search(rest, penalty, rest.at(outcome.point.theta), tol)
        steps += outcome.steps
    found = _separate(loss, doubtful, [first.step, first.point.theta, outcome.point.theta])
    if found is None:
        outcome = minimise(loss, penalty, first.point, tol, lambda point, step, settled: _all_right(point))
        outcome = outcome._replace(steps=steps + outcome.steps)
        if _all_right(outcome.point):  # through a gap too narrow for the linear programme
            return _follow(loss, outcome, outcome.point.theta, loss.pairs, tol)
        return outcome, None
    direction, pairs = found
    if (pairs != loss.pairs).any():
        rest = loss.without(pairs)
        outcome = minimise(rest, penalty, rest.at(first.point.theta), tol / 2)
    return _follow(loss, outcome._replace(steps=steps + outcome.steps), direction, pairs, tol)


def _search(loss: Likelihood, penalty: ElasticNet, start: Point, tol: float) -> Outcome:
    def diverging(point: Point, step: np.ndarray, settled: bool) -> bool:
        return _all_right(point) or (settled and bool(_drifting(loss, step).any()))

    return minimise(loss, penalty, start, tol, diverging)


def _all_right(point: Point) -> bool:
    return bool(np.abs(point.rows).max() < 0.4)


def _drifting(loss: Likelihood, step: np.ndarray) -> np.ndarray:
    drifting = np.abs(loss.margins(loss.design.dot(step))) > DRIFT
    return drifting if loss.left_out is None else drifting & ~loss.left_out


def _well_conditioned(loss: Likelihood, penalty: ElasticNet, point: Point) -> bool:
    """Whether Newton's step can be trusted in every direction that the data determine."""
    moved = max(loss.outputs - 1, 1)
    free = moved * loss.design.size
    eigenvalues = np.linalg.eigvalsh(loss.hessian(point.rows)[:free, :free])
    return bool(
        eigenvalues[min(moved * len(penalty.undetermined), free - 1)] > 10 * INVISIBLE * eigenvalues[-1]
    )


def _doubtful(loss: Likelihood, outcome: Outcome) -> np.ndarray:
    if _all_right(outcome.point):
        return loss.pairs
    mass = np.abs(outcome.point.rows) * loss.costs
    return loss.pairs & (_drifting(loss, outcome.step) | (mass < INVISIBLE * mass.max()))


def _null_space(loss: Likelihood, pairs: np.ndarray) -> tuple[np.ndarray, float]:
    """Orthonormal rows that span the directions which change no margin of these pairs, and their accuracy."""
    classes, rows = np.nonzero(pairs)
    errors = np.tile(loss.design.precision, loss.outputs)
    if not len(rows):
        return np.eye(loss.size), 0.0
    parts = loss.design.slices(len(rows), copies=loss.outputs)
    root = stacked_root(loss.pair_rows(classes[part], rows[part]) for part in parts)
    values, vectors, resolved = resolved_directions(
        root, errors * np.sqrt(len(rows)), len(rows), complete=True
    )
    condition = values[0] / values[resolved].min() if resolved.any() else 1.0
    return vectors[~resolved], 64 * (errors.max() + EPSILON * len(rows) ** 0.5) * condition


def _separate(
    loss: Likelihood, doubtful: np.ndarray, guesses: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray] | None:
    """A direction that separates every pair that can be, and those pairs; None if there are none."""
    if not doubtful.any():
        return None
    basis, accuracy = _null_space(loss, loss.pairs & ~doubtful)
    classes, rows = np.nonzero(doubtful)
    parts = loss.design.slices(len(rows), copies=loss.outputs)
    effects = np.vstack([loss.pair_rows(classes[part], rows[part]) @ basis.T for part in parts])
    sizes, lengths = np.linalg.norm(effects, axis=1), np.sqrt(loss.design.row_norms[rows])
    movable = sizes > min(accuracy, 1e-6) * lengths
    if not movable.any():
        return None
    effects, classes, rows = effects[movable] / sizes[movable, None], classes[movable], rows[movable]
    guesses = [basis @ guess.ravel() for guess in guesses]
    move = next((v for v in guesses if (effects @ v > 1e-6 * np.linalg.norm(v)).all()), None)
    if move is None:
        move = _widest_move(effects)
        gained = effects @ move > 0.5
        classes, rows = classes[gained], rows[gained]
    pairs = np.zeros_like(doubtful)
    pairs[classes, rows] = True
    # The programme is solved to a tolerance, so make the other margins' change exactly zero, and check.
    exact, accuracy = _null_space(loss, loss.pairs & ~pairs)
    direction = (exact @ (move @ basis) @ exact).reshape(loss.outputs, -1)
    gains = loss.margins(loss.design.dot(direction))[pairs]
    floor = min(accuracy, 1e-6) * np.linalg.norm(direction)
    return (direction, pairs) if len(gains) and gains.min() > floor else None


def _widest_move(effects: np.ndarray) -> np.ndarray:
    """v with effects·v ≥ 0, and ≥ 1 wherever it can be positive: max Σt, t ≤ effects·v, 0 ≤ t ≤ 1."""
    from scipy import optimize, sparse  # slow to import, and seldom needed

    # Orthonormal columns keep the programme's tolerances from swallowing a narrow gap.
    left, values, right = np.linalg.svd(effects, full_matrices=False)
    rank = np.count_nonzero(values > 1e-11 * values[0])
    count = len(effects)
    result = optimize.linprog(
        np.r_[np.zeros(rank), -np.ones(count)],
        A_ub=sparse.hstack([sparse.csr_array(-left[:, :rank] * np.sqrt(count)), sparse.eye_array(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * rank + [(0, 1)] * count,
    )
    if result.x is None:
        return np.zeros(effects.shape[1])
    return result.x[:rank] * np.sqrt(count) / values[:rank] @ right[:rank]


def _follow(
    loss: Likelihood, outcome: Outcome, direction: np.ndarray, pairs: np.ndarray, tol: float
) -> tuple[Outcome, Separation]:
    """From the fit of the other pairs, follow the direction until the separated ones cost nothing."""
    if loss.outputs > 1:
        direction = direction - direction.mean(axis=0)
    gains = loss.margins(loss.design.dot(direction))[pairs]
    direction, gains = direction / gains.min(), gains / gains.min()
    if (pairs == loss.pairs).all():
        theta, infimum = np.zeros_like(direction), 0.0
        certificate, allowed = Certificate(np.zeros(pairs.shape), 0.0), tol * min(loss.costs.min(), 1.0) / 4
    else:
        theta, infimum = outcome.point.theta, outcome.value
        certificate, allowed = outcome.certificate, tol * infimum / 4
    needed = np.log(loss.costs.sum() * loss.outputs / allowed) - loss.margins(loss.design.dot(theta))[pairs]
    point = loss.at(theta + (needed / gains).max() * direction)
    return Outcome(point, point.loss, certificate, direction, outcome.steps), Separation(
        direction, pairs, infimum
    )
