"""Batches, sparse arrays, infinities and constant atoms as cvxpy solves them, and sizes that are refused."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import convexlin as cl

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0).normal(size=(2, 3, 3))
SPARSE = sparse.coo_array(RANDOM * (RANDOM > 0))
LOW, HIGH = np.array([0, -np.inf]), np.array([0, np.inf])


def near_an_array(penalty, constraints=lambda X: [], **attributes):
    X = cp.Variable(RANDOM.shape, **attributes)
    return cp.Problem(cp.Minimize(cp.sum(penalty(X)) + cp.sum_squares(X - RANDOM)), constraints(X))


def near_a_vector(penalty=lambda x: 0, constraints=lambda x: [], **attributes):
    x = cp.Variable(2, **attributes)
    return cp.Problem(cp.Minimize(cp.sum(penalty(x)) + cp.sum_squares(x - [3, -4])), constraints(x))


def parameter(value):
    return cp.Parameter(np.shape(value), value=value)


def chebyshev_centre(norm):
    x, radius, A = cp.Variable(2), cp.Variable(), np.array([[2, 1], [2, -1], [-1, 2], [-1, -2]])
    return cp.Problem(cp.Maximize(radius), [a @ x + radius * norm(a) <= 1 for a in A])


PROBLEMS = {
    "lambda_max of a batch": lambda: near_an_array(cp.lambda_max, symmetric=True),
    "lambda_min of a batch": lambda: near_an_array(lambda X: -cp.lambda_min(X)),
    "eigenvalue sums of a batch": lambda: near_an_array(lambda X: cp.lambda_sum_largest(X, 2), PSD=True),
    "sparse term": lambda: near_an_array(lambda X: cp.abs(X + SPARSE)),
    "sparse factor": lambda: near_an_array(lambda X: cp.abs(cp.multiply(SPARSE, X))),
    "sparse piece": lambda: near_an_array(lambda X: cp.maximum(X, SPARSE)),
    "sparse bound": lambda: near_an_array(cp.abs, lambda X: [X >= SPARSE]),
    "maximum": lambda: near_a_vector(lambda x: cp.maximum(x, LOW)),
    "minimum with a Parameter": lambda: near_a_vector(lambda x: -cp.minimum(x, parameter(HIGH))),
    "squared hinge": lambda: near_a_vector(lambda x: cp.pos(2 * (x - parameter(HIGH))) ** 2),
    "masked max": lambda: near_a_vector(lambda x: cp.max(x + LOW)),
    "masked sum_largest": lambda: near_a_vector(lambda x: cp.sum_largest(cp.hstack([x, -np.inf]), 2)),
    "minimum in a constraint": lambda: near_a_vector(constraints=lambda x: [cp.minimum(x, HIGH) >= -1]),
    "bound": lambda: near_a_vector(constraints=lambda x: [x <= parameter(HIGH)]),
    "scaled bound": lambda: near_a_vector(constraints=lambda x: [cp.NonNeg(2 * (parameter(HIGH) - x))]),
    "stacked bounds": lambda: near_a_vector(constraints=lambda x: [cp.hstack([x - HIGH, LOW - x - 1]) <= 0]),
    "attribute": lambda: near_a_vector(bounds=[parameter(LOW) - 1, parameter(HIGH)]),
    "Chebyshev centre": lambda: chebyshev_centre(cp.norm),
    "Chebyshev centre of Parameters": lambda: chebyshev_centre(lambda a: cp.norm(parameter(a), 3)),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_call_agrees_with_cvxpy(name):
    problem, optimum = PROBLEMS[name](), approx(PROBLEMS[name]().solve(solver="CLARABEL"), abs=1e-6)
    report = cl.solve(problem)
    assert (report.status, report.value) == ("optimal", optimum)
    proof = cl.verify(problem, prove=True)
    assert (proof.status, proof.proved, proof.lower, proof.upper) == ("optimal", True, optimum, optimum)
    assert cl.dualize(problem).problem.solve(solver="CLARABEL") == optimum
    assert cl.lagrangian(problem).dual_function() == optimum


def test_an_infinite_row_has_the_multiplier_zero():
    report = cl.solve(PROBLEMS["bound"]())
    assert report.multipliers["constraint 0"] == approx([6, 0], abs=1e-7)


@pytest.mark.parametrize("call", [cl.solve, cl.dualize, cl.lagrangian])
@pytest.mark.parametrize(
    "make",
    [
        lambda: near_a_vector(constraints=lambda x: [x <= LOW]),
        lambda: near_a_vector(constraints=lambda x: [x + HIGH <= parameter(HIGH)]),
        lambda: near_a_vector(lambda x: cp.maximum(x, HIGH)),
    ],
)
def test_an_infinity_that_counts_is_refused(make, call):
    with pytest.raises(ValueError, match="infinite data"):
        call(make())


HUGE = {
    "normNuc": lambda: cp.normNuc(cp.Variable((2001, 2001))),
    "lambda_max of a batch": lambda: cp.sum(cp.lambda_max(cp.Variable((100, 1000, 1000)))),
    "matrix_frac": lambda: cp.matrix_frac(cp.Variable((2, 9000)), cp.Variable((2, 2), symmetric=True)),
    "tr_inv": lambda: cp.tr_inv(cp.Variable((1000, 1000), symmetric=True)),
    "von_neumann_entr": lambda: -cp.von_neumann_entr(cp.Variable((1000, 1000), symmetric=True)),
    "dotsort": lambda: cp.dotsort(cp.Variable(10_000), np.ones(10_000)),
    "kron": lambda: cp.sum(cp.kron(np.ones((100, 100)), cp.Variable((200, 200)))),
    "variable": lambda: cp.Variable(10**10)[0],
}


@pytest.mark.parametrize("call", [cl.solve, cl.verify, cl.dualize, cl.lagrangian, cl.compare_solvers])
@pytest.mark.parametrize("name", HUGE)
def test_a_huge_problem_is_refused_before_anything_is_allocated(name, call):
    problem = cp.Problem(cp.Minimize(HUGE[name]()))
    tracemalloc.start()
    try:
        with pytest.raises(cl.UnsupportedProblem, match="the limit is"):
            call(problem)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "expression",
    [
        lambda: (x := cp.Variable(15_000)) - cp.mean(x),
        lambda: np.ones((600, 600)) @ cp.Variable((600, 600)) @ np.ones((600, 600)),
        lambda: np.ones((600, 600)) @ (cp.Variable((600, 600)) + cp.Variable((600, 600))),
        lambda: np.ones((4, 400, 400)) @ cp.Variable((4, 400, 400)),
    ],
)
def test_an_affine_map_of_too_many_coefficients_is_refused(expression):
    with pytest.raises(cl.UnsupportedProblem, match="coefficients, and the limit is"):
        cl.solve(cp.Problem(cp.Minimize(cp.sum_squares(expression()))))


def test_many_running_sums_go_by_their_recurrence():
    X = cp.Variable((800, 80), value=np.ones((800, 80)))
    assert cl.lagrangian(cp.Problem(cp.Minimize(cp.sum(cp.cumsum(X, axis=0)))))() == 80 * 800 * 801 / 2


def test_the_norm_of_a_long_thin_matrix_still_has_a_dual():
    X = cp.Variable((4000, 2))
    dual = cl.dualize(cp.Problem(cp.Minimize(cp.normNuc(X)), [X[0, 0] == 1]))
    assert isinstance(dual.problem.objective, cp.Maximize)
