"""Proved brackets against optima that are known as exact rationals."""

import math
from decimal import Decimal
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from flint import arb, fmpq, fmpq_mat
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import convexlin as cl
from convexlin.duality.proof import affine, bounds
from convexlin.duality.proof.exact import Linear, Unprovable, rational, rounded
from convexlin.duality.proof.semidefinite import require_semidefinite
from tests import maros
from tests.dualize.atoms import AFFINE

pytestmark = pytest.mark.filterwarnings("ignore")

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 5))
y = np.sign(X[:, 0] + rng.normal(size=60))
weights = rng.integers(0, 4, size=60) / 10


def proof(problem):
    cl.solve(problem)
    return cl.verify(problem, prove=True)


def assert_brackets(problem, optimum, width=1e-10):
    report = proof(problem)
    assert report.proved, report.proof_note
    assert Fraction(report.lower) <= optimum <= Fraction(report.upper)
    assert report.gap <= width * abs(optimum)


def exact_matrix(array):
    return fmpq_mat([[rational(entry) for entry in row] for row in array.tolist()])


def test_products_of_constants_are_not_rounded():
    x = cp.Variable()
    problem = cp.Problem(cp.Minimize(x), [0.1 * (0.7 * x) / 3 >= cp.Constant(0.2) + cp.Constant(0.1)])
    assert_brackets(problem, (Fraction(0.2) + Fraction(0.1)) * 3 / (Fraction(0.1) * Fraction(0.7)))


def test_a_sum_that_cancels_only_in_floating_point():
    x = cp.Variable()
    lost = cp.Constant(1e20) + cp.Constant(1.0) - cp.Constant(1e20)
    report = proof(cp.Problem(cp.Minimize(cp.square(x - 1) + lost)))
    assert report.proved and report.lower <= 1 <= report.upper


def test_maximize():
    x = cp.Variable(bounds=[-np.inf, 0.1])
    assert_brackets(cp.Problem(cp.Maximize(4 * x - x**2)), 4 * Fraction(0.1) - Fraction(0.1) ** 2)


@pytest.mark.parametrize("A", [X, np.vander(np.linspace(0, 1, 60), 9), X * [1e-8, 1, 1e8, 1, 1]])
def test_least_squares_against_the_exact_normal_equations(A):
    M, b = exact_matrix(A), exact_matrix(y[:, None])
    residual = M * (M.transpose() * M).solve(M.transpose() * b) - b
    optimum = (residual.transpose() * residual)[0, 0]
    problem = cp.Problem(cp.Minimize(cp.norm(A @ cp.Variable(A.shape[1]) - y) ** 2))
    assert_brackets(problem, Fraction(int(optimum.p), int(optimum.q)))


def test_svm_in_closed_form():
    """With only (1, 2) on the margin, w = 6C and the value is 4C − 18C², whichever b is taken."""
    C = Fraction(0.05)
    assert_brackets(cl.svm_primal([[0], [1], [2], [5]], [0, 0, 1, 1], C=0.05), 4 * C - 18 * C**2)


def test_logistic_in_closed_form():
    report = proof(cl.logistic([[1], [1], [-1], [-1]], [0, 1, 0, 1]))
    assert report.proved and Decimal(report.lower) < 4 * Decimal(2).ln() < Decimal(report.upper)


def test_near_parallel_equalities():
    x = cp.Variable(2)
    rows = [x[0] + x[1] == 1, x[0] + (1 + 2**-20) * x[1] == 1 + 2**-19]
    assert_brackets(cp.Problem(cp.Minimize(cp.sum_squares(x)), rows), 5, width=1e-8)


def by_hand(loss, penalty=cp.sum_squares):
    w, b = cp.Variable(5), cp.Variable()
    return cp.Problem(cp.Minimize(penalty(w) / 3 + cp.sum(loss(1 - cp.multiply(y, X @ w + b)))))


def transport():
    """Degenerate: one of the equalities follows from the others."""
    plan = cp.Variable((5, 5), nonneg=True)
    return cp.Problem(
        cp.Minimize(cp.trace(abs(X[:5]) @ plan)), [plan.sum(axis=0) == 1, plan.sum(axis=1) == 1]
    )


COVERED = {
    "svm": lambda: cl.svm_primal(X, y, C=0.3),
    "weighted svm": lambda: cl.svm_primal(X, y, C=0.3, sample_weight=weights),
    "sparse svm": lambda: cl.svm_primal(sparse.csr_array(X * (X > 0)), y),
    "svm of repeated rows": lambda: cl.svm_primal(np.tile(X, (2, 1)), np.tile(y, 2)),
    "svm of small C": lambda: cl.svm_primal(X, y, C=1e-3),
    "hard margin": lambda: cl.svm_primal(X, np.sign(X[:, 0]), C=np.inf),
    "svm dual": lambda: cl.svm_dual(X, y),
    "kernel svm": lambda: cl.svm_dual(X, y, kernel="rbf"),
    "perceptron": lambda: cl.perceptron(X, y),
    "logistic": lambda: cl.logistic(X, y, sample_weight=weights),
    "unpenalised logistic": lambda: cl.logistic(X, y, C=np.inf),
    "elastic net": lambda: cl.logistic(X, y, l1_ratio=0.5),
    "softmax": lambda: cl.logistic(X, np.arange(60) % 3, l1_ratio=1),
    "indicator": lambda: cl.indicator_regression(X, np.arange(60) % 3),
    "hinge": lambda: by_hand(cp.pos),
    "squared hinge": lambda: by_hand(lambda z: cp.square(cp.pos(z)), cp.norm1),
    "deviations": lambda: by_hand(cp.abs, cp.norm_inf),
    "transport": transport,
}


