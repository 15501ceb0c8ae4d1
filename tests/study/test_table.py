import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import convexlin as cl
from tests.estimators.svm.data import overlapping


def table(X, y, weights=None, **options):
    return cl.svm_table(cl.SVM(**options).fit(X, y, weights), X, y, weights)


def test_each_role():
    # The heavy rows at ±1 fix w = 1 and b = 0.
    X = pd.DataFrame({"x": [-1, 1, 3, 0.5, -0.5]}, index=list("abcde"))
    result = table(X, [0, 1, 1, 1, 1], [100, 100, 1, 0.1, 0.1])
    assert result.points.role.tolist() == ["on", "on", "outside", "inside", "misclassified"]
    np.testing.assert_allclose(result.points.margin, [1, 1, 3, 0.5, -0.5])
    np.testing.assert_allclose(result.points.slack, [0, 0, 0, 0.5, 1.5])
    np.testing.assert_allclose(result.points.alpha, [0.6, 0.4, 0, 0.1, 0.1])
    assert result.points.index.tolist() == list("abcde")
    assert (result.b_unique, result.alpha_unique) == (True, True)


def test_an_intercept_that_is_not_unique():
    result = table([[0], [1], [2], [5]], [0, 0, 1, 1], C=0.05)
    assert not result.b_unique
    assert "any b in [-1, -0.5]" in repr(result)


@pytest.mark.parametrize(("C", "least", "greatest"), [(10, 0, 0.5), (np.inf, 0, 0.5), (0.3, 0.2, 0.3)])
@pytest.mark.parametrize("options", [{}, {"kernel": "poly", "degree": 1, "gamma": 1}])
def test_multipliers_that_are_not_unique(options, C, least, greatest):
    # α = (t, ½ − t, t, ½ − t) for any t that keeps it in [0, C].
    result = table([[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, 1, 0, 0], C=C, **options)
    np.testing.assert_allclose(result.points[["alpha_min", "alpha_max"]], [[least, greatest]] * 4, atol=1e-8)
    assert "α is not unique" in repr(result)


def test_a_crowded_margin_can_still_have_unique_multipliers():
    result = table([[1, 0], [1, 1], [1, 2], [-1, 0]], [1, 1, 1, 0], C=10)
    assert (result.points.role == "on").all()
    assert result.alpha_unique


def test_equal_rows_share_one_multiplier():
    X, y = overlapping(40, 3)
    alone = table(X, y, kernel="rbf", C=np.inf)
    row = alone.points.alpha.idxmax()
    doubled = table(
        np.vstack([X, X[row]]), np.append(y, y[row]), kernel="rbf", gamma=1 / (3 * X.var()), C=np.inf
    )
    widths = doubled.points.alpha_max - doubled.points.alpha_min
    assert alone.alpha_unique
    assert widths[widths > 0].to_dict() == pytest.approx(dict.fromkeys([row, 40], alone.points.alpha[row]))


def test_labels_stay_text():
    result = table([[0], [1]], ["<b>", "\x1b[31m"])
    assert "<b>" not in result._repr_html_()
    assert "\x1b" not in repr(result)


def test_other_data_is_refused():
    X, y = overlapping(30, 2)
    with pytest.raises(ValueError, match="fitted on"):
        cl.svm_table(cl.SVM().fit(X, y), X[:20], y[:20])


def test_a_pipeline_gives_the_table_of_its_last_step():
    X, y = overlapping(30, 2)
    frame = pd.DataFrame(50 * X, index=range(100, 130))
    points = cl.svm_table(make_pipeline(StandardScaler(), cl.SVM()).fit(frame, y), frame, y).points
    np.testing.assert_allclose(
        points["alpha"], table((X - X.mean(0)) / X.std(0), y).points["alpha"], atol=1e-8
    )
    assert points.index.equals(frame.index)
