"""Where no point is strictly feasible, phase one has the value zero, and its multipliers expose a face."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from fractions import Fraction
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
from scipy import linalg

from convexlin import deadline
from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive, Zero, balance, square
from convexlin.duality.certify import rational
from convexlin.duality.certify.certificates import ExposingVector
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.faces import Face, exposed_face
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import only
from convexlin.duality.program.program import ConeConstraint, Program, Term
from convexlin.duality.search.conic import Attempt, propose
from convexlin.duality.search.dual_steps import with_multipliers
from convexlin.duality.search.factor import OrthogonalSystem, QuickSystem
from convexlin.duality.search.feasibility import phase_one
from convexlin.duality.search.polish import polish, starting_state
from convexlin.duality.search.rationals import (
    BLURS,
    FAR_BLURS,
    MOST_UNKNOWNS,
    all_simplest,
    combinations,
    dyadic,
    rational_range,
    simplest,
    solution_near,
)
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.units import Units, natural_units

STRONG = 1e-2  # multipliers below this share of the largest are left for a later step


def slater_point_or_face(refinement: GapRefinement) -> tuple[ExposingVector, Face] | None:
    """The next face. Where there is a Slater point instead, `refinement` is offered it."""
    program, units = refinement.program, refinement.data_units
    loosened = phase_one(program, units, program.curved)
    if (pair := propose(loosened, loosened_units := natural_units(loosened), Attempt())) is None:
        return None
    if pair[0].value < -1e-10:
        refinement.restore(PrimalPoint(program, pair[0].z[: program.width]), interior=True)
    for point, state in () if refinement.interior else _polished(*pair, program, loosened_units)[::-1]:
        near = PrimalPoint(program, point.z[: program.width])
        dual = DualPoint(program.without_objective, state[: program.height])
        for blur in BLURS:
            if (vector := _rounded(near, dual, units, blur)) and (face := exposed_face(program, vector)):
                return vector, face
    return None


def face_from_far(refinement: GapRefinement, multipliers: Array) -> tuple[ExposingVector, Face] | None:
    """Where no point is strictly feasible, the path's multipliers run out along an exposing vector."""
    assert refinement.latest is not None
    program, point = refinement.program, refinement.latest[0]
    dual = with_multipliers(program.without_objective, multipliers, point.rows)
    for blur in FAR_BLURS:
        vector = _rounded(point, dual, refinement.data_units, blur, is_far=True)
        if vector and (face := exposed_face(program, vector)):
            return vector, face
    return None


def _polished(
    point: PrimalPoint, dual: DualPoint, original: Program, units: Units
) -> list[tuple[PrimalPoint, Array]]:
    """Newton's method on phase one with only its strongly weighted rows, which fix the solution well."""
    program, shares = point.program, np.abs(dual.multipliers) * units.rows
    top = shares[: original.height][original.curved].max()
    constraints, state, found = [], dual.state.copy(), [(point, dual.state)]
    for r in program.constraints:
        kept, cone = np.ones(r.arguments.size, bool), r.cone
        if isinstance(cone, Nonpositive):
            kept = shares[r.rows] > top * np.where(program.curved[r.rows], STRONG, STRONG**3)
        elif isinstance(cone, NegativeSemidefinite) and shares[r.rows].max() <= STRONG * top:
            kept, cone = ~kept, Nonpositive()
        state[r.rows] *= kept
        constraints.append(ConeConstraint(cone, only(r.arguments, kept) - Affine.constant(1.0 * ~kept)))
    strong = program.with_constraints(constraints)
    point = PrimalPoint(strong, point.z)
    state = starting_state(point, DualPoint(strong, state), np.ones(strong.height, bool), units)
    found.append((point, state))
    for kind in (QuickSystem, OrthogonalSystem):
        with suppress(linalg.LinAlgError):
            found += [(moved, exact.state) for moved, exact in polish(point, state, units, kind, 0.0)][-1:]
    return found


class _Unknown(NamedTuple):
    """A factor of some multipliers. A function's weight also cancels its `output`, and adds a `constant`."""

    multipliers: rational.Combination
    near: float
    freedom: float  # those with most are solved for, and the others are rounded
    output: int | None = None
    constant: Fraction = Fraction(0)


