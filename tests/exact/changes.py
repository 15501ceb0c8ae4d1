"""Changes to a block whose effect on its answer is known exactly."""

from dataclasses import replace
from fractions import Fraction
from math import ceil

from tests.exact.model import ZERO, constraint, linear, variable
from tests.exact.polyhedral import random_row


def substituted(block, name, replacement):
    """The block with the variable `name` replaced by an affine function of itself and the others."""

    def change(row):
        return row.substituted(name, replacement)

    def moved(x):
        return x and x | {name: (x[name] - replacement(x | {name: ZERO})) / replacement[name]}

    return replace(
        block,
        units=block.units | {name: block.units[name] / abs(replacement[name])},
        objective=tuple(term.mapped(change) for term in block.objective),
        constraints=tuple(c.mapped(change) for c in block.constraints),
        minimiser=moved(block.minimiser),
        feasible=moved(block.feasible),
    )


def shifted(block, offsets):
    for name, offset in offsets.items():
        block = substituted(block, name, variable(name) - offset)
    return block


def sheared(rng, block):
    if len(block.units) < 2:
        return block
    name, other = rng.sample(list(block.units), 2)
    return substituted(block, name, variable(name) + rng.choice([-2, -1, 1, 2]) * variable(other))


def scaled_objective(block, factor):
    return replace(
        block,
        objective=tuple(replace(term, weight=term.weight * factor) for term in block.objective),
        constraints=tuple(replace(c, price=c.price * factor) for c in block.constraints),
        optimum=block.optimum * factor,
        dual_optimum=block.dual_optimum * factor,
    )


def scaled_constraint(original, factor):
    rows = [row * factor for row in original.rows]
    if original.cone == "squares":  # ‖fu‖² ≤ f²t, whose multiplier shrinks as much
        rows[0] *= factor
        factor *= factor
    return replace(original, rows=tuple(rows), price=original.price / factor)


def scaled_rows(block, factors):
    pairs = zip(block.constraints, factors, strict=True)
    return replace(block, constraints=tuple(scaled_constraint(c, factor) for c, factor in pairs))


def scaled_variables(block, factors):
    for name, factor in factors.items():
        block = substituted(block, name, variable(name) * (1 / factor))
    return block


def magnified(block, factor):
    """Every variable and every constant of a row grows by `factor`. The optimum stays."""
    block = scaled_variables(block, dict.fromkeys(block.units, factor))
    return scaled_rows(block, [factor] * len(block.constraints))


def with_constant(block, constant):
    return replace(
        block,
        objective=(*block.objective, linear(constant)),
        optimum=block.optimum + constant,
        dual_optimum=block.dual_optimum + constant,
    )


def slack_row(rng, row, x):
    """row ≤ a power of ten up to 1e12, or up to what leaves it slack at x."""
    return constraint("nonneg", max(10 ** rng.randint(3, 12), 2 * ceil(row.magnitude(x))) - row)


def with_loose_bounds(rng, block):
    """Needs a KKT pair. That stays one, and a Slater point can move towards it until the new rows hold."""
    rows = [sign * variable(name) for name in block.units for sign in (1, -1) if rng.random() < 0.7]
    rows += [random_row(rng, block.units)] if rng.random() < 0.3 else []
    loose = [slack_row(rng, row, block.minimiser) for row in rows]
    return replace(block, constraints=(*block.constraints, *loose))


def with_big_m(rng, block, name):
    """A new variable s ≥ 0 that relaxes one inequality, at a cost far above its price, so that s = 0."""
    s, constraints = variable(name), list(block.constraints)
    cost = price = 10 ** rng.randint(4, 12)
    cheap = [i for i, c in enumerate(constraints) if c.cone in ("nonneg", "soc") and 2 * c.price < cost]
    if cheap and block.slater and rng.random() < 0.8:  # a relaxed cone could gain an interior
        i = rng.choice(cheap)
        first, *rest = constraints[i].rows
        constraints[i] = replace(constraints[i], rows=(first + s, *rest))
        price -= constraints[i].price
    return replace(
        block,
        units=block.units | {name: Fraction(1, 2 ** rng.choice([0, 0, cost.bit_length()]))},
        objective=(*block.objective, linear(cost * s)),
        constraints=(*constraints, constraint("nonneg", s, price=price)),
        minimiser=block.minimiser | {name: ZERO},
        feasible=block.feasible | {name: ZERO},
    )
