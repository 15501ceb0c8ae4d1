"""The solvers' routes for tall, wide, sparse and ill-conditioned data, and the products beneath them."""

import numpy as np
import pytest
from scipy import linalg, sparse

import convexlin as cl
from convexlin.solvers.data.design import SparseDesign, make_design
from convexlin.solvers.fisher import solve_fisher
from convexlin.solvers.least_squares import solve_least_squares
from convexlin.solvers.logistic import kernels
from convexlin.solvers.logistic.fit import solve_logistic
from tests.estimators.awkward import gaussian

pytestmark = pytest.mark.filterwarnings("error")


def text_like(n, d, classes=2, density=0.02):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=density, rng=rng, format="csr")
    return X, (X @ rng.standard_normal((d, classes)) + rng.gumbel(size=(n, classes))).argmax(axis=1)


def sorted_with_rare_features():
    X, y = gaussian(20_000, 12)
    X[:, :4] *= np.random.default_rng(1).random((len(X), 4)) < 1e-3
    return X[np.argsort(y)], np.sort(y)


DATA = {
    "tall": sorted_with_rare_features,
    "tall softmax": lambda: gaussian(4000, 8, 4),
    "many classes": lambda: gaussian(600, 3, 20, signal=0.3),
    "wide": lambda: gaussian(30, 400, 3),
    "square": lambda: gaussian(700, 500, signal=0.05),
    "sparse tall": lambda: text_like(3000, 40, density=0.1),
    "sparse wide": lambda: text_like(400, 3000, 3, density=0.01),
}


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("layout", ["dense", "wide", "sparse", "threads", "columns"])
def test_design_products_match_the_explicit_matrix(layout, intercept):
    rng = np.random.default_rng(0)
    shapes = {"wide": (50, 300), "threads": (70_001, 30), "columns": (70_001, 30)}
    dense = np.asarray(rng.standard_normal(shapes.get(layout, (2003, 21))), order="CF"[layout == "columns"])
    dense *= rng.random(dense.shape) < 0.2
    dense[:, 0], dense[:, 1] = 0.1, rng.standard_normal(len(dense)) + 1e9
    design = make_design(sparse.csr_array(dense) if layout == "sparse" else dense, intercept)
    assert isinstance(design, SparseDesign) == (layout == "sparse")
    assert layout == "sparse" or design.by_columns == (layout == "columns")
    A = np.c_[(dense - design.center) * design.factor, np.ones(len(dense))][:, : design.size]
    assert (A[:, intercept:] ** 2).mean(axis=0) == pytest.approx(1) and (not intercept or not A[:, 0].any())
    theta, values, rows = (
        rng.standard_normal((3, design.size)),
        rng.random((3, len(A))),
        np.arange(1, len(A), 3),
    )
    # The sparse design knows the offset column's mean to more digits than `center` can hold.
    close = {"rtol": 1e-6, "atol": 1e-3} if layout == "sparse" else {"rtol": 1e-10, "atol": 1e-9}
    np.testing.assert_allclose(design.dot(theta), theta @ A.T, **close)
    np.testing.assert_allclose(design.tdot(values), values @ A, **close)
    np.testing.assert_allclose(
        design.gram(values[0, rows], rows), A[rows].T * values[0, rows] @ A[rows], **close
    )
    np.testing.assert_allclose(design.diagonal(values), values @ A**2, **close)
    np.testing.assert_allclose(design.row_norms, (A**2).sum(axis=1), **close)


def test_the_polynomials_match_the_library():
    points = np.r_[0, np.geomspace(1e-20, 299, 500)]
    assert [kernels.exp_negative(-x) for x in points] == pytest.approx(np.exp(-points), rel=1e-15, abs=0)
    assert [kernels.log1p_positive(x) for x in points] == pytest.approx(np.log1p(points), rel=1e-15, abs=0)


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("shape", DATA)
def test_each_logistic_route_passes_the_verifier(shape, l1_ratio):
    X, y = DATA[shape]()
    model = cl.LogisticRegression(C=2.0, l1_ratio=l1_ratio).fit(X, y)
    report = model.verify(X, y)
    assert report.status == "optimal" and model.dual_gap_ <= 1e-8 * model.objective_
    assert model.objective_ == pytest.approx(report.value, rel=1e-11)
    assert model.objective_ - model.dual_gap_ <= report.upper * (1 + 1e-11)


