"""Prices, ranges and gradients against an independent solver at shifted data."""

import cvxpy as cp
import highspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse

import convexlin as cl
from tests.duality.sensitivity.corners import ATOMS, corner
from tests.duality.sensitivity.planted import KINDS, Planted

STEP = 1e-4


def faults(case, frame, degenerate):
    """What re-solving contradicts in the table."""
    optimum = case.optimum(None, 0, 0)
    for line in frame.itertuples():
        for side, price, end in ((-1, line.price_down, line.range_low), (1, line.price_up, line.range_high)):

            def rise(shift, line=line):
                return case.optimum(line.label, line.row, shift) - optimum

            near, nearer = (rise(side * h) / (side * h) for h in (2 * STEP, STEP))
            slope = 2 * nearer - near if np.isfinite(near) else near
            if np.isnan(slope):
                continue
            if price != approx(slope, rel=2e-3, abs=2e-3):
                yield f"{line.label}[{line.row}]: the slope on side {side} is {slope}, not {price}"
            elif np.isinf(price) or (end == 0 and degenerate and not case.is_linear):
                yield from [f"{line.label}[{line.row}] has the range {end}"] * (end != 0)
            elif not (range_is_right := _range_is_right(case, line, side, price, end, rise, degenerate)):
                yield f"{line.label}[{line.row}]: the range {end} is wrong ({range_is_right})"


def _range_is_right(case, line, side, price, end, rise, degenerate):
    inside, beyond = (0.98 * end, 1.02 * end + side * 0.01) if np.isfinite(end) else (side * 30, None)
    if case.is_linear:
        holds = [t is not None and rise(t) == approx(price * t, rel=1e-8, abs=1e-7) for t in (inside, beyond)]
    else:
        start = case.active_set(line.label, line.row, inside / 10)
        holds = [
            t is not None and case.active_set(line.label, line.row, t) == start for t in (inside, beyond)
        ]
        if degenerate:  # the set of tight rows is then not one that an interior point shows
            return np.isfinite(rise(inside))
    return holds == [True, False]


@pytest.mark.parametrize("degenerate", [False, True], ids=["regular", "degenerate"])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=2, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6))
def test_prices_and_ranges_agree_with_solving_again(kind, degenerate, seed):
    case = Planted(kind, degenerate, seed)
    found = cl.sensitivity(case.problem)
    assert not list(faults(case, found.constraints, degenerate))
    prices = np.concatenate([np.ravel(price) for price in found.report.shadow_prices.values()])
    assert prices == approx(found.constraints.price_up.to_numpy(), abs=1e-7)


def test_rows_that_part_at_second_order_have_no_range():
    line = cl.sensitivity(Planted("SOCP", True, 15).problem).constraints.iloc[2]
    assert (line.price_up, line.range_low, line.range_high) == (approx(-2), 0, 0)


def in_fair_units(case):
    frame = cl.sensitivity(case.problem).constraints
    units = np.concatenate([np.ravel(case.units[label]) for label in frame.label.unique()])[:, None]
    return frame.iloc[:, 3:5].to_numpy() * units / case.unit, frame.iloc[:, 5:].to_numpy() / units


