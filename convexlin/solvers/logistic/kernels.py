"""Compiled loops for the logistic losses.

exp and log1p are spelt out as polynomials because calls to the C library would keep the loops from
vectorising, and would then cost as much as the pass over the data.
"""

import math

import numpy as np

from convexlin.solvers.compiling import inlined, kernel, ordered
from convexlin.solvers.data.row_kernels import CHUNK_ROWS, add_row_sums, fill_scores
from convexlin.solvers.data.tiles import TILE_ROWS, add_tile_sums, tile_scores

LN2_HIGH, LN2_LOW = 0.693145751953125, 1.42860682030941723212e-6
EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))


@inlined
def _power_of_two(k: int) -> float:
    return np.int64((k + 1023) << 52).view(np.float64)  # type: ignore[return-value]


@inlined
def exp_negative(x: float) -> float:
    """eˣ for x ≤ 0, flushed to zero below 1e-130 so that products of two stay normal numbers."""
    reduced = max(x, -300.0)
    k = np.rint(reduced * (1 / math.log(2)))
    reduced = (reduced - k * LN2_HIGH) - k * LN2_LOW
    total = 0.0
    for t in range(len(EXP_SERIES)):
        total = total * reduced + EXP_SERIES[t]
    return total * _power_of_two(np.int32(k)) if x > -300.0 else 0.0


@inlined
def log1p_positive(x: float) -> float:
    k = (np.float64((1.0 + x) * math.sqrt(2)).view(np.int64) >> 52) - 1023
    power = _power_of_two(k)
    ratio = (x - (power - 1.0)) / (x + (power + 1.0))
    total = 0.0
    for t in range(len(ATANH_SERIES)):
        total = total * (ratio * ratio) + ATANH_SERIES[t]
    return np.int32(k) * math.log(2) + total * ratio


@ordered
def _binary_rows(
    scores: np.ndarray, codes: np.ndarray, costs: np.ndarray, residuals: np.ndarray, losses: np.ndarray
) -> None:
    for i in range(len(codes)):
        sign = 1.0 if codes[i] else -1.0
        margin = sign * scores[i]
        odds = exp_negative(-abs(margin))
        residual = -sign * (odds if margin > 0 else 1.0) / (1.0 + odds)
        losses[i] = costs[i] * (log1p_positive(odds) - (0.0 if margin > 0 else margin))
        residuals[i], scores[i] = residual, costs[i] * residual


@ordered
def _softmax_rows(
    scores: np.ndarray,
    codes: np.ndarray,
    costs: np.ndarray,
    residuals: np.ndarray,
    at: int,
    losses: np.ndarray,
) -> None:
    n = len(codes)
    work = np.zeros((4, n))
    top, own, rivals, share = work[0], work[1], work[2], work[3]
    for k in range(len(scores)):
        z = scores[k]
        for i in range(n):
            top[i] = z[i] if k == 0 or z[i] > top[i] else top[i]
            own[i] += z[i] if codes[i] == k else 0.0
    for k in range(len(scores)):
        z = scores[k]
        for i in range(n):
            odds = exp_negative(z[i] - top[i])
            rivals[i] += 0.0 if codes[i] == k else odds
            z[i] = odds
    for i in range(n):
        odds = exp_negative(own[i] - top[i])
        losses[i] = costs[i] * ((top[i] - own[i]) + log1p_positive(rivals[i] + (odds - 1.0)))
        share[i] = 1.0 / (rivals[i] + odds)
    for k in range(len(scores)):
        z, out = scores[k], residuals[k, at:]
        for i in range(n):
            residual = (-rivals[i] if codes[i] == k else z[i]) * share[i]
            out[i], z[i] = residual, costs[i] * residual


@kernel
def row_losses(
    scores: np.ndarray, codes: np.ndarray, costs: np.ndarray, residuals: np.ndarray, at: int
) -> float:
    """The summed loss. Writes p − y into `residuals` from column `at`, and cost·(p − y) over `scores`."""
    losses = np.empty(len(codes))
    if len(scores) == 1:
        _binary_rows(scores[0], codes, costs, residuals[0, at:], losses)
    else:
        _softmax_rows(scores, codes, costs, residuals, at, losses)
    total = 0.0
    for i in range(len(losses)):
        total += losses[i]
    return total


