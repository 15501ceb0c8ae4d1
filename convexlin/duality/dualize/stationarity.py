"""The equations that keep the Lagrangian bounded below: the weight on each free direction is zero."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.assembly import scatter
from convexlin.duality.dualize.linear.form import Form, Multiplier, Term
from convexlin.duality.dualize.linear.parts import by_parts
from convexlin.duality.dualize.linear.render import render
from convexlin.duality.dualize.linear.symmetry import is_symmetric
from convexlin.duality.problem.attributes import is_symmetric_variable


@dataclass(frozen=True, eq=False)
class Equation:
    """form = 0. Its multiplier in the dual is the variable, or the variable's entries at `positions`."""

    variable: cp.Variable
    form: Form
    positions: np.ndarray | None = None


def equations(
    variable: cp.Variable, arrivals: list[Form], preferred: Container[Multiplier]
) -> Iterator[Equation]:
    total = Form.sum(variable.shape, arrivals)
    if is_symmetric_variable(variable):
        yield Equation(
            variable, Form.sum(total.shape, (_symmetric_part(total, term) for term in total.terms))
        )
    elif variable.attributes["diag"] and variable.ndim == 2:
        diagonal = total.through(op.diagonal, variable.shape[:1], 0)
        yield Equation(variable, diagonal, op.places(variable.shape).diagonal())
    elif variable.attributes["diag"] or variable.sparse_idx is not None:
        key = variable.sparse_idx or (..., *np.diag_indices(variable.shape[-1]))
        yield Equation(variable, total.take(tuple(key)), op.places(variable.shape)[tuple(key)])
    else:
        yield from _by_parts(variable, total, preferred) or [Equation(variable, total)]


def _symmetric_part(total: Form, term: Term) -> Form:
    alone = Form(total.shape, (term,))
    if term.last is not scatter and is_symmetric(render(alone)):
        return alone
    return alone.through(op.symmetric_part, total.shape)


def _by_parts(variable: cp.Variable, total: Form, preferred: Container[Multiplier]) -> list[Equation]:
    """A variable that is used in slices, as in a loop, has one equation for each.

    Not so if a multiplier stands alone beside the whole variable, since then the one equation gives it;
    unless the slices' equations would give multipliers that are `preferred` for elimination.
    """
    alone = any(isinstance(term.base, Multiplier) and term.only_rearranges for term in total.terms)
    if alone and not any(m in preferred and m.family for m in total.multipliers()):
        return []
    return [Equation(variable, form, at) for at, form in by_parts(total)]
