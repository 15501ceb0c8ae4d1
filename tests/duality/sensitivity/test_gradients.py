"""The optimum's gradient in a Parameter, in each place where one can stand, against central differences."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import linprog

import convexlin as cl

rng = np.random.default_rng(3)
A, b, c = rng.normal(size=(5, 3)), rng.normal(size=5), np.array([1.0, -2.0, 0.5])
S = A.T @ A
x, t, X = cp.Variable(3, name="x"), cp.Variable(name="t"), cp.Variable((3, 3), symmetric=True)
FIT, BOX = cp.sum_squares(A @ x - b), [cp.abs(x) <= 2]


def bounded(p):
    v = cp.Variable(3, bounds=[-p, 2 * p])
    return c @ v, []


def inner(p):
    return partial_optimize(cp.Problem(cp.Minimize(cp.abs(t - p) + 2 * cp.square(t - x[0]))), [t]) + FIT, []


# The Parameter's value and attributes, and the objective and constraints.
PLACES = {
    "cost": (c, {}, lambda p: (p @ x, BOX)),
    "matrix of an LP": (A, {}, lambda p: (c @ x, [p @ x <= np.abs(b), *BOX])),
    "under a kink": (A, {}, lambda p: (cp.norm1(p @ x - b), [])),
    "target under a kink": (b, {}, lambda p: (cp.norm_inf(A @ x - p), [])),
    "lasso weight": (0.7, {"nonneg": True}, lambda p: (FIT + p * cp.norm1(x), [])),
    "divisor": (0.7, {"pos": True}, lambda p: (FIT / p + cp.quad_over_lin(x, p), [])),
    "functions of itself": (
        0.7,
        {"pos": True},
        lambda p: (cp.exp(p) * FIT + p * p * x[0] - cp.log(p), [x >= -cp.sqrt(p)]),
    ),
    "norms of itself": (c, {}, lambda p: (FIT + cp.norm(p) * x[0] + cp.norm_inf(p) * x[1] + p[2] * x[2], [])),
    "covariance": (S, {"PSD": True}, lambda p: (cp.quad_form(x, p) + c @ x, [cp.sum(x) == 1])),
    "inverse matrix": (S, {"PSD": True}, lambda p: (cp.matrix_frac(x, p) + c @ x, [])),
    "huber threshold": (0.1, {"nonneg": True}, lambda p: (cp.sum(cp.huber(A @ x - b, p)), [])),
    "floor of a maximum": (c / 9, {}, lambda p: (FIT + 5 * cp.sum(cp.maximum(x, p)), [])),
    "prior": (np.abs(c), {"pos": True}, lambda p: (cp.sum(cp.rel_entr(x, p)), [cp.sum(x) == 1])),
    "sign under a square": (0.4, {"nonneg": True}, lambda p: (FIT + cp.square(cp.norm(x) + p), [])),
    "radius of a cone": (0.4, {}, lambda p: (c @ x, [cp.SOC(p, A @ x)])),
    "matrix inequality": (
        S,
        {"symmetric": True},
        lambda p: (cp.trace(X) + cp.sum_squares(X) / 99, [X >> p, X >> 2 * np.eye(3)]),
    ),
    "eigenvalue": (S, {"symmetric": True}, lambda p: (cp.lambda_max(p + cp.diag(x)) + cp.sum_squares(x), [])),
    "bounds": (0.4, {"pos": True}, bounded),
    "sorting weights": (c, {}, lambda p: (FIT + cp.dotsort(x, p) / 9, [])),
    "kernel": (c, {}, lambda p: (cp.sum_squares(cp.convolve(p, x) - b), [])),
    "broadcast": (c[:, None], {}, lambda p: (cp.sum_squares(cp.multiply(p, X) - S), [p <= X])),
    "inner problem": (3.0, {}, inner),
}


@pytest.mark.parametrize("place", PLACES)
def test_the_gradient_agrees_with_central_differences(place):
    value, attributes, pose = PLACES[place]
    p = cp.Parameter(np.shape(value), "p", value, **attributes)
    objective, constraints = pose(p)
    problem = cp.Problem(cp.Maximize(-objective) if len(place) % 2 else cp.Minimize(objective), constraints)
    gradient = cl.sensitivity(problem, ranges=False).parameters["p"]
    direction = np.random.default_rng(0).normal(size=p.shape)
    direction = direction + direction.T if p.shape == (3, 3) else direction
    values = []
    for step in (1e-4, -1e-4):
        p.value = value + step * direction
        values.append(cl.solve(problem).value)
    assert np.shape(gradient) == p.shape and np.any(gradient)
    assert np.sum(gradient * direction) == approx((values[0] - values[1]) / 2e-4, rel=1e-4)


@settings(max_examples=4)
@given(st.integers(0, 10**6))
def test_an_entry_of_a_degenerate_lp_is_nan_just_if_its_two_slopes_differ(seed):
    rng = np.random.default_rng(seed)
    rows, point = rng.integers(-2, 3, (4, 3)) * 1.0, rng.integers(-1, 2, 3)
    data = {"A": rows, "b": rows @ point + (rng.random(4) < 0.3), "c": -1.0 * rng.integers(0, 2, 4) @ rows}
    p = {name: cp.Parameter(value.shape, name, value) for name, value in data.items()}
    found = cl.sensitivity(cp.Problem(cp.Minimize(p["c"] @ x), [p["A"] @ x <= p["b"], *BOX]), ranges=False)

    def slope(name, index, step):
        moved = {**data, name: data[name].copy()}
        moved[name][index] += step
        answer = linprog(moved["c"], moved["A"], moved["b"], bounds=(-2, 2))
        return ((answer.fun if answer.status == 0 else np.inf) - found.report.value) / step

    for name, gradient in found.parameters.items():
        for index, entry in np.ndenumerate(gradient):
            down, up = slope(name, index, -1e-5), slope(name, index, 1e-5)
            if not np.isnan(entry):
                assert (down, up) == approx((entry, entry), abs=1e-2)
            elif name != "A":  # with both sides degenerate, an entry of A may have a slope that is not shown
                assert down != approx(up, abs=1e-2)


def test_only_the_entries_without_a_derivative_are_nan():
    cost, demand = cp.Parameter(3, "cost", [20.0, 35, 35]), cp.Parameter(name="demand", value=110.0)
    problem = cp.Problem(cp.Minimize(cost @ x), [cp.sum(x) == demand, x >= 0, x <= 100])
    tied = cl.sensitivity(problem).parameters
    assert tied["cost"] == approx([100, np.nan, np.nan], nan_ok=True) and tied["demand"] == approx(35)
    demand.value = 100.0
    on_a_step = cl.sensitivity(problem).parameters
    assert on_a_step["cost"] == approx([100, 0, 0]) and np.isnan(on_a_step["demand"])


def test_a_parameter_that_moves_dependent_rows_together_has_a_gradient():
    p = cp.Parameter(name="p", value=1.0)
    found = cl.sensitivity(cp.Problem(cp.Maximize(t), [t <= p, 2 * t <= 2 * p]))
    assert found.parameters["p"] == approx(1) and found.constraints.price_up.tolist() == [0, 0]


def test_a_kink_in_the_parameter_itself_has_no_gradient():
    p = cp.Parameter(2, "p", [0.0, -1.0])
    gradient = cl.sensitivity(cp.Problem(cp.Minimize(t), [t >= cp.norm1(p) + cp.sum(p**2)])).parameters["p"]
    assert gradient == approx([np.nan, -3], nan_ok=True)


def test_a_weight_of_zero_has_the_gradient_of_its_term():
    p = cp.Parameter(name="p", nonneg=True, value=0.0)
    gradient = cl.sensitivity(cp.Problem(cp.Minimize(FIT + p * cp.norm1(x)))).parameters["p"]
    assert gradient == approx(np.abs(np.linalg.lstsq(A, b)[0]).sum())


def test_a_column_that_the_optimum_leaves_out_has_no_gradient_whatever_the_multipliers():
    rng, w = np.random.default_rng(0), cp.Variable(30)
    A = cp.Parameter((20, 30), "A", rng.normal(size=(20, 30)))
    problem = cp.Problem(cp.Minimize(cp.norm1(w)), [A @ w == A.value[:, :3] @ rng.normal(size=3)])
    gradient = cl.sensitivity(problem, ranges=False).parameters["A"]
    assert np.isnan(gradient[:, :3]).all() and gradient[:, 3:] == approx(0, abs=1e-9)


@pytest.mark.parametrize("cost", [cp.norm_inf, cp.norm1, lambda v: cp.quad_over_lin(v[:2], v[2])])
def test_a_weight_has_no_gradient_where_its_term_differs_between_optimal_points(cost):
    """Each term is x₀ along the optimal segment, where the linear cost pays for it exactly."""
    weight = cp.Parameter(nonneg=True, value=1.0, name="weight")
    is_curved = cost not in (cp.norm_inf, cp.norm1)
    linear = -2 * x[0] + x[1] + x[2] if is_curved else -x[0] + x[1] + x[2]
    problem = cp.Problem(cp.Minimize(linear + weight * cost(x)), [x >= 0, x <= 1])
    assert np.isnan(cl.sensitivity(problem, ranges=False).parameters["weight"])


def test_a_weight_has_no_gradient_where_a_nuclear_ball_meets_a_vertex():
    weight, v = cp.Parameter(nonneg=True, value=1.0, name="weight"), cp.Variable(4)
    ball = weight * cp.normNuc(cp.reshape(v, (2, 2), order="F")) <= 1
    problem = cp.Problem(cp.Minimize(np.array([-2, 0, 0, 0]) @ v), [v >= 0, cp.sum(v) == 1, ball])
    assert np.isnan(cl.sensitivity(problem, ranges=False).parameters["weight"])
