"""More features than rows: coordinates in the span of the rows."""

from collections.abc import Callable

import numpy as np

from convexlin.solvers.data.design import Design
from convexlin.solvers.newton.iterative import MAX_DIRECT_SIZE
from convexlin.solvers.newton.objective import DesignObjective
from convexlin.solvers.penalties.elastic_net import ElasticNet
from convexlin.solvers.roots import MAX_GRAM_CONDITION, inverse_root

MAX_CONDITION = 1e4  # up to which coordinates from the Gram matrix are as good as those from QR
MAX_ENTRIES, MAX_PENALISED_ROWS = 50_000_000, 500


def suits_row_space(objective: DesignObjective, penalty: ElasticNet) -> bool:
    """Under a penalty, conjugate gradients are quicker unless the rows are dense and few."""
    X, (n, d) = objective.design.X, objective.design.X.shape
    is_small = d > max(1.5 * n, 50) and n * d <= MAX_ENTRIES and n * objective.outputs < MAX_DIRECT_SIZE
    is_quicker = not penalty.has_l2 or (isinstance(X, np.ndarray) and n <= MAX_PENALISED_ROWS)
    return penalty.is_smooth and is_small and is_quicker


def row_space(design: Design, penalised: bool) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Coordinates Z of the centred rows, one column a row, and the map from Z's coefficients to X's.

    An L2 penalty keeps w in the span of the rows, and the map keeps its norm. With no penalty any solution
    will do, so the columns are standardised first, and no unit hides another.
    """
    if penalised:
        rows = design.centred(slice(None))
        gram = rows @ rows.T
        # Centred rows are dependent. A constant feature mends that, and a free intercept leaves it unused.
        gram += design.intercept * gram.trace() / len(gram) ** 2
        inverse = inverse_root(gram, gram.diagonal().max() * MAX_GRAM_CONDITION / MAX_CONDITION)
        if inverse is not None:
            return gram @ inverse.T, lambda v: v @ inverse @ rows
    else:
        rows = design.take(slice(None))[:, : design.n_features]
    # Householder's QR is accurate in every unit when the largest come first.
    order = np.argsort(-design.scale, kind="stable")
    sorted_basis, coordinates = np.linalg.qr(rows[:, order].T)
    basis = np.empty_like(sorted_basis)
    basis[order] = sorted_basis
    if penalised:
        return coordinates.T, lambda v: v @ basis.T
    left, values, right = np.linalg.svd(coordinates)
    real = values > 64 * design.precision.max() * values[0]
    real[0] = True
    return right[real].T * values[real], lambda v: v @ left[:, real].T @ basis.T * design.factor
