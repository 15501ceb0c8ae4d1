"""The Lagrange dual of a non-convex quadratic problem, in symbols (Boyd and Vandenberghe, §5.1.5 and B.1).

L = xᵀPx + 2qᵀx + r is at least γ everywhere if and only if [P, q; qᵀ, r − γ] ⪰ 0.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.unary_operators import NegExpression
from scipy import sparse

from convexlin.display.algebra.notation import Math
from convexlin.display.algebra.patterns import factors
from convexlin.display.problem import Section, Typeset
from convexlin.display.statements import Page, remark
from convexlin.duality.dualize.dual import Dual
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.linear.render import equation, render
from convexlin.duality.dualize.linear.scalar import reshaped
from convexlin.duality.dualize.linear.symmetry import is_symmetric
from convexlin.duality.dualize.naming import Names
from convexlin.duality.dualize.reduced import DualProblem
from convexlin.duality.dualize.sweep import Sweep
from convexlin.duality.dualize.writer import Writer
from convexlin.duality.nonconvex.jacobians import Matrix, jacobians, offset, product
from convexlin.duality.nonconvex.quadratics import Lowered
from convexlin.duality.nonconvex.reading import Product, Reading
from convexlin.duality.nonconvex.relaxation import Moments, Relaxed
from convexlin.duality.nonconvex.search import Search
from convexlin.quiet import silenced

RECOVERY_TOL = 1e-6
FEW = 5  # rows, up to which a matrix is written entry by entry
Entries = tuple[Form, np.ndarray, np.ndarray]  # values, rows and columns


class QuadraticDual(Dual):
    """A `Dual` whose `problem` is semidefinite. Its optimum bounds the primal's, and may fall short of it."""

    def __init__(self, primal: cp.Problem) -> None:
        self._primal, reading = primal, Reading(primal)
        self._radii, self._minimises = reading.radii, isinstance(primal.objective, cp.Minimize)
        # The sweep of the linear problem gives the weight that reaches each product and each variable.
        sweep, names = Sweep.over(reading.linear), Names(primal)
        names.assign(sweep.multipliers, (), [])
        self._labelled = {label: render(forms[0]) for label, forms in sweep.labelled.items()}
        self._described = [(multiplier.variable, multiplier.meaning) for multiplier in sweep.multipliers]
        weights = {key: Form.sum(variable.shape, forms) for key, (variable, forms) in sweep.arrivals.items()}
        self._P: dict[tuple[int, int], list[cp.Expression]] = defaultdict(list)
        self._entries: dict[tuple[int, int], list[Entries]] = defaultdict(list)  # of P, from such as x₀x₁
        self._q: dict[int, list[cp.Expression]] = defaultdict(list)
        self._r = Form.sum((), sweep.linear)
        out = Writer({}, names, textbook=False)
        with silenced():  # of a long sum
            for each in reading.products:
                if each.output.id in weights and weights[each.output.id].terms:
                    self._add(each, weights[each.output.id])
            self._curved = [
                x for x in primal.variables() if any(x.id in key for key in (*self._P, *self._entries))
            ]
            self._linear = [
                (x, *equation(weights[x.id]))
                for x in primal.variables()
                if weights[x.id].terms and not any(x is other for other in self._curved)
            ]
            for x in self._curved:
                if weights[x.id].terms:
                    self._q[x.id].append(reshaped(render(weights[x.id] * 0.5), (x.size,)))
            for block in sweep.blocks:
                block.write(out, block.source, *block.forms)
            terms = [self._term(label, reading.restored(c.expr), c) for label, c in reading.labelled.items()]
            self._lagrangian = cp.AddExpression([primal.objective.expr, *terms])
            objective, self._semidefinite = self._bound(names)
            equations = [constraint for _, _, constraint in self._linear]
            self.problem = DualProblem(objective, [*self._semidefinite, *equations, *out.constraints])

    def _term(self, label: str, side: cp.Expression, constraint: cp.Constraint) -> cp.Expression:
        sign = 1.0 if self._minimises != isinstance(constraint, cp.NonNeg) else -1.0
        return _scaled(sign, cp.sum(cp.multiply(self._labelled[label], side)))

    def _add(self, each: Product, weight: Form) -> None:
        """(Ax + a)ᵀW(Bx + b), where W is a number or a diagonal matrix."""
        size, number = each.left.size, weight.uniform()
        w = render(number) if number else reshaped(render(weight), (size,))
        if (first := _entries(each.left)) and (second := _entries(each.right)):
            half = (weight.reshape((size,)) if weight.size == size else weight.spread((size,))) * 0.5
            for (x, rows), (y, columns) in ((first, second), (second, first)):
                self._entries[x.id, y.id].append((half, rows, columns))
            return
        left, right = ((jacobians(side), offset(side)) for side in (each.left, each.right))
        for x, scale, A in left[0]:
            for y, other, B in right[0]:
                if number:
                    inner = product(_transposed(A), B)
                    # cvxpy fails to compile a sparse symmetric matrix over a Parameter.
                    eye = np.eye if w.parameters() else sparse.eye_array
                    term = w * (cp.Constant(eye(size) if size > 1 else 1.0) if inner is None else inner)
                else:
                    term = product(_transposed(A), product(cp.diag(w), B))
                if each.symmetric or (x is y and is_symmetric(term)):
                    self._P[x.id, y.id].append(_scaled(scale * other, term))
                else:
                    self._P[x.id, y.id].append(_scaled(scale * other / 2, term))
                    self._P[y.id, x.id].append(_scaled(scale * other / 2, _transposed(term)))
        for (parts, _), (_, constant) in (
            [(left, right)] if each.symmetric else [(left, right), (right, left)]
        ):
            for x, scale, A in parts if constant is not None else ():
                flat = reshaped(constant, (size,))
                term = (
                    w * product(_transposed(A), flat)
                    if number
                    else product(_transposed(A), cp.multiply(w, flat))
                )
                self._q[x.id].append(_scaled(scale if each.symmetric else scale / 2, term))
        if left[1] is not None and right[1] is not None:
            squares = _sum_of_squares(left[1]) if each.left is each.right and number else None
            both = cp.multiply(*(reshaped(side[1], (size,)) for side in (left, right)))
            if number:
                self._r += number.times(cp.sum(both) if squares is None else squares)
            else:
                self._r += weight.reshape((size,)).inner(both)

    def _bound(self, names: Names) -> tuple[Any, list[cp.Constraint]]:
        """The objective, and the matrix inequality. Without q, the best γ is r itself."""
        if not self._q:
            objective = cp.Maximize(render(self._r)) if self._minimises else cp.Minimize(render(-self._r))
            return objective, [cp.PSD(_blocks(self._rows()))] if self._curved else []
        gamma = names.auxiliary("gamma", ())
        self._described.append((gamma, "bound on the Lagrangian"))
        corner = render(self._r + Form.of(gamma) * (-1.0 if self._minimises else 1.0))
        columns = [reshaped(_total(self._q.get(x.id, []), (x.size,)), (x.size, 1)) for x in self._curved]
        rows = [[*row, column] for row, column in zip(self._rows(), columns, strict=True)]
        matrix = cp.bmat([*rows, [*map(_transposed, columns), reshaped(corner, (1, 1))]])
        return (cp.Maximize if self._minimises else cp.Minimize)(gamma), [cp.PSD(matrix)]

    def _rows(self) -> list[list[cp.Expression]]:
        def block(x: cp.Variable, y: cp.Variable) -> cp.Expression:
            terms, entries = self._P.get((x.id, y.id), []), self._entries.get((x.id, y.id))
            return _total(
                [*terms, _placed(entries, (x.size, y.size))] if entries else terms, (x.size, y.size)
            )

        return [[block(x, y) for y in self._curved] for x in self._curved]

    @cached_property
    def multipliers(self) -> dict[str, Any]:
        """By label. That of a bound Δ on a norm is 2Δ times that of its square, which is the one printed."""
        return {
            label: cp.multiply(2 * self._radii[label], own) if label in self._radii else own
            for label, own in self._labelled.items()
        }

    def recover(self) -> dict[str, np.ndarray]:
        """A point that meets the dual's bound, rounded from the dual's multipliers; else a ValueError."""
        self._require_solution()
        with np.errstate(all="ignore"):
            lowered = Lowered(Reading(self.primal))
            y = lowered.multipliers({label: own.value for label, own in self.multipliers.items()})
            search = Search(lowered.program, RECOVERY_TOL)
            search.round(lowered.program, Relaxed(y, self._moments(lowered), np.inf))
        if not search.done or search.evidence.upper is None:
            raise ValueError(
                "no feasible point was found that meets the dual's bound, so there may be a duality gap; "
                "convexlin.solve gives the best point found, and the bracket"
            )
        return lowered.values(search.evidence.upper.x)

    def _moments(self, lowered: Lowered) -> Moments:
        columns = {placed.variable.id: placed.columns.ravel() for placed in lowered.variables.values()}
        mean, second = np.zeros(lowered.width), np.zeros((lowered.width,) * 2)
        if self._curved and (matrix := self._semidefinite[0].dual_value) is not None:
            at = np.concatenate([columns[x.id] for x in self._curved])
            second[np.ix_(at, at)] = np.atleast_2d(matrix)[: len(at), : len(at)]
            mean[at] = matrix[-1, :-1] if self._q else 0.0
        covariance = second - np.outer(mean, mean)
        for x, sign, constraint in self._linear:
            mean[columns[x.id]] = (
                0.0 if constraint.dual_value is None else -sign * np.ravel(constraint.dual_value)
            )
        return Moments(mean, covariance)

    def derivation(self) -> Typeset:
        """The primal, the Lagrangian as a quadratic function, and the dual; it has `str` and `latex()`."""
        page = self._page()
        primal = page.problem(self.primal)
        lagrangian = page.equation(Math("L", r"\mathcal{L}"), self._lagrangian)
        side, extremum = ("at least", "infimum") if self._minimises else ("at most", "supremum")
        reasons = [
            remark("", f"g is the {extremum} of L, which is quadratic in the variables."),
            remark("", f"g is {side} the objective below if and only if the matrix is semidefinite."),
            remark("", f"The optimum is {side} g, whether or not the problem is convex."),
            *self._notes(),
        ]
        dual = page.problem(self.problem)
        return page.typeset(
            ("Primal", primal), ("Lagrangian", [lagrangian]), ("Dual function", reasons), ("Dual", dual)
        )

    def _page(self) -> Page:
        also = [self._lagrangian, self.problem.objective, *self.problem.constraints]
        return Page(self.primal, {id(variable): meaning for variable, meaning in self._described}, also)

    def _typeset(self) -> Typeset:
        page = self._page()
        page.introduce(self.primal)
        return page.typeset(("", [*page.problem(self.problem), *self._notes()]))

    def _notes(self) -> list[Section]:
        return [remark("note", "each bound on a norm is squared")] * bool(self._radii)


