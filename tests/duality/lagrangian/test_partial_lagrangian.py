"""`lagrangian(problem, relax=...)` against enumeration and closed forms."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import linalg

import convexlin as cl

few = settings(max_examples=8)
seeds = st.integers(0, 10**6)


def sharing():
    """Two agents with boxes of their own, and one budget between them."""
    x, y = cp.Variable(2, name="x"), cp.Variable(2, name="y")
    constraints = [(cp.sum(x) + cp.sum(y) <= 3).set_label("budget"), x <= 1, y >= 0]
    return cp.Problem(cp.Minimize(cp.sum_squares(x - 2) + cp.sum_squares(y - [1, 2])), constraints)


@few
@given(st.floats(0, 6))
def test_a_box_is_kept_as_the_domain(price):
    L, at = cl.lagrangian(sharing(), relax=["budget"]), {"budget": price}
    x, y = np.minimum(2 - price / 2, [1, 1]), np.maximum(np.array([1, 2]) - price / 2, 0)
    value = np.sum((x - 2) ** 2) + np.sum((y - [1, 2]) ** 2) + price * (x.sum() + y.sum() - 3)
    assert L.dual_function(at) == approx(value) == L(L.minimiser(at), at)
    assert np.append(*L.minimiser(at).values()) == approx(np.append(x, y), abs=1e-4)
    assert L.supergradient(at) == {"budget": approx(x.sum() + y.sum() - 3, abs=1e-4)}
    assert L({"x": x + 5, "y": y}, at) == np.inf


def test_dual_decomposition_reaches_the_optimum_and_leaves_the_problem_alone():
    problem, price = sharing(), 0.0
    L = cl.lagrangian(problem, relax="budget")
    for _ in range(15):
        price = max(price + 0.8 * L.supergradient({"budget": price})["budget"], 0)
    assert all(x.value is None for x in problem.variables())
    assert L.dual_function({"budget": price}) == approx(cl.solve(problem).value)


@few
@given(seeds, st.sampled_from([cp.sum, cp.norm1, cp.sum_squares, cp.log_sum_exp]), st.booleans())
def test_integers_against_enumeration(seed, atom, maximise):
    rng, x, sense = np.random.default_rng(seed), cp.Variable(3, integer=True, name="x"), -1 if maximise else 1
    A, b, C, price = rng.normal(size=(4, 3)), 2 * rng.normal(size=4), rng.normal(size=(2, 3)), rng.random(2)
    constraints = [(C @ x <= 1).set_label("coupling"), cp.abs(x) <= 2.5, cp.sum(x) >= 0.5]
    objective = cp.Maximize(-atom(A @ x - b)) if maximise else cp.Minimize(atom(A @ x - b))
    L, at = cl.lagrangian(cp.Problem(objective, constraints), relax=["coupling"]), {"coupling": price}
    grid = np.array([z for z in itertools.product(range(-2, 3), repeat=3) if sum(z) >= 1])
    costs = np.array([atom(A @ z - b).value for z in grid])

    def g(multipliers):
        return sense * (costs + (grid @ C.T - 1) @ multipliers).min()

    assert L.dual_function(at) == approx(g(price)) == L(L.minimiser(at), at)
    other = 3 * rng.random(2)
    assert sense * (g(other) - g(price) - L.supergradient(at)["coupling"] @ (other - price)) <= 1e-9
    assert L({"x": [0.5, 0.5, 0]}, at) == sense * np.inf


def test_unit_commitment_splits_by_generator():
    start, slope, low, high = np.array([[4, 6, 1, 3], [1, 0.5, 2, 1], [1, 2, 0.5, 1], [4, 5, 2, 3]])
    on, power = cp.Variable(4, boolean=True, name="on"), cp.Variable(4, name="power")
    limits = [power >= cp.multiply(low, on), power <= cp.multiply(high, on)]
    cost = start @ on + slope @ cp.square(power)
    L = cl.lagrangian(
        cp.Problem(cp.Minimize(cost), [(demand := cp.sum(power) >= 7), *limits]), relax=[demand]
    )
    best = np.clip(3.7 / (2 * slope), low, high)
    gains = start + slope * best**2 - 3.7 * best
    assert L.dual_function({"constraint 0": 3.7}) == approx(7 * 3.7 + np.minimum(gains, 0).sum())
    assert L.minimiser({"constraint 0": 3.7})["on"].tolist() == (gains < 0).tolist()


def test_an_integer_domain_that_is_unbounded_or_empty():
    x = cp.Variable(2, integer=True)
    for objective in (x[0] - x[1], cp.exp(x[0]) - x[1]):
        assert (
            cl.lagrangian(cp.Problem(cp.Minimize(objective), [x[0] <= 2 * x[1], x >= 0]), []).dual_function()
            == -np.inf
        )
        assert (
            cl.lagrangian(cp.Problem(cp.Minimize(objective), [x >= 0.2, x <= 0.8]), []).dual_function()
            == np.inf
        )


def test_only_some_entries_are_integers():
    x = cp.Variable(2, boolean=[(1,)], name="x")
    L = cl.lagrangian(cp.Problem(cp.Minimize(cp.sum_squares(x - [2.5, 0.7]))))
    assert L.minimiser()["x"] == approx([2.5, 1]) and L.dual_function() == approx(0.09)


def test_fishers_problem_has_a_dual_function_though_it_is_not_convex():
    between, within, w = (
        np.array([[2.0, 1], [1, 3]]),
        np.array([[2.0, 0.5], [0.5, 1]]),
        cp.Variable(2, name="w"),
    )
    scale, top = (cp.quad_form(w, within) == 1).set_label("scale"), linalg.eigvalsh(between, within)[-1]
    L = cl.lagrangian(cp.Problem(cp.Maximize(cp.quad_form(w, between)), [scale]))
    assert [L.dual_function({"scale": top + step}) for step in (-1e-3, 0, 1)] == approx(
        [np.inf, top, top + 1]
    )
    assert L({"w": [1, 1]}, {"scale": 2}) == approx(7 - 2 * (4 - 1))


def test_a_sphere_as_the_domain():
    A, x = np.array([[1.0, 2], [2, -1]]), cp.Variable(2, name="x")
    constraints = [(x[0] ** 2 <= 0.1).set_label("narrow"), cp.norm(x) == 1]
    L = cl.lagrangian(cp.Problem(cp.Minimize(cp.quad_form(x, A)), constraints), relax=["narrow"])
    values, vectors = np.linalg.eigh(A + np.diag([3, 0]))
    assert L.dual_function({"narrow": 3}) == approx(values[0] - 0.3)
    assert L.supergradient({"narrow": 3})["narrow"] == approx(vectors[0, 0] ** 2 - 0.1)


def test_a_parameter_is_followed():
    x, floor = cp.Variable(name="x"), cp.Parameter(value=1.0)
    L = cl.lagrangian(cp.Problem(cp.Minimize(x), [x >= floor]), relax=[])
    assert L.dual_function() == approx(1)
    floor.value = 2
    assert L.dual_function() == approx(2)


def test_it_prints_the_domain():
    x, c, a = (
        cp.Variable(2, boolean=True, name="x"),
        *(cp.Constant([1.0, k], name=n) for k, n in ((2, "c"), (3, "a"))),
    )
    problem = cp.Problem(cp.Minimize(c @ x), [(a @ x >= 1).set_label("cover"), cp.sum(x) <= 1])
    L = cl.lagrangian(problem, relax=["cover"])
    lines = [" ".join(line.split()) for line in str(L).splitlines()]
    assert lines[:2] == [
        "Lagrangian L(x, λ) = cᵀx + λ(1 − aᵀx)",
        "dual function g(λ) = inf over x of L(x, λ)",
    ]
    assert lines[2] in ("subject to Σx ≤ 1", "subject to 𝟏ᵀx ≤ 1") and "boolean" in str(L)
    assert r"\inf_{x}" in L._repr_latex_()


def test_no_minimiser_and_no_such_label():
    x = cp.Variable(name="x")
    problem = cp.Problem(cp.Minimize(x), [(x >= 1).set_label("floor"), (x <= 0).set_label("cap")])
    assert cl.lagrangian(problem, relax=[]).dual_function() == np.inf
    with pytest.raises(ValueError, match="g is infinite"):
        cl.lagrangian(problem, relax=["floor"]).minimiser({"floor": 0.5})
    with pytest.raises(ValueError, match="no constraint 'flor'; there are 'floor', 'cap'"):
        cl.lagrangian(problem, relax=["flor"])


@pytest.mark.parametrize("curved", [0, 0.01])
@pytest.mark.parametrize(("big_m", "penalty", "unit"), [(1e9, 2, 1), (1e7, 1e9, 1), (100, 1e11, 1e-9)])
def test_big_and_tiny_numbers_beside_integers(big_m, penalty, unit, curved):
    rng, price = np.random.default_rng(3), 1.3
    fixed, cost, most = rng.uniform(1, 9, 4), rng.uniform(0, 2, 4), rng.uniform(20, 90, 4)
    on, p, short = cp.Variable(4, boolean=True), cp.Variable(4, nonneg=True), cp.Variable(nonneg=True)
    objective = fixed @ on + cost @ p + penalty * short + (curved and curved * cp.sum_squares(p))
    domain = [unit * p <= unit * big_m * on, p <= most, cp.sum(on) <= 2]
    demand = (cp.sum(p) + short >= 50).set_label("demand")
    L = cl.lagrangian(cp.Problem(cp.Minimize(objective), [demand, *domain]), [demand])
    best = np.clip((price - cost) / (2 * curved or 1e-9), 0, most)
    g = 50 * price + np.sort(np.minimum(fixed + (cost - price) * best + curved * best**2, 0))[:2].sum()
    assert L.dual_function({"demand": price}) == approx(g)
    assert L(L.minimiser({"demand": price}), {"demand": price}) == approx(g)


def test_a_tiny_coefficient_counts_over_a_wide_domain():
    x = cp.Variable()
    L = cl.lagrangian(cp.Problem(cp.Minimize(x - 1e9), [(x >= 1e9).set_label("a"), x >= 0, x <= 2e9]), ["a"])
    assert L.dual_function({"a": 1 + 5e-8}) == approx(-50, rel=1e-5)


@pytest.mark.parametrize(("boolean", "last"), [(True, 6), ([(0,)], 16)])
def test_a_booleans_bounds_follow_their_parameters(boolean, last):
    low, high = cp.Parameter(2), cp.Parameter(2)
    x = cp.Variable(2, boolean=boolean, bounds=[low, high])
    low.value, high.value = [0, 0], [1, 0]
    L = cl.lagrangian(cp.Problem(cp.Maximize(x @ [1, 5])))
    assert L.dual_function() == pytest.approx(1)
    high.value = [3, 3]
    assert L.dual_function() == pytest.approx(last)
