"""A `Report` as text and as HTML."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Any

import numpy as np

from convexlin.display.html import NO_MATH, html_text, table_html
from convexlin.display.tables import number, printable, table_text

if TYPE_CHECKING:
    from convexlin.duality.report import KKT, Report, Residual, Witness

WIDTH = 100
DIGITS = 12
LISTED_NAMES = 8  # of constraints, of variables, and of a witness's arrays
LISTED_ENTRIES = 6
VERDICT_COLOURS = {"optimal": "#00795a", "not_optimal": "#b84a00", "inconclusive": "#666666"}
NO_OPTIMUM_COLOUR = "#0072b2"


def report_text(report: Report) -> str:
    headline = textwrap.fill(printable(f"{report.status}: {report.message}"), WIDTH, subsequent_indent="  ")
    parts = [f"{headline}\n{textwrap.indent(table_text(summary_rows(report)), '  ')}"]
    if rows := kkt_rows(report.kkt):
        parts.append(table_text(rows))
    if report.witness:
        description = printable(f"witness: {report.witness.description}")
        details = textwrap.indent(table_text(witness_rows(report.witness)), "  ")
        parts.append(f"{textwrap.fill(description, WIDTH, subsequent_indent='  ')}\n{details}".rstrip())
    return "\n\n".join(parts)


def report_html(report: Report) -> str:
    colour = VERDICT_COLOURS.get(report.status, NO_OPTIMUM_COLOUR)
    badge = f"background:{colour};color:white;padding:2px 8px;border-radius:4px"
    parts = [
        f'<p><strong style="{badge}">{html_text(report.status)}</strong> {html_text(report.message)}</p>',
        table_html(summary_rows(report), header=False),
    ]
    if rows := kkt_rows(report.kkt):
        parts.append(table_html(rows))
    if report.witness:
        parts.append(f"<p><strong>Witness:</strong> {html_text(report.witness.description)}</p>")
        parts.append(table_html(witness_rows(report.witness), header=False))
    return f'<div class="convexlin-report {NO_MATH}">{"".join(parts)}</div>'


def summary_rows(report: Report) -> list[tuple[str, str]]:
    duality = (
        f"weak {'holds' if report.weak_duality else 'fails'}, strong {report.strong_duality}, "
        f"Slater's condition {report.slater}"
    )
    rows = [
        ("primal value", f"{number(report.value, DIGITS)} ({report.sense})"),
        (
            "dual value",
            dual_text(report),
        ),
        *bracket_rows(report),
        ("duality", duality),
    ]
    notes = (("proof", report.proof_note), ("solver", report.solver))
    return rows + [(name, text) for name, text in notes if text]


def dual_text(report: Report) -> str:
    """The trivial bound is the dual's optimum only if the report says that the dual is infeasible."""
    trivial = report.dual_value == (-math.inf if report.sense == "minimize" else math.inf)
    if trivial and report.status != "unbounded" and report.strong_duality != "fails":
        return "unknown"
    return number(report.dual_value, DIGITS) + " (not attained)" * (report.dual_attained is False)


def bracket_rows(report: Report) -> list[tuple[str, str]]:
    if report.status in ("infeasible", "unbounded"):
        return []  # the optimum is infinite, and the witness is the evidence
    bracket = f"{bound(report.lower, ROUND_FLOOR)} ≤ optimum ≤ {bound(report.upper, ROUND_CEILING)}"
    width = f"{report.gap:.2g} (relative {report.relative_gap:.2g}, tolerance {report.tol:g})"
    # "Gap" is read as the distance between the primal and dual values, which then are not the bracket's ends.
    apart = report.status == "not_optimal" or report.strong_duality == "fails"
    return [("bracket", bracket + " (proved)" * report.proved), ("its width" if apart else "gap", width)]


def bound(value: float, rounding: str) -> str:
    """Rounded outward, so that the bracket still holds as it is printed."""
    return number(float(Context(DIGITS, rounding).create_decimal(float(value))), DIGITS)


def kkt_rows(kkt: KKT) -> list[tuple[str, ...]]:
    """The table of residuals, worst first where it is cut short; empty where there is no point."""
    overall = (kkt.stationarity, kkt.primal_feasibility, kkt.dual_feasibility, kkt.complementary_slackness)
    if not kkt.constraints and not kkt.variables and all(map(math.isinf, overall)):
        return []
    variables = {name: (residual, None, None, None) for name, residual in kkt.variables.items()}
    constraints = {
        label: (None, entry.primal_feasibility, entry.dual_feasibility, entry.complementary_slackness)
        for label, entry in kkt.constraints.items()
    }
    return [
        ("KKT [worst row]", "stationarity", "primal feasibility", "dual feasibility", "compl. slackness"),
        ("overall", *(residual_number(value) for value in overall)),
        *worst_rows(variables, "variable"),
        *worst_rows(constraints, "constraint"),
    ]


def worst_rows(entries: Mapping[str, tuple[Residual | None, ...]], noun: str) -> list[tuple[str, ...]]:
    names = list(entries)
    if len(names) > LISTED_NAMES:
        names.sort(key=lambda name: -max(residual.value for residual in entries[name] if residual))
    rows = [
        (name if name.startswith(noun) else f"{noun} {name}", *map(residual_cell, entries[name]))
        for name in names[:LISTED_NAMES]
    ]
    if len(names) > LISTED_NAMES:
        rows.append((f"… {len(names) - LISTED_NAMES:,} more, none worse", "", "", "", ""))
    return rows


def residual_number(value: float) -> str:
    return f"{value:.1e}" if value else "0"


def residual_cell(residual: Residual | None) -> str:
    if residual is None:
        return ""
    where = f" [{', '.join(map(str, residual.row))}]" if residual.row and residual.value else ""
    return residual_number(residual.value) + where


def witness_rows(witness: Witness) -> list[tuple[str, str]]:
    groups = {"point": witness.point, "direction": witness.direction, "multiplier": witness.multipliers}
    return [
        (f"{role} {name}", entries_text(value))
        for role, arrays in groups.items()
        for name, value in list(arrays.items())[:LISTED_NAMES]
    ]


def entries_text(value: Any) -> str:
    """The first entries of an array, or of each array of a cone's multiplier."""
    if isinstance(value, list | tuple):
        return "; ".join(map(entries_text, value[:LISTED_ENTRIES]))
    array = np.asarray(value, dtype=float)
    shown = ", ".join(number(entry, 6) for entry in array.flat[:LISTED_ENTRIES])
    if array.size > LISTED_ENTRIES:
        shown += f", … {array.size:,} entries"
    return f"({shown})" if array.ndim else shown
