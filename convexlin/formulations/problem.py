"""The class of the builders' problems."""

import cvxpy as cp


class Problem(cp.Problem):
    """A cvxpy problem in every respect."""
