"""A small rest of smooth functions, by sequential quadratic programming on the rules' own Newton models.

Each function becomes its tangent, and its curvature times its last multiplier joins the objective. There is
no line search: the general search takes over where the steps do not settle.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin.duality.atoms.entropy import LogSumExp
from convexlin.duality.atoms.function import ConvexFunction, Smooth, Steep
from convexlin.duality.atoms.norms import Norm
from convexlin.duality.program.affine import Array, finite_part
from convexlin.duality.program.program import ConeConstraint, Term
from convexlin.solvers.interior.problem import Guess, Quality, SmallProblem, Solution

MOST_STEPS, MOST_ITERATIONS = 40, 300  # the second are the interior point's, in all
# Shares of a function's terms: how far it may be above its tangent, and the room that the checker wants.
FAR, ROUGH, EXACT, PRIMAL_MARGIN = 1e-2, 1e-4, 1e-13, 4e-12


class Curved(NamedTuple):
    """Some rows of a term or a cone, which are among the last rows of a small problem."""

    block: Term | ConeConstraint
    rows: slice  # counted from the first curved row
    outputs: Array  # a term's variables, or −1 for a value that only has a price; a domain's `edge_of`
    prices: Array


def has_model(block: Term | ConeConstraint) -> bool:
    if isinstance(block, ConeConstraint):
        return block.edge_of is not None  # a steep function keeps away from its edge by itself
    return isinstance(block.rule, Smooth | Steep | Norm | LogSumExp)


class _Function:
    """The rows of one term, with their slopes and multipliers at the last step."""

    def __init__(self, own: Curved, rule: ConvexFunction, A: Array, b: Array, problem: SmallProblem) -> None:
        self.own, self.rule, self.A, self.b = own, rule, A, b
        self.used, self.weights = (
            own.outputs >= 0,
            np.where(own.outputs >= 0, problem.q[own.outputs], own.prices),
        )
        self.scale = (np.abs(A) @ problem.units + np.abs(b)).reshape(len(own.outputs), -1)
        self.a = self.arguments(problem.centre)
        if is_steep := isinstance(rule, Steep):
            self.a = np.where(self.a > 0, self.a, self.scale)
        self.slopes, self._is_started, self.error = rule.gradient(self.a), not is_steep, np.inf

    def arguments(self, x: Array) -> Array:
        return (self.A @ x + self.b).reshape(self.scale.shape)

    def linearise(self, x: Array, P: Array, q: Array, margin: float) -> tuple[Array, Array]:
        """Adds to the model around x, and gives the tangents of the values that are variables."""
        from convexlin.solvers.data.gram import centred_gram

        rule, (count, width) = self.rule, self.scale.shape
        g, hessian, offset, ray = rule.model(self.a, self.slopes, self.scale)
        if not self.error < FAR:  # the curvature of a model that lies above the function, or nearer to that
            power = getattr(rule, "p", 2.0)
            hessian, ray = hessian / (power - 1 if 1 < power < 2 else 1), None
        g, self._hessian = finite_part(g), finite_part(hessian)
        self._touch, self._ray = self.a - finite_part(offset), None if ray is None else finite_part(ray)
        self._tangent, self._shrunk = g, g * (1 - margin * rule.conic)
        terms = np.abs(g * self._touch).sum(axis=1) + np.abs(conjugates := rule.conjugate(g))
        self.terms, weighted = terms + terms.mean(), self._hessian * self.weights[:, None]
        P += centred_gram(self.A, np.arange(len(self.A)), weighted.ravel(), 0 * x, 0 * x + 1)[:-1, :-1]
        if self._ray is not None:
            self._lengths = (self._hessian * self._ray**2).sum(axis=1, keepdims=True) + 1e-300
            pulled = self._summed(self._hessian * self._ray * np.sqrt(self.weights[:, None] / self._lengths))
            P -= pulled.T @ pulled
        priced = np.where(self.used, 0.0, self.weights)[:, None]
        q += (
            self.weights[:, None] * self._response(self.arguments(x)) + priced * self._shrunk
        ).ravel() @ self.A
        if not self.used.any():
            return self.A[:0], self.b[:0]
        rows = self._summed(self._shrunk)[self.used]
        rows[np.arange(len(rows)), self.own.outputs[self.used]] -= 1.0
        offsets = (self._shrunk * self.b.reshape(count, width) + (g - self._shrunk) * self._touch).sum(axis=1)
        return rows, (offsets - conjugates + PRIMAL_MARGIN * self.terms)[self.used]

    def _summed(self, weights: Array) -> Array:
        return np.matmul(weights[:, None], self.A.reshape(*weights.shape, -1))[:, 0]

    def _response(self, a: Array) -> Array:
        """The first-order change of the slopes."""
        change = a - self._touch
        if self._ray is not None:
            change -= self._ray * (
                (self._hessian * self._ray * change).sum(axis=1, keepdims=True) / self._lengths
            )
        return self._hessian * change

    def move(self, x: Array, weights: Array) -> tuple[Array, Array]:
        """To a solution, with the tangents' multipliers. Gives those of the rows, and the values."""
        rule, a, before = self.rule, self.arguments(x), self.weights[:, None]
        self.weights, response = self.weights.copy(), self._response(a)
        self.weights[self.used] = weights
        multipliers, values = self.weights[:, None] * self._shrunk + before * response, rule.value(a)
        # A function without a multiplier must not bend the step, or no slope would account for that.
        errors = values - (self._tangent * a).sum(axis=1) + rule.conjugate(self._tangent)
        errors += np.abs((before - self.weights[:, None]) * response * a).sum(axis=1) / (
            before[:, 0] + 1e-300
        )
        if rule.conic:  # its tangent is exact along a ray, but its curvature changes
            errors += (values - rule.value(self.a)) ** 2 / (values + 1e-300)
        self.a, self.slopes = a, rule.gradient(a)
        if isinstance(rule, Steep):  # towards the edge, a step of the slope does not overshoot
            is_inside = a > self._touch * self._is_started
            self.slopes, self._is_started = np.where(is_inside, self.slopes, self._tangent + response), True
            errors[a[:, 0] < 0] = np.inf
        errors /= self.terms + 1e-300
        least = 0.0 if self.error < FAR else ROUGH  # the slopes of a cautious step are not the function's
        self.error = np.inf if np.isnan(errors).any() else max(errors.max(), least)
        return multipliers.ravel(), values


