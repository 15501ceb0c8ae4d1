"""L and g as formulas, with a letter for each kind of multiplier."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import cvxpy as cp
from cvxpy.constraints import Equality
from cvxpy.constraints.cones import Cone

from convexlin.display.loops.families import FEWEST
from convexlin.display.statements import Page, Typeset
from convexlin.quiet import silenced

Sides = list[tuple[float, cp.Expression]]  # what each array of a multiplier is paired with, and its sign


def typeset_lagrangian(
    problem: cp.Problem, relaxed: Mapping[str, tuple[cp.Constraint, Sides]], kept: list[cp.Constraint]
) -> Typeset:
    sense = 1.0 if isinstance(problem.objective, cp.Minimize) else -1.0
    kinds = ((Equality | cp.Zero, "nu"), (cp.PSD, "Z"), (Cone, "z"), (cp.Constraint, "lambda"))
    groups: dict[str, list[tuple[str, float, cp.Expression]]] = defaultdict(list)
    for label, (constraint, sides) in relaxed.items():
        letter = next(letter for kind, letter in kinds if isinstance(constraint, kind))
        groups[letter] += [(label, *side) for side in sides]
    terms, y, meanings = [problem.objective.expr], [], {}
    with silenced():  # of products of variables, which are only printed
        for letter, members in groups.items():
            labels = f"{members[0][0]} to {members[-1][0]}, in order"
            for number, (label, sign, side) in enumerate(members):
                y.append(cp.Variable(side.shape, name=f"{letter}_{number}" if members[1:] else letter))
                meanings[id(y[-1])] = f"multiplier of {label if len(members) < FEWEST else labels}"
                terms.append(sense * sign * cp.sum(cp.multiply(y[-1], side)))
        total, x = cp.AddExpression(terms), problem.variables()
        page, extremum = Page(problem, meanings, [total]), "inf" if sense > 0 else "sup"
        page.introduce(problem)
        name = page.formula("L(#0)", r"\mathcal{L}(#0)", [*x, *y])
        infimum = page.formula(f"{extremum} over #0 of #1", rf"\{extremum}_{{#0}} #1", x, name)
        sections = [
            page.equation(name, total, "Lagrangian"),
            page.equation(page.formula("g(#0)", "g(#0)", y), infimum, "dual function"),
            page.conditions("subject to", [*kept, *(c for v in x for c in v.domain)]),
        ]
        return page.typeset(("", sections))
