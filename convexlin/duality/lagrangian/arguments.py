"""Checks on what users pass to a Lagrangian: constraints to relax, points and multipliers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.duality.program.affine import Array
from convexlin.inputs.arrays import as_dense

Values = Mapping[str, Any] | None


def chosen_constraints(labelled: dict[str, cp.Constraint], relax: Any) -> dict[str, cp.Constraint]:
    """A label that several constraints share, as in a loop, stands for them all."""
    chosen = set()
    for wanted in [relax] if isinstance(relax, str | cp.Constraint) else relax:
        found = {
            label
            for label, c in labelled.items()
            if wanted is c or (isinstance(wanted, str) and wanted in (label, c.label))
        }
        if not found:
            raise ValueError(
                f"relax: there is no constraint {wanted!r}; there are {', '.join(map(repr, labelled))}."
            )
        chosen |= found
    return {label: constraint for label, constraint in labelled.items() if label in chosen}


def by_known_names(given: Values, names: Mapping[str, Any], argument: str, kind: str) -> Mapping[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f"{argument} must be a dict by {kind}, not {type(given).__name__}.")
    if unknown := [name for name in given or {} if name not in names]:
        raise ValueError(
            f"{argument}: there is no {kind} {unknown[0]!r}; there are {', '.join(map(repr, names))}."
        )
    return given or {}


def as_value_of(value: Any, variable: cp.Variable, argument: str, name: str) -> Array:
    if value is None:
        raise ValueError(f"{argument}: {name!r} is not given, and the problem holds no value for it.")
    array = np.asarray(as_dense(value), dtype=float)
    if array.size not in (1, variable.size) or not np.isfinite(array).all():
        raise ValueError(
            f"{argument}: {name!r} must be finite, of shape {variable.shape}; got shape {array.shape}."
        )
    return np.full(variable.shape, array.item()) if array.size == 1 else array.reshape(variable.shape)
