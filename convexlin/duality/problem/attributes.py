"""What a variable's attributes say about it."""

from __future__ import annotations

from collections.abc import Iterator

import cvxpy as cp
import numpy as np

from convexlin.duality.problem.labels import attribute_label
from convexlin.inputs.arrays import as_dense


def attribute_constraints(variable: cp.Variable) -> Iterator[tuple[str, cp.Constraint]]:
    """The constraints that the attributes imply, each with its name for `labels.attribute_label`."""
    attributes = variable.attributes
    for attribute in ("nonneg", "pos"):
        if attributes[attribute]:
            yield attribute, cp.NonNeg(variable)
    for attribute in ("nonpos", "neg"):
        if attributes[attribute]:
            yield attribute, variable <= 0
    if attributes["PSD"]:
        yield "PSD", cp.PSD(variable)
    if attributes["NSD"]:
        yield "NSD", cp.PSD(-variable)
    if attributes["bounds"]:
        low, high = (as_dense(bound) for bound in variable.bounds)
        if isinstance(low, cp.Expression) or np.any(low > -np.inf):
            yield "lower", variable >= low
        if isinstance(high, cp.Expression) or np.any(high < np.inf):
            yield "upper", variable <= high


def is_symmetric_variable(variable: cp.Variable) -> bool:
    return any(variable.attributes[attribute] for attribute in ("symmetric", "PSD", "NSD"))


def is_structured(variable: cp.Variable) -> bool:
    """Whether some entries are tied to others, or to zero."""
    return is_symmetric_variable(variable) or variable.attributes["diag"] or variable.sparse_idx is not None


def sparsity_pattern(leaf: cp.Variable | cp.Parameter) -> np.ndarray:
    """The entries that `diag` and `sparsity` leave free."""
    free = np.full(leaf.shape, leaf.sparse_idx is None)
    if leaf.sparse_idx is not None:
        free[leaf.sparse_idx] = True
    return free & np.eye(leaf.shape[-1], dtype=bool) if leaf.attributes["diag"] else free


def labelled_attributes(name: str, variable: cp.Variable) -> dict[str, cp.Constraint]:
    """The constraints that the attributes imply, by label."""
    return {attribute_label(name, attribute): c for attribute, c in attribute_constraints(variable)}
