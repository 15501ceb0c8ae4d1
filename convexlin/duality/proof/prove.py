"""`verify(prove=True)`: a report's bounds replaced by proved ones, and its other fields kept true to them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from convexlin.duality.inconclusive import certified_digits
from convexlin.duality.proof.checker.check import bracket, outward
from convexlin.duality.proof.checker.exact import OUT_OF_RANGE, Unprovable
from convexlin.duality.proof.checker.statement import Evidence
from convexlin.duality.proof.prover.numeric import floats
from convexlin.duality.proof.prover.search import Prover
from convexlin.duality.proof.reader.tree import ROUNDED_SUM, Reader
from convexlin.duality.report import Report, Status

if TYPE_CHECKING:
    from convexlin.duality.program.translation import Translation

AS_GIVEN = "in exact arithmetic for the data as given"
ROUNDED_SUMS = " Repeated entries of a sparse matrix, which cvxpy had added, are enclosed to their rounding."


def with_proof(report: Report, translation: Translation, point: Any, dual: Any) -> Report:
    """The report with its verdict proved, or else with a note on why it is not. The pair is a proposal."""
    values = None if point is None else translation.values(point.z)
    multipliers = report.multipliers if dual is None else translation.by_label(dual.multipliers)
    try:
        with np.errstate(all="ignore"):
            prover = prover_for(report, Reader(translation.problem), values, multipliers)
            return proved(report, prover)
    except (Unprovable, OverflowError) as reason:
        return _unproved(report, reason if isinstance(reason, Unprovable) else OUT_OF_RANGE)


def prover_for(
    report: Report, reader: Reader, values: Mapping[str, Any] | None, multipliers: Mapping[str, Any]
) -> Prover:
    """A witness is a better proposal than the point that it speaks against."""
    if (witness := report.witness) is not None:
        if all(name in witness.point for name, _ in reader.entries):
            values = witness.point
        multipliers = witness.multipliers or multipliers
    return Prover(reader, values, multipliers)


def proved(report: Report, prover: Prover) -> Report:
    if report.status == Status.INFEASIBLE and (evidence := prover.infeasibility()):
        return _without_optimum(report, prover, evidence)
    direction = report.witness.direction if report.witness else None
    if report.status == Status.UNBOUNDED and (evidence := prover.unboundedness(direction)):
        return _without_optimum(report, prover, evidence)
    evidence = prover.bracket()
    lower, upper = outward(bracket(prover.statement, evidence))
    if conflict := _conflict(report, evidence, lower, upper):
        report = _inconclusive(report, conflict, lower, upper)
    if report.status in (Status.INFEASIBLE, Status.UNBOUNDED):
        sought = "Farkas multipliers" if report.status == Status.INFEASIBLE else "ray or curve"
        return _unproved(report, f"no exact {sought} could be found")
    if evidence.feasible_points is None or evidence.multipliers is None:
        return _without_bracket(report, prover, evidence)
    if not -inf < lower <= upper < inf:
        return _unproved(report, OUT_OF_RANGE)
    if report.status == Status.OPTIMAL and upper - lower > _allowance(report, lower, upper):
        return _unproved(report, f"the exact bounds, {lower!r} and {upper!r}, are further apart than tol")
    if report.status == Status.INCONCLUSIVE and not conflict:
        proved = f"the bracket on the optimum is proved: {certified_digits(lower, upper)}"
        report = replace(report, message=f"Undecided in floating point, but {proved}")
    note = f"The bracket holds {AS_GIVEN}, rounded outward."
    note += ROUNDED_SUMS * any(name.startswith(f"{ROUNDED_SUM}#") for name in prover.statement.names)
    return replace(_with_bounds(report, lower, upper), proved=True, proof_note=note, _evidence=evidence)


def _conflict(report: Report, evidence: Evidence, lower: float, upper: float) -> str | None:
    """What the exact bounds refute, beyond the tolerance."""
    if report.status == Status.INFEASIBLE:
        return None if evidence.feasible_points is None else "there is a feasible point"
    if report.status == Status.UNBOUNDED:
        return None if evidence.multipliers is None else "the optimum is bounded"

    def is_outside(low: float, high: float) -> bool:
        ends = [end for end in (lower, upper) if abs(end) < inf]
        return max(lower - high, low - upper) > _allowance(report, *ends)

    witness = report.witness
    if report.status == Status.OPTIMAL and is_outside(report.value, report.value):
        return f"the optimum lies between {lower!r} and {upper!r}, not at the point's value"
    if is_outside(report.lower, report.upper):
        return f"the optimum lies between {lower!r} and {upper!r}, not where floating point put it"
    if witness is not None and witness.kind == "better_point" and abs(report.value) < inf:
        gain = report.value - lower if report.sense == "minimize" else upper - report.value
        # A point may be better in one small block alone, of which the whole's bounds say nothing.
        if gain < report.tol * abs(report.value) / 2 < abs(report.value - (witness.amount or 0.0)):
            return "no feasible point is better by as much as tol"
    return None


def _without_bracket(report: Report, prover: Prover, evidence: Evidence) -> Report:
    """Say why. A fault in the data's last digits leaves the verdict standing; a larger one does not."""
    numeric, has_point = prover.numeric, evidence.feasible_points is not None
    if not has_point and prover.has_contradictory_equalities():
        return _unproved(
            report,
            "its equalities contradict one another when the doubles are read as exact rationals, as "
            "redundant ones usually do; leave out the redundant rows",
        )
    if limit := prover.primal.reason or prover.dual.reason:
        return _unproved(report, limit)
    found = None if has_point else prover.infeasibility()
    if found := found or (prover.unboundedness() if evidence.multipliers is None else None):
        if found.farkas:
            terms = numeric.paired_b[: prover.dual.height] * floats(found.farkas[0])
        else:
            terms = numeric.c * floats(found.ray or [])
        reason = f"it is {'infeasible' if found.farkas else 'unbounded'}"
        if abs(terms.sum()) > report.tol * np.abs(terms).sum():
            report = _inconclusive(report, reason, -inf, inf)
        return _unproved(report, f"{reason} {AS_GIVEN}")
    missing = "multipliers" if has_point else "point"
    cause = "the dual" if has_point else "the problem"
    if prover.statement.products:
        return _unproved(
            report, f"the {missing} could not be made exactly feasible for its enclosed constants"
        )
    return _unproved(
        report, f"the {missing} could not be made exactly feasible; {cause} may have no interior"
    )


