"""CPU time and width of `verify(prove=True)`.

Run: python benchmarks/proofs.py [ROWS COLUMNS], or python benchmarks/proofs.py GALLERY.py
"""

import runpy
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
    yield "Fisher", cl.fisher_lda(X, y)
    yield "maximum entropy", cl.max_entropy(X, np.average(X, axis=0, weights=h))
    yield "conditional entropy", cl.conditional_max_entropy(X, y)


def gallery(path):
    """The DCP problems of a file whose GALLERY maps names to functions that make them."""
    made = ((name, make()) for name, make in runpy.run_path(path)["GALLERY"].items())
    return ((name, problem) for name, problem in made if problem.is_dcp())


def main(named):
    cl.verify(cp.Problem(cp.Minimize(cp.abs(cp.Variable(value=0.0)))), prove=True)  # pays for the imports
    print(f"{'problem':22} {'seconds':>8} {'relative width':>15}")
    rows = []
    for name, problem in named:
        cl.solve(problem)
        start = time.process_time()
        report = cl.verify(problem, prove=True)
        seconds = time.process_time() - start
        width = report.gap and report.gap / max(abs(report.lower), abs(report.upper))
        print(
            f"{name:22} {seconds:8.2f} " + (f"{width:15.0e}" if report.proved else f"  {report.proof_note}")
        )
        rows.append((seconds, width if report.proved else np.nan))
    times, widths = np.transpose(rows)
    print(f"{'median':22} {np.median(times):8.2f} {np.nanmedian(widths):15.0e}")
    print(f"{'worst':22} {times.max():8.2f} {np.nanmax(widths):15.0e}")
    print(f"proved {np.isfinite(widths).sum()} of {len(rows)}")


if __name__ == "__main__":
    arguments = sys.argv[1:] or [500, 30]
    main(gallery(*arguments) if len(arguments) == 1 else problems(*map(int, arguments)))
