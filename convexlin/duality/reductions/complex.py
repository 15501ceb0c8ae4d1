"""A complex problem in its real and imaginary parts.

The atoms go through cvxpy's `Complex2Real` rules. The leaves do not: those rules lose names, `diag` and
`sparsity`, and take a part whose entries are below 1e-5 for zero.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import Wrap, nsd_wrap, skew_symmetric_wrap
from cvxpy.constraints import Equality
from cvxpy.expressions.leaf import Leaf

from convexlin.cvxpy_internals import given_name, leaf_value, parts, real_parts
from convexlin.duality.problem.attributes import labelled_attributes, sparsity_pattern
from convexlin.duality.problem.labels import (
    constraints_by_label,
    variables_by_name,
)
from convexlin.duality.problem.support import UnsupportedProblem
from convexlin.duality.program.affine import Array
from convexlin.inputs.arrays import as_dense
from convexlin.stored import Stored

Pair = tuple[Any, Any]  # real and imaginary parts; None is zero
_OF_HERMITIAN = (cp.lambda_max, cp.log_det, cp.von_neumann_entr)


@dataclass(frozen=True, eq=False)
class Packed:
    """A complex variable as one real vector of its free parts, so that both parts have one scale.

    `places` and `signs` have a leading axis for the part. A sign of 0 marks a part that is held at zero.
    """

    vector: cp.Variable
    places: Array
    signs: Array

    @staticmethod
    def of(variable: cp.Variable) -> Packed:
        places = np.arange(2 * variable.size).reshape(2, *variable.shape)
        signs = np.ones(places.shape) * sparsity_pattern(variable)
        signs[0] *= not variable.is_imag()
        if _is_hermitian(variable):
            signs[1] *= np.sign(places[1].mT - places[1])
            places = np.minimum(places, places.mT)
        free = np.unique(places[signs != 0])
        vector = cp.Variable(len(free), name=variable.name())
        return Packed(vector, np.searchsorted(free, places).clip(max=len(free) - 1), signs)

    def parts(self) -> Pair:
        def part(places: Array, signs: Array) -> cp.Expression | None:
            picked = self.vector[places.ravel()]
            signed = picked if (signs == 1).all() else cp.multiply(signs.ravel(), picked)
            return cp.reshape(signed, signs.shape, order="C") if signs.any() else None

        return part(self.places[0], self.signs[0]), part(self.places[1], self.signs[1])

    def read(self, vector: Array) -> Array:
        real, imaginary = self.signs * vector[self.places]
        return np.asarray(real + 1j * imaginary)

    def pack(self, value: Array) -> Array:
        """The nearest vector, by averaging the entries that should agree."""
        places, signed = self.places.ravel(), self.signs * np.array([value.real, value.imag])
        return np.bincount(places, signed.ravel()) / np.bincount(places, np.abs(self.signs).ravel())

    def entry(self, row: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(map(int, np.argwhere((self.places == row[0]) & (self.signs != 0))[0, 1:]))


class RealForm:
    """`problem` is real, and has the labels of `original`.

    For print, each part is a variable or an equation of its own. Otherwise the two are stacked. Each complex
    equation is multiplied by `rotation` first: with 1 + i, either part has the terms of both.
    """

    def __init__(self, original: cp.Problem, *, for_print: bool = False, rotation: complex = 1) -> None:
        self.original, self._for_print, self._rotation = original, for_print, rotation
        self._parts: dict[int, tuple[Any, Pair]] = {}  # the node is kept so that its id stays taken
        self.packed: dict[int, Packed] = {}
        self.split: dict[str, cp.Constraint] = {}  # the complex constraints, by label
        labelled = list(constraints_by_label(original).items())
        for name, variable in variables_by_name(original).items():
            if variable.is_complex():
                labelled += labelled_attributes(name, variable).items()
        self.labels = [label for label, _ in labelled]
        constraints = [real for label, c in labelled for real in self._constraints(label, c)]
        objective = self._filled(original.objective.expr)[0]
        # Re(s + it) loses t, which must still get a value.
        seen = {v.id for part in (objective, *constraints) for v in part.variables()}
        for variable in original.variables():
            for real in (v for part in self._filled(variable) for v in part.variables() if v.id not in seen):
                objective = objective + 0 * cp.sum(real)
        self.problem = cp.Problem(type(original.objective)(objective), constraints)

    def parts(self, node: Any) -> Pair:
        if id(node) not in self._parts:
            self._parts[id(node)] = node, self._leaf(node) if isinstance(node, Leaf) else self._atom(node)
        return self._parts[id(node)][1]

    def joined(self, variable: cp.Variable) -> cp.Expression:
        real, imaginary = self._filled(variable)
        return real + 1j * imaginary if variable.is_complex() else variable

    def _filled(self, node: cp.Expression) -> Pair:
        real, imaginary = (cp.Constant(np.zeros(node.shape)) if p is None else p for p in self.parts(node))
        return real, imaginary

    def _is_real(self, node: Any) -> bool:
        if isinstance(node, cp.Constraint):
            return all(map(self._is_real, node.args))
        return self.parts(node)[0] is node

    def _leaf(self, leaf: Leaf) -> Pair:
        if not (np.iscomplexobj(leaf.value) if isinstance(leaf, cp.Constant) else leaf.is_complex()):
            return leaf, None
        names = [(name := given_name(leaf)) and f"{name}_{part}" for part in ("re", "im")]
        if isinstance(leaf, cp.Constant):
            real, imaginary = leaf.value.real.copy(), leaf.value.imag.copy()
            if not abs(imaginary).sum():
                return cp.Constant(real, name=name), None
            real = cp.Constant(real, name=names[0]) if abs(real).sum() else None
            return real, cp.Constant(imaginary, name=names[1])
        hermitian = _is_hermitian(leaf)
        if isinstance(leaf, cp.Parameter):
            real, imaginary = (
                cp.CallbackParam(ComplexPart(leaf, part), leaf.shape, name=name, symmetric=symmetric)
                for part, name, symmetric in zip(("real", "imag"), names, (hermitian, False), strict=True)
            )
        elif self._for_print:
            real = cp.Variable(leaf.shape, name=names[0], symmetric=hermitian)
            imaginary = cp.Variable(leaf.shape, name=names[1])
            imaginary = (imaginary - imaginary.T) / 2 if hermitian else imaginary
            if not (free := sparsity_pattern(leaf)).all():
                real, imaginary = cp.multiply(1.0 * free, real), cp.multiply(1.0 * free, imaginary)
        else:
            real, imaginary = self.packed.setdefault(leaf.id, Packed.of(leaf)).parts()
        return None if leaf.is_imag() else real, imaginary

    def _atom(self, atom: Any) -> Pair:
        if all(map(self._is_real, parts(atom))):
            return atom, None
        name = type(atom).__name__
        if parts(atom) is not atom.args or not isinstance(atom, cp.atoms.atom.Atom):
            raise UnsupportedProblem(f"problem has complex numbers inside a {name}, which has no rule")
        real, imaginary = map(list, zip(*map(self.parts, atom.args), strict=True))
        if isinstance(atom, Wrap):
            return real[0], imaginary[0]
        if imaginary[0] is not None:
            if (squares := self._of_squares(atom)) is not None:
                return squares, None
            if isinstance(atom, _OF_HERMITIAN) and atom.args[0].is_hermitian():
                real[0] = cp.symmetric_wrap(self._filled(atom.args[0])[0])
                imaginary[0] = skew_symmetric_wrap(imaginary[0])
        if isinstance(atom, cp.QuadForm | cp.MatrixFrac):
            return self._of_form(atom), None
        if (found := real_parts(atom, real, imaginary)) is not None:
            return found
        if any(argument.is_complex() for argument in atom.args):
            raise UnsupportedProblem(f"problem takes {name} of a complex argument, which has no rule")
        return atom.copy([self._filled(argument)[0] for argument in atom.args]), None

    def _of_form(self, atom: Any) -> cp.Expression:
        """zᴴPz, or with P⁻¹. cvxpy's rules lose that the real matrix is symmetric, and its sign."""
        (x, y), (A, B) = map(self._filled, atom.args)
        wrap = cp.symmetric_wrap if atom.args[1].is_hermitian() else lambda matrix: matrix
        if isinstance(atom, cp.QuadForm):
            if self._for_print and not self.original.is_dcp():  # the dual then shows the blocks
                return cp.QuadForm(x, wrap(A)) + cp.QuadForm(y, wrap(A)) + 2 * (y.T @ (B @ x))
            wrap = cp.psd_wrap if atom.is_atom_convex() else nsd_wrap if atom.is_atom_concave() else wrap
        stack = cp.vstack([x, y]) if x.ndim == 2 else _stacked([x, y])
        return atom.copy([stack, wrap(cp.bmat([[A, -B], [B, A]]))])

    def _of_squares(self, atom: Any) -> cp.Expression | None:
        """A function of Σ|zᵢ|². cvxpy's rules nest norms, which adds a kink at each zᵢ = 0."""
        is_sum, is_norm = isinstance(atom, cp.quad_over_lin), isinstance(atom, cp.Pnorm) and atom.p == 2
        if not (is_sum or is_norm):
            return None
        pieces = [part for part in self.parts(atom.args[0]) if part is not None]
        rest = [self._filled(argument)[0] for argument in atom.args[1:]]
        if is_sum and (self._for_print or atom.shape):
            return cp.AddExpression([atom.copy([piece, *rest]) for piece in pieces])
        return None if atom.shape else atom.copy([_stacked(pieces), *rest]) if atom.axis is None else None

    def _constraints(self, label: str, constraint: Any) -> list[cp.Constraint]:
        real, imaginary = map(list, zip(*map(self._filled, constraint.args), strict=True))
        is_complex = any(self.parts(argument)[1] is not None for argument in constraint.args)
        if not (is_complex and isinstance(constraint, Equality | cp.Zero | cp.PSD | cp.SOC)):
            if any(argument.is_complex() for argument in constraint.args) and is_complex:
                raise UnsupportedProblem(f"problem's complex constraint {label!r} has no rule")
            return [constraint.copy(real).set_label(label)]
        self.split[label] = constraint
        if isinstance(constraint, cp.PSD):
            new = cp.PSD(cp.bmat([[real[0], -imaginary[0]], [imaginary[0], real[0]]]))
        elif isinstance(constraint, cp.SOC):
            both = [real[1], imaginary[1]]
            joined = cp.concatenate(both, axis=constraint.axis) if real[1].ndim == 2 else _stacked(both)
            new = constraint.copy([real[0], joined])
        elif self._for_print:
            return [
                type(constraint)(*sides).set_label(part)
                for sides, part in zip((real, imaginary), part_labels(label), strict=True)
            ]
        else:
            rotated = [side if self._rotation == 1 else self._rotation * side for side in constraint.args]
            spread = [[_broadcast(p, constraint.shape) for p in self._filled(side)] for side in rotated]
            new = type(constraint)(*map(_stacked, spread))
        return [new.set_label(label)]

    def multiplier(self, label: str, real: Any) -> Any:
        """The complex z whose term Re⟨z, side⟩ is that of the real one: an array or an expression."""
        constraint = self.split.get(label)
        if isinstance(constraint, cp.PSD):
            n = constraint.args[0].shape[0]
            return real[:n, :n] + real[n:, n:] + 1j * (real[n:, :n] - real[:n, n:])
        if isinstance(constraint, cp.SOC):
            return [real[0], _unstacked(real[1], constraint.args[1].shape, constraint.axis)]
        return real if constraint is None else np.conj(self._rotation) * _unstacked(real, constraint.shape)

    def real_multiplier(self, label: str, value: Any) -> Any:
        """The inverse of `multiplier`."""
        constraint = self.split.get(label)
        if isinstance(constraint, cp.PSD):
            return np.block([[value.real, -value.imag], [value.imag, value.real]]) / 2
        if isinstance(constraint, cp.SOC):
            X = np.atleast_1d(value[1])
            return [value[0], np.concatenate([X.real, X.imag], axis=constraint.axis)]
        if constraint is None:
            return value
        rotated = np.asarray(value) / np.conj(self._rotation)
        return np.append(rotated.real, rotated.imag)

    def entry(self, label: str, row: tuple[int, ...]) -> tuple[int, ...]:
        """The entry of the user's constraint that a row of the real one belongs to."""
        constraint = self.split.get(label)
        if isinstance(constraint, cp.PSD):
            return tuple(index % constraint.args[0].shape[0] for index in row)
        if constraint is None or isinstance(constraint, cp.SOC) or not row:
            return row
        return tuple(map(int, np.unravel_index(row[0] % constraint.size, constraint.shape)))


