"""Small problems that invite a false claim, each with its right answer."""

import runpy
from fractions import Fraction
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import convexlin as cl

pytestmark = pytest.mark.filterwarnings("ignore")


def scalars(names):
    return [cp.Variable(name=name) for name in names]


def at(value, name, **attributes):
    return cp.Variable(np.shape(value), name=name, value=np.asarray(value, dtype=float), **attributes)


def minimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def assert_brackets(report, optimum, slack=0.0):
    """`slack` is what the last digits of large data explain, beyond those of the optimum itself."""
    slack += 1e-13 * abs(optimum)
    assert report.lower <= optimum + slack and optimum - slack <= report.upper


def assert_solves(problem, optimum, slack=0.0):
    report = cl.solve(problem)
    assert report.status == "optimal"
    assert report.value == approx(optimum, rel=2 * report.tol, abs=slack if optimum else report.tol)
    assert_brackets(report, optimum, slack)
    return report


def assert_beaten(problem, optimum, slack=0.0, **options):
    report = cl.verify(problem, **options)
    assert report.status == "not_optimal" and report.witness.kind == "better_point"
    assert report.witness.amount < report.value
    assert_brackets(report, optimum, slack)
    return report


def assert_violates(problem, label, amount=None):
    report = cl.verify(problem)
    assert report.status == "not_optimal" and report.witness.kind == "violated_constraint"
    assert report.witness.constraint == label
    assert amount is None or report.witness.amount == approx(amount)
    assert report.kkt.primal_feasibility > report.tol


# Numbers that play no part at the optimum


@pytest.mark.parametrize("bound", [1e10, 1e6, 1e12])
def test_a_far_bound_does_not_stop_solve_early(bound):
    x, y = scalars("xy")
    assert_solves(minimum(x**2 + y**2 - x, x >= 0, x <= y, x <= bound, y <= bound), -0.125)


def test_a_far_bound_as_an_attribute_does_not_stop_solve_early():
    x = cp.Variable(2, bounds=[0, 1e10])
    assert_solves(cp.Problem(cp.Maximize(x[0] - cp.sum_squares(x)), [x[0] <= x[1]]), 0.125)


@pytest.mark.parametrize(("bound", "point"), [(1e8, 0), (1e12, 0), (1e8, 0.49)])
def test_a_far_bound_does_not_excuse_a_worse_point(bound, point):
    x = at(point, "x")
    assert_beaten(minimum(x**2 - x, x >= 0, x <= bound), -0.25)


@pytest.mark.parametrize(("bound", "point"), [(1e4, 3), (1e9, 3), (1e4, 0.01)])
def test_a_proved_bracket_agrees_with_the_verdict(bound, point):
    x = at(point, "x")
    report = assert_beaten(minimum(x**2, x >= -bound, x <= bound), 0, prove=True)
    assert report.proved and report.value == approx(point**2)


@pytest.mark.parametrize("cost", [1e12, 1e9, 1e6])
def test_an_unused_cost_does_not_excuse_a_worse_value(cost):
    x, y = scalars("xy")
    assert_solves(minimum(cost * x - 3 * y, 2 * y <= x, x >= 0, y >= 0, x <= 10, y <= 10), 0)
    v = cp.Variable(2, name="v")
    assert_solves(minimum(np.array([cost, -3]) @ v, 2 * v[1] <= v[0], v >= 0, v <= 10), 0)


def test_an_unused_penalty_does_not_excuse_a_worse_point():
    x, s = at(0.5, "x"), at(0, "s", nonneg=True)
    assert_beaten(minimum(1e12 * s - x, x <= 1 + s), -1)


@pytest.mark.parametrize(("bound", "point"), [(1e9, -500), (1e12, -1), (1e9, -1e-3)])
def test_a_far_bound_does_not_excuse_a_violation(bound, point):
    x, z = at(point, "x"), at(1, "z")
    assert_violates(minimum(z, (x >= 0).set_label("sign"), x <= bound, z >= 1), "sign", -point)


