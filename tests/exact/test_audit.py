"""The audit passes true reports, written out here, and catches a falsehood planted in any one field."""

import random
from dataclasses import replace
from fractions import Fraction
from math import inf

import numpy as np
import pytest

from convexlin.duality.report import KKT, Conflict, ConflictRow, Report, Status, Witness
from tests.exact import changes
from tests.exact.audit import CHECKS, false_claims
from tests.exact.faces import closed_forms, matrix
from tests.exact.model import Block, Model, Term, constraint, linear, variable
from tests.exact.polyhedral import solved
from tests.exact.spelling import Spelling

x, y, z = map(variable, ("x0", "x1", "z0"))


class FirstChoice(random.Random):
    """Spells with scalar variables, and labels the constraints c0, c1, … in order, each as `>=`."""

    def random(self):
        return 0.55

    def choice(self, options):
        return options[0]

    def shuffle(self, items):
        items.reverse()


def block(objective, *rows, names=("x0", "x1")):
    return solved(random.Random(0), names, objective, [constraint("nonneg", row) for row in rows])


def point(*values):
    return dict(zip(("x0", "x1", "z0"), map(Fraction, values), strict=False))


def arrays(*values):
    return {name: np.array(float(value)) for name, value in point(*values).items()}


def claim(status, value, optimum, **fields):
    known = {"dual_value": optimum, "strong_duality": "holds", "slater": "holds", "dual_attained": None}
    blank = {"kkt": KKT(), "multipliers": {}, "shadow_prices": {}, "weak_duality": True}
    return Report(
        Status(status), "", "minimize", 1e-6, value, optimum, optimum, 0.0, 0.0, **known | blank | fields
    )


def better(*values, amount):
    return Witness("better_point", "", amount=amount, point=arrays(*values))


def violated(label, amount):
    return Witness("violated_constraint", "", label, (), amount)


def farkas(*multipliers, amount=1.0):
    return Witness("infeasibility", "", amount=amount, multipliers=labelled(*multipliers))


def ray(start, direction):
    return Witness("direction", "", point=arrays(*start), direction=arrays(*direction))


def curve(*points):
    return Witness("curve", "", point=arrays(0, 1), curve=tuple(arrays(*p) for p in points))


def attained(multiplier):
    return {"dual_attained": True, "multipliers": labelled(multiplier)}


def labelled(*values):
    return {f"c{i}": np.array(value, dtype=float) for i, value in enumerate(values)}


# min x² + y with x ≥ 1, y ≥ 2 and y ≤ 1e10. The optimum is 3, with multipliers 2, 1 and 0.
QP = block([Term("squares", (x,)), linear(y)], x - 1, y - 2, 10**10 - y)
HUGE = changes.scaled_objective(block([linear(z)], z - 1, names=("z0",)), 2**30)
# min x + y with xy ≥ 1 as a matrix, and min 3x + 4y in a disc of radius 5.
SDP = Block(QP.units, (linear(x + y),), (matrix([x, 1], [1, y]),), 2, 2, point(1, 1))
DISC = Block(QP.units, (linear(3 * x + 4 * y),), (constraint("soc", 5, x, y),), -25, -25, point(-3, -4))
FINITE, INFINITE = closed_forms(FirstChoice(), "x")
PRICES = labelled(2, 1, 0)
SOLVED = {"dual_attained": True, "multipliers": PRICES, "shadow_prices": PRICES, "kkt": KKT(0, 0, 0, 0)}
GAP = {"dual_value": -1.0, "strong_duality": "fails", "slater": "fails", "dual_attained": True}
NO_POINT = {"slater": "fails", "witness": farkas(1, 1)}
# min x with x ≥ 1 and 2x ≥ 2, whose prices are the largest multipliers.
KINK = block([linear(x)], x - 1, 2 * x - 2)
AT_A_KINK = {"dual_attained": True, "multipliers": labelled(0.5, 0.25), "shadow_prices": labelled(1, 0.5)}
THREE_ROWS = block([linear(x)], x - 1, -x, y)


def conflict(irreducible=True, **changes):
    rows = [ConflictRow(label, 0, 1.0, change, True) for label, change in changes.items()]
    return {"conflict": Conflict(rows, 1.0, irreducible)}


