"""Which variables meet in which rows, and so which blocks of a program are independent."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.program.affine import Array

if TYPE_CHECKING:
    from convexlin.duality.program.program import Program


class Coupling:
    """Each column and each row is assigned to one variable: its own, or one that it is made from."""

    def __init__(self, program: Program) -> None:
        self.columns, self.rows = program.variables.copy(), np.zeros(program.height, int)
        self.count, links = int(self.columns.max(initial=0)) + 1, [np.zeros((2, 0), int)]
        self._blocks: dict[bytes, Array] = {}
        for position, block in enumerate(program.blocks if self.count > 1 else ()):
            met, parts = [], list(block.arguments.parts)
            for p in block.arguments.products:
                if np.ptp(variables := self.columns[p.columns]):
                    parts.append(p.entries())
                else:
                    met.append((p.rows, np.full(len(p.rows), variables.flat[0])))
            met += [
                (rows[values != 0], self.columns[columns[values != 0]]) for rows, columns, values in parts
            ]
            is_term = position < len(program.terms)
            whole = not is_term and isinstance(block.cone, NegativeSemidefinite)  # type: ignore[union-attr]
            width = block.width if is_term else block.arguments.size if whole else 1  # type: ignore[union-attr]
            owners = np.zeros(block.arguments.size // width, int)
            for rows, variables in met:
                owners[rows // width] = variables
            self.rows[block.rows] = own = np.repeat(owners, width)
            if is_term:
                self.columns[program.terms[position].outputs] = owners
            for rows, variables in met:
                other = np.flatnonzero(own[rows] != variables)
                links.append(
                    np.array(
                        [block.rows.start + rows[other], own[rows[other]] * self.count + variables[other]]
                    )
                )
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
