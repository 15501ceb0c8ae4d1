"""Numbers as people write them: either decimal mark, and digits in groups."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

OTHER_MARK = {".": ",", ",": "."}
SIGN = "[-+−]?"
EXPONENT = r"(?:[eE][-+−]?\d+)?"
EITHER_WAY = re.compile(rf"{SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")  # 1,234: a thousand and more, or one and a bit?
SPELLINGS = {
    mark: re.compile(
        rf"{SIGN}(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+){EXPONENT}"
    )
    for mark, other in OTHER_MARK.items()
}
TO_PYTHON = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(f"{other} '’"))
    for mark, other in OTHER_MARK.items()
}
# A quantity with a currency, a unit, brackets or a spreadsheet's guard around it; not an ordinal such as 2nd.
DECORATED = re.compile(r"(?:\W|[A-Z]{3} ){0,4}\d[\d.,' ]*+(?!st|nd|rd|th)\D{0,6}")


def parse_number(cell: str, decimal: str) -> float:
    """The cell's value, or NaN where it is not a number."""
    return float(cell.translate(TO_PYTHON[decimal])) if SPELLINGS[decimal].fullmatch(cell) else np.nan


def only_mark(cell: str) -> str | None:
    """The decimal mark without which the cell would not be a number, if there is one."""
    marks = [mark for mark, spelling in SPELLINGS.items() if spelling.fullmatch(cell)]
    return marks[0] if len(marks) == 1 else None


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The mark that most of the telling cells use; None where no cell tells."""
    marks = [only_mark(cell) for cell in cells if "." in cell or "," in cell]
    return max(".,", key=marks.count) if any(marks) else None


def simplest_labels(values: np.ndarray) -> np.ndarray:
    """Whole numbers as integers, so that 1, +1 and 1.0 are one class and print as 1."""
    return values.astype(np.int64) if (values % 1 == 0).all() and np.abs(values).max() < 2**53 else values
