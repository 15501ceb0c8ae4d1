"""The time limit, the log, a named solver's options and Ctrl-C."""

import _thread
import re
import subprocess
import sys
import threading
import time

import cvxpy as cp
import numpy as np
import pytest

import convexlin as cl
from convexlin import deadline
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.search import strategies

pytestmark = pytest.mark.filterwarnings("ignore")


def projection():
    """The optimum is 8."""
    x = cp.Variable(2, name="x")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - 3)), [cp.norm_inf(x) <= 1])


def with_strategies(monkeypatch, *steps):
    monkeypatch.setattr(strategies, "STRATEGIES", [strategies.Strategy("step", bool, step) for step in steps])
    monkeypatch.setattr("convexlin.dispatch.solve.recognise", lambda translation: None)


def test_at_the_time_limit_the_best_bracket_so_far_is_reported(monkeypatch):
    def loose_pair(search):
        program = search.program
        point = PrimalPoint(program, np.zeros(program.width))
        search.refinement.offer(point, DualPoint(program, np.zeros(program.height)))

    def endless(search):
        while True:
            deadline.check()
            time.sleep(0.01)

    with_strategies(monkeypatch, loose_pair, endless)
    report = cl.solve(projection(), time_limit=0.5)
    assert report.status == "inconclusive" and "time limit" in report.message
    assert (report.lower, report.upper) == pytest.approx((0, 18))


def test_a_step_that_never_looks_at_the_time_is_left_behind(monkeypatch):
    release = threading.Event()
    with_strategies(monkeypatch, lambda search: release.wait(60))
    report = cl.solve(projection(), time_limit=0.05)
    release.set()
    assert (report.status, report.lower, report.upper) == ("inconclusive", -np.inf, np.inf)
    monkeypatch.undo()
    assert cl.solve(projection(), time_limit=60).value == pytest.approx(8)


def test_ctrl_c_ends_a_step_and_leaves_the_problem_as_it_was(monkeypatch):
    release, problem = threading.Event(), projection()
    with_strategies(monkeypatch, lambda search: (_thread.interrupt_main(), release.wait(60)))
    with pytest.raises(KeyboardInterrupt):
        cl.solve(problem)
    release.set()
    assert problem.status is None and problem.variables()[0].value is None


ENDLESS_SOLVE = """
import os, signal, threading, cvxpy as cp, numpy as np, convexlin as cl
signal.signal(signal.SIGINT, signal.default_int_handler)
A, x, solve = np.random.default_rng(0).normal(size=(60, 30)), cp.Variable(30), cl.solve
problem = cp.Problem(cp.Minimize(cp.norm1(A @ x - 1)))
for solver, count in (("SCS", "max_iters"), ("OSQP", "max_iter")):
    problem.get_problem_data(solver)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        solve(problem, solver=solver, eps_abs=1e-300, eps_rel=1e-300, **{count: 10**9})
    except KeyboardInterrupt:
        print("stopped", solver)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="there os.kill ends the process")
def test_ctrl_c_reaches_the_caller_from_solvers_that_catch_it():
    done = subprocess.run([sys.executable, "-c", ENDLESS_SOLVE], capture_output=True, text=True, timeout=120)
    assert re.findall(r"stopped (\w+)", done.stdout) == ["SCS", "OSQP"] and done.returncode == 0


def test_verbose_prints_each_step_with_a_true_bracket_in_the_users_sense(capsys):
    x = cp.Variable()
    cl.solve(cp.Problem(cp.Maximize(2 - x), [x**2 <= 0]), verbose=True)
    header, *steps = capsys.readouterr().out.splitlines()
    assert header.split() == ["seconds", "lower", "upper", "step"] and "facial reduction" in "".join(steps)
    brackets = np.array([line.split()[1:3] for line in steps], float)
    assert (brackets[:, 0] <= 2).all() and (brackets[:, 1] >= 2).all()
    assert brackets[-1] == pytest.approx([2, 2])
    cl.solve(projection())
    assert capsys.readouterr().out == ""


def test_options_reach_a_named_solver():
    problem = projection()
    assert cl.solve(problem, solver="SCS", max_iters=2, tol=1e-4).status == "not_optimal"
    assert problem.solver_stats.num_iters == 2
    assert cl.solve(projection(), solver="SCS", eps_abs=1e-10, eps_rel=1e-10, tol=1e-6).status == "optimal"


def test_bad_options_are_named():
    with pytest.raises(TypeError, match="'max_iters'"):
        cl.solve(projection(), max_iters=2)
    for limit in (0, -1, float("nan"), "5"):
        with pytest.raises(ValueError, match="time_limit"):
            cl.solve(projection(), time_limit=limit)
