"""Many variables, each in a box, that meet in a few dense rows and perhaps a quadratic form.

With the form it is a kernel method's dual. Without it, its own dual has a row loss for each variable.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexlin.dispatch.structure.answer import Answer, Start
from convexlin.dispatch.structure.rows.coefficients import NONE, Coefficients
from convexlin.dispatch.structure.rows.pieces import selected
from convexlin.duality.atoms.quadratic import Quadratic
from convexlin.duality.certify.tolerances import rounding
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries
from convexlin.duality.program.program import Term
from convexlin.solvers.interior.problem import SmallProblem

MOST_ROWS = 500  # and a quarter of the variables
MOST_ENTRIES = 10**8  # of a kernel matrix that is formed from its root


@dataclass(frozen=True)
class Boxed:
    """A variable with a kink at zero is split in two, so `owners` gives the variable of each α."""

    coefficients: Coefficients
    owners: Array
    cost: Array
    curvature: Array
    lower: Array
    upper: Array
    limits: Entries  # of the pieces that are the box's sides
    rows: Array  # the few dense pieces
    form: Term | None
    roots: Array  # or many squares, which make a form together

    @property
    def solver(self) -> str:
        return "convexlin kernel solver" if self.form or len(self.roots) else "convexlin interior point"

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        coefficients, pieces = self.coefficients, self.coefficients.pieces
        columns = np.flatnonzero(coefficients.is_variable)
        A = coefficients.dense(self.rows)
        A = A[:, self.owners] if len(self.owners) > len(columns) else A
        if self.form or len(self.roots):
            found = self._with_form(A, None if start is None else start[0][columns][self.owners])
        else:
            found = self._by_dual(A, tol, start)
        if found is None:
            return Answer()
        z, y = np.zeros(pieces.program.width), np.zeros(len(pieces))
        z[columns], y[self.rows] = np.bincount(self.owners, found[0]), found[1]
        if not pieces.eliminations:
            z[columns] += np.bincount(self.owners, self._correction(A, *found[:2], z))
        pieces.fill_slacks(z)
        answer = self._answer(z, y, found[2])
        if pieces.program.nested.any():  # a bound on |α| cannot absorb the rest by itself
            (at, own, values), residual = self.limits, answer.pair(pieces.program)[1].residual
            offsets = coefficients.offset[at]
            is_tight = np.abs(values * z[own] + offsets) <= rounding(0) * np.abs(offsets)
            y[at] = is_tight * np.maximum(-residual[own] / values, 0.0)
            answer = self._answer(z, y, found[2])
        return answer

    def _answer(self, z: Array, y: Array, iterations: int) -> Answer:
        """The bounds that are given no multipliers are left to absorb the rest."""
        multipliers = self.coefficients.pieces.multipliers(y)
        given = np.union1d(self.coefficients.pieces.origins[self.rows], np.flatnonzero(multipliers))
        return Answer(z, given, multipliers[given], iterations=iterations)

    def _correction(self, A: Array, alpha: Array, y: Array, z: Array) -> Array:
        """To the free α, so that tight rows hold as the checker sums them: equal terms round steadily."""
        pieces, change = self.coefficients.pieces, np.zeros(len(alpha))
        program, origins = pieces.program, pieces.origins[self.rows]
        tight, values = program.is_constrained[origins] & (y != 0), np.zeros(program.height)
        for r in program.constraints:
            values[r.rows] = r.arguments(z)
        rows, errors = A[tight], values[origins[tight]]
        if (np.abs(errors) > rounding(program.width) / 2 * (np.abs(rows) @ np.abs(alpha))).any():
            free = (self.lower < alpha) & (alpha < self.upper)
            change[free] = np.linalg.lstsq(rows[:, free], -errors)[0]
        return np.clip(change, self.lower - alpha, self.upper - alpha)

    def _with_form(self, A: Array, start: Array | None) -> tuple[Array, Array, int] | None:
        from convexlin.solvers.kernel.box import BoxProblem, solve_box

        coefficients, cost = self.coefficients, self.cost
        if self.form:
            assert isinstance(self.form.rule, Quadratic)
            members, K = coefficients.pieces.of(self.form), self.form.rule.P.matrix
            at, columns, values = coefficients.restricted(coefficients.explicit, members)
            index, factor = np.zeros(coefficients.width, int), np.zeros(coefficients.width)
            scale = np.sqrt(2 * coefficients.prices[members[0]])
            index[coefficients.number[columns]], factor[coefficients.number[columns]] = at, scale * values
            if (offset := coefficients.offset[members]).any():
                cost = cost + (factor * scale * (K @ offset)[index])[self.owners]
        else:
            roots = coefficients.shapes(self.roots)[2] ** -0.5
            B = coefficients.dense(self.roots) * roots[:, None]
            K, index, factor = B.T @ B, np.arange(B.shape[1]), np.ones(B.shape[1])
            cost = cost + (roots * coefficients.offset[self.roots] @ B)[self.owners]
        K, box = (
            np.ascontiguousarray(K.T if K.flags.f_contiguous else K),
            (self.curvature, self.lower, self.upper),
        )
        rows = A, coefficients.offset[self.rows], coefficients.shapes(self.rows)
        return solve_box(BoxProblem(K, index[self.owners], factor[self.owners], cost, *box, *rows), start)

    def _by_dual(self, A: Array, tol: float, start: Start | None) -> tuple[Array, Array, int] | None:
        """min Σ (½·softness∘v² − b∘v) + Σ θⱼ(−cost − Aᵀv), with v in the rows' intervals."""
        from convexlin.solvers.data.scores import Scores
        from convexlin.solvers.losses.piecewise import Piecewise
        from convexlin.solvers.rows import Block, RowSolver

        (low, high, softness), count = self.coefficients.shapes(self.rows), len(A)
        limits = np.concatenate([-low, high])
        sides, data = np.flatnonzero(limits < np.inf), np.negative(A.T, order="C")
        alpha, moving = (
            np.clip(0.0, self.lower, self.upper),
            self.lower < self.upper,
        )  # the band counts from here
        lower, upper, cost = self.lower - alpha, self.upper - alpha, self.cost + self.curvature * alpha
        kinds = 2 * (self.curvature > 0) + (self.upper - self.lower < np.inf)
        groups = [own for kind in range(4) if len(own := np.flatnonzero(moving & (kinds == kind)))]
        blocks = [
            Block(
                Scores.of(data if len(own) == len(data) else data[own], -cost[own]),
                Piecewise(lower[own], upper[own], self.curvature[own]),
            )
            for own in groups
        ]
        q, zeros = alpha @ data - self.coefficients.offset[self.rows], np.zeros(len(sides))
        bounds = (
            np.vstack([-np.eye(count), np.eye(count)])[sides],
            -limits[sides],
            zeros,
            zeros + np.inf,
            zeros,
        )
        small = SmallProblem.of(np.diag(softness), q, *bounds)
        if (found := RowSolver(small, blocks).solve(tol)) is None:
            return None
        for own, multipliers in zip(groups, found.multipliers, strict=True):
            alpha[own] += multipliers
        return np.clip(alpha, self.lower, self.upper), found.x, found.iterations


