"""Facial reduction: where no point is strictly feasible, rewrite the program on the face that holds them all.

Phase one then has the value zero. Its multipliers make every Fenchel–Young term vanish at every feasible
point, so each rule that they weigh is confined to where its tangent touches, which is an affine condition.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import linalg

from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive, balance
from convexlin.duality.atoms.powers import AbsPower
from convexlin.duality.atoms.quadratic import Quadratic
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.units import Units, natural_units
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.builder import ProgramBuilder, only, split_spectrum, transformed
from convexlin.duality.program.program import ConeConstraint, Program, Term
from convexlin.duality.search.conic import Attempt, propose
from convexlin.duality.search.factor import OrthogonalSystem, QuickSystem
from convexlin.duality.search.feasibility import CONVINCING, phase_one, without_objective
from convexlin.duality.search.refine import polish, repair, starting_state
from convexlin.duality.search.refinement import GapRefinement

STRONG = 1e-2  # multipliers below this share of the largest are left for a later round
BLUR = (1e-11, 1e-7, 1e-4)  # how coarsely to round an inexact certificate, in turn


@dataclass(frozen=True)
class Face:
    program: Program | None  # None if the face is empty
    certificate: DualPoint
    steep: bool  # the objective has an infinite slope on it


def exposed_face(refinement: GapRefinement) -> Face | None:
    """The next face. Where there is a Slater point instead, `refinement` is offered it."""
    program, units = refinement.program, refinement.bracket.data_units
    loosened = phase_one(program, units, program.curved)
    aux_units = natural_units(loosened)
    if (pair := propose(loosened, aux_units, Attempt())) is None:
        return None
    rough, multipliers = pair
    if rough.value < -1e-10:
        refinement.restore(PrimalPoint(program, rough.z[: program.width]), interior=True)
        if refinement.bracket.interior is not None:
            return None
    bare = without_objective(program)
    for point, state in _exact_solutions(rough, multipliers, program, aux_units)[::-1]:
        for blur in BLUR:
            z = point.z[: program.width]
            near = PrimalPoint(bare, np.where(np.abs(z) <= blur * units.columns, 0.0, z))
            certificate = _rounded(DualPoint(bare, state[: program.height]), units, blur)
            with suppress(linalg.LinAlgError):
                certificate = repair(near, certificate, units, QuickSystem)
            if _exposes(certificate, near):
                return _face(program, certificate, near, units)
    return None


def _exact_solutions(
    point: PrimalPoint, dual: DualPoint, original: Program, units: Units
) -> list[tuple[PrimalPoint, Array]]:
    """Newton's method on phase one with only its strongly weighted rows, which fix the solution well."""
    program, shares = point.program, np.abs(dual.multipliers) * units.rows
    top = shares[: original.height][original.curved].max()
    constraints, state = [], dual.state.copy()
    for r in program.constraints:
        kept = np.ones(r.arguments.size, bool)
        if isinstance(r.cone, Nonpositive):
            kept = shares[r.rows] > top * np.where(program.curved[r.rows], STRONG, STRONG**3)
        elif isinstance(r.cone, NegativeSemidefinite) and shares[r.rows].max() <= STRONG * top:
            constraints.append(ConeConstraint(Nonpositive(), Affine.constant(-np.ones(len(kept)))))
            state[r.rows] = 0
            continue
        state[r.rows] *= kept
        constraints.append(ConeConstraint(r.cone, only(r.arguments, kept, -1.0)))
    strong = Program(program.width, program.objective, program.terms, constraints)
    point = PrimalPoint(strong, point.z)
    state = starting_state(point, DualPoint(strong, state), np.ones(strong.height, bool), units)
    found = [(point, state)]
    for kind in (QuickSystem, OrthogonalSystem):
        with suppress(linalg.LinAlgError):
            found += [(moved, exact.state) for moved, exact in polish(point, state, units, kind, margin=0.0)][
                -1:
            ]
    return found


def _rounded(certificate: DualPoint, units: Units, blur: float) -> DualPoint:
    program, state = certificate.program, certificate.state.copy()
    shares = certificate.multiplier_sizes * units.rows
    faint = shares <= blur * shares.max()
    for term in program.terms:
        if isinstance(term.rule, Quadratic):
            faint[term.rows] = np.abs(state[term.rows]) <= blur * units.rows[term.rows]
    state[faint] = 0
    for r in program.constraints:
        if (
            isinstance(r.cone, NegativeSemidefinite)
            and (top := np.abs(state[r.rows]).max())
            and blur > BLUR[0]
        ):
            state[r.rows] = [top * _simple_fraction(entry, blur) for entry in state[r.rows] / top]
    return DualPoint(program, state)


