"""Sparse linear algebra for degenerate active sets: scaling, blocks and null spaces."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg, splu

from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries

Matrix: TypeAlias = sparse.csr_array
Solver = Callable[[Array], Array]

DEPENDENT = 1e-11  # singular values of an equilibrated matrix of the user's own numbers that count as zero
NEGLIGIBLE = 1e-9  # entries of a null vector, or of a solution, beside the typical one
DENSE_SIDE, DENSE_SHARE = 100, 0.1  # a smaller or a fuller matrix is factored by LAPACK
BLAS_ADVANTAGE = 50
SUBSTITUTIONS = 30
EVEN_BITS = 8  # entries within this many powers of two cannot make each other negligible


def matrix_of(entries: Entries, shape: tuple[int, int]) -> Matrix:
    matrix = Matrix((entries.values, (entries.rows, entries.columns)), shape=shape)
    matrix.eliminate_zeros()
    return matrix


def row_of_entries(matrix: Matrix) -> Array:
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def with_values(matrix: Matrix, values: Array) -> Matrix:
    return Matrix((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def scaled(matrix: Matrix, rows: Array, columns: Array) -> Matrix:
    return with_values(matrix, matrix.data * rows.repeat(np.diff(matrix.indptr)) * columns[matrix.indices])


def submatrix(matrix: Matrix, rows: Array | None = None, columns: Array | None = None) -> Matrix:
    """Of the marked rows and columns."""
    matrix = matrix if rows is None or rows.all() else matrix[np.flatnonzero(rows)]
    return matrix if columns is None or columns.all() else matrix[:, np.flatnonzero(columns)]


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """One above the other. A narrower one gets columns of zeros."""
    width = max(part.shape[1] for part in parts)
    parts = [Matrix((p.data, p.indices, p.indptr), shape=(p.shape[0], width)) for p in parts]
    return sparse.vstack(parts, format="csr")


def equilibrated(matrix: Matrix) -> tuple[Matrix, Array, Array]:
    """diag(r)·M·diag(c) with rows and columns of about unit length, and r and c (Sinkhorn and Knopp).

    Many scalings do that, and some leave entries negligible. So it starts from one that no unit changes.
    """
    squares = with_values(matrix, matrix.data**2)
    transposed, rows, columns = squares.T, np.ones(matrix.shape[0]), _geometric_factors(matrix) ** 2
    for _ in range(8):
        rows = 1 / np.where((sums := squares @ columns) > 0, sums, 1.0)
        columns = 1 / np.where((sums := transposed @ rows) > 0, sums, 1.0)
    rows, columns = (np.exp2(np.round(np.log2(side) / 2)) for side in (rows, columns))
    return scaled(matrix, rows, columns), rows, columns


def _geometric_factors(matrix: Matrix) -> Array:
    """The columns' factors in Curtis and Reid's scaling, which minimises Σ log²|rᵢ·Mᵢⱼ·cⱼ|."""
    stored = matrix.data != 0
    logs, width = np.log2(np.abs(matrix.data[stored])), matrix.shape[1]
    if not len(logs) or np.ptp(logs) < EVEN_BITS:
        return np.ones(width)
    rows, columns = row_of_entries(matrix)[stored], matrix.indices[stored]
    lengths, counts = np.maximum(np.bincount(rows), 1), np.maximum(np.bincount(columns, minlength=width), 1)

    def column_sums(values: Array) -> Array:
        """After each row is centred, which eliminates its own factor."""
        return np.bincount(columns, values - (np.bincount(rows, values) / lengths)[rows], width)

    normal = LinearOperator((width, width), lambda factors: column_sums(factors[columns]), dtype=float)
    scaling = sparse.diags_array(1 / counts)
    return np.exp2(cg(normal, -column_sums(logs), rtol=1e-2, atol=0.1, maxiter=30, M=scaling)[0])


def blocks(matrix: Matrix) -> tuple[Array, Array]:
    """The number of each row's and each column's block, in the finest block-diagonal form."""
    height, width = matrix.shape
    starts = np.append(matrix.indptr, np.full(width, matrix.nnz))
    graph = Matrix((np.ones(matrix.nnz), matrix.indices + height, starts), shape=(height + width,) * 2)
    numbers = connected_components(graph, directed=False)[1]
    return numbers[:height], numbers[height:]


def groups(numbers: Array) -> Iterator[Array]:
    """The positions that hold each distinct number."""
    order = np.argsort(numbers, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else ()


def factored(matrix: Matrix) -> Solver:
    """LU with partial pivoting. Raises `LinAlgError` at a pivot of zero."""
    side = matrix.shape[0]
    if side <= DENSE_SIDE or matrix.nnz > DENSE_SHARE * side**2:
        lu, pivots, singular = linalg.lapack.dgetrf(matrix.toarray())
        if singular:
            raise linalg.LinAlgError("the matrix is singular")
        return lambda target: linalg.lapack.dgetrs(lu, pivots, target)[0]
    try:
        return splu(matrix.tocsc()).solve
    except RuntimeError as error:
        raise linalg.LinAlgError(str(error)) from error


def projector(matrix: Matrix, cut: float) -> Callable[[Array], Array]:
    """The map Mv ↦ (MᵀM + cut²I)⁻¹MᵀMv, which gives the part of v outside M's null space (Tikhonov)."""
    (height, width), rows = matrix.shape, row_of_entries(matrix) + matrix.shape[1]
    diagonal = np.arange(height + width)
    values = np.concatenate([matrix.data, matrix.data, np.where(diagonal < width, cut, -cut)])
    places = np.r_[rows, matrix.indices, diagonal], np.r_[matrix.indices, rows, diagonal]
    solve = factored(Matrix((values, places), shape=(height + width,) * 2))
    return lambda image: solve(np.concatenate([np.zeros((width, *image.shape[1:])), image]))[:width]


