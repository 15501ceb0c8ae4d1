"""A problem with integer variables as a continuous one, which can be lowered."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom

from convexlin.cvxpy_internals import conic_form, marked_entries, rewritten
from convexlin.duality.problem.support import DISCRETE
from convexlin.duality.program.affine import Array


def integer_entries(variable: cp.Variable) -> Array:
    return np.asarray(marked_entries(variable, "integer") | marked_entries(variable, "boolean"))


def continuous(variable: cp.Variable) -> cp.Variable:
    attributes = {key: value for key, value in variable.attributes.items() if key not in DISCRETE}
    if (boolean := marked_entries(variable, "boolean")).any():
        low, high = attributes["bounds"] or (-np.inf, np.inf)
        low, high = (bound.value if isinstance(bound, cp.Expression) else bound for bound in (low, high))
        attributes["bounds"] = [
            np.where(boolean, np.maximum(low, 0), low),
            np.where(boolean, np.minimum(high, 1), high),
        ]
    return cp.Variable(variable.shape, name=variable.name(), **attributes)


def linearised(problem: cp.Problem) -> cp.Problem:
    """With each piecewise-linear atom as linear constraints, which branch and bound takes at once."""
    added: list[cp.Constraint] = []

    def linear(node: Any) -> cp.Expression | None:
        if not isinstance(node, cp.Expression) or isinstance(node, AffAtom):
            return None
        if node.is_affine() or not node.is_pwl():
            return node
        form, constraints = conic_form(node)
        added.extend([rewritten(constraint, linear) for constraint in constraints])
        return rewritten(form, linear)

    objective, *constraints = (
        rewritten(part, linear) for part in (problem.objective.expr, *problem.constraints)
    )
    return cp.Problem(cp.Minimize(objective), [*constraints, *added])