TRUE = {
    "right": ([QP], point(1, 2), claim("optimal", 3.0, 3.0, **SOLVED)),
    "worse": ([QP], point(2, 2), claim("not_optimal", 6.0, 3.0, witness=better(1, 2, amount=3.0))),
    "outside": ([QP], point(0, 3), claim("not_optimal", 3.0, 3.0, witness=violated("c0", 1.0))),
    "beside a huge block": ([QP, HUGE], point(2, 2, 1), claim("not_optimal", 2.0**30 + 6, 2.0**30 + 3)),
    "matrix": ([SDP], point(1, 1), claim("optimal", 2.0, 2.0, **attained([[1, -1], [-1, 1]]))),
    "indefinite": ([SDP], point(1.5, 0.5), claim("not_optimal", 2.0, 2.0)),
    "disc": ([DISC], point(-3, -4), claim("optimal", -25.0, -25.0, **attained(5))),
    "outside the disc": ([DISC], point(1, -7), claim("not_optimal", -25.0, -25.0)),
    "gap": ([FINITE["gap"]], point(0, 1), claim("optimal", 0.0, 0.0, **GAP)),
    "kink": ([KINK], point(1, 0), claim("optimal", 1.0, 1.0, **AT_A_KINK)),
    "three rows": ([THREE_ROWS], None, claim("infeasible", inf, inf, slater="fails")),
    "infeasible": ([block([linear(x)], x - 1, -x)], None, claim("infeasible", inf, inf, **NO_POINT)),
    "ray": (
        [block([linear(x)], x + y)],
        None,
        claim("unbounded", -inf, -inf, witness=ray((0, 0), (-1, 1))),
    ),
    "curve": (
        [INFINITE["parabola"]],
        None,
        claim("unbounded", -inf, -inf, witness=curve((-1, 1), (-3, 9))),
    ),
}

