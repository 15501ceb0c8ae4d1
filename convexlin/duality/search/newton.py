"""The KKT conditions, linearised from the local model of each rule and cone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from convexlin.duality.check.point import Point
from convexlin.duality.check.tangent import Tangent
from convexlin.duality.check.units import Units
from convexlin.duality.model.affine import Array, Entries, entries_of, join
from convexlin.duality.model.program import Program, Restriction
from convexlin.duality.model.rules.base import Local
from convexlin.duality.model.rules.cones import NegativeSemidefinite, balance, square
from convexlin.duality.model.rules.powers import Quadratic
from convexlin.duality.search.factor import QuickSystem, System

MARGIN = 1e-12  # a step aims this far inside each curved row, so that it lands on a Slater point
LARGEST_FRAME = 4e7  # entries in the rotated rows of one semidefinite block
RESIDUE = 1e-14
NOISE = 1e-11  # an entry this much smaller than the step that produced it is taken as zero


@dataclass
class Models:
    """The `Local` models of all rows, end to end."""

    state: Array
    stiffness: Array
    offset: Array
    gauge: Array


def local_models(
    point: Point, state: Array, units: Units, *, exact: bool = True, margin: float | Array = MARGIN
) -> Models:
    """Newton's models, or with `exact=False` the ones that move only the multipliers."""
    program = point.program
    found = Models(*np.zeros((4, program.height)))

    def store(rows: slice, local: Local) -> None:
        found.state[rows], found.stiffness[rows] = local.state.ravel(), local.stiffness.ravel()
        found.offset[rows] = local.offset.ravel()
        if local.gauge is not None:
            found.gauge[rows] = local.gauge.ravel()

    for term in program.terms:
        method = term.rule.model if exact else term.rule.mobility
        store(term.rows, method(term.of(point.rows), term.of(state), term.of(units.rows)))
    margins = margin * program.curved
    for r in program.restrictions:
        a, scale = point.rows[r.rows], units.rows[r.rows]
        if margins[r.rows].any():
            a = a + margins[r.rows] * r.cone.inward(scale if r.steep else _margin_scale(point, r, scale))
        store(r.rows, (r.cone.model if exact else r.cone.mobility)(a, state[r.rows], scale))
    return found


def _margin_scale(point: Point, restriction: Restriction, scale: Array) -> Array:
    """A row's own magnitude, as the checker uses, unless that is vanishing."""
    return np.maximum(point.magnitudes[restriction.rows], 1e-3 * scale)


