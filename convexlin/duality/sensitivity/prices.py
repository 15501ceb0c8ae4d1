"""One-sided derivatives of the optimum, from the set of all optimal multipliers.

If the rows are shifted by t·d, the right derivative of the optimum is the largest yᵀd over that set
(Rockafellar, theorems 23.4 and 29.1). It falls into independent blocks, most of which are single points.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from convexlin.duality.atoms.cones import NegativeSemidefinite, Nonpositive, Zero
from convexlin.duality.certify.facts import Facts
from convexlin.duality.certify.tolerances import CLEAR, EPSILON
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.products import Data
from convexlin.duality.program.program import ConeConstraint, Program, Term
from convexlin.duality.sensitivity.active_set import ActiveCone, ActiveSet, Kind, TooLarge
from convexlin.duality.sensitivity.matrices import (
    DEPENDENT,
    NEGLIGIBLE,
    Matrix,
    are_parallel,
    blocks,
    equilibrated,
    groups,
    null_vectors,
    row_of_entries,
    submatrix,
    typical,
)
from convexlin.duality.sensitivity.optimum import USUAL, Optimum, from_scratch, sharpened, solved
from convexlin.duality.sensitivity.polyhedron import RESIDUAL, Extreme, Polyhedron

LARGEST_SVD = 2e10  # rows × columns²
RELEASES = 30  # rounds in which rows that only seemed tight are let go
DISTINCT = 1e-6  # the relative distance from which two multipliers are not the same
STEP, AGREEING = 1e-6, 1e-3  # of a secant beside its row's size, and of its slope beside the derivative


class Price(NamedTuple):
    """A derivative, with the multipliers of the `members` of its block at which it is reached."""

    value: float
    members: Array
    y: Array


class Multipliers:
    """The set of optimal multipliers of the constraints of an active set."""

    def __init__(self, active: ActiveSet) -> None:
        self.active, tight = active, np.flatnonzero(active.tight)
        self.cut = active.optimum.gradient_error if active.is_inexact.any() else DEPENDENT
        self.moves = np.zeros((len(active.y), 2))  # two random ones that keep stationarity
        self.moves[tight] = null_vectors(Matrix(active.G[tight].T), self.cut)
        self.varies: Array = (self.moves[:, 0] != 0) | (self.moves[:, 1] != 0)
        # Of the active set or of a block's rank. Beside a cone, `falsely_tight` cannot test a row.
        self.in_doubt = active.has_unsure_edge or bool(active.cones and (active.unsure & self.varies).any())
        self._any_varies, self._blocks = bool(self.varies.any()), dict[int, _Block]()

    @property
    def needs_secants(self) -> bool:
        """Without a Slater point the multipliers bound a derivative only from below."""
        return self.in_doubt or (not self.active.optimum.slater and self._any_varies)

    @cached_property
    def _partition(self) -> tuple[Array, list[Array], list[list[ActiveCone]]]:
        """Each constraint's block, or −1; and each block's constraints and cones."""
        active, chosen = self.active, self.varies.copy()
        cones = [cone for cone in active.cones if self.varies[cone.members].any()]
        links = sparse.lil_array((len(cones), len(chosen)))
        for position, cone in enumerate(cones):
            links[position, cone.members] = chosen[cone.members] = True
        members, numbers = np.flatnonzero(chosen), np.full(len(chosen), -1)
        joined = sparse.hstack([sparse.diags_array(1.0 * self.varies) @ active.G, links.T], format="csr")
        numbers[members] = np.unique(blocks(joined[members])[0], return_inverse=True)[1]
        parts = [members[group] for group in groups(numbers[members])]
        held: list[list[ActiveCone]] = [[] for _ in parts]
        for cone in cones:
            held[numbers[cone.members[0]]].append(cone)
        return numbers, parts, held

    def _block(self, number: int) -> _Block:
        if number not in self._blocks:
            members, cones = self._partition[1][number], self._partition[2][number]
            exact = not self.active.is_inexact[members].any()
            kind = _Curved if not exact else _Segment if are_parallel(self.moves[members]) else _Polyhedral
            self._blocks = {number: kind(self, members, cones)}  # callers take the blocks one by one
        return self._blocks[number]

    def _blocks_along(self, direction: Array) -> Iterator[_Block]:
        if (moved := self.varies & (direction != 0)).any():
            yield from map(self._block, np.unique(self._partition[0][moved]))

    def falsely_tight(self) -> Array:
        """The slackest constraint of each block whose constraints cannot all be tight.

        If they can, a move δ has δᵀslack = 0, however far off the point is.
        """
        active, optimum, found = self.active, self.active.optimum, np.zeros(len(self.varies), bool)
        if not (unsure := self.varies & (active.gaps > DEPENDENT * active.scales) & active.signed).any():
            return found
        for number in np.unique(self._partition[0][unsure]):
            own = self._partition[1][number]
            moves, gaps, scales = self.moves[own].T, active.gaps[own], active.scales[own]
            errors = DEPENDENT * scales + np.abs(gaps) * ~unsure[own]
            if active.is_inexact[own].any():
                errors = optimum.tie * scales + 10 * optimum.gradient_error * np.abs(gaps)
            if not self._partition[2][number] and (np.abs(moves @ gaps) > np.abs(moves) @ errors).any():
                found[own[np.argmax(unsure[own] * gaps / scales)]] = True
        return found

    def by_block(self, constraints: Array) -> Array:
        """An order of the constraints in which each block is needed once."""
        return np.argsort(self._partition[0][constraints], kind="stable")

    def price(self, constraint: int, sign: float) -> Price:
        """The right derivative as a constraint whose multiplier `varies` is tightened (+1) or loosened."""
        block = self._block(self._partition[0][constraint])
        place = int(np.searchsorted(block.members, constraint))
        return block.price(place, sign)

    def derivatives(self, constraints: Array, signs: Array) -> Array:
        """The right derivative for each constraint by itself."""
        result, varying = signs * self.active.y[constraints], np.flatnonzero(self.varies[constraints])
        for group in groups(self._partition[0][constraints[varying]]) if len(varying) else ():
            block = self._block(self._partition[0][constraints[k := varying[group]][0]])
            result[k] = block.derivatives(np.searchsorted(block.members, constraints[k]), signs[k])
        return result

    def derivative(self, direction: Array) -> float:
        """The right derivative along a shift of the constraints. +∞ in one block outweighs an unknown one."""
        rises = [block.maximum(direction[block.members]).value for block in self._blocks_along(direction)]
        return np.inf if np.inf in rises else float(self.active.y @ direction + sum(rises))

    def are_unique(self, rows: Array) -> bool | None:
        """On the marked rows of the program: whether the set's two ends along a random direction are one.

        Any one multiplier can show that the ends differ, so that a huge one hides nothing.
        """
        seen = abs(self.active.L) @ rows > 0
        direction = np.random.default_rng(0).standard_normal(len(seen)) * seen
        known = True
        for block in self._blocks_along(direction):
            own = direction[block.members] / block.units
            high, low = block.maximum(own), block.maximum(-own)
            errors = DISTINCT * block.resolution + self.active.errors[block.members]
            width, apart = high.value + low.value, np.abs(high.point - low.point) - errors
            if width == np.inf or ((apart > DISTINCT * np.abs(block.y)).any() and apart[own != 0].max() > 0):
                if width == np.inf or self.active.outweighs_slope_errors(block.members, apart * (own != 0)):
                    return None if self.in_doubt else False
                known = False
            known &= not np.isnan(width)
        if known and self.active.is_inexact.any():  # nearly dependent rows may be so at the optimum
            tight = np.flatnonzero(self.active.tight)
            moves = null_vectors(Matrix(self.active.G[tight].T), 30 * self.cut)
            known = not moves[seen[tight] & ~self.varies[tight]].any()
        return True if known and not self.in_doubt else None


def multipliers_at(program: Program, z: Array, state: Array, slater: bool) -> Multipliers | None:
    """None if the optimal pair does not show its active set, or that is too large to write out."""
    with suppress(TooLarge, linalg.LinAlgError):
        if not (optimum := sharpened(program, z, state, slater)):
            return None
        # A closed gap is not enough: beside large constants, or rows that nearly meet, it hides a slack.
        active = ActiveSet(optimum)
        if program.is_linear and active.unsure.any() and (vertex := from_scratch(program, slater)):
            active = min(ActiveSet(vertex), active, key=lambda own: own.unsure.sum())
        # A solver may drift along a ray of multipliers, and a move back from there keeps few digits.
        far = active.optimum.cancellation * NEGLIGIBLE > DISTINCT and Multipliers(active).varies.any()
        near = from_scratch(program, slater) if far else None
        if near and near.cancellation < active.optimum.cancellation / 2:
            active = ActiveSet(near)
        for _ in range(0 if active.has_unsure_apex else RELEASES):
            if not (loose := (found := Multipliers(active)).falsely_tight()).any():
                return found
            if not active.is_weak[loose].all():
                break
            y = active.y.copy()
            for constraint in np.flatnonzero(loose).tolist():  # the others take over its multiplier
                if np.isfinite((least := found.price(constraint, -1.0)).value):
                    y[least.members] = least.y
            active = ActiveSet(active.optimum, loose | ~active.tight)
            active.y = np.where(active.tight, y, 0.0)
    return None


class _Block:
    """The moves δ of some multipliers y that keep them optimal."""

    def __init__(self, multipliers: Multipliers, members: Array, cones: list[ActiveCone]) -> None:
        self.multipliers, self.members, self.cones = multipliers, members, cones
        self.y, self.signed = multipliers.active.y[members], multipliers.active.signed[members]

    @cached_property
    def _equations(self) -> tuple[Matrix, Array]:
        G = Matrix(self.multipliers.active.G[self.members].T)
        G = G.multiply(self.multipliers.varies[self.members]).tocsr()
        G.eliminate_zeros()
        M, _, units = equilibrated(G[np.flatnonzero(np.diff(G.indptr))])
        return M, units * typical(np.abs(self.y / units))

    @property
    def units(self) -> Array:
        """The size of each multiplier's move."""
        return self._equations[1]

    @property
    def resolution(self) -> Array:
        """The size beside which a multiplier can be computed."""
        return self.units

    def maximum(self, gains: Array) -> Extreme:
        raise NotImplementedError

    def price(self, place: int, sign: float) -> Price:
        if sign < 0 and self.signed[place] and not self.y[place]:
            return Price(0.0, self.members, self.y)
        value, move = self.maximum(sign * (np.arange(len(self.y)) == place))
        y = self._moved(move)
        if abs(y[place]) <= NEGLIGIBLE * abs(self.y[place]) and (y[place] or self._too_large[place]):
            value = np.nan if np.isfinite(value) else value  # too few of its digits are left
        return Price(sign * y[place] if np.isfinite(value) else value, self.members, y)

    def derivatives(self, places: Array, signs: Array) -> Array:
        return np.array([self.price(place, sign).value for place, sign in zip(places, signs, strict=True)])

    def _moved(self, move: Array) -> Array:
        """What is left of a multiplier that cancels is zero, unless the objective's slope may need it."""
        y, old = self.y + move, np.abs(self.y)
        needed = np.abs(y) > np.maximum(CLEAR * EPSILON * old, self._least_force)
        return np.where((np.abs(y) <= NEGLIGIBLE * (old + self.resolution)) & ~needed, 0.0, y)

    @property
    def _too_large(self) -> Array:
        """The multipliers in whose rounding the objective's slope is lost."""
        return EPSILON * np.abs(self.y) > self._least_force

    @cached_property
    def _least_force(self) -> Array:
        """From this size on a multiplier counts beside the objective's slope in one of its columns."""
        active = self.multipliers.active
        G, slopes = abs(active.G[self.members]), active.optimum.objective_slopes
        weights = G[:, : len(slopes)] @ np.divide(1, slopes, out=np.zeros_like(slopes), where=slopes > 0)
        forces = np.divide(AGREEING, weights, out=np.full(len(weights), np.inf), where=weights > 0)
        return forces + active.errors[self.members]


