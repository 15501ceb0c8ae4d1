"""Few variables: the pieces are sorted into blocks of row losses and a small rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from convexlin.dispatch.structure.answer import Answer, Start
from convexlin.dispatch.structure.rows.attainment import holds_faint_rows
from convexlin.dispatch.structure.rows.coefficients import NONE, Coefficients
from convexlin.dispatch.structure.rows.pieces import MANY, Pieces, transposed
from convexlin.dispatch.structure.rows.rest import Rest
from convexlin.duality.atoms.entropy import Exp, LogSumExp, Softplus
from convexlin.duality.atoms.norms import Norm
from convexlin.duality.atoms.powers import AbsPower
from convexlin.duality.atoms.quadratic import SQUARE, Quadratic
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import ConeConstraint, Term

if TYPE_CHECKING:
    from convexlin.duality.certify.dual import DualPoint
    from convexlin.duality.certify.primal import PrimalPoint
    from convexlin.solvers.losses.smooth import Loss
    from convexlin.solvers.rows import Block, RowSolution, RowSolver

MOST_VARIABLES = 2000
# A dense method pays once the data have this share of a Hessian's entries; more, if their rows are few.
LEAST_FILL, SQUARISH_FILL = 0.05, 0.25
ATTEMPTS, MOST_ROUNDING = 3, 1e-10
SPARE_GAP, WIDEST_MARGIN = 2e-9, 1e-5

SMOOTH_RULES = Exp, Softplus, LogSumExp, AbsPower


def smooth_loss(coefficients: Coefficients, term: Term, members: Array) -> Loss:
    """For each of `SMOOTH_RULES`."""
    from convexlin.solvers.losses import smooth

    pieces, prices = coefficients.pieces, coefficients.prices[members]
    if isinstance(term.rule, LogSumExp):
        return smooth.Softmax(prices[:: term.width], term.width)
    if isinstance(term.rule, AbsPower):
        return smooth.Power(prices, term.rule.p, pieces.shapes[0, members], pieces.shapes[1, members])
    loss = (smooth.Exponential if isinstance(term.rule, Exp) else smooth.Logistic)(prices)
    return (
        smooth.Remainder(loss, pieces.program.offset[pieces.origins[members]])
        if term in pieces.floored
        else loss
    )


@dataclass(frozen=True)
class RowLosses:
    coefficients: Coefficients
    columns: Array  # those that are variables
    smooth: list[tuple[Term, Array]]  # each with its pieces
    curved: list[tuple[Term | ConeConstraint, Array]]
    parents: Array | None  # the pieces that use sums of squares; None unless second-order cones suffice

    @property
    def solver(self) -> str:
        return "convexlin proximal Newton" if self.smooth else "convexlin interior point"

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        from convexlin.solvers.interior.path import solve_small
        from convexlin.solvers.rows import RowSolver

        extra = 0 if self.parents is None else len(self.parents)
        self.coefficients.keep_columns(self.columns, extra)
        blocks, members, few = self._blocks()
        rest, pieces = Rest(self, few), self.coefficients.release()
        program = pieces.program
        x = None if start is None else np.pad(start[0][self.columns], (0, extra))
        solver, answer = RowSolver(rest.problem, blocks, x, rest.general or solve_small), Answer()

        def by_piece(found: RowSolution) -> tuple[Array, list[tuple[Array, Array]]]:
            y = np.zeros(len(pieces))
            for own, multipliers in zip(members, found.multipliers, strict=True):
                y[own] = multipliers
            return y, [(pieces.origins[own], a) for own, a in rest.add_multipliers(y, found.x, found.y)]

        for _ in range(ATTEMPTS):
            if (found := solver.solve(tol)) is None:
                if ray := solver.farkas_ray():
                    answer.hints.farkas = transposed(pieces.arguments.rows, by_piece(ray)[0], program.height)
                break
            z, (y, contacts) = np.zeros(program.width), by_piece(found)
            z[self.columns] = found.x[: len(self.columns)]
            pieces.fill_slacks(z)
            answer = Answer.tentative(program, z, pieces.multipliers(y), contacts, found.iterations)
            if answer.checked is None or not self._adjust(solver, *answer.checked):
                break
        if answer.checked and holds_faint_rows(solver.point, *answer.checked):
            answer.hints.held = np.arange(program.width)
        return answer

    def _adjust(self, solver: RowSolver, point: PrimalPoint, dual: DualPoint) -> bool:
        """Change the small problem by as much as the checker's rounding asks for, if it does."""
        small = solver.band.small
        if dual.nonstationary[self.columns].any():  # balance the sums as the checker forms them
            if (np.abs(dual.residual) > MOST_ROUNDING * dual.residual_sizes)[self.columns].any():
                return False
            imbalance = np.pad(dual.residual[self.columns], (0, len(small.q) - len(self.columns)))
            solver.band.small = small._replace(q=small.q + imbalance)
        elif (
            len(small.cones) and dual.stationary and not dual.feasible
        ):  # spend more of the gap on the margin
            heads = small.cone_starts[:-1]
            worth = solver.band.y[heads] * np.abs(small.A[heads] @ solver.x + small.b[heads]) * len(heads)
            margins = np.clip(SPARE_GAP * abs(point.value) / (worth + 1e-300), small.margins, WIDEST_MARGIN)
            if (margins > 2 * small.margins).any():
                solver.band.small = small._replace(margins=margins)
        return solver.band.small is not small

    def is_many(self, members: Array) -> bool:
        return len(members) > 6 * self.coefficients.width + 600

    def _blocks(self) -> tuple[list[Block], list[Array], Array]:
        """The blocks, the pieces in each, and the piecewise ones that are left for the small problem."""
        from convexlin.solvers.losses.piecewise import Piecewise
        from convexlin.solvers.rows import Block

        coefficients, (low, high, softness) = self.coefficients, self.coefficients.pieces.shapes
        varying = np.bincount(coefficients.explicit.rows, minlength=len(low)) + 3 * (
            coefficients.source != NONE
        )
        groups = [
            (own, smooth_loss(coefficients, term, own)) for term, own in self._smooth_groups(varying > 0)
        ]
        left = (coefficients.prices > 0) & (softness >= 0) & (low < high) & (varying > 0)
        if self.is_many(np.flatnonzero(left)):
            kinds = 4 * (coefficients.source + 2) + 2 * (softness > 0) + (high - low < np.inf)
            kinds = np.where(left, 2 * kinds + (varying > 2), -1)
            for kind in np.flatnonzero(np.bincount(kinds + 1)[1:]):
                if self.is_many(own := np.flatnonzero(kinds == kind)):
                    groups.append((own, Piecewise(*coefficients.shapes(own))))
                    left[own] = False
        blocks = [Block(coefficients.scores(own), loss) for own, loss in groups]
        return blocks, [own for own, _ in groups], np.flatnonzero(left)

    def _smooth_groups(self, varies: Array) -> Iterator[tuple[Term, Array]]:
        """One for each data matrix. The constant pieces that `pos` leaves have no slope, and are left out."""
        coefficients = self.coefficients
        for term, members in self.smooth:
            if term in coefficients.pieces.floored:
                members = members[varies[members]]
            elif isinstance(term.rule, AbsPower):
                members = members[varies[members] | (coefficients.offset[members] != 0)]
            sources = self.coefficients.source[members]
            if term.width > 1 or (len(sources) and sources.min() == sources.max()):
                yield term, members
            else:
                yield from ((term, members[sources == source]) for source in np.unique(sources))


