"""A dual, and its derivation step by step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import cvxpy as cp

from convexlin.display.algebra.constraint import constraint_rows
from convexlin.display.algebra.expression import Printer
from convexlin.display.algebra.symbols import Symbols
from convexlin.display.problem import Chapter, Section, definitions, problem_sections
from convexlin.display.problem import Typeset as Typeset  # where the pickles of 0.1.0 look for it

# A title, with a problem or with expressions, constraints and statements under their headings.
Step = tuple[str, cp.Problem | Mapping[str, Sequence[Any]]]


def dual_printer(primal: cp.Problem, dual: cp.Problem, meanings: Mapping[int, str]) -> Printer:
    """A printer in which arrays and indices have the letters that they have in the printed primal."""
    printer = Printer(Symbols(primal, meanings, [dual.objective, *dual.constraints]))
    problem_sections(printer, primal)
    printer.symbols.forget_uses()
    return printer


def dual_sections(primal: cp.Problem, dual: cp.Problem, meanings: Mapping[int, str]) -> list[Section]:
    printer = dual_printer(primal, dual, meanings)
    return [*problem_sections(printer, dual), Section("where", printer.symbols.legend())]


def derivation_sections(primal: cp.Problem, steps: list[Step], meanings: Mapping[int, str]) -> list[Chapter]:
    shown: list[Any] = []
    for _, body in steps:
        shown += (
            [body.objective, *body.constraints] if isinstance(body, cp.Problem) else map(list, body.values())
        )
    printer, chapters = Printer(Symbols(primal, meanings, shown)), []
    for title, body in steps:
        if isinstance(body, cp.Problem):
            chapters.append((title, problem_sections(printer, body)))
        else:
            sections = [Section(heading, constraint_rows(printer, items)) for heading, items in body.items()]
            chapters.append((title, sections + definitions(printer)))
    chapters.append(("Symbols", [Section("", printer.symbols.legend())]))
    return [(title, body) for title, body in chapters if any(part.rows for part in body)]
