"""The page that `convexlin fit --report` writes."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

from convexlin.cli.mathematics import mathematics
from convexlin.cli.pictures import pictures_html
from convexlin.cli.result import Result
from convexlin.cli.text import coefficient_notes, coefficient_rows, overview_rows
from convexlin.display.html import html_text, notice_html, verdict_html
from convexlin.display.page import grid_html, page_html, pairs_html
from convexlin.display.tables import number
from convexlin.duality.printing.conflict import conflict_headline, conflict_rows, relaxation_text
from convexlin.duality.printing.report import (
    DIGITS,
    dual_text,
    kkt_rows,
    summary_rows,
    witness_parts,
)

OF_THE_DUAL = (
    "With a kernel the fit is checked as a point α of the dual problem. Slater's condition and the table of "
    "residuals are that problem's, and primal feasibility is the sign of its multipliers."
)


def fit_page(result: Result) -> str:
    warnings = "".join(f'<p class="warning">{html_text(text)}</p>' for text in result.warnings)
    options = pairs_html(command_rows(result)) + pairs_html(estimator_rows(result.model))
    sections = {
        "Fit": pairs_html(overview_rows(result)) + "".join(map(notice_html, result.data.notes)),
        "Warnings": warnings,
        "Verdict": verdict_section(result),
        "Coefficients": coefficients_html(result),
        "Pictures": pictures_html(result),
        **mathematics(result),
        "Options": f'<div class="beside">{options}</div>',
    }
    return page_html(f"convexlin: {result.method} on {result.request.file.name}", sections)


def verdict_section(result: Result) -> str:
    headline = verdict_html(result.status, result.message)
    if (report := result.report) is None:
        return headline
    values, residuals, remark = dict(summary_rows(report)), kkt_rows(report.kkt), ""
    if result.has_kernel:  # the report's primal problem is the SVM's dual
        values["primal value"] = f"{dual_text(report)} (minimize)"
        values["dual value"] = f"{number(report.value, DIGITS)} (maximize)"
        swapped = {"primal feasibility": "dual feasibility", "dual feasibility": "primal feasibility"}
        residuals[:1] = [tuple(swapped.get(name, name) for name in heading) for heading in residuals[:1]]
        remark = notice_html(OF_THE_DUAL)
    parts = [headline, pairs_html(list(values.items())), remark, grid_html(residuals)]
    if report.witness:
        conflict, details = witness_parts(report, report.witness)
        parts.append(
            notice_html(f"Witness: {conflict_headline(conflict) if conflict else report.witness.description}")
        )
        parts += (
            [grid_html(conflict_rows(conflict)), notice_html(relaxation_text(conflict))] if conflict else []
        )
        parts.append(pairs_html(details))
    return "".join(parts)


def coefficients_html(result: Result) -> str:
    if rows := coefficient_rows(result):
        return grid_html(rows, numeric=True) + "".join(map(notice_html, coefficient_notes(result)))
    reason = "No fit exists" if result.accuracy is None else "The model is not linear in the features"
    return notice_html(f"{reason}, so there are none.")


def command_rows(result: Result) -> list[tuple[str, str]]:
    request, reading, schema = result.request, result.request.reading, result.data.schema
    options: dict[str, Any] = {"convexlin": version("convexlin"), "file": request.file.name}
    if schema:
        options |= {"--target": schema.target, "--weight": schema.weight, "--drop": reading.drop}
        options |= {
            "--categorical": reading.categorical,
            "--missing": "drop" if reading.drop_incomplete else "error",
        }
    if schema and schema.delimiter:
        options |= {"--delimiter": repr(schema.delimiter), "--decimal": repr(schema.decimal or ".")}
        options |= {"--no-header": reading.header is False}
    options |= {"--encoding": reading.encoding, "--test": request.test and request.test.name}
    options |= {"--cv": request.folds, "--seed": request.seed, "--tol": request.tol, "--prove": request.prove}
    return [(name, value_text(value)) for name, value in options.items()]


def estimator_rows(model: Any) -> list[tuple[str, str]]:
    options = {"estimator": type(model).__name__} | model.get_params()
    if isinstance(options.get("gamma"), str) and options["kernel"] != "linear" and hasattr(model, "kernel_"):
        options["gamma"] += f", which is {number(model.kernel_.gamma, 6)}"
    return [(name, value_text(value)) for name, value in options.items()]


def value_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    return "none" if value is None else ("yes" if value else "no") if isinstance(value, bool) else str(value)
