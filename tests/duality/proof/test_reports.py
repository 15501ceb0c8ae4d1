"""What a proof does to a report's other fields, and what a report remembers for its certificate."""

import json
import pickle
from dataclasses import replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import convexlin as cl
from convexlin.duality.program.translation import Translation
from convexlin.duality.proof import source
from convexlin.duality.proof.checker.check import check
from convexlin.duality.proof.checker.file import loads
from convexlin.duality.proof.prove import with_proof
from convexlin.duality.report import Status, Witness

pytestmark = pytest.mark.filterwarnings("ignore")

X = np.random.default_rng(0).normal(size=(30, 3))
y = X[:, 0] + X[::-1, 1] > 0


@pytest.fixture
def saved(tmp_path):
    def saved(report):
        report.save_certificate(path := tmp_path / "certificate.json")
        check(*loads(path.read_bytes()))
        return json.loads(path.read_text())["claim"]

    return saved


def above(bound):
    x = cp.Variable(name="x")
    return cp.Problem(cp.Minimize(cp.square(x)), [x >= bound])


@pytest.mark.parametrize(
    "lie",
    [
        {"value": 4.1},
        {"lower": 4.1, "upper": 4.1, "dual_value": 4.1, "status": Status.UNATTAINED},
        {"status": Status.INFEASIBLE, "lower": np.inf, "upper": np.inf},
        {"status": Status.UNBOUNDED, "lower": -np.inf, "upper": -np.inf},
        {"status": Status.NOT_OPTIMAL, "witness": Witness("better_point", "", amount=3.0)},
    ],
)
def test_a_refuted_verdict_is_withdrawn(lie, tmp_path):
    false = replace(cl.solve(problem := above(2)), **lie)
    report = with_proof(false, Translation(problem), None, None)
    assert report.status == "inconclusive" and "exact arithmetic" in report.message and not report.witness
    assert report.proved and report.dual_value == report.lower <= 4 <= report.upper and report.gap < 1e-9
    with pytest.raises(ValueError, match="no proof"):
        false.save_certificate(tmp_path / "false.json")


def test_optimal_is_withdrawn_from_an_unbounded_problem():
    x = cp.Variable()
    report = with_proof(cl.solve(above(2)), Translation(cp.Problem(cp.Minimize(x))), None, None)
    assert report.status == "inconclusive" and not report.proved and report.lower == -np.inf


@pytest.mark.parametrize(("value", "status"), [(2.0, "optimal"), (3.0, "not_optimal"), (1.0, "not_optimal")])
@pytest.mark.parametrize("prove", [False, True])
def test_a_certificate_has_the_reports_status(saved, value, status, prove):
    problem = above(2)
    problem.variables()[0].value = value
    report = cl.verify(problem, prove=prove)
    claim = saved(report)
    assert report.status == claim["status"] == status and claim["point"][0] == value
    assert claim["lower"] <= 4 <= claim["upper"]
    assert not prove or (claim["lower"], claim["upper"]) == (report.lower, report.upper)


@pytest.mark.parametrize("model", [cl.SVM(), cl.LogisticRegression(), cl.LDA()])
def test_a_fitted_model(saved, model):
    assert saved(model.fit(X, y).verify(X, y))["status"] == "optimal"


def test_a_point_under_a_spectral_atom(saved):
    S = cp.Variable((2, 2), symmetric=True)
    problem = cp.Problem(cp.Maximize(cp.log_det(S) - cp.trace(S)))
    assert saved(cl.solve(problem))["status"] == "optimal"
    S.value = 2 * np.eye(2)
    assert saved(cl.verify(problem))["status"] == "not_optimal"


def test_later_changes_do_not_reach_the_certificate(saved):
    bound = cp.Parameter(1, value=np.array([0.1]))
    report = cl.solve(problem := above(bound))
    bound.value[0] = 5
    problem.variables()[0].value = 7.0
    claim = saved(report)
    assert claim["status"] == "optimal" and claim["lower"] <= Fraction(0.1) ** 2 <= claim["upper"] < 0.011


def test_a_large_parameter_is_shared_and_a_change_is_noticed(saved, monkeypatch):
    monkeypatch.setattr(source, "LARGEST_COPY", 1)
    bound = cp.Parameter(2, value=np.array([1.0, 2.0]))
    report, kept = cl.solve(above(bound)), bound.value
    bound.value = np.zeros(2)
    assert saved(report)["upper"] == pytest.approx(4)
    kept[0] = 3
    with pytest.raises(ValueError, match="changed in place"):
        saved(report)


@pytest.mark.parametrize("prove", [False, True])
def test_a_report_pickles_with_its_problem_and_without_the_solver(saved, prove):
    (problem := above(cp.Parameter(value=2.0))).solve(solver=cp.CLARABEL)
    report = cl.verify(problem, prove=prove)
    assert saved(pickle.loads(pickle.dumps(report))) == saved(report)
    assert b"clarabel" not in pickle.dumps(report)
    assert not any(key.startswith("_") for key in report.to_dict()) and "Source" not in repr(report)


def test_a_problem_that_does_not_pickle_is_left_behind(saved):
    report = pickle.loads(pickle.dumps(cl.solve(above(cp.CallbackParam(lambda: 2.0)))))
    with pytest.raises(ValueError, match="could not be pickled"):
        saved(report)


def test_a_report_from_an_older_version(saved, data_dir):
    with pytest.raises(ValueError, match="older version"):
        saved(pickle.loads((data_dir / "stored-4ef998b" / "report.pkl").read_bytes()))


def test_without_a_proof_nothing_is_written(tmp_path):
    x, path = cp.Variable(2), tmp_path / "kept.json"
    path.write_text("kept")
    report = cl.solve(cp.Problem(cp.Minimize(x[0]), [x == [0.1, 0.2], cp.sum(x) == 0.1 + 0.2]))
    with pytest.raises(ValueError, match="no proof"):
        report.save_certificate(path)
    assert path.read_text() == "kept" and list(tmp_path.iterdir()) == [path]


def test_a_proof_of_the_whole_does_not_refute_a_better_point_in_a_small_block():
    x, y = cp.Variable(value=1.0), cp.Variable(value=3.0)
    report = cl.verify(cp.Problem(cp.Minimize(1e9 * x + y), [x >= 1, y >= 1]), prove=True)
    assert report.status == "not_optimal" and report.proved
