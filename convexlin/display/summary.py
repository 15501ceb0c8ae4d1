"""The coefficient table of a logistic fit, as text and HTML."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from convexlin.display.html import notice_html, table_html
from convexlin.display.tables import filled, number, table_text

if TYPE_CHECKING:
    import pandas as pd

# Each column's heading and significant digits.
COLUMNS = {
    "estimate": ("estimate", 6),
    "std_error": ("std. error", 6),
    "z": ("z", 4),
    "p_value": ("p-value", 3),
    "ci_low": ("CI low", 4),
    "ci_high": ("CI high", 4),
    "odds_ratio": ("odds ratio", 4),
    "odds_ratio_low": ("OR low", 4),
    "odds_ratio_high": ("OR high", 4),
}


def summary_rows(table: pd.DataFrame) -> list[list[str]]:
    formats = [COLUMNS.get(name, (str(name), 6)) for name in table.columns]
    rows = [[": ".join(map(str, table.index.names)), *(heading for heading, _ in formats)]]
    for term, *values in table.itertuples(name=None):
        name = ": ".join(map(str, term)) if isinstance(term, tuple) else str(term)
        rows.append(
            [name, *(cell(value, digits) for value, (_, digits) in zip(values, formats, strict=True))]
        )
    return rows


def cell(value: object, digits: int) -> str:
    if not isinstance(value, float):
        return str(value)
    return "–" if math.isnan(value) else number(value, digits)


def summary_text(table: pd.DataFrame) -> str:
    notes = (filled(note, "") for note in table.attrs.get("notes", ()))
    return "\n".join([table_text(summary_rows(table), numeric=True), "", *notes])


def summary_html(table: pd.DataFrame) -> str:
    notes = map(notice_html, table.attrs.get("notes", ()))
    return table_html(summary_rows(table), numeric=True) + "".join(notes)
