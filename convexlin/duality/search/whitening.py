"""A change of variables that makes the well-filled columns orthogonal, which undoes offsets in the data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from convexlin.duality.certify.units import Units
from convexlin.duality.program.affine import Affine, entries_of
from convexlin.duality.program.program import Program

WORK = 2e10  # the most rows × columns²
FEW_COLUMNS = 50  # up to here it costs little to make a sparse matrix dense
DEPENDENT = 1e-14


def whitened(program: Program, units: Units) -> tuple[Program, sparse.csr_array] | None:
    """The program in ξ, and the basis for z = basis @ ξ. The rows, and so the multipliers, stay the same."""
    rows, columns, values = program.entries
    counts = np.bincount(columns, minlength=program.width) * ~program.is_output
    least = program.height / 16 if np.count_nonzero(counts) > FEW_COLUMNS else 0
    chosen = np.flatnonzero(counts >= max(2, least))
    if len(chosen) < 2 or max(program.height, len(chosen)) * len(chosen) ** 2 > WORK:
        return None
    scaled = values * units.columns[columns] / units.rows[rows]
    matrix = sparse.csc_array((scaled, (rows, columns)), shape=(program.height, program.width))[
        :, chosen
    ].toarray()
    _, spectrum, right = linalg.svd(matrix, full_matrices=False)
    kept = spectrum > DEPENDENT * spectrum[0]
    block = np.zeros((len(chosen), len(chosen)))  # a direction that no row sees is dropped
    block[:, : kept.sum()] = units.columns[chosen, None] * right[kept].T / spectrum[kept]
    i, j, entries = entries_of(block)
    others = np.setdiff1d(np.arange(program.width), chosen)
    places = np.concatenate([chosen[i], others]), np.concatenate([chosen[j], others])
    basis = sparse.csr_array(
        (np.concatenate([entries, np.ones(len(others))]), places), shape=(program.width,) * 2
    )

    def changed(arguments: Affine) -> Affine:
        return replace(arguments, parts=(entries_of(arguments.matrix(program.width) @ basis),), products=())

    terms = [replace(term, arguments=changed(term.arguments)) for term in program.terms]
    constraints = [replace(r, arguments=changed(r.arguments)) for r in program.constraints]
    return Program(program.width, changed(program.objective), terms, constraints), basis
