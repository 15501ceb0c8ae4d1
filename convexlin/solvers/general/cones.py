"""A product of cones near one of its points: how far inside it lies, and how far each entry can move."""

from __future__ import annotations

import numpy as np
from scipy import sparse, special

from convexlin.solvers.conic import Array, ConicProblem


class Cones:
    """Those of a problem with no semidefinite block, less the zero cone."""

    def __init__(self, problem: ConicProblem) -> None:
        self.linear, self.alpha = problem.nonnegative, np.array(problem.power)
        lengths = np.array([*problem.second_order, *[3] * (problem.exponential + len(self.alpha))], int)
        self.owners = np.arange(len(lengths)).repeat(lengths)  # the cone of each entry after the linear ones
        starts = self.linear + np.cumsum(lengths) - lengths
        counts = np.cumsum([len(problem.second_order), problem.exponential])
        self.heads, self.exponentials, self.powers = np.split(starts, counts)
        self.size = self.linear + len(self.owners)
        self.tails = np.setdiff1d(
            np.arange(self.linear, self.linear + sum(problem.second_order)), self.heads, True
        )
        self.positive = np.zeros(self.size, bool)
        for rows in (
            slice(self.linear),
            self.heads,
            self.exponentials + 1,
            self.exponentials + 2,
            self.powers,
            self.powers + 1,
        ):
            self.positive[rows] = True

    def onto_dual(self) -> sparse.csr_array:
        """The linear map that takes the product onto its dual cone."""
        columns, values, e, p = np.arange(self.size), np.ones(self.size), self.exponentials, self.powers
        columns[e], values[e], values[e + 1], values[p], values[p + 1] = (
            e + 1,
            -1,
            -1,
            self.alpha,
            1 - self.alpha,
        )
        places = np.append(np.arange(self.size), e + 1), np.append(columns, e)
        return sparse.csr_array((np.append(values, -np.ones(len(e))), places), shape=(self.size,) * 2)

    def from_dual(self, y: Array) -> Array:
        s, e, p = y.copy(), self.exponentials, self.powers
        s[e], s[e + 1], s[p], s[p + 1] = (
            y[e] - y[e + 1],
            -y[e],
            y[p] / self.alpha,
            y[p + 1] / (1 - self.alpha),
        )
        return s

    def depths(self, s: Array) -> Array:
        """Each curved cone is {g ≥ 0} for a concave g: t − ‖u‖, v log(w/v) − u, or u^α v^(1 − α) − |w|."""
        e, p = self.exponentials, self.powers
        means = s[p] ** self.alpha * s[p + 1] ** (1 - self.alpha)
        exponential = -special.rel_entr(s[e + 1], s[e + 2]) - s[e]
        return np.concatenate([s[self.heads] - self._norms(s), exponential, means - np.abs(s[p + 2])])

    def _norms(self, s: Array) -> Array:
        return np.sqrt(
            np.bincount(self.owners[self.tails - self.linear], s[self.tails] ** 2, len(self.heads))
        )

    def linear_model(self, s: Array, depths: Array) -> tuple[Array, Array]:
        """By entry: the gradient of g, and the room within which that errs by less than these depths."""
        gradient, room, e, p = np.zeros(self.size), np.abs(s), self.exponentials, self.powers
        of_heads, of_exponentials, of_powers = np.split(depths, np.cumsum([len(self.heads), len(e)]))
        if len(self.heads):
            owners, norms = self.owners[self.tails - self.linear], self._norms(s)
            gradient[self.heads], gradient[self.tails] = 1, -s[self.tails] / np.where(norms, norms, 1)[owners]
            room[self.tails] = np.sqrt(np.abs(of_heads * s[self.heads]))[owners]
        if len(e):
            u, v, w = s[e], s[e + 1], s[e + 2]
            ratio, share = np.where(v > 0, v / w, 1.0), np.sqrt(np.fmin(of_exponentials / v, 1))
            gradient[e], gradient[e + 1], gradient[e + 2] = -1, -np.log(ratio) - 1, ratio * (v > 0)
            room[e], room[e + 1], room[e + 2] = np.abs(u) + v + of_exponentials, v * share, w * share
        if len(p):
            u, v, alpha = s[p], s[p + 1], self.alpha
            share = np.sqrt(np.fmin(of_powers / (mean := u**alpha * v ** (1 - alpha)), 1))
            gradient[p], gradient[p + 1] = alpha * mean / u, (1 - alpha) * mean / v
            gradient[p + 2], room[p], room[p + 1], room[p + 2] = (
                -np.sign(s[p + 2]),
                u * share,
                v * share,
                mean,
            )
        return np.nan_to_num(gradient), room

    def deepened(self, s: Array, other: Array, gap: float) -> Array:
        """s, so much farther inside that its inner product with the `other` side rises by about `gap`."""
        s, e, p = s.copy(), self.exponentials, self.powers
        rows = np.concatenate([np.arange(self.linear), self.heads, p, p + 1, e])
        prices = np.abs(other[rows])
        product = gap / max(int((prices**2 > gap).sum()), 1)  # the others cost next to nothing
        moves = np.minimum(product / prices, np.sqrt(gap / max(self.size, 1)) + 1e-6 * np.abs(s[rows]))
        s[rows] += np.where(np.arange(len(rows)) < len(rows) - len(e), moves, -moves)
        return s
