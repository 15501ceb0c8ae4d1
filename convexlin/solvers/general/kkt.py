"""The KKT conditions of an LP or QP, as one sparse symmetric matrix with its factorisation."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import qdldl
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from convexlin.solvers.conic import Array, ConicAnswer, ConicProblem, compressed
from convexlin.solvers.general.bounds import Bounds

ROUNDING = 12 * float(np.finfo(float).eps)  # of an equation's terms; a little less than the checker forgives
REGULARISATION = 3e-8  # without pivoting, its square must stand above the rounding
PIVOTED_REGULARISATION = 1e-13
PIVOT_THRESHOLD = 0.1
REFINEMENTS = 4


def factored(upper: sparse.csc_matrix, previous: qdldl.Solver | None = None) -> qdldl.Solver:
    """A quasi-definite matrix, given by its upper triangle. The `previous` one lends its ordering."""
    try:
        if previous is None:
            return qdldl.Solver(upper, upper=True)
        previous.update(upper, upper=True)
    except (RuntimeError, ValueError) as error:
        raise linalg.LinAlgError(str(error)) from error
    return previous


class _Pivoted:
    """LU with threshold pivoting, in a given order: SuperLU's own takes quadratic time on a dense row."""

    def __init__(self, upper: sparse.csc_matrix, order: Array) -> None:
        matrix, self.order = (upper + sparse.triu(upper, 1).T).tocsr()[order].tocsc()[:, order], order
        try:
            self.factors = splu(matrix, "NATURAL", PIVOT_THRESHOLD, options={"SymmetricMode": True})
        except RuntimeError as error:
            raise linalg.LinAlgError(str(error)) from error

    def solve(self, target: Array) -> Array:
        solution = np.empty_like(target)
        solution[self.order] = self.factors.solve(target[self.order])
        return solution


class KKT:
    """Kv + (0, s) = (−q, b), where v = (x, y) and K = [P Aᵀ; A 0]. From `first` on, s and v are not negative.

    It is equilibrated by powers of two, which round nothing.
    """

    def __init__(self, problem: ConicProblem) -> None:
        P, A, n, bounds = problem.P, problem.A, len(problem.q), Bounds(problem)
        self.width, self.first, size = n, n + problem.zero, n + len(problem.b)
        of_P, of_A = np.arange(n).repeat(np.diff(P.indptr)), np.arange(n, size).repeat(np.diff(A.indptr))
        squares, scale = A.data**2, np.ones(size)
        is_bound = np.diff(A.indptr)[of_A - n] == 1
        for _ in range(3):  # Ruiz's method; a bound says nothing of its column's size
            scaled = squares * (scale[of_A] * scale[A.indices]) ** 2
            norms = np.bincount(of_A, scaled, size) + np.bincount(A.indices, scaled * ~is_bound, size)
            scale /= np.where(norms > 0, norms, 1) ** 0.25
        self.scale = scale = np.exp2(np.round(np.log2(scale)))
        above = P.indices < of_P
        self._curvature = np.append(P.diagonal(), np.zeros(size - n)) * scale**2
        rows = np.concatenate([P.indices[above], A.indices, np.arange(size)])
        columns = np.concatenate([of_P[above], of_A, np.arange(size)])
        values = np.concatenate([P.data[above], A.data, np.ones(size)]) * scale[rows] * scale[columns]
        values[-size:] = self._curvature
        self._upper = compressed(sparse.csc_matrix, rows, columns, values, (size, size))
        places = np.append(rows, columns[:-size]), np.append(columns, rows[:-size])
        self.matrix = compressed(sparse.csr_array, *places, np.append(values, values[:-size]), (size, size))
        self.magnitude = copy(self.matrix)
        self.magnitude.data = np.abs(self.matrix.data)
        self.bounds, self.bounded = n + bounds.single, bounds.columns
        self._factors = bounds.factors
        self._set_sides(problem)
        self.balance = 1.0  # the typical size of x over that of y
        self.pivoting = False  # slower, and resolves an ill-conditioned face
        self.optimum: Array | None = None  # the last v that met every condition
        self._solver: Any = None
        self._plain: qdldl.Solver | None = None

    def _set_sides(self, problem: ConicProblem) -> None:
        self.target = np.concatenate([-problem.q, problem.b]) * self.scale
        self.limits = problem.b[self.bounds - self.width] / self._factors / self.scale[self.bounded]

    def with_sides(self, problem: ConicProblem) -> KKT:
        """For a problem with the same matrices. It takes over the factorisation's ordering."""
        kkt = copy(self)
        kkt._set_sides(problem)
        return kkt

    def vector(self, answer: ConicAnswer) -> Array:
        return np.concatenate([answer.x, answer.y]) / self.scale

    def answer(self, v: Array) -> ConicAnswer:
        x, y = np.split(v * self.scale, [self.width])
        return ConicAnswer("solved", x, y)

    def residual(self, v: Array) -> tuple[Array, Array]:
        """With the slacks left in it; and its rounding bound."""
        return self.target - self.matrix @ v, ROUNDING * (self.magnitude @ np.abs(v) + np.abs(self.target))

    def factor(self, ratios: Array) -> None:
        """K less the `ratios` s/y on the diagonal of the inequalities."""
        self._ratios = np.append(np.zeros(self.first), ratios)
        shift = np.where(np.arange(len(self.scale)) < self.width, 1 / self.balance, -self.balance)
        shift *= PIVOTED_REGULARISATION if self.pivoting else REGULARISATION
        self._upper.data[self._upper.indptr[1:] - 1] = self._curvature - self._ratios + shift
        if not self.pivoting or self._plain is None:
            self._solver = self._plain = factored(self._upper, self._plain)
        if self.pivoting:
            self._solver = _Pivoted(self._upper, self._order)

    @cached_property
    def _order(self) -> Array:
        assert self._plain is not None
        return np.asarray(self._plain.factors()[2])

    def release(self) -> None:
        """SciPy's SuperLU frees a factorisation only on the thread that made it."""
        self._solver, self.pivoting = None, False

    def solve(self, residual: Array, refinements: int = REFINEMENTS) -> Array:
        assert self._solver is not None
        best, step, error = 0 * residual, self._solver.solve(residual), np.inf
        for _ in range(refinements):
            left = residual - self.matrix @ step + self._ratios * step
            previous, error = error, np.abs(left).max()
            if not error < previous / 2:
                return best
            best, step = step, step + self._solver.solve(left)
        return step

    def costs_at_most(self, work: float) -> bool:
        """Whether a factorisation takes no more operations than that."""
        return len(self.scale) ** 3 / 3 <= work or self._work <= work

    @cached_property
    def _work(self) -> float:
        self.factor(np.ones(len(self.scale) - self.first))
        assert self._solver is not None
        counts = np.diff(self._solver.factors()[0].indptr).astype(float)
        return float(counts @ counts)
