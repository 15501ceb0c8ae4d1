"""The optimum of a program; with no Slater point, that of the face which holds its feasible points."""

from __future__ import annotations

from dataclasses import dataclass

from convexlin.duality.check.tangent import Tangent
from convexlin.duality.model.program import Program
from convexlin.duality.model.rules.base import Edge
from convexlin.duality.model.rules.exponential import NegativeEntropy
from convexlin.duality.search.closing import Closing
from convexlin.duality.search.faces import exposed_face
from convexlin.duality.search.feasibility import farkas_ray

MOST_REDUCTIONS = 50
SMALL = 300  # rows; up to here Slater's condition is looked into even when nothing hangs on it


@dataclass
class Settled:
    closing: Closing  # of the program itself, or of its smallest face
    exposure: Tangent | None = None  # the first certificate that Slater's condition fails
    steep: bool = False
    infeasibility: Tangent | None = None


def settle(closing: Closing) -> Settled:
    """One solve, and whatever it takes to find a feasible point that can be trusted."""
    result = Settled(closing)
    for _ in range(MOST_REDUCTIONS):
        if not closing.done:
            closing.solve()
        point = closing.bracket.point  # far enough out, rounding hides any violation
        doubtful = point is None or (not closing.done and closing.bracket.is_far_out(point))
        if doubtful and (ray := farkas_ray(closing)) is not None:
            # A face is known only roughly, so on one a faint contradiction proves nothing.
            plain = ray.intercept > 1e-4 * (ray.pull_sizes @ ray.program.offset_size)
            result.infeasibility = ray if result.exposure is None else result.exposure if plain else None
            break
        if closing.bracket.interior is None and closing.bracket.point is not None:
            closing.restore(closing.bracket.point, interior=True)
        if closing.bracket.interior is not None or not closing.program.curved.any():
            break
        trusted = closing.bracket.closed and _only_entropy_is_curved(closing.program)
        if (trusted and closing.program.height > SMALL) or (face := exposed_face(closing)) is None:
            break
        result.exposure, result.steep = result.exposure or face.certificate, result.steep or face.steep
        if trusted:
            break
        if face.program is None:
            result.infeasibility = result.exposure
            break
        closing = result.closing = Closing(face.program, closing.bracket.tol)
    return result


def _only_entropy_is_curved(program: Program) -> bool:
    """Then rounding at the edge of the feasible set moves the value by no more than a logarithm's worth."""
    others = [
        term
        for term in program.terms
        if Edge.STEEP in term.rule.edges(term.width) and term.rule != NegativeEntropy()
    ]
    return not others and all(r.steep or not program.curved[r.rows].any() for r in program.restrictions)


def optimise(program: Program, tol: float, attempts: int = 2) -> Closing:
    settled = settle(Closing(program, tol))
    if settled.infeasibility is None:
        settled.closing.persist(attempts)
    return settled.closing
