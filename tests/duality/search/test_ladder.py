"""Problems that the first solver's answer does not decide, each of which needs a later step."""

import logging

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special

import convexlin as cl


@pytest.mark.parametrize("seed", range(6))
def test_a_geometric_programme_with_many_vanishing_terms(seed):
    """In the conic form of test libraries, where multipliers of e⁻⁴⁰ must balance each other."""
    rng, n = np.random.default_rng(seed), 12
    A = np.vstack([rng.integers(-2, 3, (20, n)) * (rng.random((20, n)) < 0.2), np.eye(n), -np.eye(n)])
    b = -np.abs(rng.normal(size=len(A))) * 25
    x, t, terms = cp.Variable(n), cp.Variable(), cp.Variable(len(A))
    cones = cp.ExpCone(A @ x + b - t, np.ones(len(A)), terms)
    report = cl.solve(cp.Problem(cp.Minimize(t), [cones, cp.sum(terms) <= 1]))
    descent = optimize.minimize(lambda x: special.logsumexp(A @ x + b), x.value, tol=1e-12)
    assert report.status == "optimal"
    assert report.lower <= descent.fun == approx(report.value, rel=1e-8)


def test_a_light_degenerate_block_gets_its_digits_from_extended_precision():
    x, y = cp.Variable(2), cp.Variable(4)
    first = [
        [4 * x[0] + 3 * x[1] + 11, cp.sum(x) + 1, -3 * cp.sum(x) - 9],
        [cp.sum(x) + 1, x[0] + 4, 0],
        [-3 * cp.sum(x) - 9, 0, -x[1] - 3],
    ]
    a, b, c = -y[2] - 3, 3 * y[1] - 3 * y[2] - 3, y @ [-3, 3, -2, -3] - 7
    second = [[y @ [0, 2, -3, -1] - 4, a, b], [a, y @ [-1, -3, 2, -2] - 1, c], [b, c, y @ [4, 0, 2, 3] + 11]]
    objective = x @ [-2, -3] + 2**21 * (y @ [6, -2, -2, 0] + 2)
    constraints = [cp.bmat(first) >> 0, cp.bmat(second) >> 0, cp.sum(x) == -3]
    report = cl.solve(cp.Problem(cp.Minimize(objective), constraints))
    assert (report.status, report.solver) == ("optimal", "interior point in extended precision")
    assert x.value @ [-2, -3] == approx(9, rel=1e-8)


def test_an_infeasible_lp_takes_one_step_and_its_dual_is_unbounded(caplog):
    x = cp.Variable(3)
    rows = [x[0] + x[1] <= 1, x[1] + x[2] <= 1, x[0] + 2 * x[1] + x[2] >= 3, x[0] - x[2] <= 5]
    with caplog.at_level(logging.INFO, "convexlin"):
        report = cl.solve(cp.Problem(cp.Minimize(x[2] - x[0]), rows))
    assert (report.status, report.dual_value, len(caplog.messages)) == ("infeasible", np.inf, 1)


@pytest.mark.parametrize(("constant", "is_named"), [(0.3 - 0.1 - 0.2, True), (0.0, False), (1e-9, False)])
def test_with_no_point_a_constant_that_is_only_rounding_is_named(constant, is_named, monkeypatch):
    monkeypatch.setattr("convexlin.duality.search.strategies.STRATEGIES", ())
    x = cp.Variable(3, nonneg=True)
    report = cl.solve(cp.Problem(cp.Minimize(x[2]), [x[0] + x[1] == constant, x[0] - x[1] + x[2] == 1]))
    assert report.status == "inconclusive"
    assert ("In 1 of the rows the constant is at the level of rounding" in report.message) == is_named
