"""What the contract in docs/reports.md requires and forbids. Between the two, either verdict stands."""

from dataclasses import replace
from fractions import Fraction
from math import inf

from tests.exact.model import ZERO, Affine, linear, magnitude, total
from tests.exact.rational import is_semidefinite, square

# "Within tol" leaves open what exactly is summed into a size. So an error above BAND·tol of the most generous
# size must be rejected, and one below tol/BAND of the least generous size must be accepted.
BAND = 10
# "Its own last digits" and "the rounding of the evaluation", as a share of the summed terms: 256 units of
# 2⁻⁵³, enough for sums of a few dozen products and for a small eigenvalue problem.
LAST_DIGITS = Fraction(1, 2**45)
# What rounding an exact answer to doubles can do, and so what no verifier may hold against a point.
ONE_ROUNDING = Fraction(1, 2**52)
# Near zero the value's allowance is tol, "and less where the problem's own numbers are small". The contract
# gives no formula, so the audit insists only once the objective's terms are this many times below one.
SMALL = 100
# Rays and multipliers are normalised and converted after they are checked. What should cancel in them must do
# so to this share of its terms: well above the last digits, and well below any solver's tolerance.
CANCELLATION = Fraction(1, 10**11)


def is_finite(value):
    return abs(value) < inf


def within(c, x, share, floor=0):
    """Whether c holds up to `share` of its terms, read generously, or up to `floor` where they can vanish."""

    def slack(row, size):
        vanishing = 0 if row.constant else max(1, sum(map(abs, row.coefficients.values())))
        return max(share * size, floor * vanishing)

    if c.cone != "psd":
        return c.violation(x) <= slack(c.rows[0], magnitude(c.terms, x))
    M, sizes = square([row(x) for row in c.rows]), square([row.magnitude(x) for row in c.rows])
    for i, rows in enumerate(square(c.rows)):
        cancelled = sum(size - abs(entry) for size, entry in zip(sizes[i], M[i], strict=True))
        M[i][i] += slack(rows[i], abs(M[i][i]) + cancelled) + LAST_DIGITS * sum(sizes[i])
    return is_semidefinite(M)


def must_reject_row(c, x, tol):
    return not within(c, x, BAND * tol, BAND * tol)


def must_accept_row(c, x, tol):
    if c.cone != "psd":
        size = c.rows[0].magnitude(x) + total(c.terms[1:], x)
        return c.violation(x) <= tol / BAND * size
    M = square([row(x) for row in c.rows])
    for i, row in enumerate(M):
        row[i] += tol / BAND * abs(row[i])
    return is_semidefinite(M)


def has_a_near_kink(model):
    """docs/prices.md counts a row within 1e-9 of its terms as tight, and its kink as being at the optimum."""
    x, rows = model.minimiser, [c.rows[0] for c in model.constraints if c.cone == "nonneg"]
    return x is not None and any(0 < row(x) * 10**9 <= row.magnitude(x) for row in rows)


def sensitivity(part, *points):
    """How far the optimum of a block or model moves per relative change of its data, judged at the points."""
    return max(
        magnitude(part.objective, x)
        + sum(c.price * magnitude(c.terms, x) for c in part.constraints if c.price)
        for x in points
    )


def near_zero(part, anchor):
    """The size that may stand in for an optimum near zero: at most one, and less if the terms are small."""
    reach = {name: max(abs(anchor[name]), unit) if anchor[name] else 1 for name, unit in part.units.items()}
    size = sum(
        term.weight * sum(row.magnitude(reach) ** (2 if term.kind == "squares" else 1) for row in term.rows)
        for term in part.objective
    )
    return min(1, SMALL * size) if size else 1


def _constant(terms):
    return sum((term.weight * term.rows[0].constant for term in terms if term.kind == "linear"), ZERO)


def value_allowance(part, value, anchor, x, tol):
    """The most by which a number may differ from `value`, an optimum of `part`, and be within tol of it."""
    size = max(abs(value), near_zero(part, anchor))
    return BAND * tol * size + LAST_DIGITS * sensitivity(part, anchor, x)


def value_errors(model, x, tol):
    """(error, allowance) for the whole, then for each block, since no block may excuse another."""
    anchor = model.anchor
    yield total(model.objective, x) - model.optimum, value_allowance(model, model.optimum, anchor, x, tol)
    for block in model.blocks:
        # Nothing says which block a constant belongs to, so a block's value may be read with or without it.
        size = max(abs(block.optimum), abs(block.optimum - _constant(block.objective)))
        yield total(block.objective, x) - block.optimum, value_allowance(block, size, anchor, x, tol)


def must_accept_value(model, x, tol):
    """Whether the value is right in the whole and in every part that a verifier could call independent."""
    best = model.minimiser
    for terms in (model.objective, *(block.objective for block in model.blocks), *_independent_parts(model)):
        value = total(terms, best)
        size = min(abs(value), abs(value - _constant(terms)))
        rounding = ONE_ROUNDING * sum(term.magnitude(best, expanded=False) for term in terms)
        if abs(total(terms, x) - value) > tol / BAND * size + rounding:
            return False
    return True


def _independent_parts(model):
    """The objective's terms, grouped by the variables that curved terms and priced constraints join."""
    curved = [term for term in model.objective if term.kind == "norm"]
    squares = [term for term in model.objective if term.kind == "squares"]
    curved += [replace(term, rows=(row,)) for term in squares for row in term.rows]  # each is a function
    groups = [{name} for name in model.units]
    for joined in (part.names for part in (*curved, *(c for c in model.constraints if c.price))):
        merged = set().union(*(group for group in groups if group & joined))
        groups = [group for group in groups if not group & joined] + [merged]
    cost = sum(term.weight * term.rows[0] for term in (*model.objective, linear(0)) if term.kind == "linear")
    for group in groups:
        own = Affine({name: cost[name] for name in group})
        yield [linear(own), *(term for term in curved if term.names & group)]


def bound_allowance(model, value, points, priced, tol):
    """How far a bound without a proof may lie on the wrong side of `value`.

    With a KKT pair, that is what the last digits of the data explain. `priced` is the size of the rows
    under the report's own multipliers, which count only up to tol: beyond that, and wherever there is no KKT
    pair, the contract asks for a certificate that the last digits cannot spoil.
    """
    anchor = model.anchor
    floor = near_zero(model, anchor)
    rounding = LAST_DIGITS * (sensitivity(model, anchor, *points) + floor)
    tolerated = BAND * tol * max(abs(value), floor)
    return rounding + (min(LAST_DIGITS * priced, tolerated) if model.regular else tolerated)
