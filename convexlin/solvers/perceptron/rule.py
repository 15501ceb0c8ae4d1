"""Rosenblatt's rule: on a mistake, add the row to its class and take it from the classes that beat it."""

import numpy as np

from convexlin.solvers.compiling import kernel
from convexlin.solvers.perceptron.rows import Rows

# A margin this small is a tie, which round-off must not decide.
TIE = 1e-9
MAX_TRACE_ENTRIES = 2_000_000
MAX_TRACE_STEPS = 10_000


@kernel
def _epoch(
    data: np.ndarray,
    indices: np.ndarray | None,
    starts: np.ndarray,
    center: np.ndarray,
    factor: np.ndarray,
    codes: np.ndarray,
    order: np.ndarray,
    theta: np.ndarray,
    trace_rows: np.ndarray,
    trace: np.ndarray,
) -> int:
    """One pass over CSR rows, or over dense ones if there are no indices; returns the number of updates."""
    K, d, updates = len(theta), len(factor), 0
    scores, changes, z = np.empty(K), np.empty(K), np.empty(d)
    for i in order:
        length = d if indices is None else starts[i + 1] - starts[i]
        for t in range(length):
            if indices is None:
                z[t] = (data[i, t] - center[t]) * factor[t]
            else:
                z[t] = data[0, starts[i] + t] * factor[indices[starts[i] + t]]
        for k in range(K):
            total = theta[k, d]
            for t in range(length):
                total += z[t] * theta[k, t if indices is None else indices[starts[i] + t]]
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
            theta[k, d] += changes[k] / rivals
            for t in range(length if changes[k] else 0):
                theta[k, t if indices is None else indices[starts[i] + t]] += changes[k] / rivals * z[t]
        if updates < len(trace_rows):
            trace_rows[updates] = i
            for k in range(K):
                for j in range(theta.shape[1]):
                    trace[updates, k, j] = theta[k, j]
        updates += 1
    return updates


class RosenblattRun:
    """The state of a run from θ = 0, which can be continued."""

    def __init__(self, rows: Rows, outputs: int, rng: np.random.Generator) -> None:
        X = rows.X
        layout = (X, None, np.zeros(0, dtype=np.intp)) if rows.dense else (X.data[None], X.indices, X.indptr)
        self._rows = (*layout, rows.center, rows.factor, rows.codes)
        self._rng, self._distinct = rng, rows.distinct(rng)
        self.theta = np.zeros((outputs, X.shape[1] + 1))
        self.epochs = self.updates = 0
        self.finished = False
        length = min(MAX_TRACE_STEPS, MAX_TRACE_ENTRIES // self.theta.size)
        self._trace_rows, self._trace = np.empty(length, np.intp), np.empty((length, *self.theta.shape))

    def run(self, epochs: int) -> None:
        """Until an epoch makes no mistake, or this many have passed in all."""
        while self.epochs < epochs and not self.finished:
            order, done = self._rng.permutation(self._distinct), self.updates
            updates = _epoch(*self._rows, order, self.theta, self._trace_rows[done:], self._trace[done:])
            self.epochs, self.updates, self.finished = self.epochs + 1, done + updates, updates == 0

    @property
    def trace(self) -> tuple[np.ndarray, np.ndarray]:
        """The row of each recorded update, and θ after it."""
        return self._trace_rows[: self.updates], self._trace[: self.updates]
