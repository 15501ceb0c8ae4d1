"""The panel beside the explorer's picture: one verdict, and notes in terms of what is on the screen."""

from __future__ import annotations

import re
from itertools import combinations
from typing import Any

import numpy as np

from convexlin.display.html import NO_MATH, notice_html, table_html, verdict_html
from convexlin.display.tables import counted, number
from convexlin.duality.printing.report import kkt_rows, residual_number
from convexlin.duality.report import KKT, Report, Status
from convexlin.estimators.lda import LDA
from convexlin.estimators.logistic import LogisticRegression
from convexlin.estimators.perceptron import Perceptron
from convexlin.estimators.qda import QDA
from convexlin.estimators.svm import SVM, InseparableError

LISTED_PAIRS = 10
LONGEST_NAME = 20  # of a class in a row of the table; the key has it whole
CONDITIONS = ("primal_feasibility", "dual_feasibility", "complementary_slackness")
MEANINGS = {
    Status.OPTIMAL: "No fit is better: the primal and dual values meet.",
    Status.NOT_OPTIMAL: "The fit that is drawn is not the best one.",
    Status.INFEASIBLE: "No fit meets the constraints.",
    Status.UNBOUNDED: "There is no best fit: the objective improves without limit.",
    Status.UNATTAINED: "There is no best fit: the objective falls towards a limit that none reaches.",
    Status.INCONCLUSIVE: "Round-off hides whether the fit that is drawn is the best one.",
}


def fit_html(model: Any, report: Report | None, X: np.ndarray, y: np.ndarray) -> str:
    notes = "".join(map(notice_html, _notes(model, X, y)))
    if report is None:
        return _panel(notes + notice_html("This fit solves no convex problem, so it has no verdict."))
    meaning = MEANINGS[report.status]
    if report.status == Status.OPTIMAL and report.relative_gap > report.tol:
        meaning = "No fit is better, as far as double precision can tell."
    # A kernel fit is checked as a point of the SVM's dual, whose own dual is the SVM.
    swapped = isinstance(model, SVM) and model.kernel != "linear"
    parts = [verdict_html(report.status.replace("_", " "), meaning), notes]
    if np.isfinite(report.gap):
        primal, dual = (report.dual_value, report.value) if swapped else (report.value, report.dual_value)
        gap = f"{report.gap:.2g} (relative {report.relative_gap:.2g})"
        values = [("primal value", number(primal, 9)), ("dual value", number(dual, 9)), ("gap", gap)]
        parts.append(table_html(values, header=False))
    if rows := kkt_rows(report.kkt):
        names = [str(label) for label in model.classes_]
        about = f"{names[0]} vs {names[1]}" if len(names) == 2 else f"all {len(names)} classes"
        if isinstance(model, SVM) and len(names) > 2:
            about, rows = "each pair of classes", _pair_rows(report.kkt, names, rows)
        problem = " of the dual problem, in α," if swapped else ""
        parts += [notice_html(f"KKT residuals{problem} for {about}:"), table_html(rows)]
    return _panel("".join(parts))


def failure_html(error: ValueError, classes: int) -> str:
    if classes < 2:
        return _panel(notice_html("A boundary needs points of two classes. Add some, or undo."))
    if not isinstance(error, InseparableError):
        reason = re.sub(r"^X\b", "The data", re.split(r"[.;](?: |$)", str(error))[0])  # without the advice
        return _panel(notice_html(f"These points allow no fit. {reason}."))
    pair = "{} and {}".format(*error.classes)
    cause = f"The convex hulls of {pair} meet at the crosshair, so no line separates them."
    if error.point is None:
        cause = f"As far as double precision can tell, no curve of this kernel separates {pair}."
    return _panel(verdict_html("no hard margin", f"{cause} Lower C, or move the points apart."))


def _notes(model: Any, X: np.ndarray, y: np.ndarray) -> list[str]:
    notes = [f"{np.count_nonzero(model.predict(X) != y)} of {len(y)} points are misclassified."]
    if isinstance(model, SVM):
        notes[0] += f" The {len(model.support_)} with rings are support vectors; a ring grows with α."
    elif isinstance(model, LogisticRegression):
        notes[0] += " Rings mark the doubtful ones, and grow with the probability of a wrong class."
        if not model.attained_:
            notes.append(
                "A line separates classes, so steeper probabilities always fit better. The boundary that is "
                "drawn is one of many. Lower C for a fit that exists."
            )
    elif isinstance(model, Perceptron):
        notes.append(_perceptron_note(model))
    elif isinstance(model, LDA) and np.isinf(model.fisher_ratio_):
        notes.append("In one direction the classes differ and none spreads, so that direction decides alone.")
    elif isinstance(model, QDA):
        spanned = np.linalg.matrix_rank(X - X[0])
        flat = [str(k) for k in model.classes_ if np.linalg.matrix_rank(X[y == k] - X[y == k][0]) < spanned]
        if flat:
            notes.append(
                f"The points of {', '.join(flat)} lie on one line, so that region has no width. "
                "Add a point off the line."
            )
    return notes


def _perceptron_note(model: Any) -> str:
    if model.converged_:
        return f"The rule ended after {counted(model.n_updates_, 'update')}."
    if model.separable_:
        return "The classes are so close that the rule was stopped, and Newton's method found this boundary."
    cause = "No straight boundary was found" if model.separable_ is None else "There is no straight boundary"
    best = "is a logistic fit" if np.isinf(model.dual_gap_) else "has the least total shortfall from a margin"
    return f"{cause} that makes no mistake, so the rule did not end. The one that is drawn {best}."


def _pair_rows(kkt: KKT, names: list[str], overall: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Each pair's largest residuals, worst first. Its variables and constraints come in the pairs' order."""
    half = LONGEST_NAME // 2 - 1
    short = (name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}" for name in names)
    pairs = [" vs ".join(pair) for pair in combinations(short, 2)]
    variables: dict[str, list[float]] = {}
    for name, residual in kkt.variables.items():
        variables.setdefault(name.partition(" ")[0], []).append(residual.value)
    constraints = [[getattr(entry, name).value for name in CONDITIONS] for entry in kkt.constraints.values()]
    by_pair = np.reshape(constraints, (len(pairs), -1, len(CONDITIONS))).max(axis=1)
    worst = np.column_stack([np.max(list(variables.values()), axis=0), by_pair])
    listed = np.argsort(-worst.max(axis=1), kind="stable")[:LISTED_PAIRS]
    rows = [("", *overall[0][1:]), overall[1]]
    rows += [(pairs[k], *map(residual_number, worst[k])) for k in np.sort(listed)]
    if len(pairs) > len(listed):
        rows.append((f"… {len(pairs) - len(listed):,} more, none worse", "", "", "", ""))
    return rows


def _panel(content: str) -> str:
    return f'<div class="convexlin-verdict {NO_MATH}">{content}</div>'
