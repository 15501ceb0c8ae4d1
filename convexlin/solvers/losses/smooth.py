"""Smooth row losses. A new one is a subclass of `Loss` with `rows`, and its interval of slopes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin.solvers.data.scores import Scores

Array = np.ndarray
CHUNK_ENTRIES, TINY = 1 << 18, 1e-300


class Evaluation(NamedTuple):
    value: float
    slopes: Array
    curvatures: Array


class Loss:
    """Σ priceᵢ·f(sᵢ), for a convex f whose slopes lie between `low` and `high`."""

    low: Array | float = -np.inf
    high: Array | float = np.inf
    is_quadratic = False
    is_piecewise = False  # the curvature changes in few rows at a time

    def __init__(self, prices: Array) -> None:
        self.prices = prices

    def rows(self, s: Array) -> tuple[Array, Array, Array]:
        """f, f′ and f″."""
        raise NotImplementedError

    def at(self, s: Array) -> Evaluation:
        values, slopes, curvatures = self.rows(s)
        return Evaluation(float(self.prices @ values), self.prices * slopes, self.prices * curvatures)

    def add_hessian(self, H: Array, scores: Scores, curvatures: Array, samples: float | None) -> None:
        scores.add_gram(H, curvatures, samples)

    def response(self, curvatures: Array, change: Array) -> Array:
        """The first-order change of the slopes."""
        return curvatures * change

    def admits(self, y: Array) -> bool:
        """Whether these multipliers are in the domain of the conjugate."""
        return not ((y < self.prices * self.low) | (y > self.prices * self.high)).any()


class Exponential(Loss):
    """eˢ, which with a linear term is Poisson's loss."""

    low = 0.0

    def rows(self, s: Array) -> tuple[Array, Array, Array]:
        values = np.exp(s)
        return values, values, values


class Logistic(Loss):
    """log(1 + eˢ)."""

    low, high = 0.0, 1.0

    def rows(self, s: Array) -> tuple[Array, Array, Array]:
        odds = np.exp(np.minimum(s, 700.0))
        rest = 1 / (1 + odds)
        slopes = np.minimum(odds * rest, 1.0)
        return np.maximum(np.log1p(odds), s), slopes, slopes * rest


class Power(Loss):
    """|s|ᵖ for p > 1, with s clipped to `low` and `high`, which are 0 or infinite."""

    def __init__(self, prices: Array, p: float, low: Array, high: Array) -> None:
        self.prices, self.p, self.low, self.high = prices, p, low, high

    def rows(self, s: Array) -> tuple[Array, Array, Array]:
        p, own = self.p, np.clip(s, self.low, self.high)
        if not own.any():  # the curvature there is zero or infinite, and the line search finds the scale
            return own, own, np.ones(len(s))
        rates = np.maximum(np.abs(own), 1e-12 * np.abs(own).mean()) ** (p - 2) * (own == s)
        return rates * own * own, p * rates * own, p * (p - 1) * rates


class Remainder(Loss):
    """A loss less its tangent at the `floors`, and zero below them."""

    low = 0.0

    def __init__(self, loss: Loss, floors: Array) -> None:
        self.prices, self._loss, self._floors = loss.prices, loss, floors
        self._values, self._slopes, _ = loss.rows(floors)
        self.high = loss.high - self._slopes

    def rows(self, s: Array) -> tuple[Array, Array, Array]:
        values, slopes, curvatures = self._loss.rows(above := np.maximum(s, self._floors))
        tangents = self._values + self._slopes * (above - self._floors)
        return values - tangents, slopes - self._slopes, curvatures * (s >= self._floors)


class Softmax(Loss):
    """log Σ eˢ over each `width` consecutive rows. Its curvatures are the probabilities times the prices."""

    def __init__(self, prices: Array, width: int) -> None:
        self.prices, self.width = prices, width

    def at(self, s: Array) -> Evaluation:
        shares = s.reshape(-1, self.width).T.copy()
        top = shares.max(axis=0)
        totals = np.exp(shares - top, out=shares).sum(axis=0)
        shares *= self.prices / totals
        return Evaluation(float(self.prices @ (top + np.log(totals))), shares.T.ravel(), shares)

    def add_hessian(self, H: Array, scores: Scores, curvatures: Array, samples: float | None) -> None:
        """Σ price·(Σₖ pₖaₖaₖᵀ − āāᵀ), with ā = Σₖ pₖaₖ."""
        roots = curvatures / np.sqrt(curvatures.sum(axis=0) + TINY)
        if scores.has_row_of_outputs(self.width):
            scores.add_contrasts(H, roots, samples)
            return
        scores.add_gram(H, curvatures.T.ravel())
        weights = roots.T
        step = max(CHUNK_ENTRIES // (len(H) * self.width), 64)
        for first in range(0, len(weights), step):
            own = weights[first : first + step]
            rows = scores.take(first * self.width + np.arange(own.size)).reshape(*own.shape, -1)
            means = np.matmul(own[:, None], rows)[:, 0]
            H -= means.T @ means
        H.flat[:: len(H) + 1] += 1e-13 * np.abs(H.diagonal())

    def response(self, curvatures: Array, change: Array) -> Array:
        change = change.reshape(-1, self.width).T
        means = (curvatures * change).sum(axis=0) / (curvatures.sum(axis=0) + TINY)
        return (curvatures * (change - means)).T.ravel()

    def admits(self, y: Array) -> bool:
        return bool(y.min() >= 0)
