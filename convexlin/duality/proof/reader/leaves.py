"""The entries of variables and of constants."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from flint import fmpq
from scipy import sparse

from convexlin.duality.proof.checker.exact import ZERO, Interval, rational
from convexlin.duality.proof.reader.builder import require_small

Index = tuple[int, ...]


def free_entries(variable: cp.Variable) -> Iterator[tuple[Index, list[Index]]]:
    """Each entry that gets a column, and the entries that hold it. The rest are zero."""
    attributes = variable.attributes
    is_symmetric = attributes["symmetric"] or attributes["PSD"] or attributes["NSD"]
    pattern = None if variable.sparse_idx is None else set(zip(*map(list, variable.sparse_idx), strict=True))
    for at in np.ndindex(variable.shape):
        if (pattern is not None and at not in pattern) or (attributes["diag"] and at[-1] != at[-2]):
            continue
        if not is_symmetric:
            yield at, [at]
        elif at[-2] <= at[-1]:
            yield at, [at, (*at[:-2], at[-1], at[-2])]


def stored_entries(value: Any) -> dict[Index, fmpq]:
    """The nonzero entries. Those that a sparse matrix holds in one place are added exactly."""
    stored = value.tocoo() if sparse.issparse(value) else sparse.coo_array(np.asarray(value, dtype=float))
    require_small(stored.nnz)
    places = zip(*(axis.tolist() for axis in stored.coords), strict=True)
    pairs = list(zip(places, map(rational, stored.data.astype(float).tolist()), strict=True))
    if len(entries := dict(pairs)) < len(pairs):
        entries = dict.fromkeys(entries, ZERO)
        for at, entry in pairs:
            entries[at] += entry
    return (
        entries
        if stored.data.all() and len(entries) == len(pairs)
        else {at: e for at, e in entries.items() if e}
    )


def additions(leaf: cp.Expression) -> int:
    """How many repeated entries scipy has already added in floating point, as it does in a cvxpy Constant.

    The terms are lost. All that shows is the room for them, left in the buffer under the data.
    """
    if not (isinstance(leaf, cp.Constant) and sparse.issparse(leaf.value)):
        return 0
    data = leaf.value.data
    return max(data.base.size - data.size, 0) if isinstance(data.base, np.ndarray) else 0


def before_rounding(entry: fmpq, count: int) -> Interval:
    """Bounds on a sum of terms of one sign, from its value after `count` rounded additions.

    A value of under 40 bits, such as a count, is taken to be the sum itself.
    """
    is_short = (math.frexp(float(entry))[0] * 2**40).is_integer()
    error = 0 if is_short else count * rational(math.ulp(float(entry))) / 2
    return entry - error, entry + error
