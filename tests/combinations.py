"""Whole problems on the data of `extensions`, of the kinds that its lists of losses and additions miss.

Each entry takes the data t, the coefficients w, the scores f = Xw + b, the residuals r and the margins'
shortfalls m. It gives the objective, and then any constraints.
"""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import multiply, pos
from cvxpy import sum as total
from cvxpy import sum_squares as squares

import convexlin as cl


def _noise(t: Any, f: Any) -> Any:
    """The hinge loss on labels that X does not foretell."""
    return total(pos(1 - multiply(np.where(np.arange(t.n) % 7, -1.0, 1.0), f)))


def _separable(t: Any, f: Any) -> Any:
    return multiply(np.sign(t.X @ np.cos(np.arange(t.d))), f)


def _pinball(r: Any, level: float) -> Any:
    return total(cp.maximum(-level * r, (1 - level) * r))


def _classes(t: Any, loss: Callable[[Any, Any, Any], Any]) -> Any:
    """`loss` takes the scores, each row's own score, and the indicators."""
    W, own = cp.Variable((t.d, 3)), np.eye(3)[t.classes]
    scores = t.X @ W + cp.Variable((1, 3))
    return total(loss(scores, total(multiply(own, scores), axis=1), own)) + squares(W) / 2


def _sphere(t: Any, distances: Callable[[Any], Any]) -> Any:
    radius, xi = cp.Variable(), cp.Variable(t.n, nonneg=True)
    return radius + 10 / t.n * total(xi), distances(cp.Variable(t.d)) <= radius + xi


def _portfolio(t: Any, w: Any, limit: float | None) -> Any:
    gains, level = np.linspace(0, 1, t.d), cp.Variable()
    risk = level + total(pos(-(t.X / 100 + gains / 1000) @ w - level)) / (0.05 * t.n)
    aim, demand = (risk, gains @ w >= 0.6) if limit is None else (-gains @ w, risk <= limit)
    return aim, demand, w >= 0, total(w) == 1


def _dual(t: Any, write: Callable[[Any, Any], Any]) -> Any:
    """`write` takes α and Xᵀ(y∘α)."""
    alpha = cp.Variable(t.n)
    objective, *others = write(alpha, (t.X.T * t.s) @ alpha)
    return objective - total(alpha), alpha >= 0, alpha <= 1, t.s @ alpha == 0, *others


def _built(problem: cp.Problem, size: int, addition: Callable[[Any], Any]) -> Any:
    return (
        problem.objective.expr,
        *problem.constraints,
        addition(next(v for v in problem.variables() if v.size == size)),
    )