def null_vectors(matrix: Matrix, cut: float = DEPENDENT) -> Array:
    """Two random vectors of the null space, as columns. Only an entry that is zero throughout it is zero."""
    free, pattern = np.ones(matrix.shape[1], bool), with_values(matrix, np.ones(matrix.nnz))
    for _ in range(SUBSTITUTIONS):  # an equation in one unknown fixes it
        counts = pattern @ free
        if not (counts == 1).any():
            break
        free &= pattern.T @ (counts == 1) == 0
    result = np.zeros((len(free), 2))
    if free.any():
        core, _, units = equilibrated(submatrix(matrix, pattern @ free > 0, free))
        result[free] = _null_part(core, cut) * units[:, None]
    return result


def _null_part(matrix: Matrix, cut: float) -> Array:
    vectors = np.random.default_rng(0).standard_normal((matrix.shape[1], 2))
    if matrix.shape[0] == matrix.shape[1] and regular_solver(matrix, cut):
        return 0 * vectors
    outside = projector(matrix, cut)
    for _ in range(4):
        vectors -= outside(matrix @ vectors)
    return np.where((np.abs(vectors) > max(cut, NEGLIGIBLE)).any(axis=1, keepdims=True), vectors, 0.0)


def regular_solver(matrix: Matrix, cut: float = DEPENDENT) -> Solver | None:
    """The solver of an equilibrated square matrix, unless a random target shows it near to singular."""
    if not matrix.shape[0]:
        return lambda target: target
    try:
        solve = factored(matrix)
    except linalg.LinAlgError:
        return None
    target = np.random.default_rng(0).standard_normal((matrix.shape[0], 2))
    return solve if np.abs(solve(target)).max() * cut < 1e-2 else None


def are_parallel(vectors: Array) -> bool:
    """Whether two random vectors of a space show it to be a line."""
    first, second = vectors.T
    cross = first * second[lead := np.abs(first).argmax()], second * first[lead]
    return bool((np.abs(cross[0] - cross[1]) <= 1e-6 * np.abs(cross[0])).all())


def moves(matrix: Matrix, vector: Array) -> Array:
    """The rows that are not zero on a null vector."""
    return np.abs(matrix @ vector) > NEGLIGIBLE * (abs(matrix) @ np.abs(vector))


def dense_product(left: Matrix, right: Matrix) -> Array | None:
    """None if it is small or sparse. The outer products that are nearly full are left to BLAS."""
    terms = np.bincount(left.indices, minlength=left.shape[1]) * np.diff(right.indptr).astype(float)
    if terms.sum() <= max(1e5, size := left.shape[0] * right.shape[1]):
        return None
    full = terms > size / BLAS_ADVANTAGE
    result = submatrix(left, columns=full).toarray() @ submatrix(right, full).toarray()
    if terms[~full].any():
        result += (submatrix(left, columns=~full) @ submatrix(right, ~full)).toarray()
    return result


def product(left: Matrix, right: Matrix) -> Matrix:
    if (dense := dense_product(left, right)) is None:
        return left @ right
    kept = dense != 0
    columns = np.broadcast_to(np.arange(dense.shape[1], dtype=np.int32), dense.shape)[kept]
    return Matrix((dense[kept], columns, np.append(0, np.cumsum(kept.sum(axis=1)))), shape=dense.shape)


def typical(sizes: Array) -> float:
    """A small one of the positive sizes, so that a few huge ones do not make the rest negligible."""
    sizes = sizes[sizes > NEGLIGIBLE**2 * sizes.max(initial=0.0)]
    return float(max(np.quantile(sizes, 0.1), 1e-6 * np.median(sizes))) if len(sizes) else 1.0
