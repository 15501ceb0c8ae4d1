"""What each of the smooth losses' own paths gains over the general one, and wide data through `solve`.

python -m benchmarks.newton
"""

import time
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

import convexlin as cl
from convexlin.solvers.data.design import make_design
from convexlin.solvers.least_squares import solve_least_squares
from convexlin.solvers.logistic.fit import solve_logistic
from convexlin.solvers.losses.piecewise import Piecewise
from convexlin.solvers.losses.smooth import Logistic, Loss
from convexlin.solvers.newton.linear_model import LinearModel
from tests.extensions import data, extension


def least_times(*runs: Callable[[], Any]) -> list[float]:
    """Milliseconds of the processor's time. The runs take turns."""
    best, began = [np.inf] * len(runs), time.process_time()
    for turn in range(200):
        for k, run in enumerate(runs):
            start = time.process_time()
            run()
            best[k] = min(best[k], 1e3 * (time.process_time() - start))
        if turn > 2 and time.process_time() > began + 0.5:
            break
    return best


def general(t: SimpleNamespace, factor: np.ndarray, loss: Loss, offset: np.ndarray) -> None:
    assert LinearModel(make_design(t.X), factor, loss, 0.0, 1.0, {}).fit(offset, None, None, None, 1e-8)


def text(n: int, words: int) -> SimpleNamespace:
    t, rng = data(n, 5), np.random.default_rng(0)
    t.X, t.d = sparse.random_array((n, words), density=60 / words, rng=rng, format="csr"), words
    return t


def main() -> None:
    print("| Own path | Size | Its ms | Any loss, ms | Gain |\n|---|---|---|---|---|")
    for t in (data(300, 10), data(10_000, 50), data(100_000, 100)):
        ones = np.ones(t.n)
        square = Piecewise(-np.inf * ones, np.inf * ones, ones / 2)
        pairs = {
            "Labels": (
                partial(solve_logistic, t.X, t.s > 0, 2),
                partial(general, t, -t.s, Logistic(ones), 0 * ones),
            ),
            "Least squares": (
                partial(solve_least_squares, t.X, t.y, ridge=0.5),
                partial(general, t, ones, square, -t.y),
            ),
        }
        for name, runs in pairs.items():
            own, other = least_times(*runs)
            print(f"| {name} | {t.n:,} × {t.d} | {own:.2f} | {other:.2f} | {other / own:.1f}x |")
    print("\n| Loss | Addition | 20,000 × 50,000 sparse, ms | Verdict |\n|---|---|---|---|")
    t = text(20_000, 50_000)
    for loss, addition in ("Poisson", "ridge"), ("squared hinge", "ridge, w ≥ 0"), ("Huber", "ridge"):
        problem = extension(t, loss, addition)
        (cost,) = least_times(partial(cl.solve, problem))
        print(f"| {loss} | {addition} | {cost:.0f} | {problem.status} |")


if __name__ == "__main__":
    main()
