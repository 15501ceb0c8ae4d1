"""Sequential minimal optimisation with second-order choice of the pair (Fan, Chen and Lin, 2005).

The variables are β = y∘α in [lower, upper] with Σβ fixed. The gradient of the dual is g = y − Kβ, and β is
optimal when no variable that can rise has a larger gradient than one that can fall.
"""

from __future__ import annotations

import numpy as np

from convexlin.solvers.compiling import kernel as compiled

_BARRED = 1e300
_INDEX = 2**20 - 1


@compiled
def _bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


@compiled
def _key(value: float, index: int) -> int:
    """An integer that sorts like `value` and ends in `index`, since max vectorises and argmax does not."""
    bits = _bits(value)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_INDEX) | index


@compiled
def smo(
    K: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    beta: np.ndarray,
    gradient: np.ndarray,
    tolerance: float,
    steps: int,
) -> float:
    """Improve `beta` and `gradient` in place. Returns the violation, at `tolerance` or after `steps`."""
    n = len(beta)
    diagonal, no_rise, no_fall = np.empty(n), np.empty(n), np.empty(n)
    for t in range(n):
        diagonal[t] = K[t, t]
        no_rise[t] = 0.0 if beta[t] < upper[t] else _BARRED
        no_fall[t] = 0.0 if beta[t] > lower[t] else _BARRED
    i = j = 0
    move = level = violation = 0.0
    for step in range(steps + 1):
        Ki, Kj = K[i], K[j]
        best = -(2**63) + 1
        for t in range(n):
            g = gradient[t] - move * (Ki[t] - Kj[t])
            gradient[t] = g
            best = max(best, _key(g - level - no_rise[t], t))
        i = best & _INDEX
        if no_rise[i] > 0:
            return 0.0
        Ki, Kii, level = K[i], diagonal[i], gradient[i]
        best = worst = 0
        for t in range(n):
            drop = level - gradient[t] - no_fall[t]
            drop = drop if drop > 0.0 else 0.0
            gain = drop * drop / _curvature(Kii, diagonal[t], Ki[t])
            best = max(best, (_bits(gain) & ~_INDEX) | t)
            worst = max(worst, _bits(drop))
        violation = float(np.int64(worst).view(np.float64))
        if violation <= tolerance or step == steps:
            break
        j = best & _INDEX
        rise, fall = upper[i] - beta[i], beta[j] - lower[j]
        move = min((level - gradient[j]) / _curvature(Kii, diagonal[j], Ki[j]), rise, fall)
        beta[i] = upper[i] if move == rise else beta[i] + move
        beta[j] = lower[j] if move == fall else beta[j] - move
        for t in (i, j):
            no_rise[t] = 0.0 if beta[t] < upper[t] else _BARRED
            no_fall[t] = 0.0 if beta[t] > lower[t] else _BARRED
        level = gradient[j] + move * (diagonal[j] - Ki[j])
    return violation


@compiled
def _curvature(Kii: float, Kjj: float, Kij: float) -> float:
    curvature, floor = Kii + Kjj - 2.0 * Kij, 1e-15 * (Kii + Kjj) + 1e-100
    return curvature if curvature > floor else floor