@pytest.mark.parametrize("name", COVERED)
def test_bracket_is_tight_and_holds_a_solvers_value(name):
    report = proof(COVERED[name]())
    assert report.proved, report.proof_note
    assert 0 <= report.gap <= 1e-10 * abs(report.value)
    assert report.lower == pytest.approx(COVERED[name]().solve(solver=cp.CLARABEL), rel=1e-6)


@pytest.mark.parametrize(
    "name", ["HS21", "HS35", "HS76", "HS118", "QPTEST", "ZECEVIC2", "GENHS28", "QAFIRO", "DUAL1"]
)
def test_maros_meszaros(data_dir, name):
    problem, optimum = maros.load(data_dir, name)
    report = proof(problem)
    assert report.proved, report.proof_note
    assert (report.lower, report.upper) == pytest.approx((optimum, optimum), rel=1e-6)


def test_many_active_bounds_do_not_count_against_the_limit():
    A, x, z = rng.normal(size=(500, 4)), cp.Variable(4), cp.Variable(500, nonneg=True)
    assert proof(cp.Problem(cp.Minimize(cp.norm1(A @ x - rng.normal(size=500))))).proved
    assert proof(cp.Problem(cp.Minimize(rng.random(500) @ z), [A.T @ z == 1])).proved


def test_a_repair_is_checked_and_not_believed(monkeypatch):
    monkeypatch.setattr(bounds, "repaired", lambda equations, start, *rest: start)
    report = proof(cl.svm_primal(X, y))
    assert not report.proved and "exactly feasible" in report.proof_note


def test_infeasible_only_in_exact_arithmetic():
    x = cp.Variable(2)
    report = proof(cp.Problem(cp.Minimize(cp.sum(x)), [x == [0.1, 0.2], cp.sum(x) == 0.1 + 0.2]))
    assert not report.proved


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: cl.fisher_lda(X, y), "PSD constraint"),
        (lambda: cl.max_entropy(X, X.mean(axis=0)), "uses entr"),
        (lambda: cl.svm_primal(X, y, C=np.inf), "no feasible point"),
        (lambda: by_hand(lambda z: cp.square(cp.logistic(z))), "inside another atom"),
    ],
)
def test_elsewhere_it_says_why_not(make, reason):
    report = proof(make())
    assert not report.proved and reason in report.proof_note


def test_size_limit(monkeypatch):
    monkeypatch.setattr(affine, "MOST_COEFFICIENTS", 100)
    assert "more than 100 coefficients" in proof(cl.svm_primal(X, y)).proof_note


def test_a_matrix_that_is_semidefinite_only_up_to_rounding():
    def rows(P):
        return [Linear(dict(enumerate(map(rational, row)))) for row in P.tolist()]

    require_semidefinite(rows(X.T @ X))
    require_semidefinite(rows(np.outer([1.0, 2, 3], [1, 2, 3])))
    with pytest.raises(Unprovable):
        require_semidefinite(rows(np.array([[1, 3], [3, math.nextafter(9, 0)]])))


@given(st.integers(-(10**40), 10**40), st.integers(1, 10**40))
def test_rounding_is_outward_and_by_one_step(p, q):
    low, high = (rounded(fmpq(p, q), direction) for direction in (-math.inf, math.inf))
    assert low <= Fraction(p, q) <= high <= math.nextafter(low, math.inf)
    ball = arb(p) / q
    assert rounded(ball, -math.inf) <= Fraction(p, q) <= rounded(ball, math.inf)


@pytest.mark.parametrize("name", AFFINE)
def test_exact_rows_of_an_affine_atom_have_its_value(name):
    leaves = [cp.Constant(rng.normal(size=4)), cp.Constant(X[:3, :4]), cp.Constant(X[:4] @ X[:4].T)]
    variables = [cp.Variable(leaf.shape, value=leaf.value) for leaf in leaves]

    def lower(node):
        if not node.args:
            return affine.constant(node.value, node.shape)
        if (rows := affine.affine_atom(node, lower)) is None:
            raise Unprovable
        return np.reshape(np.asarray(rows, dtype=object), node.shape)

    for expression in AFFINE[name](*variables):
        try:
            exact = [float(row.constant) for row in lower(expression).flat]
        except Unprovable:
            assert name in ("conv", "convolve", "imag", "kron", "matmul", "trace")
        else:
            value = expression.value
            assert exact == pytest.approx(np.ravel(value.toarray() if sparse.issparse(value) else value))
