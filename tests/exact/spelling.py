"""A model written in cvxpy, in one of several ways, and the way back from cvxpy's arrays to rationals."""

from dataclasses import dataclass
from fractions import Fraction

import cvxpy as cp
import numpy as np

from tests.exact.model import ZERO, Constraint
from tests.exact.rational import is_double, square

# By form, what adding one to a constraint's constant side takes from its row.
CONSTANT_SIDE = {">=": 1, "NonNeg": 1, "<=": -1, "max": -1, "==": 1}


@dataclass(frozen=True)
class Written:
    """What one label of a report stands for.

    form      ">=", "<=" and "==" have the constant on the right; "NonNeg" has no constant side. Each has a
              multiplier for each constraint. "max" has one for them all, and "atom" one for a curved
              constraint. "SOC" and "PSD" have one in the cone.
    places    where each constraint's multiplier is, in the flattened array
    """

    form: str
    constraints: tuple[Constraint, ...]
    places: tuple[int, ...] = (0,)


def _bare(row):
    """The name of the variable, if the row is just that."""
    return (
        next(iter(row.coefficients)) if list(row.coefficients.values()) == [1] and not row.constant else None
    )


class Spelling:
    def __init__(self, rng, model):
        self.rng, self.model = rng, model
        self.layout = {}  # variable → the model's names for its entries, flattened
        self.entries = {}  # the model's name → a scalar expression
        self.written = {}  # label → Written
        self.pending, self.constraints = list(model.constraints), []
        for block in model.blocks:
            self._declare(block)
        rng.shuffle(self.pending)
        while self.pending:
            self._constrain(self.pending.pop())
        objective = sum(map(self._term, model.objective[1:]), self._term(model.objective[0]))
        goal = cp.Maximize(-objective) if model.maximise else cp.Minimize(objective)
        self.problem = cp.Problem(goal, self.constraints)
        used = {variable.id for variable in self.problem.variables()}
        self.layout = {variable: names for variable, names in self.layout.items() if variable.id in used}

    def read(self, arrays):
        """The point with these values by variable name; None if one is missing or not finite."""
        point = dict.fromkeys(self.model.units, ZERO)
        for variable, names in self.layout.items():
            value = arrays.get(variable.name())
            if value is None or not np.isfinite(value).all():
                return None
            point |= zip(names, map(Fraction, np.ravel(value).tolist()), strict=True)
        return point

    def arrays(self, point):
        return {
            variable.name(): np.reshape([float(point[name]) for name in names], variable.shape)
            for variable, names in self.layout.items()
        }

    def held(self):
        return self.read({variable.name(): variable.value for variable in self.layout})

    def hold(self, point):
        arrays = self.arrays(point)
        for variable in self.layout:
            variable.save_value(arrays[variable.name()])  # the setter refuses what breaks an attribute

    def _declare(self, block):
        names, prefix = list(block.units), next(iter(block.units))[0]
        for candidate in block.constraints:
            entries = [_bare(row) for row in candidate.rows]
            side = len(square(entries))
            if candidate.cone == "psd" and all(entries) and len(set(entries)) == side * (side + 1) // 2:
                self._declare_matrix(prefix.upper(), candidate, entries, side)
                names = [name for name in names if name not in entries]
                break
        if len(names) > 1 and self.rng.random() < 0.5:
            self._declare_variable(prefix, names, (len(names),))
        else:
            for name in names:
                self._declare_variable(name, [name], ())

    def _declare_matrix(self, title, cone, entries, side):
        attribute = self.rng.choice(["PSD", "symmetric"])
        X = cp.Variable((side, side), name=title, **{attribute: True})
        self.layout[X] = entries
        self.entries |= {name: X[divmod(k, side)] for k, name in enumerate(entries)}
        self.pending.remove(cone)
        if attribute == "PSD":
            self.written[f"{title} PSD"] = Written("PSD", (cone,))
        else:
            self._add(X >> 0, "PSD", cone)

    def _declare_variable(self, title, names, shape):
        lower, upper = self._bounds(names, 1), self._bounds(names, -1)
        low, high = np.full(len(names), -np.inf), np.full(len(names), np.inf)
        for j, bound in lower.items():
            low[j] = -float(bound.rows[0].constant)
        for j, bound in upper.items():
            high[j] = float(bound.rows[0].constant)
        # A variable that only its attributes mention is not part of a cvxpy problem.
        others = [c for c in self.model.constraints if c not in (*lower.values(), *upper.values())]
        mentioned = any(part.names & set(names) for part in (*self.model.objective, *others))
        if self.rng.random() < 0.6 or not (mentioned and (lower or upper)) or (low > high).any():
            attributes, taken = {}, {}
        elif not low.any():
            attributes, taken = {"nonneg": True}, {"nonneg": (">=", lower)}
        else:
            attributes = {"bounds": [low.reshape(shape), high.reshape(shape)]}
            taken = {"lower": (">=", lower), "upper": ("<=", upper)}
        variable = cp.Variable(shape, name=title, **attributes)
        self.layout[variable] = names
        self.entries |= {name: variable[j] if shape else variable for j, name in enumerate(names)}
        for attribute, (form, bounds) in taken.items():
            self.written[f"{title} {attribute}"] = Written(form, tuple(bounds.values()), tuple(bounds))
            for bound in bounds.values():
                self.pending.remove(bound)

    def _bounds(self, names, sign):
        return {
            j: c
            for j, name in enumerate(names)
            for c in self.pending
            if c.cone == "nonneg" and c.rows[0].coefficients == {name: sign}
        }

    def _scalar(self, row):
        parts = [
            self.entries[n] if a == 1 else float(a) * self.entries[n] for n, a in row.coefficients.items()
        ]
        if not parts:
            return cp.Constant(float(row.constant))
        expression = sum(parts[1:], parts[0])
        return expression + float(row.constant) if row.constant else expression

    def _vector(self, rows):
        used = {name for row in rows for name in row.coefficients}
        for variable, names in self.layout.items():
            if variable.ndim == 1 and used and used <= set(names):
                product = np.array([[float(row[name]) for name in names] for row in rows]) @ variable
                constants = np.array([float(row.constant) for row in rows])
                return product + constants if constants.any() else product
        return cp.hstack([self._scalar(row) for row in rows])

    def _matrix(self, rows):
        if self.rng.random() < 0.3:
            return cp.bmat(square([self._scalar(row) for row in rows]))
        names = sorted({name for row in rows for name in row.coefficients})
        parts = [self.entries[name] * np.array(square([float(row[name]) for row in rows])) for name in names]
        return sum(parts[1:], parts[0]) + np.array(square([float(row.constant) for row in rows]))

    def _norm(self, rows):
        return cp.abs(self._scalar(rows[0])) if len(rows) == 1 else cp.norm(self._vector(rows))

    def _squares(self, rows):
        names = sorted({name for row in rows for name in row.coefficients})
        if names and not any(row.constant for row in rows) and self.rng.random() < 0.5:
            Q = [[sum(row[i] * row[j] for row in rows) for j in names] for i in names]
            if all(is_double(entry) for line in Q for entry in line):
                x = cp.hstack([self.entries[name] for name in names])
                return cp.quad_form(x, np.array(Q, dtype=float), assume_PSD=True)
        if len(rows) == 1:
            return cp.square(self._scalar(rows[0]))
        return self.rng.choice([cp.sum_squares, lambda u: cp.sum(u**2)])(self._vector(rows))

    def _term(self, term):
        spell = {"linear": lambda rows: self._scalar(rows[0]), "norm": self._norm, "squares": self._squares}
        expression = spell[term.kind](term.rows)
        return expression if term.weight == 1 else float(term.weight) * expression

    def _add(self, spelled, form, *constraints):
        label = f"c{len(self.constraints)}"
        self.constraints.append(spelled.set_label(label))
        self.written[label] = Written(form, constraints, tuple(range(len(constraints))))

    def _constrain(self, c):
        t, *u = c.rows
        if c.cone == "psd":
            self._add(self._matrix(c.rows) >> 0, "PSD", c)
        elif c.cone == "squares":
            self._add(self._squares(u) <= self._scalar(t), "atom", c)
        elif c.cone == "soc" and self.rng.random() < 0.5:
            self._add(cp.SOC(self._scalar(t), self._vector(u)), "SOC", c)
        elif c.cone == "soc":
            self._add(self._norm(u) <= self._scalar(t), "atom", c)
        else:
            self._constrain_rows(c)

    def _constrain_rows(self, first):
        group = [first]
        if self.rng.random() < 0.4:
            group += [c for c in self.pending if c.cone == first.cone and self.rng.random() < 0.7]
            self.pending = [c for c in self.pending if not any(c is member for member in group)]
        rows = [c.rows[0] for c in group]

        def spell(rows):
            return self._vector(rows) if len(rows) > 1 else self._scalar(rows[0])

        constants = np.array([float(row.constant) for row in rows]).squeeze()
        form = "==" if first.cone == "zero" else self.rng.choice([">=", ">=", "<=", "<=", "NonNeg", "max"])
        names = set().union(*(c.names for c in group))
        # A maximum is one row, and would join the blocks that it takes from.
        if (
            form == "max"
            and len(rows) > 1
            and sum(bool(names & set(b.units)) for b in self.model.blocks) == 1
        ):
            self._add(cp.max(spell([-row for row in rows])) <= 0, form, *group)
        elif form in ("max", "NonNeg"):
            self._add(cp.NonNeg(spell(rows)), "NonNeg", *group)
        elif form == "<=":
            self._add(spell([-row.homogeneous() for row in rows]) <= constants, form, *group)
        else:
            left = spell([row.homogeneous() for row in rows])
            self._add(left == -constants if form == "==" else left >= -constants, form, *group)
