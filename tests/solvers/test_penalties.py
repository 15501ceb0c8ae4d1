"""The elastic net's step and conjugate against their definitions, and the fused products."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse

from convexlin.solvers.data.design import make_design
from convexlin.solvers.data.float32 import Float32Design
from convexlin.solvers.penalties.elastic_net import ElasticNet

BOXES = np.array(
    [(-np.inf, np.inf), (0, np.inf), (-np.inf, 0), (-0.3, 0.2), (0.1, 0.4), (-1, -0.2), (0.3, 0.3)]
)
strengths = st.sampled_from([(0.0, 1.0), (2.0, 0.0), (2.0, 0.5)])


def posed(seed, l1, l2):
    rng = np.random.default_rng(seed)
    design = make_design(rng.normal(size=(12, 8)) + 3 * rng.normal(size=(12, 1)))
    penalty = ElasticNet(design, l1, l2, BOXES[rng.integers(len(BOXES), size=8)].T)
    return rng, design, penalty, penalty.clip(rng.normal(size=(1, 9)))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), strengths)
def test_a_step_is_a_fixed_point_of_the_proximal_map(seed, strengths):
    rng, design, penalty, theta = posed(seed, *strengths)
    gradient = 5 * rng.normal(size=(1, 9))
    step = penalty.step(design.gram(), gradient, theta, 0.0, False)
    new = penalty.along(theta, step, 1.0)
    target = new - (gradient + step @ design.gram() + penalty.l2 * new)
    assert new == approx(
        penalty.clip(np.sign(target) * np.maximum(np.abs(target) - penalty.l1, 0)), abs=1e-10
    )


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), strengths)
def test_the_conjugate_is_the_supremum(seed, strengths):
    rng, _, penalty, _ = posed(seed, *strengths)
    gradient = rng.normal(size=(1, 9)) / 2
    shrink, value = penalty.conjugate(gradient)
    grid = penalty.clip(np.linspace(-60, 60, 24_001)[:, None] * np.ones(9))
    gains = -shrink * gradient * grid - penalty.l1 * np.abs(grid) - penalty.l2 * grid**2 / 2
    assert value == approx(gains[:, :8].max(axis=0).sum(), abs=1e-4)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("layout", ["sparse", "float32"])
def test_products_with_the_hessian_and_chosen_columns(layout, intercept):
    rng, columns = np.random.default_rng(0), np.arange(1, 90, 2)
    X = sparse.random_array((700, 90), density=0.1, rng=rng, format="csr")
    dense = make_design(X.toarray(), intercept)
    design = make_design(X, intercept) if layout == "sparse" else Float32Design(dense)
    A, weights, theta = dense.take(slice(None)), rng.random((1, 700)), rng.normal(size=(1, dense.size))
    expected = theta @ A.T * weights @ A
    assert design.gram_product(weights, theta) == approx(expected, abs=1e-9 if layout == "sparse" else 1e-2)
    part = A[:, np.append(columns, 90) if intercept else columns]
    assert design.on_columns(columns).gram() == approx(part.T @ part, abs=1e-9)
