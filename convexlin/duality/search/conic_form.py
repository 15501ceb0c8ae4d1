"""A program as a conic problem in chosen units, and a solver's answer as a primal and a dual point."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from convexlin.duality.atoms.cones import Nonpositive
from convexlin.duality.atoms.conic_writer import ConicWriter
from convexlin.duality.atoms.function import Edge
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.entries import Entries, join
from convexlin.duality.program.program import Program
from convexlin.duality.search.dual_steps import with_multipliers
from convexlin.duality.search.units import Units
from convexlin.solvers.conic import ConicAnswer, ConicProblem, compressed
from convexlin.solvers.general.kkt import KKT

NO_ROWS = Affine.constant(np.zeros(0))


class ConicForm:
    """The cones are written in symbols: the program's columns, then its rows, then new unknowns.

    Each row's symbol is then replaced by its affine function. The Lagrangian's slope in that symbol is the
    row's multiplier, so that no function needs a rule for getting its own back.
    """

    def __init__(self, program: Program, units: Units, objective_size: float | None = None) -> None:
        self.program, self.units, self.size = program, units, objective_size or units.objective
        self.spans = program.over_rows(
            [term.rule.span(term.of(units.rows)).ravel() for term in program.terms]
            + [r.cone.span(units.rows[r.rows]) for r in program.constraints]
        )
        self._bounding = _bounding_entries(program)
        out = self._write()
        cones = Affine.stack([rows for kind in out.rows.values() for rows in kind] or [NO_ROWS])
        i, j, values = join(out.quadratic)
        self._cones, self._curvature = cones.entries, Entries(i, j, 2 * values)
        linear = Affine.stack(out.linear)
        self._slope = linear.adjoint(np.ones(linear.size), out.width)
        self._slope[
            np.abs(self._slope) <= 1e-15 * linear.adjoint(np.ones(linear.size), out.width, magnitude=True)
        ] = 0
        self._symbols, links = self._substitution(out.width)
        self._links, self._cone_offsets = links.size, cones.offset
        rows = _composed(cones, self._symbols)
        self._pose(out, Affine.stack([links, rows]) if links.size else rows)

    def moved_to(self, program: Program) -> ConicForm | None:
        """The form of a program that differs from this one's in its constants alone; else None."""
        if program.entries is not self.program.entries or not np.array_equal(program.cost, self.program.cost):
            return None
        form, offset, (rows, symbols, values) = copy(self), np.zeros(len(self._slope)), self._cones
        offset[program.width :][: program.height] = program.offset / self.spans
        of_links, offset[program.width + self._linked] = offset[program.width + self._linked], 0
        form.program, form._symbols = program, self._symbols.with_offset(offset, np.abs(offset))
        b = self._cone_offsets + np.bincount(rows, values * offset[symbols], len(self._cone_offsets))
        form.problem = replace(self.problem, q=form._costs()[self._unknowns], b=np.append(of_links, b))
        if "kkt" in vars(self):
            form.kkt = self.kkt.with_sides(form.problem)
        return form if form.is_finite else None

    def _costs(self) -> Array:
        count, (i, j, values) = len(self._slope), self._curvature
        slope = self._slope + np.bincount(i, values * self._symbols.offset[j], count)
        return self._symbols.adjoint(slope, count)

    def _write(self) -> ConicWriter:
        program, units, (bounding, bounded, factors) = self.program, self.units, self._bounding
        out, row_symbols = (
            ConicWriter(program.width + program.height),
            program.width + np.arange(program.height),
        )
        out.linear.append(Affine.dot(program.cost * units.columns / self.size))
        symbols, values = np.arange(program.width), units.columns.copy()
        symbols[bounded], values[bounded] = row_symbols[bounding], -self.spans[bounding] / factors
        written = np.zeros(program.height, bool)
        for term in program.terms:
            needed, nested = program.needed[term.outputs], program.nested[term.outputs]
            for chosen in filter(np.any, (needed & nested, needed & ~nested)):
                rule = term.rule if chosen.all() else term.rule.subset(np.flatnonzero(chosen))
                outputs, rows = term.outputs[chosen], term.of(np.arange(program.height))[chosen]
                unit = rule.conic_unit(self.spans[rows], units.columns[outputs])
                out.prices = None if nested[chosen].any() else program.cost[outputs] * unit / self.size
                t = Affine.pick(symbols[outputs], values[outputs] / unit)
                rule.epigraph(out, Affine.pick(row_symbols[rows.ravel()]), t, self.spans[rows], unit)
                written[rows] = True
        for r in program.constraints:
            kept = ~written[r.edge_of] if r.edge > Edge.CLOSED else np.ones(r.arguments.size, bool)
            kept[bounding[(bounding >= r.rows.start) & (bounding < r.rows.stop)] - r.rows.start] = False
            if kept.any():
                r.cone.write(out, Affine.pick(row_symbols[r.rows][kept]))
        return out

    def _substitution(self, count: int) -> tuple[Affine, Affine]:
        """Each symbol in the unknowns. A row that is squared keeps its own, with an equation to define it."""
        program, bounded = self.program, self._bounding.columns
        rows, columns, values = program.entries
        if len(bounded):
            kept = ~np.isin(columns, bounded)
            rows, columns, values = rows[kept], columns[kept], values[kept]
        entries = Entries(rows, columns, values * self.units.columns[columns] / self.spans[rows])
        offset = program.offset / self.spans
        defined, own = Affine(offset, np.abs(offset), (entries,)), np.arange(count)
        squared = np.bincount(self._curvature.rows, minlength=count)[program.width :][: program.height] > 0
        self._linked = linked = np.flatnonzero(squared & (np.bincount(rows, minlength=program.height) > 1))
        links = NO_ROWS
        if len(linked):
            links = defined.take(linked) - Affine.pick(program.width + linked)
            is_linked = np.isin(np.arange(program.height), linked)
            defined = defined.scaled(1.0 * ~is_linked) + Affine.pick(
                program.width + np.arange(program.height), 1.0 * is_linked
            )
        pieces = [
            Affine.pick(own[: program.width]),
            defined,
            Affine.pick(own[program.width + program.height :]),
        ]
        return Affine.stack(pieces), links

    def _pose(self, out: ConicWriter, rows: Affine) -> None:
        count, (i, j, values) = out.width, self._curvature
        q, curvature = self._costs(), join([])
        if len(values):  # a squared symbol has one unknown at most
            symbol, unknown, factor = self._symbols.entries
            unknowns, factors = np.zeros(count, int), np.zeros(count)
            unknowns[symbol], factors[symbol] = unknown, factor
            curvature = Entries(unknowns[i], unknowns[j], values * factors[i] * factors[j])
        used = (q != 0) | (np.bincount(np.append(rows.entries.columns, curvature.rows), minlength=count) > 0)
        self._unknowns, number, width = np.flatnonzero(used), np.cumsum(used) - 1, int(used.sum())
        (i, j, values), (owners, columns, factors) = curvature, rows.entries
        sizes = {kind: sum(piece.size for piece in pieces) for kind, pieces in out.rows.items()}
        self.problem = ConicProblem(
            compressed(sparse.csc_array, number[i], number[j], values, (width, width)),
            q[used],
            compressed(sparse.csr_array, owners, number[columns], -factors, (rows.size, width)),
            rows.offset,
            self._links + sizes["zero"],
            sizes["nonnegative"],
            tuple(out.lengths),
            sizes["exponential"] // 3,
            tuple(out.exponents),
            tuple(out.sides),
        )

    @cached_property
    def kkt(self) -> KKT:
        return KKT(self.problem)

    @property
    def is_finite(self) -> bool:
        """Units from a point that strayed can overflow."""
        problem = self.problem
        return all(np.isfinite(part).all() for part in (problem.P.data, problem.q, problem.A.data, problem.b))

    def _spread(self, x: Array) -> Array:
        unknowns = np.zeros(len(self._slope))
        unknowns[self._unknowns] = x
        return unknowns

    def columns(self, x: Array) -> Array:
        """A point or a direction, by column of the program."""
        return self._spread(x)[: self.program.width] * self.units.columns

    def multipliers(self, y: Array, x: Array | None = None) -> Array:
        """By row of the program. Without x they are those of a ray, in which the objective has no part."""
        program, (rows, symbols, values), count = self.program, self._cones, len(self._slope)
        slope = -np.bincount(symbols, values * y[self._links :][rows], count)
        if x is not None:
            i, j, values = self._curvature
            slope = slope + self._slope + np.bincount(i, values * self._symbols(self._spread(x))[j], count)
        return slope[program.width :][: program.height] * self.size / self.spans

    def point(self, x: Array) -> PrimalPoint:
        return PrimalPoint(self.program, self.columns(x))

    def pair(self, answer: ConicAnswer) -> tuple[PrimalPoint, DualPoint]:
        program, point, multipliers = self.program, self.point(answer.x), self.multipliers(answer.y, answer.x)
        contacts = point.rows
        if self._links:  # a tangent touches where the row's own unknown is, which only nears the row
            symbols = self._symbols(self._spread(answer.x))[program.width :][: program.height]
            contacts = symbols * self.spans
        dual = with_multipliers(program, multipliers, contacts)
        if not dual.weights[program.needed].all():  # a function with no weight leaves its slope to its domain
            for r in program.constraints:
                if r.edge > Edge.CLOSED:
                    multipliers[r.rows] -= np.where(dual.multipliers == 0, multipliers, 0.0)[r.edge_of]
            dual = with_multipliers(program, multipliers, contacts)
        return point, dual


def _bounding_entries(program: Program) -> Entries:
    """Outputs that one inequality alone uses, at most one a row. The rest of the row is then their bound."""
    if not program.nested.any():
        return join([])
    rows, columns, values = program.entries
    alone = program.nested & (program.cost == 0) & (np.bincount(columns, minlength=program.width) == 1)
    inequality = np.zeros(program.height, bool)
    for r in program.constraints:
        inequality[r.rows] = isinstance(r.cone, Nonpositive) and r.edge_of is None
    found = np.flatnonzero(alone[columns] & inequality[rows] & (values > 0))
    curved = np.zeros(program.width, bool)
    for term in program.terms:
        curved[term.outputs] = term.rule.curved
    found = found[np.argsort(~curved[columns[found]], kind="stable")]
    found = found[np.unique(rows[found], return_index=True)[1]]
    return Entries(rows[found], columns[found], values[found])


def _composed(outer: Affine, inner: Affine) -> Affine:
    rows, symbols, values = outer.entries
    found = inner.take(symbols).scaled(values).summed(rows, outer.size)
    return Affine(found.offset + outer.offset, found.offset_size, found.parts)
