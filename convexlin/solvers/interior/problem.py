"""The dense problem that is left when the many rows have been modelled or set aside."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

Array = np.ndarray


class SmallProblem(NamedTuple):
    """min qᵀΔ + ½ΔᵀPΔ + Σ θᵢ(sᵢ), where Δ = x − centre and s = Ax + b.

    θ(s) = max {ys − ½·softness·y² : low ≤ y ≤ high}, as in `losses.piecewise`, for the first `len(low)` rows.
    The others come in `cones` of these lengths, each with s₀ + ‖s₁‖ ≤ 0.
    `units` are sizes at which the variables matter alike.
    """

    P: Array
    q: Array
    centre: Array
    A: Array
    b: Array
    low: Array
    high: Array
    softness: Array
    cones: Array
    units: Array
    q_sizes: Array  # of the terms that were summed in q
    margins: Array | float = (
        4e-10  # the share by which each cone's multiplier stays inside it, for the checker
    )

    @staticmethod
    def of(P: Array, q: Array, A: Array, b: Array, low: Array, high: Array, softness: Array) -> SmallProblem:
        """Around the origin, with no cones."""
        zeros = np.zeros(len(q))
        return SmallProblem(P, q, zeros, A, b, low, high, softness, np.zeros(0, int), zeros + 1, zeros)

    @property
    def cone_starts(self) -> Array:
        """The first row of each cone, and then the number of rows."""
        return np.array([len(self.low), *self.cones.tolist()]).cumsum()


class Quality(IntEnum):
    FAILED = 0  # x may have run out along a ray
    NEAR = 1
    EXACT = 2  # the KKT conditions hold up to rounding


class Solution(NamedTuple):
    """q + P·step + Aᵀy = 0. `step` is x − centre, with the digits that x has no room for.

    A row is `free` if its multiplier is not held at a bound. The first row of a cone is free if the cone is
    active, and its other rows too if s is at the apex.
    """

    x: Array
    step: Array
    y: Array
    free: Array
    quality: Quality
    iterations: int = 0
    value: float = 0.0  # of any functions that only its solver knows


class Guess(NamedTuple):
    """The multipliers and free rows of a problem much like this one."""

    y: Array
    free: Array
    is_close: bool  # so that its active set is worth a try
    distance: float | None  # that x may have to move, in `units`
    barrier: float | None = None  # the μ to start at
    enough: Quality = Quality.EXACT  # for its active set, where cones take several steps to meet
    radius: float = np.inf  # in `units`, beyond which the solution is of no use


SmallSolver = Callable[[SmallProblem, Guess], Solution]
