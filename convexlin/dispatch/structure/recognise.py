"""Try each structure in turn."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from convexlin.dispatch.structure import eigenproblem, max_entropy, plain, svm_dual, svm_primal
from convexlin.dispatch.structure.answer import Answer, Start, Structure
from convexlin.dispatch.structure.rows.match import match as row_losses
from convexlin.duality.program.translation import Translation

# The plain methods are quicker to match than the general family, and take wide data and very few rows.
MATCHERS: tuple[Callable[[Translation], Structure | None], ...] = (
    plain.match,
    svm_primal.match,
    svm_dual.match,
    eigenproblem.match,
    max_entropy.match,
    row_losses,
    *(partial(own.match, spell=True) for own in (svm_primal, plain)),
)


@dataclass
class Matches:
    """A plain problem that finds no answer is left to the next structure that matches."""

    current: Structure
    others: Iterator[Structure]

    @property
    def solver(self) -> str:
        return self.current.solver

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        answer = self.current.solve(tol, start)
        if answer.z is None and isinstance(self.current, plain.Plain):
            self.current = next(self.others, self.current)
            return answer if isinstance(self.current, plain.Plain) else self.current.solve(tol, start)
        return answer


def recognise(translation: Translation) -> Structure | None:
    """The match is made on the normal form, where names, order and spelling have already gone."""
    found = filter(None, (match(translation) for match in MATCHERS))
    return None if (first := next(found, None)) is None else Matches(first, found)
