"""From evidence to bounds and a status, by weak duality. Faulty evidence raises `Rejected`."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from itertools import islice

from flint import fmpq

from convexlin.duality.proof.checker.cones import absorbed, contains, dual_contains, nearly_contains
from convexlin.duality.proof.checker.exact import ZERO, Linear, Unprovable, rounded
from convexlin.duality.proof.checker.statement import Block, Claim, Evidence, Statement, Vector

Bracket = tuple[fmpq | float, fmpq | float]  # a float is ±inf
Ball = tuple[fmpq, fmpq]  # middle and radius


class Rejected(Unprovable):
    """Why the evidence does not give the claim."""


def check(statement: Statement, evidence: Evidence, claim: Claim) -> None:
    """The claim's bounds may be weaker than the evidence's. Its status must be the one that follows."""
    lower, upper = bracket(statement, evidence)
    if _is_less(lower, claim.lower):
        raise Rejected(f"the evidence gives the lower bound {outward((lower, upper))[0]!r} and no more")
    if _is_less(claim.upper, upper):
        raise Rejected(f"the evidence gives the upper bound {outward((lower, upper))[1]!r} and no less")
    if (found := status(statement, (lower, upper), claim)) != claim.status:
        raise Rejected(f'the evidence gives the status "{found}", not "{claim.status}"')


def bracket(statement: Statement, evidence: Evidence) -> Bracket:
    """Bounds on the optimum, in the problem's own sense."""
    lower: fmpq | float = -math.inf
    upper: fmpq | float = math.inf
    if evidence.feasible_points is not None:
        upper = upper_bound(statement, evidence.feasible_points)
    if evidence.multipliers is not None:
        lower = lower_bound(statement, evidence.multipliers)
    if evidence.farkas is not None:
        if lower_bound(replace(statement, objective=Linear({})), evidence.farkas) <= 0:
            raise Rejected("the Farkas multipliers give no contradiction")
        lower = math.inf
    if evidence.ray is not None:
        if evidence.feasible_points is None:
            raise Rejected("the ray has no feasible point to start from")
        _require_unbounded(statement, evidence.feasible_points, evidence.ray, evidence.recession)
        upper = -math.inf
    return (lower, upper) if statement.sense == "minimize" else (-upper, -lower)


def upper_bound(statement: Statement, points: list[Vector]) -> fmpq:
    """The cost at a feasible point.

    A product can leave an equality's residual known only within a ball. If the points' residuals surround
    zero, some mixture of the points is feasible, and it costs no more than the costliest of them.
    """
    if len(points) > 1 and not all(block.is_convex for block in statement.blocks):
        raise Rejected("a quadratic form is not shown to be convex")
    evaluations = [_cost_and_residuals(statement, x) for x in points]
    if not _surround_zero([residuals for _, residuals in evaluations]):
        raise Rejected("the point or ray does not satisfy the equalities")
    return max(cost for cost, _ in evaluations)


def lower_bound(statement: Statement, points: list[Vector]) -> fmpq:
    """cost(x) ≥ L(x) = cost(x) − y·rows(x) at each feasible x, and L is constant if its slope is zero.

    If the slopes of several y surround zero, that holds for some mixture of them.
    """
    evaluations = [_lagrangian(statement, y) for y in points]
    if not _surround_zero([slopes for _, slopes in evaluations]):
        raise Rejected("the multipliers do not make the Lagrangian's slope zero")
    return min(constant for constant, _ in evaluations)


def status(statement: Statement, bounds: Bracket, claim: Claim) -> str:
    """The status that follows from proved bounds, for the claim's point and tolerances."""
    lower, upper = bounds
    if isinstance(lower, float) and isinstance(upper, float) and lower == upper:
        return "infeasible" if (lower > 0) == (statement.sense == "minimize") else "unbounded"
    if claim.point is None or isinstance(lower, float) or isinstance(upper, float):
        return "inconclusive"

    def allowance(size: fmpq) -> fmpq:
        return max(claim.tolerance * size, claim.absolute_tolerance)

    x, _ = _with_products(statement, claim.point)
    sizes, value = dict(enumerate(map(abs, x))), statement.objective(x)
    holds = {
        nearly_contains(
            block,
            [row(x) for row in block.rows],
            [allowance(abs(row.constant) + _radius(row, sizes)) for row in block.rows],
        )
        for block in statement.blocks
    }
    if False in holds or max(lower - value, value - upper) > allowance(max(upper, -lower)):
        return "not_optimal"
    if None not in holds and max(value - lower, upper - value) <= allowance(max(lower, -upper)):
        return "optimal"
    return "inconclusive"


def outward(bounds: Bracket) -> tuple[float, float]:
    lower, upper = (
        (end if isinstance(end, float) else rounded(end, direction)) + 0.0
        for end, direction in zip(bounds, (-math.inf, math.inf), strict=True)
    )
    return lower, upper


def homogeneous(statement: Statement) -> Statement:
    """With every constant term zero: its points are the recession directions."""
    return replace(
        statement,
        objective=Linear(statement.objective.coefficients),
        blocks=[replace(b, rows=[Linear(row.coefficients) for row in b.rows]) for b in statement.blocks],
        products=[replace(p, row=Linear(p.row.coefficients)) for p in statement.products],
    )


