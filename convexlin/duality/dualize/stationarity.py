"""The equations that keep the Lagrangian bounded below: the weight on each free direction is zero."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from convexlin.duality.attributes import is_symmetric_variable
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.assembly import scatter
from convexlin.duality.dualize.linear.form import Form, Term
from convexlin.duality.dualize.linear.render import render
from convexlin.duality.dualize.linear.symmetry import is_symmetric


@dataclass(frozen=True, eq=False)
class Equation:
    """form = 0. Its multiplier in the dual is the variable, or the variable's entries at `positions`."""

    variable: cp.Variable
    form: Form
    positions: np.ndarray | None = None


def equations(variable: cp.Variable, arrivals: list[Form]) -> Iterator[Equation]:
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
        yield from _by_parts(variable, total) or [Equation(variable, total)]


def _symmetric_part(total: Form, term: Term) -> Form:
    alone = Form(total.shape, (term,))
    if term.last is not scatter and is_symmetric(render(alone)):
        return alone
    return alone.through(op.symmetric_part, total.shape)


def _by_parts(variable: cp.Variable, total: Form) -> list[Equation]:
    """A variable that is only used in separate slices, as in a loop, has one equation for each."""
    parts: dict[Hashable, list[Term]] = defaultdict(list)
    for term in total.terms:
        if term.last is scatter:
            parts[term.operators[-1].data[0].tobytes()].append(term)
        elif not term.is_uniform:
            return []
    slices = [terms[0].operators[-1].data[0] for terms in parts.values()]
    everywhere = total.where(lambda term: term.is_uniform)
    uses = np.bincount(np.concatenate([at.ravel() for at in slices] or [[0, 0]]), minlength=variable.size)
    if uses.max() > 1 or (everywhere.terms and uses.min() == 0):
        return []
    found = []
    for at, terms in zip(slices, parts.values(), strict=True):
        own = [term.before_last().reshape(at.shape) for term in terms]
        shared = [term.before_last().reshape(()).spread(at.shape) for term in everywhere.terms]
        found.append(Equation(variable, Form.sum(at.shape, own + shared), at))
    return [found[position] for position in np.argsort([at.min() for at in slices])]
