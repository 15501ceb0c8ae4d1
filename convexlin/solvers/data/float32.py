"""A design in single precision, for the passes over the data that only need to get near the optimum.

Its products take a third of the time and are good to about seven digits. Nothing is certified on them.
"""

import numpy as np

from convexlin.solvers.data import tiles
from convexlin.solvers.data.design import DenseDesign, Design
from convexlin.solvers.threads import over_rows, total

MIN_ROWS, MIN_ENTRIES = tiles.TILE_ROWS, 30_000  # below these, the copy costs more than it saves
# The copy is half the size of X. Large data gets one only if it is so wide that vectors of rows add little.
MAX_ENTRIES, WIDE = 1 << 24, 200


class Float32Design(DenseDesign):
    """Products, `diagonal` and `row_norms` are in float32; Gram matrices and rows stay in float64."""

    def __init__(self, exact: Design) -> None:
        vars(self).update(vars(exact))
        self.tiles, norms = tiles.empty_tiles(*exact.X.shape), np.full(self.n_rows, float(self.intercept))
        over_rows(
            lambda i, j: tiles.fill_tiles(self.X, i, j, self.center, self.factor, self.tiles, norms),
            len(self.tiles),
            2 * self.X.size,
        )
        self.row_norms = exact.row_norms = norms  # they only steer samples and bands

    def work(self, outputs: int) -> float:
        """The cost of one product, in the units of `over_rows`."""
        return self.n_rows * (self.size + 5) * outputs / 3

    def _dot(self, theta: np.ndarray) -> np.ndarray:
        out, theta = np.empty((len(theta), self.n_rows)), np.ascontiguousarray(theta)
        over_rows(
            lambda i, j: tiles.fill_scores(self.tiles, i, j, theta, out), len(self.tiles), self.work(len(out))
        )
        return out

    def _tdot(self, values: np.ndarray) -> np.ndarray:
        return self._row_sums(values, squared=False)

    def gram_product(self, weights: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return total(
            over_rows(
                lambda i, j: tiles.weighted_products(self.tiles, i, j, theta, weights[0]),
                len(self.tiles),
                self.work(2),
            )
        )

    def diagonal(self, weights: np.ndarray) -> np.ndarray:
        return self._row_sums(np.atleast_2d(weights), squared=True).reshape(*weights.shape[:-1], -1)

    def _row_sums(self, values: np.ndarray, squared: bool) -> np.ndarray:
        values = np.ascontiguousarray(values)
        return total(
            over_rows(
                lambda i, j: tiles.row_sums(self.tiles, i, j, values, squared, self.size),
                len(self.tiles),
                self.work(len(values)),
            )
        )


def pays(design: Design) -> bool:
    """Whether a solver that makes several passes gains from a `Float32Design`, and can spare the memory."""
    if type(design) is not DenseDesign or design.n_rows < MIN_ROWS or design.X.size < MIN_ENTRIES:
        return False
    return design.X.size <= MAX_ENTRIES or design.n_features >= WIDE
