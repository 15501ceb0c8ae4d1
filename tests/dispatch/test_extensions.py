"""Row losses with small additions reach their solvers in any spelling, and need no general solver after."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats
from sklearn import svm
from sklearn.isotonic import IsotonicRegression

import convexlin as cl
from convexlin.dispatch.structure.recognise import recognise
from convexlin.dispatch.structure.rows import general, local
from convexlin.dispatch.structure.rows.match import match as row_losses
from convexlin.dispatch.structure.rows.proposal import Proposal
from convexlin.duality.program.translation import Translation
from convexlin.solvers.interior import path
from tests.combinations import COMBINATIONS, combination
from tests.extensions import ADDITIONS, KERNEL_PROBLEMS, LOSSES, data, extension, gram, kernel_problem

pytestmark = pytest.mark.filterwarnings("ignore")
SMALL, TALL = data(200, 5), data(1500, 5)
CHANGES = [name for name in ADDITIONS if name not in ("nothing", "ridge", "entropy", "ℓ₃ ball")]


def solved_by_us(problem):
    report = cl.solve(problem)
    assert report.status == "optimal" and report.solver.startswith("convexlin")
    return report


def agrees_with_clarabel(problem):
    optimum = problem.solve(solver="CLARABEL")
    assert solved_by_us(problem).value == approx(optimum, rel=1e-6, abs=1e-8)
    assert problem.objective.value == approx(problem.value, rel=1e-9)
    assert all(np.max(constraint.violation()) < 1e-9 for constraint in problem.constraints)


@pytest.mark.parametrize(("place", "loss"), list(enumerate(LOSSES)))
def test_each_loss_agrees_with_clarabel(place, loss):
    agrees_with_clarabel(extension(SMALL, loss, CHANGES[place % len(CHANGES)]))


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("addition", ["entropy", "ℓ₃ ball"])
@pytest.mark.parametrize("steps", [local.MOST_STEPS, 0], ids=["Newton's steps", "general search"])
def test_any_other_rest_is_solved_at_its_own_size(loss, addition, steps, monkeypatch):
    monkeypatch.setattr(local, "MOST_STEPS", steps)
    if steps:
        monkeypatch.delattr(general, "GapRefinement")
    problem = extension(data(1100, 5), loss, addition)
    optimum = problem.solve(solver="CLARABEL")
    answer = recognise(Translation(problem)).solve(1e-12)
    assert [side.value for side in answer.checked] == approx([optimum] * 2, rel=1e-6)


@settings(max_examples=60, derandomize=True)
@given(
    st.sampled_from(list(LOSSES)),
    st.sampled_from(CHANGES),
    st.sampled_from(["plain", "heavy tails", "sparse", "integers", "collinear"]),
)
def test_tall_data_is_certified_with_no_general_solver(loss, addition, kind):
    solved_by_us(extension(data(1200, 5, kind), loss, addition))


@pytest.mark.parametrize(
    "spellings",
    [
        ("hinge", "hinge by slacks"),
        ("quantile", "quantile by maximum", "quantile by pos", "quantile by slacks"),
        ("ε-insensitive", "ε-insensitive by one slack", "ε-insensitive by two slacks"),
        ("Chebyshev", "Chebyshev by abs", "Chebyshev by rows"),
        ("logistic", "logistic by slacks"),
    ],
    ids=lambda spellings: spellings[0],
)
def test_spellings_have_one_optimum(spellings):
    values = [solved_by_us(extension(TALL, loss, "monotone")).value for loss in spellings]
    assert values == approx([values[0]] * len(values), rel=1e-8)


def test_bounds_are_met_exactly_and_priced_as_scipy_has_them():
    w = cp.Variable(TALL.d)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(TALL.X @ w - TALL.y)), [w >= 0])
    solved_by_us(problem)
    expected = optimize.nnls(TALL.X, TALL.y)[0]
    assert (expected == 0).any() and ((w.value == 0) == (expected == 0)).all()
    assert w.value == approx(expected, abs=1e-10)
    assert problem.constraints[0].dual_value == approx(2 * TALL.X.T @ (TALL.X @ expected - TALL.y), abs=1e-7)


def test_a_monotone_likelihood_pools_adjacent_violators():
    level, w = np.arange(TALL.n) % 12, cp.Variable(12)
    counts = np.random.default_rng(0).poisson(3 + level / 6)
    f = np.eye(12)[level] @ w
    solved_by_us(cp.Problem(cp.Minimize(cp.sum(cp.exp(f)) - counts @ f), [cp.diff(w) >= 0]))
    assert np.exp(w.value) == approx(IsotonicRegression().fit(level, counts).predict(np.arange(12)), rel=1e-7)


def test_a_quantile_with_no_features_is_the_sample_quantile():
    y, level = np.random.default_rng(0).lognormal(size=2001), cp.Variable(2)
    r = y - np.tile(np.eye(2), (1001, 1))[:2001] @ level
    solved_by_us(cp.Problem(cp.Minimize(cp.sum(cp.maximum(0.7 * r, -0.3 * r))), [level[0] == level[1]]))
    assert level.value == approx(stats.quantile(y, 0.7, method="inverted_cdf"), rel=1e-12)


def needs_no_repair(problem):
    with np.errstate(all="ignore"):
        point, dual = recognise(Translation(problem)).solve(1e-12).checked
        assert point.feasible and dual.feasible and point.value == approx(dual.value, rel=5e-9)


def test_a_variable_that_is_only_in_one_equation_needs_no_repair():
    needs_no_repair(extension(data(300, 10, "collinear"), "softmax", "nothing"))


def test_a_slack_leaves_room_beside_a_norm_with_a_tiny_weight():
    w, xi, radii = cp.Variable(TALL.d), cp.Variable(TALL.n), np.geomspace(1e-9, 0.2, TALL.n)
    rows = [cp.multiply(TALL.s, TALL.X @ w) >= 1 - xi + radii * cp.norm(w), xi >= 0]
    needs_no_repair(cp.Problem(cp.Minimize(cp.sum(xi) + cp.sum_squares(w)), rows))


@pytest.mark.parametrize("kind", ["plain", "raw units"])
def test_a_kink_inside_a_square_needs_no_repair_beside_a_norm_ball(kind):
    t = data(3000, 10, kind)
    w = cp.Variable(t.d)
    loss = cp.mean(cp.maximum(0, 1 - cp.multiply(t.s, t.X @ w + cp.Variable())) ** 2)
    needs_no_repair(cp.Problem(cp.Minimize(loss + 0.01 * cp.norm1(w)), [cp.norm(w) <= 0.3]))


def test_a_slack_below_the_rounding_of_one_does_not_stop_the_interior_point():
    state = np.zeros((6, 2, 1))
    state[path._FINITE, 0], state[path._ROOM], state[path._SLACK, 0] = 1.0, 1.0, 1e-20
    assert path._direction(np.array([-0.5]), state) == approx(-0.5)


@pytest.mark.parametrize("loss", ["logistic", "logistic by slacks", "exponential"])
@pytest.mark.parametrize("is_open", [False, True])
def test_saturated_rows_are_held_by_the_others_unless_a_feature_is_theirs_alone(loss, is_open):
    t = data(600, 5)
    t.X[:10] *= 200
    t.s[:10] = np.sign(t.X[:10] @ np.linalg.lstsq(t.X[10:], t.s[10:])[0])
    if is_open:
        t.X[:, -1] = t.s * (np.arange(t.n) < 10)
    problem = extension(t, loss, "nothing")
    problem = cp.Problem(problem.objective, [*problem.constraints, problem.var_dict["w"][0] <= 100])
    with np.errstate(all="ignore"):
        assert (recognise(Translation(problem)).solve(1e-12).hints.held is None) == is_open
    assert (cl.solve(problem).status == "optimal") != is_open


@pytest.mark.parametrize("is_open", [False, True])
def test_saturated_classes_are_held_unless_one_is_separable(is_open):
    t = data(600, 5)
    t.X[:10] *= 200
    t.classes[:10] = (t.X[:10] @ np.linalg.lstsq(t.X[10:], np.eye(3)[t.classes[10:]])[0]).argmax(axis=1)
    if is_open:
        t.X[:, -1] = (t.classes == 0) & (np.arange(t.n) < 100)
    scores = t.X @ (W := cp.Variable((t.d, 3)))
    loss = cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(cp.multiply(np.eye(3)[t.classes], scores))
    problem = cp.Problem(cp.Minimize(loss), [W[0] >= 0])
    with np.errstate(all="ignore"):
        assert (recognise(Translation(problem)).solve(1e-12).hints.held is None) == is_open
    assert (cl.solve(problem).status == "optimal") != is_open


@pytest.mark.parametrize("loss", ["hinge by slacks", "absolute", "logistic", "Poisson"])
def test_a_budget_on_the_losses_has_the_penalised_solution_and_its_weight_as_multiplier(loss):
    t = data(2500, 5)
    w = cp.Variable(t.d)
    total, own = LOSSES[loss](t, t.X @ w + cp.Variable(), w)
    solved_by_us(cp.Problem(cp.Minimize(cp.sum_squares(w) + 0.002 * total), own))
    expected, budget = w.value, total <= total.value
    report = solved_by_us(cp.Problem(cp.Minimize(cp.sum_squares(w)), [*own, budget]))
    assert report.value == approx(expected @ expected, rel=1e-7) and w.value == approx(expected, abs=1e-4)
    assert budget.dual_value == approx(0.002, rel=1e-2) and budget.violation() == 0


def test_a_budget_may_be_idle_or_out_of_reach():
    t = data(2100, 3)
    problem = cl.svm_primal(t.X, t.s)
    optimum, spent = cl.solve(problem).value, cp.sum(max(problem.variables(), key=lambda v: v.size)[t.s > 0])
    idle = cp.Problem(problem.objective, [*problem.constraints, spent <= t.n])
    assert solved_by_us(idle).value == approx(optimum, rel=1e-8) and idle.constraints[-1].dual_value == 0
    assert cl.solve(cp.Problem(problem.objective, [*problem.constraints, spent <= -1])).status == "infeasible"


def test_a_wrong_assumption_about_slacks_is_put_right():
    """Crammer and Singer's loss has rows with two active bounds, which the first elimination assumes away."""
    W, xi, own = cp.Variable((SMALL.d, 3)), cp.Variable(SMALL.n), np.eye(3)[SMALL.classes]
    scores = SMALL.X @ W
    right = cp.sum(cp.multiply(own, scores), axis=1)
    rows = [xi >= 0, *(xi >= 1 - own[:, k] + scores[:, k] - right for k in range(3))]
    problem = cp.Problem(cp.Minimize(cp.sum(xi) + cp.sum_squares(W)), rows)
    with np.errstate(all="ignore"):
        first = Proposal(row_losses(Translation(problem)), 1e-12, None).answer()
    assert first.checked is None
    agrees_with_clarabel(problem)


