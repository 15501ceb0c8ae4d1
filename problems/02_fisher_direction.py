"""Fisher's direction is not the line between the means.

Statement. One class is (±2, 0) and (0, ±1), and the other is the same four points moved by δ = (2, 2). Find
the w with wᵀS_w w = 1 that maximises (wᵀδ)², and the multiplier of that constraint.

Answer. S_w = diag(16, 4). By Cauchy–Schwarz, w is a multiple of S_w⁻¹δ = (1/8, 1/2), and the maximum is
δᵀS_w⁻¹δ = 5/4. Doubling the constraint's right side doubles the maximum, so the multiplier is 5/4 too.
"""

import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

cross = np.array([[-2, 0], [2, 0], [0, -1], [0, 1]])
X, y = np.vstack([cross, cross + 2]), np.repeat([0, 1], 4)

problem = cl.fisher_lda(X, y)
report = cl.solve(problem)
print(cl.dualize(problem), report, sep="\n\n")

assert report.status == "optimal"
assert_allclose([report.value, report.multipliers["scale"]], 5 / 4, rtol=1e-6)
assert_allclose(cl.fisher_direction(problem), np.array([1 / 8, 1 / 2]) / np.sqrt(5 / 4), rtol=1e-6)
