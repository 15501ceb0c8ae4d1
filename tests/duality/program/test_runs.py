"""Long runs of entries are applied by slices, and a lowering leaves nothing for the garbage collector."""

import gc
import weakref

import cvxpy as cp
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from convexlin.duality.program.affine import Affine
from convexlin.duality.program.entries import LONG_RUN, Entries, join, split_runs
from convexlin.duality.program.products import Data
from convexlin.duality.program.translation import Translation

SIZE = 3 * LONG_RUN


@settings(max_examples=25, derandomize=True)
@given(st.lists(st.tuples(*[st.sampled_from([0, 1, -1, 2, "mixed"])] * 2), min_size=1, max_size=4))
def test_a_map_is_the_same_with_its_runs_apart(strides):
    rng, parts = np.random.default_rng(0), []
    for pair in strides:
        length = rng.integers(LONG_RUN - 2, LONG_RUN + 9)
        steps = (rng.integers(2, size=length) if own == "mixed" else np.full(length, own) for own in pair)
        parts.append(Entries(*(own.cumsum() % SIZE for own in steps), 1.0 * rng.integers(-9, 10, length)))
    rows, columns, values = entries = join(parts)
    affine, z = Affine(np.zeros(SIZE), np.zeros(SIZE), (entries,)), 1.0 * rng.integers(-9, 10, SIZE)
    for magnitude, own in (False, values), (True, np.abs(values)):
        A = sparse.csr_array((own, (rows, columns)), shape=(SIZE, SIZE))
        np.testing.assert_array_equal(affine.apply(z, magnitude=magnitude), A @ z)
        np.testing.assert_array_equal(affine.adjoint(z, SIZE, magnitude=magnitude), A.T @ z)
    weights = 1.0 * rng.integers(-9, 10, (1, SIZE))
    assert affine.premultiplied(Data(weights)).apply(z) == weights @ affine.apply(z)


def test_an_intercept_and_a_diagonal_are_runs():
    rows = np.arange(SIZE)
    runs, others = split_runs(
        join([Entries(rows, 0 * rows, 1.0 * rows), Entries(rows, rows + 1, 1.0 * rows)])
    )
    assert [run.columns for run in runs] == [0, slice(1, SIZE + 1)] and not len(others.rows)


def test_the_data_are_freed_with_the_translation():
    problem = cp.Problem(cp.Minimize(cp.sum_squares(np.ones((4, 2)) @ cp.Variable(2))))
    gc.disable()
    try:
        data = weakref.ref(Translation(problem).program.terms[0].arguments.products[0].data)
        assert data() is None
    finally:
        gc.enable()
