"""A dual as it is stored: its two problems and its multipliers, which are all cvxpy's own objects."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexlin.cvxpy_internals import PortableProblem, without_solver_state, write_back
from convexlin.display.problem import Typeset
from convexlin.duality.dualize.dual import Dual
from convexlin.duality.reductions.duals import GeometricDual, dualize
from convexlin.inputs.arrays import as_dense


class StoredDual(Dual):
    """`problem` and `multipliers` are as they were stored. For all else the dual is derived again."""

    _gp: bool

    @classmethod
    def of(cls, dual: Any) -> StoredDual:
        if isinstance(dual, cls):
            return dual
        stored = object.__new__(cls)
        stored._primal, stored._gp = dual.primal, isinstance(dual, GeometricDual)
        stored.problem, stored.multipliers = dual.problem, dual.multipliers
        return stored

    def __getstate__(self) -> dict[str, Any]:
        primal = (
            self.primal if isinstance(self.primal, PortableProblem) else without_solver_state(self.primal)
        )
        return {"_primal": primal, "_gp": self._gp, "problem": self.problem, "multipliers": self.multipliers}

    @cached_property
    def _derived(self) -> Dual:
        return dualize(self._primal, gp=self._gp)

    def derivation(self) -> Typeset:
        return self._derived.derivation()

    def _typeset(self) -> Typeset:
        return self._derived._typeset()

    def recover(self) -> dict[str, np.ndarray]:
        """From the solution that `problem` holds, unless this release writes the dual in another way."""
        stored, derived = self.problem, self._derived.problem
        solver = stored.solver_stats and stored.solver_stats.solver_name
        twins: dict[int, cp.Variable] = {}
        if stored.status is None:
            pass  # nor is the derived one solved, which says so
        elif stored.status not in cp.settings.SOLUTION_PRESENT:
            write_back(derived, stored.status, None, None, None, solver)
        elif _same([derived.objective, derived.constraints], [stored.objective, stored.constraints], twins):
            values = {key: as_dense(twin.value) for key, twin in twins.items()}
            pairs = zip(derived.constraints, stored.constraints, strict=True)
            prices = {ours.id: theirs.dual_value for ours, theirs in pairs}
            write_back(derived, stored.status, stored.solution.opt_val, values, prices, solver)
        else:
            derived.solve(**({"solver": solver} if solver in cp.installed_solvers() else {}))
        return self._derived.recover()


def _same(ours: Any, theirs: Any, twins: dict[int, cp.Variable]) -> bool:
    """Whether two trees differ only in their variables. `twins` gathers theirs, by the ids of ours."""
    if ours is theirs:
        return True
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, list | tuple):
        return len(ours) == len(theirs) and all(
            _same(*pair, twins) for pair in zip(ours, theirs, strict=True)
        )
    if isinstance(ours, cp.Variable):
        return ours.shape == theirs.shape and twins.setdefault(ours.id, theirs) is theirs
    if isinstance(ours, cp.Constant | cp.Parameter):
        return _same(ours.value, theirs.value, twins)
    if isinstance(ours, cp.Expression | cp.Minimize | cp.Maximize):
        return _same([ours.args, ours.get_data()], [theirs.args, theirs.get_data()], twins)
    if isinstance(ours, cp.Constraint):  # the last of its data is its id
        return _same([ours.args, ours.get_data()[:-1]], [theirs.args, theirs.get_data()[:-1]], twins)
    if sparse.issparse(ours):
        return ours.shape == theirs.shape and not (ours - theirs).count_nonzero()
    return np.array_equal(ours, theirs)
