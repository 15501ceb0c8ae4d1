"""Non-convex quadratic problems against eigenvalues, the secular equation and enumeration."""

import itertools
import json
import pickle

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import linalg, optimize

import convexlin as cl
from convexlin.duality.nonconvex.certificates import is_improving_ray, lower_bound, upper_bound
from convexlin.duality.nonconvex.quadratics import Lowered
from convexlin.duality.nonconvex.reading import Reading

few, seeds = settings(max_examples=5), st.integers(0, 10**6)


def symmetric(rng, n):
    return (M := rng.normal(size=(n, n))) + M.T


def fisher(seed=0, n=4, spread=0):
    rng = np.random.default_rng(seed)
    units, (B, W) = 10.0 ** rng.uniform(-spread, spread, n), rng.normal(size=(2, 3 * n, n))
    between, within, w = B[:2].T @ B[:2], W.T @ W, cp.Variable(n, name="w")
    values, vectors = linalg.eigh(between, within)
    S_b, S_w = (
        cp.Constant(S * np.outer(units, units), name=s) for S, s in ((between, "S_b"), (within, "S_w"))
    )
    scale = (cp.quad_form(w, S_w) == 1).set_label("scale")
    return cp.Problem(cp.Maximize(cp.quad_form(w, S_b)), [scale]), w, values, vectors / units[:, None]


def brackets(report, optimum):
    slack = 1e-12 * abs(optimum)
    return report.lower - slack <= optimum <= report.upper + slack


def head(dual):
    return [" ".join(line.split()) for line in str(dual).split("\nwhere")[0].splitlines()]


def test_fishers_dual_prints_as_the_book_has_it_and_gives_the_direction_back():
    problem, _, values, vectors = fisher()
    dual = pickle.loads(pickle.dumps(cl.dualize(problem)))
    assert isinstance(dual, cl.Dual) and head(dual) == ["minimize λ", "subject to λ S_w − S_b ⪰ 0"]
    assert dual.problem.solve(solver=cp.CLARABEL) == approx(values[-1]) == dual.multipliers["scale"].value
    assert np.abs(dual.recover()["w"]) == approx(np.abs(vectors[:, -1]))
    assert "Lagrangian" in str(dual.derivation()) and r"\succeq" in dual.latex()


@few
@given(seeds, st.sampled_from([0, 4]))
def test_fishers_problem_at_right_and_wrong_points(seed, spread):
    problem, w, values, vectors = fisher(seed, spread=spread)
    report = cl.solve(problem)
    assert (report.status, report.strong_duality) == ("optimal", "holds") and report.dual_attained is True
    assert brackets(report, values[-1]) and np.abs(w.value) == approx(np.abs(vectors[:, -1]))
    assert report.shadow_prices["scale"] == approx(values[-1]) == problem.constraints[0].dual_value
    w.value = vectors[:, -2]  # a KKT point too
    report = cl.verify(problem)
    assert report.status == "not_optimal" and report.witness.amount == approx(values[-1])
    w.value = report.witness.point["w"]
    assert cl.verify(problem).status == "optimal"
    w.value = w.value * (1 + 1e-5)
    assert cl.verify(problem).witness.constraint == "scale"


@few
@given(seeds, st.sampled_from([0, 1, 2]), st.booleans())
def test_the_trust_region_with_its_hard_case(seed, hard, as_norm):
    """`hard` is the dimension of the lowest eigenspace, where b has no part in it."""
    rng, x = np.random.default_rng(seed), cp.Variable(5, name="x")
    Q, values, parts = (
        linalg.qr(rng.normal(size=(5, 5)))[0],
        np.sort(rng.uniform(0, 3, 5)),
        rng.normal(size=5),
    )
    values[: max(hard, 1)], parts[:hard], radius = -1, 0, 6.0
    multiplier = (
        1 if hard else optimize.brentq(lambda t: linalg.norm(parts / (values + t)) - radius, 1 + 1e-12, 99)
    )
    optimum = -np.sum(parts[hard:] ** 2 / (values[hard:] + multiplier)) - multiplier * radius**2
    A = Q * values @ Q.T
    ball = (cp.norm(x) <= radius if as_norm else cp.sum_squares(x) <= radius**2).set_label("ball")
    problem = cp.Problem(cp.Minimize(cp.quad_form(x, (A + A.T) / 2) + 2 * (Q @ parts) @ x), [ball])
    report = cl.solve(problem)
    assert report.status == "optimal" and brackets(report, optimum) and linalg.norm(x.value) == approx(radius)
    assert report.multipliers["ball"] == approx(multiplier * (2 * radius if as_norm else 1))
    x.value = x.value * (1 - 1e-3)
    assert cl.verify(problem).witness.kind == "better_point"


