"""Each worked problem runs, and its checks tell a right answer from a wrong one."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parents[1] / "problems"
PROBLEMS = sorted(FOLDER.glob("*.py"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.stem)
def test_the_known_answer_is_found_and_a_near_miss_is_rejected(problem, monkeypatch):
    checked = []

    def check_both_ways(found, known, **tolerances):
        assert_allclose(found, known, **tolerances)
        with pytest.raises(AssertionError):
            assert_allclose(np.add(found, 1e-3), known, **tolerances)
        checked.append(known)

    monkeypatch.setattr(np.testing, "assert_allclose", check_both_ways)
    text = runpy.run_path(str(problem), run_name="__main__")["__doc__"]
    assert checked
    assert "Statement." in text and "Answer." in text


def test_the_index_lists_every_problem():
    index = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert re.findall(r"\]\((\w+\.py)\)", index) == [problem.name for problem in PROBLEMS]
    assert len(PROBLEMS) >= 15
