"""From the evidence to a `Report`, in the user's names and sense."""

from __future__ import annotations

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.judgement import Judge
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.kkt import kkt_residuals
from convexlin.duality.program.affine import Array
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import KKT, Report, Status, Witness
from convexlin.duality.search.diagnosis import Diagnosis


def make_report(
    translation: Translation,
    diagnosis: Diagnosis,
    judge: Judge | None,
    held: Array,
    tol: float,
    solver: str | None,
) -> Report:
    """`judge` has the point to report on, if there is one; `held` are the multipliers that came with it."""
    sense, bracket, own = translation.sense, diagnosis.bracket, diagnosis.own
    status, message, witness = _conclusion(translation, diagnosis, judge)
    lower, upper = bracket.lower, bracket.upper
    if status in (Status.INFEASIBLE, Status.UNBOUNDED):
        lower = upper = np.inf if status == Status.INFEASIBLE else -np.inf
    elif lower > upper:  # by rounding alone; the hull of the two is still a bracket
        lower, upper = upper, lower
    gap = 0.0 if lower == upper else upper - lower
    value = judge.point.value if judge is not None else upper if status == Status.UNBOUNDED else np.inf
    dual = own.bracket.dual or (own.latest and own.latest[1])
    if status in (Status.INFEASIBLE, Status.UNBOUNDED) or dual is None:
        dual, multipliers = DualPoint(translation.program, np.zeros(len(held))), None
    else:
        multipliers = dual.multipliers
    return Report(
        status=status,
        message=message + _duality_note(diagnosis),
        sense="minimize" if sense > 0 else "maximize",
        tol=tol,
        value=float(sense * value + 0.0),
        lower=float(lower if sense > 0 else -upper) + 0.0,
        upper=float(upper if sense > 0 else -lower) + 0.0,
        gap=float(gap),
        relative_gap=float(gap / bracket.scale if 0 < gap < np.inf and bracket.scale else gap),
        dual_value=float(sense * min(diagnosis.dual_value, lower) + 0.0),
        weak_duality=bool(bracket.lower <= bracket.upper + bracket.allowance(tol)),
        strong_duality=diagnosis.strong_duality,
        slater=diagnosis.slater,
        dual_attained=diagnosis.dual_attained,
        kkt=KKT() if judge is None else kkt_residuals(translation, judge, dual, held, bracket.scale),
        multipliers={} if multipliers is None else translation.by_label(multipliers),
        shadow_prices={} if multipliers is None else translation.shadow_prices(multipliers),
        witness=witness,
        solver=solver,
    )


def _conclusion(
    translation: Translation, diagnosis: Diagnosis, judge: Judge | None
) -> tuple[Status, str, Witness | None]:
    bracket, best = diagnosis.bracket, diagnosis.best
    if diagnosis.infeasibility is not None:
        return (
            Status.INFEASIBLE,
            "No point satisfies the constraints.",
            _infeasibility(translation, diagnosis.infeasibility),
        )
    if diagnosis.outcome is not None and diagnosis.direction is not None and best is not None:
        witness = _direction(translation, diagnosis.direction, best)
        if diagnosis.outcome == Status.UNBOUNDED:
            return Status.UNBOUNDED, "The objective improves without limit.", witness
        return Status.UNATTAINED, "The objective has a finite limit, which no point reaches.", witness
    verdict = judge.verdict(bracket) if judge else "improvable" if bracket.lower > -np.inf else "undecided"
    if judge is not None and verdict == "violated":
        witness = _violation(translation, judge.point, judge.worst_row(bracket))
        return Status.NOT_OPTIMAL, "The point is not feasible.", witness
    if verdict == "optimal":
        limited = bracket.gap > judge.tol * bracket.scale or bracket.is_cancelled  # type: ignore[union-attr]
        reach = "as far as double precision can tell" if limited else "within the tolerance"
        return Status.OPTIMAL, f"The point is feasible and optimal, {reach}.", None
    if verdict == "improvable" and best is not None:
        value = translation.sense * bracket.point.value  # type: ignore[union-attr]
        witness = Witness(
            "better_point",
            "a feasible point with a better value",
            amount=value,
            point=translation.values(best.z),
        )
        missing = "The variables hold no point, but the problem is feasible."
        return Status.NOT_OPTIMAL, missing if judge is None else "A better feasible point exists.", witness
    if best is None:
        missing = "no feasible point was found, and no certificate that there is none"
    elif bracket.lower == -np.inf:
        missing = "no multipliers were found that bound the optimum, and no direction that shows it unbounded"
    else:
        missing = "the bounds on the optimum could not be brought close enough"
    return (
        Status.INCONCLUSIVE,
        f"Undecided: {missing}. Centring and scaling the data, or a looser tol, may help.",
        None,
    )


def _duality_note(diagnosis: Diagnosis) -> str:
    if diagnosis.strong_duality == "fails":
        return " There is a duality gap: the dual's best value falls short of the optimum."
    if diagnosis.dual_attained is False:
        return " The dual does not attain its optimum, so no KKT multipliers exist."
    return ""


def _violation(translation: Translation, point: PrimalPoint, row: int) -> Witness:
    entry = next(entry for entry in translation.constraints if (entry.rows == row).any())
    index = tuple(map(int, np.argwhere(np.atleast_1d(entry.rows) == row)[0]))[: entry.rows.ndim]
    amount = abs(point.rows[row])
    for r in point.program.constraints:
        if isinstance(r.cone, NegativeSemidefinite) and r.rows.start <= row < r.rows.stop:
            amount = r.cone.largest_eigenvalue(point.rows[r.rows])
    amount = np.inf if np.isnan(amount) else float(amount)
    return Witness("violated_constraint", "the most violated constraint", entry.label, index, amount)


def _infeasibility(translation: Translation, ray: DualPoint) -> Witness:
    description = "weighted by these multipliers, the constraints add up to a contradiction"
    if ray.intercept <= 0:
        description = "these multipliers confine the constraints to a face of theirs, which is empty"
    size = max((np.abs(ray.multipliers[r.rows]).max() for r in ray.program.constraints), default=1.0)
    multipliers = translation.by_label(ray.multipliers / size)
    return Witness("infeasibility", description, amount=ray.intercept / size, multipliers=multipliers)


def _direction(translation: Translation, direction: Array, start: PrimalPoint) -> Witness:
    values = translation.values(direction)
    size = max(np.abs(value).max(initial=0.0) for value in values.values()) or 1.0
    return Witness(
        "direction",
        "from the point, the objective can be improved for ever by moving in this direction",
        point=translation.values(start.z),
        direction={name: value / size + 0.0 for name, value in values.items()},
    )
