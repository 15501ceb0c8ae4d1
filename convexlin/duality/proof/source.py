"""The problem and the point that a report is about, as they were when it was made."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from convexlin.cvxpy_internals import PortableProblem, leaf_value

LARGEST_COPY = 100_000  # entries of a Parameter; a larger one is shared, and guarded by a checksum


class Source:
    """Holds the expression tree but not the problem, whose caches hold the solver's objects.

    Constants are cvxpy's own copies, so only Parameters and variables can change afterwards.
    """

    def __init__(self, problem: cp.Problem, values: Mapping[str, Any] | None) -> None:
        self._tree: Any = (problem.objective, problem.constraints)
        self._parameters = {parameter.id: _kept(parameter) for parameter in problem.parameters()}
        self.values = None
        if values is not None and all(value is not None for value in values.values()):
            self.values = {name: _copied(value) for name, value in values.items()}

    def problem(self) -> cp.Problem:
        if self._tree is None:
            raise ValueError("This report's problem could not be pickled with it. Verify the problem again.")
        return pickle.loads(self._tree) if isinstance(self._tree, bytes) else PortableProblem(*self._tree)

    def parameters(self) -> dict[int, Any]:
        """Values by Parameter id."""
        for value, checksum in self._parameters.values():
            if checksum is not None and checksum != _checksum(value):
                raise ValueError(
                    "A Parameter's array was changed in place after this report was made. "
                    "Verify the problem again."
                )
        return {key: value for key, (value, _) in self._parameters.items()}

    def __getstate__(self) -> dict[str, Any]:
        """A tree that does not pickle, such as one with a callback, is dropped: its report must pickle."""
        tree = self._tree
        if isinstance(tree, tuple):
            try:
                tree = pickle.dumps(self.problem())
            except (pickle.PicklingError, AttributeError, TypeError, RecursionError):
                tree = None
        return {**vars(self), "_tree": tree}


def _kept(parameter: cp.Parameter) -> tuple[Any, int | None]:
    value = leaf_value(parameter)
    if isinstance(value, np.ndarray) and value.size > LARGEST_COPY:
        return value, _checksum(value)
    return _copied(value), None


def _copied(value: Any) -> Any:
    return None if value is None else value.copy() if sparse.issparse(value) else np.array(value)


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(array.ravel(order="K").data)