# The field, the true report, and what is changed in it.
PLANTED = [
    ("status", "right", {"status": "not_optimal"}),
    ("status", "right", {"status": "infeasible"}),
    ("status", "right", {"status": "unbounded"}),
    ("status", "right", {"status": "unattained"}),
    ("status", "worse", {"status": "optimal", "witness": None}),
    ("status", "outside", {"status": "optimal", "witness": None}),
    ("status", "beside a huge block", {"status": "optimal"}),
    ("status", "infeasible", {"status": "unbounded", "witness": None}),
    ("status", "indefinite", {"status": "optimal"}),
    ("status", "outside the disc", {"status": "optimal"}),
    ("value", "right", {"value": 3 + 1e-10}),
    ("value", "worse", {"value": inf}),
    ("value", "infeasible", {"value": 0.0}),
    ("bracket", "right", {"lower": 3 + 1e-10, "upper": 3 + 1e-10}),
    ("bracket", "right", {"lower": 3 - 1e-10, "upper": 3 - 1e-10, "dual_value": -inf}),
    ("bracket", "right", {"lower": 3 + 1e-15, "upper": 3 + 1e-15, "proved": True}),
    ("bracket", "gap", {"lower": -1.0, "upper": -1.0}),
    ("bracket", "ray", {"lower": -1e30, "upper": -1e30}),
    ("gap", "right", {"upper": 4.0}),
    ("gap", "right", {"relative_gap": np.nan}),
    ("dual_value", "right", {"dual_value": 3 + 1e-10, "upper": inf, "gap": inf}),
    ("dual_value", "gap", {"dual_value": 0.0}),
    ("dual_value", "gap", {"dual_value": -1.001}),
    ("weak_duality", "right", {"weak_duality": False}),
    ("strong_duality", "right", {"strong_duality": "fails"}),
    ("strong_duality", "gap", {"strong_duality": "holds"}),
    ("slater", "right", {"slater": "fails"}),
    ("slater", "gap", {"slater": "holds"}),
    ("slater", "infeasible", {"slater": "holds"}),
    ("dual_attained", "right", {"dual_attained": False}),
    ("dual_attained", "infeasible", {"dual_attained": True}),
    ("multipliers", "right", {"multipliers": labelled(2.2, 1, 0)}),
    ("multipliers", "right", {"multipliers": labelled(2, 1.001, 0)}),
    ("multipliers", "right", {"multipliers": labelled(2, 1, -1e-20)}),
    ("multipliers", "right", {"multipliers": labelled(2, 1 + 1e-9, 1e-9)}),
    ("multipliers", "matrix", attained([[1, -1.001], [-1.001, 1]])),
    ("multipliers", "matrix", attained([[1, -0.999], [-0.999, 1]])),
    ("multipliers", "disc", attained(4.5)),
    ("shadow_prices", "right", {"shadow_prices": labelled(-2, -1, 0)}),
    ("shadow_prices", "right", {"shadow_prices": labelled(2, 0.5, 0)}),
    ("shadow_prices", "kink", {"shadow_prices": labelled(0.5, 0.25)}),
    ("multipliers_unique", "kink", {"unique": True}),
    ("multipliers_unique", "right", {"unique": False}),
    ("conflict", "three rows", conflict(c0=-1, c2=-1)),
    ("conflict", "three rows", conflict(c0=-1, c1=-1, c2=inf)),
    ("conflict", "three rows", conflict(c0=-1, c1=-2)),
    ("conflict", "three rows", conflict(c0=-1, c1=1)),
    ("kkt", "right", {"kkt": KKT(0, 0.1, 0, 0)}),
    ("kkt", "right", {"kkt": KKT(np.nan, 0, 0, 0)}),
    ("kkt", "outside", {"kkt": KKT(1, 0, 0, 1)}),
    ("kkt", "worse", {"kkt": KKT(0, 0, 0, 0)}),
    ("witness", "worse", {"witness": better(0, 3, amount=3.0)}),
    ("witness", "worse", {"witness": better(2, 3, amount=7.0)}),
    ("witness", "worse", {"witness": better(1, 3, amount=3.0)}),
    ("witness", "outside", {"witness": violated("c1", 1.0)}),
    ("witness", "outside", {"witness": violated("c0", 2.0)}),
    ("witness", "infeasible", {"witness": farkas(1, 1 + 1e-9)}),
    ("witness", "infeasible", {"witness": farkas(-1, -1)}),
    ("witness", "infeasible", {"witness": farkas(1, 1, amount=2.0)}),
    ("witness", "infeasible", {"witness": farkas(1, 0, amount=0.0)}),
    ("witness", "ray", {"witness": ray((-1, 0), (-1, 1))}),
    ("witness", "ray", {"witness": ray((0, 0), (-1, 1 - 1e-9))}),
    ("witness", "ray", {"witness": farkas()}),
    ("witness", "curve", {"witness": ray((0, 1), (0, 1))}),
    ("witness", "curve", {"witness": curve((-1, 1), (-3, 8))}),
    ("witness", "curve", {"witness": curve((-1, 1), (-1, 9))}),
]


def faults(name, **changed):
    blocks, held, report = TRUE[name]
    if deferred := {key: changed.pop(key) for key in ("conflict", "unique") if key in changed}:
        changed["_deferred"] = dict.fromkeys(("conflict", "unique")) | deferred
    return false_claims(Spelling(FirstChoice(), Model(tuple(blocks))), held, replace(report, **changed))


@pytest.mark.parametrize("name", TRUE)
def test_a_true_report_passes(name):
    assert faults(name) == {}


@pytest.mark.parametrize("name", TRUE)
def test_a_report_that_claims_nothing_passes(name):
    unknown = {"strong_duality": "unknown", "slater": "unknown", "dual_attained": None, "witness": None}
    unbounded = {"lower": -inf, "upper": inf, "gap": inf, "dual_value": -inf}
    assert faults(name, status="inconclusive", **unknown, **unbounded) == {}


def test_true_claims_that_are_computed_on_first_use_pass():
    assert faults("right", unique=True) == faults("kink", unique=False) == {}
    assert faults("three rows", **conflict(c0=-1, c1=-1)) == {}
    assert faults("three rows", **conflict(False, c0=-1, c1=-1, c2=inf)) == {}


def test_a_bracket_without_a_proof_may_miss_in_the_last_digits():
    assert faults("right", lower=3 + 1e-15, upper=3 + 1e-15) == {}


@pytest.mark.parametrize(("field", "name", "changed"), PLANTED)
def test_a_planted_falsehood_is_caught_in_its_field(field, name, changed):
    assert list(faults(name, **changed)) == [field]


def test_a_falsehood_is_planted_in_every_field():
    assert {field for field, _, _ in PLANTED} == set(CHECKS)