@few
@given(seeds)
def test_partitioning_is_bracketed_by_its_dual(seed):
    W, x = symmetric(np.random.default_rng(seed), 8), cp.Variable(8, name="x")
    signs = np.array(list(itertools.product([-1.0, 1.0], repeat=8)))
    costs = np.sum(signs @ W * signs, axis=1)
    problem = cp.Problem(cp.Minimize(x @ cp.Constant(W, name="W") @ x), [x**2 == 1])
    dual = cl.dualize(problem)
    assert head(dual)[1] == "subject to W + diag(ν) ⪰ 0"
    bound, x.value = dual.problem.solve(solver=cp.CLARABEL), signs[costs.argmin()]
    report = cl.verify(problem)
    assert brackets(report, costs.min()) and report.lower == report.dual_value == approx(bound)
    if costs.min() - bound > 1e-4:
        assert (report.status, report.strong_duality, report.slater) == ("inconclusive", "unknown", "unknown")
        assert not report.shadow_prices and report.dual_attained is None
        with pytest.raises(ValueError, match="duality gap"):
            dual.recover()
    x.value = signs[costs.argmax()]
    better = cl.verify(problem).witness
    assert np.abs(better.point["x"]) == approx(1) and costs.min() - 1e-9 <= better.amount < costs.max()


def spellings():
    rng = np.random.default_rng(1)
    S, C, b = symmetric(rng, 3), rng.normal(size=(3, 2)), rng.normal(size=3)
    x, y, t, X = cp.Variable(3), cp.Variable(2), cp.Variable(), cp.Variable((3, 2))
    least, sphere = linalg.eigvalsh(S)[0], cp.sum_squares(x) == 1
    yield cp.Minimize(x @ (S @ x)), [x @ x == 1], least
    yield cp.Minimize(sum(S[i, j] * x[i] * x[j] for i, j in np.ndindex(3, 3))), [cp.norm(x) ** 2 == 1], least
    yield cp.Minimize(t), [cp.quad_form(x, S) <= t, sphere], least
    yield cp.Maximize(x @ C @ y), [sphere, cp.norm(y) - 1 <= 0], linalg.norm(C, 2)
    yield cp.Maximize(cp.trace(C.T @ X)), [np.eye(2) == X.T @ X], linalg.norm(C, "nuc")
    yield cp.Minimize(cp.sum_squares(2 * x - b)), [1 == cp.norm(x)], (2 - linalg.norm(b)) ** 2  # noqa: SIM300
    yield (
        cp.Maximize(cp.sum(cp.square(x - b) @ np.diag([1, 2, 3]))),
        [cp.abs(x) <= 1],
        (1 + abs(b)) ** 2 @ [1, 2, 3],
    )
    yield cp.Minimize((t - 0.25) ** 2), [cp.NonNeg(t**2 - 1)], 0.75**2
    yield cp.Minimize(b @ x), [cp.multiply(x, 1 - x) == 0], np.minimum(b, 0).sum()


@pytest.mark.parametrize(("objective", "constraints", "optimum"), list(spellings()))
def test_solve_and_dualize_agree_with_closed_forms(objective, constraints, optimum):
    problem = cp.Problem(objective, constraints)
    report, dual = cl.solve(problem), cl.dualize(problem)
    assert (
        report.status == "optimal"
        and brackets(report, optimum)
        and problem.objective.value == approx(optimum)
    )
    assert dual.problem.solve(solver=cp.CLARABEL) == approx(optimum)
    for variable, value in zip(problem.variables(), dual.recover().values(), strict=True):
        variable.value = value
    assert cl.verify(problem).status == "optimal"


@pytest.mark.filterwarnings("ignore:.*not DPP")
def test_the_dual_follows_parameters():
    x, radius, shift = cp.Variable(2), cp.Parameter(nonneg=True), cp.Parameter(2)
    dual = cl.dualize(cp.Problem(cp.Maximize(cp.sum_squares(cp.multiply(shift, x))), [cp.norm(x) <= radius]))
    for radius.value, shift.value in ((2, [1, 3]), (1, [5, 1])):
        assert dual.problem.solve(solver=cp.CLARABEL) == approx((radius.value * max(shift.value)) ** 2)


