"""The linear algebra of a Newton step: find δ and y with Qδ + Mᵀy = −r and y = d ∘ (Mδ + e).

An infinite dᵢ makes row i an equation, Mᵢδ + eᵢ = 0, with yᵢ as its multiplier.
"""

from __future__ import annotations

import numpy as np
import qdldl
from scipy import linalg, sparse

from convexlin.duality.model.affine import Array, Entries

REGULARISATION = 1e-8
REFINEMENTS = 12
RANK_CUT = 4 * np.finfo(float).eps
DENSE_WORK = 4e9  # the most rows × columns² for which an orthogonal factorisation is worth trying


class System:
    """Equilibrates the equations. `firm` is, for each row, a stiffness that would be large for it."""

    def __init__(self, M: Entries, Q: Entries, stiffness: Array, firm: Array, width: int) -> None:
        height = len(stiffness)
        row_scale = np.sqrt(np.minimum(stiffness, firm))
        squares, diagonal = M.values**2, np.bincount(Q.rows, Q.values * (Q.rows == Q.columns), width)
        stiff = stiffness > firm
        for last in (False, True):
            norms = np.sqrt(np.bincount(M.columns, squares * row_scale[M.rows] ** 2, width) + diagonal)
            column_scale = np.divide(1, norms, out=np.zeros(width), where=norms > 0)
            if not last:
                norms = np.sqrt(np.bincount(M.rows, squares * column_scale[M.columns] ** 2, height))
                lifted = np.minimum(
                    np.divide(1, norms, out=np.zeros(height), where=norms > 0), np.sqrt(stiffness)
                )
                row_scale = np.where(stiff, lifted, row_scale)
        self.row_scale, self.column_scale, self.width = row_scale, column_scale, width
        self.compliance = np.where(row_scale > 0, row_scale**2 / stiffness, 1.0)
        self.M = M._replace(values=M.values * row_scale[M.rows] * column_scale[M.columns])
        self.Q = Q._replace(values=Q.values * column_scale[Q.rows] * column_scale[Q.columns])
        if not (np.isfinite(self.M.values).all() and np.isfinite(self.Q.values).all()):
            raise linalg.LinAlgError("the Newton system is not finite")

    def solve(self, slope: Array, offset: Array) -> tuple[Array, Array]:
        step, change = self._solve(slope * self.column_scale, offset * self.row_scale)
        return step * self.column_scale, change * self.row_scale

    def _solve(self, slope: Array, offset: Array) -> tuple[Array, Array]:
        raise NotImplementedError


class SparseSystem(System):
    """A regularised LDLᵀ with refinement: quick, and accurate unless the problem is ill-conditioned."""

    def __init__(self, M: Entries, Q: Entries, stiffness: Array, firm: Array, width: int) -> None:
        super().__init__(M, Q, stiffness, firm, width)
        M, Q, size = self.M, self.Q, width + len(stiffness)
        upper, everything = Q.rows <= Q.columns, np.arange(size)
        shift = np.concatenate(
            [np.full(width, REGULARISATION), -np.maximum(REGULARISATION - self.compliance, 0)]
        )
        diagonal = shift - np.concatenate([np.zeros(width), self.compliance])
        values = np.concatenate([M.values, Q.values[upper], diagonal])
        rows = np.concatenate([M.columns, Q.rows[upper], everything])
        columns = np.concatenate([M.rows + width, Q.columns[upper], everything])
        self.upper = sparse.csc_matrix((values, (rows, columns)), shape=(size, size))
        self.lower, self.doubled = self.upper.T, self.upper.diagonal() + shift
        try:
            self.factor = qdldl.Solver(self.upper, upper=True)
        except (RuntimeError, ValueError) as error:
            raise linalg.LinAlgError(str(error)) from error

    def _solve(self, slope: Array, offset: Array) -> tuple[Array, Array]:
        target = -np.concatenate([slope, offset])
        solution, residual, error = np.zeros_like(target), target, np.inf
        for _ in range(REFINEMENTS):
            trial = solution + self.factor.solve(residual)
            residual = target - (self.upper @ trial + self.lower @ trial - self.doubled * trial)
            previous, error = error, np.abs(residual).max()
            if not error < 0.7 * previous:
                break
            solution = trial
            if error <= 1e-15 * np.abs(target).max():
                break
        return solution[: self.width], solution[self.width :]


class DenseSystem(System):
    """The null-space method by singular values, which does not square the condition number."""

    def __init__(self, M: Entries, Q: Entries, stiffness: Array, firm: Array, width: int) -> None:
        if (len(stiffness) + width) * width**2 > DENSE_WORK:
            raise linalg.LinAlgError("too large for a dense factorisation")
        super().__init__(M, Q, stiffness, firm, width)
        matrix = sparse.coo_array((self.M.values, self.M[:2]), shape=(len(stiffness), width)).toarray()
        self.hard = self.compliance < 1e-14
        self.root = 1 / np.sqrt(self.compliance[~self.hard])
        self.soft = matrix[~self.hard] * self.root[:, None]
        if len(Q.values):
            values, vectors = linalg.eigh(
                sparse.coo_array((self.Q.values, Q[:2]), shape=(width, width)).toarray()
            )
            self.soft = np.vstack([self.soft, (vectors * np.sqrt(values.clip(min=0))).T])
        self.left, self.values, self.right = _truncated_svd(matrix[self.hard])
        self.null = linalg.qr(self.right.T)[0][:, len(self.values) :]
        self.soft_left, self.soft_values, self.soft_right = _truncated_svd(self.soft @ self.null)

    def _solve(self, slope: Array, offset: Array) -> tuple[Array, Array]:
        step = -self.right.T @ (self.left.T @ offset[self.hard] / self.values)
        strain = self.soft @ step
        strain[: len(self.root)] += self.root * offset[~self.hard]
        move = -self.soft_left.T @ strain - self.soft_right @ (self.null.T @ slope) / self.soft_values
        step += self.null @ (self.soft_right.T @ (move / self.soft_values))
        strain += self.soft_left @ move
        change = np.empty(len(offset))
        change[~self.hard] = self.root * strain[: len(self.root)]
        change[self.hard] = -self.left @ (self.right @ (slope + self.soft.T @ strain) / self.values)
        return step, change


def _truncated_svd(matrix: Array) -> tuple[Array, Array, Array]:
    left, values, right = linalg.svd(matrix, full_matrices=False, check_finite=False)
    kept = values > RANK_CUT * np.sqrt(max(matrix.shape)) * max(values.max(initial=0.0), 1.0)
    return left[:, kept], values[kept], right[kept]
