"""Every tolerance of the checker, besides the user's own `tol`."""

from __future__ import annotations

import numpy as np

# The spacing of doubles near one, which is two roundings. A bound is widened by twice this share of the
# magnitudes that were summed in it.
EPSILON = float(np.finfo(float).eps)
WIDENING = 2 * EPSILON

# Below the least normal double a function's value has lost its digits, as e⁻¹⁰⁰⁰ has.
UNDERFLOW = float(np.finfo(float).tiny)

# A number is not zero once it is this many times its rounding bound. The bound is an estimate, and what it
# lets pass in several rows can add up in one.
CLEAR = 32

# Rounding may change a row's constant, or a cost, by this share of itself. Past that the constant is lost
# among larger terms, and x − y ≥ 1 would agree with x − y ≤ 0 at x = y = 1e16.
LOST = 1e-6

# Equations whose condition number is beyond this count as repeating each other, so that their disagreement in
# the last digits is forgiven. Ranks come from Gram matrices, which resolve no more than WIDEST_RANGE.
DEPENDENT, WIDEST_RANGE = 1e4, 1e7

# An optimum below this share of its own terms is near zero. Solvers resolve it no better than those terms.
NEAR_ZERO = 0.1

# Terms count up to this many times the size that the problem's own numbers give them. A solver may leave a
# point far along an optimal ray, or take a variable for one of ordinary size where all its numbers are tiny.
REACH = 1e3

# The share of the value by which rounding in the certificates may widen the tolerance. Search chooses them,
# and a point far out or a huge multiplier must not buy a pass.
MOST_FORGIVEN = 1e-5

# Bits in the ratios of a certificate that is checked exactly: enough for a ratio of two doubles. A longer one
# can be fitted to the rounding in the data, part of which the lowering of the problem put there.
LONGEST_RATIO = 64


def rounding(count: int) -> float:
    """The share of its terms' magnitudes by which a computed sum of `count` terms can miss zero.

    Errors of random sign grow as √count, and the 16 covers the few operations that made each term.
    """
    return EPSILON * (16 + count**0.5)
