"""One row that holds every variable shows a single block, as the whole coupling would."""

import cvxpy as cp
import numpy as np
import pytest

from convexlin.duality.program.coupling import all_meet_in_a_row
from convexlin.duality.program.entries import LONG_RUN
from convexlin.duality.program.translation import Translation

X, w, b = np.ones((LONG_RUN, 2)), cp.Variable(2), cp.Variable()


@pytest.mark.parametrize(
    ("rows", "binds", "joined"),
    [(X @ w + b, True, True), (X @ w + b, False, False), (X @ w + 0 * b, True, False), (X @ w, True, False)],
)
def test_the_shortcut_agrees_with_the_coupling(rows, binds, joined):
    program = Translation(cp.Problem(cp.Minimize(cp.sum_squares(w) + b**2), [rows <= 1])).program
    binding = ~program.is_constrained | binds
    assert all_meet_in_a_row(program, binding) == joined == (not program.coupling.blocks(binding).any())