def part_labels(label: str) -> list[str]:
    return [f"{label}, real part", f"{label}, imaginary part"]


def complex_value(leaf: Leaf) -> Array | None:
    value = leaf_value(leaf)
    return None if value is None else np.asarray(as_dense(value), dtype=complex).reshape(leaf.shape)


@dataclass(eq=False)
class ComplexPart(Stored):
    """The callback of a Parameter that follows one part of a complex one."""

    parameter: cp.Parameter
    part: str  # "real" or "imag"

    def __call__(self) -> Array | None:
        return None if (value := complex_value(self.parameter)) is None else getattr(value, self.part)


def _is_hermitian(leaf: Leaf) -> bool:
    return any(leaf.attributes[attribute] for attribute in ("hermitian", "PSD", "NSD"))


def _broadcast(part: cp.Expression, shape: tuple[int, ...]) -> cp.Expression:
    return part if part.size == np.prod(shape) else cp.broadcast_to(part, shape)


def _stacked(pieces: list[cp.Expression]) -> cp.Expression:
    return cp.hstack([piece if piece.ndim == 1 else cp.vec(piece, order="C") for piece in pieces])


def _unstacked(stack: Any, shape: tuple[int, ...], axis: int = 0) -> Any:
    half, before = stack.shape[axis] // 2, (slice(None),) * axis
    joined = stack[(*before, slice(half))] + 1j * stack[(*before, slice(half, None))]
    return joined.reshape(shape, order="C")
