"""When is it safe to let equations hold only up to their rounding?

Beside a curved constraint, an error of 1e-16 in an equation can be worth 1e-8, or everything: x² ≤ y and
y + u = u = 1 admit x = 1e-8 up to rounding. It is safe if the unknowns have room to remove the error.
"""

from __future__ import annotations

from collections.abc import Callable
from math import isqrt

import numpy as np
import qdldl
from scipy import sparse

from convexlin.duality.certify.tolerances import CLEAR, DEPENDENT, EPSILON, LOST, WIDEST_RANGE, rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries, join
from convexlin.duality.program.products import Product
from convexlin.duality.program.program import ConeConstraint, Program, Term

Magnitudes = Callable[[Array], Array]
DENSE_WORK = 3e7  # rows × columns × the smaller of the two, up to which a dense Gram matrix is quicker
LONG_SIDE = 100  # of a data matrix, from which a few of its rows are tried before all


def can_be_met(equations: Entries, residuals: Array, errors: Array, room: Array, lost: Array) -> bool:
    """Whether moves within `room` can cancel `residuals`, known up to `errors`, in each independent equation.

    In those units, that takes as many singular values above 1 as the equations have rank. An equation that
    repeats others is forgiven its error, unless its constant is `lost` in it.
    """
    # Twice, because a slope and its weight draw on the same margin of their cone.
    errors = 2 * errors * (1 + np.linalg.norm(residuals[errors > 0] / errors[errors > 0]))
    kept = (errors[equations.rows] > 0) & (room[equations.columns] > 0)
    rows, columns, values = (part[kept] for part in equations)
    moves = values / errors[rows]
    moves *= np.minimum(room, WIDEST_RANGE / _largest(moves, columns, len(room)))[columns]
    open_rows = errors > 0  # an equation with an unknown of its own is met by that one
    open_rows[rows[(np.bincount(columns)[columns] == 1) & (np.abs(moves) >= 1)]] = False
    rows, columns, values, moves = (part[open_rows[rows]] for part in (rows, columns, values, moves))
    if not np.isfinite(moves).all():
        return False
    if (rank := _rank(rows, columns, moves)) == open_rows.sum():
        return True
    rows, columns, values = (part[~lost[rows]] for part in (rows, columns, values))
    for index in (rows, columns) * 4:  # Ruiz's equilibration
        values = values / np.sqrt(_largest(values, index, index.max(initial=0) + 1))[index]
    return bool(rank >= _rank(rows, columns, DEPENDENT * values) + (lost & open_rows).sum())


def _large_products(program: Program) -> list[tuple[Term | ConeConstraint, Product]]:
    return [
        (b, p) for b in program.blocks for p in b.arguments.products if max(p.data.matrix.shape) >= LONG_SIDE
    ]


def slack_entries(program: Program, marked: Array) -> Entries:
    """Beside a large data matrix: the entries of marked constraint rows that are alone in their columns.

    Each row has one at most.
    """
    blocks = {block for block, _ in _large_products(program) if isinstance(block, ConeConstraint)}
    rows, columns, values = join(
        [e._replace(rows=e.rows + r.rows.start) for r in blocks for e in r.arguments.parts]
    )
    if not len(rows):
        return Entries(rows, columns, values)
    uses = (
        sum(b.arguments.column_counts(marked[b.rows], program.width) for b in program.blocks)
        + program.is_output
    )
    for product in (p for b in program.blocks for p in b.arguments.products):
        uses[product.columns] = np.inf
    own, chosen = (
        np.flatnonzero(marked[rows] & (uses[columns] == 1) & (values != 0)),
        np.full(program.height, -1),
    )
    chosen[rows[own]] = own
    own = chosen[chosen >= 0]
    return Entries(rows[own], columns[own], values[own])


