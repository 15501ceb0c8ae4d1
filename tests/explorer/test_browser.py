"""The explorer in Chromium, on a Jupyter server that the test starts on loopback."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from sklearn.svm import SVC

X = [[0.0, 0.0], [0.0, 2.0], [2.0, 0.0], [2.0, 2.0], [3.0, 1.0]]
HOSTILE = "<img src=x onerror=alert(1)> $x$"
CELL = f"import convexlin as cl\ncl.explore({X}, {['a', 'a'] + [HOSTILE] * 3}, C=10)"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 120  # seconds; the first fit compiles


@pytest.fixture
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    return path


@pytest.fixture
def notebook_url(chromium, tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "explore.ipynb")
    folders = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    environment = os.environ | folders | {"JUPYTER_TOKEN": secrets.token_hex(), "IPYTHONDIR": str(tmp_path)}
    command = [sys.executable, "-m", "notebook", "--no-browser", "--ip=127.0.0.1", "--port=0"]
    command += ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with (tmp_path / "server.log").open("w") as log:
        server = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE
        # The server writes its address first, and then this page.
        while not list(tmp_path.glob("RUNTIME/jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline, (
                tmp_path / "server.log"
            ).read_text()
            time.sleep(0.1)
        info = json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())
        yield f"{info['url']}notebooks/explore.ipynb?token={info['token']}"
    finally:
        server.terminate()
        server.wait(PATIENCE)


@pytest.fixture
def page(chromium, notebook_url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.set_default_timeout(1000 * PATIENCE)
        expect.set_options(timeout=1000 * PATIENCE)
        page.goto(notebook_url)
        page.locator('.jp-Notebook-ExecutionIndicator[data-status="idle"]').wait_for(state="attached")
        # On a busy machine Jupyter shows "idle" before it takes commands, and drops the key without a word.
        # If it takes the key before the kernel is attached, it asks which kernel to use.
        page.add_locator_handler(page.locator("dialog .jp-mod-accept"), lambda button: button.click())
        prompt, deadline = page.locator(".jp-InputPrompt").first, time.monotonic() + PATIENCE
        while not re.search(r"[*\d]", prompt.inner_text()) and time.monotonic() < deadline:
            page.locator(".jp-Cell .cm-content").first.click()
            page.keyboard.press("Control+Enter")
            page.wait_for_timeout(2000)
        traceback = page.locator('[data-mime-type="application/vnd.jupyter.stderr"]', has_text="Traceback")
        page.locator(".convexlin-canvas svg").or_(traceback).first.wait_for()
        assert traceback.all_inner_texts() == []
        yield page
        browser.close()


def shown_value(page):
    return float(page.locator(".convexlin-report tr", has_text="primal value").inner_text().split()[2])


def test_the_verdict_follows_the_mouse_and_the_controls(page):
    report, points = page.locator(".convexlin-report"), page.locator(".convexlin-canvas [data-row]")

    def centre(row):
        box = points.nth(row).bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def wait_for_value(expected, rel):
        deadline = time.monotonic() + PATIENCE
        while shown_value(page) != pytest.approx(expected, rel=rel) and time.monotonic() < deadline:
            page.wait_for_timeout(50)
        assert shown_value(page) == pytest.approx(expected, rel=rel)

    expect(points).to_have_count(5)
    expect(report).to_contain_text("optimal")
    expect(report).to_contain_text("constraint margin")
    assert shown_value(page) == pytest.approx(0.5)  # the classes are 2 apart, so ‖w‖ = 1
    assert HOSTILE in page.locator(".jp-OutputArea").inner_text()
    assert page.locator(".jp-OutputArea img, .jp-OutputArea mjx-container").count() == 0

    middle = (centre(0) + centre(3)) / 2
    page.mouse.move(*centre(4))
    page.mouse.down()
    page.mouse.move(*middle, steps=12)
    page.mouse.up()
    wait_for_value(2, rel=0.03)  # (1, 1) is 1 from the other class, so ‖w‖ = 2; a pixel is 0.008
    expect(points.nth(4).locator("title")).to_contain_text(re.compile(r"multiplier (1\.9|2)"))

    page.get_by_label("Add to class").select_option("a")
    page.mouse.click(*(centre(2) + centre(3)) / 2)
    expect(points).to_have_count(6)
    expect(page.locator(".jp-OutputArea")).to_contain_text(re.compile("[1-3] of 6 points are misclassified"))

    for count in (5, 4):
        points.last.click(modifiers=["Shift"])
        expect(points).to_have_count(count)
    wait_for_value(0.5, rel=1e-6)

    page.get_by_label("Kernel", exact=True).select_option("rbf")
    peer = SVC(C=10, tol=1e-9).fit(X[:4], [0, 0, 1, 1])
    wait_for_value(np.abs(peer.dual_coef_).sum() / 2, rel=1e-5)  # with no slack the optimum is Σα / 2

    page.get_by_label("Kernel", exact=True).select_option("linear")
    wait_for_value(0.5, rel=1e-6)
    page.locator(".noUi-handle").drag_to(page.get_by_label("Method"))  # past the slider's low end
    wait_for_value(4e-3 - 4e-3**2 / 2, rel=1e-6)  # at C = 0.001 every α is at its bound

    page.get_by_label("Method").select_option("lda")
    expect(page.get_by_label("Kernel", exact=True)).to_be_disabled()
    page.get_by_label("Method").select_option("logistic")
    expect(report).not_to_contain_text("constraint")
    expect(page.locator(".convexlin-canvas .margin")).to_have_count(0)
    assert page.locator(".convexlin-canvas .boundary").first.get_attribute("d").startswith("M")
