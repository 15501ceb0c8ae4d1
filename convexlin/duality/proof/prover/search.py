"""Evidence for a bracket, for infeasibility and for unboundedness, trying the cheapest proposals first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from flint import fmpq_mat

from convexlin.duality.proof.checker.check import Rejected, bracket, homogeneous, relaxed_along
from convexlin.duality.proof.checker.cones import absorbed, side
from convexlin.duality.proof.checker.exact import ONE, ZERO, Linear, Unprovable, rational
from convexlin.duality.proof.checker.statement import Block, Cone, Evidence, Statement, Vector
from convexlin.duality.proof.prover.complementary import complementary
from convexlin.duality.proof.prover.conic import STEPS, Answer, Conic
from convexlin.duality.proof.prover.diagonal import dual_guesses, primal_guesses
from convexlin.duality.proof.prover.numeric import Numeric, floats
from convexlin.duality.proof.prover.repair import LARGEST_CORE
from convexlin.duality.proof.prover.sides import FACES, Dual, Primal, with_rules
from convexlin.duality.proof.reader.tree import Reader
from convexlin.inputs.arrays import as_dense

POLISHED, TIGHT = 1e-11, 1e-10  # relative widths that end the search, before and after the first solve
NEAR_ZERO = 1e-13  # the size against which a bracket round zero is measured
GRID = 60  # divisible by the small integers


class Prover:
    """`values` (by variable name) and `multipliers` (by label) are proposals, and may be absent or wrong."""

    def __init__(
        self, reader: Reader, values: Mapping[str, Any] | None, multipliers: Mapping[str, Any]
    ) -> None:
        self.reader, self.statement, self.numeric = reader, reader.statement, Numeric(reader.statement)
        self.primal, self.dual = Primal(self.numeric, reader.rules), Dual(self.numeric)
        self.x, self.y = self._columns(values), self._rows(multipliers)
        self.has_rules = len(reader.entries) + len(reader.rules) == self.numeric.width

    def bracket(self) -> Evidence:
        """The best point and multipliers found. Either may be missing."""
        primal, dual, near = self.primal, self.dual, None
        if self.x is not None and self.has_rules:
            near = floats(self.x)
            y = complementary(self.numeric, near, self.y)
            has_matrix = self.numeric.of_cone("semidefinite").any()
            primal.start(self.x, primal_guesses(self.numeric, near) if has_matrix else ())
            dual.offer(y, dual_guesses(self.numeric, near, y) if has_matrix else ())
        for attempt in range(len(STEPS)):
            if self._is_within(TIGHT if attempt else POLISHED):
                break
            try:
                near = self._improve(attempt, near)
            except Unprovable as limit:
                primal.reason = str(limit)
        return Evidence(primal.best and primal.best.vectors, dual.best and dual.best.vectors)

    def infeasibility(self) -> Evidence | None:
        """Farkas multipliers are a dual point of positive value for the objective zero."""
        dual = Dual(Numeric(replace(self.statement, objective=Linear({}))))
        for y in chain([self.y], _farkas_proposals(dual.numeric)):
            for face in FACES if y.any() else ():
                if dual.offer(y / np.abs(y).max(), face=face) and dual.best and dual.best.bound > 0:
                    return Evidence(farkas=dual.best.vectors)
        return None

    def unboundedness(self, direction: Mapping[str, Any] | None = None) -> Evidence | None:
        """A ray; or failing that, a curve that also moves along a recession direction."""
        recession = None
        if (ray := _ray(self.statement, self._columns(direction, with_atoms=False))) is None:
            if (recession := _recession(self.statement)) is None:
                return None
            relaxed, strict = relaxed_along(self.statement, recession)
            if not strict or (ray := _ray(relaxed)) is None:
                return None
        primal = Primal(Numeric(replace(self.statement, objective=Linear({}))), self.reader.rules)
        if not any(primal.offer_on_a_face(answer.x) for answer in _answers(primal.numeric)) and self.x:
            primal.start(self.x)
        evidence = Evidence(primal.best and primal.best.vectors, ray=ray, recession=recession)
        try:
            bracket(self.statement, evidence)
        except Rejected:
            return None
        return evidence

    def has_contradictory_equalities(self) -> bool:
        rows = [row for block in self.statement.blocks if block.cone == "zero" for row in block.rows]
        columns = sorted({j for row in rows for j in row.coefficients})
        if not rows or len(rows) * len(columns) > LARGEST_CORE**2 * 4:
            return False
        table = [[row.coefficients.get(j, ZERO) for j in columns] for row in rows]
        whole = fmpq_mat([[*line, row.constant] for line, row in zip(table, rows, strict=True)])
        return whole.rank() > fmpq_mat(table).rank()

    def completed_point(self) -> Vector | None:
        """The proposed values with every atom's columns at their best, solved for if they have no rule."""
        if self.x is None or self.has_rules:
            return self.x
        reader, count = self.reader, len(self.reader.entries)
        fixed = Block("point", "zero", [Linear({j: ONE}, -self.x[j]) for j in range(count)])
        blocks = [*self.statement.blocks[len(reader.constraints) :], fixed]
        inner = replace(self.statement, sense="minimize", objective=Linear.sum(reader.atoms), blocks=blocks)
        rest = Conic(Numeric(inner), None).optimum().x[count:]
        return with_rules(self.x[:count] + [rational(value) for value in rest.tolist()], reader.rules)

    def _improve(self, attempt: int, near: np.ndarray | None) -> np.ndarray | None:
        """One solve, unscaled at first, and what it proposes. Returns the next point to scale by."""
        numeric, primal, dual = self.numeric, self.primal, self.dual
        conic = Conic(numeric, (np.zeros(numeric.width) if near is None else near) if attempt else None)
        status, x, y = conic.optimum(STEPS[attempt])
        if "Infeasible" in status or not (np.isfinite(x).all() and np.isfinite(y).all()):
            return None if attempt else near
        above, below = map(conic.primal_interior, [x]), map(dual.projected, map(conic.dual_interior, [x]))
        if near is not None and not attempt:
            if primal.best is None:
                primal.offer(near, above)
            dual.offer(complementary(numeric, near, y), below)
        for width, step in (
            (POLISHED, lambda: dual.offer(dual.projected(y), below)),
            (POLISHED, lambda: primal.offer(x, above)),
            (TIGHT, lambda: dual.offer_on_a_face(y)),
            (TIGHT, lambda: primal.offer_on_a_face(x)),
            (TIGHT, lambda: dual.offer(complementary(numeric, x, y), below)),
        ):
            if not self._is_within(width):
                step()
        return x if attempt or near is None else near

    def _is_within(self, width: float) -> bool:
        if self.primal.best is None or self.dual.best is None:
            return False
        lower, upper = self.dual.best.bound, self.primal.best.bound
        size = max(upper, -lower, rational(NEAR_ZERO) if lower <= 0 <= upper else ZERO)
        return upper - lower <= rational(width) * size

    def _columns(self, values: Mapping[str, Any] | None, with_atoms: bool = True) -> Vector | None:
        if not values and self.reader.entries:
            return None
        arrays = {name: np.asarray(as_dense(value), dtype=float) for name, value in (values or {}).items()}
        try:
            x = [rational(float(arrays[name][at])) for name, at in self.reader.entries]
            x += [ZERO] * (self.numeric.width - len(x))
            return with_rules(x, self.reader.rules) if with_atoms else x
        except Unprovable:
            return None

    def _rows(self, multipliers: Mapping[str, Any]) -> np.ndarray:
        y = np.zeros(len(self.numeric.b))
        for block, at in zip(self.reader.constraints, self.numeric.places, strict=False):
            kept, given = self.reader.kept.get(block.label), multipliers.get(block.label, ())
            if (
                block.is_linear
                and kept is not None
                and np.size(given) == kept.size
                and kept.sum() == len(block.rows)
            ):
                y[at] = np.reshape(given, kept.shape)[kept]
            elif block.cone == "semidefinite" and np.shape(given) == (side(len(block.rows)),) * 2:
                Y = np.asarray(given)
                y[at] = (Y + Y.T - np.diag(Y.diagonal()))[np.tril_indices(len(Y))]
        return np.nan_to_num(y, posinf=0, neginf=0)


