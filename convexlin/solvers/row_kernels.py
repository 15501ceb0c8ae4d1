"""Compiled products with a data matrix that is centred on the fly, so that no centred copy is needed."""

from typing import Any

import numba
import numpy as np

# Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
kernel: Any = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})

PANEL_ROWS = 256


@kernel
def add_moments(X: np.ndarray, shift: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            deviation = X[i, j] - shift[j]
            sums[j] += deviation
            squares[j] += deviation * deviation


@kernel
def fill_row_norms(X: np.ndarray, center: np.ndarray, factor: np.ndarray, out: np.ndarray) -> None:
    for i in range(X.shape[0]):
        total = 0.0
        for j in range(X.shape[1]):
            total += ((X[i, j] - center[j]) * factor[j]) ** 2
        out[i] = total


@kernel
def fill_scores(
    X: np.ndarray,
    start: int,
    stop: int,
    center: np.ndarray,
    factor: np.ndarray,
    theta: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[k, i] = θ_k · a_i for a range of rows, four at a time; θ may end with an intercept."""
    d = X.shape[1]
    weights = np.empty((theta.shape[0], d))
    for k in range(theta.shape[0]):
        for j in range(d):
            weights[k, j] = theta[k, j] * factor[j]
    for i0 in range(start, stop, 4):
        i1, i2, i3 = min(i0 + 1, stop - 1), min(i0 + 2, stop - 1), min(i0 + 3, stop - 1)
        x0, x1, x2, x3 = X[i0], X[i1], X[i2], X[i3]
        for k in range(theta.shape[0]):
            w = weights[k]
            s0 = s1 = s2 = s3 = 0.0
            for j in range(d):
                s0 += (x0[j] - center[j]) * w[j]
                s1 += (x1[j] - center[j]) * w[j]
                s2 += (x2[j] - center[j]) * w[j]
                s3 += (x3[j] - center[j]) * w[j]
            b = theta[k, d] if theta.shape[1] > d else 0.0
            out[k, i0], out[k, i1], out[k, i2], out[k, i3] = s0 + b, s1 + b, s2 + b, s3 + b


@kernel
def add_row_sums(
    X: np.ndarray,
    start: int,
    stop: int,
    center: np.ndarray,
    factor: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[k] += Σ_i values[k, i]·a_i over a range of rows, four at a time."""
    d = X.shape[1]
    sums = np.zeros((values.shape[0], d + 1))
    for i0 in range(start, stop, 4):
        i1, i2, i3 = min(i0 + 1, stop - 1), min(i0 + 2, stop - 1), min(i0 + 3, stop - 1)
        x0, x1, x2, x3 = X[i0], X[i1], X[i2], X[i3]
        for k in range(values.shape[0]):
            v0 = values[k, i0]
            v1 = values[k, i1] if i1 > i0 else 0.0
            v2 = values[k, i2] if i2 > i1 else 0.0
            v3 = values[k, i3] if i3 > i2 else 0.0
            total = sums[k]
            for j in range(d):
                c = center[j]
                total[j] += v0 * (x0[j] - c) + v1 * (x1[j] - c) + v2 * (x2[j] - c) + v3 * (x3[j] - c)
            total[d] += v0 + v1 + v2 + v3
    for k in range(values.shape[0]):
        for j in range(out.shape[1]):
            out[k, j] += sums[k, j] * (factor[j] if j < d else 1.0)


@kernel
def _add_panel_product(panel: np.ndarray, length: int, out: np.ndarray) -> None:
    """The lower triangle of panel·panelᵀ, in 4 × 4 tiles whose sums stay in registers."""
    for j in range(0, panel.shape[0], 4):
        a0, a1, a2, a3 = panel[j], panel[j + 1], panel[j + 2], panel[j + 3]
        for k in range(0, j + 1, 4):
            b0, b1, b2, b3 = panel[k], panel[k + 1], panel[k + 2], panel[k + 3]
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
            for i in range(length):
                u0, u1, u2, u3, v0, v1, v2, v3 = a0[i], a1[i], a2[i], a3[i], b0[i], b1[i], b2[i], b3[i]
                s00, s01, s02, s03 = s00 + u0 * v0, s01 + u0 * v1, s02 + u0 * v2, s03 + u0 * v3
                s10, s11, s12, s13 = s10 + u1 * v0, s11 + u1 * v1, s12 + u1 * v2, s13 + u1 * v3
                s20, s21, s22, s23 = s20 + u2 * v0, s21 + u2 * v1, s22 + u2 * v2, s23 + u2 * v3
                s30, s31, s32, s33 = s30 + u3 * v0, s31 + u3 * v1, s32 + u3 * v2, s33 + u3 * v3
            tile = (s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33)
            for t in range(16):
                out[j + t // 4, k + t % 4] += tile[t]


@kernel
def dense_gram(
    X: np.ndarray, rows: np.ndarray, weights: np.ndarray, center: np.ndarray, factor: np.ndarray
) -> np.ndarray:
    """Σ weights[t]·a aᵀ over a = (factor·(X[rows[t]] − center), 1)."""
    d = X.shape[1]
    padded = (d + 4) // 4 * 4
    # Aligned to cache lines; the spare columns keep the panel's rows from sharing cache sets.
    store = np.zeros(padded * (PANEL_ROWS + 8) + 8)
    skip = (64 - np.int64(store.ctypes.data) % 64) // 8
    panel = store[skip : skip + padded * (PANEL_ROWS + 8)].reshape(padded, PANEL_ROWS + 8)
    lower = np.zeros((padded, padded))
    for start in range(0, len(rows), PANEL_ROWS):
        length = min(PANEL_ROWS, len(rows) - start)
        # Four rows at a time keep more reads from memory in flight. Repeats past the end are never used.
        for t in range(0, length, 4):
            t0, last = start + t, start + length - 1
            t1, t2, t3 = min(t0 + 1, last), min(t0 + 2, last), min(t0 + 3, last)
            x0, x1, x2, x3 = X[rows[t0]], X[rows[t1]], X[rows[t2]], X[rows[t3]]
            r0, r1, r2, r3 = (
                np.sqrt(weights[t0]),
                np.sqrt(weights[t1]),
                np.sqrt(weights[t2]),
                np.sqrt(weights[t3]),
            )
            for j in range(d):
                c, line = center[j], panel[j, t:]
                line[0], line[1], line[2], line[3] = (
                    (x0[j] - c) * r0,
                    (x1[j] - c) * r1,
                    (x2[j] - c) * r2,
                    (x3[j] - c) * r3,
                )
            line = panel[d, t:]
            line[0], line[1], line[2], line[3] = r0, r1, r2, r3
        _add_panel_product(panel, length, lower)
    out = np.empty((d + 1, d + 1))
    for j in range(d + 1):
        for k in range(j + 1):
            out[j, k] = out[k, j] = (
                lower[j, k] * (factor[j] if j < d else 1.0) * (factor[k] if k < d else 1.0)
            )
    return out


@kernel
def sparse_gram(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, rows: np.ndarray, weights: np.ndarray, d: int
) -> np.ndarray:
    """The lower triangle of Σ weights[t]·a aᵀ over a = (X[rows[t]], 1), for CSR with sorted indices."""
    out = np.zeros((d + 1, d + 1))
    for t in range(len(rows)):
        first, last = np.uint64(indptr[rows[t]]), np.uint64(indptr[rows[t] + 1])
        for s in range(first, last):
            value, column = weights[t] * data[s], np.uint64(indices[s])
            line = out[column]
            for u in range(first, s + np.uint64(1)):
                line[np.uint64(indices[u])] += value * data[u]
            out[d, column] += value
        out[d, d] += weights[t]
    return out