def _transposed(matrix: Matrix) -> Matrix:
    if matrix is None or matrix.size == 1:
        return matrix
    return matrix.args[0] if isinstance(matrix, cp.transpose) else matrix.T


def _sum_of_squares(constant: cp.Expression) -> cp.Expression:
    found = factors(constant)
    if not (found.arrays or found.scalars or found.divisors):
        return cp.Constant(constant.size * found.number**2)
    return cp.sum_squares(constant.args[0] if isinstance(constant, NegExpression) else constant)


def _scaled(number: float, term: cp.Expression) -> cp.Expression:
    return term if number == 1 else number * term


def _entries(node: cp.Expression) -> tuple[cp.Variable, np.ndarray] | None:
    """For some entries of a variable, their positions in it."""
    if isinstance(node, index | special_index) and isinstance(x := node.args[0], cp.Variable):
        return x, np.ravel(np.arange(x.size).reshape(x.shape)[node.get_data()[-1]])
    return None


def _placed(entries: list[Entries], shape: tuple[int, int]) -> cp.Expression:
    if shape[0] == shape[1] and all(np.array_equal(rows, columns) for _, rows, columns in entries):
        return cp.diag(render(Form.sum(shape[:1], (form.scatter(shape[:1], at) for form, at, _ in entries))))
    if max(shape) <= FEW:
        cells = defaultdict(list)
        for form, rows, columns in entries:
            for position, place in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)):
                cells[place].append(form.take(position) if form.size > 1 else form.reshape(()))
        return cp.bmat(
            [[render(Form.sum((), cells[i, j])) for j in range(shape[1])] for i in range(shape[0])]
        )
    return render(Form.sum(shape, (form.scatter(shape, (rows, columns)) for form, rows, columns in entries)))


def _total(terms: list[cp.Expression], shape: tuple[int, ...]) -> cp.Expression:
    """The sum, led by a positive term."""
    terms = sorted((reshaped(term, shape) for term in terms), key=lambda term: factors(term).number < 0)
    return cp.AddExpression(terms) if len(terms) > 1 else terms[0] if terms else cp.Constant(np.zeros(shape))


def _blocks(rows: list[list[cp.Expression]]) -> cp.Expression:
    return rows[0][0] if len(rows) == 1 else cp.bmat(rows)
