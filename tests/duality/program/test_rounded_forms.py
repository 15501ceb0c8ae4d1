"""A singular covariance matrix that rounding has made slightly indefinite."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import convexlin as cl

ROUNDINGS = {
    "14 decimals": lambda S: S.round(14),
    "float32": lambda S: S.astype(np.float32),
    "scaled float32": lambda S: 10 * cp.Constant((S / 10).astype(np.float32)),
    "wrapped float32": lambda S: cp.psd_wrap(S.astype(np.float32)),
    "sparse float32": lambda S: sparse.csc_array(S.astype(np.float32)),
}


def portfolio(seed, appetite, rounded=None):
    """Without `rounded`, the risk is a sum of squares, which no rounding makes indefinite."""
    rng, w = np.random.default_rng(seed), cp.Variable(40)
    returns = 0.01 * (rng.normal(size=(20, 40)) + seed * rng.normal(size=(20, 1)))
    mean = returns.mean(axis=0)
    risk = (
        cp.quad_form(w, rounded(np.cov(returns.T))) if rounded else cp.sum_squares((returns - mean) @ w) / 19
    )
    return cp.Problem(cp.Minimize(1e4 * risk - appetite * mean @ w), [cp.sum(w) == 1, w >= 0])


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(("seed", "appetite"), [(0, 0), (0, 100), (1, 0)])
def test_the_portfolio_is_solved(seed, appetite, rounding):
    problem, exact = portfolio(seed, appetite, ROUNDINGS[rounding]), portfolio(seed, appetite)
    report, optimum = cl.solve(problem), cl.solve(exact)
    assert report.status == "optimal" and "slightly indefinite" in report.message
    assert report.value == approx(problem.objective.value, abs=1e-14)
    assert report.lower <= report.value <= report.upper and report.gap < 1e-6
    assert report.lower <= optimum.upper and optimum.lower <= report.upper
    assert not cl.verify(problem, prove=True).proved


def test_a_wrong_portfolio_is_still_rejected():
    problem = portfolio(1, 0, ROUNDINGS["float32"])
    cl.solve(problem)
    (w,) = problem.variables()
    w.value = 0.999 * w.value + 0.001 / 40
    assert cl.verify(problem).status == "not_optimal"


@pytest.mark.parametrize(
    "P",
    [
        1e-12 * np.array([[1, 2], [2, 1]]),  # cvxpy passes these two, as their entries are small
        np.diag([1, -1e-11]),
        cp.psd_wrap(np.array([[1, 1 + 1e-8], [1 + 1e-8, 1]])),
        cp.psd_wrap(np.array([[1e6, 1e6 + 1], [1e6 + 1, 1e6]])),
    ],
)
def test_more_than_rounding_is_refused(P):
    x = cp.Variable(2)
    with pytest.raises(cl.UnsupportedProblem, match="beyond rounding"):
        cl.solve(cp.Problem(cp.Minimize(cp.quad_form(x, P)), [cp.abs(x) <= 1e6]))


@pytest.mark.parametrize("layout", [sparse.csc_array, sparse.triu, lambda P: P.toarray()])
@pytest.mark.parametrize("side", [5, 400])
def test_convexity_is_decided_by_the_least_eigenvalue(side, layout):
    """A matrix with 1 on the diagonal and c beside it is semidefinite up to c = 1/2cos(π/(n + 1))."""
    edge, x = 0.5 / np.cos(np.pi / (side + 1)), cp.Variable(side + 1, value=np.zeros(side + 1))

    def problem(c):
        path = sparse.diags_array([c, 1, c], offsets=[-1, 0, 1], shape=(side, side))
        P = layout(sparse.block_diag([[[0]], path]))
        P = 2 * P - sparse.diags_array(P.diagonal()) if layout is sparse.triu else P
        return cp.Problem(cp.Minimize(cp.quad_form(x, cp.psd_wrap(P))))

    assert cl.verify(problem(edge * (1 - 1e-7))).status == "optimal"
    with pytest.raises(cl.UnsupportedProblem, match="not convex"):
        cl.verify(problem(edge * (1 + 1e-7)))
