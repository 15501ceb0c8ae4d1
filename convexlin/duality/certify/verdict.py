"""The verdict on a problem and a point: the only source of a report's status, bounds and findings."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from convexlin.duality.atoms.piecewise import Max
from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.certificates import Certificates
from convexlin.duality.certify.claims import Finding, Status
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.facts import Facts, establish, evaluated_dual
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.sizes import variable_scales
from convexlin.duality.certify.tolerances import CLEAR, rounding
from convexlin.duality.program.affine import Array, finite_part
from convexlin.duality.program.program import Program


class Judgement(Enum):
    """Of the point alone."""

    OPTIMAL = auto()
    VIOLATED = auto()
    IMPROVABLE = auto()
    UNDECIDED = auto()


@dataclass(frozen=True)
class Verdict:
    status: Status
    judgement: Judgement
    facts: Facts
    lower: float
    upper: float
    dual_value: float
    strong_duality: Finding
    dual_attained: bool | None
    point: PrimalPoint | None
    violations: Array  # of the point, relative, by row
    multipliers: DualPoint | None
    multipliers_are_optimal: bool
    ill_posed: bool  # multipliers were given, but only on the boundary of their cones


def violations(point: PrimalPoint, hidden: Array, tol: float) -> Array:
    """Each row's violation over its own terms, or in a row without a constant over its variables' scale.

    `hidden` rows belong to conic forms, and say nothing of the user's point.
    """
    program = point.program
    if not program.constraints or point.own_excess.max() <= 0:
        return np.zeros(program.height)
    scale = point.magnitudes
    if program.nested.any():  # what a function inherits from its argument counts as rounding, not as a term
        inherited = rounding(program.width) / tol * finite_part(scale)
        scale = program.apply(point.sizes, magnitude=True) + program.offset_size + inherited
    excess = np.where(
        hidden, 0.0, np.maximum(point.excess(scale) if program.nested.any() else point.own_excess, 0.0)
    )
    if excess.max() <= rounding(program.width):
        return excess
    floor = np.minimum(program.apply(_vanishing_scales(point, tol), magnitude=True), 1.0)
    scale = np.where(program.offset_size > 0, scale, np.maximum(scale, floor))
    excess = np.where(hidden, 0.0, np.maximum(point.excess(scale), 0.0))
    if excess.max() > tol and program.nested.any():
        # Near the edge of a domain, as in e⁻³⁰ ≤ z, a tiny error in an argument is a large one in the value.
        z = point.z.copy()
        for term in program.terms:
            a = term.arguments(z).reshape(len(term.outputs), -1)
            inward = tol * np.minimum(term.of(scale), 1.0) * np.array(term.rule.edges(term.width), bool)
            z[term.outputs] = np.fmin(term.rule.value(a), term.rule.value(a + inward))
        for r in program.constraints:
            within = r.cone.excess(r.arguments(z), scale[r.rows]) <= tol
            if program.uses_outputs(r):
                excess[r.rows] = np.where(within, np.minimum(excess[r.rows], tol), excess[r.rows])
    return excess


def _vanishing_scales(point: PrimalPoint, tol: float) -> Array:
    """By column. An argument with a constant counts by its own terms, and a maximum piece by piece."""
    program, scales = point.program, variable_scales(point)
    for term in program.terms:
        if term.rule.vanishes and program.nested[term.outputs].any():
            a, free = term.of(point.rows), term.arguments.magnitude(scales)
            own = np.where(term.arguments.offset_size > 0, point.magnitudes[term.rows], free).reshape(a.shape)
            size = term.rule.size(own)
            if isinstance(term.rule, Max):
                size = (a.max(axis=1) - (a - tol * own).max(axis=1)) / tol
            scales[term.outputs] = np.fmin(scales[term.outputs], size)
    return scales


def judge(
    point: PrimalPoint, excess: Array, bracket: Bracket, tol: float, upper: float = np.inf
) -> Judgement:
    """The value must be within the tolerance in each independent block, and as a whole.

    `upper` is a bound on the optimum that was established without a point, as where none attains it.
    """
    worst = excess.max(initial=0.0)
    if worst > tol or (worst > 0 and not np.isfinite(point.value)):
        return Judgement.VIOLATED
    if bracket.point is None:
        return Judgement.UNDECIDED
    (values, errors), bounds = bracket.values(point), bracket.bounds
    lowered = bracket.upper - upper if bracket.count == 1 and -np.inf < upper < bracket.upper else 0.0
    distances = np.maximum(values - bounds.lower, bounds.upper - lowered - values)
    if (distances <= bracket.allowance(tol, point)).all():
        return Judgement.OPTIMAL
    clear = tol * np.maximum(bracket.scale, np.abs(bounds.upper)) + finite_part(errors)
    if not bracket.closed(tol):  # the blocks are then not known to be those of the optimum
        clear[:-1] = np.inf
    if worst > 0 and (bounds.lower - values > clear).any():
        return Judgement.VIOLATED  # by little, but its value is too good
    improvable = not np.isfinite(point.value) or (values - bounds.upper > clear).any()
    return Judgement.IMPROVABLE if improvable else Judgement.UNDECIDED


def better_point(
    point: PrimalPoint | None, bracket: Bracket, tol: float
) -> tuple[PrimalPoint | None, int | None]:
    """The best point; or if only one block is clearly better, the point changed in it, and that block."""
    best = bracket.point
    if point is None or best is None or point.value - bracket.upper > tol * bracket.scale[-1]:
        return best, None
    block = int(((bracket.values(point)[0] - bracket.bounds.upper) / bracket.scale)[:-1].argmax())
    own = bracket.blocks[bracket.program.coupling.columns] == block if bracket.count > 1 else True
    changed = PrimalPoint(best.program, np.where(own, best.z, point.z))
    return changed if changed.nearly_feasible else best, block if bracket.count > 1 else None


def decide(
    program: Program,
    certificates: Certificates,
    z: Array | None,
    hidden: Array,
    tol: float,
    misfit: float | None = None,
) -> Verdict:
    """The verdict on the point z, if there is one. A claim about the problem takes precedence.

    `misfit` is the relative violation of what the columns cannot show, such as a variable's symmetry.
    """
    facts = establish(program, certificates, tol)
    if z is None:
        known = facts.feasible and facts.bracket.lower > -np.inf
        judgement = Judgement.IMPROVABLE if known else Judgement.UNDECIDED
        return _verdict(facts, certificates, None, np.zeros(program.height), judgement, tol)
    excess = violations(point := PrimalPoint.at(program, z), hidden, tol)
    judgement = (
        Judgement.VIOLATED if (misfit or 0) > tol else judge(point, excess, facts.bracket, tol, facts.upper)
    )
    return _verdict(facts, certificates, point, excess, judgement, tol)


def decide_best(
    program: Program, certificates: Certificates, preferred: Array | None, hidden: Array, tol: float
) -> Verdict:
    """The verdict on the `preferred` point if that is optimal, and else on the certificates' own best one.

    No better point is known, so it is optimal or undecided. With no feasible one, the preferred point is
    kept if it meets each row within the tolerance.
    """
    facts = establish(program, certificates, tol)
    point, excess, judgement = None, np.zeros(program.height), Judgement.UNDECIDED
    if (best := facts.bracket.point) and not facts.unbounded:
        candidates = [PrimalPoint.at(program, z) for z in (preferred, best.z) if z is not None]
        # One that misses a row may lie outside a domain, where cvxpy's value is infinite.
        for point in (*(own for own in candidates if own.nearly_feasible), *candidates):
            excess = violations(point, hidden, tol)
            if judge(point, excess, facts.bracket, tol, facts.upper) == Judgement.OPTIMAL:
                judgement = Judgement.OPTIMAL
                break
    if preferred is not None and not (facts.feasible or facts.contradiction):
        misses = violations(near := PrimalPoint.at(program, preferred), hidden, tol)
        point, excess = (
            (near, misses) if misses.max(initial=0.0) <= tol and np.isfinite(near.value) else (point, excess)
        )
    return _verdict(facts, certificates, point, excess, judgement, tol)


def _verdict(
    facts: Facts,
    certificates: Certificates,
    point: PrimalPoint | None,
    excess: Array,
    judgement: Judgement,
    tol: float,
) -> Verdict:
    bracket, program = facts.bracket, facts.bracket.program
    lower, upper = bracket.lower, facts.upper
    if facts.contradiction is not None:
        status, lower = Status.INFEASIBLE, np.inf
    elif facts.unbounded:
        status = Status.UNBOUNDED
    elif facts.descent is not None and facts.feasible and lower > -np.inf:
        status = Status.UNATTAINED
    else:
        by_judgement = {Judgement.OPTIMAL: Status.OPTIMAL, Judgement.UNDECIDED: Status.INCONCLUSIVE}
        status = by_judgement.get(judgement, Status.NOT_OPTIMAL)
    strong, dual_value = _strong_duality(facts, lower, upper, tol)
    attained = facts.dual_attained if strong == "holds" else None
    if facts.slater == "holds" and np.isfinite(lower):
        attained = True
    multipliers, optimal = _multipliers(facts, certificates, tol) if np.isfinite(lower) else (None, False)
    if attained and not optimal and bracket.dual is not multipliers:
        multipliers = None  # they would pass for the optimal ones, which only a derived program has shown
    boundary = evaluated_dual(program, certificates.kkt_multipliers) if lower == -np.inf else None
    priced = optimal and attained is not False and strong == "holds"
    return Verdict(
        status,
        judgement,
        facts,
        lower,
        upper,
        dual_value,
        strong,
        attained,
        point,
        excess,
        multipliers,
        priced,
        bool(boundary and boundary.stationary),
    )


def _strong_duality(facts: Facts, lower: float, upper: float, tol: float) -> tuple[Finding, float]:
    """Whether p* = d*, and a lower bound on d*."""
    # A large constant or block must not hide the gap of a small one.
    bracket, finite = facts.bracket, np.isfinite([lower, upper]).all()
    allowance = bracket.allowance(tol).min() + CLEAR * bracket.bounds.inherent[-1] if finite else 0.0
    by_block = facts.dual_attained or (facts.dual_lower >= lower and bracket.closed(tol))
    if facts.gapless or by_block or facts.dual_lower >= upper - allowance:
        return "holds", lower if facts.gapless else min(facts.dual_lower, lower)
    return "fails" if facts.dual_upper < lower - allowance else "unknown", min(facts.dual_lower, lower)


def _multipliers(facts: Facts, certificates: Certificates, tol: float) -> tuple[DualPoint | None, bool]:
    """The multipliers to report, and whether they reach the optimum."""
    bracket = facts.bracket
    if bracket.point is not None:
        for dual in (facts.dual, evaluated_dual(bracket.program, certificates.kkt_multipliers)):
            if dual is not None and dual.stationary:
                own = (
                    bracket
                    if dual is bracket.dual
                    else Bracket(bracket.program, bracket.point, dual, bracket.prices)
                )
                if own.closed(tol) and bracket.closed(tol):
                    return dual, True
    return None if facts.dual_attained else facts.dual, False
