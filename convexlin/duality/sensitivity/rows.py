"""The rows that have a constant side, and their prices in the user's sense."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import isqrt, prod
from typing import Any

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.program.affine import Array
from convexlin.duality.program.translation import Labelled, Translation
from convexlin.duality.sensitivity.prices import Multipliers, confirmed


class PricedRows:
    """End to end. A rise of t in a row's constant side shifts the program's row by sign·t.

    With `cones`, each cone is a row too, which a rise loosens. A matrix goes by its first entry.
    """

    def __init__(self, translation: Translation, *, cones: bool = False) -> None:
        self.translation, program = translation, translation.program
        self.matrices = {
            r.rows.start: r for r in program.constraints if isinstance(r.cone, NegativeSemidefinite)
        }
        self.entries, signs = list[Labelled](), list[float]()
        for entry in translation.constraints:
            is_domain = entry.constraint is None and entry.label.startswith("domain of ")
            if entry.lowered and (entry.lowered.price_sign or (cones and not is_domain)):
                is_matrix = entry.rows.size and entry.rows.flat[0] in self.matrices
                self.entries.append(replace(entry, rows=entry.rows[..., 0, 0]) if is_matrix else entry)
                signs.append(entry.lowered.price_sign or -1.0)
        self.rows = np.concatenate([np.zeros(0, int), *(entry.rows.ravel() for entry in self.entries)])
        self.sizes = [entry.rows.size for entry in self.entries]
        self.signs, self.is_matrix = np.repeat(signs, self.sizes), np.isin(self.rows, list(self.matrices))

    def shift(self, k: int) -> Array:
        """Of the program's rows, as row k is tightened by one: for a matrix, by the identity."""
        shift, r = np.zeros(self.translation.program.height), self.matrices.get(self.rows[k])
        shift[slice(r.rows.start, r.rows.stop, isqrt(r.arguments.size) + 1) if r else self.rows[k]] = 1
        return shift

    def by_entry(self, values: Array) -> list[Array]:
        parts = np.split(values, np.cumsum(self.sizes))
        return [part.reshape(entry.rows.shape) for part, entry in zip(parts, self.entries, strict=False)]

    def are_vacuous(self) -> Array:
        """The rows such as x ≤ ∞, which the program holds as −1 ≤ 0."""
        program, lower = self.translation.program, self.translation.lower
        found = (program.offset == -1) & (program.apply(np.ones(program.width), magnitude=True) == 0)
        for entry in self.entries:
            if entry.constraint is not None and found[entry.rows].any():
                is_scalar = entry.lowered is not None and entry.lowered.price_sign is not None
                found[entry.rows.ravel()] &= is_scalar and np.isinf(lower(entry.constraint.expr).offset)
        return found[self.rows] & ~self.is_matrix

    def prices(self, multipliers: Multipliers, side: float, derivatives: Array | None = None) -> Array:
        """The optimum's right slope (side +1) or left slope (−1) in each constant side."""
        shifts = side * self.signs
        if derivatives is None:
            derivatives = multipliers.derivatives(multipliers.active.of_row[self.rows], shifts)
        if multipliers.needs_secants:
            each = enumerate(zip(shifts, derivatives, strict=True))
            derivatives = np.array([confirmed(multipliers, s * self.shift(k), d) for k, (s, d) in each])
        return self.translation.sense * side * derivatives + 0.0


def joint_price(translation: Translation, multipliers: Multipliers, shift: Array, side: float) -> float:
    """The optimum's slope on one side, as the program's rows move together by a multiple of `shift`."""
    derivative = multipliers.derivative(multipliers.active.L @ (side * shift))
    return float(translation.sense * side * confirmed(multipliers, side * shift, derivative) + 0.0)


def row_indices(shape: tuple[int, ...]) -> Sequence[Any]:
    """Numbers for a scalar or a vector, and tuples for a matrix."""
    return range(prod(shape)) if len(shape) < 2 else list(product(*map(range, shape)))