@pytest.mark.parametrize(
    "entries", [[[1e7, 0], [0, -1]], [[1e12, 0], [0, -1e-3]], [[1e8, 2e4], [2e4, 1]]], ids=str
)
def test_a_large_diagonal_entry_does_not_excuse_an_indefinite_matrix(entries):
    X = at(entries, "X", symmetric=True)
    assert_violates(minimum(X[0, 0], X[0, 0] >= entries[0][0], (X >> 0).set_label("cone")), "cone")


# Offsets


@pytest.mark.parametrize(("offset", "cost"), [(1e7, 1e4), (-1e6, 1e4), (1e7, 1.0)])
def test_an_offset_in_a_variable_does_not_excuse_a_worse_value(offset, cost):
    x, y = scalars("xy")
    problem = minimum(cost * y - (x - offset), (x - offset) ** 2 <= y)
    assert_solves(problem, -0.25 / cost, slack=1e-14 * abs(offset))


@pytest.mark.parametrize(("offset", "slope"), [(1e6, 2), (1e8, 2), (1e6, 1 / 64)])
def test_a_flat_line_is_no_fit_to_offset_data(offset, slope):
    t = np.arange(20.0)
    y = offset + slope * t
    a, b = at(y.mean(), "a"), at(0, "b")
    report = assert_beaten(minimum(cp.sum_squares(a + b * t - y)), 0, slack=1e-9)
    assert report.value == approx(665 * slope**2)


@pytest.mark.parametrize(("weight", "offset", "floor"), [(0.01, 1e6, 1e9), (1e-6, 0, 1), (1, 1e9, 1e12)])
def test_a_slow_logarithm_is_unbounded(weight, offset, floor):
    x, y = scalars("xy")
    report = cl.solve(minimum(x - weight * cp.log(y - offset), x >= floor))
    assert report.status == "unbounded" and report.lower == -np.inf


# Tiny numbers


@pytest.mark.parametrize("ceiling", [1e-15, 1e-14, 1e-20])
def test_a_tiny_constant_is_not_zero(ceiling):
    x, y = scalars("xy")
    assert_solves(minimum(cp.inv_pos(x) + y, x <= ceiling, y >= 1), 1 / ceiling + 1)


def test_a_tiny_constant_can_make_a_problem_infeasible():
    x, y = scalars("xy")
    assert cl.solve(minimum(y, x >= 1e-15, x <= 0, y >= 1)).status == "infeasible"


@pytest.mark.parametrize("function", [cp.exp, cp.logistic, cp.inv_pos])
def test_a_positive_function_reaches_a_tiny_bound_but_not_zero(function):
    x, y = scalars("xy")
    assert cl.solve(minimum(y, function(x) <= 0, y >= 1)).status == "infeasible"
    assert_solves(minimum(y, function(x) <= 1e-20, y >= 1), 1)


@pytest.mark.parametrize("floor", [-40, -25, -60])
def test_a_tiny_optimum_is_found_relatively(floor):
    (x,) = scalars("x")
    assert_solves(minimum(cp.exp(x), x >= floor), np.exp(floor))
    assert x.value == approx(floor, abs=1e-6)


# Data that can be read in two ways


@pytest.mark.parametrize(("q", "even"), [((4 / 3) / (4 / 3 - 1), 4), (2 + 1e-15, 2), (8 - 1e-14, 8)])
def test_the_rational_exponent_sets_the_domain_of_a_power(q, even):
    x, s = scalars("xs")
    assert q != even
    assert_solves(minimum(s + even * x, cp.power(x, q) <= s), 1 - even)


@pytest.mark.parametrize("exponent", [1.0004, 2.0003, 1.5002])
def test_solve_and_dualize_read_an_exponent_alike(exponent):
    (x,) = scalars("x")
    problem = minimum(cp.power(x, exponent), x >= 100)
    report = cl.solve(problem)
    assert report.status == "optimal"
    assert cl.dualize(problem).problem.solve(solver="CLARABEL") == approx(report.value, rel=1e-5)


