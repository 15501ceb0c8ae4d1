"""Partial minimisation as an expression, over a problem with any cones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.transforms.partial_optimize import PartialProblem

from convexlin.cvxpy_internals.pickling import PortableProblem


class InnerProblem(PortableProblem):
    """The problem inside a `PartialProblem`, made visible to cvxpy's choice of a solver and of reductions.

    That choice walks `args`, where it fails on a plain problem, and finds an inner cone only by its atoms.
    """

    def __init__(self, objective: cp.Expression, constraints: list[cp.Constraint]) -> None:
        constraints = [_unrotated(c) if isinstance(c, cp.RSOC) else c for c in constraints]
        super().__init__(cp.Minimize(objective), constraints)
        kinds = {type(constraint) for constraint in constraints}
        markers = [atom(cp.Variable((2, 2))) for kind, atom in _ATOM_OF_CONE.items() if kind in kinds]
        self.args = [objective, *constraints, *(marker == 0 for marker in markers)]

    def copy(self, args: Any = None, id_objects: Any = None) -> InnerProblem:
        objective, *constraints = (args or self.args)[: len(self.constraints) + 1]
        return InnerProblem(objective, constraints)

    def atoms(self) -> list[type]:
        return [atom for part in self.args for atom in part.atoms()]


def _unrotated(cone: cp.RSOC) -> cp.SOC:
    """No atom stands for a rotated cone, and cvxpy drops one that it has not seen."""
    t, u = (side.flatten(order="F") for side in cone.args[:2])
    X = cone.args[2].T if cone.axis else cone.args[2]
    return cp.SOC(t + u, cp.vstack([t - u, np.sqrt(2) * cp.reshape(X, (-1, t.size), order="F")]))


_ATOM_OF_CONE: dict[type, Callable[[cp.Variable], cp.Expression]] = {
    cp.SOC: lambda x: cp.norm(x[0]),
    cp.PSD: cp.lambda_max,
    cp.ExpCone: cp.exp,
    cp.PowCone3D: lambda x: cp.power(x, 1.5, approx=False),
    cp.PowConeND: lambda x: cp.geo_mean(x[0], approx=False),
}


def infimum(
    objective: cp.Expression, constraints: list[cp.Constraint], kept: list[cp.Variable]
) -> cp.Expression:
    """As `partial_optimize` over all variables but those `kept`, which are not copied."""
    problem, outer = InnerProblem(objective, constraints), {variable.id for variable in kept}
    hidden = [variable for variable in problem.variables() if variable.id not in outer]
    shown = [variable for variable in problem.variables() if variable.id in outer]
    return PartialProblem(problem, hidden, shown, cp.CLARABEL)
