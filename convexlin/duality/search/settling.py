"""The optimum of a program; with no Slater point, that of the face which holds its feasible points."""

from __future__ import annotations

from dataclasses import dataclass

from convexlin.duality.atoms.entropy import NegativeEntropy
from convexlin.duality.atoms.function import Edge
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.program.program import Program
from convexlin.duality.search.faces import exposed_face
from convexlin.duality.search.feasibility import farkas_ray
from convexlin.duality.search.refinement import GapRefinement

MOST_REDUCTIONS = 50
SMALL = 300  # rows; up to here Slater's condition is looked into even when nothing hangs on it


@dataclass
class Settled:
    refinement: GapRefinement  # of the program itself, or of its smallest face
    exposure: DualPoint | None = None  # the first certificate that Slater's condition fails
    steep: bool = False
    infeasibility: DualPoint | None = None


def settle(refinement: GapRefinement) -> Settled:
    """One solve, and whatever it takes to find a feasible point that can be trusted."""
    result = Settled(refinement)
    for _ in range(MOST_REDUCTIONS):
        if not refinement.done:
            refinement.solve()
        point = refinement.bracket.point  # far enough out, rounding hides any violation
        doubtful = point is None or (not refinement.done and refinement.bracket.is_far_out(point))
        if doubtful and (ray := farkas_ray(refinement)) is not None:
            # A face is known only roughly, so on one a faint contradiction proves nothing.
            plain = ray.intercept > 1e-4 * (ray.multiplier_sizes @ ray.program.offset_size)
            result.infeasibility = ray if result.exposure is None else result.exposure if plain else None
            break
        if refinement.bracket.interior is None and refinement.bracket.point is not None:
            refinement.restore(refinement.bracket.point, interior=True)
        if refinement.bracket.interior is not None or not refinement.program.curved.any():
            break
        trusted = refinement.bracket.closed and _only_entropy_is_curved(refinement.program)
        if (trusted and refinement.program.height > SMALL) or (face := exposed_face(refinement)) is None:
            break
        result.exposure, result.steep = result.exposure or face.certificate, result.steep or face.steep
        if trusted:
            break
        if face.program is None:
            result.infeasibility = result.exposure
            break
        refinement = result.refinement = GapRefinement(face.program, refinement.bracket.tol)
    return result


def _only_entropy_is_curved(program: Program) -> bool:
    """Then rounding at the edge of the feasible set moves the value by no more than a logarithm's worth."""
    others = [
        term
        for term in program.terms
        if Edge.STEEP in term.rule.edges(term.width) and term.rule != NegativeEntropy()
    ]
    return not others and all(r.steep or not program.curved[r.rows].any() for r in program.constraints)


def optimise(program: Program, tol: float, attempts: int = 2) -> GapRefinement:
    settled = settle(GapRefinement(program, tol))
    if settled.infeasibility is None:
        settled.refinement.persist(attempts)
    return settled.refinement
