"""`worst_case` and `conjugate` against closed forms and against solving the inner problem."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special

import convexlin as cl

rng = np.random.default_rng(0)
N, D = 8, 3
X = rng.normal(size=(N, D))
Y = np.sign(X @ np.ones(D))
X[-1], Y[-1] = X[:3].T @ Y[:3] / 3, -1  # a point among the other class
ROOT = np.eye(D) + 0.3 * rng.normal(size=(D, D))


def least(expression, constraints=()):
    return cp.Problem(cp.Minimize(expression), list(constraints)).solve(solver=cp.CLARABEL)


def lines(printed):
    return [" ".join(line.split()) for line in str(printed).splitlines()]


SETS = {
    "ball": lambda u: [cp.norm(u - 1) <= 2],
    "box": lambda u: [u <= 1, u >= -2],
    "budget": lambda u: [cp.norm_inf(u) <= 1, cp.norm1(u) <= 1.5],
    "ellipsoid": lambda u: [cp.quad_form(u, ROOT @ ROOT.T) <= 1],
    "p-norm": lambda u: [cp.pnorm(u, 3, approx=False) <= 1],
    "entropy": lambda u: [cp.sum(cp.entr(u)) >= 0.9, cp.sum(u) == 1],
    "second-order cone": lambda u: [cp.SOC(2 - u[0] / 2, u)],
    "rotated cone": lambda u: [cp.RSOC(u[0], u[1], u[2:]), u[0] + u[1] <= 1],
    "exponential cone": lambda u: [cp.ExpCone(u[0], u[1], u[2]), cp.abs(u) <= 1],
    "matrix inequality": lambda u: [cp.bmat([[1 + u[0], u[1]], [u[1], 1 - u[2]]]) >> 0, u[2] >= u[0]],
}


@pytest.mark.parametrize("name", SETS)
def test_the_value_is_the_inner_optimum_and_any_solver_path_takes_it(name):
    x, u = cp.Variable(D), cp.Variable(D)
    worst = cl.worst_case((1 + u) @ x - cp.sum_squares(u) / 4, over=[u], subject_to=SETS[name](u))
    assert worst.is_convex() and worst.strong_duality == "holds" and u.value is None
    problem = cp.Problem(cp.Minimize(worst + cp.sum_squares(x - [1, -2, 3])))
    optimum, report = problem.solve(), cl.solve(problem)
    assert report.status == cl.verify(problem).status == "optimal" and report.value == approx(
        optimum, rel=1e-3
    )
    assert worst.value == approx(-least(cp.sum_squares(u) / 4 - (1 + u) @ x.value, SETS[name](u)), rel=1e-5)


@pytest.mark.parametrize(
    "spelling", ["rows of a matrix", "each entry", "a loop", "a loop inside", "constraints"]
)
def test_the_robust_svm_has_a_norm_in_each_hinge(spelling):
    w, b, u, U, extra = cp.Variable(D), cp.Variable(), cp.Variable(D), cp.Variable((N, D)), []
    if spelling == "rows of a matrix":
        hinges = cp.sum(cp.pos(1 - cp.multiply(Y, (X + U) @ w + b)))
        loss = cl.worst_case(hinges, over=[U], subject_to=[cp.norm(U, axis=1) <= 0.2])
    elif spelling == "a loop inside":
        hinges = sum(cp.pos(1 - Y[i] * ((X[i] + U[i]) @ w + b)) for i in range(N))
        loss = cl.worst_case(hinges, [U], [cp.norm(U[i, :]) <= 0.2 for i in range(N)])
    elif spelling == "a loop":
        ball = [cp.norm(u) <= 0.2]
        loss = sum(
            cl.worst_case(cp.pos(1 - y * ((x + u) @ w + b)), [u], ball) for x, y in zip(X, Y, strict=True)
        )
    else:
        misses = cl.worst_case(1 - cp.multiply(Y, X @ w + u @ w + b), [u], [cp.norm(u) <= 0.2])
        slack = cp.Variable(N, nonneg=True)
        loss, extra = (
            (cp.sum(slack), [misses <= slack]) if spelling == "constraints" else (cp.sum(cp.pos(misses)), [])
        )
    assert (
        1
        < least(loss, extra)
        == approx(least(cp.sum(cp.pos(1 - cp.multiply(Y, X @ w + b) + 0.2 * cp.norm(w)))))
    )


def test_wasserstein_robust_logistic_regression():
    """Shafieezadeh-Abadeh, Mohajerin Esfahani and Kuhn's finite program."""
    w, price, shift = cp.Variable(D), cp.Variable(), cp.Variable(D)
    kept, flipped = cp.Variable(N, nonneg=True), cp.Variable(N, nonneg=True)
    loss, other = (cp.logistic(sign * cp.multiply(Y, X @ w)) for sign in (-1, 1))
    ball = [kept + flipped == 1 / N, cp.norm1(shift) + 2 * cp.sum(flipped) <= 0.05]
    worst = cl.worst_case(kept @ loss + flipped @ other + shift @ w, [kept, flipped, shift], ball)
    published = 0.05 * price + cp.sum(cp.maximum(loss, other - 2 * price)) / N
    assert least(worst) == approx(least(published, [cp.norm_inf(w) <= price]))


