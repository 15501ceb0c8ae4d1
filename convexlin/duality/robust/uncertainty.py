"""The set that a supremum runs over, and the parts into which it falls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from numbers import Integral
from typing import Any

import cvxpy as cp
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.index import index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.wraps import nonneg_wrap
from cvxpy.atoms.atom import Atom
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.constraints import Equality, Inequality

from convexlin.cvxpy_internals import epigraph, free_variables, rewritten, subtrees, values_preserved
from convexlin.display.algebra.patterns import factors, is_matmul
from convexlin.duality.inner import solve_inner
from convexlin.duality.problem.attributes import attribute_constraints, is_structured
from convexlin.duality.report import Status

ENTRYWISE = (Elementwise, cp.AddExpression, NegExpression, cp.multiply, DivExpression)
_OF_NONNEGATIVES = (cp.entr, cp.rel_entr, cp.kl_div, cp.log)


class Uncertainty:
    def __init__(self, variables: list[cp.Variable], constraints: list[cp.Constraint]) -> None:
        self.variables, self.constraints, self.ids = variables, constraints, {u.id for u in variables}

    def affects(self, node: Any) -> bool:
        """Whether the node depends on the set's variables."""
        return any(variable.id in self.ids for variable in node.variables())

    def determines(self, node: Any) -> bool:
        """Whether it depends on no other variable."""
        return all(variable.id in self.ids for variable in free_variables(node))

    def around(self, node: cp.Expression) -> Uncertainty:
        """The factor of the set that the node depends on."""
        reached = {v.id for v in node.variables()}
        links = [{v.id for v in c.variables()} for c in self.constraints]
        while more := set().union(*(link - reached for link in links if link & reached)):
            reached |= more
        if self.ids <= reached:
            return self
        constraints = [c for c, link in zip(self.constraints, links, strict=True) if link & reached]
        return Uncertainty([u for u in self.variables if u.id in reached], constraints)

    @cached_property
    def _constraints_by_row(self) -> dict[int | None, list[cp.Constraint]] | None:
        """Those on one row of the variables, and under None those with a row for each; if that is all."""
        counts = {u.shape[:1] for u in self.variables}
        if len(counts) > 1 or counts == {()} or any(map(is_structured, self.variables)):
            return None
        implied = [c for u in self.variables for _, c in attribute_constraints(u) if u.attributes["bounds"]]
        found: dict[int | None, list[cp.Constraint]] = defaultdict(list)
        for c in map(_entrywise, (*self.constraints, *(c for c in implied if isinstance(c, Inequality)))):
            if (i := self.row_of(c)) is None and not (
                isinstance(c, Equality | Inequality) and c.shape[:1] in counts
            ):
                return None
            found[i].append(c)
        return found

    @cached_property
    def is_product(self) -> bool:
        """Whether each row of the variables may be chosen by itself."""
        return self._constraints_by_row is not None and all(
            self.in_row(cp.Constant(0), i, whole=True) for i in range(self.variables[0].shape[0])
        )

    def row_of(self, node: Any) -> int | None:
        """The one row of the variables that the node takes by indexing, if it takes nothing else of them."""
        rows = set(self._rows_taken(node))
        return rows.pop() if len(rows) == 1 else None

    def _rows_taken(self, node: Any) -> Iterator[int | None]:
        if (key := self._key(node)) is not None:
            yield key[0] % node.args[0].shape[0]
        elif self.affects(node):
            yield from (
                (i for a in node.args for i in self._rows_taken(a))
                if isinstance(node, Atom | cp.Constraint)
                else [None]
            )

    def _key(self, node: Any) -> tuple[Any, ...] | None:
        """That of u[i, …] for a variable of the set."""
        if not (isinstance(node, index) and isinstance(u := node.args[0], cp.Variable) and u.id in self.ids):
            return None
        key = key if isinstance(key := node.get_data()[-1], tuple) else (key,)
        return key if isinstance(key[0], Integral) else None

    def in_row(self, node: cp.Expression, i: int, *, whole: bool) -> tuple[cp.Expression, Uncertainty] | None:
        """The `whole` node, or its row i, in new variables for row i of the set's, with their own set.

        None unless the set is a product over its rows, and that part of the node depends on row i alone.
        """
        if (constraints := self._constraints_by_row) is None:
            return None
        own = {u.id: cp.Variable(u.shape[1:], name=f"{u.name()}_{i}", **_signs(u)) for u in self.variables}

        def sliced(part: Any) -> cp.Expression | None:
            if (key := self._key(part)) is None or self.row_of(part) != i:
                return None
            return (
                own[part.args[0].id][key[1:]]
                if any(k != slice(None) for k in key[1:])
                else own[part.args[0].id]
            )

        expression = rewritten(node, sliced) if whole else row(node, i, own)
        rows = [c.copy([_of_argument(side, c.shape, i, own) for side in c.args]) for c in constraints[None]]
        rows += [rewritten(c, sliced) for c in constraints[i]]
        return (
            None
            if any(map(self.affects, (expression, *rows)))
            else (expression, Uncertainty(list(own.values()), rows))
        )

    def by_row(self, node: cp.Expression) -> list[tuple[cp.Expression, Uncertainty]] | None:
        """Each row of the node with a set of its own."""
        if any(u.shape[:1] != node.shape[:1] for u in self.variables):
            return None
        found = list(takewhile(bool, (self.in_row(node, i, whole=False) for i in range(node.shape[0]))))
        return found if len(found) == node.shape[0] else None  # type: ignore[return-value]

    @cached_property
    def _signed(self) -> tuple[set[int], set[tuple[int, ...]]]:
        """The expressions that a constraint or a domain keeps nonnegative, and those kept semidefinite."""
        nonnegative, semidefinite, orders = set(), set(), list[tuple[cp.Expression, cp.Expression]]()
        for c in (*self.constraints, *(c for u in self.variables for _, c in attribute_constraints(u))):
            if isinstance(c, cp.PSD):
                semidefinite.add(_terms(c.args[0]))
            elif isinstance(c, cp.NonNeg):
                nonnegative.add(id(c.args[0]))
            elif isinstance(c, Inequality | Equality):
                low, high = c.args
                orders += [(low, high), (high, low)][: 1 + isinstance(c, Equality)]
            nonnegative.update(map(id, _in_domains(c)))
        while (
            more := {id(high) for low, high in orders if _marked(low, nonnegative).is_nonneg()} - nonnegative
        ):
            nonnegative |= more
        return nonnegative, semidefinite

    def is_semidefinite(self, matrix: cp.Expression) -> bool:
        return matrix.is_psd() or _terms(matrix) in self._signed[1]

    def with_signs(self, node: cp.Expression, whole: cp.Expression) -> cp.Expression:
        """A part of `whole`, with what is known to be nonnegative marked so for the DCP rules."""
        return _marked(node, self._signed[0] | set(map(id, _in_domains(whole))))

    def slater(self, expression: cp.Expression) -> Status | bool:
        """Whether the checker accepts a Slater point, in the expression's domain too; or "infeasible"."""
        bounds = [epigraph(part, cp.Variable(part.shape)) for part in self._curved_parts(expression)]
        mentions = cp.AddExpression([0 * cp.sum(u) for u in self.variables])
        problem = cp.Problem(cp.Minimize(mentions), [*self.constraints, *bounds])
        if any(parameter.value is None for parameter in problem.parameters()):
            return False
        with values_preserved(problem):
            report = solve_inner(problem, 1e-6)
        return Status.INFEASIBLE if report.status == Status.INFEASIBLE else report.slater == "holds"

    def _curved_parts(self, node: Any) -> Iterator[cp.Expression]:
        if not self.affects(node) or node.is_affine():
            return
        if self.determines(node) and node.is_dcp():
            yield node
        else:
            yield from (part for argument in node.args for part in self._curved_parts(argument))


