"""The checker takes each kind of certificate when it is right, and none that is corrupted."""

import logging
from dataclasses import fields, replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import convexlin as cl
from convexlin.dispatch import solve as solving
from convexlin.duality import verify as verifying
from convexlin.duality.certify.certificates import Certificates, ExposingVector
from convexlin.duality.certify.facts import establish
from convexlin.duality.certify.rays import descent
from convexlin.duality.program.translation import Translation
from convexlin.duality.search import strategies
from tests.duality.search.test_hard_cases import EVERY_CASE, WITHOUT_SLATER, gap_matrix, minimise
from tests.exact.campaign import audit

pytestmark = pytest.mark.filterwarnings("ignore")


def facts(problem, **certificates):
    """Points go by the entries of x, and multipliers by the atoms' arguments and then the constraints."""
    program = Translation(problem).program

    def array(name, value):
        if name == "recession_direction":
            return exact(*value, *[0] * (program.width - len(value)))
        if name in ("point", "slater_point", "ray"):
            return np.pad(np.array(value, float), (0, program.width - len(value)))
        return np.array(value, float) if isinstance(value, list) else value

    with np.errstate(all="ignore"):
        given = Certificates(**{name: array(name, value) for name, value in certificates.items()})
        return establish(program, given, 1e-8)


def exact(*numbers):
    return np.array([Fraction(number) for number in numbers], dtype=object)


@pytest.fixture
def x():
    return cp.Variable(2)


def test_a_feasible_point(x):
    problem = minimise(cp.sum(x), x >= 1, x <= 1e12)
    assert facts(problem, point=[1, 1]).upper == pytest.approx(2)
    for wrong in ([1, 1 - 1e-12], [np.nan, 1], [1, np.inf], [1, 1.001e12]):
        assert facts(problem, point=wrong).upper == np.inf


def test_a_point_so_far_out_that_rounding_hides_a_contradiction(x):
    assert not facts(minimise(0, x[0] - x[1] >= 1, x[0] - x[1] <= 0), point=[1e17, 1e17]).feasible
    assert facts(minimise(0, x[0] - x[1] == 1e-20), point=[1, 1]).feasible  # an exact solution is near


def test_a_term_that_is_lost_in_the_rounding_of_larger_ones():
    x = cp.Variable(3)
    problem = minimise(0, x[2] >= 1, x[2] <= x[0] - x[1], x[0] <= x[1])
    assert not facts(problem, point=[1e17, 1e17, 1]).feasible
    assert facts(minimise(-x[2], x[2] <= x[0] - x[1], x[0] <= x[1]), ray=[1e17, 1e17, 1]).descent is None


def test_a_dual_point(x):
    problem = minimise(x[0] + 2 * x[1], x >= 1)
    assert facts(problem, dual=[1, 2]).bracket.lower == pytest.approx(3)
    for wrong in ([1, 2 + 1e-12], [-1, 2], [np.nan, 2], [1, 2, 0], [0, 0]):
        assert facts(problem, dual=wrong).bracket.lower == -np.inf


def test_huge_multipliers_that_cancel_do_not_hide_a_cost(x):
    assert facts(minimise(x[0], x[0] == x[1], x[1] == x[0]), dual=[1e17, 1e17]).bracket.lower == -np.inf


def test_a_dual_point_on_the_boundary_of_a_curved_cone(x):
    """The slope (1, 1e-8) has length one up to rounding, and would bound an infimum of 0 by 1e-8."""
    problem = minimise(cp.norm(cp.hstack([x[0], 1])) - x[0])
    assert facts(problem, dual=[1, 1e-8]).bracket.lower == -np.inf
    assert facts(minimise(cp.norm(cp.hstack([x[0], 1])) - x[0] / 2), dual=[0.5, 0.8]).bracket.lower > 0.79


def test_a_slater_point():
    x = cp.Variable(3)
    assert facts(minimise(x[0], x[0] ** 2 <= x[1], x[1] + x[2] == 1), point=[0, 0.5, 0.5]).slater == "holds"
    pinched = minimise(x[0], x[0] ** 2 <= x[1], x[1] + x[2] == 1, x[2] == 1)
    found = facts(pinched, point=[-1e-9, 1e-16, 1])
    assert (found.slater, found.upper) == ("unknown", np.inf)
    assert facts(minimise(x[0], cp.norm(x) <= 1), point=[1, 0, 0]).slater == "unknown"


