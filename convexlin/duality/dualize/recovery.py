"""The primal point from a solution of the dual.

A primal variable is the multiplier of its stationarity equation. Where that equation was solved for some u,
the dual's own stationarity in u gives the variable from the prices of everything that u entered.
"""

from __future__ import annotations

from collections import defaultdict

import cvxpy as cp
import numpy as np

from convexlin.duality.dualize.elimination import Pivot
from convexlin.duality.dualize.linear.form import Form, Multiplier, Term
from convexlin.duality.dualize.linear.render import render
from convexlin.duality.dualize.linear.scalar import Scalar
from convexlin.duality.dualize.reduced import Reduced, Written
from convexlin.duality.dualize.sweep import Sweep
from convexlin.duality.problem.attributes import is_symmetric_variable
from convexlin.duality.program.affine_atoms import dense


def primal_values(reduced: Reduced, written: Written) -> list[np.ndarray]:
    """A value for each of the primal's variables, in order."""
    gradient: dict[Multiplier, np.ndarray] = defaultdict(lambda: np.zeros(()))
    eliminated = {pivot.multiplier for pivot in reduced.pivots}
    for price in written.prices:
        terms = [
            (t.base, t) for t in price.form.terms if isinstance(t.base, Multiplier) and t.base in eliminated
        ]
        value = price.value if terms else np.zeros(())
        for multiplier, term in terms:
            gradient[multiplier] = gradient[multiplier] + _adjoint(multiplier, term, value)

    found = [(equation, price.value) for equation, price in written.kept]
    found += [(pivot.equation, _from_pivot(pivot, gradient[pivot.multiplier])) for pivot in reduced.pivots]
    values = {variable.id: np.zeros(variable.shape) for variable, _ in reduced.sweep.arrivals.values()}
    for equation, value in found:
        values[equation.variable.id].flat[
            ... if equation.positions is None else equation.positions.ravel()
        ] = value.ravel()
    return [_in_subspace(variable, values[variable.id]) for variable in reduced.primal.variables()]


def _adjoint(multiplier: Multiplier, term: Term, price: np.ndarray) -> np.ndarray:
    """The gradient of ⟨price, term⟩ in the multiplier, by one more sweep."""
    if not term.operators:
        return term.scale.value * price
    sweep, probe = Sweep(), cp.Variable(multiplier.shape)
    sweep.propagate(
        render(Form(price.shape, (Term(term.scale, probe, term.operators),))), Form.of(cp.Constant(price))
    )
    return dense(render(Form.sum(probe.shape, sweep.arrivals[probe.id][1])))


def _from_pivot(pivot: Pivot, gradient: np.ndarray) -> np.ndarray:
    """The pivot only rearranges its multiplier, so it undoes its own adjoint."""
    value = -np.broadcast_to(gradient, pivot.multiplier.shape) / pivot.term.scale.value
    if pivot.multiplier.symmetric:
        value = (value + value.mT) / 2
    if not pivot.term.operators:
        return value
    return dense(
        render(Form(pivot.equation.form.shape, (Term(Scalar(), cp.Constant(value), pivot.term.operators),)))
    )


def _in_subspace(variable: cp.Variable, value: np.ndarray) -> np.ndarray:
    return (value + value.mT) / 2 if is_symmetric_variable(variable) else value
