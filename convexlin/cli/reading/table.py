"""A delimited file's cells, with a way back from each to its line."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from convexlin.cli.reading.layout import Layout, filled_width, records, tidy
from convexlin.cli.reading.numbers import EITHER_WAY, decimal_mark

SAMPLE_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class Table:
    body: bytes
    layout: Layout
    cells: pd.DataFrame  # columns by position; the index counts the rows below the header, empty ones too
    decimal: str
    decimal_given: bool

    def fault(self, row: int, column: int, problem: str) -> ValueError:
        """The error for a cell, given by its position in `cells`."""
        line = next(islice(body_records(self.body, self.layout), self.cells.index[row], None), ("?",))[0]
        return ValueError(
            f"line {line} (data row {row + 1}), column {self.layout.names[column]!r}: {problem}"
        )


def read_table(content: bytes, layout: Layout, decimal: str | None, as_text: Iterable[int]) -> Table:
    body = b"".join(content.split(b"\n", layout.header_line)[layout.header_line :])
    width = len(layout.names)
    sample = list(islice(body_records(body, layout), 20 + SAMPLE_CELLS // width))
    mark = decimal or find_decimal(sample, layout)
    spare = max((len(cells) for _, cells in sample), default=0)  # trailing delimiters make empty columns
    try:
        cells = pd.read_csv(
            io.BytesIO(body),
            sep=layout.delimiter,
            decimal=mark,
            names=range(max(width, spare) + 1),
            dtype=dict.fromkeys(as_text, str),
            na_values=[""],
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise ragged_row(body, layout) or unreadable(error, layout) from None
    if cells.iloc[:, width:].notna().any(axis=None) and (fault := ragged_row(body, layout)):
        raise fault
    cells = without_empty_rows(cells.iloc[:, :width])
    if cells.empty:
        raise ValueError(f"there are no rows below the header on line {layout.header_line}.")
    return Table(body, layout, cells, mark, decimal is not None)


def body_records(body: bytes, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    return ((layout.header_line + line, cells) for line, cells in records(body, layout.delimiter))


def without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    numeric = cells.select_dtypes("number")
    suspects = cells[numeric.isna().all(axis=1)]
    for column in cells.columns.difference(numeric.columns):
        suspects = suspects[suspects[column].fillna("").astype(str).str.strip() == ""]
    return cells.drop(index=suspects.index) if len(suspects) else cells


def find_decimal(sample: list[tuple[int, list[str]]], layout: Layout) -> str:
    if mark := decimal_mark([tidy(cell) for _, cells in sample for cell in cells]):
        return mark
    for line, cells in sample:
        for name, cell in zip(layout.names, map(tidy, cells), strict=False):
            # Semicolons are the sign of a locale in which a point may group thousands.
            if EITHER_WAY.fullmatch(cell) and ("," in cell or layout.delimiter == ";"):
                raise ValueError(
                    f"line {line}, column {name!r}: {cell!r} is ambiguous, since its mark may start the "
                    "decimals or group the thousands. Give --decimal . or --decimal ,"
                )
    return "."


def ragged_row(body: bytes, layout: Layout) -> ValueError | None:
    for line, cells in body_records(body, layout):
        if (width := filled_width(cells)) > len(layout.names):
            return ValueError(
                f"line {line}: the row has {width} cells and the header names {len(layout.names)} columns. "
                f"Name every column, and quote any cell that holds {layout.delimiter!r}."
            )
    return None


def unreadable(error: Exception, layout: Layout) -> ValueError:
    if unclosed := re.search(r"inside string starting at row (\d+)", str(error)):
        return ValueError(f"line {layout.header_line + int(unclosed[1]) + 1}: a quotation is never closed.")
    return ValueError(f"counting from below the header: {str(error).strip()}")
