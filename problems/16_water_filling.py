"""Water-filling.

Statement. Share 3 units of power among channels with the noise levels 1, 2 and 5, to maximise
Σ log(noiseᵢ + powerᵢ).

Answer. With ν for the budget and λ for power ≥ 0, stationarity is 1/(noiseᵢ + powerᵢ) = ν − λᵢ. A channel in
use has λᵢ = 0, so it is filled to the level 1/ν, as water would fill it. Three units fill the first two to
the level 3, and leave the third dry. So power = (2, 1, 0), ν = 1/3, λ₃ = 1/3 − 1/5, and the value is log 45.
"""

import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

noise, power = cp.Constant(np.array([1.0, 2, 5]), name="noise"), cp.Variable(3, name="power")
problem = cp.Problem(
    cp.Maximize(cp.sum(cp.log(noise + power))),
    [(cp.sum(power) == 3).set_label("budget"), (power >= 0).set_label("floor")],
)

report = cl.solve(problem)
print(cl.dualize(problem), report, sep="\n\n")

assert report.status == "optimal"
assert_allclose(report.value, np.log(45))
assert_allclose(power.value, [2, 1, 0], atol=1e-4)
assert_allclose(report.shadow_prices["budget"], 1 / 3, atol=1e-4)
assert_allclose(report.multipliers["floor"], [0, 0, 2 / 15], atol=1e-4)
