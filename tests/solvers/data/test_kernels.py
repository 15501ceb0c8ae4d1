"""The compiled products against plain NumPy, at every size that ends a block, a panel or a tile."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from convexlin.solvers.data import row_kernels
from convexlin.solvers.data.design import make_design
from convexlin.solvers.data.float32 import Float32Design
from convexlin.solvers.logistic import kernels
from convexlin.solvers.logistic.likelihood import make_likelihood
from convexlin.solvers.scatter import class_grams, class_members

seeded = settings(max_examples=60, deadline=None, derandomize=True)


def explicit(design):
    rows = (design.X - design.center) * design.factor
    return np.c_[rows, np.ones(len(rows))][:, : design.size]


def offset_rows(n, d):
    rng = np.random.default_rng([n, d])
    return rng, (rng.standard_normal((n, d)) + 1e4) * 10 ** rng.uniform(-60, 60, d)


@pytest.mark.parametrize("d", [*range(1, 60), 255, 256, 300])
def test_the_gram_kernel_fills_every_entry(d):
    rng, X = offset_rows(100, d)
    design, rows = make_design(X), rng.permutation(100)[: 1 + 7 * d % 100]
    A, weights = explicit(design)[rows], rng.random(len(rows))
    np.testing.assert_allclose(design.gram(weights, rows), A.T * weights @ A, rtol=0, atol=1e-11)


@pytest.mark.parametrize("classes", [2, 7, 40])
@pytest.mark.parametrize("order", "CF")
def test_class_grams_survive_being_cut_between_threads(order, classes):
    rng, X = offset_rows(40_000, 30)
    X = np.asarray(X, order=order)
    codes = np.r_[np.arange(classes), rng.geometric(0.5, len(X) - classes) % classes]
    design, members, weights = make_design(X), class_members(codes, classes), rng.random(len(X))
    A = explicit(design)
    for rows, gram in zip(members, class_grams(design, members, weights), strict=True):
        np.testing.assert_allclose(gram, A[rows].T * weights[rows] @ A[rows], rtol=0, atol=1e-8)


@seeded
@given(st.integers(2, 700), st.integers(1, 21), st.integers(2, 4), st.booleans())
def test_single_precision_is_good_to_six_digits_in_any_units(n, d, classes, intercept):
    rng, X = offset_rows(n, d)
    design = make_design(X, intercept)
    A, single = explicit(design), Float32Design(design)
    theta, values = rng.standard_normal((classes, design.size)), rng.random((classes, n))
    np.testing.assert_allclose(single.dot(theta), theta @ A.T, rtol=0, atol=1e-6 * d)
    np.testing.assert_allclose(single.tdot(values), values @ A, rtol=0, atol=1e-6 * n)
    np.testing.assert_allclose(single.diagonal(values), values @ A**2, rtol=1e-6)
    np.testing.assert_allclose(single.row_norms, (A**2).sum(axis=1), rtol=1e-6)

    loss = make_likelihood(design, rng.integers(classes, size=n), values[0], classes)
    exact, near = (each.at(theta[: loss.outputs]) for each in (loss, loss.on(single)))
    assert near.is_float32 and not exact.is_float32 and near.loss == pytest.approx(exact.loss, rel=1e-5)
    np.testing.assert_allclose(near.gradient, exact.gradient, rtol=0, atol=1e-6 * n)


@pytest.mark.parametrize("period", [1, 2, 3, 10, 64])
def test_a_sample_of_rows_is_not_misled_by_periodic_data_and_keeps_long_rows(period):
    n = 64_000
    weights, norms = np.ones(n), np.ones(n)
    norms[777] = 1e4
    rows, reweighted = row_kernels.sample_rows(weights, norms, 10.0)
    assert reweighted[rows == 777] == 1 and len(rows) == pytest.approx(n / 10, rel=0.01)
    assert np.bincount(rows % period, reweighted) == pytest.approx(n / period, rel=0.1)


def test_entropy_keeps_its_digits_next_to_certainty():
    for p in [0.0, *np.geomspace(1e-200, 0.5, 60), *(1 - np.geomspace(1e-16, 0.5, 20)), 1.0]:
        expected = special.entr(p) - special.xlog1py(1 - p, -p)
        for residuals in [[p]], [[-p]], [[p], [-p]]:
            found = kernels.entropy(np.array(residuals), np.ones(1))
            assert found == pytest.approx(expected, rel=1e-14, abs=0)
