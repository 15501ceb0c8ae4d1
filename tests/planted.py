"""Random DCP problems whose optimum is known by construction, and an audit of the verdicts on them.

Each piece of a problem comes with a subgradient at the planted point, written here from its closed form. A
linear term then cancels their weighted sum, so the KKT conditions hold there.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np
from scipy.special import expit, softmax

import convexlin as cl


def anywhere(rng, size):
    return rng.normal(size=size)


def positive(rng, size):
    return rng.uniform(0.2, 2, size)


def with_zeros(rng, size):
    return rng.normal(size=size) * (rng.random(size) < 0.6)


def with_ties(rng, size):
    a = rng.normal(size=size)
    return np.where(rng.random(size) < 0.4, a.max(), a)


def shares(rng, among):
    weights = rng.uniform(0.2, 1, among.shape) * among
    return weights / weights.sum()


def sign_or_between(rng, a, low):
    return np.where(a > 0, 1.0, np.where(a < 0, low, rng.uniform(low + 0.1, 0.9, a.shape)))


def symmetric(a):
    matrix = cp.reshape(a, (2, 2), order="C") if isinstance(a, cp.Expression) else a.reshape(2, 2)
    return (matrix + matrix.T) / 2


def top_projector(a):
    vector = np.linalg.eigh(symmetric(a))[1][:, -1]
    return np.outer(vector, vector).ravel()


def polar(a):
    left, _, right = np.linalg.svd(a.reshape(2, 2))
    return (left @ right).ravel()


GRAM = np.array([[2.0, 1, 0, 1], [1, 2, 1, 0], [0, 1, 2, 1], [1, 0, 1, 2]])  # semidefinite and singular

# name: (how to draw the argument's value, the convex function, a subgradient there, a fixed size)
FUNCTIONS = {
    "sum_squares": (anywhere, cp.sum_squares, lambda r, a: 2 * a, None),
    "quad_form": (anywhere, lambda e: cp.quad_form(e, GRAM), lambda r, a: 2 * GRAM @ a, 4),
    "norm1": (with_zeros, cp.norm1, lambda r, a: sign_or_between(r, a, -1.0), None),
    "pos": (with_zeros, lambda e: cp.sum(cp.pos(e)), lambda r, a: sign_or_between(r, a, 0.0), None),
    "pos_squared": (anywhere, lambda e: cp.sum_squares(cp.pos(e)), lambda r, a: 2 * a.clip(min=0), None),
    "norm2": (anywhere, cp.norm2, lambda r, a: a / np.linalg.norm(a), None),
    "norm2_apex": (lambda r, m: np.zeros(m), cp.norm2, lambda r, a: r.uniform(-0.3, 0.3, a.shape), None),
    "norm3": (anywhere, lambda e: cp.pnorm(e, 3), lambda r, a: a * abs(a) / np.linalg.norm(a, 3) ** 2, None),
    "norm_inf": (anywhere, cp.norm_inf, lambda r, a: np.sign(a) * (abs(a) == abs(a).max()), None),
    "max": (with_ties, cp.max, lambda r, a: shares(r, a == a.max()), None),
    "maximum": (
        anywhere,
        lambda e: cp.sum(cp.maximum(e, -2 * e, 0.3)),
        lambda r, a: 1.0 * (a > 0.3) - 2.0 * (a < -0.15),
        None,
    ),
    "huber": (anywhere, lambda e: cp.sum(cp.huber(e, 0.7)), lambda r, a: 2 * a.clip(-0.7, 0.7), None),
    "logistic": (anywhere, lambda e: cp.sum(cp.logistic(e)), lambda r, a: expit(a), None),
    "log_sum_exp": (anywhere, cp.log_sum_exp, lambda r, a: softmax(a), None),
    "exp": (anywhere, lambda e: cp.sum(cp.exp(e)), lambda r, a: np.exp(a), None),
    "exp_of_norm": (
        anywhere,
        lambda e: cp.exp(cp.norm1(e) / 4),
        lambda r, a: np.exp(abs(a).sum() / 4) * np.sign(a) / 4,
        None,
    ),
    "log": (positive, lambda e: -cp.sum(cp.log(e)), lambda r, a: -1 / a, None),
    "entr": (positive, lambda e: -cp.sum(cp.entr(e)), lambda r, a: 1 + np.log(a), None),
    "sqrt": (positive, lambda e: -cp.sum(cp.sqrt(e)), lambda r, a: -0.5 / np.sqrt(a), None),
    "inv_pos": (positive, lambda e: cp.sum(cp.inv_pos(e)), lambda r, a: -1 / a**2, None),
    "cube": (positive, lambda e: cp.sum(cp.power(e, 3)), lambda r, a: 3 * a**2, None),
    "geo_mean": (positive, lambda e: -cp.geo_mean(e), lambda r, a: -(a.prod() ** 0.25) / 4 / a, 4),
    "kl_div": (
        positive,
        lambda e: cp.sum(cp.kl_div(e[:2], e[2:])),
        lambda r, a: np.r_[np.log(a[:2] / a[2:]), 1 - a[:2] / a[2:]],
        4,
    ),
    "quad_over_lin": (
        positive,
        lambda e: cp.quad_over_lin(e[:3], e[3]),
        lambda r, a: np.r_[2 * a[:3] / a[3], -(a[:3] @ a[:3]) / a[3] ** 2],
        4,
    ),
    "sum_largest": (anywhere, lambda e: cp.sum_largest(e, 2), lambda r, a: 1.0 * (a >= np.sort(a)[-2]), 4),
    "lambda_max": (anywhere, lambda e: cp.lambda_max(symmetric(e)), lambda r, a: top_projector(a), 4),
    "nuclear": (anywhere, lambda e: cp.normNuc(cp.reshape(e, (2, 2), order="C")), lambda r, a: polar(a), 4),
    "log_det": (
        lambda r, m: np.array([2.0, 0, 0, 2]) + r.uniform(-0.5, 0.5, 4),
        lambda e: -cp.log_det(symmetric(e)),
        lambda r, a: -np.linalg.inv(symmetric(a)).ravel(),
        4,
    ),
}


@dataclass
class Planted:
    problem: cp.Problem
    variable: cp.Variable
    units: np.ndarray  # the well-scaled x is units ∘ variable
    solution: np.ndarray
    status: str
    optimum: float
    size: float  # of the objective's terms
    breaches: list  # well-scaled expressions that are at most zero where the point is feasible
    pieces: list


class Planter:
    """`spread` is how many decades the units of the objective, the rows and the variables may be off by."""

    def __init__(self, seed, spread):
        self.rng, self.unit_rng, self.spread = (
            np.random.default_rng(seed),
            np.random.default_rng(seed),
            spread,
        )
        rng = self.rng
        n = int(rng.integers(2, 13))
        self.units, self.pieces, self.constraints, self.breaches = self.unit(n), [], [], []
        self.solution, self.gradient, attributes = rng.normal(size=n), np.zeros(n), {}
        kind = rng.choice(["free", "free", "nonneg", "bounds"])
        if kind != "free":
            self.solution = self.solution.clip(0, 1 if kind == "bounds" else None)
            self.gradient = self.multipliers(n) * ((self.solution == 1) - 1.0 * (self.solution == 0))
            attributes = {"nonneg": True} if kind == "nonneg" else {"bounds": [0, 1 / self.units]}
        self.variable = cp.Variable(n, name="x", **attributes)
        self.x = cp.multiply(self.units, self.variable)
        self.breaches += {"free": [], "nonneg": [-self.x], "bounds": [-self.x, self.x - 1]}[kind]
        # Every constraint falls along this direction, so there is a Slater point.
        self.inward = np.where(self.solution == 1, -1, 1) * rng.uniform(0.5, 1, n)
        self.kind = kind

    def unit(self, size=None):
        return 10.0 ** (self.spread * self.unit_rng.uniform(-1, 1, size))

    def multipliers(self, size=None):
        """Now and then zero, which makes the optimum degenerate."""
        return self.rng.uniform(0.2, 2, size) * (self.rng.random(size) > 0.1)

    def affine(self, values, rates=None):
        """An expression with these values at the solution, and these rates along the inward direction."""
        A = self.rng.normal(size=(len(values), len(self.solution)))
        A *= self.rng.random(A.shape) < self.rng.choice([0.5, 1])
        if rates is not None:
            A += np.outer(rates - A @ self.inward, self.inward) / (self.inward @ self.inward)
        return A @ self.x + (values - A @ self.solution), A

    def function(self):
        name = self.rng.choice(list(FUNCTIONS))
        draw, function, subgradient, size = FUNCTIONS[name]
        a = draw(self.rng, size or int(self.rng.integers(2, 7)))
        argument, A = self.affine(a)
        self.pieces.append(str(name))
        if draw is positive:
            self.breaches.append(-argument[-1] if name == "quad_over_lin" else -argument)
        return function(argument), float(function(cp.Constant(a)).value), A.T @ subgradient(self.rng, a), A

    def inequalities(self):
        slack = positive(self.rng, m := int(self.rng.integers(1, 9))) * (self.rng.random(m) < 0.5)
        rows, A = self.affine(-slack, -positive(self.rng, m))
        self.gradient += A.T @ (self.multipliers(m) * (slack == 0))
        self.breaches.append(rows)
        rows = cp.multiply(self.unit(m), rows)
        self.constraints.append(rows <= 0 if self.rng.random() < 0.5 else -rows >= 0)

    def equalities(self):
        rows, A = self.affine(np.zeros(m := int(self.rng.integers(1, 3))), np.zeros(m))
        self.gradient += A.T @ self.rng.normal(size=m)
        self.breaches.append(cp.abs(rows))
        self.constraints.append(cp.multiply(self.unit(m), rows) == 0)

    def nonlinear(self):
        function, value, gradient, A = self.function()
        slack = self.rng.choice([0.0, 0.0, 1.0])
        bound, row = self.affine(
            np.array([value + slack]),
            np.array([abs(gradient @ self.inward) + abs(A @ self.inward).sum() + 1]),
        )
        self.gradient += (gradient - row[0]) * self.multipliers() * (slack == 0)
        self.breaches.append(function - bound)
        self.constraints.append((scale := self.unit()) * function <= scale * bound)

    def cone(self):
        rng, kind, scale = self.rng, self.rng.choice(["SOC", "ExpCone", "PowCone3D", "PSD"]), self.unit()
        u, v = positive(rng, 2)
        if kind == "PSD":
            basis = np.linalg.qr(rng.normal(size=(3, 3)))[0]
            null = basis[:, : rng.integers(1, 3)]
            a, dual, rates = np.eye(3) - null @ null.T, null @ null.T, np.eye(3)
        elif kind == "SOC":
            a, dual, rates = [np.hypot(u, v), u, v], [np.hypot(u, v), -u, -v], [1, 0, 0]
        elif kind == "ExpCone":
            a, dual, rates = [v * np.log(u), v, u * v], [-u, u * (np.log(u) - 1), 1], [-1, 0, 1]
        else:
            mean = u**0.3 * v**0.7
            a, dual, rates = [u, v, mean], [0.3 * mean / u, 0.7 * mean / v, -1], [1, 1, 0]
        e, A = self.affine(np.ravel(a), np.ravel(rates))
        self.gradient -= A.T @ np.ravel(dual) * self.multipliers()
        self.pieces.append(str(kind))
        matrix = cp.reshape(e, (3, 3), order="C") if kind == "PSD" else None
        breach, constraint = {
            "PSD": lambda: (cp.lambda_max(-(matrix + matrix.T) / 2), scale * matrix >> 0),
            "SOC": lambda: (cp.norm(e[1:]) - e[0], cp.SOC(scale * e[0], scale * e[1:])),
            "ExpCone": lambda: (e[0] + cp.rel_entr(e[1], e[2]), cp.ExpCone(*(scale * e))),
            "PowCone3D": lambda: (cp.abs(e[2]) - cp.geo_mean(e[:2], [3, 7]), cp.PowCone3D(*(scale * e), 0.3)),
        }[kind]()
        self.breaches.append(breach)
        self.constraints.append(constraint)

    def plant(self):
        rng, objective, size, status = self.rng, cp.Constant(0.0), 0.0, "optimal"
        for _ in range(rng.integers(0, 4)):
            function, value, gradient, _ = self.function()
            weight = rng.uniform(0.2, 2)
            objective, size = objective + weight * function, size + weight * abs(value)
            self.gradient += weight * gradient
        makers = [self.inequalities, self.inequalities, self.equalities, self.nonlinear, self.cone]
        for _ in range(rng.integers(0 if size else 1, 4)):
            makers[rng.integers(len(makers))]()
        self.gradient[abs(self.gradient) < 1e-14] = 0
        objective = objective - self.gradient @ self.x
        self.variable.save_value(self.solution / self.units)
        optimum, size = float(objective.value), size + abs(self.gradient) @ abs(self.solution)
        if (fate := rng.random()) < 0.06:
            rows, _ = self.affine(np.zeros(3))
            self.constraints += [self.unit() * rows <= 0, self.unit() * (positive(rng, 3) @ rows - 0.01) >= 0]
            status = "infeasible"
        elif fate < 0.12:
            y = self.unit() * cp.Variable(name="y")
            self.constraints.append(y >= cp.sum(self.x))
            objective, status = objective - 0.01 * y, "unbounded"
        scale = self.unit() * rng.choice([-1, 1])
        goal = cp.Minimize(scale * objective) if scale > 0 else cp.Maximize(scale * objective)
        return Planted(
            cp.Problem(goal, self.constraints),
            self.variable,
            self.units,
            self.solution,
            status,
            scale * optimum,
            abs(scale) * max(size, 1.0),
            self.breaches,
            self.pieces,
        )


@dataclass
class Audit:
    verdicts: int = 0
    inconclusive: list = field(default_factory=list)
    false: list = field(default_factory=list)


def allowed_statuses(case):
    """What may be said of the point that the variable holds, judged in the well-scaled units."""
    if case.status != "optimal":
        return {case.status}
    if case.variable.value is None:
        return {"not_optimal"}
    breach = max((np.max(np.nan_to_num(b.value, nan=np.inf)) for b in case.breaches), default=0.0)
    error = abs(np.nan_to_num(case.problem.objective.value, nan=np.inf) - case.optimum)
    if breach > 1e-3 * max(1, abs(case.units * case.variable.value).max()) or error > 1e-5 * case.size:
        return {"not_optimal"}
    if breach < 1e-9 and error <= max(1e-7 * abs(case.optimum), 1e-13 * case.size):
        return {"optimal"}
    return {"optimal", "not_optimal"}


def audit(seed, spread, verify=cl.verify):
    """Verify the planted point, a wrong one and two solvers' answers, and then solve."""
    result = Audit()

    def record(stage, report, allowed):
        result.verdicts += 1
        margin = 1e-11 * case.size
        holds = case.status != "optimal" or report.lower - margin <= case.optimum <= report.upper + margin
        note = f"seed {seed}, spread {spread}, {stage}: {report.status}, expected {allowed} {case.pieces}"
        if not holds or report.status not in {*allowed, "inconclusive"}:
            result.false.append(f"{note}, optimum {case.optimum} in [{report.lower}, {report.upper}]")
        elif report.status == "inconclusive":
            result.inconclusive.append(note)

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        case, rng = Planter(seed, spread).plant(), np.random.default_rng(seed)
        wrong = case.solution + 10 ** rng.uniform(-3, 0) * rng.normal(size=len(case.solution))
        for stage, x in [("planted", case.solution), ("wrong", wrong)] if case.status == "optimal" else []:
            case.variable.save_value(x / case.units)
            record(stage, verify(case.problem), allowed_statuses(case))
        for solver in ("CLARABEL", "OSQP" if case.problem.is_qp() else "SCS"):
            with suppress(cp.SolverError):
                case.problem.solve(solver=solver, **({"max_iters": 2000} if solver == "SCS" else {}))
                record(solver, verify(case.problem), allowed_statuses(case))
        report = cl.solve(case.problem)
        record("solve", report, {case.status})
        if report.status == "optimal" and "optimal" not in allowed_statuses(case):
            result.false.append(f"seed {seed}, spread {spread}: solve wrote back a wrong point")
    return result
