"""A primal point: its value, the rounding in that, and whether it is feasible."""

from __future__ import annotations

from functools import cached_property, partial
from typing import ClassVar
from weakref import WeakValueDictionary

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.certify.perturbation import can_be_met, slack_entries, with_lost_terms
from convexlin.duality.certify.tolerances import EPSILON, LOST, UNDERFLOW, WIDENING, rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import join
from convexlin.duality.program.program import Program


class PrimalPoint:
    """A point with every function evaluated."""

    _memo: ClassVar[WeakValueDictionary[int, PrimalPoint]] = WeakValueDictionary()

    @staticmethod
    def at(program: Program, z: Array) -> PrimalPoint:
        """The point, which is not evaluated twice: z cannot change, and all else is a function of it."""
        known = PrimalPoint._memo.get(id(z))
        return known if type(known) is PrimalPoint and known.program is program else PrimalPoint(program, z)

    def __init__(self, program: Program, z: Array) -> None:
        self.program = program
        self.z, self.rows = program.evaluate(z)
        self.z.flags.writeable = self.rows.flags.writeable = False
        self._memo[id(self.z)] = self
        priced = program.cost != 0
        value = float((program.cost[priced] * self.z[priced]).sum()) + program.constant  # pairwise, unlike @
        self.value = np.inf if np.isnan(value) else value

    @cached_property
    def sizes(self) -> Array:
        """|z|, with an infinite entry counted as nothing."""
        return np.where(np.isfinite(self.z), np.abs(self.z), 0.0)

    @cached_property
    def _running_error(self) -> tuple[Array, Array, Array]:
        """Magnitudes by row and by column, and each function's steepness within its argument's rounding."""
        program, columns = self.program, self.sizes.copy()
        rows, steepness = np.zeros((2, program.height))
        for term in program.terms:
            rows[term.rows] = term.arguments.magnitude(columns)
            slopes = term.rule.steepness(term.of(self.rows), rounding(program.width) * term.of(rows))
            steepness[term.rows] = slopes.ravel()
            inherited = slopes * term.of(rows) + UNDERFLOW * term.rule.curved
            columns[term.outputs] += np.where(term.of(rows) > 0, inherited, 0).sum(axis=1)
        for r in program.constraints:
            rows[r.rows] = r.arguments.magnitude(columns)
        return rows, columns, steepness

    @property
    def magnitudes(self) -> Array:
        """What each row's rounding is proportional to: its terms, and what they inherit from arguments."""
        return self._running_error[0]

    @cached_property
    def rounding(self) -> Array:
        """The rounding bound of each column's share of the value."""
        return np.where(
            self.program.cost_size > 0, WIDENING * self.program.cost_size * self._running_error[1], 0
        )

    def excess(self, scale: Array) -> Array:
        """How far each constrained row is violated, in units of `scale`; negative where it is slack."""
        result = np.full(self.program.height, -np.inf)
        for r in self.program.constraints:
            result[r.rows] = r.cone.excess(self.rows[r.rows], scale[r.rows])
        return np.where(np.isnan(result), np.inf, result)

    def weighted_violation(self, multipliers: Array) -> Array:
        """What each row's violation gains the objective, at the price of its multiplier."""
        result = np.zeros(self.program.height)
        for r in self.program.constraints:
            result[r.rows] = r.cone.weighted_violation(self.rows[r.rows], multipliers[r.rows])
        return result

    @cached_property
    def own_excess(self) -> Array:
        return self.excess(self.magnitudes)

    @cached_property
    def nearly_feasible(self) -> bool:
        """Feasible, were each coefficient changed in its last digits."""
        finite = np.isfinite(self.value + self.rounding.sum() + self.z[~self.program.is_output].sum())
        inside = (self.own_excess <= rounding(self.program.width)).all()
        return bool(finite and inside and np.isfinite(self.magnitudes).all())

    @cached_property
    def _room(self) -> Array:
        """How far each constrained row can move and still hold; 0 where it is tight, NaN where in doubt."""
        room, errors = np.full(self.program.height, np.inf), rounding(self.program.width) * self.magnitudes
        for r in self.program.constraints:
            room[r.rows] = r.cone.room(self.rows[r.rows], errors[r.rows])
        return room

    @cached_property
    def feasible(self) -> bool:
        """Affine and piecewise-linear rows hold up to rounding, and curved ones strictly.

        A function whose argument vanishes is not curved here: ‖Ax‖ ≤ 0 holds wherever Ax = 0 does.
        """
        if not self.nearly_feasible:
            return False
        program, straight = self.program, np.zeros(self.program.width, bool)
        if not program.curved.any():
            return not self._lost.any() or self._can_be_met
        for term in program.terms:
            if term.rule.vanishes and program.nested[term.outputs].any():
                zero = self.magnitudes == 0 if any(term.rule.edges(term.width)) else self._vanishing
                straight[term.outputs] = term.of(zero).all(axis=1)
        curved, sensitive = program.curved_without(straight), False
        for r in program.constraints:
            room, own = self._room[r.rows], curved[r.rows]
            if r.edge_of is not None and not program.uses_outputs(r):
                # On the edge of a domain, the running error of the value already tells the harm.
                sensitive |= bool(own.any()) and any(term.rule.sensitive_edge for term in program.terms)
            elif not (room[own] >= 0 if isinstance(r.cone, NegativeSemidefinite) else room[own] > 0).all():
                return False
            else:
                sensitive |= bool(own.any())
        return not (sensitive or self._lost.any()) or self._can_be_met

    @cached_property
    def interior(self) -> bool:
        """A Slater point: feasible, and strictly so in every row that is not piecewise linear."""
        curved = self.program.curved
        return self.feasible and (
            not curved.any() or (bool((self._room[curved] > 0).all()) and self._can_be_met)
        )

    @cached_property
    def _vanishing(self) -> Array:
        return np.abs(self.rows) <= rounding(self.program.width) * self.magnitudes

    @cached_property
    def _lost(self) -> Array:
        """The tight rows whose constant, or a variable that matters, is lost among larger terms."""
        if not (tight := self._room == 0).any():
            return tight
        program, doubts = self.program, np.abs(self.rows) + EPSILON * self.magnitudes
        products = partial(program.apply, magnitude=True), partial(program.adjoint, magnitude=True)
        sizes = self.sizes * ~program.is_output
        lost = with_lost_terms(sizes, 0 * sizes, self.magnitudes * tight, doubts, *products)
        return lost | (tight & (program.offset_size > 0) & (doubts > LOST * program.offset_size))

    @cached_property
    def _can_be_met(self) -> bool:
        """Whether the tight rows can be made to hold exactly, without leaving any of the others."""
        program, (_, column_sizes, steepness), tight = self.program, self._running_error, self._room == 0
        if not (tight & (self.magnitudes > 0)).any():
            return True
        demand, slopes = (
            program.adjoint(np.where(tight, 0.0, 1 / self._room), magnitude=True),
            steepness.copy(),
        )
        used = program.adjoint(1.0 * tight, magnitude=True) > 0
        for term in program.terms[::-1]:
            passed = term.of(steepness) * demand[term.outputs, None]
            demand += term.arguments.adjoint(passed.ravel(), program.width, magnitude=True)
            if (linked := np.repeat(used[term.outputs], term.width)).any():
                tight[term.rows] = linked & self._vanishing[term.rows]
                used |= term.arguments.adjoint(1.0 * linked, program.width, magnitude=True) > 0
                slopes[term.rows] = term.rule.slope(term.rule.gradient(term.of(self.rows))).ravel()
        at_zero = program.adjoint(1.0 * (tight & (self.magnitudes == 0)), magnitude=True) > 0
        outputs = used & program.is_output
        links = program.output_equations(outputs, slopes)
        room = np.where(at_zero | (program.is_output & (column_sizes == 0)), 0.0, 1 / demand)
        # A row with a slack variable of its own, and ample room in it, is met by that. Its data need no look.
        rows, columns, values = slack_entries(program, tight)
        tight[rows[np.abs(values) * room[columns] >= LOST * self.magnitudes[rows]]] = False
        return can_be_met(
            join([program.entries_in(tight), links._replace(rows=links.rows + program.height)]),
            np.append(self.rows, np.zeros(outputs.sum())),
            rounding(program.width) * np.append(self.magnitudes * tight, column_sizes[outputs]),
            room,
            np.append(self._lost, np.zeros(outputs.sum(), bool)),
        )
