"""The entries of variables and of constants."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from flint import fmpq
from scipy import sparse

from convexlin.duality.proof.checker.exact import Interval, rational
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
    entries: dict[Index, fmpq] = defaultdict(fmpq)
    for at, entry in zip(places, stored.data.astype(float).tolist(), strict=True):
        entries[at] += rational(entry)
    return {at: entry for at, entry in entries.items() if entry}


def additions(value: Any) -> int:
    """How many repeated entries scipy has already added in floating point, as it does in a cvxpy Constant.

    The terms are lost. All that shows is the room for them, left in the buffer under the data.
    """
    if not sparse.issparse(value) or not isinstance(buffer := value.data.base, np.ndarray):
        return 0
    return max(buffer.size - value.data.size, 0)


def before_rounding(entry: fmpq, count: int) -> Interval:
    """Bounds on a sum of terms of one sign, from its value after `count` rounded additions.

    A value of under 40 bits, such as a count, is taken to be the sum itself.
    """
    is_short = (math.frexp(float(entry))[0] * 2**40).is_integer()
    error = 0 if is_short else count * rational(math.ulp(float(entry))) / 2
    return entry - error, entry + error
