"""A soft margin whose intercept is not unique.

Statement. Fit an SVM with C = 1/20 to the negative points 0 and 1 and the positive points 2 and 5. Find every
optimal (w, b).

Answer. Try α = C for all four points. It is dual feasible, and gives w = (2 + 5 − 0 − 1)/20 = 0.3 and the
dual value 0.2 − 0.045 = 0.155. Complementary slackness then asks only that no margin exceed 1: −b ≤ 1 at the
point 0, and 1.5 + b ≤ 1 at the point 5. So every b from −1 to −½ is optimal.
"""

from numpy.testing import assert_allclose

import convexlin as cl

X, y = [[0], [1], [2], [5]], [-1, -1, 1, 1]

model = cl.SVM(C=1 / 20).fit(X, y)
table = cl.svm_table(model, X, y)
print(table)

assert model.verify(X, y).status == "optimal"
assert_allclose([model.coef_.item(), model.objective_], [0.3, 0.155], rtol=1e-6)
assert_allclose(table.b_range, [-1, -1 / 2], rtol=1e-6)