@pytest.mark.parametrize("degenerate", [False, True], ids=["regular", "degenerate"])
@pytest.mark.parametrize("kind", KINDS)
def test_units_change_nothing(kind, degenerate):
    fair, other = (in_fair_units(Planted(kind, degenerate, 4, spread)) for spread in (0, 4))
    assert np.array(other) == approx(np.array(fair), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("kind", ["LP", "SOCP"])
@pytest.mark.parametrize(
    ("column", "factor"), [("price_down", 1.01), ("range_high", 1.1), ("range_low", 0.9)]
)
def test_solving_again_exposes_a_wrong_table(kind, column, factor):
    case = Planted(kind, False, 1)
    frame = cl.sensitivity(case.problem).constraints
    frame = frame[np.isfinite(frame[column]) & (frame.price_up != 0)][:1].copy()
    frame[column] *= factor
    assert list(faults(case, frame, False))


@pytest.mark.parametrize("degenerate", [False, True], ids=["regular", "degenerate"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_in_a_constant_side_is_its_price_where_that_is_one_number(kind, degenerate):
    found = cl.sensitivity(Planted(kind, degenerate, 5).shifted, ranges=False)
    down, up = found.constraints.price_down, found.constraints.price_up
    gradient = np.concatenate([np.ravel(found.parameters[name]) for name in found.report.shadow_prices])
    assert gradient == approx(np.where(np.isclose(down, up, atol=1e-6), up, np.nan), abs=1e-6, nan_ok=True)


def test_prices_found_many_at_once_are_those_found_one_by_one():
    rng = np.random.default_rng(0)
    problem = cl.svm_primal(rng.integers(0, 2, (60, 3)), rng.random(60) < 0.3)
    at_once, each = (
        cl.sensitivity(problem, ranges=ranges).constraints.iloc[:, 3:5] for ranges in (False, True)
    )
    assert (each.price_up > each.price_down).sum() > 50 and at_once.values == approx(each.values, abs=1e-8)


def test_a_factor_model_has_the_ranges_of_its_covariance_matrix():
    rng, w = np.random.default_rng(0), cp.Variable(400, bounds=[0, 0.1])
    F, gains = rng.normal(size=(3, 400)), rng.uniform(size=400)
    risks = cp.sum_squares(F @ w) + cp.sum_squares(w), cp.quad_form(w, cp.psd_wrap(F.T @ F + np.eye(400)))
    tables = [
        cl.sensitivity(cp.Problem(cp.Minimize(r - gains @ w), [cp.sum(w) == 1])).constraints for r in risks
    ]
    assert tables[0].iloc[:, 2:].values == approx(tables[1].iloc[:, 2:].values, rel=1e-5, abs=1e-9)
    line = tables[0].iloc[0]
    for shift, holds in ((0.99 * line.range_high, True), (1.01 * line.range_high, False)):
        cl.solve(cp.Problem(cp.Minimize(risks[0] - gains @ w), [cp.sum(w) == 1 + shift]))
        assert ((np.append(w.value, 0.1 - w.value) < 1e-9) == (tables[0].slack[1:] == 0)).all() == holds


@pytest.mark.parametrize("seed", range(3))
def test_ranges_agree_with_the_ranging_of_highs(seed):
    rng, m, n = np.random.default_rng(seed), 120, 200
    A = sparse.random_array((m, n), density=0.04, rng=rng, format="csr")
    b, c, x = rng.uniform(1, 2, m), rng.uniform(1, 2, n), cp.Variable(n, bounds=[0, 3])
    frame = cl.sensitivity(cp.Problem(cp.Maximize(c @ x), [A @ x <= b])).constraints[:m]
    highs = highspy.Highs()
    highs.silent()
    highs.addVars(n, np.zeros(n), np.full(n, 3.0))
    highs.changeColsCost(n, np.arange(n), -c)
    highs.addRows(m, np.full(m, -np.inf), b, A.nnz, A.indptr, A.indices, A.data)
    highs.run()
    ranging, prices = highs.getRanging()[1], -np.array(highs.getSolution().row_dual)
    tight = prices > 0
    assert tight.sum() > 50 and frame.price_up.to_numpy() == approx(prices)
    assert (b + frame.range_low).to_numpy()[tight] == approx(np.array(ranging.row_bound_dn.value_)[tight])
    assert (b + frame.range_high).to_numpy()[tight] == approx(np.array(ranging.row_bound_up.value_)[tight])


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", [*range(len(ATOMS)), 50, 161, 324, 356, 389])
def test_prices_at_an_atoms_corner_are_the_slopes_of_clarabels_optimum(seed):
    problem, shift = corner(seed)

    def optimum(row, step):
        shift.value = step * (np.arange(shift.size) == row)
        problem.solve(solver="CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
        return problem.solution.opt_val  # its point may lie a hair outside a domain

    report = cl.solve(problem)
    prices = np.hstack([report.shadow_prices[f"constraint {k}"] for k in range(3)])
    start = optimum(0, 0.0)
    for row in np.flatnonzero(np.isfinite(prices)):
        far, near = ((optimum(row, step) - start) / step - prices[row] for step in (1e-3, 1e-4))
        assert abs(near) < 0.02 or abs(near) < 0.7 * abs(far)  # a power below 2 bends like a root
    assert np.isfinite(prices).mean() > 0.5
