"""Time contenders, each library in its own process: no thread pool slows another, and any can be cut off."""

import importlib
import math
import multiprocessing
import pkgutil
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

CLOSE_ENOUGH = 1e-3
REPEAT_SECONDS = 0.25
SETUP_SECONDS = 90
OURS = "convexlin"


@dataclass(frozen=True)
class Contender:
    """`prepare(X, y)` does what is not timed, and returns the call that is. Its result goes to the score."""

    name: str
    library: str
    prepare: Callable[[Any, Any], Callable[[], Any]]


@dataclass(frozen=True)
class Row:
    """`score(result, X, y)` is our objective at a result. Without one, all compute the same closed form."""

    name: str
    data: Callable[[], tuple[Any, Any]]
    ours: Contender
    peers: Sequence[Contender]
    score: Callable[[Any, Any, Any], float] | None = None
    target: float | None = None


class Timing(NamedTuple):
    seconds: float
    score: float = math.nan
    failure: str | None = None


def fitting(name: str, path: str, **options: Any) -> Contender:
    """The contender that fits the estimator at a dotted path, such as "sklearn.svm.SVC"."""
    module, _, attribute = path.rpartition(".")

    def prepare(X: Any, y: Any) -> Callable[[], Any]:
        estimator = getattr(importlib.import_module(module), attribute)
        return lambda: estimator(**options).fit(X, y)

    return Contender(name, module.partition(".")[0], prepare)


@cache
def all_rows() -> dict[str, Row]:
    names = [m.name for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if m.name.endswith("_rows")]
    return {row.name: row for name in names for row in importlib.import_module(f"fitting.{name}").rows()}


def _serve(pipe: Connection) -> None:
    """In the worker: answer each request with None before and after the first call, then with the timing."""
    warnings.simplefilter("ignore")
    load = lru_cache(maxsize=1)(lambda name: all_rows()[name].data())
    while True:
        name, index, patience = pipe.recv()
        row = all_rows()[name]
        try:
            X, y = load(name)
            contender = [row.ours, *row.peers][index]
            if contender.library in (OURS, "skglm"):  # these compile on first use
                few = slice(None, None, max(len(y) // 400, 1))
                contender.prepare(X[few].copy(), y[few])()
            call = contender.prepare(X, y)
            pipe.send(None)
            times: list[float] = []
            while sum(times) < REPEAT_SECONDS or (len(times) < 3 and sum(times) + min(times) < patience / 2):
                start = time.perf_counter()
                result = call()
                times.append(time.perf_counter() - start)
                if len(times) == 1:
                    pipe.send(None)
            pipe.send(Timing(min(times), row.score(result, getattr(X, "values", X), y) if row.score else 1.0))
        except Exception as error:
            pipe.send(Timing(math.inf, failure=type(error).__name__))


class Workers:
    def __init__(self) -> None:
        self._running: dict[str, tuple[Any, Connection]] = {}

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *exception: object) -> None:
        for library in list(self._running):
            self._stop(library)

    def _stop(self, library: str) -> None:
        process, _ = self._running.pop(library)
        process.kill()
        process.join()

    def time(self, row: Row, index: int, patience: float) -> Timing:
        library = [row.ours, *row.peers][index].library
        if library not in self._running:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            self._running[library] = context.Process(target=_serve, args=(theirs,)), ours
            self._running[library][0].start()
        pipe = self._running[library][1]
        pipe.send((row.name, index, patience))
        for limit in (SETUP_SECONDS, patience, SETUP_SECONDS):
            if not pipe.poll(limit):
                break
            if (timing := pipe.recv()) is not None:
                time.sleep(0.1)  # its threads spin for a while before they sleep
                return timing
        self._stop(library)
        return Timing(math.inf, failure=f"over {limit:.0f} s")


def compare(row: Row, workers: Workers, cutoff: float, skipped: Sequence[str]) -> str:
    """The row's line of the table. A peer is cut off only where it could not have met the target."""
    ours = workers.time(row, 0, SETUP_SECONDS)
    if ours.failure:
        return f"| {row.name} | {ours.failure} | | | |"
    patience = max(cutoff, 1.5 * (row.target or 2) * ours.seconds)
    peers = {
        peer.name: workers.time(row, index, patience)
        for index, peer in enumerate(row.peers, start=1)
        if peer.library not in skipped
    }
    best = min(timing.score for timing in [ours, *peers.values()] if math.isfinite(timing.score))

    def excess(timing: Timing) -> float:
        return (timing.score - best) / abs(best)

    def cell(timing: Timing) -> str:
        accuracy = f" ({excess(timing):.0e})".replace("0e+00", "0") if row.score else ""
        return timing.failure or f"{float(f'{1e3 * timing.seconds:.3g}'):,g}{accuracy}"

    close = {name: timing.seconds for name, timing in peers.items() if excess(timing) <= CLOSE_ENOUGH}
    fastest = min(close, key=close.__getitem__, default=None)
    ratio = "no peer close" if fastest is None else f"{close[fastest] / ours.seconds:.1f}x"
    cells = [f"**{name} {cell(t)}**" if name == fastest else f"{name} {cell(t)}" for name, t in peers.items()]
    target = f"{row.target:g}x" if row.target else ""
    return f"| {row.name} | {cell(ours)} | {ratio} | {target} | {', '.join(cells)} |"
