"""What warm timings leave out: the first call, and peak memory. Each figure comes from a fresh process."""

import os
import subprocess
import sys
import tempfile

ESTIMATORS = ["SVM", "LogisticRegression", "LDA", "QDA", "IndicatorRegression", "Perceptron"]

DATA = """
import resource, sys, time, timeit, warnings
import numpy as np
warnings.simplefilter("ignore")
def data(n, d, classes=2):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    scores = X[:, :5].sum(axis=1) + rng.logistic(size=n)
    return X, np.digitize(scores, np.quantile(scores, np.arange(1, classes) / classes))
"""
IMPORT = """
import time, cvxpy
start = time.perf_counter()
import convexlin
print(time.perf_counter() - start)
"""
FIRST_FIT = """
import convexlin
model = getattr(convexlin, sys.argv[1])()
X, y = data(300, 10)
start = time.perf_counter()
model.fit(X, y)
print(time.perf_counter() - start)
"""
LARGE_FIT = """
import convexlin
classes = int(sys.argv[2])
model = getattr(convexlin, sys.argv[1])().fit(*data(20_000, 50, classes))
def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
before = peak()
X, y = data(1_000_000, 50, classes)
for rows in (100_000, len(y)):
    print(min(timeit.repeat(lambda: model.fit(X[:rows], y[:rows]), number=1, repeat=2)))
print((peak() - before) / X.nbytes)
"""


def measure(script: str, *arguments: str, **environment: str) -> list[float]:
    command = [sys.executable, "-c", script, *arguments]
    output = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    return [float(line) for line in output.stdout.split()]


def print_start_up() -> None:
    print(f"\n`import convexlin` adds {measure(IMPORT)[0]:.3f} s to importing cvxpy.\n")
    print("| First fit, 300 × 10 | After install (s) | In a later process (s) |\n|---|---|---|")
    for name in ESTIMATORS:
        with tempfile.TemporaryDirectory() as cache:
            first, later = (measure(DATA + FIRST_FIT, name, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
        print(f"| {name} | {first:.1f} | {later:.2f} |", flush=True)


def print_memory() -> None:
    print("\n| 50 features | 100,000 rows (s) | 1,000,000 rows (s) | Peak, X included, over X's size |")
    print("|---|---|---|---|")
    several = [("SVM", 3), ("LogisticRegression", 5), ("LogisticRegression", 10)]
    for name, classes in [(name, 2) for name in ESTIMATORS] + several:
        small, large, peak = measure(DATA + LARGE_FIT, name, str(classes))
        label = name if classes == 2 else f"{name}, {classes} classes"
        print(f"| {label} | {small:.3f} | {large:.3f} | {peak:.2f} |", flush=True)
