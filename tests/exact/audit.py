"""Every field of a report, checked against the exact answer. Unknown findings and infinite bounds pass."""

from fractions import Fraction
from functools import cached_property
from math import inf, isclose, isnan

import numpy as np

from tests.exact import thresholds
from tests.exact.conflicts import conflict_faults
from tests.exact.lagrange import BadMultiplier, least_value, weighted_constraints
from tests.exact.model import magnitude, total
from tests.exact.prices import kink_faults, uniqueness_faults
from tests.exact.thresholds import LAST_DIGITS, is_finite, must_accept_row, must_reject_row
from tests.exact.witnesses import witness_faults


class Case:
    """A report on `point`, which is None if the variables held none. Values are read as of a minimisation."""

    def __init__(self, spelling, point, report):
        self.spelling, self.model, self.point, self.report = spelling, spelling.model, point, report
        self.tol, self.sign = Fraction(report.tol), -1 if self.model.maximise else 1
        self.lower, self.upper = (
            (report.lower, report.upper) if self.sign > 0 else (-report.upper, -report.lower)
        )
        self.dual_value = self.sign * report.dual_value

    @cached_property
    def rejected_rows(self):
        """The labels of the constraints that the point violates beyond doubt."""
        return [
            label
            for label, written in self.spelling.written.items()
            if any(must_reject_row(c, self.point, self.tol) for c in written.constraints)
        ]

    @cached_property
    def violates_a_maximum(self):
        """The only term of max(…) ≤ 0 is the maximum, so its pieces' terms need excuse nothing."""
        maxima = [written for written in self.spelling.written.values() if written.form == "max"]
        return any(c.violation(self.point) > 0 for written in maxima for c in written.constraints)

    @cached_property
    def value_errors(self):
        return list(thresholds.value_errors(self.model, self.point, self.tol))

    @cached_property
    def priced(self):
        try:
            return magnitude(weighted_constraints(self.spelling, self.report.multipliers), self.model.anchor)
        except BadMultiplier:  # a fault of that field; here it only excuses nothing
            return 0

    def exceeds(self, number, limit, *, exactly=False):
        """Whether number > limit, by more than a bound may miss."""
        if not number > limit or exactly or not (is_finite(number) and is_finite(limit)):
            return number > limit
        witness = self.report.witness
        points = [x for x in (self.point, witness and self.spelling.read(witness.point)) if x]
        room = thresholds.bound_allowance(self.model, Fraction(limit), points, self.priced, self.tol)
        return Fraction(number) - Fraction(limit) > room

    def shown(self, value):
        return self.sign * float(value)


def _status(case):
    model, status, x = case.model, case.report.status, case.point
    if status in ("infeasible", "unbounded", "unattained") and status != model.status:
        yield f"{status}, but the problem is {model.status} at {case.shown(model.optimum)}"
    elif status == "optimal" and (x is None or not is_finite(model.optimum)):
        yield f"optimal, but the problem is {model.status}" + (" and there is no point" if x is None else "")
    elif status == "optimal" and case.rejected_rows:
        yield f"optimal, but the point violates {case.rejected_rows[0]}"
    elif status == "optimal":
        for part, (error, room) in enumerate(case.value_errors):
            if abs(error) > room:
                where = f"block {part}" if part else "the value"
                yield f"optimal, but {where} is off by {float(error):.3g}, and may be by {float(room):.3g}"
                break
    elif (
        status == "not_optimal"
        and x is not None
        and model.minimiser is not None
        and all(must_accept_row(c, x, case.tol) for c in model.constraints)
        and not case.violates_a_maximum
        and thresholds.must_accept_value(model, x, case.tol)
    ):
        yield "not_optimal, but the point is feasible and optimal well within the tolerance"


def _value(case):
    model, value, x = case.model, case.sign * case.report.value, case.point
    if not is_finite(value):
        if value != model.optimum and not (value == inf and (x is None or case.rejected_rows)):
            yield f"{case.report.value} is neither the optimum nor the objective at the point"
    elif x is None:
        yield f"{case.report.value}, but there is no point"
    elif abs(Fraction(value) - total(model.objective, x)) > LAST_DIGITS * magnitude(model.objective, x):
        yield f"{case.report.value}, but the objective is {case.shown(total(model.objective, x))}"


def _bracket(case):
    report, optimum = case.report, case.model.optimum
    bracket = f"{'proved ' * report.proved}[{report.lower}, {report.upper}]"
    if not report.lower <= report.upper:
        yield f"{bracket} is not an interval"
    elif case.exceeds(case.lower, optimum, exactly=report.proved) or case.exceeds(
        -case.upper, -optimum, exactly=report.proved
    ):
        yield f"{bracket} excludes {case.shown(optimum)}"


def _gap(case):
    report = case.report
    width = 0 if report.lower == report.upper else report.upper - report.lower
    if not isclose(report.gap, width, rel_tol=LAST_DIGITS) or not report.relative_gap >= 0:
        yield f"{report.gap}, or {report.relative_gap} relatively, but the bracket is {width} wide"


def _dual_value(case):
    model, value, best = case.model, case.dual_value, case.model.dual_optimum
    if isnan(value):
        if model.status != "infeasible":
            yield "nan"
    elif case.exceeds(value, best):
        yield f"{case.report.dual_value} is beyond d* = {case.shown(best)}"
    elif case.report.strong_duality == "fails" and value < best:
        x = case.point or model.anchor
        # It is only a lower bound, and an inconclusive report says by its gap how rough its bounds are.
        rough = case.report.gap if case.report.status == "inconclusive" else 0
        if not (is_finite(value) and is_finite(best)) or best - Fraction(value) - rough > (
            thresholds.value_allowance(model, best, model.anchor, x, case.tol)
        ):
            yield f"{case.report.dual_value} is given for d* = {case.shown(best)}, across a duality gap"


