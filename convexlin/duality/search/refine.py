"""Local improvement: make a nearly optimal pair exactly feasible, on each side, and close its gap."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from convexlin.duality.check.point import Point
from convexlin.duality.check.tangent import Tangent
from convexlin.duality.check.units import Units
from convexlin.duality.model.affine import Array
from convexlin.duality.model.rules.cones import NegativeSemidefinite, Nonpositive
from convexlin.duality.search.factor import System
from convexlin.duality.search.newton import MARGIN, Linearisation, largest_force, local_models

FACTORISATIONS = 10
CORRECTIONS = 4  # steps that reuse a factorisation
PATIENCE = 4  # steps that may fail to halve the one before
NEARBY = 1e-3  # a step this short leaves the factorisation good for the next
DIVERGED = 1e7
FAINT = 1e-9  # an interior-point solver leaves about this much where the answer is zero
FAINT_PULL = 1e-13


def starting_state(point: Point, tangent: Tangent, known: Array, units: Units) -> Array:
    """The state that says which rows and kinks are active. Only the `known` rows of `tangent` count."""
    program, state = point.program, np.zeros(point.program.height)
    for term in program.terms:
        a, scale, given = term.of(point.rows), term.of(units.rows), term.of(known)
        guessed = term.rule.guess(a, term.of(tangent.state), scale) if given.any() else 0.0
        if not given.all():
            guessed = np.where(given.all(axis=1, keepdims=True), guessed, term.rule.guess(a, None, scale))
        state[term.rows] = np.ravel(guessed)
    force = largest_force(tangent, units)
    for r in program.restrictions:
        if not r.steep:
            a, y, scale, given = (vector[r.rows] for vector in (point.rows, tangent.state, units.rows, known))
            state[r.rows] = r.cone.guess(a, y, scale, force)
            if given.any() and not given.all():
                state[r.rows] = np.where(
                    given, state[r.rows], r.cone.guess(a, np.zeros_like(y), scale, force)
                )
    return state


def polish(
    point: Point, state: Array, units: Units, kind: type[System], margin: float = MARGIN
) -> Iterator[tuple[Point, Tangent]]:
    """Newton's method on the KKT conditions, with the active set revised at each step."""
    program = point.program
    steep = np.zeros(program.height, bool)
    for r in program.restrictions:
        steep[r.rows] = r.steep
    system, pattern, length = None, np.zeros(0), np.inf
    factorisations = reuses = stalls = 0
    while True:
        models = local_models(point, state, units, margin=margin)
        models.stiffness[steep] = 0
        tangent = Tangent(program, models.state)
        previous, pattern = pattern, np.sign(models.stiffness) + np.isinf(models.stiffness)
        if (
            system is None
            or length > NEARBY
            or reuses == CORRECTIONS
            or not np.array_equal(previous, pattern)
        ):
            if factorisations == FACTORISATIONS:
                return
            system = Linearisation(point, state, tangent, models, units, kind)
            factorisations, reuses = factorisations + 1, 0
        else:
            reuses += 1
        step, push = system.solve(tangent.slope, models.offset)
        before, length = length, system.length(step)
        stalls += (length > before / 2) + (length > 1)
        if length > DIVERGED or stalls > PATIENCE:
            return
        point, tangent = system.moved_point(point, step), system.moved_tangent(tangent, push)
        state = tangent.state
        yield point, _balanced(system, tangent) if length < NEARBY else tangent
        if reuses and not MARGIN**2 < length < before / 2:
            return


def _balanced(system: Linearisation, tangent: Tangent) -> Tangent:
    """Cancel what is left of the slope, for as long as that makes headway."""
    worst = np.inf
    for _ in range(CORRECTIONS):
        slope = np.where(tangent.unbalanced, tangent.slope, 0.0)
        previous, worst = worst, np.abs(slope * system.units.columns).max(initial=0.0)
        if not 0 < worst < previous / 2:
            break
        tangent = system.moved_tangent(tangent, system.solve(slope, np.zeros(system.program.height))[1])
    if tangent.valid:
        return tangent
    # Noise cannot cancel noise: a column that holds nothing else balances only once it is all removed.
    suspect = system.program.apply(1.0 * tangent.unbalanced, magnitude=True) > 0
    faint = suspect & (np.abs(tangent.pulls) * system.units.rows <= FAINT_PULL * system.force)
    cleared = Tangent(system.program, tangent.state, -tangent.pulls * faint)
    return cleared if cleared.unbalanced.sum() < tangent.unbalanced.sum() else tangent


def without_faint(tangent: Tangent, units: Units) -> Tangent:
    """The multipliers of the restrictions, with those of slack rows at exactly zero."""
    faint = np.abs(tangent.pulls) * units.rows <= FAINT * largest_force(tangent, units)
    for term in tangent.program.terms:
        faint[term.rows] = False
    return Tangent(tangent.program, np.where(faint, 0.0, tangent.state))


def repair(point: Point, tangent: Tangent, units: Units, kind: type[System]) -> Tangent:
    """Move the multipliers, each in proportion to the room that it has, until the slope vanishes."""
    for _ in range(CORRECTIONS):
        if tangent.valid:
            break
        models = local_models(point, tangent.state, units, exact=False, margin=0.0)
        system = Linearisation(point, tangent.state, tangent, models, units, kind)
        tangent = _balanced(system, tangent)
    return tangent


def restore(point: Point, units: Units, kind: type[System], interior: bool) -> Iterator[Point]:
    """Project onto the violated rows, aiming a little inside the curved ones."""
    program = point.program.with_objective(point.program.objective.scaled(0.0))
    working = np.zeros(program.height)
    for _ in range(FACTORISATIONS):
        excess = point.excess(units.rows)
        reach = float(np.clip(np.max(excess, where=np.isfinite(excess), initial=0.0), MARGIN, 1e-3))
        margin, state = max(MARGIN, reach / 16), np.zeros(program.height)
        margins = np.full(
            program.height, margin if point.exactly_feasible or not interior else max(margin, 1e3 * MARGIN)
        )
        for term in program.terms:  # ties are those within the reach of this step
            a, scale = term.of(point.rows), term.of(units.rows)
            state[term.rows] = term.rule.guess(a, None, scale * min(1e6 * reach, 1.0)).ravel()
        for r in program.restrictions:
            a, scale = point.rows[r.rows], units.rows[r.rows]
            if isinstance(r.cone, NegativeSemidefinite):
                state[r.rows] = r.cone.guess(a, np.zeros_like(a), scale, 1.0, 4 * margin * np.sqrt(len(a)))
            elif isinstance(r.cone, Nonpositive):
                bar = np.where(program.curved[r.rows] & (interior or not r.steep), -MARGIN / 4, 0.0)
                if r.steep and not interior:  # here even a tiny margin is dear
                    margins[r.rows] = np.maximum(np.abs(a) / 16, MARGIN * point.magnitudes[r.rows]) / scale
                state[r.rows] = ((working[r.rows] > 0) | (point.own_excess[r.rows] > bar)) / scale
        models = local_models(point, state, units, margin=margins)
        for term in program.terms:
            if term.rule.edges(term.width)[0]:  # a steep slope must not pin its argument
                models.stiffness[term.rows] = 0
        system = Linearisation(
            point, state, Tangent(program, models.state), models, units, kind, projection=True
        )
        step, working = system.solve(np.zeros(program.width), np.nan_to_num(models.offset, posinf=0.0))
        if system.length(step) > DIVERGED:
            return
        point = system.moved_point(point, step)
        yield point
