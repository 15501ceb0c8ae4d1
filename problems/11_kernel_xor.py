"""A quadratic kernel separates XOR.

Statement. Label the corners (±1, ±1) by the sign of x₁x₂. Solve the hard-margin dual with the kernel
(1 + ⟨a, b⟩)², and find the decision function.

Answer. The kernel is 9 between a corner and itself, and 1 between any two others. With yᵀα = 0 the dual
objective is therefore Σα − 4Σα², which is greatest at α = 1/8, with the value ¼. Expanding
Σαᵢyᵢ(1 + ⟨xᵢ, x⟩)² leaves f(x) = x₁x₂.
"""

import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
y = X.prod(axis=1)
options = {"C": np.inf, "kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1}

dual = cl.svm_dual(X, y, **options)
report = cl.solve(dual)
print(report)

elsewhere = np.array([[2, 3], [-0.5, 4], [0, 7]])
assert report.status == "optimal"
assert_allclose(report.value, 1 / 4)
assert_allclose(dual.var_dict["alpha"].value, 1 / 8, rtol=1e-6)
assert_allclose(cl.SVM(**options).fit(X, y).decision_function(elsewhere), [6, -2, 0], atol=1e-6)
