"""Which variables meet in which rows, and so which blocks of a program are independent."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.program.affine import Array

if TYPE_CHECKING:
    from convexlin.duality.program.program import Program


class Coupling:
    """Each column and each row is assigned to one variable: its own, or one that it is made from.

    A function of constants is made from none. It joins no variables, and goes with the row that uses it.
    """

    def __init__(self, program: Program) -> None:
        self.columns, self.rows = program.variables.copy(), np.zeros(program.height, int)
        self.count, links = int(self.columns.max(initial=0)) + 1, [np.zeros((2, 0), int)]
        self._blocks: dict[bytes, Array] = {}
        constant, uses = np.zeros(program.width, bool), []
        for position, block in enumerate(program.blocks if self.count > 1 else ()):
            met, parts = [], list(block.arguments.parts)
            for p in block.arguments.products:
                if np.ptp(variables := self.columns[p.columns]):
                    parts.append(p.entries())
                else:
                    met.append((p.rows, np.full(len(p.rows), variables.flat[0])))
            for rows, columns, values in parts:
                varying = (values != 0) & ~constant[columns]
                met.append((rows[varying], self.columns[columns[varying]]))
                uses.append((block.rows.start + rows[constant[columns]], columns[constant[columns]]))
            is_term = position < len(program.terms)
            whole = not is_term and isinstance(block.cone, NegativeSemidefinite)  # type: ignore[union-attr]
            width = block.width if is_term else block.arguments.size if whole else 1  # type: ignore[union-attr]
            owners = np.full(block.arguments.size // width, -1)
            for rows, variables in met:
                owners[rows // width] = variables
            self.rows[block.rows] = own = np.repeat(owners.clip(min=0), width)
            if is_term:
                outputs = program.terms[position].outputs
                self.columns[outputs], constant[outputs] = owners.clip(min=0), owners < 0
            for rows, variables in met:
                other = np.flatnonzero(own[rows] != variables)
                links.append(
                    np.array(
                        [block.rows.start + rows[other], own[rows[other]] * self.count + variables[other]]
                    )
                )
        for rows, columns in uses[::-1] if constant.any() else ():
            self.columns[columns] = self.rows[rows]
            for term in program.terms:
                self.rows[term.rows] = np.repeat(self.columns[term.outputs], term.width)
        self._rows, pairs = np.hstack(links)
        self._pairs, self._pair_of_link = np.unique(pairs, return_inverse=True)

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
