"""Compiled products with a CSR matrix, given as its `(data, indices, indptr)`.

Indices are read as unsigned numbers, which spares every access the test for a negative one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from convexlin.solvers.compiling import inlined, kernel
from convexlin.solvers.data.registers import CACHE_LINE, prefetch
from convexlin.solvers.threads import WORK_PER_RANGE, over_rows, total

ENTRY_WORK = 5  # for one stored entry, in the units of `over_rows`
# Round-off grows steadily along a sum of repeated values, and taking the means out afterwards magnifies it.
# So rows are summed in short runs: long enough only for each sum's `_carry` to be a small part of the work.
MIN_RUN_ROWS, TERMS_PER_CARRY = 32, 16
LANES = 16

Csr = tuple[np.ndarray, np.ndarray, np.ndarray]


def csr_arrays(X: Any) -> Csr:
    return X.data, X.indices, X.indptr


def sparse_scores(X: Any, w: np.ndarray, b: np.ndarray) -> np.ndarray:
    """w_k · x_i + b_k, with a row for each k, on all cores."""
    arrays, out = csr_arrays(X), np.empty((len(w), X.shape[0]))
    over_rows(
        lambda i, j: _fill_scores(arrays, i, j, w, b, out), X.shape[0], ENTRY_WORK * len(X.data) * len(w)
    )
    return out


def column_sums(sums: Callable[..., np.ndarray], X: Any, weights: np.ndarray, *others: Any) -> np.ndarray:
    """One of the kernels of such sums, over all the rows. Each range has its own, so wide data gets few."""
    (n, d), arrays, entries = X.shape, csr_arrays(X), len(X.data)
    work = min(ENTRY_WORK * entries * weights.size / n, WORK_PER_RANGE * entries / (5 * d))
    return total(over_rows(lambda i, j: sums(arrays, i, j, weights, d, *others), n, work))


@kernel
def prefetch_row(X: Csr, i: int) -> None:
    data, indices, indptr = X
    for at in range(indptr[i], indptr[i + 1], CACHE_LINE // 8):
        prefetch(data, at)
        prefetch(indices, at)


@kernel
def row_dot(X: Csr, i: int, w: np.ndarray) -> float:
    data, indices, indptr = X
    at, last, one = np.uint64(indptr[i]), np.uint64(indptr[i + 1]), np.uint64(1)
    even = odd = 0.0
    while at + one < last:
        even += data[at] * w[np.uint64(indices[at])]
        odd += data[at + one] * w[np.uint64(indices[at + one])]
        at += one + one
    return even + odd + (data[at] * w[np.uint64(indices[at])] if at < last else 0.0)


@kernel
def add_row(X: Csr, i: int, weight: float, out: np.ndarray) -> None:
    data, indices, indptr = X
    for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
        out[np.uint64(indices[at])] += weight * data[at]


@kernel
def _fill_scores(X: Csr, start: int, stop: int, w: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(w)):
        line = w[k]
        for i in range(start, stop):
            out[k, i] = row_dot(X, i, line) + b[k]


@inlined
def _run_rows(n_sums: int, terms_per_row: float) -> int:
    return max(MIN_RUN_ROWS, int(TERMS_PER_CARRY * n_sums / terms_per_row))


@inlined
def _carry(run: np.ndarray, sums: np.ndarray) -> None:
    """Move a run's sums into `sums`. What that rounds off stays for the next run, as in Kahan's sum."""
    for j in range(len(sums)):
        moved = sums[j] + run[j]
        run[j] -= moved - sums[j]
        sums[j] = moved


@kernel
def _sum(values: np.ndarray) -> float:
    """In interleaved runs, which vectorise."""
    run, total, whole = np.zeros(LANES), np.zeros(LANES), len(values) // LANES
    for first in range(0, whole, MIN_RUN_ROWS):
        for i in range(np.uint64(first), np.uint64(min(first + MIN_RUN_ROWS, whole))):
            for lane in range(np.uint64(LANES)):
                run[lane] += values[i * np.uint64(LANES) + lane]
        _carry(run, total)
    return total.sum() + run.sum() + values[whole * LANES :].sum()


@kernel
def row_sums(X: Csr, start: int, stop: int, values: np.ndarray, d: int) -> np.ndarray:
    """Σ_i values[k, i]·(x_i, 1) over a range of rows."""
    indptr, out = X[2], np.zeros((len(values), d + 1))
    length = _run_rows(d, 1 + indptr[-1] / (len(indptr) - 1))
    for k in range(len(values)):
        line, sums = out[k], np.zeros(d if stop - start > length else 0)
        for first in range(start, stop, length):
            for i in range(np.uint64(first), np.uint64(min(first + length, stop))):
                if values[k, i] != 0:
                    add_row(X, np.int64(i), values[k, i], line)
            _carry(line, sums)
        for j in range(len(sums)):
            line[j] += sums[j]
        line[d] = _sum(values[k, start:stop])
    return out


@kernel
def weighted_products(
    X: Csr, start: int, stop: int, weights: np.ndarray, d: int, w: np.ndarray, b: float
) -> np.ndarray:
    """Σ_i weights[i]·(w·x_i + b)·(x_i, 1) over a range of rows, each of which is read once."""
    out, total = np.zeros((1, d + 1)), 0.0
    for i in range(start, stop):
        value = weights[i] * (row_dot(X, i, w) + b)
        add_row(X, i, value, out[0])
        total += value
    out[0, d] = total
    return out


@kernel
def unscale(theta: np.ndarray, center: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The w and b that give the stored rows the scores of θ."""
    w, b = np.empty((len(theta), len(factor))), np.empty(len(theta))
    for k in range(len(theta)):
        total = theta[k, len(factor)] if theta.shape[1] > len(factor) else 0.0
        for j in range(len(factor)):
            w[k, j] = own = theta[k, j] * factor[j]
            total -= own * center[j]
        b[k] = total
    return w, b


