"""`verify(prove=True)`: a report's bracket, replaced by one that is proved."""

from __future__ import annotations

from dataclasses import replace
from math import inf

import numpy as np
from flint import ctx

from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.translation import Translation
from convexlin.duality.proof.bounds import lower_bound, upper_bound
from convexlin.duality.proof.exact import Unprovable, rational, rounded
from convexlin.duality.proof.model import ExactModel
from convexlin.duality.report import Report

BALL_BITS = 128


def with_proof(
    report: Report, translation: Translation, point: PrimalPoint | None, dual: DualPoint | None
) -> Report:
    """The report with a proved bracket, or else with a note on why there is none."""
    try:
        lower, upper = _bracket(translation, point, dual)
    except Unprovable as reason:
        return replace(report, proved=False, proof_note=f"Not proved: {reason}.")
    except OverflowError:
        return replace(
            report, proved=False, proof_note="Not proved: a value is beyond the range of a double."
        )
    if translation.sense < 0:
        lower, upper = -upper + 0.0, -lower + 0.0
    # Near an optimum of zero the report measures its gap against the size of the objective's terms.
    scale = report.gap / report.relative_gap if 0 < report.relative_gap < inf else max(abs(lower), abs(upper))
    gap = upper - lower
    note = "The bracket holds in exact arithmetic for the data as given, rounded outward."
    return replace(
        report,
        lower=lower,
        upper=upper,
        gap=gap,
        relative_gap=gap and gap / scale,
        proved=True,
        proof_note=note,
    )


def _bracket(
    translation: Translation, point: PrimalPoint | None, dual: DualPoint | None
) -> tuple[float, float]:
    if point is None or dual is None:
        missing = "feasible point" if point is None else "multipliers that bound the optimum"
        raise Unprovable(f"the search found no {missing} to start from")
    model = ExactModel(translation, dual)
    near = [rational(value) for value in np.where(np.isfinite(point.z), point.z, 0.0).tolist()]
    with ctx.workprec(BALL_BITS):
        return rounded(lower_bound(model, near), -inf), rounded(upper_bound(model, near), inf)
