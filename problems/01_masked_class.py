"""Least squares masks a middle class.

Statement. Three classes lie on a line: a at −4 and −2, b at −1 and 1, and c at 2 and 4. Regress each class's
indicator on x, and predict the class whose line is highest. How many points are classified correctly?

Answer. The mean of x is 0 and Σx² = 42, so a class's line is 1/3 + x·(the sum of its own x)/42. The slopes
are −1/7, 0 and 1/7, and the residual sum of squares is 4 − 2·36/42 = 16/7. The line of b is never alone on
top, so both its points are lost, although the classes do not overlap.
"""

from numpy.testing import assert_allclose

import convexlin as cl

X, y = [[-4], [-2], [-1], [1], [2], [4]], ["a", "a", "b", "b", "c", "c"]

problem = cl.indicator_regression(X, y)
report = cl.solve(problem)
predicted = cl.IndicatorRegression().fit(X, y).predict(X)
print(report, f"predicted: {predicted}", sep="\n\n")

assert report.status == "optimal"
assert_allclose(report.value, 16 / 7)
assert_allclose(problem.var_dict["W"].value, [[-1 / 7, 0, 1 / 7]], atol=1e-6)
assert_allclose(problem.var_dict["b"].value, 1 / 3, atol=1e-6)
assert list(predicted) == ["a", "a", "a", "c", "c", "c"]