@kernel
def standardise(sums: np.ndarray, center: np.ndarray, factor: np.ndarray) -> None:
    """From sums of (x_i, 1) to those of (factor·(x_i − center), 1), in place."""
    for k in range(len(sums)):
        whole = sums[k, len(factor)]
        for j in range(len(factor)):
            sums[k, j] = (sums[k, j] - whole * center[j]) * factor[j]


@kernel
def standardise_gram(lower: np.ndarray, center: np.ndarray, factor: np.ndarray) -> None:
    """The same for a Gram matrix, which is filled from its lower triangle."""
    d = len(factor)
    for j in range(d):
        centred = lower[d, j] - center[j] * lower[d, d]
        for k in range(j + 1):
            own = lower[j, k] - center[j] * lower[d, k] - centred * center[k]
            lower[j, k] = lower[k, j] = own * factor[j] * factor[k]
        lower[j, d] = centred * factor[j]
    for j in range(d):
        lower[d, j] = lower[j, d]


@kernel
def take_columns(X: Csr, places: np.ndarray) -> Csr:
    """Column j goes to places[j], or is left out if that is negative."""
    data, indices, indptr = X
    values, columns, ends = (
        np.empty(len(data) + 1),
        np.empty(len(data) + 1, indices.dtype),
        np.zeros_like(indptr),
    )
    count = np.uint64(0)
    for i in range(len(indptr) - 1):
        for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            values[count], columns[count] = data[at], (place := places[np.uint64(indices[at])])
            count += np.uint64(place >= 0)
        ends[i + 1] = count
    return values[:count], columns[:count], ends


@kernel
def moments(X: Csr, start: int, stop: int, weights: np.ndarray, d: int) -> np.ndarray:
    """For each column, Σ weightᵢ·xᵢ and Σ weightᵢ·xᵢ² over a range of rows."""
    data, indices, indptr = X
    out = np.zeros((d, 2))
    for i in range(start, stop):
        for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            term, j = weights[i] * data[at], np.uint64(indices[at])
            out[j, 0] += term
            out[j, 1] += term * data[at]
    return out


@kernel
def row_norms(X: Csr, center: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """‖factor·(x_i − center)‖²."""
    data, indices, indptr = X
    out, empty = np.empty(len(indptr) - 1), 0.0
    for column in range(len(center)):
        empty += (center[column] * factor[column]) ** 2
    for i in range(len(out)):
        total = empty
        for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            j = np.uint64(indices[at])
            total += data[at] * factor[j] * ((data[at] - 2 * center[j]) * factor[j])
        out[i] = max(total, 0.0)
    return out


@kernel
def gram(X: Csr, rows: np.ndarray, weights: np.ndarray, d: int) -> np.ndarray:
    """The lower triangle of Σ weights[t]·a aᵀ over a = (X[rows[t]], 1), for sorted indices."""
    data, indices, indptr = X
    out = np.zeros((d + 1, d + 1))
    per_row = 1 + indptr[-1] / (len(indptr) - 1)
    length = _run_rows(out.size, per_row * (per_row + 1) / 2)
    run, sums = out.reshape(out.size), np.zeros(out.size if len(rows) > length else 0)
    for start in range(0, len(rows), length):
        for t in range(start, min(start + length, len(rows))):
            first, last = np.uint64(indptr[rows[t]]), np.uint64(indptr[rows[t] + 1])
            for s in range(first, last):
                value, column = weights[t] * data[s], np.uint64(indices[s])
                line = out[column]
                for u in range(first, s + np.uint64(1)):
                    line[np.uint64(indices[u])] += value * data[u]
                out[d, column] += value
            out[d, d] += weights[t]
        _carry(run, sums)
    for j in range(len(sums)):
        run[j] += sums[j]
    return out
