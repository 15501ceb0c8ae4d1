"""Sums, products and the other affine atoms. The nonlinear atoms are in `functions`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index as Index
from cvxpy.atoms.affine.index import special_index
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.expressions.leaf import Leaf

from convexlin.display.algebra.functions import entrywise_function, reduction
from convexlin.display.algebra.notation import (
    DOTS,
    IDENTITY,
    ONES,
    ZERO,
    Level,
    Math,
    Product,
    abridged,
    fill,
    fraction,
    function,
    joined,
    juxtaposed,
    tight,
    transposed,
    with_subscript,
)
from convexlin.display.algebra.patterns import factors, identity_multiple, is_matmul, uniform_value, unwrapped
from convexlin.display.algebra.symbols import Symbols

MOST_TERMS = 12
DEEPEST = 16  # no reader follows more brackets than this


class Printer:
    """Turns expressions into `Math`. An `index` such as "i" asks for the LaTeX of one entry, as under a Σ."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self._depth = 0

    def math(self, expression: cp.Expression, index: str = "") -> Math:
        node = unwrapped(expression)
        terms = [t for t in (node.args if isinstance(node, AddExpression) else [node]) if factors(t).number]
        if not terms:
            return ZERO
        if len(terms) == 1:
            return self._term(terms[0], index).math(bool(index))
        shown = abridged(terms, lambda term: self._term(term, index).signed(bool(index)), MOST_TERMS)
        total = joined([fill("+ #0", "+ #0", part) if part is DOTS else part for part in shown], " ", " ")
        text = "−" + total.text[2:] if total.text[0] == "−" else total.text[2:]
        return Math(text, total.latex.removeprefix("+ "), Level.SUM)

    def _term(self, expression: cp.Expression, index: str) -> Product:
        product = self.product(expression, index)
        if expression.size == 1 or product.arrays or index:
            return product
        # A bare number is clear among vectors, but among matrices it could be read as a multiple of I.
        bare = expression.is_constant() and expression.size in expression.shape
        return product if bare else replace(product, arrays=[_ones(expression)])

    def product(self, expression: cp.Expression, index: str = "") -> Product:
        if self._depth == DEEPEST:
            return Product(arrays=[DOTS])
        self._depth += 1
        found = factors(expression)
        product = Product(found.number, divisors=[self.math(divisor) for divisor in found.divisors])
        for scalar in sorted(found.scalars, key=lambda s: (not s.is_constant(), not isinstance(s, Leaf))):
            factor = self._factor(scalar, "")
            product *= replace(factor, scalars=factor.scalars + factor.arrays, arrays=[])
        for array in found.arrays:
            product *= self._factor(array, index)
        self._depth -= 1
        return product

    def _factor(self, node: cp.Expression, index: str) -> Product:
        """One of an expression's `factors`."""
        if isinstance(node, AddExpression):
            first, last = node.args[0], node.args[-1]
            if (
                len(node.args) == 2
                and first.args
                and _is_transpose(last)
                and last.args[0] is first
                and not index
            ):
                return Product(2, arrays=[function("sym", self.math(first))])
            return Product(arrays=[self.math(node, index)])
        if isinstance(node, DivExpression):
            return Product(arrays=[fraction(*(self.math(argument, index) for argument in node.args))])
        if isinstance(node, Elementwise):
            return entrywise_function(self, node, index)
        if len(index) == 2 and (spread := _broadcast_source(node)):
            return self.product(spread[0], index[spread[1]])
        if index in ("i", "j") and isinstance(node, cp.Sum) and node.args[0].ndim == 2:
            over = "j" if index == "i" else "i"
            return self._sum(node.args[0], index + over if node.axis else over + index, over)
        if (found := reduction(self, node, index)) is not None:
            return found
        product = self._affine(node)
        if not index:
            return product
        whole = product.array()
        return replace(product, arrays=[replace(whole, latex=with_subscript(whole, index))])

    def _affine(self, node: cp.Expression) -> Product:
        if multiple := identity_multiple(node):
            return Product(multiple, arrays=[IDENTITY])
        if isinstance(node, Leaf):
            return Product(arrays=[self.symbols.of(node)])
        inner = node.args[0]
        if is_matmul(node):
            product = self._matmul(*node.args)
            loose = replace(product.array(), level=Level.PRODUCT)  # b𝟏ᵀ∘X would be ambiguous
            return replace(product, arrays=[loose]) if _broadcast_source(node) else product
        if isinstance(node, cp.Sum) and node.size == 1:
            return self._total(inner)
        if isinstance(node, cp.Sum) and inner.ndim == 2:
            return self._partial_sum(node)
        if _is_transpose(node):
            product = self.product(inner)
            return replace(product, arrays=[transposed(product.array())])
        if isinstance(node, cp.broadcast_to) and node.ndim == 2:
            product = self.product(inner)
            row = tight(product.array(), Level.JUXTAPOSED)
            parts = [ONES, transposed(row)] if inner.ndim == 1 else [ONES, row]
            outer = [row, transposed(ONES)] if inner.shape[-1] == 1 else parts
            return replace(product, arrays=[juxtaposed(outer)])
        return Product(arrays=[self._rearranged(node)])

    def _matmul(self, left: cp.Expression, right: cp.Expression) -> Product:
        if left.ndim == 1 and right.ndim == 2:  # every vector is written as a column
            left, right = right, left
            first, second = self.product(left), self.product(right)
            parts = [transposed(first.array()), second.array()]
        else:
            first, second = self.product(left), self.product(right)
            parts = [_ones(left) if not first.arrays else first.array(), second.array()]
            parts[0] = transposed(parts[0]) if left.ndim == 1 else parts[0]
        parts[1] = parts[1] if second.arrays else _ones(right)
        if not second.arrays and right.size == 1:  # a matrix of one column times a number
            del parts[1]
        return replace(first.coefficient() * second.coefficient(), arrays=[juxtaposed(parts)])

    def _total(self, summand: cp.Expression) -> Product:
        """The sum of all entries: an inner product where that is what it is."""
        found = factors(summand)
        if summand.size == 1 or not found.arrays:
            return self.product(summand) * Product(summand.size)
        if len(found.arrays) < 2 or summand.ndim > 2 or not all(a.is_affine() for a in found.arrays):
            letters = "i" if summand.size in summand.shape else "ijklmn"[: summand.ndim]
            return self._sum(summand, letters)
        product = self.product(summand)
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

    def _sum(self, summand: cp.Expression, letters: str, over: str = "") -> Product:
        """Σ of the summand, whose indices are `letters`, over one of them or all."""
        product = self.product(summand, letters)
        body = product.array(indexed=True)
        text = tight(body, Level.JUXTAPOSED if len(product.arrays) == 1 else Level.PRODUCT).text
        sign = "Σ" + {"i": "ᵢ", "j": "ⱼ", "": ""}[over]
        space = (
            "" if (body.level == Level.ATOM and not body.wordy) or text.startswith(("(", "‖", "|")) else " "
        )
        latex = rf"\sum_{{{over or ','.join(letters)}}} {tight(body, Level.PRODUCT).latex}"
        return replace(product, arrays=[Math(sign + space + text, latex, Level.JUXTAPOSED, bool(space))])

    def _partial_sum(self, node: cp.Sum) -> Product:
        product = self.product(node.args[0])
        matrix = product.array()
        if node.axis == 1:
            parts = [matrix, ONES]
        else:
            parts = [transposed(ONES), matrix] if node.keepdims else [transposed(matrix), ONES]
        return replace(product, arrays=[juxtaposed(parts)])

    def _rearranged(self, node: cp.Expression) -> Math:
        if isinstance(node, Index | special_index):
            whole = self.math(node.args[0])
            key = node.get_data()[-1]
            place = joined(
                [self._key(part) for part in (key if isinstance(key, tuple) else [key])], ", ", ","
            )
            text = f"{tight(whole, Level.ATOM).text}[{place.text}]"
            return Math(text, with_subscript(whole, place.latex), wordy=whole.wordy)
        if isinstance(node, Hstack | Vstack | Concatenate):
            return self._stack(node)
        arguments = abridged(node.args, self.math, MOST_TERMS)
        if isinstance(node, cp.kron):
            return joined([tight(a, Level.JUXTAPOSED) for a in arguments], " ⊗ ", r" \otimes ", Level.SUM)
        if isinstance(node, cp.reshape) and node.ndim == 1:
            return function("vec", *arguments)
        name = type(node).__name__
        if getattr(node, "axis", None) is not None and node.args[0].ndim > 1:
            arguments.append(Math(f"axis={node.axis}", rf"\text{{axis}}={node.axis}"))
        if name.startswith("diag") and node.k:
            arguments.append(Math(str(node.k), str(node.k)))
        return function(_SHORT_NAMES.get(name, name), *arguments)

    def _key(self, key: Any) -> Math:
        if isinstance(key, slice):
            ends = ["" if end is None else str(end) for end in (key.start, key.stop, key.step)]
            text = ":".join(ends if ends[2] else ends[:2])
            return Math(text, text.replace(":", "{:}"))
        if key is None or key is Ellipsis:
            return DOTS if key else Math("new", r"\text{new}")
        return Math(str(key), str(key)) if np.ndim(key) == 0 else self.symbols.of_indices(key)

    def _stack(self, node: cp.Expression) -> Math:
        if len(node.args) == 1:
            return self.math(node.args[0])
        if node.ndim == 1:
            return fill("(#0)", r"\left(#0\right)", joined(abridged(node.args, self.math, MOST_TERMS)))

        columns = {
            tuple(b.shape[1:] for b in part.args) if isinstance(part, Hstack) else () for part in node.args
        }
        is_grid = len(columns) == 1 and node.args[0].ndim == 2 and () not in columns

        def row(part: cp.Expression) -> Math:
            if is_grid:
                return joined(abridged(part.args, self.math, MOST_TERMS), ", ", " & ")
            return transposed(self.math(part)) if part.ndim == 1 and part.size > 1 else self.math(part)

        if isinstance(node, Hstack) or getattr(node, "axis", 0) == 1:
            cells = joined(abridged(node.args, self.math, MOST_TERMS), ", ", " & ")
        else:
            cells = joined(abridged(node.args, row, MOST_TERMS), "; ", r" \\ {}")
        return fill("[#0]", r"\begin{bmatrix} #0 \end{bmatrix}", cells)


