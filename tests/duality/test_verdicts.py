"""What a report says, and what it says it with."""

import json
import pickle
from dataclasses import FrozenInstanceError, replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from sklearn.datasets import make_classification

import convexlin as cl
from tests.planted import audit

pytestmark = pytest.mark.filterwarnings("ignore")
X, y = make_classification(60, 4, flip_y=0.2, random_state=0)
ILL_POSED = 3, 22, 61  # the optimal set is a ray along a cone, which rounding in the costs may tilt downhill
WELL_POSED = [seed for seed in range(30) if seed not in ILL_POSED]


def projection(**attributes):
    x = cp.Variable(2, name="x", **attributes)
    return x, cp.Minimize(cp.sum_squares(x - np.array([-1, 2])))


@pytest.mark.parametrize("spread", [0, 6])
@pytest.mark.parametrize("seed", [*WELL_POSED, 167, 418, 611, 856, 10710, 11649, 11670, 11992, 20448, 51072])
def test_planted_optima(seed, spread):
    result = audit(seed, spread)
    assert result.verdicts
    assert result.false == result.inconclusive == []


@pytest.mark.parametrize("seed", ILL_POSED)
def test_an_ill_posed_planted_optimum_gets_no_false_verdict(seed):
    assert audit(seed, 0).false == []


def test_the_audit_catches_a_verifier_that_accepts_everything():
    def credulous(problem):
        return replace(cl.verify(problem), status=cl.Status.OPTIMAL)

    assert audit(0, 0, credulous).false


@given(st.integers(0, 10**6), st.sampled_from([1e-9, 1, 1e9]))
def test_no_unit_excuses_a_point_that_is_plainly_wrong(seed, unit):
    """The nearest point of the simplex to a vertex of it is that vertex."""
    rng, x = np.random.default_rng(seed), cp.Variable(4)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - unit * np.eye(4)[0])), [x >= 0, cp.sum(x) == unit])
    x.value = unit * rng.dirichlet(np.ones(4))
    assert cl.verify(problem).status == "not_optimal"
    x.value = unit * np.eye(4)[0]
    assert cl.verify(problem).status == "optimal"


def test_no_bound_is_claimed_where_the_last_digits_decide_whether_there_is_one():
    """‖x‖ − aᵀx has the infimum 0 if ‖a‖ ≤ 1, and none otherwise."""
    a, x = np.random.default_rng(0).normal(size=3), cp.Variable(3)
    report = cl.solve(cp.Problem(cp.Minimize(cp.norm(x) - a / np.linalg.norm(a) @ x)))
    assert (report.status, report.lower) == ("inconclusive", -np.inf)
    assert "last digits" in report.message
    assert cl.solve(cp.Problem(cp.Minimize(5 * cp.norm(x) - np.array([3, 0, 4]) @ x))).status == "optimal"


def test_a_wrong_point_gets_a_witness_that_checks_out():
    problem = cl.svm_primal(X, y)
    optimum, (w, xi) = cl.solve(problem).value, (problem.var_dict[name] for name in ("w", "xi"))
    xi.value = xi.value + 0.01
    report = cl.verify(problem)
    assert (report.status, report.witness.kind) == ("not_optimal", "better_point")
    assert report.kkt.complementary_slackness > 1e-5
    for name, value in report.witness.point.items():
        problem.var_dict[name].value = value
    assert problem.objective.value == approx(optimum)
    assert max(c.violation() for c in problem.constraints) < 1e-12

    worst = int(xi.value.argmax())
    xi.value = xi.value - 0.5 * (np.arange(60) == worst)
    report = cl.verify(problem)
    assert report.status == "not_optimal"
    assert (report.witness.constraint, report.witness.row, report.witness.amount) == (
        "margin",
        (worst,),
        approx(0.5),
    )
    assert report.kkt.constraints["margin"].primal_feasibility.row == (worst,)
    assert report.kkt.constraints["slack"].primal_feasibility.value == 0
    w.save_value(np.full(4, np.nan))
    assert cl.verify(problem).status == "not_optimal"


def test_one_heavy_row_does_not_excuse_the_others():
    problem = cl.perceptron([[0], [1], [2], [3]], [0, 0, 1, 1], sample_weight=[1e9, 1, 1, 1])
    problem.var_dict["w"].value, problem.var_dict["b"].value = np.array([1.0]), -1.5
    assert cl.verify(problem).status == "not_optimal"


def test_stationarity_points_at_the_variable_that_is_off():
    x, objective = projection()
    x.value = np.array([-1, 2.5])
    kkt = cl.verify(cp.Problem(objective)).kkt
    assert kkt.variables["x"].row == (1,)
    assert kkt.stationarity > 1e-2


