"""A cvxpy problem beside its `Program`, with points and multipliers carried in both directions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy.linalg import solve_triangular

from convexlin.cvxpy_internals import leaf_value, values_preserved
from convexlin.duality.problem.infinite_bounds import INFINITE_DATA
from convexlin.duality.problem.labels import unique
from convexlin.duality.program.affine import Array
from convexlin.duality.program.affine_atoms import dense
from convexlin.duality.program.constraints import Lowered
from convexlin.duality.program.epigraphs import fill_hidden
from convexlin.duality.program.lowering import Lowering, Placed, lower_problem, sense_of
from convexlin.duality.program.program import Program
from convexlin.inputs.arrays import as_dense

INVERSE_ROUNDING = 16 * np.finfo(float).eps  # of the diagonal; more than a Cholesky factorisation's error


@dataclass(frozen=True)
class Labelled:
    """A constraint of the user's, or one that an attribute or a domain implies (`constraint` is None)."""

    label: str
    constraint: cp.Constraint | None
    rows: Array
    lowered: Lowered | None = None


class Misfit(NamedTuple):
    """An entry that breaks `symmetric`, `diag` or `sparsity`, or is NaN. `share` is `amount`, relatively."""

    name: str
    row: tuple[int, ...]
    amount: float
    share: float


class Translation:
    """The program always minimises: its objective is `sense` times the user's.

    An `earlier` lowering of the same problem is used up: only what holds a Parameter is lowered again.
    """

    def __init__(self, problem: cp.Problem, earlier: Lowering | None = None) -> None:
        with np.errstate(all="ignore"):
            lowering, self.program, self.hidden = lower_problem(problem, earlier)
            _require_finite(self.program)
        self.problem, self.sense = problem, sense_of(problem)
        self.variables: dict[str, Placed] = dict(zip(lowering.names, lowering.placed.values(), strict=False))
        self.lowering, self.lifts = lowering, lowering.assembly.lifts
        self.opaque, self.has_hidden_columns = lowering.opaque, lowering.has_hidden_columns
        self.by_conic_form = lowering.by_conic_form
        self.constraints, self.lower = self._labelled(lowering), lowering.lower

    def _labelled(self, lowering: Lowering) -> list[Labelled]:
        written_first = sorted(lowering.constraints, key=lambda entry: entry[1] is None)
        found: list[Any] = [(label, c, lowered.own.rows, lowered) for label, c, lowered in written_first]
        for r in self.program.constraints:
            if r.edge_of is not None and len(rows := r.rows.start + np.flatnonzero(~self.hidden[r.rows])):
                rule = next(term.rule for term in self.program.terms if r.edge_of[0] < term.rows.stop)
                found.append((f"domain of {rule.name}", None, rows, None))
        labels = unique(entry[0] for entry in found)
        return [Labelled(label, *entry[1:]) for label, entry in zip(labels, found, strict=True)]

    def held_values(self) -> dict[str, Array | None]:
        return {name: held_value(placed.variable) for name, placed in self.variables.items()}

    def point(self, values: dict[str, Any], evaluate: Callable[[Any], Any] = lambda atom: None) -> Array:
        """The z of these values. An atom without a rule is evaluated by `evaluate`, or else by cvxpy."""
        z = np.zeros(self.program.width)
        for name, placed in self.variables.items():
            z[placed.columns[placed.free]] = values[name][placed.free]
        if self.opaque:
            with values_preserved(self.problem):  # some atoms are evaluated by solving a problem
                for name, placed in self.variables.items():  # and few take the sparse value of a `diag`
                    placed.variable.save_value(values[name])
                for atom, columns in self.opaque:
                    z[columns] = _atom_value(atom) if (value := evaluate(atom)) is None else value
        fill_hidden(self.program, self.lifts, z)
        return z

    def structural_misfit(self, values: dict[str, Any]) -> Misfit | None:
        """The worst entry that the columns cannot hold. A matrix is scaled by its diagonal."""
        found, z = [], np.zeros(self.program.width)
        for name, placed in self.variables.items():
            value = values[name]
            z[placed.columns[placed.free]] = value[placed.free]
            if (error := np.abs(value - placed.read(z))).any():
                error = np.nan_to_num(error, nan=np.inf)
                sizes, floor = np.abs(np.nan_to_num(value)), min(np.nanmax(np.abs(value), initial=0.0), 1.0)
                if value.ndim >= 2 and value.shape[-1] == value.shape[-2]:
                    root = np.sqrt(np.linalg.diagonal(sizes))
                    sizes = np.maximum(sizes, root[..., :, None] * root[..., None, :])
                shares = np.where(error > 0, error / np.maximum(sizes, floor), 0.0)
                row = tuple(map(int, np.unravel_index(shares.argmax(), shares.shape)))
                found.append(Misfit(name, row, float(error[row]), float(shares[row])))
        return max(found, key=lambda misfit: misfit.share, default=None)

    def values(self, z: Array) -> dict[str, Array]:
        return {name: placed.read(z) for name, placed in self.variables.items()}

    def held_multipliers(self) -> Array:
        return self.by_row(
            {e.label: e.constraint.dual_value for e in self.constraints if e.constraint is not None}
        )

    def by_row(self, labelled: Mapping[str, Any]) -> Array:
        """Multipliers by label as a vector over the rows; zero where there is nothing of use."""
        multipliers = np.zeros(self.program.height)
        for entry in self.constraints:
            if (lowered := entry.lowered) is None or (given := labelled.get(entry.label)) is None:
                continue
            given = [given] if len(lowered.pieces) == 1 else given
            if any(value is None or not np.isfinite(value).all() for value in given):
                continue
            for piece, value in zip(lowered.pieces, given, strict=True):
                multipliers[piece.rows] = piece.sign * np.reshape(value, piece.places.shape)
            if lowered.lead is not None:
                multipliers[entry.rows] = np.abs(np.reshape(given[lowered.lead], entry.rows.shape))
        return multipliers

    def by_label(self, multipliers: Array) -> dict[str, Any]:
        """Multipliers by label, as `dual_value` would give them."""
        folded = multipliers.copy()
        for r in self.program.constraints:
            if r.edge_of is not None:
                folded[r.edge_of] -= multipliers[r.rows]
        result = {}
        for entry in self.constraints:
            if entry.lowered is not None:
                pieces = [piece.sign * folded[piece.rows] + 0.0 for piece in entry.lowered.pieces]
                result[entry.label] = pieces[0] if len(pieces) == 1 else pieces
        return result

    def shadow_prices(self, multipliers: Array) -> dict[str, Array]:
        return {
            entry.label: self.sense * entry.lowered.price_sign * multipliers[entry.rows] + 0.0
            for entry in self.constraints
            if entry.lowered is not None and entry.lowered.price_sign is not None
        }


