import importlib

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_iris

import convexlin as cl

CS = [10.0, 0.01, 1.0, 100.0, 0.1, 0.3]


def assert_as_if_fitted_alone(models, X, y):
    assert [model.C for model in models] == CS
    for model in models:
        alone = type(model)(**model.get_params()).fit(X, y)
        np.testing.assert_allclose(model.decision_function(X), alone.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_sweep_equals_separate_fits(kernel, n_jobs, capsys, monkeypatch):
    # It must count as short, though its first fit may have to compile.
    monkeypatch.setattr(importlib.import_module("convexlin.estimators.sweep"), "_QUIET_SECONDS", 600)
    X, y = load_iris(return_X_y=True)
    estimator = cl.SVM(kernel=kernel)
    models = cl.sweep(estimator, X, y, CS, n_jobs=n_jobs)
    assert_as_if_fitted_alone(models, X, y)
    assert not hasattr(estimator, "classes_")
    assert not models[0].warm_start
    assert capsys.readouterr().err == ""


def test_logistic_regression_can_be_swept():
    X, y = load_iris(return_X_y=True)
    assert_as_if_fitted_alone(cl.sweep(cl.LogisticRegression(tol=1e-12), X, y, CS), X, y)


def test_a_warm_start_from_other_data_is_harmless():
    X, y = load_iris(return_X_y=True)
    for kernel in ("linear", "rbf"):
        model = cl.SVM(kernel=kernel, warm_start=True).fit(X, y)
        for other in (1e3 * X[::-1], X[:, :2], X[:120]):
            labels = y[: len(other)]
            cold = cl.SVM(kernel=kernel).fit(other, labels)
            assert model.fit(other, labels).objective_ == pytest.approx(cold.objective_, rel=1e-8)


def test_a_long_sweep_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(importlib.import_module("convexlin.estimators.sweep"), "_QUIET_SECONDS", 0)
    cl.sweep(cl.SVM(), *load_iris(return_X_y=True), CS)
    assert "0/6" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("estimator", "Cs", "name"), [(None, CS, "estimator"), (cl.SVM(), [0], "Cs"), (cl.SVM(), 1, "Cs")]
)
def test_a_bad_argument_is_named(estimator, Cs, name):
    with pytest.raises(ValueError, match=name):
        cl.sweep(estimator, *load_iris(return_X_y=True), Cs)


def test_pairs_and_sweeps_run_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    X, y = load_iris(return_X_y=True)
    client = distributed.Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with client, joblib.parallel_config(backend="dask"):
        with distributed.get_task_stream() as pair_tasks:
            model = cl.SVM(n_jobs=-1).fit(X, y)
        with distributed.get_task_stream() as sweep_tasks:
            models = cl.sweep(cl.SVM(), X, y, CS, n_jobs=-1)
    assert any("_solve_pair" in task["key"] for task in pair_tasks.data)
    assert any("_run" in task["key"] for task in sweep_tasks.data)
    np.testing.assert_allclose(model.coef_, cl.SVM().fit(X, y).coef_)
    assert_as_if_fitted_alone(models, X, y)
