"""Few variables: the pieces are sorted into blocks of row losses and a small rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from convexlin.dispatch.structure.answer import Answer, Start, Structure
from convexlin.dispatch.structure.rows.coefficients import MIXED, Coefficients
from convexlin.dispatch.structure.rows.local import has_model
from convexlin.dispatch.structure.rows.pieces import MANY, Pieces
from convexlin.dispatch.structure.rows.proposal import MOST_ROUNDING, SPARE_GAP, Proposal
from convexlin.duality.atoms.entropy import Exp, LogSumExp, Softplus
from convexlin.duality.atoms.norms import Norm
from convexlin.duality.atoms.powers import AbsPower
from convexlin.duality.atoms.quadratic import SQUARE, Quadratic
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import ConeConstraint, Term

if TYPE_CHECKING:
    from convexlin.solvers.losses.smooth import Loss
    from convexlin.solvers.rows import Block

MOST_VARIABLES = 2000
MOST_CURVED = 2e7  # entries in the dense rows of the rest
# A dense method pays once the data have this share of a Hessian's entries; more, if their rows are few.
LEAST_FILL, SQUARISH_FILL = 0.05, 0.25
READINGS = 8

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
    may_search: bool  # for the solution of a rest that needs more
    reread: Callable[[Start], Structure | None]  # matches again, around a point and its multipliers

    @property
    def solver(self) -> str:
        return "convexlin proximal Newton" if self.smooth else "convexlin interior point"

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        """If the slacks' elimination was not right, it is made again around its answer."""
        structure: Structure | None = self
        answer, iterations = Answer(), 0
        for _ in range(READINGS):
            if not isinstance(structure, RowLosses):
                break
            proposal = Proposal(structure, tol, start)
            iterations += (answer := proposal.answer()).iterations
            if proposal.z is None or proposal.pieces.is_exact or is_closed(answer):
                break
            start = proposal.pieces.program.evaluate(proposal.z)[0], proposal.multipliers
            structure = self.reread(start)
        return replace(answer, iterations=iterations)

    def is_many(self, members: Array) -> bool:
        return len(members) > 6 * self.coefficients.width + 600

    @cached_property
    def _sizes(self) -> Array:
        """Each piece's entries, of which a row of data counts for three."""
        own, (at, _, values) = self.coefficients, self.coefficients.explicit
        return np.bincount(at[values != 0], minlength=own.size) + 3 * (
            (own.factor != 0) | (own.source == MIXED)
        )

    def constant_slopes(self) -> tuple[Array, Array]:
        """The piecewise losses that no variable moves, and their slopes."""
        own = self.coefficients
        members = ((self._sizes == 0) & (own.offset != 0)).nonzero()[0]
        members = members[(own.pieces.payers[members] >= 0) & (own.pieces.shapes[2, members] >= 0)]
        members = members[(own.prices[members] > 0) & ~own.used[own.pieces.outputs[members]]]
        low, high, softness = own.shapes(members)
        return members, np.clip(own.offset[members] / softness, low, high)

    def blocks(self) -> tuple[list[Block], list[Array], Array, list[tuple[Array, Array]]]:
        """The blocks, the pieces in each, and the piecewise ones that are left for the small problem.

        Of many equal hinges of one variable, the first is left with the price of all. They come last, with
        the tops of their intervals.
        """
        from convexlin.solvers.losses.piecewise import Piecewise
        from convexlin.solvers.rows import Block

        coefficients, (low, high, softness), sizes = (
            self.coefficients,
            self.coefficients.pieces.shapes,
            self._sizes,
        )
        groups = [(own, smooth_loss(coefficients, term, own)) for term, own in self._smooth_groups(sizes > 0)]
        offset = coefficients.offset
        is_broken = (softness == 0) & ((offset > 0) & (high == np.inf) | (offset < 0) & (low == -np.inf))
        matters = (sizes > 0) | is_broken  # a constant constraint does if it fails
        left, twins = (coefficients.prices > 0) & (softness >= 0) & (low < high) & matters, []
        if self.is_many(np.flatnonzero(left)) or np.count_nonzero(left & (sizes == 1)) > MANY:
            kinds = 4 * (coefficients.source + 2) + 2 * (softness > 0) + (high - low < np.inf)
            kinds = np.where(left, 4 * kinds + np.minimum(sizes, 3), -1)
            for kind in np.flatnonzero(np.bincount(kinds + 1)[1:]):
                own = np.flatnonzero(kinds == kind)
                if kind % 16 == 5 and len(own) > 1 and self._are_equal_hinges(own):
                    twins.append((own, coefficients.shapes(own)[1]))
                    coefficients.prices[own[0]], left[own[1:]] = twins[-1][1].sum() / high[own[0]], False
                elif self.is_many(own):
                    groups.append((own, Piecewise(*coefficients.shapes(own))))
                    left[own] = False
        blocks = [Block(coefficients.scores(own), loss) for own, loss in groups]
        return blocks, [own for own, _ in groups], np.flatnonzero(left), twins

    def _are_equal_hinges(self, members: Array) -> bool:
        own = self.coefficients
        _, columns, values = own.restricted(own.explicit, members)
        lines = columns[values != 0], values[values != 0], own.offset[members]
        return not (own.pieces.shapes[0, members].any() or any(np.ptp(line) for line in lines))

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


def is_closed(answer: Answer) -> bool:
    if answer.checked is None:
        return False
    point, dual = answer.checked
    return point.value - dual.value <= 2 * SPARE_GAP * abs(point.value) + point.rounding.sum() and not (
        (np.abs(dual.residual) > MOST_ROUNDING * dual.residual_sizes).any()
    )


def match(coefficients: Coefficients, reread: Callable[[Start], Structure | None]) -> RowLosses | None:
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
                own = outputs[members]
                is_variable[own] = coefficients.used[own] if parents is None else isinstance(block.rule, Norm)
    columns = np.flatnonzero(is_variable)
    width = len(columns) + (0 if parents is None else len(parents))
    entries, others = coefficients.entry_count, sum(len(own) for _, own in curved)
    # Otherwise the general search, once for each Newton step, would cost more than on all the rows.
    may_search = len(pieces) - others >= 10 * MANY and 2 * width * (width + others) <= entries
    has_models = all(has_model(block) for block, _ in curved) and others * width <= MOST_CURVED
    if parents is None and not (may_search or (has_models and 2 * width**2 <= entries)):
        return None
    fill = LEAST_FILL if len(pieces) >= 4 * width else SQUARISH_FILL
    if not 0 < width <= MOST_VARIABLES or entries < fill * width**2:
        return None
    if len(pieces) < max(MANY, width):
        return None
    return RowLosses(coefficients, columns, smooth, curved, parents, may_search, reread)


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
        most = max(MANY, int(np.count_nonzero(coefficients.is_variable)))
        if isinstance(block.rule, Norm) and len(members) / block.width > most:
            return None  # a norm of each row of the data is a smooth loss, and each cone would add a variable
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
