"""From a floating-point proposal to an exactly feasible point, or exactly feasible multipliers.

Both sides go the same way. The linear equations and the signs are repaired exactly. What then lies just
outside a curved cone is mixed with a little of an exact interior point, which keeps the equations.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq
from scipy import sparse

from convexlin.duality.proof.checker.check import Rejected, lower_bound, upper_bound
from convexlin.duality.proof.checker.cones import quadratic, rising
from convexlin.duality.proof.checker.exact import ONE, ZERO, Linear, Unprovable, enclose, rational
from convexlin.duality.proof.checker.statement import Block, Vector
from convexlin.duality.proof.prover.numeric import Numeric, floats, nearest_solution
from convexlin.duality.proof.prover.repair import FROM_INSIDE, ON_THE_EDGE, repaired
from convexlin.duality.proof.reader.builder import VALUE_BITS, Rule

SHARES = [fmpq(1, 2**k) for k in (100, *range(58, 0, -2))]  # of the interior point in a mixture
FACES = (0.0, 1e-10, 1e-7, 1e-4)  # what is this small, relatively, is tried as exactly zero
MOST_UNSURE = 60  # each costs two exact vectors
TILT = fmpq(1, 2**80)


class Found(NamedTuple):
    bound: fmpq
    vectors: list[Vector]


class Side(ABC):
    def __init__(self, numeric: Numeric) -> None:
        self.numeric, self.statement = numeric, numeric.statement
        self.best: Found | None = None
        self.reason = ""  # a limit that was met, if any
        self.unsure: list[int] = []  # the equations that a product leaves inexact
        self._inside: Vector | None = None

    @abstractmethod
    def exact(self, proposal: np.ndarray, face: float) -> Vector | None:
        """The proposal, moved so that the equations and signs hold."""

    @abstractmethod
    def checked(self, vector: Vector) -> Found:
        """Raises `Unprovable` unless the checker accepts it."""

    @abstractmethod
    def keep(self, found: Found) -> None: ...

    def accepts(self, vector: Vector) -> bool:
        try:
            self.keep(self.checked(vector))
        except Unprovable:
            return False
        return True

    def offer(self, proposal: np.ndarray, interior: Iterable[np.ndarray] = (), face: float = 0.0) -> bool:
        """Whether it gave a bound, if need be by mixing in the least share of an interior point that does.

        `interior` is read only then, so it may be a generator that costs a solve. The last point is kept.
        """
        if (vector := next(self._repairs(proposal, [face]), None)) is None:
            return False
        if self.accepts(vector):
            return True
        if found := next(
            (v for guess in interior for v in self._repairs(guess, FACES) if self.accepts(v)), None
        ):
            self._inside = found
        if self._inside is None:
            return False
        low, high = 0, len(SHARES)
        while low < high:
            share = SHARES[middle := (low + high) // 2]
            if self.accepts([a + share * (b - a) for a, b in zip(vector, self._inside, strict=True)]):
                high = middle
            else:
                low = middle + 1
        return True

    def offer_on_a_face(self, proposal: np.ndarray) -> bool:
        return any(map(self.accepts, self._repairs(proposal, FACES)))

    def tilts(self, size: float) -> list[dict[int, fmpq]]:
        """For each unsure equation, a residual of either sign that outweighs what the products leave open."""
        if len(self.unsure) > MOST_UNSURE:
            self.reason = f"irrational constants enter more than {MOST_UNSURE} variables or equalities"
            raise Rejected(self.reason)
        spread = sum(((p.high - p.low) / max(-p.low, p.high) for p in self.statement.products), ZERO)
        tilt = max(TILT, 16 * spread) * rational(size or 1.0)
        return [{i: sign * tilt} for i in self.unsure for sign in (1, -1)]

    def _repairs(self, proposal: np.ndarray, faces: Sequence[float]) -> Iterator[Vector]:
        for face in faces if np.isfinite(proposal).all() else ():
            try:
                if (vector := self.exact(proposal, face)) is not None:
                    yield vector
            except Unprovable as limit:
                self.reason = str(limit)


class Primal(Side):
    def __init__(self, numeric: Numeric, rules: dict[int, Rule]) -> None:
        super().__init__(numeric)
        self.rules, products = rules, {p.column for p in self.statement.products}
        rows = enumerate(row for block in self.statement.blocks for row in block.rows)
        is_zero = numeric.of_cone("zero")
        self.unsure = [i for i, row in rows if products and is_zero[i] and products & row.coefficients.keys()]

    def start(self, x: Vector, interior: Iterable[np.ndarray] = ()) -> None:
        """From a point whose atoms' columns are already set."""
        try:
            self.keep(Found(upper_bound(self.statement, [x]), [x]))
        except Rejected:
            self.offer(floats(x), interior)

    def exact(self, proposal: np.ndarray, face: float) -> Vector | None:
        numeric, is_zero = self.numeric, self.numeric.of_cone("zero")
        if face:
            terms = abs(numeric.A).sum(axis=1) * np.abs(proposal).max(initial=0) + np.abs(numeric.b)
            is_zero |= np.abs(numeric.A @ proposal + numeric.b) <= face * terms
        return self._feasible([rational(value) for value in proposal.tolist()], is_zero, {})

    def checked(self, vector: Vector) -> Found:
        points, is_zero = [vector], self.numeric.of_cone("zero")
        if self.unsure:
            tilts = self.tilts(float((abs(self.numeric.A) @ np.abs(floats(vector))).max()))
            points = [self._feasible(vector, is_zero, tilt) or vector for tilt in tilts]
        with suppress(Unprovable):
            ruled = [with_rules(x, self.rules) for x in points]
            return Found(upper_bound(self.statement, ruled), ruled)
        return Found(upper_bound(self.statement, points), points)

    def _feasible(self, x: Vector, is_zero: np.ndarray, tilt: dict[int, fmpq]) -> Vector | None:
        equations, start = [], list(x)
        for block, at in zip(self.numeric.blocks, self.numeric.places, strict=True):
            signed = {1, 2} if block.cone == "exponential" else set(rising(block))
            for i, row in enumerate(block.rows, at.start):
                if is_zero[i] and (row.coefficients or block.cone == "zero"):
                    equations.append(row + Linear({}, tilt.get(i, ZERO)))
                elif i - at.start in signed and row.coefficients:
                    equations.append(row - Linear({len(start): ONE}))
                    start.append(rational(float(row(x))))
        margins = ON_THE_EDGE if is_zero.any() else FROM_INSIDE
        found = repaired(equations, start, np.arange(len(start)) >= len(x), margins)
        return found and found[: len(x)]

    def keep(self, found: Found) -> None:
        if self.best is None or found.bound < self.best.bound:
            self.best = found


