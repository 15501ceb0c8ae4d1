"""Every lower bound rests on each rule's conjugate, so that is tested against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from convexlin.duality.atoms.entropy import (
    Exp,
    LogSumExp,
    NegativeEntropy,
    NegativeLog,
    RelativeEntropy,
    Softplus,
)
from convexlin.duality.atoms.norms import NegativeGeometricMean, Norm
from convexlin.duality.atoms.piecewise import Kink, Max
from convexlin.duality.atoms.powers import AbsPower, FallingPower
from convexlin.duality.atoms.quadratic import Huber, Quadratic, SquaresOverLinear
from convexlin.duality.program.affine import Data

RULES = [
    *(
        (rule, 1)
        for rule in (Kink(-1, 1), Kink(0, 1), Huber(), Exp(), Softplus(), NegativeLog(), NegativeEntropy())
    ),
    *(
        (rule, 1)
        for rule in (AbsPower(2), AbsPower(4), AbsPower(1.5, True), FallingPower(0.3), FallingPower(-2))
    ),
    *((rule, 3) for rule in (Max(), LogSumExp(), Norm(2), Norm(1.3), Norm(5), SquaresOverLinear())),
    (RelativeEntropy(), 2),
    (NegativeGeometricMean(np.array([[0.2, 0.3, 0.5]])), 3),
    (Quadratic(Data(np.array([[1.0, -1], [-1, 1]]))), 2),
]


def in_domain(rule, width, rng):
    a = 2 * rng.normal(size=(1, width))
    return np.where(np.array(rule.edges(width), bool), np.abs(a), a)


def fenchel_young_gap(rule, a, state):
    with np.errstate(divide="ignore"):
        return (rule.value(a) + rule.conjugate(state) - (rule.slope(state) * a).sum(axis=1)).item()


@pytest.mark.parametrize(("rule", "width"), RULES, ids=lambda value: type(value).__name__)
@given(seed=st.integers(0, 10**6))
def test_a_tangent_lies_below_and_the_gradients_touches(rule, width, seed):
    rng = np.random.default_rng(seed)
    a, elsewhere = in_domain(rule, width, rng), in_domain(rule, width, rng)
    rounding = 1e-12 * (1 + abs(rule.value(a).item()))
    assert abs(fenchel_young_gap(rule, a, rule.gradient(a))) <= rounding
    assert fenchel_young_gap(rule, a, rule.gradient(elsewhere)) >= -rounding
    assert fenchel_young_gap(rule, a, rule.clip(3 * rng.normal(size=a.shape))) >= -rounding