@pytest.mark.parametrize("name", COMBINATIONS)
def test_each_combination_agrees_with_clarabel(name):
    """With rows enough for the band, and for a budget's search."""
    agrees_with_clarabel(combination(data(2000 if "budget" in name else 700, 4), name))


def test_new_costs_keep_the_reading_of_the_rows_and_new_signs_do_not():
    w, xi, C = cp.Variable(TALL.d), cp.Variable(TALL.n), cp.Parameter(TALL.n, nonneg=True)
    rows = [cp.multiply(TALL.s, TALL.X @ w) >= 1 - xi, xi >= 0, w >= 0]
    problem, lowering, read = cp.Problem(cp.Minimize(C @ xi + cp.sum_squares(w)), rows), None, []
    for C.value in (np.ones(TALL.n), 1 + TALL.weights, TALL.weights):
        lowering = (translation := Translation(problem, lowering)).lowering
        with np.errstate(all="ignore"):
            read.append((found := row_losses(translation)).coefficients.sources)
            point, dual = found.solve(1e-12).checked
        fresh = cp.Problem(cp.Minimize(C.value @ xi + cp.sum_squares(w)), rows).solve(solver="CLARABEL")
        assert dual.feasible and [point.value, dual.value] == approx([fresh] * 2, rel=1e-7)
    assert read[0] is read[1] is not read[2]


