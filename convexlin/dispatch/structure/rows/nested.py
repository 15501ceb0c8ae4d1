"""Many smooth rows inside something else, as in the k largest logistic losses or a bound on each distance.

Sequential quadratic programming: each value becomes its tangent, and its curvature times its last multiplier
becomes a square in the objective. That is a program of row losses, with the same rows and columns.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from convexlin import deadline
from convexlin.dispatch.structure.answer import Answer, Start, Structure
from convexlin.dispatch.structure.rows.losses import RowLosses, is_closed
from convexlin.dispatch.structure.rows.pieces import MANY, MARGIN, selected
from convexlin.duality.atoms.function import Smooth
from convexlin.duality.atoms.quadratic import SQUARE
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.entries import join
from convexlin.duality.program.program import Program, Term

MOST_STEPS = 25


@dataclass(frozen=True)
class NestedRows:
    program: Program
    term: Term
    match: Callable[[Program], Structure | None]
    first: Structure | None = None  # the match at the origin

    solver = "convexlin interior point"

    def model(self, z: Array, weights: Array | None = None) -> Structure | None:
        program, term, a = self.program, self.term, self.term.arguments(z)[:, None]
        if weights is None:
            weights = program.cost[term.outputs] + np.abs(program.cost).sum() / len(a)
        values, change = term.rule.value(a), term.arguments - Affine.constant(a[:, 0])
        slopes, curvatures, *_ = term.rule.model(a, a, np.abs(a).mean() + (not a.any()) + 0 * a)
        room = MARGIN / 10 * (values + values.mean()) * program.curved.any()
        tangents, places = (
            change.scaled(slopes[:, 0]) + Affine.constant(values + room),
            np.full(program.width, -1),
        )
        places[term.outputs] = np.arange(len(a))

        def substituted(own: Affine) -> Affine:
            entries = join(own.parts)
            rows, columns, factors = selected(entries, is_used := places[entries.columns] >= 0)
            if not len(rows):
                return own
            others = replace(own, parts=(selected(entries, ~is_used),))
            return others + tangents.take(places[columns]).scaled(factors).summed(rows, own.size)

        squares = np.bincount(term.outputs, weights * curvatures[:, 0] / 2, program.width)
        terms = [
            Term(SQUARE, change, term.outputs)
            if t is term
            else replace(t, arguments=substituted(t.arguments))
            for t in program.terms
        ]
        constraints = [replace(r, arguments=substituted(r.arguments)) for r in program.constraints]
        return self.match(
            Program(program.width, substituted(program.objective) + Affine.dot(squares), terms, constraints)
        )

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        program, term, iterations, value = self.program, self.term, 0, np.inf
        z = np.zeros(program.width) if start is None else start[0]
        model = (
            self.first if start is None else self.model(z, DualPoint(program, start[1]).weights[term.outputs])
        )
        for _ in range(MOST_STEPS):
            deadline.check()
            if model is None or (step := model.solve(tol, start)).checked is None:
                break
            (moved, dual), iterations = step.checked, iterations + step.iterations
            state = dual.state.copy()
            state[term.rows] = term.rule.gradient(term.arguments(z)[:, None])[:, 0]
            weights, z = DualPoint(program, state).weights[term.outputs], moved.z
            state[term.rows] += np.divide(
                dual.multipliers[term.rows], weights, where=weights > 0, out=0 * weights
            )
            point, dual = PrimalPoint(program, z), DualPoint(program, state)
            answer = Answer(z, iterations=iterations, checked=(point, dual))
            if (
                point.nearly_feasible
                and dual.stationary
                and (is_closed(answer) or abs(point.value - value) <= tol * abs(point.value))
            ):
                return answer
            value = point.value
            model, start = self.model(z, weights), (z, state)
        return Answer(iterations=iterations)


def match(program: Program, inner: Callable[[Program], Structure | None]) -> NestedRows | None:
    terms = [
        t for t in program.terms if isinstance(t.rule, Smooth) and program.nested[t.outputs].sum() >= MANY
    ]
    if len(terms) != 1 or program.uses_outputs(terms[0]) or any(terms[0].rule.edges(1)):
        return None
    if any(program.is_output[p.columns].any() for b in program.blocks for p in b.arguments.products):
        return None
    found = NestedRows(program, terms[0], inner)
    first = found.model(np.zeros(program.width))
    return replace(found, first=first) if isinstance(first, RowLosses) else None
