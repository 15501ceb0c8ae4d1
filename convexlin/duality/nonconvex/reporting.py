"""From the evidence on a quadratic program to a `Report`, in the user's names and sense."""

from __future__ import annotations

import numpy as np

from convexlin import deadline
from convexlin.duality.atoms.function import TINY
from convexlin.duality.certify.verdict import Judgement
from convexlin.duality.inconclusive import certified_digits
from convexlin.duality.kkt import worst_entry
from convexlin.duality.nonconvex.certificates import violations
from convexlin.duality.nonconvex.quadratics import Lowered
from convexlin.duality.nonconvex.verdict import Bracket, Evidence, best_bracket, consistent, strong_duality
from convexlin.duality.program.affine import Array
from convexlin.duality.reductions.report import ReducedReport
from convexlin.duality.report import KKT, ConstraintResiduals, Report, Status, Witness

NO_PROOF = "proofs and certificates are for convex problems"
SQUARED = " The dual is that of the problem with each bound on a norm squared."


def make_report(
    lowered: Lowered, evidence: Evidence, x: Array | None, held: Array, tol: float, solver: str | None
) -> Report:
    """The verdict on x. `held` are the multipliers that came with it."""
    program, translation, evidence = lowered.program, lowered.translation, consistent(evidence)
    bracket, sense, dual = best_bracket(program, evidence, tol), translation.sense, evidence.dual
    lower, upper, dual_value = bracket.lower[-1], bracket.upper[-1], dual.bound if dual else -np.inf
    value = np.inf if x is None else np.nan_to_num(program.f(x)[0], nan=np.inf, posinf=np.inf, neginf=-np.inf)
    excess = None if x is None else _violations(lowered, x)
    status, message, witness = _conclusion(lowered, evidence, bracket, x, excess, tol)
    if status == Status.INFEASIBLE:
        lower, dual_value, dual = np.inf, np.inf if dual else -np.inf, None
    elif status == Status.UNBOUNDED:
        upper, value = -np.inf, -np.inf if x is None else value
    strong, gap = strong_duality(program, evidence, tol), 0.0 if lower == upper else upper - lower
    if strong == "fails":
        message += (
            " There is a duality gap: the bracket comes from the dual with products of the constraints."
        )
    priced = strong == "holds" and dual is not None and evidence.upper is not None and evidence.upper.regular
    multipliers = None if dual is None else (dual.multipliers * lowered.slopes)[1:]
    scale = bracket.magnitude[-1] or (bracket.scale(bracket.point.x)[-1] if bracket.point else 0.0)
    y = np.eye(1, len(held))[0] if dual is None else dual.multipliers
    return ReducedReport(
        status=status,
        message=message + SQUARED * bool(lowered.reading.radii),
        sense="minimize" if sense > 0 else "maximize",
        tol=tol,
        value=float(sense * value) + 0.0,
        lower=float(lower if sense > 0 else -upper) + 0.0,
        upper=float(upper if sense > 0 else -lower) + 0.0,
        gap=float(gap),
        relative_gap=float(gap / scale if 0 < gap < np.inf and scale else gap),
        dual_value=float(sense * dual_value) + 0.0,
        weak_duality=bool(dual_value <= upper),
        strong_duality=strong,
        slater="fails" if status == Status.INFEASIBLE else "unknown",
        dual_attained=True if priced else None,
        kkt=KKT() if x is None or excess is None else _kkt(lowered, x, excess, y, held, scale),
        multipliers={} if multipliers is None else translation.by_label(multipliers),
        shadow_prices=translation.shadow_prices(multipliers) if priced and multipliers is not None else {},
        witness=witness,
        solver=solver,
        _no_proof=NO_PROOF,
    )


def _violations(lowered: Lowered, x: Array) -> Array:
    """The square of a norm misses by twice the norm's own share."""
    return violations(lowered.program, x) / np.where(lowered.radii > 0, 2, 1)


