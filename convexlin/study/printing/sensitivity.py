"""A `Sensitivity` as text and as HTML."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from convexlin.display.html import notice_html, table_html
from convexlin.display.tables import entries_text, number, row_name, table_text

if TYPE_CHECKING:
    from convexlin.study.sensitivity import Sensitivity

LISTED_ROWS, LISTED_PARAMETERS = 30, 12
HEADINGS = ("row", "slack", "price down", "price up", "range low", "range high")


def sensitivity_text(found: Sensitivity) -> str:
    tables = table_text(constraint_rows(found), numeric=True), table_text(parameter_rows(found))
    return "\n\n".join(filter(None, (headline(found), *tables)))


def sensitivity_html(found: Sensitivity) -> str:
    return (
        notice_html(headline(found))
        + table_html(constraint_rows(found), numeric=True)
        + table_html(parameter_rows(found))
    )


def headline(found: Sensitivity) -> str:
    optimum = f"optimum {number(found.report.value)} ({found.report.sense})"
    return f"{optimum}; a price is its slope in the row's constant side, and a range is a shift of that side"


def constraint_rows(found: Sensitivity) -> list[tuple[str, ...]]:
    """Of many rows, the first at a kink and then those with the largest prices."""
    frame = found.constraints
    down, up = frame.price_down.to_numpy(), frame.price_up.to_numpy()
    sizes = np.abs(np.nan_to_num([down, up], posinf=0.0, neginf=0.0)).max(axis=0)
    shown = np.sort(np.lexsort((-sizes, np.isclose(down, up)))[:LISTED_ROWS])
    rows = [
        (row_name(label, row), *("?" if math.isnan(value) else number(value, 6) for value in values))
        for label, row, *values in frame.iloc[shown].itertuples(index=False)
    ]
    more = [(f"… {len(frame) - len(shown):,} more in .constraints", *[""] * 5)] * (len(frame) > len(shown))
    return [HEADINGS, *rows, *more] if rows else []


def parameter_rows(found: Sensitivity) -> list[tuple[str, str]]:
    rows = [(name, entries_text(value)) for name, value in list(found.parameters.items())[:LISTED_PARAMETERS]]
    more = [(f"… {len(found.parameters) - len(rows):,} more", "")] * (len(found.parameters) > len(rows))
    return [("parameter", "gradient of the optimum"), *rows, *more] if rows else []
