import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import convexlin as cl


def test_a_mixed_integer_problem_gets_prices():
    on, p, demand = (
        cp.Variable(2, boolean=True, name="on"),
        cp.Variable(2, name="p"),
        cp.Parameter(value=70.0),
    )
    rows = [(cp.sum(p) == demand).set_label("demand"), p >= 0, (p <= 50 * on).set_label("capacity")]
    problem = cp.Problem(cp.Minimize(p @ [2, 3] + 10 * cp.sum(on)), rows)
    with pytest.raises(cl.UnsupportedProblem, match="fix_integers"):
        cl.sensitivity(problem)
    with pytest.raises(ValueError, match="'on' has no value"):
        cl.fix_integers(problem)
    value = problem.solve(solver=cp.HIGHS)
    report = cl.solve(fixed := cl.fix_integers(problem))
    assert list(report.shadow_prices) == ["demand", "constraint 1", "capacity", "on fixed"]
    assert report.value == approx(value) and report.shadow_prices["demand"] == approx(3)
    assert report.shadow_prices["on fixed"] == approx([10 - 50, 10])
    demand.value = 80.0
    assert cl.solve(fixed).value == approx(value + 30) and p.value == approx([50, 30])
    assert problem.is_mixed_integer() and problem.solve(solver=cp.HIGHS) == approx(value + 30)


def test_only_the_discrete_entries_are_held_and_they_are_rounded():
    n = cp.Variable((2, 2), integer=[(0, 1)], boolean=[(1, 0)], name="n")
    n.save_value(np.array([[0.3, 2 - 1e-7], [1 + 1e-7, 0.3]]))
    fixed = cl.fix_integers(cp.Problem(cp.Minimize(cp.sum_squares(n - 0.5))))
    assert cl.solve(fixed).value == approx(2.5, rel=1e-12)
    n.save_value(np.array([[0.3, 1.5], [1, 0.3]]))
    with pytest.raises(ValueError, match=r"holds 1\.5"):
        cl.fix_integers(cp.Problem(cp.Minimize(cp.sum(n))))


def test_a_scalar_keeps_its_sign_and_a_finite_set_becomes_an_equation():
    on, x, size = cp.Variable(boolean=True), cp.Variable(), cp.Variable()
    on.value, size.value = 1, 2.5
    chosen = cp.FiniteSet(size, [1, 2.5]).set_label("size")
    fixed = cl.fix_integers(cp.Problem(cp.Minimize(cp.square(on + cp.abs(x))), [chosen, x >= size]))
    report = cl.solve(fixed)
    assert report.value == approx(3.5**2) and report.shadow_prices["size"] == approx(7)
    size.value = 2
    with pytest.raises(ValueError, match="not in the set"):
        cl.fix_integers(cp.Problem(cp.Minimize(size), [chosen]))


def test_an_integer_at_its_bound_has_a_price_and_the_fixed_problem_holds_the_point():
    n, x = cp.Variable(2, integer=True, bounds=[0, 3], name="n"), cp.Variable()
    problem = cp.Problem(cp.Maximize(n @ [1, -1] + x), [n[0] + 2 * x <= 5.5])
    problem.solve(solver=cp.HIGHS)
    report = cl.verify(cl.fix_integers(problem))
    assert report.status == "optimal" and report.shadow_prices["n fixed"] == approx([0.5, -1])


def test_a_logical_atom_is_held_at_its_value():
    a, b, x = cp.Variable(boolean=True), cp.Variable(boolean=True), cp.Variable()
    problem = cp.Problem(cp.Maximize(2 * x - a - b), [(x <= 3 * cp.logic.And(a, b)).set_label("both")])
    problem.solve(solver=cp.HIGHS)
    report = cl.solve(cl.fix_integers(problem))
    assert report.value == approx(4) and report.shadow_prices["both"] == approx(2)
