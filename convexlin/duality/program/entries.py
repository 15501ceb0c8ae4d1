"""A sparse matrix as three arrays, which cost far less to make than one of SciPy's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

Array = np.ndarray

LONG_RUN = 1000  # entries, from which a slice repays the search for it


class Entries(NamedTuple):
    """Coordinates and values of a sparse matrix. Repeated coordinates add."""

    rows: Array
    columns: Array
    values: Array


class Run(NamedTuple):
    """Entries whose rows, and whose columns, are consecutive or all the same. They need no index arrays."""

    rows: slice | int
    columns: slice | int
    values: Array


def as_slice(index: Array) -> slice | Array:
    is_run = len(index) >= LONG_RUN and (index[1:] - index[:-1] == 1).all()
    return slice(index[0], index[-1] + 1) if is_run else index


def split_runs(entries: Entries) -> tuple[list[Run], Entries]:
    """The long runs, such as an intercept's column or a diagonal of slacks, and the other entries."""
    rows, columns, values = entries
    if len(rows) < LONG_RUN:
        return [], entries
    steps = (rows[1:] - rows[:-1]) | (columns[1:] - columns[:-1])
    edges = np.concatenate([[0], np.flatnonzero((steps >> 1) != 0) + 1, [len(rows)]])
    runs, others, done = [], [], 0
    for k in np.flatnonzero(edges[1:] - edges[:-1] >= LONG_RUN):
        start, stop = edges[k : k + 2]
        ends = [(int(index[start]), int(index[stop - 1])) for index in (rows, columns)]
        if all(last - first in (0, stop - start - 1) for first, last in ends):
            down, across = (first if first == last else slice(first, last + 1) for first, last in ends)
            runs.append(Run(down, across, values[start:stop]))
            others.append(Entries(*(part[done:start] for part in entries)))
            done = stop
    return runs, join([*others, Entries(*(part[done:] for part in entries))])


def join(parts: Sequence[Entries]) -> Entries:
    if not parts:
        return Entries(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    return parts[0] if len(parts) == 1 else Entries(*map(np.concatenate, zip(*parts, strict=True)))


def entries_of(matrix: Any) -> Entries:
    if sparse.issparse(matrix):
        if matrix.format not in ("csr", "csc"):
            matrix = matrix.tocsr()
        ends = matrix.indptr  # read directly, as a conversion by scipy costs more than a small matrix does
        major, minor = np.arange(len(ends) - 1).repeat(ends[1:] - ends[:-1]), matrix.indices.astype(int)
        return (
            Entries(major, minor, matrix.data)
            if matrix.format == "csr"
            else Entries(minor, major, matrix.data)
        )
    places = np.flatnonzero(matrix != 0)  # several times as quick as `np.nonzero` on a matrix
    rows = places // max(matrix.shape[1], 1)
    return Entries(rows, places - rows * matrix.shape[1], np.ravel(matrix)[places])


def block_diagonal(matrix: Any, weights: Array) -> Entries:
    """diag(weights) ⊗ matrix, for a square matrix."""
    rows, columns, values = entries_of(matrix)
    starts = matrix.shape[0] * np.arange(len(weights))[:, None]
    return Entries((starts + rows).ravel(), (starts + columns).ravel(), np.outer(weights, values).ravel())
