"""Logistic regression on a 2 × 2 table.

Statement. Of 40 untreated seeds (x = 0), 10 sprout. Of 30 treated seeds (x = 1), 20 sprout. Fit a logistic
regression by maximum likelihood, and give the slope's standard error.

Answer. Two coefficients can match both frequencies exactly. So the intercept is log(10/30), and the slope is
the log of the odds ratio, (20/10)/(10/30) = 6. The log-odds of a group have the variance 1/successes +
1/failures, and the groups are independent, so the slope's variance is 1/10 + 1/30 + 1/20 + 1/10 = 17/60.
"""

import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

X, sprouted, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [30, 10, 10, 20]

model = cl.LogisticRegression(C=np.inf).fit(X, sprouted, sample_weight=counts)
report = model.verify(X, sprouted, sample_weight=counts)
print(report, f"slope {model.coef_.item():.4f} ± {model.coef_se_.item():.4f}", sep="\n\n")

assert report.status == "optimal"
assert_allclose([model.intercept_.item(), model.coef_.item()], np.log([1 / 3, 6]), rtol=1e-4)
assert_allclose(model.coef_se_, np.sqrt(17 / 60), rtol=1e-4)