class LocalSteps:
    def __init__(self, curved: list[Curved], problem: SmallProblem) -> None:
        count = len(problem.b) - curved[-1].rows.stop
        A, b = problem.A[count:], problem.b[count:]
        self._functions = [
            _Function(own, own.block.rule, A[own.rows], b[own.rows], problem)
            for own in curved
            if isinstance(own.block, Term)
        ]
        self._size = curved[-1].rows.stop

    def solve(self, problem: SmallProblem, guess: Guess) -> Solution | None:
        from convexlin.solvers.interior.path import solve_small

        count, functions, iterations = len(problem.b) - self._size, self._functions, 0
        x, y, free, is_close = problem.centre, guess.y[:count], guess.free[:count], guess.is_close
        for _ in range(MOST_STEPS):
            P, q = problem.P.copy(), problem.q + problem.P @ (x - problem.centre)
            tangents = [own.linearise(x, P, q, np.max(problem.margins)) for own in functions]
            weights = np.concatenate([own.weights[own.used] for own in functions])
            added = (
                *map(np.concatenate, zip(*tangents, strict=True)),
                0 * weights,
                weights + np.inf,
                0 * weights,
            )
            A, b, low, high, softness = (
                np.concatenate([old[:count], new]) for old, new in zip(problem[3:8], added, strict=True)
            )
            # Near the edge of its domain a variable is far stiffer than the others, and has a smaller unit.
            diagonal = P.diagonal() * problem.units**2
            units = problem.units / np.sqrt(
                np.maximum(diagonal / (diagonal[diagonal > 0].min(initial=np.inf) * 1e4), 1)
            )
            model = SmallProblem(P, q, x, A, b, low, high, softness, problem.cones, units, problem.q_sizes)
            start = guess._replace(
                y=np.append(y, weights), free=np.append(free, weights > 0), is_close=is_close
            )
            if (
                not np.isfinite(P.sum() + q.sum())
                or (found := solve_small(model, start)).quality == Quality.FAILED
            ):
                return None
            x, y, free, is_close, first = found.x, found.y[:count], found.free[:count], True, count
            iterations, multipliers, value = iterations + max(found.iterations, 1), np.zeros(self._size), 0.0
            for own in functions:
                first, weights = first + own.used.sum(), found.y[first : first + own.used.sum()]
                multipliers[own.own.rows], values = own.move(x, weights)
                value += own.own.prices[~own.used] @ values[~own.used]
            if (error := max(own.error for own in functions)) <= (
                EXACT if guess.enough == Quality.EXACT else ROUGH
            ):
                quality = found.quality if error <= EXACT else Quality.NEAR
                y, free = np.append(y, multipliers), np.append(free, np.zeros(self._size, bool))
                return Solution(x, x - problem.centre, y, free, quality, iterations, value)
            if iterations > MOST_ITERATIONS:
                break
        return None
