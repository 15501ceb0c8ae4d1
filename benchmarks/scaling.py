"""Time and peak memory at the usual size and at ten times that, each in a process of its own.

python -m benchmarks.scaling
"""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import cvxpy as cp
import numpy as np

import convexlin as cl
from benchmarks.solve import classes, linear_programme

Job = Callable[[], object]


def verify_svm(n: int) -> Job:
    X, y = classes(n, 50)
    model = cl.SVM().fit(X, y)
    return lambda: model.verify(X, y)


def verify_lp(n: int) -> Job:
    problem = linear_programme(n, 50)
    problem.solve(solver="CLARABEL")
    return lambda: cl.verify(problem)


def solve_loop(n: int) -> Job:
    x, targets = cp.Variable(50), np.random.default_rng(0).normal(size=n)
    problem = cp.Problem(cp.Minimize(sum(cp.abs(x[i % 50] - target) for i, target in enumerate(targets))))
    return lambda: cl.solve(problem)


def dualize(n: int) -> Job:
    problem = cl.svm_primal(*classes(n, 50))
    return lambda: str(cl.dualize(problem))


def path(n: int) -> Job:
    X, y = classes(n, 10)
    return lambda: cl.svm_path(X, y)


JOBS = {
    "`verify`, an SVM fit, rows × 50": (verify_svm, 10_000),
    "`verify`, an LP solved by Clarabel, rows × 50": (verify_lp, 10_000),
    "`solve`, terms summed in a loop": (solve_loop, 500),
    "`dualize` and print, an SVM, rows × 50": (dualize, 10_000),
    "`svm_path`, rows × 10": (path, 200),
}


def measure(name: str, size: int) -> tuple[float, float]:
    prepare, usual = JOBS[name]
    prepare(usual // 2)()  # loads the compiled code
    job, start = prepare(size), time.perf_counter()
    job()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    print("| Job | Usual size | Seconds | Peak MB | At ten times: seconds | Peak MB |")
    print("|---|---|---|---|---|---|")
    for name, (_, usual) in JOBS.items():
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            cells = [
                f"{seconds:.3f} | {peak:,.0f}"
                for seconds, peak in pool.map(measure, [name] * 2, (usual, 10 * usual))
            ]
        print(f"| {name} | {usual:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
