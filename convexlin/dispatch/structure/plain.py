"""One smooth loss of Xw + b, with a ridge, a lasso and bounds on w. These take data of any shape."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from convexlin.dispatch.memory import kept_with, may_keep
from convexlin.dispatch.structure.answer import Answer, Start
from convexlin.dispatch.structure.linear_model import Scores, is_level, read_scores, variable_cost
from convexlin.dispatch.structure.logistic import Labels, read_labels
from convexlin.dispatch.structure.penalty import Penalised, split_penalty
from convexlin.dispatch.structure.rows.attainment import holds_faint_rows
from convexlin.dispatch.structure.rows.losses import LEAST_FILL, MOST_VARIABLES
from convexlin.dispatch.structure.rows.pieces import MANY
from convexlin.duality.atoms.entropy import Exp, LogSumExp, Softplus
from convexlin.duality.atoms.quadratic import SQUARE, Huber
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.program.affine import Array
from convexlin.duality.program.convex_atoms import POS
from convexlin.duality.program.program import Term
from convexlin.duality.program.translation import Translation

if TYPE_CHECKING:
    from convexlin.solvers.losses.smooth import Loss

# The interval of the slopes of each piecewise quadratic loss. `pos` stands for its square.
INTERVALS = {SQUARE: (-np.inf, np.inf), POS: (0.0, np.inf), Huber(): (-2.0, 2.0)}
RULES = *INTERVALS, Exp(), Softplus(), LogSumExp()
SPARSE_RIDGE = 500  # features, from which conjugate gradients are tried before a factorisation
LEAST_PRICE = 1e-100  # of the largest, in the place of zero


@dataclass(frozen=True)
class Plain:
    """Σ prices∘loss(scores) + linearᵀz + ½·l2·‖w‖² + l1·‖w‖₁."""

    translation: Translation
    loss: Term
    penalty: Penalised
    rows: Array  # of the loss term, n × K
    prices: Array
    scores: Scores
    linear: Array | None
    l2: float
    l1: float
    bounds: Array | None  # on w: the lower and the upper, each d × K
    kept: dict[str, Any]  # for the next values of the Parameters
    labels: Labels | None
    is_spelled: bool

    @property
    def is_least_squares(self) -> bool:
        """With or without a ridge and a lasso."""
        return self.loss.rule == SQUARE and self.linear is None and self.bounds is None

    @property
    def suits_newton(self) -> bool:
        """With no penalty it needs the Hessian. Tiny problems go to a solver that needs no compiling."""
        (n, d), is_penalised = self.scores.X.shape, bool(self.l1 or self.l2)
        if self.labels:
            return self.loss.width == 1 and is_penalised
        if self.is_least_squares and not self.l1:
            return (
                is_penalised and d > SPARSE_RIDGE and sparse.issparse(self.scores.X) and not self.is_spelled
            )
        if self.is_least_squares:
            return d <= MOST_VARIABLES or not self.is_spelled
        is_narrow = d <= min(n, MOST_VARIABLES) and self.scores.X.size >= LEAST_FILL * d * d
        return self.loss.width == 1 and n >= MANY and not self.is_spelled and (is_narrow or is_penalised)

    @property
    def solver(self) -> str:
        if self.is_least_squares:
            return "convexlin lasso" if self.l1 else "convexlin least squares"
        return "convexlin logistic" if self.labels else "convexlin proximal Newton"

    def solve(self, tol: float, start: Start | None = None) -> Answer:
        """Two instances have code of their own: least squares for its rank, and labels for separation."""
        is_ridge = self.is_least_squares and not self.l1
        if self.suits_newton and (start is not None or not self.labels):
            answer = self._by_newton(tol, start)
            if answer.z is not None or not (self.labels or is_ridge):
                return answer
        return self._by_factorisation(tol) if is_ridge else self._by_likelihood(tol, start)

    def _answer(self, z: Array, slopes: Array, iterations: int = 1, targets: Array | None = None) -> Answer:
        """`targets` are slopes that cancel the linear term."""
        point, dual = PrimalPoint(self.translation.program, z), self._dual(z, slopes)
        fixed, at = 0.0 if targets is None and self.linear is None else targets, self.scores.columns
        if self.l1 and fixed is not None and self.bounds is None and (over := dual.nonstationary[at]).any():
            # Slopes a hair past the L1 weight have no row to go to, so all are shrunk.
            excess = np.abs(dual.residual[at] / self.penalty.absolutes[at])[over].max()
            dual = self._dual(z, fixed + (slopes - fixed) / (1 + excess))
        return Answer(z, iterations=iterations, checked=(point, dual))

    def _dual(self, z: Array, slopes: Array) -> DualPoint:
        program, arguments = self.translation.program, self.loss.arguments
        state, multipliers = np.zeros(program.height), np.zeros(arguments.size)
        own, rows = (
            state[self.loss.rows],
            self.rows.ravel() if self.rows.size < arguments.size else slice(None),
        )
        own[rows], multipliers[rows] = slopes.ravel(), (self.prices[:, None] * slopes).ravel()
        if square := self.penalty.square:
            state[square.rows], own[:] = own, own > 0
        self.penalty.balance(state, z, program.cost + arguments.adjoint(multipliers, program.width))
        return DualPoint(program, state)

    def _by_factorisation(self, tol: float) -> Answer:
        from convexlin.solvers.least_squares import solve_least_squares

        scores, unit, offsets = self.scores, self.scores.unit[:, None], self.loss.arguments.offset[self.rows]
        weights, intercept = self.prices * scores.unit**2, scores.intercepts is not None
        data = scores.X, -offsets / np.where(unit != 0, unit, 1), None if (weights == 1).all() else weights
        fit = solve_least_squares(*data, ridge=self.l2 / 2, intercept=intercept, tol=tol)
        z = scores.point(self.translation.program.width, fit.w, fit.b)
        residuals = fit.residuals - intercept * (weights @ fit.residuals) / weights.sum()
        return self._answer(z, 2 * np.where(unit != 0, unit * residuals, offsets))

    def _by_likelihood(self, tol: float, start: Start | None) -> Answer:
        from convexlin.solvers.logistic.fit import solve_logistic

        assert self.labels is not None
        scores, (targets, codes, stretch), width = self.scores, self.labels, self.translation.program.width
        fit = solve_logistic(
            scores.X,
            codes,
            max(self.loss.width, 2),
            self.prices,
            l2=self.l2 / stretch**2,
            l1=self.l1 / abs(stretch),
            intercept=scores.intercepts is not None,
            start=None if start is None else scores.coefficients(start[0] * stretch),
            tol=tol,
            design=self._design() if self.prices.all() else None,
        )
        residuals = fit.residuals if self.loss.width > 1 else (np.sign(scores.unit) * fit.residuals)[:, None]
        z = scores.point(width, fit.w / stretch, fit.b / stretch)
        answer = self._answer(z, residuals + targets, fit.iterations, targets)
        if fit.direction:
            answer.hints.directions.append(scores.point(width, *(own / stretch for own in fit.direction)))
        elif fit.converged:
            answer.hints.held = np.arange(width)
        return answer

    def _by_newton(self, tol: float, start: Start | None) -> Answer:
        """Each output is a problem of its own, and takes over the last one's Hessian."""
        from convexlin.solvers.newton.linear_model import LinearModel

        scores, width, count = self.scores, self.translation.program.width, self.rows.shape[1]
        model = LinearModel(self._design(), scores.unit, self._loss(), self.l1, self.l2, self.kept)
        offsets, gain, fits = self.loss.arguments.offset[self.rows], scores.gain, []
        guess = None if start is None else scores.by_output(start[0], gain)
        linear = None if self.linear is None else scores.by_output(self.linear, 1 / gain)
        for k in range(count):
            bounds = None if self.bounds is None else self.bounds[:, :, k]
            costs, first = (None if part is None else part[k] for part in (linear, guess))
            if (fit := model.fit(np.ascontiguousarray(offsets[:, k]), bounds, costs, first, tol)) is None:
                return Answer()
            fits.append(fit)
        z = scores.point(width, np.column_stack([fit.w for fit in fits]), np.array([fit.b for fit in fits]))
        slopes = np.column_stack([fit.multipliers for fit in fits]) / self._floored_prices[:, None]
        answer = self._answer(self.penalty.onto_bounds(z), slopes, sum(fit.steps for fit in fits))
        assert answer.checked is not None
        if self.loss.rule.decays and (fits[0].is_held or holds_faint_rows(fits[0].point, *answer.checked)):
            answer.hints.held = np.arange(width)
        return answer

    @property
    def _floored_prices(self) -> Array:
        return self.prices if self.prices.all() else np.maximum(self.prices, LEAST_PRICE * self.prices.max())

    def _loss(self) -> Loss:
        from convexlin.solvers.losses.piecewise import Piecewise
        from convexlin.solvers.losses.smooth import Exponential, Logistic

        if self.loss.rule not in INTERVALS:
            return (Exponential if self.loss.rule == Exp() else Logistic)(self.prices)
        prices, (low, high) = self._floored_prices, INTERVALS[self.loss.rule]
        return Piecewise(low * prices, high * prices, 0.5 / prices)

    def _design(self) -> Any:
        from convexlin.solvers.data.design import make_design

        if self.kept.get("X") is not self.scores.X:
            self.kept.pop("model", None)
            self.kept.update(
                X=self.scores.X, design=make_design(self.scores.X, self.scores.intercepts is not None)
            )
        return self.kept["design"]