@pytest.mark.parametrize("loss", ["hinge by slacks", "logistic", "Chebyshev by rows"])
def test_contradictory_additions_are_infeasible(loss):
    problem = extension(SMALL, loss, "simplex")
    crowded = cp.Problem(problem.objective, [*problem.constraints, problem.var_dict["w"] <= 0.1])
    assert cl.solve(crowded).status == "infeasible"
    assert recognise(Translation(crowded)).solve(1e-12).hints.farkas is not None


def test_a_row_of_zeros_that_fails_is_the_certificate():
    w, signs = cp.Variable(TALL.d), np.sign(TALL.X[:, 0]) * (np.arange(TALL.n) != 7)
    problem = cp.Problem(cp.Minimize(cp.norm1(w)), [cp.multiply(signs, TALL.X @ w) >= 1])
    with np.errstate(all="ignore"):
        assert np.count_nonzero(recognise(Translation(problem)).solve(1e-12).hints.farkas) == 1
    assert cl.solve(problem).status == "infeasible"


def test_rows_that_leave_a_direction_open_are_unbounded():
    w = cp.Variable(SMALL.d)
    assert cl.solve(cp.Problem(cp.Minimize(cp.sum(w)), [np.abs(SMALL.X) @ w <= 1])).status == "unbounded"


