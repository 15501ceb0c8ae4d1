"""Missing values: all of them in one message, or their rows skipped and counted."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from convexlin.cli.reading.columns import TextColumn
from convexlin.cli.reading.table import MISSING, Table
from convexlin.display.tables import counted


def complete_rows(table: Table, columns: Sequence[int], categorical: Collection[int], drop: bool) -> Table:
    """The rows with a value in each of `columns`. In a `categorical` one, only an empty cell has none."""
    suspect = table.cells.isna().any().to_numpy() | [dtype.kind not in "iuf" for dtype in table.cells.dtypes]
    gaps = {
        j: rows
        for j in sorted(set(columns))
        if suspect[j] and (rows := missing(table, j, j in categorical)).any()
    }
    if not gaps:
        return table
    incomplete = np.any(list(gaps.values()), axis=0)
    share = f"{np.count_nonzero(incomplete):,} of {counted(len(incomplete), 'row')}"
    if drop and not incomplete.all():
        counts = ", ".join(f"{table.names[j]!r} ({np.count_nonzero(rows):,})" for j, rows in gaps.items())
        note = f"dropped {share} for missing values, in {counts}"
        return replace(table, cells=table.cells[~incomplete], notes=[*table.notes, note])

    firsts = {j: first_gap(table, j, int(rows.argmax())) for j, rows in gaps.items()}
    places = "; ".join(
        f"column {table.names[j]!r} in {counted(np.count_nonzero(rows), 'row')}, first on line "
        f"{table.lines()[int(rows.argmax())]} ({firsts[j] or 'the cell is empty'})"
        for j, rows in gaps.items()
    )
    way_on = "No row is complete, so" if incomplete.all() else "Give --missing drop to skip those rows,"
    raise ValueError(
        f"values are missing in {share}: {places}. {way_on} fill them in, or leave a column out with --drop."
        + " If a mark is a category, give --categorical." * any(firsts.values())
    )


def missing(table: Table, column: int, categorical: bool) -> np.ndarray:
    if table.cells[column].dtype.kind in "iuf":
        return table.cells[column].isna().to_numpy()
    text, marks = TextColumn.of(table, column), () if categorical else MISSING
    return np.array([not cell or cell.casefold() in marks for cell in text.spellings])[text.codes]


def first_gap(table: Table, column: int, row: int) -> str:
    """The mark in quotes, or nothing for an empty cell."""
    cell = table.cells[column].iloc[row]
    return repr(cell.strip()) if isinstance(cell, str) and cell.strip() else ""
