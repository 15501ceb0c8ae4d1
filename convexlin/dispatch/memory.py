"""What `solve` leaves with a problem that has Parameters, for its next call."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import log, prod
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.lowering import Lowering
from convexlin.duality.program.translation import Translation
from convexlin.duality.search.warm_start import WarmStart

KEY = "memory"
MOST_KEPT = 600_000  # rows and columns
PATH_POINTS, SAMPLE = 4, 100
COORDINATES = float, log, lambda t: 1 / t  # a penalised fit is nearly linear in λ, which is 1/C

Path = tuple[tuple[tuple[float, ...], Array], ...]  # the scalar Parameters and the answer, the latest last


@dataclass(frozen=True)
class Memory:
    lowering: Lowering | None = None
    start: WarmStart | None = None
    path: Path = ()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A pickle or a deep copy of the problem gets an empty dict in its place."""
        return dict, ()


def recall(problem: cp.Problem) -> Memory:
    """The memory is taken out, so that a call that fails half-way leaves none that is spoilt."""
    left = problem.solver_stats.extra_stats if getattr(problem, "solver_stats", None) else None
    memory = left.pop(KEY, None) if isinstance(left, dict) else None
    if not isinstance(memory, Memory):
        return Memory()
    if (
        (start := memory.start)
        and start.pair
        and (z := extrapolate(memory.path, _scalars(problem))) is not None
    ):
        return replace(memory, start=replace(start, pair=(z, start.pair[1])))
    return memory


def remember(problem: cp.Problem, memory: Memory) -> None:
    if problem.parameters():
        pair, place = memory.start and memory.start.pair, _scalars(problem)
        earlier = [point for point in memory.path if point[0] != place][1 - PATH_POINTS :]
        problem.solver_stats.extra_stats[KEY] = replace(
            memory, path=(*earlier, (place, pair[0])) if pair else ()
        )


def may_keep(translation: Translation) -> bool:
    """Whether a match is worth keeping. That of a very large problem would hold more memory than its data."""
    program = translation.program
    return program.height + program.width <= MOST_KEPT and bool(translation.problem.parameters())


def kept_with(arguments: Affine) -> dict[str, Any]:
    """Room for what is derived from these rows' linear part. It lasts until a Parameter changes that."""
    return vars(arguments).setdefault(KEY, {})


def extrapolate(path: Path, place: tuple[float, ...]) -> Array | None:
    """If one Parameter moves: the polynomial through the last answers that best foretold the very last."""
    moving = [line for line in zip(*(own for own, _ in path), place, strict=True) if len(set(line)) > 1]
    if len(path) < 3 or len(moving) != 1 or len(set(moving[0])) <= len(path):
        return None
    samples = np.array([z[:: len(z) // SAMPLE + 1] for _, z in path])
    lines = [[*map(own, moving[0])] for own in COORDINATES[: None if min(moving[0]) > 0 else 1]]
    choices = [(lines[0], 1), *((line, count) for line in lines for count in range(2, len(path)))]
    misses = np.abs(
        np.array([_lagrange(line[:-1], count) for line, count in choices]) @ samples[:-1] - samples[-1]
    )
    weights = _lagrange(*choices[int(misses.sum(axis=1).argmin())])
    if not 1 < sum(map(abs, weights)) < 20:  # a long leap magnifies the last answers' errors
        return None
    last = path[-1][1]  # an entry that stays at a bound must do so exactly
    return sum(
        (weight * (z - last) for weight, (_, z) in zip(weights, path[:-1], strict=False) if weight), last
    )


def _lagrange(line: list[float], count: int) -> list[float]:
    """The weight of each place but the last, in the polynomial there through the `count` before it."""
    *known, target = line
    nodes = known[-count:]
    weights = [prod((target - other) / (node - other) for other in nodes if other != node) for node in nodes]
    return [0.0] * (len(known) - count) + weights


def _scalars(problem: cp.Problem) -> tuple[float, ...]:
    values = (p.value for p in problem.parameters() if not p.ndim and p.value is not None)
    return tuple(complex(value).real for value in values)