def _rounded(
    point: PrimalPoint, dual: DualPoint, units: Units, blur: float, is_far: bool = False
) -> ExposingVector | None:
    """Round where each function touches and each matrix's range, and solve for the multipliers exactly."""
    program, contacts = dual.program, rational.zeros(dual.program.height)
    shares = dual.multiplier_sizes * units.rows
    floor = blur * shares[program.curved].max()
    faint = blur**2 if is_far else blur  # far out, the multipliers are well inside the cone of such vectors
    if not (0 < floor < np.inf and np.isfinite(point.rows).any()):
        return None
    unknowns: list[_Unknown] = []
    for r in program.constraints:
        if (own := _of_constraint(r, dual, units, floor, blur, faint)) is None:
            return None
        unknowns += own
    for term in program.terms:
        for i in np.flatnonzero(dual.weights[term.outputs] * units.columns[term.outputs] > floor).tolist():
            if (own := _of_function(term, i, point, dual, units, blur, contacts)) is None:
                return None
            unknowns += own
    if not 0 < len(unknowns) <= MOST_UNKNOWNS:
        return None
    unknowns.sort(key=lambda unknown: -unknown.freedom)
    rows, equations = (
        Affine.stack([block.arguments for block in program.blocks]),
        defaultdict[int, dict[int, Fraction]](dict),
    )
    for k, slopes in enumerate(combinations(rows, [unknown.multipliers for unknown in unknowns])):
        slopes[-1] = slopes.get(-1, 0) + unknowns[k].constant
        if (output := unknowns[k].output) is not None:
            slopes[output] = slopes.get(output, Fraction(0)) - 1
        for column, slope in slopes.items():
            equations[column][k] = slope
    if dual.value > np.sqrt(blur) * (dual.multiplier_sizes @ program.offset_size):
        del equations[-1]  # a Farkas ray on the boundary of its cone
    unit = abs(unknowns[-1].near) or max(abs(unknown.near) for unknown in unknowns)
    rounded = dyadic if is_far else simplest
    near = {k: rounded(u.near / unit, faint * abs(u.near / unit)) for k, u in enumerate(unknowns)}
    sizes = floor / blur / units.rows / unit  # at which a multiplier is as strong as any
    reach = {k: max(abs(u.near / unit), sizes[list(u.multipliers)].max()) for k, u in enumerate(unknowns)}
    if (solution := solution_near(list(equations.values()), near, reach)) is None:
        return None
    multipliers = rational.zeros(program.height)
    for k, unknown in enumerate(unknowns):
        for row, factor in unknown.multipliers.items():
            multipliers[row] += solution[k] * factor
    return ExposingVector(multipliers, contacts)


def _of_constraint(
    r: ConeConstraint, dual: DualPoint, units: Units, floor: float, blur: float, faint: float
) -> list[_Unknown] | None:
    y, scale, is_free, found = dual.multipliers[r.rows], units.rows[r.rows], isinstance(r.cone, Zero), []
    if not isinstance(r.cone, NegativeSemidefinite):
        return [
            _Unknown({r.rows.start + i: Fraction(1)}, y[i], np.inf if is_free else y[i] * scale[i])
            for i in np.flatnonzero(np.abs(y) * scale > floor * (faint / blur if is_free else 1))
        ]
    inverse, side = 1 / balance(scale).ravel(), len(square(y))
    basis = rational_range(y, inverse, floor / blur * max(blur, STRONG**2), blur)
    if basis is None or len(basis) * (len(basis) + 1) > 2 * MOST_UNKNOWNS:
        return None
    vectors = {k: {j: entry for j, entry in enumerate(vector) if entry} for k, vector in basis.items()}
    for j, k in combinations_with_replacement(basis, 2):
        deadline.check()
        pattern: dict[int, Fraction] = defaultdict(Fraction)
        for first, second in {(j, k), (k, j)}:
            for (row, a), (column, b) in product(vectors[first].items(), vectors[second].items()):
                pattern[r.rows.start + row * side + column] += a * b
        share = abs(y[j * side + k]) / inverse[j * side + k]
        near = square(y)[j, k] * (share > floor * faint / blur)
        found.append(_Unknown(pattern, near, share if j == k else np.inf))
    return found


def _of_function(
    term: Term, i: int, point: PrimalPoint, dual: DualPoint, units: Units, blur: float, contacts: Array
) -> list[_Unknown] | None:
    rule, output = term.rule.subset([i]), term.outputs[i]
    a, g, scale = (term.of(vector)[i] for vector in (point.rows, dual.state, units.rows))
    rows, weight = term.rows.start + i * term.width + np.arange(term.width), dual.weights[output]
    corner = not rule.curved or (
        rule.has_slope(rational.zeros(term.width)) and rule.margin(g[None])[0] > STRONG
    )
    if rule.conic and not corner:  # the slope places the ray better than a point does, which may be its apex
        a = rule.model(a[None], g[None], scale[None]).null_direction[0]  # type: ignore[index]
        a, scale = a / np.abs(a).max(), np.ones_like(a)
    if not corner:
        contacts[rows] = all_simplest(a, blur * np.maximum(np.abs(a), scale))
    slopes = all_simplest(g, np.full_like(g, blur))
    movable = np.flatnonzero(corner & (rule.room(g[None])[0] > blur))
    lead = {rows[movable[0]]: Fraction(-1)} if len(movable) and not rule.curved and term.width > 1 else {}
    if lead:  # the shares of a maximum add up to one
        slopes[movable[0]] += 1 - slopes.sum()
    if (tangent := rule.tangent(contacts[rows], slopes)) is None:
        return None
    pattern = dict(zip(rows, tangent.slopes, strict=True))
    own = _Unknown(pattern, weight, weight * units.columns[output], output, -tangent.conjugate)
    return [own, *(_Unknown({**lead, rows[j]: Fraction(1)}, 0.0, 0.0) for j in movable[len(lead) :])]