@pytest.mark.parametrize(
    ("loss", "addition"), [("hinge by slacks", "fair"), ("Poisson", "ℓ₂ ball"), ("logistic", "ridge")]
)
def test_a_sweep_gives_what_fresh_solves_give(loss, addition):
    def build(C):
        w = cp.Variable(TALL.d)
        f = TALL.X @ w + cp.Variable()
        (total, own), (penalty, added) = LOSSES[loss](TALL, f, w), ADDITIONS[addition](TALL, f, w)
        return cp.Problem(cp.Minimize(C * total + penalty), own + added)

    problem = build(C := cp.Parameter(nonneg=True))
    for C.value in (0.01, 0.012, 30.0, 1e-4):
        assert solved_by_us(problem).value == approx(cl.solve(build(C.value)).value, rel=1e-8)


@pytest.mark.parametrize("name", KERNEL_PROBLEMS)
def test_each_kernel_problem_agrees_with_clarabel(name):
    t = data(110, 5)
    agrees_with_clarabel(kernel_problem(t, name, gram(t)))


def test_a_linear_regression_dual_in_two_vectors_has_the_value_of_its_primal():
    up, down = cp.Variable(TALL.n, bounds=[0, 1]), cp.Variable(TALL.n, bounds=[0, 1])
    gain = TALL.y @ (up - down) - 0.5 * cp.sum(up + down) - cp.sum_squares(TALL.X.T @ (up - down)) / 2
    dual = solved_by_us(cp.Problem(cp.Maximize(gain), [cp.sum(up - down) == 0]))
    assert dual.value == approx(cl.solve(extension(TALL, "ε-insensitive", "ridge")).value, rel=1e-8)


def test_a_long_sum_of_equal_multipliers_holds_as_the_checker_adds_it():
    t = data(10_000, 5)
    alpha = cp.Variable(t.n)
    rows = [alpha >= 0, alpha <= 1 / t.n, t.s @ alpha == 0, cp.sum(alpha) >= 0.7]
    translation = Translation(cp.Problem(cp.Minimize(cp.sum_squares((t.X.T * t.s) @ alpha)), rows))
    with np.errstate(all="ignore"):
        assert recognise(translation).solve(1e-12).pair(translation.program)[0].feasible


def test_kernel_duals_have_the_multipliers_of_libsvm():
    K = gram(t := data(400, 5))
    for name, peer, target in (
        ("SVR by a norm", svm.SVR(kernel="precomputed", epsilon=0.5, tol=1e-9), t.y),
        ("one-class SVM", svm.OneClassSVM(kernel="precomputed", nu=0.1, tol=1e-9), None),
    ):
        problem, expected = kernel_problem(t, name, K), np.zeros(t.n)
        solved_by_us(problem)
        expected[peer.support_] = peer.fit(K, target).dual_coef_[0]
        assert K @ problem.variables()[0].value == approx(K @ expected, abs=1e-5)
