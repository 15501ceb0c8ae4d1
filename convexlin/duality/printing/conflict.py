"""A `Conflict` as the contradiction that its rows add up to."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from convexlin.display.tables import number, row_name

if TYPE_CHECKING:
    from convexlin.duality.report import Conflict, ConflictRow

LISTED_ROWS = 20
DIGITS = 6


def conflict_headline(conflict: Conflict) -> str:
    if len(conflict.rows) == 1:
        return "this row cannot hold"
    rest = "and without any one the rest can" if conflict.irreducible else "though some may not be needed"
    return f"these {len(conflict.rows):,} rows conflict: they cannot all hold, {rest}"


def conflict_rows(conflict: Conflict) -> list[tuple[str, ...]]:
    """The heaviest rows, where there are many."""
    rows = conflict.rows
    shown = sorted(sorted(range(len(rows)), key=lambda k: -abs(rows[k].weight))[:LISTED_ROWS])
    table: list[tuple[str, ...]] = [("row", "weight", "reads", "relax by")]
    for row in (rows[k] for k in shown):
        change = (
            "?" if math.isnan(row.change) else "" if math.isinf(row.change) else f"{row.change:+.{DIGITS}g}"
        )
        reads = statement(row) if row.weight or not conflict.amount else "(the domain of its atoms)"
        table.append((row_name(row.label, row.row), number(row.weight, DIGITS), reads, change))
    if len(rows) > len(shown):
        table.append((f"… {len(rows) - len(shown):,} more", "", "", ""))
    if conflict.amount:
        curved = not all(row.relation for row in rows)
        table.append(
            ("weighted sum", "", "implies " * curved + f"0 ≤ {number(-conflict.amount, DIGITS)}", "")
        )
    return table


def relaxation_text(conflict: Conflict) -> str:
    if (row := conflict.least_relaxation) is None:
        return "No change of one row's constant is known to remove it."
    name, amount = row_name(row.label, row.row), number(abs(row.change), DIGITS)
    verb = (
        "loosen"
        if not row.has_constant_side
        else f"{'raise' if row.change > 0 else 'lower'} the constant side of"
    )
    return f"The least relaxation of one row that removes this conflict: {verb} {name} by {amount}."


def statement(row: ConflictRow) -> str:
    if not row.relation:
        return "(not written out)"
    terms = "".join(
        f" {'-' if factor < 0 else '+'} {'' if abs(factor) == 1 else number(abs(factor), 4) + ' '}{name}"
        for factor, name in row.terms
    )
    left = terms[3:] if terms.startswith(" +") else f"-{terms[3:]}" if terms else "0"
    more = f" + … ({row.term_count:,} terms)" if row.term_count > len(row.terms) else ""
    return f"{left}{more} {row.relation} {number(row.constant, DIGITS)}"
