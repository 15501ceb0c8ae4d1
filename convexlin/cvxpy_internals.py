"""What needs cvxpy's non-public API. tests/cvxpy_internals pins what it assumes."""

from __future__ import annotations

import copy
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.wraps import Wrap, nsd_wrap
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.quad_form import decomp_quad
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.constraints import OpRelEntrConeQuad, RelEntrConeQuad
from cvxpy.expressions.leaf import Leaf
from cvxpy.lin_ops.lin_utils import ID_COUNTER
from cvxpy.problems.problem import Cache, SolverStats
from cvxpy.reductions.complex2real.canonicalizers import CANON_METHODS as TO_REAL_PARTS
from cvxpy.reductions.cone2cone.approx import ApproxCone2Cone
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS
from cvxpy.reductions.dgp2dcp.canonicalizers import CANON_METHODS as TO_LOGARITHMS
from cvxpy.reductions.solution import Solution
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from cvxpy.utilities.canonical import Canonical
from cvxpy.utilities.solver_context import SolverInfo
from scipy import sparse

from convexlin.quiet import silenced
from convexlin.stored import Stored

QUADRATURE_CONES = (RelEntrConeQuad, OpRelEntrConeQuad)

# A notional solver that takes every cone as it is written, and no bounds.
_EVERY_CONE = SolverInfo(
    supported_constraints={cp.Zero, cp.NonNeg, cp.SOC, cp.ExpCone, cp.PSD, cp.PowCone3D, cp.PowConeND}
)


def parts(node: Any) -> list[Any]:
    """The expressions and constraints directly inside a node, those that `args` hides included."""
    if isinstance(node, PartialProblem):
        return [node.args[0].objective.expr, *node.args[0].constraints]
    if isinstance(node, PerspectiveAtom):
        return [*node.args, node.f]
    if isinstance(node, SuppFuncAtom):
        return [*node.args, *node._parent.constraints]
    return node.args


def rewritten(root: Any, rule: Callable[[Any], Any]) -> Any:
    """The tree with each outermost node replaced for which `rule` does not give None.

    A subtree that holds no such node is shared, and a node that occurs twice is replaced once. What
    `partial_optimize` holds is left alone.
    """
    done: dict[int, Any] = {}

    def visit(node: Any) -> Any:
        if id(node) not in done:
            if (new := rule(node)) is None:
                below = [] if isinstance(node, PartialProblem) else node.args
                new = _with_arguments(node, [visit(argument) for argument in below])
            done[id(node)] = new
        return done[id(node)]

    return visit(root)


def _with_arguments(node: Any, arguments: list[Any]) -> Any:
    return node if all(map(operator.is_, arguments, node.args)) else node.copy(arguments)


def real_parts(atom: Any, real: list[Any], imaginary: list[Any]) -> tuple[Any, Any] | None:
    """cvxpy's real and imaginary parts of an atom, from those of its arguments. A part of None is zero."""
    rule = TO_REAL_PARTS.get(type(atom))
    return rule and rule(atom, list(real), list(imaginary), {})


def logarithm(atom: Any, arguments: list[cp.Expression]) -> tuple[cp.Expression, list[cp.Constraint]]:
    """cvxpy's logarithm of a log-log atom from those of its arguments, and constraints on new variables."""
    rule = TO_LOGARITHMS.get(type(atom))
    return rule(atom, arguments) if rule else (atom.copy(arguments), [])


def marked_entries(variable: cp.Variable, attribute: str) -> np.ndarray:
    """Which entries are `boolean`, or `integer`."""
    entries = np.zeros(variable.shape or 1, bool)
    if variable.attributes[attribute]:
        entries[variable._discrete_numpy_index(getattr(variable, f"{attribute}_idx"))] = True
    return entries.reshape(variable.shape)


def hidden_variables(node: Any) -> set[int]:
    """The ids of those that a `partial_optimize` minimises over. cvxpy counts them among the node's own."""
    own = node.variables() if isinstance(node, PartialProblem) else []
    hidden = {v.id for v in own} - {v.id for v in getattr(node, "dont_opt_vars", ())}
    return hidden.union(*map(hidden_variables, parts(node)))


def free_variables(node: Any) -> list[cp.Variable]:
    hidden = hidden_variables(node)
    return [variable for variable in node.variables() if variable.id not in hidden]


def copy_status(source: cp.Problem, target: cp.Problem) -> None:
    target._status, target._solver_stats = source.status, source.solver_stats


class Exponent(NamedTuple):
    p: Fraction
    takes_negatives: bool  # if so, a power is |x|ᵖ (or x, for p = 1); if not, x ≥ 0 is a constraint


