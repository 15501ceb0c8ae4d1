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

from convexlin.duality.check.point import Point
from convexlin.duality.check.tangent import Tangent
from convexlin.duality.check.units import Units, natural_units
from convexlin.duality.model.affine import Affine, Array
from convexlin.duality.model.program import Program, Restriction, Term
from convexlin.duality.model.rules.cones import NegativeSemidefinite, Nonpositive, balance
from convexlin.duality.model.rules.powers import AbsPower, Quadratic
from convexlin.duality.search.closing import Closing
from convexlin.duality.search.conic import Attempt, propose
from convexlin.duality.search.factor import OrthogonalSystem, QuickSystem
from convexlin.duality.search.feasibility import CONVINCING, phase_one, without_objective
from convexlin.duality.search.refine import polish, repair, starting_state
from convexlin.duality.search.surgery import Draft, only, split_spectrum, transformed

STRONG = 1e-2  # multipliers below this share of the largest are left for a later round
BLUR = (1e-11, 1e-7, 1e-4)  # how coarsely to round an inexact certificate, in turn


@dataclass(frozen=True)
class Face:
    program: Program | None  # None if the face is empty
    certificate: Tangent
    steep: bool  # the objective has an infinite slope on it


def exposed_face(closing: Closing) -> Face | None:
    """The next face. Where there is a Slater point instead, `closing` is offered it."""
    program, units = closing.program, closing.bracket.data_units
    loosened = phase_one(program, units, program.curved)
    aux_units = natural_units(loosened)
    if (pair := propose(loosened, aux_units, Attempt())) is None:
        return None
    rough, multipliers = pair
    if rough.value < -1e-10:
        closing.restore(Point(program, rough.z[: program.width]), interior=True)
        if closing.bracket.interior is not None:
            return None
    bare = without_objective(program)
    for point, state in _exact_solutions(rough, multipliers, program, aux_units)[::-1]:
        for blur in BLUR:
            z = point.z[: program.width]
            near = Point(bare, np.where(np.abs(z) <= blur * units.columns, 0.0, z))
            certificate = _rounded(Tangent(bare, state[: program.height]), units, blur)
            with suppress(linalg.LinAlgError):
                certificate = repair(near, certificate, units, QuickSystem)
            if _exposes(certificate, near):
                return _face(program, certificate, near, units)
    return None


def _exact_solutions(
    point: Point, tangent: Tangent, original: Program, units: Units
) -> list[tuple[Point, Array]]:
    """Newton's method on phase one with only its strongly weighted rows, which fix the solution well."""
    program, shares = point.program, np.abs(tangent.pulls) * units.rows
    top = shares[: original.height][original.curved].max()
    restrictions, state = [], tangent.state.copy()
    for r in program.restrictions:
        kept = np.ones(r.arguments.size, bool)
        if isinstance(r.cone, Nonpositive):
            kept = shares[r.rows] > top * np.where(program.curved[r.rows], STRONG, STRONG**3)
        elif isinstance(r.cone, NegativeSemidefinite) and shares[r.rows].max() <= STRONG * top:
            restrictions.append(Restriction(Nonpositive(), Affine.constant(-np.ones(len(kept)))))
            state[r.rows] = 0
            continue
        state[r.rows] *= kept
        restrictions.append(Restriction(r.cone, only(r.arguments, kept, -1.0)))
    strong = Program(program.width, program.objective, program.terms, restrictions)
    point = Point(strong, point.z)
    state = starting_state(point, Tangent(strong, state), np.ones(strong.height, bool), units)
    found = [(point, state)]
    for kind in (QuickSystem, OrthogonalSystem):
        with suppress(linalg.LinAlgError):
            found += [(moved, exact.state) for moved, exact in polish(point, state, units, kind, margin=0.0)][
                -1:
            ]
    return found


def _rounded(certificate: Tangent, units: Units, blur: float) -> Tangent:
    program, state = certificate.program, certificate.state.copy()
    shares = certificate.pull_sizes * units.rows
    faint = shares <= blur * shares.max()
    for term in program.terms:
        if isinstance(term.rule, Quadratic):
            faint[term.rows] = np.abs(state[term.rows]) <= blur * units.rows[term.rows]
    state[faint] = 0
    for r in program.restrictions:
        if (
            isinstance(r.cone, NegativeSemidefinite)
            and (top := np.abs(state[r.rows]).max())
            and blur > BLUR[0]
        ):
            state[r.rows] = [top * _simple_fraction(entry, blur) for entry in state[r.rows] / top]
    return Tangent(program, state)


