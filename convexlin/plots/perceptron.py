"""The perceptron's rule, update by update."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from convexlin.display.palette import GREY, INK
from convexlin.display.plane import frame, planar_data
from convexlin.display.tables import counted
from convexlin.inputs.options import as_count
from convexlin.plots.regions import final_step
from convexlin.plots.style import axes, feature_labels, key, legend, ring, scatter_classes


def perceptron_steps(model: Any, X: Any, y: Any, *, steps: int = 5, ax: Axes | None = None) -> Axes:
    """The boundary after each of the first `steps` updates, and the fitted one, for two classes.

    Each boundary carries the number of its update, as does the misclassified row that caused it.

    Parameters
    ----------
    model : Perceptron
        Fitted on X and y.
    X : array-like or data frame of shape (n, 2)
        The features. A frame's columns name the axes.
    y : array-like of shape (n,)
        The class of each row.
    steps : int, default 5
        How many updates to show.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that it drew on.

    Raises
    ------
    ValueError
        If the model is not a two-class perceptron, or there are not two features.

    Examples
    --------
    >>> import convexlin as cl
    >>> X, y = [[0, 0], [0, 2], [2, 0], [3, 2]], ["a", "a", "b", "b"]
    >>> ax = cl.plots.perceptron_steps(cl.Perceptron().fit(X, y), X, y, steps=2)
    """
    data = planar_data(X, y)
    if final_step(model) is not model or not hasattr(model, "trace_") or len(model.classes_) != 2:
        raise ValueError("model must be a convexlin.Perceptron fitted on two classes.")
    trace, limits = model.trace_, frame(data.X, 0.12)
    rows = trace.rows[: as_count(steps, "steps")]

    ax = axes(ax)
    scatter_classes(ax, data.X, data)
    for step in range(len(rows)):
        ends = crossing(trace.coef[step, 0], trace.intercept[step, 0], limits)
        ax.plot(*ends.T, color=GREY, linewidth=1, linestyle="dashed")
        if len(ends):
            share = 0.04 + 0.03 * (step % 4)  # staggered, so that close lines keep their numbers apart
            left, up = ends[0] + (share if step % 2 else 1 - share) * (ends[1] - ends[0])
            box = {"boxstyle": "square,pad=0.15", "facecolor": "white", "edgecolor": GREY, "linewidth": 0.6}
            ax.text(left, up, str(step + 1), ha="center", va="center", fontsize="small", bbox=box, zorder=5)
    key(ax, "boundary after update $k$", color=GREY, linewidth=1, linestyle="dashed")
    ring(ax, data.X[rows], 5, "the mistake that caused update $k$")
    for row in np.unique(rows):
        numbers = ", ".join(map(str, np.flatnonzero(rows == row) + 1))
        note = ax.annotate(
            numbers, data.X[row], (6, 5), textcoords="offset points", fontsize="small", zorder=6
        )
        note.set_path_effects([withStroke(linewidth=3, foreground="white")])
    ended = f"the fit, after {counted(model.n_updates_, 'update')}"
    label = ended if model.converged_ else "the fit: the rule did not end"
    ax.plot(*crossing(model.coef_[0], model.intercept_[0], limits).T, color=INK, linewidth=1.8, label=label)
    names = feature_labels(X, 2)
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=names[0], ylabel=names[1])
    legend(ax)
    return ax


def crossing(w: np.ndarray, b: float, limits: np.ndarray) -> np.ndarray:
    """The points where the line wᵀx + b = 0 crosses the frame: two, or none."""
    corners = np.column_stack([limits[0, [0, 1, 1, 0, 0]], limits[1, [0, 0, 1, 1, 0]]])
    scores = corners @ w + b
    sides = np.flatnonzero(np.diff(scores > 0))
    shares = scores[sides] / (scores[sides] - scores[sides + 1])
    return corners[sides] + shares[:, None] * (corners[sides + 1] - corners[sides])