def row(node: Any, i: int, own: dict[int, cp.Variable]) -> cp.Expression:
    """node[i], with the index taken as far inside as it goes. `own` stands for the variables' row i."""
    if isinstance(node, cp.Variable):
        return own[node.id] if node.id in own else node[i]
    first: Any = node.args[0] if node.args else None
    if isinstance(node, Promote | cp.broadcast_to) and (first.size == 1 or first.ndim < node.ndim):
        return (
            first
            if first.shape == node.shape[1:]
            else cp.broadcast_to(first, node.shape[1:])
            if node.ndim > 1
            else cp.sum(first)
        )
    if isinstance(node, ENTRYWISE):
        return node.copy([_of_argument(argument, node.shape, i, own) for argument in node.args])
    if is_matmul(node) and first.ndim == 2 and node.args[1].ndim <= 2:
        return cp.matmul(row(first, i, own), node.args[1])
    if getattr(node, "axis", None) == 1 and first.ndim == 2 and node.ndim == 1:
        if isinstance(node, cp.Pnorm):
            return cp.pnorm(row(first, i, own), node.original_p, approx=isinstance(node, cp.PnormApprox))
        if isinstance(node, cp.Sum | cp.max | cp.min | cp.norm1 | cp.norm_inf | cp.quad_over_lin):
            return type(node)(row(first, i, own), *node.args[1:])
    return node[i]


def _of_argument(argument: cp.Expression, shape: tuple[int, ...], i: int, own: dict[int, cp.Variable]) -> Any:
    """The part of an argument that goes into row i, once it is broadcast."""
    return argument if argument.ndim < len(shape) else row(argument, i if argument.shape[0] > 1 else 0, own)


def _entrywise(constraint: cp.Constraint) -> cp.Constraint:
    """A bound on the largest entry, as one on each."""
    top, bound = constraint.args[0], constraint.args[-1]
    if not (isinstance(constraint, Inequality) and isinstance(top, cp.max | cp.norm_inf)) or constraint.shape:
        return constraint
    return (top.args[0] if isinstance(top, cp.max) else cp.abs(top.args[0])) <= bound


def _marked(node: cp.Expression, nonnegative: set[int]) -> cp.Expression:
    return rewritten(node, lambda part: nonneg_wrap(part) if id(part) in nonnegative else None)


def _signs(variable: cp.Variable) -> dict[str, bool]:
    return {kind: variable.attributes[kind] for kind in ("nonneg", "nonpos", "pos", "neg")}


def _terms(node: cp.Expression) -> tuple[int, ...]:
    summands = node.args if isinstance(node, cp.AddExpression) else [node]
    return tuple(id(term) for term in summands if factors(term).number)


def _in_domains(node: Any) -> list[cp.Expression]:
    """The arguments that an atom's domain keeps nonnegative."""
    return [a for part in subtrees(node) if isinstance(part, _OF_NONNEGATIVES) for a in part.args]
