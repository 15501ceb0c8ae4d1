"""What Newton's method needs of a sum of row losses, as a function of the coefficients θ.

θ has a row for each output. If there are several, the losses depend only on their differences.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from convexlin.solvers.data.design import EPSILON, Design
from convexlin.solvers.penalties.elastic_net import ElasticNet

Array = np.ndarray
ROUND_OFFS = 8


class Point:
    """The losses at θ. `rows` is what the objective keeps of each row, and `size` sums the terms' sizes."""

    __slots__ = "_gradient", "is_float32", "loss", "objective", "rows", "size", "theta"

    def __init__(
        self, objective: Objective, theta: Array, loss: float, size: float, rows: Any, gradient: Array | None
    ) -> None:
        self.objective, self.theta, self.loss, self.size = objective, theta, loss, size
        self.rows, self._gradient, self.is_float32 = rows, gradient, objective.is_float32

    @property
    def gradient(self) -> Array:
        if self._gradient is None:
            self._gradient = self.objective.gradient(self.rows)
        return self._gradient


class Model(NamedTuple):
    """A Hessian of all the rows, the `rows` whose curvatures made it, and the objective's `total` there."""

    hessian: Array
    rows: Any
    total: float


class ExactStep(NamedTuple):
    """It minimised a `Model`. The slopes at `base`, moved to first order by it, balance the penalty."""

    base: Point
    step: Array
    modelled: Any  # the model's rows
    length: float
    decrement: float
    is_first: bool  # that is offered for a certificate


class Certificate(NamedTuple):
    dual: Any  # a multiplier for each row, in the objective's own form
    bound: float


class Objective(ABC):
    size: int  # of θ
    n_rows: int
    width: int  # of a row of the data
    outputs = 1
    is_float32 = False
    suits_estimates = False  # whether to start with samples and single precision
    is_quadratic = False
    reuses_hessian = False  # whether one of all the rows costs more than the steps that it would save
    is_last_resort = False  # else the search gives up sooner, for another method to try
    ceiling = math.inf  # on the size that a decrement is compared with
    cautions = 1e-6, 1.0  # the least and the most, as `hessian` takes them
    # As shares of the size: the decrement from which steps are exact, and from which one may be the last.
    exact_from, last_from = 0.0, 0.0
    rough_steps = math.inf  # after which slow progress makes them exact too

    @abstractmethod
    def at(self, theta: Array) -> Point: ...

    @abstractmethod
    def gradient(self, rows: Any) -> Array: ...

    @abstractmethod
    def hessian(self, rows: Any, samples: float | None = None, caution: float = 0.0) -> Array:
        """For θ flattened; exact, or estimated from about `samples` rows for each row of θ.

        `caution` lends curvature to the rows that have slope but next to none, and so send a step far off.
        """

    @abstractmethod
    def total(self, rows: Any) -> float:
        """A number that grows as the Hessian does when all the prices do."""

    @abstractmethod
    def certify(self, penalty: Any, point: Point, last: ExactStep | None) -> Certificate:
        """A dual point and its bound, from the `last` step or else from the slopes at the point."""

    @abstractmethod
    def _with_float32_data(self) -> Self | None: ...

    @property
    def in_float32(self) -> Self:
        """On its data in single precision, where that pays."""
        return self._float32 or self

    @cached_property
    def _float32(self) -> Self | None:
        """Never the objective itself: that cycle would keep its arrays alive after the fit."""
        return self._with_float32_data() if self.suits_estimates and not self.is_float32 else None

    def along(self, base: Point, step: Array) -> Callable[[Array, float], Point]:
        """Evaluates each θ that is some length along a step."""
        return lambda theta, length: self.at(theta)

    def resumed(self, model: Model, point: Point) -> Model | None:
        """A model of the same data at other prices, rescaled to these."""
        total = self.total(point.rows)
        return Model(total / model.total * model.hessian, model.rows, total) if model.total > 0 else None

    def needs_exact_step(self, penalty: Any, is_direct: bool) -> bool:
        """For a certificate, if the steps are by factorisation or if they are not."""
        return True

    def estimated_gap(self, penalty: Any, point: Point) -> float:
        """What `certify` would find without an exact step, at no cost."""
        return math.inf

    def falls_short(self, start: Point) -> bool:
        """Whether curvature will fade as the fit improves, so that the first steps should be longer."""
        return False


class DesignObjective(Objective):
    """One loss of the scores Aθ. Beside an `ElasticNet` it needs no Hessian, and can take a few columns."""

    design: Design

    @abstractmethod
    def weights(self, rows: Any, caution: float = 0.0) -> Array:
        """The diagonal of each row's Hessian in its scores."""

    @abstractmethod
    def on(self, design: Design, kept: Array | None = None) -> Self:
        """On other features of the same rows, which are those `kept` of θ if that is given."""

    @abstractmethod
    def certify_dual(self, penalty: ElasticNet, point: Point, dual: Any) -> Certificate:
        """A feasible dual point near that one."""

    def hessian_product(self, rows: Any, weights: Array, caution: float) -> Callable[[Array], Array]:
        return partial(self.design.gram_product, weights)

    def roots(self, rows: Any, caution: float = 0.0) -> Callable[[slice], Array]:
        """B for each range of rows, where the Hessian is ΣBᵀB."""
        weights = np.sqrt(self.weights(rows, caution)[0])
        return lambda own: self.design.take(own) * weights[own, None]

    def estimated_gap(self, penalty: ElasticNet, point: Point) -> float:
        """With the intercept in balance."""
        gradient = self.denoised(penalty, point.theta, point.gradient, point.size)[0]
        shrink, gap = penalty.gap(point.theta, gradient)
        return gap + (1 - shrink) ** 2 * point.size

    def denoised(
        self, penalty: ElasticNet, theta: Array, gradient: Array, terms: float
    ) -> tuple[Array, Array]:
        """The gradient moved towards stationarity by at most its round-off, and that round-off."""
        rounding, slope = terms * self._precision, penalty.slope(theta)
        excess = gradient + slope
        round_off = np.minimum(np.maximum(excess, -rounding), rounding)
        return (excess - round_off) - slope, round_off

    @cached_property
    def _precision(self) -> Array:
        n = self.n_rows  # round-off adds up at random, but steadily over sorted, repeated values
        return ROUND_OFFS * self.design.precision + EPSILON * (math.sqrt(n) + n / 100)
