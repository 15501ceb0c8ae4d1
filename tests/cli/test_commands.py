import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from typer.testing import CliRunner

import convexlin as cl
from convexlin.cli.app import app
from convexlin.cli.methods import ESTIMATORS

LINE = "x,y\n-3,no\n-1,no\n1,yes\n2,yes\n"
CROSS = "a,b,y\n0,0,p\n2,2,p\n0,2,q\n2,0,q\n"


def strict_json(result):
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_the_demo_fits_one_screen_even_on_an_ascii_console():
    command, environment = (
        [sys.executable, "-m", "convexlin", "demo"],
        os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    output = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout
    assert len(output.splitlines()) <= 24
    assert "optimal: " in output and "constraint margin" in output
    assert output.count("26.52545") >= 4  # the optimum, from the primal side and from the dual


def test_coefficients_are_printed_by_name(fit):
    result = fit("SVM", LINE, "-C", "inf")
    assert result.exit_code == 0 and re.search(r"^x +1$", result.stdout, re.MULTILINE)
    assert "a positive score means yes" in result.stdout and "optimal: " in result.stdout


@pytest.mark.parametrize("method", ESTIMATORS)
@pytest.mark.parametrize("species", [2, 3])
def test_every_method_gives_the_estimators_fit(fit, tmp_path, method, species):
    X, y = (part[: 50 * species] for part in load_iris(return_X_y=True))
    table = pd.DataFrame(X[:, :2], columns=["u", "v"]).assign(y=y).to_csv(index=False)
    result = fit(method, table, "--json", "--report", tmp_path / "page.html")
    data = strict_json(result)
    if method == "perceptron" and species == 3:
        assert (result.exit_code, data["status"]) == (1, "inconclusive")
        return
    model = getattr(cl, ESTIMATORS[method])().fit(X[:, :2], y)
    assert result.exit_code == 0 and data["format_version"] == 1
    assert data["training_accuracy"] == model.score(X[:, :2], y)
    assert "data:image/png" in (tmp_path / "page.html").read_text(encoding="utf-8")
    if method in ("qda", "rda"):
        assert data["status"] == "closed_form"
        return
    rows = [data["coefficients"]] if species == 2 else data["coefficients"].values()
    np.testing.assert_allclose([[row["u"], row["v"]] for row in rows], model.coef_)
    assert data["status"] == "optimal" and data["lower"] <= data["upper"]


def test_a_weight_column_equals_repeated_rows(fit):
    weighted = fit("logistic", "x,n,y\n0,3,0\n1,1,0\n0,1,1\n1,3,1\n", "--weight", "n", "--C", "inf", "--json")
    assert strict_json(weighted)["coefficients"] == {"x": pytest.approx(2 * np.log(3))}


@pytest.mark.parametrize(
    ("method", "content", "status"), [("svm", CROSS, "infeasible"), ("logistic", LINE, "unattained")]
)
def test_an_uncertified_fit_exits_with_1_and_valid_json(fit, tmp_path, method, content, status):
    result = fit(method, content, "--C", "inf", "--json", "--report", tmp_path / "page.html")
    assert result.exit_code == 1 and strict_json(result)["status"] == status
    assert f"\n{status}: " in fit(method, content, "--C", "inf").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["svm", LINE, "--C", "0"], "C must be positive"),
        (["lda", LINE, "--C", "1"], "--C is not an option of lda"),
        (["svm", LINE, "--gamma", "2"], "no effect on the linear kernel"),
        (["svm", LINE, "--kernel", "rbf", "--gamma", "1,5"], "--gamma takes a number"),
        (["svm", LINE, "--tol", "2"], "tol must be"),
        (["svm", LINE, "--delimiter", ";;"], "--delimiter"),
        (["svm", LINE, "--encoding", "klingon"], "not a known encoding"),
        (["svm", LINE, "--drop", "x"], "no column is left"),
        (["svm", LINE, "--report", "absent/page.html"], "does not exist"),
        (["svm", LINE.replace("x,y", "x,z")], "no column 'y'"),
        (["svm", Path("absent.csv")], "absent.csv: No such file"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(fit, arguments, message):
    result = fit(*arguments)
    assert result.exit_code == 2 and not result.stdout
    assert result.stderr.startswith("error: ") and message in result.stderr and result.stderr.count("\n") == 1


def test_names_stay_text_in_the_terminal_and_the_page(fit, tmp_path):
    table = "<script>x</script>,\x1b[31m$\\b{$,y\n0,1,<b>\n1,0,<b>\n2,2,\x07$_$\n3,1,\x07$_$\n"
    result = fit("svm", table, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert result.exit_code == 0 and r"\x1b[31m" in result.stdout and r"\x07" in result.stdout
    assert "&lt;script&gt;x" in page and "<script" not in page and "<b>" not in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))


def test_a_failed_run_leaves_the_old_page_and_the_data(fit, tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text(content[:20].decode())
        raise OSError(28, "No space left on device")

    page, data = tmp_path / "page.html", tmp_path / "data.csv"
    page.write_text("old")
    assert fit("svm", LINE, "--report", data).exit_code == 2
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert "No space" in fit("svm", data, "--report", page).stderr
    assert page.read_text() == "old" and data.read_text() == LINE and len(list(tmp_path.iterdir())) == 2


def test_the_published_heart_disease_table(fit, data_dir):
    options = ["--C", "inf", "--drop", "adiposity", "--drop", "typea"]
    result = fit("logistic", data_dir / "esl" / "saheart.csv", *options, target="CHD")
    assert re.search(r"famhist=Present +0\.93918\d +0\.22487\d +4\.17", result.stdout)


def test_the_published_heart_scale_optimum(fit, data_dir):
    data = strict_json(
        fit("svm", data_dir / "libsvm" / "heart_scale", "--kernel=rbf", "--gamma=auto", "--json")
    )
    assert data["value"] == pytest.approx(100.8772916) and len(data["support"]) == 132


def test_the_coefficient_table_names_collinear_columns(fit):
    table = "x,twice,y\n" + "".join(f"{i // 4},{i // 4 * 2},{y}\n" for i, y in enumerate("10001110"))
    result = fit("logistic", table, "--C", "inf")
    assert result.exit_code == 0 and "'x', 'twice' are collinear" in result.stdout
    row = strict_json(fit("logistic", table, "--C", "inf", "--drop", "twice", "--json"))["summary"][1]
    assert (row["term"], row["odds_ratio"]) == ("x", pytest.approx(9))
    assert strict_json(fit("logistic", table, "--C", "inf", "--json"))["summary"][1]["p_value"] is None


def test_class_weights_equal_a_weight_column(fit):
    table = "x,n,y\n0,1,0\n1,1,0\n2,1,0\n1,3,1\n"
    expected = strict_json(fit("logistic", table, "--weight", "n", "--json"))["coefficients"]
    given = strict_json(fit("logistic", table, "--drop", "n", "--class-weight", "1=3", "--json"))
    assert given["coefficients"] == pytest.approx(expected) and given["status"] == "optimal"
    assert "The classes are 0, 1" in fit("svm", table, "--class-weight", "yes=3").stderr


def test_help_and_a_missing_argument():
    for command in ([], ["fit"], ["check"]):
        result = CliRunner().invoke(app, [*command, "--help"])
        assert result.exit_code == 0 and "Usage" in result.stdout
    assert CliRunner().invoke(app, ["fit", "svm"]).exit_code == 2
