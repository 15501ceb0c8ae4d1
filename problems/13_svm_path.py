"""The SVM at every C.

Statement. The negative points are −3 and −1, and the positive points are 1 and 3. Find w as a function of C.

Answer. By symmetry b = 0 is optimal, and w minimises ½w² + 2C·max(0, 1 − w) + 2C·max(0, 1 − 3w). While all
four points are inside the margin, w = 8C. At C = 1/24 the outer two reach the margin, and w rests at 1/3
while their α falls to 0, at C = 1/6. Then w = 2C, until the inner two reach the margin at C = ½. From there
on w = 1, the hard margin.
"""

from numpy.testing import assert_allclose

import convexlin as cl

path = cl.svm_path([[-3], [-1], [1], [3]], [-1, -1, 1, 1])
for event in path.events:
    print(f"C = {event.C:.4f}: row {event.row} goes from {event.before} to {event.after}")

assert_allclose(path.breakpoints, [1 / 24, 1 / 6, 1 / 2])
assert_allclose([path.at(C).w.item() for C in (0.01, 0.1, 0.3, 10)], [0.08, 1 / 3, 0.6, 1])
