"""The exact solution from a guess at the free rows, by the primal-dual active-set method.

(Hintermüller, Ito and Kunisch, 2002.) It finishes the interior point, and replaces it after a small change.
"""

from __future__ import annotations

import numpy as np

from convexlin.solvers.compiling import kernel
from convexlin.solvers.data.design import EPSILON
from convexlin.solvers.interior import cones
from convexlin.solvers.interior.problem import Array, Quality, SmallProblem, Solution
from convexlin.solvers.interior.system import NO_ROWS, Factors, NewtonSystem, solve

SWEEPS, LINEARISATIONS = 6, 6
ROUGH = 1e-3  # the share by which a `NEAR` point may miss a cone
SOLVED = 1e-12  # the relative residual that refinement must reach; it mostly reaches the last digit
PENALTY = 1e8  # times the usual weight, at which refinement alone meets the equations
PINNED = 1e40  # times that weight, for a row that fixes one variable: on the diagonal it costs no digits
VANISHING = 1e-18  # of the largest of its kind: what refinement leaves of a zero

# The lines of the work array. An equation has ROOM; it is −2 for a row that pins a variable, and else −1.
_WEIGHT, _ROOM, _RESIDUAL, _SIZE, _WANTED, _DY, _DS, _FLOOR = range(8)


def on_active_set(
    problem: SmallProblem, guess: Solution, rounds: int, system: NewtonSystem, enough: Quality = Quality.EXACT
) -> Solution | None:
    """None if the guess is not right after that many revisions."""
    if not len(problem.cones):
        return _on_polyhedron(problem, guess, rounds, system)
    for _ in range(LINEARISATIONS):
        linear = cones.Linearisation(problem, guess)
        if (
            found := _on_polyhedron(linear.problem, linear.guess, rounds, NewtonSystem(linear.problem))
        ) is None:
            return None
        if (error := linear.lift(guess := found)) == np.inf:
            return None
        if error <= (ROUGH if enough < Quality.EXACT else 0.0):
            return found._replace(quality=Quality.NEAR) if error else found
    return None


def _on_polyhedron(
    problem: SmallProblem, guess: Solution, rounds: int, system: NewtonSystem
) -> Solution | None:
    """Many equations are met by the method of multipliers while that works, as it need not factor them."""
    P, q, centre, _, b, low, high, softness, _, units, q_sizes, _ = problem
    At, reach, x, y, free = system.At, system.reach, guess.x.copy(), guess.y.copy(), guess.free.copy()
    step, work, penalty = x - centre, np.empty((8, len(y))), PENALTY
    while rounds:
        before = x.copy(), step.copy(), y.copy()
        if _weigh(
            P,
            At,
            b,
            low,
            high,
            softness,
            units,
            reach,
            system.lone,
            free,
            y,
            x,
            step,
            penalty,
            np.zeros(len(x)),
            work,
        ):
            equations = NO_ROWS
        else:  # where equations repeat, the multipliers with the most room take the correction
            equations, penalty = np.flatnonzero(work[_ROOM] >= 0), 1.0
            equations = equations[np.argsort(-work[_ROOM, equations])]
        factors = system.factorise(P, work[_WEIGHT], equations, is_interior=False)
        error = _refine(P, q, q_sizes, At, b, softness, units, free, factors, x, step, y, work)
        if penalty > 1 and not error < 16 * EPSILON:
            (x, step, y), dy = before, np.where(work[_ROOM] >= 0, y - before[2], 0.0)
            if error > 1e-9 and np.count_nonzero(work[_ROOM] != -1) > len(x) + rounds:
                return None
            if error > 1e-9 and _hold_first(low, high, dy, free, y):
                rounds -= 1
            else:
                penalty = 1.0
        elif not _revise(low, high, reach, work[_RESIDUAL], work[_SIZE], free, y):
            return Solution(x, step, y, free, Quality.EXACT) if error < SOLVED else None
        else:  # if these rows do not determine a point, their signs say nothing
            rounds = (rounds - 1) * (error < 1e-6)
    return None


def _hold_first(low: Array, high: Array, dy: Array, free: Array, y: Array) -> bool:
    """Equations that contradict each other send their multipliers along a ray. The ratio test drops one."""
    rows = dy.nonzero()[0]
    ends = np.where(dy > 0, high, low)[rows]
    ratios = (ends - y[rows]) / dy[rows]
    if not len(rows) or not ratios[first := ratios.argmin()] < 1:
        return False
    y += max(ratios[first], 0.0) * dy
    y[rows[first]], free[rows[first]] = ends[first], False
    return True


