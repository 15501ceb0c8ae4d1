"""The fields of a report that are computed on first use, for the problem as it was when the report was made.

Only the certificates and the report's `Source` are kept. The problem is lowered again, and the checker judges
the certificates again. An infeasible one keeps its lowering until its conflict is read, unless it has
Parameters, for whose next values that is used up. The modules that do the work load on first use too.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from convexlin import deadline
from convexlin.blas import serial_blas
from convexlin.cvxpy_internals import leaf_value
from convexlin.duality.certify.verdict import Verdict
from convexlin.duality.printing.report import UNEXAMINED
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program
from convexlin.duality.program.translation import Translation
from convexlin.duality.proof.source import Source
from convexlin.inputs.arrays import as_dense

if TYPE_CHECKING:
    from convexlin.duality.report import Conflict
    from convexlin.duality.sensitivity.prices import Multipliers

PRINTING_SECONDS = 2.0
PRINTING_SIZES = {"unique": 1e5, "conflict": 3e6}  # coefficients, up to which printing computes a field
PER_CONSTRAINT = 200  # coefficients that cost as much to lower as one constraint
_KEEPING = ContextVar("keeping", default=False)


@contextmanager
def lowering_kept() -> Iterator[None]:
    """Reports that are made meanwhile keep their lowering, for a caller that will `take_translation`."""
    token = _KEEPING.set(True)
    try:
        yield
    finally:
        _KEEPING.reset(token)


class Deferred:
    def __init__(self, translation: Translation, verdict: Verdict) -> None:
        self.source: Source | None = None
        self.known: dict[str, Any] = {}
        self._slow: set[str] = set()
        self._shape = translation.program.height, translation.program.width
        self._size = _coefficients(translation.program) + PER_CONSTRAINT * len(translation.constraints)
        self._ray, self._pair = verdict.facts.contradiction, None
        if _KEEPING.get() or (self._ray and not translation.problem.parameters()):
            self._translation = translation
        self.shapes: dict[str, tuple[int, ...]] = {}
        if verdict.multipliers_are_optimal and verdict.multipliers and (point := verdict.facts.bracket.point):
            self._pair = point.z, verdict.multipliers.state, verdict.facts.slater == "holds"
            self.shapes = {
                entry.label: entry.rows.shape
                for entry in translation.constraints
                if entry.lowered and entry.lowered.price_sign
            }

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_translation"}

    def get(self, name: str) -> Any:
        if name not in self.known:
            with serial_blas(), np.errstate(all="ignore"):
                self.known[name] = getattr(self, f"_{name}")()
        return self.known[name]

    def if_quick(self, name: str) -> Any:
        """The field, or `UNEXAMINED`. Printing must not wait for it."""
        if name == "unique" and self._pair is None:
            return None
        if name in self.known or (self._size <= PRINTING_SIZES[name] and name not in self._slow):
            with suppress(deadline.TimeUp), deadline.time_limit(PRINTING_SECONDS):
                return self.get(name)
            self._slow.add(name)
        return UNEXAMINED

    def translation(self) -> Translation | None:
        """None if the problem is lost: it could not be pickled, or a large array was changed in place."""
        try:
            translation = Translation(problem_as_reported(self.source)) if self.source else None
        except (ValueError, RecursionError):
            return None
        same = translation and (translation.program.height, translation.program.width) == self._shape
        return translation if same else None

    def take_translation(self) -> Translation | None:
        """The one that was kept, which is then let go, or else a new one."""
        return vars(self).pop("_translation", None) or self.translation()

    def multipliers(self, translation: Translation | None) -> Multipliers | None:
        from convexlin.duality.sensitivity.prices import multipliers_at

        return multipliers_at(translation.program, *self._pair) if translation and self._pair else None

    def _prices(self) -> dict[str, Array]:
        from convexlin.duality.sensitivity.rows import PricedRows

        translation = self.translation()
        if translation is None or (multipliers := self.multipliers(translation)) is None:
            return {label: np.full(shape, np.nan)[()] for label, shape in self.shapes.items()}
        rows = PricedRows(translation)
        prices = rows.by_entry(rows.prices(multipliers, 1.0))
        return {label: price[()] for label, price in zip(self.shapes, prices, strict=True)}

    def _unique(self) -> bool | None:
        translation = self.translation() if self._pair else None
        if translation is None or (multipliers := self.multipliers(translation)) is None:
            return None
        reported = np.zeros(translation.program.height, bool)
        for entry in translation.constraints:
            for piece in entry.lowered.pieces if entry.lowered else ():
                reported[piece.rows] = True
        return multipliers.are_unique(reported)

    def _conflict(self) -> Conflict | None:
        from convexlin.duality.sensitivity.conflict import find_conflict

        translation = self.take_translation()
        return find_conflict(translation, self._ray) if translation and self._ray else None


class ShadowPrices(Mapping[str, Array]):
    """The labels are known at once, and the prices are computed when the first is read."""

    def __init__(self, deferred: Deferred) -> None:
        self._deferred = deferred

    def __getitem__(self, label: str) -> Array:
        if label not in self:
            raise KeyError(label)
        return self._deferred.get("prices")[label]

    def __contains__(self, label: object) -> bool:
        return label in self._deferred.shapes

    def __iter__(self) -> Iterator[str]:
        return iter(self._deferred.shapes)

    def __len__(self) -> int:
        return len(self._deferred.shapes)

    def __repr__(self) -> str:
        return repr(dict(self))


def _coefficients(program: Program) -> int:
    count = program.height + program.width
    for block in program.blocks:
        count += sum(len(part.rows) for part in block.arguments.parts)
        count += sum(p.data.matrix.size * p.columns.shape[1] for p in block.arguments.products)
    return count


def problem_as_reported(source: Source) -> cp.Problem:
    """A copy with the old values, if a Parameter has changed. The user's own are never set."""
    problem, values, twins = source.problem(), source.parameters(), {}
    for parameter in problem.parameters():
        if not np.array_equal(as_dense(leaf_value(parameter)), as_dense(old := values[parameter.id])):
            twin = twins[id(parameter)] = cp.Parameter(
                parameter.shape, parameter.name(), **parameter.attributes
            )
            setattr(twin, "value" if parameter.sparse_idx is None else "value_sparse", old)
    return cp.Problem(*copy.deepcopy((problem.objective, problem.constraints), twins)) if twins else problem
