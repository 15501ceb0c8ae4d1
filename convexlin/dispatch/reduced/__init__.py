"""`solve` and `verify` for complex, geometric and non-convex quadratic problems."""
