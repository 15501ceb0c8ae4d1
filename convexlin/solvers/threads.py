"""Run compiled, GIL-free kernels over ranges of rows on all cores.

Plain threads and not numba's `parallel=True`: they survive a fork, may be entered from several threads at
once, and cost nothing to compile.
"""

import operator
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache, reduce
from typing import TypeVar

import numba
import numpy as np

from convexlin.blas import serial_blas

T = TypeVar("T")

# Multiply-adds of a memory-bound loop that take about as long as waking a thread several times over.
WORK_PER_RANGE = 1_000_000
MAX_RANGES = 8
CORES: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the parent's pool but not its threads."""
    return ThreadPoolExecutor(min(MAX_RANGES, CORES))


def blas_for(order: int) -> AbstractContextManager[None]:
    """One BLAS thread for matrices large enough to wake the others, but too small to gain from them."""
    return serial_blas() if 40 < order < 700 else nullcontext()


def over_rows(task: Callable[[int, int], T], n_rows: int, work: float) -> list[T]:
    """`task(start, stop)` for consecutive ranges that cover the rows, in order.

    The ranges depend on the work alone, so sums over them are the same on any number of cores.
    """
    count = min(int(work // WORK_PER_RANGE), MAX_RANGES, n_rows) // 2 * 2
    if count < 2:
        return [task(0, n_rows)]
    edges = [n_rows * k // count for k in range(count + 1)]
    waiting, results = iter(range(count)), {}

    def take_ranges() -> None:
        for k in waiting:
            results[k] = task(edges[k], edges[k + 1])

    # The caller works too, so on a busy machine a helper that never wakes costs nothing.
    helpers = [_pool(os.getpid()).submit(take_ranges) for _ in range(min(count, CORES) - 1)]
    take_ranges()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[k] for k in range(count)]


def total(parts: Iterable[np.ndarray]) -> np.ndarray:
    """The sum of arrays, made in the first of them."""
    return reduce(operator.iadd, parts)