def _answers(numeric: Numeric) -> Iterator[Answer]:
    """Unscaled, and then scaled by the data alone."""
    return (Conic(numeric, near).optimum() for near in (None, np.zeros(numeric.width)))


def _farkas_proposals(numeric: Numeric) -> Iterator[np.ndarray]:
    """A cone that a recession direction can always satisfy has no multiplier, but a solver's tends to 0 only
    logarithmically. So the second try leaves such cones out: one step of facial reduction."""
    yield from (answer.y for answer in _answers(numeric))
    if (r := _recession(numeric.statement)) is None:
        return
    kept = np.ones(len(numeric.b), bool)
    for block, at in numeric.curved():
        if (needed := absorbed(block, [row(r) - row.constant for row in block.rows])) is not None:
            kept[at] = [k in needed for k in range(len(block.rows))]
    for answer in _answers(Numeric(relaxed_along(numeric.statement, r)[0])):
        y = np.zeros(len(kept))
        y[kept] = answer.y
        yield y


def _recession_cone(statement: Statement) -> Statement:
    """A curved cone that had a constant row leaves a linear face, and solvers do better with that."""
    cone, blocks = homogeneous(statement), []
    for block in cone.blocks:
        is_empty, zero, signed = [not row.coefficients for row in block.rows], [], []
        if block.cone == "exponential" and any(is_empty[1:]):
            zero, signed = block.rows[1:2], [-block.rows[0], block.rows[2]]
        elif block.cone in ("rotated", "power") and any(is_empty[:2]):
            zero, signed = block.paired_rows[2:], block.rows[:2]
        else:
            blocks.append(block)
        parts: dict[Cone, list[Linear]] = {"zero": zero, "nonnegative": signed}
        kept = {kind: [row for row in rows if row.coefficients] for kind, rows in parts.items()}
        blocks += [Block(block.label, kind, rows) for kind, rows in kept.items() if rows]
    return replace(cone, blocks=blocks)


