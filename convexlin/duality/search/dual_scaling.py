"""Bounds for an objective with a nuclear norm, with no Newton step on its block, which is dense and large."""

from __future__ import annotations

import numpy as np

from convexlin.duality.atoms.spectral import NuclearNorm
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import EPSILON
from convexlin.duality.program.assembly import Lift
from convexlin.duality.search.absorb import absorb
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.subgradients import Freedom, least_squares

MARGIN = 1e-10  # by which the point's block is made definite
SHRINKAGES = (1e-10, 1e-8, 1e-7)  # which also leave other kinks the room to cancel what remains
WIDEST_GAP = 1e-3  # of the norm; past this the multipliers do not belong to the point


def start_by_scaling(
    refinement: GapRefinement, lifts: list[Lift], point: PrimalPoint, dual: DualPoint
) -> DualPoint | None:
    """A feasible dual point, if the only epigraph with a block is such a norm. The point is then offered."""
    spectral = [lift for lift in lifts if lift.blocks]
    if len(spectral) != 1 or not isinstance((norm := spectral[0]).rule, NuclearNorm):
        return None
    if not point.program.cost[norm.columns].any() or (scaled := _scaled_into_ball(norm, point, dual)) is None:
        return None
    _offer_definite(refinement, norm, point)
    return scaled


def _scaled_into_ball(norm: Lift, point: PrimalPoint, dual: DualPoint) -> DualPoint | None:
    """As for the lasso: scale the multipliers down until the slope that they ask for is in the dual ball."""
    assert isinstance(norm.rule, NuclearNorm)
    program, rows, state = point.program, norm.blocks[0].rows, dual.state.copy()
    weight, state[rows] = 2 * program.cost[norm.columns[0]], 0
    target = -DualPoint(program, state).residual / weight
    (slope,) = least_squares([Freedom(norm.arguments, np.asarray)], target, EPSILON)
    if not np.isfinite(slope).all():
        return None
    reach = max(float(np.linalg.norm(slope.reshape(norm.rule.height, -1), 2)), 1.0)
    if not slope @ norm.arguments(point.z) / reach >= (1 - WIDEST_GAP) * norm.value(point.z)[0]:
        return None
    for shrinkage in SHRINKAGES:
        scaled = (share := (1 - shrinkage) / reach) * state
        scaled[rows] = weight * norm.rule.multipliers(share * slope, point.z[norm.columns])[0].ravel()
        if (candidate := absorb(DualPoint(program, scaled), point.z)).feasible:
            return candidate
    return None


def _offer_definite(refinement: GapRefinement, norm: Lift, point: PrimalPoint) -> None:
    """Offer the point with its block just inside the cone, after projecting it onto the other rows."""
    diagonal = norm.value.entries.columns

    def widened(start: PrimalPoint, margin: float) -> PrimalPoint:
        z = start.z.copy()
        z[norm.columns] = norm.rule.minimiser(norm.arguments(z))
        z[diagonal] += margin * z[diagonal].max()
        return PrimalPoint(point.program, z)

    refinement.offer(widened(point, MARGIN))
    if refinement.point is None:  # with the block slack, the projection leaves it out
        refinement.restore(widened(point, 1.0))
        refinement.offer(refinement.point and widened(refinement.point, MARGIN))
