"""From approximate numbers to exact ones. A face is found to half the digits, and data that place it exactly
are usually small integers; what is not simple then follows from linear equations."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
from scipy import linalg

from convexlin.duality.atoms.cones import balance, square
from convexlin.duality.certify.rational import Combination
from convexlin.duality.program.affine import Array

BLURS = (1e-13, 1e-10, 1e-7, 1e-5, 1e-3, 3e-2)  # how coarsely to round, in turn
MOST_ENTRIES = 100_000  # in a system that is solved exactly


def simplest(number: float, error: float) -> Fraction:
    """The fraction within `error` that takes fewest bits, with a power of two counted as free."""
    if not abs(number) > error or not math.isfinite(number):
        return Fraction(0)
    exact, found = Fraction(number), []
    for unit in (
        Fraction(1),
        Fraction(2) ** math.frexp(number)[1],
        Fraction(10) ** round(math.log10(abs(number))),
    ):
        limit = 1
        while abs((near := (exact / unit).limit_denominator(limit)) * unit - exact) > error:
            limit *= 2
        found.append((abs(near.numerator) * near.denominator * (1 if unit == 1 else 16), near * unit))
    return min(found)[1]


def all_simplest(numbers: Array, errors: Array) -> Array:
    return np.array(
        [simplest(*pair) for pair in zip(numbers.tolist(), errors.tolist(), strict=True)], dtype=object
    )


def rational_range(matrix: Array, units: Array, threshold: float, blur: float) -> dict[int, Array]:
    """A basis of a semidefinite matrix's range, by pivot: each vector is 1 at its own, and 0 at the others.

    The entries have these `units`, in which an eigenvalue below `threshold` counts as zero.
    """
    root = np.sqrt(balance(units).diagonal())
    values, vectors = np.linalg.eigh(square(matrix) / balance(units))
    span = vectors[:, values > threshold]
    if not span.size:
        return {}
    pivots = linalg.qr(span.T, pivoting=True)[2][: span.shape[1]]
    span = np.linalg.solve(span[pivots].T, span.T)
    return {
        int(k): all_simplest(vector * root / root[k], blur * root / root[k])
        for k, vector in zip(pivots, span, strict=True)
    }


def solution_near(
    equations: Sequence[Combination], near: Mapping[int, Fraction], units: Mapping[int, float]
) -> dict[int, Fraction] | None:
    """An exact solution of homogeneous equations. The first unknowns of `near` move, and the last stay.

    None if one moves by more than its unit: such a solution rests on the rounding in the data.
    """
    from flint import fmpq, fmpq_mat  # takes a while to load, and an ordinary problem never gets here

    place, solution = {unknown: position for position, unknown in enumerate(near)}, dict(near)
    rows = [
        {place[j]: value for j, value in equation.items() if j in place and value} for equation in equations
    ]
    rows, unknowns = [row for row in rows if row], list(near)
    if all(sum(value * near[unknowns[j]] for j, value in row.items()) == 0 for row in rows):
        return solution
    if len(rows) * len(near) > MOST_ENTRIES:
        return None
    matrix = fmpq_mat(len(rows), len(near))
    for i, row in enumerate(rows):
        for j, value in row.items():
            matrix[i, j] = fmpq(value.numerator, value.denominator)
    reduced, rank = matrix.rref()
    for line in reduced.tolist()[:rank]:
        lead, *rest = (j for j, entry in enumerate(line) if entry)
        terms = (Fraction(int(line[j].p), int(line[j].q)) * near[unknowns[j]] for j in rest)
        solution[unknowns[lead]] = -sum(terms, Fraction(0))
    return solution if all(abs(solution[j] - near[j]) <= units[j] for j in near) else None
