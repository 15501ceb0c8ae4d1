"""Constraints, attributes, Parameters and the `Dual` object."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms import indicator
from cvxpy.transforms.partial_optimize import partial_optimize
from pytest import approx
from scipy import sparse

import convexlin as cl
from convexlin.duality.problem import support
from convexlin.duality.problem.support import UnsupportedProblem
from tests import maros
from tests.duality.dualize.checks import check_dual, solved
from tests.duality.dualize.generator import Generator

pytestmark = pytest.mark.filterwarnings("ignore")

rng = np.random.default_rng(0)
X, target, B = rng.normal(size=(20, 3)), rng.normal(size=20), rng.normal(size=(3, 3))
y = np.sign(X[:, 0] + target)


def nearest(*constraints):
    seeded = np.random.default_rng(1)
    variables = cp.Problem(cp.Minimize(0), constraints).variables()
    distance = sum(cp.sum_squares(v - seeded.normal(size=v.shape)) for v in variables)
    return cp.Problem(cp.Minimize(distance), constraints)


CONSTRAINTS = {
    "<=": lambda x, M: M + x <= B,
    ">=": lambda x, M: x >= 0.5,
    "==": lambda x, M: M @ B[0] == x + 1,
    "constant ==": lambda x, M: cp.Constant(1) == cp.sum(x),
    "NonNeg": lambda x, M: cp.NonNeg(x - 1),
    "NonPos": lambda x, M: cp.NonPos(x + 1),
    "Zero": lambda x, M: cp.Zero(M - B),
    "convex <= concave": lambda x, M: cp.exp(x) <= cp.sqrt(M[0]),
    "PSD": lambda x, M: M - B >> 0,
    "NSD": lambda x, M: M + cp.diag(x) << 0,
    "stacked PSD": lambda x, M: cp.PSD(cp.stack([M[:2, :2], M[1:, 1:] - np.eye(2)])),
    "SOC": lambda x, M: cp.SOC(M[0, 0], x),
    "SOC by column": lambda x, M: cp.SOC(x, M[:2]),
    "SOC by row": lambda x, M: cp.SOC(x, M[:, :2], axis=1),
    "RSOC": lambda x, M: cp.RSOC(x[0], x[1], M[0]),
    "RSOC by row": lambda x, M: cp.RSOC(x, M[:, 2], M[:, :2], axis=1),
    "ExpCone": lambda x, M: cp.ExpCone(x, M[0], M[1]),
    "matrix ExpCone": lambda x, M: cp.ExpCone(M[:2], np.ones((2, 3)), M[2:] + cp.vstack([x, -x])),
    "PowCone3D": lambda x, M: cp.PowCone3D(x, M[0], M[1] + 1, np.array([0.2, 0.5, 0.7])),
    "scalar PowCone3D": lambda x, M: cp.PowCone3D(x[0], x[1], x[2] + 3, 0.3),
    "PowConeND": lambda x, M: cp.PowConeND(x, M[0, 0] + 3, np.array([0.2, 0.3, 0.5])),
    "PowConeND by row": lambda x, M: cp.PowConeND(M[:, :2], x, np.tile([0.4, 0.6], (3, 1)), axis=1),
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_constraint_and_its_multiplier(name):
    constraint = CONSTRAINTS[name](cp.Variable(3), cp.Variable((3, 3))).set_label(name)
    problem = nearest(constraint)
    dual = check_dual(problem)
    solved(problem), solved(dual.problem)
    ours = dual.multipliers[name]
    for mine, theirs in zip(
        ours if isinstance(ours, list) else [ours], constraint.dual_variables, strict=True
    ):
        assert mine.shape == theirs.shape
        assert np.ravel(mine.value) == approx(np.ravel(theirs.value), abs=2e-3)


def test_quadrature_cones():
    """Against the exact relative entropy, which they approximate closely near x = y."""
    z, Z, sizes = cp.Variable(2), cp.Variable((2, 2), symmetric=True), np.array([1.0, 2.0])
    exact = np.sum(sizes * np.log(sizes / 1.5))
    check_dual(
        cp.Problem(cp.Minimize(cp.sum(z)), [cp.RelEntrConeQuad(sizes, np.full(2, 1.5), z, 3, 3)]), exact
    )
    cone = cp.OpRelEntrConeQuad(cp.Constant(np.diag(sizes)), cp.Constant(1.5 * np.eye(2)), Z, 3, 3)
    assert solved(cl.dualize(cp.Problem(cp.Minimize(cp.trace(Z)), [cone])).problem) == approx(exact, rel=1e-5)


@pytest.mark.parametrize(
    "attributes",
    [
        *({name: True} for name in ("nonneg", "nonpos", "pos", "neg", "symmetric", "PSD", "NSD", "diag")),
        {"symmetric": True, "nonneg": True},
        {"diag": True, "nonneg": True},
        {"PSD": True, "bounds": [-0.1, 0.2]},
        {"sparsity": ([0, 1, 2], [2, 0, 2])},
        {"sparsity": ([0, 1, 2], [2, 0, 2]), "nonpos": True},
        {"bounds": [-0.1, None]},
        {"bounds": [np.where(B > 0, -np.inf, B / 9), np.where(B > 0.5, np.inf, 0.1)]},
        {"bounds": [cp.Parameter(value=-0.1), cp.Parameter((3, 3), value=abs(B) / 9)]},
    ],
    ids=str,
)
def test_attribute(attributes):
    M = cp.Variable((3, 3), **attributes)
    check_dual(cp.Problem(cp.Minimize(cp.sum_squares(M - B.T) + cp.sum(cp.abs(X @ M - 1)) / 20)))


def test_an_attribute_has_a_multiplier():
    x = cp.Variable(2, nonneg=True, name="x")
    dual = cl.dualize(cp.Problem(cp.Minimize(cp.sum_squares(x - np.array([-1, 2])))))
    dual.problem.solve()
    assert dual.multipliers["x nonneg"].value == approx([2, 0], abs=1e-6)
    assert dual.recover()["x"] == approx([0, 2], abs=1e-6)


def test_an_infinite_bound_has_a_zero_multiplier():
    x = cp.Variable(2)
    dual = cl.dualize(
        cp.Problem(cp.Minimize(cp.sum_squares(x - 3)), [x <= np.array([np.inf, 1]), x >= -np.inf])
    )
    assert dual.problem.solve() == approx(4)
    assert dual.multipliers["constraint 0"].value == approx([0, 4])
    assert dual.multipliers["constraint 1"].value == approx([0, 0])


def test_expressions_that_hold_constraints():
    x, z, t = cp.Variable(3), cp.Variable(3), cp.Variable()
    inner = partial_optimize(cp.Problem(cp.Minimize(cp.norm1(z - x)), [z <= 0]), [z])
    for term in (indicator([cp.norm(x) <= 1]), inner, cp.suppfunc(z, [cp.norm(z - 1) <= 1])(x)):
        problem = cp.Problem(cp.Minimize(t + cp.sum_squares(x - 2)), [term <= t])
        dual = cl.dualize(problem)
        assert solved(dual.problem) == approx(solved(problem), rel=1e-6)
        assert str(dual.derivation())


def entropies():
    p, P, prior = cp.Variable(20, nonneg=True), cp.Variable((20, 3)), np.exp(target)
    return {
        "prior": (cp.sum(cp.rel_entr(p, prior)) + target @ p, [3 * cp.sum(p) == 2]),
        "prior with a zero": (cp.sum(cp.kl_div(p, prior * (y > 0))), [cp.sum(p) == 1]),
        "at most one": (-cp.sum(cp.entr(p)), [cp.sum(p) <= 1]),
        "mean": (-2 * cp.sum(cp.entr(p)), [cp.mean(p) == 1, X.T @ p == 0]),
        "twice": (-cp.sum(cp.entr(p)) - cp.sum(cp.entr(P)), [cp.sum(p) + cp.sum(P) == 1]),
        "columns": (cp.vdot(X, P) - cp.sum(cp.entr(P)), [cp.sum(P, axis=0) == 2]),
        "rows": (cp.vdot(X, P) - cp.sum(cp.entr(P)), [cp.sum(P, axis=1, keepdims=True) == 1]),
        "Sinkhorn": (cp.vdot(X, P) - 0.5 * cp.sum(cp.entr(P)), [P.sum(axis=1) == 3, P.sum(axis=0) == 20]),
        "weighted": (-prior @ cp.entr(p), [cp.sum(p) == 1]),
        "logarithm": (-prior @ cp.log(p), [cp.sum(p) == 1]),
    }


@pytest.mark.parametrize("name", entropies())
def test_maximising_over_the_normalisation_keeps_the_optimum_and_the_multiplier(name):
    objective, constraints = entropies()[name]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    dual = check_dual(problem)
    solved(problem), solved(dual.problem)
    if name != "Sinkhorn":  # whose multipliers are not unique
        assert dual.multipliers["constraint 0"].value == approx(constraints[0].dual_value, rel=1e-3, abs=1e-3)


def test_zeroth_power_is_the_constant_one():
    x = cp.Variable(2)
    dual = cl.dualize(cp.Problem(cp.Minimize(cp.sum(x**0 + x**2))))
    assert dual.problem.solve() == approx(2)
    assert x.id not in {variable.id for variable in dual.problem.variables()}


@pytest.mark.parametrize("seed", range(40))
def test_random_composition(seed):
    check_dual(Generator(seed).problem(), tol=3e-5)


@pytest.mark.parametrize("name", maros.NAMES)
def test_maros_meszaros(data_dir, name):
    problem, optimum = maros.load(data_dir, name)
    assert cl.dualize(problem).problem.solve() == approx(optimum, rel=1e-6, abs=1e-8)


def test_the_check_fails_on_a_wrong_value():
    with pytest.raises(AssertionError):
        check_dual(cl.svm_primal(X, y), optimum=solved(cl.svm_primal(X, y)) * 1.001)


@pytest.mark.parametrize(
    "penalty",
    [
        cp.sum_squares,
        cp.norm1,
        cp.norm,
        lambda x: cp.sum(cp.huber(x)),
        lambda x: -cp.sum(cp.entr(x)),
        cp.log_sum_exp,
        lambda x: cp.quad_form(x, B.T @ B),
        lambda x: cp.sum(x**4),
    ],
)
def test_the_dual_follows_its_parameters_even_to_zero(penalty):
    x, weight, data = cp.Variable(3), cp.Parameter(nonneg=True), cp.Parameter(20)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X @ x - data) + weight * penalty(x)), [x >= 0.01])
    dual = cl.dualize(problem)  # the Parameters have no values yet
    assert {p.id for p in dual.problem.parameters()} == {weight.id, data.id}
    assert dual.problem.is_dpp() and str(dual)
    for weight.value, data.value in [(2.0, target), (0.0, target), (30.0, -target)]:
        assert solved(dual.problem) == approx(solved(problem), rel=1e-5)


def test_a_parameter_matrix_in_a_quadratic_form():
    x, P = cp.Variable(3), cp.Parameter((3, 3), PSD=True)
    problem = cp.Problem(
        cp.Minimize(cp.quad_form(x, P) + B[0] @ x), [cp.quad_form(x - 1, P) <= 2, cp.norm(x) <= 9]
    )
    dual = cl.dualize(problem)
    for P.value in (B.T @ B, np.diag([1.0, 2, 0])):
        assert solved(dual.problem) == approx(solved(problem), rel=1e-5)


def test_the_svm_dual_is_in_alpha_alone_and_gives_the_hyperplane():
    problem = cl.svm_primal(X, y)
    dual = cl.dualize(problem)
    solved(problem), dual.problem.solve()
    assert list(dual.problem.var_dict) == ["alpha"]
    assert dual.multipliers["margin"].value == approx(problem.constraints[0].dual_value, abs=1e-5)
    assert dual.multipliers["slack"].value == approx(1 - dual.multipliers["margin"].value)
    for name, value in dual.recover().items():
        assert value == approx(problem.var_dict[name].value, abs=1e-5)


def test_value_is_finite_on_the_edge_of_the_entropys_domain():
    problem = cl.logistic(30 * X, np.sign(X[:, 0]), C=10)
    assert cl.dualize(problem).problem.solve() == approx(solved(problem), rel=1e-4)


def test_infeasible_and_unbounded_swap():
    x = cp.Variable(2)
    infeasible = cl.dualize(cl.svm_primal([[0, 0], [2, 2], [0, 2], [2, 0]], [0, 0, 1, 1], C=np.inf))
    assert infeasible.problem.solve() == np.inf and infeasible.problem.status == cp.UNBOUNDED
    for constraints in ([], [x <= 1]):
        unbounded = cl.dualize(cp.Problem(cp.Minimize(cp.sum(x)), constraints))
        assert unbounded.problem.solve() == -np.inf and unbounded.problem.status == cp.INFEASIBLE
    with pytest.raises(ValueError, match="infeasible"):
        unbounded.recover()


def test_a_dual_without_variables_still_gives_the_point():
    x = cp.Variable(2, name="x")
    dual = cl.dualize(cp.Problem(cp.Minimize(cp.sum(x)), [x >= np.array([3, 4])]))
    with pytest.raises(ValueError, match="not solved"):
        dual.recover()
    assert dual.problem.solve() == 7
    assert dual.recover()["x"] == approx([3, 4])


def test_the_primal_is_left_as_it_was():
    problem = cl.svm_primal(X, y)
    solved(problem)

    def state():
        values = [v.value for v in problem.variables()] + [c.dual_value for c in problem.constraints]
        return problem.status, problem.value, str(problem), [np.ravel(value).tolist() for value in values]

    before, dual = state(), cl.dualize(problem)
    dual.problem.solve(), dual.recover(), dual.derivation()
    assert state() == before


@pytest.mark.parametrize("solve_first", [False, True])
def test_pickling(solve_first):
    dual = cl.dualize(cl.logistic(X, y, l1_ratio=0.5))
    if solve_first:
        dual.problem.solve(), dual.primal.solve()
    copy = pickle.loads(pickle.dumps(dual))
    assert str(copy) == str(dual) and str(copy.derivation()) == str(dual.derivation())
    assert copy.problem.solve() == approx(dual.problem.solve())
    assert copy.recover()["w"] == approx(dual.recover()["w"], abs=1e-3)


def test_sparse_data_stay_sparse():
    data = sparse.random_array((50_000, 20_000), density=1e-5, rng=0)
    x = cp.Variable(20_000)
    objective = cp.norm1(data @ x - 1) + cp.quad_form(x, cp.psd_wrap(data.T @ data)) + cp.tv(x)
    dual = cl.dualize(cp.Problem(cp.Minimize(objective)))
    assert all(sparse.issparse(c.value) for c in dual.problem.constants() if c.ndim == 2)
    assert len(str(dual)) < 1000


def test_an_objective_summed_in_a_loop():
    x, centres = cp.Variable(2000), np.linspace(-1, 1, 2000)
    objective = cp.AddExpression([cp.square(x[i] - centres[i]) for i in range(2000)])
    dual = cl.dualize(cp.Problem(cp.Minimize(objective), [cp.sum(x) == 20]))
    (multiplier,) = dual.problem.variables()
    multiplier.value = -0.02
    assert dual.problem.objective.value == approx(0.2)
    assert len(str(dual)) < 1000


def nested(depth):
    expression = x = cp.Variable(2)
    for _ in range(depth // 2):
        expression = np.array([[0, 1], [1, 0]]) @ expression + 0.01
    return cp.Problem(cp.Minimize(cp.norm1(expression) + cp.sum_squares(x)))


def test_the_deepest_expression_that_is_accepted():
    dual = cl.dualize(nested(support.MAX_DEPTH - 4))
    assert dual.problem.solve() == approx(2 * (0.98 - 0.25))
    assert str(dual.derivation())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nearest(cp.Variable(integer=True, name="n") >= 0), "'n' is integer"),
        (lambda: nearest(cp.Variable(2, boolean=[(0,)]) >= 0), "is boolean"),
        (lambda: nearest(cp.FiniteSet(cp.Variable(), [1, 2])), "FiniteSet"),
        (lambda: nearest((cp.Variable() ** 4 >= 1).set_label("ring")), "constraint 'ring' is not convex"),
        (lambda: cp.Problem(cp.Maximize(cp.norm(cp.Variable(2)))), "objective is not concave"),
        (lambda: cp.Problem(cp.Minimize(cp.quad_form(cp.Variable(2), np.diag([1, -1])) ** 2)), "quad_form"),
        (lambda: cp.Problem(cp.Minimize(cp.trace(cp.Variable((2001, 2001), PSD=True)))), "limit is 2000"),
        (lambda: nested(support.MAX_DEPTH + 40), "nested more than"),
    ],
)
def test_refusal(make, cause):
    with pytest.raises(UnsupportedProblem, match=cause):
        cl.dualize(make())


def test_refusal_of_something_else():
    with pytest.raises(TypeError, match="problem must be a cvxpy Problem, not Minimize"):
        cl.dualize(cp.Minimize(0))


@pytest.mark.parametrize("seed", range(12))
def test_squares_of_one_variable_add_up(seed):
    random = np.random.default_rng(seed)
    x, cost = cp.Variable([(), (3,), (2, 1), (2, 2)][seed % 4]), cp.Parameter(nonneg=True, value=2.0)
    far, first, second = (size * random.uniform(-1, 1, x.shape) for size in (5, 0.4, 0.4))
    objective = [cp.sum_squares(x - far), cost * cp.sum_squares(far + x), cp.sum(x)][seed % 3]
    balls = [cp.sum_squares(x - first) <= 1, 2 * cp.sum_squares(x + second) + cp.sum_squares(x) <= 2]
    dual = check_dual(cp.Problem(cp.Minimize(objective), balls))
    assert "slope" not in str(dual)


def test_nan_in_the_data_is_refused():
    with pytest.raises(ValueError, match="NaN in its data 'a'"):
        cl.dualize(
            cp.Problem(cp.Minimize(cp.sum_squares(cp.Variable(2) - cp.Constant([np.nan, 1], name="a"))))
        )
