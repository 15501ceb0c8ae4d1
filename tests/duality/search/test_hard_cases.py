"""Small problems on which solvers say "optimal" at wrong points, and problems without a Slater point."""

from contextlib import suppress

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_breast_cancer

import convexlin as cl
from tests import maros

pytestmark = pytest.mark.filterwarnings("ignore")


def minimise(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def raw_svm(x):
    X, y = load_breast_cancer(return_X_y=True)
    return minimise(
        cp.sum_squares(x[:30]) / 2 + cp.sum(cp.pos(1 - cp.multiply(2 * y - 1, X @ x[:30] + x[30])))
    )


def polynomial_fit(x, *constraints):
    t = np.linspace(0, 1, 40)
    return minimise(cp.sum_squares(np.vander(t, 13) @ x - np.sign(t - 0.5)), *constraints)


def near_parallel(bits):
    return lambda x: minimise(
        cp.sum_squares(x), x[0] + x[1] == 1, x[0] + (1 + 2.0**-bits) * x[1] == 1 + 2.0 ** (1 - bits)
    )


def gap_matrix(x, gap=1):
    return cp.bmat([[0, x[0], 0], [x[0], x[1], 0], [0, 0, x[0] + gap]])


SHEAR = np.array([[1, 1, 0], [0, 1, 0], [0, 2, 1]])

# name: (size of x, problem, optimum or status)
CASES = {
    "kink": (3, lambda x: minimise(cp.norm1(x - 1)), 0),
    "concave": (1, lambda x: cp.Problem(cp.Maximize(4 * x - x**2), [x <= 1]), 3),
    "raw SVM": (31, raw_svm, 48.875726),
    "polynomial": (13, polynomial_fit, 1.933818690),
    "bounded polynomial": (13, lambda x: polynomial_fit(x, x[-1] <= 10), 1.933818690),
    "near parallel": (2, near_parallel(20), 5),
    "nearer parallel": (2, near_parallel(25), 5),
    "tiny row": (1, lambda x: minimise(x**2, 1e-6 * x >= 1e-6), 1),
    "tiny objective": (
        5,
        lambda x: minimise(cp.quad_form(x, np.diag(1e-8 * np.arange(1, 6) ** 2)), x >= 0, cp.sum(x) == 1),
        6.832416e-9,
    ),
    "large constant": (1, lambda x: minimise(cp.abs(x - 3) + 1e9), 1e9),
    "loose box": (2, lambda x: minimise(x[0] - x[1], x >= 0, x <= 1e12, x[1] <= 1e-3), -1e-3),
    "hidden contradiction": (
        2,
        lambda x: minimise(cp.sum_squares(x), x[0] == 1e6, x[1] >= 1, x[1] <= 0),
        "infeasible",
    ),
    "empty domain": (1, lambda x: minimise(-cp.log(x), x <= -1), "infeasible"),
    "disjoint discs": (2, lambda x: minimise(0, cp.norm(x) <= 1, cp.norm(x - 1.5) <= 1), "infeasible"),
    "log": (1, lambda x: minimise(-cp.log(x)), "unbounded"),
    "root": (1, lambda x: minimise(-cp.sqrt(x)), "unbounded"),
    "ray": (2, lambda x: minimise(-x[0], x[0] <= x[1] + 1), "unbounded"),
    "parabola": (2, lambda x: minimise(-x[0], x[0] ** 2 <= x[1]), "unbounded"),
    "reciprocal": (1, lambda x: minimise(cp.inv_pos(x) + 2), "unattained"),
    "hyperbola": (2, lambda x: minimise(x[0], cp.bmat([[x[0], 1], [1, x[1]]]) >> 0), "unattained"),
    "determinant": (
        3,
        lambda x: minimise(-cp.log_det(cp.bmat([[x[0], x[1]], [x[1], x[2]]])), x[0] <= 1),
        "unbounded",
    ),
    "dwarfed contradiction": (
        2,
        lambda x: minimise(cp.sum_squares(x), x[0] == 1e12, x[1] >= 1e-3, x[1] <= 0),
        "infeasible",
    ),
    "epigraph of exp": (2, lambda x: minimise(x[1], cp.exp(x[0]) <= x[1]), "unattained"),
}

# name: (size of x, problem, p*, d*, whether the dual is attained)
WITHOUT_SLATER = {
    "square": (1, lambda x: minimise(x, x**2 <= 0), 0, 0, False),
    "shifted square": (1, lambda x: minimise(x, (x - 3) ** 2 <= 0), 3, 3, False),
    "fourth power": (1, lambda x: minimise(x, (x - 1) ** 4 <= 0), 1, 1, False),
    "harmless square": (2, lambda x: minimise(cp.square(x[1] - 1) + 1, x[0] ** 2 <= 0), 1, 1, True),
    "norm": (2, lambda x: minimise(x[0], cp.norm(x - 2) <= 0), 2, 2, True),
    "chain": (
        7,
        lambda x: minimise(-x[0], *(x[i] ** 2 <= x[i + 1] for i in range(6)), x[6] <= 0),
        0,
        0,
        False,
    ),
    "tangent discs": (
        2,
        lambda x: minimise(x[1], cp.sum_squares(x - [1, 0]) <= 1, cp.sum_squares(x + np.array([1, 0])) <= 1),
        0,
        0,
        False,
    ),
    "tangent line": (2, lambda x: minimise(x[1], cp.norm(x) <= 5, 3 * x[0] + 4 * x[1] == 25), 4, 4, False),
    "tangent exponential": (1, lambda x: minimise(x, cp.exp(x) <= 1 + x), 0, 0, False),
    "edge of a mean": (2, lambda x: minimise(cp.exp(-cp.geo_mean(x)), x[0] <= 0), 1, 0, None),
    "edge of a root": (1, lambda x: minimise(1 - cp.sqrt(x), x <= 0), 1, 1, False),
    "unattained matrix": (1, lambda x: minimise(x, cp.bmat([[0, x[0]], [x[0], 1]]) >> 0), 0, 0, False),
    "matrix": (2, lambda x: minimise(x[0], gap_matrix(x) >> 0), 0, -1, None),
    "sheared matrix": (
        2,
        lambda x: minimise(2 * x[0] + 1, SHEAR @ gap_matrix(x, 3) @ SHEAR.T >> 0),
        1,
        -5,
        None,
    ),
    "ratio": (2, lambda x: minimise(cp.exp(-x[0]), cp.quad_over_lin(x[0], x[1]) <= 0), 1, 0, None),
    "side of a cone": (2, lambda x: minimise(cp.exp(-x[1]), cp.norm(x) <= x[0]), 1, 0, None),
    "dual infeasible": (2, lambda x: minimise(x[1], cp.norm(x) <= x[0]), 0, -np.inf, None),
}
EVERY_CASE = CASES | {name: case[:3] for name, case in WITHOUT_SLATER.items()}


@pytest.mark.parametrize("name", EVERY_CASE)
def test_solve_is_right(name):
    size, build, answer = EVERY_CASE[name]
    problem = build(cp.Variable(size))
    report = cl.solve(problem)
    assert report.status == (answer if isinstance(answer, str) else "optimal")
    if not isinstance(answer, str):
        assert report.value == approx(answer, rel=1e-7, abs=0 if answer else 1e-9)
        assert report.lower - 1e-7 * abs(answer) <= answer <= report.upper + 1e-7 * abs(answer)
        assert report.relative_gap <= 1e-8 or "double precision" in report.message
        assert problem.value == report.value


@pytest.mark.parametrize("name", EVERY_CASE)
def test_no_solver_fools_verify(name):
    size, build, answer = EVERY_CASE[name]
    answered = []
    for solver in ("CLARABEL", "OSQP", "SCS", "HIGHS"):
        problem = build(cp.Variable(size))
        with suppress(cp.SolverError):  # not every solver takes every problem
            problem.solve(solver=solver, **({"max_iters": 5000} if solver == "SCS" else {}))
            answered.append(problem)
    assert answered
    for problem in answered:
        check_verdict(problem, answer)


def check_verdict(problem, answer):
    report = cl.verify(problem)
    if isinstance(answer, str):
        assert report.status == answer
        return
    unit = abs(answer) or 1
    assert report.lower - 2e-7 * unit <= answer <= report.upper + 2e-7 * unit
    error = abs(report.value - answer) / unit
    if report.status == "optimal":
        assert error < 2e-6
    else:
        assert report.status == "not_optimal"
        assert error > 1e-8 or report.witness.kind == "violated_constraint"


@pytest.mark.parametrize("name", WITHOUT_SLATER)
def test_without_a_slater_point(name):
    size, build, optimum, dual_optimum, attained = WITHOUT_SLATER[name]
    report = cl.solve(build(cp.Variable(size)))
    assert report.slater == "fails"
    assert report.weak_duality
    assert report.strong_duality == ("holds" if optimum == dual_optimum else "fails")
    assert report.dual_value == approx(dual_optimum, abs=1e-6)
    assert report.dual_attained is attained


@pytest.mark.parametrize("seed", range(12))
def test_a_gap_survives_a_change_of_basis_and_units(seed):
    rng, x = np.random.default_rng(seed), cp.Variable(2)
    basis = np.triu(rng.integers(-2, 3, (3, 3)), 1)[rng.permutation(3)][:, rng.permutation(3)]
    basis = (np.eye(3) + np.triu(basis, 1)) @ (np.eye(3) + np.tril(basis, -1))
    scaled = 10 ** rng.uniform(-3, 3) * x
    report = cl.solve(minimise(scaled[0] + 2, basis @ gap_matrix(scaled) @ basis.T >> 0))
    assert report.status in ("optimal", "inconclusive")
    assert report.lower - 1e-7 <= 2 <= report.upper + 1e-7
    assert report.strong_duality != "holds"


def test_a_bound_that_holds_only_for_nearby_points_is_withdrawn():
    x = cp.Variable()
    problem = minimise(cp.norm(cp.hstack([x, 1])) - x)
    report = cl.solve(problem)
    assert report.lower <= 0 <= report.upper < 1e-6
    x.value = 100.0
    assert cl.verify(problem).status == "unattained"


@pytest.mark.parametrize("name", maros.NAMES)
def test_maros_meszaros(data_dir, name):
    problem, optimum = maros.load(data_dir, name)
    report = cl.solve(problem)
    assert report.status == "optimal"
    assert report.relative_gap <= 1e-8
    assert [report.lower, report.upper] == approx([optimum] * 2, rel=1e-6, abs=1e-12)
    problem.solve(solver="CLARABEL")
    report = cl.verify(problem)
    if report.status != "optimal":  # a row whose constant is 1e-16 is held to that constant
        constraint = next(c for c in problem.constraints if c.label == report.witness.constraint)
        matrix, x = constraint.args[0].args[0].value, problem.variables()[0].value
        terms = (abs(matrix) @ abs(x) + abs(constraint.args[1].value))[report.witness.row]
        assert constraint.args[1].value[report.witness.row] != 0
        assert abs(constraint.expr.value[report.witness.row]) > 1e-6 * terms
    problem.variables()[0].value += 0.01
    assert cl.verify(problem).status == "not_optimal"
