"""The KKT conditions, linearised from the local model of each rule and cone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from convexlin.duality.atoms.cones import NegativeSemidefinite, balance, square
from convexlin.duality.atoms.function import LocalModel
from convexlin.duality.atoms.quadratic import Quadratic
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries, block_diagonal, entries_of, join
from convexlin.duality.program.program import ConeConstraint
from convexlin.duality.search.dual_steps import largest_term
from convexlin.duality.search.factor import QuickSystem, System
from convexlin.duality.search.units import Units

MARGIN = 1e-12  # a step aims this far inside each curved row, so that it lands on a Slater point
LARGEST_FRAME = 4e7  # entries in the rotated rows of one semidefinite block
CANCELLED = 1e-6  # of a rotated row's terms; the frame is only as accurate as a solver's answer
RESIDUE = 1e-13  # of a column's natural size
NOISE = 1e-11  # an entry this much smaller than the step that produced it is taken as zero


@dataclass
class Models:
    """The `LocalModel` models of all rows, end to end."""

    state: Array
    hessian: Array
    offset: Array
    null_direction: Array


def local_models(
    point: PrimalPoint, state: Array, units: Units, *, exact: bool = True, margin: float | Array = MARGIN
) -> Models:
    """Newton's models, or with `exact=False` the ones that move only the multipliers."""
    program = point.program
    found = Models(*np.zeros((4, program.height)))

    def store(rows: slice, local: LocalModel) -> None:
        found.state[rows], found.hessian[rows] = local.state.ravel(), local.hessian.ravel()
        found.offset[rows] = local.offset.ravel()
        if local.null_direction is not None:
            found.null_direction[rows] = local.null_direction.ravel()

    for term in program.terms:
        method = term.rule.model if exact else term.rule.projection_metric
        store(term.rows, method(term.of(point.rows), term.of(state), term.of(units.rows)))
    margins = margin * program.curved
    for r in program.constraints:
        a, scale = point.rows[r.rows], units.rows[r.rows]
        if margins[r.rows].any():
            a = a + margins[r.rows] * r.cone.inward(scale if r.steep else _margin_scale(point, r, scale))
        store(r.rows, (r.cone.model if exact else r.cone.projection_metric)(a, state[r.rows], scale))
    return found


def _margin_scale(point: PrimalPoint, constraint: ConeConstraint, scale: Array) -> Array:
    """A row's own magnitude, as the checker uses, unless that is vanishing."""
    return np.maximum(point.magnitudes[constraint.rows], 1e-3 * scale)


