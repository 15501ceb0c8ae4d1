"""`solve`, with its verification, on builders' problems with another loss or an addition.

python -m benchmarks.extensions [--against clarabel peers] [--sizes 300x10 10000x50] [FILTER ...]
python -m benchmarks.extensions --combinations --against ours --sizes 10000x50
python -m benchmarks.extensions --against kernels memory plain
"""

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cvxpy as cp
import numpy as np

import convexlin as cl
from benchmarks import dedicated
from convexlin.dispatch.structure import recognise
from tests.combinations import COMBINATIONS, combination
from tests.extensions import ADDITIONS, KERNEL_PROBLEMS, LOSSES, data, extension, gram, kernel_problem

PROBLEMS = [
    ("hinge", "ridge, w ≥ 0"),
    ("hinge by slacks", "fair"),
    ("hinge by slacks", "monotone"),
    ("weighted hinge", "lasso"),
    ("robust hinge", "ridge"),
    ("squared hinge", "ridge"),
    ("squared hinge by slacks", "box"),
    ("absolute", "nothing"),
    ("absolute by slacks", "simplex"),
    ("quantile", "ridge"),
    ("quantile by maximum", "fused"),
    ("ε-insensitive", "ridge"),
    ("ε-insensitive by two slacks", "ℓ₁ ball"),
    ("Huber", "ridge, w ≥ 0"),
    ("square", "w ≥ 0"),
    ("square", "groups"),
    ("logistic", "ridge, w ≥ 0"),
    ("logistic", "groups"),
    ("logistic likelihood", "ℓ₂ ball"),
    ("softmax", "monotone"),
    ("exponential", "simplex"),
    ("Poisson", "ridge"),
    ("Poisson with offsets", "elastic net, w ≥ 0"),
    ("two blocks", "ridge"),
    ("Chebyshev by rows", "nothing"),
]
PLAIN = [
    ("hinge by slacks", "ridge"),
    ("logistic", "ridge"),
    ("square", "ridge"),
    ("square", "lasso"),
]
DATA, DRAWS = ["plain", "heavy tails", "sparse", "integers", "collinear", "raw units"], 100
CLOCK = time.perf_counter


