"""The small rest as a `SmallProblem`: the few piecewise rows, and then the curved ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from convexlin.dispatch.structure.rows.general import GeneralRest
from convexlin.dispatch.structure.rows.local import Curved
from convexlin.dispatch.structure.rows.squares import Lift, compressed, norm_cone, root, squares_cone
from convexlin.duality.atoms.quadratic import SQUARE, Quadratic
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Term
from convexlin.inputs.arrays import as_dense
from convexlin.solvers.interior.problem import SmallProblem

if TYPE_CHECKING:
    from convexlin.dispatch.structure.rows.losses import RowLosses


class _Form(NamedTuple):
    """aᵀQa, with a = rows @ (x, 1). Its part of a dual point is not a multiplier, but a point of tangency."""

    members: Array
    rows: Array
    Q: Array


class Rest:
    def __init__(self, found: RowLosses, few: Array) -> None:
        self.found, self.few, width = found, few, found.coefficients.width
        self.general: GeneralRest | None = None
        self._curved: list[Array] = []  # each cone's rows
        self._lifts: list[Callable[[Array, Array], None]] = []  # and what adds its multipliers to the pieces'
        self._forms: dict[int, _Form] = {}  # by output
        self._contacts: dict[int, Array] = {}  # their points of tangency
        self._P, self._q = np.zeros((width, width)), np.zeros(width)
        self._q[: len(found.columns)] = found.coefficients.cost[found.columns]
        self._plain, shapes = self._rows(few), found.coefficients.shapes(few)
        if found.parents is None:
            self._keep_general()
            shapes = np.pad(shapes, ((0, 0), (0, sum(map(len, self._curved)))))
        elif found.curved:
            self._add_cones(found.parents)
        rows = np.vstack([self._plain, *self._curved])
        A, b = np.ascontiguousarray(rows[:, :-1]), rows[:, -1].copy()
        cones = np.array([] if self.general else [len(cone) for cone in self._curved], int)
        self.problem = SmallProblem.of(self._P, self._q, A, b, *shapes)._replace(cones=cones)

    def add_multipliers(self, by_piece: Array, x: Array, y: Array) -> list[tuple[Array, Array]]:
        """Returns the quadratic forms' pieces, with their points of tangency."""
        by_piece[self.few], first = y[: len(self.few)], len(self.few)
        self._contacts = {output: form.rows @ np.append(x, 1.0) for output, form in self._forms.items()}
        for rows, lift in zip(self._curved, self._lifts, strict=True):
            lift(by_piece, y[first : first + len(rows)])
            first += len(rows)
        if self.general:
            curved = self.found.curved
            return [
                (own, by_piece[own])
                for b, own in curved
                if isinstance(b, Term) and isinstance(b.rule, Quadratic)
            ]
        return [(form.members, self._contacts[output]) for output, form in self._forms.items()]

    def _rows(self, members: Array) -> Array:
        coefficients = self.found.coefficients
        return np.column_stack([coefficients.dense(members), coefficients.offset[members]])

    def _keep_general(self) -> None:
        coefficients, curved = self.found.coefficients, []
        pieces, first = coefficients.pieces, 0
        origins = np.concatenate([pieces.origins[members] for _, members in self.found.curved])
        for block, members in self.found.curved:
            self._add(self._rows(members), members, np.asarray, slice(None))
            places = slice(first, first := first + len(members))
            if isinstance(block, Term):
                outputs = pieces.outputs[members[:: block.width]]
                curved.append(Curved(block, places, coefficients.number[outputs], coefficients.cost[outputs]))
            else:
                edge_of = members[:0] if block.edge_of is None else np.searchsorted(origins, block.edge_of)
                curved.append(Curved(block, places, edge_of, 0.0 * edge_of))
        self.general = GeneralRest(curved, self.found.may_search)

    def _add(self, rows: Array, members: Array, lift: Lift, part: slice) -> None:
        self._curved.append(rows)
        self._lifts.append(lambda by_piece, y: np.add.at(by_piece, members, lift(y[part])))

    def _add_cones(self, parents: Array) -> None:
        found, outputs, number = (
            self.found,
            self.found.coefficients.pieces.outputs,
            self.found.coefficients.number,
        )
        squares = np.full(len(number), -1)  # each one's piece, by output
        for term, members in found.curved:
            assert isinstance(term, Term)
            if term.rule == SQUARE:
                squares[outputs[members]] = members
                continue
            for own in members.reshape(-1, term.width):
                if isinstance(term.rule, Quadratic):
                    form = self._forms[outputs[own[0]]] = _Form(
                        own, self._rows(own), as_dense(term.rule.P.matrix)
                    )
                    gram = 2 * found.coefficients.cost[outputs[own[0]]] * form.rows.T @ form.Q @ form.rows
                    self._P, self._q = self._P + gram[:-1, :-1], self._q + gram[:-1, -1]
                else:
                    tail, lift = self._euclidean(own, np.ones(len(own)))
                    self._add(norm_cone(tail, number[outputs[own[0]]]), own, lift, slice(1, None))
        for column, parent in enumerate(parents, len(found.columns)):
            self._add_squares(parent, column, squares)

    def _add_squares(self, parent: int, column: int, squares: Array) -> None:
        """The squares and forms in one piece become one variable. Under a constant bound, none is needed."""
        coefficients, place = self.found.coefficients, np.searchsorted(self.few, parent)
        _, columns, values = (part[coefficients.explicit.rows == parent] for part in coefficients.explicit)
        members, row = squares[columns[squares[columns] >= 0]], self._plain[place]
        tail, lift = self._euclidean(members, values[squares[columns] >= 0])
        forms = [
            (k, values[columns == k].sum(), *root(form.Q)) for k, form in self._forms.items() if k in columns
        ]
        tails = [tail, *(np.sqrt(value) * R @ self._forms[k].rows for k, value, R, _ in forms)]
        is_bound = row[-1] < 0 and not row[:-1].any() and self.found.coefficients.pieces.outputs[parent] < 0
        radius = (
            np.sqrt(-row[-1])
            if is_bound and self.found.coefficients.pieces.shapes[1, parent] == np.inf
            else 0.0
        )
        row[column] = not radius
        self._curved.append(
            norm_cone(np.vstack(tails), -1, radius)
            if radius
            else squares_cone(np.vstack(tails), column, abs(row[-1]))
        )

        def add(by_piece: Array, y: Array) -> None:
            by_piece[parent] += y[0] / (2 * radius) if radius else 0.0
            first, *others, _ = np.split(y[1:], np.cumsum([len(part) for part in tails]))
            np.add.at(by_piece, members, lift(first))
            for (k, value, R, inverse), own in zip(forms, others, strict=True):
                if by_piece[parent] > 0:
                    wanted = own / (2 * by_piece[parent] * np.sqrt(value))
                    self._contacts[k] += inverse @ (wanted - R @ self._contacts[k])

        self._lifts.append(add)

    def _euclidean(self, members: Array, weights: Array) -> tuple[Array, Lift]:
        """Few rows whose squares sum to the weighted squares of these."""
        if len(members) > 2 * self.found.coefficients.width + 2:
            return compressed(self.found.coefficients.scores(members), weights)
        return self._rows(members) * np.sqrt(weights)[:, None], lambda y: y * np.sqrt(weights)
