"""Rosenblatt's rule: on a mistake, add the row to its class and take it from the classes that beat it."""

from typing import Any

import numpy as np

from convexlin.solvers.row_kernels import kernel

# A margin this small is a tie, which round-off must not decide.
TIE = 1e-9
MAX_TRACE_ENTRIES = 2_000_000
MAX_TRACE_STEPS = 10_000


@kernel
def _epoch(
    data: np.ndarray,
    indices: np.ndarray | None,
    starts: np.ndarray,
    codes: np.ndarray,
    order: np.ndarray,
    theta: np.ndarray,
    trace_rows: np.ndarray,
    trace: np.ndarray,
) -> int:
    """One pass over CSR rows, or dense ones if there are no indices. Returns the number of updates."""
    K, updates = len(theta), 0
    scores, changes = np.empty(K), np.empty(K)
    for i in order:
        row = data[starts[i] : starts[i + 1]]
        for k in range(K):
            total = 0.0
            for t in range(len(row)):
                total += row[t] * theta[k, t if indices is None else indices[starts[i] + t]]
            scores[k] = total
        rivals = 0
        if K == 1:
            changes[0] = 2.0 * codes[i] - 1.0
            rivals += changes[0] * scores[0] <= TIE
        else:
            for k in range(K):
                beats = k != codes[i] and scores[codes[i]] - scores[k] <= TIE
                changes[k] = -1.0 if beats else 0.0
                rivals += beats
            changes[codes[i]] = rivals
        if not rivals:
            continue
        for k in range(K):
            for t in range(len(row) if changes[k] else 0):
                theta[k, t if indices is None else indices[starts[i] + t]] += changes[k] / rivals * row[t]
        if updates < len(trace_rows):
            trace_rows[updates] = i
            for k in range(K):
                for j in range(theta.shape[1]):
                    trace[updates, k, j] = theta[k, j]
        updates += 1
    return updates


class Rule:
    """The state of a run from θ = 0, which can be continued."""

    def __init__(self, Z: Any, codes: np.ndarray, outputs: int, rng: np.random.Generator) -> None:
        dense = isinstance(Z, np.ndarray)
        starts = np.arange(0, Z.size + 1, Z.shape[1]) if dense else Z.indptr
        self._rows = (Z.ravel(), None, starts, codes) if dense else (Z.data, Z.indices, starts, codes)
        self._rng, self._n_rows = rng, Z.shape[0]
        self.theta = np.zeros((outputs, Z.shape[1]))
        self.epochs = self.updates = 0
        self.finished = False
        length = min(MAX_TRACE_STEPS, MAX_TRACE_ENTRIES // self.theta.size)
        self._trace_rows, self._trace = np.empty(length, np.intp), np.empty((length, *self.theta.shape))

    def run(self, epochs: int) -> None:
        """Until an epoch makes no mistake, or this many have passed in all."""
        while self.epochs < epochs and not self.finished:
            order, done = self._rng.permutation(self._n_rows), self.updates
            updates = _epoch(*self._rows, order, self.theta, self._trace_rows[done:], self._trace[done:])
            self.epochs, self.updates, self.finished = self.epochs + 1, done + updates, updates == 0

    @property
    def trace(self) -> tuple[np.ndarray, np.ndarray]:
        """The row of each recorded update, and θ after it."""
        return self._trace_rows[: self.updates], self._trace[: self.updates]
