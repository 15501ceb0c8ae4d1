"""Solving again: a control problem for each new state, beside cvxpy's own warm solve, and 50 values of C.

python -m benchmarks.sweeps
"""

import time
from collections.abc import Callable
from itertools import product
from statistics import median

import cvxpy as cp
import numpy as np

import convexlin as cl
from tests.extensions import data

STATES, INPUTS, STEPS, SOLVES = 4, 2, 10, 20
ROWS = data(10_000, 50)
CONSTRAINTS: dict[str, Callable[[cp.Variable], list[cp.Constraint]]] = {
    "none": lambda w: [],
    "w ≥ 0": lambda w: [w >= 0],
    "monotone": lambda w: [cp.diff(w) >= 0],
}


def control(looped: bool) -> tuple[cp.Problem, cp.Parameter]:
    rng = np.random.default_rng(0)
    A, B = np.eye(STATES) + 0.1 * rng.normal(size=(STATES, STATES)), rng.normal(size=(STATES, INPUTS))
    start, x, u = cp.Parameter(STATES), cp.Variable((STATES, STEPS + 1)), cp.Variable((INPUTS, STEPS))
    cost, constraints = cp.sum_squares(u), [x[:, 0] == start]
    if looped:
        for t in range(STEPS):
            cost += cp.quad_form(x[:, t + 1], A @ A.T)
            constraints += [x[:, t + 1] == A @ x[:, t] + B @ u[:, t], cp.norm(u[:, t], "inf") <= 1]
    else:
        cost += cp.sum_squares(x)
        constraints += [x[:, 1:] == A @ x[:, :-1] + B @ u, cp.abs(u) <= 1]
    return cp.Problem(cp.Minimize(cost), constraints), start


def times(looped: bool, solve: Callable[[cp.Problem], object]) -> tuple[float, float]:
    """Milliseconds for the first solve, and the median of the others. The starting states are unrelated."""
    (problem, start), found = control(looped), []
    for start.value in 3 * np.random.default_rng(1).normal(size=(SOLVES, STATES)):
        began = time.perf_counter()
        solve(problem)
        found.append(1e3 * (time.perf_counter() - began))
        assert problem.status == "optimal"
    return found[0], median(found[1:])


def classifier(builder: Callable[..., cp.Problem], constraint: str) -> cp.Problem:
    plain = builder(ROWS.X, ROWS.s)
    return cp.Problem(plain.objective, plain.constraints + CONSTRAINTS[constraint](plain.var_dict["w"]))


def sweep(problem: cp.Problem, values: np.ndarray) -> float:
    """Milliseconds of the processor's time."""
    began = time.process_time()
    for problem.param_dict["C"].value in values:
        assert cl.solve(problem).status == "optimal"
    return 1e3 * (time.process_time() - began)


def main() -> None:
    print("| Written | cvxpy again, ms | `solve` first, ms | `solve` again, ms | Over cvxpy's |")
    print("|---|---|---|---|---|")
    for name, looped in (("with matrices", False), ("in a loop", True)):
        times(looped, cl.solve)  # pays for the imports
        theirs, (first, ours) = times(looped, cp.Problem.solve)[1], times(looped, cl.solve)
        print(f"| {name} | {theirs:.2f} | {first:.2f} | {ours:.2f} | {ours / theirs:.1f} |")
    print(
        "\n| Builder | Constraint | Cold, ms | 50 values of C, ms | In cold solves |\n|---|---|---|---|---|"
    )
    for builder, constraint in product((cl.logistic, cl.svm_primal), CONSTRAINTS):
        cold, warm = np.inf, np.inf
        for _ in range(3):
            cold = min(cold, *(sweep(classifier(builder, constraint), np.ones(1)) for _ in range(3)))
            warm = min(warm, sweep(classifier(builder, constraint), np.geomspace(0.01, 100, 50)))
        print(f"| `{builder.__name__}` | {constraint} | {cold:.1f} | {warm:.0f} | {warm / cold:.0f} |")


if __name__ == "__main__":
    main()
