"""Hand-written problems reach the specialised solvers, and near misses never get the wrong answer."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from sklearn.datasets import make_classification

import convexlin as cl
from convexlin.dispatch import solve as solving
from convexlin.dispatch.structure.recognise import recognise
from convexlin.duality.program.translation import Translation

pytestmark = pytest.mark.filterwarnings("ignore")
N, D = 40, 4
X, y = make_classification(N, D, n_redundant=0, flip_y=0.2, random_state=1)
s, weights, classes = 2.0 * y - 1, np.arange(N) % 3, np.arange(N) % 3
Y, WITH_ONES = np.eye(3)[classes], np.column_stack([X, np.ones(N)])


def with_slacks(w, b, nonneg=False):
    xi = cp.Variable(N, nonneg=nonneg)
    return 2 * cp.sum(xi) + cp.quad_form(w, np.eye(D)), [
        xi + cp.multiply(s, X @ w - b) >= 1,
        *[xi >= 0] * (not nonneg),
    ]


def in_a_loop(w, b):
    xi = cp.Variable(N)
    return cp.sum(xi) + cp.sum_squares(w), [s[i] * (X[i] @ w + b) >= 1 - xi[i] for i in range(N)] + [xi >= 0]


def one_vector(loss):
    v = cp.Variable(D + 1)
    return loss(WITH_ONES @ v) + cp.sum_squares(v[:D])


def hinge(scores, margin=1):
    return cp.sum(cp.pos(margin - cp.multiply(s, scores)))


def log_loss(scores):
    return cp.sum(cp.logistic(-cp.multiply(s, scores)))


def softmax(picked, intercept=True):
    W, b = cp.Variable((D, 3)), cp.Variable((1, 3))
    scores = X @ W + b if intercept else X @ W
    return cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(picked(scores)) + cp.sum_squares(W)


def dual_by_hand(quadratic):
    alpha = cp.Variable(N)
    return quadratic(alpha) / 2 - cp.sum(alpha), [alpha >= 0, alpha <= 2, s @ alpha == 0]


SPELLINGS = {
    "linear SVM": [
        lambda w, b: hinge(X @ w + b) + cp.sum_squares(w) / 2,
        lambda w, b: cp.mean(cp.maximum(0, 1 - cp.multiply(s, X @ w - b))) + 0.1 * cp.norm(w) ** 2,
        lambda w, b: hinge(w @ X.T + b, 2) / N + cp.sum(cp.square(w)) + 7,
        lambda w, b: (
            weights @ cp.neg(cp.multiply(s, sparse.csr_array(X) @ w + 3 * b) - 1) + cp.sum_squares(2 * w)
        ),
        lambda w, b: cp.sum(cp.pos(1 - (s[:, None] * X) @ w - s * b)) + cp.sum_squares(w),
        lambda w, b: cp.sum(cp.pos(1 - np.diag(s) @ (X @ w + b))) + cp.sum_squares(w),
        lambda w, b: hinge(X @ w) + cp.sum_squares(w),
        lambda w, b: hinge(X @ w + b) + cp.sum_squares(w) + b**2,
        lambda w, b: hinge(X @ w + b) + np.arange(1, D + 1) @ cp.square(w),
        lambda w, b: one_vector(hinge),
        with_slacks,
        lambda w, b: with_slacks(w, b, nonneg=True),
        in_a_loop,
        lambda w, b: dual_by_hand(lambda alpha: cp.sum_squares((s[:, None] * X).T @ alpha)),
    ],
    "kernel SVM": [
        lambda w, b: dual_by_hand(lambda a: cp.quad_form(a, cp.psd_wrap(np.outer(s, s) * (1 + X @ X.T) ** 2)))
    ],
    "logistic": [
        lambda w, b: log_loss(X @ w + b) + cp.sum_squares(w),
        lambda w, b: log_loss(X @ w - b) / N + 0.02 * cp.norm1(w),
        lambda w, b: log_loss(2 * (X @ w) + b) + cp.norm1(w) + cp.sum_squares(w),
        lambda w, b: -cp.sum(cp.multiply(y, X @ w + b) - cp.logistic(X @ w + b)) / N + cp.sum_squares(w),
        lambda w, b: cp.sum(cp.logistic(X @ w)) - y @ (X @ w) + cp.norm1(w),
        lambda w, b: one_vector(log_loss),
        lambda w, b: softmax(lambda scores: cp.multiply(Y, scores)),
        lambda w, b: softmax(lambda scores: scores[np.arange(N), classes], intercept=False),
    ],
    "lasso": [
        lambda w, b: cp.sum_squares(X @ w - y) / 2 + 3 * cp.norm1(w),
        lambda w, b: cp.sum_squares(y - X @ w - b) / N + 0.1 * cp.sum(cp.abs(2 * w)) + cp.sum_squares(w),
        lambda w, b: weights @ cp.square(sparse.csr_array(X) @ w + b - y) + cp.norm(w, 1),
        lambda w, b: cp.sum_squares(X @ (W := cp.Variable((D, 3))) - Y) + cp.sum(cp.abs(W)),
    ],
    "least squares": [
        lambda w, b: cp.sum_squares(X @ w - y),
        lambda w, b: cp.norm(y - X @ w - b) ** 2 / N + 0.3 * cp.sum_squares(w),
        lambda w, b: weights @ cp.square(X @ w + b - y),
        lambda w, b: one_vector(lambda scores: cp.sum_squares(scores - y)),
        lambda w, b: cp.sum_squares(X @ cp.Variable((D, 3)) - Y),
    ],
}
CRITERIA = [
    lambda w, b: hinge(X @ w + b),
    lambda w, b: hinge(sparse.csr_array(X) @ w, 3) / N,
    lambda w, b: weights @ cp.neg(cp.multiply(s, X @ w - b) - 1),
    lambda w, b: cp.sum(cp.pos(1 - (s[:, None] * WITH_ONES) @ cp.Variable(D + 1))),
    lambda w, b: (
        cp.sum(xi := cp.Variable(N, nonneg=True)),
        [cp.multiply(s, X @ w + b) >= 1 - xi],
    ),
]


def build(spelling):
    written = spelling(cp.Variable(D), cp.Variable())
    objective, constraints = written if isinstance(written, tuple) else (written, [])
    return cp.Problem(cp.Minimize(objective), constraints)


@pytest.mark.parametrize(("method", "spelling"), [(m, one) for m, many in SPELLINGS.items() for one in many])
def test_a_spelling_is_recognised_and_written_back_as_cvxpy_would(method, spelling):
    problem = build(spelling)
    optimum = problem.solve(solver="CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12)
    multipliers = [c.dual_value for c in problem.constraints]
    report = cl.solve(problem)
    assert (report.status, problem.status) == ("optimal", "optimal")
    assert report.solver == problem.solver_stats.solver_name == f"convexlin {method}"
    assert problem.value == approx(optimum, rel=1e-7)
    assert problem.objective.value == approx(report.value, rel=1e-12)
    for constraint, expected in zip(problem.constraints, multipliers, strict=True):
        assert constraint.dual_value == approx(expected, abs=1e-4)


@pytest.mark.parametrize("spelling", CRITERIA)
def test_the_perceptron_criterion_is_not_taken_for_an_svm(spelling):
    optimum, report = build(spelling).solve(solver="CLARABEL"), cl.solve(build(spelling))
    assert (
        report.status == "optimal"
        and report.value == approx(optimum, rel=1e-7)
        and "SVM" not in report.solver
    )


CHANGES = {
    "constraint": lambda p, v, rng: cp.Problem(
        p.objective, [*p.constraints, cp.sum(v) <= rng.uniform(0.1, 1)]
    ),
    "bound": lambda p, v, rng: cp.Problem(p.objective, [*p.constraints, v >= rng.uniform(1e-3, 0.1)]),
    "linear term": lambda p, v, rng: (
        p + cp.Problem(cp.Minimize(1e-3 * cp.sum(cp.multiply(rng.random(v.shape), v))))
    ),
    "shifted penalty": lambda p, v, rng: p + cp.Problem(cp.Minimize(cp.sum_squares(v - rng.random()))),
    "another penalty": lambda p, v, rng: p + cp.Problem(cp.Minimize(cp.max(cp.abs(v)))),
    "one entry": lambda p, v, rng: p + cp.Problem(cp.Minimize(cp.abs(cp.vec(v, order="C")[0]))),
}


@pytest.mark.parametrize("change", CHANGES)
@given(
    st.sampled_from([one for many in (*SPELLINGS.values(), CRITERIA) for one in many]), st.integers(0, 1000)
)
def test_a_near_miss_is_solved_as_itself(change, spelling, seed):
    rng, original = np.random.default_rng(seed), build(spelling)
    problem = CHANGES[change](original, original.variables()[seed % len(original.variables())], rng)
    optimum, status = problem.solve(solver="CLARABEL"), problem.status
    report = cl.solve(problem)
    assert report.status == status.removesuffix("_inaccurate")  # a limit on the slacks can be infeasible
    assert problem.value == approx(optimum, rel=1e-6)


def test_a_wrong_match_is_caught_by_the_check(monkeypatch):
    other, problem = recognise(Translation(cl.svm_primal(X, y, C=0.01))), cl.svm_primal(X, y, C=5)
    monkeypatch.setattr(solving, "recognise", lambda translation: other)
    assert cl.solve(problem).value == approx(problem.solve(solver="CLARABEL"), rel=1e-7)


def test_one_more_constraint_takes_the_general_route():
    svm = cl.svm_primal(X, y)
    assert cl.solve(cp.Problem(svm.objective, [*svm.constraints, svm.var_dict["w"] >= 0])).solver == "PIQP"
