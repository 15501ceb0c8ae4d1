"""Where a delimited file's header is, and what separates its cells."""

from __future__ import annotations

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

DELIMITERS = ("\t", ";", ",", "|", " ")
TITLE_ROWS = 100  # the header is sought among this many rows


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_line: int  # the line on which the header ends, counted from 1
    names: list[str]
    title: list[str]  # the rows above the header that hold text
    fit: float  # the share of the first rows that are as wide as the header


def tidy(cell: str) -> str:
    """The cell without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").replace("\ufeff", "").split())


def records(content: bytes, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line, and its cells."""
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error:  # a runaway quotation: the delimiter is wrong, or the full read will report it
        return


def filled_width(cells: Sequence[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell.strip()), default=0)


def find_layout(content: bytes, target: str | None, delimiter: str | None) -> Layout:
    """The header is the row that names the target and best fits the rows below it."""
    candidates = [
        layout for mark in ([delimiter] if delimiter else DELIMITERS) for layout in layouts(content, mark)
    ]
    if not candidates:
        raise ValueError("found no header with two or more columns. Give --delimiter if it is unusual.")
    naming = [layout for layout in candidates if target is not None and matches(target, layout.names)]
    best = max(naming or candidates, key=lambda layout: (layout.fit > 0.5, layout.delimiter != " "))
    if target is None:
        raise ValueError(f"give --target, the column of class labels. {listing(best.names)}")
    find_column(target, best.names, "--target")
    return best


def layouts(content: bytes, delimiter: str) -> Iterator[Layout]:
    """One layout for each row that could be the header."""
    rows = [row for row in islice(records(content, delimiter), 2 * TITLE_ROWS) if filled_width(row[1])]
    widths = [filled_width(cells) for _, cells in rows]
    for position, (line, cells) in enumerate(rows[:TITLE_ROWS]):
        if sum(bool(cell.strip()) for cell in cells) < 2:
            continue
        below = widths[position + 1 :]
        fit = below.count(widths[position]) / max(len(below), 1)
        title = [delimiter.join(above[: filled_width(above)]) for _, above in rows[:position]]
        yield Layout(delimiter, line, [tidy(cell) for cell in cells[: widths[position]]], title, fit)
        if (
            fit > 0.5
            and any(cell[:1].isdigit() for cell in cells)
            and position
            and widths[position - 1] == widths[position]
        ):
            return  # this is data already, and a row further down must not pass for the header


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The columns of that name, or failing that, of that name in another letter case."""
    name = tidy(name)
    exact = [position for position, other in enumerate(names) if other == name]
    return exact or [position for position, other in enumerate(names) if other.casefold() == name.casefold()]


def find_column(name: str, names: Sequence[str], option: str) -> int:
    found = matches(name, names)
    if len(found) > 1:
        places = " and ".join(f"{position + 1} ({names[position]!r})" for position in found[:3])
        raise ValueError(f"{option} {name!r} is ambiguous: it names columns {places}.")
    if not found:
        hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, names, 1))
        raise ValueError(f"{option}: there is no column {name!r}.{hint} {listing(names)}")
    return found[0]


def listing(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return f"The columns are {', '.join(repr(name[:40]) for name in names[:most])}{more}."
