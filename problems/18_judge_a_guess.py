"""Judging a guess, with no solver's word.

Statement. Minimise ‖x − (3, 1, −2)‖² over x ≥ 0 with Σx = 3. Clipping the negative entry and rescaling gives
(9/4, 3/4, 0). Is that optimal?

Answer. No. The KKT conditions give xᵢ = max(0, aᵢ − t) with one t for all entries, so the entries are shifted
and not scaled. The sum is 3 at t = ½, which gives (5/2, 1/2, 0) and the value 9/2. The guess costs 37/8.
"""

import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose

import convexlin as cl

x = cp.Variable(3, name="x")
problem = cp.Problem(
    cp.Minimize(cp.sum_squares(x - np.array([3, 1, -2]))),
    [(x >= 0).set_label("floor"), (cp.sum(x) == 3).set_label("total")],
)

x.value = np.array([9 / 4, 3 / 4, 0])
guess = cl.verify(problem)
x.value = np.array([5 / 2, 1 / 2, 0])
answer = cl.verify(problem, prove=True)
print(guess, answer, sep="\n\n")

assert (guess.status, guess.witness.kind) == ("not_optimal", "better_point")
assert answer.status == "optimal" and answer.proved
assert_allclose([guess.value, answer.lower, answer.upper], [37 / 8, 9 / 2, 9 / 2])
