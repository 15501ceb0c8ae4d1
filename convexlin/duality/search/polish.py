"""Polishing: make a nearly optimal pair exactly feasible on each side, and close its gap."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy import linalg

from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Array
from convexlin.duality.search.dual_steps import has_curved_cone, inward, largest_term, without_residue
from convexlin.duality.search.factor import OrthogonalSystem, QuickSystem, System
from convexlin.duality.search.newton import MARGIN, Linearisation, local_models
from convexlin.duality.search.units import Units

Candidate = tuple[PrimalPoint | None, DualPoint | None]

CHEAP_WORK = 3e6  # up to this many rows × columns², an orthogonal factorisation is tried unasked
FACTORISATIONS = 10
CORRECTIONS = 4  # steps that reuse a factorisation
PATIENCE = 4  # steps that may fail to halve the one before
NEARBY = 1e-3  # a step this short leaves the factorisation good for the next
CONVERGED, DIVERGED = 1e-15, 1e7
FAINT = 1e-9  # an interior-point solver leaves about this much where the answer is zero
RESIDUE = 1e-13  # of the Lagrangian's largest term
DUAL_MARGINS = (1e-12, 3e-11, 1e-9, 3e-8)


def candidates(
    point: PrimalPoint, dual: DualPoint, known: Array, units: Units, thorough: bool
) -> Iterator[Candidate]:
    """All that can be made from a proposed pair, the cheapest first."""
    program = point.program
    if (cleared := without_faint_entries(point, units)) is not point:
        yield cleared, None
    if not program.cost[~program.is_output].any():
        yield point, DualPoint(program, np.zeros(program.height))  # the bound of an exact fit
    yield from _by_newton(point, dual, known, units, QuickSystem)
    is_small = (program.height + program.width) * float((~program.is_output).sum()) ** 2 < CHEAP_WORK
    # Orthogonal factors cure ill-conditioning, which is seldom why Newton's method fails on a curved cone.
    if (thorough and is_small) if program.curved.any() else (thorough or is_small):
        yield from _by_newton(point, dual, known, units, OrthogonalSystem)


def without_faint_entries(point: PrimalPoint, units: Units) -> PrimalPoint:
    faint = (point.sizes < FAINT * units.columns) & (point.z != 0) & ~point.program.is_output
    return PrimalPoint(point.program, np.where(faint, 0.0, point.z)) if faint.any() else point


def _by_newton(
    point: PrimalPoint, dual: DualPoint, known: Array, units: Units, kind: type[System]
) -> Iterator[Candidate]:
    """Both sides at once; and where that fails, each side by itself."""
    state, polished, last = starting_state(point, dual, known, units), None, dual
    with suppress(linalg.LinAlgError):
        for moved, last in polish(point, state, units, kind):
            polished = moved if last.stationary else polished
            yield moved, last
    for nearly in () if polished and polished.feasible else filter(None, (polished, point)):
        yield from ((moved, None) for moved in restorations(nearly, units, kind, interior=False))
    if polished and last.feasible:
        return
    completed = dual if known.all() else DualPoint(point.program, np.where(known, dual.state, state))
    cleared = _without_faint(completed, units)
    for start in (completed,) if np.array_equal(cleared.state, completed.state) else (completed, cleared):
        with suppress(linalg.LinAlgError):
            yield point, repair(point, start, units, kind)


def restorations(
    point: PrimalPoint, units: Units, kind: type[System], *, interior: bool
) -> Iterator[PrimalPoint]:
    """Steps towards a feasible point, or a strictly feasible one, until it is reached."""
    with suppress(linalg.LinAlgError):
        steps = _projections(point, units, kind, interior)
        while not (point.interior if interior else point.feasible) and (moved := next(steps, None)):
            yield (point := moved)


def starting_state(point: PrimalPoint, dual: DualPoint, known: Array, units: Units) -> Array:
    """The state that says which rows and kinks are active. Only the `known` rows of `dual` count."""
    program, state = point.program, np.zeros(point.program.height)
    for term in program.terms:
        a, scale, given = term.of(point.rows), term.of(units.rows), term.of(known)
        guessed = term.rule.guess(a, term.of(dual.state), scale) if given.any() else 0.0
        if not given.all():
            guessed = np.where(given.all(axis=1, keepdims=True), guessed, term.rule.guess(a, None, scale))
        state[term.rows] = np.ravel(guessed)
    force = largest_term(dual, units)
    for r in program.constraints:
        if not r.steep:
            a, y, scale, given = (vector[r.rows] for vector in (point.rows, dual.state, units.rows, known))
            state[r.rows] = r.cone.guess(a, y, scale, force)
            if given.any() and not given.all():
                state[r.rows] = np.where(
                    given, state[r.rows], r.cone.guess(a, np.zeros_like(y), scale, force)
                )
    return state


def polish(
    point: PrimalPoint, state: Array, units: Units, kind: type[System], margin: float = MARGIN
) -> Iterator[tuple[PrimalPoint, DualPoint]]:
    """Newton's method on the KKT conditions, with the active set revised at each step."""
    program = point.program
    steep = np.zeros(program.height, bool)
    for r in program.constraints:
        steep[r.rows] = r.steep
    system, pattern, length = None, np.zeros(0), np.inf
    factorisations = reuses = stalls = 0
    while True:
        aim = _past_the_miss(point, system, margin) if system and reuses else margin
        models = local_models(point, state, units, margin=aim)
        models.hessian[steep] = 0
        dual = DualPoint(program, models.state)
        previous, pattern = pattern, np.sign(models.hessian) + np.isinf(models.hessian)
        if (
            system is None
            or length > NEARBY
            or reuses == CORRECTIONS
            or not np.array_equal(previous, pattern)
        ):
            if factorisations == FACTORISATIONS:
                return
            system = Linearisation(point, state, dual, models, units, kind)
            factorisations, reuses = factorisations + 1, 0
        else:
            reuses += 1
        step, dual_step = system.solve(dual.residual, models.offset)
        before, length = length, system.length(step)
        stalls += (length > before / 2) + (length > 1)
        if length > DIVERGED or stalls > PATIENCE:
            return
        point, dual = system.moved_point(point, step), system.moved_dual(dual, dual_step)
        state = dual.state
        yield point, dual if length >= NEARBY else (_strictly_inside if margin else _balanced)(system, dual)
        if length < CONVERGED or (reuses and length > before / 2):
            return


