"""Bring a specialised solver's answer into a search, and into its report."""

from __future__ import annotations

from dataclasses import replace

from convexlin.dispatch.structure import svm_primal
from convexlin.dispatch.structure.answer import Structure
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Report
from convexlin.duality.search.state import Search

# A gap of ε leaves a smooth problem's point √ε off, and the last digits cost a specialised solver little.
SPECIALISED_TOL = 1e-12


def start_specialised(structure: Structure, search: Search) -> None:
    refinement, hints = search.refinement, search.refinement.hints
    answer = structure.solve(min(SPECIALISED_TOL, refinement.tol), hints.previous)
    refinement.solver, refinement.iterations = structure.solver, refinement.iterations + answer.iterations
    hints.held = answer.hints.held
    hints.directions += answer.hints.directions
    hints.interior = hints.interior if answer.hints.interior is None else answer.hints.interior
    hints.farkas = hints.farkas if answer.hints.farkas is None else answer.hints.farkas
    if answer.z is not None:
        refinement.lenient = True
        # With a direction there is no optimum to refine.
        (refinement.begin if answer.hints.directions else refinement.start)(*answer.pair(refinement.program))
    search.log(structure.solver)


def with_meeting_hulls(report: Report, translation: Translation) -> Report:
    """For an infeasible hard margin, say where the classes' convex hulls meet."""
    witness = report.witness
    if witness is None or witness.kind != "infeasibility":
        return report
    if not (svm := svm_primal.match(translation) or svm_primal.match(translation, spell=True)):
        return report
    meeting = {"hulls_meet": svm.hulls_meet(translation.by_row(witness.multipliers))}
    message = "No hyperplane separates the classes, because their convex hulls meet."
    return replace(report, message=message, witness=replace(witness, point=meeting))
