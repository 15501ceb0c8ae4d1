"""Bounds on the optimum from a primal and a dual point, and how far apart `tol` lets them be."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar
from weakref import WeakValueDictionary

import numpy as np

from convexlin.duality.certify.blocks import independent_blocks
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.sizes import sizes_within_reach, variable_scales, with_outputs
from convexlin.duality.certify.tolerances import (
    CLEAR,
    MOST_FORGIVEN,
    NEAR_ZERO,
    REACH,
    UNDERFLOW,
    WIDENING,
)
from convexlin.duality.program.affine import Array, finite_part
from convexlin.duality.program.program import Program


def _pairwise_sums(labels: Array, values: Array, count: int) -> Array:
    """`np.bincount` keeps running sums, whose error on a long block exceeds a bound's widening."""
    lengths, sums = np.bincount(labels, minlength=count), np.zeros(count)
    if (used := lengths > 0).any():
        sums[used] = np.add.reduceat(
            values[labels.argsort(kind="stable")], (lengths.cumsum() - lengths)[used]
        )
    return sums


@dataclass(frozen=True)
class Bounds:
    """By independent block, and last for the whole with its constant."""

    lower: Array
    upper: Array
    rounding: Array  # by which both were widened, at least
    inherent: Array  # the part that both sides have in their own sums, which no choice of certificate removes
    terms: Array  # the size of the dual's sum


