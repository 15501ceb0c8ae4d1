"""What a set of certificates establishes about a program. Each one counts only once it is checked."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from convexlin.duality.atoms.cones import Nonpositive
from convexlin.duality.certify import rational
from convexlin.duality.certify.bracket import Bracket
from convexlin.duality.certify.certificates import Certificates
from convexlin.duality.certify.claims import Finding
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.faces import Face, exposed_face
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.rays import Descent, descent, relaxation
from convexlin.duality.program.affine import Array
from convexlin.duality.program.builder import ProgramBuilder
from convexlin.duality.program.program import Program


class Contradiction(NamedTuple):
    multipliers: Array  # by row
    value: float  # their sum reads value ≤ 0; zero where they only confine the constraints to an empty face


@dataclass(frozen=True)
class Facts:
    """The optimum p* lies in the bracket, and the dual's optimum d* between the two dual bounds."""

    bracket: Bracket
    dual: DualPoint | None = None  # of the program itself
    dual_lower: float = -np.inf
    dual_upper: float = np.inf
    slater: Finding = "unknown"
    gapless: bool = False  # p* = d*, by a Slater point on one side
    dual_attained: bool | None = None
    contradiction: Contradiction | None = None
    descent: Descent | None = None  # no point is optimal
    ray: Array | None = None
    curve: tuple[PrimalPoint, ...] = ()  # feasible, and each better than the one before
    face_upper: float = np.inf  # a bound on p* that was established on a face

    @property
    def feasible(self) -> bool:
        return self.bracket.point is not None

    @property
    def unbounded(self) -> bool:
        return self.feasible and self.descent is not None and self.descent.without_limit

    @property
    def upper(self) -> float:
        own = -np.inf if self.unbounded else min(self.bracket.upper, self.face_upper)
        return min(own, self.dual_upper) if self.gapless else own

    @property
    def consistent(self) -> bool:
        """Certificates that each pass can still disagree, where the last digits of the data decide."""
        if self.contradiction is not None:
            return not self.feasible and self.dual_lower <= self.dual_upper
        return max(self.bracket.lower, self.dual_lower) <= self.upper and self.dual_lower <= self.dual_upper


def checked_point(program: Program, z: Array | None) -> PrimalPoint | None:
    if z is None or z.shape != (program.width,):
        return None
    return point if (point := PrimalPoint.at(program, z)).feasible else None


def evaluated_dual(program: Program, state: Array | None) -> DualPoint | None:
    usable = state is not None and state.shape == (program.height,) and np.isfinite(state).all()
    return DualPoint.at(program, state) if state is not None and usable else None


def sublevel_set(program: Program, level: Fraction) -> Program:
    builder = ProgramBuilder(program.without_objective)
    builder.terms, builder.constraints = (
        list(program.terms),
        [r for r in program.constraints if r.edge_of is None],
    )
    factor, constant = rational.whole([Fraction(1), -level])
    builder.require_nonpositive(rational.combined(program.objective, [{0: factor}], [constant]))
    return builder.finish()


def without_rows(program: Program, omitted: Array) -> Program:
    builder = ProgramBuilder(program)
    builder.terms = list(program.terms)
    for r in (r for r in program.constraints if r.edge_of is None):
        kept = ~omitted[r.rows].astype(bool) | (not isinstance(r.cone, Nonpositive))
        builder.require(r.cone, r.arguments.take(np.flatnonzero(kept)))
    return builder.finish()


def establish(program: Program, certificates: Certificates | None, tol: float) -> Facts:
    """If the accepted certificates contradict each other, nothing is established."""
    if certificates is not None:
        facts = _own_facts(program, certificates)
        if (omitted := certificates.omitted_rows) is not None and omitted.shape == (program.height,):
            facts = _with_lower(
                facts, establish(without_rows(program, omitted), certificates.without_them, tol)
            )
        if certificates.recession_direction is not None:
            facts = _with_relaxation(facts, certificates, tol)
        if certificates.exposing_vector is not None and (
            face := exposed_face(program, certificates.exposing_vector)
        ):
            if facts.slater == "holds":
                return establish(program, None, tol)
            facts = _with_face(facts, face, certificates, tol)
        if facts.consistent:
            return facts
    return Facts(Bracket.of(program, None, None))


