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
from convexlin.duality.atoms.piecewise import Kink, Max, SumLargest
from convexlin.duality.atoms.powers import AbsPower, FallingPower
from convexlin.duality.atoms.quadratic import Huber, Quadratic, SquaresOverLinear
from convexlin.duality.atoms.spectral import LargestEigenvalues, NegativeLogDet, NuclearNorm
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Affine
from convexlin.duality.program.assembly import Assembly
from convexlin.duality.program.products import Data
from convexlin.duality.search.dual_steps import touching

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


def matrix_with(spectrum, rng):
    basis = np.linalg.qr(rng.normal(size=(len(spectrum),) * 2))[0]
    return basis * spectrum @ basis.T


# The epigraph, and its function of the eigenvalues in falling order.
EPIGRAPHS = [
    (LargestEigenvalues(4, 1.0), lambda values: values[0]),
    (LargestEigenvalues(4, 0.5), lambda values: values[0] / 2),
    (LargestEigenvalues(4, 2.0), lambda values: values[:2].sum()),
    (LargestEigenvalues(4, 2.5), lambda values: values[:2].sum() + values[2] / 2),
    (NuclearNorm(4, 4), lambda values: np.abs(values).sum()),
    (NegativeLogDet(4), lambda values: -np.log(values).sum()),
]


def at_minimiser(rule, a):
    assembly = Assembly()
    value = assembly.lift(rule, Affine.pick(assembly.columns(len(a))))
    program = assembly.finish(value, np.zeros(assembly.width, int))[0]
    z, (lift,) = np.zeros(program.width), assembly.lifts
    z[: len(a)], z[lift.columns] = a, rule.minimiser(a)
    return PrimalPoint(program, z), lift


@pytest.mark.parametrize(("rule", "function"), EPIGRAPHS, ids=lambda value: type(value).__name__)
@given(seed=st.integers(0, 10**6))
def test_an_epigraphs_closed_forms_are_feasible_and_touch(rule, function, seed):
    """Whole eigenvalues often tie or vanish. The dual's value is −f*, so this is Fenchel–Young again."""
    rng, least = np.random.default_rng(seed), 1 if isinstance(rule, NegativeLogDet) else -1
    spectra = -np.sort(-rng.integers(least, 4, (2, 4)))
    a, elsewhere = (matrix_with(spectrum, rng).ravel() for spectrum in spectra)
    point, lift = at_minimiser(rule, a)
    assert point.value == pytest.approx(function(spectra[0]), abs=1e-12)
    assert point.excess(np.ones(point.program.height)).max() <= 1e-12

    (slope, project), state = rule.subdifferential(a, 1e-9), touching(point).state.copy()
    slope = slope if project is None else slope + project(rng.uniform(-0.01, 0.01, len(a)))
    for block, matrix in zip(lift.blocks, rule.multipliers(slope, point.z[lift.columns]), strict=True):
        assert np.linalg.eigvalsh(matrix)[0] >= -1e-12
        state[block.rows] = matrix.ravel()
    dual = DualPoint(point.program, state)
    assert dual.residual == pytest.approx(np.pad(slope, (0, point.program.width - len(a))), abs=1e-12)
    assert dual.value + slope @ a == pytest.approx(point.value, abs=1e-12)
    assert dual.value + slope @ elsewhere <= function(spectra[1]) + 1e-12


@given(seed=st.integers(0, 10**6), count=st.sampled_from([0.5, 1, 2, 2.25, 4.5]))
def test_the_largest_entries_are_summed(seed, count):
    a = np.random.default_rng(seed).integers(-2, 3, 5).astype(float)
    shares = np.clip(count - np.arange(5), 0, 1)
    assert at_minimiser(SumLargest(1, 5, count), a)[0].value == shares @ np.sort(a)[::-1]