@pytest.mark.parametrize("parts", [(0.1, 0.2), (0.1, 0.7), (1.0, 1e-20, -1.0)], ids=str)
def test_a_proof_adds_repeated_sparse_entries_exactly(parts):
    place = np.zeros(len(parts), dtype=int)
    A, x = sparse.coo_array((parts, (place, place)), shape=(1, 1)), at([1], "x")
    report = cl.verify(minimum(cp.sum(A @ x), x == 1), prove=True)
    assert report.proved or min(parts) < 0  # what cancels is lost to cvxpy, and may cost the proof
    assert not report.proved or report.lower <= sum(map(Fraction, parts)) <= report.upper


@pytest.mark.parametrize(
    ("matrix", "optimum"),
    [([[2, 2], [0, 2]], -1 / 6), ([[2, 0], [2, 2]], -1 / 6), ([[1, 3], [-3, 1]], -1 / 4)],
    ids=str,
)
def test_a_quadratic_form_depends_on_the_symmetric_part(matrix, optimum):
    x = cp.Variable(2, name="x")
    problem = minimum(cp.quad_form(x, np.array(matrix, dtype=float), assume_PSD=True) - x[0])
    assert cl.dualize(problem).problem.solve(solver="CLARABEL") == approx(optimum)
    assert_solves(problem, optimum)


# No interior


@pytest.mark.parametrize(
    ("B", "c"),
    [
        ([[1, 0, 2], [2, -2, 0], [2, -2, -1]], 1),
        ([[1, 1, 0], [1, 2, 1], [0, 1, 2]], 2**-20),
        ([[1, 0, 2], [2, -2, 0], [2, -2, -1]], 2**-20),
        ([[2, 1, 0], [-1, 1, 1], [1, 0, 1]], -3),
    ],
    ids=str,
)
def test_a_rotated_face_keeps_its_optimum(B, c):
    """The zero in the corner forces x₀ = c. The dual is infeasible."""
    x, B = cp.Variable(2, name="x"), np.array(B, dtype=float)
    M = cp.bmat([[0, x[0] - c, 0], [x[0] - c, x[1], 0], [0, 0, c + 1 - x[0]]])
    report = assert_solves(minimum(x[0], B @ M @ B.T >> 0), c, slack=1e-14)
    assert report.slater != "holds" and report.strong_duality != "holds"
    assert report.dual_value == -np.inf


def test_the_lower_bound_of_hinf4_is_below_a_feasible_value(data_dir):
    """A point with entries near 1e15 is exactly feasible, and beats what solvers report."""
    load = runpy.run_path(str(data_dir.parent / "libraries.py"))["load"]
    report = cl.solve(load(data_dir / "libraries" / "sdplib" / "hinf4.dat-s"))
    assert report.lower <= 274.75261 and report.dual_value <= 274.75261
    assert report.status != "infeasible"
    assert report.status != "optimal" or report.value <= 274.75261 * (1 + report.tol)


@pytest.mark.parametrize("q", [(0.5, 0.5), (0.25, 0.75), (0.5, 0.25, 0.25)], ids=str)
def test_a_divergence_ball_of_radius_zero_is_one_point(q):
    p = cp.Variable(len(q), name="p")
    problem = cp.Problem(cp.Maximize(p[0]), [cp.sum(cp.rel_entr(p, np.array(q))) <= 0, cp.sum(p) == 1])
    report = cl.solve(problem)
    assert_brackets(report, q[0])
    assert report.slater != "holds" and report.dual_attained is not True
    assert report.status == "optimal" and report.value == approx(q[0], rel=2 * report.tol)
    assert report.slater == "fails" and report.dual_attained is False


# No optimum


@pytest.mark.parametrize(
    ("goal", "sign", "width"), [(cp.Minimize, 1, 1), (cp.Maximize, -1, 1), (cp.Minimize, 1, 8)]
)
def test_a_parabola_is_unbounded_along_a_curve(goal, sign, width):
    x, y = scalars("xy")
    report = cl.solve(cp.Problem(goal(x), [x**2 <= width * y]))
    witness = report.witness
    assert report.status == "unbounded" and witness.kind == "curve" and not witness.direction
    for point in (witness.point, *witness.curve):
        assert point["x"] ** 2 <= width * point["y"] * (1 + 1e-14)
    values = [sign * float(point["x"]) for point in witness.curve]
    assert len(values) >= 2 and all(a > b for a, b in pairwise(values))