class Dual(Side):
    def __init__(self, numeric: Numeric) -> None:
        super().__init__(numeric)
        self.signs = np.zeros(len(numeric.b), int)
        for block, at in zip(numeric.blocks, numeric.places, strict=True):
            self.signs[at][rising(block)] = 1
            self.signs[at][:1] = -1 if block.cone == "exponential" else self.signs[at][:1]
        products = self.statement.products
        self.unsure = sorted({j for p in products for j in p.row.coefficients} - {p.column for p in products})
        self.height = sum(len(block.rows) for block in self.statement.blocks)

    def projected(self, y: np.ndarray) -> np.ndarray:
        """The least change that makes y stationary, each entry in proportion to its room in its cone."""
        weights = np.abs(y)
        for block, at in self.numeric.curved():
            if _constant_entry(block) is None and block.cone != "exponential":
                weights[at] = np.where(self.signs[at], weights[at], weights[at].max())
        weights[self.numeric.of_cone("zero")] += 1e-3 * weights.max(initial=0)
        M = self.numeric.paired.T @ sparse.diags_array(weights)
        return y + weights * nearest_solution(
            M, M, self.numeric.c - self.numeric.paired.T @ y, np.zeros(len(y))
        )

    def exact(self, proposal: np.ndarray, face: float) -> Vector | None:
        effects = np.abs(proposal) * (abs(self.numeric.paired).sum(axis=1) + np.abs(self.numeric.paired_b))
        is_zero = effects <= face * effects.max(initial=0) if face else np.zeros(len(proposal), bool)
        for _, at in self.numeric.curved():
            is_zero[at] |= not proposal[at].any()
        y = [rational(value) for value in np.where(is_zero, 0.0, proposal).tolist()]
        return self._stationary(y, is_zero, self.statement.cost)

    def checked(self, vector: Vector) -> Found:
        points = [vector]
        if self.unsure:
            is_zero = self.numeric.is_curved & (floats(vector) == 0)
            tilts = self.tilts(float((abs(self.numeric.paired).T @ np.abs(floats(vector))).max(initial=0)))
            points = [
                self._stationary(vector, is_zero, self.statement.cost + Linear(t)) or vector for t in tilts
            ]
        points = [self._completed(y)[: self.height] for y in points]
        return Found(lower_bound(self.statement, points), points)

    def keep(self, found: Found) -> None:
        if self.best is None or found.bound > self.best.bound:
            self.best = found

    def _stationary(self, y: Vector, is_zero: np.ndarray, cost: Linear) -> Vector | None:
        flipped, rows = (self.signs < 0).tolist(), self.numeric.paired_rows
        slopes: dict[int, dict[int, fmpq]] = defaultdict(dict, {j: {} for j in cost.coefficients})
        for i in np.flatnonzero(~is_zero).tolist():
            for j, entry in (-rows[i] if flipped[i] else rows[i]).coefficients.items():
                slopes[j][i] = entry
        equations = [Linear(entries, -cost.coefficients.get(j, ZERO)) for j, entries in slopes.items()]
        start = [-value if flip else value for value, flip in zip(y, flipped, strict=True)]
        found = repaired(equations, start, self.signs != 0, ON_THE_EDGE)
        return found and [-value if flip else value for value, flip in zip(found, flipped, strict=True)]

    def _completed(self, y: Vector) -> Vector:
        """A constant row's multiplier has no slope, so it takes the best value that its cone allows."""
        y = list(y)
        for block, at in self.numeric.curved():
            if (k := _constant_entry(block)) is not None and (best := _extreme(block, y[at], k)) is not None:
                y[at.start + k] = best
        return y


