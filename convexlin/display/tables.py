"""Numbers and tables for a terminal. Users' names pass through `printable`."""

from __future__ import annotations

import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

Rows = Sequence[Sequence[str]]
LISTED_ENTRIES = 6
WIDTH = 100


def printable(text: object) -> str:
    """The text with control and direction characters spelled out, so that a terminal cannot obey them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def number(value: complex, digits: int = 10) -> str:
    if isinstance(value, complex):
        return f"{value.real + 0.0:.{digits}g}{value.imag + 0.0:+.{digits}g}i"
    return f"{value + 0.0:.{digits}g}"  # adding zero turns -0 into 0


def row_name(label: str, row: int | tuple[int, ...]) -> str:
    return f"{label}[{', '.join(map(str, row)) if isinstance(row, tuple) else row}]"


def entries_text(value: Any) -> str:
    """A short vector whole; of any other array, the largest entries that are not zero, by index."""
    if isinstance(value, list | tuple):  # the arrays of a cone's multiplier
        return "; ".join(map(entries_text, value[:LISTED_ENTRIES]))
    array = np.asarray(value) + 0.0
    if array.size <= LISTED_ENTRIES and array.ndim < 2:
        whole = ", ".join(number(entry, 6) for entry in array.flat)
        return f"({whole})" if array.ndim else whole
    places = np.flatnonzero(array)
    count = len(places)
    if count > LISTED_ENTRIES:
        places = np.sort(
            places[np.argpartition(-np.abs(array.flat[places]), LISTED_ENTRIES)[:LISTED_ENTRIES]]
        )
    shown = ", ".join(
        f"[{', '.join(map(str, np.unravel_index(k, array.shape)))}] {number(array.flat[k], 6)}"
        for k in places
    )
    if count > len(places):
        return f"{shown}: the largest of {count:,} that are not 0"
    return f"{shown}; the rest 0" if 0 < count < array.size else shown or "all 0"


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


def filled(text: str, indent: str = "  ") -> str:
    """A paragraph, with `indent` before each line but the first."""
    return textwrap.fill(printable(text), WIDTH, subsequent_indent=indent)


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
