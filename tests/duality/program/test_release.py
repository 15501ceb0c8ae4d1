"""A lowering drops its long intermediate results, and makes them again when a Parameter needs them."""

import cvxpy as cp
import numpy as np
import pytest

from convexlin.duality.program import lowering
from convexlin.duality.program.translation import Translation


@pytest.mark.parametrize("place", ["cost", "offset", "factor"])
def test_a_released_lowering_gives_the_program_of_a_fresh_one(place, monkeypatch):
    rng, w, xi, p = (
        np.random.default_rng(0),
        cp.Variable(3),
        cp.Variable(20),
        cp.Parameter(nonneg=True, value=1),
    )
    cost, offset, factor = (p if own == place else 2 for own in ("cost", "offset", "factor"))
    f = rng.normal(size=(20, 3)) @ w + rng.normal(size=20)
    losses = cost * cp.sum(xi + cp.abs(f - offset)) + cp.norm1(2 * f)
    problem = cp.Problem(cp.Minimize(losses), [factor * f >= offset - xi, xi >= 0, f == 0, f[::-1] == 1])
    whole = Translation(problem).lowering
    monkeypatch.setattr(lowering, "LONG", 20)
    released = Translation(problem).lowering
    assert len(released._lowered) < len(whole._lowered) - 5
    for p.value in (3.0, 0.5):
        again, fresh = Translation(problem, released), Translation(problem).program
        z = rng.normal(size=fresh.width)
        assert again.lowering is released
        np.testing.assert_array_equal(again.program.cost, fresh.cost)
        np.testing.assert_allclose(again.program.evaluate(z)[1], fresh.evaluate(z)[1], rtol=1e-14)
