"""The checker's integer arithmetic against plain fractions and against flint."""

from fractions import Fraction
from itertools import combinations

import numpy as np
from flint import fmpz_mat
from hypothesis import given, settings
from hypothesis import strategies as st

from convexlin.duality.certify import rational
from convexlin.duality.certify.certificates import remembered
from convexlin.duality.program.affine import Affine
from convexlin.duality.program.entries import Entries

seeded = settings(max_examples=60, deadline=None, derandomize=True)
generators = st.integers(0, 2**32).map(np.random.default_rng)


def fractions(rng, size):
    return rng.integers(-3, 4, size).astype(object) * Fraction(1) / rng.integers(1, 8, size).astype(object)


def affine_and_matrix(rng):
    """Entries repeat, and span more digits than a double holds. The last column is the constant."""
    count, offset = rng.integers(0, 20), rng.choice([0, 0.1, -1e30], 4)
    entries = Entries(*rng.integers(0, 4, (2, count)), rng.choice([0.1, -0.1, 3, 1e-30, -1e30], count))
    matrix = np.column_stack([rational.zeros(16).reshape(4, 4), rational.rational(offset)])
    for i, j, value in zip(*entries, strict=True):
        matrix[i, j] += Fraction(value)
    return Affine(offset, np.abs(offset), (entries,)), matrix


@seeded
@given(generators)
def test_products_are_exact(rng):
    (affine, matrix), v = affine_and_matrix(rng), fractions(rng, 4)
    assert list(rational.apply(affine, v)) == list(matrix[:, :4] @ v)
    assert list(rational.adjoint(affine, v, 4)) == list(v @ matrix[:, :4])


@seeded
@given(generators)
def test_combined_rows_are_rounded_once(rng):
    (affine, matrix), factors = affine_and_matrix(rng), fractions(rng, (3, 4))
    added = fractions(rng, 3)
    found = rational.combined(affine, [{j: f for j, f in enumerate(row) if f} for row in factors], [*added])
    assert (found.matrix(4).toarray() == (factors @ matrix[:, :4]).astype(float)).all()
    assert (found.offset == (factors @ matrix[:, 4] + added).astype(float)).all()
    assert np.allclose(found.offset_size, (abs(factors) @ abs(matrix[:, 4]) + abs(added)).astype(float))


@seeded
@given(generators)
def test_bilinear_rows_are_those_of_a_kronecker_product(rng):
    (affine, matrix), vectors = (
        affine_and_matrix(rng),
        [fractions(rng, (n, 2)) for n in rng.integers(0, 4, 2)],
    )
    left, right = ([{j: f for j, f in enumerate(row) if f} for row in own] for own in vectors)
    found, exact = rational.combined(affine, rational.bilinear(2, left, right)), np.kron(*vectors) @ matrix
    assert (np.column_stack([found.matrix(4).toarray(), found.offset]) == exact.astype(float)).all()


@settings(seeded, max_examples=200)
@given(generators)
def test_pivots_exist_exactly_where_no_principal_minor_is_negative(rng):
    root, (i, j) = rng.integers(-1, 2, (4, rng.integers(0, 5))), rng.integers(0, 4, 2)
    whole = (root @ root.T).astype(object) * 2**70
    whole[i, j] = whole[j, i] = whole[i, j] + int(rng.integers(-1, 2))
    subsets = (np.ix_(own, own) for size in range(1, 5) for own in combinations(range(4), size))
    pivots = rational.semidefinite_pivots(matrix := whole * Fraction(1, 21))
    assert (pivots is not None) == all(fmpz_mat(whole[own].tolist()).det() >= 0 for own in subsets)
    if pivots is not None:
        assert (sum(np.outer(row, row) / row[k] for k, row in pivots.items()) == matrix).all()
        null = [np.array([v.get(k, 0) for k in range(4)], object) for v in rational.null_space(pivots, 4)]
        assert len(null) == 4 - fmpz_mat(whole.tolist()).rank()
        assert not any((matrix @ v).any() for v in null)
        assert not any(u @ v for u in rational.echelon(pivots).values() for v in null)


def test_a_matrix_that_is_not_symmetric_has_no_pivots():
    assert rational.semidefinite_pivots(np.array([[2, 1], [0, 2]]) * Fraction(1)) is None


def test_a_remembered_check_sees_a_changed_number_and_another_program():
    class Program:
        def __init__(self, constant):
            self.constant = constant

    check = remembered(lambda v: [v])(lambda program, v: [program.constant + v.sum()])
    first, v = Program(0), rational.zeros(2)
    assert check(first, v) is check(first, v.copy())
    v[1] = Fraction(1)
    assert (check(first, v), check(Program(5), v)) == ([1], [6])