def held_value(variable: cp.Variable) -> Array | None:
    if (value := leaf_value(variable)) is None:
        return None
    return np.asarray(as_dense(value), dtype=float).reshape(variable.shape)


def _atom_value(atom: Any) -> Array:
    """For atoms such as tr_inv cvxpy solves with a matrix's symmetric part, but will not evaluate it."""
    inverts = isinstance(atom, cp.MatrixFrac | cp.tr_inv)
    with suppress(ValueError, AssertionError):  # a perspective asserts that its scale is positive
        if not inverts and np.isfinite(value := np.reshape(atom.value, atom.shape)).all():
            return value
    with suppress(ValueError, AssertionError):
        arguments = [dense(part) for part in atom.args if isinstance(part, cp.Expression)]
        if arguments:
            if (matrix := arguments[-1]).ndim == 2 and matrix.shape == matrix.T.shape:
                # Near a singular matrix the inverse has few digits, and these must not count against it.
                lift = INVERSE_ROUNDING * inverts * np.diag(matrix.diagonal())
                arguments[-1] = (matrix + matrix.T) / 2 + lift
            if isinstance(atom, cp.MatrixFrac):  # cvxpy forms the inverse, which is not backward stable
                with suppress(np.linalg.LinAlgError):
                    root = np.linalg.cholesky(arguments[1])
                    return np.sum(solve_triangular(root, arguments[0], lower=True) ** 2)
            return np.reshape(atom.numeric(arguments), atom.shape)
    return np.full(atom.shape, np.nan)


def _require_finite(program: Program) -> None:
    numbers = program.row_sums + program.offset, program.cost, program.constant
    if not all(np.isfinite(own).all() for own in numbers):
        raise ValueError(INFINITE_DATA)
