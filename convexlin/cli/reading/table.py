"""A file's cells by named column, with a way back from each to its line."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import pandas as pd

MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "--", "–", "—", "."})


@dataclass(frozen=True, eq=False)
class Table:
    names: list[str]
    cells: pd.DataFrame  # columns by position; the index is the data row, counted from 0
    lines: Callable[[], Sequence[int]]  # each data row's line, which only a message needs
    notes: Sequence[str] = ()
    decimal: str | None = None  # None where neither the user nor a cell says
    decimal_given: bool = False
    delimiter: str | None = None
    nominal: frozenset[int] = frozenset()  # the columns that the file declares to hold categories

    def fault(self, position: int, column: int, problem: str) -> ValueError:
        """The error for a cell, given by its position in `cells`."""
        row = self.cells.index[position]
        return ValueError(
            f"line {self.lines()[row]} (data row {row + 1}), column {self.names[column]!r}: {problem}"
        )


def tidy(cell: str) -> str:
    """The cell without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").replace("\ufeff", "").split())


def matches(name: str | None, names: Sequence[str]) -> list[int]:
    """The columns of that name, or failing that, of that name in another letter case."""
    if name is None:
        return []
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