def solved_exponent(atom: cp.Power | cp.Pnorm) -> Exponent:
    """The exponent and the domain with which cvxpy solves a `power` or a `pnorm` of a variable.

    Neither need be that of `atom.value` or `atom.domain`. With `approx`, p is rounded to a fraction, maybe to
    0 or 1, and x ≤ t^(1/p) is a tree of second-order cones. If the numerator of p is a power of two, as in 4
    or 4/3, x is only the tree's root and may be negative. Without `approx`, it may be for any even p.
    A `geo_mean` has its exponents, rounded likewise, in `atom.w`.
    """
    if isinstance(atom, cp.Pnorm):
        return Exponent(
            Fraction(atom.p if isinstance(atom.p, Fraction) else float(atom.p)), bool(atom.p >= 1)
        )
    if atom.p_used is None:
        raise ValueError("the exponent of a power is a Parameter, which the DCP rules do not allow")
    p = Fraction(atom.p_used)
    two_sided = p.numerator.bit_count() == 1 if isinstance(atom, cp.PowerApprox) else p % 2 == 0
    return Exponent(p, p in (0, 1) or (p > 1 and two_sided))


def symmetrised(form: cp.QuadForm) -> cp.Expression:
    """The symmetric part of a quadratic form's matrix, which is all that xᵀPx depends on.

    cvxpy reads one triangle of P, and `psd_wrap` or tiny entries let any matrix past its test of symmetry.
    """
    P = form.args[1]
    while isinstance(P, Wrap):
        P = P.args[0]
    return (cp.psd_wrap if form.is_atom_convex() else nsd_wrap)((P + P.T) / 2)


def _with_symmetric_forms(node: Any) -> Any:
    arguments = [_with_symmetric_forms(argument) for argument in node.args]
    if isinstance(node, cp.QuadForm):
        arguments[1] = symmetrised(node)
    return _with_arguments(node, arguments)


def conic_form(atom: cp.Expression) -> tuple[cp.Expression, list[cp.Constraint]]:
    """An expression and constraints that stand for one atom wherever the DCP rules allow that atom.

    Minimising the expression (maximising, for a concave atom) over the new variables gives the atom's value.
    """
    if isinstance(atom, indicator):
        return cp.Constant(0.0), list(atom.args)
    if isinstance(atom, PartialProblem):
        objective, *constraints = parts(atom)
        return _shaped(objective, ()), constraints
    if isinstance(atom, PerspectiveAtom):
        return _perspective_form(atom)

    # cvxpy's rules expect affine arguments, so a nonlinear one goes behind its epigraph or hypograph.
    arguments, links = [], []
    for argument in atom.args:
        if argument.is_affine() and not isinstance(atom, cp.sum_largest):  # that rule fails on a value of −∞
            arguments.append(argument)
        else:
            bound = cp.Variable(argument.shape)
            arguments.append(bound)
            links.append(argument <= bound if argument.is_convex() else bound <= argument)
    if isinstance(atom, cp.QuadForm):
        arguments[1] = symmetrised(atom)
    stand_in = copy.copy(atom)  # some rules evaluate the atom, or leave notes on it
    stand_in.args = arguments
    context = None  # without a solver in view, no bounds are propagated
    if isinstance(atom, SuppFuncAtom):
        stand_in._parent, context = copy.copy(atom._parent), _EVERY_CONE
        stand_in._parent.constraints = list(map(_with_symmetric_forms, atom._parent.constraints))
    expression, constraints = CANON_METHODS[type(atom)](stand_in, arguments, solver_context=context)
    return _shaped(expression, atom.shape), [*constraints, *links]


def conic_constraints(constraint: cp.Constraint) -> list[cp.Constraint]:
    """The second-order and semidefinite constraints that define one of `QUADRATURE_CONES`."""
    first, others = ApproxCone2Cone.CANON_METHODS[type(constraint)](constraint, constraint.args)
    return [first, *others]


def square_root(matrix: cp.Expression) -> cp.Constant:
    """An L with LLᵀ equal to a constant positive semidefinite matrix, sparse if that is."""
    # Small pivots are dropped, so first scale to a unit diagonal, where small can only mean rounding.
    diagonal = matrix.value.diagonal()
    units = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    shrink = sparse.diags_array(1 / units)
    with silenced():  # of a pivot that rounding made negative
        scale, root, _ = decomp_quad(shrink @ matrix.value @ shrink, cond=1e-14)
    return cp.Constant(
        sparse.diags_array(np.sqrt(scale) * units) @ root if root.size else np.zeros((len(units), 1))
    )


def _shaped(expression: cp.Expression, shape: tuple[int, ...]) -> cp.Expression:
    return expression if expression.shape == shape else cp.reshape(expression, shape, order="F")


