"""A cvxpy problem as numbers: affine maps under row-wise convex rules and cones."""
