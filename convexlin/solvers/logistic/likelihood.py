"""Σ costᵢ·lossᵢ(Aθ) with its derivatives and its conjugate.

θ has one row for two classes and K rows for K. Probabilities p are held as residuals p − y, in the same
shape as the scores, which keeps the small chance of a wrong class exact however close p is to y.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from itertools import combinations
from typing import Self

import numpy as np

from convexlin.solvers.data.design import KERNEL_MAX_OUTPUTS, DenseDesign, Design
from convexlin.solvers.data.float32 import Float32Design, pays
from convexlin.solvers.logistic import kernels
from convexlin.solvers.logistic.certificate import certify
from convexlin.solvers.newton.objective import Certificate, DesignObjective, ExactStep, Point
from convexlin.solvers.newton.steps import SMALL_ENTRIES
from convexlin.solvers.penalties.elastic_net import TINY, ElasticNet
from convexlin.solvers.threads import over_rows

ROW_WORK = 15  # an exponential and a logarithm, in the units of `over_rows`
# Multiply-adds of an exact Hessian below which it costs less than the steps that it saves.
CHEAP_HESSIAN = 600_000
HEAVY = 1e3  # times the ordinary cost
UNREACHABLE = 1e100  # a score so far behind that its class has no probability


class Likelihood(DesignObjective):
    """A point's `rows` are its residuals.

    A "pair" is a row with one of its wrong classes; arrays over pairs are shaped like the scores.
    """

    is_last_resort = True
    cautions = 0.1, 0.1  # the share by which p is moved towards y

    def __init__(
        self,
        design: Design,
        codes: np.ndarray,
        costs: np.ndarray,
        outputs: int,
        left_out: np.ndarray | None = None,
    ) -> None:
        self.design, self.codes, self.costs, self.outputs = design, codes, costs, outputs
        self.left_out, self.is_float32 = left_out, isinstance(design, Float32Design)
        self.size, self.n_rows, self.width = outputs * design.size, design.n_rows, design.size
        by_rows = isinstance(design, DenseDesign) and not design.by_columns
        self._fused = by_rows and outputs <= KERNEL_MAX_OUTPUTS and left_out is None

    @cached_property
    def ordinary_cost(self) -> float:
        sample = np.sort(self.costs[:: 1 + len(self.costs) // 32])
        return float(sample[len(sample) // 4])

    @cached_property
    def has_heavy_rows(self) -> bool:
        return bool(self.costs.max() > HEAVY * self.ordinary_cost)

    @property
    def ceiling(self) -> float:  # type: ignore[override]
        """What rows of ordinary cost could add up to: a few huge costs must not hide the other rows."""
        return 10 * self.n_rows * self.ordinary_cost

    @property
    def suits_estimates(self) -> bool:  # type: ignore[override]
        """Samples and single precision both lose light rows beside heavy ones."""
        return self.design.n_rows * self.size**2 > CHEAP_HESSIAN and not self.has_heavy_rows

    def without(self, pairs: np.ndarray) -> Self:
        """The loss in the limit where the margins of these pairs are infinite."""
        return type(self)(self.design, self.codes, self.costs, self.outputs, pairs)

    def on(self, design: Design, kept: np.ndarray | None = None) -> Self:
        return type(self)(design, self.codes, self.costs, self.outputs)

    def _with_float32_data(self) -> Self | None:
        return self.on(Float32Design(self.design)) if self.left_out is None and pays(self.design) else None

    def at(self, theta: np.ndarray) -> Point:
        """Dense rows are read once, for the loss and its gradient together."""
        design, residuals = self.design, np.empty((self.outputs, self.design.n_rows))
        rows = theta, self.codes, self.costs, residuals
        if isinstance(design, Float32Design):
            parts = over_rows(
                lambda i, j: kernels.float32_sweep(design.tiles, i, j, *rows),
                len(design.tiles),
                design.work(2 * self.outputs) + ROW_WORK * residuals.size,
            )
        elif self._fused:
            parts = over_rows(
                lambda i, j: kernels.dense_sweep(design.X, i, j, design.center, design.factor, *rows),
                design.n_rows,
                2 * design.n_rows * self.size + ROW_WORK * residuals.size,
            )
        else:
            scores = design.dot(theta)
            if self.left_out is not None:
                scores = np.where(self.left_out, self._infinite_margin(), scores)
            loss = kernels.row_losses(scores, self.codes, self.costs, residuals, 0)
            return Point(self, theta, loss, loss, residuals, None)
        loss, gradient = parts[0]
        for part in parts[1:]:
            loss, gradient = loss + part[0], gradient + part[1]
        return Point(self, theta, loss, loss, residuals, self.centred(gradient))

    def gradient(self, rows: np.ndarray) -> np.ndarray:
        return self.design.tdot(rows * self.costs)

    def weights(self, rows: np.ndarray, caution: float = 0.0) -> np.ndarray:
        return kernels.curvatures(_cautious(rows, caution), self.costs)

    def hessian(self, rows: np.ndarray, samples: float | None = None, caution: float = 0.0) -> np.ndarray:
        return self._hessian(_cautious(rows, caution), samples)

    def total(self, rows: np.ndarray) -> float:
        return float(self.costs.sum())

    def falls_short(self, start: Point) -> bool:
        """Unbalanced classes have a small loss already, and there a longer step overshoots."""
        return self.outputs == 1 and start.loss > 0.5 * self.total(start.rows)

    def needs_exact_step(self, penalty: ElasticNet, is_direct: bool) -> bool:
        return not penalty.count

    def certify(self, penalty: ElasticNet, point: Point, last: ExactStep | None) -> Certificate:
        if last is None:
            return self.certify_dual(penalty, point, point.rows)
        moved = self.clip(last.base.rows + self.response(last.modelled, self.design.dot(last.step)))
        return certify(self, penalty, point.theta, moved, last.is_first)

    def certify_dual(self, penalty: ElasticNet, point: Point, dual: np.ndarray | None) -> Certificate:
        return certify(self, penalty, point.theta, point.rows if dual is None else dual, False)

    def centred(self, gradient: np.ndarray) -> np.ndarray:
        """K classes' gradients sum to zero. If those in float32 did not, θ would drift unseen by any row."""
        if self.outputs > 1 and self.is_float32:
            gradient -= gradient.mean(axis=0)
        return gradient

    @cached_property
    def _class_costs(self) -> np.ndarray:
        return np.bincount(self.codes, self.costs, max(self.outputs, 2)) + TINY

    def intercept_only(self) -> np.ndarray:
        """The best θ with w = 0."""
        theta = np.zeros((self.outputs, self.design.size))
        if self.design.intercept:
            logs = np.log(self._class_costs)
            theta[:, -1] = logs[1] - logs[0] if self.outputs == 1 else logs - logs.mean()
        return theta

    @property
    def without_features(self) -> float:
        """The loss at `intercept_only`."""
        totals = self._class_costs
        if not self.design.intercept:
            return float(totals.sum() * np.log(len(totals)))
        return float(totals @ np.log(totals.sum() / totals))

    @abstractmethod
    def _hessian(self, residuals: np.ndarray, samples: float | None) -> np.ndarray: ...

    @abstractmethod
    def response(self, residuals: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The first-order change of the residuals when the scores change by this much."""

    @abstractmethod
    def clip(self, residuals: np.ndarray) -> np.ndarray:
        """Nearby residuals whose p is a distribution."""

    @abstractmethod
    def probabilities(self, residuals: np.ndarray) -> np.ndarray:
        """p, with a row for each class."""

    @property
    @abstractmethod
    def pairs(self) -> np.ndarray:
        """Which entries of the scores stand for a pair."""

    @abstractmethod
    def margins(self, scores: np.ndarray) -> np.ndarray:
        """By how much each row's own class leads each other class."""

    @abstractmethod
    def pair_rows(self, classes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The matrix that takes θ, flattened, to the margins of these pairs."""

    @abstractmethod
    def _infinite_margin(self) -> np.ndarray | float: ...


class BinaryLikelihood(Likelihood):
    @cached_property
    def _signs(self) -> np.ndarray:
        return 2.0 * self.codes - 1.0

    def _hessian(self, residuals: np.ndarray, samples: float | None) -> np.ndarray:
        weights = kernels.curvatures(residuals, self.costs)[0]
        if not samples:
            return self.design.gram(weights)
        return self.design.sampled_gram(weights, np.einsum("i,i", weights, self.design.row_norms) / samples)

    def response(self, residuals: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return kernels.curvatures(residuals, scores[0])

    def clip(self, residuals: np.ndarray) -> np.ndarray:
        return np.maximum(np.minimum(residuals * self._signs, 0.0), -1.0) * self._signs

    def probabilities(self, residuals: np.ndarray) -> np.ndarray:
        return np.array([(1 - self.codes) - residuals[0], self.codes + residuals[0]])

    @property
    def pairs(self) -> np.ndarray:
        return np.ones((1, len(self.codes)), dtype=bool)

    def margins(self, scores: np.ndarray) -> np.ndarray:
        return scores * self._signs

    def pair_rows(self, classes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.design.take(rows) * self._signs[rows, None]

    def _infinite_margin(self) -> np.ndarray:
        return UNREACHABLE * self._signs


class SoftmaxLikelihood(Likelihood):
    @cached_property
    def _own(self) -> np.ndarray:
        """Where each row's own class is in the flattened scores."""
        return self.codes * len(self.codes) + np.arange(len(self.codes))

    def _hessian(self, residuals: np.ndarray, samples: float | None) -> np.ndarray:
        """A sum over pairs of classes of (e_j − e_k)(e_j − e_k)ᵀ ⊗ Aᵀdiag(cost·p_j·p_k)A: nothing cancels."""
        K, size, p = self.outputs, self.design.size, self.probabilities(residuals)
        if not samples and len(self.codes) * self.size <= SMALL_ENTRIES:
            rows = (p[:, None] * self._weighted_columns).reshape(self.size, -1)
            blocks = (rows @ rows.T).reshape(K, size, K, size)
        else:
            blocks = self._pair_grams(residuals, p, samples)
        diagonal = np.einsum("kakb->kab", blocks)
        diagonal[...] = 0.0
        diagonal -= blocks.sum(axis=2)
        return np.negative(blocks, out=blocks).reshape(self.size, self.size)

    @cached_property
    def _weighted_columns(self) -> np.ndarray:
        return np.multiply(self.design.take(slice(None)).T, np.sqrt(self.costs), order="C")

    def _pair_grams(self, residuals: np.ndarray, p: np.ndarray, samples: float | None) -> np.ndarray:
        K, size = self.outputs, self.design.size
        if samples:  # a rare class gets as many as a common one
            strides = np.einsum("ki,i", self.weights(residuals), self.design.row_norms) / samples
        hessian = np.zeros((K, size, K, size))
        for j, k in combinations(range(K), 2):
            weights = self.costs * p[j] * p[k]
            gram = (
                self.design.sampled_gram(weights, min(strides[j], strides[k]))
                if samples
                else self.design.gram(weights)
            )
            hessian[j, :, k] = hessian[k, :, j] = gram
        return hessian

    def response(self, residuals: np.ndarray, scores: np.ndarray) -> np.ndarray:
        p, leads = self.probabilities(residuals), scores - scores.take(self._own)
        leads -= np.einsum("ki,ki->i", p, leads)
        leads *= p
        return leads

    def hessian_product(
        self, rows: np.ndarray, weights: np.ndarray, caution: float
    ) -> Callable[[np.ndarray], np.ndarray]:
        design, residuals = self.design, _cautious(rows, caution)
        return lambda v: self.centred(design.tdot(self.response(residuals, design.dot(v) * self.costs)))

    def roots(self, rows: np.ndarray, caution: float = 0.0) -> Callable[[slice], np.ndarray]:
        return partial(self._root, _cautious(rows, caution))

    def _root(self, residuals: np.ndarray, rows: slice) -> np.ndarray:
        identity = np.eye(self.outputs)
        own, residuals = identity[self.codes[rows]], residuals[:, rows].T
        weights = np.sqrt(self.costs[rows, None] * np.maximum(own + residuals, 0.0))
        mixing = weights[:, :, None] * ((identity - own[:, None]) - residuals[:, None])
        return (mixing[..., None] * self.design.take(rows)[:, None, None]).reshape(-1, self.size)

    def clip(self, residuals: np.ndarray) -> np.ndarray:
        wrong = np.maximum(residuals, 0.0)
        wrong.put(self._own, 0.0)
        total = wrong.sum(axis=0)
        wrong.put(self._own, -total)
        return wrong / np.maximum(total, 1.0)

    def probabilities(self, residuals: np.ndarray) -> np.ndarray:
        p = residuals.copy()
        p.put(self._own, np.maximum(1.0 + residuals.take(self._own), 0.0))
        return p

    @property
    def pairs(self) -> np.ndarray:
        return np.arange(self.outputs)[:, None] != self.codes

    def margins(self, scores: np.ndarray) -> np.ndarray:
        return scores.take(self._own) - scores

    def pair_rows(self, classes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        identity = np.eye(self.outputs)
        contrasts = identity[self.codes[rows]] - identity[classes]
        return (contrasts[:, :, None] * self.design.take(rows)[:, None]).reshape(-1, self.size)

    def _infinite_margin(self) -> float:
        return -UNREACHABLE


def _cautious(residuals: np.ndarray, caution: float) -> np.ndarray:
    return (1 - caution) * residuals if caution else residuals


def make_likelihood(design: Design, codes: np.ndarray, costs: np.ndarray, n_classes: int) -> Likelihood:
    return (
        BinaryLikelihood(design, codes, costs, 1)
        if n_classes == 2
        else SoftmaxLikelihood(design, codes, costs, n_classes)
    )
