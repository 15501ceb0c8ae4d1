"""Prices where multipliers are not unique, and the fields that a report computes on first use."""

import copy
import json
import pickle

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import convexlin as cl
from convexlin.duality.sensitivity import deferred

inf, nan = np.inf, np.nan
x, y, v = cp.Variable(name="x"), cp.Variable(name="y"), cp.Variable(2, name="v")
X = cp.Variable((2, 2), PSD=True, name="X")


def dispatch(demand, scale=1.0):
    p = cp.Variable(3, name="p")
    rows = [(cp.sum(p) == demand).set_label("demand"), p >= 0, p <= scale * np.array([100, 60, 50])]
    return cp.Problem(cp.Minimize(np.array([20, 35, 80]) @ p), rows)


# The problem, and the first row's slack, prices and range.
KNOWN = {
    "repeated row": (cp.Problem(cp.Maximize(x), [x <= 1, 2 * x <= 2]), [0, 1, 0, -inf, inf]),
    "on a step": (dispatch(100), [0, 20, 35, -100, 60]),
    "beside a step": (dispatch(100 + 1e-6), [0, 35, 35, -1e-6, 60 - 1e-6]),
    "in large units": (dispatch(1e11, 1e9), [0, 20, 35, -1e11, 6e10]),
    "in small units": (dispatch(1e-7, 1e-9), [0, 20, 35, -1e-7, 6e-8]),
    "at capacity": (dispatch(210), [0, 80, inf, -50, 0]),
    "at no demand": (dispatch(0), [0, -inf, 20, 0, 100]),
    "tied optima": (
        cp.Problem(cp.Minimize(x + y), [x + y >= 1, x >= 0, y >= 0, x <= 2, y <= 3]),
        [0, 1, 1, -1, 4],
    ),
    "far bound": (cp.Problem(cp.Minimize(x), [x >= 0, x >= 0.5, x <= 1e12]), [0.5, 0, 0, -inf, 0.5]),
    "no bound": (cp.Problem(cp.Minimize(x), [x <= inf, x >= 0]), [inf, 0, 0, -inf, inf]),
    "constant row": (cp.Problem(cp.Minimize(x), [0 * x <= 1, x >= 0]), [1, 0, 0, -1, inf]),
    "kink": (cp.Problem(cp.Minimize(cp.abs(x)), [x == 0]), [0, -1, 1, -inf, inf]),
    "apex": (cp.Problem(cp.Minimize(cp.norm(v) + 0.6 * v[1]), [v[0] == 0]), [0, -0.8, 0.8, 0, 0]),
    "tangent disc": (
        cp.Problem(cp.Maximize(v @ [3, 4]), [cp.sum_squares(v) <= 1, v @ [3, 4] <= 5]),
        [0, 2.5, 0, 0, inf],
    ),
    "disc": (cp.Problem(cp.Maximize(v @ [3, 4]), [v[0] <= 0, cp.norm(v) <= 1]), [0, 3, 3, -1, 0.6]),
    "zero matrix": (cp.Problem(cp.Minimize(cp.trace(X)), [X[0, 1] == 0]), [0, -2, 2, 0, 0]),
    "rank one": (cp.Problem(cp.Minimize(cp.trace(X)), [X[0, 1] == 1, X[0, 0] <= 3]), [0, 2, 2, -1, 2]),
    "water": (
        cp.Problem(cp.Maximize(cp.sum(cp.log(v + np.array([1, 5])))), [cp.sum(v) == 3, v >= 0]),
        [0, 0.25, 0.25, -3, 1],
    ),
    "no Slater point": (cp.Problem(cp.Minimize(y), [x == 0, x**2 <= 0, y >= 1]), [0, -inf, inf, 0, 0]),
    "no multiplier": (cp.Problem(cp.Minimize(x), [x**2 <= 0]), [0, -inf, nan, 0, nan]),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_row(name):
    problem, known = KNOWN[name]
    frame = cl.sensitivity(problem).constraints
    assert list(frame) == ["label", "row", "slack", "price_down", "price_up", "range_low", "range_high"]
    assert frame.iloc[0].tolist()[2:] == approx(known, rel=1e-5, abs=1e-12, nan_ok=True)
    if (report := cl.solve(problem)).shadow_prices:
        assert report.shadow_prices[frame.label[0]] == approx(known[2], abs=1e-7)
        assert (known[1] == known[2]) <= (report.multipliers_unique is not None)
        assert (known[1] != known[2]) <= (report.multipliers_unique is False and "not unique" in str(report))


def test_unique_multipliers_are_said_to_be():
    report = cl.solve(dispatch(110))
    assert report.multipliers_unique is True and "unique" not in str(report)
    # Three rows are tight in two variables, but the signs leave their multipliers no freedom.
    assert cl.solve(cp.Problem(cp.Minimize(cp.sum_squares(v)), [v >= 0, cp.sum(v) >= 0])).multipliers_unique


@pytest.mark.parametrize("solver", ["CLARABEL", "SCS"])
def test_prices_do_not_depend_on_who_solved(solver):
    (problem := dispatch(100)).solve(solver=solver)
    assert cl.verify(problem, tol=1e-3).shadow_prices["demand"] == approx(35)


def test_rows_that_move_together_have_both_slopes():
    problem = cp.Problem(cp.Maximize(x), [(cp.hstack([x, x]) <= 1).set_label("both")])
    together = cl.perturbation(problem, "both", [-1, 1])
    alone = cl.perturbation(problem, "both", [-1, 1], row=0)
    assert (together.slope_down, together.slope, together.has_kink) == (approx(1), approx(1), False)
    assert (alone.slope_down, alone.slope_up, alone.has_kink) == (approx(1), 0, True)
    assert alone.tangent == approx(alone.values)


def test_a_solve_computes_no_price(monkeypatch):
    monkeypatch.setattr(deferred.Deferred, "translation", pytest.fail)
    report = cl.solve(dispatch(100))
    assert len(report.shadow_prices) == 3 and "demand" in report.shadow_prices and pickle.dumps(report)


@pytest.mark.parametrize("stored", [lambda r: r, copy.deepcopy, lambda r: pickle.loads(pickle.dumps(r))])
def test_late_fields_are_those_of_the_problem_as_it_was(stored):
    weights, demand = np.array([[1.0, 1.0]]), cp.Parameter(value=1.0)
    A, p = cp.Parameter((1, 2), value=weights), cp.Variable(2, bounds=[0, demand * 0 + 1], name="p")
    problem = cp.Problem(cp.Minimize(p @ [20, 35]), [(A @ p == demand).set_label("demand")])
    on_a_step = cl.solve(problem)
    demand.value = 3.0
    infeasible = cl.solve(problem)
    weights *= 10
    A.value = weights
    assert cl.solve(problem).shadow_prices["demand"] == approx(2)
    assert stored(on_a_step).shadow_prices["demand"] == approx(35) and stored(on_a_step).conflict is None
    assert stored(infeasible).conflict == {"demand": [0], "p upper": [0, 1]}
    assert stored(infeasible).conflict.least_relaxation.change == approx(-1)
    assert demand.value == 3 and p.value == approx([0.3, 0])


def test_prices_outlive_a_problem_that_does_not_pickle():
    report = cl.solve(dispatch(cp.CallbackParam(lambda: 100.0)))
    assert pickle.loads(pickle.dumps(report)).shadow_prices["demand"] == approx(35)


def test_prices_are_unknown_once_a_large_array_is_overwritten():
    floors = cp.Parameter(100_001, value=np.ones(100_001))
    report = cl.solve(cp.Problem(cp.Minimize(x), [x >= cp.max(floors)]))
    floors.value[0] = 2
    assert np.isnan(report.shadow_prices["constraint 0"]) and report.multipliers_unique is None


def test_the_json_has_the_late_fields():
    full, over = (
        json.loads(json.dumps(cl.solve(dispatch(d)).to_dict(), allow_nan=False)) for d in (210, 211)
    )
    assert (full["shadow_prices"]["demand"], full["multipliers_unique"], full["conflict"]) == (
        "inf",
        False,
        None,
    )
    assert over["conflict"] == {"demand": [0], "constraint 2": [0, 1, 2]}


def test_printing_a_large_report_computes_nothing(monkeypatch):
    p = cp.Variable(60_000, bounds=[0, 1])
    report = cl.solve(cp.Problem(cp.Minimize(cp.sum(p))))
    monkeypatch.setattr(deferred.Deferred, "translation", pytest.fail)
    assert "multipliers_unique" in str(report)


def test_the_table_shows_kinks_first_and_leaves_the_problem_alone():
    p, demand = cp.Variable((2, 50), bounds=[0, 1], name="p"), np.where(np.arange(50) == 41, 1, 0.5)
    problem = cp.Problem(cp.Minimize(cp.sum([20, 35] @ p)), [(cp.sum(p, axis=0) == demand).set_label("<d>")])
    found = cl.sensitivity(problem)
    assert p.value is None and found.constraints.row[[41, 91]].tolist() == [41, (0, 41)]
    assert "<d>[41] " in str(found) and "220 more" in str(found)
    assert "&lt;d&gt;[41]" in found._repr_html_() and "<d>" not in found._repr_html_()
    assert pickle.loads(pickle.dumps(found)).constraints.equals(found.constraints)


def test_a_problem_without_an_optimum_is_refused():
    with pytest.raises(ValueError, match=r"infeasible.*conflict"):
        cl.sensitivity(dispatch(211))
    with pytest.raises(ValueError, match="unbounded"):
        cl.sensitivity(cp.Problem(cp.Minimize(x)))


W = cp.Variable((2, 2), symmetric=True, name="W")
# The objective, the constraints, and the slack, prices and range of the first, which is a cone.
CONES = {
    "disc": (-v @ [3, 4], [cp.SOC(1, v), v[0] <= 0.9], [0, -5, -5, -1, 0.5]),
    "slack disc": (x, [cp.SOC(3, x + np.zeros(1)), x >= 1], [2, 0, 0, -2, inf]),
    "matrix": (cp.trace(W), [W >> 0, W[0, 1] == 1, W[0, 0] >= 0.5], [0, -2, -2, -inf, 0.5]),
    "slack matrix": (x, [x * np.eye(2) >> np.diag([1, 2]), x >= 5], [3, 0, 0, -3, inf]),
    "matrix at a kink": (x, [x * np.eye(2) >> np.diag([1, 2]), x >= 2], [0, -1, 0, 0, inf]),
    "double eigenvalue": (x, [x * np.eye(2) >> 0, x >= -2], [0, -1, -1, -inf, 2]),
    "exponential": (-x, [cp.ExpCone(x, 1, y), y <= 1, x <= 2, x >= -3], [0, -1, -1, -3, 2]),
}


@pytest.mark.parametrize("name", CONES)
def test_a_cone_is_priced_as_it_is_loosened(name):
    objective, constraints, known = CONES[name]
    found = cl.sensitivity(cp.Problem(cp.Minimize(objective), constraints))
    assert list(found.constraints.iloc[0]) == ["constraint 0", 0, *(approx(k, abs=1e-4) for k in known)]
    assert "constraint 0" not in found.report.shadow_prices


def test_a_singular_jacobian_on_a_path_is_no_error():
    centres = [cp.Parameter(2, value=c) for c in ([1, 0], [-1, 0], [0, 1], [0, -1], [0.2, 0.2])]
    rows = [*(cp.norm(v - centre) <= y for centre in centres), x == 0]
    frame = cl.sensitivity(cp.Problem(cp.Minimize(y), rows)).constraints
    assert frame.iloc[:4, 3:5].to_numpy() == approx(np.tile([-0.5, 0], (4, 1)), abs=1e-5)


def test_perturbation_takes_each_line_of_the_table():
    p = cp.Variable(2, bounds=[0, 1], name="p")
    problem = cp.Problem(cp.Maximize(p @ [2, 1]), [(cp.sum(p) <= 1.5).set_label("total")])
    for line in cl.sensitivity(problem).constraints.itertuples():
        curve = cl.perturbation(problem, line.label, [-0.1, 0.1], row=line.row)
        assert curve.values == approx(curve.tangent) and curve.slope == approx(line.price_up)
    with pytest.raises(IndexError, match="no row 2"):
        cl.perturbation(problem, "p upper", [1], row=2)


@pytest.mark.parametrize("seed", [10, 66, 74])
def test_rows_that_miss_the_optimum_by_a_hair_make_no_kink(seed):
    rng, w = np.random.default_rng(seed), cp.Variable(3)
    A, best, prices = rng.integers(-3, 4, (8, 3)), rng.integers(-1, 4, 3), np.array([3, 1, 0, 0, 0, 0, 0, 0])
    objective = cp.norm(cp.hstack([w - best, 1])) - prices @ A @ (w - best)
    report = cl.solve(cp.Problem(cp.Minimize(objective), [A @ w <= A @ best + 2e-7 * (prices == 0)]))
    assert report.shadow_prices["constraint 0"] == approx(-prices, abs=1e-4)


def test_a_slack_beside_a_large_constant_is_seen_after_an_interior_point_solver():
    rows = [-3 * x <= 300000003, x <= -99999999, -x <= 100000003]
    report = cl.solve(cp.Problem(cp.Minimize(2 * x + 2e8), rows), solver="CLARABEL", tol=1e-6)
    assert list(report.shadow_prices.values()) == approx([-2 / 3, 0, 0]) and report.multipliers_unique


def test_a_range_ends_at_the_edge_of_feasibility():
    Z, gains = cp.Variable((3, 3), PSD=True), np.random.default_rng(1).normal(size=(3, 3))
    frame = cl.sensitivity(cp.Problem(cp.Maximize(cp.trace(gains @ Z)), [cp.diag(Z) == 1])).constraints
    assert frame.range_low.to_numpy() == approx(-1, abs=1e-5)
    p = cp.Variable(6)
    die = cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), [np.arange(6) @ p == 3.5, cp.sum(p) == 1])
    assert list(cl.sensitivity(die).constraints.iloc[0])[5:] == approx([-3.5, 1.5], rel=3e-6)


@pytest.mark.parametrize("ball", [lambda a: cp.sum(a**1.5), lambda a: cp.pnorm(a, 1.5)])
def test_a_kink_inside_a_power_or_norm_leaves_the_multiplier_unique(ball):
    w = cp.Variable(3)
    rows = [(w >= 0).set_label("floor"), ball(cp.abs(w)) <= 2]
    report = cl.solve(cp.Problem(cp.Minimize(np.array([1, -1, -1]) @ w), rows))
    assert report.multipliers_unique and report.shadow_prices["floor"] == approx([1, 0, 0], abs=1e-3)


def test_a_logarithm_is_tight_where_its_value_is_zero():
    report = cl.solve(cp.Problem(cp.Minimize(x), [cp.log(x) >= 0, x >= 1]))
    assert report.multipliers_unique is False and list(report.shadow_prices.values()) == approx([1, 1])
