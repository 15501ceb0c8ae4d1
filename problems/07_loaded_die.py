"""The loaded die.

Statement. A die's mean throw is 4.5. Of all distributions on 1, …, 6 with that mean, which has the greatest
entropy?

Answer. Stationarity gives −log pₖ − 1 = λk + ν, so pₖ is proportional to rᵏ with r = exp(−λ). The mean is 4.5
where Σ(k − 4.5)rᵏ = 0. The coefficients change sign once, so there is one positive root, r ≈ 1.449, and
p ≈ (0.054, 0.079, 0.114, 0.165, 0.240, 0.347). A higher mean costs entropy at the rate log r.
"""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import convexlin as cl

faces = np.arange(1, 7)

problem = cl.max_entropy(faces, [4.5])
report = cl.solve(problem)
print(cl.dualize(problem), report, f"p = {problem.var_dict['p'].value.round(3)}", sep="\n\n")

r = brentq(lambda r: (faces - 4.5) @ r**faces, 1, 2)
p = r**faces / np.sum(r**faces)
assert report.status == "optimal"
assert_allclose(report.value, -p @ np.log(p))
assert_allclose(problem.var_dict["p"].value, p, atol=1e-4)
assert_allclose(report.shadow_prices["moments"], -np.log(r), atol=1e-4)
