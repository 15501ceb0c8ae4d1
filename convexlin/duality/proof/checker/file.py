"""The certificate file: JSON, as docs/certificates.md defines it. Reading trusts nothing in it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, NamedTuple, get_args

from flint import fmpq, fmpz

from convexlin.duality.proof.checker.cones import side
from convexlin.duality.proof.checker.exact import LARGEST_DOUBLE, ZERO, Linear, rational
from convexlin.duality.proof.checker.statement import Block, Claim, Cone, Evidence, Product, Statement, Vector

FORMAT_VERSION = 1
STATUSES = ("optimal", "not_optimal", "infeasible", "unbounded", "unattained", "inconclusive")

MOST_BYTES = 64 * 2**20
MOST_BITS = 2**17  # of a numerator, and of the common denominator of all the numbers
MOST_WORK = 10**10  # products of machine words, estimated before any is done
DEEPEST_PRODUCT = 8
LONGEST_NAME = 1000

_FRACTION = re.compile(r"(-?[0-9]{1,40000})/([1-9][0-9]{0,39999})")


class Malformed(ValueError):
    """The file is not a certificate of this version, or is past a limit."""


class Certificate(NamedTuple):
    statement: Statement
    evidence: Evidence
    claim: Claim


def dumps(certificate: Certificate) -> str:
    statement, evidence, claim = certificate
    stated = {"status": claim.status, "lower": claim.lower, "upper": claim.upper}
    if claim.point is not None:
        stated |= {key: getattr(claim, key) for key in ("tolerance", "absolute_tolerance", "point")}
    constraints = [
        {"label": b.label, "cone": b.cone, "exponent": b.exponent or None, "matrix": b.matrix, "rows": b.rows}
        for b in statement.blocks
    ]
    problem: dict[str, Any] = {
        "variables": statement.names,
        "sense": statement.sense,
        "objective": statement.objective,
    }
    problem |= {"constraints": constraints, "products": [vars(p) for p in statement.products] or None}
    parts = {
        "format_version": FORMAT_VERSION,
        "claim": stated,
        "problem": problem,
        "evidence": vars(evidence),
    }
    lines = (f"{json.dumps(key)}: {json.dumps(_plain(part), allow_nan=False)}" for key, part in parts.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def plain_number(value: fmpq) -> float | str:
    """The double, if it is one, and otherwise "p/q"."""
    is_double = abs(value) <= LARGEST_DOUBLE and rational(float(value)) == value
    return float(value) if is_double else f"{value.p}/{value.q}"


def _plain(value: Any) -> Any:
    if isinstance(value, fmpq):
        return plain_number(value)
    if isinstance(value, Linear):
        columns, entries = list(value.coefficients), list(map(plain_number, value.coefficients.values()))
        return {"columns": columns, "coefficients": entries, "constant": plain_number(value.constant)}
    if isinstance(value, float):
        return str(value)  # an infinite bound
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def loads(data: bytes) -> Certificate:
    _require(len(data) <= MOST_BYTES, f"the file is larger than {MOST_BYTES // 2**20} MB")
    try:
        top = json.loads(
            data.decode("utf-8-sig"),
            object_pairs_hook=_without_repeats,
            parse_float=_double,
            parse_int=_integer,
            parse_constant=_double,
        )
    except (UnicodeDecodeError, json.JSONDecodeError) as error:
        raise Malformed(f"the file is not JSON in UTF-8: {error}") from None
    except RecursionError:
        raise Malformed("the file is nested too deeply") from None
    _require(type(top) is dict and "format_version" in top, "the file has no format_version")
    is_known = type(top["format_version"]) is int and top["format_version"] == FORMAT_VERSION
    _require(is_known, f"the file's format_version is not {FORMAT_VERSION}, the one that this program reads")
    _object(top, "the file", "format_version claim problem evidence")
    parser = _Parser()
    statement = parser.statement(top["problem"])
    certificate = Certificate(statement, parser.evidence(top["evidence"]), parser.claim(top["claim"]))
    _require(_work(certificate, parser.denominator) <= MOST_WORK, "the file's numbers are too long to check")
    return certificate


class _Parser:
    def __init__(self) -> None:
        self.width = self.height = 0
        self.denominator, self._seen = fmpz(1), set[fmpz]()

    def statement(self, value: Any) -> Statement:
        _object(value, "problem", "variables sense objective constraints", "products")
        names = [_name(name, "a variable's name") for name in _list(value["variables"], "variables")]
        _require(len(set(names)) == len(names), "two variables have one name")
        _require(value["sense"] in ("minimize", "maximize"), 'sense must be "minimize" or "maximize"')
        self.width = len(names)
        blocks = [
            self.block(b, f"constraints[{k}]")
            for k, b in enumerate(_list(value["constraints"], "constraints"))
        ]
        self.height = sum(len(block.rows) for block in blocks)
        objective = self.row(value["objective"], "objective", self.width)
        return Statement(names, value["sense"], objective, blocks, self.products(value.get("products", [])))

    def block(self, value: Any, where: str) -> Block:
        _object(value, where, "label cone rows", "exponent matrix")
        cone, rows = value["cone"], [self.row(row, where, self.width) for row in _list(value["rows"], where)]
        _require(cone in get_args(Cone), f"{where} has an unknown cone")
        n, is_triple = len(rows), cone in ("exponential", "power")
        fits = n == side(n) * (side(n) + 1) // 2 if cone == "semidefinite" else n == 3 or not is_triple
        _require(fits and n > (cone == "rotated"), f"{where} has the wrong number of rows for its cone")
        exponent, matrix = self.number(value.get("exponent", 0), where), None
        _require(0 < exponent < 1 if cone == "power" else not exponent, f"{where} has a wrong exponent")
        if "matrix" in value:
            _require(cone == "rotated", f"{where} has a matrix, which only a rotated cone takes")
            matrix = [self.row(line, where, n - 2) for line in _list(value["matrix"], where, n - 2)]
            entries = {
                (i, j): entry for i, line in enumerate(matrix) for j, entry in line.coefficients.items()
            }
            is_symmetric = all(entries.get((j, i), ZERO) == entry for (i, j), entry in entries.items())
            _require(is_symmetric, f"the matrix of {where} is not symmetric")
            _require(not any(line.constant for line in matrix), f"the matrix of {where} has a constant term")
        return Block(_name(value["label"], f"the label of {where}"), cone, rows, exponent, matrix)

    def products(self, value: Any) -> list[Product]:
        products, depths = list[Product](), dict[int, int]()
        for entry in _list(value, "products"):
            _object(entry, "a product", "column row low high")
            column, least = entry["column"], products[-1].column + 1 if products else 0
            _require(
                type(column) is int and least <= column < self.width, "a product's column is out of range"
            )
            row = self.row(entry["row"], "a product", column)
            low, high = (self.number(entry[end], "a product") for end in ("low", "high"))
            depths[column] = 1 + max((depths.get(j, 0) for j in row.coefficients), default=0)
            _require(low <= high, "a product's range is empty")
            _require(depths[column] <= DEEPEST_PRODUCT, "the products are nested too deeply")
            products.append(Product(column, row, low, high))
        return products

    def evidence(self, value: Any) -> Evidence:
        _object(value, "evidence", "", " ".join(field.name for field in fields(Evidence)))
        lengths = {"feasible_points": self.width, "multipliers": self.height, "farkas": self.height}
        parts: dict[str, Any] = {
            key: [self.vector(vector, key, lengths[key]) for vector in _list(part, key)]
            if key in lengths
            else self.vector(part, key, self.width)
            for key, part in value.items()
        }
        _require("ray" in parts or "recession" not in parts, "evidence has a recession but no ray")
        return Evidence(**parts)

    def claim(self, value: Any) -> Claim:
        _object(value, "claim", "status", "lower upper point tolerance absolute_tolerance")
        _require(value["status"] in STATUSES, f"the claim's status must be one of {', '.join(STATUSES)}")
        infinite: dict[str, Any] = {
            key: float(value[key]) for key in ("lower", "upper") if value.get(key) in ("inf", "-inf")
        }
        parts: dict[str, Any] = {
            key: self.vector(part, key, self.width) if key == "point" else self.number(part, key)
            for key, part in value.items()
            if key != "status" and part is not None and key not in infinite
        }
        claim = Claim(value["status"], **parts, **infinite)
        in_range = 0 <= claim.absolute_tolerance <= claim.tolerance < 1
        _require(in_range, "the claim must have 0 ≤ absolute_tolerance ≤ tolerance < 1")
        return claim

    def row(self, value: Any, where: str, width: int) -> Linear:
        _object(value, f"a row of {where}", "columns coefficients constant")
        columns = _list(value["columns"], where)
        _require(
            all(type(j) is int and 0 <= j < width for j in columns), f"{where} has a column out of range"
        )
        _require(len(set(columns)) == len(columns), f"a row of {where} names a column twice")
        pairs = zip(columns, self.vector(value["coefficients"], where, len(columns)), strict=True)
        return Linear({j: entry for j, entry in pairs if entry}, self.number(value["constant"], where))

    def vector(self, value: Any, where: str, length: int) -> Vector:
        return [self.number(entry, where) for entry in _list(value, where, length)]

    def number(self, value: Any, where: str) -> fmpq:
        if type(value) in (float, int):
            return fmpq(*value.as_integer_ratio())
        if type(value) is not str or not (match := _FRACTION.fullmatch(value)):
            raise Malformed(
                f'{where} holds something other than a number or a fraction "p/q" of allowed length'
            )
        p, q = map(fmpz, match.groups())
        _require(p.bit_length() - q.bit_length() <= 2500, f"{where} holds a number that is too large")
        if q not in self._seen:
            self._seen.add(q)
            self.denominator = self.denominator.lcm(q)
            _require(self.denominator.bit_length() <= MOST_BITS, "the file's fractions are too long to check")
        return fmpq(p, q)


def _work(certificate: Certificate, denominator: fmpz) -> int:
    """No sum is much longer than the common denominator, and a term costs that times its own length."""
    statement, evidence, claim = certificate

    def words(numbers: Iterable[fmpq]) -> int:
        return sum(1 + number.height_bits() // 64 for number in numbers)

    longest = 1 + denominator.bit_length() // 64
    rows = [statement.objective, *(row for block in statement.blocks for row in block.rows)]
    points = [
        x for x in (*(evidence.feasible_points or ()), evidence.ray, evidence.recession, claim.point) if x
    ]
    duals = [*(evidence.multipliers or ()), *(evidence.farkas or ())]
    lengths = [words(x[j] for x in points) for j in range(len(statement.names))]
    others = [product.row for product in statement.products]
    total = sum(words(row.coefficients.values()) for row in rows + others) * (len(points) + len(duals))
    total += sum(lengths[j] for row in rows + others for j in row.coefficients) + 4 * longest * len(others)
    total += sum(
        words([u]) * (1 + len(row.coefficients)) for y in duals for u, row in zip(y, rows[1:], strict=True)
    )
    for block in statement.blocks:
        widths = [longest + len(row.coefficients) for row in block.rows]
        total += sum(widths[2 + j] for line in block.matrix or () for j in line.coefficients) * (
            1 + len(duals)
        )
        # A curved cone is tested twice for each row that a product makes uncertain.
        total += sum(widths) * len(widths) * bool(others and not block.is_linear)
    return total * (longest + 200)  # the interpreter's own cost is about 200 words a term


def _require(condition: object, message: str) -> None:
    if not condition:
        raise Malformed(message)


def _object(value: Any, where: str, required: str, optional: str = "") -> None:
    _require(type(value) is dict, f"{where} must be an object")
    for key in required.split():
        _require(key in value, f'{where} has no "{key}"')
    if unknown := value.keys() - required.split() - set(optional.split()):
        raise Malformed(f"{where} has the unknown key {min(unknown)[:40]!r}")


def _list(value: Any, where: str, length: int | None = None) -> list[Any]:
    _require(type(value) is list, f"{where} must hold a list")
    _require(length in (None, len(value)), f"{where} has a list of {len(value)} entries in place of {length}")
    return value


def _name(value: Any, what: str) -> str:
    _require(
        type(value) is str and len(value) <= LONGEST_NAME,
        f"{what} must be text of at most {LONGEST_NAME} characters",
    )
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _require(len(found := dict(pairs)) == len(pairs), "an object has the same key twice")
    return found


def _double(text: str) -> float:
    value = float(text) if len(text) <= 400 else math.inf
    if not math.isfinite(value) or (not value and text.lower().partition("e")[0].strip("-0.")):
        raise Malformed(f"the number {text[:24]} is not within the range of a double")
    return value


def _integer(text: str) -> int:
    _require(len(text) <= 310, "the file has an integer of more than 310 digits")
    return int(text)
