"""Affine functions of the multipliers, kept as sums of terms so that they can be solved for and regrouped."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import cvxpy as cp
import numpy as np

from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.assembly import scatter
from convexlin.duality.dualize.linear.operators import Operator, Shape
from convexlin.duality.dualize.linear.scalar import Scalar, reshaped, split

Kind = Literal["inequality", "equality", "semidefinite", "block", "cone", "atom"]


@dataclass(eq=False)
class Multiplier:
    """A variable of the dual. It gets its name once it is known which ones are eliminated."""

    shape: Shape
    kind: Kind
    meaning: str
    symmetric: bool = False
    family: Hashable = None  # equal for the multipliers of one loop, or of one block matrix
    position: tuple[int, ...] = ()  # its index there; outside one, the number that its data have

    @cached_property
    def variable(self) -> cp.Variable:
        return cp.Variable(self.shape, symmetric=self.symmetric)

    def set_name(self, name: str) -> None:
        self.variable = cp.Variable(self.shape, name=name, symmetric=self.symmetric)


@dataclass(frozen=True, eq=False)
class Term:
    """scale × (the operators, first to last, applied to the base). A base of None is the number 1."""

    scale: Scalar
    base: Multiplier | cp.Expression | None
    operators: tuple[Operator, ...] = ()

    @property
    def last(self) -> Callable[..., cp.Expression] | None:
        return self.operators[-1].function if self.operators else None

    @property
    def is_uniform(self) -> bool:
        """Whether the term ends by copying one number to every entry."""
        return self.last is op.spread and math.prod(self.operators[-1].source) == 1

    @property
    def is_constant(self) -> bool:
        return self.base is None or (isinstance(self.base, cp.Expression) and self.base.is_constant())

    @property
    def only_rearranges(self) -> bool:
        return all(step.function in (op.reshape, op.transpose) for step in self.operators)

    @property
    def likeness(self) -> Hashable:
        """Equal for two terms that differ by a number only, as long as both are alive."""
        return id(self.base), self.scale.symbols, tuple(step.key for step in self.operators)

    def before_last(self) -> Form:
        return Form(self.operators[-1].source, (Term(self.scale, self.base, self.operators[:-1]),))

    def then(self, step: Operator) -> Term:
        """The term under one more operator, merged with the last where the two are really one."""
        function = step.function
        if self.is_uniform:
            number = self.before_last().reshape(())
            if function in (op.spread, op.reshape, op.transpose, op.take):
                return number.spread(step.shape).terms[0]
            if function is op.total:
                return (
                    (number * (math.prod(step.source) // math.prod(step.shape))).spread(step.shape).terms[0]
                )
            if function is op.times and self.base is None and len(self.operators) == 1:
                return Term(self.scale, step.data[0])
        mirrored = isinstance(self.base, Multiplier) and self.base.symmetric and not self.operators
        if mirrored and function is op.transpose and len(step.shape) == 2:
            return self
        if self.operators:
            previous = self.operators[-1]
            if function is previous.function is op.reshape:
                orders = {o.data[0] for o in (previous, step) if not _only_squeezes(o.source, o.shape)}
                if len(orders) < 2:
                    return self.before_last().reshape(step.shape, *orders).terms[0]
            if function is previous.function is op.transpose and len(step.shape) == 2:
                return self.before_last().terms[0]
            in_rows = function is op.reshape and (
                step.data[0] == "C" or _only_squeezes(step.source, step.shape)
            )
            if previous.function is scatter and in_rows and step.shape:
                return self.before_last().through(scatter, step.shape, *previous.data).terms[0]
            if function is previous.function is scatter:
                merged = step.data[0].ravel()[previous.data[0]]
                return self.before_last().through(scatter, step.shape, merged).terms[0]
            if function is op.total and previous.function is op.times and not step.shape:
                return self.before_last().through(op.inner, (), *previous.data).terms[0]
            if function in (op.inner, op.total) and not step.shape and (direct := self._summed_earlier(step)):
                return direct
            if function is op.total and previous.function is op.times and (direct := self._as_product(step)):
                return direct
            if function is op.take and previous.function is op.spread and not step.shape:
                line = self.before_last()
                if line.size in line.shape:  # (ν𝟏ᵀ)[i, j] is νᵢ
                    place = np.broadcast_to(op.places(line.shape), step.source)[step.data[0]]
                    return (
                        line.reshape((line.size,))
                        .terms[0]
                        .then(Operator(op.take, (line.size,), (), ((int(place),),)))
                    )
            if function is op.take and (direct := self._taken_at_once(step)):
                return direct
        return Term(self.scale, self.base, (*self.operators, step))

    def _as_product(self, step: Operator) -> Term | None:
        """The sum of the rows of (λ𝟏ᵀ)∘X as Xᵀλ, and likewise for columns."""
        spread, axes = self.before_last().terms[0], step.data[0]
        if spread.last is not op.spread or len(step.source) != 2 or len(axes) != 1 or 1 in step.source:
            return None
        vector = spread.before_last()
        if (1, *vector.shape)[-2:] != ((step.source[0], 1), (1, step.source[1]))[axes[0]]:
            return None
        product = (op.left, op.right)[axes[0]]
        return vector.reshape((vector.size,)).through(product, step.shape, *self.operators[-1].data).terms[0]

    def _summed_earlier(self, step: Operator) -> Term | None:
        """A sum over an array that the term reshapes, repeats or partly fills, as a sum over the term."""
        last, inner = self.operators[-1], self.before_last()
        if last.function is op.spread and step.function is op.total:
            return (inner.sum_to(()) * (math.prod(last.shape) // inner.size)).terms[0]
        if last.function is scatter:
            key = op.box_key(last.shape, last.data[0]) or np.unravel_index(last.data[0], last.shape)
        elif not (last.function is op.reshape and _only_squeezes(last.source, last.shape)):
            return None
        if step.function is op.total:
            return next(iter(inner.sum_to(()).terms), None)
        weights = step.data[0][key] if last.function is scatter else step.data[0]
        return next(iter(inner.inner(reshaped(weights, inner.shape)).terms), None)

    def _taken_at_once(self, step: Operator) -> Term | None:
        """Z[:4][:, 4] as Z[:4, 4]."""
        earlier = self.before_last().terms[0] if self.last is op.reshape else self
        if earlier.last is not op.take:
            return None
        whole = earlier.before_last()
        order: Any = "C" if earlier is self else self.operators[-1].data[0]
        part = np.reshape(op.places(whole.shape)[earlier.operators[-1].data[0]], step.source, order=order)
        key = op.box_key(whole.shape, np.asarray(part[step.data[0]]))
        return whole.take(key).reshape(step.shape).terms[0] if key else None


@dataclass(frozen=True, eq=False)
class Form:
    shape: Shape
    terms: tuple[Term, ...] = ()

    @staticmethod
    def of(base: Multiplier | cp.Expression) -> Form:
        return Form(base.shape, (Term(Scalar(), base),))

    @staticmethod
    def ones(shape: Shape = ()) -> Form:
        return Form((), (Term(Scalar(), None),)).spread(shape)

    @staticmethod
    def sum(shape: Shape, forms: Iterable[Form]) -> Form:
        """The sum, with like terms collected."""
        like: dict[Hashable, Term] = {}
        for form in forms:
            for term in form.terms:
                if (key := term.likeness) in like:
                    term = replace(
                        term, scale=Scalar(like[key].scale.number + term.scale.number, term.scale.powers)
                    )
                like[key] = term
        return Form(shape, tuple(term for term in like.values() if term.scale.number))

    def __add__(self, other: Form) -> Form:
        return Form.sum(self.shape, [self, other])

    def __sub__(self, other: Form) -> Form:
        return self + -other

    def __neg__(self) -> Form:
        return self * -1.0

    def __mul__(self, factor: Scalar | float) -> Form:
        scaled = (Term(term.scale * factor, term.base, term.operators) for term in self.terms)
        return Form(self.shape, tuple(term for term in scaled if term.scale.number))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return all(term.is_constant for term in self.terms)

    @property
    def key(self) -> tuple[Shape, tuple[Hashable, ...]]:
        """Equal for two forms that are written alike, as long as both are alive."""
        return self.shape, tuple((term.likeness, term.scale.number) for term in self.terms)

    def multipliers(self) -> Iterator[Multiplier]:
        """Each term's multiplier, with repeats."""
        return (term.base for term in self.terms if isinstance(term.base, Multiplier))

    def where(self, keep: Callable[[Term], bool]) -> Form:
        return Form(self.shape, tuple(filter(keep, self.terms)))

    def uniform(self) -> Form | None:
        """The one number that every entry holds, if the form is built that way."""
        if self.size == 1:
            return self.reshape(())
        if not all(term.is_uniform for term in self.terms):
            return None
        return Form.sum((), (term.before_last().reshape(()) for term in self.terms))

    def factored(self) -> tuple[Scalar, Form]:
        """The coefficient that all terms share, and what is left."""
        if not self.terms:
            return Scalar(), self
        first = self.terms[0].scale
        same = all(
            abs(term.scale.number) == abs(first.number) and term.scale.symbols == first.symbols
            for term in self.terms
        )
        common = Scalar(abs(first.number), first.powers) if same else Scalar()
        sign = -1.0 if all(term.scale.number < 0 for term in self.terms) else 1.0
        if not same:
            return common * sign, self * sign
        units = (
            replace(term, scale=Scalar(sign * math.copysign(1, term.scale.number))) for term in self.terms
        )
        return common * sign, Form(self.shape, tuple(units))

    def substituted(self, definitions: Mapping[Multiplier, Form]) -> Form:
        """The form with each defined multiplier replaced, also those that the definitions bring in."""
        if not any(multiplier in definitions for multiplier in self.multipliers()):
            return self
        pieces = []
        for term in self.terms:
            if isinstance(term.base, Multiplier) and term.base in definitions:
                piece = definitions[term.base].substituted(definitions) * term.scale
                for step in term.operators:
                    piece = piece.through(step.function, step.shape, *step.data)
                pieces.append(piece)
            else:
                pieces.append(Form(self.shape, (term,)))
        return Form.sum(self.shape, pieces)

    def through(self, function: Callable[..., cp.Expression], shape: Shape, *data: Any) -> Form:
        step = Operator(function, self.shape, shape, data)
        if function is op.take and any(term.last is scatter for term in self.terms):
            return Form.sum(shape, (_taken(term, step) for term in self.terms))
        return Form(shape, tuple(term.then(step) for term in self.terms))

    def reshape(self, shape: Shape, order: str = "C") -> Form:
        return self if shape == self.shape else self.through(op.reshape, shape, order)

    def spread(self, shape: Shape) -> Form:
        return self.reshape(shape) if math.prod(shape) == self.size else self.through(op.spread, shape)

    def transpose(self, axes: tuple[int, ...]) -> Form:
        if axes == tuple(range(len(axes))):
            return self
        shape = tuple(self.shape[axis] for axis in axes)
        return self.reshape(shape) if self.size in shape else self.through(op.transpose, shape, axes)

    def take(self, key: Any) -> Form:
        return self.through(op.take, np.shape(op.places(self.shape)[key]), key)

    def scatter(self, shape: Shape, key: Any) -> Form:
        """An array of zeros with this form added at `key`."""
        return self.through(scatter, shape, np.asarray(op.places(shape)[key]))

    def placed(self, shape: Shape, positions: np.ndarray) -> Form:
        """The same by positions, or only a new shape if they are all of them in order."""
        whole = positions.size == math.prod(shape) and np.array_equal(
            positions.ravel(), np.arange(positions.size)
        )
        return self.reshape(shape) if whole else self.through(scatter, shape, np.asarray(positions))

    def sum_to(self, shape: Shape) -> Form:
        """The adjoint of broadcasting from `shape`."""
        if math.prod(shape) == self.size:
            return self.reshape(shape)
        padded = (1,) * (len(self.shape) - len(shape)) + shape
        axes = tuple(axis for axis, length in enumerate(padded[-len(self.shape) :]) if length == 1)
        kept = tuple(length for axis, length in enumerate(self.shape) if axis not in axes)
        return self.through(op.total, kept, axes).reshape(shape)

    def times(self, constant: cp.Expression) -> Form:
        """The entrywise product with an expression that broadcasts to this shape."""
        scale, arrays = split(constant)
        product = self * scale
        for array in arrays:
            full = array if array.shape == self.shape else cp.broadcast_to(array, self.shape)
            product = product.through(op.times, self.shape, full)
        return product

    def inner(self, constant: cp.Expression) -> Form:
        return self.times(constant).sum_to(())


def _taken(term: Term, step: Operator) -> Form:
    """Part of a term. If the term fills only a part itself, one of the two is often inside the other."""
    if term.last is scatter:
        wanted, filled = np.ravel(op.places(step.source)[step.data[0]]), term.operators[-1].data[0]
        order = np.argsort(wanted)
        found = order[np.searchsorted(wanted, filled, sorter=order) % len(wanted)]
        hit = wanted[found] == filled
        if not hit.any():
            return Form(step.shape)
        if hit.all() and len(np.unique(wanted)) == len(wanted):
            return term.before_last().placed(step.shape, found)
    return Form(step.shape, (term.then(step),))


def _only_squeezes(source: Shape, shape: Shape) -> bool:
    return [length for length in source if length != 1] == [length for length in shape if length != 1]
