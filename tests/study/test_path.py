import pickle

import numpy as np
import pandas as pd
import pytest

import convexlin as cl
from convexlin.formulations.svm import best_intercept
from tests.estimators.svm.data import awkward, check_kernel, check_linear, overlapping


def test_a_path_worked_by_hand():
    # The outer pair holds the margin from w = 2/5 until its α is 0, at w = C; the inner pair from w = 2.
    path = cl.svm_path([[0], [1], [2], [5]], ["a", "a", "b", "b"])
    np.testing.assert_allclose(path.breakpoints, [1 / 15, 0.4, 2])
    assert [(event.row, event.kind) for event in path.events] == [
        (0, "enters"),
        (3, "enters"),
        (0, "leaves"),
        (3, "leaves"),
        (1, "enters"),
        (2, "enters"),
    ]
    assert path.end == np.inf
    assert [path.at(C).w[0] for C in (1e-9, 0.05, 0.2, 1, 50, np.inf)] == pytest.approx(
        [6e-9, 0.3, 0.4, 1, 2, 2]
    )
    assert path.at(0.05).intercept_range == pytest.approx((-1, -0.5))
    assert "on → outside" in repr(pickle.loads(pickle.dumps(path)))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_traced_multipliers_close_the_gap_on_ties_and_duplicates(kernel):
    for seed in range(120):
        X, y, costs, notes = awkward(seed, "small", rescale=False)
        weights = (costs > 0) * (1.0 + np.arange(len(y)) % (1 + seed % 3))
        path = cl.svm_path(X, y, kernel, sample_weight=weights)
        K = path.kernel.gram(X)
        Cs = np.append(np.geomspace(1e-5, 100, 8), path.breakpoints[path.breakpoints < 100][::9])
        for C in Cs:
            alpha = np.zeros(len(y))
            alpha[weights > 0] = path._traced.alpha(C)  # with no solver to fall back on
            scores = K @ (y * alpha)
            slack = np.maximum(1 - y * (scores + best_intercept(scores, y, C, weights)), 0)
            gap = (y * alpha) @ scores + C * weights @ slack - alpha.sum()
            assert max(abs(gap), abs(y @ alpha)) < 1e-7 * alpha.sum(), (seed, notes, C)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_events_tell_each_rows_side(kernel):
    X, y = overlapping(60, 3)
    y[:10] = 1
    path = cl.svm_path(X, y, kernel, C_max=100)
    assert len(path.events) > 50
    edges = np.concatenate([[0], path.breakpoints, [100]])
    roles = [
        cl.svm_table(cl.SVM(C, kernel).fit(X, y), X, y)
        .points.role.astype(str)
        .replace("misclassified", "inside")
        for C in (edges[1:] + edges[:-1]) / 2
    ]
    expected = [
        (C, row, before[row], after[row])
        for C, before, after in zip(path.breakpoints, roles, roles[1:], strict=False)
        for row in np.flatnonzero(before != after)
    ]
    assert list(path.events) == expected


@pytest.mark.parametrize("C", [1e-12, 1e-3, 0.7, 1e3, 1e9])
def test_any_c_is_certified_even_past_the_end(C):
    X, y = overlapping(40, 4)
    check_linear(cl.svm_path(X + 100, y, C_max=10).at(C), X + 100, y, np.full(40, C))
    path = cl.svm_path(X, y, "rbf", C_max=10)
    check_kernel(path.at(C), path.kernel.gram(X), y, np.full(40, C))
    np.testing.assert_allclose(path.alpha([C])[0], path.at(C).alpha, rtol=1e-5)


def test_the_mixture(data_dir):
    train = pd.read_csv(data_dir / "esl" / "mixture.csv")
    X, y = train[["x1", "x2"]].to_numpy(), 2.0 * train.y.to_numpy() - 1
    for options, C, objective in [
        ({}, 1e4, 1229796.4436),
        ({}, 0.01, 1.52779446),
        ({"kernel": "poly", "degree": 4, "gamma": 1, "coef0": 1}, 1, 98.710883),
        ({"kernel": "rbf", "gamma": 1}, 1, 86.933281),
    ]:
        path = cl.svm_path(X, y, **options)
        signed = y * path._traced.alpha(C)
        assert signed @ y - signed @ path.kernel.gram(X) @ signed / 2 == pytest.approx(objective, rel=1e-8)
        assert path.at(C).primal == pytest.approx(objective, rel=1e-8)


def test_what_a_path_refuses():
    X, y = overlapping(30, 2, noise=5)
    with pytest.raises(cl.InseparableError):
        cl.svm_path(X, y).at(np.inf)
    with pytest.raises(ValueError, match="C must be positive"):
        cl.svm_path(X, y).at(0)
    with pytest.raises(ValueError, match="3 classes"):
        cl.svm_path(X, np.arange(30) % 3)
    with pytest.raises(ValueError, match="sweep"):
        cl.svm_path(*overlapping(5001, 2), "rbf")
