"""A cvxpy problem as a textbook would set it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import cvxpy as cp

from convexlin.display.algebra.constraint import chained, constraint_math
from convexlin.display.algebra.expression import Printer
from convexlin.display.algebra.names import words
from convexlin.display.algebra.notation import DOTS, Math, bracketed, is_tall
from convexlin.display.algebra.symbols import Symbols
from convexlin.display.tables import columns_taken

Item = TypeVar("Item")
Row = tuple[Math, Math | None]

MOST_ROWS = 20
NOTE_COLUMN = 60  # notes line up after the formulas that are shorter than this


@dataclass(frozen=True)
class Section:
    """A heading, and rows of a formula with an optional note."""

    heading: str
    rows: Sequence[Row]


def problem_text(problem: cp.Problem) -> str:
    """The problem with a legend of its symbols, for a terminal."""
    return sections_text(_with_legend(problem))


def problem_latex(problem: cp.Problem) -> str:
    """The problem with a legend of its symbols, as LaTeX for math mode (needs amsmath and amssymb)."""
    return sections_latex(_with_legend(problem))


def _with_legend(problem: cp.Problem) -> list[Section]:
    printer = Printer(Symbols(problem))
    return [*problem_sections(printer, problem), Section("where", printer.symbols.legend())]


def problem_sections(printer: Printer, problem: cp.Problem) -> list[Section]:
    sense = "minimize" if isinstance(problem.objective, cp.Minimize) else "maximize"
    objective = Section(sense, [(printer.math(problem.objective.expr), None)])
    implied = [constraint for variable in problem.variables() for constraint in variable.domain]
    return [objective, Section("subject to", constraint_rows(printer, [*problem.constraints, *implied]))]


def some_rows(items: Sequence[Item], rows: Callable[[Sequence[Item]], list[Row]]) -> list[Row]:
    """The rows of all the items, or of those at both ends of a long list."""
    if len(items) <= MOST_ROWS:
        return rows(items)
    first, last = items[: MOST_ROWS // 2], items[-MOST_ROWS // 4 :]
    return [*rows(first), (DOTS, words(f"{len(items) - len(first) - len(last):,} more")), *rows(last)]


def constraint_rows(printer: Printer, constraints: Sequence[cp.Constraint]) -> list[Row]:
    return some_rows(constraints, lambda shown: _chained_rows(printer, shown))


def _chained_rows(printer: Printer, constraints: Sequence[cp.Constraint]) -> list[Row]:
    rows: list[Row] = []
    pending = list(constraints)
    while pending:
        group = [pending.pop(0)]
        formula = constraint_math(printer, group[0])
        for position, other in enumerate(pending):
            if chain := chained(printer, group[0], other):
                formula = chain
                group.append(pending.pop(position))
                break
        labels = ", ".join(dict.fromkeys(member.label for member in group if member.label))
        rows.append((formula, bracketed(words(labels)) if labels else None))
    return rows


def sections_text(sections: Sequence[Section]) -> str:
    indent = max(
        (len(section.heading) + 2 for section in sections if section.rows and section.heading), default=0
    )
    lines = []
    for section in sections:
        widths = [columns_taken(formula.text) for formula, note in section.rows if note]
        column = max((width for width in widths if width < NOTE_COLUMN), default=0)
        for position, (formula, note) in enumerate(section.rows):
            line = ("" if position else section.heading).ljust(indent) + formula.text
            padding = " " * max(0, column - columns_taken(formula.text))
            lines.append(f"{line}{padding}   {note.text}" if note else line)
    return "\n".join(lines)


def sections_latex(sections: Sequence[Section]) -> str:
    lines = [
        ("" if position else rf"\text{{{section.heading}}}")
        + rf" & \displaystyle {formula.latex}"
        + (rf" \qquad {note.latex}" if note else "")
        for section in sections
        for position, (formula, note) in enumerate(section.rows)
    ]
    gaps = [rf" \\[{12 if is_tall(line + below) else 3}pt]" for line, below in pairwise(lines)]
    spaced = (line + gap for line, gap in zip(lines, [*gaps, ""], strict=True))
    return "\n".join([r"\begin{array}{ll}", *spaced, r"\end{array}"])
