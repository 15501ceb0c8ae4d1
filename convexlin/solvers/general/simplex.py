"""HiGHS's simplex method (Huangfu and Hall, 2018), whose vertices have exact complementarity."""

from __future__ import annotations

import highspy
import numpy as np
from scipy import sparse

from convexlin import deadline
from convexlin.solvers.conic import Array, ConicAnswer, ConicProblem
from convexlin.solvers.general.bounds import Bounds

Status = highspy.HighsModelStatus
MOST_WORK = 5e7  # rows × entries; past this an interior-point method is quicker
PIVOTS = 10  # for each row and column; it needs about one, unless rounding makes it cycle
OPTIONS = {
    "output_flag": False,
    "small_matrix_value": 1e-12,
    "solver": "simplex",
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


def suits_simplex(problem: ConicProblem) -> bool:
    rows = np.count_nonzero(np.diff(problem.A.indptr) > 1)
    return problem.is_polyhedral and not problem.P.nnz and rows * problem.A.nnz <= MOST_WORK


def solve_by_simplex(problem: ConicProblem, most_pivots: int = 2**31 - 1) -> ConicAnswer | None:
    highs, bounds = highspy.Highs(), Bounds(problem)
    pivots = min(PIVOTS * (len(bounds.others) + len(problem.q) + 10), most_pivots)
    for name, value in (
        OPTIONS | {"time_limit": deadline.seconds_left(), "simplex_iteration_limit": pivots}
    ).items():
        highs.setOptionValue(name, value)
    A, b = bounds.other_rows(sparse.csr_array), problem.b[bounds.others]
    sides = bounds.low, bounds.high, np.where(bounds.others < problem.zero, b, -np.inf), b
    layout = int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize)
    matrix = A.indptr.astype(np.int32), A.indices.astype(np.int32), A.data
    continuous = np.zeros(len(problem.q), np.int32)
    highs.passModel(len(problem.q), len(b), A.nnz, *layout, 0.0, problem.q, *sides, *matrix, continuous)
    if not suits_simplex(problem):  # a call on each pivot is worth it only where there may be many
        highs.cbSimplexInterrupt += lambda event: event.interrupt(deadline.is_past())

    def by_row(duals: Array, costs: Array) -> Array:
        return bounds.multipliers(-duals, np.maximum(costs, 0), np.maximum(-costs, 0))

    def multipliers() -> Array:
        solution = highs.getSolution()
        return by_row(np.array(solution.row_dual), np.array(solution.col_dual))

    def infeasible(ray: Array, pivots: int) -> ConicAnswer:
        base = multipliers() if problem.q.any() and _solves_without_constants(highs, *sides) else None
        return ConicAnswer("infeasible", 0 * problem.q, ray, pivots, base=base)

    if (crossing := bounds.low - bounds.high).max(initial=0.0) > 0:  # HiGHS has no ray for these
        shares = np.where(crossing > 0, crossing / (np.abs(bounds.low) + np.abs(bounds.high)), 0.0)
        worst = 1.0 * (np.arange(len(shares)) == shares.argmax())
        return infeasible(bounds.multipliers(0 * b, worst, worst), 0)
    highs.run()
    status, ray = _outcome(highs)
    if status == Status.kInfeasible and ray is None:  # a ray of the presolved problem is not carried back
        highs.setOptionValue("presolve", "off")
        highs.clearSolver()
        highs.run()
        status, ray = _outcome(highs)
    pivots = highs.getInfo().simplex_iteration_count
    if ray is not None:
        return infeasible(by_row(ray, -(A.T @ ray)), pivots)
    if status in (Status.kUnbounded, Status.kUnboundedOrInfeasible):
        _, found, ray = highs.getPrimalRay()
        return ConicAnswer("unbounded", ray, np.zeros(len(problem.b)), pivots) if found else None
    if status != Status.kOptimal:
        return None
    return ConicAnswer("solved", np.array(highs.getSolution().col_value), multipliers(), pivots)


def _solves_without_constants(highs: highspy.Highs, *sides: Array) -> bool:
    """Zero is then feasible. The dual's constraints stay the same, and the last basis mostly meets them."""
    low, high, row_low, row_high = (np.where(np.isfinite(side), 0.0, side) for side in sides)
    highs.changeColsBounds(len(low), np.arange(len(low), dtype=np.int32), low, high)
    highs.changeRowsBounds(len(row_low), np.arange(len(row_low), dtype=np.int32), row_low, row_high)
    highs.run()
    return highs.getModelStatus() == Status.kOptimal


def _outcome(highs: highspy.Highs) -> tuple[highspy.HighsModelStatus, Array | None]:
    """With a Farkas ray, if there is one. Asking for it may solve again, and change the status."""
    if (status := highs.getModelStatus()) != Status.kInfeasible:
        return status, None
    _, found, ray = highs.getDualRay()
    return status, ray if found and ray.any() else None
