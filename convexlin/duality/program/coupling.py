"""Which variables meet in which rows, and so which blocks of a program are independent."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.entries import join

if TYPE_CHECKING:
    from convexlin.duality.program.program import ConeConstraint, Program, Term

MANY_ROWS = 100  # a block with fewer seldom holds data, and so seldom holds every variable


def joined_blocks(first: Array, second: Array) -> Array:
    """The finest partition of the variables in which each block of these two lies whole."""
    count = len(first)
    links = sparse.coo_array((np.ones(count), (first, second + count)), shape=(2 * count, 2 * count))
    return np.unique(csgraph.connected_components(links, directed=False)[1][first], return_inverse=True)[1]


def all_meet_in_a_row(program: Program, binding: Array) -> bool:
    """Whether some block's first `binding` row holds every variable. That spares working out a `Coupling`."""
    count = program.variables.max() + 1
    for block in program.blocks:
        own, arguments = binding[block.rows], block.arguments
        if len(own) < MANY_ROWS or not own[row := own.argmax()]:
            continue
        met = [columns[(rows == row) & (values != 0)] for rows, columns, values in arguments.parts]
        for p in arguments.products:
            if np.ptp(program.variables[p.columns]) == 0 and (p.rows == row).any():
                met.append(p.columns.ravel())
        if len({v for own in met for v in program.variables[own[~program.is_output[own]]].tolist()}) == count:
            return True
    return False


class Coupling:
    """Each column and each row is assigned to one variable: its own, or one that it is made from.

    A function of constants is made from none. It joins no variables, and goes with the row that uses it.
    """

    def __init__(self, program: Program) -> None:
        self.columns, self.rows = program.variables.copy(), np.zeros(program.height, int)
        self.count = int(self.columns.max(initial=0)) + 1
        self._blocks: dict[bytes, Array] = {}
        if self.count == 1:
            return
        self._constant = np.zeros(program.width, bool)  # the outputs of functions of constants
        links = [self._assign_term(term) for term in program.terms]
        for r in program.constraints:
            links.append(
                self._assign(r, r.arguments.size if isinstance(r.cone, NegativeSemidefinite) else 1)[1]
            )
        if self._constant.any():
            self._assign_constants(program)
        self._rows, pairs = np.hstack([np.zeros((2, 0), int), *links])
        self._pairs, self._pair_of_link = np.unique(pairs, return_inverse=True)

    def _assign_term(self, term: Term) -> Array:
        owners, links = self._assign(term, term.width)
        self.columns[term.outputs], self._constant[term.outputs] = np.maximum(owners, 0), owners < 0
        return links

    def _assign(self, block: Term | ConeConstraint, width: int) -> tuple[Array, Array]:
        """Give each `width` rows one of their variables, or −1; and list the (row, pair) of the others."""
        rows, variables = self._meetings(block.arguments)
        owners, groups = np.full(block.arguments.size // width, -1), rows // width if width > 1 else rows
        owners[groups] = variables
        self.rows[block.rows] = np.maximum(owners, 0).repeat(width)
        other = np.flatnonzero((own := owners[groups]) != variables)
        return owners, np.array([block.rows.start + rows[other], own[other] * self.count + variables[other]])

    def _meetings(self, arguments: Affine) -> tuple[Array, Array]:
        """Rows, each with a variable in it. A product with one variable alone is not spelled out."""
        met, parts = [], list(arguments.parts)
        for p in arguments.products:
            variables = self.columns[p.columns]
            if (variables == (first := variables.flat[0])).all() and not self._constant[p.columns].any():
                met.append((p.rows, np.full(len(p.rows), first)))
            else:
                parts.append(p.entries())
        rows, columns, values = join(parts)
        varying = (values != 0) & ~self._constant[columns]
        met.append((rows[varying], self.columns[columns[varying]]))
        return np.concatenate([rows for rows, _ in met]), np.concatenate([variables for _, variables in met])

    def _assign_constants(self, program: Program) -> None:
        """From the outside in, as one function of constants may be the argument of another."""
        for block in [*program.blocks][::-1]:
            if program.uses_outputs(block):
                rows, columns, _ = block.arguments.entries
                used = self._constant[columns]
                self.columns[columns[used]] = self.rows[block.rows][rows[used]]
                for term in program.terms:
                    self.rows[term.rows] = self.columns[term.outputs].repeat(term.width)

    def blocks(self, binding: Array) -> Array:
        """For each variable its block, numbered from 0: those that meet in a `binding` row are in one."""
        if self.count == 1:
            return np.zeros(1, int)
        joined = np.bincount(self._pair_of_link, binding[self._rows], len(self._pairs)) > 0
        if (key := joined.tobytes()) not in self._blocks:
            members = {variable: {variable} for variable in range(self.count)}
            for pair in self._pairs[joined].tolist():
                small, large = sorted((members[variable] for variable in divmod(pair, self.count)), key=len)
                if small is not large:
                    large |= small
                    members.update(dict.fromkeys(small, large))
            numbers: dict[int, int] = {}
            self._blocks[key] = np.array(
                [numbers.setdefault(id(own), len(numbers)) for own in members.values()]
            )
        return self._blocks[key]
