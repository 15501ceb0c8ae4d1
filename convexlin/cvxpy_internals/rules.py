"""cvxpy's own rules for one atom: its conic form, its exponent, its real parts and its logarithm."""

from __future__ import annotations

import copy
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
from cvxpy.reductions.complex2real.canonicalizers import CANON_METHODS as TO_REAL_PARTS
from cvxpy.reductions.cone2cone.approx import ApproxCone2Cone
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS
from cvxpy.reductions.dgp2dcp.canonicalizers import CANON_METHODS as TO_LOGARITHMS
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from cvxpy.utilities.solver_context import SolverInfo
from scipy import sparse

from convexlin.cvxpy_internals.trees import parts, with_new_arguments
from convexlin.quiet import silenced

QUADRATURE_CONES = (RelEntrConeQuad, OpRelEntrConeQuad)
# A notional solver that takes every cone as it is written, and no bounds.
_EVERY_CONE = SolverInfo(
    supported_constraints={cp.Zero, cp.NonNeg, cp.SOC, cp.ExpCone, cp.PSD, cp.PowCone3D, cp.PowConeND}
)


def real_parts(atom: Any, real: list[Any], imaginary: list[Any]) -> tuple[Any, Any] | None:
    """cvxpy's real and imaginary parts of an atom, from those of its arguments. A part of None is zero."""
    rule = TO_REAL_PARTS.get(type(atom))
    return rule and rule(atom, list(real), list(imaginary), {})


def logarithm(atom: Any, arguments: list[cp.Expression]) -> tuple[cp.Expression, list[cp.Constraint]]:
    """cvxpy's logarithm of a log-log atom from those of its arguments, and constraints on new variables."""
    rule = TO_LOGARITHMS.get(type(atom))
    return rule(atom, arguments) if rule else (atom.copy(arguments), [])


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
    return with_new_arguments(node, arguments)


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
            arguments.append(cp.Variable(argument.shape))
            links.append(epigraph(argument, arguments[-1]))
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


def epigraph(expression: cp.Expression, bound: cp.Expression) -> cp.Constraint:
    """expression ≤ bound if it is convex, and otherwise its hypograph."""
    return expression <= bound if expression.is_convex() else bound <= expression