def best_time(build: Callable[[], Any], run: Callable[[Any], Any]) -> tuple[float, Any]:
    """The best of up to five runs, each on a new problem."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.4:
        problem, start = build(), CLOCK()
        result = run(problem)
        times.append(CLOCK() - start)
    return min(times), result


def ours(build: Callable[[], cp.Problem]) -> tuple[float, cl.Report]:
    cl.solve(build())
    return best_time(build, cl.solve)


def clarabel(build: Callable[[], cp.Problem]) -> float:
    def run(problem: cp.Problem) -> None:
        try:
            problem.solve(solver="CLARABEL")
        except cp.SolverError:
            return

    return best_time(build, run)[0]


def fastest_peer(t: Any, loss: str, addition: str, optimum: float) -> tuple[float, str]:
    """Of those whose answer is within 1e-3 of the optimum, and of the constraints."""
    found = [(np.inf, "none within 1e-3")]
    for name, fit in dedicated.peers(t, loss, addition).items():
        if t.n <= 10_000:
            fit()
        seconds, (w, b) = best_time(lambda: None, lambda _, fit=fit: fit())
        if seconds < min(found)[0] and dedicated.is_within(t, loss, addition, w, b, optimum, 1e-3):
            found.append((seconds, name))
    return min(found)


def show(*cells: Any) -> None:
    print(
        "| " + " | ".join(f"{1e3 * c:,.1f}" if isinstance(c, float) else c for c in cells) + " |", flush=True
    )


def compare(against: list[str], sizes: list[str], chosen: Callable[[str], bool]) -> None:
    show(
        "Loss",
        "Addition",
        "Size",
        "`solve`, ms",
        "Verdict",
        "Clarabel, ms",
        "Ratio",
        "Fastest peer",
        "Its ms",
        "Ratio",
    )
    for size in sizes:
        t, ratios = data(*map(int, size.split("x"))), []
        for loss, addition in (pair for pair in PROBLEMS if chosen(" ".join(pair))):
            with_clarabel = "clarabel" in against and t.n <= 10_000
            with_peers = "peers" in against and t.n >= 10_000 and (loss, addition) in dedicated.PEERS
            if "ours" in against or with_clarabel or with_peers:
                seconds, report = ours(build := partial(extension, t, loss, addition))
                theirs = clarabel(build) if with_clarabel else np.inf
                peer, name = fastest_peer(t, loss, addition, report.value) if with_peers else (np.inf, "")
                ratios += [peer / seconds] * (peer < np.inf)
                cells = [
                    (other, f"{other / seconds:.1f}x") if other < np.inf else ("", "")
                    for other in (theirs, peer)
                ]
                show(
                    loss,
                    addition,
                    f"{t.n:,} × {t.d}",
                    seconds,
                    str(report.status),
                    *cells[0],
                    name,
                    *cells[1],
                )
        if ratios:
            print(f"{size}: {np.exp(np.log(ratios).mean()):.1f}x the fastest peer, in the geometric mean")


def combinations(chosen: Callable[[str], bool], sizes: list[str], with_clarabel: bool) -> None:
    """The problems of `tests/combinations.py`, and random ones of a loss, an addition and a kind of data."""
    show("Problem", "Size", "`solve`, ms", "Verdict", "Clarabel, ms", "Ratio")
    rng = np.random.default_rng(0)
    drawn = [[str(rng.choice(list(own))) for own in (LOSSES, ADDITIONS, DATA)] for _ in range(DRAWS)]
    for n, d in (map(int, size.split("x")) for size in sizes):
        made, times, ratios = cache(partial(data, n, d)), [], []
        builds = {name: partial(combination, made(), name) for name in COMBINATIONS}
        builds |= {f"random: {', '.join(own)}": partial(extension, made(own[2]), *own[:2]) for own in drawn}
        for name in filter(chosen, builds):
            seconds, report = ours(builds[name])
            theirs = clarabel(builds[name]) if with_clarabel else np.nan
            times, ratios = [*times, seconds], [*ratios, theirs / seconds]
            cells = (theirs, f"{ratios[-1]:.1f}x") if with_clarabel else ("", "")
            show(name, f"{n:,} × {d}", seconds, f"{report.status}, {report.solver}", *cells)
        quick = np.sum(np.less(times, 0.04))
        print(f"{n} x {d}: median {1e3 * np.median(times):.1f} ms; {quick} of {len(times)} within 40 ms")
        if with_clarabel:
            print(f"median {np.median(ratios):.1f}x Clarabel; {np.sum(np.less(ratios, 1))} are slower")


def kernels(chosen: Callable[[str], bool]) -> None:
    show("Problem, 1,000 rows", "`solve`, ms", "Verdict", "Clarabel, ms", "Ratio")
    K = gram(t := data(1000, 10))
    for name in filter(chosen, KERNEL_PROBLEMS):
        seconds, report = ours(build := partial(kernel_problem, t, name, K))
        show(name, seconds, str(report.status), theirs := clarabel(build), f"{theirs / seconds:.1f}x")


def memory(chosen: Callable[[str], bool]) -> None:
    show("Loss", "Addition", "1,000,000 × 50, s", "Verdict", "Peak of `solve`, over X's size")
    t = data(1_000_000, 50)
    for loss, addition in (
        ("hinge by slacks", "fair"),
        ("logistic", "ridge, w ≥ 0"),
        ("ε-insensitive", "ℓ₂ ball"),
    ):
        if chosen(f"{loss} {addition}"):
            problem = extension(t, loss, addition)
            tracemalloc.start()
            start, report = CLOCK(), cl.solve(problem)
            seconds, peak = CLOCK() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            show(loss, addition, f"{seconds:.1f}", str(report.status), f"{peak / t.X.nbytes:.1f}")


def plain(chosen: Callable[[str], bool]) -> None:
    """What the plain methods' own matchers gain over the general one."""
    show("Problem", "Size", "Own, ms", "General, ms", "Gain")
    every = recognise.MATCHERS
    for t in (data(300, 10), data(10_000, 50), data(100_000, 100), data(300, 1000)):
        builds = {", ".join(pair): partial(extension, t, *pair) for pair in PLAIN}
        builds["SVM dual"] = partial(cl.svm_dual, t.X, t.s)
        if t.n == 10_000:
            builds["SVM dual, RBF, C = 100, on 2,000 rows"] = partial(
                cl.svm_dual, t.X[:2000, :5], t.s[:2000], C=100, kernel="rbf"
            )
        for name in filter(chosen, builds):
            own = ours(builds[name])[0]
            recognise.MATCHERS = (recognise.row_losses,)
            general, recognise.MATCHERS = ours(builds[name])[0], every
            show(name, f"{t.n:,} × {t.d:,}", own, general, f"{general / own:.1f}x")


def main() -> None:
    global CLOCK
    others = {table.__name__: table for table in (kernels, memory, plain)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--against", nargs="+", default=["clarabel", "peers"], choices=["ours", "clarabel", "peers", *others]
    )
    parser.add_argument("--sizes", nargs="+", default=["300x10", "10000x50", "100000x100"])
    parser.add_argument("--combinations", action="store_true", help="further problems, in place of the 25")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    parser.add_argument("words", nargs="*", help="rows that have any of these in their names")
    options = parser.parse_args()
    CLOCK = time.process_time if options.cpu else CLOCK
    warnings.simplefilter("ignore")

    def chosen(name: str) -> bool:
        return not options.words or any(word in name for word in options.words)

    if options.combinations:
        combinations(chosen, options.sizes, "clarabel" in options.against)
    elif set(options.against) - set(others):
        compare(options.against, options.sizes, chosen)
    for name in options.against:
        others.get(name, bool)(chosen)


if __name__ == "__main__":
    main()
