"""Many affine functions of few variables, read from a data matrix with no copy of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from convexlin.inputs.arrays import as_dense
from convexlin.solvers.data.design import Design, make_design

Array = np.ndarray


@dataclass(eq=False)
class Scores:
    """Row j is factor[j]·u[index[j]] + offset[j], where u lists [X, 1] @ (gain[k]∘x[columns[k]]) for each k.

    The column of ones is there if the design has an intercept. No `index` stands for all of u, in order.
    """

    design: Design
    columns: Array
    gain: Array
    index: Array | None
    factor: Array
    offset: Array
    width: int  # of x
    _grams: dict[int | None, tuple[Array, Array]] = field(default_factory=dict)

    @staticmethod
    def of(X: Any, offset: Array) -> Scores:
        """Xx + offset."""
        columns = np.arange(X.shape[1])[None]
        return Scores(
            make_design(X, False),
            columns,
            np.ones(columns.shape),
            None,
            np.ones(len(offset)),
            offset,
            X.shape[1],
        )

    def __len__(self) -> int:
        return len(self.offset)

    @property
    def repeats(self) -> int:
        """How many rows read each entry of u."""
        return max(round(len(self) / (len(self.columns) * self.design.n_rows)), 1)

    def __call__(self, x: Array) -> Array:
        return self.dot(x) + self.offset if x.any() else self.offset.copy()

    def dot(self, x: Array) -> Array:
        return self._gathered(self.design.dot(self.standardised(x)).ravel()) * self.factor

    def standardised(self, x: Array) -> Array:
        """The coefficients of the design."""
        own = self.gain * x[self.columns]
        return self.design.from_original(own[:, : self.design.n_features], own[:, -1])

    def tdot(self, y: Array) -> Array:
        sums = self._unstandardised(self.design.tdot(self._scattered(y * self.factor)))
        return np.bincount(self.columns.ravel(), (sums * self.gain).ravel(), self.width)

    def add_gram(self, H: Array, weights: Array, samples: float | None = None) -> None:
        """H += Σ weightⱼ·aⱼaⱼᵀ, or an estimate of that from about so many rows for each k."""
        for k, own in enumerate(self._scattered(weights * self._squares)):
            H[self._places[k]] += self._gram(k, own, samples) * self.gain[k] * self.gain[k, :, None]

    def has_row_of_outputs(self, width: int) -> bool:
        """Whether each `width` consecutive rows are all the outputs of one row of X, at one factor."""
        if len(self.columns) != width or self.index is None or len(self) != width * self.design.n_rows:
            return False
        in_order = np.array_equal(self.index.reshape(-1, width).T.ravel(), np.arange(len(self)))
        return in_order and bool((self.factor.reshape(-1, width) == self.factor[::width, None]).all())

    def add_contrasts(self, H: Array, roots: Array, samples: float | None) -> None:
        """H += Σᵢ Σ over j < k of roots[j, i]·roots[k, i]·(aᵢⱼ − aᵢₖ)(aᵢⱼ − aᵢₖ)ᵀ, for such rows."""
        for j, k in combinations(range(len(roots)), 2):
            gram = self._gram(None, roots[j] * roots[k] * self._squares[:: len(roots)], samples)
            for a, b, sign in ((j, j, 1), (k, k, 1), (j, k, -1), (k, j, -1)):
                H[np.ix_(self.columns[a], self.columns[b])] += (
                    gram * (sign * self.gain[b]) * self.gain[a, :, None]
                )

    def _gram(self, k: int | None, weights: Array, samples: float | None) -> Array:
        """Of the rows of [X, 1]."""
        if samples and np.count_nonzero(weights) > 1.5 * samples:
            gram = self.design.sampled_gram(weights, weights @ self.design.row_norms / samples)
        else:
            gram = self._exact_gram(k, weights)
        return self._unstandardised(self._unstandardised(gram).T)

    def take(self, rows: Array) -> Array:
        """These rows' coefficients, as a dense matrix."""
        design, out = self.design, np.zeros((len(rows), self.width))
        outputs, at = np.divmod(rows if self.index is None else self.index[rows], design.n_rows)
        data = np.ones((len(rows), design.size))
        data[:, : design.n_features] = as_dense(design.X[at])
        data *= self.factor[rows, None]
        if len(self.columns) == 1:
            out[:, self.columns[0]] = data * self.gain
        else:
            np.put_along_axis(out, self.columns[outputs], data * self.gain[outputs], axis=1)
        return out

    @cached_property
    def reach(self) -> Array:
        """How far each row moves when the standardised coefficients move by one."""
        norms = np.tile(np.sqrt(self.design.row_norms + 1e-3), len(self.columns))
        return self._gathered(norms) * np.abs(self.factor) + 1e-300

    @cached_property
    def column_squares(self) -> Array:
        """The mean square of each variable's coefficients."""
        design = self.design
        squares = np.append(design.scale**2 + design.center**2, 1.0)[: design.size]
        return (
            np.bincount(self.columns.ravel(), (squares * self.gain**2).ravel(), self.width)
            * self._squares.mean()
        )

    @cached_property
    def _squares(self) -> Array:
        return self.factor**2

    @cached_property
    def _places(self) -> list[tuple]:
        """Where each Gram matrix goes; as slices if it can, which are far quicker."""
        runs = [slice(own[0], own[-1] + 1) if (np.diff(own) == 1).all() else None for own in self.columns]
        return [(run, run) if run else np.ix_(own, own) for run, own in zip(runs, self.columns, strict=True)]

    def _exact_gram(self, k: int | None, weights: Array) -> Array:
        """From the last one, if few weights have changed."""
        before, gram = self._grams.get(k, (None, np.zeros(0)))
        if before is not None and 2 * np.count_nonzero(change := weights - before) < np.count_nonzero(
            weights
        ):
            for sign in (1.0, -1.0):
                if len(rows := np.flatnonzero(sign * change > 0)):
                    gram = gram + sign * self.design.gram(sign * change[rows], rows)
        else:
            rows = np.flatnonzero(weights > 0)
            gram = self.design.gram(weights[rows], rows)
        self._grams[k] = weights, gram
        return gram

    def _gathered(self, values: Array) -> Array:
        return values if self.index is None else values[self.index]

    def _scattered(self, values: Array) -> Array:
        shape = len(self.columns), self.design.n_rows
        return (
            values if self.index is None else np.bincount(self.index, values, shape[0] * shape[1])
        ).reshape(shape)

    def _unstandardised(self, sums: Array) -> Array:
        """From sums over the design's rows to those over the rows of [X, 1]."""
        scale, center = self._moments
        return sums * scale + sums[:, -1:] * center if self.design.intercept else sums * scale

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        design = self.design
        return np.append(design.scale, 1.0)[: design.size], np.append(design.center, 0.0)


class StandardScores(Scores):
    """factor∘Aθ + offset, where x is the design's own θ."""

    @staticmethod
    def on(design: Design, factor: Array, offset: Array) -> StandardScores:
        columns = np.arange(design.size)[None]
        return StandardScores(design, columns, np.ones(columns.shape), None, factor, offset, design.size)

    def standardised(self, x: Array) -> Array:
        return x[None]

    def tdot(self, y: Array) -> Array:
        return self.design.tdot(y * self.factor)

    @property
    def column_squares(self) -> Array:  # type: ignore[override]
        return np.full(self.width, self._squares.mean())

    def _unstandardised(self, sums: Array) -> Array:
        return sums
