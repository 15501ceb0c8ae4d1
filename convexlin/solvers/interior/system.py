"""Newton's equations for a `SmallProblem`, by Cholesky on the variables and the range-space method."""

from __future__ import annotations

import math
from functools import cache

import numpy as np
from scipy.linalg.lapack import dgeqrf, dpotrf

from convexlin.solvers.compiling import kernel
from convexlin.solvers.data.gram import centred_gram
from convexlin.solvers.data.row_kernels import dense_gram
from convexlin.solvers.interior.problem import Array, SmallProblem

LOST_PIVOT = 1e-14  # of its diagonal entry
DEPENDENT = 1e-8  # the share of an equation that the earlier ones must leave
SERIAL = 100  # variables, up to which threads gain nothing
FEW_VARIABLES = 24  # up to here plain loops are quicker than calling the blocked kernel and LAPACK

Factors = tuple[Array, Array, Array, Array]  # L, Q, R and the equations that were kept
NO_ROWS = np.zeros(0, np.int64)
_NO_EQUATIONS = np.zeros((0, 0)), np.zeros((0, 0)), NO_ROWS


class NewtonSystem:
    """H·dx + Aᵀdy = −g, with dy = weights∘(A·dx + r) except in `equations`, where A·dx + r = 0.

    A variable whose pivot is lost stays where it is (Wright, 1999), and an equation that follows from earlier
    ones is left out. Each cone has one more row, which its scaling writes. `reach` has the rows' norms in the
    variables' units, and `lone` the column of each row that has only one.
    """

    def __init__(self, problem: SmallProblem) -> None:
        A, self.P = problem.A, problem.P
        self.A = A = np.vstack([A, np.ones((len(problem.cones), len(self.P)))]) if len(problem.cones) else A
        self.At, self.reach, self.lone = np.empty(A.shape[::-1]), np.empty(len(A)), np.empty(len(A), np.int64)
        self._is_long = np.empty(len(A), np.bool_)
        _survey(A, problem.units, self.At, self.reach, self.lone, self._is_long)
        if len(problem.cones):
            self._is_long[problem.cone_starts[:-1]] = False
        self._long_rows = self._is_long.nonzero()[0]

    def factorise(self, H: Array, weights: Array, equations: Array, *, is_interior: bool) -> Factors:
        """H is P, or P with a larger diagonal. The kept rows of A·L⁻ᵀ are RQ.

        In the interior no weight is zero, and only those of the cones' first rows are negative.
        """
        if (size := len(H)) <= FEW_VARIABLES:
            is_whole = _factorise(H, self.At, weights, L := np.empty((size, size)))
        else:
            rows = self._long_rows if is_interior else (self._is_long & (weights > 0)).nonzero()[0]
            own = weights if len(rows) == len(weights) else weights[rows]
            gram = (dense_gram if size <= SERIAL else centred_gram)(self.A, rows, own, *_as_given(size))
            _assemble(H, gram, self.A, weights, self._is_long, normal := np.empty((size, size)))
            factor, failed = dpotrf(normal.T, clean=False)
            if not (is_whole := not failed and _keeps_pivots(normal, L := factor.T)):
                cholesky(L := normal)
        if not is_whole and self._has_ridge and weights.min() >= 0:
            L = _by_qr(self.A, weights, H.diagonal())
        if not (most := min(len(equations), size)):
            return L, *_NO_EQUATIONS
        Q, R, kept = np.empty((most, size)), np.zeros((most, most)), np.empty(most, np.int64)
        return L, Q, R, kept[: _orthogonalise(L, self.A, weights, equations, Q, R, kept)]

    @property
    def _has_ridge(self) -> bool:
        """A diagonal P that holds every variable, or all but an intercept."""
        held = np.count_nonzero(self.P.diagonal())
        return bool(np.count_nonzero(self.P) == held >= max(len(self.P) - 1, 1))


@cache
def _as_given(size: int) -> tuple[Array, Array]:
    """The centre and the factors that leave rows as they are."""
    return np.zeros(size), np.ones(size)


def _by_qr(A: Array, weights: Array, ridge: Array) -> Array:
    """Where a few rows outweigh a ridge so far that their product loses it. QR, heaviest first, does not."""
    rows = np.argsort(-weights * np.abs(A).max(axis=1) ** 2)[: np.count_nonzero(weights)]
    scaled = A[rows] * np.sqrt(weights[rows, None])
    stacked = np.vstack([scaled, np.diag(np.sqrt(np.where(scaled.any(axis=0) | (ridge > 0), ridge, 1e300)))])
    return np.ascontiguousarray(dgeqrf(stacked, lwork=64 * len(ridge))[0][: len(ridge)].T)


@kernel
def _survey(A: Array, units: Array, At: Array, reach: Array, lone: Array, is_long: Array) -> None:
    for i in range(len(A)):
        square, count, place = 0.0, 0, 0
        for j in range(len(units)):
            At[j, i] = A[i, j]
            square += (A[i, j] * units[j]) ** 2
            count += A[i, j] != 0
            place += j * (A[i, j] != 0)
        reach[i] = math.sqrt(square) if square > 0 else 1.0
        lone[i], is_long[i] = place if count == 1 else -1, 8 * count > len(units) + 8