class _Segment(_Block):
    """One degree of freedom, as on a single step of a supply curve. A ratio test finds each end."""

    @property
    def units(self) -> Array:
        return np.abs(self.multipliers.moves[self.members, 0])

    @property
    def resolution(self) -> Array:
        return 0 * self.y

    def maximum(self, gains: Array) -> Extreme:
        move = self.multipliers.moves[self.members, 0]
        if abs(rate := gains @ move) <= NEGLIGIBLE * np.abs(gains) @ np.abs(move):
            return Extreme(0.0, 0 * move)
        move = move * np.sign(rate)
        falling = self.signed & (move < 0)
        length = np.min(self.y[falling] / -move[falling], initial=np.inf)
        return Extreme(abs(rate) * length, move * (length if length < np.inf else 1))


class _Polyhedral(_Block):
    @cached_property
    def _polyhedron(self) -> Polyhedron:
        M, units = self._equations
        low = np.append(np.where(self.signed, -self.y / units, -np.inf), np.zeros(M.shape[0]))
        return Polyhedron(M, low, np.append(np.full(len(units), np.inf), np.zeros(M.shape[0])))

    def maximum(self, gains: Array) -> Extreme:
        value, point = self._polyhedron.maximum(gains * self.units)
        return Extreme(value, point * self.units)

    def derivatives(self, places: Array, signs: Array) -> Array:
        """Many at once, while that settles any: a point that reaches a multiplier's bound, or a ray."""
        bounds = np.where(signs > 0, self._ceilings()[places], np.where(self.signed[places], 0.0, np.inf))
        found, weights = np.full(len(places), np.nan), np.random.default_rng(0).uniform(1, 2, len(places))
        for group in groups(signs + 4 * np.isinf(bounds)):
            while len(group) > 1:
                gains = np.bincount(places[group], (signs * weights)[group], len(self.y)) / self.units
                value, move = self.maximum(gains)
                if value == np.inf:
                    settled = signs[group] * (move / self.units)[places[group]] > RESIDUAL
                else:
                    settled = signs[group] * self._moved(move)[places[group]] >= bounds[group] * (
                        1 - NEGLIGIBLE
                    )
                if not settled.any():
                    break
                found[group[settled]], group = bounds[group[settled]], group[~settled]
        left = np.isnan(found) | self._too_large[places]
        found[left] = super().derivatives(places[left], signs[left])
        return found

    def _ceilings(self) -> Array:
        """Upper bounds on the multipliers, from the equations in which all are positive and have one sign."""
        (M, units), ceilings = self._equations, np.full(len(self.y), np.inf)
        of_one_sign = np.abs(M.sign() @ (1.0 * self.signed)) == np.diff(M.indptr)
        M = abs(submatrix(M, of_one_sign))
        np.minimum.at(ceilings, M.indices, (M @ (self.y / units))[row_of_entries(M)] / M.data)
        return ceilings * units


