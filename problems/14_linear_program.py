"""A linear program and its shadow prices.

Statement. A table earns 50 and takes 4 boards and 2 hours. A chair earns 30 and takes 1 board and 3 hours.
There are 40 boards and 60 hours, and at most 9 tables sell. What earns most, and what is one more of each
resource worth?

Answer. Using all the boards and hours gives 6 tables and 16 chairs, which earn 780. Price a board at 9 and an
hour at 7. A table then costs 50 and a chair 30, exactly what they earn, so no plan earns more than the stock
is worth: 40·9 + 60·7 = 780. The limit on tables is slack, and its price is 0.
"""

import cvxpy as cp
from numpy.testing import assert_allclose

import convexlin as cl

tables, chairs = cp.Variable(nonneg=True, name="tables"), cp.Variable(nonneg=True, name="chairs")
problem = cp.Problem(
    cp.Maximize(50 * tables + 30 * chairs),
    [
        (4 * tables + chairs <= 40).set_label("boards"),
        (2 * tables + 3 * chairs <= 60).set_label("hours"),
        (tables <= 9).set_label("demand"),
    ],
)

report, dual = cl.solve(problem), cl.dualize(problem)
print(dual, report, sep="\n\n")

assert report.status == "optimal"
assert_allclose([tables.value, chairs.value], [6, 16], atol=1e-5)
assert_allclose([report.value, cl.solve(dual.problem).value], 780)
assert_allclose([report.shadow_prices[name] for name in ("boards", "hours", "demand")], [9, 7, 0], atol=1e-5)
