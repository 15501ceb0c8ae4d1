"""Softmax regression and maximum entropy give the same probabilities.

Statement. At x = 0 three classes occur 1, 2 and 1 times, and at x = 1 they occur 3, 1 and 2 times. Find the
softmax of greatest likelihood. Then find the conditional distribution of greatest entropy that matches each
class's count and its sum of x.

Answer. A softmax can give any probabilities at two values of x, so it gives the frequencies. The moments fix
the expected counts at each x, and entropy is greatest when the rows with one x share them equally: the
frequencies again. Both problems have the value −Σ count·log(frequency).
"""

import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

counts = np.array([[1, 2, 1], [3, 1, 2]])
x, y = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
X = x[:, None]

softmax, entropy = cl.logistic(X, y, C=np.inf), cl.conditional_max_entropy(X, y, C=np.inf)
reports = [cl.solve(softmax), cl.solve(entropy)]
print(*reports, sep="\n\n")

frequencies = counts / counts.sum(axis=1, keepdims=True)
fitted = cl.logistic_probabilities(X, softmax.var_dict["w"].value, softmax.var_dict["b"].value)
assert [report.status for report in reports] == ["optimal", "optimal"]
assert_allclose([report.value for report in reports], -np.sum(counts * np.log(frequencies)))
assert_allclose(fitted, frequencies[x], atol=1e-4)
assert_allclose(entropy.var_dict["P"].value, frequencies[x], atol=1e-4)