def test_a_far_tangent_of_a_singular_quadratic_bounds_nothing():
    x = cp.Variable(2)
    P = cp.psd_wrap(np.array([[8.0, -8.0], [-8.0, 8.0]]))
    problem = minimum(cp.quad_form(x, P) / 2 - np.array([3, 2]) @ x, x[1] >= 2)
    x.value = np.array([-4.0, 2.0])
    report = cl.verify(problem)
    assert (report.status, report.lower, report.dual_value) == ("unbounded", -np.inf, -np.inf)


@pytest.mark.parametrize("size", [1, 3, 8, 1000])
def test_a_weakly_infeasible_cone_has_no_farkas_ray(size):
    x = cp.Variable(2)
    report = cl.solve(minimum(0, cp.norm(np.array([[0, size], [0, 0]]) @ x - [0, size]) <= size * x[1]))
    assert report.status == "infeasible" and report.dual_value <= 0 and report.strong_duality != "holds"


@pytest.mark.parametrize("length", [0.0, 3.0])
def test_a_cone_around_a_constant_joins_no_blocks(length):
    x, y = scalars("xy")
    problem = minimum((x - 1) ** 2 + 1e9 * y, cp.SOC(y - 1, cp.Constant([length])))
    x.value, y.value = 1.1, 1 + length
    assert cl.verify(problem).status == "not_optimal"
    x.value = 1.0
    assert cl.verify(problem).status == "optimal"


def test_a_large_constant_hides_no_duality_gap():
    x, y = scalars("xy")
    problem = minimum(x + 1e12, cp.bmat([[0, x, 0], [x, y, 0], [0, 0, x + 1]]) >> 0)
    report = cl.solve(problem)
    assert (report.status, report.strong_duality, report.dual_attained) == ("optimal", "fails", None)


def test_a_ray_improves_the_objective():
    x, y, z = scalars("xyz")
    report = cl.solve(minimum(x + z, x**2 <= y, z <= 1, x >= -1))
    assert report.status == "unbounded" and report.witness.kind == "direction"
    d = report.witness.direction
    assert d["x"] == 0 and d["y"] >= 0 and d["z"] < 0


@pytest.mark.parametrize(("goal", "worst"), [(cp.Minimize, np.inf), (cp.Maximize, -np.inf)])
def test_an_infeasible_problem_with_a_feasible_dual_has_an_unbounded_dual(goal, worst):
    (x,) = scalars("x")
    report = cl.solve(cp.Problem(goal(x), [x >= 1, x <= 0]))
    assert report.status == "infeasible" and report.dual_value == worst
    assert report.strong_duality != "fails"


def test_an_infeasible_problem_can_have_an_infeasible_dual():
    x, y = scalars("xy")
    report = cl.solve(minimum(y, x >= 1, x <= 0))
    assert report.status == "infeasible" and not report.dual_value > -np.inf
    assert report.strong_duality != "holds"


# A rejected point stays rejected, whatever is added that leaves its part of the problem as it was


def worse_on_a_parabola():
    x = at(0.49, "x")
    return x, x**2 - x, [x >= 0]


def worse_at_a_zero_optimum():
    x = at(0.01, "x")
    return x, x**2, []


def worse_off_a_vertex():
    x, y = at(1, "x"), at(1 - 1e-4, "y")
    return x, -x - 2 * y, [x + y <= 2, y <= 1, x >= 0]


def worse_inside_a_disc():
    x = at([-0.5994, -0.7992], "x")
    return x[0], np.array([3, 4]) @ x, [cp.norm(x) <= 1]


def negative_at_no_cost():
    x, z = at(-1e-3, "x"), at(1, "z")
    return x, z, [x >= 0, z >= 1]


def off_an_equality():
    x, y = at(1, "x"), at(1.001, "y")
    return y, x, [x >= 1, x + y == 2]


def indefinite():
    X = at([[1, 0], [0, -1e-3]], "X", symmetric=True)
    return X[1, 1], X[0, 0], [X >> 0, X[0, 0] >= 1]


def nothing(x):
    return 0, []


def slack_bounds(x):
    return 0, [x <= 1e12, x >= -1e12]


