"""Sums and products. Rearrangements are in `arrays`, and the nonlinear atoms in `functions`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import cvxpy as cp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.diag import diag_mat
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.expressions.leaf import Leaf

from convexlin.display.algebra.arrays import entry_of_product, member, rearranged, stacked_loop, with_size
from convexlin.display.algebra.functions import entrywise_function, reduction
from convexlin.display.algebra.notation import (
    IDENTITY,
    ONES,
    SUBSCRIPTS,
    Level,
    Math,
    Product,
    added,
    bracketed,
    fill,
    fraction,
    function,
    joined,
    juxtaposed,
    prefixed,
    subscripted,
    tight,
    transposed,
)
from convexlin.display.algebra.patterns import (
    Factors,
    Named,
    broadcast_source,
    factors,
    identity_multiple,
    in_full,
    is_along_axis,
    is_matmul,
    is_transpose,
    loose_axes,
    needs_indices,
    unwrapped,
)
from convexlin.display.algebra.subscripts import SUM, WHOLE, At, Subscripts, plain
from convexlin.display.algebra.symbols import Symbols
from convexlin.display.loops.rolling import Each, Entry, Part, Roller, as_is, varies

DEEPEST = 16  # no reader follows more brackets than this, so what lies below gets a name


class Printer:
    """Turns expressions into `Math`, with each loop written once. `at` asks for one entry, as under a Σ."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.roller = Roller(symbols.outlines)
        self.subscripts = Subscripts(symbols, self.roller)
        self._depth = 0
        self._sized = False
        self._undefined: dict[Math, cp.Expression] = {}

    def math(self, expression: cp.Expression, at: At = WHOLE) -> Math:
        node = unwrapped(self._rolled(expression))
        terms = [t for t in (node.args if isinstance(node, AddExpression) else [node]) if factors(t).number]
        if not terms and self._sized and node.size > 1 and not at:
            return self._ones(node.shape, Math("𝟎", r"\mathbf{0}"))
        return added([self._term(in_full(term, node.shape), at) for term in terms], bool(at))

    def definitions(self) -> list[Math]:
        """An equation for each name that the formulas since the last call gave to an expression."""
        found: dict[Math, Math] = {}
        while self._undefined:
            name = next(iter(self._undefined))
            expression = self._undefined.pop(name)
            if name not in found:
                found[name] = fill("#0 = #1", "#0 = #1", name, self.math(expression))
        return list(found.values())

    @contextmanager
    def sizing(self, expression: cp.Expression) -> Iterator[bool]:
        """While in this, 𝟏 and I show their sizes, if nothing else in the expression gives its own."""
        before, self._sized = self._sized, bool(loose_axes(expression))
        yield self._sized
        self._sized = before

    def _standard(self, symbol: Math, size: int) -> Math:
        return subscripted(replace(symbol, bare=True), [plain(size)]) if self._sized else symbol

    def _ones(self, shape: tuple[int, ...], symbol: Math = ONES) -> Math:
        """An array of this shape that holds one number."""
        column, row = (self._standard(symbol, length) for length in (*shape, 1, 1)[:2])
        if len(shape) < 2 or shape[1] == 1:
            return column
        return transposed(row) if shape[0] == 1 else juxtaposed([column, transposed(row)])

    def _rolled(self, expression: Any) -> Any:
        return expression if self._depth else self.roller.rolled(expression)

    def _term(self, expression: cp.Expression, at: At) -> Product:
        product = self.product(expression, at)
        if expression.size == 1 or product.arrays or at:
            return product
        # A bare number is clear among vectors, but among matrices it could be read as a multiple of I.
        bare = expression.is_constant() and expression.size in expression.shape and not self._sized
        return product if bare else replace(product, arrays=[self._ones(expression.shape)])

    def product(self, expression: cp.Expression, at: At = WHOLE) -> Product:
        return self._product(factors(self._rolled(expression)), at)

    def coefficient(self, found: Factors) -> Product:
        return self._product(replace(found, arrays=[]), WHOLE)

    def _product(self, found: Factors, at: At) -> Product:
        self._depth += 1
        product = Product(found.number, divisors=[self.math(divisor) for divisor in found.divisors])
        for scalar in sorted(found.scalars, key=self._precedence):
            factor = self._factor(scalar, WHOLE)
            product *= replace(factor, scalars=factor.scalars + factor.arrays, arrays=[])
        for array in found.arrays:
            product *= self._factor(array, at)
        self._depth -= 1
        return (
            replace(product, arrays=[juxtaposed(product.arrays)])
            if at.spelled and product.arrays
            else product
        )

    def _precedence(self, scalar: cp.Expression) -> tuple[int, bool]:
        """Coefficients, multipliers, indexed data and then the rest, as in Cαᵢyᵢξᵢ."""
        leaf = (
            scalar.members[0]
            if isinstance(scalar, Entry)
            else scalar.whole
            if isinstance(scalar, Part)
            else scalar
        )
        if scalar.is_constant():
            return 2 * (leaf is not scalar or varies(scalar)), not isinstance(leaf, Leaf)
        return 1 if self.symbols.is_multiplier(leaf) else 3, not isinstance(leaf, Leaf)

    def _factor(self, node: cp.Expression, at: At) -> Product:
        """One of an expression's `factors`."""
        if isinstance(node, Named) or (self._depth > DEEPEST and node.args and not varies(node)):
            return self._entry(Product(arrays=[self._name(node)]), at)
        if isinstance(node, Each):
            return self.over_loop(SUM, node, at)
        if isinstance(node, AddExpression):
            first, last = node.args[0], node.args[-1]
            mirrored = len(node.args) == 2 and first.args and is_transpose(last) and not at
            if mirrored and (whole := self.math(first)) == self.math(last.args[0]):
                return Product(2, arrays=[function("sym", whole)])
            return self.product(first, at) if len(node.args) == 1 else Product(arrays=[self.math(node, at)])
        if isinstance(node, DivExpression):
            return Product(
                arrays=[fraction(*(self.math(in_full(side, node.shape), at) for side in node.args))]
            )
        if isinstance(node, Elementwise):
            return entrywise_function(self, node, at)
        if at.spelled and (spelled := self._spelled(node, at)):
            return spelled
        found = reduction(self, node, at if at.spelled else WHOLE)
        return (
            found
            if found and at.spelled and is_along_axis(node)
            else self._entry(found or self._affine(node), at)
        )

    def _name(self, node: cp.Expression) -> Math:
        if isinstance(node, Named):
            letter = self.symbols.local(
                node.letters + repr([id(v) for v in node.of]), node.letters, beside_stems=True
            )
            name = fill("#0(#1)", "#0(#1)", letter, joined(self.symbols.of_all(node.of)))
        else:
            name = self.symbols.local(id(node), "zs" if node.ndim < 2 else "ZS")
        self._undefined[name] = node.args[0] if isinstance(node, Named) else node
        return name

    def _spelled(self, node: cp.Expression, at: At) -> Product | None:
        """An entry that has a better form than a subscript on the whole."""
        if isinstance(node, Entry):
            return Product(arrays=[member(self, node, at.parts)])
        if source := broadcast_source(node):
            return self.product(source[0], at.along(source[1]))
        if is_transpose(node):
            return self.product(node.args[0], replace(at, letters=at.letters[::-1]))
        if is_matmul(node) and len(at.letters) == node.ndim == 2 and node.args[0].shape[1:] == (1,):
            return self.product(node.args[0], at.along([0])) * self.product(node.args[1], at.along([1]))
        if isinstance(node, cp.Sum) and is_along_axis(node):
            return self.sum(node.args[0], at, node.axis)
        if isinstance(node, diag_mat) and not node.k:
            return entry_of_product(self, node.args[0], at.along([0, 0]))
        return entry_of_product(self, node, at)

    def _entry(self, product: Product, at: At) -> Product:
        if not at or not product.arrays:
            return product
        whole = product.array()
        entry = subscripted(
            whole.transpose_of if whole.transpose_of and len(at.letters) == 1 else whole, at.parts
        )
        return replace(
            product, arrays=[entry if at.spelled else replace(whole, latex=entry.latex, bare=False)]
        )

    def _affine(self, node: cp.Expression) -> Product:
        if multiple := identity_multiple(node):
            return Product(multiple, arrays=[self._standard(IDENTITY, node.shape[0])])
        if isinstance(node, Leaf):
            return Product(arrays=[self.symbols.of(node)])
        inner = node.args[0]
        if (
            is_matmul(node)
            and all(side.ndim == 1 for side in node.args)
            and any(map(needs_indices, node.args))
        ):
            return self.sum(cp.multiply(*sorted(node.args, key=lambda side: side.is_constant())))
        if is_matmul(node):
            product = self._matmul(*node.args)
            loose = replace(product.array(), level=Level.PRODUCT)  # b𝟏ᵀ∘X would be ambiguous
            return replace(product, arrays=[loose]) if broadcast_source(node) and node.size > 1 else product
        if isinstance(node, cp.Sum) and node.size == 1:
            return self._total(inner)
        if isinstance(node, cp.Sum) and inner.ndim == 2:
            return self._partial_sum(node)
        if is_transpose(node) or (
            isinstance(node, cp.broadcast_to) and node.shape == (1, inner.size) != inner.shape
        ):
            product = self.product(inner)
            return replace(product, arrays=[transposed(product.array())]) if product.arrays else product
        if isinstance(node, cp.broadcast_to) and node.ndim == 2:
            product = self.product(inner)
            if inner.shape == node.shape or not product.arrays:
                return product
            row = tight(product.array(), Level.JUXTAPOSED)
            parts = [self._ones(node.shape[:1]), transposed(row) if inner.ndim == 1 else row]
            outer = [row, self._ones((1, node.shape[1]))] if inner.shape[-1] == 1 else parts
            return replace(product, arrays=[replace(juxtaposed(outer), level=Level.PRODUCT)])
        return Product(arrays=[rearranged(self, node)])

    def _matmul(self, left: cp.Expression, right: cp.Expression) -> Product:
        if is_matmul(row := unwrapped(left)) and (row.args[0].ndim, row.args[1].ndim, right.ndim) == (
            1,
            2,
            1,
        ):
            return self._matmul(row.args[0], row.args[1] @ right)  # aᵀXb
        if left.ndim == 1 and right.ndim == 2:  # every vector is written as a column
            left, right, turned = right, left, True
        else:
            turned = left.ndim == 1
        before, inner = self._sized, 0 if turned else left.ndim - 1
        self._sized |= (
            inner in loose_axes(left) and 0 in loose_axes(right) and not identity_multiple(unwrapped(left))
        )
        first, second = self.product(left), self.product(right)
        parts = [
            p.array() if p.arrays else self._ones(side.shape) for p, side in ((first, left), (second, right))
        ]
        self._sized = before
        parts[0] = transposed(parts[0]) if turned else parts[0]
        if first.arrays == [IDENTITY] or left.size == 1:
            del parts[0]
        if (second.arrays == [IDENTITY] and first.arrays != [IDENTITY]) or right.size == 1:
            del parts[-1]
        return replace(
            first.coefficient() * second.coefficient(), arrays=[juxtaposed(parts)] if parts else []
        )

    def _total(self, summand: cp.Expression) -> Product:
        """The sum of all entries: an inner product where that is what it is."""
        found = factors(summand)
        if summand.size == 1 or not found.arrays:
            return self.product(summand) * Product(summand.size)
        if loose_axes(summand):
            return Product(arrays=[prefixed(SUM, bracketed(with_size(self, summand)))])
        if isinstance(unwrapped(summand), cp.abs) and summand.ndim == 1 and not needs_indices(summand):
            return self.product(cp.norm1(unwrapped(summand).args[0]))
        if each := stacked_loop(summand):
            return self.over_loop(SUM, Each(as_is(cp.sum(each.args[0])), each.loop))
        looped = varies(summand) or Each in map(type, summand.args)
        if looped and summand.ndim == 1 and len(found.arrays) == 1 and summand.is_affine():
            product = self.product(summand)  # Σuᵢ would read as a sum over i
            return replace(product, arrays=[juxtaposed([transposed(ONES), product.array()])])
        plain_factors = all(a.is_affine() for a in found.arrays) and not needs_indices(summand)
        if len(found.arrays) < 2 or summand.ndim > 2 or not plain_factors:
            return self.sum(summand)
        product = self.product(summand)
        if len(product.arrays) < 2:
            return self.sum(summand)
        left, right = product.arrays[0], replace(product, arrays=product.arrays[1:]).array()
        if summand.ndim == 1 or summand.shape[1] == 1:
            inner = juxtaposed([transposed(left), right])
        elif summand.shape[0] == 1:
            inner = juxtaposed([left, transposed(right)])
        elif IDENTITY in (left, right):
            other = left if right == IDENTITY else right
            inner = function("tr", other.transpose_of or other)
        elif right.transpose_of or left.transpose_of:
            pair = [left, transposed(right)] if right.transpose_of else [transposed(left), right]
            inner = function("tr", juxtaposed(pair))
        else:
            inner = fill("⟨#0, #1⟩", r"\langle #0, #1 \rangle", left, right)
        return replace(product, arrays=[inner])

    def sum(
        self, summand: cp.Expression, outer: At = WHOLE, axis: int | None = None, sign: Math = SUM
    ) -> Product:
        """Σ over all entries, or along one axis of a matrix whose other index is `outer`."""
        spelled = bool(outer) or needs_indices(summand) or any(map(varies, [summand, *summand.args]))
        with self.subscripts.entries(summand.shape if axis is None else (2,), spelled) as new:
            at = new if axis is None else At(outer.letters + new.letters, True).along([1 - axis, axis])
            product = self.product(summand, at)
        if sign != SUM:  # only a sum lets a coefficient out
            product = Product(arrays=[product.math(indexed=True)])
        below = new.letters.translate(SUBSCRIPTS) if spelled else ""
        operator = Math(sign.text + below, f"{sign.latex}_{{{','.join(new.letters)}}}")
        return replace(product, arrays=[prefixed(operator, product.array(indexed=True))])

    def over_loop(self, sign: Math, each: Each, at: At = WHOLE) -> Product:
        """Σ or max over a loop. What does not depend on the index goes before a Σ."""
        found, outside = factors(each.args[0]), Factors()
        if sign == SUM:
            fixed = ([s for s in part if not varies(s)] for part in (found.scalars, found.divisors))
            outside = Factors(found.number, next(fixed), [], next(fixed))
            found = Factors(
                1.0, [*filter(varies, found.scalars)], found.arrays, [*filter(varies, found.divisors)]
            )
        with self.subscripts.within(each.loop):
            inside = self._product(found, at)
            number, inside = (inside.number, replace(inside, number=1.0)) if sign == SUM else (1.0, inside)
            whole = prefixed(self.subscripts.operator(sign, each.loop), inside.math(bool(at)))
        factor = Product(number, arrays=[whole]) if inside.arrays else Product(number, [whole])
        return self.coefficient(outside) * factor

    def _partial_sum(self, node: cp.Sum) -> Product:
        with self.sizing(node.args[0]):
            product = self.product(node.args[0])
            matrix = product.array() if product.arrays else self._ones(node.args[0].shape)
        if node.axis == 1:
            parts = [matrix, ONES]
        else:
            parts = [transposed(ONES), matrix] if node.keepdims else [transposed(matrix), ONES]
        return replace(product, arrays=[juxtaposed(parts)])