def _perspective_form(atom: PerspectiveAtom) -> tuple[cp.Expression, list[cp.Constraint]]:
    """s·f(x/s) is the conic form of f with each constant term times s. cvxpy's rule fixes Parameters."""
    scale, *inputs = atom.args
    constraints: list[cp.Constraint] = []

    def affine(expression: cp.Expression) -> cp.Expression:
        if expression.is_affine():
            return expression
        if isinstance(expression, AffAtom):
            return expression.copy([affine(argument) for argument in expression.args])
        form, needed = conic_form(expression)
        constraints.extend(c.copy([affine(argument) for argument in c.args]) for c in needed)
        return affine(form)

    value = affine(atom.f)
    constraints += [bound for x in atom.f.variables() if x.attributes["bounds"] for bound in x.domain]
    actual = {id(x): given for x, given in zip(atom.f.variables(), inputs, strict=True)}

    def homogeneous(expression: cp.Expression) -> cp.Expression:
        zeros = {id(x): cp.Constant(np.zeros(x.shape)) for x in expression.variables()}
        return expression.tree_copy(actual) + (_shaped(scale, ()) - 1) * expression.tree_copy(zeros)

    scaled = [c.copy([homogeneous(argument) for argument in c.args]) for c in constraints]
    return _shaped(homogeneous(value), atom.shape), scaled


def is_called_by_cvxpy() -> bool:
    """Whether cvxpy called the caller. Its sums and constraints print their parts by `str`, not by `name`."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("cvxpy.")


def write_back(
    problem: cp.Problem,
    status: str,
    value: float | None,
    values: Mapping[int, Any] | None,
    multipliers: Mapping[int, Any] | None,
    solver_name: str,
    seconds: float | None = None,
    iterations: int | None = None,
) -> None:
    """Leave `problem` as cvxpy's own solve would.

    `values` go by variable id and `multipliers` by constraint id, in the shapes of `dual_value`. Whatever is
    not given becomes None, and so does every variable when `status` says that there is no solution.
    """
    values = values if values and status in cp.settings.SOLUTION_PRESENT else {}
    primal, dual = {}, {}
    for variable in problem.variables():
        if (given := values.get(variable.id)) is not None:
            primal[variable.id] = _as_value(variable, given)
        variable.save_value(primal.get(variable.id))
    for constraint in problem.constraints:
        if (given := (multipliers or {}).get(constraint.id)) is not None:
            dual[constraint.id] = _packed(constraint, given)
            constraint.save_dual_value(dual[constraint.id])
        else:
            for slot in constraint.dual_variables:
                slot.save_value(None)
    attributes = {cp.settings.SOLVE_TIME: seconds, cp.settings.NUM_ITERS: iterations}
    problem._status, problem._value = str(status), value
    problem._solution = Solution(str(status), value, primal, dual, attributes)
    problem._solver_stats = SolverStats.from_dict(attributes, solver_name)
    problem._solver_cache.pop(cp.CLARABEL, None)  # it would keep the problem from pickling


def _as_value(variable: cp.Variable, value: Any) -> Any:
    array = np.array(value, dtype=complex if variable.is_complex() else float).reshape(variable.shape)
    return sparse.diags_array(array.diagonal()) if variable.attributes["diag"] and array.ndim == 2 else array


def _packed(constraint: cp.Constraint, multiplier: Any) -> Any:
    """A `dual_value` as a `Solution` holds it, and as the constraint's `save_dual_value` takes it."""
    if len(constraint.dual_variables) == 1:
        array = (1.0 * np.asarray(multiplier)).reshape(constraint.dual_variables[0].shape)
        return array if array.ndim else array.item()
    pieces = [np.asarray(1.0 * np.asarray(piece)) for piece in multiplier]
    if isinstance(constraint, cp.ExpCone):
        return np.column_stack([piece.ravel(order="F") for piece in pieces]).ravel()
    if isinstance(constraint, cp.PowCone3D):
        return np.array(pieces)

    def by_cone(matrix: np.ndarray, count: int) -> np.ndarray:
        return (matrix.T if constraint.axis == 0 else matrix).reshape(count, -1)

    if isinstance(constraint, cp.PowConeND):
        return np.vstack([by_cone(pieces[0], pieces[1].size).T, pieces[1].ravel(order="F")])
    columns = [*(piece.ravel() for piece in pieces[:-1]), by_cone(pieces[-1], pieces[0].size)]
    return columns if isinstance(constraint, cp.RSOC) else np.column_stack(columns).ravel()


@contextmanager
def values_preserved(problem: cp.Problem) -> Iterator[None]:
    """Restore the variables and multipliers on leaving, since other problems that share them overwrite them.

    A deep copy is no way out: it gives leaves new ids, but keeps compiled forms that name the old ones.
    """
    holders = [*problem.variables(), *(slot for c in problem.constraints for slot in c.dual_variables)]
    before = [holder._value for holder in holders]
    try:
        yield
    finally:
        for holder, value in zip(holders, before, strict=True):
            holder._value = value


