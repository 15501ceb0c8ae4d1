"""Min-max equals max-min in a matrix game.

Statement. One player picks a row of A = [[3, −1], [−2, 1]], the other picks a column, and the second pays the
first that entry. With what probabilities should each play?

Answer. Without chance, the row player can be sure of −1 and the column player of paying at most 1: a gap.
With chance, the rows (3/7, 4/7) win 1/7 against either column, and the columns (2/7, 5/7) pay 1/7 against
either row. Each player's problem is the dual of the other's, so one's strategy is the other's multipliers.
"""

import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

A = cp.Constant(np.array([[3.0, -1], [-2, 1]]), name="A")
p, v = cp.Variable(2, nonneg=True, name="p"), cp.Variable(name="v")
problem = cp.Problem(
    cp.Maximize(v), [(v <= A.T @ p).set_label("columns"), (cp.sum(p) == 1).set_label("total")]
)

report = cl.solve(problem)
print(cl.dualize(problem), report, sep="\n\n")

assert report.status == "optimal"
assert_allclose(report.value, 1 / 7, rtol=1e-6)
assert_allclose(p.value, [3 / 7, 4 / 7], atol=1e-6)
assert_allclose(report.multipliers["columns"], [2 / 7, 5 / 7], atol=1e-6)
