"""A statement and a claim as text, for a referee. Names pass through `printable`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from flint import fmpq

from convexlin.display.tables import printable
from convexlin.duality.proof.checker.cones import side
from convexlin.duality.proof.checker.exact import LARGEST_DOUBLE, ZERO, Linear
from convexlin.duality.proof.checker.file import plain_number
from convexlin.duality.proof.checker.statement import Block, Claim, Statement

_PLAIN_NAME = re.compile(r"[^\W\d]\w*(#\d+|\[[\d,]+\])?")
_PLAIN_LABEL = re.compile(r"[\w ()]+")

MEANINGS = {
    "optimal": "the point is feasible and its value is the optimum, within the tolerances",
    "not_optimal": "the point is infeasible or its value is not the optimum, beyond the tolerances",
    "infeasible": "no point satisfies the constraints",
    "unbounded": "the objective improves without limit",
    "unattained": "no point reaches the optimum",
    "inconclusive": "the bounds alone are claimed",
}


class Listing:
    """Unless `is_exact`, a long fraction shows as the double nearest to it, followed by "…"."""

    def __init__(self, statement: Statement, is_exact: bool) -> None:
        self.statement, self.is_exact = statement, is_exact
        self.names = [_quoted(name) for name in statement.names]

    def problem(self) -> Iterator[str]:
        statement = self.statement
        yield statement.sense
        yield f"  {self._row(statement.objective)}"
        yield from ["subject to"] * bool(statement.blocks)
        for label, blocks in groupby(statement.blocks, lambda block: block.label):
            yield f"  {_quoted(label, _PLAIN_LABEL)}:"
            yield from (f"    {line}" for block in blocks for line in self._block(block))
        yield from ["where, for every κ in its range,"] * bool(statement.products)
        for p in statement.products:
            product = f"{self.names[p.column]} = κ·{self._factor(p.row)}".removesuffix("·1")
            yield f"  {product}, {self._number(p.low)} ≤ κ ≤ {self._number(p.high)}"

    def claim(self, claim: Claim) -> Iterator[str]:
        yield f"claim: {claim.status} ({MEANINGS[claim.status]})"
        lower, upper = (e if isinstance(e, float) else self._number(e) for e in (claim.lower, claim.upper))
        yield f"  {lower} ≤ optimum ≤ {upper}"
        if claim.point is not None:
            relative, absolute = map(self._number, (claim.tolerance, claim.absolute_tolerance))
            yield f"  tolerances: {relative} relative, {absolute} absolute. The point:"
            products = {product.column for product in self.statement.products}
            for j in sorted(set(range(len(self.names))) - products):
                yield f"    {self.names[j]} = {self._number(claim.point[j])}"

    def _block(self, block: Block) -> Iterator[str]:
        if block.is_linear:
            yield from (self._relation(row, block.cone == "zero") for row in block.rows)
            return
        rows, (a, b, *_) = [self._row(row) for row in block.rows], [*map(self._factor, block.rows[:2]), ""]
        signs = [f"{row} ≥ 0" for row in rows[:2] if row != "1"]
        if block.cone == "second_order":
            yield f"‖({', '.join(rows[1:])})‖₂ ≤ {rows[0]}"
        elif block.cone == "exponential":
            yield f"exp({rows[0]}) ≤ {rows[2]}" if b == "1" else f"{b}·exp({a}/{b}) ≤ {rows[2]}, {signs[-1]}"
        elif block.cone == "power":
            powers = [(a, block.exponent), (b, 1 - block.exponent)]
            mean = "·".join(f"{base}^({self._number(p)})" for base, p in powers if base != "1") or "1"
            yield ", ".join([f"|{rows[2]}| ≤ {mean}", *signs])
        elif block.cone == "rotated":
            w, bound = ", ".join(rows[2:]), rows[0] if b == "1" else ", ".join([f"{a}·{b}", *signs])
            yield f"‖({w})‖₂² ≤ {bound}" if block.matrix is None else f"wᵀPw ≤ {bound}, for w = ({w}) and"
            for i, line in enumerate(block.matrix or ()):
                entries = (line.coefficients or {i: ZERO}).items()
                yield "  " + ", ".join(f"P[{i},{j}] = {self._number(entry)}" for j, entry in entries)
        else:
            yield "the symmetric matrix with this lower triangle is positive semidefinite:"
            starts = [i * (i + 1) // 2 for i in range(side(len(rows)) + 1)]
            yield from (f"  [{', '.join(rows[start:stop])}]" for start, stop in pairwise(starts))

    def _relation(self, row: Linear, is_equality: bool) -> str:
        signs = {entry > 0 for entry in row.coefficients.values()}
        row, sign = (-row, "≤") if signs == {False} or (len(signs) == 2 and row.constant > 0) else (row, "≥")
        left, right = self._row(Linear(row.coefficients)), self._number(-row.constant)
        return f"{left} {'=' if is_equality else sign} {right}"

    def _row(self, row: Linear) -> str:
        terms = [
            (entry, f"{self._number(abs(entry))}·" * (abs(entry) != 1) + self.names[j])
            for j, entry in row.coefficients.items()
        ]
        if row.constant or not terms:
            terms.append((row.constant, self._number(abs(row.constant))))
        text = "".join(f" {'-' if value < 0 else '+'} {term}" for value, term in terms)
        return "-" * (terms[0][0] < 0) + text[3:]

    def _factor(self, row: Linear) -> str:
        text = self._row(row)
        return f"({text})" if set(text) & set(" ·/-") else text

    def _number(self, value: fmpq) -> str:
        plain = plain_number(value)
        if isinstance(plain, float) or self.is_exact or len(plain) <= 12 or abs(value) > LARGEST_DOUBLE:
            return str(plain).removesuffix(".0")
        return f"{float(value)!r}…"


def _quoted(name: str, plain: re.Pattern[str] = _PLAIN_NAME) -> str:
    """A name that could be misread as mathematics goes in quotation marks."""
    if plain.fullmatch(name):
        return printable(name)
    return '"' + printable(name.replace("\\", "\\\\").replace('"', '\\"')) + '"'
