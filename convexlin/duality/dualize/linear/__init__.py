"""Symbolic linear algebra: the weights that the sweep carries, and their way back to cvxpy."""
