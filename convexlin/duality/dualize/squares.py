"""Squared distances of one variable, which books add up before minimising over it.

So ‖x‖² + λ‖x − a‖² is read as (1 + λ)‖x‖² − 2λaᵀx + λ‖a‖², and the dual needs no multiplier but λ.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.unary_operators import NegExpression

from convexlin.cvxpy_internals import solved_exponent
from convexlin.display.algebra.patterns import factors, uniform_value, unwrapped
from convexlin.duality.atoms.table import simpler_form
from convexlin.duality.program.affine_atoms import dense

FARTHEST_CENTRE = 100  # expanding about a farther one would cancel digits of the dual's value


class Square(NamedTuple):
    """‖variable + shift‖²."""

    variable: cp.Variable
    shift: cp.Expression

    @property
    def at_zero(self) -> cp.Expression:
        centre = self.shift.args[0] if isinstance(self.shift, NegExpression) else self.shift
        found = factors(centre)
        if found.arrays or found.scalars or found.divisors:
            return cp.sum_squares(centre)
        return cp.Constant(self.variable.size * found.number**2)


def as_square(node: cp.Expression) -> Square | None:
    is_power = isinstance(node, cp.Power) and not node.is_constant() and solved_exponent(node).p == 2
    if node.size > 1 or not (
        is_power or (isinstance(node, cp.quad_over_lin) and uniform_value(node.args[1]) == 1)
    ):
        return None
    inner = unwrapped(node.args[0])
    if isinstance(inner, cp.Variable):
        return Square(inner, cp.Constant(np.zeros(inner.shape)))
    if not isinstance(inner, cp.AddExpression) or len(inner.args) != 2:
        return None
    variable, shift = sorted(inner.args, key=lambda term: term.is_constant())
    if not (isinstance(variable, cp.Variable) and variable.shape == inner.shape == shift.shape):
        return None
    if not shift.is_constant() or shift.parameters() or not np.abs(dense(shift)).max() <= FARTHEST_CENTRE:
        return None
    return Square(variable, shift)


def variables_to_gather(problem: cp.Problem) -> set[int]:
    """The ids of the variables that are in a constraint's square, and in another square too."""
    bounded = Counter(_squared(side for c in problem.constraints for side in c.args))
    everywhere = bounded + Counter(_squared([problem.objective.expr] if bounded else []))
    return {variable for variable in bounded if everywhere[variable] > 1}


def _squared(nodes: Iterable[cp.Expression]) -> Iterator[int]:
    for node in nodes:
        if node.is_affine():
            continue
        if square := as_square(node):
            yield square.variable.id
        elif isinstance(node, AffAtom):
            yield from _squared(node.args)
        elif (simpler := simpler_form(node)) is not None:
            yield from _squared([simpler])
