"""A cvxpy expression tree as a conic problem with rational coefficients."""