class Bracket:
    """Both points are feasible. Each may be of a derived program with the same columns and objective.

    `prices` is a dual point of the primal point's own program. It says what rounding in each row is worth.
    """

    _memo: ClassVar[WeakValueDictionary[tuple[int, ...], Bracket]] = WeakValueDictionary()

    @staticmethod
    def of(program: Program, point: PrimalPoint | None, dual: DualPoint | None) -> Bracket:
        """For points of the program itself. As in `PrimalPoint.at`, nothing is worked out twice."""
        if (known := Bracket._memo.get(key := (id(program), id(point), id(dual)))) is None:
            known = Bracket._memo[key] = Bracket(program, point, dual, dual)
        return known

    def __init__(
        self, program: Program, point: PrimalPoint | None, dual: DualPoint | None, prices: DualPoint | None
    ) -> None:
        self.program, self.point, self.dual, self.prices = program, point, dual, prices
        self.blocks, self._separates = independent_blocks(program, point, dual)
        self._allowances: dict[tuple[float, PrimalPoint | None], Array] = {}
        self._values: dict[PrimalPoint, tuple[Array, Array]] = {}
        self.count = int(self.blocks.max()) + 1
        self.lower, self.upper = float(self.bounds.lower[-1]), float(self.bounds.upper[-1])

    def by_block(self, by_column: Array, constant: float = 0.0) -> Array:
        if self.count == 1:
            return by_column.sum() + np.array([0, constant])
        sums = _pairwise_sums(self.blocks[self.program.coupling.columns], by_column, self.count)
        return np.append(sums, sums.sum() + constant)

    def _rows_by_block(self, program: Program, by_row: Array) -> Array:
        if self.count == 1:
            return np.full(2, by_row.sum())
        sums = _pairwise_sums(self.blocks[program.coupling.rows], by_row, self.count)
        return np.append(sums, float(sums.sum()))

    def values(self, point: PrimalPoint) -> tuple[Array, Array]:
        """The objective at a point, and its rounding bound."""
        if point not in self._values:
            program = self.program
            terms = np.where(program.cost != 0, program.cost * point.z, 0.0)
            values = self.by_block(terms, program.constant)
            values[-1] = point.value
            self._values[point] = values, self.by_block(point.rounding, WIDENING * program.constant_size)
        return self._values[point]

    @cached_property
    def bounds(self) -> Bounds:
        point, dual, program = self.point, self.dual, self.program
        lower, upper, above, below, own, inherent, terms = np.zeros((7, self.count + 1))
        lower, upper = lower - np.inf, upper + np.inf
        if point is not None:
            upper, own = self.values(point)
            above = own.copy()
            if self.prices is not None and point.program.constraints:
                gain = point.weighted_violation(self.prices.multipliers)
                gain += (
                    WIDENING * self.prices.multiplier_sizes * point.magnitudes * point.program.is_constrained
                )
                above += self._rows_by_block(point.program, gain)
            elif point.program.constraints:  # nothing says what rounding in the rows is worth
                upper = upper + CLEAR * own
        if dual is not None:
            lower = self._rows_by_block(dual.program, dual.multipliers * dual.program.offset)
            lower -= self.by_block(dual.conjugates, -program.constant)
            terms = self._rows_by_block(dual.program, dual.multiplier_sizes * dual.program.offset_size)
            below = WIDENING * (terms + self.by_block(dual.conjugate_sizes, program.constant_size))
            if point is not None and (forms := program.rounded_forms):
                # A tangent at zero has no rounding of its own, to allow for their negative curvature.
                curvature = self.by_block(np.bincount(forms, point.rounding[forms], len(point.z)))
                below = np.maximum(below, curvature)
            inherent = np.minimum(own, below)
            terms += self.by_block(np.abs(dual.conjugates), program.constant_size)
            if point is not None:  # the optimum is taken to lie no farther out than this point
                doubts = WIDENING * dual.residual_sizes + np.abs(dual.residual)
                below += self.by_block(doubts * point.sizes)
                # While the gap is open it may lie farther, so the costs' relative doubt applies to the gap.
                priced = program.cost_size > 0
                share = min(CLEAR * (doubts[priced] / program.cost_size[priced]).max(initial=0.0), 1.0)
                lower = lower - share * finite_part(np.maximum(upper - lower, 0.0))
        lower, upper = np.fmax(lower - below, -np.inf), np.fmin(upper + above, np.inf)
        if not self._separates:  # no block can gain more than the whole can
            lower[:-1] = upper[:-1] - (upper[-1] - lower[-1])
        return Bounds(lower, upper, np.minimum(above, below), inherent, terms)

    @property
    def crossed(self) -> bool:
        """Then the last digits of the data decide, and neither bound can be believed."""
        return self.lower > self.upper

    @cached_property
    def magnitude(self) -> Array:
        """The least that the optimum's absolute value can be."""
        return np.maximum(np.maximum(self.bounds.lower, -self.bounds.upper), 0.0)

    @cached_property
    def scale(self) -> Array:
        """The unit of the tolerance: the optimum, or near zero a share of its terms, up to the user's 1."""
        return self.magnitude if self.point is None else self._scale_at(self.point)

    def _scale_at(self, point: PrimalPoint) -> Array:
        if self.magnitude.min() >= 1:
            return self.magnitude
        # Cancellation that the dual's sum does not share may come from the choice of point.
        terms, shared = self._terms(point, point.sizes), REACH * self.bounds.terms
        if (terms > shared).any():
            sizes = sizes_within_reach(point, self.blocks)
            terms = np.minimum(terms, np.maximum(self._terms(point, sizes), shared))
        return np.maximum(self.magnitude, np.minimum(NEAR_ZERO * terms, 1.0))

    def _terms(self, point: PrimalPoint, sizes: Array) -> Array:
        """The objective's terms, were the variables of these sizes and nothing cancelled."""
        terms = np.abs(self.program.cost) * with_outputs(point, sizes)
        curved, linear = (self.by_block(terms * (self.program.is_output == kind)) for kind in (True, False))
        terms = curved + np.where(self.magnitude > 0, np.minimum(linear, REACH * self.bounds.terms), linear)
        if self.magnitude.all():
            return terms
        return np.where(self.magnitude > 0, terms, np.maximum(terms, self._lightest_terms(point, sizes)))

    def _lightest_terms(self, point: PrimalPoint, sizes: Array) -> Array:
        """At a zero optimum every term may vanish, and then the lightest one sets the unit."""
        program, costs, scales = self.program, np.abs(self.program.cost), variable_scales(point, sizes)
        lightest, priced = np.full(self.count + 1, np.inf), np.flatnonzero(costs)
        blocks = self.blocks[program.coupling.columns[priced]] if self.count > 1 else 0 * priced
        np.minimum.at(lightest, blocks, (costs * scales)[priced])
        # A variable's scale may come from an entry that has no part in the objective, or meets no constant.
        own = finite_part(np.fmin(point.program.beside_constants, point.program.beside_costs))
        reach = REACH * self.by_block(costs * with_outputs(point, np.minimum(own, scales)))
        lightest = np.where(reach > 0, np.minimum(lightest, reach), lightest)
        lightest[-1] = lightest[:-1].min()
        return lightest

    def allowance(self, tol: float, other: PrimalPoint | None = None) -> Array:
        """How far from the optimum its own point may be, or an `other`, which gains nothing from its size."""
        if (tol, other) not in self._allowances:
            self._allowances[tol, other] = self._allowance(tol, other)
        return self._allowances[tol, other]

    def _allowance(self, tol: float, other: PrimalPoint | None) -> Array:
        scale, forgiven, inherent = self.scale, CLEAR * self.bounds.rounding, self.bounds.inherent
        if other is not None:
            scale = scale if other is self.point else np.fmin(scale, self._scale_at(other))
            rounding = finite_part(self.values(other)[1])
            forgiven, inherent = forgiven + rounding, np.minimum(inherent, CLEAR * rounding)
        # Where the objective's terms vanish, the dual's still round. They excuse that, and nothing more.
        cancelling = np.where(self.magnitude > 0, 0.0, np.minimum(NEAR_ZERO * self.bounds.terms, 1.0))
        most = np.maximum(MOST_FORGIVEN * np.maximum(scale, cancelling), CLEAR * inherent)
        underflow = UNDERFLOW * (self.program.cost_size @ self.program.is_output)
        return tol * scale + np.minimum(forgiven, most) + underflow

    def closed(self, tol: float) -> bool:
        gaps = self.bounds.upper - self.bounds.lower
        return bool(np.isfinite(gaps).all() and not self.crossed and (gaps <= self.allowance(tol)).all())
