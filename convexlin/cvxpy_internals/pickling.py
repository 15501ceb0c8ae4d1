"""Problems that can be copied once solved, and pickled to another process."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import cvxpy as cp
from cvxpy.lin_ops.lin_utils import ID_COUNTER
from cvxpy.problems.problem import Cache
from cvxpy.reductions.solution import Solution
from cvxpy.utilities.canonical import Canonical

from convexlin.stored import Stored


def without_solver_state(problem: cp.Problem) -> cp.Problem:
    """A shallow copy that pickles: a solved problem holds the solver's own objects, which do not."""
    bare = object.__new__(type(problem))
    vars(bare).update(vars(problem), _cache=Cache(), _solver_cache={})
    if (solution := problem.solution) is not None:
        bare._solution = Solution(
            solution.status, solution.opt_val, solution.primal_vars, solution.dual_vars, {}
        )
    if problem.solver_stats is not None:
        bare._solver_stats = replace(problem.solver_stats, extra_stats=None)
    return bare


def reserve_ids(nodes: Iterable[Any]) -> None:
    """Keep new variables and constraints from taking the ids of these, which another process numbered."""
    taken = (node.id for node in nodes if isinstance(node, cp.Variable | cp.Parameter | cp.Constraint))
    ID_COUNTER.count = max(ID_COUNTER.count, max(taken, default=0) + 1)


class PortableProblem(cp.Problem, Stored):
    """A cvxpy problem that can be copied once solved, and pickled to another process."""

    def __getstate__(self) -> tuple[dict[str, Any], int]:
        return vars(without_solver_state(self)), ID_COUNTER.count

    def _restore(self, state: tuple[dict[str, Any], int]) -> None:
        """cvxpy tells variables apart by a counter, which in a new process would repeat this problem's."""
        self.__dict__.update(state[0])
        ID_COUNTER.count = max(ID_COUNTER.count, state[1])

    def __deepcopy__(self, memo: dict[int, Any]) -> PortableProblem:
        """The copied leaves have new ids, so forget the compiled forms that name the old ones."""
        twin = super().__deepcopy__(memo)
        for node in memo.values():
            if isinstance(node, Canonical):
                vars(node).pop("_lazy_canonical_form", None)
        return twin
