"""Where a classifier draws its boundary, and which points hold an SVM's in place."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from convexlin.display.palette import GREY, INK, class_colour
from convexlin.display.plane import class_leads, frame, grid, planar_data, svm_multipliers
from convexlin.inputs.training import training_data
from convexlin.plots.style import axes, class_name, feature_labels, key, legend, ring, scatter_classes

GRID_STEPS = 300


def decision_regions(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The regions of a fitted classifier or pipeline on two features.

    For an SVM, give its training rows: rings on the support vectors grow with α, and for two classes the
    margins are dashed.

    Parameters
    ----------
    model : classifier or sklearn.pipeline.Pipeline
        Fitted, and with a `decision_function`.
    X : array-like or data frame of shape (n, 2)
        The features. A frame's columns name the axes.
    y : array-like of shape (n,)
        The class of each row.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that it drew on.

    Raises
    ------
    ValueError
        If there are not two features, or y has other classes than the fit.

    Examples
    --------
    >>> import convexlin as cl
    >>> X, y = [[0, 0], [0, 2], [2, 0], [3, 2]], ["a", "a", "b", "b"]
    >>> ax = cl.plots.decision_regions(cl.SVM().fit(X, y), X, y)
    """
    data, classifier = planar_data(X, y), final_step(model)
    if not np.array_equal(data.classes, classifier.classes_):
        raise ValueError(f"y must have the classes of the fit, {classifier.classes_.tolist()}.")
    alpha = svm_multipliers(classifier, len(data.codes))
    limits = frame(data.X)
    # Votes jump at a boundary, so only a fine grid hides its steps.
    steps = GRID_STEPS * (3 if alpha is not None and len(data.classes) > 2 else 1)
    across, up, points = grid(limits, steps)
    if hasattr(model, "feature_names_in_"):
        points = pd.DataFrame(points, columns=model.feature_names_in_)
    leads = class_leads(class_scores(model, points)).reshape(-1, steps, steps)

    ax = axes(ax)
    for k, lead in enumerate(leads):
        if lead.max() > 0:
            ax.contourf(across, up, lead, [0, np.inf], colors=[class_colour(k)], alpha=0.13)
            ax.contour(across, up, lead, [0], colors=INK, linewidths=1.4)
    scatter_classes(ax, data.X, data)
    key(ax, "boundary")
    if alpha is not None:
        if len(leads) == 2:
            ax.contour(across, up, leads[1], [-1, 1], colors=INK, linewidths=0.9, linestyles="dashed")
            key(ax, r"margins, $f(x) = \pm 1$", linewidth=0.9, linestyle="dashed")
        label = rf"support vectors, sized by $\alpha$ (up to {alpha.max():.3g})"
        ring(ax, data.X[alpha > 0], 1.8 + 6 * alpha[alpha > 0] / alpha.max(), label)
    names = feature_labels(X, 2)
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=names[0], ylabel=names[1])
    legend(ax, 5 if len(leads) >= 8 else 4 if alpha is None else 3)
    return ax


def final_step(model: Any) -> Any:
    check_is_fitted(model)
    return model[-1] if isinstance(model, Pipeline) else model


def class_scores(model: Any, points: Any) -> np.ndarray:
    if len(model.classes_) > 2 and getattr(final_step(model), "decision_function_shape", None) == "ovo":
        return np.equal.outer(model.predict(points), model.classes_).astype(float)  # its columns are pairs
    return model.decision_function(points)


def complementary_slackness(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Each training row's α against its margin, for a two-class SVM.

    The KKT conditions put every point on the step: α = C inside the margin, and α = 0 outside it.

    Parameters
    ----------
    model : SVM or sklearn.pipeline.Pipeline
        Fitted on X and y, without weights.
    X : array-like, data frame or sparse matrix of shape (n, d)
        The features.
    y : array-like of shape (n,)
        Two classes, of which the second in sorted order counts as +1.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that it drew on.

    Raises
    ------
    ValueError
        If the model is not a two-class SVM, or the rows are not those of its fit.

    Examples
    --------
    >>> import convexlin as cl
    >>> X, y = [[0, 0], [0, 2], [2, 0], [3, 2]], ["a", "a", "b", "b"]
    >>> ax = cl.plots.complementary_slackness(cl.SVM().fit(X, y), X, y)
    """
    data, classifier = training_data(X, y), final_step(model)
    alpha = svm_multipliers(classifier, len(data.codes))
    if alpha is None:
        raise ValueError(f"model must be an SVM, got {type(classifier).__name__}.")
    margins = data.signs * model.decision_function(X)
    low, high = frame(np.r_[margins, 0, 2][:, None], 0.04)[0]

    ax = axes(ax)
    # A ceiling far above every α would flatten the picture, so the step then runs off the top.
    capped = 3 * alpha.max() >= classifier.C
    top = max(classifier.C, alpha.max()) if capped else alpha.max()
    ceiling = classifier.C if capped else 2 * top
    step = [low, 1, 1, high], [ceiling, ceiling, 0, 0]
    ax.plot(*step, color=GREY, linewidth=5, alpha=0.3, solid_joinstyle="miter", label="allowed by KKT")
    scatter_classes(ax, np.column_stack([margins, alpha]), data)
    note: dict[str, Any] = {"fontsize": "small", "textcoords": "offset points"}
    if capped:
        ax.annotate(r"inside the margin: $\alpha_i = C$", (low, ceiling), (4, 9), **note)
    ax.annotate("on the margin:\n" r"$0 \leq \alpha_i \leq C$", (1, top / 2), (9, 0), va="center", **note)
    ax.annotate("outside the margin:\n" r"$\alpha_i = 0$", (1, 0), (9, 9), **note)
    ax.set(xlim=(low, high), ylim=(-0.06 * top, 1.14 * top))
    ax.set(xlabel=r"margin $y_i f(x_i)$", ylabel=r"multiplier $\alpha_i$")
    legend(ax)
    return ax


def score_histogram(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """How a two-class model's score is spread in each class.

    Parameters
    ----------
    model : classifier or sklearn.pipeline.Pipeline
        Fitted, and with a `decision_function`.
    X : array-like, data frame or sparse matrix of shape (n, d)
        The features.
    y : array-like of shape (n,)
        Two classes, of which the second in sorted order counts as +1.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that it drew on.

    Raises
    ------
    ValueError
        If there are not two classes, or the features are not those of the fit.

    Examples
    --------
    >>> import convexlin as cl
    >>> X, y = [[0, 0], [0, 2], [2, 0], [3, 2]], ["a", "a", "b", "b"]
    >>> ax = cl.plots.score_histogram(cl.LDA().fit(X, y), X, y)
    """
    data, scores = training_data(X, y), model.decision_function(X)
    edges, ax = np.histogram_bin_edges(scores, 40), axes(ax)
    for k, (sign, hatch) in enumerate([(-1, None), (1, "///")]):
        counts, label = np.histogram(scores[data.signs == sign], edges)[0], class_name(data.classes[k])
        colour = class_colour(k)
        ax.stairs(
            counts, edges, fill=True, facecolor=(colour, 0.35), edgecolor=colour, hatch=hatch, label=label
        )
    ax.axvline(0, color=INK, label="boundary")
    ax.set(xlabel="score $f(x)$", ylabel="rows")
    legend(ax)
    return ax
