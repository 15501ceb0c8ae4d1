"""What the pictures draw, read back from their artists and compared with closed forms."""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import convexlin as cl

# The hulls are 2 apart, between (0, 1) and (2, 1): w = (1, 0), b = −1 and α = (¼, ¼, ½, 0, 0).
X = np.array([[0.0, 0], [0, 2], [2, 1], [4, 0], [4, 3]])
Y = np.array([0, 0, 1, 1, 1])


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()  # typesets every label


def drawn(ax, label):
    (artist,) = (a for a in ax.get_children() if label in str(a.get_label()))
    return artist


def floor_problem():
    x = cp.Variable(name="x")
    return cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])


def test_regions_have_the_boundary_the_margins_and_rings_in_order_of_alpha(ax):
    assert cl.plots.decision_regions(cl.SVM(C=10).fit(X, Y), X, Y, ax=ax) is ax
    contours = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    across = np.concatenate([path.vertices[:, 0] for c in contours for path in c.get_paths()])
    assert set(across.round(6)) == {0, 1, 2}
    rings = drawn(ax, "support vectors")
    np.testing.assert_array_equal(rings.get_offsets(), X[:3])
    assert rings.get_sizes()[0] == pytest.approx(rings.get_sizes()[1]) and rings.get_sizes().argmax() == 2


