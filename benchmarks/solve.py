"""`solve` and `verify` against cvxpy with Clarabel, on the same problem in the same run.

python -m benchmarks.solve [FILTER]
"""

import sys
import time
import warnings
from collections.abc import Callable

import cvxpy as cp
import numpy as np

import convexlin as cl


def classes(n: int, d: int, count: int = 2) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(n + d)
    X = rng.standard_t(5, (n, d)) @ (np.eye(d) + rng.normal(size=(d, d)) / d**0.5)
    return X, (X @ rng.normal(size=(d, count)) / d**0.5 + 0.4 * rng.gumbel(size=(n, count))).argmax(axis=1)


def hinge_by_hand(n: int, d: int) -> cp.Problem:
    (X, y), w, b = classes(n, d), cp.Variable(d), cp.Variable()
    return cp.Problem(
        cp.Minimize(cp.mean(cp.pos(1 - cp.multiply(2 * y - 1, X @ w - b))) + cp.sum_squares(w) / n)
    )


def lasso(n: int, d: int) -> cp.Problem:
    (X, y), w = classes(n, d), cp.Variable(d)
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y) + n / 20 * cp.norm1(w)))


def linear_programme(n: int, d: int) -> cp.Problem:
    A, x = classes(n, d)[0], cp.Variable(d)
    return cp.Problem(cp.Maximize(A[:d].sum(axis=0) @ x), [A @ x <= 1 + np.abs(A[:, 0])])


def cone_programme(n: int, d: int) -> cp.Problem:
    (X, y), x = classes(n, d), cp.Variable(d, nonneg=True)
    return cp.Problem(cp.Maximize(y @ X @ x / n), [cp.norm(X @ x) <= n**0.5 / 2, cp.sum(x) <= 1])


def semidefinite_programme(n: int, d: int) -> cp.Problem:
    W = cp.Variable((d, d), PSD=True)
    return cp.Problem(cp.Maximize(cp.trace(np.cov(classes(n, d)[0].T) @ W)), [cp.diag(W) == 1])


PROBLEMS: dict[str, Callable[[int, int], cp.Problem]] = {
    "svm_primal": lambda n, d: cl.svm_primal(*classes(n, d)),
    "SVM by hand, with `cp.pos`": hinge_by_hand,
    "svm_dual": lambda n, d: cl.svm_dual(*classes(n, d)),
    "logistic": lambda n, d: cl.logistic(*classes(n, d)),
    "logistic, L1": lambda n, d: cl.logistic(*classes(n, d), l1_ratio=1),
    "logistic, no penalty": lambda n, d: cl.logistic(*classes(n, d), C=np.inf),
    "logistic, 3 classes": lambda n, d: cl.logistic(*classes(n, d, 3)),
    "indicator_regression": lambda n, d: cl.indicator_regression(*classes(n, d, 3)),
    "fisher_lda": lambda n, d: cl.fisher_lda(*classes(n, d)),
    "conditional_max_entropy": lambda n, d: cl.conditional_max_entropy(*classes(n, d)),
    "perceptron": lambda n, d: cl.perceptron(*classes(n, d)),
    "lasso": lasso,
    "LP": linear_programme,
    "SOCP": cone_programme,
    "SDP": semidefinite_programme,
}


def best_time(
    build: Callable[[], cp.Problem], run: Callable[[cp.Problem], object]
) -> tuple[float, cp.Problem, object]:
    """The best of up to five runs, each on a problem that has not been compiled."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        problem, start = build(), time.perf_counter()
        result = run(problem)
        times.append(time.perf_counter() - start)
    return min(times), problem, result


def with_clarabel(problem: cp.Problem) -> bool:
    try:
        problem.solve(solver="CLARABEL")
    except cp.SolverError:
        return False
    return True


def row(name: str, n: int, d: int) -> str:
    def build() -> cp.Problem:
        return PROBLEMS[name](n, d)

    cl.solve(build())
    ours, _, report = best_time(build, cl.solve)
    theirs, solved, succeeded = best_time(build, with_clarabel)
    checking = f"{best_time(lambda: solved, cl.verify)[0] / theirs:.2f}" if succeeded else "Clarabel fails"
    cells = [name, f"{n:,} × {d}", f"{theirs * 1e3:,.1f}", f"{ours * 1e3:,.1f}", f"{theirs / ours:.1f}x"]
    return "| " + " | ".join([*cells, f"{report.status}, {report.relative_gap:.0e}", checking]) + " |"


def main() -> None:
    warnings.simplefilter("ignore")
    print("| Problem | Size | Clarabel, ms | `solve`, ms | Ratio | Verdict, gap | `verify` / Clarabel |")
    print("|---|---|---|---|---|---|---|")
    for n, d in ((300, 10), (10_000, 50)):
        for name in PROBLEMS:
            if all(word in f"{name} {n}x{d}" for word in sys.argv[1:]):
                print(row(name, n, d), flush=True)


if __name__ == "__main__":
    main()
