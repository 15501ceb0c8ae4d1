"""SOCPs, QCQPs and SDPs with a planted KKT pair and a planted Slater point, or with a closed form."""

from fractions import Fraction

import numpy as np

from tests.exact.model import Affine, Block, Term, constraint, linear, total, variable
from tests.exact.polyhedral import random_row
from tests.exact.rational import length

INTEGER_NORMS = [(3, 4), (4, -3), (0, 2), (-1, 0), (5, 12), (1, 2, 2), (2, -3, 6), (-2, 1, 2), (2,), (-1,)]


def unimodular(rng, side):
    """An integer matrix and its integer inverse."""
    B, inverse = np.eye(side, dtype=int), np.eye(side, dtype=int)
    for _ in range(rng.randint(0, 2 * side)):
        (i, j), k = rng.sample(range(side), 2), rng.choice([-2, -1, -1, 1, 1])
        B[i] += k * B[j]
        inverse[:, j] -= k * inverse[:, i]
    return B, inverse


class Planting:
    """Adds constraints and terms with chosen multipliers, then the linear cost that makes x stationary.

    Every curved constraint is strict at x + step. The step's first entry is 1, which keeps the data integer.
    """

    def __init__(self, rng, x, step):
        self.rng, self.x, self.step = rng, x, step
        self.objective, self.constraints, self.cost = [], [], Affine()

    def row(self, value, rise=None):
        """A random row with this value at x, and greater by `rise` at x + step."""
        row = random_row(self.rng, self.x)
        if rise is not None:
            row += (rise - row(self.step)) * variable(next(iter(self.x)))
        return row - row(self.x) + value

    def constrain(self, cone, rows, multipliers):
        if any(row.coefficients for row in rows):
            price = max(map(abs, multipliers))
            self.constraints.append(constraint(cone, *rows, price=price))
            self.cost += sum(z * row.homogeneous() for z, row in zip(multipliers, rows, strict=True))

    def inequality(self):
        slack, price = self.rng.choice([(0, 1), (0, 3), (0, 0), (2, 0)])
        self.constrain("nonneg", [self.row(slack, self.rng.randint(0, 3))], [price])

    def equality(self):
        self.constrain("zero", [self.row(0, 0)], [self.rng.randint(-3, 3)])

    def second_order(self):
        u, k = self.rng.choice(INTEGER_NORMS), self.rng.choice([0, 1, 1, 2])
        t, multipliers = length(u), [k * length(u), *(-k * entry for entry in u)]
        if self.rng.random() < 0.2:  # at the apex, where any multiplier in the cone will do
            t, u, multipliers[0] = 0, [0] * len(u), multipliers[0] + self.rng.randint(0, 1)
        elif k == 0:
            t += self.rng.randint(0, 2)
        inner = [self.rng.randint(-1, 1) for _ in u]
        rows = [self.row(t, 2 + self.rng.randint(0, 2) - t)]
        rows += [self.row(entry, target - entry) for entry, target in zip(u, inner, strict=True)]
        self.constrain("soc", rows, multipliers)

    def quadratic(self):
        u, k = [self.rng.randint(-2, 2) for _ in range(self.rng.randint(1, 2))], self.rng.randint(0, 3)
        t = sum(entry * entry for entry in u)
        rows = [self.row(t, self.rng.randint(0 if t else 1, 2)), *(self.row(entry, -entry) for entry in u)]
        self.constrain("squares", rows, [k, *(-2 * k * entry for entry in u)])

    def semidefinite(self):
        S, Z = complementary(self.rng, self.rng.randint(2, 3))
        side = range(len(S))
        upper = {(i, j): self.row(S[i][j], int(i == j)) for i in side for j in side if i <= j}
        rows = [upper[min(i, j), max(i, j)] for i in side for j in side]
        self.constrain("psd", rows, [z for row in Z for z in row])

    def norm_cost(self):
        u = self.rng.choice(INTEGER_NORMS)
        at = self.rng.choice([0, 1, 1])  # at 0 the same subgradient serves
        rows = tuple(self.row(at * entry) for entry in u)
        self.objective.append(Term("norm", rows, length(u)))
        self.cost -= sum(entry * row.homogeneous() for entry, row in zip(u, rows, strict=True))

    def squares_cost(self):
        row = self.row(self.rng.randint(-2, 2))
        self.objective.append(Term("squares", (row,)))
        self.cost -= 2 * row(self.x) * row.homogeneous()

    def block(self):
        objective = (linear(self.cost), *self.objective)
        value = total(objective, self.x)
        inside = {name: self.x[name] + self.step[name] for name in self.x}
        units = dict.fromkeys(self.x, Fraction(1))
        return Block(units, objective, tuple(self.constraints), value, value, self.x, inside)


def complementary(rng, side):
    """Integer S, Z ⪰ 0 with SZ = 0, whose ranks need not add up to the side."""
    B, inverse = unimodular(rng, side)
    rank = rng.randint(0, side - 1)
    s = [rng.randint(1, 3) * (i < rank) for i in range(side)]
    z = [rng.choice([0, 1, 1, 2]) * (i >= rank) for i in range(side)]
    return (B @ np.diag(s) @ B.T).tolist(), (inverse.T @ np.diag(z) @ inverse).tolist()


def planted(rng, prefix, *, semidefinite):
    names = [f"{prefix}{j}" for j in range(rng.randint(2, 4))]
    x = {name: Fraction(rng.randint(-3, 3)) for name in names}
    plant = Planting(rng, x, {name: rng.randint(-1, 1) for name in names} | {names[0]: 1})
    curved = [plant.second_order, plant.second_order, plant.quadratic, plant.norm_cost]
    (plant.semidefinite if semidefinite else rng.choice(curved))()
    for _ in range(rng.randint(0, 2)):
        rng.choice([*curved, plant.squares_cost, plant.inequality, plant.inequality, plant.equality])()
    return plant.block()


def standard_form(rng, prefix):
    """min ⟨C, X⟩ with linear constraints on X ⪰ 0."""
    S, Z = complementary(rng, rng.randint(2, 3))
    side = range(len(S))
    names = {(i, j): f"{prefix}{min(i, j)}{max(i, j)}" for i in side for j in side}
    x = {name: Fraction(S[i][j]) for (i, j), name in names.items()}
    plant = Planting(rng, x, {name: int(i == j) for (i, j), name in names.items()})
    plant.constrain("psd", [variable(name) for name in names.values()], [z for row in Z for z in row])
    for _ in range(rng.randint(1, 3)):
        rng.choice([plant.equality, plant.equality, plant.inequality])()
    return plant.block()


def ball(rng, prefix):
    """min cᵀx with ‖x‖ ≤ r, whose optimum −r‖c‖ is seldom rational."""
    names = [f"{prefix}{j}" for j in range(rng.randint(2, 3))]
    cost, radius = random_row(rng, names), rng.randint(1, 5)
    size = length(cost.coefficients.values())
    # c‖c‖/‖c‖² rather than c/‖c‖, so that a root rounded down leaves the point feasible.
    x = {name: -radius * cost[name] * size / cost(cost) for name in names}
    cone, bound, price = rng.choice([("soc", radius, size), ("squares", radius**2, size / (2 * radius))])
    inside = constraint(cone, bound, *map(variable, names), price=price)
    units, centre = dict.fromkeys(names, Fraction(1)), dict.fromkeys(names, Fraction(0))
    return Block(units, (linear(cost),), (inside,), cost(x), cost(x), x, centre)