def slack_cone(x):
    return 0, [cp.norm(cp.hstack([x, 1e9])) <= 1e10]


def large_constant(x):
    return 1e12, []


def huge_block(x):
    u = at(1e9, "u")
    return 1e3 * u, [u >= 1e9]


def huge_curved_block(x):
    u = at([1e6, 1e6], "u")
    return cp.sum_squares(u), [cp.sum(u) >= 2e6]


def tiny_block(x):
    u = at(1e-9, "u")
    return 1e-3 * u, [u >= 1e-9]


def huge_block_with_a_slack_link(x):
    u = at(1e9, "u")
    return 1e3 * u, [u >= 1e9, u + x <= 2e9]


def tiny_block_with_a_slack_link(x):
    u = at(1e-9, "u")
    return 1e-3 * u, [u >= 1e-9, u - x <= 10]


def unused_cost(x):
    s = at(0, "s", nonneg=True)
    return 1e12 * s, [x <= 10 + s]


REJECTED = [
    worse_on_a_parabola,
    worse_at_a_zero_optimum,
    worse_off_a_vertex,
    worse_inside_a_disc,
    negative_at_no_cost,
    off_an_equality,
    indefinite,
]
ADDITIONS = [
    nothing,
    slack_bounds,
    slack_cone,
    large_constant,
    huge_block,
    huge_curved_block,
    tiny_block,
    huge_block_with_a_slack_link,
    tiny_block_with_a_slack_link,
    unused_cost,
]


@pytest.mark.parametrize("addition", ADDITIONS)
@pytest.mark.parametrize("rejected", REJECTED)
def test_a_rejected_point_stays_rejected(rejected, addition):
    x, objective, constraints = rejected()
    cost, added = addition(x)
    assert cl.verify(minimum(objective + cost, *constraints, *added)).status == "not_optimal"


@pytest.mark.parametrize("addition", ADDITIONS)
def test_an_accepted_point_stays_accepted(addition):
    x = at(0.5, "x")
    cost, added = addition(x)
    assert cl.verify(minimum(x**2 - x + cost, x >= 0, *added)).status == "optimal"


def test_a_long_sum_beside_another_block_stays_within_the_bracket():
    x, other = cp.Variable(20_000, value=np.full(20_000, 0.1)), cp.Variable(value=0.0)
    report = cl.verify(cp.Problem(cp.Minimize(cp.sum(x) + other), [x >= 0.1, other >= 0]))
    assert report.status == "optimal" and report.lower <= 20_000 * Fraction(0.1) <= report.upper


@pytest.mark.parametrize("forced", [False, True])
def test_a_point_far_along_an_optimal_ray_gains_only_what_the_constants_force(forced):
    x, y, z = at(1e-4, "x"), at(1e-4 + 2e-12, "y"), at(1e-4, "z")
    chain = [x == z, z >= 1e-4] if forced else [x == z, z <= 1e-4]
    report = cl.verify(minimum(cp.square(x - y + 1e-12), *chain))
    assert report.status == ("optimal" if forced else "not_optimal")


def test_a_far_point_gains_nothing_where_there_is_no_constant():
    x, y = at(1e6, "x"), at(1e6 + 1, "y")
    assert cl.verify(minimum(1e-20 * cp.square(x - y))).status == "not_optimal"


def test_a_huge_multiplier_does_not_make_the_others_seem_unique():
    x, s = scalars("xs")
    report = cl.solve(minimum(x + 1e10 * s, x + s >= 1, 2 * x >= 2, s >= 0))
    assert report.multipliers_unique is False


def test_a_value_that_underflows_is_not_an_upper_bound():
    (x,) = scalars("x")
    assert cl.solve(minimum(1e300 * cp.square(x), x >= 1e-170)).upper >= 1e-40


@pytest.mark.parametrize("unit", [1.0, 1e9])
def test_a_light_cost_beside_heavy_ones_that_cancel_still_makes_the_optimum_attained(unit):
    x, u, v = scalars("xuv")
    objective = 1e-9 * unit * x + cp.exp(-unit * x) + 1e8 * (u - v)
    assert cl.solve(minimum(objective, u >= v, v >= unit * x)).status in ("optimal", "inconclusive")