def test_a_stale_point_is_rejected_though_the_status_says_optimal():
    problem = cl.logistic(X, y)
    cl.solve(problem)
    problem.param_dict["C"].value = 0.01
    assert (problem.status, cl.verify(problem).status) == ("optimal", "not_optimal")


def test_a_right_point_is_accepted_whatever_multipliers_come_with_it():
    x, objective = projection()
    problem = cp.Problem(objective, [(x >= 0).set_label("floor")])
    x.value = np.array([0.0, 2.0])
    assert cl.verify(problem).status == "optimal"
    problem.constraints[0].save_dual_value(np.array([-5.0, 7.0]))
    report = cl.verify(problem)
    assert report.status == "optimal"
    assert report.multipliers["floor"] == approx([2, 0])
    assert report.kkt.dual_feasibility == approx(5 / 7)


def test_verify_changes_nothing():
    problem = cl.svm_primal(X, y)
    problem.solve(solver="OSQP", max_iter=25)

    def state():
        return pickle.dumps(
            [
                problem.status,
                [v.value for v in problem.variables()],
                [c.dual_value for c in problem.constraints],
            ]
        )

    before = state()
    assert cl.verify(problem).status == "not_optimal"
    assert state() == before


def test_attributes_have_multipliers():
    assert cl.solve(cp.Problem(projection(nonneg=True)[1])).multipliers["x nonneg"] == approx([2, 0])
    report = cl.solve(cp.Problem(projection(bounds=[[0, -np.inf], 1.5])[1]))
    assert report.multipliers["x lower"] == approx([2, 0])
    assert report.shadow_prices["x upper"] == approx([0, -1])


def test_a_value_that_breaks_an_attribute_is_rejected():
    S = cp.Variable((2, 2), symmetric=True, name="S")
    problem = cp.Problem(cp.Minimize(cp.sum_squares(S - np.array([[1, 2], [0, 1]]))))
    assert cl.solve(problem).value == approx(2)
    S.save_value(np.array([[1.0, 2], [1, 1]]))
    assert cl.verify(problem).witness.constraint == "S"


@pytest.mark.parametrize("attributes", [{"diag": True}, {"sparsity": ([0, 1], [0, 1])}])
def test_structural_zeros(attributes):
    M = cp.Variable((2, 2), **attributes)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(M - np.array([[1, 2], [3, 4]]))), [cp.trace(M) <= 3])
    assert cl.solve(problem).value == approx(15)
    problem.solve()
    assert cl.verify(problem).status == "optimal"


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: x[0] + x[1] == 2,
        lambda x: cp.Constant(2) == x[0] + x[1],
        lambda x: x[0] + x[1] - 2 == 0,
        lambda x: x[0] == 2 - x[1],
        lambda x: 2 - x[1] == x[0],
        lambda x: x[0] + x[1] >= 2,
        lambda x: x[0] >= 2 - x[1],
        lambda x: cp.NonNeg(x[0] + x[1] - 2),
    ],
)
@pytest.mark.parametrize("sense", [1, -1])
def test_a_shadow_price_does_not_depend_on_the_spelling(spell, sense):
    x = cp.Variable(2)
    objective = cp.Minimize(cp.sum_squares(x)) if sense > 0 else cp.Maximize(-cp.sum_squares(x))
    assert cl.solve(cp.Problem(objective, [spell(x)])).shadow_prices["constraint 0"] == approx(2 * sense)


CONES = {
    "SOC": lambda M: cp.SOC(M[0], M[1:]),
    "SOC by rows": lambda M: cp.SOC(M[:, 0], M[:, 1:], axis=1),
    "RSOC": lambda M: cp.RSOC(M[0, 0], M[0, 1], M[1]),
    "ExpCone": lambda M: cp.ExpCone(M[0] + 3, M[1] + 2, M[2] + 2),
    "PowCone3D": lambda M: cp.PowCone3D(M[0] + 1, M[1] + 1, M[2] + 4, np.array([0.2, 0.5, 0.7])),
    "PowConeND": lambda M: cp.PowConeND(M[:2] + 1, M[2] + 4, np.array([[0.2] * 3, [0.8] * 3])),
    "PSD": lambda M: M >> 0,
    "NonNeg": cp.NonNeg,
    "Zero": lambda M: cp.Zero(M[0]),
    "nonlinear": lambda M: cp.exp(M) <= 0.5,
}


@pytest.mark.parametrize("name", CONES)
def test_multipliers_are_those_of_cvxpy(name):
    M = cp.Variable((3, 3))
    target = np.random.default_rng(0).normal(size=(3, 3))
    problem = cp.Problem(cp.Maximize(-cp.sum_squares(M - target)), [CONES[name](M)])

    def held():
        return np.concatenate([np.ravel(slot.value) for slot in problem.constraints[0].dual_variables])

    problem.solve(solver="CLARABEL")
    expected = held()
    assert cl.verify(problem).status == "optimal"
    report = cl.solve(problem)
    assert expected.any()
    assert held() == approx(expected, abs=1e-3)
    assert cl.lagrangian(problem).dual_function(tol=1e-5) == approx(report.value, rel=1e-7)


