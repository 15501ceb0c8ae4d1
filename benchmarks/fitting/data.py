"""Generated and real data sets, each a function that returns X and labels from 0."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(os.environ.get("CONVEXLIN_DATA", Path(__file__).parents[3] / "shared" / "data"))
SIZES = [(300, 10), (10_000, 50), (100_000, 100)]
KINDS = ["heavy tails", "unbalanced and sorted", "rare features", "raw units"]


def generated(n: int, d: int, classes: int = 2, kind: str = "plain") -> tuple[np.ndarray, np.ndarray]:
    """Correlated features with noisy labels, made awkward in one of the `KINDS` of way."""
    rng = np.random.default_rng([n, d, classes])
    X = rng.standard_normal((n, d)) + 0.5 * rng.standard_normal((n, 3)) @ rng.standard_normal((3, d))
    if kind == "heavy tails":
        X /= np.sqrt(rng.chisquare(3, (n, 1)) / 3)
    if kind == "rare features":
        X[:, ::2] = rng.random((n, len(X[0, ::2]))) < np.geomspace(5 / n, 0.1, len(X[0, ::2]))
    scores = X @ rng.standard_normal((d, classes))
    scores *= 2 / (scores - scores.mean(axis=1, keepdims=True)).std()
    if kind == "unbalanced and sorted":
        scores[:, 0] += 6
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    if kind == "unbalanced and sorted":
        X, y = X[np.argsort(y)], np.sort(y)
    if kind == "raw units":
        X = (X + rng.uniform(0, 5, d)) * np.geomspace(0.1, 1000, d)
    return X, y


def _svmlight(name: str, dense: bool) -> tuple[Any, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(FOLDER / "libsvm" / name)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # some peers take no other
    return X.toarray() if dense else X, (y > 0).astype(int)


def _spam() -> tuple[np.ndarray, np.ndarray]:
    import pandas as pd

    table = pd.read_csv(FOLDER / "esl" / "spam.csv")
    return np.ascontiguousarray(table.drop(columns=["test", "spam"]), float), np.array(table["spam"], int)


def real() -> dict[str, Callable[[], tuple[Any, np.ndarray]]]:
    """The real data sets by name; none if their folder is absent."""
    if not FOLDER.is_dir():
        return {}
    return {
        "a9a sparse": partial(_svmlight, "a9a", dense=False),
        "spam raw": _spam,
        "svmguide1 raw": partial(_svmlight, "svmguide1", dense=True),
    }