def _past_the_miss(point: PrimalPoint, system: Linearisation, margin: float) -> float:
    """A reused eigenbasis lands outside its cone by the same amount each time, so aim that much deeper."""
    misses = [point.own_excess[frame.constraint.rows].max() / len(frame.basis) for frame in system.frames]
    return margin and max(margin, 2 * max(misses, default=0.0))


def _balanced(system: Linearisation, dual: DualPoint) -> DualPoint:
    """Cancel what is left of the slope, for as long as that makes headway."""
    worst = np.inf
    for _ in range(CORRECTIONS):
        slope = np.where(dual.nonstationary, dual.residual, 0.0)
        previous, worst = worst, np.abs(slope * system.units.columns).max(initial=0.0)
        if not 0 < worst < previous / 2:
            break
        dual = system.moved_dual(dual, system.solve(slope, np.zeros(system.program.height))[1])
    return dual if dual.stationary else without_residue(dual, system.units, RESIDUE)


def _strictly_inside(system: Linearisation, dual: DualPoint) -> DualPoint:
    """A stationary point a little inside its curved cones; failing that, one on their boundary."""
    has_semidefinite_block = bool(system.frames)
    if has_curved_cone(dual):
        for position, margin in enumerate(DUAL_MARGINS):
            inside = _balanced(system, inward(dual, margin, system.units, careful=bool(position)))
            if inside.feasible:
                return inside
            if not inside.stationary and (position or not has_semidefinite_block):
                break
    return _balanced(system, dual)


def _without_faint(dual: DualPoint, units: Units) -> DualPoint:
    """The multipliers of the restrictions, with those of slack rows at exactly zero."""
    faint = np.abs(dual.multipliers) * units.rows <= FAINT * largest_term(dual, units)
    for term in dual.program.terms:
        faint[term.rows] = False
    return DualPoint(dual.program, np.where(faint, 0.0, dual.state))


def repair(point: PrimalPoint, dual: DualPoint, units: Units, kind: type[System]) -> DualPoint:
    """Move the multipliers, each in proportion to the room that it has, until the slope vanishes."""
    worst = np.inf
    for _ in range(CORRECTIONS):
        previous, worst = worst, np.abs(dual.residual * units.columns).max(initial=0.0)
        if dual.feasible or not worst < previous / 2:
            break
        models = local_models(point, dual.state, units, exact=False, margin=0.0)
        system = Linearisation(point, dual.state, dual, models, units, kind)
        if (dual := _strictly_inside(system, dual)).stationary:
            break
    return dual


def _projections(
    point: PrimalPoint, units: Units, kind: type[System], interior: bool
) -> Iterator[PrimalPoint]:
    """Project onto the violated rows, aiming a little inside the curved ones."""
    program = point.program.without_objective
    working, least, step = np.zeros(program.height), MARGIN, None
    worst, stalls = np.inf, 0
    for _ in range(FACTORISATIONS):
        excess = point.excess(units.rows)
        previous, worst = worst, excess.max()
        if (stalls := stalls + (worst > previous / 3 > 0)) > PATIENCE // 2:
            return
        reach = float(np.clip(np.max(excess, where=np.isfinite(excess), initial=0.0), MARGIN, 1e-3))
        least *= 30 if point.nearly_feasible and step is not None else 1  # inside, but not by enough
        margin, state = max(least, reach / 16), np.zeros(program.height)
        margins = np.full(
            program.height, margin if point.feasible or not interior else max(margin, 1e3 * MARGIN)
        )
        for term in program.terms:  # ties are those within the reach of this step
            a, scale = term.of(point.rows), term.of(units.rows)
            state[term.rows] = term.rule.guess(a, None, scale * min(1e6 * reach, 1.0)).ravel()
        for r in program.constraints:
            a, scale = point.rows[r.rows], units.rows[r.rows]
            if isinstance(r.cone, NegativeSemidefinite):
                state[r.rows] = r.cone.guess(a, np.zeros_like(a), scale, 1.0, 4 * margin * np.sqrt(len(a)))
            elif isinstance(r.cone, Nonpositive):
                bar = np.where(program.curved[r.rows] & (interior or not r.steep), -least / 4, 0.0)
                if r.steep and not interior:  # here even a tiny margin is dear
                    margins[r.rows] = np.maximum(np.abs(a) / 16, MARGIN * point.magnitudes[r.rows]) / scale
                state[r.rows] = ((working[r.rows] > 0) | (point.own_excess[r.rows] > bar)) / scale
        models = local_models(point, state, units, margin=margins)
        for term in program.terms:
            if term.rule.edges(term.width)[0]:  # a steep slope must not pin its argument
                models.hessian[term.rows] = 0
        system = Linearisation(
            point, state, DualPoint(program, models.state), models, units, kind, projection=True
        )
        step, working = system.solve(np.zeros(program.width), np.nan_to_num(models.offset, posinf=0.0))
        if system.length(step) > DIVERGED:
            return
        point = system.moved_point(point, step)
        yield point
