"""A dual, and its derivation step by step."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import cvxpy as cp

from convexlin.display.algebra.constraint import constraint_math, related
from convexlin.display.algebra.expression import Printer
from convexlin.display.algebra.notation import Math, bracketed, fill, joined
from convexlin.display.algebra.symbols import Symbols
from convexlin.display.problem import (
    Row,
    Section,
    constraint_rows,
    problem_sections,
    sections_latex,
    sections_text,
    some_rows,
)

Item = TypeVar("Item")
Chapter = tuple[str, list[Section]]


@dataclass(frozen=True, eq=False)
class Conjugate:
    """term = the supremum of `value` over the variables `over`, subject to the conditions."""

    term: cp.Expression
    over: list[cp.Variable]
    value: cp.Expression
    conditions: list[cp.Constraint]


@dataclass(frozen=True, eq=False)
class Stationarity:
    variable: cp.Expression
    equation: cp.Constraint
    solution: tuple[cp.Variable, cp.Expression] | None = None


@dataclass(frozen=True, eq=False)
class Slope:
    """The multipliers are the weight times a subgradient of the atom, or of minus a concave one."""

    multipliers: list[cp.Expression]
    weight: cp.Expression
    atom: cp.Expression


@dataclass(frozen=True, eq=False)
class Steps:
    primal: cp.Problem
    lagrangian: cp.Expression
    conic_forms: list[tuple[cp.Expression, cp.Expression]]
    conic_constraints: list[cp.Constraint]
    conic_terms: list[cp.Expression]
    conjugates: list[Conjugate]
    stationarity: list[Stationarity]
    dual: cp.Problem
    optimality: list[Stationarity]
    slopes: list[Slope]
    primal_feasibility: list[cp.Constraint]
    dual_feasibility: list[cp.Constraint]
    slackness: list[cp.Constraint]


@dataclass(frozen=True, repr=False)
class Typeset:
    """Mathematics that prints as text, has `latex()`, and displays in Jupyter."""

    chapters: list[Chapter]

    def __repr__(self) -> str:
        return "\n\n".join(
            title + "\n  " + sections_text(sections).replace("\n", "\n  ")
            if title
            else sections_text(sections)
            for title, sections in self.chapters
        )

    def latex(self) -> str:
        if len(self.chapters) == 1:
            return sections_latex(self.chapters[0][1])
        blocks = [
            rf"\textbf{{{title}}} \\[2pt]" + "\n" + sections_latex(body) for title, body in self.chapters
        ]
        return "\\begin{array}{l}\n" + " \\\\ \\\\\n".join(blocks) + "\n\\end{array}"

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"


def dual_sections(primal: cp.Problem, dual: cp.Problem, meanings: Mapping[int, str]) -> list[Section]:
    printer = Printer(Symbols(primal, meanings))
    problem_sections(printer, primal)  # so that arrays get the letters they have in the printed primal
    printer.symbols.legend()
    return [*problem_sections(printer, dual), Section("where", printer.symbols.legend())]


def derivation_sections(steps: Steps, meanings: Mapping[int, str]) -> list[Chapter]:
    printer = Printer(Symbols(steps.primal, meanings))

    def section(heading: str, items: Sequence[Item], row: Callable[[Printer, Item], Row]) -> Section:
        return Section(heading, some_rows(items, lambda shown: [row(printer, item) for item in shown]))

    def constraints(heading: str, items: list[cp.Constraint]) -> Section:
        return Section(heading, constraint_rows(printer, items))

    chapters = [
        ("Primal", problem_sections(printer, steps.primal)),
        (
            "Lagrangian",
            [
                Section(
                    "", [(related(Math("L", r"\mathcal{L}"), "=", printer.math(steps.lagrangian)), None)]
                ),
                section("replacing", steps.conic_forms, _replacement),
                constraints("subject to", steps.conic_constraints),
                section("which adds", steps.conic_terms, lambda printer, term: (printer.math(term), None)),
                section("conjugates", steps.conjugates, _conjugate),
            ],
        ),
        ("Stationarity", [section("", steps.stationarity, _stationarity)]),
        ("Dual", problem_sections(printer, steps.dual)),
        (
            "KKT conditions",
            [
                section("stationarity", steps.optimality, _stationarity),
                section("with", steps.slopes, _slope),
                constraints("primal feasibility", steps.primal_feasibility),
                constraints("dual feasibility", steps.dual_feasibility),
                constraints("complementary slackness", steps.slackness),
            ],
        ),
    ]
    chapters.append(("Symbols", [Section("", printer.symbols.legend())]))
    return [(title, body) for title, body in chapters if any(part.rows for part in body)]


def _replacement(printer: Printer, pair: tuple[cp.Expression, cp.Expression]) -> Row:
    return fill("#0  by  #1", r"#0 \quad\text{by}\quad #1", *map(printer.math, pair)), None


def _conjugate(printer: Printer, step: Conjugate) -> Row:
    body = printer.math(step.value)
    if step.conditions:
        conditions = joined(
            [formula for formula, _ in constraint_rows(printer, step.conditions)], ", ", r",\ "
        )
        body = fill("#0 : #1", r"#0 \;:\; #1", body, conditions)
    over = joined([printer.math(variable) for variable in step.over])
    supremum = fill("sup over #0 of {#1}", r"\sup_{#0} \left\{ #1 \right\}", over, body)
    return related(printer.math(step.term), "=", supremum), None


def _stationarity(printer: Printer, step: Stationarity) -> Row:
    note = fill("(in #0)", r"(\text{in } #0)", printer.math(step.variable))
    if step.solution:
        solved = related(printer.math(step.solution[0]), "=", printer.math(step.solution[1]))
        note = fill("#0, so #1", r"#0\text{, so } #1", note, solved)
    return constraint_math(printer, step.equation), note


def _slope(printer: Printer, step: Slope) -> Row:
    """u ∈ w∂[f(z)] at z = the argument."""
    outline = copy.copy(step.atom)
    places: list[Math] = []
    outline.args = list(step.atom.args)
    for position, argument in enumerate(step.atom.args):
        if not argument.is_constant() and not isinstance(argument, cp.Variable):
            outline.args[position] = z = printer.symbols.placeholder(len(places), argument.shape)
            places.append(related(printer.math(z), "=", printer.math(argument)))
    convex = printer.math(outline if step.atom.is_atom_convex() else -outline)
    weight = printer.product(step.weight)
    slopes = replace(weight, arrays=[*weight.arrays, fill("∂[#0]", r"\partial\left[#0\right]", convex)])
    formula = related(_tuple([printer.math(u) for u in step.multipliers]), "∈", slopes.math())
    return fill("#0 at #1", r"#0 \text{ at } #1", formula, joined(places)) if places else formula, None


def _tuple(parts: list[Math]) -> Math:
    return parts[0] if len(parts) == 1 else bracketed(joined(parts))
