"""Hand-set points under atoms whose value is the optimum of an inner problem."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize
from pytest import approx

import convexlin as cl

TARGET = np.array([3.0, -4.0])


def sum_of_bounds(x):
    """‖x‖₁."""
    t = cp.Variable(2)
    return partial_optimize(cp.Problem(cp.Minimize(cp.sum(t)), [-t <= x, x <= t]), [t])


def nested(x):
    """‖x‖₁ again, as the least ‖u‖₁ + 2‖x − u‖₁."""
    u = cp.Variable(2)
    return partial_optimize(cp.Problem(cp.Minimize(sum_of_bounds(u) + 2 * cp.norm1(x - u))), [u])


def concave(x):
    t = cp.Variable(2)
    return -partial_optimize(cp.Problem(cp.Maximize(cp.sum(t)), [t <= x, t <= -x]), dont_opt_vars=[x])


def support_of_a_box(x):
    t = cp.Variable(2)
    return cp.suppfunc(t, [cp.abs(t) <= 1])(x)


@pytest.mark.parametrize("norm1", [sum_of_bounds, nested, concave, support_of_a_box])
def test_a_hand_set_point_gets_a_verdict(norm1):
    x = cp.Variable(2, name="x")
    problem = cp.Problem(cp.Minimize(norm1(x) + cp.sum_squares(x - TARGET)))
    with pytest.raises(ValueError, match="'x' has no value"):
        cl.verify(problem)
    for x.value, status, value in [([2.5, -3.5], "optimal", 6.5), ([1, 1], "not_optimal", 31)]:
        report = cl.verify(problem, tol=1e-9)
        assert (report.status, report.value) == (status, approx(value, rel=1e-10))
    assert all(v.value is None for v in problem.variables() if v is not x)


def test_hidden_values_from_an_earlier_solve_count_for_nothing():
    x = cp.Variable(2, nonneg=True)
    problem = cp.Problem(cp.Minimize(sum_of_bounds(x)), [cp.sum(x) == 1])
    cl.solve(problem)
    x.value = [0.875, 0.125]
    assert cl.verify(problem, prove=True).status == "optimal"


@pytest.mark.parametrize(("excess", "status"), [(0, "optimal"), (1e-9, "optimal"), (0.1, "not_optimal")])
def test_the_edge_of_the_inner_domain(excess, status):
    x, t = cp.Variable(value=1 + excess), cp.Variable()
    inner = partial_optimize(cp.Problem(cp.Minimize(t), [x <= t, t <= 1]), [t])
    report = cl.verify(cp.Problem(cp.Minimize(inner - 3 * x)))
    assert report.status == status and report.lower <= -2 <= report.upper


@pytest.mark.parametrize(
    ("point", "status"), [([1, 0], "optimal"), ([0.5, 0], "not_optimal"), ([2, 0], "not_optimal")]
)
def test_in_a_constraint(point, status):
    x = cp.Variable(2, value=point)
    assert cl.verify(cp.Problem(cp.Maximize(2 * x[0] + x[1]), [sum_of_bounds(x) <= 1])).status == status


@pytest.mark.parametrize(
    ("point", "status"), [((0, 0), "optimal"), ((1, 0), "not_optimal"), ((1, 1), "not_optimal")]
)
def test_a_perspective_at_a_scale_of_zero(point, status):
    x, s = cp.Variable(value=point[0]), cp.Variable(nonneg=True, value=point[1])
    assert cl.verify(cp.Problem(cp.Minimize(cp.perspective(cp.square(x), s) + s + 1))).status == status


def test_an_unbounded_inner_problem_rejects_no_point():
    x, t = cp.Variable(value=0), cp.Variable()
    bottomless = partial_optimize(cp.Problem(cp.Minimize(t), [t <= x]), [t])
    report = cl.verify(cp.Problem(cp.Minimize(cp.square(x)), [bottomless <= -1e6]))
    assert report.status in ("optimal", "inconclusive")
