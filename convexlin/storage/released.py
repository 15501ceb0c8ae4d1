"""A dual of 0.1.0, which was stored with its whole derivation, in today's stored form.

Its multipliers were sums of terms: a scale times a chain of linear maps, applied to a variable of the dual,
to another multiplier or to a constant. Each map is the one of that name in `operators`.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.duality.dualize.linear import operators
from convexlin.duality.dualize.linear.assembly import scatter


def dual_state(stored: dict[str, Any]) -> dict[str, Any]:
    reduced, definitions, multipliers = stored["_reduced"], stored["_solvable"].definitions, {}
    for label, forms in reduced.sweep.labelled.items():
        pieces = [_expression(form, definitions) for form in forms]
        multipliers[label] = pieces[0] if len(pieces) == 1 else pieces
    return {"_primal": reduced.primal, "_gp": False, "problem": stored["problem"], "multipliers": multipliers}


def _expression(form: Any, definitions: dict[Any, Any]) -> cp.Expression:
    summands = []
    for term in form.terms:
        if term.base is None or isinstance(term.base, cp.Expression):
            value = cp.Constant(1.0) if term.base is None else term.base
        elif term.base in definitions:
            value = _expression(definitions[term.base], definitions)
        else:
            value = term.base.variable
        for step in term.operators:
            name = step.function.__name__
            value = (scatter if name == "scatter" else getattr(operators, name))(
                value, step.shape, *step.data
            )
        for symbol, power in term.scale.powers:
            for _ in range(abs(power)):
                value = cp.sum(symbol) * value if power > 0 else value / cp.sum(symbol)
        summands.append(value if term.scale.number == 1 else term.scale.number * value)
    return sum(summands[1:], summands[0]) if summands else cp.Constant(np.zeros(form.shape))
