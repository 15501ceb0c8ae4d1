"""Points that are feasible up to rounding, from a solver's answer and in its own conic form."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy import linalg

from convexlin.duality.search.conic_form import ConicForm
from convexlin.duality.search.polish import Candidate
from convexlin.solvers.conic import Array, ConicAnswer
from convexlin.solvers.general import affine_scaling
from convexlin.solvers.general.cones import Cones
from convexlin.solvers.general.refinement import dual_feasible, primal_feasible
from convexlin.solvers.general.termination import central_point, optimal_faces


def on_polyhedron(form: ConicForm, answer: ConicAnswer, gap: float) -> Iterator[Candidate]:
    """On the optimal face, and failing that inside the polyhedron with about this `gap`.

    A constant near 1e-16 is lost beside the other terms of its row, and the checker then wants to see room
    to meet that row, which a point on the face may lack.
    """
    try:
        yield from _on_polyhedron(form, answer, gap)
    finally:
        form.kkt.release()


def _on_polyhedron(form: ConicForm, answer: ConicAnswer, gap: float) -> Iterator[Candidate]:
    kkt, face, miss = form.kkt, None, np.inf
    start = kkt.vector(answer)
    for kkt.pivoting in (False, True):
        with suppress(linalg.LinAlgError):
            for face, miss in optimal_faces(kkt, start):
                if not miss:
                    kkt.optimum = face
                    yield form.pair(kkt.answer(face))
        if miss <= 1e-3:  # what is left is noise, and no fault of the factorisation
            break
    if face is not None:
        yield from _refined(form, face)
    with suppress(linalg.LinAlgError):
        yield from _refined(form, central_point(kkt, start, gap / form.size))


def _refined(form: ConicForm, v: Array) -> Iterator[Candidate]:
    if np.isfinite(v).all():
        yield form.pair(form.kkt.answer(primal_feasible(form.kkt, v)))[0], None
        yield None, form.pair(form.kkt.answer(dual_feasible(form.kkt, v)))[1]


def inside_cones(form: ConicForm, answer: ConicAnswer, gap: float) -> Iterator[Candidate]:
    """Each side by itself, at a cost of about this `gap`. It needs no guess at which cones are tight."""
    if answer.s is None:
        return
    data = form.problem, Cones(form.problem), answer, gap / form.size
    with suppress(linalg.LinAlgError):
        for point in map(form.point, affine_scaling.primal_points(*data)):
            yield point, None
            if point.feasible:
                break
    with suppress(linalg.LinAlgError):
        for dual in (form.pair(moved)[1] for moved in affine_scaling.dual_points(*data)):
            yield None, dual
            if dual.feasible:
                break