class _Curved(_Block):
    """With N a basis of the moves, max dᵀδ = min −yᵀv over the tangent cone, where Nᵀv = Nᵀd."""

    @cached_property
    def _basis(self) -> Array | None:
        """None if it is too large. A move that may be only the point's error is taken in."""
        M, varies, error = self._equations[0], self.multipliers.varies[self.members], self._error
        if any(cone.whole for cone in self.cones) or max(M.shape) * M.shape[1] ** 2 > LARGEST_SVD:
            return None
        dense = np.vstack(
            [M.toarray()[:, varies], np.zeros((max(varies.sum() - M.shape[0], 0), varies.sum()))]
        )
        _, values, vectors = linalg.svd(dense, full_matrices=False)
        self.multipliers.in_doubt |= bool(((error < values) & (values < 10 * error)).any())
        null = vectors[values < 10 * error]
        basis = np.zeros((len(null), len(varies)))
        if len(basis):  # in echelon form, so that its zeros show
            basis[:, varies] = linalg.solve(null[:, linalg.qr(null, pivoting=True)[2][: len(null)]], null)
        basis *= np.abs(basis) > error
        # Two judgements of one rank that differ: an entry that is only error may have been scaled up.
        self.multipliers.in_doubt |= bool((varies & ~basis.any(axis=0)).any())
        return basis

    @property
    def _error(self) -> float:
        return self.multipliers.active.optimum.gradient_error

    @property
    def resolution(self) -> Array:
        return self.units * self._error / NEGLIGIBLE / 10

    def maximum(self, gains: Array) -> Extreme:
        if (basis := self._basis) is None:
            return Extreme(np.nan, 0 * self.y)
        target = basis @ (gains * self.units)
        if not (size := np.abs(target).max(initial=0.0)):
            return Extreme(0.0, 0 * self.y)
        program = self._tangent_cone(basis, target / size)
        facts = solved(program, 10 * USUAL)
        if facts.contradiction is not None:
            return Extreme(np.inf, 0 * self.y)
        bracket = facts.bracket
        width, scale = bracket.upper - bracket.lower, max(abs(bracket.upper), 1.0)
        if facts.dual is None or not width <= DISTINCT * scale or scale * self._error > 1:
            return Extreme(np.nan, 0 * self.y)  # so far out, the gradients' error decides
        move = -facts.dual.multipliers[program.constraints[0].rows] @ basis * self.units
        return Extreme(float(gains @ move), move)

    def _tangent_cone(self, basis: Array, target: Array) -> Program:
        """In the unknowns units ∘ v, and an output for each rule."""
        count, kinds = len(self.y), self.multipliers.active.kinds[self.members]
        own = Affine.pick(np.arange(count))
        equations = own.premultiplied(Data(basis)) - Affine.constant(target)
        v, terms = own.scaled(1 / self.units), list[Term]()
        constraints = [
            ConeConstraint(Zero(), equations),
            ConeConstraint(Zero(), own.take(np.flatnonzero(kinds == Kind.EQUATION))),
            ConeConstraint(Nonpositive(), own.take(np.flatnonzero(self.signed))),
        ]
        for cone in self.cones:
            places = np.searchsorted(self.members, cone.members)
            if cone.rule is None:
                matrix = np.zeros((isqrt(2 * len(places)),) * 2, int)
                matrix[np.triu_indices_from(matrix)] = places
                constraints.append(
                    ConeConstraint(NegativeSemidefinite(), v.take(np.maximum(matrix, matrix.T).ravel()))
                )
            else:
                terms.append(Term(cone.rule, v.take(places[:-1]), np.array([count + len(terms)])))
                constraints.append(
                    ConeConstraint(Nonpositive(), Affine.pick(terms[-1].outputs) + v.take(places[-1:]))
                )
        constraints = [r for r in constraints if r.arguments.size]
        return Program(
            count + len(terms), Affine.dot(-self.y / self.units), terms, constraints
        ).with_domains()


