"""Time and width of `verify(prove=True)`. Run: python benchmarks/proofs.py [ROWS COLUMNS]"""

import sys
import time

import cvxpy as cp
import numpy as np

import convexlin as cl


def problems(n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) @ rng.normal(size=(d, d)) / np.sqrt(d)
    t = X @ rng.normal(size=d) + 2 * rng.normal(size=n)
    y, x, b = np.sign(t), cp.Variable(d), cp.Variable()
    c, h = rng.normal(size=d), rng.uniform(1, 2, size=n)
    hinge = cp.pos(1 - cp.multiply(y, X @ x + b))
    yield "SVM", cl.svm_primal(X, y)
    yield "SVM with cp.pos", cp.Problem(cp.Minimize(0.1 * cp.sum_squares(x) + cp.mean(hinge)))
    yield "SVM dual", cl.svm_dual(X, y)
    yield "logistic", cl.logistic(X, y)
    yield "L1 logistic", cl.logistic(X, y, l1_ratio=1)
    yield "softmax, 3 classes", cl.logistic(X, np.digitize(t, [-1, 1]))
    yield "least squares", cp.Problem(cp.Minimize(cp.sum_squares(X @ x - t)))
    yield "lasso", cp.Problem(cp.Minimize(cp.sum_squares(X @ x - t) + 50 * cp.norm1(x)))
    yield "LP", cp.Problem(cp.Minimize(c @ x), [X @ x <= h])
    yield (
        "QP",
        cp.Problem(cp.Minimize(cp.quad_form(x, X.T @ X / n) + 9 * c @ x), [X @ x <= h, cp.sum(x) == 0.1]),
    )


def main(n=500, d=30):
    print(f"{n} × {d}\n{'problem':20} {'seconds':>8} {'relative width':>15}")
    for name, problem in problems(n, d):
        cl.solve(problem)
        start = time.perf_counter()
        report = cl.verify(problem, prove=True)
        seconds = time.perf_counter() - start
        width = f"{report.gap / abs(report.value):15.0e}" if report.proved else f"  {report.proof_note}"
        print(f"{name:20} {seconds:8.2f} {width}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
