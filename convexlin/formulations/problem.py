"""The class of the builders' problems."""

from typing import Any

import cvxpy as cp

from convexlin.cvxpy_internals import without_solver_state
from convexlin.display.problem import problem_latex


class Problem(cp.Problem):
    """A cvxpy problem that Jupyter shows as typeset mathematics, and that pickles once solved."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(without_solver_state(self))

    def _repr_latex_(self) -> str:
        return f"$${problem_latex(self)}$$"
