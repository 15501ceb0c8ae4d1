"""Solves matched row losses, and carries the solution back to the program's columns and rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from convexlin.dispatch.structure.answer import Answer, Start
from convexlin.dispatch.structure.rows.attainment import holds_faint_rows
from convexlin.dispatch.structure.rows.pieces import transposed
from convexlin.dispatch.structure.rows.rest import Rest
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Array

if TYPE_CHECKING:
    from convexlin.dispatch.structure.rows.losses import RowLosses
    from convexlin.solvers.rows import RowSolution

ATTEMPTS, MOST_ROUNDING = 3, 1e-10
SPARE_GAP, WIDEST_MARGIN = 2e-9, 1e-5


class Proposal:
    """`z` is the point, if one was found. `multipliers` come with the `answer`."""

    def __init__(self, found: RowLosses, tol: float, start: Start | None) -> None:
        from convexlin.solvers.interior.path import solve_small
        from convexlin.solvers.rows import RowSolver

        self._columns, self._tol, extra = (
            found.columns,
            tol,
            0 if found.parents is None else len(found.parents),
        )
        found.coefficients.keep_columns(found.columns, extra)
        blocks, self._members, few, self._twins = found.blocks()
        self._rest, kept, self._constants = Rest(found, few), found.coefficients.kept, found.constant_slopes()
        self.pieces, self.multipliers = found.coefficients.release(), np.zeros(0)
        x = None if start is None else np.append(start[0][found.columns], np.zeros(extra))
        self._solver = RowSolver(self._rest.problem, blocks, x, self._rest.general or solve_small, kept)
        self._solve()

    def _solve(self) -> None:
        self._found, self.z = self._solver.solve(self._tol), None
        if self._found is not None:
            self.z = z = np.zeros(self.pieces.program.width)
            z[self._columns] = self._found.x[: len(self._columns)]
            self.pieces.fill_slacks(z)

    def answer(self) -> Answer:
        pieces, program, answer = self.pieces, self.pieces.program, Answer()
        for attempt in range(1, ATTEMPTS + 1):
            if (found := self._found) is None or self.z is None:
                if ray := self._solver.farkas_ray():
                    answer.hints.farkas = transposed(
                        pieces.arguments.rows, self._by_piece(ray)[0], program.height
                    )
                break
            y, contacts = self._by_piece(found)
            y[self._constants[0]] = self._constants[1]
            self.multipliers = pieces.multipliers(y)
            answer = Answer.tentative(program, self.z, self.multipliers, contacts, found.iterations)
            if attempt == ATTEMPTS or answer.checked is None:
                break
            if not self._drop_unopposed(found, answer.checked[1]):
                if not self._adjust(*answer.checked):
                    break
                self._solve()
        if answer.checked and holds_faint_rows(self._solver.point, *answer.checked):
            answer.hints.held = np.arange(program.width)
        return answer

    def _by_piece(self, found: RowSolution) -> tuple[Array, list[tuple[Array, Array]]]:
        """The multipliers, and the quadratic forms' rows with their points of tangency."""
        y, origins = np.zeros(len(self.pieces)), self.pieces.origins
        for own, multipliers in zip(self._members, found.multipliers, strict=True):
            y[own] = multipliers
        contacts = [(origins[own], a) for own, a in self._rest.add_multipliers(y, found.x, found.y)]
        for own, high in self._twins:  # each has the room that the other pieces of its row leave
            total, y[own[0]] = y[own[0]], 0.0
            room = np.maximum(high - np.bincount(origins, y)[origins[own]], 0.0)
            y[own] = total * (room / room.sum() if total <= room.sum() > 0 else high / high.sum())
        return y, contacts

    def _drop_unopposed(self, found: RowSolution, dual: DualPoint) -> bool:
        """A multiplier that is a column's only term is the round-off of a zero. Says if there was one."""
        is_alone = (dual.nonstationary & (np.abs(dual.residual) >= dual.residual_sizes))[self._columns]
        if not is_alone.any():
            return False
        rows = self._solver.band.small.A[:, is_alone.nonzero()[0]].any(axis=1) & (found.y != 0)
        found.y[rows] = 0.0
        return bool(rows.any())

    def _adjust(self, point: PrimalPoint, dual: DualPoint) -> bool:
        """Change the small problem by as much as the checker's rounding asks for, if it does."""
        band, columns = self._solver.band, self._columns
        small = band.small
        if dual.nonstationary[columns].any():  # balance the sums as the checker forms them
            if (np.abs(dual.residual) > MOST_ROUNDING * dual.residual_sizes)[columns].any():
                return False
            imbalance = np.append(dual.residual[columns], np.zeros(len(small.q) - len(columns)))
            band.small = small._replace(q=small.q + imbalance)
        elif len(small.cones) and dual.stationary and not dual.feasible:  # spend more of the gap on margins
            heads = small.cone_starts[:-1]
            terms = band.y[heads] * np.abs(small.A[heads] @ self._solver.x + small.b[heads]) * len(heads)
            margins = np.clip(SPARE_GAP * abs(point.value) / (terms + 1e-300), small.margins, WIDEST_MARGIN)
            if (margins > 2 * small.margins).any():
                band.small = small._replace(margins=margins)
        return band.small is not small