def _simple_fraction(number: float, blur: float) -> float:
    """A face is found to half the digits. Data that place it exactly are usually small integers."""
    fraction = float(Fraction(number).limit_denominator(200))
    return fraction if abs(fraction - number) <= blur else number


def _exposes(certificate: Tangent, near: Point) -> bool:
    program = certificate.program
    if not certificate.valid or not certificate.pulls[program.curved].any():
        return False
    return abs(certificate.bound(near)) <= CONVINCING * certificate.noise(near)


def _face(program: Program, certificate: Tangent, near: Point, units: Units) -> Face | None:
    draft, steep = Draft(program), False
    on_edge, flattened = np.zeros(program.height, bool), np.zeros(program.height, bool)
    for r in program.restrictions:
        if r.steep and r.edge_of is not None:
            on_edge[r.edge_of] = certificate.pulls[r.rows] > 0
    moved = np.zeros(program.height, int)  # where each term's rows are in the new program
    for term, signs in zip(program.terms, program.signs, strict=True):
        edge = np.asarray(term.of(on_edge).any(axis=1))
        if edge.any():
            values = term.rule.value(1.0 * ~term.of(on_edge))[edge]
            if not np.isfinite(values).all():
                return Face(None, certificate, False)
            steep |= bool(program.cost[term.outputs[edge]].any())
            draft.require_nonpositive(-Affine.pick(term.outputs[edge]) + Affine.constant(values))
        touched = _confine(draft, term, signs, ~edge, certificate, near, units)
        flattened[term.rows] = np.repeat(edge | touched, term.width)
        moved[term.rows] = np.arange(term.arguments.size) + sum(kept.arguments.size for kept in draft.terms)
        draft.keep(term, ~(edge | touched))
    changed = bool(flattened.any())
    for r in program.restrictions:
        multiplier = certificate.pulls[r.rows]
        if isinstance(r.cone, NegativeSemidefinite) and multiplier.any():
            inverse = 1 / balance(units.rows[r.rows]).ravel()
            span, null = split_spectrum(multiplier, inverse, STRONG**2 * (multiplier / inverse).max())
            draft.require_zero(transformed(np.kron(np.eye(len(span)), span.T), r.arguments, program.width))
            draft.compress(r, null)
            changed = True
        elif r.steep and r.edge_of is not None:
            flat, still = np.flatnonzero(flattened[r.edge_of]), np.flatnonzero(~flattened[r.edge_of])
            draft.require_nonpositive(r.arguments.take(flat))
            if len(still):
                draft.restrictions.append(
                    Restriction(r.cone, r.arguments.take(still), moved[r.edge_of[still]], True)
                )
        else:
            draft.keep_rows(r, np.ones(r.arguments.size, bool))
    return Face(draft.finish(), certificate, steep) if changed else None


def _confine(
    draft: Draft,
    term: Term,
    signs: Array | None,
    allowed: Array,
    certificate: Tangent,
    near: Point,
    units: Units,
) -> Array:
    """Replace the rows of a curved term that the certificate weighs by the set where their tangents touch."""
    rule, g, a = term.rule, term.of(certificate.state), term.of(near.rows)
    touched = allowed & (certificate.weights[term.outputs] > 0) & rule.curved
    if not touched.any():
        return touched
    if isinstance(rule, Quadratic):
        draft.require_zero((term.arguments - Affine.constant(g[0])).premultiplied(rule.P))
        draft.require_nonpositive(Affine.constant(rule.value(g)) - Affine.pick(term.outputs))
        return touched
    local = rule.model(a, g, term.of(units.rows))
    touched &= (local.stiffness > 0).all(axis=1)
    along_ray = local.gauge is not None and rule.degree == 1
    base = np.zeros_like(a) if along_ray else np.where((g == 0) & isinstance(rule, AbsPower), 0.0, a)
    rows = np.flatnonzero(np.repeat(touched, term.width))
    arguments = term.arguments.take(rows) - Affine.constant(base[touched].ravel())
    values = Affine.constant(rule.value(base)[touched])
    if local.gauge is not None:
        travel = draft.columns(int(touched.sum()))
        arguments -= Affine.pick(np.repeat(travel, term.width), local.gauge[touched].ravel())
        values += Affine.pick(travel, (g * local.gauge).sum(axis=1)[touched])
        if along_ray:
            draft.require_nonpositive(-Affine.pick(travel))
    draft.pin(arguments, None if signs is None else signs[touched])
    draft.require_nonpositive(values - Affine.pick(term.outputs[touched]))
    return touched
