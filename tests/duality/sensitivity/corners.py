"""Problems on a simplex, with whole data, whose optimum tends to lie on an atom's kink, apex or edge."""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np


def _matrix(x):
    return cp.reshape(x[:4], (2, 2), order="F")


ATOMS = {
    "quad_form": lambda x, t: cp.quad_form(x, cp.psd_wrap(t.P)),
    "sum_squares": lambda x, t: cp.sum_squares(t.A @ x),
    "norm": lambda x, t: cp.norm(t.A @ x),
    "groups": lambda x, t: cp.norm(x[:2]) + cp.norm(x[1:3]),
    "3-norm": lambda x, t: cp.pnorm(x[:2], 3),
    "norm of abs": lambda x, t: cp.pnorm(cp.abs(x), 1.5),
    "norm of pos": lambda x, t: cp.norm(cp.pos(t.A @ x)),
    "cube": lambda x, t: cp.sum(x**3),
    "power of abs": lambda x, t: cp.sum(cp.abs(t.A @ x) ** 1.5),
    "huber of pos": lambda x, t: cp.sum(cp.huber(cp.pos(t.A @ x))),
    "quad_over_lin": lambda x, t: cp.quad_over_lin(x[1:3], x[0]),
    "log_sum_exp of abs": lambda x, t: cp.log_sum_exp(cp.abs(t.A @ x)),
    "exp of a norm": lambda x, t: cp.exp(cp.norm(x[:2])),
    "logistic of pos": lambda x, t: cp.sum(cp.logistic(cp.pos(t.A @ x))),
    "log of min": lambda x, t: -cp.log(1 + cp.min(x[:2])),
    "log1p": lambda x, t: -cp.log1p(x[0]) - cp.log1p(x[1]),
    "entr": lambda x, t: -cp.entr(1 - x[0]),
    "geo_mean": lambda x, t: -cp.geo_mean(x[:2]),
    "harmonic_mean": lambda x, t: -cp.harmonic_mean(x[:2]),
    "rel_entr": lambda x, t: cp.rel_entr(x[0], x[1]),
    "kl_div": lambda x, t: cp.sum(cp.kl_div(x[:2], x[2:4])),
    "xexp": lambda x, t: cp.sum(cp.xexp(cp.pos(x))),
    "norm_inf": lambda x, t: cp.norm_inf(t.A @ x),
    "sum_largest": lambda x, t: cp.sum_largest(t.A @ x, 2),
    "square of norm1": lambda x, t: cp.square(cp.norm1(x[:2])),
    "maximum of curves": lambda x, t: cp.maximum(cp.square(x[0]), x[1], cp.exp(x[2]) - 1),
    "log_det": lambda x, t: -cp.log_det(cp.diag(x) + np.eye(x.size)),
    "nuclear norm": lambda x, t: cp.normNuc(_matrix(x)),
    "sigma_max": lambda x, t: cp.sigma_max(_matrix(x)),
    "std": lambda x, t: cp.std(x[:3]),
    "dotsort": lambda x, t: cp.dotsort(x, np.array([3.0, 1.0])),
}


def corner(seed):
    """The problem, and a Parameter that shifts each row. The atom is a bound, an epigraph or a cost."""
    rng = np.random.default_rng(seed)
    n, form = rng.integers(4, 7), rng.integers(3)
    x, top, shift = cp.Variable(n), cp.Variable(), cp.Parameter(n + 2, value=np.zeros(n + 2))
    root, A = (rng.integers(-2, 3, shape).astype(float) for shape in ((n, n), (3, n)))
    f = list(ATOMS.values())[seed % len(ATOMS)](x, SimpleNamespace(P=root.T @ root, A=A))
    x.value = np.full(n, 1 / n)
    level = np.ceil(2 * f.value + 0.1) / 2
    bounded, bound, cost = ((f, level, 0), (f, top, top), (x[0], 1, f))[form]
    rows = [bounded <= bound + shift[0], cp.sum(x) == 1 + shift[1], x >= shift[2:]]
    return cp.Problem(cp.Minimize(rng.integers(-3, 7, n) @ x + cost), rows), shift
