"""The builders, solved by cvxpy alone, against closed forms and scikit-learn."""

import pickle
import subprocess
import sys
from copy import deepcopy

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, optimize, sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.svm import SVC

import convexlin as cl


def sample(classes=2, seed=0, rows=36):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.normal(size=(rows, 3)) + 0.6 * y[:, None], y


def solved(problem):
    problem.solve(solver="CLARABEL")
    return problem


def value_of(problem, name):
    return problem.var_dict[name].value


BUILDERS = {
    "indicator": (3, lambda X, y, **k: cl.indicator_regression(X, y, 0.5, **k)),
    "fisher": (3, cl.fisher_lda),
    "shrunk fisher": (2, lambda X, y, **k: cl.fisher_lda(X, y, 0.3, **k)),
    "logistic": (2, cl.logistic),
    "elastic softmax": (3, lambda X, y, **k: cl.logistic(X, y, 2.0, 0.5, **k)),
    "entropy": (2, cl.conditional_max_entropy),
    "entropy of three": (3, cl.conditional_max_entropy),
    "perceptron": (2, cl.perceptron),
    "primal": (2, cl.svm_primal),
    "dual": (2, cl.svm_dual),
    "rbf": (2, lambda X, y, **k: cl.svm_dual(X, y, kernel="rbf", **k)),
}
each_builder = pytest.mark.parametrize(("classes", "build"), BUILDERS.values(), ids=BUILDERS)


@each_builder
def test_a_weight_equals_repeated_rows(classes, build):
    X, y = sample(classes)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    repeated = solved(build(X.repeat(weights, axis=0), y.repeat(weights)))
    assert solved(build(X, y, sample_weight=weights)).value == pytest.approx(repeated.value, rel=1e-6)


@each_builder
def test_containers_and_label_types_give_one_problem(classes, build):
    X, y = sample(classes)
    X.setflags(write=False)
    expected = build(X, y).solve()
    assert build(sparse.csc_matrix(X), y.tolist()).solve() == pytest.approx(expected, rel=1e-4)
    assert build(pd.DataFrame(X), pd.Series(np.array(list("abc"))[y])).solve() == pytest.approx(expected)


@each_builder
def test_problems_are_dpp_and_survive_pickling(classes, build):
    problem = build(*sample(classes))
    copy = pickle.loads(pickle.dumps(problem))
    assert problem.is_dpp() and type(copy) is type(problem)
    assert [c.label for c in copy.constraints] == [c.label for c in problem.constraints]
    assert solved(copy).value == pytest.approx(solved(problem).value)
    assert solved(deepcopy(problem)).value == pytest.approx(problem.value)


def test_a_problem_from_another_process_takes_new_variables():
    def run(code, given=None):
        command = [sys.executable, "-c", f"import pickle, sys, cvxpy as cp, convexlin as cl; {code}"]
        return subprocess.run(command, input=given, capture_output=True, check=True, timeout=60).stdout

    saved = run("pickle.dump(cl.svm_primal([[-1], [1]], [0, 1]), sys.stdout.buffer)")
    extend = "p = pickle.load(sys.stdin.buffer); extra = [cp.Variable() == 5 for _ in range(9)]; "
    value = run(extend + "print(cp.Problem(p.objective, p.constraints + extra).solve('CLARABEL'))", saved)
    assert float(value) == pytest.approx(0.5)


@pytest.mark.parametrize("build", [cl.svm_primal, cl.svm_dual, cl.logistic, cl.indicator_regression])
def test_sparse_data_stays_sparse(build):
    X, y = sample()
    (stored,) = (c for c in build(sparse.csr_array(X), y).constants() if c.name() == "X")
    assert sparse.issparse(stored.value)


@pytest.mark.parametrize("ridge", [0, 3.0])
def test_indicator_regression_is_ridge_on_the_one_hot_matrix(ridge):
    X, y = sample(3)
    problem, peer = solved(cl.indicator_regression(X, y, ridge)), Ridge(ridge).fit(X, np.eye(3)[y])
    np.testing.assert_allclose(value_of(problem, "W"), peer.coef_.T, atol=1e-7)
    np.testing.assert_allclose(value_of(problem, "b"), peer.intercept_, atol=1e-7)


def test_fisher_gives_the_ratio_and_the_direction_of_least_squares():
    X, y = sample()
    within = sum(np.cov(X[y == k].T) * 17 for k in (0, 1))
    difference = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
    problem = solved(cl.fisher_lda(X, y))
    ratio = difference @ linalg.solve(within, difference)
    assert problem.value == pytest.approx(ratio, rel=1e-6)
    assert abs(problem.constraints[0].dual_value) == pytest.approx(ratio, rel=1e-6)
    w, slope = cl.fisher_direction(problem), Ridge(0).fit(X, y).coef_
    assert w @ within @ w == pytest.approx(1, rel=1e-5)
    assert abs(w @ slope) == pytest.approx(linalg.norm(w) * linalg.norm(slope), rel=1e-7)


def test_between_scatter_is_the_weighted_mean_over_pairs():
    X, y = sample(3, rows=35)
    X = np.column_stack([X, np.full(35, 1e8 + 0.1)])
    pairs = [(0, 1), (0, 2), (1, 2)]
    gaps = [X[y == j, :3].mean(axis=0) - X[y == k, :3].mean(axis=0) for j, k in pairs]
    sizes = [(y == j).sum() * (y == k).sum() for j, k in pairs]
    constants = {c.name(): c.value for c in cl.fisher_lda(X, y).constants()}
    expected = np.average([np.outer(gap, gap) for gap in gaps], axis=0, weights=sizes)
    np.testing.assert_allclose(constants["S_b"][:3, :3], expected)
    assert not constants["S_b"][3].any() and not constants["S_w"][3].any()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
