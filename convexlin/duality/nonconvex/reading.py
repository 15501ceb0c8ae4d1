"""A quadratic problem as a linear one, in its own variables and one more for each product."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.constraints import Equality, Inequality

from convexlin.cvxpy_internals import replacing, rewritten, solved_exponent
from convexlin.display.algebra.patterns import is_matmul, uniform_value
from convexlin.duality.dualize.linear.scalar import reshaped
from convexlin.duality.dualize.linear.symmetry import is_symmetric
from convexlin.duality.problem.attributes import (
    is_structured,
    labelled_attributes,
)
from convexlin.duality.problem.labels import (
    constraints_by_label,
    variables_by_name,
)
from convexlin.duality.problem.support import UnsupportedProblem
from convexlin.inputs.limits import MAX_ENTRIES, MAX_SEMIDEFINITE_ORDER


class NotQuadratic(UnsupportedProblem):
    """The message names the atom or the constraint."""


@contextmanager
def quadratic_or_refused(cause: UnsupportedProblem) -> Iterator[None]:
    """For a problem that is not convex by this `cause`: if it is not quadratic either, give both reasons."""
    try:
        yield
    except NotQuadratic as error:
        raise UnsupportedProblem(f"{cause}. Nor is it a non-convex quadratic problem, as {error}") from None


@dataclass(frozen=True, eq=False)
class Product:
    """output = left∘right for two affine arrays of one shape; or, if it has one entry, the sum of that."""

    output: cp.Variable
    left: cp.Expression
    right: cp.Expression
    symmetric: bool  # right = P·left, with P = Pᵀ


class Reading:
    """`linear` has the constraints' labels, and the variables of `problem` first and in their order.

    A bound Δ on a Euclidean norm is read as the bound Δ² on its square. `radii` has each such Δ, by label.
    """

    def __init__(self, problem: cp.Problem) -> None:
        self.problem, self.products, self.radii = problem, list[Product](), dict[str, cp.Expression]()
        self._outputs: dict[int, tuple[Any, cp.Expression]] = {}  # with the node, to keep its id taken
        for x in problem.variables():
            if is_structured(x):
                raise NotQuadratic(f"its variable {x.name()!r} is a structured matrix")
        mentions = [0 * cp.sum(x) for x in problem.variables()]
        self.objective = rewritten(problem.objective.expr, self._linear)
        self.labelled = {
            label: self._constraint(label, constraint).set_label(label)
            for label, constraint in constraints_by_label(problem).items()
        }
        objective = type(problem.objective)(cp.AddExpression([*mentions, self.objective]))
        self.linear = cp.Problem(objective, list(self.labelled.values()))
        for name, x in variables_by_name(problem).items():
            self.labelled |= labelled_attributes(name, x)
        if (order := sum(x.size for x in problem.variables())) >= MAX_SEMIDEFINITE_ORDER:
            raise UnsupportedProblem(
                f"problem is not convex, and has {order:,} unknowns. Its dual has a semidefinite block with "
                f"a row for each, and the limit is {MAX_SEMIDEFINITE_ORDER}; reduce the dimension first"
            )

    def restored(self, expression: cp.Expression) -> cp.Expression:
        """An expression of `linear` with the products back in the place of their variables."""
        atoms = {id(output): node for node, output in self._outputs.values()}
        return rewritten(expression, replacing(atoms))

    def _constraint(self, label: str, constraint: cp.Constraint) -> cp.Constraint:
        if not isinstance(constraint, Equality | Inequality | cp.Zero | cp.NonNeg | cp.NonPos):
            raise NotQuadratic(f"{label!r} is a {type(constraint).__name__} constraint")
        sides = list(constraint.args)
        for position, (side, other) in enumerate(zip(sides, sides[::-1], strict=True) if sides[1:] else ()):
            if isinstance(side, cp.AddExpression) and len(side.args) == 2 and uniform_value(other) == 0:
                side, shift = sorted(side.args, key=lambda term: term.is_constant())
                other = -shift
            if other.is_constant() and (square := _squared_norm(side)) is not None:
                if not _is_positive(other):
                    raise NotQuadratic(f"{label!r} bounds a norm by a number that is not positive")
                number, self.radii[label] = uniform_value(other), other
                sides[position] = square
                sides[1 - position] = cp.square(other) if number is None else cp.Constant(other.value**2)
                break
        return constraint.copy([rewritten(side, self._linear) for side in sides])

    def _linear(self, node: Any) -> cp.Expression | None:
        if _is_affine(node):
            return node
        if id(node) not in self._outputs:
            if (output := self._output(node)) is None:
                return None
            self._outputs[id(node)] = node, reshaped(output, node.shape)
        return self._outputs[id(node)][1]

    def _output(self, node: Any) -> cp.Expression | None:
        """None for an affine atom, whose arguments are then read."""
        if not isinstance(node, cp.atoms.atom.Atom):
            raise NotQuadratic(f"it uses {type(node).__name__}")
        first, *others = node.args
        is_fixed = all(isinstance(other, cp.Expression) and other.is_constant() for other in others)
        if isinstance(node, cp.Power) and isinstance(node.p, cp.Constant) and node.p.value in (1, 2):
            return self._square(first) if node.p.value == 2 else rewritten(first, self._linear)
        if isinstance(node, cp.quad_over_lin) and is_fixed and _is_positive(others[0]):
            whole = _is_affine(first) and node.size == 1
            total = self._product(first, first, ()) if whole else cp.sum(self._square(first), axis=node.axis)
            return total if uniform_value(others[0]) == 1 else total / others[0]
        if isinstance(node, cp.QuadForm) and is_fixed:
            return self._product(first, cp.matmul(others[0], first), (), is_symmetric(others[0]))
        if isinstance(node, MulExpression) and not (is_fixed or first.is_constant()):
            return self._bilinear(node, first, others[0])
        if isinstance(node, AffAtom) and _is_linear(node):
            return None
        if isinstance(node, DivExpression):
            raise NotQuadratic(
                "it divides by a variable. For a Rayleigh quotient, constrain the denominator to 1"
            )
        if _squared_norm(node) is not None:
            raise NotQuadratic(
                "it has a norm that is neither squared nor compared with a constant. Square it"
            )
        raise NotQuadratic(f"it uses {type(node).__name__}")

    def _square(self, base: cp.Expression) -> cp.Expression:
        if (square := _squared_norm(base)) is not None:
            return rewritten(square, self._linear)
        return self._product(base, base, base.shape)

    def _bilinear(self, node: Any, left: cp.Expression, right: cp.Expression) -> cp.Expression:
        if not is_matmul(node):
            left, right = (s if s.shape == node.shape else cp.broadcast_to(s, node.shape) for s in node.args)
            return self._product(left, right, node.shape)
        if node.size == 1:
            return self._product(left, right, ())
        if max(left.ndim, right.ndim) > 2:
            raise NotQuadratic("it multiplies stacks of matrices")
        if (inner := left.shape[-1]) * node.size > MAX_ENTRIES:
            raise NotQuadratic(f"a product of its matrices has more than the limit of {MAX_ENTRIES:,} terms")
        left, right = left.reshape((-1, inner), order="C"), right.reshape((inner, -1), order="C")
        rows, columns = np.divmod(np.arange(node.size), right.shape[1])
        return cp.sum(self._product(left[rows], right.T[columns], (node.size, inner)), axis=1)

    def _product(
        self, left: cp.Expression, right: cp.Expression, shape: tuple[int, ...], symmetric: bool = False
    ) -> cp.Variable:
        if not (_is_affine(left) and _is_affine(right)):
            raise NotQuadratic("it multiplies or squares an expression that is not affine")
        self.products.append(Product(cp.Variable(shape), left, right, symmetric or left is right))
        return self.products[-1].output


def _is_positive(constant: cp.Expression) -> bool:
    """By its declared sign while a Parameter has no value."""
    return bool(constant.is_nonneg() if constant.value is None else np.all(constant.value > 0))


def _is_affine(node: Any) -> bool:
    """cvxpy takes a quad_form for affine if its matrix is tiny."""
    return bool(node.is_constant() or (node.is_affine() and cp.QuadForm not in node.atoms()))


def _is_linear(atom: Any) -> bool:
    """Whether the atom is affine in the arguments that vary. cvxpy counts `cumprod` among the affine ones."""
    return bool(atom.copy([a if a.is_constant() else cp.Variable(a.shape) for a in atom.args]).is_affine())


def _squared_norm(node: cp.Expression) -> cp.Expression | None:
    """The square of a Euclidean norm or an absolute value; None for anything else."""
    if node.is_constant():
        return None
    if isinstance(node, cp.reshape) and (square := _squared_norm(node.args[0])) is not None:
        return node.copy([square])
    if isinstance(node, cp.Pnorm) and solved_exponent(node).p == 2:
        return cp.quad_over_lin(node.args[0], 1, node.axis, node.keepdims)
    return cp.square(node.args[0]) if isinstance(node, cp.abs) else None