def test_a_farkas_ray(x):
    problem = minimise(x[1], x[0] >= 1, x[0] <= 0, x[1] >= 0)
    assert facts(problem, farkas_ray=[1, 1, 0]).contradiction.value == 1
    assert facts(problem, farkas_ray=[1, 1, 0]).dual_lower == -np.inf
    assert facts(problem, farkas_ray=[1, 1, 0], dual=[0, 0, 1]).dual_lower == np.inf
    for wrong in ([1, 1 + 1e-12, 0], [-1, -1, 0], [0, 0, 0], [1, 1, 1e-30]):
        assert facts(problem, farkas_ray=wrong).contradiction is None
    assert facts(minimise(0, x[0] >= 0.1 + 0.2, x[0] <= 0.3), farkas_ray=[1, 1]).contradiction is None


def test_huge_multipliers_that_cancel_do_not_hide_a_feasible_point(x):
    problem = minimise(0, x[0] >= 1, x[0] <= x[1], x[1] <= x[0])
    assert facts(problem, farkas_ray=[1, 1e17, 1e17]).contradiction is None


def test_an_improving_ray(x):
    problem = minimise(-x[0], x[0] <= x[1] + 1)
    assert facts(problem, point=[0, 0], ray=[1, 1]).unbounded
    assert not facts(problem, ray=[1, 1]).unbounded
    for wrong in ([1, 1 - 1e-12], [0, 1], [-1, 0], [0, 0], [np.inf, np.inf]):
        assert not facts(problem, point=[0, 0], ray=wrong).unbounded
    parabola = minimise(-x[0], x[0] ** 2 <= x[1])
    assert not facts(parabola, point=[0, 1], ray=[1e-20, 1]).unbounded


def test_a_direction_of_non_attainment(x):
    problem = minimise(cp.exp(x[0]) + cp.abs(x[1]))
    assert facts(problem, ray=[-1, 0]).descent == (False, True)
    for wrong in ([1, 0], [0, 0], [-1, 1e-9]):
        assert facts(problem, ray=wrong).descent is None
    assert facts(minimise(cp.exp(x[0]), x[0] >= -40), ray=[-1]).descent is None
    assert facts(minimise(1e-20 * x[0] - cp.log(x[0])), ray=[1]).descent is None


def test_an_exposing_vector(x):
    def slater(problem, multipliers, contacts):
        return facts(problem, exposing_vector=ExposingVector(exact(*multipliers), exact(*contacts))).slater

    tangent = minimise(x[0], x[0] ** 2 <= 2 * x[0] - 1)
    assert slater(tangent, [0, 1], [1, 0]) == "fails"
    for wrong in (([0, 1], [1 + 2**-52, 0]), ([0, -1], [1, 0]), ([0, 0], [1, 0]), ([1], [1])):
        assert slater(tangent, *wrong) == "unknown"
    assert slater(minimise(x[0], x[0] ** 2 <= 2 * x[0] - 1 + 2**-52), [0, 1], [1, 0]) == "unknown"
    assert (
        slater(minimise(x[0], x[0] >= 0, x[0] <= 0), [1, 1], [0, 0]) == "unknown"
    )  # affine rows may be tight

    matrix, corner = minimise(x[0], gap_matrix(x) >> 0), np.eye(9)[0]
    assert slater(matrix, corner, [0] * 9) == "fails"
    v = np.array([1, 2**-30, 0])
    for wrong in (-corner, np.outer(v, v).ravel(), corner + np.eye(9)[2] + np.eye(9)[6]):
        assert slater(matrix, wrong, [0] * 9) == "unknown"


def test_a_recession_direction(x):
    problem, relaxed = minimise(x[0], gap_matrix(x) >> 0), Certificates(point=np.array([-1.0, 0]))
    assert facts(problem, recession_direction=[0, 1], relaxed=relaxed).dual_upper == pytest.approx(-1)
    for wrong in ([0, -1], [2**-40, 1], [-(2**-40), 1], [0, 0]):
        assert facts(problem, recession_direction=wrong, relaxed=relaxed).dual_upper == np.inf


def test_crossed_bounds_are_withdrawn():
    """Each side is feasible up to the last digits of rows that all but repeat each other."""
    x = cp.Variable(2)
    problem = minimise(x[1], x[0] + x[1] == 1, x[0] + (1 + 2**-52) * x[1] == 1 + 2**-51)
    for scale in (2.0**52, 2.0**50):
        found = facts(problem, point=[1, 0], dual=[scale, -scale])
        assert found.bracket.lower <= found.upper


