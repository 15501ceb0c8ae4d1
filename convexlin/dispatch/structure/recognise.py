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
    partial(plain.match, is_late=True),
    *(partial(own.match, spell=True) for own in (svm_primal, plain)),
)


@dataclass
class Matches:
    """A structure that finds no answer leaves the problem to the next one that matches."""

    current: Structure
    others: Iterator[Structure]

    @property
    def solver(self) -> str:
        return self.current.solver

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        answer, was_plain = self.current.solve(tol, start), isinstance(self.current, plain.Plain)
        others = (own for own in self.others if not (was_plain and isinstance(own, plain.Plain)))
        while answer.z is None and answer.hints.farkas is None and (following := next(others, None)):
            self.current, answer = following, following.solve(tol, start)
        return answer


def recognise(translation: Translation) -> Structure | None:
    """The match is made on the normal form, where names, order and spelling have already gone."""
    found = filter(None, (match(translation) for match in MATCHERS))
    return None if (first := next(found, None)) is None else Matches(first, found)
