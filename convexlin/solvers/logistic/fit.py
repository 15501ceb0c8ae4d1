"""min l1·‖w‖₁ + ½·l2·‖w‖² + Σ costᵢ·(−log P(yᵢ | xᵢ)), for two or K classes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from convexlin.solvers.data.design import Design, make_design
from convexlin.solvers.logistic.likelihood import Likelihood, make_likelihood
from convexlin.solvers.logistic.path import around_heavy_rows, fit_of_a_sample, minimise_penalised
from convexlin.solvers.logistic.separation import Separation, minimise_unpenalised
from convexlin.solvers.newton.iterative import MAX_DIRECT_SIZE
from convexlin.solvers.newton.objective import Point
from convexlin.solvers.newton.proximal import Outcome
from convexlin.solvers.newton.row_space import row_space, suits_row_space
from convexlin.solvers.newton.working_sets import minimise_on_working_sets, suits_working_sets
from convexlin.solvers.penalties.elastic_net import ElasticNet
from convexlin.solvers.threads import blas_for

SAMPLED_ROWS = 80_000  # from which data with no single-precision copy starts at the fit of a sample

Guess = tuple[np.ndarray, np.ndarray | float] | None


class TooManyCoefficients(ValueError):
    """With no penalty, the Hessian must fit in memory."""


@dataclass(frozen=True, eq=False)
class LogisticSolution:
    """For two classes w has d entries and b is 0-d; for K classes w is d × K and b has K entries.

    `direction` is None unless the classes are separated and nothing is penalised. Then it is a (w, b) along
    which no margin falls and those of the `separated` rows rise, the objective tends to `infimum`, and the
    solution's own w and b are far enough along it to be within the tolerance.
    """

    w: np.ndarray
    b: np.ndarray
    value: float
    lower: float  # the value of the dual point
    converged: bool
    iterations: int
    codes: np.ndarray = field(repr=False)
    # The dual point as p − y, shaped like X·w + b: exact even where p rounds to y.
    residuals: np.ndarray = field(repr=False)
    direction: tuple[np.ndarray, np.ndarray] | None = None
    separated: np.ndarray | None = field(default=None, repr=False)  # shaped like the residuals
    infimum: float | None = None

    @property
    def gap(self) -> float:
        return max(self.value - self.lower, 0.0)

    @property
    def relative_gap(self) -> float:
        return self.gap / self.value if self.value > 0 else 0.0

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The dual point, n × K. Each row is a distribution; with an intercept, Σ cost·(p − y) = 0."""
        own = np.eye(2 if self.residuals.ndim == 1 else self.residuals.shape[1])[self.codes]
        return own + (np.outer(self.residuals, [-1.0, 1.0]) if self.residuals.ndim == 1 else self.residuals)


def solve_logistic(
    X: Any,
    codes: np.ndarray,
    n_classes: int,
    costs: np.ndarray | float = 1.0,
    *,
    l2: float = 1.0,
    l1: float = 0.0,
    intercept: bool = True,
    start: Guess = None,
    tol: float = 1e-8,
    design: Design | None = None,
) -> LogisticSolution:
    """Solve to a relative duality gap of `tol`.

    X is a finite array or sparse matrix, `codes` each row's class from 0 to n_classes − 1, and `costs` not
    negative. With an intercept, every class needs a row of positive cost. `start` is a (w, b) to begin from,
    and `design` is that of X, if the caller has made it.
    """
    codes = all_codes = np.array(codes, dtype=np.intp)
    row_costs = np.empty(len(codes))
    row_costs[:] = costs
    present = None if row_costs.all() else np.flatnonzero(row_costs)
    if present is not None:
        X = X[present] if isinstance(X, np.ndarray) else X.tocsr()[present]
        codes, row_costs = codes[present], row_costs[present]
    if intercept and not np.bincount(codes, minlength=n_classes).all():
        raise ValueError("codes: with an intercept, every class needs a row of positive cost")
    if design is None or present is not None:
        design = make_design(X, intercept)
    loss = make_likelihood(design, codes, row_costs, n_classes)
    penalty = ElasticNet(design, l1, l2, least_norm=True)
    # The line search rejects what overflows.
    with np.errstate(over="ignore", invalid="ignore"), blas_for(min(loss.size, loss.outputs * len(codes))):
        outcome, separation = _solve(loss, penalty, start, tol)

    def by_row(values: np.ndarray) -> np.ndarray:
        if present is not None:
            values, stored = np.zeros((len(values), len(all_codes)), values.dtype), values
            values[:, present] = stored
        return values[0] if n_classes == 2 else values.T

    dual, bound = outcome.certificate
    if dual is None:  # p = y is always feasible
        dual, bound = np.zeros_like(outcome.point.rows), 0.0
    return LogisticSolution(
        *_coefficients(design, outcome.point.theta),
        value=outcome.value,
        lower=min(bound, outcome.value),
        converged=outcome.value - bound <= tol * outcome.value
        or (separation is not None and separation.infimum == 0),
        iterations=outcome.steps,
        codes=all_codes,
        residuals=by_row(dual),
        direction=separation and _coefficients(design, separation.direction),
        separated=separation and by_row(separation.pairs),
        infimum=separation and separation.infimum,
    )


