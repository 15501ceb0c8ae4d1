"""From the checker's verdict to a `Report`, in the user's names and sense."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.certify.facts import Contradiction
from convexlin.duality.certify.verdict import Judgement, Verdict, better_point
from convexlin.duality.inconclusive import inconclusive_message
from convexlin.duality.kkt import kkt_residuals
from convexlin.duality.program.affine import Array
from convexlin.duality.program.translation import Misfit, Translation
from convexlin.duality.report import KKT, Report, Status, Witness
from convexlin.duality.sensitivity.deferred import Deferred, ShadowPrices

LISTED_NAMES = 6
FAINT = 1e-9  # of a direction's largest entry
ROUNDED_FORM = " The matrix of a quad_form is slightly indefinite, and is read as a rounded semidefinite one."


def make_report(
    translation: Translation,
    verdict: Verdict,
    held: Array,
    tol: float,
    solver: str | None,
    misfit: Misfit | None = None,
) -> Report:
    """`held` are the multipliers that came with the point."""
    sense, lower, upper, bracket = translation.sense, verdict.lower, verdict.upper, verdict.facts.bracket
    message, witness = _conclusion(translation, verdict, tol, misfit)
    gap = 0.0 if lower == upper else upper - lower
    value = verdict.point.value if verdict.point else upper if verdict.status == Status.UNBOUNDED else np.inf
    scale = bracket.magnitude[-1] or bracket.scale[-1]
    multipliers = verdict.multipliers.multipliers if verdict.multipliers else None
    deferred = Deferred(translation, verdict)
    return Report(
        status=verdict.status,
        message=message + _duality_note(verdict) + ROUNDED_FORM * bool(translation.program.rounded_forms),
        sense="minimize" if sense > 0 else "maximize",
        tol=tol,
        value=float(sense * value + 0.0),
        lower=float(lower if sense > 0 else -upper) + 0.0,
        upper=float(upper if sense > 0 else -lower) + 0.0,
        gap=float(gap),
        relative_gap=float(gap / scale if 0 < gap < np.inf and scale else gap),
        dual_value=float(sense * verdict.dual_value + 0.0),
        weak_duality=bool(verdict.dual_value <= upper),
        strong_duality=verdict.strong_duality,
        slater=verdict.facts.slater,
        dual_attained=verdict.dual_attained,
        kkt=KKT() if verdict.point is None else kkt_residuals(translation, verdict, held, tol),
        multipliers={} if multipliers is None else translation.by_label(multipliers),
        shadow_prices=ShadowPrices(deferred) if deferred.shapes else {},
        witness=witness,
        solver=solver,
        _deferred=deferred,
    )


def _conclusion(
    translation: Translation, verdict: Verdict, tol: float, misfit: Misfit | None
) -> tuple[str, Witness | None]:
    facts, bracket = verdict.facts, verdict.facts.bracket
    if facts.contradiction is not None:
        return "No point satisfies the constraints.", _infeasibility(translation, facts.contradiction)
    if verdict.status == Status.UNBOUNDED:
        witness = _descent(translation, verdict, "without limit")
        return f"The objective improves without limit{_runaways(witness)}.", witness
    if verdict.status == Status.UNATTAINED:
        witness = _descent(translation, verdict, "towards its limit")
        return "The objective has a finite limit, which no point reaches.", witness
    if verdict.judgement == Judgement.VIOLATED:
        if misfit is not None and misfit.share > tol:
            description = "a value that the variable cannot take"
            return "The point is not feasible.", Witness("violated_constraint", description, *misfit[:3])
        return "The point is not feasible.", _violation(translation, verdict, tol)
    if verdict.judgement == Judgement.OPTIMAL:
        limited = bracket.upper - bracket.lower > tol * (bracket.magnitude[-1] or bracket.scale[-1])
        precision = "the digits of the data" if translation.program.rounded_forms else "double precision"
        reach = f"as far as {precision} can tell" if limited else "within the tolerance"
        return f"The point is feasible and optimal, {reach}.", None
    if verdict.judgement == Judgement.IMPROVABLE:
        return _improvement(translation, verdict, tol)
    return inconclusive_message(translation, verdict, tol), None


def _runaways(witness: Witness) -> str:
    """The variables that move along the ray, or that grow at each step of the curve."""
    names = [name for name, move in witness.direction.items() if np.abs(move).max(initial=0.0) > FAINT]
    for name in witness.point if witness.curve else ():
        sizes = np.abs([point[name] for point in (witness.point, *witness.curve)])
        if ((np.diff(sizes, axis=0) > 0).all(axis=0) & (sizes[-1] > 2 * sizes[0])).any():
            names.append(name)
    if len(names) > LISTED_NAMES + 1:
        names[LISTED_NAMES:] = [f"{len(names) - LISTED_NAMES:,} other variables"]
    if len(names) > 1:
        return f", as {', '.join(names[:-1])} and {names[-1]} run away"
    return f", as {names[0]} runs away" if names else ""


def _duality_note(verdict: Verdict) -> str:
    if verdict.strong_duality == "fails":
        return " There is a duality gap: the dual's best value falls short of the optimum."
    if verdict.dual_attained is False:
        return " The dual does not attain its optimum, so no KKT multipliers exist."
    return ""


def _improvement(translation: Translation, verdict: Verdict, tol: float) -> tuple[str, Witness]:
    bracket, message = verdict.facts.bracket, "A better feasible point exists."
    (better, block), description = (
        better_point(verdict.point, bracket, tol),
        "a feasible point with a better value",
    )
    assert better is not None
    if verdict.point is None:
        message, description = "The variables hold no point, but the problem is feasible.", "a feasible point"
    elif block is not None:
        blocks = bracket.blocks[translation.program.coupling.columns]
        names = [
            name for name, placed in translation.variables.items() if (blocks[placed.columns] == block).any()
        ]
        terms = f"the terms in {', '.join(names[:3])}{', …' * (len(names) > 3)}"
        message = f"A better feasible point exists for {terms}, which are independent of the others."
        description = f"a feasible point at which {terms} have a better value"
    value = translation.sense * better.value
    return message, Witness("better_point", description, amount=value, point=translation.values(better.z))


def _violation(translation: Translation, verdict: Verdict, tol: float) -> Witness:
    """The largest relative violation; if all are within `tol`, the one that gains the objective most."""
    point, excess = verdict.point, verdict.violations
    assert point is not None
    if excess.max() <= tol and verdict.multipliers is not None:
        gains = np.nan_to_num(point.weighted_violation(verdict.multipliers.multipliers)) * ~translation.hidden
        excess = gains if gains.any() else excess
    row = int(excess.argmax())
    entry = next(entry for entry in translation.constraints if (entry.rows == row).any())
    index = tuple(map(int, np.argwhere(np.atleast_1d(entry.rows) == row)[0]))[: entry.rows.ndim]
    amount = abs(point.rows[row])
    for r in point.program.constraints:
        if isinstance(r.cone, NegativeSemidefinite) and r.rows.start <= row < r.rows.stop:
            amount = r.cone.largest_eigenvalue(point.rows[r.rows])
    amount = np.inf if np.isnan(amount) else float(amount)
    return Witness("violated_constraint", "the most violated constraint", entry.label, index, amount)


def _infeasibility(translation: Translation, contradiction: Contradiction) -> Witness:
    description = "weighted by these multipliers, the constraints add up to a contradiction"
    if not contradiction.value:
        description = "these multipliers confine the constraints to a face of theirs, which is empty"
    size = np.abs(contradiction.multipliers[translation.program.is_constrained]).max()
    multipliers = translation.by_label(contradiction.multipliers / size)
    return Witness("infeasibility", description, amount=contradiction.value / size, multipliers=multipliers)


def _descent(translation: Translation, verdict: Verdict, how_far: str) -> Witness:
    facts = verdict.facts
    assert facts.descent is not None and facts.bracket.point is not None
    start: dict[str, Any] = translation.values(facts.bracket.point.z)
    if facts.ray is None or not facts.descent.along_the_ray:
        curve = tuple(translation.values(point.z) for point in facts.curve)
        description = f"a feasible point; the objective improves {how_far} along a curve"
        if len(curve) > 1:
            description, start = f"{description}, on which these further feasible points lie", curve[0]
        return Witness("curve", description, point=start, curve=curve[1:])
    values = translation.values(facts.ray)
    if facts.unbounded and facts.curve:  # then any feasible start will do, and this one is near the origin
        start = translation.values(facts.curve[0].z)
    size = max(np.abs(value).max(initial=0.0) for value in values.values()) or 1.0
    return Witness(
        "direction",
        f"from the point, a move in this direction stays feasible, and improves the objective {how_far}",
        point=start,
        direction={name: value / size + 0.0 for name, value in values.items()},
    )