def relaxed_along(statement: Statement, r: Vector) -> tuple[Statement, list[Linear]]:
    """The problem without what a long enough step along the recession direction r repairs, and the rows
    that must be positive for that."""
    blocks, strict = [], []
    for block in statement.blocks:
        needed = absorbed(block, [row(r) - row.constant for row in block.rows])
        rows = [block.rows[k] for k in needed or ()]
        blocks.append(block if needed is None else Block(block.label, "nonnegative", rows))
        strict += rows
    return replace(statement, blocks=blocks), strict


def _require_unbounded(
    statement: Statement, points: list[Vector], ray: Vector, recession: Vector | None
) -> None:
    """x + τ·ray + σ·recession is feasible for each τ ≥ 0 and some σ ≥ 0, and its cost falls with τ."""
    if not all(block.is_convex for block in statement.blocks):
        raise Rejected("a quadratic form is not shown to be convex")
    if recession is not None:
        if statement.products or upper_bound(homogeneous(statement), [recession]) > 0:
            raise Rejected("the recession direction is not shown to keep the objective from worsening")
        statement, strict = relaxed_along(statement, recession)
        if any(row(x) <= 0 for row in strict for x in points):
            raise Rejected("the curve starts on the edge of a cone")
    if upper_bound(homogeneous(statement), [ray]) >= 0:
        raise Rejected("the ray does not improve the objective")


def _surround_zero(vectors: list[dict[int, Ball]]) -> bool:
    """Whether 0 is in the convex hull, wherever in its ball each nonzero entry lies.

    It is if, for each entry j and each sign, some v has ±vⱼ ≥ Σ|vₖ| over k ≠ j: a direction d has v·d ≥ 0 for
    the v of its largest entry, so no hyperplane separates the vectors from 0.
    """
    covered = set()
    for v in vectors:
        total = sum((abs(middle) + radius for middle, radius in v.values()), ZERO)
        covered |= {(j, middle > 0) for j, (middle, _) in v.items() if 2 * abs(middle) >= total}
    return bool(vectors) and len(covered) == 2 * len({j for v in vectors for j in v})


def _cost_and_residuals(statement: Statement, x: Vector) -> tuple[fmpq, dict[int, Ball]]:
    """An upper bound on the cost, and the equalities that are not exactly zero. All else must hold."""
    x, radii = _with_products(statement, x)
    residuals: list[Ball] = []
    for block in statement.blocks:
        s, errors = [row(x) for row in block.rows], [_radius(row, radii) for row in block.rows]
        if block.cone == "zero":
            residuals += zip(s, errors, strict=True)
        elif not _contains_box(block, s, errors):
            raise Rejected(f"the point or ray is not shown to satisfy {block.label!r}")
    cost = statement.cost
    return cost(x) + _radius(cost, radii), {k: ball for k, ball in enumerate(residuals) if any(ball)}


def _contains_box(block: Block, s: Vector, radii: Vector) -> bool | None:
    """A box with n sides lies in the hull of the 2n points that are n radii from its middle along an axis."""
    if not (n := sum(map(bool, radii))):
        return contains(block, s)
    if block.cone == "nonnegative":
        return all(value >= radius for value, radius in zip(s, radii, strict=True))
    steps = [(k, sign * n * radius) for k, radius in enumerate(radii) if radius for sign in (1, -1)]
    return block.is_convex and all(contains(block, [*s[:k], s[k] + step, *s[k + 1 :]]) for k, step in steps)


def _lagrangian(statement: Statement, y: Vector) -> tuple[fmpq, dict[int, Ball]]:
    """A lower bound on L(0), and the slopes that are not exactly zero."""
    rest = iter(y)
    for block in statement.blocks:
        if not dual_contains(block, list(islice(rest, len(block.rows)))):
            raise Rejected(f"the multipliers of {block.label!r} are not shown to lie in the dual cone")
    rows = (row for block in statement.blocks for row in block.paired_rows)
    whole = statement.cost - Linear.combination(zip(y, rows, strict=True))
    # Column −1 stands for the constant term.
    middles = defaultdict(fmpq, {**whole.coefficients, -1: whole.constant})
    radii: dict[int, fmpq] = defaultdict(fmpq)
    for product in reversed(statement.products):
        middle, radius = product.times(middles.pop(product.column, ZERO), radii.pop(product.column, ZERO))
        for j, entry in (*product.row.coefficients.items(), (-1, product.row.constant)):
            middles[j] += entry * middle
            radii[j] += abs(entry) * radius
    constant = middles.pop(-1) - radii[-1]
    return constant, {j: (middle, radii[j]) for j, middle in middles.items() if middle or radii[j]}


def _with_products(statement: Statement, x: Vector) -> tuple[Vector, dict[int, fmpq]]:
    """x with the middle of each product in its column, and their radii."""
    x, radii = list(x), dict[int, fmpq]()
    for product in statement.products:
        x[product.column], radii[product.column] = product.times(product.row(x), _radius(product.row, radii))
    return x, radii


def _radius(row: Linear, radii: dict[int, fmpq]) -> fmpq:
    if not radii:
        return ZERO
    return sum((abs(entry) * radii[j] for j, entry in row.coefficients.items() if j in radii), ZERO)


def _is_less(a: fmpq | float, b: fmpq | float) -> bool:
    if isinstance(a, float) or isinstance(b, float):
        return (a if isinstance(a, float) else 0.0) < (b if isinstance(b, float) else 0.0)
    return a < b
