"""The infimum of a quadratic Lagrangian that need not be convex."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from convexlin.duality.inner import solve_inner
from convexlin.duality.lagrangian.convex import AIM, ENOUGH, Infimum
from convexlin.duality.nonconvex.quadratics import Functions, QuadraticProgram
from convexlin.duality.nonconvex.search import DUAL_TOL, Search
from convexlin.duality.nonconvex.verdict import best_bracket, consistent
from convexlin.duality.program.affine import Array


def quadratic_infimum(program: QuadraticProgram, multipliers: Array, kept: Array, tol: float) -> Infimum:
    """Of Σ multipliersᵢ fᵢ subject to the `kept` rows."""

    def combined(f: Functions, weights: Array) -> Functions:
        rows = sparse.vstack(
            [sparse.csr_array(weights[None]), sparse.eye_array(len(kept), format="csr")[kept]]
        )
        return Functions.of(f.left, f.right, rows @ f.weights, rows @ f.linear)

    f, sizes = combined(program.f, multipliers), combined(program.sizes, np.abs(multipliers))
    inner = replace(program, f=f, sizes=sizes, is_equality=np.append(False, program.is_equality[kept]))
    if not kept.any():
        return _unconstrained(inner, tol)
    search = Search(inner, AIM)
    search.run(None, partial(solve_inner, tol=DUAL_TOL))
    if (evidence := consistent(search.evidence)).contradiction is not None:
        return Infimum(np.inf)
    bracket = best_bracket(inner, evidence, ENOUGH)
    return Infimum(
        float(bracket.lower[-1]), bracket.point.x if bracket.point and bracket.closed(ENOUGH) else None
    )


def _unconstrained(program: QuadraticProgram, tol: float) -> Infimum:
    """r − qᵀP⁺q/4 if P ⪰ 0 has q in its range. An eigenvalue whose terms cancel to `tol` may be zero."""
    origin, one = np.zeros(program.width), np.ones(1)
    diagonal = program.sizes.matrix(one).diagonal()
    units = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    matrix = program.f.matrix(one) * np.outer(units, units)
    values, vectors = np.linalg.eigh(matrix)
    # An eigenvector's rounding reaches every curved column, and none of the others.
    curved, slope_sizes = diagonal > 0, program.sizes.jacobian(origin)[0] * units
    reach = np.where(curved, slope_sizes.max(where=curved, initial=0.0), slope_sizes) @ np.abs(vectors)
    vectors, flat = vectors * units[:, None], values <= program.rounding
    slopes = program.f.jacobian(origin)[0] @ vectors
    if matrix[~curved].any() or (values < -tol).any() or (np.abs(slopes) > tol * reach)[flat].any():
        return Infimum(-np.inf)
    x = -vectors[:, ~flat] @ (slopes / values)[~flat] / 2
    return Infimum(float(program.f(x)[0]), x)
