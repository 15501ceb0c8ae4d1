"""Linear algebra and square roots over the rationals."""

from fractions import Fraction
from math import isqrt

ROOT_BITS = 256  # far below the spacing of doubles, so no comparison with a report depends on the rest


def root(value):
    """√value: exact for the square of a rational, and otherwise low by a factor of at most 1 − 2⁻²⁵⁶."""
    value = Fraction(value)
    return Fraction(
        isqrt(value.numerator * value.denominator << 2 * ROOT_BITS), value.denominator << ROOT_BITS
    )


def length(vector):
    return root(sum(entry * entry for entry in vector))


def is_double(value):
    return Fraction(float(value)) == value


def echelon(matrix):
    """The reduced row echelon form without its zero rows, as {pivot column: row}."""
    reduced = {}
    for row in matrix:
        for column, other in reduced.items():
            row = _cleared(row, other, column)
        column = next((j for j, entry in enumerate(row) if entry), None)
        if column is not None:
            pivot = Fraction(row[column])
            row = [entry and entry / pivot for entry in row]
            reduced = {j: _cleared(other, row, column) for j, other in reduced.items()} | {column: row}
    return reduced


def _cleared(row, other, column):
    factor = row[column]
    return [a - factor * b if b else a for a, b in zip(row, other, strict=True)] if factor else row


def solve(augmented):
    """One solution of [A | b], with the free unknowns at zero; None if there is none."""
    unknowns, reduced = len(augmented[0]) - 1, echelon(augmented)
    if unknowns in reduced:
        return None
    return [Fraction(reduced[j][-1] if j in reduced else 0) for j in range(unknowns)]


def square(entries):
    side = isqrt(len(entries))
    return [list(entries[i * side : (i + 1) * side]) for i in range(side)]


def is_semidefinite(matrix):
    """By Schur complements. A zero pivot needs a zero row."""
    while matrix:
        (pivot, *top), *rest = matrix
        if pivot < 0 or (pivot == 0 and any(top)):
            return False
        matrix = [
            [a - row[0] * b / Fraction(pivot) if b else a for a, b in zip(row[1:], top, strict=True)]
            for row in rest
        ]
    return True
