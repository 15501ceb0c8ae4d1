"""The oracles agree with solvers where those can be trusted, and with each other where they cannot."""

import random
from dataclasses import replace
from fractions import Fraction
from math import inf

import numpy as np
import pytest
from pytest import approx

from tests.exact.faces import closed_forms, rotated
from tests.exact.families import FAMILIES, WELL_SCALED, draw
from tests.exact.model import Model, constraint, magnitude, total, variable
from tests.exact.polyhedral import kkt_pair, random_data, solved
from tests.exact.rational import is_semidefinite, root, square
from tests.exact.spelling import Spelling
from tests.exact.thresholds import LAST_DIGITS, must_accept_value, must_reject_row

pytestmark = pytest.mark.filterwarnings("ignore")
TOL = Fraction(1, 10**8)


def sample(family, count):
    rng = random.Random(family)
    return [Spelling(rng, draw(rng, family)) for _ in range(count)]


def as_minimum(spelling, value):
    return -value if spelling.model.maximise else value


def test_a_root_is_exact_or_just_low():
    assert root(Fraction(49, 9)) == Fraction(7, 3)
    assert 0 < 2 - root(2) ** 2 < Fraction(1, 2**250)


def test_semidefiniteness_agrees_with_eigenvalues():
    rng = np.random.default_rng(0)
    matrices = [B @ B.T - np.diag(rng.random(3) < 0.2) for B in rng.integers(-2, 3, size=(300, 3, 2))]
    expected = [np.linalg.eigvalsh(M)[0] > -1e-10 for M in matrices]
    assert [is_semidefinite(M.tolist()) for M in matrices] == expected
    assert 50 < sum(expected) < 250


@pytest.mark.parametrize("family", [family.__name__ for family in WELL_SCALED])
def test_clarabel_finds_the_same_optimum(family):
    for spelling in sample(family, 40):
        value = as_minimum(spelling, spelling.problem.solve(solver="CLARABEL"))
        assert value == approx(float(spelling.model.optimum), rel=1e-4, abs=1e-4)


def test_highs_finds_the_same_status():
    rng, seen = random.Random(0), set()
    for _ in range(100):
        model = Model((solved(rng, *random_data(rng, "x", quadratic=False, feasible=False)),))
        problem = Spelling(rng, model).problem
        assert problem.solve(solver="HIGHS", presolve="off") == approx(float(model.optimum))
        seen.add(problem.status)
    assert seen == {"optimal", "infeasible", "unbounded"}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_minimiser_is_feasible_and_has_the_optimal_value(family):
    for spelling in sample(family, 30):
        model, x = spelling.model, spelling.model.anchor
        assert all(c.holds(x) for c in model.constraints) == (model.status != "infeasible")
        assert model.dual_optimum <= model.optimum
        if model.minimiser is None:
            continue
        assert total(model.objective, x) == model.optimum
        spelling.hold(x)
        rounded = spelling.held()
        assert must_accept_value(model, rounded, TOL)
        assert not any(must_reject_row(c, rounded, TOL) for c in model.constraints)
        value = Fraction(as_minimum(spelling, float(spelling.problem.objective.value)))
        assert abs(value - model.optimum) <= LAST_DIGITS * magnitude(model.objective, x)


@pytest.mark.parametrize("family", ["big_m", "offsets", "zero_optima", "tiny_constants", "units"])
def test_enumeration_confirms_the_answer_that_a_change_carried_over(family):
    blocks = [spelling.model.blocks[0] for spelling in sample(family, 30)]
    polyhedral = [
        block
        for block in blocks
        if block.regular
        and all(c.cone in ("nonneg", "zero") for c in block.constraints)
        and all(term.kind != "norm" for term in block.objective)
    ]
    assert len(polyhedral) >= 10
    for block in polyhedral:
        x, multipliers = kkt_pair(list(block.units), block.objective, block.constraints)
        assert total(block.objective, x) == block.optimum
        if block.unique_multipliers:
            assert [c.price for c in block.constraints] == [
                abs(multipliers.get(i, 0)) for i in range(len(block.constraints))
            ]


def relaxed(c, margin):
    diagonal = range(0, len(c.rows), len(square(c.rows)) + 1) if c.cone == "psd" else [0]
    return replace(c, rows=tuple(row + margin * (k in diagonal) for k, row in enumerate(c.rows)))


@pytest.mark.parametrize("family", ["socp", "sdp"])
def test_the_planted_slater_point_is_strictly_feasible(family):
    for spelling in sample(family, 50):
        (block,) = spelling.model.blocks
        for c in block.constraints:
            margin = 0 if c.cone in ("nonneg", "zero") else Fraction(-1, 100)
            assert relaxed(c, margin).holds(block.feasible)


@pytest.mark.parametrize("name", closed_forms(random.Random(1), "x")[0])
def test_a_closed_form_has_its_dual_optimum(name):
    """d* is the limit of the optimum as the cones are relaxed. Every gap here is at least one."""
    rng = random.Random(1)
    block = rotated(rng, closed_forms(rng, "x")[0][name])
    constraints = [relaxed(c, Fraction(1, 2**14)) for c in block.constraints]
    # Clarabel needs an optimum to find: a floor for an infinite gap, and a far wall for an infimum.
    constraints.append(constraint("nonneg", block.objective[0].rows[0] + 9))
    if block.minimiser is None:
        constraints.append(constraint("nonneg", 1000 - variable("x1")))
    value = Spelling(rng, Model((replace(block, constraints=tuple(constraints)),))).problem.solve("CLARABEL")
    assert value == approx(-9 if block.dual_optimum == -inf else block.dual_optimum, abs=0.2)
