"""A hard margin that does not exist, and the proof.

Statement. Show that no line separates (0, 0) and (4, 4) from (0, 2) and (2, 0).

Answer. The point (1, 1) is ¾(0, 0) + ¼(4, 4), and also ½(0, 2) + ½(2, 0). An affine f that is at most −1 on
the first pair is at most −1 there, and one that is at least 1 on the second pair is at least 1 there. The
weights (¾, ¼, ½, ½) are a ray of the dual: along it w stays 0 while Σα grows without limit.
"""

import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

X, y = [[0, 0], [4, 4], [0, 2], [2, 0]], [-1, -1, 1, 1]

report = cl.solve(cl.svm_primal(X, y, C=np.inf))
print(report)

assert report.status == "infeasible"
assert cl.solve(cl.svm_dual(X, y, C=np.inf)).status == "unbounded"
ray = report.witness.multipliers["margin"]
assert_allclose(2 * ray / ray.sum(), [3 / 4, 1 / 4, 1 / 2, 1 / 2], atol=1e-6)
assert_allclose(report.witness.point["hulls_meet"], [1, 1], atol=1e-6)
