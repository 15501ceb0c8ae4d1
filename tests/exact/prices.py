"""Prices and uniqueness, against the set of all optimal multipliers, found by enumerating its bases."""

from fractions import Fraction
from itertools import combinations
from math import inf, isinf, isnan

import numpy as np

from tests.exact import thresholds
from tests.exact.model import ZERO, Affine
from tests.exact.rational import echelon
from tests.exact.spelling import CONSTANT_SIDE

# A point that is optimal within ε is √ε off, and so are the gradients that a price balances.
PRICE_SHARE = Fraction(1, 1000)


def _slope(term, x):
    """Of a term at x, as an affine row; None at a norm's apex."""
    if term.kind == "linear":
        return term.weight * term.rows[0]
    if term.kind == "norm" and not term(x):
        return None
    factor = 2 * term.weight if term.kind == "squares" else term.weight**2 / term(x)
    return sum((factor * row(x) * row for row in term.rows), Affine())


class MultiplierSet:
    """The convex hull of the `vertices` plus the cone of the `rays`, which go by id(constraint)."""

    def __init__(self, block, tight, normals, gradient):
        self.block, self.vertices, self.rays = block, [], []
        for size in range(len(block.units) + 1):
            for basis in combinations(range(len(tight)), size):
                columns = [*(normals[i] for i in basis), gradient, *normals]
                reduced = echelon([[column[name] for column in columns] for name in block.units])
                if not set(range(size)) <= set(reduced):
                    continue
                for k in range(size, len(columns)):  # each column that the basis spans
                    if not any(row[k] for pivot, row in reduced.items() if pivot >= size):
                        self._add(tight, {i: reduced[j][k] for j, i in enumerate(basis)}, k - size - 1)

    def _add(self, tight, weights, entering):
        if entering in weights:
            return
        if entering >= 0:
            weights = weights | {entering: -1}
        for sign in (1,) if entering < 0 else (1, -1):
            if all(sign * weight >= 0 or tight[i].cone == "zero" for i, weight in weights.items()):
                found = self.vertices if entering < 0 else self.rays
                found.append({id(tight[i]): sign * weight for i, weight in weights.items()})

    def largest(self, constraints, sign):
        """Of sign × the sum of these constraints' multipliers."""

        def gain(y):
            return sign * sum((y.get(id(c), ZERO) for c in constraints), ZERO)

        return inf if any(gain(ray) > 0 for ray in self.rays) else max(map(gain, self.vertices))


def _multiplier_set(block):
    """None where the minimiser is irrational, a function has no gradient there, or Slater fails."""
    x = block.minimiser
    tight = [c for c in block.constraints if c.cone == "psd" or c.violation(x) == 0]
    slopes = [[_slope(term, x) for term in terms] for terms in (block.objective, *(c.terms for c in tight))]
    if not block.slater or any(c.cone == "psd" for c in tight) or any(None in each for each in slopes):
        return None
    gradient, *normals = (sum(each, Affine()) for each in slopes)
    found = MultiplierSet(block, tight, [-normal for normal in normals], gradient)
    return found if found.vertices else None


def _rows(case):
    """(label, place, its constraints, their multiplier set or None) for each multiplier of a block."""
    if not case.model.regular or thresholds.has_a_near_kink(case.model):
        return
    for block in case.model.blocks:
        own, found = set(map(id, block.constraints)), _multiplier_set(block)
        for label, written in case.spelling.written.items():
            rows = zip(written.places, ([c] for c in written.constraints), strict=True)
            for place, group in [(0, written.constraints)] if written.form == "max" else rows:
                if id(group[0]) in own:
                    yield label, place, group, found


def uniqueness_faults(case):
    if (claim := case.report.multipliers_unique) is not None:
        truths = {
            found and found.largest(group, 1) == -found.largest(group, -1) for *_, group, found in _rows(case)
        }
        if False in truths if claim else truths == {True}:
            yield f"{claim}, but it is {not claim}"


def kink_faults(case):
    """A price is the optimum's right slope, which is an extreme of its multiplier."""
    prices, written = case.report.shadow_prices, case.spelling.written
    for label, place, group, found in _rows(case) if prices else ():
        if found and label in prices and (sign := CONSTANT_SIDE.get(written[label].form)):
            claim, truth = case.sign * np.ravel(prices[label])[place].item(), found.largest(group, sign)
            if isnan(claim) or claim == truth:
                continue
            if isinf(claim - truth) or abs(Fraction(claim) - truth) > _room(case, group, found, truth):
                yield f"{label}[{place}] has the price {case.shown(truth)}, not {case.shown(claim)}"


def _room(case, group, found, truth):
    """A share of the price and of the lightest force in its columns, or what is worth nothing over a step."""
    block, row = found.block, group[0].rows[0]
    reach = {name: abs(block.minimiser[name]) + unit for name, unit in block.units.items()}
    squares = [(term.weight, r) for term in block.objective if term.kind == "squares" for r in term.rows]
    curved = any(term.kind != "linear" for c in block.constraints for term in c.terms)
    costs = [term for term in block.objective if term.kind == "norm" or (curved and term.kind == "linear")]
    forces = [
        sum(weight * r.magnitude(reach) * abs(r[name] / a) for weight, r in squares)
        + sum(abs(term.weight * r[name] / a) for term in costs for r in term.rows)
        for name, a in row.coefficients.items()
    ]
    allowance = thresholds.value_allowance(block, block.optimum, block.minimiser, block.minimiser, case.tol)
    lightest = min(filter(None, forces), default=0)
    return PRICE_SHARE * (abs(truth) + lightest) + allowance / (row.magnitude(reach) or 1)
