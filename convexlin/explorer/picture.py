"""The explorer's picture and its key, as SVG. It takes a millisecond, where matplotlib takes a hundred."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from convexlin.display.html import NO_MATH, html_text
from convexlin.display.palette import INK, class_colour
from convexlin.display.tables import number
from convexlin.explorer.regions import Regions

SIZE = 480


def _polygon(radii: Sequence[float], turn: float = 0.0) -> str:
    """Corners at equal angles and these distances from the centre, the first `turn` degrees from the top."""
    angles = np.radians(turn + np.linspace(0, 360, len(radii), endpoint=False))
    corners = np.column_stack([np.sin(angles), -np.cos(angles)]) * np.array(radii)[:, None]
    return "m" + " ".join(f"{x:.2f} {y:.2f}" for x, y in np.diff(corners, axis=0, prepend=0)) + "z"


# Each is drawn from its centre. Their count is prime, so no shape meets a colour twice in 100 classes.
SHAPES = (
    "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0z",  # disc
    _polygon([5.6] * 4, 45),  # square
    _polygon([6] * 3),  # triangle
    _polygon([5.6] * 4),  # diamond
    _polygon([6] * 3, 180),  # triangle, point down
    _polygon([5.8, 5.8, 2.6] * 4, -15),  # plus
    _polygon([6.6, 2.9] * 5),  # star
    _polygon([5.8, 5.8, 2.6] * 4, 30),  # cross
    _polygon([6] * 3, 270),  # triangle, point left
    _polygon([6] * 3, 90),  # triangle, point right
    "m-4.5-4.5h9l-9 9h9z",  # hourglass
    "m-6-2.3h12v4.6h-12z",  # bar
    "m-2.3-6h4.6v12h-4.6z",  # upright bar
)


def picture_svg(
    points: np.ndarray,
    codes: np.ndarray,
    ids: np.ndarray,
    regions: Regions | None = None,
    multipliers: np.ndarray | None = None,
    least_ringed: float = 0.0,
    meeting: np.ndarray | None = None,
) -> str:
    """All lies in the unit square. `data-grip` tells the browser a point's id, centre and reach."""
    parts, rings, marks = [], [], []
    if regions:
        for k, area in zip(np.unique(codes), regions.areas, strict=True):
            parts.append(_path(area, f'class="region" fill="{class_colour(k)}" fill-opacity="0.13"'))
        line = f'stroke="{INK}" stroke-linecap="round"'
        parts.append(_path(regions.boundary, f'class="boundary" {line} stroke-width="1.6"'))
        if regions.margins:
            parts.append(_path(regions.margins, f'class="margin" {line} stroke-dasharray="5 4"'))
    shares = np.zeros(len(points)) if multipliers is None else multipliers / (multipliers.max() or 1)
    for row, ((x, y), radius) in enumerate(zip(_pixels(points), np.sqrt(49 + 120 * shares), strict=True)):
        size = "" if multipliers is None else f", multiplier {number(multipliers[row], 4)}"
        title = f"<title>row {row}{size}</title>"
        if multipliers is not None and multipliers[row] > least_ringed:
            look = f'stroke="{INK}" stroke-width="0.7"'
            rings.append(f'<circle cx="{x}" cy="{y}" r="{radius:.1f}" {look}>{title}</circle>')
        grip = f'data-row="{row}" data-grip="{ids[row]} {x} {y} {radius + 0.5:.1f}"'
        marks.append(_marker(x, y, codes[row], grip, title))
    parts.append(f'<g style="cursor:grab;pointer-events:all">{"".join(rings + marks)}</g>')
    if meeting is not None:
        ((x, y),) = _pixels(meeting[None])
        sight = f"M{x - 12} {y}h24m-12-12v24M{x - 7} {y}a7 7 0 1 0 14 0a7 7 0 1 0-14 0"
        parts.append(f'<path class="meeting" d="{sight}" stroke="{INK}" stroke-width="1.6"/>')
    style = "display:block;width:100%;background:white;pointer-events:none"
    return f'<svg viewBox="0 0 {SIZE} {SIZE}" fill="none" style="{style}">{"".join(parts)}</svg>'


def key_html(classes: Sequence[Any], names: Sequence[Any], limits: np.ndarray) -> str:
    """What the shapes, the axes and the pointer mean."""
    entries = (
        '<span style="display:inline-block;margin-right:1em">'
        f'<svg width="14" height="14" style="vertical-align:-2px">{_marker(7, 7, k)}</svg> {html_text(label)}'
        "</span>"
        for k, label in enumerate(classes)
    )
    spans = (
        f"{direction}: {html_text(name)}, from {number(low, 4)} to {number(high, 4)}."
        for direction, name, (low, high) in zip(("Across", "Up"), names, limits, strict=True)
    )
    lines = (
        "".join(entries),
        " ".join(spans),
        "Drag a point to move it. Click or tap to add one. Shift-click or touch and hold one to remove it.",
    )
    style = "line-height:1.5;overflow-wrap:anywhere"
    return f'<div class="convexlin-key {NO_MATH}" style="{style}">{"<br>".join(lines)}</div>'


def _marker(x: float, y: float, k: int, attributes: str = "", content: str = "") -> str:
    look = f'fill="{class_colour(k)}" stroke="{INK}" stroke-width="0.4"'
    return f'<path d="M{x} {y}{SHAPES[k % len(SHAPES)]}" {look} {attributes}>{content}</path>'


def _pixels(points: np.ndarray) -> list[list[float]]:
    return ((points * [1, -1] + [0, 1]) * SIZE).round(2).tolist()


def _path(lines: Iterable[np.ndarray], attributes: str) -> str:
    moves = "".join("M" + " ".join(f"{x} {y}" for x, y in _pixels(line)) for line in lines)
    return f'<path d="{moves}" {attributes}/>'