def test_names_stay_text_and_pipelines_of_three_classes_draw(ax):
    frame, labels = pd.DataFrame(X, columns=[r"$\bad{$", "b\x1b"]), ["_a", "_a", "$x^$", "$x^$", "c"]
    model = make_pipeline(StandardScaler(), cl.LogisticRegression()).fit(frame, labels)
    cl.plots.decision_regions(model, frame, labels, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$\bad{\$", r"b\x1b")
    assert [text.get_text().strip() for text in ax.get_legend().texts[:3]] == [r"\$x^\$", "_a", "c"]


def test_without_an_axes_a_new_figure_is_made():
    plt.switch_backend("agg")
    figure = cl.plots.convex_hulls(X, Y).figure
    assert plt.fignum_exists(figure.number)
    plt.close(figure)


def test_hulls_show_their_nearest_points(ax):
    cl.plots.convex_hulls(X, Y, ax=ax)
    np.testing.assert_allclose(drawn(ax, "2 apart").get_xydata(), [[0, 1], [2, 1]], atol=1e-6)


def test_crossing_hulls_show_where_they_meet(ax):
    cl.plots.convex_hulls([[0, 0], [2, 2], [0, 2], [2, 0]], [0, 0, 1, 1], ax=ax)
    np.testing.assert_allclose(drawn(ax, "both hulls").get_xydata(), [[1, 1]], atol=1e-6)


@pytest.mark.parametrize("C", [1, np.inf])
def test_complementary_slackness_pairs_margins_with_multipliers(ax, C):
    cl.plots.complementary_slackness(cl.SVM(C).fit(X, Y), X, Y, ax=ax)
    np.testing.assert_allclose(drawn(ax, "class 1").get_offsets(), [[1, 0.5], [3, 0], [3, 0]], atol=1e-6)


def test_primal_and_dual_values_enclose_the_optimum(ax):
    cl.plots.convergence(cl.SVM().fit(X, Y), ax=ax)
    primal, dual = drawn(ax, "primal value").get_ydata(), drawn(ax, "dual value").get_ydata()
    assert primal.min() == pytest.approx(0.5) and dual.max() == pytest.approx(0.5) and dual[0] < primal[0]


def test_the_gap_is_drawn_relative_to_the_optimum(ax):
    cl.plots.convergence([[6, 0], [2, 1.8]], gap=True, ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [3, 0.1])


def test_the_path_follows_the_closed_form(ax):
    cl.plots.solution_path(cl.svm_path([[0.0], [2.0]], [0, 1]), ax=ax)
    Cs, shares = ax.collections[0].get_segments()[0].T
    np.testing.assert_allclose(shares, np.minimum(1, 0.5 / Cs))


def test_the_projection_is_along_the_direction_of_least_squares(ax):
    cl.plots.fisher_projection(X, Y, ax=ax)
    run, rise = np.diff(drawn(ax, "Fisher").get_xydata(), axis=0)[0]
    w = np.linalg.lstsq(X - X.mean(axis=0), Y)[0]
    assert rise / run == pytest.approx(w[1] / w[0])


@pytest.mark.parametrize("features", [1, 2])
def test_the_middle_class_is_marked_as_masked(ax, features):
    x = np.array([-4.0, -3, -0.5, 0.5, 3, 4])
    cl.plots.masking(np.column_stack([x, [1, -1, 0, 0, -1, 1]])[:, :features], list("aabbcc"), ax=ax)
    np.testing.assert_allclose(drawn(ax, "b: 0 of 2 right (masked)").get_ydata(), 1 / 3)


def test_each_perceptron_line_is_a_boundary_of_its_trace(ax):
    model = cl.Perceptron().fit(X, Y)
    cl.plots.perceptron_steps(model, X, Y, steps=1, ax=ax)
    first, last = ax.lines[0].get_xydata(), drawn(ax, "the fit, after").get_xydata()
    np.testing.assert_allclose(first @ model.trace_.coef[0, 0] + model.trace_.intercept[0], [0, 0], atol=1e-9)
    np.testing.assert_allclose(model.decision_function(last), [0, 0], atol=1e-9)


def test_the_histogram_counts_each_class(ax):
    cl.plots.score_histogram(cl.LDA().fit(X, Y), X, Y, ax=ax)
    counts, edges, _ = drawn(ax, "class 1").get_data()
    assert counts[edges[1:] > 0].sum() == 3


def test_the_saddle_has_the_contours_of_the_lagrangian(ax):
    problem = floor_problem()
    cl.plots.lagrangian_saddle(problem, ax=ax)
    np.testing.assert_allclose(drawn(ax, "saddle").get_xydata(), [[1, 2]], rtol=1e-6)
    filled = ax.collections[0]
    assert (filled.zmin, filled.zmax) == pytest.approx((0, 4), abs=1e-5)  # x² + λ(1 − x) on [0, 2] × [0, 4]
    assert problem.variables()[0].value is None


@pytest.mark.parametrize("picture", ["lagrangian_saddle", "dual_function"])
def test_a_problem_compiled_with_a_parameter_is_drawn_and_left_alone(picture, ax):
    x, floor = cp.Variable(name="x"), cp.Parameter(value=1.0)
    problem = cp.Problem(cp.Minimize(cp.exp(x)), [x >= floor])
    problem.solve()
    floor.value = 2.0
    getattr(cl.plots, picture)(problem, ax=ax)
    assert drawn(ax, "= 7.389")  # e²
    assert (x.value, problem.constraints[0].dual_value) == pytest.approx((1, np.e), rel=1e-4)


def test_the_dual_function_is_the_parabola(ax):
    multiplier, g = drawn(cl.plots.dual_function(floor_problem(), ax=ax), "bound").get_xydata().T
    np.testing.assert_allclose(g, multiplier - multiplier**2 / 4, atol=1e-6)


def test_the_perturbation_function_touches_its_tangent(ax):
    shifts = np.array([-2, -0.5, 0, 1])
    cl.plots.perturbation(floor_problem(), "floor", shifts, ax=ax)
    np.testing.assert_allclose(drawn(ax, "optimum").get_ydata(), np.maximum(1 + shifts, 0) ** 2, atol=1e-6)
    np.testing.assert_allclose(drawn(ax, "tangent").get_ydata(), 1 + 2 * shifts, atol=1e-5)


def test_the_perturbation_function_has_two_tangents_at_a_kink(ax):
    p = cp.Variable(2, bounds=[0, 100])
    problem = cp.Problem(cp.Minimize(p @ [20, 35]), [(cp.sum(p) == 100).set_label("demand")])
    cl.plots.perturbation(problem, "demand", [-50, 0, 50], ax=ax)
    for name, slope in (("unit less, $20$", 20), ("unit more, $35$", 35)):
        shifts, values = drawn(ax, name).get_xydata().T
        np.testing.assert_allclose(values, 2000 + slope * shifts)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: cl.plots.convex_hulls(np.eye(3), [0, 1, 1]), "two features"),
        (lambda: cl.plots.decision_regions(cl.SVM(), X, Y), "not fitted"),
        (lambda: cl.plots.decision_regions(cl.SVM().fit(X, Y), X[1:], Y[1:]), "rows that the model was"),
        (lambda: cl.plots.complementary_slackness(cl.LDA().fit(X, Y), X, Y), "must be an SVM"),
        (lambda: cl.plots.dual_function(floor_problem(), "roof"), "label must be one of"),
        (lambda: cl.plots.dual_function(cl.svm_primal(X, Y)), "infinite as soon as"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_a_perceptron_inside_a_pipeline_is_refused_since_its_updates_are_in_other_units():
    X, y = [[0, 0], [0, 2], [2, 0], [3, 2]], ["a", "a", "b", "b"]
    with pytest.raises(ValueError, match="must be a convexlin"):
        cl.plots.perceptron_steps(make_pipeline(StandardScaler(), cl.Perceptron()).fit(X, y), X, y)


def test_twelve_classes_have_twelve_colours():
    X, y = np.random.default_rng(0).normal(size=(48, 2)), np.arange(48) % 12
    ax = cl.plots.decision_regions(cl.LDA().fit(X, y), X, y)
    points = [artist for artist in ax.collections if artist.get_label().startswith("class")]
    assert len({tuple(artist.get_facecolor()[0]) for artist in points}) == 12
