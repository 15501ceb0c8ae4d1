"""No gap, and yet no multiplier.

Statement. Minimise x subject to x² ≤ 0. Find p*, d* and the KKT multiplier.

Answer. Only x = 0 is feasible, so p* = 0. The dual function is the minimum of x + λx², which is −1/(4λ). It
rises to d* = 0 and never gets there. Stationarity at x = 0 would need 1 + 2λ·0 = 0, so there is no
multiplier. Slater's condition would have promised one, but no point has x² < 0.
"""

import cvxpy as cp
from numpy.testing import assert_allclose

import convexlin as cl

x = cp.Variable(name="x")
problem = cp.Problem(cp.Minimize(x), [(cp.square(x) <= 0).set_label("pinch")])

report = cl.solve(problem)
print(cl.dualize(problem), report, sep="\n\n")

g = cl.lagrangian(problem).dual_function
assert (report.status, report.strong_duality, report.slater) == ("optimal", "holds", "fails")
assert report.dual_attained is False
assert_allclose([report.value, report.dual_value], 0, atol=1e-6)
assert_allclose([g({"pinch": m}) for m in (1, 10, 100)], [-1 / 4, -1 / 40, -1 / 400], rtol=1e-6)