def _simple_fraction(number: float, blur: float) -> float:
    """A face is found to half the digits. Data that place it exactly are usually small integers."""
    fraction = float(Fraction(number).limit_denominator(200))
    return fraction if abs(fraction - number) <= blur else number


def _exposes(certificate: DualPoint, near: PrimalPoint) -> bool:
    program = certificate.program
    if not certificate.valid or not certificate.multipliers[program.curved].any():
        return False
    return abs(certificate.bound(near)) <= CONVINCING * certificate.noise(near)


def _face(program: Program, certificate: DualPoint, near: PrimalPoint, units: Units) -> Face | None:
    builder, steep = ProgramBuilder(program), False
    on_edge, flattened = np.zeros(program.height, bool), np.zeros(program.height, bool)
    for r in program.constraints:
        if r.steep and r.edge_of is not None:
            on_edge[r.edge_of] = certificate.multipliers[r.rows] > 0
    moved = np.zeros(program.height, int)  # where each term's rows are in the new program
    for term, signs in zip(program.terms, program.signs, strict=True):
        edge = np.asarray(term.of(on_edge).any(axis=1))
        if edge.any():
            values = term.rule.value(1.0 * ~term.of(on_edge))[edge]
            if not np.isfinite(values).all():
                return Face(None, certificate, False)
            steep |= bool(program.cost[term.outputs[edge]].any())
            builder.require_nonpositive(-Affine.pick(term.outputs[edge]) + Affine.constant(values))
        touched = _confine(builder, term, signs, ~edge, certificate, near, units)
        flattened[term.rows] = np.repeat(edge | touched, term.width)
        moved[term.rows] = np.arange(term.arguments.size) + sum(kept.arguments.size for kept in builder.terms)
        builder.keep(term, ~(edge | touched))
    changed = bool(flattened.any())
    for r in program.constraints:
        multiplier = certificate.multipliers[r.rows]
        if isinstance(r.cone, NegativeSemidefinite) and multiplier.any():
            inverse = 1 / balance(units.rows[r.rows]).ravel()
            span, null = split_spectrum(multiplier, inverse, STRONG**2 * (multiplier / inverse).max())
            builder.require_zero(transformed(np.kron(np.eye(len(span)), span.T), r.arguments, program.width))
            builder.compress(r, null)
            changed = True
        elif r.steep and r.edge_of is not None:
            flat, still = np.flatnonzero(flattened[r.edge_of]), np.flatnonzero(~flattened[r.edge_of])
            builder.require_nonpositive(r.arguments.take(flat))
            if len(still):
                builder.constraints.append(
                    ConeConstraint(r.cone, r.arguments.take(still), moved[r.edge_of[still]], True)
                )
        else:
            builder.keep_rows(r, np.ones(r.arguments.size, bool))
    return Face(builder.finish(), certificate, steep) if changed else None


def _confine(
    builder: ProgramBuilder,
    term: Term,
    signs: Array | None,
    allowed: Array,
    certificate: DualPoint,
    near: PrimalPoint,
    units: Units,
) -> Array:
    """Replace the rows of a curved term that the certificate weighs by the set where their tangents touch."""
    rule, g, a = term.rule, term.of(certificate.state), term.of(near.rows)
    touched = allowed & (certificate.weights[term.outputs] > 0) & rule.curved
    if not touched.any():
        return touched
    if isinstance(rule, Quadratic):
        builder.require_zero((term.arguments - Affine.constant(g[0])).premultiplied(rule.P))
        builder.require_nonpositive(Affine.constant(rule.value(g)) - Affine.pick(term.outputs))
        return touched
    local = rule.model(a, g, term.of(units.rows))
    touched &= (local.hessian > 0).all(axis=1)
    along_ray = local.null_direction is not None and rule.degree == 1
    base = np.zeros_like(a) if along_ray else np.where((g == 0) & isinstance(rule, AbsPower), 0.0, a)
    rows = np.flatnonzero(np.repeat(touched, term.width))
    arguments = term.arguments.take(rows) - Affine.constant(base[touched].ravel())
    values = Affine.constant(rule.value(base)[touched])
    if local.null_direction is not None:
        travel = builder.columns(int(touched.sum()))
        arguments -= Affine.pick(np.repeat(travel, term.width), local.null_direction[touched].ravel())
        values += Affine.pick(travel, (g * local.null_direction).sum(axis=1)[touched])
        if along_ray:
            builder.require_nonpositive(-Affine.pick(travel))
    builder.pin(arguments, None if signs is None else signs[touched])
    builder.require_nonpositive(values - Affine.pick(term.outputs[touched]))
    return touched
