"""Keep BLAS on one thread: waking its pool costs more than small products do, and starves our own threads."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """The setting belongs to the process, so of fits in several threads only the last one out restores it."""
    global _users
    with _lock:
        if _users == 0:
            for library in _libraries().lib_controllers:
                _limit.callback(library.set_num_threads, library.num_threads)
                library.set_num_threads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.close()
