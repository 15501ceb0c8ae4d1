"""Directions along which terms such as eᵃ shrink for ever, so that no point reaches the infimum."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from convexlin.duality.atoms.cones import Nonpositive, Zero
from convexlin.duality.atoms.piecewise import Kink
from convexlin.duality.certify.primal import EPSILON, PrimalPoint
from convexlin.duality.certify.units import Units
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.program import Program, Term
from convexlin.duality.search.rays import CLEAR, best_direction, recession, stays_inside

ENOUGH_SLACK = 1e-4  # a row earns nothing past this, so that the direction makes as many fade as it can
MOST_FREE_COLUMNS = 3000


@dataclass(frozen=True)
class Faders:
    """The entries that the objective is sure to fall with, if a direction gives them slack."""

    rows: Array  # in the program
    signs: Array
    leads: Array  # the row that each is compared with, or −1
    gains: Array

    def slack(self, rates: Array) -> Array:
        return np.where(self.leads >= 0, rates[self.leads], 0.0) - self.signs * rates[self.rows]

    def arguments(self, program: Program, wanted: Array | None = None) -> Affine:
        """The slacks. A data matrix that has none of the `wanted` columns is left out, not spelled out."""
        every = Affine.stack([term.arguments for term in program.terms]).linear_part()
        if wanted is not None:
            every = replace(every, products=tuple(p for p in every.products if wanted[p.columns].any()))
        own = every.take(self.rows).scaled(-self.signs)
        return (
            own + every.take(self.leads.clip(min=0)).scaled(1.0 * (self.leads >= 0))
            if self.leads.max() >= 0
            else own
        )

    def clear_slack(self, ray: PrimalPoint) -> Array:
        """The slack that is more than rounding, in its own row or borrowed from the others."""
        slack, borrowed = self.slack(ray.rows), len(self.rows) * ray.own_excess.max(initial=0.0)
        share = np.clip(1e3 * borrowed, CLEAR / 10, 100 * CLEAR)
        return np.where(slack > share * ray.magnitudes[self.rows], slack, 0.0)


def faders_at(point: PrimalPoint) -> Faders | None:
    program, parts, weights = point.program, [], None
    for term, signs in zip(program.terms, program.signs, strict=True):
        if (decay := term.rule.decay(term.of(point.rows))) is None:
            continue
        weights = _sure_weights(program) if weights is None else weights
        rows, weight = term.of(np.arange(program.height)), weights[term.outputs, None]
        leads = np.full_like(rows, -1)
        if decay.lead is not None:
            leads[:] = rows[np.arange(len(rows)), decay.lead, None]
        kept = (weight > 0) & (rows != leads)
        if signs is not None:  # only a concave slack can be maximised
            kept &= (signs * decay.sign >= 0) & (decay.lead is None)
        parts.append((rows[kept], decay.sign[kept], leads[kept], (weight * decay.gain)[kept]))
    faders = Faders(*map(np.concatenate, zip(*parts, strict=True))) if parts else None
    return faders if faders is not None and len(faders.rows) else None


def _sure_weights(program: Program) -> Array:
    """The price of each output: its own, and that of any variable that serves only to bound it."""
    weights = program.cost.copy()
    if program.nested.any():
        rows, columns, values = program.entries
        lone = (np.bincount(columns, minlength=program.width)[columns] == 1) & ~program.is_output[columns]
        prices = np.zeros(program.height)
        np.maximum.at(prices, rows[lone], -program.cost[columns[lone]] / values[lone])
        for r in program.constraints:
            if isinstance(r.cone, Nonpositive):
                weights += r.arguments.adjoint(prices[r.rows], program.width)
    return weights


def cannot_fade(program: Program, faders: Faders, gap: float) -> bool:
    """An entry that would gain more than the whole gap cannot fade; often those hold the rest still."""
    faint = faders.gains <= gap
    if not faint.any():
        return True
    free = ~program.is_output
    for term in program.terms:
        if (far := term.rule.recession()).side == 0 and far.pinned is None:
            free[term.arguments.singletons.columns] = False
    if not 0 < free.sum() <= MOST_FREE_COLUMNS or program.nested.any():
        return not free.any() and not program.nested.any()
    slacks = faders.arguments(program, free).matrix(program.width)[:, free]
    equations = [
        r.arguments.matrix(program.width)[:, free] for r in program.constraints if isinstance(r.cone, Zero)
    ]
    held = sparse.vstack([slacks[~faint], *equations], format="csr")
    norms = np.sqrt(slacks.power(2).sum(axis=0) + held.power(2).sum(axis=0))
    units = np.divide(1, norms, out=np.ones_like(norms), where=norms > 0)
    held = held.toarray() if held.nnz * 10 > held.shape[0] * held.shape[1] else held
    values, vectors = np.linalg.eigh(sparse.csr_array(held.T @ held).toarray() * np.outer(units, units))
    moves = slacks[faint] @ (vectors[:, values < 1e-11] * units[:, None])
    return bool(np.abs(moves).max(initial=0.0) < 1e-11)


def _is_level(ray: PrimalPoint) -> bool:
    """No term that rises along the ray, such as a light penalty, may hide in the rounding of heavier ones."""
    program = ray.program
    doubt = abs(ray.value) + EPSILON * (program.cost_size @ ray.sizes)
    for term in program.terms:
        prices = program.cost[term.outputs]
        rise, size = prices @ ray.z[term.outputs], prices @ term.of(ray.magnitudes).max(axis=1)
        if CLEAR * size < rise < 1e3 * doubt:
            return False
    return True


def fading_ray(
    program: Program, faders: Faders, units: Units | None, candidates: Iterable[Array]
) -> PrimalPoint | None:
    """A feasible direction along which the objective falls for ever, ever more slowly."""
    cone = recession(program, level=True).finish()

    def fades(ray: PrimalPoint) -> bool:
        return stays_inside(ray) and _is_level(ray) and bool(faders.clear_slack(ray).any())

    found = next(filter(fades, (PrimalPoint(cone, direction) for direction in candidates)), None)
    if found is not None or units is None:
        return found
    builder, count = recession(program, level=True), len(faders.rows)
    slacks = faders.arguments(program).scaled(1 / units.rows[faders.rows] / ENOUGH_SLACK)
    shortfalls = builder.columns(count)
    builder.terms.append(Term(Kink(0.0, 1.0), Affine.constant(np.ones(count)) - slacks, shortfalls))
    builder.objective = (Affine.pick(shortfalls) - Affine.constant(np.ones(count))).summed(
        np.zeros(count, int), 1
    )
    direction = best_direction(builder, program, units).direction
    return ray if direction is not None and fades(ray := PrimalPoint(cone, direction)) else None
