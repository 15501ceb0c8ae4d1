"""Logistic, softmax and L1 logistic regression."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from fitting.data import KINDS, SIZES, generated, real
from fitting.harness import Contender, Row, fitting


def objective(model: Any, X: Any, y: np.ndarray, C: float, l1_ratio: float) -> float:
    w = np.atleast_2d(model.coef_)
    scores = X @ w.T + model.intercept_
    if len(w) == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    loss = (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum()
    return C * loss + l1_ratio * np.abs(w).sum() + (1 - l1_ratio) / 2 * (w**2).sum()


def glum(C: float, l1_ratio: float) -> Contender:
    def prepare(X: Any, y: np.ndarray) -> Callable[[], Any]:
        from glum import GeneralizedLinearRegressor

        options = {"family": "binomial", "alpha": 1 / (C * len(y)), "l1_ratio": l1_ratio}
        return lambda: GeneralizedLinearRegressor(**options).fit(X, y)

    return Contender("glum", "glum", prepare)


def skglm(C: float, l1_ratio: float) -> Contender:
    def prepare(X: Any, y: np.ndarray) -> Callable[[], Any]:
        from skglm import SparseLogisticRegression

        return lambda: SparseLogisticRegression(alpha=1 / (C * len(y)), l1_ratio=l1_ratio).fit(X, y)

    return Contender("skglm", "skglm", prepare)


def row(
    name: str,
    data: Any,
    target: float,
    *,
    C: float = 1.0,
    l1_ratio: float = 0.0,
    classes: int = 2,
    all_solvers: bool = False,
    dense_peers: bool = True,
) -> Row:
    """The stochastic solvers are many times slower than the others on large data, and run if asked for.

    `dense_peers` are those that hold a dense Hessian.
    """
    solvers = [] if l1_ratio else ["lbfgs", "newton-cg"] + ["newton-cholesky"] * dense_peers
    solvers += ["liblinear"] * (classes == 2)
    solvers += (["saga"] if l1_ratio else ["sag", "saga"]) * all_solvers
    path = "linear_model.LogisticRegression"
    peers = [fitting(s, f"sklearn.{path}", C=C, l1_ratio=l1_ratio, solver=s, max_iter=1000) for s in solvers]
    if l1_ratio:
        peers.append(skglm(C, l1_ratio))
    else:
        peers.append(fitting("sklearnex", f"sklearnex.{path}", C=C, max_iter=1000))
    if classes == 2 and dense_peers:
        peers.append(glum(C, l1_ratio))
    ours = fitting("ours", "convexlin.LogisticRegression", C=C, l1_ratio=l1_ratio)
    return Row(name, data, ours, peers, partial(objective, C=C, l1_ratio=l1_ratio), target)


def rows() -> Iterator[Row]:
    for n, d in SIZES:
        size, small, classes = f"{n:,} × {d}", n <= 10_000, 3 if n < 1000 else 5
        yield row(f"Logistic, {size}", partial(generated, n, d), 2 if n < 1000 else 3, all_solvers=small)
        data = partial(generated, n, d, classes)
        yield row(f"Softmax, {classes} classes, {size}", data, 2, classes=classes, all_solvers=small)
        yield row(f"L1 logistic, {size}", partial(generated, n, d), 2, l1_ratio=1, all_solvers=small)
    n, d = SIZES[1]
    for kind in KINDS:
        yield row(f"Logistic, {n:,} × {d}, {kind}", partial(generated, n, d, 2, kind), 3)
    for C in (1e-3, 1e3):
        yield row(f"Logistic, {n:,} × {d}, C = {C:g}", partial(generated, n, d), 3, C=C)
    yield row(
        f"Softmax, 5 classes, {n:,} × {d}, heavy tails", partial(generated, n, d, 5, KINDS[0]), 2, classes=5
    )
    yield row(f"L1 logistic, {n:,} × {d}, C = 0.001", partial(generated, n, d), 2, C=1e-3, l1_ratio=1)
    for name, data in real().items():
        yield row(f"Logistic, {name}", data, 2)
        yield row(f"L1 logistic, {name}", data, 2, l1_ratio=1)