def match(translation: Translation, spell: bool = False, is_late: bool = False) -> Plain | None:
    """Huber's loss, and bounds on wide data, wait until it `is_late`, as the interior point is quicker."""
    program = translation.program
    if any(
        block.arguments.products and getattr(block, "rule", None) not in RULES for block in program.blocks
    ):
        return None
    if (penalty := split_penalty(program, is_smooth=True)) is None or (loss := penalty.loss) is None:
        return None
    if loss.rule not in RULES or (loss.rule == POS) != bool(penalty.square):
        return None
    kept = kept_with(loss.arguments).setdefault(__name__, {}) if may_keep(translation) and not spell else {}
    if loss.rule == Huber() and not is_late:
        return None
    if (scores := _kept_scores(loss, penalty, spell, kept)) is None:
        return None
    rows, outputs = penalty.loss_rows.reshape(len(scores.unit), -1), (penalty.square or loss).outputs
    prices, linear = (
        program.cost[outputs[:, None] if loss.width > 1 else outputs[rows]],
        variable_cost(program),
    )
    scores = scores.evened(penalty.squares)
    squares, l1 = scores.weight(penalty.squares, 2), scores.weight(penalty.absolutes, 1)
    if squares is None or l1 is None or not is_level(prices) or not (prices[:, 0] * scores.unit).any():
        return None
    if not scores.covers(linear, bounded := penalty.bounded):
        return None
    bounds = np.sort(penalty.limits[:, scores.columns] * scores.gain, axis=0) if len(bounded) else None
    is_wide = not l1 and scores.X.shape[0] < scores.X.shape[1]
    if len(bounded) and (np.greater(*penalty.limits[:, bounded]).any() or (is_wide and not is_late)):
        return None
    labels = None if len(bounded) else read_labels(translation, loss, scores, linear)
    terms = rows, prices[:, 0], scores, linear if linear.any() else None, 2 * squares, l1, bounds
    found = Plain(translation, loss, penalty, *terms, kept, labels, spell)
    return found if labels or found.suits_newton or (found.is_least_squares and not l1) else None


def _kept_scores(loss: Term, penalty: Penalised, spell: bool, kept: dict[str, Any]) -> Scores | None:
    """They are read again only if other rows or columns are penalised."""
    products, rows = loss.arguments.products, penalty.loss_rows
    count = products[0].columns.shape[1] if len(products) == 1 and loss.rule == SQUARE else loss.width
    if kept.get("rows") != len(rows) or not np.array_equal(kept["penalised"], penalty.columns):
        scores = (
            None if len(rows) % count else read_scores(loss.arguments, rows, penalty.columns, count, spell)
        )
        kept.clear()
        kept.update(rows=len(rows), penalised=penalty.columns, scores=scores)
    return kept["scores"]
