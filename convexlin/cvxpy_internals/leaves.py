"""The names and attributes of variables, Parameters and constants."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.expressions.leaf import Leaf


def given_name(leaf: Leaf) -> str | None:
    """The name that the user chose, if any."""
    if leaf.label:
        return str(leaf.label)
    if isinstance(leaf, cp.Constant):
        return leaf._name  # name() would format the whole of an unnamed array
    return None if leaf.name() in (f"var{leaf.id}", f"param{leaf.id}") else leaf.name()


def marked_entries(variable: cp.Variable, attribute: str) -> np.ndarray:
    """Which entries are `boolean`, or `integer`."""
    entries = np.zeros(variable.shape or 1, bool)
    if variable.attributes[attribute]:
        entries[variable._discrete_numpy_index(getattr(variable, f"{attribute}_idx"))] = True
    return entries.reshape(variable.shape)


def leaf_value(leaf: Leaf) -> Any:
    """As it is stored. cvxpy warns if `value` is read where there is a `sparsity`."""
    return leaf.value if leaf.sparse_idx is None else leaf.value_sparse
