"""A cvxpy problem as a textbook would set it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from convexlin.cvxpy_internals import PortableProblem
from convexlin.display.algebra.constraint import Row, constraint_rows
from convexlin.display.algebra.expression import Printer
from convexlin.display.algebra.notation import is_tall
from convexlin.display.algebra.symbols import Symbols
from convexlin.display.lines import latex_lines, text_lines
from convexlin.display.loops.data import IndexedProblem
from convexlin.display.loops.outlines import Listing
from convexlin.display.tables import columns_taken
from convexlin.stored import Stored

NOTE_COLUMN = 60  # notes line up after the formulas that are shorter than this


@dataclass(frozen=True)
class Section:
    """A heading, and rows of a formula with an optional note."""

    heading: str
    rows: Sequence[Row]


Chapter = tuple[str, list[Section]]


@dataclass(frozen=True, repr=False)
class Typeset(Stored):
    """Mathematics that prints as text, has `latex()`, and displays in Jupyter.

    `typeset` and `Dual.derivation` return it.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])
    >>> "\\\\ge" in cl.typeset(problem).latex()
    True
    """

    chapters: list[Chapter]

    def __repr__(self) -> str:
        return "\n\n".join(
            title + "\n  " + sections_text(sections).replace("\n", "\n  ")
            if title
            else sections_text(sections)
            for title, sections in self.chapters
        )

    def latex(self) -> str:
        """For math mode; needs amsmath and amssymb."""
        if len(self.chapters) == 1:
            return sections_latex(self.chapters[0][1])
        blocks = [
            rf"\textbf{{{title}}} \\[2pt]" + "\n" + sections_latex(body) for title, body in self.chapters
        ]
        return "\\begin{array}{l}\n" + " \\\\ \\\\\n".join(blocks) + "\n\\end{array}"

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"


def typeset(problem: cp.Problem) -> Typeset:
    """Any cvxpy problem as a textbook would set it, with a legend, and with each loop written once.

    Parameters
    ----------
    problem : cvxpy.Problem
        It need not be convex, and is left as it is.

    Returns
    -------
    Typeset
        It prints as text, has `latex()`, and displays as mathematics in Jupyter.

    Raises
    ------
    TypeError
        If `problem` is not a cvxpy problem.
    ValueError
        If an expression is nested too deeply for Python to walk.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import convexlin as cl
    >>> x = cp.Variable(50, name="x")
    >>> cl.typeset(cp.Problem(cp.Maximize(x[49]), [x[t + 1] <= x[t] + 1 for t in range(49)]))
    maximize    x₄₉
    subject to  xₜ₊₁ ≤ xₜ + 1  for t = 0, …, 48
    where       x ∈ ℝ⁵⁰   variable
    """
    if not isinstance(problem, cp.Problem):
        raise TypeError(f"problem must be a cvxpy Problem, not {type(problem).__name__}")
    try:
        indexed = IndexedProblem(problem, may_turn=True).problem
        printer = Printer(Symbols(indexed))
        return Typeset(
            [("", [*problem_sections(printer, indexed), Section("where", printer.symbols.legend())])]
        )
    except RecursionError:
        raise ValueError("problem has an expression that is nested too deeply to print") from None


class PrintedProblem(PortableProblem):
    """A cvxpy problem that prints as mathematics, in a terminal and in Jupyter, as its sums do."""

    def __str__(self) -> str:
        return str(typeset(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_latex_(self) -> str:
        return f"$${typeset(self).latex()}$$"

    def __add__(self, other: Any) -> cp.Problem:
        return _printed(super().__add__(other))

    def __radd__(self, other: Any) -> cp.Problem:
        return _printed(
            cp.Problem.__add__(other, self) if isinstance(other, cp.Problem) else super().__radd__(other)
        )

    def __sub__(self, other: Any) -> cp.Problem:
        return _printed(super().__sub__(other))

    def __mul__(self, other: Any) -> cp.Problem:
        return _printed(super().__mul__(other))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> cp.Problem:
        return _printed(super().__truediv__(other))

    def __neg__(self) -> cp.Problem:
        return _printed(super().__neg__())


def _printed(problem: cp.Problem) -> cp.Problem:
    return (
        problem
        if isinstance(problem, PrintedProblem)
        else PrintedProblem(problem.objective, problem.constraints)
    )


def problem_sections(printer: Printer, problem: cp.Problem) -> list[Section]:
    sense = "minimize" if isinstance(problem.objective, cp.Minimize) else "maximize"
    implied = [constraint for variable in problem.variables() for constraint in variable.domain]
    constraints = printer.roller.rolled(Listing([*problem.constraints, *implied]))  # first, to know t from i
    return [
        Section(sense, [(printer.math(problem.objective.expr), None)]),
        Section("subject to", constraint_rows(printer, constraints)),
        *definitions(printer),
    ]


def definitions(printer: Printer) -> list[Section]:
    """What the names in the formulas so far stand for, if there are any."""
    rows = [(equation, None) for equation in printer.definitions()]
    return [Section("with", rows)] if rows else []


def sections_text(sections: Sequence[Section]) -> str:
    indent = max(
        (len(section.heading) + 2 for section in sections if section.rows and section.heading), default=0
    )
    lines = []
    for section in sections:
        widths = [columns_taken(formula.text) for formula, note in section.rows if note]
        column = max((width for width in widths if width < NOTE_COLUMN), default=0)
        body = []
        for formula, note in section.rows:
            body += text_lines(formula.text)
            body[-1] += f"{' ' * (column - columns_taken(body[-1]))}   {note.text}" if note else ""
        lines += [
            ("" if position else section.heading).ljust(indent) + line for position, line in enumerate(body)
        ]
    return "\n".join(lines)


def sections_latex(sections: Sequence[Section]) -> str:
    lines = []
    for section in sections:
        body = []
        for formula, note in section.rows:
            body += latex_lines(formula.latex)
            body[-1] += rf" \qquad {note.latex}" if note else ""
        heading = rf"\text{{{section.heading}}}"
        lines += [
            rf"{'' if position else heading} & \displaystyle {line}" for position, line in enumerate(body)
        ]
    gaps = [rf" \\[{16 if is_tall(line) else 4}pt]" for line in lines[:-1]]  # it counts from the baseline
    spaced = (line + gap for line, gap in zip(lines, [*gaps, ""], strict=True))
    return "\n".join([r"\begin{array}{ll}", *spaced, r"\end{array}"])
