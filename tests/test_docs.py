"""The python blocks of each page run, in order, in one namespace."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs_and_the_links_lead_somewhere(page, tmp_path, monkeypatch):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    for block in BLOCK.finditer(text):
        blank_lines = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback names the page's line
        exec(compile(blank_lines + block[1], page, "exec"), namespace)
    plt.close("all")
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