@settings(max_examples=5)
@given(st.integers(0, 10**6), st.sampled_from([0.01, 0.5]))
def test_the_kl_robust_loss_is_a_log_sum_exp(seed, radius):
    """Hu and Hong: min over λ of λρ + λ log E exp(loss/λ)."""
    w, p, rho = (
        cp.Variable(D, value=np.random.default_rng(seed).normal(size=D)),
        cp.Variable(N),
        cp.Parameter(value=1),
    )
    losses = cp.square(X @ w - Y)
    worst = cl.worst_case(p @ losses, [p], [cp.sum(cp.rel_entr(p, 1 / N)) <= rho, cp.sum(p) == 1])
    rho.value, at = radius, losses.value
    published = optimize.minimize_scalar(
        lambda t: t * radius + t * special.logsumexp(at / t, b=1 / N),
        bounds=(1e-3, 1e4),
        options={"xatol": 1e-9},
    )
    assert worst.value == approx(published.fun, rel=1e-5)


def test_an_uncertain_covariance_a_curved_factor_and_an_absolute_value():
    w, S, u = (
        cp.Variable(D, nonneg=True, value=[0.2, 0.3, 0.5]),
        cp.Variable((D, D), PSD=True),
        cp.Variable(D),
    )
    risk = cl.worst_case(w @ S @ w, [S], [cp.abs(S - np.eye(D)) <= 0.1])
    assert risk.value == approx(w.value @ w.value + 0.1)
    assert cl.worst_case(w @ cp.log(u), [u], [cp.sum(u) <= 1]).value == approx(w.value @ np.log(w.value))
    error = cl.worst_case(cp.square(u @ w - 3), [u], [cp.abs(u) <= 1])
    assert pickle.loads(pickle.dumps(error)).value == approx(16)


def test_the_decision_may_be_an_integer():
    z, u = cp.Variable(3, boolean=True), cp.Variable(3)
    worst = cl.worst_case((u - 2) @ z, [u], [cp.norm1(u) <= 3, u <= 2.5])
    assert cp.Problem(cp.Minimize(worst)).solve() == approx(-3)


def test_it_prints_the_counterpart():
    x, u = cp.Variable(2, name="x"), cp.Variable(2, name="u")
    A, b = cp.Constant(np.array([[1.0, 1], [-1, 0], [0, -1]]), name="A"), cp.Constant([1.0, 2, 3], name="b")
    worst = cl.worst_case(u @ x, [u], [A @ u <= b])
    printed = "\n".join(lines(worst))
    assert all(
        part in printed for part in ("maximize uᵀx over u", "minimize bᵀλ over λ", "Aᵀλ = x", "duality holds")
    )
    assert r"\text{Robust counterpart}" in worst._repr_latex_().replace("textbf", "text")