def match(coefficients: Coefficients) -> Boxed | None:
    pieces, columns = coefficients.pieces, np.flatnonzero(coefficients.is_variable)
    (low, high, softness), (at, used, values), width = pieces.shapes, coefficients.explicit, len(columns)
    form, others = coefficients.large_form()
    counts, has_source = np.bincount(at, minlength=len(low)), coefficients.source != NONE
    if coefficients.has_nested_outputs or np.isnan(softness[others]).any() or has_source[~others].any():
        return None
    others &= coefficients.prices > 0
    is_lone, is_square = (
        others
        & (counts == 1)
        & ~has_source
        & (np.bincount(at, pieces.program.is_output[used], len(low)) == 0),
        (softness > 0) & (low == -np.inf) & (high == np.inf),
    )
    is_dense, most = others & ~is_lone & (has_source | (counts > 0)), min(MOST_ROWS, width // 4)
    is_root = is_dense & is_square & has_source & (form is None and np.count_nonzero(is_dense) > most)
    rows, roots = np.flatnonzero(is_dense & ~is_root), np.flatnonzero(is_root)
    if len(rows) > most or not (form or len(rows) or len(roots)):
        return None
    if len(roots) and (
        len(roots) > width or width**2 > MOST_ENTRIES or 4 * coefficients.entry_count < len(roots) * width
    ):
        return None
    if form and np.bincount(used[np.isnan(softness[at])]).max(initial=0) > 1:
        return None
    coefficients.keep_columns(columns, 0)
    lone = is_lone[at] & (values != 0)
    own, variables, values = at[lone], coefficients.number[used[lone]], values[lone]
    (low, high, softness), kinks = coefficients.shapes(own), -coefficients.offset[own] / values
    # Each lone piece's slopes to the left and the right of its kink, in its variable.
    left, right = np.minimum(low * values, high * values), np.maximum(low * values, high * values)
    is_kink = (softness == 0) & (right - left < np.inf)
    if ((softness > 0) != is_square[own]).any() or kinks[is_kink].any():
        return None
    limits = selected(Entries(own, columns[variables], values), (softness == 0) & ~is_kink)
    lower, upper = np.full(width, -np.inf), np.full(width, np.inf)
    np.maximum.at(lower, variables, np.where((softness == 0) & (left == -np.inf), kinks, -np.inf))
    np.minimum.at(upper, variables, np.where((softness == 0) & (right == np.inf), kinks, np.inf))
    if (lower > upper).any():
        return None
    diagonal = np.where(softness > 0, values**2 / softness, 0.0)
    curvature = np.bincount(variables, diagonal, width).astype(float)
    cost = coefficients.cost[columns] - np.bincount(variables, diagonal * kinks, width)
    left, right = (np.bincount(variables, np.where(is_kink, side, 0.0), width) for side in (left, right))
    split, whole = np.flatnonzero(left < right), left == right
    owners = np.append(np.arange(width), split)
    lower, upper = (
        np.append(np.where(whole, end, np.maximum(end, 0)), np.minimum(end[split], 0))
        for end in (lower, upper)
    )
    cost = cost[owners] + np.append(right, left[split])
    return Boxed(coefficients, owners, cost, curvature[owners], lower, upper, limits, rows, form, roots)
