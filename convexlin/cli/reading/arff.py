"""Weka's ARFF format as a table."""

from __future__ import annotations

import re
from collections.abc import Sequence

import arff
import pandas as pd

from convexlin.cli.reading.table import Table, matches, tidy

MAX_CELLS = 50_000_000
OPENING = re.compile(rb"(?:\s*+%.*\n)*+\s*+@relation\s", re.IGNORECASE)
DATA = re.compile(r"^[ \t]*@data\b", re.IGNORECASE | re.MULTILINE)
# Weka reads "integer" as any number and ignores a range, where liac-arff would truncate or stop.
TYPE = re.compile(
    r"""^(@attribute +(?:'.*?'|".*?"|\S+) +)(?:(?P<number>integer|real|numeric)|date)\b.*""", re.IGNORECASE
)


def is_arff(content: bytes) -> bool:
    return OPENING.match(content) is not None


def read_arff(content: bytes, as_text: Sequence[str]) -> Table:
    text = content.decode()
    if (data := DATA.search(text)) is None:
        raise ValueError("the ARFF file has no @data line.")
    head = [declaration(line) for line in text[: data.end()].split("\n")]
    body = text[data.end() :].split("\n")[1:]
    lines = [number for number, line in enumerate(body, len(head) + 1) if line.strip()[:1] not in ("", "%")]
    if not lines:
        raise ValueError("there are no rows below @data.")
    if len(lines) * sum(line.lower().startswith("@attribute") for line in head) > MAX_CELLS:
        raise ValueError(
            f"the ARFF file has over {MAX_CELLS:,} cells. Save it as CSV, or as svmlight if sparse."
        )
    try:
        parsed = arff.load(head + body)
    except arff.ArffException as error:  # its own text breaks on a % in the data
        reason = re.sub(r",? (?:at|in) line %d", "", error.message)
        raise ValueError(f"line {error.line} is not valid ARFF: {reason[:200]}") from None

    names = [tidy(name) for name, _ in parsed["attributes"]]
    kinds = [kind for _, kind in parsed["attributes"]]
    cells = pd.DataFrame(parsed["data"])
    for column in {j for name in as_text for j in matches(name, names) if kinds[j] == "NUMERIC"}:
        cells[column] = cells[column].map(lambda number: repr(number).removesuffix(".0"), na_action="ignore")
    nominal = frozenset(j for j, kind in enumerate(kinds) if isinstance(kind, list))
    return Table(names, cells, lambda: lines, decimal=".", decimal_given=True, nominal=nominal)


def declaration(line: str) -> str:
    line = line.replace("\t", " ").strip()
    return TYPE.sub(lambda match: match[1] + ("numeric" if match["number"] else "string"), line)
