"""The class of the builders' problems."""

import cvxpy as cp

from convexlin.display.problem import problem_latex


class Problem(cp.Problem):
    """A cvxpy problem that Jupyter shows as typeset mathematics."""

    def _repr_latex_(self) -> str:
        return f"$${problem_latex(self)}$$"
