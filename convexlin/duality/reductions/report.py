"""A report that was reached through another problem than the user's."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np

from convexlin.duality.report import Conflict, ConflictRow, Report, Status

ABOUT_THE_POINT = (Status.OPTIMAL, Status.NOT_OPTIMAL, Status.INCONCLUSIVE)


@dataclass(frozen=True, eq=False, repr=False)
class ReducedReport(Report):
    _inner: Report | None = None  # on the other problem, which has the same labels
    _no_proof: str | None = None  # why not, unless the other problem is exactly equivalent
    _stacked: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # complex equations, by shape
    _embedded: bool = False  # a Hermitian matrix as a real one, whose multiplier has entries to spare

    @staticmethod
    def of(inner: Report, **changes: Any) -> ReducedReport:
        public = {entry.name: getattr(inner, entry.name) for entry in fields(inner) if entry.name[0] != "_"}
        return ReducedReport(**{**public, **changes}, _inner=inner)

    def deferred(self, name: Literal["conflict", "unique"], *, if_quick: bool = False) -> Any:
        if name == "unique" and not self.multipliers:
            return None
        if self._inner is None:  # prices are given only where the tight rows have independent gradients
            return True if name == "unique" and self.shadow_prices else None
        found = self._inner.deferred(name, if_quick=if_quick)
        if not isinstance(found, Conflict):
            return None if found is False and self._embedded else found
        # Half of a complex row can be needed where, beside the other halves, the whole is not.
        irreducible = found.irreducible and not self._stacked.keys() & found.keys()
        rows = {(row.label, row.row): row for row in map(self._row, found.rows)}
        return Conflict(list(rows.values()), found.amount, irreducible)

    def _row(self, inner: ConflictRow) -> ConflictRow:
        """Without its algebra, which is in the other problem's variables."""
        row = replace(inner, terms=(), term_count=0, relation="", constant=math.nan)
        if (shape := self._stacked.get(row.label)) is not None:
            entry = tuple(map(int, np.unravel_index(np.remainder(row.row, math.prod(shape)), shape or 1)))
            row = replace(row, row=entry if len(entry) > 1 else entry[0])
        return replace(row, change=math.nan) if self._no_proof or shape is not None else row

    def save_certificate(self, path: str | os.PathLike[str]) -> None:
        if self._no_proof or self._inner is None:
            raise ValueError(f"No certificate was written, since there is no proof: {self._no_proof}.")
        self._inner.save_certificate(path)

    save_certificate.__doc__ = Report.save_certificate.__doc__


class ConvertedPrices(Mapping[str, Any]):
    """Another report's prices, which are computed on first use, each through its own function."""

    def __init__(self, prices: Mapping[str, Any], converters: Mapping[str, Callable[[Any], Any]]) -> None:
        self._prices = prices
        self._converters = {label: convert for label, convert in converters.items() if label in prices}

    def __getitem__(self, label: str) -> Any:
        return self._converters[label](self._prices[label])

    def __contains__(self, label: object) -> bool:
        return label in self._converters

    def __iter__(self) -> Iterator[str]:
        return iter(self._converters)

    def __len__(self) -> int:
        return len(self._converters)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return repr(dict(self))
