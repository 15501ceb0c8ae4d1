"""The verifier's products with a data matrix, which it reads a block at a time when that is large."""

import numpy as np
import pytest
from scipy import sparse

from convexlin.duality.program.affine import Affine
from convexlin.duality.program.products import Data

LAYOUTS = {"rows": np.ascontiguousarray, "columns": np.asfortranarray, "sparse": sparse.csr_array}


@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(7, 4), (4001, 30), (70, 3000)])
def test_products_and_their_magnitudes_are_exact_on_integers(shape, layout, count):
    rng = np.random.default_rng(0)
    matrix = rng.integers(-9, 10, shape).astype(float)
    right, left = (rng.integers(-9, 10, (size, count)).astype(float) for size in shape[::-1])
    data = Data(LAYOUTS[layout](matrix))
    for magnitude, expected in (False, matrix), (True, np.abs(matrix)):
        np.testing.assert_array_equal(data.times(right, magnitude), expected @ right)
        np.testing.assert_array_equal(data.transposed_times(left, magnitude), expected.T @ left)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("shape", [(7, 4), (400, 60)])
def test_a_sparse_product_is_the_same_map_whether_spelled_out_or_not(shape, layout, count):
    rng = np.random.default_rng(0)
    matrix = rng.integers(-2, 3, shape).astype(float)
    z, y = (rng.integers(-9, 10, size * count).astype(float) for size in shape[::-1])
    rows = Affine.pick(np.arange(len(z))).scaled(2.0).premultiplied(Data(layout(matrix)), count).scaled(-3.0)
    expected = -6 * np.kron(matrix, np.eye(count))
    np.testing.assert_array_equal(rows.matrix(len(z)).toarray(), expected)
    for magnitude, A in (False, expected), (True, np.abs(expected)):
        np.testing.assert_array_equal(rows.apply(z, magnitude=magnitude), A @ z)
        np.testing.assert_array_equal(rows.adjoint(y, len(z), magnitude=magnitude), A.T @ y)
