"""A sample of the campaign on smooth atoms, and its oracle against closed forms."""

from dataclasses import replace
from math import e, inf, log

import cvxpy as cp
import pytest

import convexlin as cl
from tests.exact.curves import Curve, audit, faults

EXP = Curve("exp", w=1.0, a=1.0, b=0.0, c=-2.0, low=-inf, high=inf)
ONCE_INCONCLUSIVE = (327, 913, 1933)


def test_each_report_is_true_and_decided():
    outcomes = [audit(seed) for seed in (*range(20), *ONCE_INCONCLUSIVE)]
    assert [note for o in outcomes for note in (*o.false, *o.errors, *o.inconclusive)] == []


@pytest.mark.parametrize(
    ("curve", "status", "optimum"),
    [
        (EXP, "optimal", 2 - 2 * log(2)),
        (replace(EXP, low=1.0), "optimal", e - 2),
        (replace(EXP, c=0.0), "unattained", 0),
        (replace(EXP, c=1.0), "unbounded", -inf),
        (replace(EXP, name="entr", c=0.0), "optimal", -1 / e),
        (replace(EXP, name="log", high=-1.0), "infeasible", inf),
    ],
)
def test_the_oracle_agrees_with_closed_forms(curve, status, optimum):
    found = curve.answer()
    assert found[0] == status and float(found[1]) == pytest.approx(optimum, rel=1e-14)


@pytest.mark.parametrize(
    "wrong", [{"status": "unbounded"}, {"value": 0.62}, {"lower": 0.6137057}, {"upper": 0.6137056}]
)
def test_a_planted_falsehood_is_caught(wrong):
    x = cp.Variable()
    report = cl.solve(cp.Problem(cp.Minimize(cp.exp(x) - 2 * x)))
    assert not list(faults(EXP, EXP.answer(), report))
    assert list(faults(EXP, EXP.answer(), replace(report, **wrong)))
