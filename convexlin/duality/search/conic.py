"""Hand a program to a conic solver, in natural units, and read back a multiplier for every row."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.program import Program
from convexlin.duality.search.dual_steps import with_multipliers
from convexlin.duality.search.units import Units

# Clarabel holds a dense matrix of (side²/2)² entries for a semidefinite block; past this, SCS takes over.
LARGEST_INTERIOR_SIDE = 130

# What cvxpy raises as a ValueError when a solver ends with no known status, or when compiled data overflow.
CVXPY_FAILURES = ("Cannot unpack invalid solution", "Problem data contains NaN")

OPTIONS: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-11, "tol_feas": 1e-11, "accept_unknown": True},
    "SCS": {"eps": 1e-9, "max_iters": 20_000},
    "HIGHS": {"time_limit": 60.0},
}


@dataclass(frozen=True)
class Attempt:
    """How to pose the program."""

    solver: str = "CLARABEL"
    cautious: bool = False  # shorter steps, which get an exponential cone past a stall
    accuracy: float | None = None  # at which to stop early, still well inside the cones


def propose(
    program: Program, units: Units, attempt: Attempt, objective_size: float | None = None
) -> tuple[PrimalPoint, DualPoint] | None:
    size = objective_size or units.objective
    spans = np.concatenate(
        [term.rule.span(term.of(units.rows)).ravel() for term in program.terms]
        + [r.cone.span(units.rows[r.rows]) for r in program.constraints]
        + [np.zeros(0)]
    )
    columns = np.flatnonzero(~program.is_output | program.nested)
    rows, places, values = program.entries
    matrix = sparse.csr_array((values / spans[rows], (rows, places)), shape=(program.height, program.width))
    basis = sparse.diags_array(units.columns, format="csc")[:, columns]
    matrix, offset = sparse.csr_array(matrix @ basis), program.offset / spans

    if not (np.isfinite(matrix.data).all() and np.isfinite([*offset, *(program.cost @ basis / size)]).all()):
        return None  # units from a point that strayed can overflow

    x = cp.Variable(len(columns))
    objective, links = (program.cost @ basis / size) @ x, []
    constraints: list[cp.Constraint] = []
    for term in program.terms:
        a = cp.Variable((len(term.outputs), term.width))
        links.append(cp.Zero(matrix[term.rows] @ x + offset[term.rows] - cp.vec(a, order="C")))
        value, nested = term.rule.expression(a, term.of(spans), constraints), program.nested[term.outputs]
        if nested.any():
            outputs = term.outputs[nested]
            bound = x[np.searchsorted(columns, outputs)]
            constraints.append(
                cp.multiply(1 / units.columns[outputs], value if nested.all() else value[nested]) <= bound
            )
        if (prices := np.where(nested, 0.0, program.cost[term.outputs])).any():
            objective = objective + (prices / size) @ value
    links += [r.cone.constraint(matrix[r.rows] @ x + offset[r.rows]) for r in program.constraints]
    problem = cp.Problem(cp.Minimize(objective), links + constraints)
    if _run(problem, program, attempt) not in cp.settings.SOLUTION_PRESENT or x.value is None:
        return None

    point = PrimalPoint(program, basis @ x.value)
    multipliers = (
        program.over_rows([np.ravel(link.dual_value) for link in links]).astype(float) * size / spans
    )
    return point, with_multipliers(program, multipliers, point.rows)


def suits_interior_point(program: Program) -> bool:
    blocks = [r.arguments.size for r in program.constraints if isinstance(r.cone, NegativeSemidefinite)]
    return max(blocks, default=0) <= LARGEST_INTERIOR_SIDE**2


def solver_for(program: Program, attempt: Attempt) -> str:
    return attempt.solver if suits_interior_point(program) else "SCS"


def _run(problem: cp.Problem, program: Program, attempt: Attempt) -> str:
    solver = solver_for(program, attempt)
    options = dict(OPTIONS[solver])
    if solver == "CLARABEL" and attempt.cautious:
        options["max_step_fraction"] = 0.8
    if solver == "CLARABEL" and attempt.accuracy:
        options |= dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), attempt.accuracy)
    return run_quietly(problem, solver, **options)


def run_quietly(problem: cp.Problem, solver: str, **options: Any) -> str:
    """The solver's claim."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # an inaccurate answer is only a proposal
        try:
            problem.solve(solver=solver, **options)
        except cp.SolverError:
            return cp.SOLVER_ERROR
        except ValueError as error:
            if not any(words in str(error) for words in CVXPY_FAILURES):
                raise
            return cp.SOLVER_ERROR
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Clarabel's failures in Rust are not Exceptions
                raise
            return cp.SOLVER_ERROR
    return problem.status
