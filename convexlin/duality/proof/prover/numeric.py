"""A statement in floating point, with the sizes of its rows and columns near a point."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
import qdldl
from scipy import sparse

from convexlin.duality.proof.checker.cones import triangle
from convexlin.duality.proof.checker.exact import ONE, Linear
from convexlin.duality.proof.checker.statement import Block, Statement

DAMPING = 1e-5  # least squares leaves singular values far below this to the exact repair


class Numeric:
    """min c·x subject to Ax + b in the cones. Each product is an equality at the middle of its range."""

    def __init__(self, statement: Statement) -> None:
        ties = [Linear({p.column: ONE}) - p.row.scaled(p.middle) for p in statement.products]
        self.statement, self.width = statement, len(statement.names)
        self.blocks = statement.blocks + [Block("products", "zero", ties)] * bool(ties)
        ends = np.cumsum([0, *(len(block.rows) for block in self.blocks)]).tolist()
        self.places = [slice(*pair) for pair in pairwise(ends)]
        self.A, self.b = matrix_of([row for block in self.blocks for row in block.rows], self.width)
        self.paired_rows = [row for block in self.blocks for row in block.paired_rows]
        self.paired, self.paired_b = self.A, self.b
        if any(block.matrix for block in self.blocks):
            self.paired, self.paired_b = matrix_of(self.paired_rows, self.width)
        self.c = matrix_of([statement.cost], self.width)[0].toarray().ravel()
        self.is_inequality = self.of_cone("nonnegative")
        self.is_curved = ~(self.is_inequality | self.of_cone("zero"))

    def of_cone(self, cone: str) -> np.ndarray:
        counts = [len(block.rows) for block in self.blocks]
        return np.repeat([block.cone == cone for block in self.blocks], counts).astype(bool)

    def curved(self) -> list[tuple[Block, slice]]:
        return [
            (block, at) for block, at in zip(self.blocks, self.places, strict=True) if not block.is_linear
        ]

    def sizes(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A size for each row and column, such that scaling by them maps each cone onto itself.

        A row with a constant term is as large as its terms. A column is as large as the least change in it
        that matters to some row. The other rows, such as x ≥ 0, take their size from their columns.
        """
        entries = abs(sparse.vstack([self.A, self.c[None]])).tocoo()
        terms = entries @ np.abs(x) + np.append(np.abs(self.b), 0)
        is_anchored = np.append(self.b != 0, terms[-1] > 0)
        first, second, share = self._ties()
        rows, columns = np.where(is_anchored, terms, np.inf), np.full(self.width, np.inf)
        for sweep in range(8):
            tied = rows[first] ** share * rows[second] ** (1 - share)
            rows = np.where(np.isfinite(tied), tied, rows)
            np.minimum.at(columns, entries.col, rows[entries.row] / entries.data)
            columns = np.maximum(columns, np.abs(x))
            if sweep >= 5:
                columns = np.where(np.isfinite(columns), columns, np.maximum(np.abs(x), 1.0))
            least = np.full(len(rows), np.inf)
            np.minimum.at(least, entries.row, entries.data * columns[entries.col])
            rows = np.where(is_anchored, terms, np.maximum(terms, least))
        rows = np.where(np.isfinite(rows) & (rows > 0), rows, 1.0)
        return (rows[first] ** share * rows[second] ** (1 - share))[:-1], columns

    def _ties(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The size of each row must be a weighted geometric mean of those of two rows."""
        first, second = np.arange(len(self.b) + 1), np.arange(len(self.b) + 1)
        share = np.full(len(first), 0.5)
        for block, at in self.curved():
            if block.cone == "semidefinite":
                i, j = np.array(triangle(len(block.rows))).T
                first[at], second[at] = at.start + i * (i + 3) // 2, at.start + j * (j + 3) // 2
            elif block.cone == "second_order":
                first[at] = second[at] = at.start
            elif block.cone == "exponential":
                first[at.start] = second[at.start] = at.start + 1
            else:
                rest = slice(at.start + 2, at.stop)
                first[rest], second[rest], share[rest] = at.start, at.start + 1, float(block.exponent) or 0.5
        return first, second, share


def matrix_of(rows: Sequence[Linear], width: int) -> tuple[sparse.csr_array, np.ndarray]:
    ends = np.cumsum([0, *(len(row.coefficients) for row in rows)])
    columns = np.fromiter(chain.from_iterable(row.coefficients for row in rows), int)
    entries = floats([entry for row in rows for entry in row.coefficients.values()])
    return sparse.csr_array((entries, columns, ends), (len(rows), width)), floats([r.constant for r in rows])


def floats(values: Sequence) -> np.ndarray:
    return np.fromiter(map(float, values), float, len(values))


def nearest_solution(
    M: sparse.sparray, terms: sparse.sparray, target: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The least-squares solution of Mv = target nearest the start, by iterated Tikhonov regularisation.

    Each equation is weighed by its row of `terms`, which is M before any cancellation.
    """
    height, width = M.shape
    if not M.nnz:
        return start
    norms = np.sqrt(terms.multiply(terms).sum(axis=1))
    scale = 1 / np.where(norms > 0, norms, 1)
    scaled = sparse.diags_array(scale) @ M
    blocks = [[DAMPING * sparse.eye_array(width), scaled.T], [None, -DAMPING * sparse.eye_array(height)]]
    factor = qdldl.Solver(sparse.csc_matrix(sparse.block_array(blocks)), upper=True)
    for _ in range(6):
        start = start + factor.solve(np.concatenate([np.zeros(width), scale * (target - M @ start)]))[:width]
    return start
