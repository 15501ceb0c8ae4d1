"""An "inconclusive" message says how many digits are certified, and what is missing."""

import cvxpy as cp
import numpy as np
import pytest

import convexlin as cl
from convexlin.deadline import time_limit
from convexlin.duality.certify.certificates import Certificates
from convexlin.duality.certify.verdict import decide
from convexlin.duality.inconclusive import certified_digits, inconclusive_message
from convexlin.duality.program.translation import Translation


def message(point=None, multiplier=None, sense=cp.Minimize):
    """For min x² with x ≥ 1, from a feasible x and from λ, whose dual value is λ − λ²/4."""
    x = cp.Variable(name="x")
    translation = Translation(cp.Problem(sense(x**2 if sense is cp.Minimize else -(x**2)), [x >= 1]))
    z = None if point is None else translation.point({"x": np.array(point)})
    dual = None if multiplier is None else np.array([multiplier, multiplier])
    with np.errstate(all="ignore"):
        verdict = decide(translation.program, Certificates(point=z, dual=dual), z, translation.hidden, 1e-8)
        assert verdict.status == "inconclusive"
        return inconclusive_message(translation, verdict, 1e-8)


@pytest.mark.parametrize(
    ("lower", "upper", "digits"),
    [
        (1, 1.002, "2 digits"),
        (-1.00009, -1, "4 digits"),
        (10, 10.5, "1 digit "),
        (1, 3, "0"),
        (-1e-9, 1e-9, "0"),
    ],
)
def test_the_count_of_digits(lower, upper, digits):
    assert certified_digits(lower, upper).startswith(digits)


def test_a_gap():
    assert message(1.0, 2.01) == (
        "Undecided: 4 digits of the optimum are certified. The gap between its bounds, 2.5e-05, is wider "
        "than tol allows. The point is optimal within tol=0.0001."
    )


def test_a_missing_point():
    text = message(multiplier=2.0)
    assert (
        "0 digits" in text and "No feasible point" in text and "bound" not in text and "scaling" not in text
    )


@pytest.mark.parametrize(("sense", "side"), [(cp.Minimize, "lower"), (cp.Maximize, "upper")])
def test_a_missing_bound(sense, side):
    text = message(1.0, sense=sense)
    assert f"No {side} bound" in text and "feasible point" not in text and "scaling" not in text


def test_the_time_limit():
    with time_limit(0):
        assert "time limit" in message(1.0)
    assert "time limit" not in message(1.0)


def test_multipliers_on_the_boundary():
    x = cp.Variable(2)
    report = cl.solve(cp.Problem(cp.Minimize(cp.norm(x) - np.array([0.6, 0.8]) @ x)))
    assert report.status == "inconclusive"
    assert "boundary of their cones" in report.message and "scaling" not in report.message


@pytest.mark.parametrize("origin", [0, 1e11])
def test_centring_is_advised_where_it_helps(origin):
    x = cp.Variable(2)
    report = cl.solve(cp.Problem(cp.Minimize(x[0] - x[1] + 1), [x[0] - x[1] >= 0.3, x[1] >= origin]))
    assert report.lower <= 1.3 <= report.upper
    assert "centring and scaling" in report.message if origin else report.status == "optimal"


def test_a_proved_bracket_gives_its_own_digits():
    x = cp.Variable(2, value=[1e11 + 0.3125, 1e11])
    problem = cp.Problem(cp.Minimize(x[0] - x[1] + 1), [x[0] - x[1] >= 0.3125, x[1] >= 1e11])
    report = cl.verify(problem, prove=True)
    assert (report.status, report.proved) == ("inconclusive", True)
    assert report.message.endswith(certified_digits(report.lower, report.upper))
