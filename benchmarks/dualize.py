"""Time of `dualize`, and of printing its result. Run: python benchmarks/dualize.py [ROWS COLUMNS]"""

import sys
import time
import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse

import convexlin as cl

REPEATS = 3


def builders(n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    y, classes = np.sign(X[:, 0] + rng.normal(size=n)), rng.integers(5, size=n)
    return {
        "svm_primal": lambda: cl.svm_primal(X, y),
        "svm_primal, sparse": lambda: cl.svm_primal(sparse.csr_array(X * (X > 1)), y),
        "svm_dual": lambda: cl.svm_dual(X, y),
        "logistic": lambda: cl.logistic(X, y, l1_ratio=0.5),
        "logistic, 5 classes": lambda: cl.logistic(X, classes),
        "indicator_regression": lambda: cl.indicator_regression(X, classes, ridge=1),
        "fisher_lda": lambda: cl.fisher_lda(X, classes),
        "perceptron": lambda: cl.perceptron(X, y),
        "max_entropy": lambda: cl.max_entropy(X, X.mean(axis=0)),
        "conditional_max_entropy": lambda: cl.conditional_max_entropy(X, classes),
    }


def summed_in_a_loop(terms=5000):
    rng, w = np.random.default_rng(0), cp.Variable(5)
    with warnings.catch_warnings(action="ignore"):  # cvxpy advises to vectorise
        losses = [cp.square(rng.normal(size=5) @ w - rng.normal()) for _ in range(terms)]
        return cp.Problem(cp.Minimize(cp.AddExpression(losses)))


def milliseconds(build):
    """Of `dualize` and of `str`, on a new problem, so that cvxpy has cached nothing."""
    problem, start = build(), time.perf_counter()
    dual, middle = cl.dualize(problem), time.perf_counter()
    str(dual)
    return 1e3 * (middle - start), 1e3 * (time.perf_counter() - middle)


def main(n=10_000, d=50):
    print(f"{n:,} × {d}, best of {REPEATS}\n{'ms':24} {'dualize':>8} {'print':>8}")
    for name, build in {**builders(n, d), "5,000 terms in a loop": summed_in_a_loop}.items():
        deriving, printing = np.min([milliseconds(build) for _ in range(REPEATS)], axis=0)
        print(f"{name:24} {deriving:8.1f} {printing:8.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
