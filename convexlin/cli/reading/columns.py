"""One column as numbers or as categories, never the wrong one in silence."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from convexlin.cli.reading.layout import tidy
from convexlin.cli.reading.numbers import DECORATED, EITHER_WAY, OTHER_MARK, only_mark, parse_number
from convexlin.cli.reading.table import Table

MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "--", "–", "—", "."})
NO_VALUE = "Fill it in or remove the row, or leave the column out with --drop."


@dataclass(frozen=True, eq=False)
class Categories:
    levels: np.ndarray  # sorted text
    codes: np.ndarray


def read_column(table: Table, column: int, *, categorical: bool = False) -> np.ndarray | Categories:
    """With `categorical`, the user has said that every cell that is not empty is a category."""
    cells = table.cells[column]
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(np.float64)
        if not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            problem = "the cell is empty." if np.isnan(values[row]) else "the number is infinite."
            raise table.fault(row, column, f"{problem} {NO_VALUE}")
        return values

    codes, distinct = pd.factorize(cells, use_na_sentinel=False)  # each spelling is judged once
    spellings = ["" if pd.isna(cell) else tidy(str(cell)) for cell in distinct]
    text = TextColumn(table, column, spellings, codes)
    text.refuse([not cell for cell in spellings], f"the cell is empty. {NO_VALUE}")
    if not categorical:
        text.refuse(
            [cell.casefold() in MISSING for cell in spellings],
            f"{{}} marks a missing value. {NO_VALUE} If it is a category, give --categorical.",
        )
        if text.is_numeric():
            return text.numbers()
        text.refuse_near_duplicates()
    levels, merged = np.unique(np.array(spellings, dtype=object), return_inverse=True)
    return Categories(levels, merged[codes])


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column that pandas left as text: its distinct spellings in order of appearance, and each row's."""

    table: Table
    column: int
    spellings: list[str]
    codes: np.ndarray

    def refuse(self, wrong: list[bool] | np.ndarray, problem: str) -> None:
        """Raise for the first row whose spelling is wrong; {} in `problem` stands for it."""
        if np.any(wrong):
            first = int(np.argmax(wrong))
            row = int(np.argmax(self.codes == first))
            raise self.table.fault(row, self.column, problem.format(repr(self.spellings[first][:60])))

    def is_numeric(self) -> bool:
        if any(np.isfinite(parse_number(cell, mark)) for cell in self.spellings for mark in OTHER_MARK):
            return True
        return bool(
            np.array([bool(DECORATED.fullmatch(cell)) for cell in self.spellings])[self.codes].mean() > 0.5
        )

    def numbers(self) -> np.ndarray:
        decimal = self.table.decimal
        values = np.array([parse_number(cell, decimal) for cell in self.spellings])
        self.refuse(
            ~np.isfinite(values),
            f"{{}} is not a number (with the decimal mark {decimal!r}), in a column that looks numeric. "
            "Correct it, or give --decimal; if the column holds categories, give --categorical.",
        )
        if not self.table.decimal_given and decimal not in map(only_mark, self.spellings):
            self.refuse(
                [bool(EITHER_WAY.fullmatch(cell)) and OTHER_MARK[decimal] in cell for cell in self.spellings],
                f"{{}} is ambiguous. If its mark groups the thousands, give --decimal {decimal}",
            )
        return values[self.codes]

    def refuse_near_duplicates(self) -> None:
        first_spelling: dict[str, str] = {}
        keys = (unicodedata.normalize("NFKC", cell).casefold().strip(".*") for cell in self.spellings)
        self.refuse(
            [
                first_spelling.setdefault(key, cell) != cell
                for key, cell in zip(keys, self.spellings, strict=True)
            ],
            "{} differs from an earlier cell only in letter case or punctuation. Spell them alike, or give "
            "--categorical to keep them apart.",
        )
