"""How long the explorer takes to follow a moved point: refit, verify, draw, and format the report.

Run `python benchmarks/explorer.py [POINTS]`. The target is 100 ms at 200 points.
"""

import sys
import time

import numpy as np
from sklearn.datasets import make_moons

import convexlin as cl

MOVES = 15
SETTINGS = [
    *(("svm", kernel, C) for kernel in ("linear", "poly", "rbf") for C in (1.0, 1000.0)),
    *((method, "linear", 1.0) for method in ("logistic", "lda", "qda", "indicator", "perceptron")),
]


def main(points):
    X, y = make_moons(points, noise=0.3, random_state=0)
    rng = np.random.default_rng(0)
    print(f"{'method':<12}{'kernel':<8}{'C':>6}{'median ms':>11}{'worst ms':>10}  verdicts")
    for method, kernel, C in SETTINGS:
        explorer = cl.explore(X, y, method=method, kernel=kernel, C=C)
        times, verdicts = [], set()
        for row in rng.integers(points, size=MOVES):
            point, start = rng.uniform(X.min(axis=0), X.max(axis=0)), time.perf_counter()
            explorer.move(row, point)
            times.append(1000 * (time.perf_counter() - start))
            verdicts.add(explorer.report.status if explorer.report else "none")
        figures = f"{np.median(times):>11.0f}{max(times):>10.0f}"
        print(f"{method:<12}{kernel:<8}{C:>6g}{figures}  {', '.join(sorted(verdicts))}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