def _conclusion(
    lowered: Lowered, evidence: Evidence, bracket: Bracket, x: Array | None, excess: Array | None, tol: float
) -> tuple[Status, str, Witness | None]:
    if (found := evidence.contradiction) is not None:
        size = np.abs(found.multipliers).max()
        multipliers = lowered.translation.by_label(found.multipliers[1:] / size)
        description = "weighted by these multipliers, the constraints add up to a contradiction"
        witness = Witness("infeasibility", description, amount=found.bound / size, multipliers=multipliers)
        return Status.INFEASIBLE, "No point satisfies the constraints.", witness
    if evidence.ray is not None and evidence.upper is not None:
        description = "from the point, a move in this direction stays feasible, and improves the objective"
        start, direction = map(lowered.values, (evidence.upper.x, evidence.ray / np.abs(evidence.ray).max()))
        witness = Witness("direction", f"{description} without limit", point=start, direction=direction)
        return Status.UNBOUNDED, "The objective improves without limit.", witness
    if x is None or excess is None:
        judgement, better = Judgement.UNDECIDED, evidence.upper
    else:
        judgement, better = bracket.judge(x, excess, tol)
        if judgement == Judgement.VIOLATED:
            return Status.NOT_OPTIMAL, "The point is not feasible.", _violation(lowered, x, excess)
        if judgement == Judgement.OPTIMAL:
            limited = bracket.upper[-1] - bracket.lower[-1] > tol * bracket.scale(x)[-1]
            reach = "as far as double precision can tell" if limited else "within the tolerance"
            return Status.OPTIMAL, f"The point is feasible and globally optimal, {reach}.", None
    if better is None:
        return Status.INCONCLUSIVE, _undecided(lowered, bracket), None
    value, point = lowered.translation.sense * better.terms.sum(), lowered.values(better.x)
    witness = Witness(
        "better_point", "a feasible point with a better value", amount=float(value), point=point
    )
    return Status.NOT_OPTIMAL, "A better feasible point exists.", witness


def _undecided(lowered: Lowered, bracket: Bracket) -> str:
    sentences = [
        "Undecided: the problem is not convex.",
        certified_digits(bracket.lower[-1], bracket.upper[-1]),
    ]
    if bracket.point is None:
        sentences.append("No feasible point was certified, and no proof that there is none.")
    if bracket.dual is None:
        shape = "convex" if lowered.translation.sense > 0 else "concave"
        sentences.append(
            f"No multipliers were found that make the Lagrangian strictly {shape}, so no dual bound."
        )
    elif bracket.point is not None:
        sentences.append(
            "The optimum lies between the best point found and the dual's bound, and without convexity a gap "
            "may remain even at an optimal point."
        )
    return " ".join(sentences + ["The time limit was reached."] * deadline.is_past())


def _violation(lowered: Lowered, x: Array, excess: Array) -> Witness:
    row = int(excess.argmax())
    if not np.isfinite(x).all():
        name, value = next(item for item in lowered.values(x).items() if not np.isfinite(item[1]).all())
        entry = worst_entry(1.0 * ~np.isfinite(value)).row
        return Witness("violated_constraint", "a value that the variable cannot take", name, entry, np.inf)
    found = next(entry for entry in lowered.translation.constraints if (entry.rows == row - 1).any())
    amount, radius = abs(lowered.program.f(x)[row]), lowered.radii[row]
    if radius:  # |‖x‖² − Δ²| = |‖x‖ − Δ|(‖x‖ + Δ)
        squares = abs((lowered.program.f(x) - lowered.program.f.factors(x)[2])[row])
        amount /= np.sqrt(squares) + radius
    amount = np.nan_to_num(amount, nan=np.inf, posinf=np.inf)
    index = worst_entry(np.asarray(1.0 * (found.rows == row - 1))).row
    return Witness("violated_constraint", "the most violated constraint", found.label, index, float(amount))


def _kkt(lowered: Lowered, x: Array, excess: Array, y: Array, held: Array, scale: float) -> KKT:
    program = lowered.program
    scale, slope = max(scale, abs(program.f(x)[0]), TINY), np.abs(y @ program.f.jacobian(x))
    relative = slope / np.maximum(np.abs(y) @ program.sizes.jacobian(np.abs(x)), TINY)
    stationarity = np.nan_to_num(np.minimum(relative, slope * program.scales(x) / scale), nan=np.inf)
    slackness = np.nan_to_num(program.is_inequality * np.abs(y * program.f(x)) / scale, nan=np.inf)
    misfit = program.is_inequality * np.maximum(-held, 0.0) / np.abs(held[1:]).max(initial=TINY)
    by_row = excess, misfit, slackness
    return KKT(
        stationarity=float(stationarity.max()),
        primal_feasibility=float(excess.max()),
        dual_feasibility=float(misfit.max()),
        complementary_slackness=float(slackness.max()),
        constraints={
            entry.label: ConstraintResiduals(*(worst_entry(np.asarray(r[entry.rows + 1])) for r in by_row))
            for entry in lowered.translation.constraints
        },
        variables={name: worst_entry(own) for name, own in lowered.values(stationarity).items()},
    )