def confirmed(multipliers: Multipliers, shift: Array, derivative: float) -> float:
    """The derivative along a shift of the program's rows, if a secant agrees or none is needed."""
    active = multipliers.active
    is_sure = not multipliers.needs_secants or (derivative == np.inf and not multipliers.in_doubt)
    if not is_sure and (active.L @ shift)[active.tight].any():
        return by_secant(active.optimum, shift, derivative)
    return derivative


def by_secant(optimum: Optimum, shift: Array, derivative: float) -> float:
    step, program = STEP * np.min(optimum.row_scales[shift != 0]), optimum.program

    def shifted(by: float) -> Facts:
        moved = [
            replace(r, arguments=r.arguments + Affine.constant(by * shift[r.rows]))
            for r in program.constraints
        ]
        return solved(program.with_constraints(moved), 1e-3 * USUAL)

    if (facts := shifted(step)).contradiction is not None:  # but a shorter step may be feasible
        at_once = derivative == np.inf or shifted(step * optimum.least_tie / STEP).contradiction is not None
        return np.inf if at_once else np.nan
    secant = (facts.upper - optimum.dual.value) / step
    bend = (100 * STEP**2 + optimum.accuracy) * facts.bracket.scale[-1] / step
    return derivative if abs(secant - derivative) - AGREEING * abs(derivative) <= bend else np.nan
