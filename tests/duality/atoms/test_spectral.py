"""Atoms that are written as epigraphs: functions of eigenvalues or singular values, and `sum_largest`."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import convexlin as cl
from convexlin.duality.program.translation import Translation
from convexlin.duality.search import conic

pytestmark = pytest.mark.filterwarnings("ignore")

ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]


def rotated(*eigenvalues):
    matrix = ROTATION * eigenvalues @ ROTATION.T
    return (matrix + matrix.T) / 2


def minimise(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def graphical_lasso(rng, side, variance=1.0):
    S, T = variance * np.cov(rng.normal(size=(side, 3 * side))), cp.Variable((side, side), PSD=True)
    return minimise(cp.trace(S @ T) - cp.log_det(T) + 0.1 * variance * cp.sum(cp.abs(T)))


def design(criterion):
    def build(rng, side):
        V, shares = rng.normal(size=(side, 4 * side)), cp.Variable(4 * side)
        return minimise(-criterion(V @ cp.diag(shares) @ V.T), shares >= 0, cp.sum(shares) == 1)

    return build


def ellipsoid(rng, side):
    X = cp.Variable((side, side), PSD=True)
    return minimise(-cp.log_det(X), *(a @ X @ a <= 1 for a in rng.normal(size=(3 * side, side))))


def low_rank(rng, side):
    return rng.normal(size=(side, 2)) @ rng.normal(size=(2, side + 1))


def completion(rng, side):
    M = low_rank(rng, side)
    seen, X = 1.0 * (rng.random(M.shape) < 0.6), cp.Variable(M.shape)
    return minimise(cp.normNuc(X), cp.multiply(seen, X) == seen * M)


def robust_pca(rng, side):
    M = low_rank(rng, side) + 5 * (rng.random((side, side + 1)) < 0.1)
    L, S = cp.Variable(M.shape), cp.Variable(M.shape)
    return minimise(cp.normNuc(L) + cp.sum(cp.abs(S)) / np.sqrt(side), L + S == M)


def spectral_fit(rng, side):
    x, (target, *basis) = cp.Variable(side), rng.normal(size=(side + 1, side, side + 1))
    return minimise(cp.sigma_max(target - sum(x[i] * B for i, B in enumerate(basis))))


def partition_bound(rng, side):
    x, A = cp.Variable(side), rng.normal(size=(side, side))
    return minimise(cp.lambda_sum_largest(A + A.T + cp.diag(x), 2.5), cp.sum(x) == 0)


def tail_risk(rng, side):
    x = cp.Variable(side)
    return minimise(cp.cvar(rng.normal(size=(20 * side, side)) @ x, 0.9), x >= 0, cp.sum(x) == 1)


ORDINARY = {
    "graphical lasso": graphical_lasso,
    "D-optimal design": design(cp.log_det),
    "E-optimal design": design(cp.lambda_min),
    "ellipsoid": ellipsoid,
    "completion": completion,
    "robust PCA": robust_pca,
    "spectral fit": spectral_fit,
    "partition bound": partition_bound,
    "tail risk": tail_risk,
}


@pytest.mark.parametrize("side", [4, 12])
@pytest.mark.parametrize("name", ORDINARY)
def test_clarabels_answer_is_verified_with_no_second_solve(name, side, monkeypatch):
    problem = ORDINARY[name](np.random.default_rng(side), side)
    optimum = problem.solve(solver="CLARABEL")
    monkeypatch.setattr(conic, "solve_by_clarabel", lambda *_, **__: pytest.fail("a conic solver was called"))
    report = cl.verify(problem)
    assert (report.status, report.slater) == ("optimal", "holds")
    assert [report.lower, report.upper] == approx([optimum] * 2, rel=1e-6)


def nearest(atom, target, **attributes):
    X = cp.Variable(np.shape(target), **attributes)
    return minimise(atom(X) + cp.sum_squares(X - target) / 2)


def with_unit_trace(atom):
    X = cp.Variable((4, 4), symmetric=True)
    return minimise(atom(X), cp.trace(X) == 1)


def projection(atom, bound, target):
    X = cp.Variable(np.shape(target))
    return minimise(cp.sum_squares(X - target), atom(X) <= bound)


SKEW = np.triu(np.ones((4, 4)), 1) - np.tril(np.ones((4, 4)), -1)

# name: (problem, optimum)
CLOSED_FORMS = {
    "all eigenvalues tie": (lambda: with_unit_trace(cp.lambda_max), 1 / 4),
    "fractional k": (lambda: with_unit_trace(lambda X: cp.lambda_sum_largest(X, 2.5)), 2.5 / 4),
    "k below one": (lambda: with_unit_trace(lambda X: cp.lambda_sum_largest(X, 0.5)), 0.5 / 4),
    "k is the side": (lambda: nearest(lambda X: cp.lambda_sum_largest(X, 4), rotated(1, 2, 3, 4)), 8),
    "largest determinant": (lambda: with_unit_trace(lambda X: -cp.log_det(X)), 4 * np.log(4)),
    "two eigenvalues tie": (lambda: nearest(cp.lambda_max, rotated(3, 3, 1, 0), symmetric=True), 2.75),
    "symmetry is demanded": (lambda: nearest(cp.lambda_max, rotated(3, 3, 1, 0) + SKEW), 2.75 + 6),
    "symmetry is trusted": (
        lambda: nearest(lambda X: cp.lambda_max(cp.symmetric_wrap(X)), rotated(3, 3, 1, 0) + SKEW),
        2.75,
    ),
    "the symmetric part counts": (lambda: nearest(lambda X: -cp.log_det(X), SKEW), 2),
    "a batch": (
        lambda: nearest(
            lambda X: cp.sum(cp.lambda_max(X)), np.stack([rotated(3, 3, 1, 0), rotated(5, 1, 1, 0)])
        ),
        2.75 + 4.5,
    ),
    "low rank": (lambda: nearest(cp.normNuc, rotated(3, -2, 0.5, 0)), 2.5 + 1.5 + 0.125),
    "rank zero": (lambda: nearest(cp.normNuc, rotated(0.5, 0.5, 0, 0)), 0.25),
    "one column": (lambda: nearest(cp.normNuc, np.array([[3.0], [4.0]])), 4.5),
    "singular values tie": (lambda: nearest(cp.sigma_max, rotated(3, -3, 1, 0)), 2.75),
    "nuclear ball": (lambda: projection(cp.normNuc, 3, rotated(3, -2, 0.5, 0)), 2.25),
    "spectral ball": (lambda: projection(cp.sigma_max, 1, rotated(3, -2, 0.5, 0)), 5),
    "determinant bound": (lambda: projection(lambda X: -cp.log_det(X), 0, np.eye(3) / 2), 0.75),
    "slack bound": (lambda: nearest(lambda X: cp.pos(cp.normNuc(X) - 99) + 1, rotated(3, 2, 1, 0)), 1),
    "nested": (lambda: with_unit_trace(lambda X: cp.exp(cp.maximum(cp.lambda_max(X), cp.normNuc(X)))), np.e),
    "entries tie": (lambda: nearest(lambda x: cp.sum_largest(x, 1.5), np.array([3.0, 3, 3, 0])), 4.125),
    "along an axis": (
        lambda: nearest(
            lambda X: -cp.sum(cp.sum_smallest(X, 2, axis=0)), np.array([[0.0, 9], [1, 2], [9, 3]])
        ),
        -6 - 2,
    ),
    "sums of sums": (
        lambda: nearest(
            lambda X: cp.sum_largest(cp.sum_largest(cp.abs(X), 2, axis=1), 1),
            np.array([[5.0, -4, 0], [1, 1, 1]]),
        ),
        8,
    ),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_the_optimum_is_the_closed_form_and_a_wrong_point_gets_a_witness(name):
    build, optimum = CLOSED_FORMS[name]
    report = cl.solve(problem := build())
    assert report.status == "optimal" and report.value == approx(optimum, rel=1e-7)
    assert report.lower - 1e-12 <= optimum <= report.upper + 1e-12
    (variable,) = problem.variables()
    variable.value = 1.05 * variable.value + 0.05
    wrong = cl.verify(problem)
    assert wrong.status == "not_optimal" and wrong.witness.kind in ("better_point", "violated_constraint")
    if wrong.witness.kind == "better_point":
        (variable.value,) = wrong.witness.point.values()
        assert cl.verify(problem).value == approx(wrong.witness.amount, rel=1e-7)
        assert wrong.witness.amount < wrong.value


@pytest.mark.parametrize(
    "atom",
    [
        cp.lambda_min,
        cp.log_det,
        lambda X: -cp.normNuc(X[:3]),
        lambda X: -cp.sigma_max(X[:, :2]),
        lambda X: cp.lambda_sum_smallest(X, 1.5),
        lambda X: cp.sum_smallest(X, 2.5, axis=(0, 1)),
        lambda X: cp.sum(cp.sum_smallest(cp.sqrt(X + 9), 2.5, axis=1, keepdims=True)),
        lambda X: -cp.cvar(cp.hstack([cp.lambda_max(X), cp.normNuc(X), cp.sum_largest(X, 3)]), 0.5),
    ],
)
def test_the_value_at_a_point_is_cvxpys(atom):
    X = cp.Variable((4, 4), symmetric=True, value=rotated(0.5, 1, 2, 4))
    translation = Translation(problem := cp.Problem(cp.Maximize(atom(X))))
    z = translation.program.evaluate(translation.point(translation.held_values()))[0]
    assert not translation.has_hidden_columns
    assert -translation.program.objective(z)[0] == approx(problem.objective.value, rel=1e-13)


@pytest.mark.parametrize("heavy", range(4))
def test_a_heavy_entry_does_not_blur_the_other_eigenvalues(heavy):
    X, light = cp.Variable((4, 4), symmetric=True), np.delete(np.arange(4), heavy)
    X.value = rotated(1, 2, 3, 4) - 1e15 * np.diag(np.arange(4) == heavy)
    translation = Translation(minimise(cp.lambda_max(X)))
    value = translation.program.objective(translation.point(translation.held_values()))[0]
    assert value == approx(np.linalg.eigvalsh(X.value[np.ix_(light, light)])[-1], rel=1e-12)


@pytest.mark.parametrize(
    ("atom", "value", "label"),
    [
        (lambda X: -cp.log_det(X), -np.eye(2), "domain of log_det"),
        (cp.lambda_max, np.array([[0.0, 1], [-1, 0]]), "domain of lambda_max"),
    ],
)
def test_a_point_outside_the_domain_is_named(atom, value, label):
    problem = nearest(atom, np.eye(2))
    problem.variables()[0].value = value
    report = cl.verify(problem)
    assert (report.status, report.witness.kind) == ("not_optimal", "violated_constraint")
    assert report.witness.constraint == label


@pytest.mark.parametrize("value", [np.zeros((2, 2)), np.ones((2, 2)), np.full((2, 2), np.nan)])
def test_a_singular_or_undefined_point_is_not_optimal(value):
    problem = nearest(lambda X: -cp.log_det(X), np.eye(2))
    problem.variables()[0].save_value(value)
    assert cl.verify(problem).status == "not_optimal"


@pytest.mark.parametrize("unit", [1, 1e-9])
@pytest.mark.parametrize(
    "atom",
    [
        cp.max,
        cp.lambda_max,
        cp.normNuc,
        cp.sigma_max,
        lambda X: cp.lambda_sum_largest(X, 1.5),
        lambda X: cp.sum_largest(X, 2),
        lambda X: cp.sum_largest(cp.sum_largest(cp.abs(X), 1.5, axis=0), 1),
    ],
)
def test_small_arguments_leave_a_small_tolerance(atom, unit):
    X = cp.Variable((2, 2), symmetric=True, value=unit * np.eye(2))
    assert cl.verify(minimise(atom(X), X >= 0, unit >= X)).witness.kind == "better_point"
    assert cl.verify(minimise(0, atom(X) <= 0, -unit <= X, unit >= X)).witness.kind == "violated_constraint"


WITHOUT_OPTIMUM = {
    "growing determinant": (lambda X: minimise(-cp.log_det(X), X[0, 0] <= 1), "unbounded"),
    "singular covariance": (lambda X: minimise(cp.sum(X) - cp.log_det(X)), "unbounded"),
    "falling eigenvalue": (lambda X: minimise(cp.lambda_max(X), X[0, 1] == 1), "unbounded"),
    "weak norm": (lambda X: minimise(cp.normNuc(X) - 2 * X[0, 0]), "unbounded"),
    "falling entries": (lambda X: minimise(cp.sum_largest(X, 2), X[0, 0] == 1), "unbounded"),
    "negative diagonal": (lambda X: minimise(-cp.log_det(X), X[0, 0] <= -1), "infeasible"),
    "zero diagonal": (lambda X: minimise(-cp.log_det(X), X[0, 0] == 0), "infeasible"),
    "small trace": (lambda X: minimise(0, cp.log_det(X) >= 0, cp.trace(X) <= 1), "infeasible"),
    "small eigenvalues": (lambda X: minimise(0, cp.lambda_max(X) <= 1, cp.trace(X) == 3), "infeasible"),
    "small norm": (lambda X: minimise(0, cp.normNuc(X) <= 1, X[0, 1] == 1), "infeasible"),
    "small entries": (lambda X: minimise(0, cp.sum_largest(X, 2) <= 1, cp.sum(X) == 3), "infeasible"),
}


@pytest.mark.parametrize("name", WITHOUT_OPTIMUM)
def test_a_problem_without_an_optimum(name):
    build, status = WITHOUT_OPTIMUM[name]
    assert cl.solve(build(cp.Variable((2, 2), symmetric=True))).status == status


@pytest.mark.parametrize(
    "constraints",
    [lambda X: [cp.lambda_max(X) <= 0, X[0, 0] == 0], lambda X: [cp.sigma_max(X) <= 1, X[0, 0] == 1]],
)
def test_a_bound_that_leaves_no_slater_point(constraints):
    X = cp.Variable((2, 2), symmetric=True)
    report = cl.solve(minimise(X[0, 1] + cp.square(X[1, 1] + 0.5) + 1, *constraints(X)))
    assert (report.status, report.slater) == ("optimal", "fails")
    assert report.value == approx(1)


def test_the_spectral_norm_of_a_symmetric_matrix():
    """The fastest mixing chain on a path has the rate cos(π/n), with an eigenvalue of each sign at it."""
    P, apart = cp.Variable((7, 7), symmetric=True), np.abs(np.subtract.outer(range(7), range(7))) > 1
    report = cl.solve(minimise(cp.sigma_max(P - 1 / 7), P >= 0, cp.sum(P, axis=1) == 1, P[apart] == 0))
    assert report.status == "optimal" and report.value == approx(np.cos(np.pi / 7), rel=1e-8)


def test_small_variances_only_shift_the_graphical_lasso():
    plain, small = (cl.solve(graphical_lasso(np.random.default_rng(0), 12, v)) for v in (1.0, 1e-4))
    assert plain.status == small.status == "optimal"
    assert small.value == approx(plain.value + 12 * np.log(1e-4), rel=1e-8)


@pytest.mark.parametrize("shape", [(2001, 2001), (4000, 2)])
@pytest.mark.parametrize("atom", [cp.normNuc, cp.sigma_max])
def test_a_huge_matrix_is_refused(atom, shape):
    with pytest.raises(cl.UnsupportedProblem, match="4002 × 4002 semidefinite block"):
        cl.solve(minimise(atom(cp.Variable(shape))))


def test_the_nuclear_norm_of_a_vector_is_refused():
    with pytest.raises(cl.UnsupportedProblem, match="give it a matrix"):
        cl.solve(minimise(cp.normNuc(cp.Variable(3))))


@pytest.mark.parametrize("atom", [cp.lambda_max, cp.normNuc, lambda X: cp.sum_largest(X, 1)])
def test_a_diagonal_variable_on_which_cvxpy_fails(atom):
    report = cl.solve(nearest(atom, np.diag([3.0, 0]), diag=True))
    assert report.status == "optimal" and report.value == approx(2.5)
