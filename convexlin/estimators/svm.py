"""The support vector machine as a scikit-learn classifier."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import Parallel, delayed

from convexlin.estimators.base import Classifier
from convexlin.estimators.svm_pairs import Pair, class_pairs, kernel_scores, support_layout, votes
from convexlin.inputs.arrays import Matrix
from convexlin.inputs.class_weights import row_weights
from convexlin.inputs.kernels import Kernel, resolve_kernel
from convexlin.inputs.options import as_positive
from convexlin.inputs.training import TrainingData
from convexlin.solvers.svm.kernel import CACHE_MEGABYTES, solve_kernel_svm
from convexlin.solvers.svm.linear import solve_linear_svm
from convexlin.solvers.svm.pairs import EasyPairs
from convexlin.solvers.svm.solution import SVMSolution

if TYPE_CHECKING:
    from convexlin.duality.report import Report

MAX_KEPT_ENTRIES = 2**24  # of a linear fit's support vectors, which would otherwise nearly double the data
_SCORES_AT_ONCE = 2**21


class InseparableError(ValueError):
    """No hard margin separates two classes. It is a ValueError that carries the proof.

    Attributes
    ----------
    classes : tuple
        The two classes.
    ray : ndarray of shape (n,)
        A weight for each row, summing to 1 in each of the two, under which both have the same mean.
    point : ndarray of shape (d,), or None
        That mean, where the convex hulls meet. With a kernel it lies in feature space, and is None.

    Examples
    --------
    >>> import convexlin as cl
    >>> try:
    ...     cl.SVM(C=float("inf")).fit([[0], [1], [2]], [0, 1, 0])
    ... except cl.InseparableError as error:
    ...     print(error.point.round(6), error.ray.round(6))
    [1.] [0.5 1.  0.5]
    """

    def __init__(self, classes: tuple[Any, Any], ray: np.ndarray, point: np.ndarray | None) -> None:
        super().__init__(classes, ray, point)
        self.classes, self.ray, self.point = classes, ray, point

    def __str__(self) -> str:
        where = "in the kernel's feature space, to round-off"
        if self.point is not None:
            where = f"at {np.array2string(self.point, 999, precision=6, separator=', ', threshold=8)}"
        return (
            f"C=inf asks for a hard margin, but the problem is infeasible: classes {self.classes[0]!r} and "
            f"{self.classes[1]!r} are not separable, since their convex hulls meet {where}. Use a finite C."
        )


class SVM(Classifier):
    """min ½‖w‖² + C·Σ weightᵢ·ξᵢ with a free intercept, solved to a relative duality gap of `tol`.

    K classes are fitted one against one. The arguments and the fitted attributes are those of scikit-learn's
    `SVC`, except that the default kernel is linear and that `C=np.inf` is the hard margin.

    Parameters
    ----------
    C : float, default 1.0
        The cost of a unit of slack. `np.inf` is the hard margin.
    kernel : str or callable, default "linear"
        Or "poly", "rbf", "sigmoid", "precomputed" (X is the Gram matrix), or a function of two matrices.
    gamma : float, "scale" or "auto", default "scale"
        The factor on ⟨a, b⟩, or for "rbf" on ‖a − b‖².
    degree : int, default 3
        That of "poly".
    coef0 : float, default 0.0
        The constant term of "poly" and "sigmoid".
    class_weight : dict or "balanced", optional
        A factor on the cost for each class.
    tol : float, default 1e-8
        The relative duality gap to reach. A fit that stops short of it warns.
    cache_size : float, default 1000
        The megabytes of kernel values to hold at most.
    decision_function_shape : {"ovr", "ovo"}, default "ovr"
        A column of scores for each class, or for each pair.
    warm_start : bool, default False
        Begin at the previous fit, if it had the same shape.
    n_jobs : int, optional
        How many pairs joblib fits at a time.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        Each pair's w and b. Only the linear kernel has `coef_`.
    support_, n_support_, dual_coef_ : ndarray
        The support vectors' rows, their count in each class, and their y∘α.
    support_vectors_ : ndarray or sparse matrix
        Absent from a linear fit if it would take over 128 MB; use `X[support_]`.
    objective_, dual_gap_ : float
        The primal value, and its excess over the dual value, summed over the pairs.
    intercept_range_ : ndarray of shape (pairs, 2)
        The least and greatest optimal intercept; `intercept_` is the middle.
    solutions_ : tuple
        For each pair, `w`, `b`, `alpha` and `history` over the pair's rows, with the second class as +1.

    Raises
    ------
    InseparableError
        From `fit`, if C is infinite and two classes overlap.
    ValueError
        From `fit`, if the data or an option is not valid, or the kernel is not positive semidefinite.

    Examples
    --------
    >>> import convexlin as cl
    >>> X, y = [[0], [1], [3], [4]], ["no", "no", "yes", "yes"]
    >>> model = cl.SVM(C=10).fit(X, y)
    >>> model.support_.tolist(), model.coef_.round(6).tolist()
    ([1, 2], [[1.0]])
    >>> print(model.verify(X, y).status)
    optimal
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: Any = "linear",
        gamma: Any = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        *,
        class_weight: Any = None,
        tol: float = 1e-8,
        cache_size: float = CACHE_MEGABYTES,
        decision_function_shape: str = "ovr",
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight
        self.tol = tol
        self.cache_size = cache_size
        self.decision_function_shape = decision_function_shape
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> SVM:
        C = as_positive(self.C, "C", infinite=True)
        tol, cache_size = as_positive(self.tol, "tol"), as_positive(self.cache_size, "cache_size")
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise ValueError(
                f"decision_function_shape must be 'ovr' or 'ovo', got {self.decision_function_shape!r}."
            )
        earlier = dict(enumerate(getattr(self, "solutions_", ()) if self.warm_start else ()))
        data = self._training_data(X, y, sample_weight)
        del self.classes_  # a fit that fails or is interrupted leaves the model unfitted
        kernel = resolve_kernel(
            self.kernel, data.X, data.weights, gamma=self.gamma, degree=self.degree, coef0=self.coef0
        )
        weights = self._row_weights(data)
        pairs = class_pairs(data)
        X, used = with_checked_kernel(data.X, kernel, cache_size)
        easy = {}
        if EasyPairs.suits(X, used, len(data.classes)):
            members = [(np.asarray(pair.rows), pair.signs) for pair in pairs]
            easy = EasyPairs(X, used).solve(members, row_costs(C, weights), tol)
        jobs = {
            k: (X, pair, C, weights, used, tol, cache_size, earlier.get(k))
            for k, pair in enumerate(pairs)
            if k not in easy
        }
        if len(jobs) > 1:
            solved = Parallel(self.n_jobs, prefer="threads")(
                delayed(_solve_pair)(*job) for job in jobs.values()
            )
        else:
            solved = [_solve_pair(*job) for job in jobs.values()]
        solutions = [solution for _, solution in sorted([*easy.items(), *zip(jobs, solved, strict=True)])]
        for pair, solution in zip(pairs, solutions, strict=True):
            if solution.ray is not None:
                raise inseparable(data, pair, solution.ray, kernel)
            if not math.isfinite(solution.dual):
                raise ValueError(f"The objective overflows with C = {C:g} and this X. Scale X, or lower C.")
        self._store(data, kernel, pairs, solutions)
        if not all(solution.converged for solution in solutions):
            self._warn_unconverged(
                max(solution.relative_gap for solution in solutions),
                "Round-off hides the optimum at this C and these units: standardise X, or lower C.",
            )
        return self

    def _row_weights(self, data: TrainingData) -> np.ndarray:
        weights = row_weights(data, self.class_weight)
        return np.ones(len(data.codes)) if weights is None else weights

    def _store(
        self, data: TrainingData, kernel: Kernel, pairs: list[Pair], solutions: list[SVMSolution]
    ) -> None:
        """LIBSVM's layout, in which a pair's score favours its first class unless it is the only pair."""
        sign = 1.0 if len(pairs) == 1 else -1.0
        self.support_, self.n_support_, self.dual_coef_ = support_layout(data, pairs, solutions)
        self.dual_coef_ *= sign
        if kernel.name == "precomputed":
            self.support_vectors_ = np.empty((0, 0))
        elif kernel.name != "linear" or data.X.size * len(self.support_) <= MAX_KEPT_ENTRIES * len(
            data.codes
        ):
            is_by_rows = isinstance(data.X, np.ndarray) and data.X.flags.c_contiguous
            self.support_vectors_ = data.X.take(self.support_, 0) if is_by_rows else data.X[self.support_]
        if kernel.name == "linear":
            self.coef_ = sign * np.array([solution.w for solution in solutions])
        self.intercept_ = sign * np.array([solution.b for solution in solutions])
        self.intercept_range_ = np.sort(sign * np.array([solution.intercept_range for solution in solutions]))
        self.objective_ = sum(solution.primal for solution in solutions)
        self.dual_gap_ = max(self.objective_ - sum(solution.dual for solution in solutions), 0.0)
        self.n_iter_ = np.array([len(solution.history) for solution in solutions])
        self.solutions_, self.kernel_, self.classes_ = tuple(solutions), kernel, data.classes

    def _scores(self, X: Any, by_class: bool) -> np.ndarray:
        X, classes = self._features(X), len(self.classes_)
        if classes == 2:
            return self._pair_scores(X)[:, 0]
        step = max(_SCORES_AT_ONCE // classes**2, 16)
        blocks = (self._pair_scores(X[first : first + step]) for first in range(0, X.shape[0], step))
        return np.concatenate([votes(block, classes) if by_class else block for block in blocks])

    def _pair_scores(self, X: Matrix) -> np.ndarray:
        if self.kernel_.name == "linear":
            scores = X @ self.coef_.T
        else:
            vectors = self.support_ if self.kernel_.name == "precomputed" else self.support_vectors_
            scores = kernel_scores(self.kernel_, X, vectors, self.dual_coef_, self.n_support_)
        scores += self.intercept_
        return scores

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, the score of the second. For more, each class's votes, or each pair's score.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, d)
            Rows with the features of the fit.

        Returns
        -------
        ndarray of shape (n,), (n, K) or (n, K(K − 1)/2)
            The last with `decision_function_shape="ovo"`.
        """
        return self._scores(X, by_class=self.decision_function_shape == "ovr")

    def predict(self, X: Any) -> np.ndarray:
        """The class that wins the most pairs; the sum of its scores breaks a tie.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, d)
            Rows with the features of the fit.

        Returns
        -------
        ndarray of shape (n,)
            An entry of `classes_` for each row.
        """
        scores = self._scores(X, by_class=True)
        return self.classes_.take((scores > 0).view(np.int8) if scores.ndim == 1 else scores.argmax(axis=1))

    def verify(
        self, X: Any, y: Any, sample_weight: Any = None, *, tol: float = 1e-6, prove: bool = False
    ) -> Report:
        """The verdict on this fit as a point of `svm_primal`, or of `svm_dual` if it has a kernel.

        For K classes the problem is the sum of the pairs' problems.
        """
        from convexlin.estimators.svm_verify import verify_svm  # fitting and predicting do not need cvxpy

        data = self._verification_data(X, y, sample_weight)
        return verify_svm(self, data, self._row_weights(data), tol, prove)


def row_costs(C: float, weights: np.ndarray) -> np.ndarray:
    return C * weights if math.isfinite(C) else np.where(weights > 0, C, 0.0)


def with_checked_kernel(X: Matrix, kernel: Kernel, cache_size: float) -> tuple[Matrix, Kernel]:
    """Refuse a kernel that is not semidefinite on X, or on as many of its rows as the cache holds."""
    if kernel.always_semidefinite:
        return X, kernel
    rows, most = X.shape[0], min(math.isqrt(int(cache_size * 2**20 / 16)), 5000)
    if rows <= most or kernel.name == "precomputed":
        return kernel.gram(X), Kernel("precomputed")
    kernel.gram(X[np.random.default_rng(0).choice(rows, max(most // 2, 2), replace=False)])
    return X, kernel


def _solve_pair(
    X: Matrix,
    pair: Pair,
    C: float,
    weights: np.ndarray,
    kernel: Kernel,
    tol: float,
    cache_size: float,
    start: SVMSolution | None,
) -> SVMSolution:
    """The pair's rows are copied here, so that only the pairs being solved hold a copy."""
    X, signs, costs = pair.take(X, kernel), pair.signs, row_costs(C, weights[pair.rows])
    if start is not None and (
        len(start.alpha) != len(signs) or (start.w is not None and len(start.w) != X.shape[1])
    ):
        start = None
    if kernel.name == "linear":
        return solve_linear_svm(X, signs, costs, tol=tol, start=start)
    return solve_kernel_svm(X, signs, costs, kernel, tol=tol, start=start, cache_size=cache_size)


def inseparable(data: TrainingData, pair: Pair, ray: np.ndarray, kernel: Kernel) -> InseparableError:
    weights = np.zeros(len(data.codes))
    weights[pair.rows] = ray
    point = weights @ data.X / 2 if kernel.name == "linear" else None
    first, second = data.classes[[pair.first, pair.second]].tolist()
    return InseparableError((first, second), weights, point)
