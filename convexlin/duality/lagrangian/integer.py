"""The infimum of a convex program with integer columns, by outer approximation (Duran and Grossmann).

HiGHS's branch and bound solves the linear problems, and its bound is taken on trust. Points are checked.
"""

from __future__ import annotations

import heapq
import itertools
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from scipy import optimize, sparse

from convexlin.cvxpy_internals import conic_form, rewritten
from convexlin.duality.atoms.cones import NegativeSemidefinite, Zero
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import WIDENING
from convexlin.duality.certify.verdict import violations
from convexlin.duality.lagrangian.convex import AIM, ENOUGH, Infimum, convex_infimum
from convexlin.duality.problem.support import UnsupportedProblem
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.program import ConeConstraint, Program
from convexlin.duality.search.dual_steps import touching

MOST_ROUNDS = 200
COST_SIZE = 1e3  # to which costs are scaled, since HiGHS stops at an absolute gap of 1e-6
WIDEST_COSTS = 1e12  # the ratio beyond which small costs no longer move that scale
BIG_M = 1e4  # a hundredth of the reciprocal of HiGHS's tolerance on integers
SOLVED, INFEASIBLE = 0, 2  # statuses of `milp`


def integer_infimum(program: Program, integers: Array) -> Infimum:
    if any(isinstance(r.cone, NegativeSemidefinite) for r in program.constraints):
        raise UnsupportedProblem("the domain has both integer variables and a semidefinite constraint")
    rows = [_linear(r.arguments, program.width, isinstance(r.cone, Zero)) for r in program.constraints]
    relaxed = convex_infimum(program) if program.terms else Infimum(-np.inf)
    if program.terms and relaxed.dual is None:
        return Infimum(relaxed.value)
    rows += _cuts(relaxed.dual) if relaxed.dual else []
    best, bound, tried = Infimum(np.inf), relaxed.value, set()
    for _ in range(MOST_ROUNDS):
        master = _linear_infimum(program, rows, integers)
        bound = max(bound, master.value)
        # With the tangents at its own optimum, a choice comes back only if no other can be better.
        if master.point is None or master.point[integers].tobytes() in tried or bound >= best.value:
            break
        at, chosen = PrimalPoint(program, master.point), master.point[integers]
        if not program.terms and not (violations(at, np.zeros(program.height, bool), AIM) > AIM).any():
            best = Infimum(at.value, master.point)
            break
        held = ConeConstraint(Zero(), Affine.pick(np.flatnonzero(integers)) - Affine.constant(chosen))
        fixed = convex_infimum(program.with_constraints([*program.constraints, held]))
        rows += _cuts(touching(at)) + (_cuts(fixed.dual) if fixed.dual else [])
        if fixed.point is not None or not program.terms:
            tried.add(chosen.tobytes())
        if fixed.point is not None and fixed.value < best.value:
            best = Infimum(fixed.value, np.where(integers, master.point, fixed.point))
    attains = best.point is not None and _attains(program, best.point, bound)
    return Infimum(min(bound, best.value), best.point if attains else None)


def _attains(program: Program, z: Array, bound: float) -> bool:
    gap = program.cost @ z + program.constant - bound
    return bool(gap <= ENOUGH * (np.abs(program.cost) @ np.abs(z) + _unit(program)) + WIDENING * abs(bound))


def _unit(program: Program) -> float:
    """A power of two that brings the middle of the costs to `COST_SIZE`, so that a big M hides no other."""
    costs = np.abs(program.cost[program.cost != 0]) if program.cost.any() else np.ones(1)
    middle = np.sqrt(costs.max()) * np.sqrt(max(costs.min(), costs.max() / WIDEST_COSTS))
    return float(np.exp2(np.round(np.log2(middle / COST_SIZE))))


def _linear(rows: Affine, width: int, is_equality: bool) -> optimize.LinearConstraint:
    """HiGHS's tolerances are absolute, so a row of small numbers is scaled up."""
    largest = abs(rows.matrix(width)).max(axis=1).toarray().ravel()
    rows = rows.scaled(np.exp2(-np.minimum(np.frexp(largest)[1], 0.0)))
    return optimize.LinearConstraint(
        rows.matrix(width), -rows.offset if is_equality else -np.inf, -rows.offset
    )


