"""Second-order cones: Nesterov–Todd scaling for the interior point, and tangents for the active-set method.

The formulas are those of Vandenberghe, "The CVXOPT linear and quadratic cone program solvers" (2010). A cone
has the slack u = −s and the multiplier y, and its scaling W, with Wy = W⁻¹u, is held as η and a vector w.
W⁻² is a diagonal matrix plus one of rank one, so each cone adds one row to Newton's equations, at the end.
"""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from convexlin.solvers.compiling import kernel
from convexlin.solvers.interior.problem import Array, SmallProblem, Solution

PRIMAL_MARGIN = 4e-12  # the share of its terms by which a point stays inside a cone, as the checker wants
DEPTH = 1e-12  # of u₀y₀: the least product that a cone aims at, since nearer its boundary no digits are left

# The lines of the cones' part of an iterate. η and the floor on μ stand at each cone's first row.
_U, _W, _DU, _TARGET, _ETA, _FLOOR, _LAST_U, _LAST_Y, _POINT, _LEFT, _RIGHT = range(11)

Cones = tuple[Array, Array]  # where each starts, and those lines


def start(problem: SmallProblem, s: Array, y: Array, distances: Array, mu: float) -> Cones:
    """On the central path. Writes y."""
    starts, lines = problem.cone_starts, np.zeros((11, len(s)))
    for first, last in pairwise(starts):
        u, distance = -s[first:last], distances[first:last].max()
        tail = math.sqrt(u[1:] @ u[1:])
        least = max(u[0] - tail, 0.0) + distance / (1 + 2 * y[first] * distance / mu)
        u[0] = tail + least
        lines[_U, first:last], y[first:last] = u, -mu * u / (least * (least + 2 * tail))
        y[first] *= -1
    return starts, lines


def assign_roles(cones: Cones, y: Array, free: Array) -> None:
    """Of an eigenvalue of u and its partner in y, the one that fell faster tends to zero."""
    starts, lines = cones
    points = np.array([lines[_U], y, lines[_LAST_U], lines[_LAST_Y]])
    heads, points[:, starts[:-1]] = points[:, starts[:-1]], 0.0
    tails = np.sqrt(np.add.reduceat(points**2, starts[:-1], axis=1))
    least, most = heads - tails, heads + tails
    (u_least, y_least), (u_most, y_most) = least[:2] / least[2:], most[:2] / most[2:]
    free[starts[0] :] = np.repeat(u_most < y_least, np.diff(starts))
    free[starts[:-1]] |= (u_least < y_most) | (least[0] < 100 * DEPTH * most[0])


class Linearisation:
    """A step of sequential quadratic programming: a cone becomes its tangent, and squares for its curvature.

    At its apex a cone is a set of equations.
    """

    def __init__(self, problem: SmallProblem, guess: Solution) -> None:
        A, b, y, free = problem.A.copy(), problem.b.copy(), guess.y.copy(), guess.free.copy()
        self._starts, self._original, self._normals = problem.cone_starts, problem, np.zeros(len(b))
        pieces, self._margins = np.empty((3, len(b))), problem.margins + np.zeros(len(problem.cones))
        pieces[:, : len(problem.low)] = problem.low, problem.high, problem.softness
        _linearise(self._starts, guess.x, A, b, pieces, y, free, self._normals, self._margins)
        low, high, softness = pieces
        self.problem = problem._replace(
            A=A, b=b, low=low, high=high, softness=softness, cones=problem.cones[:0]
        )
        self.guess = guess._replace(y=y, free=free)

    def lift(self, found: Solution) -> float:
        """Makes the cones' multipliers in place. Gives the share by which the point misses a cone.

        That is 0 once both sides are inside up to the margins, and infinite if an apex is wrong.
        """
        s = self._original.A @ found.x + self._original.b
        return _lift(self._starts, self.problem.low, self._normals, s, found.y, found.free, self._margins)


@kernel
def _tail_dot(a: Array, b: Array, first: int, last: int) -> float:
    total = 0.0
    for i in range(first + 1, last):
        total += a[i] * b[i]
    return total


