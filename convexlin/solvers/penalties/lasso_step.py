"""min ½ΔᵀHΔ + gᵀΔ + Σ l1ⱼ|θⱼ + Δⱼ| with θ + Δ between limits, for a dense H, solved exactly.

Coordinate descent finds the signs; Newton steps on their face, which drop each coefficient that reaches
zero or a limit, then finish at any correlation between the features.
"""

import numpy as np

from convexlin.solvers.compiling import kernel

SWEEPS = 3
ROUNDS = 40


@kernel
def _move(hessian: np.ndarray, j: int, change: float, step: np.ndarray, slope: np.ndarray) -> None:
    step[j] += change
    for k in range(len(slope)):
        slope[k] += change * hessian[j, k]


@kernel
def _sweep(
    hessian: np.ndarray,
    theta: np.ndarray,
    l1: np.ndarray,
    limits: np.ndarray,
    step: np.ndarray,
    slope: np.ndarray,
) -> bool:
    """One round of coordinate descent; says whether a coefficient went to another piece of the penalty."""
    changed = False
    for j in range(len(theta)):
        old, low, high = step[j], limits[0, j] - theta[j], limits[1, j] - theta[j]
        now, new = theta[j] + old, -theta[j]
        correlation = hessian[j, j] * now - slope[j]
        if abs(correlation) > l1[j]:
            new = old - (slope[j] + np.sign(correlation) * l1[j]) / hessian[j, j]
        new = low if new < low else high if new > high else new
        if new != old:
            changed |= (l1[j] > 0 and (theta[j] + new) * now <= 0) or not (
                low < old < high and low < new < high
            )
            _move(hessian, j, new - old, step, slope)
            step[j] = new
    return changed


@kernel
def _factor(hessian: np.ndarray, face: np.ndarray) -> np.ndarray:
    """Cholesky's upper triangle on the face, with pivots kept above round-off."""
    size = len(face)
    upper = np.zeros((size, size))
    for j in range(size):
        line = upper[j, j:]
        for k in range(size - j):
            line[k] = hessian[face[j], face[j + k]]
        for i in range(0, j, 2):
            above, below = upper[i, j:], upper[min(i + 1, j - 1), j:]
            first, second = above[0], below[0] if i + 1 < j else 0.0
            for k in range(size - j):
                line[k] -= first * above[k] + second * below[k]
        line[0] = max(line[0], 1e-15 * hessian[face[j], face[j]])
        scale = 1 / np.sqrt(line[0])
        for k in range(size - j):
            line[k] *= scale
    return upper


@kernel
def _solve(upper: np.ndarray, x: np.ndarray) -> None:
    for j in range(len(x)):
        x[j] /= upper[j, j]
        known, line, rest = x[j], upper[j, j + 1 :], x[j + 1 :]
        for k in range(len(rest)):
            rest[k] -= known * line[k]
    for j in range(len(x) - 1, -1, -1):
        total, line, rest = x[j], upper[j, j + 1 :], x[j + 1 :]
        for k in range(len(rest)):
            total -= line[k] * rest[k]
        x[j] = total / upper[j, j]


@kernel
def _remove(upper: np.ndarray, gone: int) -> None:
    """Make one variable's row and column the identity's, and rotate its row into those below."""
    spill = upper[gone].copy()
    for j in range(len(spill)):
        upper[gone, j] = upper[j, gone] = 1.0 if j == gone else 0.0
    for j in range(gone + 1, len(spill)):
        length = np.hypot(upper[j, j], spill[j])
        cos, sin, line, rest = upper[j, j] / length, spill[j] / length, upper[j, j:], spill[j:]
        for k in range(len(rest)):
            line[k], rest[k] = cos * line[k] + sin * rest[k], cos * rest[k] - sin * line[k]


@kernel
def _solve_face(
    hessian: np.ndarray,
    theta: np.ndarray,
    l1: np.ndarray,
    limits: np.ndarray,
    step: np.ndarray,
    slope: np.ndarray,
) -> None:
    face, size = np.empty(len(theta), np.int64), 0
    for j in range(len(theta)):
        if (l1[j] == 0 or theta[j] + step[j] != 0) and limits[0, j] - theta[j] < step[j] < limits[
            1, j
        ] - theta[j]:
            face[size] = j
            size += 1
    face, move = face[:size], np.empty(size)
    upper = _factor(hessian, face)
    for _ in range(size):
        for t in range(size):
            j = face[t]
            move[t] = -(slope[j] + np.sign(theta[j] + step[j]) * l1[j]) if j >= 0 else 0.0
        _solve(upper, move)
        length, blocking, end = 1.0, -1, 0.0
        for t in range(size):
            j = face[t]
            ahead = limits[1, j] if move[t] > 0 else limits[0, j]
            if l1[j] > 0 and (theta[j] + step[j]) * move[t] <= 0 and ahead * move[t] > 0:
                ahead = 0.0
            if j >= 0 and abs(ahead - theta[j] - step[j]) < length * abs(move[t]):
                length, blocking, end = abs((ahead - theta[j] - step[j]) / move[t]), t, ahead - theta[j]
        for t in range(size):
            if face[t] >= 0:
                _move(hessian, face[t], length * move[t], step, slope)
        if blocking < 0:
            return
        step[face[blocking]], face[blocking] = end, -1
        _remove(upper, blocking)


@kernel
def lasso_step(
    hessian: np.ndarray, gradient: np.ndarray, theta: np.ndarray, l1: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    step, slope = np.zeros(len(theta)), gradient.copy()
    for round_ in range(ROUNDS):
        changed = round_ == 0
        for _ in range(SWEEPS):
            changed |= _sweep(hessian, theta, l1, limits, step, slope)
        if not changed:
            break
        _solve_face(hessian, theta, l1, limits, step, slope)
    return step
