"""scikit-learn's contract, kinds of input, and what a fit says when it cannot be trusted."""

import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import convexlin as cl
from tests.estimators.awkward import gaussian

pytestmark = pytest.mark.filterwarnings(
    "ignore::convexlin.NotSeparableWarning", "ignore::convexlin.SingularCovarianceWarning"
)
MODELS = [cl.IndicatorRegression(), cl.LDA(), cl.QDA(), cl.RDA(), cl.LogisticRegression(), cl.Perceptron()]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        *MODELS,
        cl.LogisticRegression(l1_ratio=0.5),
        cl.LDA(shrinkage=0.2),
        cl.RDA(0.3, 0.5),
        cl.IndicatorRegression(1.0),
    ],
    ids=repr,
)
def test_scikit_learns_checks(model):
    check_estimator(model)
    check_dataframe_column_names_consistency(type(model).__name__, model)


@each_model
def test_basis_expansion_in_a_grid_search(model):
    X, y = make_circles(90, noise=0.03, factor=0.3, random_state=0)
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), model)
    search = GridSearchCV(pipeline, {"polynomialfeatures__degree": [1, 2]}, cv=3, error_score="raise")
    assert search.fit(X, y).best_score_ > 0.95


@each_model
def test_every_kind_of_input_gives_the_same_fit(model):
    X, y = gaussian(classes=3)
    X, labels = (3 * X).round(), np.array(["low", "mid", "top"])[y]
    expected = clone(model).fit(X, y).decision_function(X)
    frozen = X.copy()
    frozen.flags.writeable = False
    frame = pd.DataFrame(X, columns=list("abcd"))
    for data in (
        X.astype("f4"),
        X.astype("i2"),
        frozen,
        frame,
        X.tolist(),
        sparse.coo_matrix(X),
        sparse.csc_array(X),
    ):
        fit = pickle.loads(pickle.dumps(clone(model).fit(data, labels)))
        assert fit.decision_function(data) == pytest.approx(expected, abs=1e-9)
    assert np.array_equal(X, frozen)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cl.LogisticRegression(C=0), "C must be positive"),
        (cl.LogisticRegression(l1_ratio=2), "l1_ratio must be between"),
        (cl.LogisticRegression(fit_intercept="no"), "fit_intercept must be True or False"),
        (cl.IndicatorRegression(ridge=-1), "ridge must not be negative"),
        (cl.LDA(rank=2), "rank must be at most"),
        (cl.LDA(priors=[0.5, 0.6]), "priors must be probabilities"),
        (cl.QDA(priors=[1.0]), "priors must have shape"),
        (cl.RDA(alpha=1.5), "alpha must be between"),
        (cl.Perceptron(max_iter=0), "max_iter must be"),
    ],
    ids=str,
)
def test_a_bad_option_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*gaussian())


@pytest.mark.parametrize("model", [cl.LDA(), cl.QDA(), cl.LogisticRegression(C=np.inf)], ids=repr)
def test_too_many_features_are_refused_with_a_remedy(model):
    with pytest.raises(ValueError, match=r"Reduce the features|Give a finite C"):
        model.fit(sparse.eye_array(20_000), np.arange(20_000) % 2)


@pytest.mark.parametrize(
    "model", [cl.IndicatorRegression(), cl.LDA(), cl.LogisticRegression(), cl.Perceptron()], ids=repr
)
def test_verify_rejects_a_fit_to_other_data(model):
    X, y = gaussian()
    fit = clone(model).fit(X, y)
    assert fit.verify(X, y).status == "optimal"
    assert fit.verify(*gaussian(seed=1)).status == "not_optimal"
    with pytest.raises(ValueError, match="fitted on"):
        fit.verify(X, y + 1)


def test_an_unreached_gap_is_announced(monkeypatch):
    monkeypatch.setattr("convexlin.solvers.newton.proximal.PATIENCE", 0)
    monkeypatch.setattr(
        "convexlin.solvers.penalties.elastic_net.solve_positive", lambda matrix, right: 0 * right
    )
    monkeypatch.setattr("convexlin.solvers.newton.steps.DirectSteps.sharpen", lambda self: False)
    with pytest.warns(ConvergenceWarning, match="not certified"):
        model = cl.LogisticRegression().fit(*gaussian())
    assert model.dual_gap_ > 0.1 * model.objective_


def test_a_warm_start_saves_steps():
    X, y = gaussian(classes=3)
    cold = cl.LogisticRegression(C=11).fit(X, y)
    warm = cl.LogisticRegression(C=10, warm_start=True).fit(X, y).set_params(C=11).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_ and warm.coef_ == pytest.approx(cold.coef_, abs=1e-6)


def test_an_interrupt_stops_a_long_fit():
    X, y = np.array([[0], [0.3], [0.3 + 1e-8], [1]]), [0, 0, 1, 1]
    cl.Perceptron().fit(X[[0, 3]], [0, 1])
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        cl.Perceptron(max_iter=10**12).fit(X, y)
