"""The Hessian of the Lagrangian at an optimum, and the directions in which the optimal point can move."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from convexlin.duality.atoms.cones import NegativeSemidefinite, square
from convexlin.duality.atoms.quadratic import SQUARE, Quadratic
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries
from convexlin.duality.sensitivity.active_set import ActiveSet, Kind
from convexlin.duality.sensitivity.matrices import (
    DEPENDENT,
    NEGLIGIBLE,
    Matrix,
    matrix_of,
    product,
    stacked,
    submatrix,
)
from convexlin.duality.sensitivity.polyhedron import spanning_vector

LONG = 100  # entries of a row


def is_quadratic(active: ActiveSet) -> bool:
    """Whether the KKT conditions are linear, once the active set is given."""
    program = active.program
    terms = [t.rule for t in program.terms if t.rule.curved and program.needed[t.outputs].any()]
    has_matrix = any(isinstance(r.cone, NegativeSemidefinite) for r in program.constraints)
    squares = all(rule == SQUARE or isinstance(rule, Quadratic) for rule in terms)
    return squares and not has_matrix and not active.is_inexact.any()


def hessian(active: ActiveSet) -> tuple[Matrix, Matrix]:
    """As H + BᵀB, where B has the few long rows of a factor model, which would fill H in.

    A function that is linear along a line gets a column for that line, and an infinite curvature, which only
    pins an entry to it, counts as the largest finite one. A function at its apex has no part.
    """
    optimum, program, width = active.optimum, active.program, active.program.width
    parts, factors, smooth = [], list[Matrix](), np.ones(width, bool)
    smooth[active.outputs[(active.kinds == Kind.CONIC) & (active.outputs >= 0)]] = False
    for term in (term for term in program.terms if term.rule.curved):
        weights = optimum.dual.weights[term.outputs] * smooth[term.outputs]
        rows, columns, values = term.arguments.entries
        if isinstance(term.rule, Quadratic):
            parts.append((term.arguments.entries, Matrix(2 * weights[0] * term.rule.P.matrix)))
            continue
        model = term.rule.model(*map(term.of, (optimum.point.rows, optimum.dual.state, optimum.row_scales)))
        curvature = np.nan_to_num(model.hessian * weights[:, None], posinf=-1.0)
        curvature = np.where(curvature < 0, curvature.max(axis=1, keepdims=True), curvature).ravel()
        if model.null_direction is not None:
            own = np.arange(len(curvature))
            rows, columns = np.append(rows, own), np.append(columns, width + own // term.width)
            # A ray runs through the argument. An entry that is only error would seem to leave no ray.
            is_zero = np.abs(term.of(optimum.point.rows)) <= optimum.tie * term.of(optimum.row_scales)
            line = np.where(is_zero & term.rule.conic, 0.0, model.null_direction)
            values, width = np.append(values, -line), width + len(weights)
        elif len(long := np.flatnonzero(np.bincount(rows) > LONG)) < program.width / 4:
            factors.append(term.arguments.take(long).scaled(np.sqrt(curvature[long])).matrix(program.width))
            curvature[long] = 0
        parts.append((Entries(rows, columns, values), sparse.diags_array(curvature, format="csr")))
    total = Matrix((width, width))
    for entries, inner in parts:
        A = matrix_of(entries, (inner.shape[0], width))
        total = total + product(Matrix(A.T), product(inner, A))
    return total, stacked([Matrix((0, width)), *factors])


def optimal_move(active: ActiveSet) -> Array:
    """A random direction that moves whatever is not the same at all optimal points; maybe more, if curved."""
    optimum, program, (H, B) = active.optimum, active.program, hessian(active)
    held, width = active.binding.copy(), max(H.shape[0], active.width)
    for cone in active.cones:  # one whose multiplier is on the boundary of its cone may not bind
        y = active.y[cone.members]
        inside = (
            cone.rule and y[-1] > 0 and cone.rule.margin(y[None, :-1] / y[-1])[0] > optimum.gradient_error
        )
        held[cone.members] = bool(inside)
    parts = [submatrix(active.G, held), H, B]
    for r in program.constraints:
        if isinstance(r.cone, NegativeSemidefinite):  # complementary slackness: Y·dA = 0
            values, vectors = np.linalg.eigh(square(optimum.dual.multipliers[r.rows]))
            span = (vectors * (np.abs(vectors) > optimum.gradient_error))[
                :, values > 100 * optimum.gradient_error * values[-1]
            ]
            parts.append(sparse.kron(span.T, sparse.eye_array(len(span)), "csr") @ r.arguments.matrix(width))
    cut = DEPENDENT if is_quadratic(active) else optimum.gradient_error if active.cones else NEGLIGIBLE
    weak = stacked([submatrix(active.G, active.tight & ~active.binding), Matrix((0, width))])
    return _with_outputs(active, spanning_vector(stacked(parts), weak, cut)[: program.width])


def _with_outputs(active: ActiveSet, move: Array) -> Array:
    """A function that no constraint of the active set ties down moves along its tangent."""
    is_loose = active.program.is_output.copy()
    is_loose[active.outputs[active.outputs >= 0]] = False
    move = np.where(is_loose, 0.0, move)
    for term in active.program.terms:
        if (own := is_loose[term.outputs]).any():
            slopes = term.rule.slope(term.of(active.optimum.dual.state))
            rises = (slopes * term.arguments.apply(move).reshape(slopes.shape)).sum(axis=1)
            terms = np.abs(slopes) * term.arguments.apply(np.abs(move), magnitude=True).reshape(slopes.shape)
            is_clear = np.abs(rises) > active.optimum.gradient_error * terms.sum(axis=1)
            move[term.outputs[own & is_clear]] = rises[own & is_clear]
    return move
