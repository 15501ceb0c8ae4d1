"""min w·f(ax + b) + cx over an interval, for the smooth atoms, solved by bisection in 400-bit arithmetic."""

import random
import warnings
from dataclasses import dataclass
from math import inf

import cvxpy as cp
import mpmath

import convexlin as cl
from tests.exact.campaign import Outcome
from tests.exact.thresholds import BAND, LAST_DIGITS

M = mpmath.mp.clone()
M.prec = 400

# The atom, its value, its slope, the left end of its domain, and its slopes at the domain's two ends.
CURVES = {
    "exp": (cp.exp, M.exp, M.exp, -inf, (0, inf)),
    "logistic": (cp.logistic, lambda u: M.log1p(M.exp(u)), lambda u: 1 / (1 + M.exp(-u)), -inf, (0, 1)),
    "log": (lambda u: -cp.log(u), lambda u: -M.log(u), lambda u: -1 / u, 0, (-inf, 0)),
    "log1p": (lambda u: -cp.log1p(u), lambda u: -M.log1p(u), lambda u: -1 / (1 + u), -1, (-inf, 0)),
    "inv_pos": (cp.inv_pos, lambda u: 1 / u, lambda u: -1 / u**2, 0, (-inf, 0)),
    "sqrt": (lambda u: -cp.sqrt(u), lambda u: -M.sqrt(u), lambda u: -1 / (2 * M.sqrt(u)), 0, (-inf, 0)),
    "entr": (lambda u: -cp.entr(u), lambda u: u * M.log(u), lambda u: 1 + M.log(u), 0, (-inf, inf)),
    "cube": (lambda u: cp.power(u, 3), lambda u: u**3, lambda u: 3 * u**2, 0, (0, inf)),
    "quartic": (lambda u: cp.power(u, 4), lambda u: u**4, lambda u: 4 * u**3, -inf, (-inf, inf)),
    "huber": (
        cp.huber,
        lambda u: u**2 if abs(u) < 1 else 2 * abs(u) - 1,
        lambda u: 2 * max(-1, min(u, 1)),
        -inf,
        (-2, 2),
    ),
}
FAR, NEAR = M.mpf(10) ** 60, M.mpf(10) ** -80


@dataclass
class Curve:
    name: str
    w: float
    a: float  # positive
    b: float
    c: float
    low: float
    high: float

    def __post_init__(self):
        self.atom, self.f, self.slope, self.edge, self.limits = CURVES[self.name]

    def argument(self, x):
        return self.a * M.mpf(x) + self.b

    def value(self, u):
        return self.w * self.f(u) + self.c * (u - self.b) / self.a

    def terms(self, u):
        x = (u - self.b) / self.a
        inherited = abs(self.slope(u)) * (abs(u - self.b) + abs(self.b)) if x or self.b else 0
        return self.w * abs(self.f(u)) + abs(self.c * x), self.w * inherited

    def answer(self):
        """The status, the optimum, and the argument of the atom there."""
        low, high = max(self.argument(self.low), self.edge + NEAR), self.argument(self.high)
        if high <= low:
            return "infeasible" if high < low - 2 * NEAR else None, inf, None
        target = -M.mpf(self.c) / self.a / self.w
        for end, limit, sign in zip((low, high), self.limits, (-1, 1), strict=True):
            if M.isinf(end) and sign * (target - limit) >= 0:
                falls = target != limit or self.name in ("log", "log1p", "sqrt")
                return ("unbounded", -inf, None) if falls else ("unattained" if not self.c else None, 0, None)
        low, high = M.asinh(max(low, -FAR)), M.asinh(min(high, FAR))
        for _ in range(330):
            middle = (low + high) / 2
            low, high = (middle, high) if self.slope(M.sinh(middle)) < target else (low, middle)
        u = M.sinh(high)
        return "optimal" if abs(u) < 1e30 and abs(self.value(u)) < 1e100 else None, self.value(u), u


def draw(rng):
    def size(digits):
        return rng.choice([1.0, rng.uniform(0.5, 5), 10.0 ** rng.randint(-digits, digits)])

    def signed(digits):
        return rng.choice([-1, 1]) * size(digits)

    low, high = sorted([signed(10), signed(10)])
    low, high = rng.choice([low, -inf]), rng.choice([high, inf])
    b, c = (rng.choice([0, 1, 1]) * signed(digits) for digits in (6, 8))
    return Curve(rng.choice(list(CURVES)), size(8), size(4), b, c, low, high)


def spelled(rng, curve, x):
    term, rest = curve.atom(curve.a * x + curve.b), [x >= curve.low] * (curve.low > -inf)
    rest += [x <= curve.high] * (curve.high < inf)
    t = cp.Variable(name="t") if rng.random() < 0.3 else None
    objective = curve.w * (term if t is None else t) + curve.c * x
    return cp.Problem(cp.Minimize(objective), rest + ([] if t is None else [term <= t])), t, term


def faults(curve, answer, report):
    status, optimum, u = answer
    if report.status in ("infeasible", "unbounded", "unattained") and report.status != status:
        yield f"{report.status}, but the problem is {status}"
    if report.status == "optimal" and status in ("infeasible", "unbounded"):
        yield f"optimal, but the problem is {status}"
    rounding = float(LAST_DIGITS) * sum(curve.terms(u)) + 1e-30 * curve.w if u is not None else 0
    if report.lower - rounding > optimum or report.upper + rounding < optimum:
        yield f"[{report.lower}, {report.upper}] excludes {float(optimum)}"
    allowance = BAND * report.tol * max(abs(optimum), 1) + 64 * rounding
    if report.status == "optimal" and abs(report.value - optimum) > allowance:
        yield f"optimal at {report.value}, but the optimum is {float(optimum)}"


def audit(seed):
    rng = random.Random(seed)
    while (answer := (curve := draw(rng)).answer())[0] is None:
        pass
    x, outcome = cp.Variable(name="x"), Outcome(curve.name)
    problem, t, term = spelled(rng, curve, x)
    best = 1.0 if answer[2] is None else float((answer[2] - curve.b) / curve.a)
    wrong = best + rng.choice([-1, 1]) * 10.0 ** rng.randint(-5, 1) * rng.choice([1, abs(best)])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for title, point in (
            ("solve", None),
            ("verify the minimiser", best),
            ("verify another point", wrong),
        ):
            x.value = point
            if t is not None:
                t.save_value(None if point is None else term.value)
            try:
                report = cl.solve(problem) if point is None else cl.verify(problem)
            except Exception as error:
                outcome.errors.append(f"seed {seed}, {title}: {curve}: {error!r}")
                continue
            outcome.reports += 1
            outcome.false += [
                f"seed {seed}, {title}: {curve}: {fault}" for fault in faults(curve, answer, report)
            ]
            if report.status == "inconclusive":
                outcome.inconclusive.append(f"seed {seed}, {title}: {curve} ({answer[0]} problem)")
    return outcome