def _ray(statement: Statement, guess: Vector | None = None) -> Vector | None:
    """A recession direction along which the cost falls."""
    cone = _recession_cone(statement)
    primal, falling = Primal(Numeric(cone), {}), Block("ray", "zero", [cone.cost + Linear({}, ONE)])
    answers = _answers(Numeric(replace(cone, objective=Linear({}), blocks=[*cone.blocks, falling])))
    for d in chain([floats(guess or [])], (a.x for a in answers if "Infeasible" not in a.status)):
        for proposal, face in _on_faces(d, FACES):
            if primal.offer(proposal, face=face) and primal.best and primal.best.bound < 0:
                return primal.best.vectors[0]
    return None


def _recession(statement: Statement) -> Vector | None:
    """A recession direction along which the cost does not rise, as far inside the cones as there is one."""
    cone = _recession_cone(statement)
    level = Block("level", "nonnegative", [-cone.cost])
    primal = Primal(Numeric(replace(cone, objective=Linear({}), blocks=[*cone.blocks, level])), {})
    for proposal, face in _on_faces(next(_answers(primal.numeric)).x, FACES[-1:]):
        if primal.offer(proposal, face=face) and primal.best:
            return primal.best.vectors[0]
    return None


def _on_faces(d: np.ndarray, faces: Sequence[float]) -> list[tuple[np.ndarray, float]]:
    """Last comes d on a coarse grid, which finds a face that zeros do not mark, such as that of (1, −1)."""
    if not d.any():
        return []
    return [*((d, face) for face in faces), (np.round(GRID * d / np.abs(d).max()), 0.0)]
