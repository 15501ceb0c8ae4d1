"""Generated and real data sets, each a function that returns X and labels from 0."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer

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


def independent(n: int, d: int, classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Uncorrelated features, on which gradient methods are at their best."""
    rng = np.random.default_rng([n, d, classes, 1])
    X = rng.standard_normal((n, d))
    scores = X @ rng.standard_normal((d, classes)) * 2 / np.sqrt(d)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def documents(n: int, words: int, length: int = 60) -> tuple[Any, np.ndarray]:
    """Sparse rows like those of text: words drawn by Zipf's law, weighted by tf-idf, at unit length."""
    rng = np.random.default_rng([n, words])
    chances = 1 / np.arange(10, words + 10)
    columns = rng.choice(words, n * length, p=chances / chances.sum())
    counts = sparse.csr_matrix((np.ones(n * length), (np.arange(n).repeat(length), columns)), (n, words))
    X = TfidfTransformer().fit_transform(counts)
    scores = X @ (rng.standard_normal(words) * (rng.random(words) < 0.1))
    return X, (4 * (scores - np.median(scores)) / scores.std() + rng.logistic(size=n) > 0).astype(int)


def as_frame(n: int, d: int, classes: int = 2) -> tuple[Any, Any]:
    """A data frame, which holds its values by column."""
    X, y = generated(n, d, classes)
    return pd.DataFrame(X).add_prefix("x"), y


def _svmlight(name: str, dense: bool) -> tuple[Any, np.ndarray]:
    X, y = load_svmlight_file(FOLDER / "libsvm" / name)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # some peers take no other
    return X.toarray() if dense else X, (y > 0).astype(int)


def _spam() -> tuple[np.ndarray, np.ndarray]:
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
