"""Quadratics in one variable, which books add up before minimising over it.

With Σ wₖ(Aₖx + aₖ)ᵀPₖ(Aₖx + aₖ) = xᵀPx + 2qᵀx + r, the conjugate is (u − 2q)ᵀP⁻¹(u − 2q)/4 − r, and the dual
needs no multiplier but those in the weights (Boyd and Vandenberghe, section 5.2.4).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.index import index
from cvxpy.atoms.atom import Atom
from scipy import sparse

from convexlin.display.algebra.patterns import (
    Named,
    broadcast_source,
    factors,
    is_matmul,
    uniform_value,
)
from convexlin.display.loops.outlines import Outlines
from convexlin.duality.atoms import quadratic
from convexlin.duality.atoms.conjugate_rule import ConjugateRule
from convexlin.duality.atoms.table import rule_for, simpler_form
from convexlin.duality.dualize.adjoints import spread_back
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.linear.render import render
from convexlin.duality.dualize.linear.scalar import Scalar, reshaped
from convexlin.duality.dualize.writer import Writer


@dataclass(frozen=True, eq=False)
class Square:
    """An atom that is quadratic in scale·matrix·x + shift. Without a matrix, x may be repeated in rows."""

    atom: Any
    x: cp.Expression
    scale: Scalar
    matrix: cp.Expression | None
    shift: Form

    @property
    def form(self) -> cp.Expression | None:
        return quadratic.semidefinite_matrix(self.atom) if isinstance(self.atom, cp.QuadForm) else None

    @property
    def is_repeated(self) -> bool:
        return self.matrix is None and self.shift.size > self.x.size

    @property
    def is_definite(self) -> bool:
        return self.matrix is None and (self.form is None or quadratic.is_invertible(self.form))

    def pulled_back(self, u: Form) -> Form:
        """The weight on x of a weight on the atom's argument."""
        if self.matrix is None:
            return u.sum_to(self.x.shape) * self.scale
        return u.through(op.left, self.x.shape, self.matrix) * self.scale

    def weighted(self, w: Form, z: Form) -> Form:
        """wPz, for a z of the argument's shape that holds no multiplier."""
        w = spread_back(self.atom, w) if self.is_repeated else w.reshape(()).spread(z.shape)
        terms = [Form(z.shape, (term,)) for term in z.terms]
        if self.form is not None:
            terms = [term.through(op.right, z.shape, self.form) for term in terms]
        return Form.sum(z.shape, (w.times(render(term)) for term in terms))

    def at_zero(self, w: Form) -> Form:
        scale, centre = self.shift.factored()
        if not centre.terms:
            return Form(())
        if self.form is not None:
            value = cp.QuadForm(render(centre), self.form)
        elif (number := uniform_value(render(centre.uniform() or centre))) is not None:
            value = cp.Constant(centre.size // w.size * number**2)
        else:
            value = cp.quad_over_lin(render(centre), 1, axis=self.atom.axis if w.size > 1 else None)
        return w.inner(reshaped(value, w.shape) if value.size > 1 else value) * scale * scale

    def hessian(self, w: Form) -> Form:
        """Half the Hessian in x: a number, for that multiple of the identity, or a matrix."""
        weight = w.sum_to(()) * self.scale * self.scale
        if self.matrix is None:
            whole = self.form
            weight = weight * (self.shift.size // self.x.size if w.size == 1 else 1)
        else:
            whole = self.matrix.T @ (self.matrix if self.form is None else self.form @ self.matrix)
        return weight if whole is None else weight.spread(whole.shape).times(whole)


def as_square(atom: Any) -> Square | None:
    rule = rule_for(atom) if isinstance(atom, cp.Power | cp.quad_over_lin | cp.QuadForm) else None
    plain = rule is quadratic.SUM_SQUARES_RULE and uniform_value(atom.args[1]) == 1
    if not (plain or isinstance(atom, cp.QuadForm) or (rule is quadratic.SQUARE_RULE and atom.size == 1)):
        return None
    argument = atom.args[0]
    terms = argument.args if isinstance(argument, cp.AddExpression) else [argument]
    varying = [term for term in terms if not term.is_constant()]
    if len(varying) != 1 or any(term.shape != argument.shape for term in terms):
        return None
    found, matrix = factors(varying[0]), None
    if len(found.arrays + found.scalars) != 1 or found.divisors or not found.number:
        return None
    (x,) = found.arrays + found.scalars
    if atom.size > 1:  # the distance of x from each row, or each column
        if not (source := broadcast_source(x)) or source[1] != [atom.axis] or x.ndim != 2:
            return None
        inner = factors(source[0])
        if len(inner.arrays) != 1 or inner.scalars or inner.divisors or not inner.number:
            return None
        x, found.number = inner.arrays[0], found.number * inner.number
        x = reshaped(x, (x.size,)) if atom.axis == 1 else x
        if atom.axis != 1 and x.shape != (x.size, 1):
            return None
    elif is_matmul(x) and x.args[0].is_constant() and (x.args[0].ndim, x.args[1].ndim) == (2, 1):
        matrix, x = x.args
    elif x.shape != argument.shape:
        return None
    if not isinstance(x.args[0] if isinstance(x, index) else x, cp.Variable):
        return None
    if (matrix is not None or isinstance(atom, cp.QuadForm)) and (x.ndim != 1 or x.size == 1):
        return None
    shift = (Form.ones(argument.shape).times(term) for term in terms if term.is_constant())
    return Square(atom, x, Scalar(found.number), matrix, Form.sum(argument.shape, shift))


def to_gather(problem: cp.Problem, outlines: Outlines) -> set[int]:
    """The identity of each x that is in several quadratics, one of which a multiplier will weigh."""
    found: dict[int, list[tuple[Square, bool]]] = defaultdict(list)
    seen: set[tuple[int, bool]] = set()

    def squares(node: Any, weighed: bool) -> Iterator[tuple[Square, bool]]:
        if (id(node), weighed) in seen or node.is_affine():
            return
        seen.add((id(node), weighed))
        if not isinstance(node, AffAtom) and (simpler := simpler_form(node)) is not None:
            alive.append(simpler)
            yield from squares(simpler, weighed)
        elif square := as_square(node):
            yield square, weighed
        elif isinstance(node, Atom):
            for argument in node.args:
                yield from squares(argument, weighed or not isinstance(node, AffAtom))

    alive: list[cp.Expression] = []
    roots = [(side, True) for constraint in problem.constraints for side in constraint.args]
    for root, in_constraint in [*roots, (problem.objective.expr, False)]:
        for square, weighed in squares(root, in_constraint):
            found[outlines.of(square.x).identity].append((square, weighed))
    return {
        x
        for x, pieces in found.items()
        if (len(pieces) > 1 or pieces[0][0].is_repeated)
        and any(weighed for _, weighed in pieces)
        and any(square.is_definite for square, _ in pieces)
    }


def _conjugate(out: Writer, squares: list[Square], *forms: Form) -> None:
    *weights, u = forms
    pieces = list(zip(squares, weights, strict=True))
    if not (out.textbook and any(w.terms and square.is_definite for square, w in pieces)):
        return _infimal_convolution(out, pieces, u)
    slope = u - Form.sum(u.shape, (s.pulled_back(s.weighted(w, s.shift)) for s, w in pieces)) * 2
    out.add(Form.sum((), (square.at_zero(w) for square, w in pieces)))
    hessians = [square.hessian(w) for square, w in pieces]
    multiple = out.simplified(Form.sum((), (h for h in hessians if not h.shape)))
    if not any(h.shape for h in hessians):
        return quadratic.SQUARE_RULE.conjugate(out, None, multiple.spread(u.shape), slope)
    shape = (u.size, u.size)
    # cvxpy inverts no sparse sum.
    identity = np.eye if u.size <= quadratic.LARGEST_INVERSE else sparse.eye_array
    ridge = multiple.spread(shape).times(cp.Constant(identity(u.size)))
    above, q = slope.factored()
    below, P = Form.sum(shape, [*(h for h in hessians if h.shape), ridge]).factored()
    if q.terms:
        out.subtract(
            cp.MatrixFrac(_named(q, "qcg", P), _named(P, "PQH", P)), above * above * (below * 4).inverse()
        )
    return None


def _named(form: Form, letters: str, matrix: Form) -> cp.Expression:
    """With more than two quadratics in the matrix, P(λ) and q(λ) are defined below the dual."""
    arguments = [multiplier.variable for multiplier in dict.fromkeys(form.multipliers())]
    long = arguments and len(matrix.terms) > 2 and len(form.terms) > 1
    if not long:
        return render(form)
    fixed, varying = form.where(lambda term: term.is_constant), form.where(lambda term: not term.is_constant)
    return Named(render(fixed) + render(varying) if fixed.terms else render(varying), letters, arguments)


def _infimal_convolution(out: Writer, pieces: list[tuple[Square, Form]], u: Form) -> None:
    """The conjugate of a sum is the best way to share u among the terms. That needs no inverse."""
    shares = []
    for square, w in pieces:
        rule, share = rule_for(square.atom), Form.of(out.names.auxiliary("s", square.shift.shape))
        assert rule
        rule.conjugate(out, square.atom, w, share)
        out.add(share.inner(render(square.shift)))
        shares.append(square.pulled_back(share))
    out.zero(Form.sum(u.shape, shares) - u)


def gradient(squares: list[Square], weights: tuple[Form, ...]) -> Form:
    pairs = zip(squares, weights, strict=True)
    return (
        Form.sum(
            squares[0].x.shape, (s.pulled_back(s.weighted(w, Form.of(s.atom.args[0]))) for s, w in pairs)
        )
        * 2
    )


GATHERED = ConjugateRule("the quadratics", _conjugate)
