"""The widest margin, from both sides.

Statement. Separate (0, 0) and (0, 4) from (2, 1) and (5, 3) by the widest margin. Find w, b and α.

Answer. The nearest points of the two hulls are (0, 1) and (2, 1), so the boundary is x₁ = 1: w = (1, 0),
b = −1, and the value is ½. The point (5, 3) is outside the margin, so its α is 0. Then w = Σαᵢyᵢxᵢ gives
α₃ = ½ and α₂ = 1/8, and Σαᵢyᵢ = 0 gives α₁ = 3/8. The dual value Σα − ½‖w‖² is ½ too, which proves both
optimal.
"""

import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

X, y = [[0, 0], [0, 4], [2, 1], [5, 3]], [-1, -1, 1, 1]

primal, dual = cl.svm_primal(X, y, C=np.inf), cl.svm_dual(X, y, C=np.inf)
reports = [cl.solve(primal), cl.solve(dual)]
print(cl.dualize(primal).derivation(), reports[0], sep="\n\n")

w, b = cl.svm_hyperplane(X, y, dual, C=np.inf)
assert [report.status for report in reports] == ["optimal", "optimal"]
assert_allclose([report.value for report in reports], 1 / 2)
assert_allclose([*w, b], [1, 0, -1], atol=1e-6)
assert_allclose(cl.svm_alpha(primal), [3 / 8, 1 / 8, 1 / 2, 0], atol=1e-6)
