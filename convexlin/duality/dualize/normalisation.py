"""Maximising over two kinds of multiplier that books never show.

The entropy's conjugate Σ exp(u − 1) rises with u. So the multiplier of p ≥ 0, which only adds to u, is zero;
likewise for the logarithm and log det, whose domains hold the variable positive already.
And the multiplier of Σp = 1, which shifts every u alike, has a closed form that leaves a log-sum-exp.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp

from convexlin.display.algebra.patterns import uniform_value
from convexlin.duality.atoms.entropy import ENTROPY, minimiser, prior
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.form import Form, Multiplier, Term
from convexlin.duality.dualize.linear.render import as_scalar, is_fixed_positive, render
from convexlin.duality.dualize.sweep import Block
from convexlin.duality.dualize.writer import Writer


def normalise(
    blocks: list[Block],
    linear: Form,
    equations: list[Form],
    definitions: dict[Multiplier, Form],
    textbook: bool,
) -> list[Block]:
    """The blocks after this step, whose closed forms are added to `definitions`."""
    if not any(block.rule and block.rule.trend for block in blocks):
        return blocks
    forms = [*equations, *definitions.values(), *(form for block in blocks for form in block.forms)]
    uses = Counter(multiplier for form in forms for multiplier in form.multipliers())
    priced = set(linear.multipliers())
    sums: dict[Hashable, list[Block]] = defaultdict(list)  # one atom, or a loop of them over its entries
    for block in blocks:
        if block.rule and block.rule.trend:
            (slope,) = block.forms[1].multipliers()
            if slope in definitions and slope not in priced and uses[slope] == 1:
                looped = slope.family and not slope.shape and block.rule == ENTROPY
                sums[slope.family if looped else slope].append(block)
    masses: dict[Block, float] = {}
    for members in sums.values():
        rule, terms = members[0].rule, defaultdict(list)
        assert rule
        for block in members:
            for term in definitions[next(block.forms[1].multipliers())].terms:
                terms[term.base].append(term)
        # With one more use, a multiplier is in its own cone and in these u, and else only in the objective.
        private = {
            m: own for m, own in terms.items() if isinstance(m, Multiplier) and uses[m] == len(own) + 1
        }
        cone = "semidefinite" if rule.symmetric else "inequality"
        for multiplier, own in private.items():
            only_costs = all(
                all(step.function is op.take for step in term.operators)
                and not term.scale.powers
                and term.scale.number * rule.trend > 0
                for term in own
            )
            if multiplier.kind == cone and only_costs and multiplier not in priced:
                definitions[multiplier] = Form(multiplier.shape)
        # Each slope of a loop would hold the whole sum, and recovery would take quadratic time.
        if rule == ENTROPY and (textbook or len(members) == 1):
            shifts = [(m, shift) for m, own in private.items() if (shift := _common(own, len(members)))]
            if mass := _as_log_sum_exp(members, shifts, linear, definitions, textbook):
                masses |= dict.fromkeys(members, 0.0) | {members[0]: mass}
    return [replace(b, write=partial(_at_total_mass, masses[b])) if b in masses else b for b in blocks]


def _common(terms: list[Term], count: int) -> Term | None:
    """The term that each of `count` slopes holds, as a term of their stack."""
    if len(terms) != count or len({(term.likeness, term.scale.number) for term in terms}) > 1:
        return None
    return terms[0] if count == 1 else Form((), (terms[0],)).spread((count,)).terms[0]


def _as_log_sum_exp(
    blocks: list[Block],
    terms: list[tuple[Multiplier, Term]],
    linear: Form,
    definitions: dict[Multiplier, Form],
    textbook: bool,
) -> float:
    """Define the multiplier of Σp = m, and give the total mass; or give 0 if there is no such multiplier."""
    weights = [block.forms[0].substituted(definitions).uniform() for block in blocks]
    weight, priors = weights[0], [prior(block.source) for block in blocks]
    if not weight or not weight.terms or any(not w or w.key != weight.key for w in weights):
        return 0.0
    if not all(is_fixed_positive(Form.of(q)) for q in priors):
        return 0.0
    for multiplier, term in terms:
        mass = _mass(multiplier, term, linear)
        if (
            mass > 0
            and multiplier not in set(weight.multipliers())
            and (
                is_fixed_positive(weight)
                or (textbook and (not weight.is_constant or render(weight).parameters()))
            )
        ):
            scale = as_scalar(weight)
            without, each = {**definitions, multiplier: Form(multiplier.shape)}, []
            for block, q in zip(blocks, priors, strict=True):
                u = block.forms[1].substituted(without) * scale.inverse()
                offset = u.where(
                    lambda t: len(blocks) == 1 and t.is_constant and t.is_uniform and t.scale.is_fixed
                )
                logarithm = Form(u.shape) if uniform_value(q) == 1 else Form.of(cp.log(q)).spread(u.shape)
                each.append(render(u - offset + logarithm))
            exponents = cp.hstack(each) if each[1:] else each[0]
            source = (1,) * (exponents.ndim - len(term.operators[-1].source)) + term.operators[-1].source
            axes = tuple(axis for axis, length in enumerate(source) if length == 1)
            partition = Form.of(cp.log_sum_exp(exponents, axis=None if len(axes) == len(source) else axes))
            partition += (offset.uniform() or Form(())).spread(partition.shape)
            shift = (
                weight.spread(multiplier.shape) * (1 + math.log(mass))
                - partition.reshape(multiplier.shape) * scale
            )
            definitions[multiplier] = shift * term.scale.inverse()
            return mass * math.prod(multiplier.shape)
    return 0.0


def _mass(multiplier: Multiplier, term: Term, linear: Form) -> float:
    """The m of Σp = m if the term is that constraint's multiplier, and otherwise 0."""
    in_objective = linear.where(lambda other: other.base is multiplier).terms
    if multiplier.kind != "equality" or term.last is not op.spread or len(in_objective) != 1:
        return 0.0
    steps = [*term.operators[:-1], *in_objective[0].operators]
    plain = all(step.function in (op.reshape, op.total) for step in steps) and len(multiplier.shape) <= 1
    ratio = in_objective[0].scale * term.scale.inverse()
    spread_whole = math.prod(term.operators[-1].source) == math.prod(multiplier.shape)
    vector = sum(length > 1 for length in term.operators[-1].source) <= 1
    return (
        ratio.value if plain and spread_whole and vector and ratio.is_fixed and not term.scale.powers else 0.0
    )


def _at_total_mass(total: float, out: Writer, atom: Any, w: Form, u: Form) -> None:
    out.add(-w.sum_to(()) * (total / w.size))
    out.slope(u, Form.of(minimiser(out, atom, w, u)))
