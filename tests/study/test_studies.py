import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import convexlin as cl


def test_the_perturbation_function_has_its_closed_form_and_its_tangent():
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x)), [(cp.sum(x) >= 2).set_label("total"), x <= 2])
    curve = cl.perturbation(problem, "total", [-3, -1, 0, 1, 3])
    assert curve.values == approx([0, 0.5, 2, 4.5, np.inf])
    assert (curve.optimum, curve.slope) == approx((2, 2))
    assert (curve.tangent <= curve.values + 1e-12).all()
    assert cl.perturbation(problem, "constraint 1", [-1.5], row=0).values == approx([2.5])
    assert x.value is None
    with pytest.raises(ValueError, match="labelled 'sum'"):
        cl.perturbation(problem, "sum", [0])


def test_the_table_of_solvers_exposes_a_wrong_claim():
    x = cp.Variable()
    problem = cp.Problem(cp.Minimize(x**2), [1e-6 * x >= 1e-6])
    table = cl.compare_solvers(problem)
    assert list(table.index) == cp.installed_solvers()
    assert table.loc["OSQP", ["claim", "verdict", "error"]].tolist() == [
        "optimal",
        "not_optimal",
        approx(1, rel=1e-3),
    ]
    assert table.loc["CLARABEL", "verdict"] == "optimal"
    assert table.loc["SCIPY", "claim"] == "unsupported"
    assert problem.status is None
    assert x.value is None


def test_studies_leave_a_compiled_problem_as_it_was():
    problem = cl.svm_primal([[0], [1], [2], [5]], [0, 0, 1, 1])
    problem.solve()
    w, alpha = problem.var_dict["w"].value, problem.constraints[0].dual_value
    assert cl.compare_solvers(problem, ["CLARABEL"]).verdict.tolist() == ["optimal"]
    assert cl.perturbation(problem, "margin", [0.5]).values > problem.value
    assert problem.var_dict["w"].value is w
    assert problem.constraints[0].dual_value is alpha


def test_a_linear_programme_ends_on_its_vertex():
    x = cp.Variable(2, nonneg=True)
    cl.solve(cp.Problem(cp.Maximize(3 * x[0] + 5 * x[1]), [x <= [4, 6], 3 * x[0] + 2 * x[1] <= 18]))
    assert x.value == approx([2, 6], rel=1e-14)


def test_a_named_solver_is_only_checked():
    x = cp.Variable()
    report = cl.solve(cp.Problem(cp.Minimize(x**2), [1e-6 * x >= 1e-6]), solver="OSQP")
    assert (report.status, report.solver, report.lower) == ("not_optimal", "OSQP", approx(1))
    assert x.value < 0.01


def test_a_general_problem_loads_no_heavy_library():
    program = (
        "import sys, cvxpy as cp, convexlin as cl; x = cp.Variable();"
        "print(cl.solve(cp.Problem(cp.Minimize(cp.exp(x) - x))));"
        "sys.exit(bool({'sklearn', 'numba', 'pandas', 'matplotlib'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
