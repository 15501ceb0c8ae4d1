"""What a solver offers besides a point and multipliers. Each is checked like anything else."""

from __future__ import annotations

from dataclasses import dataclass, field

from convexlin.duality.program.affine import Array


@dataclass
class Hints:
    interior: Array | None = None
    directions: list[Array] = field(default_factory=list)
    farkas: Array | None = None  # multipliers by row
    held: Array | None = None  # columns that can have no part in a direction along which a loss decays
    previous: tuple[Array, Array] | None = None  # z and the dual state, for the last values of the Parameters