def _cuts(dual: DualPoint) -> list[optimize.LinearConstraint]:
    """output ≥ ⟨slope, argument⟩ − conjugate, for each function."""
    found = []
    for term in dual.program.terms:
        state, count = term.of(dual.state), len(term.outputs)
        slopes, conjugates = term.rule.slope(state), term.rule.conjugate(state)
        finite = np.isfinite(slopes).all(axis=1) & np.isfinite(conjugates)
        tangents = term.arguments.scaled(slopes.ravel()).summed(
            np.repeat(np.arange(count), term.width), count
        )
        cuts = tangents - Affine.constant(conjugates) - Affine.pick(term.outputs)
        found += [_linear(cuts.take(np.flatnonzero(finite)), dual.program.width, False)] * bool(finite.any())
    return found


def _linear_infimum(program: Program, rows: list[optimize.LinearConstraint], integers: Array) -> Infimum:
    """HiGHS's dual bound. It takes z = 1e-7 for 0, though x ≤ 1e9·z does not, so such a z is branched on."""
    unit, nodes = _unit(program), list[tuple[float, int, Array | None, Array]]()
    count = itertools.count()
    options = {"mip_rel_gap": 0, "presolve": not any(_has_big_m(r.A, integers) for r in rows)}

    def add(box: Array, least: float) -> None:
        result = optimize.milp(
            program.cost / unit, integrality=integers, bounds=tuple(box), constraints=rows, options=options
        )
        if result.status == SOLVED:
            found = result.fun if result.mip_dual_bound is None else min(result.fun, result.mip_dual_bound)
            least = unit * found + program.constant
        bound = np.inf if result.status == INFEASIBLE else least
        heapq.heappush(nodes, (bound, next(count), result.x if result.status == SOLVED else None, box))

    add(np.outer([-np.inf, np.inf], np.ones(program.width)), -np.inf)
    for _ in range(MOST_ROUNDS):
        bound, _, z, box = heapq.heappop(nodes)
        if z is None:
            return Infimum(bound)
        point = np.where(integers, np.round(z), z) + 0.0
        drift = np.abs(point - z) * ((box[0] < z) & (z < box[1]))
        if not drift.any() or (
            _attains(program, point, bound) and all(_holds_when_rounded(r, z, point) for r in rows)
        ):
            return Infimum(bound, point)
        below, above, j = box.copy(), box.copy(), drift.argmax()
        below[1, j], above[0, j] = np.floor(z[j]), np.ceil(z[j])
        add(below, bound)
        add(above, bound)
    return Infimum(nodes[0][0])


def _has_big_m(matrix: Any, integers: Array) -> bool:
    """HiGHS's presolve cuts off the optimum once M times its tolerance on integers rivals the other terms."""
    whole, other = (
        (abs(sparse.csr_array(matrix)) * kind).max(axis=1).toarray() for kind in (integers, ~integers)
    )
    return bool(((other > 0) & (whole > BIG_M * other)).any())


def _holds_when_rounded(rows: optimize.LinearConstraint, z: Array, rounded: Array) -> bool:
    """Whether rounding the integers leaves these rows as well met as they were."""
    before, after = (np.maximum(rows.A @ x - rows.ub, rows.lb - rows.A @ x) for x in (z, rounded))
    return bool((after <= np.maximum(before, 0) + AIM * (abs(rows.A) @ np.abs(rounded))).all())


def linearised(problem: cp.Problem) -> cp.Problem:
    """With each piecewise-linear atom as linear constraints, which branch and bound takes at once."""
    added: list[cp.Constraint] = []

    def linear(node: Any) -> cp.Expression | None:
        if not isinstance(node, cp.Expression) or isinstance(node, AffAtom):
            return None
        if node.is_affine() or not node.is_pwl():
            return node
        form, constraints = conic_form(node)
        added.extend([rewritten(constraint, linear) for constraint in constraints])
        return rewritten(form, linear)

    objective, *constraints = (
        rewritten(part, linear) for part in (problem.objective.expr, *problem.constraints)
    )
    return cp.Problem(cp.Minimize(objective), [*constraints, *added])
