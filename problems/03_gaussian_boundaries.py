"""Where LDA, QDA and RDA put the boundary on a line.

Statement. (a) The classes are (−1, 0, 1) and (1, 2, 3), with priors 3/4 and 1/4. Where is LDA undecided? (b)
The classes are (−1, 0, 1) and (−2, 0, 2), with equal priors. Where are QDA, and RDA with α = ½, undecided?

Answer. (a) The pooled variance is 1, so the log-odds are 2x − 2 − log 3, which is zero at x = 1 + ½ log 3.
(b) Two centred normal densities of variances u and v cross where x² = log(v/u) / (1/u − 1/v). QDA has u = 1
and v = 4. RDA moves each halfway to the pooled 5/2, which gives 7/4 and 13/4.
"""

import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

y = [0, 0, 0, 1, 1, 1]
shifted, widened = [[-1], [0], [1], [1], [2], [3]], [[-1], [0], [1], [-2], [0], [2]]


def crossings(u, v):
    return np.sqrt(np.log(v / u) / (1 / u - 1 / v)) * np.array([-1, 1])


for model, X, boundary in [
    (cl.LDA(priors=[3 / 4, 1 / 4]), shifted, np.array([1 + np.log(3) / 2])),
    (cl.QDA(), widened, crossings(1, 4)),
    (cl.RDA(alpha=0.5), widened, crossings(7 / 4, 13 / 4)),
]:
    probabilities = model.fit(X, y).predict_proba(boundary[:, None])[:, 1]
    print(f"{type(model).__name__}: P(second class) = {probabilities} at x = {boundary.round(4)}")
    assert_allclose(probabilities, 1 / 2, rtol=1e-6)
