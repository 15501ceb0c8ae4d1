"""Membership of each cone and of its dual. None means that the test could not decide."""

from __future__ import annotations

import math

from flint import arb, fmpq

from convexlin.duality.proof.checker.exact import ZERO, Interval, Linear, enclose
from convexlin.duality.proof.checker.semidefinite import is_semidefinite
from convexlin.duality.proof.checker.statement import Block, Vector

BALL_BITS = 192
SMALL_ROOT = 8  # up to this denominator an exponent is cleared, so that a point on the boundary is decided


def contains(block: Block, s: Vector) -> bool | None:
    """zero          s = 0
    nonnegative   s ≥ 0
    second_order  (t, w): ‖w‖₂ ≤ t
    rotated       (u, v, w): wᵀPw ≤ uv, u ≥ 0, v ≥ 0
    exponential   (x, y, z): y·exp(x/y) ≤ z, y > 0; or x ≤ 0, y = 0, z ≥ 0
    power         (x, y, z): |z| ≤ x^α·y^(1−α), x ≥ 0, y ≥ 0
    semidefinite  the symmetric matrix with the lower triangle s, row by row, is positive semidefinite
    """
    match block.cone:
        case "zero":
            return not any(s)
        case "nonnegative":
            return all(value >= 0 for value in s)
        case "second_order":
            return s[0] >= 0 and quadratic(block, s[1:]) <= s[0] ** 2
        case "rotated":
            return s[0] >= 0 and s[1] >= 0 and quadratic(block, s[2:]) <= s[0] * s[1]
        case "exponential":
            x, y, z = s
            if y <= 0 or z <= 0:
                return y == 0 and x <= 0 <= z
            return _is_below(x / y, enclose(arb.log, [z / y], BALL_BITS))
        case "power":
            return _in_power_cone(block.exponent, s[0], s[1], abs(s[2]))
        case "semidefinite":
            rows: list[dict[int, fmpq]] = [{} for _ in range(side(len(s)))]
            for (i, j), value in zip(triangle(len(s)), s, strict=True):
                if value:
                    rows[i][j] = rows[j][i] = value
            return is_semidefinite([Linear(row) for row in rows])


def dual_contains(block: Block, y: Vector) -> bool | None:
    """Whether y·paired_rows ≥ 0 wherever the block holds. Each dual cone is a linear image of its cone."""
    match block.cone:
        case "zero":
            return True
        case "rotated":
            return block.is_convex and contains(block, [4 * y[0], *y[1:]])
        case "exponential":
            return contains(block, [y[0] - y[1], -y[0], y[2]])
        case "power":
            return contains(block, [y[0] / block.exponent, y[1] / (1 - block.exponent), y[2]])
        case "semidefinite":
            pairs = zip(triangle(len(y)), y, strict=True)
            return contains(block, [value if i == j else value / 2 for (i, j), value in pairs])
    return contains(block, y)


def rising(block: Block) -> list[int]:
    """The entries that are never negative and may always rise, in the cone and in its dual alike."""
    if block.cone == "semidefinite":
        return [k for k, (i, j) in enumerate(triangle(len(block.rows))) if i == j]
    if block.cone == "nonnegative":
        return list(range(len(block.rows)))
    return {"zero": [], "second_order": [0], "exponential": [2]}.get(block.cone, [0, 1])


def nearly_contains(block: Block, s: Vector, allowances: Vector) -> bool | None:
    """Membership once each entry has moved toward the cone by its allowance."""
    moved = [value - max(-most, min(value, most)) for value, most in zip(s, allowances, strict=True)]
    if block.cone == "semidefinite" or block.matrix is not None:  # here a smaller entry may be a worse one
        moved = list(s)
    for k in rising(block):
        moved[k] = s[k] + allowances[k]
    if block.cone != "exponential":
        return contains(block, moved)
    middles = (s[1], s[1] + allowances[1], moved[1])
    answers = {contains(block, [s[0] - allowances[0], y, moved[2]]) for y in middles}
    return True if True in answers else None if None in answers else False


def absorbed(block: Block, r: Vector) -> list[int] | None:
    """For r on an edge of the cone: entries J such that s_J > 0 puts s + σr in the cone for all large σ."""
    if block.cone in ("rotated", "power") and (r[0] > 0) != (r[1] > 0) and not any(r[2:]):
        return [1] if r[0] > 0 else [0]
    if block.cone == "exponential" and not r[1] and any(r):
        return [1] if r[2] > 0 else [1, 2]
    return None


def quadratic(block: Block, w: Vector) -> fmpq:
    """wᵀPw."""
    image = w if block.matrix is None else [line(w) for line in block.matrix]
    return sum((a * b for a, b in zip(w, image, strict=True)), ZERO)


def side(entries: int) -> int:
    return math.isqrt(2 * entries)


def triangle(entries: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(side(entries)) for j in range(i + 1)]


def _in_power_cone(alpha: fmpq, x: fmpq, y: fmpq, z: fmpq) -> bool | None:
    if x <= 0 or y <= 0 or not z:
        return x >= 0 and y >= 0 and not z
    if alpha.q <= SMALL_ROOT:
        return (x / z) ** alpha.p * (y / z) ** (alpha.q - alpha.p) >= 1
    arguments = [alpha, x / z, y / z]
    return _is_below(ZERO, enclose(lambda a, u, v: a * u.log() + (1 - a) * v.log(), arguments, BALL_BITS))


def _is_below(value: fmpq, bounds: Interval | None) -> bool | None:
    if bounds is None or bounds[0] < value <= bounds[1]:
        return None
    return value <= bounds[0]
