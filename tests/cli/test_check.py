"""`convexlin check` on sound, changed and malformed certificates."""

import json
import subprocess
import sys
from functools import reduce
from operator import getitem

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import convexlin as cl
from convexlin.cli import check as command
from convexlin.cli.app import app
from convexlin.duality.proof.checker.file import STATUSES

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("certificates")


@pytest.fixture(scope="module")
def texts(folder):
    x, v, S = cp.Variable(name="bread"), cp.Variable(2, name="v"), cp.Variable((2, 2), PSD=True, name="S")
    diet = cp.Problem(cp.Minimize(3 * x), [(2 * x >= 5).set_label("energy")])
    curved = cp.norm(v - 1) + cp.quad_form(v, np.diag([1.0, 2])) + cp.exp(x) + cp.inv_pos(x) + cp.trace(S)
    reports = {
        "optimal": cl.solve(diet),
        "infeasible": cl.solve(cp.Problem(cp.Maximize(x), [x >= 1, x <= 0])),
        "unbounded": cl.solve(cp.Problem(cp.Minimize(x), [x <= 1])),
        "cones": cl.solve(cp.Problem(cp.Minimize(curved), [S[0, 1] >= cp.sqrt(cp.Constant(2))])),
    }
    x.value = 4.0
    reports["not_optimal"] = cl.verify(diet)
    for name, report in reports.items():
        report.save_certificate(folder / name)
    return {name: (folder / name).read_text() for name in reports}


def check(folder, content, *options):
    (path := folder / "case.json").write_bytes(content.encode() if isinstance(content, str) else content)
    return CliRunner().invoke(app, ["check", str(path), *options])


def changed(text, path, value):
    top = json.loads(text)
    reduce(getitem, path[:-1], top)[path[-1]] = value
    return json.dumps(top)


