"""A conic problem with rational data, the evidence about it, and a claim."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from flint import fmpq

from convexlin.duality.proof.checker.exact import ONE, ZERO, Linear
from convexlin.duality.proof.checker.semidefinite import is_semidefinite

Cone = Literal["zero", "nonnegative", "second_order", "rotated", "exponential", "power", "semidefinite"]
Vector = list[fmpq]


@dataclass(frozen=True, eq=False)
class Block:
    """The constraint that the rows' values lie in a cone. `cones.contains` defines each cone."""

    label: str
    cone: Cone
    rows: list[Linear]
    exponent: fmpq = ZERO  # of a power cone
    matrix: list[Linear] | None = None  # the rows of a rotated cone's P; None for the identity

    @property
    def is_linear(self) -> bool:
        return self.cone in ("zero", "nonnegative")

    @cached_property
    def is_convex(self) -> bool:
        return self.matrix is None or bool(is_semidefinite(self.matrix))

    @cached_property
    def paired_rows(self) -> list[Linear]:
        """What the multipliers multiply. For a rotated cone that is (u, v, Pw), so P need not be inverted."""
        if self.matrix is None:
            return self.rows
        u, v, *w = self.rows
        lines = (line.coefficients.items() for line in self.matrix)
        return [u, v, *(Linear.combination((entry, w[j]) for j, entry in line) for line in lines)]


@dataclass(frozen=True)
class Product:
    """x[column] = κ·row(x), for a constant κ, such as √2, of which only low ≤ κ ≤ high is known."""

    column: int
    row: Linear  # in earlier columns
    low: fmpq
    high: fmpq

    @property
    def middle(self) -> fmpq:
        return (self.low + self.high) / 2

    def times(self, middle: fmpq, radius: fmpq) -> tuple[fmpq, fmpq]:
        """The middle and radius of κ·(middle ± radius)."""
        spread = (self.high - self.low) / 2
        return self.middle * middle, spread * abs(middle) + (abs(self.middle) + spread) * radius


@dataclass(frozen=True, eq=False)
class Statement:
    """Minimise or maximise the objective subject to the blocks. A claim holds for every κ of the products."""

    names: list[str]  # one for each column
    sense: Literal["minimize", "maximize"]
    objective: Linear
    blocks: list[Block]
    products: list[Product] = field(default_factory=list)  # by rising column

    @property
    def cost(self) -> Linear:
        """What is minimised."""
        return self.objective.scaled(ONE if self.sense == "minimize" else -ONE)


@dataclass(frozen=True)
class Evidence:
    """Points have an entry for each column, and multipliers one for each row of each block."""

    feasible_points: list[Vector] | None = None  # one; several if a product is in an equality
    multipliers: list[Vector] | None = None  # one; several if a product has a variable in it
    farkas: list[Vector] | None = None
    ray: Vector | None = None
    recession: Vector | None = None  # with `ray`, where the objective falls only along a curve


@dataclass(frozen=True)
class Claim:
    """lower ≤ optimum ≤ upper in the problem's own sense, and a status, which may be about a point."""

    status: str
    lower: fmpq | float = -math.inf
    upper: fmpq | float = math.inf
    point: Vector | None = None
    tolerance: fmpq = ZERO
    absolute_tolerance: fmpq = ZERO