def fewer_multipliers(
    program: Program, free: Array, room: Array, residuals: Array, errors: Array
) -> tuple[Array, Array] | None:
    """A few of the `free` rows of each large data matrix, and the errors that they must then cancel.

    A row that is the only free one in a column, as a slack variable's margin is, is spent on that column.
    What its move does to the other columns joins their errors.
    """
    if not (large := _large_products(program)):
        return None
    (rows, columns, values), free = slack_entries(program, free), free.copy()
    needed = 2 * (np.abs(residuals) + errors)[columns] / np.abs(values)
    if (own := needed <= room[rows]).any():
        errors = errors + program.adjoint(np.bincount(rows[own], needed[own], program.height), magnitude=True)
        free[rows[own]], errors[columns[own]] = False, 0.0
    for block, product in large:
        # Products that are added share their rows, as X @ W does with a broadcast row of intercepts.
        rows = block.rows.start + product.rows
        count = 4 * sum(own.columns.size for own in block.arguments.products)
        if len(rows := rows[free[rows]]) > count:
            free[rows[np.argpartition(-room[rows], count)[count:]]] = False
    return free, errors


def with_lost_terms(
    sizes: Array, shares: Array, magnitudes: Array, doubts: Array, apply: Magnitudes, adjoint: Magnitudes
) -> Array:
    """The equations in whose `doubts` an unknown is lost that matters in another, or by its own `shares`.

    An equation that is not tight has no `magnitudes`. `apply` and `adjoint` multiply by |A| and |A|ᵀ.
    """
    tiny = (sizes > 0) & (sizes <= CLEAR**2 * EPSILON * sizes.max(initial=0.0))
    if tiny.any() and magnitudes.any():
        tiny &= shares + sizes * adjoint(np.where(magnitudes > 0, 1 / magnitudes, 0.0)) >= LOST
    if not (tiny.any() and magnitudes.any()):
        return np.zeros(len(doubts), bool)
    terms = apply(sizes * tiny)
    return (magnitudes > 0) & (terms > 0) & (terms <= CLEAR * doubts)


def _largest(values: Array, index: Array, size: int) -> Array:
    result = np.zeros(size)
    np.maximum.at(result, index, np.abs(values))
    return result


def _rank(rows: Array, columns: Array, values: Array) -> float:
    """How many singular values of M exceed 1: the positive inertia of [−I M; Mᵀ −I]."""
    if not len(values):
        return 0
    rows, columns = (np.cumsum(np.bincount(index) > 0)[index] - 1 for index in (rows, columns))
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    if height * width * min(height, width) <= DENSE_WORK or 10 * len(values) > height * width:
        matrix = np.bincount(rows * width + columns, values, height * width).reshape(height, width)
        return int((np.linalg.eigvalsh(matrix @ matrix.T if height < width else matrix.T @ matrix) > 1).sum())
    upper = sparse.csc_matrix((values, (rows, height + columns)), shape=(height + width,) * 2)
    # Just off −1, so that equilibrated data give no pivot of exactly zero.
    shifted = upper - (1 + 1 / DEPENDENT) * sparse.eye(height + width, format="csc")
    try:
        return int((qdldl.Solver(shifted, upper=True).factors()[1] > 0).sum())
    except RuntimeError:  # a pivot of zero all the same; NaN passes no test
        return np.nan


def unseen_directions(program: Program, block: ConeConstraint, cost: Array) -> Array:
    """For a semidefinite variable W, a basis of the v such that no other row, nor `cost`, depends on Wv.

    Collinear features give Fisher's problem such directions. Like repeated equations, they count as exact.
    """
    side, others = isqrt(block.arguments.size), np.ones(program.height)
    if (columns := block.matrix_variable) is None:
        return np.zeros((side, 0))
    others[block.rows] = 0
    diagonal = (np.abs(cost) + program.adjoint(others, magnitude=True))[columns.diagonal()]
    units, sizes = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0)), np.zeros(program.width)
    sizes[columns] = np.outer(units, units)
    # What a few random mixtures of the rows do not see, no row sees.
    norms = program.apply(sizes, magnitude=True)
    weights = np.random.default_rng(0).uniform(1, 2, (3, program.height)) * others / np.where(norms, norms, 1)
    mixtures = [cost, *(program.adjoint(mixture) for mixture in weights)]
    stack = [(mixture * sizes)[columns] * (1 + np.eye(side)) for mixture in mixtures]
    _, spectrum, right = np.linalg.svd(np.vstack([M / (np.linalg.norm(M) or 1) for M in stack]), False)
    return units[:, None] * right[spectrum <= rounding(side**2)].T
