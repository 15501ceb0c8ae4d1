"""The symbolic dual: sweep the primal, eliminate multipliers, and write what is left as a cvxpy problem."""
