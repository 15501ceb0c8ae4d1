"""Numbers and tables for a terminal. Users' names pass through `printable`."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

Rows = Sequence[Sequence[str]]


def printable(text: object) -> str:
    """The text with control and direction characters spelled out, so that a terminal cannot obey them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def number(value: float, digits: int = 10) -> str:
    return f"{value + 0.0:.{digits}g}"  # adding zero turns -0 into 0


def columns_taken(text: str) -> int:
    """How many terminal columns the text fills."""
    return sum(
        2 if unicodedata.east_asian_width(c) in "WF" else 0 if unicodedata.combining(c) else 1 for c in text
    )


def table_text(rows: Rows, *, numeric: bool = False) -> str:
    """Aligned columns; with `numeric`, all but the first are set to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(columns_taken, column)) for column in zip(*cells, strict=True)]

    def padded(position: int, cell: str) -> str:
        space = " " * (widths[position] - columns_taken(cell))
        return space + cell if numeric and position else cell + space

    return "\n".join("  ".join(padded(*entry) for entry in enumerate(row)).rstrip() for row in cells)
