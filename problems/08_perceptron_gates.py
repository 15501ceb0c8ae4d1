"""A perceptron learns AND, and cannot learn XOR.

Statement. On the corners of the unit square, minimise Σ max(0, 1 − yᵢf(xᵢ)) over affine f, with the labels of
AND and then of XOR. Does the feature x₁x₂ help?

Answer. For AND, f = 2x₁ + 2x₂ − 3 costs 0. For XOR, any affine f has f(0, 0) + f(1, 1) = f(0, 1) + f(1, 0),
so the four margins sum to 0. The cost is then at least Σ(1 − margin) = 4, which f = 0 attains. With the
product, f = 2x₁ + 2x₂ − 4x₁x₂ − 1 costs 0.
"""

import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
lifted = np.column_stack([square, square.prod(axis=1)])
AND, XOR = [0, 0, 0, 1], [0, 1, 1, 0]

for name, X, y, cost in [("AND", square, AND, 0), ("XOR", square, XOR, 4), ("XOR with x₁x₂", lifted, XOR, 0)]:
    report = cl.solve(cl.perceptron(X, y))
    print(f"{name}: {report.status}, cost {report.value:.4f}")
    assert report.status == "optimal"
    assert_allclose(report.value, cost, atol=1e-7)

rule = cl.Perceptron().fit(square, AND)
print(f"Rosenblatt's rule learns AND in {rule.n_updates_} updates; the bound is {rule.novikoff_bound_:.0f}.")
assert list(rule.predict(square)) == AND
assert rule.n_updates_ <= rule.novikoff_bound_