KINDS: dict[str, dict[str, Callable[..., Any]]] = {
    "degenerate": {
        "w = 0 by a lasso": lambda t, w, f, r, m: total(pos(m)) + t.n * cp.norm1(w),
        "w = 0 by a robust margin": lambda t, w, f, r, m: total(pos(m + 3 * cp.norm(w))) + squares(w),
        "w = 0 on noise, w ≥ 0": lambda t, w, f, r, m: (_noise(t, f) + squares(w), w >= 0),
        "w = 0 on noise, in a ball": lambda t, w, f, r, m: (_noise(t, f), cp.norm(w) <= 1),
        "a quantile of counts": lambda t, w, f, r, m: _pinball(f - t.counts, 0.1) + cp.norm1(w),
        "an exact fit of most rows": lambda t, w, f, r, m: cp.norm1(f - t.X[:, 0] - t.y * (t.counts > 2)),
        "no loss at all": lambda t, w, f, r, m: total(pos(cp.abs(r) - 50)) + squares(w),
        "separable, no penalty": lambda t, w, f, r, m: (total(pos(1 - _separable(t, f))), w[0] >= 0),
        "weights of zero inside": lambda t, w, f, r, m: (total(pos(multiply(t.weights, m))), w >= 0),
    },
    "composed": {
        "top-k hinge": lambda t, w, f, r, m: cp.sum_largest(pos(m), t.n * 7 // 10) + squares(w),
        "expectile": lambda t, w, f, r, m: 0.8 * squares(pos(r)) + 0.2 * squares(cp.neg(r)),
        "reverse Huber": lambda t, w, f, r, m: total(cp.abs(r) + cp.square(pos(cp.abs(r) - 1)) / 2),
        "three slopes": lambda t, w, f, r, m: total(cp.maximum(0, m, 3 * m - 2)) + squares(w),
        "Tweedie": lambda t, w, f, r, m: total(multiply(t.counts, cp.exp(-f / 2)) + cp.exp(f / 2)),
        "three quantiles": lambda t, w, f, r, m: (
            sum(_pinball(r + cp.Variable(), q) for q in (0.2, 0.8)) + _pinball(r, 0.5)
        ),
        "CVaR": lambda t, w, f, r, m: _portfolio(t, w, None),
        "SVDD, expanded": lambda t, w, f, r, m: _sphere(
            t, lambda c: (t.X**2).sum(axis=1) - 2 * t.X @ c + squares(c)
        ),
    },
    "nested": {
        "top-k logistic": lambda t, w, f, r, m: (
            cp.sum_largest(cp.logistic(m - 1), t.n * 7 // 10) + squares(w)
        ),
        "squares above a level": lambda t, w, f, r, m: total(pos(cp.square(r) - 1)),
        "the worse group": lambda t, w, f, r, m: (
            cp.maximum(*(cp.mean(cp.logistic(m - 1)[t.group == g]) for g in (0, 1))) + squares(w) / 1000
        ),
        "SVDD": lambda t, w, f, r, m: _sphere(t, lambda c: total(cp.square(t.X - c[None]), axis=1)),
    },
    "robust": {
        "least squares, ‖r‖ + ‖w‖": lambda t, w, f, r, m: cp.norm(r) + 2 * cp.norm(w),
        "least squares, |r| + ‖w‖₁": lambda t, w, f, r, m: squares(cp.abs(r) + cp.norm1(w) / 10),
        "Huber, |r| + ‖w‖": lambda t, w, f, r, m: total(cp.huber(cp.abs(r) + cp.norm(w) / 10)),
        "hinge, ‖w‖₁": lambda t, w, f, r, m: total(pos(m + cp.norm1(w) / 50)),
        "logistic, ‖w‖∞": lambda t, w, f, r, m: total(cp.logistic(m - 1 + cp.norm_inf(w) / 5)),
    },
    "smooth rest": {
        "hinge, entropy": lambda t, w, f, r, m: (total(pos(m)) - t.n / 20 * total(cp.entr(w)), total(w) == 1),
        "hinge, ℓ₃ ball": lambda t, w, f, r, m: (total(pos(m)), cp.pnorm(w, 3) <= 0.3),
        "square, log barrier": lambda t, w, f, r, m: squares(r) - t.n / 100 * total(cp.log(w)),
        "geometric median": lambda t, w, f, r, m: total(cp.norm(t.X[:, :3] - cp.Variable((1, 3)), axis=1)),
        "3-norm of the residuals": lambda t, w, f, r, m: cp.pnorm(r, 3),
        "log-optimal portfolio": lambda t, w, f, r, m: (
            -total(cp.log(np.exp(t.X / 10) @ w)),
            w >= 0,
            total(w) == 1,
        ),
    },
    "classes": {
        "one against the rest": lambda t, w, f, r, m: _classes(
            t, lambda Z, z, own: pos(1 - multiply(2 * own - 1, Z))
        ),
        "Crammer–Singer": lambda t, w, f, r, m: _classes(
            t, lambda Z, z, own: cp.max(Z + 1 - own, axis=1) - z
        ),
    },
    "rows": {
        "hard margin, ‖w‖": lambda t, w, f, r, m: (cp.norm(w), _separable(t, f) >= 1),
        "hard margin, ‖w‖₁": lambda t, w, f, r, m: (cp.norm1(w), _separable(t, f) >= 1),
        "a fit from above": lambda t, w, f, r, m: (squares(r), r >= 0),
        "a tube": lambda t, w, f, r, m: (cp.norm1(w), cp.abs(r) <= 0.7 * np.abs(t.y).max()),
    },
    "budget": {
        "an epigraph of the sum": lambda t, w, f, r, m: (
            (u := cp.Variable()) + squares(w),
            total(pos(m)) <= u,
        ),
        "hinge": lambda t, w, f, r, m: (squares(w), total(pos(m)) <= 0.7 * t.n),
        "logistic": lambda t, w, f, r, m: (cp.norm1(w), total(cp.logistic(m - 1)) <= 0.55 * t.n),
        "Neyman–Pearson": lambda t, w, f, r, m: (
            total(pos(m[t.s > 0])) + squares(w),
            cp.mean(pos(m[t.s < 0])) <= 0.3,
        ),
        "CVaR": lambda t, w, f, r, m: _portfolio(t, w, 0.03 / t.d**0.5 + 0.004),
    },
    "dual": {
        "w ≥ 0": lambda t, w, f, r, m: _dual(t, lambda alpha, v: [squares(pos(v)) / 2]),
        "lasso": lambda t, w, f, r, m: _dual(t, lambda alpha, v: [0, cp.norm_inf(v) <= 10]),
        "absolute": lambda t, w, f, r, m: (t.y @ (a := cp.Variable(t.n)), cp.abs(a) <= 1, t.X.T @ a == 0),
    },
    "builder": {
        "SVM in a cone": lambda t, w, f, r, m: _built(
            cl.svm_primal(t.X, t.s), t.d, lambda w: cp.SOC(w[0] + 0.3, w[1:])
        ),
        "SVM, small C, monotone": lambda t, w, f, r, m: _built(
            cl.svm_primal(t.X, t.s, C=1e-4), t.d, lambda w: cp.diff(w) >= 0
        ),
        "softmax, W ≥ 0": lambda t, w, f, r, m: _built(
            cl.logistic(t.X, t.classes), 3 * t.d, lambda W: W >= 0
        ),
    },
}
COMBINATIONS = {f"{kind}: {name}": write for kind, own in KINDS.items() for name, write in own.items()}


def combination(t: Any, name: str) -> cp.Problem:
    w = cp.Variable(t.d, name="w")
    f = t.X @ w + cp.Variable(name="b")
    found = COMBINATIONS[name](t, w, f, f - t.y, 1 - multiply(t.s, f))
    objective, *constraints = found if isinstance(found, tuple) else (found,)
    return cp.Problem(cp.Minimize(objective), constraints)