class Linearisation:
    """One factorisation, for as many steps as the models stay nearly the same.

    With `projection` the objective is replaced by the distance from the point, and curvature is left out.
    """

    def __init__(
        self,
        point: Point,
        frame_state: Array,
        tangent: Tangent,
        models: Models,
        units: Units,
        kind: type[System] = QuickSystem,
        *,
        projection: bool = False,
    ) -> None:
        program = self.program = point.program
        self.units, self.frames = units, []
        stiffness, self.row_weights = models.stiffness.copy(), np.ones(program.height)
        for term in program.terms:
            self.row_weights[term.rows] = np.repeat(tangent.weights[term.outputs], term.width)
        stiffness = np.where((self.row_weights > 0) & (stiffness > 0), stiffness * self.row_weights, 0.0)
        if projection:
            stiffness[np.isfinite(stiffness)] = 0
        self.force = largest_force(tangent, units)
        extra: list[
            tuple[Entries, Array, Array]
        ] = []  # rows beyond the program's own, with stiffness and size
        for r in program.restrictions:
            if isinstance(r.cone, NegativeSemidefinite):
                frame = _Frame(r, point, frame_state, units, stiffness[r.rows].copy())
                stiffness[r.rows] = 0
                self.frames.append(frame)
                extra.append((frame.entries(program.width), frame.stiffness, np.ones(len(frame.stiffness))))
        extra.append(self._output_rows(tangent))
        self.kept = np.flatnonzero(stiffness)
        own, width = self._own_rows(models.gauge)
        parts, stiffnesses, scales, start = (
            [own],
            [stiffness[self.kept]],
            [units.rows[self.kept]],
            len(self.kept),
        )
        for entries, more, scale in extra:
            parts.append(entries._replace(rows=entries.rows + start))
            stiffnesses.append(more)
            scales.append(scale)
            start += len(more)
        self.height, self.width = start, width
        self.quadratics = [] if projection else [t for t in program.terms if isinstance(t.rule, Quadratic)]
        curvature = self._distance() if projection else self._curvature(tangent)
        firm = self.force / np.concatenate(scales) ** 2
        self.system = kind(join(parts), curvature, np.concatenate(stiffnesses), firm, width)

    def _own_rows(self, gauge: Array) -> tuple[Entries, int]:
        """The stiff rows, and a new column for each gauge."""
        program = self.program
        number = np.full(program.height, -1)
        number[self.kept] = np.arange(len(self.kept))
        rows, columns, values = program.entries
        kept = np.flatnonzero(number[rows] >= 0)
        parts, width = [Entries(number[rows[kept]], columns[kept], values[kept])], program.width
        for term in program.terms:
            if len(at := np.flatnonzero((gauge[term.rows] != 0) & (number[term.rows] >= 0))):
                distinct, which = np.unique(at // term.width, return_inverse=True)
                parts.append(Entries(number[term.rows][at], width + which, -gauge[term.rows][at]))
                width += len(distinct)
        return join(parts), width

    def _output_rows(self, tangent: Tangent) -> tuple[Entries, Array, Array]:
        """An output that another row uses moves along its tangent."""
        program = self.program
        outputs = np.flatnonzero(program.nested)
        number, parts = np.cumsum(program.nested) - 1, []
        parts.append(Entries(np.arange(len(outputs)), outputs, -np.ones(len(outputs))))
        for term in program.terms:
            if program.nested[term.outputs].any():
                rows, columns, values = term.arguments.entries
                owners = term.outputs[rows // term.width]
                values = values * term.rule.slope(term.of(tangent.state)).ravel()[rows]
                kept = program.nested[owners] & (values != 0)
                parts.append(Entries(number[owners[kept]], columns[kept], values[kept]))
        return join(parts), np.full(len(outputs), np.inf), self.units.columns[outputs]

    def _curvature(self, tangent: Tangent) -> Entries:
        parts = []
        for term in self.quadratics:
            weight, P = 2 * tangent.weights[term.outputs[0]], term.rule.P.matrix  # type: ignore[attr-defined]
            rows, columns, values = term.arguments.singletons
            if len(rows) == term.width:
                order, (i, j, entries) = np.argsort(rows), entries_of(P)
                columns, values = columns[order], values[order]
                parts.append(Entries(columns[i], columns[j], weight * entries * values[i] * values[j]))
            else:
                A = term.arguments.matrix(self.program.width)
                parts.append(entries_of(weight * (A.T @ (sparse.csr_array(P) @ A))))
        return join(parts)

    def _distance(self) -> Entries:
        columns = np.flatnonzero(~self.program.is_output)
        return Entries(columns, columns, self.force / self.units.columns[columns] ** 2)

    def solve(self, slope: Array, offset: Array) -> tuple[Array, Array]:
        """The step in z, and the push on each row's multiplier."""
        program = self.program
        slopes, offsets = np.zeros(self.width), np.zeros(self.height)
        slopes[: program.width] = slope
        known = np.concatenate([offset[self.kept], *(frame.into(offset) for frame in self.frames)])
        offsets[: len(known)] = known
        step, change = self.system.solve(slopes, offsets)
        step, push, start = step[: program.width], np.zeros(program.height), len(self.kept)
        push[self.kept] = change[:start]
        for frame in self.frames:
            push[frame.restriction.rows] = frame.back(change[start : start + len(frame.stiffness)])
            start += len(frame.stiffness)
        for term in self.quadratics:
            push[term.rows] = self.row_weights[term.rows] * term.arguments.apply(step)
        if not (np.isfinite(step).all() and np.isfinite(push).all()):
            raise linalg.LinAlgError("the Newton step is not finite")
        return step, push

    def length(self, step: Array) -> float:
        return float(np.abs(step / self.units.columns)[~self.program.is_output].max(initial=0.0))

    def moved_point(self, point: Point, step: Array) -> Point:
        z = point.z + step
        z[np.abs(z) <= NOISE * min(self.length(step), 1) * self.units.columns] = 0
        moved = Point(self.program, z, self.units.rows)
        if (
            not moved.exactly_feasible
            and (noise := (z != 0) & (np.abs(z) <= RESIDUE * self.units.columns)).any()
        ):
            cleared = Point(self.program, np.where(noise, 0.0, z), self.units.rows)
            return cleared if cleared.exactly_feasible else moved
        return moved

    def moved_tangent(self, tangent: Tangent, push: Array) -> Tangent:
        """A row that is the only one in some column can balance it only with a multiplier of exactly zero."""
        plain = np.ones(self.program.height, bool)
        for term in self.quadratics:
            plain[term.rows] = False
        floor = NOISE * min(np.abs(push * self.units.rows)[plain].max(initial=0.0), self.force)
        vanishing = plain & (push != 0) & (np.abs(tangent.pulls + push) * self.units.rows <= floor)
        return Tangent(self.program, tangent.state, np.where(vanishing, -tangent.pulls, push))


def largest_force(tangent: Tangent, units: Units) -> float:
    """The largest term of the Lagrangian, were each row and column at its natural size."""
    program: Program = tangent.program
    direct = np.abs(program.cost * units.columns)[~program.is_output].max(initial=0.0)
    force = max(direct, np.abs(tangent.pulls * units.rows).max(initial=0.0))
    return float(force) if 1e-12 * units.objective < force < np.inf else units.objective


class _Frame:
    """The stiff entries of a semidefinite block's upper triangle, in the basis of its eigenvectors."""

    def __init__(
        self, restriction: Restriction, point: Point, state: Array, units: Units, stiffness: Array
    ) -> None:
        self.restriction, rows = restriction, restriction.rows
        assert isinstance(restriction.cone, NegativeSemidefinite)
        vectors = restriction.cone.frame(point.rows[rows], state[rows], units.rows[rows])[1]
        self.basis = vectors / np.sqrt(balance(units.rows[rows]).diagonal())[:, None]
        self.i, self.j = np.nonzero(np.triu(square(stiffness)))
        self.weight = np.where(self.i == self.j, 1.0, np.sqrt(2))
        self.stiffness = square(stiffness)[self.i, self.j]
        if len(self.i) * len(stiffness) > LARGEST_FRAME:
            raise linalg.LinAlgError("the semidefinite block is too large to refine")

    def entries(self, width: int) -> Entries:
        rotation = self.basis[:, None, self.i] * self.basis[None, :, self.j] * self.weight
        matrix = self.restriction.arguments.matrix(width)
        used = np.unique(matrix.indices)
        found = entries_of((matrix[:, used].T @ rotation.reshape(matrix.shape[0], -1)).T)
        return found._replace(columns=used[found.columns])

    def into(self, offset: Array) -> Array:
        return (self.basis.T @ square(offset[self.restriction.rows]) @ self.basis)[
            self.i, self.j
        ] * self.weight

    def back(self, change: Array) -> Array:
        inner = np.zeros_like(self.basis)
        inner[self.i, self.j] = inner[self.j, self.i] = change / self.weight
        return (self.basis @ inner @ self.basis.T).ravel()
