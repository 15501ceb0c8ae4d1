from dataclasses import replace

import cvxpy as cp
import numpy as np

import convexlin as cl


def judged(labels, point):
    x = cp.Variable(len(labels), name="x")
    constraints = [(x[i] >= 1).set_label(label) for i, label in enumerate(labels)]
    x.value = np.array(point, dtype=float)
    return cl.verify(cp.Problem(cp.Minimize(cp.sum_squares(x)), constraints))


def test_the_text_has_the_verdict_the_bracket_and_each_constraint():
    text = str(judged(["left", "right"], [1, 1]))
    assert text.startswith("optimal: ") and "2 (minimize)" in text and "≤ optimum ≤ 2" in text
    assert "constraint left" in text and "constraint right" in text and "variable x" in text


def test_the_printed_bracket_is_rounded_outward():
    report = replace(judged(["left"], [1]), lower=2 / 3, upper=4 / 3)
    assert "0.666666666666 ≤ optimum ≤ 1.33333333334" in str(report)


def test_a_long_table_keeps_its_worst_row():
    report = judged([f"c{i}" for i in range(60)], np.where(np.arange(60) == 41, -5, 1))
    text = str(report)
    assert "constraint c41 " in text and "52 more" in text and "witness: " in text
    assert len(text.splitlines()) < 30


def test_labels_stay_text():
    report = judged(["\x1b[2J\u202e<script>\n"], [0])
    text, html = str(report), report._repr_html_()
    assert r"\x1b[2J\u202e<script>\n" in text and all(line.isprintable() for line in text.split("\n"))
    assert "&lt;script&gt;" in html and "<script" not in html


def test_a_narrow_bracket_is_not_called_the_gap_of_a_poor_point():
    assert "  gap " in str(judged(["left"], [1]))
    text = str(judged(["left"], [3]))
    assert "  its width " in text and "  gap " not in text


def test_an_infeasible_problem_has_no_bracket():
    text = str(cl.solve(cl.svm_primal([[0], [1], [2]], [0, 1, 0], C=np.inf)))
    assert text.startswith("infeasible: ") and "witness: " in text and "≤ optimum ≤" not in text