def _own_facts(program: Program, certificates: Certificates) -> Facts:
    point = checked_point(program, certificates.point)
    inner = point if point and point.interior else checked_point(program, certificates.slater_point)
    dual = evaluated_dual(program, certificates.dual)
    dual = dual if dual and dual.feasible else None
    bracket, slater = Bracket.of(program, point or inner, dual), inner is not None and inner.interior
    duals = filter(None, (dual, None if slater else evaluated_dual(program, certificates.dual_slater_point)))
    facts = Facts(bracket, dual, bracket.lower, gapless=slater or any(each.interior for each in duals))
    curve = tuple(filter(None, (checked_point(program, z) for z in certificates.curve)))
    improves = all(b.value + b.rounding.sum() < a.value - a.rounding.sum() for a, b in pairwise(curve))
    facts = replace(facts, slater="holds" if slater else "unknown", curve=curve if improves else ())
    has_ray = certificates.farkas_ray is not None
    farkas = evaluated_dual(program.without_objective, certificates.farkas_ray) if has_ray else None
    if farkas and farkas.is_contradiction:
        return _infeasible(facts, Contradiction(farkas.multipliers, farkas.value))
    ray = certificates.ray
    if ray is not None and ray.shape == (program.width,) and (found := descent(program, ray)):
        return replace(facts, descent=found, ray=ray, dual_upper=-np.inf if found.without_limit else np.inf)
    return facts


def _infeasible(facts: Facts, contradiction: Contradiction) -> Facts:
    facts = replace(facts, contradiction=contradiction, slater="fails")
    # A Farkas ray lifts any dual point without limit.
    lifted = facts.dual_lower > -np.inf and (contradiction.value > 0 or facts.gapless)
    return replace(facts, dual_lower=np.inf) if lifted else facts


def _with_lower(facts: Facts, relaxed: Facts) -> Facts:
    """The lower bounds of a program with fewer constraints, whose dual points are among this one's."""
    own = facts.bracket
    bracket = Bracket(own.program, own.point, relaxed.bracket.dual, own.prices)
    dual_lower = relaxed.bracket.lower if relaxed.gapless else relaxed.dual_lower
    return replace(
        facts, bracket=max(own, bracket, key=lambda b: b.lower), dual_lower=max(facts.dual_lower, dual_lower)
    )


def _with_relaxation(facts: Facts, certificates: Certificates, tol: float) -> Facts:
    program, direction = facts.bracket.program, certificates.recession_direction
    if direction is None or (found := relaxation(program, direction)) is None:
        return facts
    if found.program is None:
        ray = (direction / max(np.abs(direction))).astype(float)
        return replace(facts, descent=Descent(True, True), ray=ray, dual_upper=-np.inf)
    relaxed = establish(found.program, certificates.relaxed, tol)
    if relaxed.contradiction is not None:
        return facts
    facts = replace(
        _with_lower(facts, relaxed), dual_upper=min(facts.dual_upper, relaxed.dual_upper, relaxed.upper)
    )
    if facts.slater != "holds" or (facts.descent is not None and facts.dual_upper > -np.inf):
        return facts
    if facts.dual_upper == -np.inf:  # with a Slater point p* = d*
        return facts if facts.unbounded else replace(facts, descent=Descent(True, False), ray=None)
    limit = relaxed.bracket.point
    if limit is not None and limit.value - limit.rounding.sum() <= certificates.level:
        # The infimum is at most the level, and only an exact face shows that it is not below it.
        reached = establish(sublevel_set(program, certificates.level), certificates.sublevel_set, tol)
        if reached.contradiction is not None and reached.contradiction.value == 0:
            return replace(facts, descent=Descent(False, False))
    return facts


def _with_face(facts: Facts, face: Face, certificates: Certificates, tol: float) -> Facts:
    program, own = facts.bracket.program, facts.bracket
    if facts.contradiction is not None:
        return facts
    if face.program is None:
        return _infeasible(facts, Contradiction(face.multipliers, face.value))
    inner = establish(face.program, certificates.on_face, tol)
    if inner.contradiction is not None:
        return _infeasible(facts, Contradiction(face.multipliers, 0.0))
    above = min(inner.bracket, own, key=lambda bracket: bracket.upper)
    pairs = (Bracket(program, above.point, below.dual, above.prices) for below in (inner.bracket, own))
    facts = replace(
        facts, bracket=max(pairs, key=lambda bracket: bracket.lower), slater="fails", face_upper=inner.upper
    )
    if inner.descent is not None and not facts.unbounded:
        curve = inner.curve or tuple(filter(None, [inner.bracket.point]))
        facts = replace(facts, descent=inner.descent, ray=inner.ray, curve=curve)
    bracket = facts.bracket
    if facts.descent is not None or bracket.point is None or not bracket.closed(tol):
        return facts
    if face.steep:
        return replace(facts, dual_attained=False)
    assert face.first_order is not None
    linear, allowance = establish(face.first_order, certificates.first_order, tol), bracket.allowance(tol)[-1]
    tangents = Bracket(program, bracket.point, linear.bracket.dual, bracket.prices)
    if linear.slater == "holds" and tangents.closed(tol):
        return replace(facts, dual_attained=True, dual_lower=max(facts.dual_lower, tangents.lower))
    if linear.bracket.point is not None:
        share = face.smooth_share(*(PrimalPoint(program, p.z) for p in (bracket.point, linear.bracket.point)))
        if share**2 * (bracket.lower - linear.bracket.upper) > allowance:
            return replace(facts, dual_attained=False)
    return facts
