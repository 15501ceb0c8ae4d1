"""The program to first order at an optimum, as a list of scalar constraints with multipliers.

A kink is written by its epigraph, with one constraint for each piece. The multipliers y of the tight
constraints are optimal just if they lie in their cones and leave Gᵀy as it is (Rockafellar, section 28).
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy import sparse

from convexlin.duality.atoms.cones import NegativeSemidefinite, Zero, balance, square
from convexlin.duality.atoms.function import TINY, ConvexFunction, Edge, Steep
from convexlin.duality.atoms.piecewise import Kink, Max
from convexlin.duality.certify.tolerances import EPSILON, rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries, entries_of, join
from convexlin.duality.program.program import ConeConstraint, Term
from convexlin.duality.search.refinement import SHARP
from convexlin.duality.sensitivity.matrices import DEPENDENT, Matrix, matrix_of, with_values
from convexlin.duality.sensitivity.optimum import WIDEST_TIE, Optimum

STEEPEST = 1e50  # stands for an infinite slope, whose square must not overflow
SMALL_FACE, LARGEST_FACE = 3e5, 3e7  # coefficients that describe the face of one semidefinite block


class TooLarge(Exception):
    """The active set would take too much memory to write out."""


class Kind(IntEnum):
    EQUATION = 0
    INEQUALITY = 1  # affine in the columns
    SMOOTH = 2  # f(a) ≤ t, by its tangent
    CONIC = 3  # one coordinate of a `ActiveCone`


@dataclass(frozen=True)
class ActiveCone:
    """Constraints whose values v lie in a curved cone: rule(v[:-1]) + v[-1] ≤ 0, or with no rule mat(v) ⪯ 0.

    A semidefinite block is given by its upper triangle, on the null space of its slack. If that is most of
    the space it is given `whole`, with new columns that move it freely off that null space.
    """

    members: Array
    rule: ConvexFunction | None = None
    whole: bool = False


@dataclass
class _Written:
    of_rows: list[Entries] = field(default_factory=list)
    of_columns: list[Entries] = field(default_factory=list)
    facts: list[Array] = field(default_factory=list)
    count: int = 0


class ActiveSet:
    """Constraint k moves by G[k]·dz when z does, and by L[k]·du when the program's rows are shifted by du.

    Those marked `loose` are known not to be tight.
    """

    def __init__(self, optimum: Optimum, loose: Array | bool = False) -> None:
        optimum = optimum.without_stray_weights()
        self.optimum, self.program, self.width = optimum, optimum.program, optimum.program.width
        self.cones: list[ActiveCone] = []
        self.of_row = np.full(self.program.height, -1)  # the constraint that is an equation's or inequality's
        self.ranks: dict[int, int] = {}  # of each semidefinite block's multiplier, by its first row
        self.has_unsure_apex = False  # whether large constants may hide a function's distance from its apex
        self.has_unsure_edge = False  # whether an infinite slope may be doing the work of its domain's edge
        self._written = written = _Written()
        with np.errstate(all="ignore"):
            for term in self.program.terms:
                self._term(term)
            for r in self.program.constraints:
                (self._semidefinite if isinstance(r.cone, NegativeSemidefinite) else self._polyhedral)(r)
        kinds, self.y, slack, self.scales, outputs = np.hstack([np.zeros((5, 0)), *written.facts])
        self.kinds, self.outputs = kinds.astype(int), outputs.astype(int)
        self.L = matrix_of(join(written.of_rows), (written.count, self.program.height))
        self.C = matrix_of(join(written.of_columns), (written.count, self.width))
        self.G = self._gradients()
        self.tight, self.gaps = self._tight(slack) & np.logical_not(loose), slack
        rounded = (self.kinds <= Kind.INEQUALITY) & (np.abs(self.y) <= DEPENDENT * self.multiplier_scales)
        if optimum.magnitude:  # what carries a share of the optimum is no rounding
            rounded &= np.abs(self.y) * self.scales <= optimum.gradient_error * optimum.magnitude
        self.y = np.where(self.tight & ~rounded, self.y, 0.0)
        self.slack = np.where(self.tight, 0.0, np.abs(slack))
        # What is tight only by its multiplier, or by a wide gap, may be slack at the exact optimum.
        self.unsure = self.tight & (self.kinds == Kind.INEQUALITY) & (slack > optimum.least_tie * self.scales)

    @property
    def signed(self) -> Array:
        """The constraints whose multiplier is not negative."""
        return (self.kinds == Kind.INEQUALITY) | (self.kinds == Kind.SMOOTH)

    @cached_property
    def is_inexact(self) -> Array:
        """The constraints whose gradient depends on the point, and so has its error."""
        return self.kinds >= Kind.SMOOTH

    @cached_property
    def binding(self) -> Array:
        """The tight constraints that stay so at every optimum, by their kind or by their multiplier."""
        least = self.optimum.tie if self.program.is_linear else self._reach
        return self.tight & ((self.kinds != Kind.INEQUALITY) | (self._shares > least))

    @property
    def is_weak(self) -> Array:
        """The constraints whose multiplier is no more than the gap may leave on a slack one."""
        return self._shares <= self._reach

    @cached_property
    def bounds(self) -> Entries:
        """The tight constraints that each fix one variable, at most one for a column."""
        single = (np.diff(self.G.indptr) == 1) & (self.kinds <= Kind.INEQUALITY)
        rows = np.flatnonzero(self.tight & single)
        rows = rows[~self.program.is_output[self.G.indices[self.G.indptr[rows]]]]
        columns, first = np.unique(self.G.indices[self.G.indptr[rows]], return_index=True)
        return Entries(rows[first], columns, self.G.data[self.G.indptr[rows[first]]])

    @cached_property
    def multiplier_scales(self) -> Array:
        """What each multiplier would be to balance the squares in its columns, at their arguments' scale."""
        optimum, sizes = self.optimum, np.zeros(self.program.height)
        for term in self.program.terms:
            if term.rule.smooth and term.rule.vanishes:
                slopes = term.rule.steepness(term.of(optimum.point.rows), term.of(optimum.row_scales))
                sizes[term.rows] = (optimum.dual.weights[term.outputs, None] * slopes).ravel()
        if not sizes.any():
            return np.zeros(len(self.y))
        G = abs(self.G)
        slopes = np.pad(self.program.adjoint(sizes, magnitude=True), (0, self.width - self.program.width))
        return G @ slopes / np.maximum(with_values(G, G.data**2) @ np.ones(self.width), TINY)

    @cached_property
    def errors(self) -> Array:
        """What the point's error does to each multiplier: within a gap ε, a square's slope is √(2εh) off."""
        curvatures = self.multiplier_scales / np.maximum(self.scales, TINY)
        by_gap = 10 * np.sqrt(self.optimum.gap * curvatures) + DEPENDENT * self.multiplier_scales
        return np.fmin(by_gap, self.optimum.gradient_error * self.multiplier_scales)

    def outweighs_slope_errors(self, members: Array, moves: Array) -> bool:
        """Whether one of these moves of multipliers is more than the error of the slopes could allow."""
        is_curved = any(term.rule.curved for term in self.program.terms)
        error = self.optimum.gradient_error if is_curved else EPSILON
        return bool((moves * self._unit_shares[members]).max() > 10 * error)

    def _add(
        self,
        kind: Kind,
        of_rows: Entries,
        y: Array,
        slack: Array | float,
        scales: Array,
        outputs: Array | int = -1,
    ) -> Array:
        """`outputs` are subtracted from the rows."""
        written = self._written
        numbers, outputs = written.count + np.arange(len(y)), np.broadcast_to(outputs, len(y))
        written.of_rows.append(of_rows._replace(rows=of_rows.rows + written.count))
        own = outputs >= 0
        written.of_columns.append(Entries(numbers[own], outputs[own], -np.ones(own.sum())))
        written.facts.append(np.array(np.broadcast_arrays(kind, y, slack, scales, outputs), float))
        written.count += len(y)
        return numbers

    def _is_implied(self, r: ConeConstraint) -> Array:
        """A function with any weight keeps away from an open or steep edge, or is at its apex."""
        if r.edge_of is None or r.edge <= Edge.CLOSED:
            return np.zeros(r.arguments.size, bool)
        term = next(term for term in self.program.terms if r.edge_of[0] < term.rows.stop)
        return self.optimum.dual.weights[term.outputs[(r.edge_of - term.rows.start) // term.width]] > 0

    @cached_property
    def _multipliers(self) -> Array:
        """By row. Those of an implied edge join the slopes at the function's apex."""
        y = self.optimum.dual.multipliers.copy()
        for r in self.program.constraints:
            if r.edge_of is not None:
                y[r.edge_of] -= y[r.rows] * self._is_implied(r)
        return y

    def _polyhedral(self, r: ConeConstraint) -> None:
        optimum, rows = self.optimum, np.arange(r.rows.start, r.rows.stop)[~self._is_implied(r)]
        kind = Kind.EQUATION if isinstance(r.cone, Zero) else Kind.INEQUALITY
        y, slack, scales = optimum.dual.multipliers[rows], -optimum.point.rows[rows], optimum.row_scales[rows]
        self.of_row[rows] = self._add(kind, _picked(rows), y, slack, scales)

    def _term(self, term: Term) -> None:
        optimum, rule, needed = self.optimum, term.rule, self.program.needed[term.outputs]
        vectors = np.arange(self.program.height), optimum.point.rows, optimum.dual.state, optimum.row_scales
        rows, a, g, scales = map(term.of, vectors)
        outputs, y = term.outputs, term.of(self._multipliers)
        weights, values = optimum.dual.weights[outputs], optimum.point.z[outputs]
        if isinstance(rule, Kink):
            high = (y[:, 0] - rule.low * weights) / (rule.high - rule.low)
            for slope, own in ((rule.low, weights - high), (rule.high, high)):
                pieces = _picked(rows[needed, 0], slope)
                slack, size = values - slope * a[:, 0], (rule.high - rule.low) * scales[:, 0]
                self._add(Kind.INEQUALITY, pieces, own[needed], slack[needed], size[needed], outputs[needed])
        elif isinstance(rule, Max):
            slack = values[:, None] - a
            size = scales + np.take_along_axis(scales, a.argmax(axis=1)[:, None], 1)
            y, slack, size, rows = (part[needed].ravel() for part in (y, slack, size, rows))
            self._add(Kind.INEQUALITY, _picked(rows), y, slack, size, outputs[needed].repeat(term.width))
        else:
            apex = needed & self._at_apex(term)
            for k in np.flatnonzero(apex).tolist():
                members = self._add(Kind.CONIC, _picked(rows[k]), y[k], 0.0, scales[k])
                bound = self._add(Kind.CONIC, join([]), weights[[k]], 0.0, np.ones(1), outputs[[k]])
                self.cones.append(ActiveCone(np.append(members, bound), rule.subset([k])))
            # The weight of a function that the objective alone uses is its cost, and cannot vary.
            if (smooth := needed & ~apex & self.program.nested[outputs]).any():
                self.has_unsure_edge |= bool((smooth & self._is_faint_on_an_edge(term)).any())
                slopes = self._slopes(rule, a, self._touching(rule, a, g, weights, scales), scales)
                i, j, entries = entries_of(slopes[smooth])
                gradients, sizes = Entries(i, rows[smooth][i, j], entries), optimum.column_scales[outputs]
                self._add(Kind.SMOOTH, gradients, weights[smooth], 0.0, sizes[smooth], outputs[smooth])

    def _at_apex(self, term: Term) -> Array:
        optimum, rule = self.optimum, term.rule
        if not rule.conic:
            return np.zeros(len(term.outputs), bool)
        distances = np.abs(term.of(optimum.point.rows) / term.of(optimum.row_scales)).max(axis=1)
        margins = rule.margin(term.of(optimum.dual.state)) * (optimum.dual.weights[term.outputs] > 0)
        apex = (distances <= optimum.tie) | (distances <= np.minimum(margins - self._reach, self._reach))
        has_constants = term.of(self.program.offset_size).any(axis=1)
        self.has_unsure_apex |= bool((apex & has_constants & (distances > optimum.least_tie)).any())
        return apex

    def _is_faint_on_an_edge(self, term: Term) -> Array:
        """As √x ≥ 0 at x = 0: a weight that is only error, times a huge slope, is a multiplier."""
        optimum, edges = self.optimum, np.array(term.rule.edges(term.width)) > Edge.CLOSED
        on_edge = edges & (term.of(optimum.point.rows) <= WIDEST_TIE * term.of(optimum.row_scales))
        worth = (optimum.dual.weights * optimum.column_scales)[term.outputs]
        least = 10 * optimum.gradient_error * (self.program.cost_size @ optimum.column_scales)
        return on_edge.any(axis=1) & (worth > 0) & (worth <= least)

    def _touching(self, rule: ConvexFunction, a: Array, g: Array, weights: Array, scales: Array) -> Array:
        """The dual's state, but the point's where a weight that is only error lets the two differ."""
        own, sound = rule.gradient(a), weights > 0
        if not any(rule.edges(a.shape[1])):  # near an edge the point says nothing of the slope
            error = 100 * self.optimum.gradient_error * rule.steepness(a, scales)
            sound &= (np.abs(rule.slope(g) - rule.slope(own)) <= error).all(axis=1)
        return np.where(sound[:, None], g, own)

    def _slopes(self, rule: ConvexFunction, a: Array, state: Array, scales: Array) -> Array:
        """With exact zeros for what is only the point's error, which would seem to fix a multiplier."""
        slopes = np.clip(np.nan_to_num(rule.slope(state)), -STEEPEST, STEEPEST)
        if rule.conic and not any(rule.edges(a.shape[1])):
            return slopes * (
                np.abs(slopes) > self.optimum.gradient_error * np.abs(slopes).max(axis=1, keepdims=True)
            )
        if rule.vanishes and not isinstance(rule, Steep):
            is_zero = rule.slope(rule.gradient(a * (np.abs(a) > self.optimum.tie * scales))) == 0
            cancels = np.abs(slopes) <= self.optimum.gradient_error * rule.slope_size(state)
            return np.where(is_zero | cancels, 0.0, slopes)
        return slopes

    def _semidefinite(self, r: ConeConstraint) -> None:
        optimum = self.optimum
        units = np.sqrt(balance(optimum.row_scales[r.rows]).diagonal())
        Y = square(optimum.dual.multipliers[r.rows]) * units * units[:, None]
        slacks, vectors = np.linalg.eigh(-square(optimum.point.rows[r.rows]) / units / units[:, None])
        shares = ((Y @ vectors) * vectors).sum(axis=0) / max(np.trace(Y), TINY)
        null = (slacks <= optimum.tie) | (slacks <= np.minimum(shares, self._reach))
        vectors[np.abs(vectors) <= optimum.gradient_error] = 0
        side, rank, others = len(null), int(null.sum()), vectors[:, ~null]
        on_face, in_full = rank**2 * side**2 / 2, side**2 * (side - rank + 1)
        whole = on_face > max(in_full, SMALL_FACE)
        if (in_full if whole else on_face) > LARGEST_FACE:
            raise TooLarge
        self.ranks[r.rows.start] = rank
        if not rank:
            return
        basis = np.eye(side) if whole else vectors[:, null]
        (i, j), frame = np.triu_indices(basis.shape[1]), sparse.csc_array(basis / units[:, None])
        pairs = entries_of(sparse.kron(frame, frame, format="csc")[:, i * basis.shape[1] + j].T)
        y = (basis.T @ Y @ basis)[i, j] * np.where(i == j, 1, 2)
        members = self._add(
            Kind.CONIC, pairs._replace(columns=pairs.columns + r.rows.start), y, 0.0, np.ones(len(y))
        )
        self.cones.append(ActiveCone(members, whole=whole))
        if whole:  # the moves UWᵀ + WUᵀ, where U spans the slack's range
            for first, second in ((i, j), (j, i)):
                k, column, values = entries_of(others[first])
                self._written.of_columns.append(
                    Entries(members[k], self.width + second[k] * (side - rank) + column, values)
                )
            self.width += others.size

    def _gradients(self) -> Matrix:
        used = np.bincount(self.L.indices, minlength=self.program.height) > 0
        A = matrix_of(self.program.entries_in(used), (self.program.height, self.width))
        G = self.L @ A
        if self.is_inexact.any():  # what is left of terms that cancel is their error
            floors = sparse.diags_array(self.optimum.gradient_error * self.is_inexact) @ abs(self.L) @ abs(A)
            G = G.multiply(abs(G) > floors)
        G = Matrix(G + self.C)
        G.eliminate_zeros()
        return G

    @property
    def _reach(self) -> float:
        """The most that a slack and its multiplier can both be, relatively, within the gap."""
        return min(10 * self.optimum.accuracy**0.5, 1e-4)

    @cached_property
    def _unit_shares(self) -> Array:
        """The part that a multiplier of 1 would have in the equations of stationarity."""
        magnitude = with_values(self.G, np.abs(self.G.data))
        sizes = magnitude.T @ np.abs(self.y)
        sizes[: self.program.width] += self.optimum.dual.residual_sizes + self.program.cost_size
        return magnitude @ (1 / np.maximum(sizes, TINY**0.5))

    @cached_property
    def _shares(self) -> Array:
        return np.abs(self.y) * self._unit_shares

    def _tight(self, slack: Array) -> Array:
        slack = slack / np.maximum(self.scales, TINY)
        # Beside a tiny constant, an inaccurate pair leaves a binding row a slack that is large for its terms.
        reach = self._reach if self.optimum.accuracy <= SHARP else np.maximum(self._reach, self._shares / 10)
        by_multiplier = slack <= np.minimum(self._shares, reach)
        tight = (self.kinds != Kind.INEQUALITY) | (slack <= self.optimum.tie) | by_multiplier
        if (near := ~tight & (slack <= WIDEST_TIE)).any():  # large tight rows place a column only roughly
            G, errors = abs(self.G), rounding(self.width) * np.maximum(self.scales, TINY)
            inverses = G.T @ (tight / errors)
            spread = G @ np.divide(1, inverses, out=np.zeros_like(inverses), where=inverses > 0)
            tight |= near & (slack * self.scales <= spread)
        return tight


def _picked(rows: Array, factor: float = 1.0) -> Entries:
    return Entries(np.arange(len(rows)), rows, np.full(len(rows), factor))
