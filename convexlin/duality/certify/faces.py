"""One step of facial reduction (Borwein and Wolkowicz), checked in rational arithmetic.

An exposing vector adds the constraints up to 0 ≤ 0. So at every feasible point each row that it weighs is
tight, and each function that it weighs touches its tangent, which is an affine condition. An approximate
vector would not do: it places the face to half the digits, and on a face that is slightly off all may change.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive, square
from convexlin.duality.atoms.function import Tangent
from convexlin.duality.atoms.norms import Norm
from convexlin.duality.certify import rational
from convexlin.duality.certify.certificates import ExposingVector, remembered
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import CLEAR, rounding
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import ProgramBuilder
from convexlin.duality.program.program import Program, Term


@dataclass
class Face:
    multipliers: Array  # by row, rounded
    value: float  # of their sum; positive if they are a Farkas ray
    program: Program | None = None  # with the same feasible set and objective; None if that set is empty
    # Each confined function is replaced by its tangent alone. Where the functions are smooth at an optimum,
    # this has the same multipliers.
    first_order: Program | None = None
    steep: bool = False  # the objective has an infinite slope at every feasible point
    rays: list[Array] = field(default_factory=list)  # rows that are smooth except where they all vanish
    blocks: list[tuple[slice, Array]] = field(default_factory=list)  # smooth where that part has full rank

    def smooth_share(self, start: PrimalPoint, end: PrimalPoint) -> float:
        """How much of the way from one point to another stays clear of each cone's corners."""
        move = end.rows - start.rows
        shares = [np.linalg.norm(start.rows[rows]) / np.linalg.norm(move[rows]) for rows in self.rays]
        for rows, kept in self.blocks:
            depth = np.linalg.eigvalsh(-square(start.rows[rows])[np.ix_(kept, kept)])[0]
            shares.append(depth / np.linalg.norm(move[rows]))
        return float(np.clip(np.nan_to_num(shares), 0, 1).min(initial=1.0))


@remembered(lambda vector: [vector.multipliers, vector.contacts])
def exposed_face(program: Program, vector: ExposingVector) -> Face | None:
    """None unless the vector shows that no point is strictly feasible."""
    if not all(rational.is_rational(part, program.height) for part in (vector.multipliers, vector.contacts)):
        return None
    y, residual = vector.multipliers.copy(), rational.zeros(program.width)
    for r in program.constraints:
        if isinstance(r.cone, Nonpositive) and (y[r.rows] < 0).any():
            return None
        if (
            isinstance(r.cone, NegativeSemidefinite)
            and rational.semidefinite_pivots(square(y[r.rows])) is None
        ):
            return None
        residual += rational.adjoint(r.arguments, y[r.rows], program.width)
    value, size, tangents = Fraction(0), Fraction(0), {}
    for term, signs in zip(program.terms[::-1], program.signs[::-1], strict=True):
        weights, own = residual[term.outputs], term.of(y)
        own[weights == 0] = Fraction(0)
        for i in np.flatnonzero(weights).tolist():
            tangent = term.rule.subset([i]).tangent(term.of(vector.contacts)[i], own[i] / weights[i])
            if (
                weights[i] < 0
                or tangent is None
                or (signs is not None and (signs[i] * tangent.slopes < 0).any())
            ):
                return None
            tangents[term.outputs[i]], own[i] = tangent, weights[i] * tangent.slopes
            value, size = value - weights[i] * tangent.conjugate, size + abs(weights[i] * tangent.conjugate)
        residual[term.outputs] = Fraction(0)
        residual += rational.adjoint(term.arguments, y[term.rows], program.width)
    used = np.flatnonzero(y)
    value += y[used] @ rational.rational(program.offset[used])
    size += np.abs(y[used]) @ rational.rational(program.offset_size[used])
    unit = max(np.abs(y[used]), default=Fraction(1))
    face = Face((y / unit).astype(float), float(value / unit))
    of_domains = np.zeros(program.height, bool)  # their faces are polyhedral, and rounding barely moves them
    for r in program.constraints:
        of_domains[r.rows] = r.edge_of is not None
    if residual.any() or (y[program.curved & ~of_domains].any() and not rational.is_short(y[used])):
        return None
    if value:  # the program's constants are rounded sums of the user's
        return face if value > Fraction(CLEAR * rounding(program.height)) * size else None
    return _confined(program, y, tangents, face) if y[program.curved].any() else None


