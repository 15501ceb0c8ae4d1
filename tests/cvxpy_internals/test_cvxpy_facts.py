"""What the code assumes of cvxpy, so that a release that changes it is noticed."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

from convexlin.cvxpy_internals import conic_form, given_name, solved_exponent, write_back
from tests.duality.dualize.checks import solved


def test_the_sign_of_an_equalitys_expr_depends_on_its_spelling():
    x = cp.Variable(value=3)
    assert (1 == x).expr.value == 2  # noqa: SIM300
    assert (cp.Constant(1) == x).expr.value == -2


def test_attributes_give_no_multiplier_and_domain_omits_symmetry():
    assert cp.Problem(cp.Minimize(cp.Variable(nonneg=True))).constraints == []
    assert cp.Variable((2, 2), symmetric=True).domain == []


def test_how_common_atoms_are_built():
    x = cp.Variable(2)
    assert isinstance(cp.pos(x), cp.maximum) and isinstance(cp.sum_squares(x), cp.quad_over_lin)
    assert isinstance(cp.norm(x) ** 2, cp.Power) and isinstance((cp.norm(x) ** 2).args[0], cp.Pnorm)
    assert cp.power(x, np.pi).p_used.denominator <= 1024


def test_value_ignores_domains():
    assert cp.inv_pos(-1).value == -1 and cp.entr(-1e-10).value == -np.inf


def test_semidefiniteness_binds_the_symmetric_part_but_lambda_max_demands_symmetry():
    M, skew = cp.Variable((2, 2)), np.array([[0, 1], [-1, 0]])
    assert solved(cp.Problem(cp.Minimize(0), [skew == M, M >> 0])) == 0
    assert solved(cp.Problem(cp.Minimize(cp.lambda_max(M)), [skew == M])) == np.inf


def test_cvxpy_takes_any_tiny_matrix_for_symmetric():
    assert cp.Constant(np.array([[0, 1e-12], [0, 0]])).is_symmetric()


def test_chosen_names_are_told_from_default_ones():
    assert [given_name(leaf) for leaf in (cp.Variable(), cp.Parameter(), cp.Constant(1))] == [None] * 3
    leaves = (
        cp.Variable(name="a"),
        cp.Parameter(name="b"),
        cp.Constant(1, name="c"),
        cp.Variable().set_label("d"),
    )
    assert list(map(given_name, leaves)) == list("abcd")


@pytest.mark.parametrize(
    "outer", [cp.norm1, lambda e: cp.pnorm(e, 3), lambda e: cp.sum_largest(e, 2), cp.sum_squares]
)
def test_a_conic_form_has_the_atoms_value_over_a_nonlinear_argument(outer):
    x = cp.Variable(3, bounds=[-5, 5])
    atom, at = outer(cp.exp(x)), np.array([-1, 0, 0.5])
    form, constraints = conic_form(atom)
    problem = cp.Problem(cp.Minimize(form), [*constraints, x == at])
    assert all(v.bounds is None for v in problem.variables() if v is not x)
    assert solved(problem) == approx(outer(np.exp(at)).value, rel=1e-6)


def test_write_back_leaves_what_a_solve_would():
    def make():
        x, t = cp.Variable(2, nonneg=True), cp.Variable()
        return cp.Problem(cp.Minimize(t), [cp.SOC(t, x), x >= 1])

    def state(problem):
        values = [v.value for v in problem.variables()]
        return [*values, *problem.constraints[0].dual_value, problem.constraints[1].dual_value]

    theirs, ours = make(), make()
    solved(theirs)
    values = {mine.id: v.value for mine, v in zip(ours.variables(), theirs.variables(), strict=True)}
    multipliers = {
        mine.id: c.dual_value for mine, c in zip(ours.constraints, theirs.constraints, strict=True)
    }
    write_back(ours, cp.OPTIMAL, theirs.value, values, multipliers, "by hand")
    assert (ours.status, ours.value, ours.solver_stats.solver_name) == (cp.OPTIMAL, theirs.value, "by hand")
    assert all(map(np.array_equal, state(ours), state(theirs)))

    write_back(ours, cp.INFEASIBLE, np.inf, values, {}, "by hand")
    assert ours.value == np.inf and state(ours) == [None] * 5


EXPONENTS = [2, 3, 4, 6, 8, 1.5, 4 / 3, 8 / 5, 8 / 3, np.pi, (4 / 3) / (4 / 3 - 1), 4.0001, 1, 1.0004, 0.9996]
EXPONENTS += [0.5, 0.25, 0.3333, 1e-4, 0, -1e-4, -1, -2, -0.7071]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("approx_on", [True, False])
@pytest.mark.parametrize("given", EXPONENTS)
def test_the_exponent_and_domain_with_which_a_power_is_solved(given, approx_on):
    x = cp.Variable()
    atom = cp.power(x, given, approx=approx_on)
    p, takes_negatives = solved_exponent(atom)
    sense = cp.Minimize if atom.is_convex() else cp.Maximize
    assert solved(cp.Problem(sense(atom), [x == 2])) == approx(2 ** float(p), rel=2e-6)
    at_negative = solved(cp.Problem(sense(atom), [x == -2]))
    if takes_negatives:
        assert at_negative == approx(-2 if p == 1 else 2 ** float(p), rel=2e-6)
    else:
        assert np.isinf(at_negative)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("approx_on", [True, False])
@pytest.mark.parametrize("given", [2, 2.3, np.pi, 0.43, -1.3])
def test_the_exponent_and_domain_with_which_a_norm_is_solved(given, approx_on):
    x = cp.Variable(2)
    atom = cp.pnorm(x, given, max_denom=4, approx=approx_on)
    p, takes_negatives = solved_exponent(atom)
    sense = cp.Minimize if atom.is_convex() else cp.Maximize
    assert solved(cp.Problem(sense(atom), [x == 1])) == approx(2 ** float(1 / p), rel=1e-5)
    assert np.isfinite(solved(cp.Problem(sense(atom), [x == -1]))) == takes_negatives


def test_a_parameter_exponent_is_not_dcp():
    atom = cp.power(cp.Variable(), cp.Parameter(nonneg=True, value=2))
    assert not atom.is_dcp()
    with pytest.raises(ValueError, match="Parameter"):
        solved_exponent(atom)
