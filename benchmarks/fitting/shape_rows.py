"""Other shapes of data: uncorrelated, wide, sparse like text, many classes, and data frames."""

from collections.abc import Iterator
from functools import partial

from sklearn.datasets import load_breast_cancer, load_digits

from fitting import closed_form_rows, logistic_rows
from fitting.data import as_frame, documents, generated, independent
from fitting.harness import Row, fitting
from fitting.svm_rows import SVC, linear_row

SHAPES = {
    "10,000 × 50, uncorrelated": partial(independent, 10_000, 50),
    "10,000 × 50, data frame": partial(as_frame, 10_000, 50),
    "2,000 × 20": partial(generated, 2_000, 20),
    "100,000 × 5": partial(generated, 100_000, 5),
    "5,000 × 200": partial(generated, 5_000, 200),
    "3,000 × 600, uncorrelated": partial(independent, 3_000, 600),
    "200 × 5,000": partial(generated, 200, 5_000),
    "text, 2,000 × 10,000": partial(documents, 2_000, 10_000),
    "text, 20,000 × 50,000": partial(documents, 20_000, 50_000),
    "breast cancer raw": partial(load_breast_cancer, return_X_y=True),
}


def rows() -> Iterator[Row]:
    for name, data in SHAPES.items():
        name, is_sparse = f"other shape: {name}", "text" in name
        yield linear_row(name, data, 2, dense_peers=not is_sparse)
        yield logistic_rows.row(f"Logistic, {name}", data, 2, dense_peers=not is_sparse)
        yield logistic_rows.row(f"L1 logistic, {name}", data, 2, l1_ratio=1, dense_peers=not is_sparse)
    yield closed_form_rows.row(
        "IndicatorRegression", "other shape: 100,000 × 100, data frame", partial(as_frame, 100_000, 100, 3)
    )
    digits = partial(load_digits, return_X_y=True)
    yield logistic_rows.row("Softmax, other shape: digits", digits, 2, classes=10)
    for title, kernel in (("Linear", "linear"), ("RBF", "rbf")):
        ours = fitting("ours", "convexlin.SVM", kernel=kernel)
        peers = [fitting("SVC", SVC, kernel=kernel), fitting("sklearnex", "sklearnex.svm.SVC", kernel=kernel)]
        yield Row(f"{title} SVM, other shape: digits", digits, ours, peers, target=2)
