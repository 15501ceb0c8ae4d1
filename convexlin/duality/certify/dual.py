"""Lower bounds: the Lagrangian with each rule replaced by a tangent.

That Lagrangian is affine and lies below the objective on the feasible set. Where its slope is zero, its value
is a lower bound. A small slope is not enough, because the optimum may be far away; only rounding is let pass.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from convexlin.duality.certify.primal import EPSILON, PrimalPoint, rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program

CANCELLED = 1e-11  # what is left of a multiplier after a correction this many times its size is noise


class DualPoint:
    """Multipliers and slopes, each moved into its domain, and the bound that they give.

    `state` has a multiplier for each constrained row and a slope for each row of a term. `dual_step` goes to
    the multipliers first; on a term's row the multiplier is the slope times the weight that reaches the term.
    """

    def __init__(self, program: Program, state: Array, dual_step: Array | None = None) -> None:
        self.program, self.state = program, np.array(state)
        self.multipliers = np.zeros(program.height)  # the multiplier of each row
        self.weights = np.zeros(program.width)  # the weight on each output
        slope = program.cost.copy()
        for r in program.constraints:
            multiplier = r.cone.clip(
                self.state[r.rows] if dual_step is None else _moved(self.state[r.rows], dual_step[r.rows])
            )
            self.state[r.rows] = self.multipliers[r.rows] = multiplier
            slope += r.arguments.adjoint(multiplier, program.width)
        for term, signs in zip(program.terms[::-1], program.signs[::-1], strict=True):
            weight, g = slope[term.outputs, None], term.of(self.state)
            if dual_step is not None:
                g = _moved(g, np.divide(term.of(dual_step), weight, out=np.zeros_like(g), where=weight > 0))
            if signs is not None:
                g = np.where(signs * g < 0, 0.0, g)
            g = term.rule.clip(g)
            self.state[term.rows], self.weights[term.outputs] = g.ravel(), weight[:, 0]
            self.multipliers[term.rows] = np.where(weight != 0, weight * term.rule.slope(g), 0.0).ravel()
            slope[term.outputs] = 0
            slope += term.arguments.adjoint(self.multipliers[term.rows], program.width)
        self.slope = slope

    @staticmethod
    def touching(
        point: PrimalPoint, multipliers: Array | None = None, given: Array | None = None
    ) -> DualPoint:
        """The `multipliers` on the `given` rows, and on every other row of a term its gradient."""
        program, state = point.program, np.zeros(point.program.height)
        given = np.zeros(program.height, bool) if given is None else given
        for term in program.terms:
            if not given[term.rows].all():
                state[term.rows] = np.where(
                    given[term.rows], 0.0, term.rule.gradient(term.of(point.rows)).ravel()
                )
        return DualPoint(program, state, multipliers)

    @cached_property
    def multiplier_sizes(self) -> Array:
        sizes = np.empty(self.program.height)
        for term in self.program.terms:
            weight = self.weights[term.outputs, None]
            sizes[term.rows] = np.where(
                weight > 0, weight * term.rule.slope_size(term.of(self.state)), 0
            ).ravel()
        for r in self.program.constraints:
            sizes[r.rows] = r.cone.multiplier_size(self.multipliers[r.rows])
        return sizes

    @cached_property
    def slope_size(self) -> Array:
        """For each column, the summed magnitudes of the terms that must cancel in `slope`."""
        size = self.program.cost_size.copy()
        for block in self.program.blocks:
            size += block.arguments.adjoint(
                self.multiplier_sizes[block.rows], self.program.width, magnitude=True
            )
        return np.where(self.program.is_output, 0.0, size)

    @cached_property
    def nonstationary(self) -> Array:
        """The columns whose slope is more than rounding."""
        return ~(np.abs(self.slope) <= rounding(self.program.height) * self.slope_size)

    @cached_property
    def conjugates(self) -> Array:
        """weight · f*(slope), for each output."""
        result = np.zeros(self.program.width)
        for term in self.program.terms:
            weight = self.weights[term.outputs]
            result[term.outputs] = np.where(
                weight != 0, weight * term.rule.conjugate(term.of(self.state)), 0.0
            )
        return result

    @cached_property
    def intercept(self) -> float:
        return self.program.constant + float(self.multipliers @ self.program.offset - self.conjugates.sum())

    @property
    def valid(self) -> bool:
        return bool(
            not self.nonstationary.any() and (self.weights >= 0).all() and np.isfinite(self.intercept)
        )

    @cached_property
    def _intercept_size(self) -> float:
        size = (
            self.program.constant_size
            + self.multiplier_sizes @ self.program.offset_size
            + np.abs(self.conjugates).sum()
        )
        for term in self.program.terms:
            size += np.sum(self.weights[term.outputs] * term.rule.cancelled(term.of(self.state)))
        return float(size)

    def noise(self, near: PrimalPoint) -> float:
        """How far rounding may move the Lagrangian's value, at points no farther out than `near`."""
        return EPSILON * self._intercept_size + float(
            (EPSILON * self.slope_size + np.abs(self.slope)) @ near.sizes
        )

    def excuse(self, reach: Array) -> None:
        """Let pass the slopes that change the bound by less than its rounding, out to `reach` in each column.

        Such a column holds only multipliers that should be zero, whose noise cannot be made to cancel.
        """
        harmless = np.abs(self.slope) * reach <= rounding(self.program.height) * self._intercept_size
        self.nonstationary = self.nonstationary & ~(harmless & (self.program.cost == 0))

    def bound(self, near: PrimalPoint) -> float:
        """A lower bound on the optimum, which is expected to lie no farther out than `near`."""
        value = self.intercept - self.noise(near) if self.valid else -np.inf
        return value if np.isfinite(value) else -np.inf


def _moved(old: Array, change: Array) -> Array:
    new = old + change
    return np.where(np.abs(new) <= CANCELLED * np.abs(change), 0.0, new)