def match(coefficients: Coefficients) -> RowLosses | None:
    pieces, prices, is_variable = coefficients.pieces, coefficients.prices, coefficients.is_variable
    program, (low, _, softness), outputs = pieces.program, pieces.shapes, pieces.outputs
    smooth: list[tuple[Term, Array]] = []
    curved: list[tuple[Term | ConeConstraint, Array]] = []
    for term in program.terms:
        members = pieces.of(term)
        members = members[outputs[members] >= 0]
        nested = coefficients.used[outputs[members]]
        if term.rule != SQUARE and isinstance(term.rule, SMOOTH_RULES) and (~nested).sum() >= MANY:
            smooth.append((term, members[~nested]))
        elif np.isnan(softness[members[:1]]).any():
            nested[:] = True
        if nested.any():
            if term.rule != SQUARE and len(np.unique(pieces.origins[members[nested]])) < nested.sum():
                return None
            curved.append((term, members[nested]))
    for r in program.constraints:
        if len(members := pieces.of(r)) and np.isnan(low[members[0]]):
            curved.append((r, members))
    parents = _parents_of_squares(pieces, coefficients, curved)
    for block, members in curved:
        is_square = isinstance(block, Term) and block.rule == SQUARE
        if parents is None or not is_square:
            prices[members] = 0.0
            if isinstance(block, Term):
                is_variable[outputs[members]] = parents is None or isinstance(block.rule, Norm)
    columns = np.flatnonzero(is_variable)
    width = len(columns) + (0 if parents is None else len(parents))
    entries, others = coefficients.entry_count, sum(len(own) for _, own in curved)
    if parents is None and (len(pieces) - others < 10 * MANY or 2 * width * (width + others) > entries):
        return None  # the general search, once for each Newton step, would cost more than on all the rows
    fill = LEAST_FILL if len(pieces) >= 4 * width else SQUARISH_FILL
    if not 0 < width <= MOST_VARIABLES or entries < fill * width**2:
        return None
    if len(pieces) < max(MANY, width):
        return None
    return RowLosses(coefficients, columns, smooth, curved, parents)


def _parents_of_squares(
    pieces: Pieces, coefficients: Coefficients, curved: list[tuple[Term | ConeConstraint, Array]]
) -> Array | None:
    """The pieces that use squares, if all that is curved can be written with second-order cones."""
    is_square, is_form = np.zeros((2, pieces.program.width), bool)
    for block, members in curved:
        if not (
            isinstance(block, Term)
            and (block.rule in (SQUARE, Norm(2.0)) or isinstance(block.rule, Quadratic))
        ):
            return None
        if block.rule == SQUARE and (pieces.shapes[0, members] == 0).any():
            return None
        is_square[pieces.outputs[members]] = not isinstance(block.rule, Norm)
        is_form[pieces.outputs[members]] = isinstance(block.rule, Quadratic)
    at, columns, values = coefficients.explicit
    if not (is_square & coefficients.used).any():
        return at[:0]
    parents, forms = np.unique(at[is_square[columns]]), columns[is_form[columns]]
    in_products = any(is_square[source.product.columns].any() for source in coefficients.sources)
    used_simply = (values[is_square[columns]] >= 0).all() and (pieces.shapes[2, parents] >= 0).all()
    # A form has one point of tangency, so it can answer to one multiplier only.
    used_once = len(np.unique(forms)) == len(forms) and not coefficients.cost[forms].any()
    return parents if used_simply and used_once and not in_products and len(parents) <= MANY else None
