"""Conic problems that lack an interior, a minimiser or an optimum, in closed form, on rotated faces.

Each comment gives the dual in the multiplier Z ⪰ 0. A congruence, and the isomorphism between the 2 × 2
semidefinite cone and the second-order cone, change neither optimum nor whether it is attained.
"""

from dataclasses import replace
from fractions import Fraction
from math import inf

from tests.exact.conic import planted
from tests.exact.model import Block, constraint, linear, variable
from tests.exact.rational import echelon, square


def matrix(*rows):
    return constraint("psd", *(entry for row in rows for entry in row))


def _block(names, cost, constraints, optimum, dual_optimum, minimiser=None, feasible=None, **findings):
    points = [p and dict(zip(names, map(Fraction, p), strict=True)) for p in (minimiser, feasible)]
    units = dict.fromkeys(names, Fraction(1))
    return Block(units, (linear(cost),), tuple(constraints), optimum, dual_optimum, *points, **findings)


def closed_forms(rng, prefix):
    """By name: those with a finite optimum, and those without."""
    names, k = [f"{prefix}0", f"{prefix}1"], rng.choice([1, 1, 2, 3, 8])
    x, y = map(variable, names)
    pinned = matrix([0, x], [x, y])  # x = 0 and y ≥ 0
    hyperbola = matrix([x, k], [k, y])
    discs = [constraint("soc", k, x - k, y), constraint("soc", 2, x + 2, y)]  # they touch at the origin
    no_slater = {"slater": False}
    neither = {"slater": False, "dual_attained": False}
    ray = {"dual_attained": False}

    def block(*data, **findings):
        return _block(names, *data, **findings)

    finite = {
        # Z₁₁ = 0 forces Z₀₁ = 0, so the last multiplier is 1 and d* = −k.
        "gap": block(x, [matrix([0, x, 0], [x, y, 0], [0, 0, k + x])], 0, -k, (0, 1), (0, 3), **no_slater),
        "gap with a row": block(x, [pinned, constraint("nonneg", k + x)], 0, -k, (0, 1), (0, 3), **no_slater),
        # Z₁₁ = 0 contradicts 2Z₀₁ = 1.
        "infinite gap": block(x, [pinned], 0, -inf, (0, 1), (0, 2), **neither),
        # sup −kZ₁₁ with 2Z₀₁ = 1.
        "dual unattained": block(x, [matrix([0, x], [x, k])], 0, 0, (0, 0), (0, 0), **neither),
        # sup −kZ₀₀ with 2Z₀₁ = 1 and Z₁₁ = −2Z₀₂. Facial reduction takes two steps.
        "two steps": block(x, [matrix([k, x, y], [x, y, 0], [y, 0, 0])], 0, 0, (0, 0), (0, 0), **neither),
        # sup −1/(4λ).
        "zero square": block(x, [constraint("squares", 0, x, y)], 0, 0, (0, 0), (0, 0), **neither),
        "discs, along": block(y, discs, 0, 0, (0, 0), (0, 0), **neither),
        "discs, across": block(x, [replace(discs[0], price=1), discs[1]], 0, 0, (0, 0), (0, 0), **no_slater),
        # Z = diag(1, 0).
        "primal unattained": block(x, [hyperbola], 0, 0, None, (k, 2 * k)),
        "unattained on a face": block(
            x, [matrix([x, k, 0], [k, y, 0], [0, 0, 0])], 0, 0, None, (k, 2 * k), **no_slater
        ),
    }
    infinite = {
        # sup −2kZ₀₁ with Z₁₁ = 1, 0 and −1.
        "weakly infeasible": block(y, [matrix([0, k], [k, y])], inf, inf, **neither),
        "weakly infeasible, no cost": block(0 * y, [matrix([0, k], [k, y])], inf, 0, **no_slater),
        "both infeasible": block(-y, [matrix([0, k], [k, y])], inf, -inf, **neither),
        # sup −2kZ₀₁ with Z₀₀ − Z₁₁ = 1.
        "strongly infeasible": block(x, [matrix([x, k], [k, -x])], inf, inf, **neither),
        "disjoint discs": block(y, [discs[0], constraint("soc", 2, x + 3, y)], inf, inf, **neither),
        "ray": block(x - y, [hyperbola], -inf, -inf, None, (k, 2 * k), **ray),
        "ray on a face": block(x - y, [pinned], -inf, -inf, None, (0, 1), **neither),
        "parabola": block(x, [constraint("squares", k * y, x)], -inf, -inf, None, (0, 1), **ray),
        "parabola in a matrix": block(x, [matrix([k, x], [x, y])], -inf, -inf, None, (0, 1), **ray),
    }
    return finite, infinite


def padded(rng, prefix):
    """A planted SDP with a zero row and column added: it keeps its KKT pair and loses its interior."""
    while len((block := planted(rng, prefix, semidefinite=True)).constraints[0].rows) != 4:
        pass
    first, *rest = block.constraints
    larger = matrix(*([*row, 0] for row in square(first.rows)), [0, 0, 0])
    return replace(block, constraints=(replace(larger, price=first.price), *rest), slater=False)


def rotated(rng, block):
    """Each matrix M becomes BMBᵀ for an invertible integer B, and some of side 2 a second-order cone."""
    return replace(block, constraints=tuple(_rotated(rng, c) for c in block.constraints))


def _rotated(rng, original):
    if original.cone != "psd":
        return original
    M = square(original.rows)
    side = range(len(M))
    if rng.random() < 0.8:
        while len(echelon(B := [[rng.randint(-2, 2) for _ in side] for _ in side])) < len(M):
            pass
        M = [[sum(a[k] * b[m] * M[k][m] for k in side for m in side) for b in B] for a in B]
    price = 64 * original.price  # room for B⁻ᵀZB⁻¹
    if len(M) == 2 and rng.random() < 0.5:
        return constraint("soc", M[0][0] + M[1][1], 2 * M[0][1], M[0][0] - M[1][1], price=price)
    return replace(matrix(*M), price=price)