@kernel
def _hyperbolic_norm(v: Array, first: int, last: int) -> float:
    tail = math.sqrt(_tail_dot(v, v, first, last))
    return math.sqrt((v[first] - tail) * (v[first] + tail))


@kernel
def scale(cones: Cones, y: Array, A: Array, At: Array, weights: Array) -> None:
    starts, lines = cones
    u, w = lines[_U], lines[_W]
    for k in range(len(starts) - 1):
        first, last, extra = starts[k], starts[k + 1], starts[-1] + k
        of_u, of_y = _hyperbolic_norm(u, first, last), _hyperbolic_norm(y, first, last)
        gamma = math.sqrt(2 + 2 * (u[first] * y[first] + _tail_dot(u, y, first, last)) / (of_u * of_y))
        lines[_ETA, first], lines[_FLOOR, first] = math.sqrt(of_u / of_y), DEPTH * u[first] * y[first]
        weights[extra] = 2 * of_y / of_u
        for j in range(A.shape[1]):
            A[extra, j] = 0.0
        for i in range(first, last):
            sign = 1.0 if i == first else -1.0
            w[i], weights[i] = (u[i] / of_u + sign * y[i] / of_y) / gamma, -sign * of_y / of_u
            lines[_TARGET, i] = 0.0
            for j in range(A.shape[1]):
                A[extra, j] += sign * w[i] * A[i, j]
        for j in range(A.shape[1]):
            At[j, extra] = A[extra, j]


@kernel
def residuals(cones: Cones, s: Array, r: Array) -> None:
    starts, lines = cones
    for k in range(len(starts) - 1):
        first, last = starts[k], starts[k + 1]
        for i in range(first, last):
            r[i] = s[i] + lines[_TARGET, i]
        r[starts[-1] + k] = lines[_W, first] * r[first] - _tail_dot(lines[_W], r, first, last)


@kernel
def _steepest(v: Array, dv: Array, first: int, last: int) -> float:
    """The least eigenvalue of dv, in the frame in which v is the identity."""
    size = _hyperbolic_norm(v, first, last)
    head = (v[first] * dv[first] - _tail_dot(v, dv, first, last)) / size
    factor, square = (head + dv[first]) / (v[first] + size), 0.0
    for i in range(first + 1, last):
        square += (dv[i] - factor * v[i]) ** 2
    return (head - math.sqrt(square)) / size


@kernel
def direction(cones: Cones, y: Array, s: Array, ds: Array, dy: Array) -> float:
    """Completes dy, and writes du. Gives the steepest relative fall."""
    starts, lines = cones
    u, w, du, steepest = lines[_U], lines[_W], lines[_DU], 0.0
    for k in range(len(starts) - 1):
        first, last = starts[k], starts[k + 1]
        for i in range(first, last):
            dy[i] += (w[i] if i == first else -w[i]) * dy[starts[-1] + k]
            du[i] = -s[i] - ds[i] - u[i]
        steepest = min(steepest, _steepest(u, du, first, last), _steepest(y, dy, first, last))
    return steepest


@kernel
def gap(cones: Cones, y: Array, dy: Array, length: float) -> float:
    starts, lines = cones
    products = floors = 0.0
    for i in range(starts[0], starts[-1]):
        products += (lines[_U, i] + length * lines[_DU, i]) * (y[i] + length * dy[i])
        floors += lines[_FLOOR, i]
    return max(products - 2 * floors, DEPTH * floors)


@kernel
def move(cones: Cones, y: Array, length: float) -> None:
    """Before y moves."""
    starts, lines = cones
    for i in range(starts[0], starts[-1]):
        lines[_LAST_U, i], lines[_LAST_Y, i] = lines[_U, i], y[i]
        lines[_U, i] += length * lines[_DU, i]


@kernel
def _times_scaling(w: Array, factor: float, sign: float, v: Array, out: Array, first: int, last: int) -> None:
    """Wv for η and +1, and W⁻¹v for 1/η and −1."""
    inner = _tail_dot(w, v, first, last)
    share = sign * v[first] + inner / (1 + w[first])
    out[first] = factor * (w[first] * v[first] + sign * inner)
    for i in range(first + 1, last):
        out[i] = factor * (v[i] + share * w[i])


