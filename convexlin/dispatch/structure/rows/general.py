"""A small rest that needs more than second-order cones: by Newton's steps, or else the general search."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from convexlin.dispatch.structure.rows.local import Curved, LocalSteps, has_model
from convexlin.dispatch.structure.rows.squares import root
from convexlin.duality.atoms.cones import Nonpositive, Zero
from convexlin.duality.atoms.quadratic import SQUARE, Quadratic
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.convex_atoms import POS
from convexlin.duality.program.entries import entries_of
from convexlin.duality.program.program import ConeConstraint, Program, Term
from convexlin.duality.search.refinement import GapRefinement
from convexlin.solvers.interior.problem import Guess, Quality, SmallProblem, Solution

GENERAL_TOL = 1e-10


class GeneralRest:
    """A `SmallSolver` for a problem whose last rows are the arguments of any terms and cones.

    The general search gets a program whose size does not grow with the data. The multipliers that it returns
    for those rows are the dual point's, and a quadratic form's are its point of tangency.
    """

    def __init__(self, curved: list[Curved], may_search: bool) -> None:
        self._may_search = may_search
        self.curved, self._is_smooth = curved, all(has_model(own.block) for own in curved)
        self._steps: LocalSteps | None = None

    def __call__(self, problem: SmallProblem, guess: Guess) -> Solution:
        if self._is_smooth:
            self._steps = self._steps or LocalSteps(self.curved, problem)
            if found := self._steps.solve(problem, guess):
                return found
            self._is_smooth = False
        if not self._may_search:
            return Solution(problem.centre, 0 * problem.q, 0 * problem.b, problem.b < -np.inf, Quality.FAILED)
        program, by_row = self._program(problem)
        refinement = GapRefinement(program, GENERAL_TOL)
        refinement.insist()
        if (pair := refinement.best_pair) is None:
            ray = (
                refinement.hints.directions[-1][: len(problem.q)]
                if refinement.hints.directions
                else 0 * problem.q
            )
            x = problem.centre + 1e9 * ray / (np.abs(ray / problem.units).max() or 1.0)
            return Solution(x, x - problem.centre, 0 * problem.b, problem.b < -np.inf, Quality.FAILED)
        x, multipliers = pair[0].z[: len(problem.q)].copy(), pair[1].multipliers.copy()
        for term in program.terms:
            if isinstance(term.rule, Quadratic):
                multipliers[term.rows] = pair[1].state[term.rows]
        y, quality = by_row(multipliers), Quality.EXACT if refinement.done else Quality.NEAR
        priced = slice(len(x), len(x) + sum(np.count_nonzero(own.outputs < 0) for own in self.curved))
        value = float(program.cost[priced] @ pair[0].z[priced])
        return Solution(x, x - problem.centre, y, problem.b < -np.inf, quality, refinement.iterations, value)

    def _program(self, problem: SmallProblem) -> tuple[Program, Callable[[Array], Array]]:
        P, q, centre, A, b, low, high, softness, *_ = problem
        count, width = len(b) - self.curved[-1].rows.stop, len(q)
        low, high, softness, rows = low[:count], high[:count], softness[:count], _affine(A[:count], b[:count])

        def columns(size: int) -> Array:
            nonlocal width
            width += size
            return np.arange(width - size, width)

        terms, others = [], []
        for block, places, outputs, _ in self.curved:
            arguments, outputs = _affine(A[count:][places], b[count:][places]), outputs.copy()
            if isinstance(block, Term):
                outputs[outputs < 0] = columns(int((outputs < 0).sum()))
                terms.append(replace(block, arguments=arguments, outputs=outputs))
            else:
                others.append(replace(block, arguments=arguments, edge_of=outputs if len(outputs) else None))
        q = np.concatenate([q, *(own.prices[own.outputs < 0] for own in self.curved)])
        # θ(s) = min over v of v²/(2·softness) + θ₀(s − v), where θ₀ has no softness.
        is_square = (softness > 0) & (low == -np.inf) & (high == np.inf)
        squares, soft = np.flatnonzero(is_square), np.flatnonzero((softness > 0) & ~is_square)
        v, R = Affine.pick(columns(len(soft))), root(P)[0]
        rows = rows - v.summed(soft, count)
        boxed, equal = (
            np.flatnonzero(high - low < np.inf),
            np.flatnonzero((low == -np.inf) & (high == np.inf) & ~is_square),
        )
        sided = np.flatnonzero((low == -np.inf) != (high == np.inf))
        slopes, signs = (
            np.where(low > -np.inf, low, np.where(high < np.inf, high, 0.0)),
            np.where(high[sided] == np.inf, 1.0, -1.0),
        )
        arguments = Affine.stack([rows.take(squares), v, _affine(R, -R @ centre)])
        prices = np.concatenate([0.5 / softness[squares], 0.5 / softness[soft], np.full(len(R), 0.5)])
        own = [
            Term(SQUARE, arguments, columns(len(prices))),
            Term(POS, rows.take(boxed), columns(len(boxed))),
        ]
        cost = rows.adjoint(slopes, width) + np.pad(q, (0, width - len(q)))
        cost[own[0].outputs], cost[own[1].outputs] = prices, (high - low)[boxed]
        limits = [
            ConeConstraint(Zero(), rows.take(equal)),
            ConeConstraint(Nonpositive(), rows.take(sided).scaled(signs)),
        ]
        objective = Affine.dot(cost, float(slopes @ b[:count]))
        program = Program(
            width,
            objective,
            [t for t in (*terms, *own) if t.arguments.size],
            [r for r in (*limits, *others) if r.arguments.size],
        )

        def by_row(multipliers: Array) -> Array:
            sizes = (
                sum(t.arguments.size for t in terms),
                len(squares),
                len(soft) + len(R),
                len(boxed),
                len(equal),
                len(sided),
            )
            first, of_squares, _, of_boxed, of_equal, of_sided, last = np.split(multipliers, np.cumsum(sizes))
            y = slopes.copy()
            y[squares], y[equal] = of_squares, of_equal
            y[boxed] = np.where(of_boxed == (high - low)[boxed], high[boxed], low[boxed] + of_boxed)
            y[sided] += signs * of_sided
            return np.concatenate([y, first, last])

        return program, by_row


def _affine(A: Array, b: Array) -> Affine:
    return Affine(b, np.abs(b), (entries_of(A),))
