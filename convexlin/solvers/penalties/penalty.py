"""What Newton's method needs of the convex function that is added to the losses."""

from abc import ABC, abstractmethod

import numpy as np

Array = np.ndarray


class Penalty(ABC):
    takes_jitter = True
    weight = 1.0  # of its value in the size that tolerances are shares of
    gains_from_damping = True  # whether more curvature may give a minimum to a model that had none

    @abstractmethod
    def value(self, theta: Array) -> float: ...

    @abstractmethod
    def step(
        self, hessian: Array, gradient: Array, theta: Array, jitter: float, is_rough: bool
    ) -> Array | None:
        """The Δ that minimises gᵀΔ + ½ΔᵀHΔ + penalty(θ + Δ), or None if there is none.

        H may be overwritten, and its diagonal raised by the share `jitter`. A rough step is never the last.
        """

    @abstractmethod
    def fall(self, theta: Array, gradient: Array, step: Array) -> float:
        """−gᵀΔ − penalty(θ + Δ) + penalty(θ), which for a Newton step is twice the fall expected."""

    @abstractmethod
    def along(self, theta: Array, step: Array, length: float) -> Array:
        """θ + length·Δ for the last step, exactly on the bounds and kinks that it reaches."""