def logarithms(kind):
    """A problem whose optimum of zero is a sum of logarithms of 1."""
    v, X = cp.Variable(4), cp.Variable((3, 3), symmetric=True)
    return {
        "log": cp.Problem(cp.Maximize(cp.sum(cp.log(v))), [cp.sum(v) == 4]),
        "log1p": cp.Problem(cp.Minimize(2 * cp.sum(v) - cp.sum(cp.log1p(v))), [v >= 0]),
        "log_det": cp.Problem(cp.Maximize(cp.log_det(X)), [cp.diag(X) == 1]),
        "log_det(I + D)": cp.Problem(
            cp.Minimize(2 * cp.sum(v) - cp.log_det(np.eye(4) + cp.diag(v))), [v >= 0]
        ),
        "log_sum_exp": cp.Problem(cp.Minimize(cp.log_sum_exp(v)), [cp.mean(v) >= -np.log(4)]),
    }[kind]


@pytest.mark.parametrize("kind", ["log", "log1p", "log_det", "log_det(I + D)", "log_sum_exp"])
def test_a_logarithm_of_one_is_no_small_number(kind):
    problem = logarithms(kind)
    assert cl.solve(problem).status == "optimal"
    problem.solve(solver="CLARABEL")
    assert cl.verify(problem).status == "optimal"


@pytest.mark.parametrize("gain", [1e-6, 1e-9])
@pytest.mark.parametrize(
    "rate", [lambda u: cp.sum(cp.log1p(u)), lambda u: cp.log_det(np.eye(2) + cp.diag(u))]
)
def test_a_logarithm_of_one_plus_a_small_number_is_small(rate, gain):
    power = cp.Variable(2, value=[0.99, 0.0])
    problem = cp.Problem(cp.Maximize(rate(gain * power)), [power >= 0, cp.sum(power) <= 1])
    assert cl.verify(problem).status == "not_optimal"


def test_a_ray_starts_where_the_constants_still_show():
    v = cp.Variable(4, name="v")
    problem = cp.Problem(cp.Minimize(3 * v[1] - cp.log1p(v[0]) - cp.log1p(v[1])), [cp.sum(v) == 1])
    report = cl.solve(problem)
    assert report.status == "unbounded" and abs(report.witness.point["v"].sum() - 1) < 1e-9


def test_the_value_is_the_objective_at_the_point_where_an_epigraph_is_hidden():
    """The infimum of −3 is approached as v₃ grows, with a singular value that exceeds it by about 1/v₃."""
    v = cp.Variable(5)
    cost = 3 * v[1] - v[3] + cp.sigma_max(cp.reshape(v[:4], (2, 2), order="F"))
    problem = cp.Problem(cp.Minimize(cost), [v[1] <= 1, cp.log_det(cp.diag(v) + np.eye(5)) >= -2])
    report = cl.solve(problem)
    assert report.lower <= -3 and report.value == pytest.approx(cost.value, abs=1e-7)


def test_a_point_on_a_face_lies_in_the_domain_of_the_objective():
    v = cp.Variable(5)
    M = cp.reshape(v[:4], (2, 2), order="F")
    cost = np.array([1, 2, 0, 1, 1]) @ v - cp.sum(cp.entr(v))
    report = cl.solve(cp.Problem(cp.Minimize(cost), [v >= 0, cp.sum(v) == 1, cp.lambda_min(M + M.T) >= 1]))
    assert report.status == "optimal" and cost.value == pytest.approx(1 - np.log(2))


def test_a_norm_of_hinges_that_must_vanish_takes_one_face(caplog):
    v = cp.Variable(3)
    hinges = cp.pos(np.array([[1, -2, -1], [-1, -1, 0]]) @ v)
    with caplog.at_level("INFO", "convexlin"):
        report = cl.solve(cp.Problem(cp.Minimize(cp.sum_squares(v - [3, 0, 0])), [cp.norm(hinges) <= 0]))
    assert report.status == "optimal" and report.value == pytest.approx(1.5)
    assert "face > face" not in caplog.text