def test_it_says_when_strong_duality_is_not_established():
    x, u, radius = cp.Variable(), cp.Variable(2), cp.Parameter(nonneg=True, value=1)
    with pytest.warns(cl.DualityWarning, match="not established"):  # the supremum is −1, and the dual's 0
        gap = cl.worst_case(x - cp.exp(-u[0]), [u], [cp.quad_over_lin(u[0], u[1]) <= 0])
    assert gap.strong_duality == "unknown" and "not established" in str(gap)
    worst = cl.worst_case(x * u[0], [u], [cp.sum_squares(u) <= radius])
    assert worst.strong_duality == "holds"
    radius.value = 0
    assert worst.strong_duality == "unknown"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda x, u: (cp.norm(x + u), [u], [cp.norm(u) <= 1]), "not concave"),
        (lambda x, u: (cp.sum(cp.pos(cp.multiply(u, x))), [u], [cp.norm(u) <= 1]), "share variables"),
        (lambda x, u: (cp.pos(u[0] * x[0]) + cp.pos(u[1]), [u], [u[0] <= 1, u[0] + u[1] <= 1]), "share var"),
        (
            lambda x, u: (cp.sum(cp.pos(cp.multiply(u, x))), [u], [np.ones((2, 2)) @ u <= 1]),
            "share variables",
        ),
        (lambda x, u: (-cp.sum_squares(x - u), [u], []), "otherwise than as a factor"),
        (lambda x, u: (u @ cp.square(x), [u], [cp.norm(u) <= 1]), "not convex in the other"),
        (lambda x, u: (u @ x - cp.norm(x), [u], [cp.norm(u) <= 1]), "not convex in the other"),
        (lambda x, u: (u @ x, [u], [u <= x]), "'x', which is not in over"),
        (lambda x, u: (u @ x, [u], [cp.norm(u) >= 1]), "not DCP"),
        (lambda x, u: (u @ x, [u], [u >= 1, u <= 0]), "empty"),
        (lambda x, u: (u @ x, [u[0]], []), "not of slices"),
    ],
)
def test_bad_input(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        cl.worst_case(*make(cp.Variable(2, name="x"), cp.Variable(2, name="u")))


AT = np.array([0.2, 0.3, 0.5])
CONJUGATES = {
    "quadratic": (
        lambda x: cp.quad_form(x, ROOT @ ROOT.T) / 2,
        AT,
        AT @ np.linalg.solve(ROOT @ ROOT.T, AT) / 2,
    ),
    "inside the dual ball": (cp.norm1, AT, 0),
    "outside it": (cp.norm_inf, 1.01 * AT, np.inf),
    "log-sum-exp": (cp.log_sum_exp, AT, AT @ np.log(AT)),
    "entropy": (lambda x: -cp.sum(cp.entr(x)), AT, np.exp(AT - 1).sum()),
    "barrier": (lambda x: -cp.sum(cp.log(x)), -AT, -3 - np.log(AT).sum()),
    "outside the barrier's": (lambda x: -cp.sum(cp.log(x)), AT, np.inf),
    "hinge": (lambda x: cp.sum(cp.pos(1 - x)), -AT, -1),
    "logistic": (lambda x: cp.sum(cp.logistic(x)), AT, -np.sum(special.entr(AT) + special.entr(1 - AT))),
}


@pytest.mark.parametrize("name", CONJUGATES)
def test_conjugates_of_the_books_table(name):
    (f, at, expected), x, y = CONJUGATES[name], cp.Variable(3, name="x"), cp.Variable(3)
    star = cl.conjugate(f(x), x)
    assert star(at).value == approx(expected, abs=1e-6) and star(2 * y).is_convex()
    # The conjugate of the conjugate is the function.
    assert cl.conjugate(star(x), x)(3 * AT).value == approx(f(3 * AT).value, abs=1e-6)


def test_a_conjugate_prints_with_its_domain():
    x = cp.Variable(3, name="x")
    assert lines(cl.conjugate(cp.norm1(x), x))[:3] == [
        "given f(x) = ‖x‖₁",
        "conjugate f*(y) = 0",
        "for ‖y‖∞ ≤ 1",
    ]
    positive = cp.Variable(nonneg=True)
    assert cl.conjugate(positive**2, positive)(-2).value == approx(0, abs=1e-7)
    with pytest.raises(ValueError, match="shape of x"):
        cl.conjugate(cp.norm1(x), x)([1, 2])
    with pytest.raises(cl.UnsupportedProblem, match="besides x"):
        cl.conjugate(cp.norm1(x - positive), x)


def test_a_pickle_names_no_private_module():
    x, u = cp.Variable(2, name="x"), cp.Variable(2, name="u")
    worst = cl.worst_case(u @ x, [u], [u <= 1, u >= -2])
    stored = pickle.dumps((cp.Problem(cp.Minimize(worst), [x >= 1]), worst, cl.conjugate(cp.norm1(x), x)))
    problem, again, star = pickle.loads(stored)
    assert b"convexlin." not in stored and str(again) == str(worst)
    assert problem.solve() == approx(2) == again.value and star([2, 0]).value == np.inf


def test_in_the_print_of_a_problem_it_is_one_line():
    x, u = cp.Variable(2, name="x"), cp.Variable(2, name="u")
    worst = cl.worst_case(u @ x, [u], [cp.norm(u) <= 1])
    assert str(cp.Problem(cp.Minimize(worst + 1), [worst <= 3])).count("\n") == 1
    assert "\n" not in repr(cp.Problem(cp.Minimize(worst))) and "Robust counterpart" in f"{worst}"


def test_the_marginal_of_a_transport_plan_is_known_to_be_nonnegative():
    x, p, plan = cp.Variable(2, value=[1, -3]), cp.Variable(2), cp.Variable((2, 2))
    ball = [p == cp.sum(plan, axis=0), plan >= 0, cp.sum(plan, axis=1) == 0.5, plan[0, 1] + plan[1, 0] <= 0.1]
    assert cl.worst_case(p @ cp.abs(x), [p, plan], ball).value == approx(0.4 + 0.6 * 3, rel=1e-4)
    with pytest.raises(cl.UnsupportedProblem, match="not convex"):
        cl.worst_case(p @ cp.abs(x), [p, plan], [p <= cp.sum(plan, axis=0), *ball[1:]])