def given_name(leaf: Leaf) -> str | None:
    """The name that the user chose, if any."""
    if leaf.label:
        return str(leaf.label)
    if isinstance(leaf, cp.Constant):
        return leaf._name  # name() would format the whole of an unnamed array
    return None if leaf.name() in (f"var{leaf.id}", f"param{leaf.id}") else leaf.name()


def without_solver_state(problem: cp.Problem) -> cp.Problem:
    """A shallow copy that pickles: a solved problem holds the solver's own objects, which do not."""
    bare = object.__new__(type(problem))
    vars(bare).update(vars(problem), _cache=Cache(), _solver_cache={})
    if (solution := problem.solution) is not None:
        bare._solution = Solution(
            solution.status, solution.opt_val, solution.primal_vars, solution.dual_vars, {}
        )
    if problem.solver_stats is not None:
        bare._solver_stats = replace(problem.solver_stats, extra_stats=None)
    return bare


def reserve_ids(nodes: Iterable[Any]) -> None:
    """Keep new variables and constraints from taking the ids of these, which another process numbered."""
    taken = (node.id for node in nodes if isinstance(node, cp.Variable | cp.Parameter | cp.Constraint))
    ID_COUNTER.count = max(ID_COUNTER.count, max(taken, default=0) + 1)


class PortableProblem(cp.Problem, Stored):
    """A cvxpy problem that can be copied once solved, and pickled to another process."""

    def __getstate__(self) -> tuple[dict[str, Any], int]:
        return vars(without_solver_state(self)), ID_COUNTER.count

    def _restore(self, state: tuple[dict[str, Any], int]) -> None:
        """cvxpy tells variables apart by a counter, which in a new process would repeat this problem's."""
        self.__dict__.update(state[0])
        ID_COUNTER.count = max(ID_COUNTER.count, state[1])

    def __deepcopy__(self, memo: dict[int, Any]) -> PortableProblem:
        """The copied leaves have new ids, so forget the compiled forms that name the old ones."""
        twin = super().__deepcopy__(memo)
        for node in memo.values():
            if isinstance(node, Canonical):
                vars(node).pop("_lazy_canonical_form", None)
        return twin


class InnerProblem(PortableProblem):
    """The problem inside a `PartialProblem`, made visible to cvxpy's choice of a solver and of reductions.

    That choice walks `args`, where it fails on a plain problem, and finds an inner cone only by its atoms.
    """

    def __init__(self, objective: cp.Expression, constraints: list[cp.Constraint]) -> None:
        constraints = [_unrotated(c) if isinstance(c, cp.RSOC) else c for c in constraints]
        super().__init__(cp.Minimize(objective), constraints)
        kinds = {type(constraint) for constraint in constraints}
        markers = [atom(cp.Variable((2, 2))) for kind, atom in _ATOM_OF_CONE.items() if kind in kinds]
        self.args = [objective, *constraints, *(marker == 0 for marker in markers)]

    def copy(self, args: Any = None, id_objects: Any = None) -> InnerProblem:
        objective, *constraints = (args or self.args)[: len(self.constraints) + 1]
        return InnerProblem(objective, constraints)

    def atoms(self) -> list[type]:
        return [atom for part in self.args for atom in part.atoms()]


def _unrotated(cone: cp.RSOC) -> cp.SOC:
    """No atom stands for a rotated cone, and cvxpy drops one that it has not seen."""
    t, u = (side.flatten(order="F") for side in cone.args[:2])
    X = cone.args[2].T if cone.axis else cone.args[2]
    return cp.SOC(t + u, cp.vstack([t - u, np.sqrt(2) * cp.reshape(X, (-1, t.size), order="F")]))


_ATOM_OF_CONE: dict[type, Callable[[cp.Variable], cp.Expression]] = {
    cp.SOC: lambda x: cp.norm(x[0]),
    cp.PSD: cp.lambda_max,
    cp.ExpCone: cp.exp,
    cp.PowCone3D: lambda x: cp.power(x, 1.5, approx=False),
    cp.PowConeND: lambda x: cp.geo_mean(x[0], approx=False),
}


def infimum(
    objective: cp.Expression, constraints: list[cp.Constraint], kept: list[cp.Variable]
) -> cp.Expression:
    """As `partial_optimize` over all variables but those `kept`, which are not copied."""
    problem, outer = InnerProblem(objective, constraints), {variable.id for variable in kept}
    hidden = [variable for variable in problem.variables() if variable.id not in outer]
    shown = [variable for variable in problem.variables() if variable.id in outer]
    return PartialProblem(problem, hidden, shown, cp.CLARABEL)
