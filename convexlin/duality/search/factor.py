"""The linear algebra of a Newton step: find δ and y with Qδ + Mᵀy = −r and y = d ∘ (Mδ + e).

An infinite dᵢ makes row i an equation, Mᵢδ + eᵢ = 0, with yᵢ as its multiplier.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg, sparse

from convexlin.duality.certify.tolerances import EPSILON
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries
from convexlin.solvers.conic import compressed
from convexlin.solvers.general.kkt import factored

REGULARISATION = 1e-8
REFINEMENTS = 12
BLAS_ADVANTAGE = 40  # operations that LAPACK does in the time that the sparse factorisation does one
SPARSE_OVERHEAD = 1e6
RANK_CUT = 4 * EPSILON
DENSE_WORK = 4e9  # the most rows × columns² for which an orthogonal factorisation is worth trying


class System:
    """Equilibrates the equations. `firm` is, for each row, a Hessian entry that would be large for it."""

    def __init__(self, M: Entries, Q: Entries, hessian: Array, firm: Array, width: int) -> None:
        height = len(hessian)
        row_scale = np.sqrt(np.minimum(hessian, firm))
        squares, diagonal = M.values**2, np.bincount(Q.rows, Q.values * (Q.rows == Q.columns), width)
        pinned = hessian > firm
        for last in (False, True):
            norms = np.sqrt(np.bincount(M.columns, squares * row_scale[M.rows] ** 2, width) + diagonal)
            column_scale = np.divide(1, norms, out=np.zeros(width), where=norms > 0)
            if not last:
                norms = np.sqrt(np.bincount(M.rows, squares * column_scale[M.columns] ** 2, height))
                lifted = np.minimum(
                    np.divide(1, norms, out=np.zeros(height), where=norms > 0), np.sqrt(hessian)
                )
                row_scale = np.where(pinned, lifted, row_scale)
        self.row_scale, self.column_scale, self.width = row_scale, column_scale, width
        self.compliance = np.where(row_scale > 0, row_scale**2 / hessian, 1.0)
        self.M = M._replace(values=M.values * row_scale[M.rows] * column_scale[M.columns])
        self.Q = Q._replace(values=Q.values * column_scale[Q.rows] * column_scale[Q.columns])
        if not (np.isfinite(self.M.values).all() and np.isfinite(self.Q.values).all()):
            raise linalg.LinAlgError("the Newton system is not finite")

    def solve(self, slope: Array, offset: Array) -> tuple[Array, Array]:
        step, change = self._solve(slope * self.column_scale, offset * self.row_scale)
        return step * self.column_scale, change * self.row_scale

    def _solve(self, slope: Array, offset: Array) -> tuple[Array, Array]:
        raise NotImplementedError


class QuickSystem(System):
    """A regularised factorisation with refinement: accurate unless the problem is ill-conditioned."""

    def __init__(self, M: Entries, Q: Entries, hessian: Array, firm: Array, width: int) -> None:
        if not width:
            raise linalg.LinAlgError("there is nothing to move")
        super().__init__(M, Q, hessian, firm, width)
        height, softened = len(hessian), np.maximum(self.compliance, REGULARISATION)
        in_row, in_column = np.bincount(M.rows, minlength=height), np.bincount(M.columns, minlength=width)
        hard = (self.compliance < 1e-4) & (in_row > 1)
        sparse_work = min(in_row @ in_row, in_column @ in_column) + len(Q.values) ** 1.5 / 3
        dense_work = float(width + hard.sum()) ** 3 + height * width * (width + 100.0)
        self.factor: _SparseFactor | _DenseFactor
        if dense_work < BLAS_ADVANTAGE * sparse_work + SPARSE_OVERHEAD:
            self.factor = _DenseFactor(self.M, self.Q, softened, hard, width)
        else:
            self.factor = _SparseFactor(self.M, self.Q, softened, width)

    def _solve(self, slope: Array, offset: Array) -> tuple[Array, Array]:
        target, width, factor = -np.concatenate([slope, offset]), self.width, self.factor
        solution, residual, error = np.zeros_like(target), target, np.inf
        for _ in range(REFINEMENTS):
            trial = solution + factor.solve(residual)
            residual = target - factor.apply(trial)
            residual[width:] += self.compliance * trial[width:]
            previous, error = error, np.abs(residual).max()
            if not error < 0.7 * previous:
                break
            solution = trial
            if error <= 1e-15 * np.abs(target).max():
                break
        return solution[:width], solution[width:]


class _SparseFactor:
    """LDLᵀ of the whole quasi-definite matrix. `apply` is [Q Mᵀ; M 0]."""

    def __init__(self, M: Entries, Q: Entries, compliance: Array, width: int) -> None:
        size, upper = width + len(compliance), Q.rows <= Q.columns
        diagonal = np.concatenate([np.full(width, REGULARISATION), -compliance])
        values = np.concatenate([M.values, Q.values[upper], diagonal])
        rows = np.concatenate([M.columns, Q.rows[upper], np.arange(size)])
        columns = np.concatenate([M.rows + width, Q.columns[upper], np.arange(size)])
        self.upper = compressed(sparse.csc_matrix, rows, columns, values, (size, size))
        self.lower, self.surplus = self.upper.T, self.upper.diagonal() + diagonal
        self.solve = factored(self.upper).solve

    def apply(self, vector: Array) -> Array:
        return self.upper @ vector + self.lower @ vector - self.surplus * vector


class _DenseFactor:
    """The same by LU, once all but the `hard` rows are eliminated."""

    def __init__(self, M: Entries, Q: Entries, compliance: Array, hard: Array, width: int) -> None:
        self.M, self.Q, self.hard = _dense(M, len(compliance), width), _dense(Q, width, width), hard
        self.hessian = np.where(hard, 0.0, 1 / compliance)
        soft, equations = self.M[~hard] * np.sqrt(self.hessian[~hard, None]), self.M[hard]
        reduced = self.Q + soft.T @ soft + REGULARISATION * np.eye(width)
        matrix = np.diag(np.append(np.zeros(width), -compliance[hard]))
        matrix[:width, :width], matrix[width:, :width], matrix[:width, width:] = (
            reduced,
            equations,
            equations.T,
        )
        self.lu, self.pivots, singular = linalg.lapack.dgetrf(matrix.T, overwrite_a=True)
        if singular:
            raise linalg.LinAlgError("the Newton system is singular")

    def solve(self, target: Array) -> Array:
        width = len(self.Q)
        top, bottom = target[:width], target[width:]
        reduced = np.concatenate([top + (self.hessian * bottom) @ self.M, bottom[self.hard]])
        solution = linalg.lapack.dgetrs(self.lu, self.pivots, reduced)[0]
        change = self.hessian * (self.M @ solution[:width] - bottom)
        change[self.hard] = solution[width:]
        return np.concatenate([solution[:width], change])

    def apply(self, vector: Array) -> Array:
        step, change = vector[: len(self.Q)], vector[len(self.Q) :]
        return np.concatenate([self.Q @ step + change @ self.M, self.M @ step])


def _dense(entries: Entries, height: int, width: int) -> Array:
    flat = np.bincount(entries.rows * width + entries.columns, entries.values, height * width)
    return flat.astype(float, copy=False).reshape(height, width)


class OrthogonalSystem(System):
    """The null-space method by singular values, which does not square the condition number."""

    def __init__(self, M: Entries, Q: Entries, hessian: Array, firm: Array, width: int) -> None:
        if (len(hessian) + width) * width**2 > DENSE_WORK:
            raise linalg.LinAlgError("too large for a dense factorisation")
        super().__init__(M, Q, hessian, firm, width)
        matrix = _dense(self.M, len(hessian), width)
        self.hard = self.compliance < 1e-14
        self.root = 1 / np.sqrt(self.compliance[~self.hard])
        self.soft = matrix[~self.hard] * self.root[:, None]
        if len(Q.values):
            values, vectors = linalg.eigh(_dense(self.Q, width, width))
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
