"""Functions of a matrix's eigenvalues or singular values."""

from __future__ import annotations

import math
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.duality.atoms.conjugate_rule import ConjugateRule
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.linear.render import as_scalar, is_fixed_positive
from convexlin.duality.dualize.linear.symmetry import is_symmetric
from convexlin.duality.dualize.writer import Writer


def _log_det(out: Writer, atom: Any, w: Form, U: Form) -> None:
    """−w log det(U/w) − nw."""
    weight = as_scalar(w).value
    out.subtract(cp.log_det(out.expression(U)), -weight)
    out.add(Form.ones() * (U.shape[0] * weight * (1 - math.log(weight))))


def _has_fixed_weight(atom: Any, w: Form) -> bool:
    return is_fixed_positive(w)


def _always(atom: Any) -> bool:
    return True


def _largest_eigenvalues(out: Writer, atom: Any, w: Form, U: Form) -> None:
    """cvxpy also requires the argument to be symmetric, and U's skew part is the multiplier of that."""
    identity, count = cp.Constant(np.eye(U.shape[0])), getattr(atom, "k", 1)
    symmetric = U if _has_symmetric_argument(atom) else U.through(op.symmetric_part, U.shape)
    out.semidefinite(symmetric)
    if count != 1:
        out.semidefinite(w.spread(U.shape).times(identity) - symmetric)
    out.zero(U.inner(identity) - w * count)


def _is_one_matrix(atom: Any, w: Form) -> bool:
    return atom.args[0].ndim == 2 and getattr(atom, "k", 1) < atom.args[0].shape[0]


def _has_symmetric_argument(atom: Any) -> bool:
    return is_symmetric(atom.args[0])


def _nuclear_norm(out: Writer, atom: Any, w: Form, U: Form) -> None:
    out.require(cp.sigma_max(out.even(U)) <= out.weight(w))


def _spectral_norm(out: Writer, atom: Any, w: Form, U: Form) -> None:
    out.require(cp.normNuc(out.even(U)) <= out.weight(w))


RULES = {
    cp.log_det: ConjugateRule(
        "log det", _log_det, slopes=(-1,), trend=-1, applies=_has_fixed_weight, symmetric=_always
    ),
    cp.lambda_max: ConjugateRule(
        "the largest eigenvalue",
        _largest_eigenvalues,
        applies=_is_one_matrix,
        symmetric=_has_symmetric_argument,
    ),
    cp.normNuc: ConjugateRule("the nuclear norm", _nuclear_norm),
    cp.sigma_max: ConjugateRule("the spectral norm", _spectral_norm),
}