@kernel
def _dot(a: Array, b: Array, length: int) -> float:
    total = 0.0
    for j in range(length):
        total += a[j] * b[j]
    return total


@kernel
def _add(out: Array, factor: float, a: Array, length: int) -> None:
    for j in range(length):
        out[j] += factor * a[j]


@kernel
def _factorise(H: Array, At: Array, weights: Array, L: Array) -> bool:
    for j in range(len(H)):
        for k in range(j + 1):
            total = H[j, k]
            for i in range(len(weights)):
                total += weights[i] * At[j, i] * At[k, i]
            L[j, k] = total
    return cholesky(L)


@kernel
def _assemble(H: Array, gram: Array, A: Array, weights: Array, is_long: Array, normal: Array) -> None:
    """H, the blocked kernel's sum, and the rows that it left out, in the lower triangle."""
    for j in range(len(H)):
        for k in range(len(H)):
            normal[j, k] = H[j, k] + gram[j, k]
    for i in range(len(A)):
        for j in range(len(H) if weights[i] != 0 and not is_long[i] else 0):
            if A[i, j] != 0:
                factor = weights[i] * A[i, j]
                for k in range(j + 1):
                    normal[j, k] += factor * A[i, k]


@kernel
def _keeps_pivots(normal: Array, L: Array) -> bool:
    kept = True
    for j in range(len(L)):
        kept &= L[j, j] * L[j, j] > LOST_PIVOT * normal[j, j]
    return kept


@kernel
def forward(L: Array, v: Array, length: int) -> None:
    for j in range(length):
        total = v[j]
        for k in range(j):
            total -= L[j, k] * v[k]
        v[j] = total / L[j, j]


@kernel
def backward(L: Array, v: Array, length: int) -> None:
    for j in range(length - 1, -1, -1):
        v[j] = known = v[j] / L[j, j]
        for k in range(j):
            v[k] -= known * L[j, k]


@kernel
def cholesky(H: Array) -> bool:
    """In place. Says whether every pivot was kept."""
    is_whole = True
    for j in range(len(H)):
        whole = H[j, j]
        for k in range(j + 1):
            total = H[j, k]
            for t in range(k):
                total -= H[j, t] * H[k, t]
            if k < j:
                H[j, k] = total / H[k, k]
            elif total > LOST_PIVOT * whole:
                H[j, j] = math.sqrt(total)
            else:
                H[j, j], is_whole = 1e150, False
    return is_whole


@kernel
def _orthogonalise(
    L: Array, A: Array, weights: Array, equations: Array, Q: Array, R: Array, kept: Array
) -> int:
    """Gram–Schmidt, twice over: the kept rows of A·L⁻ᵀ are RQ. Returns their number."""
    size, count = len(L), 0
    for i in equations:
        if count == len(Q):
            break
        v = Q[count]
        for j in range(size):
            v[j] = A[i, j]
        for k in range(count):
            R[count, k] = 0.0
        forward(L, v, size)
        whole = left = _dot(v, v, size)
        for _ in range(2):
            for k in range(count):
                share = _dot(v, Q[k], size)
                R[count, k] += share
                _add(v, -share, Q[k], size)
            left = _dot(v, v, size)
            if left > whole / 4:
                break
        if left > DEPENDENT**2 * whole and left * weights[i] > DEPENDENT**3:
            R[count, count], kept[count] = math.sqrt(left), i
            for j in range(size):
                v[j] /= R[count, count]
            count += 1
    return count


@kernel
def solve(
    At: Array, weights: Array, factors: Factors, g: Array, r: Array, dx: Array, dy: Array, ds: Array
) -> None:
    """Writes dx, dy and ds = A·dx."""
    L, Q, R, kept = factors
    size, count, e = len(L), len(kept), ds  # whose first entries are not needed yet
    for i in range(len(r)):
        dy[i] = weights[i] * r[i]
    for j in range(size):
        total = -g[j]
        for i in range(len(r)):
            total -= At[j, i] * dy[i]
        dx[j] = total
    forward(L, dx, size)
    for k in range(count):
        e[k] = r[kept[k]]
    forward(R, e, count)
    for k in range(count):
        total = e[k]
        for j in range(size):
            total += Q[k, j] * dx[j]
        for j in range(size):
            dx[j] -= total * Q[k, j]
        e[k] = total
    backward(R, e, count)
    backward(L, dx, size)
    for i in range(len(r)):
        dy[i] = 0.0
    for k in range(count):
        dy[kept[k]] = e[k]
    multiply(At, dx, ds)
    for i in range(len(r)):
        dy[i] += weights[i] * (ds[i] + r[i])


@kernel
def multiply(At: Array, x: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(len(x)):
        coefficient = x[j]
        for i in range(len(out)):
            out[i] += At[j, i] * coefficient
