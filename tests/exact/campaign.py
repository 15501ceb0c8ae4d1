"""One seed of the campaign: draw a problem, ask for a few reports, and audit each."""

import random
import warnings
from dataclasses import dataclass, field

import cvxpy as cp

import convexlin as cl
from tests.exact.audit import false_claims
from tests.exact.families import draw, family_of
from tests.exact.points import WRONG
from tests.exact.spelling import Spelling

RIGHT_POINT_SHARE, CLARABEL_SHARE, PROOF_SHARE = 0.8, 0.2, 0.06


@dataclass
class Outcome:
    """Each note starts with the seed and the call that it is about."""

    family: str
    reports: int = 0
    false: list[str] = field(default_factory=list)
    inconclusive: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def drawn(seed):
    rng = random.Random(seed)
    return rng, Spelling(rng, draw(rng, family_of(seed)))


def clarabel(problem):
    """Solves with Clarabel, and says whether that left a point."""
    try:
        problem.solve(solver="CLARABEL")
    except cp.SolverError:
        return False
    except BaseException as error:  # a Rust panic is no Exception, and its class cannot be imported
        if type(error).__name__ != "PanicException":
            raise
        return False
    return problem.status in cp.settings.SOLUTION_PRESENT


def calls(rng, spelling):
    """Yields (title, function, options), with the variables set for the call."""

    def verify(title):
        prove = rng.random() < PROOF_SHARE
        return f"verify{' and prove' * prove} {title}", cl.verify, {"prove": prove}

    model = spelling.model
    if model.minimiser is not None and rng.random() < RIGHT_POINT_SHARE:
        spelling.hold(model.minimiser)
        yield verify("the minimiser")
    for wrong in rng.sample(WRONG, rng.choice([1, 2])):
        spelling.hold(wrong(rng, model))
        yield verify(f"a point {wrong.__name__.replace('_', ' ')}")
    for variable in spelling.layout:
        variable.value = None
    yield "solve", cl.solve, {}
    if rng.random() < CLARABEL_SHARE and clarabel(spelling.problem):
        yield verify("Clarabel's answer")


def audit(seed, show=None):
    """`show`, such as print, is given the problem, its answer, and each point, report and fault."""
    rng, spelling = drawn(seed)
    outcome = Outcome(family_of(seed))
    if show:
        show(describe(spelling))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for title, function, options in calls(rng, spelling):
            try:
                report = function(spelling.problem, **options)
            except Exception as error:
                if show:
                    raise
                outcome.errors.append(f"seed {seed}, {title}: {error!r}")
                continue
            outcome.reports += 1
            faults = false_claims(spelling, spelling.held(), report)
            outcome.false += [f"seed {seed}, {title}: {name}: {fault}" for name, fault in faults.items()]
            if report.status == "inconclusive":
                outcome.inconclusive.append(f"seed {seed}, {title} ({spelling.model.status} problem)")
            if show:
                show(
                    f"\n== {title}\npoint: {_listed({v.name(): v.value for v in spelling.layout})}\n{report}"
                )
                show(f"multipliers: {report.multipliers}\nwitness: {report.witness}")
                for name, fault in faults.items():
                    show(f"FALSE {name}: {fault}")
    return outcome


def _listed(arrays):
    return {name: None if value is None else value.tolist() for name, value in arrays.items()}


def describe(spelling):
    model, sign = spelling.model, -1 if spelling.model.maximise else 1
    # cvxpy prints arrays to two decimals, so the data follow in full.
    lines = [str(spelling.problem), "\nIn full, as a minimisation:"]
    lines += [f"  {float(term.weight)!r} × {term.kind} {term.rows}" for term in model.objective]
    for label, written in spelling.written.items():
        lines += [f"  {label}: {c.cone} {c.rows}" for c in written.constraints]
    lines.append(
        f"exactly: {model.status}, p* = {sign * float(model.optimum)}, "
        f"d* = {sign * float(model.dual_optimum)}, Slater {model.slater}, dual attained {model.dual_attained}"
    )
    if model.minimiser is not None:
        lines.append(f"minimiser: {_listed(spelling.arrays(model.minimiser))}")
    return "\n".join(lines)
