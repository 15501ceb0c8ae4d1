"""Moving a point that satisfies linear equations and signs up to rounding to one that satisfies them exactly.

Floating point only chooses which unknowns move. What comes out is a proposal.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import linalg, optimize, sparse

from convexlin.duality.proof.checker.exact import OUT_OF_RANGE, ZERO, Linear, Unprovable, rational

LARGEST_CORE = 400  # equations that must be solved together in rational arithmetic
SMALL_CORE = 100  # with more, short equations are first eliminated one by one
ROOM = 1e5  # an unknown this many residuals above zero can absorb one
NEGLIGIBLE = 1e-7  # of two signed unknowns, one this much smaller is left where it is

# Each attempt's refinement, if any: how many residuals it keeps signed unknowns from zero.
ON_THE_EDGE = (None, 0.0, 1.0, 1.0)
FROM_INSIDE = (1.0, *ON_THE_EDGE)  # where there is an inside, this spares the long fractions of a vertex

Pivots = list[tuple[Linear, int]]  # equations, each with the unknown that it is solved for, last first


class _Scaled:
    """The equations in floating point, scaled so that each row and column has entries up to about 1."""

    def __init__(self, equations: list[Linear], values: Sequence[fmpq], signed: np.ndarray) -> None:
        self.equations = equations
        columns = [column for equation in equations for column in equation.coefficients]
        entries = np.array(
            [float(value) for equation in equations for value in equation.coefficients.values()]
        )
        rows = np.repeat(np.arange(len(equations)), [len(equation.coefficients) for equation in equations])
        self.unknowns, local = np.unique(np.array(columns, dtype=int), return_inverse=True)
        self.signed = signed[self.unknowns]
        row_scale, self.units = np.ones(len(equations)), np.ones(len(self.unknowns))
        for _ in range(6):
            for scale, index in ((row_scale, rows), (self.units, local)):
                largest = np.zeros(len(scale))
                np.maximum.at(largest, index, np.abs(entries) * row_scale[rows] * self.units[local])
                scale /= np.sqrt(np.where(largest > 0, largest, 1))
        scaled = entries * row_scale[rows] * self.units[local]
        self.matrix = sparse.csr_array((scaled, (rows, local)), (len(equations), len(self.unknowns)))
        self.residuals = row_scale * [float(equation(values)) for equation in equations]
        self.error = float(np.abs(self.residuals).max(initial=0))
        heights = np.array([float(values[unknown]) for unknown in self.unknowns.tolist()]) / self.units
        self.room = np.where(self.signed, heights, np.inf)
        if not (np.isfinite(scaled).all() and np.isfinite(self.error)) or np.isnan(self.room).any():
            raise Unprovable(OUT_OF_RANGE)


def repaired(
    equations: list[Linear], start: list[fmpq], signed: np.ndarray, margins: Sequence[float | None]
) -> list[fmpq] | None:
    """Values near `start` at which every equation is zero and every signed unknown is at least zero."""
    values = [max(value, ZERO) if sign else value for value, sign in zip(start, signed, strict=True)]
    if not (whole := _Scaled(equations, values, signed)).error:
        return values
    outer, core = _triangular_part(whole)
    while len(core) > SMALL_CORE:
        pivots, rest = _eliminated(_Scaled(core, values, signed))
        if 4 * len(pivots) < len(core):
            break
        outer, core = outer + pivots, rest
    for margin in margins:
        if margin is not None:
            _refine(_Scaled(core, values, signed), values, margin)
        scaled, trial = _Scaled(core, values, signed), list(values)
        inner, dense = _triangular_part(scaled)
        dense = _without_forced(dense, scaled, trial)
        if not _solve_together(_Scaled(dense, trial, signed), trial):
            continue
        for equation, unknown in reversed(outer + inner):
            trial[unknown] -= equation(trial) / equation.coefficients[unknown]
        if all(trial[unknown] >= 0 for unknown in np.flatnonzero(signed).tolist()):
            return trial
        if any(signed[unknown] and trial[unknown] < 0 for _, unknown in outer):
            outer, core = [], equations
    return None


def _triangular_part(scaled: _Scaled) -> tuple[Pivots, list[Linear]]:
    """Set aside, again and again, an equation that has to itself an unknown with room to move."""
    movable = set(scaled.unknowns[scaled.room > ROOM * scaled.error].tolist())
    holders: dict[int, set[int]] = defaultdict(set)
    for position, equation in enumerate(scaled.equations):
        for unknown in movable.intersection(equation.coefficients):
            holders[unknown].add(position)
    left, pivots = dict(enumerate(scaled.equations)), []
    ready = [unknown for unknown, positions in holders.items() if len(positions) == 1]
    for unknown in ready:
        if not holders[unknown]:
            continue
        (position,) = holders[unknown]
        equation = left.pop(position)
        pivots.append((equation, unknown))
        for other in movable.intersection(equation.coefficients):
            holders[other].remove(position)
            if len(holders[other]) == 1:
                ready.append(other)
    return pivots, list(left.values())


def _eliminated(scaled: _Scaled) -> tuple[Pivots, list[Linear]]:
    """Solve short equations that share no unknown, such as Σₖ pᵢₖ = 1, and substitute them in the rest."""
    room = dict(zip(scaled.unknowns.tolist(), scaled.room.tolist(), strict=True))
    longest = max(len(equation.coefficients) for equation in scaled.equations)
    solved: dict[int, Linear] = {}
    taken, rest = set[int](), []
    for equation in sorted(scaled.equations, key=lambda equation: len(equation.coefficients)):
        unknown = max(equation.coefficients, key=room.__getitem__, default=None)
        is_apart = 4 * len(equation.coefficients) <= longest and taken.isdisjoint(equation.coefficients)
        if unknown is not None and is_apart and room[unknown] > ROOM * scaled.error:
            solved[unknown] = equation.scaled(1 / equation.coefficients[unknown])
            taken.update(equation.coefficients)
        else:
            rest.append(equation)
    rest = [
        e - Linear.combination((v, solved[j]) for j, v in e.coefficients.items() if j in solved) for e in rest
    ]
    return [(equation, unknown) for unknown, equation in solved.items()], rest


def _without_forced(equations: list[Linear], scaled: _Scaled, values: list[fmpq]) -> list[Linear]:
    """Solve each equation that leaves one unknown no choice. Returns the rest, in the open unknowns."""
    room = dict(zip(scaled.unknowns.tolist(), scaled.room.tolist(), strict=True))
    movable, count = {unknown for unknown in room if room[unknown] > 0}, None
    while count != len(equations):
        pending, count, equations = equations, len(equations), []
        for equation in pending:
            live = sorted(movable.intersection(equation.coefficients), key=room.__getitem__)
            if len(live) == 1 or (len(live) == 2 and room[live[0]] < NEGLIGIBLE * room[live[1]] < np.inf):
                values[live[-1]] -= equation(values) / equation.coefficients[live[-1]]
                movable.difference_update(live)
            elif live or equation(values):
                equations.append(equation)
    reduced = []
    for equation in equations:
        still = Linear({j: value for j, value in equation.coefficients.items() if j in movable})
        reduced.append(Linear(still.coefficients, equation(values) - still(values)))
    return reduced


def _refine(scaled: _Scaled, values: list[fmpq], margin: float) -> None:
    """One step of iterative refinement: an LP, magnified to the residual's size, for a small change that
    removes the residual, keeps the signs, and leaves signed unknowns up to `margin` above zero."""
    if not scaled.error or not scaled.signed.any():
        return
    # The change is rise − fall + lift·t; only the unknowns that are short of the margin are lifted.
    room, count = scaled.room / scaled.error, len(scaled.unknowns)
    lift = 1.0 * (room < margin)
    price = np.where(room > ROOM, 1.0, 1e3)
    matrix = sparse.hstack([scaled.matrix, -scaled.matrix, (scaled.matrix @ lift)[:, None]])
    most = np.concatenate([np.full(count, np.inf), np.where(room > 1e9, np.inf, room), [margin]])
    result = optimize.linprog(
        np.concatenate([price, np.ones(count), [-1e6]]),
        A_eq=matrix,
        b_eq=-scaled.residuals / scaled.error,
        bounds=np.column_stack([np.zeros(len(most)), most]),
    )
    if not result.success:
        return
    change = result.x[:count] - result.x[count:-1] + lift * result.x[-1]
    for j in np.flatnonzero(change).tolist():
        unknown, at_zero = int(scaled.unknowns[j]), room[j] + change[j] <= 1e-9 * room[j] < np.inf
        moved = values[unknown] + rational(float(change[j] * scaled.error * scaled.units[j]))
        values[unknown] = ZERO if at_zero else moved


def _solve_together(scaled: _Scaled, values: list[fmpq]) -> bool:
    """Solve exactly for well-conditioned unknowns with most room; False if they fall short."""
    if not scaled.error:
        return True
    if len(scaled.equations) > LARGEST_CORE:
        raise Unprovable(f"more than {LARGEST_CORE} equations would have to be solved together exactly")
    usable = np.flatnonzero(scaled.room > 0)
    if not len(usable):
        return False
    weights = np.minimum(scaled.room[usable] / scaled.error, 1e12)
    _, order = linalg.qr(scaled.matrix[:, usable].toarray() * weights, mode="r", pivoting=True)
    chosen = scaled.unknowns[usable[order[: len(scaled.equations)]]].tolist()
    system = fmpq_mat([[*(e.coefficients.get(j, ZERO) for j in chosen), e(values)] for e in scaled.equations])
    reduced, rank = system.rref()
    for row in reduced.tolist()[:rank]:
        lead = next(j for j, entry in enumerate(row) if entry)
        if lead == len(chosen):
            return False
        values[chosen[lead]] -= row[-1]
    return True
