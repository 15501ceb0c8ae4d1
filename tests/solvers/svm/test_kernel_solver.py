import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.svm import SVC

from convexlin.inputs.kernels import Kernel
from convexlin.solvers.svm.gram import gram_of
from convexlin.solvers.svm.kernel import solve_kernel_svm
from tests.estimators.svm.data import awkward, check_kernel, overlapping

RBF = Kernel("rbf", gamma=0.2)


@pytest.mark.parametrize(("shape", "count"), [("small", 200), ("medium", 40)])
def test_awkward_data_is_certified(shape, count):
    for seed in range(count):
        X, y, costs, notes = awkward(seed, shape, rescale=False)
        costs = np.minimum(costs, 1e3)
        try:
            check_kernel(solve_kernel_svm(X, y, costs, RBF), rbf_kernel(X, gamma=0.2), y, costs)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {notes}") from error


@pytest.mark.parametrize(("n", "d", "C"), [(2000, 10, 1.0), (1700, 2, 1e4), (300, 10, np.inf), (300, 2, 1e5)])
def test_each_regime_is_certified(n, d, C):
    X, y = overlapping(n, d)
    costs = np.full(n, C)
    solution = solve_kernel_svm(X, y, costs, RBF)
    check_kernel(solution, rbf_kernel(X, gamma=0.2), y, costs)
    assert solution.history[:, 0].min() >= solution.dual * (1 - 1e-9)


def test_agrees_with_libsvm_from_a_precomputed_matrix():
    X, y = overlapping(300, 4)
    K = polynomial_kernel(X)
    solution, peer = solve_kernel_svm(K, y, np.ones(300)), SVC(kernel="precomputed", tol=1e-7).fit(K, y)
    np.testing.assert_allclose(K @ (y * solution.alpha) + solution.b, peer.decision_function(K), atol=1e-3)


def test_a_small_cache_bounds_memory_and_changes_nothing():
    X, y = overlapping(3000, 10)
    costs = np.ones(3000)
    roomy = solve_kernel_svm(X, y, costs, RBF)
    tracemalloc.start()
    tight = solve_kernel_svm(X, y, costs, RBF, cache_size=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20  # the Gram matrix has 69 MB
    assert tight.converged
    np.testing.assert_allclose(tight.alpha, roomy.alpha, atol=1e-5)


@pytest.mark.parametrize("C", [0.3, 3.0])
def test_a_warm_start_reaches_the_same_point(C):
    X, y = overlapping(400, 10)
    start = solve_kernel_svm(X, y, np.ones(400), RBF)
    cold, warm = (solve_kernel_svm(X, y, np.full(400, C), RBF, start=s) for s in (None, start))
    np.testing.assert_allclose(warm.alpha, cold.alpha, atol=1e-6)


def test_equal_rows_with_opposite_labels_have_no_hard_margin():
    X, y = overlapping(100, 10)
    X[1], y[1] = X[0], -y[0]
    solution = solve_kernel_svm(X, y, np.full(100, np.inf), RBF)
    np.testing.assert_allclose(solution.ray, np.arange(100) < 2, atol=1e-8)


@pytest.mark.parametrize("degree", range(10))
def test_polynomial_values(degree):
    X, rows = overlapping(50, 3)[0], np.arange(50)
    gram = gram_of(Kernel("poly", 0.3, degree, 2.0), X, X)
    np.testing.assert_allclose(gram.block(rows, rows), (0.3 * X @ X.T + 2) ** degree, atol=1e-13, rtol=1e-12)


def test_a_polynomial_that_overflows_is_refused():
    X, y = overlapping(20, 3)
    with pytest.raises(ValueError, match="overflows"):
        solve_kernel_svm(1e60 * X, y, np.ones(20), Kernel("poly"))


@pytest.mark.parametrize("as_given", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1, 1e8), (1e8, 0), (1e-8, 0)])
def test_gaussian_values_keep_their_digits(unit, offset, as_given):
    X = overlapping(900, 3)[0] * unit + offset
    X[1] = X[0] + 0.5
    rows, weights = np.arange(900), np.linspace(-1, 1, 900)
    expected = np.exp(-0.2 * cdist(X, X, "sqeuclidean"))
    gram = gram_of(RBF, as_given(X), as_given(X))
    np.testing.assert_allclose(gram.block(rows, rows), expected, rtol=0, atol=1e-14)
    np.testing.assert_allclose(gram.times(rows, rows, weights), expected @ weights, rtol=0, atol=1e-11)