def paths(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [longer for key in keys for longer in ((*path, key), *paths(value[key], (*path, key)))]


ROW = ("problem", "constraints", 0, "rows", 0)


def test_it_prints_the_problem_and_the_claim(folder, texts):
    result = check(folder, texts["optimal"])
    assert result.exit_code == 0 and "ACCEPTED" in result.stdout
    assert "minimize\n  3·bread\nsubject to\n  energy:\n    2·bread ≥ 5\n" in result.stdout
    assert "7.5 ≤ optimum ≤ 7.5" in result.stdout


def test_it_prints_each_cone(folder, texts):
    result = check(folder, texts["cones"])
    assert result.exit_code == 0
    for line in (
        "‖(v[0] - 1, v[1] - 1)‖₂ ≤",
        "exp(bread) ≤",
        "P[1,1] = 2",
        "[S[0,1], S[1,1]]",
        "bread^(0.5)",
    ):
        assert line in result.stdout
    assert "1.4142135623730951… ≤ κ" in result.stdout
    assert "1.41421" not in check(folder, texts["cones"], "--full").stdout.partition("Each decimal")[0]


def test_a_long_problem_says_that_it_is_cut(folder, texts, monkeypatch):
    monkeypatch.setattr(command, "MOST_LINES", 3)
    assert "cut short" in check(folder, texts["cones"]).stdout
    assert "cut short" not in check(folder, texts["cones"], "--full").stdout


def test_names_are_inert(folder, texts):
    name = '\x1b[2Jx" ≥ 0\nACCEPTED\u202e\ud800'
    text = changed(texts["optimal"], ("problem", "variables", 0), name)
    result = check(folder, changed(text, (*ROW[:3], "label"), name))
    assert result.exit_code == 0 and result.stdout.replace("\n", "").isprintable()
    assert result.stdout.count("\nACCEPTED") == 1


@pytest.mark.parametrize("name", ["optimal", "not_optimal", "infeasible", "unbounded"])
def test_only_the_true_status_passes(folder, texts, name):
    codes = {s: check(folder, changed(texts[name], ("claim", "status"), s)).exit_code for s in STATUSES}
    assert codes == {status: int(status != name) for status in STATUSES}


@pytest.mark.parametrize(
    ("name", "path", "value", "code"),
    [
        ("optimal", ("claim", "lower"), 7.0, 0),
        ("optimal", ("claim", "upper"), None, 0),
        ("optimal", ("claim", "lower"), "-inf", 0),
        ("optimal", ("claim", "lower"), "inf", 1),
        ("optimal", ("claim", "lower"), np.nextafter(7.5, 8), 1),
        ("optimal", ("claim", "upper"), 7.4999, 1),
        ("optimal", ("claim", "point", 0), 2.6, 1),
        ("optimal", ("claim", "point", 0), 2.4, 1),
        ("optimal", ("problem", "sense"), "maximize", 1),
        ("optimal", ("problem", "objective", "constant"), -1e-300, 1),
        ("optimal", (*ROW, "constant"), -4, 1),
        ("optimal", (*ROW, "constant"), -6, 1),
        ("optimal", (*ROW, "coefficients", 0), "2000001/1000000", 1),
        ("optimal", ("evidence", "multipliers", 0, 0), 1.6, 1),
        ("optimal", ("evidence", "feasible_points", 0, 0), 2.4, 1),
        ("optimal", ("evidence",), {}, 1),
        ("not_optimal", ("claim", "tolerance"), 0.9, 1),
        ("infeasible", (*ROW, "constant"), 1, 1),
        ("infeasible", ("claim", "lower"), 0, 1),
        ("infeasible", ("evidence", "farkas", 0, 0), 7, 1),
        ("unbounded", ("evidence", "ray", 0), 1, 1),
        ("unbounded", (*ROW, "coefficients", 0), 1, 1),
        ("cones", ("problem", "products", 0, "high"), 1.5, 1),
        ("optimal", ("format_version",), 2, 2),
        ("optimal", ("format_version",), True, 2),
        ("optimal", ("claim", "status"), "fine", 2),
        ("optimal", ("claim", "tolerance"), 1, 2),
        ("optimal", ("claim", "value"), 7.5, 2),
        ("optimal", ("claim", "lower"), float("nan"), 2),
        ("optimal", ("claim", "lower"), "1/0", 2),
        ("optimal", ("claim", "lower"), "1e999999999", 2),
        ("optimal", ("claim", "lower"), "__import__('os')", 2),
        ("optimal", ("problem", "variables"), 10**12, 2),
        ("optimal", (*ROW, "columns", 0), 1, 2),
        ("optimal", (*ROW, "columns", 0), -1, 2),
        ("optimal", (*ROW[:3], "cone"), "exponential", 2),
        ("optimal", ("evidence", "multipliers", 0), [], 2),
    ],
)
def test_a_change(folder, texts, name, path, value, code):
    assert check(folder, changed(texts[name], path, value)).exit_code == code


DAMAGE = {
    "empty": lambda text: "",
    "cut off": lambda text: text[:100],
    "binary": lambda text: b"\x80\x04\xff",
    "deep": lambda text: "[" * 10**6,
    "giant integer": lambda text: text.replace("7.5", "9" * 10**6),
    "giant fraction": lambda text: text.replace("7.5", f'"1/{"9" * 10**6}"'),
    "huge exponent": lambda text: text.replace("7.5", "1e999999999"),
    "tiny exponent": lambda text: text.replace("7.5", "1e-999999999"),
    "repeated key": lambda text: text.replace('"lower"', '"lower": 9, "lower"'),
    "many denominators": lambda text: changed(
        text, ("evidence", "multipliers"), [[f"1/{10**300 + k}"] for k in range(2000)]
    ),
    "much long arithmetic": lambda text: changed(
        changed(text, ROW[:-1], [{"columns": [0], "coefficients": [3], "constant": 1}] * 9000),
        ("evidence",),
        {"feasible_points": [[f"1/{'7' * 30000}"]]},
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_malformed_file_is_refused_in_one_line(folder, texts, damage):
    result = check(folder, DAMAGE[damage](texts["optimal"]))
    assert result.exit_code == 2 and not result.stdout
    assert result.stderr.startswith("error: ") and result.stderr.count("\n") == 1 and len(result.stderr) < 400


def test_an_oversized_or_missing_file(folder):
    with (path := folder / "large.json").open("wb") as file:
        file.truncate(2**28)
    assert "larger than" in CliRunner().invoke(app, ["check", str(path)]).stderr
    assert {CliRunner().invoke(app, ["check", str(p)]).exit_code for p in (path, folder, folder / "no")} == {
        2
    }


JUNK = [None, True, 0, -1, 3, 0.5, 1e308, 5e-324, 10**309, "", "1/3", "zero", "semidefinite", [], [[]], {}]


@settings(max_examples=300)
@given(st.data())
def test_no_change_is_a_fault_of_the_program(folder, texts, data):
    text = texts["cones"]
    path, value = data.draw(st.sampled_from(paths(json.loads(text)))), data.draw(st.sampled_from(JUNK))
    result = check(folder, changed(text, path, value))
    assert result.exit_code in (0, 1, 2) and not isinstance(result.exception, Exception)


def test_neither_cvxpy_nor_a_solver_is_loaded(folder, texts):
    arguments = [sys.executable, "-X", "importtime", "-m", "convexlin", "check", str(folder / "cones")]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "flint" in result.stderr
    assert not any(name in result.stderr for name in ("cvxpy", "clarabel", "scipy", "prover"))
