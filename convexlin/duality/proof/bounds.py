"""The two ends of a proved bracket. Each repairs a proposal, then checks it exactly before it counts."""

from __future__ import annotations

from collections import defaultdict
from itertools import islice

import numpy as np
from flint import arb, fmpq

from convexlin.duality.proof.exact import ONE, ZERO, Linear, Unprovable, rational
from convexlin.duality.proof.model import ExactModel
from convexlin.duality.proof.repair import FROM_INSIDE, ON_THE_EDGE, repaired


def upper_bound(model: ExactModel, near: list[fmpq]) -> fmpq | arb:
    """The objective at an exactly feasible point."""
    x = _with_maxima(model, near)
    if not _is_feasible(model, x):
        equations, start = [], list(x)
        for row in model.rows:
            equations.append(row.linear if row.is_equality else row.linear + Linear({len(start): ONE}))
            start += [] if row.is_equality else [rational(-float(row.linear(x)))]
        margins = ON_THE_EDGE if any(row.is_equality for row in model.rows) else FROM_INSIDE
        found = repaired(equations, start, np.arange(len(start)) >= len(x), margins)
        x = _with_maxima(model, (found or start)[: len(x)])
        if not _is_feasible(model, x):
            raise Unprovable("the point could not be made exactly feasible")
    return sum((weight * term.value(x) for weight, term in model.terms), model.objective(x))


def lower_bound(model: ExactModel, near: list[fmpq]) -> fmpq | arb:
    """The value of an affine minorant of the Lagrangian whose slope is exactly zero."""
    minorants = [term.minorants(near) for _, term in model.terms]
    weighted = list(zip((weight for weight, _ in model.terms), minorants, strict=True))
    base = model.objective + Linear.combination((weight, minorant.base) for weight, minorant in weighted)
    # The unknowns are the rows' multipliers, and each term's u times its weight.
    directions = [row.linear for row in model.rows] + [d for m in minorants for d in m.directions]
    start = [rational(row.multiplier) for row in model.rows] + [w * u for w, m in weighted for u in m.start]
    signed = np.array(
        [not row.is_equality for row in model.rows] + [m.nonneg for m in minorants for _ in m.start],
        dtype=bool,
    )

    slopes: dict[int, dict[int, fmpq]] = defaultdict(dict, {column: {} for column in base.coefficients})
    for unknown, direction in enumerate(directions):
        for column, coefficient in direction.coefficients.items():
            slopes[column][unknown] = coefficient
    equations = [Linear(entries, base.coefficients.get(column, ZERO)) for column, entries in slopes.items()]
    u = repaired(equations, start, signed, ON_THE_EDGE) or start

    lagrangian = base + Linear.combination(zip(u, directions, strict=True))
    if lagrangian.coefficients or any(value < 0 for value, sign in zip(u, signed, strict=True) if sign):
        raise Unprovable("the multipliers could not be made exactly feasible")
    own = iter(u[len(model.rows) :])
    penalties = [
        -weight * term.penalty([value / weight for value in islice(own, len(minorant.start))])
        for (weight, term), minorant in zip(model.terms, minorants, strict=True)
    ]
    return sum(penalties, lagrangian.constant)


def _with_maxima(model: ExactModel, x: list[fmpq]) -> list[fmpq]:
    x = list(x)
    for column, pieces in model.maxima:
        x[column] = max(piece(x) for piece in pieces)
    return x


def _is_feasible(model: ExactModel, x: list[fmpq]) -> bool:
    return all(row.linear(x) == 0 if row.is_equality else row.linear(x) <= 0 for row in model.rows)
