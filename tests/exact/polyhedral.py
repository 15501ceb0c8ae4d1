"""Random LPs and QPs, solved exactly by enumerating active sets."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from math import inf

from tests.exact.model import Affine, Block, Term, constraint, linear, total, variable
from tests.exact.rational import echelon, solve


def kkt_pair(names, objective, constraints):
    """A minimiser and its multipliers by position, or None if the problem is infeasible or unbounded.

    No optimum is missed: on a minimal face of the optimal set some basis of the active rows carries the
    multipliers, and every solution of that basis's KKT equations lies on the face.
    """
    gradient = {name: Affine() for name in names}
    for term in objective:
        for row in term.rows:
            for name, a in row.coefficients.items():
                gradient[name] += term.weight * a * (2 * row if term.kind == "squares" else 1)
    rows = [c.rows[0] for c in constraints]
    for size in range(min(len(names), len(rows)) + 1):
        for active in combinations(range(len(rows)), size):
            equations = [
                [*(slope[j] for j in names), *(-rows[i][name] for i in active), -slope.constant]
                for name, slope in gradient.items()
            ]
            equations += [[*(rows[i][j] for j in names), *[0] * size, -rows[i].constant] for i in active]
            if (solution := solve(equations)) is None:
                continue
            x = dict(zip(names, solution, strict=False))
            multipliers = dict(zip(active, solution[len(names) :], strict=True))
            signs = all(value >= 0 or constraints[i].cone == "zero" for i, value in multipliers.items())
            if signs and all(c.holds(x) for c in constraints):
                return x, multipliers
    return None


def solved(rng, names, objective, constraints):
    """The block with these data, and its answer."""
    data = dict.fromkeys(names, Fraction(1)), tuple(objective), tuple(constraints)
    distance = Term("squares", tuple(variable(name) - rng.randint(-4, 4) for name in names))
    nearest = kkt_pair(names, [distance], constraints)
    if nearest is None:
        # The dual is feasible just when the objective is bounded on the recession cone.
        recession = [c.mapped(Affine.homogeneous) for c in constraints]
        dual_optimum = inf if kkt_pair(names, objective, recession) else -inf
        return Block(*data, inf, dual_optimum, slater=False, dual_attained=False)
    pair = kkt_pair(names, objective, constraints)
    if pair is None:  # a bounded QP attains its infimum (Frank and Wolfe)
        return Block(*data, -inf, -inf, feasible=nearest[0], dual_attained=False)
    x, multipliers = pair
    active = [[c.rows[0][name] for name in names] for c in constraints if c.rows[0](x) == 0]
    value = total(objective, x)
    return replace(
        Block(*data, value, value, x, nearest[0], unique_multipliers=len(echelon(active)) == len(active)),
        constraints=tuple(replace(c, price=abs(multipliers.get(i, 0))) for i, c in enumerate(constraints)),
    )


def random_row(rng, names, constant=0):
    """Small integer coefficients, not all zero."""
    while not (row := Affine({name: rng.randint(-3, 3) for name in names}, constant)).coefficients:
        pass
    return row


def random_data(rng, prefix, *, quadratic, feasible=True):
    """Names, objective and constraints. If `feasible`, the rows hold at an integer point, many tightly."""
    names = [f"{prefix}{j}" for j in range(rng.randint(1, 3))]
    centre = {name: rng.randint(-2, 3) for name in names}
    rows = [rng.choice([1, 1, -1]) * variable(name) for name in names if rng.random() < 0.6]
    rows += [random_row(rng, names) for _ in range(rng.randint(0 if quadratic else 1, 3))]
    constraints = []
    for row in rows:
        cone = "zero" if rng.random() < 0.12 else "nonneg"
        slack = (cone == "nonneg") * rng.choice([0, 0, 1, 2, 5]) if feasible else rng.randint(-4, 1)
        constraints.append(constraint(cone, row - row(centre) + slack))
    objective = [linear(random_row(rng, names))] if not quadratic or rng.random() < 0.7 else []
    if quadratic:
        reach = rng.choice([0, 4, 4])
        residuals = [random_row(rng, names, rng.randint(-reach, reach)) for _ in range(rng.randint(1, 3))]
        objective.append(Term("squares", tuple(residuals), Fraction(rng.choice([1, 2, 2, 6]), 2)))
    return names, objective, constraints


def polyhedral(rng, prefix, *, quadratic):
    """An LP or QP that has a minimiser."""
    while not (block := solved(rng, *random_data(rng, prefix, quadratic=quadratic))).regular:
        pass
    return block
