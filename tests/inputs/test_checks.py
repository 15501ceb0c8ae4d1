import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

import convexlin as cl
from convexlin.inputs.kernels import resolve_kernel
from convexlin.inputs.training import training_data

X = np.array([[0.0, 1], [1, 0], [2, 2], [3, 1]])
Y = [0, 0, 1, 1]


def spoiled(value):
    return np.where([[0, 0], [0, 0], [0, 1], [0, 0]], value, X)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": spoiled(np.nan)}, r"X has a missing value \(NaN\) in row 2, column 1"),
        ({"X": sparse.csc_matrix(spoiled(np.inf))}, "X has an infinity in row 2, column 1"),
        ({"X": pd.DataFrame(spoiled(np.nan), columns=["a", "b"]).convert_dtypes()}, "row 2, column 'b'"),
        ({"X": pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, "x", 2, 3]})}, "numbers, but row 1, column 'b'"),
        ({"X": X[:, 0]}, "Reshape"),
        ({"X": [[1, 2], [3]]}, "rectangular"),
        ({"X": X * 1j}, "X must be real"),
        ({"X": X[:, :0]}, "0 feature"),
        ({"X": np.ma.masked_equal(X, 2)}, "masked"),
        ({"y": Y[:3]}, "X has 4 rows but y has 3"),
        ({"y": [1, 1, 1, 1]}, "one class"),
        ({"y": ["a"] * 4}, "one class"),
        ({"y": [0, 1, 2, 2]}, "3 classes"),
        ({"y": [0, 1, np.nan, 1]}, "missing label .* row 2"),
        ({"y": ["a", "b", np.nan, "a"]}, "missing label .* row 2"),
        ({"y": pd.array(["a", None, "b", "a"], dtype="string")}, "missing label .* row 1"),
        ({"y": np.array([1, "a", 1, "a"], dtype=object)}, "cannot be sorted"),
        ({"y": [0.1, 0.7, 0.3, 0.9]}, "continuous"),
        ({"C": 0}, "C must be positive"),
        ({"C": np.nan}, "C must be positive"),
        ({"C": "1"}, "C must be a number"),
        ({"sample_weight": [1, -1, 1, 1]}, "sample_weight must not be negative.* row 1"),
        ({"sample_weight": [1, 1]}, r"sample_weight must have shape \(4,\)"),
        ({"sample_weight": [0, 0, 1, 1]}, "one class with positive sample_weight"),
        ({"kernel": "cubic"}, "kernel must be"),
        ({"kernel": "rbf", "gamma": -1}, "gamma must be positive"),
        ({"kernel": "poly", "degree": 1.5}, "degree must be a whole number"),
        ({"kernel": "poly", "degree": 900, "gamma": 1}, "overflows"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": "precomputed", "X": np.triu(np.ones((4, 4)))}, "not symmetric"),
        ({"kernel": lambda A, B: A}, "shape"),
        ({"kernel": "sigmoid", "gamma": 1, "X": [[1], [3]], "y": [0, 1]}, "eigenvalue -0.121"),
        ({"kernel": "rbf", "X": np.ones((20_002, 1)), "y": [0, 1] * 10_001}, "limit is 20,000 rows"),
        ({"X": np.ones((9000, 1)), "y": np.arange(9000) % 1001}, "limit is 1,000 classes"),
    ],
)
def test_bad_input_is_refused_by_name(changes, message):
    with pytest.raises(ValueError, match=message):
        cl.svm_dual(**{"X": X, "y": Y} | changes)


def test_float64_data_is_not_copied_and_huge_values_pass():
    assert training_data(X, Y).X is X
    assert training_data(X * 1e200, Y).X[3, 0] == 3e200


def test_unsorted_sparse_input_is_left_as_it_was():
    matrix = sparse.csr_matrix(([1.0, 2, 3, 4], [1, 0, 1, 1], [0, 2, 4]), shape=(2, 2))
    np.testing.assert_array_equal(training_data(matrix, [0, 1]).X.toarray(), [[2, 1], [0, 7]])
    assert matrix.indices.tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("labels", [["b", "a"], [True, False], [1.5, 0.5], pd.Categorical(["z", "k"])])
def test_the_second_sorted_label_is_positive(labels):
    assert training_data(X[:2], labels).signs.tolist() == [1, -1]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_integer_labels_are_coded_in_sorted_order(dtype):
    labels = np.array([127, -128, 5, 127]).astype(dtype)
    data, (classes, codes) = training_data(X, labels), np.unique(labels, return_inverse=True)
    assert data.classes.dtype == dtype and data.classes.tolist() == classes.tolist()
    assert data.codes.tolist() == codes.tolist()


def test_a_class_without_weight_is_absent():
    data = training_data(X, list("abcc"), [1, 0, 1, 1]).without_absent_rows()
    assert data.classes.tolist() == ["a", "c"] and data.signs.tolist() == [-1, 1, 1]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_gamma_scale_counts_weights_as_repeats(container):
    weights = np.array([3, 0, 1, 2])
    kernel = resolve_kernel("rbf", container(X), weights.astype(float))
    assert kernel.gamma == pytest.approx(1 / (2 * X.repeat(weights, axis=0).var()))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "sigmoid"])
def test_kernel_values_match_scikit_learn(name, container):
    options = {"gamma": 0.3, "degree": 2, "coef0": 0.5}
    expected = pairwise_kernels(X, X[:3], name, filter_params=True, **options)
    values = resolve_kernel(name, X, **options).matrix(container(X), container(X[:3]))
    np.testing.assert_allclose(values, expected)


def test_an_offset_costs_the_rbf_kernel_no_digits():
    kernel = resolve_kernel("rbf", X, gamma=1)
    np.testing.assert_allclose(kernel.gram(X + 1e8), kernel.gram(X), rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_gram_matrix_that_is_convex_up_to_round_off_is_accepted(dtype):
    t = np.arange(1, 7)
    rows = (1000 * np.column_stack([t / 7, np.sqrt(t)])).astype(dtype)
    gram = (rows @ rows.T).astype(float)
    checked = resolve_kernel("precomputed", gram).gram(gram)
    np.testing.assert_allclose(checked, gram, rtol=1e-5)
    assert np.linalg.eigvalsh(checked)[0] > -1e-7


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_near_rows_far_from_the_others_keep_their_rbf_values(container):
    rows = np.c_[np.repeat([-3e7, 0, 1e7], 4), np.tile(X / 3, (3, 1))]
    expected = np.exp(-((rows[:, None] - rows) ** 2).sum(axis=2))
    gram = resolve_kernel("rbf", rows, gamma=1).gram(container(rows))
    np.testing.assert_allclose(gram, expected, rtol=1e-12)
    np.testing.assert_array_equal(gram, gram.T)


def test_a_misspelt_kernel_option_is_named():
    with pytest.raises(TypeError, match="'gama' is not an option"):
        cl.svm_dual(X, Y, kernel="rbf", gama=1)
