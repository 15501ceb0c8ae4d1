"""How each nonlinear atom is written. One without an entry here prints as a call under cvxpy's name."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.expressions.leaf import Leaf
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem

from convexlin.cvxpy_internals import solved_exponent
from convexlin.display.algebra.constraint import constraint_math
from convexlin.display.algebra.notation import (
    SUBSCRIPTS,
    Level,
    Math,
    Product,
    abridged,
    call,
    fill,
    fraction,
    function,
    is_tall,
    joined,
    juxtaposed,
    numeral,
    raised,
    ratio,
    tight,
    transposed,
    with_subscript,
)
from convexlin.display.algebra.patterns import factors, uniform_value, unwrapped

if TYPE_CHECKING:
    from convexlin.display.algebra.expression import Printer

_CALLS = {
    "lambda_max": ("λ_max", r"\lambda_{\max}"),
    "log_det": ("log det", r"\log\det"),
    "max": ("max", r"\max"),
    "maximum": ("max", r"\max"),
    "min": ("min", r"\min"),
    "minimum": ("min", r"\min"),
    "exp": ("exp", r"\exp"),
}
_NAMES = {
    "GeoMean": "geo_mean",
    "GeoMeanApprox": "geo_mean",
    "HuberAtom": "huber",
    "HuberPerspectiveAtom": "huber",
}


def logarithm(of: Math) -> Math:
    if of.level < Level.ATOM:
        return call("log", r"\log", of)
    return fill("log #0", r"\log #0", of, level=Level.JUXTAPOSED, wordy=True)


def entrywise_function(printer: Printer, node: cp.Expression, index: str) -> Product:
    arguments = abridged(node.args, lambda argument: printer.math(argument, index), 12)
    x = arguments[0]
    if isinstance(node, cp.entr):
        return Product(-1, arrays=[juxtaposed([x, logarithm(x)])])
    if isinstance(node, cp.rel_entr | cp.kl_div):
        y = arguments[1]
        top, bottom = ratio(factors(node.args[1]).number)
        whole = top == 1 and y == numeral(1 / bottom)  # x/(1/n) reads better as nx
        written = juxtaposed([x, logarithm(Product(bottom, arrays=[x]).math() if whole else fraction(x, y))])
        if isinstance(node, cp.kl_div):
            written = fill(
                "#0 − #1 + #2", "#0 - #1 + #2", written, tight(x, Level.PRODUCT), y, level=Level.SUM
            )
    elif isinstance(node, cp.Power):
        written = _power(printer, node, x)
    elif isinstance(node, cp.abs):
        written = fill("|#0|", r"\left|#0\right|", x)
    elif isinstance(node, cp.logistic | cp.log1p):
        inner = call(*_CALLS["exp"], x) if isinstance(node, cp.logistic) else tight(x, Level.PRODUCT)
        written = logarithm(fill("1 + #0", "1 + #0", inner, level=Level.SUM))
    elif isinstance(node, cp.log):
        written = logarithm(x)
    elif isinstance(node, cp.xexp):
        written = juxtaposed([x, call(*_CALLS["exp"], x)])
    else:
        written = _call(printer, node, arguments)
    return Product(arrays=[written])


def _power(printer: Printer, node: cp.Power, base: Math) -> Math:
    if not isinstance(node.p, cp.Constant):
        return fill("#0^#1", "#0^{#1}", tight(base, Level.ATOM), printer.math(node.p), level=Level.POWER)
    exponent = float(node.p.value)
    if not node.is_constant():  # show the function that is solved with, and so dualized
        p, takes_negatives = solved_exponent(node)
        exponent = float(p)
        if takes_negatives and p > 1 and p % 2 and node.args[0].is_affine() and not node.args[0].is_nonneg():
            base = fill("|#0|", r"\left|#0\right|", base)
    if exponent == 2 and isinstance(node.args[0], cp.Pnorm) and base.text.endswith("‖₂"):
        return Math(base.text[:-1] + "²", base.latex.removesuffix("_{2}") + "^2", Level.POWER)
    if exponent == 0.5:
        return Math("√" + tight(base, Level.ATOM).text, rf"\sqrt{{{base.latex}}}", Level.POWER)
    return fraction(numeral(1), base) if exponent == -1 else raised(base, exponent)


def _call(printer: Printer, node: cp.Expression, arguments: list[Math]) -> Math:
    name = type(node).__name__
    if hasattr(node, "M"):
        arguments = [*arguments, printer.math(node.M)]
    if hasattr(node, "k"):
        arguments = [*arguments, numeral(node.k)]
    return call(*_CALLS[name], *arguments) if name in _CALLS else function(_NAMES.get(name, name), *arguments)


def norm(inside: Math, text: str, latex: str, squared: bool = False) -> Math:
    below = text if text in ("", "∞") else text.translate(SUBSCRIPTS) if text.isdigit() else "_" + text
    bars = r"\left\|#0\right\|" if is_tall(inside.latex) else r"\|#0\|"
    marks = (f"_{{{latex}}}" if latex else "") + ("^2" if squared else "")
    return fill(
        "‖#0‖" + ("²" if squared else "") + below,
        bars + marks,
        inside,
        level=Level.POWER if squared else Level.ATOM,
    )


def reduction(printer: Printer, node: cp.Expression, index: str) -> Product | None:
    """A nonlinear atom that is not entrywise; None for anything else.

    Along an axis of a matrix, it is written for row i or column j.
    """
    if isinstance(node, Leaf | AffAtom):
        return None
    if isinstance(node, indicator | PartialProblem | PerspectiveAtom | SuppFuncAtom):
        return Product(arrays=[_transform(printer, node)])
    argument, axis = unwrapped(node.args[0]), getattr(node, "axis", None)
    entrywise_norm = isinstance(node, cp.Pnorm | cp.quad_over_lin | cp.norm1 | cp.norm_inf)
    if entrywise_norm and isinstance(argument, cp.reshape) and axis is None:
        argument = argument.args[0]
    if type(node) is cp.lambda_max and isinstance(argument, NegExpression):  # how cvxpy writes lambda_min
        return Product(-1, arrays=[call("λ_min", r"\lambda_{\min}", printer.math(argument.args[0]))])
    x, is_matrix = printer.math(argument), axis is None and argument.size not in (1, *argument.shape)
    if axis is not None and argument.ndim == 2 and node.ndim < 2 + node.keepdims:
        key = f"{index[:1] or 'i'}, :" if axis else f":, {index[-1:] or 'j'}"
        x = Math(f"{tight(x, Level.ATOM).text}[{key}]", with_subscript(x, key.replace(":", "{:}")))
    elif axis is not None:
        return Product(arrays=[_call(printer, node, [x, Math(f"axis={axis}", rf"\text{{axis}}={axis}")])])

    if isinstance(node, cp.quad_over_lin):
        kind = "F" if is_matrix else ""
        square = Product(arrays=[raised(x, 2) if argument.size == 1 else norm(x, kind, kind, squared=True)])
        if (number := uniform_value(argument)) is not None and axis is None:
            square = Product(argument.size * number**2)
        below = printer.product(node.args[1])
        if below.number and not below.divisors:
            return square * Product(1 / below.number, divisors=below.scalars)
        return replace(square, divisors=[printer.math(node.args[1])])
    if entrywise_norm:
        order = numeral(
            float(node.p) if isinstance(node, cp.Pnorm) else 1 if isinstance(node, cp.norm1) else np.inf
        )
        if is_matrix:
            order, x = (Math("F", "F"), x) if order.text == "2" else (order, function("vec", x))
        written = norm(x, tight(order, Level.ATOM).text, order.latex)
    elif isinstance(node, cp.normNuc | cp.sigma_max):
        written = norm(x, "*", "*") if isinstance(node, cp.normNuc) else norm(x, "2", "2")
    elif isinstance(node, cp.QuadForm | cp.MatrixFrac):
        inverse = isinstance(node, cp.MatrixFrac)
        matrix = printer.math(node.args[1])
        outside = printer.product(argument) if argument.size > 1 else Product(arrays=[x])
        x = outside.array()
        written = juxtaposed([transposed(x), raised(matrix, -1) if inverse else matrix, x])
        written = function("tr", written) if is_matrix else written
        return replace(outside.coefficient() * outside.coefficient(), arrays=[written])
    elif isinstance(node, cp.tr_inv):
        written = function("tr", raised(x, -1))
    elif isinstance(node, cp.log_sum_exp):
        text = f"log Σ {call(*_CALLS['exp'], x).text}"
        letters = "k" if axis is None else (index[:1] or "i") + "k" if axis else "k" + (index[-1:] or "j")
        entry = printer.math(argument, letters).latex
        latex = rf"\log \sum_k {call(*_CALLS['exp'], Math('', entry)).latex}"
        written = Math(text, latex, Level.JUXTAPOSED, wordy=True)
    else:
        written = _call(printer, node, [x, *map(printer.math, node.args[1:])])
    return Product(arrays=[written])


def _transform(printer: Printer, node: cp.Expression) -> Math:
    """An expression that holds constraints or another expression."""
    if isinstance(node, PerspectiveAtom):
        return function("perspective", printer.math(node.f), printer.math(node.args[0]))
    if isinstance(node, SuppFuncAtom):
        return function("support", printer.math(node.args[0]))
    constraints = node.args if isinstance(node, indicator) else node.args[0].constraints
    conditions = abridged(constraints, lambda constraint: constraint_math(printer, constraint), 6)
    if isinstance(node, indicator):
        return function("indicator", *conditions or [Math("", "")])
    objective = node.args[0].objective
    inner = [x for x in node.variables() if all(x is not kept for kept in node.dont_opt_vars)]
    over = joined([printer.math(x) for x in inner] or [Math("", "")])
    body = joined(
        [printer.math(objective.expr), joined(conditions)] if conditions else [printer.math(objective.expr)],
        " : ",
        " : ",
    )
    name = "inf" if isinstance(objective, cp.Minimize) else "sup"
    return fill(
        name + "_#0 {#1}",
        "\\" + name + r"_{#0} \left\{#1\right\}",
        over,
        body,
        level=Level.JUXTAPOSED,
        wordy=True,
    )
