"""The private parts of a report, as they are stored."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any

from convexlin.dispatch.solve import solve
from convexlin.duality.sensitivity.deferred import Deferred, problem_as_reported

TOLERANCE = 1e-6


class StoredDeferred(Deferred):
    """The fields that were computed, and the problem, which is solved again for the others.

    The certificates are left out: they count rows as one release lowers the problem, and another may not.
    """

    @classmethod
    def of(cls, deferred: Deferred) -> StoredDeferred:
        if deferred.source is None or deferred.source.__getstate__()["_tree"] is None:
            for name in ("prices", "unique", "conflict"):  # the problem does not pickle
                deferred.get(name)
        stored = object.__new__(cls)
        vars(stored).update(
            {name: getattr(deferred, name) for name in ("source", "known", "shapes", "_size")}
        )
        vars(stored).update(_pair=bool(deferred._pair) or None, _ray=None, _slow=set())
        return stored

    def translation(self) -> None:
        """There are no certificates to judge."""

    def get(self, name: str) -> Any:
        if name not in self.known and self._solved and (name == "conflict" or self._has_same_labels()):
            self.known[name] = self._solved.get(name)
        return super().get(name)

    def _has_same_labels(self) -> bool:
        return bool(self._pair and self._solved and self._solved.shapes == self.shapes)

    @cached_property
    def _solved(self) -> Deferred | None:
        with suppress(ValueError):  # the problem is lost
            return solve(problem_as_reported(self.source), tol=TOLERANCE)._deferred if self.source else None
        return None