@pytest.mark.parametrize("l2", [0.0, 1e-30])
def test_logistic_on_raw_powers_matches_an_orthogonal_basis(l2):
    rng = np.random.default_rng(0)
    t = rng.random(400)
    y = (rng.random(400) < 0.5 + 0.3 * np.sin(20 * t)).astype(int)
    powers = solve_logistic(np.vander(t, 13)[:, :-1], y, 2, l2=l2)
    legendre = solve_logistic(np.polynomial.legendre.legvander(2 * t - 1, 12)[:, 1:], y, 2, l2=0.0)
    assert powers.converged and powers.direction is None
    assert powers.value == pytest.approx(legendre.value, rel=1e-8)


def test_logistic_rows_of_no_cost_keep_their_place():
    X, y = gaussian(classes=3)
    costs = np.r_[np.ones(100), np.zeros(20)]
    X[100:] = 1e30
    fit, part = solve_logistic(X, y, 3, costs), solve_logistic(X[:100], y[:100], 3)
    assert fit.w == pytest.approx(part.w) and fit.probabilities[:100] == pytest.approx(part.probabilities)


def test_least_squares_on_a_vandermonde_matrix():
    t = np.linspace(0, 1, 40)
    for intercept in True, False:
        fit = solve_least_squares(np.vander(t, 13), np.sign(t - 0.5), intercept=intercept)
        assert fit.converged and fit.value == pytest.approx(1.933818690, rel=1e-8)


def test_least_squares_keeps_light_rows_beside_a_heavy_one():
    X, y = gaussian()
    weights = np.r_[1e14, np.ones(118), 0.0]
    fit = solve_least_squares(X, y.astype(float), weights)
    through_first = np.linalg.lstsq(X[:-1] - X[0], y[:-1] - y[0])[0]
    assert fit.w == pytest.approx(through_first, abs=1e-10)
    assert fit.residuals == pytest.approx(X @ fit.w + fit.b - y, abs=1e-10)


@pytest.mark.parametrize("ridge", [0.0, 0.5])
def test_least_squares_by_conjugate_gradients(ridge):
    X, y = text_like(12_000, 4_100, density=0.002)
    fit = solve_least_squares(X, y.astype(float), ridge=ridge)
    residuals = X @ fit.w + fit.b - y
    assert fit.converged and fit.rank is None
    assert np.abs(X.T @ residuals + ridge * fit.w).max() < 1e-9 and abs(residuals.sum()) < 1e-8


def test_fisher_from_matrices():
    within, between = (M @ M.T for M in np.random.default_rng(0).standard_normal((2, 5, 5)))
    fit = solve_fisher(between, within)
    assert fit.direction is None and fit.value == pytest.approx(linalg.eigvalsh(between, within)[-1])
    assert (fit.w @ within @ fit.w, fit.w @ between @ fit.w) == pytest.approx((1, fit.value))
    assert np.abs(solve_fisher(np.ones((2, 2)), np.diag([0.0, 3.0])).direction) == pytest.approx([1, 0])


def test_large_sparse_data_through_every_estimator():
    X, y = text_like(9000, 120, 3, density=0.05)
    for estimator in cl.LDA, cl.QDA, cl.IndicatorRegression:
        expected = estimator().fit(X.toarray(), y).decision_function(X.toarray())
        assert estimator().fit(X, y).decision_function(X) == pytest.approx(expected, abs=1e-8)
    X, y = text_like(300, 6000)
    assert cl.Perceptron().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_round_off_over_many_sorted_rows_is_not_taken_for_a_direction(convert):
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 4, (200_000, 2))
    y = rng.random(len(levels)) < 0.3 + 0.1 * levels[:, 0]
    order = np.lexsort((*levels.T, y))
    one_hot, y = np.hstack([np.eye(4)[levels[order, 0]], 0.1 * np.eye(4)[levels[order, 1]]]), y[order]
    full, independent = convert(one_hot), one_hot[:, 1:-1]
    for model in cl.LDA(), cl.QDA(), cl.IndicatorRegression(), cl.LogisticRegression(C=np.inf):
        expected = model.fit(independent, y).decision_function(independent)
        np.testing.assert_allclose(model.fit(full, y).decision_function(full), expected, atol=1e-7)


def test_a_negligible_ridge_still_picks_the_least_norm():
    X, y = gaussian(6, 12)
    weights = np.r_[1e12, np.ones(5)]
    fit = solve_least_squares(1e8 * X, y.astype(float), weights, ridge=0.01)
    assert 1e8 * fit.w == pytest.approx(np.linalg.lstsq(X - X[0], y - y[0])[0], abs=1e-8)
