"""A `Report` as text and as HTML."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Any

import numpy as np

from convexlin.display.html import NO_MATH, html_text, notice_html, table_html, verdict_html
from convexlin.display.tables import entries_text, filled, number, table_text
from convexlin.duality.printing.conflict import conflict_headline, conflict_rows, relaxation_text

if TYPE_CHECKING:
    from convexlin.duality.report import KKT, Conflict, Report, Residual, Witness

DIGITS = 12
LISTED_NAMES = 8  # of constraints, of variables, and of a witness's arrays
UNEXAMINED = "unexamined"  # a field that is computed on first use, and would hold up printing
UNIQUENESS = {
    False: "not unique: a unit more and a unit less can have different prices; see sensitivity()",
    UNEXAMINED: "one optimal set; multipliers_unique says whether there are others",
}


def report_text(report: Report) -> str:
    headline = filled(f"{report.status}: {report.message}")
    parts = [f"{headline}\n{textwrap.indent(table_text(summary_rows(report)), '  ')}"]
    if rows := kkt_rows(report.kkt):
        parts.append(table_text(rows))
    if report.witness:
        conflict, details = witness_parts(report, report.witness)
        described = (
            conflict_text(conflict, "witness: ")
            if conflict
            else filled(f"witness: {report.witness.description}")
        )
        parts.append(f"{described}\n{textwrap.indent(table_text(details), '  ')}".rstrip())
    return "\n\n".join(parts)


def conflict_text(conflict: Conflict, title: str = "") -> str:
    table = textwrap.indent(table_text(conflict_rows(conflict)), "  ")
    return (
        f"{filled(title + conflict_headline(conflict))}\n{table}\n{filled('  ' + relaxation_text(conflict))}"
    )


def conflict_html(conflict: Conflict, title: str = "Conflict") -> str:
    headline = f'<p class="{NO_MATH}"><strong>{title}:</strong> {html_text(conflict_headline(conflict))}</p>'
    return headline + table_html(conflict_rows(conflict)) + notice_html(relaxation_text(conflict))


def report_html(report: Report) -> str:
    parts = [verdict_html(report.status, report.message), table_html(summary_rows(report), header=False)]
    if rows := kkt_rows(report.kkt):
        parts.append(table_html(rows))
    if report.witness:
        conflict, details = witness_parts(report, report.witness)
        described = f"<p><strong>Witness:</strong> {html_text(report.witness.description)}</p>"
        parts += [
            conflict_html(conflict, "Witness") if conflict else described,
            table_html(details, header=False),
        ]
    return f'<div class="convexlin-report {NO_MATH}">{"".join(parts)}</div>'


def summary_rows(report: Report) -> list[tuple[str, str]]:
    duality = (
        f"weak {'holds' if report.weak_duality else 'fails'}, strong {report.strong_duality}, "
        f"Slater's condition {report.slater}"
    )
    rows = [
        ("primal value", f"{number(report.value, DIGITS)} ({report.sense})"),
        ("dual value", dual_text(report)),
        *bracket_rows(report),
        ("duality", duality),
    ]
    multipliers = UNIQUENESS.get(report.deferred("unique", if_quick=True))
    notes = (("multipliers", multipliers), ("proof", report.proof_note), ("solver", report.solver))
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


def witness_parts(report: Report, witness: Witness) -> tuple[Conflict | None, list[tuple[str, str]]]:
    """The conflict takes the place of the multipliers, which may add up several."""
    conflict = report.deferred("conflict", if_quick=True)
    rows = array_rows("point", witness.point) + array_rows("direction", witness.direction, zeros=False)
    for point in witness.curve[-1:]:
        rows += array_rows("further on,", point)
    if conflict and conflict != UNEXAMINED:
        return conflict, rows
    hint = [("conflict", "read report.conflict for one irreducible set of rows")] * (conflict == UNEXAMINED)
    return None, rows + array_rows("multiplier", witness.multipliers, zeros=False) + hint


def array_rows(role: str, arrays: Mapping[str, Any], *, zeros: bool = True) -> list[tuple[str, str]]:
    """The largest arrays, in their own order. Those that are all zero are listed only with `zeros`."""
    sizes = {name: largest_entry(value) for name, value in arrays.items()}
    names = [name for name in arrays if zeros or sizes[name]]
    shown = set(sorted(names, key=lambda name: -sizes[name])[:LISTED_NAMES])
    rows = [(f"{role} {name}", entries_text(arrays[name])) for name in names if name in shown]
    return rows + [(f"… {len(names) - len(shown):,} more", "none larger")] * (len(names) > len(shown))


def largest_entry(value: Any) -> float:
    pieces = value if isinstance(value, list | tuple) else [value]
    return max((float(np.abs(piece).max(initial=0.0)) for piece in pieces), default=0.0)
