"""The lasso with orthonormal columns.

Statement. X is the 4 × 4 Hadamard matrix divided by 2, so that XᵀX = I, and y = Xz with z = (3, −2, ½, 0).
Minimise ½‖Xβ − y‖² + λ‖β‖₁. For which λ is β = 0?

Answer. The objective is Σ ½(βⱼ − zⱼ)² + λ|βⱼ|, so each βⱼ is zⱼ moved λ towards 0, and stopped there. At
λ = 1, β = (2, −1, 0, 0) and the value is 33/8. The dual projects −y on the set ‖Xᵀu‖∞ ≤ λ. From λ = 3 the set
holds −y itself, so β = 0 and the value is ½‖y‖² = 53/8.
"""

import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

import convexlin as cl

X = cp.Constant(hadamard(4) / 2, name="X")
y = cp.Constant(X.value @ np.array([3, -2, 0.5, 0]), name="y")
beta, penalty = cp.Variable(4, name="beta"), cp.Parameter(nonneg=True, name="lambda")
problem = cp.Problem(cp.Minimize(0.5 * cp.sum_squares(X @ beta - y) + penalty * cp.norm1(beta)))

dual = cl.dualize(problem)
print(dual)

for penalty.value, value, coefficients in [(1, 33 / 8, [2, -1, 0, 0]), (3.5, 53 / 8, [0, 0, 0, 0])]:
    report = cl.solve(problem)
    print(f"λ = {penalty.value}: {report.status}, β = {beta.value.round(4) + 0}")
    assert report.status == "optimal"
    assert_allclose([report.value, cl.solve(dual.problem).value], value)
    assert_allclose(beta.value, coefficients, atol=1e-5)
    assert_allclose(dual.recover()["beta"], coefficients, atol=1e-5)
