"""`Report.save_certificate`: prove the report's verdict if that is not yet done, and write it down."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from convexlin.display.files import write_atomically
from convexlin.duality.proof.checker.check import bracket, check, outward, status
from convexlin.duality.proof.checker.exact import OUT_OF_RANGE, Unprovable, rational
from convexlin.duality.proof.checker.file import Certificate, Malformed, dumps, loads
from convexlin.duality.proof.checker.statement import Claim
from convexlin.duality.proof.prove import ROUNDED_SUMS, proved, prover_for
from convexlin.duality.proof.prover.search import Prover
from convexlin.duality.proof.reader.tree import Reader
from convexlin.duality.proof.source import Source
from convexlin.duality.report import Report, Status

ABSOLUTE_SHARES = (0.0, 1e-12, 1e-9, 1e-6, 1e-3, 1.0)  # of tol; the claim takes the least that it needs


def save_certificate(report: Report, source: Source, path: Path) -> None:
    try:
        with np.errstate(all="ignore"):
            data = dumps(_certificate(report, source)).encode()
        check(*loads(data))  # what is written must pass as it will be read
    except (Unprovable, Malformed, OverflowError) as error:
        reason = OUT_OF_RANGE if isinstance(error, OverflowError) else str(error).rstrip(".")
        raise ValueError(f"No certificate was written, since there is no proof: {reason}.") from None
    try:
        write_atomically(path, data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _certificate(report: Report, source: Source) -> Certificate:
    if report.status == Status.UNATTAINED:
        raise Unprovable("a certificate cannot show that an optimum is unattained")
    reader, evidence = Reader(source.problem(), source.parameters()), report._evidence
    # Pickling hides which sparse entries were sums, so the problem may not read as it did for the evidence.
    if evidence is None or ROUNDED_SUMS in (report.proof_note or ""):
        exact = proved(report, prover_for(report, reader, source.values, report.multipliers))
        if exact.status != report.status:
            raise Unprovable(exact.message.removeprefix("Undecided: "))
        if (evidence := exact._evidence) is None:
            raise Unprovable(str(exact.proof_note).removeprefix("Not proved: "))
    bounds = bracket(reader.statement, evidence)
    lower, upper = (rational(end) if math.isfinite(end) else end for end in outward(bounds))
    claim = Claim(str(report.status), lower, upper)
    if report.status not in (Status.OPTIMAL, Status.NOT_OPTIMAL):
        return Certificate(reader.statement, evidence, claim)
    if (point := Prover(reader, source.values, {}).completed_point()) is None:
        raise Unprovable("the variables held no point at which the objective is finite")
    claim = replace(claim, point=point, tolerance=rational(report.tol))
    for share in ABSOLUTE_SHARES[:: 1 if report.status == Status.OPTIMAL else -1]:
        claim = replace(claim, absolute_tolerance=rational(share * report.tol))
        if status(reader.statement, bounds, claim) == claim.status:
            return Certificate(reader.statement, evidence, claim)
    raise Unprovable(
        f'the optimum is bracketed, but the point is not shown to be "{claim.status}" within tol'
    )
