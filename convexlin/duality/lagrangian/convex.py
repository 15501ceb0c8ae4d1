"""The infimum of a convex program, as far as the checker certifies it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.facts import establish
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program
from convexlin.duality.search.dual_steps import touching
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.state import Search
from convexlin.duality.search.strategies import run

AIM, ENOUGH = 1e-10, 1e-6  # relative gaps: that of the search, and that within which a point is a minimiser


@dataclass(frozen=True, eq=False)
class Infimum:
    """`value` is at most the infimum, and is the infimum if there is a `point`."""

    value: float
    point: Array | None = None
    dual: DualPoint | None = None


def convex_infimum(program: Program) -> Infimum:
    refinement, origin = GapRefinement(program, AIM), PrimalPoint(program, np.zeros(program.width))
    refinement.start(origin, touching(origin))
    facts = establish(program, run(Search(refinement)), AIM)
    if facts.contradiction is not None:
        return Infimum(np.inf)
    bracket = facts.bracket
    attained = bracket.point is not None and facts.descent is None and bracket.closed(ENOUGH)
    return Infimum(bracket.lower, bracket.point.z if attained and bracket.point else None, facts.dual)
