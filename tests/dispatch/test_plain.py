"""One smooth loss with a ridge, a lasso or bounds: every route of Newton's method, alone and in a sweep."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.linear_model import Lasso, PoissonRegressor

import convexlin as cl
from convexlin.dispatch import memory
from convexlin.dispatch.structure.plain import Plain
from convexlin.dispatch.structure.recognise import recognise
from convexlin.dispatch.structure.rows import boxed
from convexlin.duality.program.translation import Translation
from convexlin.solvers.data.design import Design
from convexlin.solvers.newton import linear_model
from tests.extensions import ADDITIONS, LOSSES, data, extension

pytestmark = pytest.mark.filterwarnings("ignore")


def text_like():
    t = data(300, 5)
    t.X, t.d = 3 * sparse.random_array((300, 5200), density=0.01, rng=0, format="csr"), 5200
    return t


SHAPES = {
    "tall": data(4000, 30),
    "raw": data(4000, 30, "raw units"),
    "wide": data(110, 260),
    "text": text_like(),
}


def needs_no_repair(problem):
    with np.errstate(all="ignore"):
        structure = recognise(Translation(problem))
        point, dual = structure.solve(1e-12).checked
        assert isinstance(structure.current, Plain) and point.feasible and dual.feasible
    assert point.value == approx(dual.value, rel=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("addition", ["ridge", "lasso", "elastic net, w ≥ 0"])
@pytest.mark.parametrize(
    "loss", ["weighted square", "squared hinge", "Poisson with offsets", "logistic likelihood"]
)
def test_the_checker_takes_each_answer_as_it_comes(loss, addition, shape):
    needs_no_repair(extension(SHAPES[shape], loss, addition))


@pytest.mark.parametrize(("loss", "addition"), [("Huber", "ridge"), ("square", "box")])
def test_what_is_too_wide_for_the_interior_point_comes_back(loss, addition, monkeypatch):
    monkeypatch.setattr(boxed, "match", lambda coefficients: None)
    needs_no_repair(extension(SHAPES["text"], loss, addition))


def test_coefficients_are_those_of_scikit_learn():
    t = data(100, 160)
    for loss, addition, peer, target in (
        ("Poisson", "ridge", PoissonRegressor(alpha=1 / t.n, solver="newton-cholesky", tol=1e-12), t.counts),
        ("square", "lasso", Lasso(1 / 200, tol=1e-10, max_iter=100_000, precompute=True), t.y),
    ):
        cl.solve(problem := extension(t, loss, addition))
        assert problem.var_dict["w"].value == approx(peer.fit(t.X, target).coef_, abs=1e-6)


def test_bounds_in_any_spelling_and_unit_are_met_exactly_and_priced():
    t = data(200, 4)
    w = cp.Variable(4, bounds=[-np.inf, 0.3])
    floors, scores = [-3 * w <= 0.1, w[:2] >= -1], 7 * (t.X @ w) - cp.Variable()
    problem = cp.Problem(cp.Minimize(cp.sum_squares(scores - 9 * t.y)), floors)
    problem.solve(solver="CLARABEL")
    expected = [w.value, *(c.dual_value for c in floors)]
    needs_no_repair(problem)
    assert cl.solve(problem).solver == "convexlin proximal Newton"
    assert {0.3, -0.1 / 3} <= set(w.value)
    for found, value in zip([w.value, *(c.dual_value for c in floors)], expected, strict=True):
        assert found == approx(value, rel=1e-5, abs=1e-4)


def test_a_constant_column_that_a_bound_holds_away_from_zero():
    t = data(200, 4)
    t.X[:, 0] = 2.0
    problem = extension(t, "Poisson", "ridge")
    problem = cp.Problem(problem.objective, [problem.var_dict["w"] >= 0.1])
    assert cl.solve(problem).value == approx(problem.solve(solver="CLARABEL"), rel=1e-6)


def test_a_fit_that_fails_is_left_to_the_general_family(monkeypatch):
    problem = extension(data(200, 4), "Poisson", "ridge")
    value = cl.solve(problem).value
    monkeypatch.setattr(linear_model, "MAX_STEPS", 1)
    report = cl.solve(problem)
    assert (report.solver, report.value) == ("convexlin proximal Newton", approx(value, rel=1e-10))


def test_counts_that_are_all_zero_have_no_optimum():
    t = data(200, 4)
    t.counts[:] = 0
    assert cl.solve(extension(t, "Poisson", "ridge")).status == "unattained"


def swept(t, loss, addition, C):
    w = cp.Variable(t.d)
    f = t.X @ w + cp.Variable()
    (total, _), (penalty, added) = LOSSES[loss](t, f, w), ADDITIONS[addition](t, f, w)
    return cp.Problem(cp.Minimize(C * total + penalty), added)


@pytest.mark.parametrize("addition", ["ridge", "ridge, w ≥ 0", "monotone"])
def test_a_sweep_takes_about_one_step_a_value_and_few_hessians(addition, monkeypatch):
    t, grams, steps, gram = SHAPES["tall"], [], 0, Design.gram
    problem = swept(t, "logistic", addition, C := cp.Parameter(nonneg=True))
    for C.value in np.geomspace(0.5, 1, 4):
        cl.solve(problem)
    monkeypatch.setattr(Design, "gram", lambda *arguments: grams.append(1) or gram(*arguments))
    for C.value in np.geomspace(1.2, 10, 10):
        report = cl.solve(problem)
        steps += problem.solver_stats.num_iters
    assert steps <= 13 and len(grams) <= 1
    assert report.value == approx(cl.solve(swept(t, "logistic", addition, 10)).value, rel=1e-11)


def test_new_weights_targets_and_penalties_are_not_taken_for_the_old_ones():
    t, w, rng = data(300, 6), cp.Variable(6), np.random.default_rng(0)
    weights, y, l1 = cp.Parameter(t.n, nonneg=True), cp.Parameter(t.n), cp.Parameter(nonneg=True)
    problem = cp.Problem(cp.Minimize(weights @ cp.square(t.X @ w - y) + l1 * cp.norm1(w)), [w <= 0.2])
    for l1.value in (30.0, 0.0, 300.0, 1.0):
        weights.value, y.value = rng.lognormal(sigma=3, size=t.n), t.y + rng.normal(size=t.n)
        report = cl.solve(problem)
        twin = cp.Problem(problem.objective, problem.constraints)
        assert report.solver == "convexlin proximal Newton" and problem.solver_stats.num_iters < 6
        assert report.value == approx(twin.solve(solver="CLARABEL", ignore_dpp=True), rel=1e-7)


@pytest.mark.parametrize("curve", [lambda t: 1 / t**2 - 1 / t, lambda t: np.log(t) ** 2, lambda t: t * t])
def test_a_path_that_is_quadratic_in_some_coordinate_is_foretold_exactly(curve):
    path = tuple(((t, 5.0), np.array([curve(t), 0.1])) for t in (1.0, 1.2, 1.5, 1.7))
    z = memory.extrapolate(path, (2.0, 5.0))
    assert z[0] == approx(curve(2.0), rel=1e-12) and z[1] == 0.1
    for place in (2.0, 6.0), (1.2, 5.0), (1e-3, 5.0):  # two Parameters move; it turns back; it leaps
        assert memory.extrapolate(path, place) is None


@pytest.mark.parametrize(
    ("kind", "loss", "addition"),
    [("collinear", "logistic by slacks", "nothing"), ("raw units", "softmax", "groups")],
)
def test_single_precision_neither_runs_along_a_null_space_nor_hides_a_weak_penalty(kind, loss, addition):
    t = data(3500, 30, kind)
    w = cp.Variable(t.d)
    f = t.X @ w + cp.Variable()
    (total, own), (penalty, added) = LOSSES[loss](t, f, w), ADDITIONS[addition](t, f, w)
    with np.errstate(all="ignore"):
        problem = cp.Problem(cp.Minimize(30 * total + penalty), own + added)
        point, dual = recognise(Translation(problem)).solve(1e-12).checked
        assert point.feasible and dual.feasible and point.value == approx(dual.value, rel=1e-9)
