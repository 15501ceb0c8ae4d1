"""A multiplier that only bounds something from above, at a cost, is set to what it bounds.

So "maximize −cλ subject to ‖u‖ ≤ λ" is printed as "maximize −c‖u‖". This undoes an epigraph form, and is for
the printed dual only.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
from cvxpy.constraints import Inequality

from convexlin.display.algebra.patterns import factors, uniform_value
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.form import Form, Multiplier, Term
from convexlin.duality.dualize.linear.render import compact, render
from convexlin.duality.dualize.linear.scalar import reshaped, split
from convexlin.duality.dualize.writer import Writer

_KEEP_SIGNS = (op.reshape, op.total, op.spread, op.transpose, op.times, op.inner)


@dataclass
class Bounds:
    """All that the constraints say of one multiplier."""

    lower: list[cp.Expression] = field(default_factory=list)
    upper: list[cp.Expression] = field(default_factory=list)
    sign: int | None = None  # the `id()` of the constraint that it is not negative
    curved: bool = False  # a lower bound is a norm, or another atom
    others: bool = False

    @property
    def imply_sign(self) -> bool:
        return any(bound.is_nonneg() for bound in self.lower)


def without_epigraphs(
    out: Writer, multipliers: list[Multiplier], primal_has_extremum: bool
) -> tuple[Form, list[cp.Constraint], dict[Multiplier, Form]]:
    """The objective, the constraints, and the value of each multiplier that they no longer hold."""
    objective = out.objective()
    mentions: dict[int, list[cp.Constraint]] = defaultdict(list)
    costs: dict[int, list[Term]] = defaultdict(list)
    for constraint in out.constraints:
        for variable in constraint.variables():
            mentions[id(variable)].append(constraint)
    for term in objective.terms:
        for variable in _variables(term):
            costs[id(variable)].append(term)
    values: dict[Multiplier, Form] = {}
    squares: dict[Term, cp.Expression] = {}  # the terms that a soft threshold replaces
    replacements: dict[int, list[cp.Constraint]] = {}
    for multiplier in multipliers:
        s = multiplier.variable
        constraints = mentions[id(s)]
        bounds = _bounds(out, multiplier, constraints)
        if any(id(c) in replacements for c in constraints):
            continue
        if bounds.sign and len(constraints) == 1 and not costs[id(s)]:  # it bears on nothing
            replacements[bounds.sign] = []
        elif squares.keys().isdisjoint(costs[id(s)]) and (
            best := _soft_threshold(s, constraints, costs[id(s)])
        ):
            values[multiplier], squares[costs[id(s)][0]] = Form.of(best[0]), best[1]
            replacements[id(constraints[0])] = []
        if not bounds.lower:
            continue
        if bounds.curved:
            wanted = True
        elif s.shape:  # a linear programme stays one, unless no constraint is left
            wanted = len(constraints) == len(out.constraints) and not any(
                b.is_constant() for b in bounds.lower
            )
        else:  # or the primal too has a maximum in place of such a variable
            wanted = primal_has_extremum and multiplier.kind == "equality" and bounds.lower[0].size > 1
        positive = bool(bounds.sign) or bounds.imply_sign
        if (
            wanted
            and not bounds.others
            and all(_is_cost(term, multiplier, positive) for term in costs[id(s)])
        ):
            values[multiplier] = Form.of(value := _largest(bounds, s.shape))
            replacements |= {id(constraint): [] for constraint in constraints}
            replacements[id(constraints[-1])] = [value <= bound for bound in bounds.upper]
        elif bounds.sign and bounds.imply_sign:
            replacements[bounds.sign] = []
    kept = [new for constraint in out.constraints for new in replacements.get(id(constraint), [constraint])]
    objective = Form((), tuple(replace(term, base=squares.get(term, term.base)) for term in objective.terms))
    return _substituted(objective, values), kept, values


def _variables(term: Term) -> list[cp.Variable]:
    base = term.base.variable if isinstance(term.base, Multiplier) else term.base
    held = [base, *(symbol for symbol, _ in term.scale.powers), *(d for o in term.operators for d in o.data)]
    return [variable for part in held if isinstance(part, cp.Expression) for variable in part.variables()]


def _bounds(out: Writer, multiplier: Multiplier, constraints: list[cp.Constraint]) -> Bounds:
    bounds, s = Bounds(), multiplier.variable
    for constraint in constraints:
        if (form := out.nonnegative_forms.get(id(constraint))) is not None:
            own = [term for term in form.terms if term.base is multiplier]
            if (
                len(own) != 1
                or own[0].scale.powers
                or (
                    own[0].operators
                    and not (own[0].is_uniform and not s.shape and len(own[0].operators) == 1)
                )
            ):
                bounds.others = True
                continue
            rest = form.where(lambda term: term.base is not multiplier) * (-1 / own[0].scale.number)
            if own[0].scale.number < 0:
                bounds.upper.append(render(compact(rest)))
                bounds.others |= not rest.is_constant
            elif rest.terms:
                bounds.lower.append(render(rest))
            else:
                bounds.sign = id(constraint)
        elif isinstance(constraint, Inequality) and all(v is not s for v in constraint.args[0].variables()):
            found = factors(constraint.args[1])
            alone = [*map(id, found.scalars + found.arrays)] == [id(s)] and not found.divisors
            if alone and found.number > 0 and (s.size == 1 or constraint.args[0].shape == s.shape):
                bounds.curved = True
                bounds.lower.append(
                    constraint.args[0] / found.number if found.number != 1 else constraint.args[0]
                )
            else:
                bounds.others = True
        else:
            bounds.others = True
    return bounds


def _is_cost(term: Term, multiplier: Multiplier, positive: bool) -> bool:
    """Whether this term of the objective can only fall as the multiplier rises."""
    base: Any = term.base
    square = positive and _is_square(base) and base.args[0] is multiplier.variable
    return _has_negative_weight(term) and (base is multiplier or square)


def _has_negative_weight(term: Term) -> bool:
    weights = [*(symbol for symbol, _ in term.scale.powers), *(d for o in term.operators for d in o.data)]
    if term.scale.number > 0 or any(step.function not in _KEEP_SIGNS for step in term.operators):
        return False
    return all(w.is_constant() and w.is_nonneg() for w in weights if isinstance(w, cp.Expression))


def _is_square(base: Any) -> bool:
    return isinstance(base, cp.quad_over_lin) and uniform_value(base.args[1]) == 1


def _soft_threshold(
    v: cp.Variable, constraints: list[cp.Constraint], costs: list[Term]
) -> tuple[cp.Expression, cp.Expression] | None:
    """The best v where it splits a into a part within ±r and a part whose square costs, and that square.

    It is ‖max(|a| − r, 0)‖², as in the elastic net.
    """
    if len(costs) != 1 or len(constraints) != 1 or not isinstance(constraints[0], Inequality):
        return None
    (norm, r), square = constraints[0].args, costs[0].base
    entrywise = isinstance(norm, cp.abs) or (isinstance(norm, cp.norm_inf) and norm.size == 1)
    if not (entrywise and r.is_constant() and _is_square(square) and _has_negative_weight(costs[0])):
        return None
    assert isinstance(square, cp.quad_over_lin)
    alone, total = sorted([square.args[0], norm.args[0]], key=lambda side: side is not v)
    if alone is not v or not isinstance(total, cp.AddExpression) or total.shape != v.shape or square.shape:
        return None
    own = [term for term in total.args if any(held is v for held in term.variables())]
    others, found = [term for term in total.args if term is not own[0]], factors(own[0])
    if (
        own[1:]
        or abs(found.number) != 1
        or found.divisors
        or [*map(id, found.scalars + found.arrays)] != [id(v)]
    ):
        return None
    a = cp.AddExpression(others) if others[1:] else others[0]
    share = (
        cp.maximum(a - r, 0) + cp.minimum(a + r, 0)
        if square.args[0] is v
        else cp.maximum(cp.minimum(a, r), -r)
    )
    return share if found.number < 0 else -share, cp.sum_squares(cp.maximum(cp.abs(a) - r, 0))


def _largest(bounds: Bounds, shape: op.Shape) -> cp.Expression:
    pieces = []
    for bound in bounds.lower:
        if bound.size > 1 and not shape:
            scale, arrays = split(bound)
            turned = len(arrays) == 1 and scale.number < 0 and not scale.powers
            bound = scale.times(cp.min(arrays[0])) if turned else cp.max(bound)
        pieces.append(reshaped(bound, shape))
    pieces += [cp.Constant(0.0)] if bounds.sign and not bounds.imply_sign else []
    return pieces[0] if len(pieces) == 1 else cp.maximum(*pieces)


def _substituted(objective: Form, values: dict[Multiplier, Form]) -> Form:
    by_variable = {id(multiplier.variable): value for multiplier, value in values.items()}
    terms = [
        Term(term.scale, cp.sum_squares(render(by_variable[id(term.base.args[0])])), term.operators)
        if isinstance(term.base, cp.quad_over_lin) and id(term.base.args[0]) in by_variable
        else term
        for term in objective.terms
    ]
    return Form((), tuple(terms)).substituted(values)