def _weak_duality(case):
    if not case.report.weak_duality:
        yield "False, but weak duality always holds"
    elif case.exceeds(case.dual_value, case.upper):
        yield f"True, but the dual value {case.report.dual_value} lies beyond the primal's bound"


def _finding(claim, truth):
    if claim not in ("unknown", "holds" if truth else "fails"):
        yield f"{claim}, but it {'holds' if truth else 'fails'}"


def _strong_duality(case):
    model = case.model
    gap = 0 if model.optimum == model.dual_optimum else model.optimum - model.dual_optimum
    # A gap within the tolerance of the whole can be neither required nor forbidden to show.
    if gap and is_finite(gap):
        anchor = model.anchor
        if gap <= thresholds.value_allowance(model, model.optimum, anchor, anchor, case.tol):
            return
    yield from _finding(case.report.strong_duality, gap == 0)


def _slater(case):
    yield from _finding(case.report.slater, case.model.slater)


def _dual_attained(case):
    claim, model = case.report.dual_attained, case.model
    # Where the dual is infeasible, every multiplier "attains" −∞, and either answer can be defended.
    if claim is not None and model.dual_optimum > -inf and claim != model.dual_attained:
        yield f"{claim}, but it is {model.dual_attained}"


def _suboptimal(case, multipliers):
    """Optimal multipliers keep the Lagrangian above d* everywhere. At the minimiser that is complementary
    slackness, and around it stationarity."""
    model, anchor = case.model, case.model.anchor
    try:
        terms = weighted_constraints(case.spelling, multipliers)
    except BadMultiplier as error:
        yield str(error)
        return
    steps = [Fraction(1, 2**12), Fraction(1, 2**5), 4]
    least = least_value([*model.objective, *terms], anchor, model.units, steps)
    room = thresholds.value_allowance(model, model.optimum, anchor, case.point or anchor, case.tol)
    if least < model.optimum - room - LAST_DIGITS * magnitude(terms, anchor):
        yield f"the Lagrangian reaches {case.shown(least)}, and the optimum is {case.shown(model.optimum)}"


def _claims_optimal_multipliers(case):
    report = case.report
    return report.status == "optimal" and report.dual_attained and report.multipliers and case.model.regular


def _multipliers(case):
    if _claims_optimal_multipliers(case):
        yield from _suboptimal(case, case.report.multipliers)


def _shadow_prices(case):
    """A unique multiplier is the slope of the optimum, so prices read back as multipliers must be optimal."""
    yield from kink_faults(case)
    if not _claims_optimal_multipliers(case) or not all(b.unique_multipliers for b in case.model.blocks):
        return
    if thresholds.has_a_near_kink(case.model):
        return
    signs = {">=": 1, "NonNeg": 1, "<=": -1, "max": -1, "==": -1}
    written, held = case.spelling.written, case.report.multipliers
    implied = {
        label: case.sign * signs[written[label].form] * np.asarray(price)
        for label, price in case.report.shadow_prices.items()
        if label in written and written[label].form in signs and not np.isnan(price).any()  # NaN is no claim
    }
    if not all(np.array_equal(value, held.get(label)) for label, value in implied.items()):
        yield from _suboptimal(case, {**held, **implied})


def _kkt(case):
    kkt, x = case.report.kkt, case.point
    overall = [kkt.stationarity, kkt.primal_feasibility, kkt.dual_feasibility, kkt.complementary_slackness]
    if not all(residual >= 0 for residual in overall):
        yield f"the residuals are {overall}"
    if x is None:
        return
    residuals = {label: entry.primal_feasibility.value for label, entry in kkt.constraints.items()}
    for label, written in case.spelling.written.items():
        residual = residuals.get(label, inf)
        if min(residual, kkt.primal_feasibility) <= case.tol and label in case.rejected_rows:
            yield f"{label} is violated, but the residual is {min(residual, kkt.primal_feasibility)}"
        elif case.tol < residual < inf and all(c.holds(x) for c in written.constraints):
            yield f"{label} holds, but its residual is {residual}"
    if case.tol < kkt.primal_feasibility < inf and all(c.holds(x) for c in case.model.constraints):
        yield f"the point is feasible, but the residual is {kkt.primal_feasibility}"
    # A violation that is reported, however small, can be worth any amount.
    if max(overall) <= LAST_DIGITS and not kkt.primal_feasibility and is_finite(case.model.optimum):
        error, room = case.value_errors[0]
        if error > room:
            yield f"all four residuals vanish, but the value is off by {float(error):.3g}"


CHECKS = {
    "status": _status,
    "value": _value,
    "bracket": _bracket,
    "gap": _gap,
    "dual_value": _dual_value,
    "weak_duality": _weak_duality,
    "strong_duality": _strong_duality,
    "slater": _slater,
    "dual_attained": _dual_attained,
    "multipliers": _multipliers,
    "shadow_prices": _shadow_prices,
    "multipliers_unique": uniqueness_faults,
    "conflict": conflict_faults,
    "kkt": _kkt,
    "witness": witness_faults,
}


def false_claims(spelling, point, report):
    """{field: what is false in it}."""
    case = Case(spelling, point, report)
    faults = {field: "; ".join(check(case)) for field, check in CHECKS.items()}
    return {field: fault for field, fault in faults.items() if fault}
