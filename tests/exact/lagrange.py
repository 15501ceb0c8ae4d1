"""A report's multipliers as terms of a Lagrangian, and a search for points where that is too low."""

from fractions import Fraction

import numpy as np

from tests.exact.model import Term, linear, magnitude, total
from tests.exact.rational import is_semidefinite, length, square
from tests.exact.thresholds import CANCELLATION


class BadMultiplier(ValueError):
    pass


def rationals(value):
    parts = value if isinstance(value, list | tuple) else [value]
    entries = np.concatenate([np.ravel(part) for part in parts]).astype(float)
    if not np.isfinite(entries).all():
        raise BadMultiplier("is not finite")
    return [Fraction(entry) for entry in entries.tolist()]


def weighted_constraints(spelling, multipliers):
    """The terms of Σ λᵢgᵢ(x). A missing label counts as zero; a multiplier outside its cone raises."""
    terms = []
    for label, written in spelling.written.items():
        if label in multipliers and written.constraints:
            try:
                terms += _weighted(written, rationals(multipliers[label]))
            except BadMultiplier as error:
                raise BadMultiplier(f"the multiplier of {label} {error}") from None
    return [term for term in terms if term.weight]


def _weighted(written, z):
    first = written.constraints[0]
    conic = written.form in ("SOC", "PSD")
    if len(z) < (len(first.rows) if conic else 1 if written.form == "max" else max(written.places) + 1):
        raise BadMultiplier("has too few entries")
    if not _in_cone(written.form, z):
        raise BadMultiplier("is outside its cone")
    if conic:
        return [linear(row, -entry) for row, entry in zip(first.rows, z, strict=True)]
    if written.form == "atom":
        return [Term(term.kind, term.rows, term.weight * z[0]) for term in first.terms]
    if written.form == "max":
        return [Term("max", tuple(-c.rows[0] for c in written.constraints), z[0])]
    sign = 1 if written.form == "==" else -1
    return [linear(c.rows[0], sign * z[k]) for c, k in zip(written.constraints, written.places, strict=True)]


def _in_cone(form, z):
    if form == "SOC":
        return length(z[1:]) <= z[0] * (1 + CANCELLATION)
    if form == "PSD":
        Z, slack = square(z), CANCELLATION * max(map(abs, z))
        side = range(len(Z))
        return is_semidefinite([[(Z[i][j] + Z[j][i]) / 2 + slack * (i == j) for j in side] for i in side])
    return form == "==" or min(z) >= 0


def least_value(terms, centre, units, steps):
    """An upper bound on the infimum of the terms' sum, from the centre and from steps along each axis.

    A step is credited with the part of its slope that is left over from a cancellation.
    """
    start = total(terms, centre)
    least = start
    for name, unit in units.items():
        moving = [term for term in terms if name in term.names]
        flat = [term for term in moving if term.kind == "linear"]
        curved = [term for term in moving if term.kind != "linear"]
        slopes = [term.weight * term.rows[0][name] for term in flat]
        slope, size, rest = sum(slopes), sum(map(abs, slopes)), start - total(curved, centre)
        for step in (sign * step * unit for step in steps for sign in (1, -1)):
            x = centre | {name: centre[name] + step}
            value = rest + step * slope + total(curved, x) + CANCELLATION * abs(step) * size
            if value < least:
                least = min(least, value + CANCELLATION * magnitude(curved, x))
    return least