def _without_optimum(report: Report, prover: Prover, evidence: Evidence) -> Report:
    optimum, _ = outward(bracket(prover.statement, evidence))
    note = f"The problem is {report.status} {AS_GIVEN}."
    return replace(report, lower=optimum, upper=optimum, proved=True, proof_note=note, _evidence=evidence)


def _with_bounds(report: Report, lower: float, upper: float) -> Report:
    gap, scale = upper - lower, max(abs(lower), abs(upper))
    if gap > report.tol * scale:  # near an optimum of zero, a gap is measured as the report measured it
        scale = max(
            scale, min(report.gap / report.relative_gap, 1.0) if 0 < report.relative_gap < inf else 1.0
        )
    is_closed = gap <= report.tol * scale and report.strong_duality == "fails"
    return replace(
        report,
        lower=lower,
        upper=upper,
        gap=gap,
        relative_gap=gap / scale if 0 < gap < inf else gap,
        dual_value=lower if report.sense == "minimize" else upper,
        weak_duality=True,
        strong_duality="unknown" if is_closed else report.strong_duality,
    )


def _inconclusive(report: Report, reason: str, lower: float, upper: float) -> Report:
    """Nothing that rested on the refuted certificates is kept."""
    no_value = inf if report.sense == "minimize" else -inf
    report = replace(
        report,
        status=Status.INCONCLUSIVE,
        value=no_value if report.status == Status.UNBOUNDED else report.value,
        message=f'Undecided: floating point gave "{report.status}", but in exact arithmetic {reason}.',
        strong_duality="unknown",
        slater="unknown",
        dual_attained=None,
        witness=None,
        multipliers={},
        shadow_prices={},
    )
    return _with_bounds(report, lower, upper)


def _unproved(report: Report, reason: object) -> Report:
    return replace(report, proved=False, proof_note=f"Not proved: {reason}.")


def _allowance(report: Report, *bounds: float) -> float:
    """The most that the tolerance can forgive: relative, or near zero in the user's units."""
    return report.tol * max([1.0, *map(abs, bounds)])
