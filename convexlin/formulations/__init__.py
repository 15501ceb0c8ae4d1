"""The builders: each method as a cvxpy problem."""