def test_products_of_linear_constraints_close_a_gap_of_the_lagrange_dual():
    S, x = symmetric(np.random.default_rng(2), 4), cp.Variable(4)
    values, vectors = linalg.eigh(S)
    report = cl.solve(cp.Problem(cp.Maximize(cp.quad_form(x, S)), [x @ x == 1, vectors[:, -1] @ x == 0]))
    assert (report.status, report.strong_duality) == ("optimal", "fails") and brackets(report, values[-2])
    assert report.dual_value == approx(values[-1]) and not report.shadow_prices


def test_a_large_block_or_constant_buys_no_pass():
    problem, w, _, vectors = fisher()
    v = cp.Variable(2, name="v", value=[0, 1])
    larger = problem.objective.expr + 1e9 * cp.quad_form(v, np.diag([1, 2])) + 1e12
    problem, w.value = cp.Problem(cp.Maximize(larger), [*problem.constraints, v @ v == 1]), vectors[:, -2]
    assert cl.verify(problem).status == "not_optimal"
    w.value = vectors[:, -1]
    assert cl.verify(problem).status == "optimal"


def test_data_far_from_the_origin():
    x = cp.Variable(2)
    report = cl.solve(
        cp.Problem(cp.Minimize(cp.sum_squares(x - [1e6, 1e6 + 0.25])), [cp.sum_squares(x - 1e6) == 1])
    )
    assert report.status == "optimal" and brackets(report, 0.75**2)


def test_infeasible_and_unbounded():
    x = cp.Variable(2, name="x")
    report = cl.solve(
        cp.Problem(cp.Minimize(x[0] * x[1]), [(x @ x == 1).set_label("a"), (x[0] >= 2).set_label("b")])
    )
    a, b = (report.witness.multipliers[label] for label in "ab")
    assert report.status == "infeasible" and a > 0 and 2 * b - a - b**2 / (4 * a) > 0
    report = cl.solve(cp.Problem(cp.Minimize(x[0] ** 2 - x[1] ** 2), [x >= 1]))
    start, direction = report.witness.point["x"], report.witness.direction["x"]
    assert report.status == "unbounded" and (start >= 1).all() and 0 <= direction[0] < direction[1]


def test_the_checker_rejects_what_is_nearly_right():
    problem, _, values, vectors = fisher()
    program, w = Lowered(Reading(problem)).program, vectors[:, -1]
    assert lower_bound(program, np.array([1, values[-1] * (1 + 1e-9)]), w).bound == approx(-values[-1])
    assert lower_bound(program, np.array([1, values[-1] * (1 - 1e-14)]), w) is None
    assert upper_bound(program, w * (1 + 1e-9)) is None
    assert not is_improving_ray(program, upper_bound(program, w), w)
    x = cp.Variable(2)  # the circle misses the corner by less than rounding can show
    touching = Lowered(Reading(cp.Problem(cp.Minimize(x[1]), [x @ x == 1, x >= [1, 1e-9]]))).program
    assert upper_bound(touching, np.array([1, 1e-9])) is None


def test_proofs_are_refused_and_reports_travel(tmp_path):
    problem = fisher()[0]
    cl.solve(problem, solver="CLARABEL")
    report = pickle.loads(pickle.dumps(cl.verify(problem, prove=True)))
    assert (report.status, report.proved, report.solver) == ("optimal", False, "CLARABEL")
    assert "convex" in report.proof_note and json.dumps(report.to_dict(), allow_nan=False) and str(report)
    with pytest.raises(ValueError, match="no proof: proofs and certificates are for convex"):
        report.save_certificate(tmp_path / "certificate.json")
    assert cl.solve(problem, time_limit=1e-9).status == "inconclusive"


@pytest.mark.parametrize("call", [cl.solve, cl.verify, cl.dualize, cl.lagrangian])
def test_what_is_not_quadratic_is_refused(call):
    x = cp.Variable(2)
    with pytest.raises(cl.UnsupportedProblem, match=r"not DCP.*Nor is it.*norm1"):
        call(cp.Problem(cp.Maximize(cp.sum_squares(x)), [cp.norm1(x) <= 1]))
    with pytest.raises(cl.UnsupportedProblem, match="the limit is 2000"):
        call(cp.Problem(cp.Maximize(cp.sum_squares(cp.Variable(3000)))))


def scatter_factors(extra):
    """Between and within, for three classes in four features and the `extra` ones made from them."""
    y = np.arange(60) % 3
    X = (
        np.random.default_rng(0).normal(size=(60, 4))
        + np.outer(y, [1, 0.5, 0, 0])
        + np.outer(y == 1, [0, 1, 1, 0])
    )
    X = np.column_stack([X, *extra(X, y)])
    means = np.array([X[y == k].mean(axis=0) for k in range(3)])[y]
    return means - X.mean(axis=0), X - means


