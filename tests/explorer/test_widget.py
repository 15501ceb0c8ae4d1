import numpy as np
import pytest

import convexlin as cl
from convexlin.explorer.scene import METHODS

X = np.array([[0.0, 0], [0, 2], [2, 0], [2, 2]])
Y = ["a", "a", "b", "b"]


def test_edits_refit_and_leave_the_callers_data_alone():
    given = X.copy()
    explorer = cl.explore(given, Y, C=np.inf)
    assert explorer.report.value == pytest.approx(0.5)
    explorer.add([1, 1], "b")
    assert explorer.report.value == pytest.approx(2)
    explorer.move(4, [0.5, 1])
    assert explorer.report.value == pytest.approx(8)
    explorer.remove(4)
    explorer.move(0, [-9, 0])
    assert explorer.y.tolist() == Y and explorer.report.status == "optimal"
    np.testing.assert_array_equal(given, X)


def test_points_that_allow_no_fit_give_the_reason_and_can_be_mended():
    explorer = cl.explore(X, Y, C=np.inf)
    verdict = explorer.children[1].children[1]
    explorer.add([-1, 1], "b")
    assert explorer.model is None and "hulls meet" in verdict.value
    for _ in range(5):
        explorer.remove(-1)
    explorer.add([0, 0], "a")
    assert "one class" in verdict.value
    explorer.add([0, 1], "b")
    assert explorer.report.value == pytest.approx(2)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_draws_its_regions(method, classes):
    y = np.arange(60) % classes
    explorer = cl.explore(np.random.default_rng(0).normal(size=(60, 2)) + 2 * np.eye(3)[y, :2], y)
    explorer.method.value = method
    assert isinstance(explorer.model, METHODS[method])
    assert explorer.canvas.svg.count('class="boundary"') == classes
    assert explorer.report is None or explorer.report.status == "optimal"


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="method must be one of"):
        cl.explore(X, Y, method="tree")
    with pytest.raises(ValueError, match="at most 5,000"):
        cl.explore(np.ones((5002, 2)), [0, 1] * 2501)
