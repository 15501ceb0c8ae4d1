"""Any small convex function under any small constraints, with the rows that a band stands for."""

import numpy as np

from convexlin.solvers.interior.band import Band
from convexlin.solvers.interior.problem import Quality, Solution
from convexlin.solvers.penalties.penalty import Array, Penalty


class ConvexRest(Penalty):
    """Its value is known only where a step ends. Along the step, convexity gives an upper bound."""

    takes_jitter = False  # in the user's own coordinates it would swamp a weak penalty
    weight = 1e-7  # it may hold a large constant, so only its rounding counts

    def __init__(self, band: Band) -> None:
        self.band = band
        self.found: Solution | None = None  # of the last model
        self._ends = 0.0, 0.0  # the values before and after the last step
        self._trial: tuple[Array, float] | None = None

    @property
    def gains_from_damping(self) -> bool:  # type: ignore[override]
        return not self.band.is_infeasible

    def value(self, theta: Array) -> float:
        return self._trial[1] if self._trial and theta is self._trial[0] else self._ends[0]

    def step(
        self, hessian: Array, gradient: Array, theta: Array, jitter: float, is_rough: bool
    ) -> Array | None:
        found = self.band.minimise(
            hessian, gradient[0], theta[0], enough=Quality.NEAR if is_rough else Quality.EXACT
        )
        if found.quality == Quality.FAILED:
            return None
        after, slope = self.band.value(found.x), float(gradient[0] @ found.step)
        decrement = float(found.step @ hessian @ found.step)
        if self.found is None:  # θ may be infeasible, and then counts as the Lagrangian sees it
            decrement += float(found.step @ self.band.small.P @ found.step) / 2
        else:
            decrement = max(decrement, self.value(theta) - after - slope - 1e-14 * abs(after))
        self.found, self._decrement, self._trial = found, decrement, None
        self._ends = after + slope + decrement, after
        return found.step[None]

    def fall(self, theta: Array, gradient: Array, step: Array) -> float:
        return self._decrement

    def along(self, theta: Array, step: Array, length: float) -> Array:
        assert self.found is not None
        (before, after), moved = self._ends, self.found.x[None] if length == 1 else theta + length * step
        self._trial = moved, before + length * (after - before) if length <= 1 else np.inf
        return moved
