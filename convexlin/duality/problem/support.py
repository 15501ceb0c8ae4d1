"""Which problems have a dual that this package can derive or check."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import isnan
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.expressions.leaf import Leaf

from convexlin.cvxpy_internals import given_name, parts
from convexlin.inputs.limits import MAX_COEFFICIENTS, MAX_ENTRIES, MAX_SEMIDEFINITE_ORDER

MAX_DEPTH = 200  # cvxpy's own analysis recurses, and overflows Python's stack soon after this

DISCRETE = ("boolean", "integer")
_COMPLEX = ("complex", "imag", "hermitian")
_WITH_A_RULE = {"nonneg", "nonpos", "pos", "neg", "bounds", "symmetric", "PSD", "NSD", "diag", "sparsity"}
_SPECIAL = (
    *(cp.FiniteSet, cp.PSD, cp.lambda_max, cp.log_det, cp.tr_inv, cp.von_neumann_entr, cp.MatrixFrac),
    *(cp.normNuc, cp.sigma_max, cp.dotsort, cp.conv, cp.convolve),
)
_is_a: Callable[[type, Any], bool] = cache(issubclass)  # `isinstance` is slow on cvxpy's abstract classes


class UnsupportedProblem(ValueError):
    """The problem is of a kind that the call does not take, or past a stated limit.

    It is a ValueError, and its message names the cause.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> try:
    ...     cl.dualize(cp.Problem(cp.Minimize(cp.log(cp.Variable()))))
    ... except cl.UnsupportedProblem as error:
    ...     print(str(error).partition(":")[0])
    problem is not DCP
    """


class ComplexProblem(UnsupportedProblem):
    """Raised to a caller that needs a real problem. Those that can reduce it to one catch this."""


class NotDCP(UnsupportedProblem):
    """Raised to a caller that needs a convex problem. Those that take a quadratic one catch this."""


class GeometricProblem(UnsupportedProblem):
    """It is not convex as it is written, but is in the logarithms of its variables."""


def require_supported(problem: cp.Problem, *, symbolic: bool = False) -> None:
    """Raise `UnsupportedProblem`, naming the cause, unless `problem` is a continuous, real DCP problem."""
    require_real(problem, symbolic=symbolic)
    if not problem.is_dcp():
        cause = f"problem is not DCP: {_why_not_dcp(problem)}"
        if problem.is_dgp():
            raise GeometricProblem(
                f"{cause}. It is a geometric programme: pass gp=True to solve, verify or dualize"
            )
        raise NotDCP(cause)


def require_real(problem: cp.Problem, *, symbolic: bool = False, discrete: bool = False) -> None:
    """The same without convexity, and with integer variables if `discrete`.

    A `symbolic` use needs no conic form for the norm of a thin matrix, which may then be long.
    """
    if not isinstance(problem, cp.Problem):
        raise TypeError(f"problem must be a cvxpy Problem, not {type(problem).__name__}")
    level, complex_leaf = [problem.objective.expr, *problem.constraints], None
    for _ in range(MAX_DEPTH + 1):
        below = {}
        for node in level:
            if _is_a(type(node), Leaf):
                complex_leaf = node if _check_leaf(node, discrete) else complex_leaf
                continue
            if _is_a(type(node), _SPECIAL):
                _check_special(node, symbolic)
            elif _is_a(type(node), cp.Expression) and node.size > MAX_ENTRIES and not node.is_constant():
                _check_entries(node, node.size)
            for part in parts(node):
                below[id(part)] = part
        if not below:
            break
        level = list(below.values())
    else:
        raise UnsupportedProblem(
            f"problem has an expression nested more than {MAX_DEPTH} deep; give intermediate results "
            "their own variables and equality constraints"
        )
    if complex_leaf is not None:
        subject = "data" if isinstance(complex_leaf, cp.Constant) else repr(complex_leaf.name())
        raise ComplexProblem(
            f"problem is complex (in {subject}), which this call does not take; write its real "
            "and imaginary parts separately"
        )


def _check_leaf(leaf: Leaf, discrete: bool) -> bool:
    """Whether it is complex. cvxpy's own test takes imaginary parts below 1e-5 for zero."""
    if _is_a(type(leaf), cp.Constant):
        entries = leaf.value if isinstance(leaf.value, np.ndarray | np.generic) else leaf.value.data
        is_complex = entries.dtype.kind == "c"
        if isnan((np.abs(entries) if is_complex else entries).min(initial=0)):
            raise ValueError(
                f"problem has NaN in its data{f' {name!r}' if (name := given_name(leaf)) else ''}"
            )
        return bool(is_complex)
    if isinstance(leaf, cp.Variable):
        _check_entries(leaf, leaf.size)
        for attribute, setting in leaf.attributes.items():
            if not (
                setting is None or setting is False or (isinstance(setting, list | tuple) and not setting)
            ):
                _check_attribute(leaf, attribute, discrete)
    return bool(leaf.is_complex())


