"""The entries of variables and of constants."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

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


class Additions(NamedTuple):
    """The repeated entries that scipy has already added in floating point, as it does in a cvxpy Constant."""

    number: int = 0
    largest: float = 0.0
    are_short: bool = True


def additions(leaf: cp.Expression) -> Additions:
    """All that shows of them is what is left in the buffer under the data."""
    if not (isinstance(leaf, cp.Constant) and sparse.issparse(leaf.value)):
        return Additions()
    data = leaf.value.data
    left = data.base.ravel()[data.size :] if isinstance(data.base, np.ndarray) else data[:0]
    return Additions(len(left), float(np.abs(left).max(initial=0.0)), all(map(_is_short, left.tolist())))


def _is_short(number: float) -> bool:
    return (math.frexp(number)[0] * 2**40).is_integer()


def before_rounding(entry: fmpq, left: Additions) -> Interval:
    """Bounds on a sum, from its value after those additions. Those of under 40 bits, as counts, are exact."""
    partial = abs(float(entry)) + (left.number - 1) * left.largest
    error = 0 if left.are_short and _is_short(float(entry)) else left.number * rational(math.ulp(partial)) / 2
    return entry - error, entry + error
