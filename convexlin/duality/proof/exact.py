"""Rational numbers, affine functions with rational coefficients, and the way back to doubles."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction

from flint import arb, fmpq

ZERO, ONE = fmpq(0), fmpq(1)


class Unprovable(Exception):
    """Why there is no proof."""


def rational(value: float) -> fmpq:
    if not math.isfinite(value):
        raise Unprovable("the data are not all finite")
    return fmpq(*value.as_integer_ratio())


def rounded(value: fmpq | arb, direction: float) -> float:
    """The nearest double that is not on the near side of the value; `direction` is −inf or inf."""
    if isinstance(value, arb):
        if not value.is_finite():
            return direction
        mantissa, exponent = (value.upper() if direction > 0 else value.lower()).man_exp()
        exact = int(mantissa) * Fraction(2) ** int(exponent)
    else:
        exact = Fraction(int(value.p), int(value.q))
    near = float(exact)
    return math.nextafter(near, direction) if (near < exact if direction > 0 else near > exact) else near


class Linear:
    """constant + Σ coefficient·x[column]. It is never changed, so rows may share their dictionaries."""

    __slots__ = ("coefficients", "constant")

    def __init__(self, coefficients: dict[int, fmpq], constant: fmpq = ZERO) -> None:
        self.coefficients, self.constant = coefficients, constant

    @staticmethod
    def combination(terms: Iterable[tuple[fmpq, Linear]]) -> Linear:
        coefficients: dict[int, fmpq] = defaultdict(fmpq)
        constant = ZERO
        for factor, row in terms:
            if factor:
                constant += factor * row.constant
                for column, coefficient in row.coefficients.items():
                    coefficients[column] += factor * coefficient
        return Linear({column: value for column, value in coefficients.items() if value}, constant)

    @staticmethod
    def sum(rows: Iterable[Linear]) -> Linear:
        return Linear.combination((ONE, row) for row in rows)

    def __add__(self, other: Linear) -> Linear:
        short, long = sorted((self.coefficients, other.coefficients), key=len)
        merged = dict(long) if short else long
        for column, coefficient in short.items():
            merged[column] = merged.get(column, ZERO) + coefficient
            if not merged[column]:
                del merged[column]
        return Linear(merged, self.constant + other.constant)

    def __neg__(self) -> Linear:
        return Linear({column: -value for column, value in self.coefficients.items()}, -self.constant)

    def __sub__(self, other: Linear) -> Linear:
        return self + -other

    def __mul__(self, other: Linear) -> Linear:
        if self.coefficients and other.coefficients:
            raise Unprovable("it multiplies two expressions that are not constant")
        return other.scaled(self.constant) if other.coefficients else self.scaled(other.constant)

    def __truediv__(self, other: Linear) -> Linear:
        if other.coefficients or not other.constant:
            raise Unprovable("it divides by zero or by a variable")
        return self.scaled(1 / other.constant)

    def scaled(self, factor: fmpq) -> Linear:
        if factor == ONE:
            return self
        coefficients = (
            {column: factor * value for column, value in self.coefficients.items()} if factor else {}
        )
        return Linear(coefficients, factor * self.constant)

    def __call__(self, x: Sequence[fmpq]) -> fmpq:
        return sum((value * x[column] for column, value in self.coefficients.items()), self.constant)