def test_certificates_check_out():
    rng, x = np.random.default_rng(0), cp.Variable(3, name="x")
    A, b = rng.normal(size=(12, 3)), rng.normal(size=12) - 1
    ray = cl.solve(cp.Problem(cp.Minimize(0), [(A @ x <= b).set_label("rows")])).witness.multipliers["rows"]
    assert ray.min() >= 0 > b @ ray
    assert A.T @ ray == approx(0, abs=1e-13)

    problem = cp.Problem(cp.Maximize(cp.sum(x)), [A[:2] @ x <= b[:2]])
    problem.solve(solver="HIGHS")
    report = cl.verify(problem)
    direction, start = report.witness.direction["x"], report.witness.point["x"]
    assert (report.status, report.lower) == ("unbounded", np.inf)
    assert direction.sum() > 0
    assert max((A[:2] @ direction).max(), (A[:2] @ start - b[:2]).max()) <= 1e-13


def test_a_false_claim_of_infeasibility_is_not_believed():
    floor, x = cp.Parameter(value=2.0), cp.Variable()
    problem = cp.Problem(cp.Minimize(x), [x >= floor, x <= 1])
    problem.solve()
    floor.value = 0.5
    report = cl.verify(problem)
    assert (problem.status, report.status, report.witness.amount) == (
        "infeasible",
        "not_optimal",
        approx(0.5),
    )


def test_a_report_is_frozen_plain_data():
    x = cp.Variable()
    for problem in (
        cl.svm_primal(X, y),
        cp.Problem(cp.Minimize(x)),
        cp.Problem(cp.Minimize(x), [x >= 1, x <= 0]),
    ):
        report = cl.solve(problem)
        text = json.dumps(report.to_dict(), allow_nan=False)
        assert "nan" not in text
        assert json.loads(text)["format_version"] == 1
        assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()
        with pytest.raises(FrozenInstanceError):
            report.status = "optimal"


def test_an_objective_summed_in_a_loop():
    x, targets = cp.Variable(5), np.random.default_rng(0).normal(size=(1000, 5))
    objective = cp.sum([cp.abs(x[i % 5] - target) for i, target in enumerate(targets.ravel())])
    assert cl.solve(cp.Problem(cp.Minimize(objective))).value == approx(
        abs(targets - np.median(targets, axis=0)).sum()
    )


def test_sparse_data_stay_sparse():
    n = 60_000  # as a dense matrix, 29 GB
    x, differences = cp.Variable(n), sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - np.sin(np.arange(n)))), [differences @ x <= 0.5])
    assert cl.solve(problem).status == "optimal"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: cl.verify(cp.Problem(cp.Minimize(x))), "not solved: variable 'x'"),
        (lambda x: cl.verify(x), "must be a cvxpy Problem"),
        (lambda x: cl.solve(cp.Problem(cp.Minimize(x)), tol=0), "tol must be"),
        (lambda x: cl.solve(cp.Problem(cp.Minimize(x * cp.Parameter(name="p")))), "without a value: 'p'"),
        (lambda x: cl.solve(cp.Problem(cp.Minimize(x), [x >= np.nan])), "NaN"),
        (lambda x: cl.solve(cp.Problem(cp.Maximize(x**4))), "not DCP"),
        (lambda x: cl.solve(cp.Problem(cp.Minimize(cp.Variable(integer=True)))), "integer"),
        (
            lambda x: cl.solve(
                cp.Problem(cp.Minimize(cp.quad_form(cp.hstack([x, x]), cp.psd_wrap(1 - np.eye(2)))))
            ),
            "not convex",
        ),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call(cp.Variable(name="x"))


def test_a_far_away_ball_does_not_hide_a_small_solution():
    def problem(shares, rows):
        scores = np.array([[-1, -1, 2, 0], [-2, 0, 2, 0], [2, 1, -1, -1]]) @ shares
        cost = np.array([-2, 2, 4, 1]) @ shares + cp.sum(cp.logistic(scores))
        return cp.Problem(cp.Minimize(cost), [shares >= 0, cp.sum(shares) == 1, *rows])

    v = cp.Variable(4)
    report = cl.solve(problem(v / 1e-6, [cp.norm(v) <= 1e9]))
    assert report.status == "optimal"
    assert report.value == pytest.approx(problem(v, []).solve(solver="CLARABEL"), rel=1e-6)
