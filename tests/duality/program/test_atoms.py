"""The walk over cvxpy's atoms, for the verifier: its values are cvxpy's, and its optimum is Clarabel's."""

import cvxpy as cp
import numpy as np
import pytest

import convexlin as cl
from convexlin.duality.program.affine_atoms import dense
from convexlin.duality.program.translation import Translation
from tests.duality.dualize.atoms import AFFINE, NONLINEAR
from tests.duality.dualize.checks import solved
from tests.duality.dualize.generator import Generator
from tests.duality.dualize.test_atoms import distance, variables

pytestmark = pytest.mark.filterwarnings("ignore")


APPROXIMATED = ["quantum_cond_entr", "quantum_rel_entr"]
EXACT = [name for name in NONLINEAR if name not in APPROXIMATED]


def check_against_clarabel(problem):
    optimum = solved(problem)
    report = cl.solve(problem)
    assert report.status == "optimal"
    assert report.value == pytest.approx(optimum, rel=2e-5, abs=2e-6)
    assert cl.verify(problem).status == "optimal"
    for variable in problem.variables():
        variable.save_value(variable.value * 1.1 + 0.1 * ((variable.value != 0) | (not variable.value.any())))
    return cl.verify(problem)


@pytest.mark.parametrize("name", AFFINE)
def test_an_affine_atom_is_lowered_to_its_value(name):
    rng, leaves = np.random.default_rng(1), variables()
    for leaf in leaves:
        leaf.value = leaf.project(rng.normal(size=leaf.shape))
    for expression in AFFINE[name](*leaves):
        translation = Translation(cp.Problem(cp.Minimize(0), [expression == 0]))
        rows = translation.program.evaluate(translation.point(translation.held_values()))[1]
        assert rows == pytest.approx(dense(expression).ravel())


@pytest.mark.parametrize("name", EXACT)
def test_an_atom_in_the_objective(name):
    rng = np.random.default_rng(3)
    for atom in NONLINEAR[name](*variables()):
        term, pull = cp.sum(cp.multiply(rng.uniform(0.5, 2, atom.shape), atom)), distance(atom, rng)
        goal = cp.Minimize(term + pull) if atom.is_convex() else cp.Maximize(term - pull)
        # cvxpy cannot evaluate matrix_frac accurately at a singular matrix.
        floors = [v >> np.eye(4) / 10 for v in atom.variables() if name == "matrix_frac" and v.name() == "S"]
        problem = cp.Problem(goal, floors)
        assert check_against_clarabel(problem).status == "not_optimal"


@pytest.mark.parametrize("name", EXACT)
def test_an_atom_in_a_constraint(name):
    rng = np.random.default_rng(4)
    for atom in NONLINEAR[name](*variables()):
        t = cp.Variable(atom.shape)
        objective = cp.sum(cp.logistic(t)) + cp.sum(t) + distance(atom, rng)
        problem = cp.Problem(cp.Minimize(objective), [(atom if atom.is_convex() else -atom) <= t])
        assert check_against_clarabel(problem).status == "not_optimal"


@pytest.mark.parametrize("seed", range(40))
def test_a_random_composition(seed):
    check_against_clarabel(Generator(seed).problem())


@pytest.mark.parametrize("name", APPROXIMATED)
def test_an_approximated_atom_is_refused_by_name(name):
    (atom,) = NONLINEAR[name](*variables())
    with pytest.raises(cl.UnsupportedProblem, match="quantum_rel_entr"):
        cl.solve(cp.Problem(cp.Minimize(atom) if atom.is_convex() else cp.Maximize(atom)))
