"""The smooth convex functions that a proof covers, each with an exact value and exact minorants."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from flint import arb, fmpq
from scipy.special import softmax

from convexlin.duality.proof.exact import ONE, ZERO, Linear, Unprovable, rational


class Minorants(NamedTuple):
    """For any allowed u, f ≥ base + Σ u·directions − penalty(u). `start` is the u that touches at a point."""

    base: Linear
    directions: list[Linear]
    start: list[fmpq]
    nonneg: bool


class Smooth(Protocol):
    def value(self, x: Sequence[fmpq]) -> fmpq | arb: ...

    def minorants(self, x: Sequence[fmpq]) -> Minorants: ...

    def penalty(self, u: Sequence[fmpq]) -> fmpq | arb: ...


@dataclass(frozen=True)
class Square:
    """r² ≥ ur − u²/4."""

    row: Linear

    def value(self, x: Sequence[fmpq]) -> fmpq:
        return self.row(x) ** 2

    def minorants(self, x: Sequence[fmpq]) -> Minorants:
        return Minorants(Linear({}), [self.row], [rational(2 * float(self.row(x)))], nonneg=False)

    def penalty(self, u: Sequence[fmpq]) -> fmpq:
        return u[0] ** 2 / 4


@dataclass(frozen=True)
class Quadratic:
    """rᵀPr ≥ 2uᵀPr − uᵀPu, for a P that is known to be symmetric and positive semidefinite."""

    rows: list[Linear]
    matrix: list[Linear]  # the rows of P

    def value(self, x: Sequence[fmpq]) -> fmpq:
        return self.penalty([row(x) for row in self.rows])

    def minorants(self, x: Sequence[fmpq]) -> Minorants:
        directions = [
            Linear.combination((2 * entry, self.rows[j]) for j, entry in line.coefficients.items())
            for line in self.matrix
        ]
        return Minorants(Linear({}), directions, [rational(float(row(x))) for row in self.rows], nonneg=False)

    def penalty(self, u: Sequence[fmpq]) -> fmpq:
        return sum((entry * line(u) for entry, line in zip(u, self.matrix, strict=True)), ZERO)


@dataclass(frozen=True)
class LogSumExp:
    """log Σ exp r ≥ Σ p·r − Σ p log p for any distribution p; u is p without its largest share."""

    rows: list[Linear]

    def value(self, x: Sequence[fmpq]) -> arb:
        *others, top = sorted(row(x) for row in self.rows)
        return arb(top) + sum((arb(value - top).exp() for value in others), arb(0)).log1p()

    def minorants(self, x: Sequence[fmpq]) -> Minorants:
        shares = softmax([float(row(x)) for row in self.rows])
        top = int(np.argmax(shares))
        others = [j for j in range(len(shares)) if j != top]
        directions = [self.rows[j] - self.rows[top] for j in others]
        return Minorants(
            self.rows[top], directions, [rational(float(shares[j])) for j in others], nonneg=True
        )

    def penalty(self, u: Sequence[fmpq]) -> arb:
        shares = [*u, ONE - sum(u, ZERO)]
        if min(shares) < 0:
            raise Unprovable("the multipliers could not be made exactly feasible")
        return sum((arb(share) * arb(share).log() for share in shares if share), arb(0))
