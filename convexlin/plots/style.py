"""The look that the pictures share. Classes differ in shape as well as in colour."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from convexlin.display.palette import INK, class_colour
from convexlin.display.tables import printable
from convexlin.inputs.training import TrainingData

MARKERS = "os^Dvp<>PXh"
POINT_AREA = 28


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=(6.4, 4.8), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """Users' text in a form that matplotlib does not read as mathematics, or hide from a legend."""
    escaped = printable(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def class_name(label: object) -> str:
    return literal(label) if isinstance(label, str) else f"class {literal(label)}".replace("-", "−")


def legend(ax: Axes, columns: int = 3) -> None:
    """Below the picture, where it hides no data."""
    below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=columns,
        frameon=False,
        fontsize="small",
    )


def key(ax: Axes, label: str, color: str = INK, **style: Any) -> None:
    """A legend entry for something, such as a contour, that has none of its own."""
    ax.add_line(Line2D([], [], label=label, color=color, **style))


def ring(ax: Axes, points: np.ndarray, areas: Any, label: str) -> None:
    """Circle some of the points; `areas` are multiples of a point's."""
    x, y = points.T
    ax.scatter(x, y, POINT_AREA * areas, facecolors="none", edgecolors=INK, linewidths=0.7, label=label)


def class_style(k: int) -> dict[str, Any]:
    return {"color": class_colour(k), "marker": MARKERS[k % len(MARKERS)]}


def scatter_classes(ax: Axes, points: np.ndarray, data: TrainingData) -> None:
    for k, label in enumerate(data.classes):
        (x, y), name = points[data.codes == k].T, class_name(label)
        ax.scatter(
            x, y, POINT_AREA, edgecolors="white", linewidths=0.4, zorder=3, label=name, **class_style(k)
        )


def feature_labels(X: Any, count: int) -> Sequence[str]:
    if hasattr(X, "columns"):
        return [literal(name) for name in X.columns]
    return [f"$x_{{{j + 1}}}$" for j in range(count)] if count > 1 else ["$x$"]
