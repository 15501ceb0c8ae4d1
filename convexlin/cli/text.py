"""The command line's fits and demo as text and tables."""

from __future__ import annotations

import numpy as np

from convexlin.cli.result import Result
from convexlin.display.summary import summary_rows
from convexlin.display.tables import counted, filled, number, table_text
from convexlin.duality.printing.report import report_text

LISTED_FEATURES = 200
LISTED_SCORES = 12
LISTED_ITERATIONS = 4


def fit_text(result: Result) -> str:
    verdict = filled(f"{result.status}: {result.message}")
    parts = [
        table_text(overview_rows(result)),
        table_text(coefficient_rows(result), numeric=True),
        "\n".join(filled(note, "") for note in coefficient_notes(result)),
        report_text(result.report) if result.report else verdict,
    ]
    return "\n\n".join(filter(None, parts))


def overview_rows(result: Result) -> list[tuple[str, str]]:
    (samples, features), classes = result.data.X.shape, result.classes
    names = ", ".join(map(str, classes[:LISTED_SCORES])) + ", …" * (len(classes) > LISTED_SCORES)
    dropped = f"; {result.data.dropped_rows:,} incomplete dropped" * bool(result.data.dropped_rows)
    rows = [
        ("model", " ".join(repr(result.model).split())),
        ("data", f"{samples:,} rows, {counted(features, 'feature')}{dropped}"),
        ("target", result.target or "the label of each line"),
        ("classes", names + (f" (a positive score means {classes[1]})" if len(classes) == 2 else "")),
    ]
    if result.accuracy is not None:
        rows.append(("training accuracy", f"{result.accuracy:.2%}"))
    if test := result.test:
        rows.append(("test accuracy", f"{test.accuracy:.2%} ({test.errors:,} of {test.rows:,} rows wrong)"))
    if cv := result.cv:
        spread = f"{len(cv.by_fold)} folds, standard error {cv.standard_error:.2%}"
        rows.append(("cross-validated accuracy", f"{cv.accuracy:.2%} ({spread})"))
    if hasattr(result.model, "support_"):
        rows.append(("support vectors", f"{len(result.model.support_):,}"))
    return rows


def coefficient_notes(result: Result) -> list[str]:
    """How to read the table, and what it leaves out."""
    scores, features = len(result.score_names), len(result.data.feature_names)
    if result.summary is not None:
        rows = len(result.summary)
        cut = f"Only the first {LISTED_FEATURES} of {rows:,} rows are listed; --json has all."
        return [cut] * (rows > LISTED_FEATURES) + result.summary.attrs["notes"]
    cuts = [f"the {LISTED_FEATURES} features with the largest coefficients, of {features:,}"] * (
        features > LISTED_FEATURES
    )
    cuts += [f"the first {LISTED_SCORES} of {scores:,} scores"] * (scores > LISTED_SCORES)
    return [f"The table has only {', and '.join(cuts)}; --json has all."] * bool(cuts and scores)


def coefficient_rows(result: Result) -> list[list[str]]:
    if not (scores := result.score_names):
        return []
    if result.summary is not None:
        return summary_rows(result.summary.iloc[:LISTED_FEATURES])
    model = result.model
    columns = np.column_stack([model.intercept_, model.coef_])[:LISTED_SCORES]
    headings = ["coefficient"] if len(scores) == 1 else scores[:LISTED_SCORES]
    headings = [f"class {name}" if name.lstrip("-").isdigit() else name for name in headings]
    largest = np.argsort(-np.abs(columns[:, 1:]).max(axis=0), kind="stable")[:LISTED_FEATURES]
    names = ["(intercept)", *result.data.feature_names]
    listed = [0, *np.sort(largest) + 1]
    return [["term", *headings], *([names[j], *(number(v, 6) for v in columns[:, j])] for j in listed)]


def history_text(history: np.ndarray) -> str:
    """A few evenly spaced iterations, from the first to the last."""
    steps = np.unique(np.linspace(0, len(history) - 1, LISTED_ITERATIONS).round().astype(int))
    rows = [
        (str(step + 1), f"{primal:.9f}", f"{dual:.9f}", f"{max(primal - dual, 0):.1e}")
        for step, (primal, dual) in zip(steps, history[steps], strict=True)
    ]
    return table_text(
        [("iteration", "primal (upper bound)", "dual (lower bound)", "gap"), *rows], numeric=True
    )