@kernel
def dense_sweep(
    X: np.ndarray,
    start: int,
    stop: int,
    center: np.ndarray,
    factor: np.ndarray,
    theta: np.ndarray,
    codes: np.ndarray,
    costs: np.ndarray,
    residuals: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Loss and gradient in one pass: each chunk of rows is used twice while it is in cache."""
    scores, gradient, total = np.empty((len(theta), CHUNK_ROWS)), np.zeros(theta.shape), 0.0
    for first in range(start, stop, CHUNK_ROWS):
        last = min(first + CHUNK_ROWS, stop)
        fill_scores(X[first:last], np.int64(0), last - first, center, factor, theta, scores)
        total += row_losses(scores, codes[first:last], costs[first:last], residuals, first)
        add_row_sums(X[first:last], np.int64(0), last - first, center, factor, scores, gradient)
    return total, gradient


@kernel
def float32_sweep(
    tiles: np.ndarray,
    start: int,
    stop: int,
    theta: np.ndarray,
    codes: np.ndarray,
    costs: np.ndarray,
    residuals: np.ndarray,
) -> tuple[float, np.ndarray]:
    """`dense_sweep` over a range of single-precision tiles."""
    scores, gradient, total = np.empty((len(theta), TILE_ROWS)), np.zeros(theta.shape), 0.0
    work = np.zeros(TILE_ROWS, np.float32)
    for t in range(start, stop):
        first, last = t * TILE_ROWS, min((t + 1) * TILE_ROWS, len(codes))
        tile_scores(tiles[t], theta, work, scores, np.int64(0))
        total += row_losses(scores, codes[first:last], costs[first:last], residuals, first)
        scores[:, last - first :] = 0.0
        add_tile_sums(tiles[t], scores, np.int64(0), np.bool_(False), work, gradient)
    return total, gradient


@kernel
def entropy(residuals: np.ndarray, costs: np.ndarray) -> float:
    """Σ cost·H(p). A residual above zero is a wrong class's p, and one below is the own class's p − 1."""
    terms, both, total = np.empty(CHUNK_ROWS), len(residuals) == 1, 0.0
    for k in range(len(residuals)):
        for first in range(0, len(costs), CHUNK_ROWS):
            part, weights = residuals[k, first : first + CHUNK_ROWS], costs[first:]
            _entropy_terms(part, both, terms)
            for i in range(len(part)):
                total += weights[i] * terms[i]
    return total


@ordered
def _entropy_terms(residuals: np.ndarray, both: bool, out: np.ndarray) -> None:
    for i in range(len(residuals)):
        x = abs(residuals[i])
        wrong = x * log1p_positive((1.0 - x) / (x + 1e-300))
        own = (1.0 - x) * log1p_positive(x / (1.0 - x + 1e-300))
        out[i] = wrong + own if both else wrong if residuals[i] > 0 else own


@kernel
def curvatures(residuals: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """factor·p(1 − p), where p(1 − p) is the diagonal of each row's Hessian in its scores."""
    out = np.empty(residuals.shape)
    for k in range(len(out)):
        for i in range(residuals.shape[1]):
            x = abs(residuals[k, i])
            out[k, i] = factors[i] * x * (1.0 - x) if x < 1.0 else 0.0
    return out


@kernel
def shift_log_odds(residuals: np.ndarray, codes: np.ndarray, shift: float) -> np.ndarray:
    """Two classes' residuals, moved to first order by a shift of all scores, and kept probabilities."""
    out = np.empty(residuals.shape)
    for i in range(len(codes)):
        sign, x = -1.0 if codes[i] else 1.0, abs(residuals[0, i])
        x += sign * shift * x * (1.0 - x)
        out[0, i] = sign * (0.0 if x < 0.0 else 1.0 if x > 1.0 else x)
    return out


@ordered
def shift_scores(residuals: np.ndarray, codes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Likewise for K classes, each with its own shift."""
    out = np.empty(residuals.shape)
    for i in range(len(codes)):
        own, mean, total = codes[i], 0.0, 0.0
        for k in range(len(shifts)):
            mean += residuals[k, i] * (shifts[k] - shifts[own])
        for k in range(len(shifts)):
            wrong = residuals[k, i] + residuals[k, i] * (shifts[k] - shifts[own] - mean)
            out[k, i] = wrong if k != own and wrong > 0 else 0.0
            total += out[k, i]
        out[own, i] = -total
        for k in range(len(shifts) if total > 1 else 0):
            out[k, i] /= total
    return out
