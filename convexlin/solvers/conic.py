"""The conic form that every general solver takes, and the answer that it gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

Array = np.ndarray
Compressed = TypeVar("Compressed", sparse.csr_array, sparse.csc_array, sparse.csc_matrix)

FEW_ENTRIES = 4000  # up to which SciPy's checks on coordinates cost more than sorting them


def compressed(
    kind: type[Compressed], rows: Array, columns: Array, values: Array, shape: tuple[int, int]
) -> Compressed:
    """The matrix with these entries, where repeated ones add."""
    if len(values) > FEW_ENTRIES or max(shape) >= 2**16:
        return kind((values, (rows, columns)), shape=shape)
    major, minor, count = (rows, columns, shape[0]) if kind is sparse.csr_array else (columns, rows, shape[1])
    order, ends = major.astype(np.uint16).argsort(kind="stable"), np.zeros(count + 1, np.int32)
    np.bincount(major, minlength=count).cumsum(out=ends[1:])
    matrix = kind((values[order], minor[order].astype(np.int32), ends), shape=shape)
    matrix.sum_duplicates()
    return matrix


@dataclass(frozen=True, eq=False)
class ConicProblem:
    """min ½xᵀPx + qᵀx with b − Ax in a product of cones, whose rows come in the order of the fields.

    The multipliers y lie in the dual cones, with Px + q + Aᵀy = 0.
    """

    P: sparse.csc_array  # symmetric, with both triangles
    q: Array
    A: sparse.csr_array
    b: Array
    zero: int = 0
    nonnegative: int = 0
    second_order: tuple[int, ...] = ()  # the length of each (t, u) with ‖u‖ ≤ t
    exponential: int = 0  # triples (u, v, w) with v·exp(u/v) ≤ w
    power: tuple[float, ...] = ()  # the α of each triple (u, v, w) with |w| ≤ u^α · v^(1 − α)
    semidefinite: tuple[int, ...] = ()  # the side of each symmetric matrix, which has side² rows

    @property
    def is_polyhedral(self) -> bool:
        return self.zero + self.nonnegative == len(self.b)


class ConicAnswer(NamedTuple):
    """A solver's word. For "infeasible" y is a Farkas ray, and for "unbounded" x is an improving ray."""

    claim: Literal["solved", "infeasible", "unbounded"]
    x: Array
    y: Array
    iterations: int = 0
    s: Array | None = None  # from an interior-point method: nearly b − Ax, and inside the cones
    base: Array | None = None  # beside a Farkas ray: a dual feasible y, from which it leads without limit