@pytest.mark.parametrize("form", [lambda M, w: cp.quad_form(w, M.T @ M), lambda M, w: cp.sum_squares(M @ w)])
def test_fishers_problem_with_collinear_features(form):
    values, vectors = linalg.eigh(*(M.T @ M for M in scatter_factors(lambda X, y: [])))
    B, W = scatter_factors(lambda X, y: [X[:, 0], 0.3 * X[:, 1] - X[:, 2]])
    problem = cp.Problem(cp.Maximize(form(B, w := cp.Variable(6))), [form(W, w) == 1])
    report = cl.solve(problem)
    assert report.status == "optimal" and brackets(report, values[-1])
    for rank, status in ((-1, "optimal"), (-2, "not_optimal")):
        w.value = np.append(vectors[:, rank], [0, 0])
        assert cl.verify(problem).status == status


def test_what_is_only_nearly_collinear_gives_no_false_bound():
    """The fifth feature differs from the first by 1e-9 in one class, which separates that class."""
    B, W = scatter_factors(lambda X, y: [X[:, 0] + 1e-9 * (y == 1) + 1e-11 * np.sin(np.arange(60))])
    w = cp.Variable(5)
    assert cl.solve(cp.Problem(cp.Maximize(cp.sum_squares(B @ w)), [cp.sum_squares(W @ w) <= 1])).upper > 1e3
    for small in (1e-20 * w[0], -1e-20 * w[0] ** 2, 1e-20 * w[0] * w[2]):
        problem = cp.Problem(cp.Minimize((w[0] + w[1]) ** 2 + w[2] + small), [w[2] ** 2 == 1])
        assert not Lowered(Reading(problem)).program.is_collinear.any()


@few
@given(seeds, st.sampled_from([0, 3]))
def test_the_second_discriminant_direction(seed, spread):
    first, w, values, vectors = fisher(seed, spread=spread)
    S_w = first.constraints[0].args[0].args[1].value
    problem = cp.Problem(first.objective, [*first.constraints, vectors[:, -1] @ S_w @ w == 0])
    report = cl.solve(problem)
    assert report.status == "optimal" and report.value == approx(values[-2])
    assert report.strong_duality != "holds" and report.dual_value == approx(values[-1])
    w.value = vectors[:, 0]
    assert cl.verify(problem).status == "not_optimal"


def test_a_balanced_partition_is_bounded_within_its_equation():
    W, x = symmetric(np.random.default_rng(0), 4), cp.Variable(4)
    best = min(s @ W @ s for s in map(np.array, itertools.permutations([1, 1, -1, -1])))
    report = cl.solve(cp.Problem(cp.Minimize(cp.quad_form(x, W)), [x**2 == 1, cp.sum(x) == 0]))
    assert report.status == "optimal" and brackets(report, best)


def test_a_quotient_or_a_bare_norm_is_told_how_to_become_quadratic():
    x = cp.Variable(2)
    for objective, advice in ((x[0] ** 2 / cp.sum_squares(x), "denominator to 1"), (cp.norm(x), "Square it")):
        with pytest.raises(cl.UnsupportedProblem, match=advice):
            cl.solve(cp.Problem(cp.Maximize(objective), [x <= 1]))


def test_an_optimum_where_three_rows_meet_in_the_plane():
    x, y = cp.Variable(), cp.Variable()
    rows = [x + 2 * y >= -3, 2 * x * y + 4 * y**2 - x - 2 * y <= 3, y >= -1, x**2 + y**2 <= 9]
    report = cl.solve(cp.Problem(cp.Minimize(x + y - 2 * x**2 - 2 * y**2), rows))
    assert report.status == "optimal" and report.value == approx(-21)


def test_a_feature_without_scatter_within_the_classes_makes_fishers_problem_unbounded():
    w = cp.Variable(3)
    problem = cp.Problem(cp.Maximize(cp.sum(w) ** 2), [cp.quad_form(w, np.diag([1, 1, 0])) == 1])
    assert cl.solve(problem).status == "unbounded"


def test_a_divisor_may_get_its_value_after_the_dual_is_derived():
    x, divisor = cp.Variable(2), cp.Parameter(pos=True)
    dual = cl.dualize(cp.Problem(cp.Maximize(cp.quad_over_lin(x, divisor)), [cp.sum_squares(x) <= 1]))
    divisor.value = 4
    assert dual.problem.solve() == pytest.approx(0.25, rel=1e-6)