@kernel
def _weigh(
    P: Array,
    At: Array,
    b: Array,
    low: Array,
    high: Array,
    softness: Array,
    units: Array,
    reach: Array,
    lone: Array,
    free: Array,
    y: Array,
    x: Array,
    step: Array,
    penalty: float,
    taken: Array,
    work: Array,
) -> bool:
    """Each row's weight and room. Says whether the equations are many, and have the penalty."""
    weights, room = work[_WEIGHT], work[_ROOM]
    curvature = force = distance = most = 0.0
    for j in range(len(x)):
        curvature, distance = (
            curvature + P[j, j] * units[j] ** 2 / len(x),
            max(distance, abs(x[j]) / units[j]),
        )
    count = 0
    for i in range(len(y)):
        weights[i], room[i], force = 0.0, -1.0, max(force, abs(y[i]) * reach[i])
        work[_FLOOR, i] = reach[i] / 100 if high[i] - low[i] < np.inf else 0.0
        if free[i] and softness[i] > 0:
            weights[i] = 1 / softness[i]
            curvature += weights[i] * reach[i] ** 2 / len(x)
        elif free[i]:
            room[i] = max(min(y[i] - low[i], high[i] - y[i]), 0.0) * reach[i]
            count, distance = count + (lone[i] < 0), max(distance, abs(b[i]) / reach[i])
            most = max(most, room[i] if room[i] < np.inf else 0.0)
    is_penalised = penalty > 1 and 4 * count > len(x)
    if is_penalised:
        curvature = max(penalty * curvature, penalty**0.5 * force / distance if distance > 0 else 0.0)
    for i in range(len(y)):
        if room[i] >= 0:
            weights[i], j = (curvature if curvature > 0 else 1.0) / reach[i] ** 2, lone[i]
            if j >= 0 and not taken[j]:
                step[j] += -b[i] / At[j, i] - x[j]
                x[j], taken[j], room[i] = -b[i] / At[j, i], True, -2.0
                weights[i] *= PINNED
            elif is_penalised and count > len(x) and room[i] < most:  # the correction stays inside the box
                weights[i] *= max(room[i] / most, 1e-4)
    return is_penalised


@kernel
def _refine(
    P: Array,
    q: Array,
    q_sizes: Array,
    At: Array,
    b: Array,
    softness: Array,
    units: Array,
    free: Array,
    factors: Factors,
    x: Array,
    step: Array,
    y: Array,
    work: Array,
) -> float:
    """Iterative refinement. Leaves s − softness∘y with its terms' size, and gives the relative error."""
    g, terms, dx = np.empty(len(x)), np.empty(len(x)), np.empty(len(x))
    room, r, sizes, wanted, dy = work[_ROOM], work[_RESIDUAL], work[_SIZE], work[_WANTED], work[_DY]
    error = np.inf
    for sweep in range(SWEEPS + 1):
        before, error, largest, distance = error, 0.0, 0.0, 0.0
        for j in range(len(x)):
            distance = max(distance, (abs(x[j]) + abs(step[j])) / units[j])
        for i in range(len(y)):  # off its kink, a loss only adds to the gap, however small its own terms are
            r[i] = b[i] - softness[i] * y[i]
            sizes[i] = abs(b[i]) + abs(softness[i] * y[i]) + work[_FLOOR, i] * distance
        for j in range(len(x)):
            total, size, coefficient = q[j], abs(q[j]) + q_sizes[j], x[j]
            for k in range(len(x)):
                total += P[j, k] * step[k]
                size += abs(P[j, k] * step[k])
            for i in range(len(y)):
                total += At[j, i] * y[i]
                size += abs(At[j, i] * y[i])
                r[i] += At[j, i] * coefficient
                sizes[i] += abs(At[j, i] * coefficient)
            g[j], terms[j], largest = total, size, max(largest, size * units[j])
        for i in range(len(y)):
            wanted[i] = r[i] if free[i] and room[i] > -2 else 0.0
            if room[i] != -1 and not abs(r[i]) <= error * sizes[i]:
                error = abs(r[i]) / sizes[i]
        for j in range(len(x)):
            size = terms[j] + 1e-6 * largest / units[j]
            if not abs(g[j]) <= error * size:
                error = abs(g[j]) / size
        if sweep and (error < 4 * EPSILON or sweep == SWEEPS or (sweep > 2 and error > before / 4)):
            break
        solve(At, work[_WEIGHT], factors, g, wanted, dx, dy, work[_DS])
        largest = 0.0
        for j in range(len(x)):
            largest = max(largest, (abs(x[j]) + 1e4 * abs(dx[j])) / units[j])
        for j in range(len(x)):
            step[j] += dx[j]
            x[j] = x[j] + dx[j] if abs(x[j] + dx[j]) > VANISHING * largest * units[j] else 0.0
        for i in range(len(y)):
            y[i] += dy[i]
    return error


@kernel
def _revise(low: Array, high: Array, reach: Array, r: Array, sizes: Array, free: Array, y: Array) -> int:
    """Hold each multiplier that left its interval, and free each whose row has the wrong sign."""
    changes, largest = 0, 0.0
    for i in range(len(y)):
        largest = max(largest, abs(y[i]) * reach[i])
    for i in range(len(y)):
        if free[i] and not low[i] <= y[i] <= high[i]:
            y[i], free[i] = low[i] if y[i] < low[i] else high[i], False
            changes += 1
        elif free[i] and abs(y[i]) * reach[i] < VANISHING * largest and low[i] <= 0 <= high[i]:
            y[i] = 0.0
        elif not free[i]:
            beyond = high[i] - y[i] if r[i] > 0 else y[i] - low[i]
            if beyond > 0 and abs(r[i]) > (8 * EPSILON if beyond == np.inf else SOLVED) * sizes[i]:
                free[i] = True
                changes += 1
    return changes