def _check_attribute(variable: cp.Variable, attribute: str, discrete: bool) -> None:
    subject = f"problem's variable {variable.name()!r}"
    if attribute in DISCRETE and not discrete:
        raise UnsupportedProblem(
            f"{subject} is {attribute}, and duality here is for continuous problems; solve it with cvxpy and "
            "pass fix_integers(problem), or use lagrangian(problem, relax=[...]) for a bound, or drop the "
            "attribute to study the relaxation"
        )
    if attribute not in _WITH_A_RULE and attribute not in (*DISCRETE, *_COMPLEX):
        raise UnsupportedProblem(f"{subject} has the attribute {attribute!r}, for which there is no rule")
    if attribute in ("PSD", "NSD"):
        _check_side(variable.shape[-1])


def _check_special(node: Any, symbolic: bool) -> None:
    """Shapes alone tell how large the node's semidefinite blocks and other arrays will be."""
    if isinstance(node, cp.FiniteSet):
        raise UnsupportedProblem(
            "problem has a FiniteSet constraint, so it is discrete; replace it by bounds to "
            "study the relaxation"
        )
    first, entries = node.args[0], 0
    if isinstance(node, cp.normNuc | cp.sigma_max | cp.von_neumann_entr) and first.ndim != 2:
        raise UnsupportedProblem(
            f"problem takes {type(node).__name__} of an array of shape {first.shape}; give it a matrix"
        )
    if isinstance(node, cp.normNuc | cp.sigma_max):
        if not symbolic or min(first.shape) > MAX_SEMIDEFINITE_ORDER:
            _check_side(sum(first.shape))
    elif isinstance(node, cp.MatrixFrac):
        _check_side(first.shape[0] + first.size // first.shape[0])
    elif isinstance(node, cp.PSD | cp.lambda_max | cp.log_det):
        _check_side(first.shape[-1])
    elif isinstance(node, cp.tr_inv | cp.von_neumann_entr):  # a block for each row
        _check_side(first.shape[0])
        entries = first.shape[0] * first.size
    elif isinstance(node, cp.dotsort) or (not symbolic and isinstance(node, cp.conv | cp.convolve)):
        entries = first.size * node.args[1].size
    if not all(part.is_constant() for part in node.args):
        _check_entries(node, entries)


def _check_entries(node: Any, entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise UnsupportedProblem(
            f"problem has a {type(node).__name__} that takes {entries:,} entries to write out, and the limit "
            f"is {MAX_ENTRIES:,}; reduce the dimension first"
        )


def check_coefficients(count: int) -> None:
    """Shapes do not tell how many coefficients an affine map has, so this comes just before they are made."""
    if count > MAX_COEFFICIENTS:
        raise UnsupportedProblem(
            f"problem has an affine expression of {count:,} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS:,}; give its inner sums and products their own variables"
        )


def _check_side(side: int) -> None:
    if side > MAX_SEMIDEFINITE_ORDER:
        raise UnsupportedProblem(
            f"problem has a {side} × {side} semidefinite block, and the limit is {MAX_SEMIDEFINITE_ORDER}; "
            "split it into smaller blocks or reduce the dimension first"
        )


def _why_not_dcp(problem: cp.Problem) -> str:
    if not problem.objective.is_dcp():
        needed = "convex" if isinstance(problem.objective, cp.Minimize) else "concave"
        return f"the objective is not {needed} by the DCP rules{_culprit(problem.objective)}"
    position, constraint = next((i, c) for i, c in enumerate(problem.constraints) if not c.is_dcp())
    name = repr(constraint.label) if constraint.label else position
    sides = " and ".join(argument.curvature.lower() for argument in constraint.args)
    return (
        f"constraint {name} is not convex by the DCP rules{_culprit(constraint) or f' (it relates {sides})'}"
    )


def _culprit(node: Any) -> str:
    """The innermost atom whose curvature is unknown, in brackets."""
    unknown = [part for part in node.args if isinstance(part, cp.Expression) and not part.is_dcp()]
    if unknown:
        return _culprit(unknown[0])
    if not isinstance(node, cp.Expression):
        return ""
    if isinstance(node, QuadForm) and node.args[0].is_affine():
        return " (the matrix of a quad_form is not known to be semidefinite)"
    if isinstance(node, cp.Power) and isinstance(node.p, cp.Parameter):
        return " (the exponent of a power is a Parameter; give it as a number)"
    kinds = dict.fromkeys(part.curvature.lower() for part in node.args if isinstance(part, cp.Expression))
    return f" (at {type(node).__name__} of {' and '.join(kinds)} arguments)"
