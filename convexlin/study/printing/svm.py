"""An SVM's path and its table of points, as text and HTML."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from convexlin.display.html import html_text, table_html
from convexlin.display.tables import Rows, number, table_text

if TYPE_CHECKING:
    from convexlin.study.path import SVMPath
    from convexlin.study.table import SVMTable

SHOWN = 12
Summary = tuple[list[str], Rows]


def path_text(path: SVMPath) -> str:
    return _text(*_path_summary(path))


def path_html(path: SVMPath) -> str:
    return _html(*_path_summary(path))


def points_text(table: SVMTable) -> str:
    return _text(*_points_summary(table))


def points_html(table: SVMTable) -> str:
    return _html(*_points_summary(table))


def _text(sentences: list[str], rows: Rows) -> str:
    return "\n".join([*sentences, "", table_text(rows, numeric=True)])


def _html(sentences: list[str], rows: Rows) -> str:
    return f"<p>{'<br>'.join(map(html_text, sentences))}</p>{table_html(rows, numeric=True)}"


def _shortened(rows: list[list[str]], total: int) -> list[list[str]]:
    return (
        rows if total == len(rows) else [*rows, [f"… {total - len(rows):,} more"] + [""] * (len(rows[0]) - 1)]
    )


def _path_summary(path: SVMPath) -> Summary:
    reach = "every C" if math.isinf(path.end) else f"C up to {number(path.end, 4)}"
    sentences = [f"SVM path, {path.kernel.name} kernel, for {reach}. Breakpoints: {len(path.breakpoints):,}."]
    rows = [[number(e.C, 6), str(e.row), f"{e.before} → {e.after}"] for e in path.events[:SHOWN]]
    return sentences, [["C", "row", "side of the margin"], *_shortened(rows, len(path.events))]


def _points_summary(table: SVMTable) -> Summary:
    points, counts = table.points, table.points["role"].value_counts()
    sentences = [
        f"{len(points):,} points: {counts['outside']:,} outside the margin, {counts['on']:,} on it, "
        f"{counts['inside']:,} inside it and {counts['misclassified']:,} misclassified.",
        f"b = {number(table.b, 6)} is unique."
        if table.b_unique
        else f"b is not unique: any b in {_interval(*table.b_range)} is optimal. The fit takes the middle.",
        {
            True: "α is unique.",
            False: "α is not unique: the points on the margin can share their load in more than one way.",
            None: "Too many points are on the margin to tell whether α is unique.",
        }[table.alpha_unique],
    ]
    # A long table leads with the points that hold the margin.
    rank = points["role"].map({"on": 0, "misclassified": 1, "inside": 2, "outside": 3}).to_numpy(int)
    shown = points if len(points) <= SHOWN else points.iloc[rank.argsort(kind="stable")[:SHOWN]]
    rows = [
        [str(name), str(label), *(number(value, 6) for value in (alpha, margin, slack)), role]
        + [_interval(low, high) if low < high else ""] * (table.alpha_unique is False)
        for name, label, alpha, margin, slack, role, low, high in shown.itertuples()
    ]
    header = ["row", "label", "α", "margin", "slack", "role", "range of α"][: len(rows[0])]
    return sentences, [header, *_shortened(rows, len(points))]


def _interval(lower: float, upper: float) -> str:
    return f"[{number(lower, 6)}, {number(upper, 6)}]"
