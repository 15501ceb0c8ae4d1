"""A convex problem with a true duality gap.

Statement. Minimise x₁ subject to [[0, x₁, 0], [x₁, x₂, 0], [0, 0, x₁ + 1]] ⪰ 0. Find p* and d*.

Answer. A semidefinite matrix with a zero on its diagonal is zero in that row, so x₁ = 0 and p* = 0. The
Lagrangian is x₁(1 − 2Z₁₂ − Z₃₃) − x₂Z₂₂ − Z₃₃, with Z ⪰ 0. It is bounded below only if Z₂₂ = 0 and
2Z₁₂ + Z₃₃ = 1. The first forces Z₁₂ = 0, so Z₃₃ = 1 and d* = −1. No feasible matrix is positive definite, so
Slater's condition fails.
"""

import cvxpy as cp
from numpy.testing import assert_allclose

import convexlin as cl

x = cp.Variable(2, name="x")
matrix = cp.bmat([[0, x[0], 0], [x[0], x[1], 0], [0, 0, x[0] + 1]])
problem = cp.Problem(cp.Minimize(x[0]), [(matrix >> 0).set_label("semidefinite")])

report = cl.solve(problem)
print(report)

assert (report.status, report.strong_duality, report.slater) == ("optimal", "fails", "fails")
assert_allclose([report.value, report.dual_value], [0, -1], atol=1e-6)