def test_logistic_matches_scikit_learn(classes, l1_ratio):
    X, y = sample(classes)
    problem = solved(cl.logistic(X, y, 2.0, l1_ratio))
    peer = LogisticRegression(C=2.0, l1_ratio=l1_ratio, solver="saga", tol=1e-10, max_iter=50_000).fit(X, y)
    ours = cl.logistic_probabilities(X, value_of(problem, "w"), value_of(problem, "b"))
    np.testing.assert_allclose(ours, peer.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("C", [0.3, np.inf])
def test_conditional_max_entropy_is_the_dual_of_logistic(classes, C):
    X, y = sample(classes)
    primal, dual = solved(cl.logistic(X, y, C)), solved(cl.conditional_max_entropy(X, y, C))
    probabilities = cl.logistic_probabilities(X, value_of(primal, "w"), value_of(primal, "b"))
    assert dual.value == pytest.approx(primal.value, rel=1e-6)
    np.testing.assert_allclose(value_of(dual, "P"), probabilities, atol=1e-4)
    if np.isinf(C):
        assert primal.value == pytest.approx(log_loss(y, probabilities, normalize=False))


def test_the_loaded_die_is_a_gibbs_distribution():
    faces = np.arange(1, 7)
    tilt = optimize.brentq(lambda t: np.average(faces, weights=np.exp(t * faces)) - 4.5, 0, 1)
    gibbs = np.exp(tilt * faces) / np.exp(tilt * faces).sum()
    np.testing.assert_allclose(value_of(solved(cl.max_entropy(faces, 4.5)), "p"), gibbs, atol=1e-5)


def test_the_perceptron_criterion_is_zero_only_when_separable():
    assert solved(cl.perceptron([[5], [6], [7], [8]], [0, 0, 1, 1])).value == pytest.approx(0, abs=1e-7)
    assert solved(cl.perceptron([[0, 0], [2, 2], [0, 2], [2, 0]], [0, 0, 1, 1])).value == pytest.approx(4)


@given(st.integers(0, 10**6), st.sampled_from([0.01, 1.0, 30.0]))
def test_the_maps_carry_each_svm_optimum_to_the_other_side(seed, C):
    X, y = sample(seed=seed, rows=15)
    primal, dual = solved(cl.svm_primal(X, y, C)), solved(cl.svm_dual(X, y, C))
    w, b = cl.svm_hyperplane(X, y, dual, C)
    assert w @ w / 2 + C * np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)).sum() == pytest.approx(
        primal.value, 1e-4
    )
    dual.var_dict["alpha"].value = cl.svm_alpha(primal)
    assert dual.objective.value == pytest.approx(primal.value, rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": "auto"},
        {"kernel": "poly", "degree": 2, "coef0": 1.0},
        {"kernel": lambda A, B: (A @ B.T) ** 2},
    ],
)
def test_kernel_duals_match_libsvm(options):
    X, y = sample()
    problem, peer = solved(cl.svm_dual(X, y, **options)), SVC(tol=1e-10, **options).fit(X, y)
    np.testing.assert_allclose(value_of(problem, "alpha")[peer.support_], abs(peer.dual_coef_[0]), atol=1e-3)
    assert cl.svm_intercept(X, y, problem, **options) == pytest.approx(peer.intercept_[0], abs=1e-3)


def test_a_tied_intercept_is_the_middle_of_its_range():
    X, y = [[0], [1], [2], [5]], [0, 0, 1, 1]
    w, b = cl.svm_hyperplane(X, y, solved(cl.svm_dual(X, y, 0.05)), 0.05)
    assert (w[0], b) == pytest.approx((0.3, -0.75), abs=1e-5)


def test_a_hard_margin_ignores_a_row_of_zero_weight():
    X, y, weights = [[-3], [5], [-1], [1], [2]], [0, 0, 0, 1, 1], [1, 0, 2, 1, 1]
    primal = solved(cl.svm_primal(X, y, np.inf, sample_weight=weights))
    dual = solved(cl.svm_dual(X, y, np.inf, sample_weight=weights))
    for alpha in cl.svm_alpha(primal, sample_weight=weights), value_of(dual, "alpha"):
        np.testing.assert_allclose(alpha, [0, 0, 0.5, 0.5, 0], atol=1e-6)
    w, b = cl.svm_hyperplane(X, y, dual, np.inf, sample_weight=weights)
    assert (w[0], b) == pytest.approx((1, 0), abs=1e-6)
    assert solved(cl.svm_primal(X, y, np.inf)).status == "infeasible"


@pytest.mark.parametrize("build", [cl.svm_primal, cl.svm_dual])
def test_a_sweep_over_C_compiles_once(build, monkeypatch):
    X, y = sample()
    expected = {C: solved(build(X, y, C)).value for C in (0.1, 10.0)}
    problem = build(X, y)
    problem.solve(solver="OSQP")
    monkeypatch.setattr(cp.reductions.chain.Chain, "apply", None)  # compiling again would call it
    for C, value in expected.items():
        problem.param_dict["C"].value = C
        found = problem.solve(solver="OSQP", warm_start=True)
        assert found == pytest.approx(value, rel=1e-3)


def test_a_builder_takes_another_constraint():
    X, y = sample()
    problem = cl.svm_primal(X, y)
    w = problem.var_dict["w"]
    extended = solved(cp.Problem(problem.objective, [*problem.constraints, w[0] == 0]))
    assert extended.value == pytest.approx(solved(cl.svm_primal(X[:, 1:], y)).value)


def test_a_map_refuses_an_unsolved_problem():
    X, y = sample()
    with pytest.raises(ValueError, match="not solved"):
        cl.svm_hyperplane(X, y, cl.svm_dual(X, y))
