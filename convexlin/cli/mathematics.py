"""The page's statement of what was solved."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import convexlin
from convexlin.cli.methods import Method
from convexlin.cli.result import Result
from convexlin.display.html import notice_html
from convexlin.display.mathml import math_html, sections_html
from convexlin.display.problem import Typeset, typeset
from convexlin.duality.reductions.duals import dualize
from convexlin.inputs.class_weights import row_weights
from convexlin.inputs.training import training_data

BUILDERS: dict[Method, tuple[Callable[..., Any], tuple[str, ...]]] = {
    Method.SVM: (convexlin.svm_primal, ("C",)),
    Method.LOGISTIC: (convexlin.logistic, ("C", "l1_ratio")),
    Method.LDA: (convexlin.fisher_lda, ("shrinkage",)),
    Method.INDICATOR: (convexlin.indicator_regression, ("ridge",)),
    Method.PERCEPTRON: (convexlin.perceptron, ()),
}
QUADRATIC_SCORE = (
    r"\delta_k(x) = \log \pi_k - \tfrac{1}{2} \log \det \Sigma_k"
    r" - \tfrac{1}{2} (x - \mu_k)^\top \Sigma_k^{-1} (x - \mu_k)"
)


def mathematics(result: Result) -> dict[str, str]:
    """The sections on the problem that the fit was verified against, by heading."""
    if result.method not in BUILDERS:
        sentence = "A row goes to the class of highest score, from that class's prior, mean and covariance."
        return {"The model": f"{notice_html(sentence)}<p>{math_html(QUADRATIC_SCORE)}</p>"}
    if result.report is None:
        return {"The primal problem": notice_html("It is left out with its dual, since it was not built.")}
    options, (build, names) = result.model.get_params(), BUILDERS[result.method]
    data = training_data(result.data.X, result.data.y, result.data.weights)
    X, y, weights, remark = data.X, data.codes, row_weights(data, options.get("class_weight")), ""
    if result.method == Method.SVM and len(data.classes) > 2:
        rows = np.flatnonzero(y < 2)
        X, y, weights = X[rows], y[rows], None if weights is None else weights[rows]
        first, second = data.classes[:2].tolist()
        remark = notice_html(
            f"Each pair of classes has such a problem. This is that of {first} and {second}."
        )
    if result.has_kernel:
        build, names = convexlin.svm_dual, ("C", "kernel", "gamma", "degree", "coef0")
        options["gamma"] = result.model.kernel_.gamma
        remark += notice_html(
            "K holds the kernel's value at each two training rows. This problem is derived from the dual "
            "below, whose multipliers are its variables."
        )
    problem = build(X, y, sample_weight=weights, **{name: options[name] for name in names})
    built, derived = typeset_html(typeset(problem)), typeset_html(dualize(problem)._typeset())
    primal, dual = (derived, built) if result.has_kernel else (built, derived)
    return {"The primal problem": remark + primal, "Its dual": dual}


def typeset_html(formulas: Typeset) -> str:
    return "".join(sections_html(sections) for _, sections in formulas.chapters)