_SHORT_NAMES = {
    "Trace": "tr",
    "Sum": "sum",
    "diag_vec": "diag",
    "diag_mat": "diag",
    "broadcast_to": "broadcast",
}


def _ones(expression: cp.Expression) -> Math:
    """An array of ones of this shape."""
    if expression.ndim < 2 or expression.shape[1] == 1:
        return ONES
    return transposed(ONES) if expression.shape[0] == 1 else juxtaposed([ONES, transposed(ONES)])


def _is_transpose(node: cp.Expression) -> bool:
    if isinstance(node, cp.reshape):
        row, other = sorted([node.shape, node.args[0].shape], key=lambda shape: shape != (1, node.size))
        return row == (1, node.size) and other in ((node.size,), (node.size, 1))
    return isinstance(node, cp.transpose) and node.ndim == 2 and list(node.axes or [1, 0]) != [0, 1]


def _broadcast_source(node: cp.Expression) -> tuple[cp.Expression, int] | None:
    """For a matrix that repeats a vector: that vector, and the axis that it runs along."""
    if node.ndim != 2 or 1 in node.shape:
        return None
    if isinstance(node, cp.broadcast_to):
        return node.args[0], 0 if node.args[0].shape[-1] == 1 else 1
    if is_matmul(node) and node.args[0].shape[1] == 1:
        for along in (0, 1):
            if uniform_value(node.args[1 - along]) == 1:
                return node.args[along], along
    return None
