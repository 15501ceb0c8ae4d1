"""LDA, QDA and indicator regression, and the time to predict."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fitting.data import SIZES, generated
from fitting.harness import Contender, Row, fitting

LDA = "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"
QDA = "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis"


def on_indicators(contender: Contender) -> Contender:
    """A regression on the one-hot matrix, which it is given ready made."""
    return Contender(
        contender.name, contender.library, lambda X, y: contender.prepare(X, np.eye(y.max() + 1)[y])
    )


def predicting(contender: Contender) -> Contender:
    def prepare(X: Any, y: Any) -> Callable[[], Any]:
        return partial(contender.prepare(X[:2000], y[:2000])().predict, X)

    return Contender(contender.name, contender.library, prepare)


PEERS = {
    "LDA": [fitting(solver, LDA, solver=solver) for solver in ("svd", "lsqr", "eigen")],
    "QDA": [fitting(solver, QDA, solver=solver) for solver in ("svd", "eigen")],
    "IndicatorRegression": [
        fitting("RidgeClassifier", "sklearn.linear_model.RidgeClassifier", alpha=0.0),
        on_indicators(fitting("LinearRegression", "sklearn.linear_model.LinearRegression")),
        on_indicators(fitting("sklearnex", "sklearnex.linear_model.LinearRegression")),
    ],
}


def row(method: str, name: str, data: Any) -> Row:
    return Row(f"{method}, {name}", data, fitting("ours", f"convexlin.{method}"), PEERS[method], target=2)


def rows() -> Iterator[Row]:
    for method in PEERS:
        for n, d in SIZES:
            yield row(method, f"3 classes, {n:,} × {d}", partial(generated, n, d, 3))
    counterparts = {"LogisticRegression": "sklearn.linear_model.LogisticRegression", "LDA": LDA, "QDA": QDA}
    for (method, path), classes in zip(counterparts.items(), (2, 3, 3), strict=True):
        for n, d in SIZES[0], SIZES[-1]:
            ours, peer = fitting("ours", f"convexlin.{method}"), fitting("scikit-learn", path)
            data = partial(generated, n, d, classes)
            yield Row(f"{method}.predict, {n:,} × {d}", data, predicting(ours), [predicting(peer)], target=1)
