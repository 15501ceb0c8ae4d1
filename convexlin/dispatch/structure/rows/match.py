"""The one matcher: a program becomes pieces, and their coefficients show which way round it is small."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from convexlin.dispatch.memory import kept_with, may_keep
from convexlin.dispatch.structure.answer import Start, Structure
from convexlin.dispatch.structure.rows import boxed, budget, kernel_primal, losses, nested
from convexlin.dispatch.structure.rows.coefficients import Coefficients
from convexlin.dispatch.structure.rows.pieces import MANY, split
from convexlin.dispatch.structure.rows.slacks import eliminate_slacks
from convexlin.duality.atoms.cones import NegativeSemidefinite
from convexlin.duality.atoms.quadratic import SQUARE, Quadratic
from convexlin.duality.program.program import Program
from convexlin.duality.program.translation import Translation


def match(translation: Translation) -> Structure | None:
    program = translation.program
    if not _may_have_data(program):
        return None
    kept = kept_with(next(program.blocks).arguments) if may_keep(translation) else None
    return (
        _in_pieces(program, kept)
        or budget.match(program, _in_pieces)
        or nested.match(program, partial(_in_pieces, kept=None))
    )


def _in_pieces(
    program: Program, kept: dict[str, Any] | None, last_answer: Start | None = None
) -> Structure | None:
    """`kept` holds the reading of the rows, for other costs. The answer is that of a wrong reading."""
    last = kept.get("coefficients") if kept else None
    if (coefficients := last and last.repriced(program)) is None:
        pieces = split(program)
        pieces.transfers = None if kept is None else []
        eliminate_slacks(pieces, last_answer)
        coefficients = Coefficients(pieces)
    if kept is not None:
        kept["coefficients"] = coefficients
    if (coefficients.prices < 0).any():
        return None
    if np.count_nonzero(coefficients.is_variable) >= MANY and (
        found := kernel_primal.match(coefficients) or boxed.match(coefficients)
    ):
        return found
    return losses.match(coefficients, partial(_in_pieces, program, None))


def _may_have_data(program: Program) -> bool:
    """A large product, a large dense quadratic form, or many rows on fewer variables."""
    for block in program.blocks:
        if isinstance(getattr(block, "cone", None), NegativeSemidefinite):
            continue
        arguments, rule = block.arguments, getattr(block, "rule", None)
        if any(max(p.data.matrix.shape) >= MANY and min(p.data.matrix.shape) > 1 for p in arguments.products):
            return True
        entries = sum(len(part.rows) for part in arguments.parts)
        if rule == SQUARE and entries >= MANY * arguments.size > MANY:  # as X.T @ (up − down) is spelled out
            return True
        if arguments.size >= MANY and (
            arguments.size >= 4 * np.count_nonzero(~program.is_output)
            or entries > 1.2 * arguments.size
            or (isinstance(rule, Quadratic) and not sparse.issparse(rule.P.matrix))
        ):
            return True
    return False
