"""A likelihood with no maximum.

Statement. At x = 0 the labels are 0, 1 and 0. At x = 1 they are 1 and 1. Minimise the negative
log-likelihood of a logistic regression with no penalty.

Answer. Raising the slope improves the two rows at x = 1 and leaves the others alone, so no slope is best.
In the limit those two rows cost nothing. The other three cost least at probability 1/3, where they cost
−log((1/3)(2/3)²) = log(27/4). That is the infimum, and no point attains it.
"""

import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

report = cl.solve(cl.logistic([[0], [0], [0], [1], [1]], [0, 1, 0, 1, 1], C=np.inf))
print(report)

assert report.status == "unattained"
assert_allclose([report.lower, report.upper], np.log(27 / 4), rtol=1e-6)
direction = np.r_[report.witness.direction["w"], report.witness.direction["b"]]
assert_allclose(direction / np.linalg.norm(direction), [1, 0], atol=1e-6)
