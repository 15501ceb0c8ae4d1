"""The linear and the RBF SVM, and the time to predict."""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from fitting.closed_form_rows import predicting
from fitting.data import KINDS, SIZES, generated, real
from fitting.harness import Contender, Row, fitting

SVC = "sklearn.svm.SVC"


def hinge(scores: np.ndarray, y: np.ndarray) -> float:
    return np.maximum(1 - (2 * y - 1) * scores, 0).sum()


def flat(coefficients: Any) -> np.ndarray:
    return np.ravel(coefficients.toarray() if sparse.issparse(coefficients) else coefficients)


def linear_objective(model: Any, X: Any, y: np.ndarray, C: float) -> float:
    w = flat(model.coef_)
    return w @ w / 2 + C * hinge(X @ w + model.intercept_, y)


def kernel_objective(model: Any, X: Any, y: np.ndarray, C: float) -> float:
    scores = model.decision_function(X)
    return flat(model.dual_coef_) @ (scores[model.support_] - model.intercept_) / 2 + C * hinge(scores, y)


def rehline(C: float) -> Contender:
    """Its lowest-level interface, given dense rows and their column of ones ready made."""

    def prepare(X: Any, y: np.ndarray) -> Callable[[], Any]:
        from rehline import ReHLine

        rows = np.column_stack([X.toarray() if sparse.issparse(X) else X, np.ones(len(y))])

        def fit() -> Any:
            model = ReHLine(C=C, U=1 - 2.0 * y[None], V=np.ones((1, len(y))))
            model.fit(rows)
            return SimpleNamespace(coef_=model.coef_[:-1], intercept_=model.coef_[-1])

        return fit

    return Contender("ReHLine", "rehline", prepare)


def linear_row(
    name: str, data: Any, target: float, C: float = 1.0, *, libsvm: bool = False, dense_peers: bool = True
) -> Row:
    """The kernel solvers take minutes on large data, and run if asked for."""
    peers = [fitting("LinearSVC", "sklearn.svm.LinearSVC", C=C, loss="hinge", max_iter=100_000)]
    peers += [rehline(C)] * dense_peers
    if libsvm:
        peers += [
            fitting("skglm", "skglm.LinearSVC", C=C),
            fitting("SVC", SVC, C=C, kernel="linear"),
            fitting("sklearnex", "sklearnex.svm.SVC", C=C, kernel="linear"),
        ]
    ours = fitting("ours", "convexlin.SVM", C=C)
    return Row(f"Linear SVM, {name}", data, ours, peers, partial(linear_objective, C=C), target)


def rbf_row(name: str, data: Any, C: float = 1.0, *, libsvm: bool = True) -> Row:
    peers = [fitting("sklearnex", "sklearnex.svm.SVC", C=C), *[fitting("SVC", SVC, C=C)] * libsvm]
    ours = fitting("ours", "convexlin.SVM", C=C, kernel="rbf")
    return Row(f"RBF SVM, {name}", data, ours, peers, partial(kernel_objective, C=C), target=2)


def rows() -> Iterator[Row]:
    for (n, d), target in zip([(200, 2), *SIZES], (1, 1, 5, 20), strict=True):
        yield linear_row(f"{n:,} × {d}", partial(generated, n, d), target, libsvm=n <= 10_000)
    n, d = SIZES[1]
    for kind in KINDS:
        yield linear_row(f"{n:,} × {d}, {kind}", partial(generated, n, d, 2, kind), 5)
    for C in (1e-3, 1e3):
        yield linear_row(f"{n:,} × {d}, C = {C:g}", partial(generated, n, d), 5, C)
    for n in (1_000, 5_000, 20_000):
        yield rbf_row(f"{n:,} × 20", partial(generated, n, 20), libsvm=n <= 5_000)
    yield rbf_row("5,000 × 20, heavy tails", partial(generated, 5_000, 20, 2, KINDS[0]))
    for C in (0.01, 100):
        yield rbf_row(f"5,000 × 20, C = {C:g}", partial(generated, 5_000, 20), C)
    for name, data in real().items():
        yield linear_row(name, data, 2)
        if "sparse" not in name:
            yield rbf_row(name, data)
    for kernel, peer in (("linear", "sklearn.svm.LinearSVC"), ("rbf", SVC)):
        ours, peers = (
            fitting("ours", "convexlin.SVM", kernel=kernel),
            [fitting(peer.rpartition(".")[2], peer)],
        )
        for n, d in SIZES[:2]:
            name = f"SVM.predict, {kernel}, {n:,} × {d}"
            yield Row(
                name, partial(generated, n, d), predicting(ours), list(map(predicting, peers)), target=1
            )
