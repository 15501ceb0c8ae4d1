"""The message of an "inconclusive" verdict: the digits that are certified, and what is missing."""

from __future__ import annotations

import numpy as np

from convexlin import deadline
from convexlin.duality.certify.tolerances import LOST, rounding
from convexlin.duality.certify.verdict import Judgement, Verdict, judge, violations
from convexlin.duality.program.program import Program
from convexlin.duality.program.translation import Translation


def inconclusive_message(translation: Translation, verdict: Verdict, tol: float) -> str:
    if verdict.facts.feasible and np.isfinite(verdict.upper - verdict.lower):
        sentences, by_rounding = _about_the_gap(translation, verdict, tol)
    else:
        sentences, by_rounding = _about_the_bounds(translation, verdict)
    if deadline.is_past():
        sentences.append("The time limit was reached.")
    if by_rounding and _spread(translation.program) > 1 / LOST:
        sentences.append("The data differ widely in size, so centring and scaling them may help.")
    return f"Undecided: {' '.join(sentences)}"


def certified_digits(lower: float, upper: float) -> str:
    """n digits means that the bracket's width is at most 10⁻ⁿ of every number in it."""
    magnitude, gap = max(lower, -upper, 0.0), upper - lower
    if not (magnitude and gap < np.inf):
        return f"0 digits of the optimum are certified{', as it may be zero' * bool(gap < np.inf)}."
    digits = int(np.clip(np.log10(magnitude / gap) if gap else np.inf, 0, 15))
    return f"{digits} {'digit of the optimum is' if digits == 1 else 'digits of the optimum are'} certified."


def _about_the_bounds(translation: Translation, verdict: Verdict) -> tuple[list[str], bool]:
    """The sentences, and whether rounding is shown to be the obstacle."""
    program, point, side = translation.program, verdict.point, "lower" if translation.sense > 0 else "upper"
    curved = program.curved.any() or any(term.rule.sensitive_slope for term in program.terms)
    sentences, by_rounding = [certified_digits(-np.inf, np.inf)], False
    if not verdict.facts.feasible:
        sentences.append("No feasible point was certified, and no proof that there is none.")
        if count := _faint_constants(program):
            sentences.append(
                f"In {count:,} of the rows the constant is at the level of rounding, and counts as given. "
                "If it stands for zero, make it zero."
            )
        by_rounding = (
            point is not None and point.nearly_feasible and not (program.curved.any() or point.feasible)
        )
    if verdict.lower > -np.inf:
        return sentences, by_rounding
    if not verdict.ill_posed:
        ray = ", and no direction that shows the problem unbounded" * verdict.facts.feasible
        sentences.append(f"No {side} bound was certified{ray}.")
    elif curved:
        sentences.append(
            f"No {side} bound was certified: the multipliers that were found lie on or too near the "
            "boundary of their cones, where the last digits of the data can decide whether the optimum is "
            "finite. Bounding the variables may help."
        )
    else:
        sentences.append(f"No {side} bound was certified: a term is lost in the rounding of larger ones.")
    return sentences, by_rounding or (verdict.ill_posed and not curved)


def _about_the_gap(translation: Translation, verdict: Verdict, tol: float) -> tuple[list[str], bool]:
    bracket, point, gap = verdict.facts.bracket, verdict.point, verdict.upper - verdict.lower
    sentences, hidden = [certified_digits(verdict.lower, verdict.upper)], translation.hidden
    open_sides = bracket.bounds.upper - bracket.bounds.lower > bracket.allowance(tol)
    if gap > bracket.allowance(tol)[-1]:
        sentences.append(f"The gap between its bounds, {gap:.1e}, is wider than tol allows.")
    elif open_sides[:-1].any():
        where = "in a block of variables that is independent of the rest"
        where = where if bracket.count > 1 else "once the objective's constant is left out"
        sentences.append(f"The gap is wider than tol allows {where}.")
    else:
        sentences.append("That does not tell whether the point's own value is within tol of it.")
    best, dual = bracket.point, bracket.dual
    if by_rounding := bool(open_sides[-1] and best and dual and abs(best.value - dual.value) < gap / 2):
        sentences.append("Most of it is allowance for rounding.")
    for looser in 10.0 ** np.arange(np.floor(np.log10(tol)) + 1, -1):
        if point and judge(point, violations(point, hidden, looser), bracket, looser) == Judgement.OPTIMAL:
            return [*sentences, f"The point is optimal within tol={looser:g}."], by_rounding
    return sentences, by_rounding


def _faint_constants(program: Program) -> int:
    """The rows whose constant is what rounding would leave of their terms, with each variable at 1."""
    terms = rounding(program.width) * program.apply(np.ones(program.width), magnitude=True)
    return int((program.is_constrained & (program.offset != 0) & (np.abs(program.offset) < terms)).sum())


def _spread(program: Program) -> float:
    """How far apart the sizes of the rows, the columns, and the largest constant and cost are."""
    rows = program.apply(np.ones(program.width), magnitude=True)
    columns = program.adjoint(np.ones(program.height), magnitude=True)
    largest = [program.offset_size.max(initial=0.0), program.cost_size.max(initial=0.0)]
    sizes = np.concatenate([rows, columns, largest])
    return sizes.max() / sizes.min(where=sizes > 0, initial=np.inf)
