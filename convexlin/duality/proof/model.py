"""The user's problem in exact arithmetic: a linear objective plus smooth terms, under linear constraints.

Every number comes from the expression tree, since the floating-point program has rounded its products of
constants. That program lends only its numbering of the columns, and the multipliers that it proposes.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from cvxpy.expressions.leaf import Leaf
from flint import fmpq

from convexlin.duality.atoms.piecewise import Kink, Max
from convexlin.duality.attributes import attribute_constraints
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.infinite_bounds import without_infinities
from convexlin.duality.labels import attribute_label, constraint_labels
from convexlin.duality.program.translation import Translation
from convexlin.duality.proof.affine import affine_atom, array_of, constant, fibres, require_small, sparse_rows
from convexlin.duality.proof.exact import ONE, Linear, Unprovable
from convexlin.duality.proof.semidefinite import require_semidefinite
from convexlin.duality.proof.terms import LogSumExp, Quadratic, Smooth, Square

COVERED = "proofs cover linear constraints with piecewise-linear, quadratic and log-sum-exp objectives"


@dataclass(frozen=True)
class Row:
    """linear = 0 or linear ≤ 0, with a proposal for its multiplier."""

    linear: Linear
    is_equality: bool
    multiplier: float


class ExactModel:
    """min objective + Σ weight·term subject to the rows.

    A maximum has a column of its own, bounded below by its pieces. While the tree is read, smooth term k
    stands in the column ~k.
    """

    def __init__(self, translation: Translation, dual: DualPoint) -> None:
        require_small(translation.program.height + translation.program.width)
        self._translation, self._shares = translation, _shares_by_column(dual)
        self._weights = dual.weights
        self._smooth: list[Smooth] = []
        self._lowered: dict[int, tuple[Any, np.ndarray]] = {}
        self._placed = {placed.variable.id: placed for placed in translation.variables.values()}
        self.rows: list[Row] = []
        self.maxima: list[tuple[int, list[Linear]]] = []  # inner ones first

        problem, multipliers = translation.problem, translation.by_label(dual.multipliers)
        labelled = list(zip(constraint_labels(problem), problem.constraints, strict=True))
        for name, placed in translation.variables.items():
            labelled += [
                (attribute_label(name, kind), c) for kind, c in attribute_constraints(placed.variable)
            ]
        for label, constraint in labelled:
            self._constrain(constraint, multipliers.get(label, 0.0))

        whole = self._lower(problem.objective.expr).item().scaled(fmpq(int(translation.sense)))
        self.objective = Linear(
            {k: value for k, value in whole.coefficients.items() if k >= 0}, whole.constant
        )
        self.terms = [(weight, self._smooth[~k]) for k, weight in whole.coefficients.items() if k < 0]
        if any(weight < 0 for weight, _ in self.terms):
            raise Unprovable("a convex term has a weight that is negative in exact arithmetic")

    def _constrain(self, constraint: cp.Constraint, multipliers: Any) -> None:
        if not isinstance(constraint, Equality | Inequality | cp.Zero | cp.NonNeg | cp.NonPos):
            raise Unprovable(f"it has a {type(constraint).__name__} constraint, and {COVERED}")
        constraint, binding = without_infinities(constraint)
        rows = self._lower(-constraint.expr if isinstance(constraint, cp.NonNeg) else constraint.expr)
        kept = np.ones(rows.shape, bool) if binding is None else binding
        proposals = np.broadcast_to(multipliers, rows.shape)[kept].tolist()
        is_equality = isinstance(constraint, Equality | cp.Zero)
        self.rows += [Row(row, is_equality, u) for row, u in zip(_linear(rows[kept]), proposals, strict=True)]

    def _lower(self, node: cp.Expression) -> np.ndarray:
        if id(node) not in self._lowered:
            if isinstance(node, cp.Variable):
                placed = self._placed[node.id]
                pairs = zip(np.ravel(placed.columns).tolist(), np.ravel(placed.free), strict=True)
                rows: Any = [Linear({column: ONE} if free else {}) for column, free in pairs]
            elif isinstance(node, Leaf):
                rows = constant(node.value, node.shape)
            elif (rows := affine_atom(node, self._lower)) is None:
                rows = self._nonlinear(node)
            self._lowered[id(node)] = node, np.reshape(np.asarray(rows, dtype=object), node.shape)
        return self._lowered[id(node)][1]

    def _nonlinear(self, atom: Any) -> Any:
        if isinstance(atom, cp.Power):
            return self._power(atom)
        if not atom.is_constant():
            if isinstance(atom, cp.quad_over_lin) and atom.args[1].is_constant():
                divisor = self._lower(atom.args[1]).item()
                return [total / divisor for total in self._sums_of_squares(atom)]
            if isinstance(atom, cp.QuadForm):
                return self._quadratic_form(atom)
            if isinstance(atom, cp.logistic):
                return [self._new(LogSumExp([Linear({}), row])) for row in self._argument(atom).flat]
            if isinstance(atom, cp.log_sum_exp):
                return [self._new(LogSumExp(list(line))) for line in fibres(atom, self._argument(atom))]
            if isinstance(atom, cp.abs | cp.norm1 | cp.norm_inf | cp.max | cp.min | cp.maximum | cp.minimum):
                return self._piecewise(atom)
        raise Unprovable(f"it uses {type(atom).__name__}, and {COVERED}")

    def _argument(self, atom: Any) -> np.ndarray:
        rows = self._lower(atom.args[0])
        return array_of(_linear(rows.flat), rows.shape)

    def _new(self, term: Smooth) -> Linear:
        self._smooth.append(term)
        return Linear({-len(self._smooth): ONE})

    def _sums_of_squares(self, atom: Any) -> list[Linear]:
        return [
            Linear.sum(self._new(Square(row)) for row in line) for line in fibres(atom, self._argument(atom))
        ]

    def _power(self, atom: Any) -> Any:
        base, p = atom.args[0], float(atom.p.value)
        if p == 2 and isinstance(base, cp.Pnorm) and base.p == 2 and not base.is_constant():
            return self._sums_of_squares(base)
        if p == 1:
            return self._lower(base)
        if p == 2:
            rows = self._argument(atom).flat
            return [self._new(Square(row)) if row.coefficients else row * row for row in rows]
        raise Unprovable(f"it uses the power {p:g}, and {COVERED}")

    def _quadratic_form(self, atom: Any) -> Linear:
        sign = ONE if atom.is_atom_convex() else -ONE
        halves = (sparse_rows(atom.args[1], self._lower, transposed) for transposed in (False, True))
        matrix = [(Linear(dict(a)) + Linear(dict(b))).scaled(sign / 2) for a, b in zip(*halves, strict=True)]
        require_semidefinite(matrix)
        return self._new(Quadratic(list(self._argument(atom).flat), matrix)).scaled(sign)

    def _piecewise(self, atom: Any) -> Any:
        sign = -ONE if isinstance(atom, cp.min | cp.minimum) else ONE
        if isinstance(atom, cp.maximum | cp.minimum):
            sides = [np.broadcast_to(self._lower(side), atom.shape).ravel() for side in atom.args]
            others = [side for side in sides if any(row.coefficients or row.constant for row in side)]
            lines = np.column_stack([others[0], [Linear({})] * atom.size] if len(others) == 1 else sides)
        elif isinstance(atom, cp.max | cp.min):
            lines = fibres(atom, self._lower(atom.args[0]))
        else:
            rows = self._lower(atom.args[0])
            lines = rows.reshape(-1, 1) if isinstance(atom, cp.abs) else fibres(atom, rows)
            lines = lines if isinstance(atom, cp.norm_inf) else lines.reshape(-1, 1)
            lines = np.hstack([lines, -lines])
        columns = np.unique(self._translation.lower(atom).entries.columns).tolist()
        tops = [
            self._maximum(c, [row.scaled(sign) for row in _linear(line)])
            for c, line in zip(columns, lines, strict=True)
        ]
        return [Linear.sum(line).scaled(sign) for line in array_of(tops, (atom.size, -1))]

    def _maximum(self, column: int, pieces: list[Linear]) -> Linear:
        top, shares = Linear({column: ONE}), self._shares[column] * self._weights[column]
        self.maxima.append((column, pieces))
        proposals = np.resize(shares, len(pieces)).tolist()
        self.rows += [Row(piece - top, False, u) for piece, u in zip(pieces, proposals, strict=True)]
        return top


def _linear(rows: Iterable[Linear]) -> list[Linear]:
    rows = list(rows)
    if any(min(row.coefficients, default=0) < 0 for row in rows):
        raise Unprovable(f"it has a smooth atom in a constraint or inside another atom, and {COVERED}")
    return rows


def _shares_by_column(dual: DualPoint) -> dict[int, np.ndarray]:
    """How the tangent divides the weight of each maximum among its pieces."""
    found: dict[int, np.ndarray] = {}
    for term in dual.program.terms:
        slopes = term.of(dual.state)
        if isinstance(term.rule, Kink):
            first = (slopes - term.rule.low) / (term.rule.high - term.rule.low)
            slopes = np.hstack([first, 1 - first])
        if isinstance(term.rule, Kink | Max):
            found.update(zip(term.outputs.tolist(), slopes, strict=True))
    return found
