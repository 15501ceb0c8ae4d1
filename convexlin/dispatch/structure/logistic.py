"""The labels of a logistic or softmax loss, which its program holds only as a sum."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from convexlin.dispatch.structure.linear_model import Scores, common, label_like
from convexlin.duality.atoms.entropy import LogSumExp, Softplus
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Term
from convexlin.duality.program.translation import Translation


class Labels(NamedTuple):
    """Row i of the loss is f(aᵢ) − ⟨targetsᵢ, aᵢ⟩, where the targets are zeros and ones."""

    targets: Array
    codes: Array
    stretch: float  # the solver's scores are this many times the problem's


def read_labels(translation: Translation, loss: Term, scores: Scores, linear: Array) -> Labels | None:
    if (
        not (loss.rule == Softplus() or (loss.rule == LogSumExp() and loss.width > 2))
        or loss.arguments.offset.any()
    ):
        return None
    stretch = common(np.abs(scores.unit) if loss.width == 1 else scores.unit)
    if not stretch or (targets := next(_fitting_targets(translation, loss, linear), None)) is None:
        return None
    codes = (
        targets.argmax(axis=1) if loss.width > 1 else ((scores.unit < 0) != (targets[:, 0] > 0)).astype(int)
    )
    present = np.bincount(codes, translation.program.cost[loss.outputs], max(loss.width, 2))
    is_usable = present.all() or (scores.intercepts is None and present.any())
    return Labels(targets, codes, stretch) if is_usable else None


def _fitting_targets(translation: Translation, loss: Term, linear: Array) -> Iterator[Array]:
    """The labels are summed up in the objective's linear part, so take each guess that gives that sum."""
    program, shape = translation.program, (len(loss.outputs), loss.width)
    if loss.width == 1 and not linear.any():
        yield np.zeros(shape)
    for marks in label_like(translation.problem.objective.expr, shape):
        if loss.width == 1 or (marks.sum(axis=1) == 1).all():
            sums = loss.arguments.adjoint((program.cost[loss.outputs, None] * marks).ravel(), program.width)
            if (np.abs(linear + sums) <= 1e-13 * program.cost_size).all():
                yield 1.0 * marks
