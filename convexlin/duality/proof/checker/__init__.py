"""All that a proof relies on, and its file. Nothing here imports cvxpy or a solver, or searches."""