def _coefficients(design: Design, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    w, b = design.to_original(theta)
    return (w[0], b.reshape(())) if len(theta) == 1 else (w.T, b - b.sum() / len(b))


def _starting_point(loss: Likelihood, penalty: ElasticNet, start: Guess) -> Point:
    if start is not None:
        theta = loss.design.from_original(np.atleast_2d(np.transpose(start[0])), np.atleast_1d(start[1]))
        if loss.outputs > 1 and not penalty.has_l1:
            theta -= theta.mean(axis=0)
        if (given := loss.at(theta)).loss + penalty.value(theta) < loss.without_features:
            return given
    return loss.at(loss.intercept_only())


def _solve(
    loss: Likelihood, penalty: ElasticNet, guess: Guess, tol: float
) -> tuple[Outcome, Separation | None]:
    design = loss.design
    n, d = design.n_rows, design.n_features
    if suits_working_sets(loss, penalty):
        start = _starting_point(loss, penalty, guess)
        return minimise_on_working_sets(loss, penalty, start, tol, minimise_penalised), None
    if suits_row_space(loss, penalty):
        return _solve_in_row_space(loss, penalty, tol)
    very_tall = (
        isinstance(design.X, np.ndarray) and n >= max(SAMPLED_ROWS, 100 * d) and loss.in_float32 is loss
    )
    if very_tall and guess is None and penalty.count and loss.suits_estimates:
        guess = fit_of_a_sample(loss, penalty)
    start = _starting_point(loss.in_float32, penalty, guess)
    if penalty.count:
        return minimise_penalised(loss, penalty, start, tol), None
    if loss.size > MAX_DIRECT_SIZE:
        raise TooManyCoefficients(
            f"X: logistic regression with no penalty is limited to {MAX_DIRECT_SIZE:,} coefficients, and "
            f"this one has {loss.size:,}. Give a finite C."
        )
    return minimise_unpenalised(loss, penalty, around_heavy_rows(loss, penalty, start), tol)


def _solve_in_row_space(
    loss: Likelihood, penalty: ElasticNet, tol: float
) -> tuple[Outcome, Separation | None]:
    design = loss.design
    coordinates, lift = row_space(design, penalty.has_l2)
    small = loss.on(make_design(coordinates, design.intercept))

    if not penalty.has_l2:  # a short column carries the round-off of the longest
        spread = np.append(small.design.factor * small.design.scale.max(), 0.0)[: small.design.size]
        small.design.precision = small.design.precision + 4 * design.precision.max() * spread

    def lifted(theta: np.ndarray) -> np.ndarray:
        v, b = small.design.to_original(theta)
        w = lift(v)
        return design.from_original(w, b - w @ design.center)

    outcome, separation = _solve(small, penalty.on(small.design), None, tol / 2)
    point = loss.at(lifted(outcome.point.theta))
    outcome = outcome._replace(point=point, value=point.loss + penalty.value(point.theta))
    return outcome, separation and separation._replace(direction=lifted(separation.direction))