@kernel
def aim(cones: Cones, y: Array, dy: Array, mu: float, trust: float) -> None:
    """target = W·(λ⁻¹ ∘ (μe − trust·(W⁻¹du) ∘ (W·dy))), with λ = Wy and ∘ the Jordan product."""
    starts, lines = cones
    w, point, a, b = lines[_W], lines[_POINT], lines[_LEFT], lines[_RIGHT]
    for k in range(len(starts) - 1):
        first, last, eta = starts[k], starts[k + 1], lines[_ETA, starts[k]]
        _times_scaling(w, eta, 1.0, y, point, first, last)
        _times_scaling(w, 1 / eta, -1.0, lines[_DU], a, first, last)
        _times_scaling(w, eta, 1.0, dy, b, first, last)
        head = max(mu, lines[_FLOOR, first]) - trust * (a[first] * b[first] + _tail_dot(a, b, first, last))
        for i in range(first + 1, last):
            a[i] = -trust * (a[first] * b[i] + b[first] * a[i])
        a[first] = point[first] * head - _tail_dot(point, a, first, last)
        a[first] /= _hyperbolic_norm(point, first, last) ** 2
        for i in range(first + 1, last):
            a[i] = (a[i] - a[first] * point[i]) / point[first]
        _times_scaling(w, eta, 1.0, a, lines[_TARGET], first, last)


@kernel
def _linearise(
    starts: Array,
    x: Array,
    A: Array,
    b: Array,
    pieces: Array,
    y: Array,
    free: Array,
    normals: Array,
    margins: Array,
) -> None:
    along = np.empty(len(x))
    for k in range(len(starts) - 1):
        first, last, margin = starts[k], starts[k + 1], margins[k]
        for i in range(first, last):
            pieces[0, i], pieces[1, i], pieces[2, i] = -np.inf, np.inf, 0.0
        if free[last - 1]:
            continue
        size = 0.0
        for i in range(first, last):
            normals[i], own = b[i], abs(b[i])
            for j in range(len(x)):
                normals[i] += A[i, j] * x[j]
                own += abs(A[i, j] * x[j])
            size += own if i == first else own / math.sqrt(last - first - 1)
        length = math.sqrt(_tail_dot(normals, normals, first, last))
        offset, weight = 0.0, y[first] if free[first] else 0.0
        for j in range(len(x)):
            along[j] = 0.0
        for i in range(first + 1, last):
            normals[i] = normals[i] / length if length > 0 else 0.0
            offset += normals[i] * b[i]
            for j in range(len(x)):
                along[j] += normals[i] * A[i, j]
        for i in range(first + 1, last):
            b[i] -= normals[i] * offset
            for j in range(len(x)):
                A[i, j] -= normals[i] * along[j]
            y[i], free[i] = 0.0, weight * length > 0
            if free[i]:
                pieces[2, i] = length / weight
            else:
                pieces[0, i] = pieces[1, i] = 0.0
        for j in range(len(x)):
            A[first, j] += (1 - margin) * along[j]
        b[first] += offset + margin * (length - offset) + PRIMAL_MARGIN * size
        pieces[0, first], y[first], normals[first] = 0.0, weight, PRIMAL_MARGIN * size


@kernel
def _lift(
    starts: Array, low: Array, normals: Array, s: Array, y: Array, free: Array, margins: Array
) -> float:
    error = 0.0
    for k in range(len(starts) - 1):
        first, last, margin = starts[k], starts[k + 1], margins[k]
        if low[first] < 0:
            if not math.sqrt(_tail_dot(y, y, first, last)) <= (1 - margin / 2) * y[first]:
                return np.inf
            continue
        along = _tail_dot(y, normals, first, last)
        for i in range(first + 1, last):
            y[i], free[i] = y[i] + ((1 - margin) * y[first] - along) * normals[i], False
        excess = s[first] + math.sqrt(_tail_dot(s, s, first, last)) + normals[first]
        inside = math.sqrt(_tail_dot(y, y, first, last)) <= (1 - 0.9 * margin) * y[first]
        if not (inside and (abs(excess) if free[first] else excess) <= normals[first] / 4):
            error = max(error, abs(excess) / (abs(s[first]) + abs(excess) + 1e-300), 1e-16)
    return error
