import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

from convexlin.solvers.svm.linear import solve_linear_svm
from tests.estimators.svm.data import awkward, check_linear, overlapping, sample


@pytest.mark.parametrize(
    ("shape", "count"), [("small", 400), ("medium", 150), ("tall", 80), ("squarish", 100), ("wide", 100)]
)
def test_awkward_data_is_certified(shape, count):
    for seed in range(count):
        X, y, costs, notes = awkward(seed, shape)
        intercept = seed % 7 != 0
        solution = solve_linear_svm(
            sparse.csr_array(X) if seed % 5 == 0 else X, y, costs, intercept=intercept
        )
        try:
            check_linear(solution, X, y, costs, intercept)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {notes}") from error


def test_data_on_which_predictor_corrector_steps_cycle():
    X, y, _, random = sample(203)
    repeats = np.append(np.ones(4, dtype=int), random.integers(4, size=len(y) - 4)) * np.isin(y, (1, 2))
    X, y = X.repeat(repeats, axis=0), 2.0 * y.repeat(repeats) - 3
    solution = solve_linear_svm(X, y, np.full(len(y), 100.0))
    assert solution.converged
    assert len(solution.history) < 30


@pytest.mark.parametrize(("seed", "shape"), [(58672, "small"), (25867, "medium"), (12259, "wide")])
def test_costs_that_dwarf_the_penalty(seed, shape):
    X, y, costs, _ = awkward(seed, shape)
    assert costs.max() * np.abs(X).max() ** 2 > 1e16
    check_linear(solve_linear_svm(X, y, costs), X, y, costs)


def test_the_check_rejects_a_wrong_point():
    X, y = overlapping(50, 3)
    costs = np.ones(50)
    solution = solve_linear_svm(X, y, costs)
    solution.w[0] += 1e-4
    with pytest.raises(AssertionError):
        check_linear(solution, X, y, costs)


@pytest.mark.parametrize(("n", "d"), [(200, 5), (1500, 4), (150, 100), (40, 300)])
def test_agrees_with_libsvm(n, d):
    X, y = overlapping(n, d)
    solution, peer = solve_linear_svm(X, y, np.ones(n)), SVC(kernel="linear", tol=1e-7).fit(X, y)
    np.testing.assert_allclose(solution.w, peer.coef_[0], atol=1e-3)
    assert solution.b == pytest.approx(peer.intercept_[0], abs=1e-3)
    np.testing.assert_array_equal(np.flatnonzero(solution.alpha), np.sort(peer.support_))


@pytest.mark.parametrize(("n", "C"), [(200, 1.0), (200, np.inf), (5000, 1.0), (5000, np.inf)])
def test_history_brackets_the_optimum(n, C):
    X, y = overlapping(n, 4, noise=0.7 if np.isfinite(C) else 0)
    solution = solve_linear_svm(X, y, np.full(n, C))
    primal, dual = solution.history.T
    assert len(primal) > 3
    assert primal.min() >= solution.dual * (1 - 1e-9)
    assert dual.max() <= solution.primal * (1 + 1e-9)


@pytest.mark.parametrize("C", [0.1, 10.0, np.inf])
def test_large_sparse_data(C):
    random = np.random.default_rng(0)
    X = sparse.random_array((1200, 3000), density=0.01, format="csr", rng=random)
    y = np.sign(X @ random.normal(size=3000) + 0.5)
    costs = np.full(1200, C)
    check_linear(solve_linear_svm(X, y, costs), X, y, costs)


def test_a_crowded_margin_in_tall_data():
    X, _ = overlapping(20_000, 5)
    y = np.where(np.arange(20_000) % 20 == 0, 1.0, -1.0)
    solution = solve_linear_svm(X, y, np.ones(20_000))
    assert solution.converged
    assert np.abs(solution.w).max() < 1e-9
    assert solution.b == pytest.approx(-1)


def test_hard_and_soft_rows_together():
    for n in (100, 3000):
        X, y = overlapping(n, 3)
        costs = np.ones(n)
        costs[:3] = np.inf
        check_linear(solve_linear_svm(X, y, costs), X, y, costs)


def test_one_class_with_weight_needs_only_the_intercept():
    solution = solve_linear_svm(np.eye(3), np.array([-1.0, -1.0, 1.0]), np.array([1.0, 2.0, 0.0]))
    assert (solution.primal, solution.b, solution.converged) == (0, -1, True)


def test_a_warm_start_takes_fewer_steps_to_the_same_point():
    X, y = overlapping(5000, 10, noise=0.1)
    start = solve_linear_svm(X, y, np.full(5000, 1.0))
    cold, warm = (solve_linear_svm(X, y, np.full(5000, 2.0), start=s) for s in (None, start))
    np.testing.assert_allclose(warm.w, cold.w, rtol=1e-9)
    assert len(warm.history) < len(cold.history)
