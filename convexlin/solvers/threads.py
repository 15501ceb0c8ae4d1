"""Run compiled, GIL-free kernels over ranges of rows on all cores.

Plain threads and not numba's `parallel=True`: they survive a fork, may be entered from several threads at
once, and cost nothing to compile.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numba

T = TypeVar("T")

# Multiply-adds of a memory-bound loop that take about as long as waking a thread several times over.
WORK_PER_RANGE = 1_000_000
MAX_RANGES = 8


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the parent's pool but not its threads."""
    return ThreadPoolExecutor(min(MAX_RANGES, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]


def over_rows(task: Callable[[int, int], T], n_rows: int, work: float) -> list[T]:
    """`task(start, stop)` for consecutive ranges that cover the rows, in order.

    The ranges depend on the work alone, so sums over them are the same on any number of cores.
    """
    count = min(int(work // WORK_PER_RANGE), MAX_RANGES, n_rows) // 2 * 2
    if count < 2:
        return [task(0, n_rows)]
    edges = [n_rows * k // count for k in range(count + 1)]
    return list(_pool(os.getpid()).map(task, edges[:-1], edges[1:]))
