"""The continuous problem that is left when a mixed-integer one has made its discrete choices."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap
from cvxpy.atoms.elementwise.logic import LogicExpression

from convexlin.cvxpy_internals import marked_entries, rewritten
from convexlin.duality.problem.labels import (
    attribute_label,
    variables_by_name,
)
from convexlin.duality.program.translation import held_value

INTEGRAL = 1e-4  # MIP solvers leave an integer up to 1e-5 off


def fix_integers(problem: cp.Problem) -> cp.Problem:
    """The continuous problem with the integer and boolean variables held at their present values.

    Each such variable u is replaced by a continuous one of the same name, and a constraint "u fixed" is added
    after the others, in place of u's constant bounds. Its price is that of the discrete choice (O'Neill and
    others, 2005). A `FiniteSet` becomes an equation, and a logical atom a constant. Labels, Parameters and
    the other variables are the problem's own.

    Parameters
    ----------
    problem : cvxpy.Problem
        Solved by cvxpy, or with the integers' values set by hand.

    Returns
    -------
    cvxpy.Problem
        The continuous problem, with the same labels.

    Raises
    ------
    ValueError
        If an integer has no value, or one that is not within 1e-4 of an allowed one.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> on, power = cp.Variable(boolean=True, name="on"), cp.Variable(name="power")
    >>> demand = (power >= 30).set_label("demand")
    >>> problem = cp.Problem(cp.Minimize(100 * on + 2 * power), [demand, power <= 50 * on])
    >>> on.value = 1
    >>> float(cl.solve(cl.fix_integers(problem)).shadow_prices["demand"])
    2.0
    """
    if not isinstance(problem, cp.Problem):
        raise TypeError(f"problem must be a cvxpy Problem, not {type(problem).__name__}")
    twins, fixed = {}, []
    for name, variable in variables_by_name(problem).items():
        if variable.attributes["boolean"] or variable.attributes["integer"]:
            twins[id(variable)], constraint = _fixed(variable, name)
            fixed.append(constraint.set_label(attribute_label(name, "fixed")))
    constraints = [_as_equation(c) if isinstance(c, cp.FiniteSet) else c for c in problem.constraints]

    def continuous(twins: dict[int, Any]) -> cp.Problem:
        def rule(node: Any) -> Any:  # a logical atom takes no continuous argument
            return (
                cp.Constant(np.round(node.value))
                if isinstance(node, LogicExpression)
                else twins.get(id(node))
            )

        objective, *others = (rewritten(root, rule) for root in (problem.objective, *constraints))
        return cp.Problem(objective, [*others, *fixed])

    if (result := continuous(twins)).is_dcp():
        return result
    for variable in problem.variables():  # an atom relies on a sign, such as a boolean's
        if id(variable) in twins and (variable.is_nonneg() or variable.is_nonpos()):
            twins[id(variable)] = (nonneg_wrap if variable.is_nonneg() else nonpos_wrap)(twins[id(variable)])
    return continuous(twins)


def integer_entries(variable: cp.Variable) -> np.ndarray:
    return np.asarray(marked_entries(variable, "integer") | marked_entries(variable, "boolean"))


def relaxation(variable: cp.Variable) -> cp.Variable:
    """A continuous twin with its boolean entries within [0, 1]. Its bounds follow their Parameters."""
    if not (boolean := marked_entries(variable, "boolean")).any():
        return continuous_twin(variable, bounded=True)
    low, high = variable.attributes["bounds"] or (-np.inf, np.inf)
    bounds = [
        (cp if isinstance(low, cp.Expression) else np).maximum(low, np.where(boolean, 0, -np.inf)),
        (cp if isinstance(high, cp.Expression) else np).minimum(high, np.where(boolean, 1, np.inf)),
    ]
    return continuous_twin(variable, bounded=True, bounds=bounds)


def continuous_twin(variable: cp.Variable, *, bounded: bool, **changes: Any) -> cp.Variable:
    """A new variable of the same name. It has the sign and the bounds only if `bounded`."""
    dropped = ("boolean", "integer", *(() if bounded else ("nonneg", "nonpos", "pos", "neg", "bounds")))
    attributes = {name: value for name, value in variable.attributes.items() if name not in dropped}
    twin = cp.Variable(variable.shape, variable.name(), **attributes | changes)
    twin.label = variable.label
    return twin


def _fixed(variable: cp.Variable, name: str) -> tuple[cp.Variable, cp.Constraint]:
    if (value := held_value(variable)) is None:
        raise ValueError(f"variable {name!r} has no value. Solve the problem with cvxpy, or set the value.")
    discrete, allowed = integer_entries(variable), np.round(value)
    allowed = np.where(marked_entries(variable, "boolean"), allowed.clip(0, 1), allowed) + 0.0
    if not (misses := np.where(discrete, np.abs(value - allowed), 0.0)).max() <= INTEGRAL:
        worst = value.flat[misses.argmax()]
        raise ValueError(f"variable {name!r} holds {worst:g}, which is not one of its discrete values.")
    # A bound beside the equation would make its price infinite.
    twin = continuous_twin(variable, bounded=not discrete.all() or bool(variable.parameters()))
    twin.save_value(np.where(discrete, allowed, value))
    if discrete.all():
        return twin, twin == allowed
    return twin, twin[np.nonzero(discrete)] == allowed[discrete]


def _as_equation(constraint: cp.FiniteSet) -> cp.Constraint:
    expression, choices = constraint.args[0], np.ravel(constraint.args[1].value)
    if expression.value is None:
        raise ValueError(
            "a FiniteSet's expression has no value. Solve the problem with cvxpy, or set the values."
        )
    misses = np.abs(np.asarray(expression.value)[..., None] - choices)
    nearest = choices[misses.argmin(axis=-1)]
    if not (misses.min(axis=-1) <= INTEGRAL * np.maximum(np.abs(nearest), 1)).all():
        raise ValueError("a FiniteSet's expression holds a value that is not in the set.")
    return (expression == nearest).set_label(constraint.label)
