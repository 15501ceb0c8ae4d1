"""What a recognised structure hands back: a proposal like any other, still to be checked."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from convexlin.duality.check.point import Point
from convexlin.duality.check.tangent import Tangent
from convexlin.duality.model.affine import Array
from convexlin.duality.model.program import Program
from convexlin.duality.search.diagnosis import Hints


@dataclass
class Answer:
    z: Array | None = None
    rows: Array = field(default_factory=lambda: np.zeros(0, int))
    pulls: Array = field(default_factory=lambda: np.zeros(0))  # the multipliers of `rows`
    hints: Hints = field(default_factory=Hints)

    def pair(self, program: Program) -> tuple[Point, Tangent]:
        """The point, and a tangent that takes gradients wherever no multiplier is given."""
        assert self.z is not None
        point, pulls, given = Point(program, self.z), np.zeros(program.height), np.zeros(program.height, bool)
        given[self.rows], pulls[self.rows] = True, self.pulls
        return point, Tangent.touching(point, pulls, given)


class Structure(Protocol):
    """Each `solve` imports its solver when called, so that other problems never load numba."""

    @property
    def solver(self) -> str: ...

    def solve(self, tol: float) -> Answer: ...
