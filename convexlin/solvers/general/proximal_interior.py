"""PIQP, a proximal interior-point method for QPs (Schwan, Jiang, Kuhn and Jones, 2023)."""

from __future__ import annotations

import numpy as np
import piqp
from scipy import sparse

from convexlin.solvers.conic import ConicAnswer, ConicProblem
from convexlin.solvers.general.bounds import Bounds

# It holds the GIL and has no time limit, so it gets only problems on which it must end within seconds.
MOST_WORK, MOST_ITERATIONS = 5e7, 120  # operations in one factorisation; and their number


def solve_by_piqp(problem: ConicProblem, accuracy: float) -> ConicAnswer | None:
    """None unless it converges: it gives no rays."""
    solver, bounds = piqp.SparseSolver(), Bounds(problem)
    settings = solver.settings
    settings.max_iter = MOST_ITERATIONS
    settings.eps_abs = settings.eps_rel = settings.eps_duality_gap_abs = settings.eps_duality_gap_rel = (
        accuracy
    )
    equal, below = np.split(bounds.others, [np.searchsorted(bounds.others, problem.zero)])
    A, G = (bounds.other_rows(sparse.csc_array, *ends) for ends in ((0, len(equal)), (len(equal), None)))
    solver.setup(
        problem.P, problem.q, A, problem.b[equal], G, None, problem.b[below], bounds.low, bounds.high
    )
    if solver.solve() != piqp.PIQP_SOLVED:
        return None
    found = solver.result
    y = bounds.multipliers(np.append(found.y, found.z_u), found.z_bl, found.z_bu)
    return ConicAnswer("solved", found.x.copy(), y, found.info.iter)