class Linearisation:
    """One factorisation, for as many steps as the models stay nearly the same.

    With `projection` the objective is replaced by the distance from the point, and curvature is left out.
    """

    def __init__(
        self,
        point: PrimalPoint,
        frame_state: Array,
        dual: DualPoint,
        models: Models,
        units: Units,
        kind: type[System] = QuickSystem,
        *,
        projection: bool = False,
    ) -> None:
        program = self.program = point.program
        self.units, self.frames = units, []
        hessian, self.row_weights = models.hessian.copy(), np.ones(program.height)
        for term in program.terms:
            self.row_weights[term.rows] = np.repeat(dual.weights[term.outputs], term.width)
        hessian = np.where((self.row_weights > 0) & (hessian > 0), hessian * self.row_weights, 0.0)
        if projection:
            hessian[np.isfinite(hessian)] = 0
        self.force = largest_term(dual, units)
        extra: list[
            tuple[Entries, Array, Array]
        ] = []  # rows beyond the program's own, with Hessian diagonal and size
        for r in program.constraints:
            if isinstance(r.cone, NegativeSemidefinite):
                frame = _Frame(r, point, frame_state, units, hessian[r.rows].copy())
                hessian[r.rows] = 0
                self.frames.append(frame)
                extra.append((frame.entries(units.columns), frame.hessian, np.ones(len(frame.hessian))))
        if program.nested.any():
            extra.append(self._output_rows(dual))
        self.kept = np.flatnonzero(hessian)
        own, width = self._own_rows(models.null_direction)
        parts, hessians, scales, start = (
            [own],
            [hessian[self.kept]],
            [units.rows[self.kept]],
            len(self.kept),
        )
        for entries, more, scale in extra:
            parts.append(entries._replace(rows=entries.rows + start))
            hessians.append(more)
            scales.append(scale)
            start += len(more)
        self.height, self.width = start, width
        self.quadratics = [] if projection else [t for t in program.terms if isinstance(t.rule, Quadratic)]
        curvature = self._distance() if projection else self._curvature(dual)
        firm = self.force / np.concatenate(scales) ** 2
        self.system = kind(join(parts), curvature, np.concatenate(hessians), firm, width)

    def _own_rows(self, null_direction: Array) -> tuple[Entries, int]:
        """The rows with curvature, and a new column for each null direction."""
        program = self.program
        number = np.full(program.height, -1)
        number[self.kept] = np.arange(len(self.kept))
        rows, columns, values = program.entries
        kept = np.flatnonzero(number[rows] >= 0)
        parts, width = [Entries(number[rows[kept]], columns[kept], values[kept])], program.width
        for term in program.terms:
            if len(at := np.flatnonzero((null_direction[term.rows] != 0) & (number[term.rows] >= 0))):
                distinct, which = np.unique(at // term.width, return_inverse=True)
                parts.append(Entries(number[term.rows][at], width + which, -null_direction[term.rows][at]))
                width += len(distinct)
        return join(parts), width

    def _output_rows(self, dual: DualPoint) -> tuple[Entries, Array, Array]:
        """An output that another row uses moves along its tangent."""
        program = self.program
        slopes, sizes = np.zeros(program.height), self.units.columns[program.nested]
        for term in program.terms:
            slopes[term.rows] = term.rule.slope(term.of(dual.state)).ravel()
        return program.output_equations(program.nested, slopes), np.full(len(sizes), np.inf), sizes

    def _curvature(self, dual: DualPoint) -> Entries:
        parts = []
        for term in self.quadratics:
            i, j, entries = block_diagonal(term.rule.P.matrix, 2 * dual.weights[term.outputs])  # type: ignore[attr-defined]
            (rows, columns, values), size = term.arguments.singletons, term.arguments.size
            if len(rows) == size:
                order = np.argsort(rows)
                columns, values = columns[order], values[order]
                parts.append(Entries(columns[i], columns[j], entries * values[i] * values[j]))
            else:
                A = term.arguments.matrix(self.program.width)
                parts.append(entries_of(A.T @ (sparse.csr_array((entries, (i, j)), (size, size)) @ A)))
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
        step, dual_step, start = step[: program.width], np.zeros(program.height), len(self.kept)
        dual_step[self.kept] = change[:start]
        for frame in self.frames:
            dual_step[frame.constraint.rows] = frame.back(change[start : start + len(frame.hessian)])
            start += len(frame.hessian)
        for term in self.quadratics:
            dual_step[term.rows] = self.row_weights[term.rows] * term.arguments.apply(step)
        if not (np.isfinite(step).all() and np.isfinite(dual_step).all()):
            raise linalg.LinAlgError("the Newton step is not finite")
        return step, dual_step

    def length(self, step: Array) -> float:
        return float(np.abs(step / self.units.columns)[~self.program.is_output].max(initial=0.0))

    def moved_point(self, point: PrimalPoint, step: Array) -> PrimalPoint:
        z = point.z + step
        z[np.abs(z) <= NOISE * min(self.length(step), 1) * self.units.columns] = 0
        return without_residue(PrimalPoint(self.program, z), self.units)

    def moved_dual(self, dual: DualPoint, dual_step: Array) -> DualPoint:
        """A row that is the only one in some column can balance it only with a multiplier of exactly zero."""
        plain = np.ones(self.program.height, bool)
        for term in self.quadratics:
            plain[term.rows] = False
        floor = NOISE * min(np.abs(dual_step * self.units.rows)[plain].max(initial=0.0), self.force)
        vanishing = (
            plain & (dual_step != 0) & (np.abs(dual.multipliers + dual_step) * self.units.rows <= floor)
        )
        return DualPoint(self.program, dual.state, np.where(vanishing, -dual.multipliers, dual_step))


def without_residue(point: PrimalPoint, units: Units) -> PrimalPoint:
    """Rounding cannot cancel rounding: a row that holds nothing else is met only once that is gone."""
    program, cleared = point.program, point
    for _ in range(8):
        if cleared.nearly_feasible:
            return cleared
        suspect = program.adjoint(1.0 * (cleared.own_excess > rounding(program.width)), magnitude=True) > 0
        for term in program.terms[::-1]:
            feeding = np.repeat(1.0 * suspect[term.outputs], term.width)
            suspect |= term.arguments.adjoint(feeding, program.width, magnitude=True) > 0
        faint = suspect & ~program.is_output & (cleared.z != 0) & (cleared.sizes <= RESIDUE * units.columns)
        if not faint.any():
            break
        cleared = PrimalPoint(program, np.where(faint, 0.0, cleared.z))
    return point


class _Frame:
    """A semidefinite block's upper triangle in the basis of its eigenvectors, where that has curvature."""

    def __init__(
        self, constraint: ConeConstraint, point: PrimalPoint, state: Array, units: Units, hessian: Array
    ) -> None:
        self.constraint, rows = constraint, constraint.rows
        assert isinstance(constraint.cone, NegativeSemidefinite)
        vectors = constraint.cone.frame(point.rows[rows], state[rows], units.rows[rows])[1]
        self.basis = vectors / np.sqrt(balance(units.rows[rows]).diagonal())[:, None]
        self.i, self.j = np.nonzero(np.triu(square(hessian)))
        self.weight = np.where(self.i == self.j, 1.0, np.sqrt(2))
        self.hessian = square(hessian)[self.i, self.j]
        if len(self.i) * len(hessian) > LARGEST_FRAME:
            raise linalg.LinAlgError("the semidefinite block is too large to refine")

    def entries(self, sizes: Array) -> Entries:
        rotation = self.basis[:, None, self.i] * self.basis[None, :, self.j] * self.weight
        arguments = self.constraint.arguments
        rows, columns, values = arguments.entries
        order, counts = np.argsort(columns, kind="stable"), np.bincount(columns)
        used, shape = np.flatnonzero(counts), (np.count_nonzero(counts), arguments.size)
        transposed = sparse.csr_array(
            (values[order], rows[order], np.append(0, counts[used].cumsum())), shape
        )
        rotated = (transposed @ rotation.reshape(arguments.size, -1)).T
        # Symmetry can keep an entry from moving at all. Equilibration would make an equation of its noise.
        terms = np.abs(self.basis.T) @ square(arguments.apply(sizes, magnitude=True)) @ np.abs(self.basis)
        rotated[np.abs(rotated) @ sizes[used] < CANCELLED * terms[self.i, self.j]] = 0
        found = entries_of(rotated)
        return found._replace(columns=used[found.columns])

    def into(self, offset: Array) -> Array:
        return (self.basis.T @ square(offset[self.constraint.rows]) @ self.basis)[
            self.i, self.j
        ] * self.weight

    def back(self, change: Array) -> Array:
        inner = np.zeros_like(self.basis)
        inner[self.i, self.j] = inner[self.j, self.i] = change / self.weight
        return (self.basis @ inner @ self.basis.T).ravel()
