"""A sample of what `python -m benchmarks.campaign` runs."""

import pytest

import convexlin as cl
from tests.campaign import METHODS, audit


@pytest.mark.parametrize("method", range(len(METHODS)), ids=lambda k: repr(METHODS[k][0]))
def test_every_property_holds(method):
    seeds = range(method, 24 * len(METHODS), len(METHODS))
    assert [outcome for seed in seeds for outcome in audit(seed) if outcome[1]] == []


def test_an_estimator_that_ignores_weights_is_caught(monkeypatch):
    fit = cl.SVM.fit
    monkeypatch.setattr(cl.SVM, "fit", lambda self, X, y, sample_weight=None: fit(self, X, y))
    seed = next(k for k, (model, *_) in enumerate(METHODS) if isinstance(model, cl.SVM))
    check, fault = audit(seed)[-1]
    assert check == "weights_repeat_rows" and fault
