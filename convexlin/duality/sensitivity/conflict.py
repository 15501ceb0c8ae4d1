"""One irreducible set of rows that cannot all hold, in the user's names."""

from __future__ import annotations

import math

import numpy as np

from convexlin.duality.atoms.cones import Zero
from convexlin.duality.certify.facts import Contradiction
from convexlin.duality.program.affine import Array
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Conflict, ConflictRow
from convexlin.duality.sensitivity.circuit import circuit
from convexlin.duality.sensitivity.matrices import matrix_of
from convexlin.duality.sensitivity.rows import row_indices
from convexlin.duality.sensitivity.subsystems import Subsystems

LISTED_TERMS = 5
FEW = 16  # of many rows, this many of the heaviest are tried alone first, and then four times as many


def find_conflict(translation: Translation, contradiction: Contradiction) -> Conflict:
    """A deletion filter (Chinneck and Dravnieks, 1991), which tries the lightest rows first, many at a time.

    Each contradiction drops the rows that it does not use. Once the rest are affine, a `circuit` ends it.
    """
    systems, irreducible, few = Subsystems(translation, not contradiction.value), True, FEW
    program, members, tried = systems.program, systems.members, np.zeros(0, int)
    sizes, count = program.offset_size + program.apply(np.ones(program.width), magnitude=True), len(members)
    outcome: Contradiction | bool = contradiction
    while True:
        if isinstance(outcome, Contradiction):
            weights, value = systems.weights(outcome.multipliers), outcome.value
            if value and systems.is_self_contained(outcome.multipliers):
                members = np.flatnonzero(weights)
                if systems.is_affine[members].all() and (found := circuit(program, weights)):
                    members = np.flatnonzero(weights := found.multipliers)
                    shifts = -found.value / weights[members]
                    return _named(translation, systems, members, weights, found.value, shifts, True)
            least_shift = systems.least_shifts(members, weights)
        if not len(pending := np.setdiff1d(members, tried)):
            shifts = np.array([*map(least_shift, members)])
            return _named(translation, systems, members, weights, value, shifts, irreducible)
        growing = few < len(pending) // 2
        count = len(pending) - few if growing else max(min(count, len(pending) // 2), 1)
        lightest = pending[np.argsort(np.abs(weights * sizes)[pending], kind="stable")[:count]]
        rest = np.setdiff1d(members, lightest)
        # A shift that lets all hold shows that a row is needed, and is wanted in the end.
        outcome = (count == 1 and math.isfinite(least_shift(lightest[0]))) or systems.test(rest)
        if isinstance(outcome, Contradiction):
            members, count = rest, 2 * count
        elif growing:
            few *= 4
        elif count > 1:
            count //= 2
        else:
            tried, irreducible = np.append(tried, lightest), irreducible and outcome


def _named(
    translation: Translation,
    systems: Subsystems,
    members: Array,
    weights: Array,
    value: float,
    shifts: Array,
    irreducible: bool,
) -> Conflict:
    place, size = np.full(len(weights), -1), np.abs(weights[members]).max(initial=0.0) or 1.0
    place[members], found = np.arange(len(members)), []
    statements = _Statements(translation, systems.is_affine & (place >= 0))
    for entry in translation.constraints:
        rows, sign = entry.rows, entry.lowered.price_sign if entry.lowered else 1.0
        if sign is None and systems.is_matrix[rows].any():
            rows = rows[..., 0, 0]
        side = -sign if sign else 1.0  # which puts the constant side on the right
        listed = np.flatnonzero(place[rows] >= 0).tolist()
        indices = row_indices(rows.shape) if listed else ()
        for row, index in ((rows.flat[flat], indices[flat]) for flat in listed):
            weight, change = float(side * weights[row] / size + 0.0), float(-side * shifts[place[row]] + 0.0)
            found.append(
                ConflictRow(entry.label, index, weight, change, bool(sign), *statements.of(row, side))
            )
    return Conflict(found, value / size, irreducible)


class _Statements:
    """The marked rows, which are affine, in the variables' names."""

    def __init__(self, translation: Translation, marked: Array) -> None:
        self.program, self.marked = translation.program, marked
        self.A = matrix_of(self.program.entries_in(marked), (self.program.height, self.program.width))
        self.variables = list(translation.variables.items())
        self.places = np.zeros((self.program.width, 2), int)
        for number, (_, placed) in enumerate(self.variables):
            flat = np.flatnonzero(placed.free)[::-1]  # so that a symmetric pair is named by its upper entry
            self.places[placed.columns.flat[flat]] = np.column_stack([0 * flat + number, flat])

    def of(self, row: int, side: float) -> tuple[tuple[tuple[float, str], ...], int, str, float]:
        """Of the row times `side`: the first terms, the count of all, the relation and the constant."""
        if not self.marked[row]:
            return (), 0, "", np.nan
        own = slice(*self.A.indptr[row : row + 2])
        columns, values = self.A.indices[own], side * self.A.data[own]
        r = next(r for r in self.program.constraints if row < r.rows.stop)
        terms = tuple(
            zip(values[:LISTED_TERMS].tolist(), map(self._name, columns[:LISTED_TERMS]), strict=True)
        )
        relation = "=" if isinstance(r.cone, Zero) else "≤" if side > 0 else "≥"
        if r.edge_of is not None:
            term = next(term for term in self.program.terms if r.edge_of[0] < term.rows.stop)
            if term.width == 1 and np.isinf(term.rule.subset([0]).value(np.zeros((1, 1)))):
                relation = ">"
        return terms, len(values), relation, float(-side * self.program.offset[row])

    def _name(self, column: int) -> str:
        (name, placed), flat = self.variables[self.places[column, 0]], self.places[column, 1]
        index = np.unravel_index(flat, placed.columns.shape)
        return f"{name}[{', '.join(map(str, index))}]" if index else name
