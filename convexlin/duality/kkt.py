"""The four KKT residuals of a point, by constraint and by variable."""

from __future__ import annotations

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive
from convexlin.duality.atoms.function import TINY
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.sizes import variable_scales
from convexlin.duality.certify.verdict import Verdict
from convexlin.duality.program.affine import Array
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import KKT, ConstraintResiduals, Residual


def kkt_residuals(translation: Translation, verdict: Verdict, held: Array, tol: float) -> KKT:
    """Residuals with the verdict's multipliers; dual feasibility is that of the multipliers `held`."""
    point, program = verdict.point, translation.program
    assert point is not None
    dual = verdict.multipliers or verdict.facts.dual or DualPoint(program, np.zeros(program.height))
    scale = max(verdict.facts.bracket.scale[-1], abs(point.value) if np.isfinite(point.value) else 0.0, TINY)
    stationarity = _stationarity(point, dual, scale, tol)
    slackness, misfit = np.zeros(program.height), np.zeros(program.height)
    for r in program.constraints:
        products = dual.multipliers[r.rows] * point.rows[r.rows]
        if isinstance(r.cone, Nonpositive):
            slackness[r.rows] = np.fmax(np.abs(products), 0.0) / scale
        elif isinstance(r.cone, NegativeSemidefinite):
            slackness[r.rows.start] = abs(products.sum()) / scale
        if (multiplier := held[r.rows]).any():
            misfit[r.rows] = np.abs(multiplier - r.cone.clip(multiplier)) / np.abs(multiplier).max()
    slackness[translation.hidden] = 0
    constraints = {
        entry.label: ConstraintResiduals(
            *(worst_entry(by_row[entry.rows]) for by_row in (verdict.violations, misfit, slackness))
        )
        for entry in translation.constraints
    }
    variables = {
        name: worst_entry(placed.read(stationarity)) for name, placed in translation.variables.items()
    }
    return KKT(
        stationarity=max((residual.value for residual in variables.values()), default=0.0),
        primal_feasibility=float(verdict.violations.max(initial=0.0)),
        dual_feasibility=float(misfit.max(initial=0.0)),
        complementary_slackness=float(
            max(slackness.max(initial=0.0), _kink_gap(translation, point, dual) / scale)
        ),
        constraints=constraints,
        variables=variables,
    )


def _stationarity(point: PrimalPoint, dual: DualPoint, scale: float, tol: float) -> Array:
    """|∇L| over the summed sizes of its terms. A smooth rule gives its gradient; another, its slope."""
    program, state = point.program, dual.state.copy()
    for term in program.terms:
        if term.rule.smooth:
            state[term.rows] = term.rule.gradient(term.of(point.rows)).ravel()
    at_point = dual if np.array_equal(state, dual.state) else DualPoint(program, state)
    slope = np.abs(at_point.residual)
    near = (slope <= tol**0.5 * dual.residual_sizes).all()  # then the sizes already known will do
    result = slope / np.maximum((dual if near else at_point).residual_sizes, TINY)
    if result.max(initial=0.0) > tol:  # where every term vanishes, their ratio means nothing
        result = np.minimum(result, slope * np.maximum(variable_scales(point), point.sizes) / scale)
    return np.where(np.isnan(result), np.inf, result)


def _kink_gap(translation: Translation, point: PrimalPoint, dual: DualPoint) -> float:
    """The largest Fenchel–Young term of a rule that is not smooth: its form of complementary slackness."""
    largest = 0.0
    for term in point.program.terms:
        if not term.rule.smooth:
            touching = (term.of(dual.multipliers) * term.of(point.rows)).sum(axis=1) - dual.conjugates[
                term.outputs
            ]
            gaps = dual.weights[term.outputs] * point.z[term.outputs] - touching
            largest = max(largest, np.nanmax(gaps, where=~term.of(translation.hidden)[:, 0], initial=0.0))
    return largest


def worst_entry(residuals: Array) -> Residual:
    if residuals.size == 0:
        return Residual(0.0, ())
    worst = int(residuals.argmax())
    row = (worst,) if residuals.ndim == 1 else tuple(map(int, np.unravel_index(worst, residuals.shape)))
    return Residual(residuals.item(worst), row)
