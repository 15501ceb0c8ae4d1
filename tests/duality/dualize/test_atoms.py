"""The walk over cvxpy's atoms: for each, primal = dual, or a refusal that names it."""

import inspect

import cvxpy as cp
import numpy as np
import pytest

import convexlin as cl
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.linear.render import render
from convexlin.duality.dualize.sweep import Sweep
from convexlin.duality.program.affine_atoms import dense
from tests.duality.dualize.atoms import AFFINE, NONLINEAR, NOT_DCP
from tests.duality.dualize.checks import check_dual

pytestmark = pytest.mark.filterwarnings("ignore")


def variables():
    return (
        cp.Variable(4, name="x"),
        cp.Variable((3, 4), name="M"),
        cp.Variable((4, 4), symmetric=True, name="S"),
    )


def distance(expression, rng):
    """A strictly convex term that pulls each variable to a point of mixed signs."""
    return sum(cp.sum_squares(v - rng.normal(0.7, 1, size=v.shape)) for v in expression.variables())


def test_every_atom_has_an_example():
    functions = {
        name for name, value in vars(cp.atoms).items() if inspect.isfunction(value) or inspect.isclass(value)
    }
    behind_a_function = {name for name in functions if name[0].isupper()}
    assert functions - behind_a_function <= {*AFFINE, *NONLINEAR, *NOT_DCP}


@pytest.mark.parametrize("name", AFFINE)
def test_adjoint(name):
    """⟨w, A(x)⟩ is what the sweep says, for weights that are general and for those it simplifies."""
    rng, leaves = np.random.default_rng(1), variables()
    for leaf in leaves:
        leaf.value = leaf.project(rng.normal(size=leaf.shape))
    for expression in AFFINE[name](*leaves):
        for weight in (
            Form.of(cp.Constant(rng.normal(size=expression.shape))),
            Form.ones(expression.shape) * 3,
        ):
            sweep = Sweep()
            sweep.propagate(expression, weight)
            total = dense(render(Form.sum((), sweep.linear)))
            for leaf, arrivals in sweep.arrivals.values():
                total = total + np.vdot(dense(render(Form.sum(leaf.shape, arrivals))), leaf.value)
            assert total == pytest.approx(np.vdot(dense(render(weight)), dense(expression)))


@pytest.mark.parametrize("name", sorted({*AFFINE} - {"real", "imag", "upper_tri"}))
def test_affine_atom_under_a_norm(name):
    """cvxpy cannot solve with real and imag on real data, and misshapes the value of upper_tri."""
    rng = np.random.default_rng(2)
    for expression in AFFINE[name](*variables()):
        objective = cp.sum(cp.abs(expression - rng.normal(size=expression.shape))) + distance(expression, rng)
        check_dual(cp.Problem(cp.Minimize(objective)), twice=False)


@pytest.mark.parametrize("name", NONLINEAR)
def test_in_the_objective(name):
    """Concave atoms are maximised. The weights are uniform, or differ by entry."""
    rng = np.random.default_rng(3)
    for position, atom in enumerate(NONLINEAR[name](*variables())):
        term = cp.sum(cp.multiply(rng.uniform(0.5, 2, atom.shape if position % 2 else ()), atom))
        pull = distance(atom, rng)
        check_dual(cp.Problem(cp.Minimize(term + pull) if atom.is_convex() else cp.Maximize(term - pull)))


@pytest.mark.parametrize("name", NONLINEAR)
def test_nested_in_a_constraint(name):
    """The atom's weight is then a multiplier."""
    rng = np.random.default_rng(4)
    for atom in NONLINEAR[name](*variables()):
        t = cp.Variable(atom.shape)
        constraint = (atom if atom.is_convex() else -atom) <= t
        objective = cp.sum(cp.logistic(t)) + cp.sum(t) + distance(atom, rng)
        check_dual(cp.Problem(cp.Minimize(objective), [constraint]), twice=False)


@pytest.mark.parametrize("name", NOT_DCP)
def test_refusal_names_the_atom(name):
    expression = NOT_DCP[name](*variables())
    culprit = {"prod": "Prod", "diff_pos": "one_minus_pos|DivExpression", "resolvent": "eye_minus_inv"}.get(
        name, name
    )
    with pytest.raises(ValueError, match=f"not DCP.*({culprit})"):
        cl.dualize(cp.Problem(cp.Minimize(cp.sum(expression))))
