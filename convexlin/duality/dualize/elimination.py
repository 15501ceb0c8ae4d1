"""Solving stationarity equations for the multipliers that stand alone in them.

Only a multiplier that is in no other equation is solved for. So no substitution feeds another, the dual
grows no larger than the primal, and each primal variable can be read back from one price.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from convexlin.display.loops.families import FEWEST
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.form import Form, Multiplier, Term
from convexlin.duality.dualize.linear.render import render
from convexlin.duality.dualize.linear.symmetry import is_symmetric
from convexlin.duality.dualize.stationarity import Equation
from convexlin.duality.dualize.sweep import Block


@dataclass(frozen=True, eq=False)
class Pivot:
    """The equation was solved for the multiplier of this term."""

    equation: Equation
    term: Term
    multiplier: Multiplier
    definition: Form


def eliminate(equations: list[Equation], blocks: list[Block], linear: Form) -> list[Pivot]:
    in_equations = Counter(m for equation in equations for m in equation.form.multipliers())
    elsewhere = Counter(
        m for form in (linear, *(f for b in blocks for f in b.forms)) for m in form.multipliers()
    )
    pivots = []
    for equation in equations:
        sole = len(list(equation.form.multipliers())) == 1
        # One member of a loop is not solved for in terms of the others, which would set it apart.
        members = Counter(m.family for m in set(equation.form.multipliers()) if m.kind != "block")
        candidates = [
            (rank, position, term, term.base)
            for position, term in enumerate(equation.form.terms)
            if isinstance(term.base, Multiplier)
            and in_equations[term.base] == 1
            and (not term.base.family or members[term.base.family] < FEWEST)
            and _is_invertible(term)
            and (rank := _rank(term.base, elsewhere[term.base], sole)) is not None
        ]
        for *_, term, multiplier in sorted(candidates, key=lambda candidate: candidate[:2]):
            definition = _solved_for(equation.form, term)
            if not multiplier.symmetric or is_symmetric(render(definition)):
                pivots.append(Pivot(equation, term, multiplier, definition))
                break
    return pivots


def _rank(multiplier: Multiplier, uses: int, sole: bool) -> int | None:
    """Books drop an atom's multiplier first, then a slack, and keep a signed one that is in the objective."""
    if multiplier.kind == "atom":
        return 0
    if uses == 1:  # its own cone only
        return 1
    return 2 if sole or multiplier.kind in ("equality", "block") else None


def _is_invertible(term: Term) -> bool:
    return term.only_rearranges and term.scale.is_fixed and term.scale.value != 0


def _solved_for(form: Form, term: Term) -> Form:
    rest = -form.where(lambda other: other is not term) * term.scale.inverse()
    for step in reversed(term.operators):
        if step.function is op.reshape:
            rest = rest.reshape(step.source, *step.data)
        else:
            rest = rest.transpose(tuple(np.argsort(step.data[0]).tolist()))
    return rest