def with_rules(x: Vector, rules: dict[int, Rule]) -> Vector:
    """Each atom's column set to the atom's value."""
    x = list(x)
    for column, rule in rules.items():
        x[column] = rule(x)
    return x


def _constant_entry(block: Block) -> int | None:
    options = {"second_order": [0], "rotated": [1, 0], "exponential": [1, 2], "power": [1, 0, 2]}
    rows, entries = block.rows, options.get(block.cone, ())
    return next((k for k in entries if not rows[k].coefficients and rows[k].constant >= 0), None)


def _extreme(block: Block, y: Vector, k: int) -> fmpq | None:
    """The value of entry k that puts y on the boundary of the dual cone, rounded inward."""
    alpha = block.exponent, 1 - block.exponent
    function: Callable[..., arb]
    if block.cone == "second_order":
        function, arguments = arb.sqrt, [quadratic(block, y[1:])]
    elif block.cone == "exponential":
        if not y[0]:
            return ZERO
        function = (
            (lambda u, v, w: u + u * (w / -u).log()) if k == 1 else (lambda u, v, w: -u * (v / u - 1).exp())
        )
        arguments = y
    elif k == 2:
        function = lambda u, v, a: -(u**a) * v ** (1 - a)  # noqa: E731
        arguments = [y[0] / alpha[0], y[1] / alpha[1], alpha[0]]
        if not (y[0] and y[1]):
            return ZERO
    elif not any(y[2:]) or not y[1 - k]:
        return ZERO
    elif block.cone == "rotated":
        function, arguments = (lambda value: value), [quadratic(block, y[2:]) / (4 * y[1 - k])]
    else:
        arguments = [abs(y[2]), y[1 - k] / alpha[1 - k], alpha[k]]
        function = lambda w, other, a: a * other * (w / other) ** (1 / a)  # noqa: E731
    bounds = enclose(function, arguments, VALUE_BITS)
    return None if bounds is None else bounds[1]