def corrupted(value, rng, depth=0):
    """The same certificates with random ones changed a little or a lot, dropped, or made up."""
    if isinstance(value, Certificates | ExposingVector):
        changed = {entry.name: corrupted(getattr(value, entry.name), rng) for entry in fields(value)}
        if isinstance(value, Certificates):
            for name, like in (("ray", "point"), ("farkas_ray", "dual"), ("slater_point", "point")):
                if changed[name] is None and changed[like] is not None and rng.random() < 0.5:
                    changed[name] = changed[like] * rng.choice([-1, 1])
        return replace(value, **changed)
    if isinstance(value, tuple):
        return tuple(corrupted(part, rng) for part in value)
    if isinstance(value, Fraction):
        return value + Fraction(int(rng.integers(-1, 2)), 2 ** int(rng.integers(60)))
    if not isinstance(value, np.ndarray) or rng.random() < 0.4:
        return value
    error = 10 ** rng.uniform(-17, 3) * rng.normal(size=value.shape) * (rng.random(value.shape) < 0.5)
    if value.dtype == object:
        return value + exact(*error)
    return [value + error, value * (1 + error), value * 10 ** rng.uniform(-20, 20), error][rng.integers(4)]


@pytest.fixture
def faulty_search(monkeypatch):
    rng = np.random.default_rng(0)

    def run(search):
        faulty = corrupted(strategies.run(search), rng)
        search.certificates = lambda: faulty

    for module in (solving, verifying):
        monkeypatch.setattr(module, "run", run)


@pytest.mark.parametrize("name", [name for name in EVERY_CASE if name not in ("raw SVM", "chain")])
def test_a_faulty_search_can_cause_inconclusive_and_nothing_worse(name, monkeypatch):
    size, build, answer = EVERY_CASE[name]
    problem, rng, found = build(cp.Variable(size)), np.random.default_rng(0), []
    monkeypatch.setattr(solving, "run", lambda search: found.append(strategies.run(search)))
    right = cl.solve(problem)
    monkeypatch.setattr(solving, "run", lambda search: None)
    monkeypatch.setattr(strategies.Search, "certificates", lambda search: corrupted(found[0], rng))
    statuses = set()
    for _ in range(25):
        report = cl.solve(problem)
        statuses.add(report.status)
        assert report.status in {right.status, "inconclusive", *["optimal"] * (answer == "unattained")}
        assert report.lower <= report.upper
        if not isinstance(answer, str):
            slack = 1e-7 * abs(answer)
            assert report.lower - slack <= answer <= report.upper + slack
            assert report.status != "optimal" or report.value == pytest.approx(answer, rel=1e-6, abs=1e-8)
        assert report.slater in (right.slater, "unknown")
        assert report.strong_duality in (right.strong_duality, "unknown")
        assert report.dual_attained in (right.dual_attained, None)
        if name in WITHOUT_SLATER:
            assert report.dual_value <= WITHOUT_SLATER[name][3] + 1e-9
    assert "inconclusive" in statuses


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_a_faulty_search_makes_no_field_false(faulty_search, seed):
    outcome = audit(14 * seed + [0, 1, 2, 4, 5, 7, 9][seed % 7])
    assert outcome.false == outcome.errors == []


def test_each_strategy_is_logged_by_name(caplog, x):
    with caplog.at_level(logging.INFO, "convexlin"):
        cl.solve(minimise(x[0], gap_matrix(x) >> 0))
    names = {message.split(":")[0].split(" > ")[-1] for message in caplog.messages}
    assert {"Slater point or facial reduction", "facial reduction of the dual"} <= names
    assert names <= {strategy.name for strategy in strategies.STRATEGIES}


@pytest.mark.parametrize("common", [0.0, 1e4])
def test_a_light_row_that_rises_is_not_hidden_by_a_move_that_changes_nothing(common):
    b = cp.Variable(2)
    losses = cp.hstack([cp.log_sum_exp(b) - b[0], cp.log_sum_exp(b) - b[1]])
    program = Translation(cp.Problem(cp.Minimize(np.array([1e11, 1.0]) @ losses))).program
    direction = np.zeros(program.width)
    direction[:2] = common + 1, common
    with np.errstate(all="ignore"):
        assert descent(program, direction) is None
