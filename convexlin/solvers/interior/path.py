"""Mehrotra's predictor-corrector method for a `SmallProblem`, finished exactly on its active set.

With below = y − low and above = high − y, the central path is

    q + PΔ + Aᵀy = 0,    s − softness∘y = slack − surplus,    below∘surplus = μ,    above∘slack = μ,

and a Newton step needs one factorisation of P + Aᵀ·diag(weights)·A, whose order is the number of variables.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from convexlin import deadline
from convexlin.solvers.compiling import kernel
from convexlin.solvers.interior import cones as conic
from convexlin.solvers.interior.active_set import on_active_set
from convexlin.solvers.interior.problem import Array, Guess, Quality, SmallProblem, Solution
from convexlin.solvers.interior.system import SERIAL, Factors, NewtonSystem, multiply, solve

MAX_STEPS = 150
WARM_ROUNDS, FINAL_ROUNDS = 8, 4  # of the active-set method
# Relative gaps: from which to finish if the rows' roles are clear, from which in any case, and the least.
CLEAR_FROM, FINISH_FROM, LAST_GAP = 1e-5, 1e-6, 1e-15
CLEAR_TREND = 0.2  # on the way to a solution it tends to ±1
# From a start far smaller than the solution the steps stay short. Then start again with a larger one.
BOOST, RESTARTS, PATIENCE = 1e3, 3, 5
DIVERGED = 1e9  # times the distance that was expected
PROXIMAL = 1e-12  # of the first step's curvature: it sends x along a ray, where there is one

# The state has one line of each for the lower ends of the intervals, and one for the upper. Loops take
# their count of two from its shape, as unrolling them takes long to compile.
_FINITE, _ROOM, _SLACK, _TARGET, _CHANGE, _TREND = range(6)


def solve_small(
    problem: SmallProblem, guess: Guess, observe: Callable[[Array, Array, Array, Array], None] | None = None
) -> Solution:
    """`observe` is given Aᵀ, x, y and s after each step."""
    system = NewtonSystem(problem)
    if guess.is_close:
        last = Solution(problem.centre, problem.centre, guess.y, guess.free, Quality.NEAR)
        if found := on_active_set(problem, last, WARM_ROUNDS, system, guess.enough):
            return found
    path, best, boost = _Path(problem, system, guess, 1.0), None, 1.0
    for count in range(1, MAX_STEPS + 1):
        if count % 4 == 0 or len(problem.q) > SERIAL:
            deadline.check()
        if not path.step():
            break
        if observe:
            observe(system.At, path.x, path.y, path.s)
        if count > PATIENCE and path.is_stalled and boost < BOOST**RESTARTS:
            path = _Path(problem, system, guess, boost := boost * BOOST)
        elif path.gap <= CLEAR_FROM * path.first_gap and (gap := path.relative_gap(1e-9)) < (
            FINISH_FROM if path.unclear else CLEAR_FROM
        ):
            if found := on_active_set(problem, path.rounded(), FINAL_ROUNDS, system):
                return found._replace(iterations=count)
            if gap >= FINISH_FROM:
                continue
            if not path.meets_constraints:  # huge multipliers can hide that they are infeasible
                best = None
                break
            gap = path.relative_gap(1e-25)
            best = path.iterate(Quality.NEAR) if best is None or gap > 1e-12 else best
            # While most rows are unclear, they lie far below a few large terms.
            if gap < (LAST_GAP**2 if 2 * path.unclear > len(problem.b) else LAST_GAP):
                break
    return (best or path.iterate(Quality.FAILED))._replace(iterations=count)


class _Path:
    def __init__(self, problem: SmallProblem, system: NewtonSystem, guess: Guess, boost: float) -> None:
        self.problem, (P, q, centre, A, b, low, high, softness, cones, units, *_) = problem, problem
        self.system, self.x, self.s, reach = system, centre.copy(), A @ centre + b, system.reach[: len(b)]
        if guess.barrier and guess.distance:
            distance, force = guess.distance, guess.barrier / guess.distance
        else:
            distance, force = self._scales(reach, guess.distance)
        self._expected, self.distance, force = distance, boost * distance, boost * force
        self.y, self.state, self.work = (
            guess.y.copy(),
            np.zeros((6, 2, len(low))),
            np.empty((4, len(system.A))),
        )
        self.H, self.weights, mu = P.copy(), self.work[0], self.distance * force
        self.pairs = len(cones) + _start(
            self.s,
            low,
            high,
            softness,
            reach,
            units,
            self.distance,
            mu,
            self.H,
            self.y,
            self.state,
            self.weights,
        )
        self.equations = (self.state[_TREND, 0]).nonzero()[0]
        self.cones = conic.start(problem, self.s, self.y, self.distance * reach, mu) if len(cones) else None
        self._arrays = (
            P,
            q,
            centre,
            system.At,
            b,
            low,
            high,
            softness,
            units,
            self.x,
            self.y,
            self.s,
            self.state,
            self.work,
        )
        self.first_gap = self.gap = mu * self.pairs
        self.unsolved, self.cautious = 1.0, 0  # the share of the first residuals that is left
        self.terms, self.unclear, self._radius = 0.0, 0, guess.radius
        self._history: list[float] = []

    def _scales(self, reach: Array, distance: float | None) -> tuple[float, float]:
        """How far x is likely to move, and the size of the gradient's terms, both in `units`."""
        P, q, _, _, _, low, high, softness, _, units, *_ = self.problem
        moves, count = self.s / reach, len(low)
        own, widths = moves[:count], (high - low) * reach[:count]
        boxed, stiffness = widths < np.inf, reach[:count] ** 2 / np.where(softness > 0, softness, np.inf)
        slope = float(np.abs(q * units).max())
        curvature = float((P.diagonal() * units**2).max() + stiffness[~boxed].sum() / len(q))
        if distance is None:
            wrong = np.where(own > 0, high == np.inf, low == -np.inf)
            distance = max(
                np.abs(own[wrong]).max(initial=0.0),
                np.abs(own[boxed]).sum() / max(boxed.sum(), 1),
                slope / curvature if curvature else 0.0,
                float(np.abs(moves[count:]).max(initial=0.0)),
            )
            if not distance or not curvature:
                sizes = np.sort(np.abs(moves[moves != 0]))
                distance = max(distance, sizes[len(sizes) // 2] if len(sizes) else 0.0) or 1.0
            # A constraint may have to hold out against all the rows together.
            slope = max(slope, widths[boxed].sum() / len(q) if len(moves) > boxed.sum() else 0.0)
        elif boxed.any():
            slope = 0.0
        force = max(slope, curvature * distance, widths[boxed].sum() / max(boxed.sum(), 1))
        return distance, force or 1.0

    def step(self) -> bool:
        """Says whether the iterate is still of use."""
        system = self.system
        if self.cones:
            conic.scale(self.cones, self.y, system.A, system.At, self.weights)
        factors = system.factorise(self.H, self.weights, self.equations, is_interior=True)
        mu = self.gap / self.pairs if self.pairs else 0.0
        gap, length, self.terms, moved, self.unclear = _step(
            *self._arrays, factors, self.gap, mu, self.cautious > 0, self.cones
        )
        # On a quadratic program Mehrotra's bold steps can cycle. Plain ones regain the centre of the path.
        stuck = gap > 0.95 * self.gap and self.unsolved < 0.01
        self.cautious = 3 if stuck and not self.cautious else max(self.cautious - 1, 0)
        self.gap, self.unsolved = gap, self.unsolved * (1 - length)
        self._history.append(self.unsolved)
        is_near = moved <= min(DIVERGED * self.distance, self._radius)
        return is_near and (gap > 0 or not self.pairs) and gap <= DIVERGED**2 * self.first_gap

    @property
    def is_stalled(self) -> bool:
        return len(self._history) > PATIENCE and self.unsolved > max(self._history[-1 - PATIENCE] / 5, 1e-12)

    @property
    def meets_constraints(self) -> bool:
        problem, s = self.problem, self.s[: len(self.problem.low)]
        wrong = np.where(s > 0, problem.high == np.inf, problem.low == -np.inf) & (problem.softness == 0)
        reach = self.system.reach[: len(s)] * max(self._expected, np.abs(self.x / problem.units).max())
        return bool((np.abs(s) <= 1e-3 * reach)[wrong].all())

    def relative_gap(self, floor: float) -> float:
        """To the Lagrangian's terms, or where those vanish to the `floor`'s share of the first gap."""
        gap = self.gap / min(self.first_gap, self.terms + floor * self.first_gap) if self.pairs else 0.0
        return max(gap, self.unsolved / 100 * (self.unsolved > 100 * FINISH_FROM))

    def iterate(self, quality: Quality) -> Solution:
        return Solution(
            self.x.copy(), self.x - self.problem.centre, self.y.copy(), self.rounded().free, quality
        )

    def rounded(self) -> Solution:
        """Tapia's test: a multiplier ends at its bound if its room fell faster than its slack."""
        y, free = self.y.copy(), np.ones(len(self.y), bool)
        _round(self.problem.low, self.problem.high, self.state, y, free)
        if self.cones:
            conic.assign_roles(self.cones, y, free)
        return Solution(self.x, self.x, y, free, Quality.NEAR)


@kernel
def _start(
    s: Array,
    low: Array,
    high: Array,
    softness: Array,
    reach: Array,
    units: Array,
    distance: float,
    mu: float,
    H: Array,
    y: Array,
    state: Array,
    weights: Array,
) -> int:
    """Every product is μ, and a row with a finite interval is on the path. Gives the number of products.

    y comes in as a guess, which says how near to its bound a constraint should start. The first trend marks
    the equations, whose weights only keep the matrix definite.
    """
    pairs, curvature = 0, mu / distance**2
    for j in range(len(H)):
        H[j, j] += PROXIMAL * min(curvature / units[j] ** 2, H[j, j] if H[j, j] > 0 else np.inf)
    for i in range(len(low)):
        give, far, width = softness[i], distance * reach[i], mu / (high[i] - low[i])
        large = math.sqrt(width * width + s[i] * s[i] / 4) + abs(s[i] / 2)
        for side in range(state.shape[1]):
            finite, inside = (low[i] > -np.inf, -s[i]) if side == 0 else (high[i] < np.inf, s[i])
            if high[i] - low[i] < np.inf:
                slack = width + (large if inside > 0 else width * (width / large))
            else:
                known = y[i] - low[i] if side == 0 else high[i] - y[i]
                slack = max(inside, 0.0) + far / (1 + known * far / mu) if finite else 0.0
            state[_FINITE, side, i], state[_SLACK, side, i] = finite, slack
            state[_ROOM, side, i] = mu / slack if finite else 1.0
            pairs, give = pairs + finite, give + slack / state[_ROOM, side, i]
        weights[i], state[_TREND, 0, i] = 1 / give if give else curvature / reach[i] ** 2, not give
        if low[i] > -np.inf and (high[i] == np.inf or s[i] < 0):
            y[i] = low[i] + state[_ROOM, 0, i]
        elif high[i] < np.inf:
            y[i] = high[i] - state[_ROOM, 1, i]
    return pairs


@kernel
def _step(
    P: Array,
    q: Array,
    centre: Array,
    At: Array,
    b: Array,
    low: Array,
    high: Array,
    softness: Array,
    units: Array,
    x: Array,
    y: Array,
    s: Array,
    state: Array,
    work: Array,
    factors: Factors,
    before: float,
    mu: float,
    cautious: bool,
    cones: conic.Cones | None,
) -> tuple[float, float, float, float, int]:
    """One predictor and corrector, in place. Without cones, their branches are not compiled.

    Gives the gap, the step's length, the size of the Lagrangian's terms, how far x is from the centre, and
    how many rows have no clear trend.
    """
    g, dx, weights, r, dy, ds = np.empty(len(x)), np.empty(len(x)), work[0], work[1], work[2], work[3]
    gap = length = terms = moved = 0.0
    for j in range(len(x)):
        total = q[j]
        for k in range(len(x)):
            total += P[j, k] * (x[k] - centre[k])
        for i in range(len(y)):
            total += At[j, i] * y[i]
        g[j] = total
    for corrector in range(state.shape[1] if mu else 1):
        for i in range(len(softness)):
            r[i] = s[i] - softness[i] * y[i] + (state[_TARGET, 0, i] - state[_TARGET, 1, i])
        if cones is not None:
            conic.residuals(cones, s, r)
        solve(At, weights, factors, g, r, dx, dy, ds)
        steepest, share = _direction(dy, state), 0.995  # of the way to the boundary
        if cones is not None:
            steepest, share = min(steepest, conic.direction(cones, y, s, ds, dy)), 0.99
        share = 1.0 if not corrector else 0.9 if cautious else share
        length, gap = share / -steepest if steepest < -share else 1.0, 0.0
        for side in range(state.shape[1]):
            room, slack, change = state[_ROOM, side], state[_SLACK, side], state[_CHANGE, side]
            for i in range(len(room)):
                gap += (room[i] + length * (1 - 2 * side) * dy[i]) * (slack[i] + length * change[i])
        if cones is not None:
            gap += conic.gap(cones, y, dy, length)
        if corrector or not mu:
            break
        # After a short predictor, the full second-order term overshoots.
        ratio = min(gap / before, 1.0)
        centring, trust = (0.3, 0.0) if cautious else (ratio * ratio * ratio, math.sqrt(length))
        for side in range(state.shape[1]):
            room, change, target = state[_ROOM, side], state[_CHANGE, side], state[_TARGET, side]
            for i in range(len(room)):
                wanted = centring * mu - trust * (1 - 2 * side) * dy[i] * change[i]
                target[i] = state[_FINITE, side, i] * wanted / room[i]
        if cones is not None:
            conic.aim(cones, y, dy, centring * mu, trust)
    for j in range(len(x)):
        moved += dx[j]
    if not math.isfinite(gap + moved):
        return np.nan, 0.0, 0.0, np.nan, 0
    if cones is not None:
        conic.move(cones, y, length)
    unclear, moved = _move(dy, softness, state, length, weights), 0.0
    for j in range(len(x)):
        x[j] += length * dx[j]
        terms, moved = terms + abs(q[j] * x[j]), max(moved, abs(x[j] - centre[j]) / units[j])
    multiply(At, x, ds)
    for i in range(len(y)):
        y[i], s[i] = y[i] + length * dy[i], ds[i] + b[i]
    for i in range(len(low)):  # a room keeps the digits that y loses on its way to zero
        y[i] = state[_ROOM, 0, i] if low[i] == 0 else -state[_ROOM, 1, i] if high[i] == 0 else y[i]
    for i in range(len(y)):
        terms += abs(y[i]) * (abs(ds[i]) + abs(b[i]))
    return gap, length, terms, moved, unclear


@kernel
def _direction(dy: Array, state: Array) -> float:
    """Writes the slacks' changes, and gives the steepest relative fall."""
    steepest: Any = 0  # as the bits of a positive number, since a maximum of integers vectorises
    for side in range(state.shape[1]):
        finite, room, slack = state[_FINITE, side], state[_ROOM, side], state[_SLACK, side]
        target, change = state[_TARGET, side], state[_CHANGE, side]
        for i in range(len(room)):
            rate = finite[i] * (1 - 2 * side) * dy[i] / room[i]
            change[i] = own = target[i] - slack[i] * (1 + rate)
            other = own / (slack[i] if finite[i] else 1.0)
            steepest = max(steepest, np.float64(-rate if rate < other else -other).view(np.int64))
    return -np.int64(steepest).view(np.float64)


@kernel
def _move(dy: Array, softness: Array, state: Array, length: float, weights: Array) -> int:
    unclear = 0
    for side in range(state.shape[1]):
        finite, room, slack = state[_FINITE, side], state[_ROOM, side], state[_SLACK, side]
        change, trend, target = state[_CHANGE, side], state[_TREND, side], state[_TARGET, side]
        for i in range(len(room)):
            move = finite[i] * (1 - 2 * side) * dy[i]
            trend[i] = own = move / room[i] - change[i] / (slack[i] if finite[i] else 1.0)
            room[i], slack[i], target[i] = room[i] + length * move, slack[i] + length * change[i], 0.0
            unclear += abs(own) < CLEAR_TREND * finite[i]
    room, slack = state[_ROOM], state[_SLACK]
    for i in range(len(softness)):
        give = softness[i] + slack[0, i] / room[0, i] + slack[1, i] / room[1, i]
        weights[i] = 1 / give if give else weights[i]
    return unclear


@kernel
def _round(low: Array, high: Array, state: Array, y: Array, free: Array) -> None:
    for i in range(len(low)):
        below, above = state[_TREND, 0, i], state[_TREND, 1, i]
        if min(below, above) < 0:
            y[i], free[i] = low[i] if below < above else high[i], False
