"""Affine maps and semidefinite matrices in rational arithmetic, on arrays of `Fraction`s."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import lcm

import numpy as np

from convexlin.duality.certify.tolerances import LONGEST_RATIO
from convexlin.duality.program.affine import Affine, Array, Entries

Combination = Mapping[int, Fraction]  # a factor for each of some rows


def zeros(size: int) -> Array:
    return np.full(size, Fraction(0), dtype=object)


def rational(values: Array) -> Array:
    return np.array([Fraction(value) for value in values.tolist()], dtype=object)


def is_rational(values: Array, size: int) -> bool:
    return values.shape == (size,) and all(isinstance(value, Fraction) for value in values)


def is_short(values: Array) -> bool:
    """Whether the ratios of these numbers take no more than `LONGEST_RATIO` bits, powers of two apart."""
    unit = max(np.abs(values), default=0) or 1
    parts = [part for value in values if value for part in (value / unit).as_integer_ratio()]
    return all((part // (part & -part)).bit_length() <= LONGEST_RATIO for part in parts)


def product(targets: Array, sources: Array, values: Array, vector: Array, size: int) -> Array:
    """A sparse matrix times a vector."""
    result, kept = zeros(size), vector.astype(bool)[sources]
    np.add.at(result, targets[kept], rational(values[kept]) * vector[sources[kept]])
    return result


def apply(affine: Affine, z: Array) -> Array:
    return product(*affine.entries, z, affine.size)


def adjoint(affine: Affine, y: Array, width: int) -> Array:
    rows, columns, values = affine.entries
    return product(columns, rows, values, y, width)


def whole(factors: Sequence[Fraction] | Array) -> list[Fraction]:
    """A positive multiple that doubles hold exactly, if a small one does."""
    multiple = lcm(*(factor.denominator for factor in factors))
    odd = multiple // (multiple & -multiple)
    return [factor * odd for factor in factors] if odd.bit_length() < 53 else list(factors)


def combination(affine: Affine, factors: Combination) -> tuple[dict[int, Fraction], Fraction]:
    """The coefficients by column, and the constant, of a sum of rows."""
    (starts, columns, values), constant = affine.by_row, Fraction(0)
    coefficients: dict[int, Fraction] = defaultdict(Fraction)
    for row, factor in factors.items():
        constant += factor * Fraction(affine.offset[row])
        for place in range(starts[row], starts[row + 1]):
            coefficients[columns[place]] += factor * Fraction(values[place])
    return coefficients, constant


def combined(affine: Affine, rows: Sequence[Combination], constants: Sequence[Fraction] = ()) -> Affine:
    """One row for each combination, summed exactly, so that what cancels leaves nothing behind."""
    offset, size, found = np.zeros(len(rows)), np.zeros(len(rows)), []
    for i, (factors, added) in enumerate(zip(rows, constants or [Fraction(0)] * len(rows), strict=True)):
        coefficients, constant = combination(affine, factors)
        found += [(i, column, value) for column, value in coefficients.items() if value]
        offset[i] = float(constant + added)
        size[i] = np.abs(np.array([added, *factors.values()], float)) @ [
            1,
            *affine.offset_size[list(factors)],
        ]
    places = np.array([entry[:2] for entry in found], int).reshape(-1, 2)
    return Affine(
        offset, size, (Entries(places[:, 0], places[:, 1], np.array([entry[2] for entry in found], float)),)
    )


def semidefinite_pivots(matrix: Array) -> dict[int, Array] | None:
    """The rows of LDLᵀ by pivot, which span the matrix's range; None unless it is symmetric and ⪰ 0."""
    if (matrix != matrix.T).any():
        return None
    matrix, pivots = matrix.copy(), {}
    for k in range(len(matrix)):
        if (live := np.flatnonzero(matrix[k])).size:
            if matrix[k, k] <= 0:
                return None
            pivots[k] = row = matrix[k].copy()
            matrix[np.ix_(live, live)] -= np.outer(row[live], row[live] / row[k])
    return pivots


def null_space(pivots: dict[int, Array], side: int) -> list[Combination]:
    basis: list[Combination] = []
    for free in (k for k in range(side) if k not in pivots):
        vector = {free: Fraction(1)}
        for k, row in reversed(pivots.items()):
            if entry := -sum(row[j] * value for j, value in vector.items()) / row[k]:
                vector[k] = entry
        basis.append(dict(zip(vector, whole(list(vector.values())), strict=True)))
    return basis


def bilinear(side: int, left: Sequence[Combination], right: Sequence[Combination]) -> list[Combination]:
    """The entries uᵀAv of a matrix A that is stored row by row."""
    return [{i * side + j: a * b for i, a in u.items() for j, b in v.items()} for u in left for v in right]
