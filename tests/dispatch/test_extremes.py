"""Ordinary problems on which a conic solver's own answer is not enough."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import convexlin as cl


def assert_optimum(problem, optimum, rel=1e-8):
    report = cl.solve(problem)
    assert report.status == "optimal"
    assert report.value == pytest.approx(optimum, rel=rel, abs=0)


@pytest.mark.parametrize("bound", [-300, -40, 25, 60, 200, 700])
def test_a_large_or_tiny_exponential(bound):
    x = cp.Variable()
    assert_optimum(cp.Problem(cp.Minimize(cp.exp(x)), [x >= bound]), np.exp(bound))


@pytest.mark.parametrize("bound", [28, 60, 200])
def test_a_large_logarithm(bound):
    x = cp.Variable()
    assert_optimum(cp.Problem(cp.Minimize(x), [cp.log(x) >= bound]), np.exp(bound))


@pytest.mark.parametrize("counts", [(5, 3, 2, 0), (0, 0, 7, 1, 0, 2)])
def test_a_likelihood_with_counts_of_zero(counts):
    counts, q = np.array(counts, float), cp.Variable(len(counts))
    seen = counts[counts > 0]
    assert_optimum(cp.Problem(cp.Maximize(counts @ cp.log(q)), [cp.sum(q) == 1]), seen @ np.log(seen / 10))
    assert q.value == pytest.approx(counts / 10, abs=1e-6)


def iris_kernel(gamma):
    X, y = load_iris(return_X_y=True)
    return rbf_kernel(X[y > 0], gamma=gamma), 2.0 * y[y > 0] - 3


@pytest.mark.parametrize("gamma", [0.1, 0.01])
def test_the_kernel_svm_in_its_primal_form(gamma):
    (K, y), a, b = iris_kernel(gamma), cp.Variable(100), cp.Variable()
    peer = SVC(kernel="precomputed", tol=1e-9).fit(K, y)
    signed, block = peer.dual_coef_[0], K[np.ix_(peer.support_, peer.support_)]
    hinge = cp.sum(cp.pos(1 - cp.multiply(y, K @ a + b)))
    problem = cp.Problem(cp.Minimize(cp.quad_form(a, cp.psd_wrap(K)) / 2 + hinge))
    assert_optimum(problem, np.abs(signed).sum() - signed @ block @ signed / 2, rel=1e-6)


@pytest.mark.parametrize("gamma", [0.1, 0.01])
def test_kernel_ridge_in_its_primal_form(gamma):
    (K, y), a = iris_kernel(gamma), cp.Variable(100)
    problem = cp.Problem(cp.Minimize(cp.quad_form(a, cp.psd_wrap(K)) + cp.sum_squares(K @ a - y)))
    assert_optimum(problem, y @ np.linalg.solve(K + np.eye(100), y))


@pytest.mark.parametrize(
    "curved",
    [
        lambda x: cp.ExpCone(x[1], x[0], x[2]),
        lambda x: cp.rel_entr(x[0], x[1]) <= x[2],
        lambda x: cp.entr(x[0]) >= x[2],
    ],
)
def test_a_row_that_contradicts_a_domain(curved):
    x = cp.Variable(3)
    assert (
        cl.solve(cp.Problem(cp.Minimize(cp.sum_squares(x)), [curved(x), x[0] <= -1])).status == "infeasible"
    )
    assert (
        cl.solve(cp.Problem(cp.Minimize(cp.sum_squares(x)), [curved(x), x[0] <= 1e-3])).status != "infeasible"
    )
