import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.datasets import make_classification

import convexlin as cl

X, y = make_classification(30, 4, flip_y=0.2, random_state=0)
SIGNS = 2.0 * y - 1


def parabola():
    x = cp.Variable(name="x")
    return cp.Problem(cp.Maximize(4 * x - x**2), [(x <= 1).set_label("cap")])


@given(st.floats(-5, 5), st.floats(0, 10))
def test_closed_forms(x, price):
    L = cl.lagrangian(parabola())
    assert L({"x": x}, {"cap": price}) == approx(4 * x - x**2 - price * (x - 1), abs=1e-12)
    assert L.dual_function({"cap": price}) == approx((4 - price) ** 2 / 4 + price)


@given(st.integers(0, 10**6))
def test_a_dual_feasible_point_never_beats_a_primal_feasible_one(seed):
    rng, problem = np.random.default_rng(seed), cl.svm_primal(X, y)
    alpha, w, b = rng.random(30), rng.normal(size=4), rng.normal()
    alpha /= np.where(y, alpha[y == 1].sum(), alpha[y == 0].sum())
    multipliers, point = {"margin": alpha, "slack": 1 - alpha}, {"w": w, "b": b}
    point["xi"] = np.maximum(0, 1 - SIGNS * (X @ w + b))
    L = cl.lagrangian(problem)
    g = L.dual_function(multipliers)
    assert g == approx(alpha.sum() - np.sum((X.T @ (SIGNS * alpha)) ** 2) / 2)
    assert g <= L(point, multipliers) <= w @ w / 2 + point["xi"].sum()
    assert g <= cl.solve(problem).value


def test_the_dual_function_is_infinite_off_the_duals_constraints():
    L = cl.lagrangian(cl.svm_primal(X, y))
    assert L.dual_function({"margin": 0.1 * y, "slack": 1 - 0.1 * y}) == -np.inf
    assert cl.lagrangian(parabola()).dual_function({"cap": -1}) == np.inf


def test_it_defaults_to_the_solution_and_leaves_it_alone():
    problem = parabola()
    problem.solve()
    L = cl.lagrangian(problem)
    assert L({"x": 7}, {"cap": 1}) == -27
    assert [L(), L.dual_function(), problem.var_dict["x"].value, problem.constraints[0].dual_value] == approx(
        [3, 3, 1, 2]
    )


def test_outside_the_domain():
    x = cp.Variable(name="x")
    assert cl.lagrangian(cp.Problem(cp.Minimize(cp.inv_pos(x))))({"x": -1}) == np.inf


@pytest.mark.parametrize(
    ("point", "multipliers", "cause"),
    [
        ({"z": 1}, {"cap": 1}, "no variable 'z'"),
        ({"x": [1, 2]}, {"cap": 1}, "shape"),
        ({"x": 1}, {}, "'cap' is not given"),
    ],
)
def test_bad_input(point, multipliers, cause):
    with pytest.raises(ValueError, match=cause):
        cl.lagrangian(parabola())(point, multipliers)
