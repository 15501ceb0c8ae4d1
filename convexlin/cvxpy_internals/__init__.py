"""What needs cvxpy's non-public API. tests/cvxpy_internals pins what it assumes."""

# ruff: noqa: F401
from convexlin.cvxpy_internals.leaves import given_name, leaf_value, marked_entries
from convexlin.cvxpy_internals.partial import infimum
from convexlin.cvxpy_internals.pickling import PortableProblem, reserve_ids, without_solver_state
from convexlin.cvxpy_internals.rules import (
    QUADRATURE_CONES,
    conic_constraints,
    conic_form,
    epigraph,
    logarithm,
    real_parts,
    solved_exponent,
    square_root,
    symmetrised,
)
from convexlin.cvxpy_internals.solutions import copy_status, values_preserved, write_back
from convexlin.cvxpy_internals.trees import (
    free_variables,
    hidden_variables,
    is_called_by_cvxpy,
    parts,
    replacing,
    rewritten,
    subtrees,
)
