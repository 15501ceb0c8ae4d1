"""The whole SVM path on the ESL mixture data, in units of one cvxpy solve at C = 1.

    python -m benchmarks.path

CONVEXLIN_DATA names the folder of reference data.
"""

import os
import timeit
from pathlib import Path

import pandas as pd

import convexlin as cl
from convexlin.display.tables import table_text

KERNELS = {
    "linear": {},
    "poly, degree 4": {"kernel": "poly", "degree": 4, "gamma": 1, "coef0": 1},
    "rbf, γ = 1": {"kernel": "rbf", "gamma": 1},
    "rbf, γ = 5": {"kernel": "rbf", "gamma": 5},
}


def seconds(task):
    return min(timeit.repeat(task, number=1, repeat=5))


def row(name, X, y, options):
    build = cl.svm_dual if options else cl.svm_primal
    whole = seconds(lambda: cl.svm_path(X, y, **options))
    one = min(
        seconds(lambda s=solver: build(X, y, **options).solve(solver=s)) for solver in (None, "CLARABEL")
    )
    path = cl.svm_path(X, y, **options)
    gap = max(path.at(C).relative_gap for C in path.breakpoints[path.breakpoints < 1e4])
    times = [f"{1e3 * whole:.1f}", f"{1e3 * one:.1f}", f"{whole / one:.1f}"]
    return [name, str(len(path.breakpoints)), f"{path.end:.2g}", *times, f"{gap:.0e}"]


def main(folder):
    train = pd.read_csv(Path(folder) / "esl" / "mixture.csv")
    X, y = train[["x1", "x2"]].to_numpy(), train.y.to_numpy()
    header = ["kernel", "breakpoints", "up to C", "path, ms", "cvxpy, ms", "solves", "worst gap to C = 1e4"]
    print(
        table_text([header, *(row(name, X, y, options) for name, options in KERNELS.items())], numeric=True)
    )


if __name__ == "__main__":
    main(os.environ.get("CONVEXLIN_DATA", Path(__file__).parents[2] / "shared" / "data"))