def _confined(program: Program, y: Array, tangents: dict[int, Tangent], face: Face) -> Face:
    if any(tangent.asymptote for tangent in tangents.values()):
        return face
    exact, linearised = ProgramBuilder(program), ProgramBuilder(program)
    on_edge = np.zeros(program.height, bool)
    for r in program.constraints:
        if r.edge_of is not None:
            on_edge[r.edge_of] = (y[r.rows] > 0) & program.curved[r.rows]
        elif isinstance(r.cone, NegativeSemidefinite) and y[r.rows].any():
            # With the range U of the multiplier, A ⪯ 0 and ⟨Y, A⟩ = 0 give AU = 0, and a smaller block.
            pivots, side = rational.semidefinite_pivots(square(y[r.rows])) or {}, len(square(y[r.rows]))
            span = [
                {j: v for j, v in enumerate(rational.whole(u)) if v}
                for u in rational.echelon(pivots).values()
            ]
            kept = np.setdiff1d(np.arange(side), list(pivots))
            across, within = (
                rational.combined(r.arguments, rational.bilinear(side, span, right))
                for right in ([{j: 1} for j in kept], span)
            )
            within = within.take(np.flatnonzero(np.tri(len(span)).T))
            for builder, equations in ((exact, Affine.stack([within, across])), (linearised, within)):
                builder.require_zero(equations)
                builder.require_semidefinite(r.arguments.take((kept[:, None] * side + kept).ravel()))
            face.blocks += [(r.rows, kept)] if len(kept) else []
        else:
            exact.constraints.append(r)
            linearised.constraints.append(r)
    nonlinear = 1.0 * program.is_output
    for term in program.terms:
        signs = np.sign(term.arguments.apply(nonlinear)).reshape(len(term.outputs), -1)
        edges, touching = term.of(on_edge), np.zeros(len(term.outputs), bool)
        for i, output in enumerate(term.outputs):
            rows = np.arange(i * term.width, (i + 1) * term.width)
            if edges[i].any():
                value = term.rule.subset([i]).value(1.0 * ~edges[i : i + 1])
                if not np.isfinite(value[0]):
                    if term.rule.degree != 1:
                        return face
                    exact.pin(term.arguments.take(rows), signs[i])  # a perspective is finite only at its apex
                exact.require_nonpositive(-Affine.pick(term.outputs[[i]]))
                face.steep |= bool(term.width == 1 and program.cost[output] > 0)
            elif (tangent := tangents.get(output)) is not None and tangent.equations is not None:
                # An argument that is not affine can only be bounded on the side where the function rises.
                mixes = (tangent.equations != 0).sum(axis=1).max(initial=0) > 1 or tangent.ray
                is_tilted = tangent.slopes[signs[i] != 0].any() and not isinstance(term.rule, Norm)
                if not (signs[i].any() and (mixes or is_tilted)):  # a norm's convex argument is not negative
                    touching[i] = True
                    _touch(term, i, signs[i], tangent, exact, linearised)
                    face.rays += [term.rows.start + rows] if tangent.ray else []
        replaced = touching | edges.any(axis=1)
        nonlinear[term.outputs[replaced]] = 0
        exact.keep(term, ~replaced)
        linearised.keep(term, ~touching)
    face.program, face.first_order = exact.finish(), linearised.finish()
    return face


def tangent_row(term: Term, i: int, slopes: Array, conjugate: Fraction) -> Affine:
    """⟨slopes, a⟩ − conjugate − output, for row i of a term."""
    both = Affine.stack(
        [term.arguments.take(i * term.width + np.arange(term.width)), Affine.pick(term.outputs[[i]])]
    )
    *factors, constant = rational.whole([*slopes, Fraction(-1), -conjugate])
    return rational.combined(both, [dict(enumerate(factors))], [constant])


def _touch(
    term: Term, i: int, signs: Array, tangent: Tangent, exact: ProgramBuilder, linearised: ProgramBuilder
) -> None:
    assert tangent.equations is not None
    arguments = term.arguments.take(i * term.width + np.arange(term.width))
    lines = [rational.whole([*line, -(line @ tangent.contact)]) for line in tangent.equations]
    factors = [{j: factor for j, factor in enumerate(line[:-1]) if factor} for line in lines]
    equations = rational.combined(arguments, factors, [line[-1] for line in lines])
    sides = np.sign(tangent.equations.astype(float) @ signs)
    for builder in (exact, linearised):
        builder.require_nonpositive(tangent_row(term, i, tangent.slopes, tangent.conjugate))
    exact.pin(equations, sides)
    if term.rule.conic and not tangent.ray:  # at a cone's apex the equations are first order already
        linearised.pin(equations, sides)
    if tangent.ray:
        along = dict(enumerate(rational.whole(-tangent.contact)))
        exact.require_nonpositive(rational.combined(arguments, [along]))
