"""`convexlin demo`: duality on one screen."""

from __future__ import annotations

from sklearn.datasets import load_breast_cancer

from convexlin.cli.text import history_text
from convexlin.duality.printing.report import report_text
from convexlin.duality.report import Status
from convexlin.estimators.svm import SVM

INTRODUCTION = """\
A linear SVM with C = 1 on scikit-learn's breast-cancer data ({} rows, {} standardised features)
primal  min ½‖w‖² + C·Σξ        with  y∘(Xw + b) ≥ 1 − ξ (margin),  ξ ≥ 0 (slack)
dual    max Σα − ½‖Xᵀ(y∘α)‖²    with  0 ≤ α ≤ C,  yᵀα = 0"""


def run_demo() -> bool:
    """Whether the fit is certified."""
    X, y = load_breast_cancer(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    print(INTRODUCTION.format(*X.shape), flush=True)
    model = SVM(C=1.0).fit(X, y)
    print(history_text(model.solutions_[0].history), end="\n\n")
    report = model.verify(X, y)
    print(report_text(report))
    return report.status == Status.OPTIMAL
