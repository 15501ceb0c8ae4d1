"""A classifier on the plane as SVG. It takes a few milliseconds, where matplotlib takes a hundred."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import contourpy
import numpy as np

from convexlin.display.html import NO_MATH, html_text
from convexlin.display.palette import INK, class_colour
from convexlin.display.tables import number

SIZE = 480
SHAPES = (  # a disc, a square, a triangle and a diamond, each drawn from its centre
    "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
    "m-4-4h8v8h-8z",
    "m0-5.5l5 9h-10z",
    "m0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
)


def sketch_svg(
    points: np.ndarray,
    codes: np.ndarray,
    leads: dict[int, np.ndarray],
    multipliers: np.ndarray | None,
    *,
    margins: bool,
) -> str:
    """`points` lie in the unit square, and `leads` holds each class's lead on a grid over that square."""
    parts = []
    for k, lead in leads.items():
        ticks = np.linspace(0, 1, len(lead))
        contours = contourpy.contour_generator(
            ticks, ticks, lead, line_type="Separate", fill_type="OuterOffset"
        )
        shapes: Any = contours.filled(0, np.inf)
        rings = [
            ring for outline, starts in zip(*shapes, strict=True) for ring in np.split(outline, starts[1:-1])
        ]
        parts.append(path(rings, f'fill="{class_colour(k)}" fill-opacity="0.13" fill-rule="evenodd"'))
        parts.append(path(contours.lines(0), f'class="boundary" stroke="{INK}" stroke-width="1.6"'))
        if margins:
            parts.append(path(contours.lines(1), f'class="margin" stroke="{INK}" stroke-dasharray="5 4"'))
    for row, (x, y) in enumerate(pixels(points)):
        title = f"row {row}"
        if multipliers is not None:
            title += f", multiplier {number(multipliers[row], 4)}"
            if multipliers[row] > 0:
                radius = np.sqrt(20 + 100 * multipliers[row] / multipliers.max())
                parts.append(
                    f'<circle cx="{x}" cy="{y}" r="{radius:.1f}" stroke="{INK}" stroke-width="0.7"/>'
                )
        extra = f'data-row="{row}" style="cursor:grab;pointer-events:all"'
        parts.append(marker(x, y, codes[row], extra, f"<title>{title}</title>"))
    style = "display:block;width:100%;background:white;pointer-events:none"
    return f'<svg viewBox="0 0 {SIZE} {SIZE}" fill="none" style="{style}">{"".join(parts)}</svg>'


def key_html(classes: Sequence[Any], names: Sequence[Any], limits: np.ndarray) -> str:
    """What the shapes, the axes and the mouse mean."""
    entries = (
        f'<svg width="14" height="14">{marker(7, 7, k)}</svg> {html_text(label)}'
        for k, label in enumerate(classes)
    )
    spans = (
        f"{direction}: {html_text(name)} from {number(low, 4)} to {number(high, 4)}"
        for direction, name, (low, high) in zip(("Across", "Up"), names, limits, strict=True)
    )
    lines = (
        " &ensp; ".join(entries) + " &ensp; Rings grow with the multipliers.",
        ". ".join(spans) + ".",
        "Drag a point to move it, click to add one, shift-click to remove one.",
    )
    return f'<div class="{NO_MATH}" style="line-height:1.5">{"<br>".join(lines)}</div>'


def marker(x: float, y: float, k: int, attributes: str = "", content: str = "") -> str:
    look = f'fill="{class_colour(k)}" stroke="white" stroke-width="0.6"'
    return f'<path d="M{x} {y}{SHAPES[k % len(SHAPES)]}" {look} {attributes}>{content}</path>'


def pixels(points: np.ndarray) -> list[list[float]]:
    return (np.column_stack([points[:, 0], 1 - points[:, 1]]) * SIZE).round(1).tolist()


def path(lines: Iterable[Any], attributes: str) -> str:
    moves = "".join("M" + " ".join(f"{x} {y}" for x, y in pixels(line)) for line in lines)
    return f'<path d="{moves}" {attributes}/>'
