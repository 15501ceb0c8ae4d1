"""Compiled products with a standardised single-precision copy of the data, held in tiles of rows.

A tile has one line for each feature, so its loops run along the rows and fill whole vectors however few the
features are. Sums across tiles are in double precision.
"""

import numpy as np

from convexlin.solvers.compiling import kernel
from convexlin.solvers.data.registers import CACHE_LINE, prefetch

TILE_ROWS = 128


def empty_tiles(n_rows: int, n_features: int) -> np.ndarray:
    shape = (-(-n_rows // TILE_ROWS), n_features, TILE_ROWS)
    store = np.empty(4 * shape[0] * shape[1] * shape[2] + CACHE_LINE, np.uint8)
    return np.ndarray(shape, np.float32, store, -store.ctypes.data % CACHE_LINE)


@kernel
def fill_tiles(
    X: np.ndarray,
    start: int,
    stop: int,
    center: np.ndarray,
    factor: np.ndarray,
    tiles: np.ndarray,
    norms: np.ndarray,
) -> None:
    """Fill a range of tiles, with zeros past the last row, and add up their rows' squared norms."""
    d = X.shape[1]
    # Columns are read from a buffer of odd width: in X, a power of two would put them in the same cache sets.
    buffer, squares = np.empty((TILE_ROWS, d | 1), np.float32), np.empty(TILE_ROWS, np.float32)
    for t in range(start, stop):
        rows, tile = X[t * TILE_ROWS :], tiles[t]
        length = min(TILE_ROWS, len(rows))
        for i in range(length):
            for j in range(d):
                buffer[i, j] = (rows[i, j] - center[j]) * factor[j]
        buffer[length:], squares[:] = 0.0, 0.0
        for j in range(d):
            for k in range(0, TILE_ROWS, CACHE_LINE // 8):  # the next tile's rows arrive meanwhile
                prefetch(rows, (d + j) * TILE_ROWS + k)
            for i in range(TILE_ROWS):
                tile[j, i] = buffer[i, j]
        for j in range(d):
            for i in range(TILE_ROWS):
                squares[i] += tile[j, i] * tile[j, i]
        for i in range(length):
            norms[t * TILE_ROWS + i] += squares[i]


@kernel
def tile_scores(tile: np.ndarray, theta: np.ndarray, work: np.ndarray, out: np.ndarray, at: int) -> None:
    """out[k, at + i] = θ_k · a_i, as far as `out` reaches; θ may end with an intercept."""
    d = len(tile)
    for k in range(len(theta)):
        for i in range(TILE_ROWS):
            work[i] = 0.0
        for j in range(0, d - 3, 4):
            w0, w1 = np.float32(theta[k, j]), np.float32(theta[k, j + 1])
            w2, w3 = np.float32(theta[k, j + 2]), np.float32(theta[k, j + 3])
            for i in range(TILE_ROWS):
                work[i] += tile[j, i] * w0 + tile[j + 1, i] * w1 + tile[j + 2, i] * w2 + tile[j + 3, i] * w3
        for j in range(d - d % 4, d):
            w0 = np.float32(theta[k, j])
            for i in range(TILE_ROWS):
                work[i] += tile[j, i] * w0
        b, line = theta[k, d] if theta.shape[1] > d else 0.0, out[k, at : at + TILE_ROWS]
        for i in range(len(line)):
            line[i] = work[i] + b


@kernel
def add_tile_sums(
    tile: np.ndarray, values: np.ndarray, at: int, squared: bool, work: np.ndarray, out: np.ndarray
) -> None:
    """out[k] += Σ_i values[k, at + i]·a_i, or a_i². Stale `work` past the last value meets only zeros."""
    d = len(tile)
    for k in range(len(values)):
        line, total = values[k, at : at + TILE_ROWS], 0.0
        for i in range(len(line)):
            work[i] = line[i]
            total += line[i]
        if out.shape[1] > d:
            out[k, d] += total
        for j in range(d):
            part = np.float32(0.0)
            for i in range(TILE_ROWS):
                part += tile[j, i] * work[i] * (tile[j, i] if squared else np.float32(1.0))
            out[k, j] += part


@kernel
def fill_scores(tiles: np.ndarray, start: int, stop: int, theta: np.ndarray, out: np.ndarray) -> None:
    work = np.zeros(TILE_ROWS, np.float32)
    for t in range(start, stop):
        tile_scores(tiles[t], theta, work, out, t * TILE_ROWS)


@kernel
def weighted_products(
    tiles: np.ndarray, start: int, stop: int, theta: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Σ_i weights[i]·(θ·a_i)·a_i. Each tile is used twice while it is in cache."""
    work, scores, out = np.zeros(TILE_ROWS, np.float32), np.empty((1, TILE_ROWS)), np.zeros(theta.shape)
    for t in range(start, stop):
        tile_scores(tiles[t], theta, work, scores, np.int64(0))
        for i in range(TILE_ROWS):
            scores[0, i] *= weights[t * TILE_ROWS + i] if t * TILE_ROWS + i < len(weights) else 0.0
        add_tile_sums(tiles[t], scores, np.int64(0), np.bool_(False), work, out)
    return out


@kernel
def row_sums(
    tiles: np.ndarray, start: int, stop: int, values: np.ndarray, squared: bool, size: int
) -> np.ndarray:
    work, out = np.zeros(TILE_ROWS, np.float32), np.zeros((len(values), size))
    for t in range(start, stop):
        add_tile_sums(tiles[t], values, t * TILE_ROWS, squared, work, out)
    return out
